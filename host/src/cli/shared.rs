//! The flags and steps that several commands have in common.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use hotshade::internal::executor::gpu::{self, DeviceExecutor};
use hotshade::internal::executor::{self, Executor, Interpreter, Program};
use hotshade::job::{Job, JobError, Memory, Stage, Work};
use hotshade::runtime::{self, Code, Config, Draw, Layout, Registration, Resolved, Runtime, Schedule, Shader};
use hotshade_plugin_api::compile::{Feature, Register, Target};

/// How long a command waits for its writes at the end.
const SHUTDOWN: Duration = Duration::from_secs(60);

/// Which Vulkan device to use, and how.
#[derive(clap::Args)]
pub struct DeviceArgs {
    /// The Vulkan device: its number in `hotshade doctor`, or part of its name [default: a real GPU if there is one]
    #[arg(long, value_name = "NAME", env = "HOTSHADE_DEVICE")]
    device: Option<String>,
    /// Turn on the Vulkan validation layer, and fail if it has anything to say
    #[arg(long, env = "HOTSHADE_VALIDATE", value_parser = clap::builder::FalseyValueParser::new())]
    validate: bool,
    /// Give up on work that has not finished after this long
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Do not store pipelines through VK_KHR_pipeline_binary
    #[arg(long)]
    no_pipeline_binaries: bool,
    /// Do not store pipelines through VkPipelineCache
    #[arg(long)]
    no_pipeline_cache: bool,
}

impl DeviceArgs {
    pub fn settings(&self) -> gpu::Settings {
        let (binaries, pipeline_cache) = (!self.no_pipeline_binaries, !self.no_pipeline_cache);
        let pipelines = hotshade::pipeline::Settings { binaries, pipeline_cache, ..Default::default() };
        gpu::Settings { device: self.device.clone(), validate: self.validate, timeout: self.timeout, pipelines }
    }

    /// Opens the device, or the interpreter.
    pub fn executor(&self, interpret: bool, memory: Memory) -> Result<Box<dyn Executor>> {
        if interpret {
            return Ok(Box::new(Interpreter::new(memory).with_timeout(self.timeout)));
        }
        match DeviceExecutor::new(&self.settings(), memory) {
            Err(error @ gpu::Error::NoDevice(_)) => bail!("{error}; install a driver, or pass --interpret"),
            opened => Ok(Box::new(opened?)),
        }
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above 0")
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Float {
    /// The host's own add, multiply and fma
    Native,
    /// Also flush denormals and fuse multiply-adds as the guest does, at a price
    Exact,
}

impl Float {
    pub fn apply(self, target: Target) -> Target {
        target.with(Feature::EXACT_FLOATS, (self == Self::Exact).into())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Passes {
    /// Those that hotshade.toml names, or else the built-in ones
    Default,
    /// No pass at all
    None,
}

/// What compiles a job's shaders, and where the results are kept.
#[derive(clap::Args)]
pub struct CompileArgs {
    /// Use the plugins in this directory, as its hotshade.toml says
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
    /// Keep what is built in this folder, and reuse it [default: store nothing]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Which passes run
    #[arg(long, value_enum, default_value = "default", ignore_case = true)]
    passes: Passes,
}

impl CompileArgs {
    /// Does `work` with a runtime, and stores what was built even if the work then fails.
    pub fn with_runtime<T>(&self, work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
        let mut config = Config { workers: 1, ..Config::default() };
        config.plugins.dir = self.plugins.clone();
        config.plugins.max_passes = if self.passes == Passes::None { 0 } else { usize::MAX };
        config.cache.folder = self.cache.clone();
        let runtime = Runtime::new(config)?;
        let result = work(&runtime);
        if !runtime.shutdown(SHUTDOWN) {
            log::warn!("not all that was built could be stored");
        }
        result
    }
}

/// Registers one of a job's shaders. It is built when it is first resolved.
pub fn register(
    runtime: &Runtime,
    job: &Job,
    memory: &Memory,
    stage: Stage,
    target: &Target,
) -> Result<Shader, JobError> {
    let listed = job.shaders.iter().filter(|shader| shader.stage == stage);
    let programs: Vec<_> = listed.map(|it| Code { role: stage.role(), address: it.address, size: it.size }).collect();
    let registers: Vec<_> = job.registers.iter().map(|&(id, value)| Register { id, value }).collect();
    let registration = Registration { programs: &programs, registers: &registers, target };
    runtime
        .register(&registration, Schedule::Deferred, &mut &*memory)
        .map_err(|cause| shader_error(job, &[stage], cause))
}

/// The work of a job that can be run.
pub fn work(job: &Job) -> Result<&Work, JobError> {
    job.work.as_ref().ok_or_else(|| job.error("dispatch", "missing, as is a draw, so there is nothing to run"))
}

/// Runs a job's work and reads `read` back. Gives the address of an access that was dropped, if any was.
pub fn execute(
    runtime: &Runtime,
    job: &Job,
    executor: &mut dyn Executor,
    float: Float,
    read: &[Range<u64>],
) -> Result<Option<u64>> {
    let (work, target) = (work(job)?, float.apply(executor.target().clone()));
    let stages: &[_] = if matches!(work, Work::Draw(_)) { &[Stage::Vertex, Stage::Pixel] } else { &[Stage::Compute] };
    let shaders = stages.iter().map(|stage| register(runtime, job, executor.memory(), *stage, &target));
    let shaders = shaders.collect::<Result<Vec<_>, _>>()?;
    let user_data: Vec<_> = stages.iter().map(|stage| job.user_data(*stage)).collect();
    let ran = match work {
        Work::Dispatch(groups) => executor.dispatch(runtime, &shaders[0], &user_data[0], *groups),
        Work::Draw(call) => {
            executor.draw(runtime, [0, 1].map(|it| Program { shader: &shaders[it], user_data: &user_data[it] }), call)
        }
        other => unreachable!("no job file gives {other:?}"),
    };
    ran.and_then(|()| executor.finish(read)).map_err(|cause| match cause {
        executor::Error::Runtime(cause) => blame(runtime, job, stages, &shaders, &cause).into(),
        cause => shader_error(job, stages, cause).into(),
    })
}

/// Lays an error of linked stages at the door of the one that gives it alone, if one does.
pub fn blame(runtime: &Runtime, job: &Job, stages: &[Stage], shaders: &[Shader], cause: &runtime::Error) -> JobError {
    let gives_it = |shader: &Shader| {
        let draw = Draw { user_data: &[], layout: &Layout::default() };
        runtime.preview(shader, &draw, &mut |_, _: &mut [u8]| false, &mut Resolved::default()).as_ref().err()
            == Some(cause)
    };
    let culprit = (stages.len() > 1).then(|| shaders.iter().position(gives_it)).flatten();
    shader_error(job, culprit.map_or(stages, |index| &stages[index..=index]), cause)
}

/// An error that names the job and its shaders.
pub fn shader_error(job: &Job, stages: &[Stage], cause: impl ToString) -> JobError {
    let stages: Vec<_> = stages.iter().map(|stage| stage.name()).collect();
    job.error(format!("{} shader", stages.join(" and ")), cause)
}
