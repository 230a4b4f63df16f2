//! A shader recompiler and cache for console emulators.
//!
//! | Start at | To |
//! | --- | --- |
//! | [`runtime`] | Register shaders and resolve them for draws, under plugins that swap while the title runs |
//! | [`cache`] | Keep what a compiler of your own makes, or write a trace of a cache of your own |
//! | [`pipeline`] | Store the driver's pipelines, and prewarm them |
//! | [`job`] | Save a dispatch or a draw for a bug report |
//!
//! What this reference shows is kept for good. Hidden items serve the `hotshade` command, and may change in any release.

mod compile;
mod executor;
mod experiment;
pub mod job;
pub mod pipeline;
mod plan;
mod platform;
mod plugins;
mod rest;
pub mod runtime;
pub mod vulkan;

pub use hotshade_cache as cache;
pub use hotshade_plugin_api as plugin_api;

/// For the `hotshade` command, tests and benchmarks.
#[doc(hidden)]
pub mod internal {
    pub mod executor {
        pub use crate::executor::*;
    }

    pub mod experiment {
        pub use crate::experiment::*;
    }

    pub mod plan {
        pub use crate::plan::*;
    }

    pub mod plugins {
        pub use crate::plugins::*;
    }
}
