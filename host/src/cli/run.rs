//! `hotshade run`: runs a job's dispatch, and prints the memory that it asks for.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use hotshade::job::Job;
use serde::Serialize;

use crate::Output;
use crate::shared::{self, CompileArgs, DeviceArgs, Float};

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
}

#[derive(Serialize)]
struct Read {
    address: String,
    hex: String,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let mut job = Job::load(&args.job)?;
    shared::groups(&job)?;
    let mut executor = args.device.executor(args.interpret, std::mem::take(&mut job.memory))?;
    let (fault, builds) = args.compile.with_runtime(|runtime| {
        Ok((shared::dispatch(runtime, &job, &mut *executor, args.float)?, runtime.counters().builds))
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
    let (device, driver_builds) = (executor.name().to_owned(), executor.driver_builds());
    write!(text, "ran on {device}; builds: {builds}")?;
    output.result(&Report { read, builds, driver_builds, device, fault: fault.map(|it| format!("{it:#x}")) }, text)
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
