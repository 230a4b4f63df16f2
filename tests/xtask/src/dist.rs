//! `cargo xtask dist`: an optimised build, laid out for shipping.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Result;
use crate::cargo::{self, Workspace};

/// What the C library holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Whole,
    WithoutRecompiler,
}

/// Fills `target/dist` afresh and returns its path.
pub fn build(library: Library) -> Result<PathBuf> {
    let workspace = Workspace::load()?;
    let mut command = cargo::command();
    // One build for everything, so that shared dependencies compile once.
    command.args(["build", "--release", "--package", "hotshade", "--bins"]);
    for package in workspace.packages.iter().filter(|package| is_plugin(package)) {
        command.args(["--package", package["name"].as_str().unwrap_or_default()]);
        for target in cargo::items(&package["targets"]).iter().filter(|target| cargo::is_module(target)) {
            command.args(["--example", target["name"].as_str().unwrap_or_default()]);
        }
    }
    if library == Library::Whole {
        command.args(["--package", "hotshade-capi", "--lib"]);
    }
    let artifacts = cargo::build(&mut command)?;
    if library == Library::WithoutRecompiler {
        // In one build with the program, it would get the program's features.
        let arguments = ["build", "--release", "--package", "hotshade-capi", "--no-default-features"];
        cargo::build(cargo::command().args(arguments))?;
    }

    let dist = workspace.target.join("dist");
    // Cargo says where it built, which need not be the target folder's `release`.
    let built = artifacts.programs.first().and_then(|program| program.parent()).ok_or("cargo built no program")?;
    xtask::lay_out(&dist, built, &artifacts.modules)?;
    Ok(dist)
}

/// Our plugins are the crates `plugins/KIND-NAME`; templates and test modules lie elsewhere.
fn is_plugin(package: &Value) -> bool {
    let manifest = Path::new(package["manifest_path"].as_str().unwrap_or_default());
    let name = package["name"].as_str().unwrap_or_default();
    manifest.ancestors().nth(2) == Some(&cargo::root().join("plugins"))
        && ["frontend", "pass", "backend", "policy"].iter().any(|kind| name.starts_with(&format!("hotshade-{kind}-")))
}
