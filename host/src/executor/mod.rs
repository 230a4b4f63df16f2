//! Runs guest dispatches and draws over guest memory: on a Vulkan device, or on the interpreter where there is none.
//!
//! An executor stands in for an emulator's GPU. `hotshade run` and the demo use one; an emulator needs none.

pub mod gpu;
mod interpreter;
mod layouts;

use std::ops::Range;
use std::time::Duration;

use hotshade_plugin_api::compile::Target;

pub use interpreter::Interpreter;
pub use layouts::Layouts;

use crate::job::{DrawCall, Memory, Unmapped};
use crate::pipeline::Prewarm;
use crate::runtime::{self, Runtime, Shader};

/// Why a dispatch or a draw did not run, or did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The shader could not be resolved.
    #[error(transparent)]
    Runtime(#[from] runtime::Error),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] gpu::Error),
    /// A range to write or to read back is not in guest memory.
    #[error(transparent)]
    Unmapped(#[from] Unmapped),
    /// The interpreter gave up.
    #[error("{0}")]
    Interpreter(String),
    /// A draw's state is past a limit, or not all in guest memory.
    #[error("the draw's {0}")]
    Draw(String),
}

impl Error {
    pub(crate) fn draw((field, cause): (String, String)) -> Self {
        Self::Draw(format!("{field}: {cause}"))
    }
}

/// One stage of a draw.
#[derive(Clone, Copy, Debug)]
pub struct Program<'a> {
    /// A shader that was registered for this stage alone.
    pub shader: &'a Shader,
    /// Its user data registers.
    pub user_data: &'a [u32],
}

/// Something that runs dispatches and draws, in order, each seeing what the earlier ones wrote.
pub trait Executor: Send {
    /// The device's name, or `interpreter`.
    fn name(&self) -> &str;

    /// What to register shaders for. Its floats are `native`.
    fn target(&self) -> &Target;

    /// Guest memory as the CPU sees it, and as plans read it. What the work writes is sure to be here only once
    /// [`finish`](Self::finish) has read it back.
    fn memory(&self) -> &Memory;

    /// Changes guest memory, after the work so far and before what follows.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error>;

    /// Resolves a compute shader, and runs so many workgroups of it or queues them.
    fn dispatch(
        &mut self,
        runtime: &Runtime,
        shader: &Shader,
        user_data: &[u32],
        groups: [u32; 3],
    ) -> Result<(), Error>;

    /// Links a vertex and a pixel stage, and draws with them or queues that.
    fn draw(&mut self, runtime: &Runtime, stages: [Program<'_>; 2], call: &DrawCall) -> Result<(), Error>;

    /// Waits for the work, and brings these ranges of [`memory`](Self::memory) up to date. If accesses outside
    /// guest memory were dropped since the last call, it gives the address of one.
    fn finish(&mut self, read: &[Range<u64>]) -> Result<Option<u64>, Error>;

    /// Starts to make the pipelines that earlier sessions of this runtime's cache used, if there is a driver.
    fn prewarm(&mut self, _runtime: &Runtime) -> Result<Option<Prewarm>, Error> {
        Ok(None)
    }

    /// How many pipelines a driver has compiled.
    fn driver_builds(&self) -> u64 {
        0
    }

    /// How long it has spent in calls to the runtime and to the pipeline store.
    fn runtime_time(&self) -> Duration;

    /// How long a device has spent on the work that has finished, copies included, by its own clock.
    fn gpu_time(&self) -> Duration {
        Duration::ZERO
    }

    /// How many warnings and errors the Vulkan validation layer has given, if it is on.
    fn validation_messages(&self) -> u64 {
        0
    }
}

/// Adds the time that `call` takes to `total`.
pub(crate) fn timed<T>(total: &mut Duration, call: impl FnOnce() -> T) -> T {
    let (start, result) = (std::time::Instant::now(), call());
    *total += start.elapsed();
    result
}
