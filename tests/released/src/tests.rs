//! What was written against a release, or stored with it, goes on working. The folder `0.1` is never edited.
#![cfg(target_os = "linux")]

mod c_api;
mod commands;
mod numbers;
mod plugins;
mod snapshot;
mod stored;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

fn frozen(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("0.1").join(path)
}

/// A folder to work in, with a copy of what was stored.
fn with_stored() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut copy = Command::new("cp");
    e2e::succeed(copy.args(["--recursive", "--no-preserve=mode"]).arg(frozen("stored/.")).arg(folder.path()));
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    fs::set_permissions(folder.path().join("plugins"), private).unwrap();
    folder
}

/// `hotshade` with the words of `line`, in `folder`.
fn hotshade(folder: impl AsRef<Path>, line: &str) -> Command {
    let mut command = e2e::hotshade();
    command.current_dir(folder).args(line.split_whitespace());
    command
}
