//! Runs our modules on a Vulkan device of our own, for the command line and for tests. An emulator uses its own.
//!
//! The Vulkan library is loaded at run time, so nothing else here needs it to be installed.

mod adapter;
mod batch;
mod bind;
mod buffer;
mod commands;
mod device;
mod executor;
mod format;
mod guest;
mod image;
mod images;
mod instance;
mod pipeline;
mod sampler;
mod surface;
mod warm;

use std::time::Duration;

use ash::vk;

pub use adapter::{DeviceInfo, device, devices};
pub use executor::DeviceExecutor;
pub use instance::has_validation_layer;
pub use warm::Warmer;

/// Which device to use, and how.
#[derive(Clone, Debug)]
pub struct Settings {
    /// A position in [`devices`], or part of a name. By default the first, which is a real GPU if there is one.
    pub device: Option<String>,
    /// Turns on the Khronos validation layer. Its messages are logged and counted.
    pub validate: bool,
    /// How long one submission may take. Some drivers compile shaders in that time.
    pub timeout: Duration,
    /// How pipelines are stored in the runtime's cache.
    pub pipelines: crate::pipeline::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        Self { device: None, validate: false, timeout: Duration::from_secs(60), pipelines: Default::default() }
    }
}

/// Why the device did not do its work.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// This machine has no device that we can use.
    #[error("no Vulkan device: {0}")]
    NoDevice(String),
    /// [`Settings::device`] names none that we can use.
    #[error("cannot use the Vulkan device {wanted:?}: {cause}")]
    Choice {
        /// What was asked for.
        wanted: String,
        /// Why it will not do.
        cause: String,
    },
    /// Validation was asked for, and the layer is missing.
    #[error("the Vulkan validation layer, VK_LAYER_KHRONOS_validation, is not installed")]
    NoValidationLayer,
    /// The driver refused a call.
    #[error("{call} failed with {result}")]
    Driver {
        /// The Vulkan function.
        call: &'static str,
        /// The name of its `VkResult`.
        result: String,
    },
    /// The work needs something that the device, or this executor, does not have.
    #[error("{0}")]
    Unsupported(String),
    /// The pipeline store gave no pipeline.
    #[error(transparent)]
    Pipeline(#[from] crate::runtime::Error),
    /// The work is more than the device can take.
    #[error("{0}")]
    Limit(String),
    /// Submitted work did not finish in time. The device is of no more use.
    #[error("the device did not finish within {0:?}; the shader may never end")]
    Timeout(Duration),
    /// An earlier submission failed or never ended.
    #[error("the device is lost, as earlier work did not finish")]
    Lost,
}

/// Names the call that a result came from.
trait Call<T> {
    fn call(self, call: &'static str) -> Result<T, Error>;
}

impl<T> Call<T> for Result<T, vk::Result> {
    fn call(self, call: &'static str) -> Result<T, Error> {
        self.map_err(|result| Error::Driver { call, result: format!("{result:?}") })
    }
}
