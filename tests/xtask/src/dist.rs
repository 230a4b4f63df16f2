//! `cargo xtask dist`: an optimised build, laid out for shipping.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Result;
use crate::cargo::{self, Workspace};

/// Fills `target/dist` afresh and returns its path.
pub fn build() -> Result<PathBuf> {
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
    let artifacts = cargo::build(&mut command)?;

    let dist = workspace.target.join("dist");
    if dist.exists() {
        fs::remove_dir_all(&dist).map_err(|error| format!("cannot empty {}: {error}", dist.display()))?;
    }
    let licences = ["LICENSE-MIT", "LICENSE-APACHE"].map(|name| cargo::root().join(name));
    fill(&dist, &licences)?;
    fill(&dist.join("bin"), &artifacts.programs)?;
    fill(&dist.join("plugins"), &artifacts.modules)?;
    fill(&dist.join("lib"), &[])?;
    fill(&dist.join("include"), &[])?;
    Ok(dist)
}

/// Our plugins are the crates `plugins/KIND-NAME`; templates and test modules lie elsewhere.
fn is_plugin(package: &Value) -> bool {
    let manifest = Path::new(package["manifest_path"].as_str().unwrap_or_default());
    let name = package["name"].as_str().unwrap_or_default();
    manifest.ancestors().nth(2) == Some(&cargo::root().join("plugins"))
        && ["frontend", "pass", "backend", "policy"].iter().any(|kind| name.starts_with(&format!("hotshade-{kind}-")))
}

fn fill(folder: &Path, files: &[PathBuf]) -> Result {
    fs::create_dir_all(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    for file in files {
        fs::copy(file, folder.join(file.file_name().unwrap_or_default()))
            .map_err(|error| format!("cannot copy {} to {}: {error}", file.display(), folder.display()))?;
    }
    Ok(())
}
