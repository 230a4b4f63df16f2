//! A shader recompiler and cache for console emulators.

pub mod executor;
pub mod job;
pub mod plan;
pub mod plugins;
