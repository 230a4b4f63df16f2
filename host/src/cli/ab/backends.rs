//! Runs each backend's code before the paired method times it.
//!
//! This happens here and not in the host, where a second device and a wrong shader could take the emulator down.

use std::path::Path;

use anyhow::{Context, Result};
use hotshade::internal::experiment::restart::{self, Setup};
use hotshade::internal::experiment::{Design, Subject};
use hotshade::internal::plugins::Status;

/// Fails if an arm gives a wrong result. Otherwise it says what was run, or why nothing could be.
pub fn check(design: &Design, plugins: &Path, status: &Status) -> Result<Result<String, String>> {
    let (setup, mut notes) = (Setup { plugins, cache: None, runs: 0 }, Vec::new());
    for arm in &design.arms {
        log::info!("running the code of {arm}");
        let folder = match restart::lay_out(arm, design, &Subject::Backend, &setup, status) {
            Ok((folder, _)) => folder,
            Err(reason) => return Ok(Err(reason)),
        };
        let outcome = crate::plugin::run_backend(folder.path(), arm.build().0);
        match outcome.with_context(|| format!("{arm} fails on the demo's shaders, so its times say nothing"))? {
            Some(ran) => notes.push(format!("with {arm}, {ran}")),
            None => return Ok(Err("there is no Vulkan device".into())),
        }
    }
    Ok(Ok(format!("Of the demo's shaders: {}.", notes.join("; "))))
}
