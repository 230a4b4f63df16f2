//! The replay method.

use std::path::Path;

use super::{Design, Report, Subject};
use crate::plugins::Plugins;

/// Refuses, since this version reads no traces.
pub fn run(_: &Design, _: &Subject, _: &Plugins, _: &Path, _: Option<u64>) -> Result<Report, String> {
    Err("this version reads no traces".into())
}
