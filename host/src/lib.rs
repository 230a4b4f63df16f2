//! A shader recompiler and cache for console emulators.

mod compile;
pub mod executor;
#[doc(hidden)]
pub mod experiment;
pub mod job;
pub mod pipeline;
pub mod plan;
mod platform;
pub mod plugins;
pub mod runtime;
pub mod vulkan;
