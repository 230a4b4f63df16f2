//! What a hotshade plugin is written against.

pub mod compile;
pub mod ir;
mod open_enum;
mod options;
mod plugin;
pub mod policy;

pub use options::{OptionSpec, Options};
pub use plugin::Plugin;
