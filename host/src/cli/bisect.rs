//! `hotshade bisect`: finds the job, and the step of the compile, at which a result first changes.
//!
//! The reference is the frontend's IR in the interpreter, with no pass. Passes are added one by one, and then the
//! same is done on the device.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hotshade::job::{Job, Work};
use hotshade::runtime::{Config, Runtime};
use serde::Serialize;

use crate::shared::{self, DeviceArgs, Float};
use crate::{Output, picture};

const SHUTDOWN: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Job files, or folders of them
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<PathBuf>,
    /// Use the plugins in this directory, as its hotshade.toml says
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
    /// How closely floats follow the guest
    #[arg(long, value_enum, default_value = "exact", ignore_case = true)]
    float: Float,
    /// How far a word that looks like a float may be off on the device, as a share of its size or of 1
    #[arg(long, default_value = "0.001", value_name = "SHARE")]
    tolerance: f32,
    /// Judge only the passes, which needs no device
    #[arg(long)]
    interpret: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Serialize)]
struct Finding {
    job: String,
    shader: Option<String>,
    /// `frontend`, `pass` or `backend`.
    step: &'static str,
    plugin: String,
    /// For the backend, the first pass whose IR it gets wrong.
    after_pass: Option<String>,
    cause: String,
}

/// The `read` ranges of one run, or why there are none.
type Outcome = Result<Vec<Vec<u8>>, String>;

struct Search<'a> {
    args: &'a Args,
    frontend: String,
    passes: Vec<String>,
    backend: String,
}

fn start(args: &Args, passes: usize) -> Result<Runtime> {
    let mut config = Config { workers: 1, ..Config::default() };
    (config.plugins.dir, config.plugins.max_passes) = (args.plugins.clone(), passes);
    Ok(Runtime::new(config)?)
}

/// Zero, a quiet NaN, or a float of a size that shaders compute with. Small integers are none of these.
fn as_float(word: u32) -> Option<f32> {
    let number = f32::from_bits(word);
    (number == 0.0 || (1e-12..1e12).contains(&number.abs()) || word << 1 == 0xff80_0000).then_some(number)
}

/// The first word, or channel of a target, at which two runs differ.
fn difference(job: &Job, expected: &[Vec<u8>], found: &[Vec<u8>], tolerance: f32) -> Option<String> {
    let pictures = if let Some(Work::Draw(call)) = &job.work { picture::of_draw(call) } else { Vec::new() };
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
    let is_close = |expected, found| match as_float(expected).zip(as_float(found)).filter(|_| tolerance > 0.0) {
        Some((a, b)) => (a - b).abs() <= tolerance * a.abs().max(1.0) || a.is_nan() && b.is_nan(),
        None => expected == found,
    };
    job.read.iter().zip(expected.iter().zip(found)).find_map(|(range, (expected, found))| {
        if let Some(picture) = pictures.iter().find(|picture| picture.range == *range) {
            return picture.difference(expected, found, tolerance.into());
        }
        let mut words = range.clone().step_by(4).zip(expected.chunks(4).map(word).zip(found.chunks(4).map(word)));
        let (address, (expected, found)) = words.find(|&(_, (expected, found))| !is_close(expected, found))?;
        Some(format!("the word at {address:#x} is {found:#010x}, not {expected:#010x}"))
    })
}

