//! `hotshade disasm`: lists guest code, from a job or from a file of raw words.

use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use hotshade::job::{Job, JobShader, Stage, register_id};
use serde_json::json;

use crate::output::Output;

const MAX_CODE_BYTES: u64 = 16 << 20;
/// `s_code_end`, with which compilers pad a program.
const CODE_END: u32 = 0xbf9f_0000;

#[derive(clap::Args)]
pub struct Args {
    /// A job file (NAME.json), or a file of raw machine code
    file: PathBuf,
    /// Lanes in a wave, which decides how masks are named [default: as the job's registers say, or 64]
    #[arg(long, value_parser = ["32", "64"])]
    wave: Option<String>,
}

struct Program {
    stage: Option<&'static str>,
    wave64: bool,
    code: Vec<u32>,
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))
}

fn from_job(job: &Job, shader: &JobShader) -> Program {
    let (register, bit) = match shader.stage {
        Stage::Compute => ("COMPUTE_DISPATCH_INITIATOR", 1 << 15),
        Stage::Vertex => ("VGT_SHADER_STAGES_EN", 3 << 22),
        Stage::Pixel => ("SPI_PS_IN_CONTROL", 1 << 15),
    };
    let wave64 = register_id(register).is_none_or(|id| job.register(id) & bit == 0);
    let memory = words(job.memory.tail(shader.address).unwrap_or_default());
    let bounded = memory.take(shader.size.unwrap_or(MAX_CODE_BYTES) as usize / 4);
    let code = bounded.take_while(|word| shader.size.is_some() || *word != CODE_END).collect();
    Program { stage: Some(shader.stage.name()), wave64, code }
}

fn from_raw(path: &Path) -> Result<Program> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_CODE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_CODE_BYTES {
        bail!("larger than the limit of {MAX_CODE_BYTES} bytes");
    }
    if bytes.is_empty() || bytes.len() % 4 != 0 {
        bail!("{} bytes are not machine code, which is one or more 32-bit words", bytes.len());
    }
    Ok(Program { stage: None, wave64: true, code: words(&bytes).collect() })
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let programs = if args.file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        let job = Job::load(&args.file)?;
        job.shaders.iter().map(|shader| from_job(&job, shader)).collect()
    } else {
        vec![from_raw(&args.file).with_context(|| args.file.display().to_string())?]
    };
    let (mut text, mut shaders) = (String::new(), Vec::new());
    for Program { stage, wave64, code } in programs {
        let wave64 = args.wave.as_ref().map_or(wave64, |lanes| lanes == "64");
        let wave = if wave64 { 64 } else { 32 };
        writeln!(text, "; {}, wave{wave}", stage.unwrap_or("raw code"))?;
        let mut instructions = Vec::new();
        for line in hotshade_frontend_rdna::disassemble(&code, wave64) {
            let encoding = code[line.offset / 4..][..line.words].iter().map(|word| format!("{word:08x}"));
            let encoding = encoding.collect::<Vec<_>>().join(" ");
            if output.json {
                instructions.push(json!({"offset": line.offset, "words": encoding, "text": line.text}));
            } else {
                writeln!(text, "  {:<60} ; +{:#06x}: {encoding}", line.text, line.offset)?;
            }
        }
        shaders.push(json!({"stage": stage, "wave": wave, "instructions": instructions}));
    }
    output.result(&json!({"shaders": shaders}), text.trim_end())
}
