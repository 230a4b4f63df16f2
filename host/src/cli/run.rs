//! `hotshade run`: runs a job's dispatch or draw, and prints the memory that it asks for.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use hotshade::job::{Job, Work};
use serde::Serialize;

use crate::shared::{self, CompileArgs, DeviceArgs, Float};
use crate::{Output, picture};

#[derive(clap::Args)]
pub struct Args {
    /// The job file
    job: PathBuf,
    #[command(flatten)]
    compile: CompileArgs,
    /// How closely floats follow the guest
    #[arg(long, value_enum, default_value = "exact", ignore_case = true)]
    float: Float,
    /// Run on the IR interpreter, which needs no device
    #[arg(long)]
    interpret: bool,
    /// Save a draw's targets in this folder, as target0.png and so on, and depth.png
    #[arg(long, value_name = "DIR")]
    png: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Serialize)]
struct Report {
    read: Vec<Read>,
    builds: u64,
    driver_builds: u64,
    device: String,
    /// The address of an access outside guest memory, which was dropped.
    fault: Option<String>,
    pictures: Vec<String>,
}

#[derive(Serialize)]
struct Read {
    address: String,
    hex: String,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let mut job = Job::load(&args.job)?;
    let pictures = match (shared::work(&job)?, &args.png) {
        (Work::Draw(call), Some(_)) => picture::of_draw(call),
        (_, Some(_)) => bail!(job.error("draw", "missing, so --png has no targets to save")),
        (_, None) => Vec::new(),
    };
    let wanted: Vec<_> = job.read.iter().cloned().chain(pictures.iter().map(|it| it.range.clone())).collect();
    let mut executor = args.device.executor(args.interpret, std::mem::take(&mut job.memory))?;
    let (fault, builds) = args.compile.with_runtime(|runtime| {
        Ok((shared::execute(runtime, &job, &mut *executor, args.float, &wanted)?, runtime.counters().builds))
    })?;
    if executor.validation_messages() > 0 {
        bail!(job.error("", format!("the Vulkan validation layer gave {} messages", executor.validation_messages())));
    }
    if let Some(address) = fault {
        log::warn!("{}: an access at {address:#x} lies outside guest memory, and was dropped", job.file.display());
    }

    let (mut read, mut text) = (Vec::new(), String::new());
    for range in &job.read {
        let bytes = executor.memory().get(range.start, range.end - range.start)?;
        if output.json {
            read.push(Read { address: format!("{:#x}", range.start), hex: hex::encode(bytes) });
        } else {
            dump(range.start, bytes, &mut text)?;
        }
    }
    let mut files = Vec::new();
    for (folder, picture) in args.png.iter().flat_map(|folder| pictures.iter().map(move |picture| (folder, picture))) {
        let file = picture.save(executor.memory(), folder)?.display().to_string();
        writeln!(text, "saved {file}")?;
        files.push(file);
    }
    let (device, driver_builds) = (executor.name().to_owned(), executor.driver_builds());
    write!(text, "ran on {device}; builds: {builds}")?;
    let fault = fault.map(|address| format!("{address:#x}"));
    output.result(&Report { read, builds, driver_builds, device, fault, pictures: files }, text)
}

/// Eight little-endian words to a line, as the shader sees them.
fn dump(address: u64, bytes: &[u8], text: &mut String) -> std::fmt::Result {
    for (index, line) in bytes.chunks(32).enumerate() {
        write!(text, "{:#014x} ", address + 32 * index as u64)?;
        for word in line.chunks(4) {
            text.push(' ');
            word.iter().rev().try_for_each(|byte| write!(text, "{byte:02x}"))?;
        }
        text.push('\n');
    }
    writeln!(text)
}
