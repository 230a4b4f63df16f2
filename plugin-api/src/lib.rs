//! What a hotshade plugin is written against.

mod options;
mod plugin;
pub mod policy;

pub use options::{OptionSpec, Options};
pub use plugin::Plugin;
