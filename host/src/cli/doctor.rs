//! `hotshade doctor`: what this machine supports.

use anyhow::Result;
use serde_json::json;

use crate::Output;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, output: &Output) -> Result<()> {
    let version = env!("CARGO_PKG_VERSION");
    let cores = std::thread::available_parallelism()?.get();
    output.result(&json!({"version": version, "cores": cores}), format!("hotshade {version}, {cores} cores"))
}
