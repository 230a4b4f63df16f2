//! Runs guest dispatches over guest memory: on a Vulkan device, or on the interpreter where there is none.
//!
//! An executor stands in for an emulator's GPU. `hotshade run` and the demo use one; an emulator needs none.

mod draw;
mod interpreter;
mod memory;

use std::ops::Range;

use hotshade_plugin_api::compile::Target;

pub use draw::{ColorTarget, DrawCall, Indices, TargetFormat};
pub use interpreter::Interpreter;
pub use memory::{Memory, Unmapped};

use crate::runtime::{self, Runtime, Shader};
use crate::vulkan;

/// Why a dispatch did not run, or did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The shader could not be resolved.
    #[error(transparent)]
    Runtime(#[from] runtime::Error),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] vulkan::Error),
    /// A range to write or to read back is not in guest memory.
    #[error(transparent)]
    Unmapped(#[from] Unmapped),
    /// The interpreter gave up.
    #[error("{0}")]
    Interpreter(String),
}

/// Something that runs dispatches, in order, each seeing what the earlier ones wrote.
pub trait Executor: Send {
    /// The device's name, or `interpreter`.
    fn name(&self) -> &str;

    /// What to register shaders for. Its floats are `native`.
    fn target(&self) -> &Target;

    /// Guest memory as the CPU sees it, and as plans read it. What a dispatch writes is sure to be here only once
    /// [`finish`](Self::finish) has read it back.
    fn memory(&self) -> &Memory;

    /// Changes guest memory, after the dispatches so far and before the later ones.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error>;

    /// Resolves a compute shader, and runs so many workgroups of it or queues them.
    fn dispatch(
        &mut self,
        runtime: &Runtime,
        shader: &Shader,
        user_data: &[u32],
        groups: [u32; 3],
    ) -> Result<(), Error>;

    /// Waits for the dispatches, and brings these ranges of [`memory`](Self::memory) up to date. If accesses outside
    /// guest memory were dropped since the last call, it gives the address of one.
    fn finish(&mut self, read: &[Range<u64>]) -> Result<Option<u64>, Error>;

    /// How many pipelines a driver has compiled.
    fn driver_builds(&self) -> u64 {
        0
    }

    /// How many warnings and errors the Vulkan validation layer has given, if it is on.
    fn validation_messages(&self) -> u64 {
        0
    }
}
