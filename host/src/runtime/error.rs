//! Why the runtime gave no shader, no module or no pipeline. None of these harms it: the next call starts afresh.

use hotshade_plugin_api::compile::Refusal;

/// Registration reads all the code that it can, so a plugin that still needs more has one of these reasons.
const OUT_OF_REACH: &str = ", which lies past the program's size or cannot be read";

/// Why a call gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The shader is unsupported or malformed, or needs code that could not be read; [`Refusal::kind`] says which.
    /// This is an ordinary result, on which an emulator can fall back to a compiler of its own.
    #[error("{refusal}{} ({plugin})", refusal.address().map_or("", |_| OUT_OF_REACH))]
    #[non_exhaustive]
    Refused {
        /// The plugin that declined.
        plugin: &'static str,
        /// Its reason, with the guest instruction's offset where one is to blame.
        refusal: Refusal,
    },
    /// A program's code could not be read. The same call may succeed later.
    #[error("cannot read the code at {address:#x}")]
    #[non_exhaustive]
    Memory {
        /// Where the read began.
        address: u64,
    },
    /// The arguments contradict each other, or are past a limit.
    #[error("{0}")]
    Invalid(String),
    /// A plugin failed, and there is none to take its place.
    #[error("{plugin} failed, and nothing can replace it: {reason}")]
    #[non_exhaustive]
    Plugin {
        /// Its name.
        plugin: &'static str,
        /// What it did.
        reason: String,
    },
    /// The Vulkan driver refused a call.
    #[error("{call} failed with {:?}", ash::vk::Result::from_raw(*result))]
    #[non_exhaustive]
    Driver {
        /// The function.
        call: &'static str,
        /// Its `VkResult`.
        result: i32,
    },
    /// No frontend, or no backend, is active.
    #[error("no {0} is active")]
    NoPlugin(&'static str),
    /// The plugin directory, the cache or a thread could not be set up.
    #[error("{0}")]
    Setup(String),
    /// The call came after [`Runtime::shutdown`](super::Runtime::shutdown), or was waiting when it began.
    #[error("the runtime has been shut down")]
    ShutDown,
    /// A bug in hotshade itself.
    #[error("internal error: {0}")]
    Internal(String),
}
