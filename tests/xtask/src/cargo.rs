//! Calling Cargo, and finding what it built.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
pub use xtask::root;

use crate::{Result, capture};

/// The Cargo that started us, in the checkout's top folder.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(root());
    command
}

/// The workspace's members and its target folder, as `cargo metadata` gives them.
pub struct Workspace {
    pub packages: Vec<Value>,
    pub target: PathBuf,
}

impl Workspace {
    pub fn load() -> Result<Self> {
        let text = capture(command().args(["metadata", "--no-deps", "--format-version", "1"]))?;
        let metadata: Value = serde_json::from_str(&text)?;
        let target = metadata["target_directory"].as_str().ok_or("cargo metadata names no target folder")?;
        Ok(Self { packages: items(&metadata["packages"]).to_vec(), target: target.into() })
    }
}

/// The files of one build.
#[derive(Default)]
pub struct Artifacts {
    pub programs: Vec<PathBuf>,
    pub modules: Vec<PathBuf>,
}

/// Runs a `cargo build` and returns the programs and dynamic modules that it made or found fresh.
pub fn build(command: &mut Command) -> Result<Artifacts> {
    let mut artifacts = Artifacts::default();
    for line in capture(command.arg("--message-format=json-render-diagnostics"))?.lines() {
        let message: Value = serde_json::from_str(line)?;
        if message["target"]["kind"][0] == "bin" {
            artifacts.programs.extend(message["executable"].as_str().map(PathBuf::from));
        } else if is_module(&message["target"]) {
            let files = items(&message["filenames"]).iter().filter_map(Value::as_str);
            artifacts
                .modules
                .extend(files.filter(|file| file.ends_with(std::env::consts::DLL_SUFFIX)).map(PathBuf::from));
        }
    }
    Ok(artifacts)
}

/// Whether a Cargo target is a dynamic module. The C library is a static one too.
pub fn is_module(target: &Value) -> bool {
    items(&target["crate_types"]) == ["cdylib"]
}

pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
