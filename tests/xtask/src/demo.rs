//! `cargo xtask demo`: the main job, by the commands that a contributor would type.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::stage::{Stage, Title};
use crate::{Result, describe, dist};

/// The policy that is dropped in, and the start of its module's name after any `lib`.
const NEWCOMER: (&str, &str) = ("spirv-eviction", "policy_spirv_eviction");
/// The title ends by itself, so that it outlives us by little whatever happens.
const FRAMES: &str = "1200";
/// The frames of the title's first lap, which are slow while the driver compiles. The comparison waits for them.
const LAP: u64 = 120;
const COMPARE_SECONDS: &str = "6";

pub fn run() -> Result {
    let dist = dist::build(dist::Library::Whole)?;
    let stage = Stage::new(&dist, "demo")?;

    heading("Start the title, with an empty plugin directory");
    let mut title = Title(announce(&mut stage.command(&["demo", "--frames", FRAMES])).spawn()?);
    let status = stage.wait_for(&mut title, |status| status["frame"].as_u64() > Some(0))?;
    let active = status["policies"]["residency"].as_str().ok_or("the title has no residency policy")?;
    println!("It is playing, and the policy `{active}` decides what stays in memory.");

    heading("Drop another policy into the directory");
    let (name, stem) = NEWCOMER;
    let file = format!("{}{stem}{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    println!("$ cp {} plugins/", Path::new("../dist/plugins").join(&file).display());
    fs::copy(dist.join("plugins").join(&file), stage.folder.join("plugins").join(&file))?;
    let is_module = |plugin: &Value| plugin["name"] == name && plugin["file"].is_string();
    let status = stage.wait_for(&mut title, |status| crate::cargo::items(&status["plugins"]).iter().any(is_module))?;
    println!("The title has loaded `{name}` by frame {}.", status["frame"]);

    heading("Compare the two on the running title");
    stage.wait_for(&mut title, |status| status["frame"].as_u64() >= Some(LAP))?;
    let compare = ["ab", active, name, "--metric", "memory", "--seconds", COMPARE_SECONDS, "--report", "report.md"];
    crate::run(announce(&mut stage.command(&compare)))?;

    heading("Swap it in");
    crate::run(announce(&mut stage.command(&["use", name])))?;
    crate::run(announce(&mut stage.command(&["status"])))?;

    heading("Let the title play to its end");
    if !title.0.wait()?.success() {
        return Err("the title failed".into());
    }
    println!("\nThe comparison is also in {}", stage.folder.join("report.md").display());
    Ok(())
}

fn heading(text: &str) {
    println!("\n== {text}");
}

fn announce(command: &mut Command) -> &mut Command {
    println!("$ {}", describe(command));
    command
}
