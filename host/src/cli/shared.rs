//! The flags and steps that several commands have in common.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use hotshade::executor::{self, Executor, Interpreter, Memory};
use hotshade::job::{Job, JobError, JobShader, Stage, Work};
use hotshade::runtime::{self, Code, Config, Registration, Runtime, Schedule, Shader};
use hotshade::vulkan::{self, DeviceExecutor};
use hotshade_plugin_api::compile::{Feature, Register, Role, Target, register};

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
}

impl DeviceArgs {
    pub fn settings(&self) -> vulkan::Settings {
        vulkan::Settings { device: self.device.clone(), validate: self.validate, timeout: self.timeout }
    }

    /// Opens the device, or the interpreter.
    pub fn executor(&self, interpret: bool, memory: Memory) -> Result<Box<dyn Executor>> {
        if interpret {
            return Ok(Box::new(Interpreter::new(memory).with_timeout(self.timeout)));
        }
        match DeviceExecutor::new(&self.settings(), memory) {
            Err(error @ vulkan::Error::NoDevice(_)) => bail!("{error}; install a driver, or pass --interpret"),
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

/// Registers some of a job's shaders as linked programs. They are built when they are first resolved.
pub fn register(
    runtime: &Runtime,
    job: &Job,
    memory: &Memory,
    shaders: &[JobShader],
    target: &Target,
) -> Result<Shader, runtime::Error> {
    let role = |stage| match stage {
        Stage::Compute => Role::COMPUTE,
        Stage::Vertex => Role::VERTEX,
        Stage::Pixel => Role::PIXEL,
    };
    let programs: Vec<_> =
        shaders.iter().map(|it| Code { role: role(it.stage), address: it.address, size: it.size }).collect();
    let registers: Vec<_> = job.registers.iter().map(|&(id, value)| Register { id, value }).collect();
    let registration = Registration { programs: &programs, registers: &registers, target };
    runtime.register(&registration, Schedule::Deferred, &mut &*memory)
}

/// The workgroups of a job that can be run.
pub fn groups(job: &Job) -> Result<[u32; 3], JobError> {
    match &job.work {
        Some(Work::Dispatch(groups)) => Ok(*groups),
        Some(Work::Draw(_)) => Err(job.error("draw", "draws are not supported; only a dispatch can be run")),
        None => Err(job.error("dispatch", "missing, so there is nothing to run")),
    }
}

/// Runs a job's dispatch and reads its ranges back. Gives the address of an access that was dropped, if any was.
pub fn dispatch(runtime: &Runtime, job: &Job, executor: &mut dyn Executor, float: Float) -> Result<Option<u64>> {
    let shaders: Vec<_> = job.shaders.iter().copied().filter(|shader| shader.stage == Stage::Compute).collect();
    let (groups, target) = (groups(job)?, float.apply(executor.target().clone()));
    let mut dispatch = || -> Result<_, executor::Error> {
        let shader = register(runtime, job, executor.memory(), &shaders, &target)?;
        executor.dispatch(runtime, &shader, &compute_user_data(job), groups)?;
        executor.finish(&job.read)
    };
    Ok(dispatch().map_err(|cause| shader_error(job, &shaders, cause))?)
}

pub fn compute_user_data(job: &Job) -> [u32; 16] {
    std::array::from_fn(|index| job.register(register::COMPUTE_USER_DATA_0 + 4 * index as u32))
}

/// An error that names the job and its shaders.
pub fn shader_error(job: &Job, shaders: &[JobShader], cause: impl ToString) -> JobError {
    let stages: Vec<_> = shaders.iter().map(|shader| shader.stage.name()).collect();
    job.error(format!("{} shader", stages.join(" and ")), cause)
}
