//! Runs guest dispatches, on a Vulkan device or on the interpreter.

mod memory;

pub use memory::{Memory, Unmapped};
