//! What a hotshade plugin is written against.

#[doc(hidden)]
pub mod abi;
#[cfg(feature = "builtin")]
#[doc(hidden)]
pub mod builtin;
pub mod compile;
pub mod delegate;
mod export;
pub mod ir;
mod open_enum;
mod options;
mod plugin;
pub mod policy;

pub use log;
pub use options::{OptionSpec, Options};
pub use plugin::Plugin;