impl Search<'_> {
    /// Runs a job after so many passes. An error is one of ours or of the machine, not of a plugin.
    fn run(&self, job: &Job, passes: usize, interpret: bool) -> Result<Outcome> {
        let (runtime, mut executor) =
            (start(self.args, passes)?, self.args.device.executor(interpret, job.memory.clone())?);
        let ran = shared::execute(&runtime, job, &mut *executor, self.args.float, &job.read);
        // The runtime goes on without a plugin that it catches out, so the result would be right.
        let active = runtime.plugins().current();
        let is_whole = active.passes.iter().map(|pass| pass.name).eq(&self.passes[..passes])
            && (interpret || active.backend.as_ref().is_some_and(|backend| backend.name == self.backend));
        runtime.shutdown(SHUTDOWN);
        let read =
            |range: &std::ops::Range<u64>| executor.memory().get(range.start, range.end - range.start).map(Vec::from);
        Ok(match ran {
            Err(error) => Err(error.to_string().trim_start_matches(&format!("{}: ", job.file.display())).into()),
            Ok(_) if !is_whole => Err("it panicked, stalled or returned a bad result, and was set aside".into()),
            Ok(_) if executor.validation_messages() > 0 => Err("the Vulkan validation layer complained".into()),
            Ok(_) => Ok(job.read.iter().map(read).collect::<Result<_, _>>()?),
        })
    }

    /// The fewest passes after which the job goes wrong, with what is wrong. Nothing, if it is right after all.
    fn first_fault(&self, job: &Job, expected: &[Vec<u8>], interpret: bool) -> Result<Option<(usize, String)>> {
        // A pass must keep every bit. A device has its own sines and roots.
        let tolerance = if interpret { 0.0 } else { self.args.tolerance };
        let fault = |passes| -> Result<_> {
            let outcome = self.run(job, passes, interpret)?;
            Ok(outcome.map_or_else(Some, |found| difference(job, expected, &found, tolerance)).map(|it| (passes, it)))
        };
        let Some(last) = fault(self.passes.len())? else { return Ok(None) };
        let earlier = (usize::from(interpret)..self.passes.len()).map(fault).find_map(Result::transpose);
        earlier.unwrap_or(Ok(last)).map(Some)
    }

    fn judge(&self, path: &Path) -> Result<Option<Finding>> {
        let job = Job::load(path)?;
        shared::work(&job)?;
        ensure!(!job.read.is_empty(), job.error("read", "missing, so there is nothing to compare"));
        let pass = |count: usize| count.checked_sub(1).map(|last| self.passes[last].clone());
        let (step, plugin, after_pass, cause) = match self.run(&job, 0, true)? {
            Err(cause) => ("frontend", self.frontend.clone(), None, cause),
            Ok(expected) => match self.first_fault(&job, &expected, true)? {
                Some((count, cause)) => ("pass", pass(count).unwrap_or_default(), None, cause),
                None if self.args.interpret => return Ok(None),
                None => match self.first_fault(&job, &expected, false)? {
                    Some((count, cause)) => ("backend", self.backend.clone(), pass(count), cause),
                    None => return Ok(None),
                },
            },
        };
        Ok(Some(Finding { job: path.display().to_string(), shader: job.name, step, plugin, after_pass, cause }))
    }
}

fn jobs_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut jobs: Vec<_> = path.read_dir()?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?;
    jobs.retain(|job| job.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")));
    jobs.sort();
    ensure!(!jobs.is_empty(), "the folder holds no .json file");
    Ok(jobs)
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.job)?;
        if let Some(shader) = &self.shader {
            write!(f, " (shader {shader:?})")?;
        }
        write!(f, ": the {} {}", self.step, self.plugin)?;
        if self.step == "backend" {
            f.write_str(", or the driver")?;
        }
        if let Some(pass) = &self.after_pass {
            write!(f, ", on the IR of the pass {pass}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    ensure!(args.tolerance >= 0.0, "--tolerance is a share, from 0 up");
    let runtime = start(&args, usize::MAX)?;
    let active = runtime.plugins().current();
    let search = Search {
        args: &args,
        frontend: active.frontend.as_ref().map_or("", |frontend| frontend.name).into(),
        passes: active.passes.iter().map(|pass| pass.name.into()).collect(),
        backend: active.backend.as_ref().map_or("", |backend| backend.name).into(),
    };
    runtime.shutdown(SHUTDOWN);

    let (mut findings, mut count, mut text) = (Vec::new(), 0, String::new());
    for path in &args.jobs {
        for job in jobs_in(path).with_context(|| path.display().to_string())? {
            findings.extend(search.judge(&job)?);
            count += 1;
        }
    }
    findings.iter().try_for_each(|finding| writeln!(text, "{finding}"))?;
    write!(text, "{} of {count} jobs go wrong in a step that can be named.", findings.len())?;
    if findings.len() < count {
        let judged = if args.interpret { "no pass" } else { "neither a pass nor the device" };
        write!(text, " In the rest, {judged} changes what the frontend's IR gives.")?;
    }
    output.result(&serde_json::json!({"jobs": count, "findings": findings}), text)?;
    match findings.first() {
        Some(first) => bail!("{first}"),
        None => Ok(()),
    }
}
