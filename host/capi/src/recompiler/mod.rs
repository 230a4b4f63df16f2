//! The third step: our recompiler, for the emulator's device.

mod guest;
mod layout;
mod reflection;
pub mod resolve;
mod shader;
pub mod target;
