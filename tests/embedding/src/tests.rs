//! hotshade as an emulator in C or C++ gets it: from a dist folder, which is laid out from the build that the other
//! tests use, and then moved.
#![cfg(target_os = "linux")]

mod contract;
mod examples;
mod package;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use e2e::succeed;

/// The folder of this run, which has `dist`.
static WORK: LazyLock<PathBuf> = LazyLock::new(|| {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("embedding");
    let _ = fs::remove_dir_all(&work);
    xtask::lay_out(&work.join("first place"), e2e::built(), &[e2e::module("policy-spirv-eviction")]).unwrap();
    fs::rename(work.join("first place"), work.join("dist")).unwrap();
    work
});

/// Where CMake has built the programs.
static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let (build, prefix) = (WORK.join("build"), format!("-DCMAKE_PREFIX_PATH={}", dist().display()));
    succeed(Command::new("cmake").args(["-S", env!("CARGO_MANIFEST_DIR"), &prefix, "-B"]).arg(&build));
    succeed(Command::new("cmake").arg("--build").arg(&build).args(["--parallel", "2"]));
    build
});

fn dist() -> PathBuf {
    WORK.join("dist")
}

/// A program that runs in `folder`, and finds the library without the path that Cargo gives the tests.
fn program(file: &Path, folder: &Path) -> Command {
    let mut command = Command::new(file);
    command.current_dir(folder).env_remove("LD_LIBRARY_PATH");
    command
        .env("LSAN_OPTIONS", concat!("print_suppressions=0:suppressions='", env!("CARGO_MANIFEST_DIR"), "/leaks.txt'"));
    command
}

/// One of those that CMake builds.
fn built(name: &str, folder: &Path) -> Command {
    program(&PROGRAMS.join(name), folder)
}

/// The dist folder's own command line.
fn hotshade(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = program(&dist().join("bin/hotshade"), folder);
    command.args(arguments);
    command
}

/// The standard output of a command that must succeed.
#[track_caller]
fn printed(command: &mut Command) -> String {
    String::from_utf8(succeed(command).stdout).unwrap()
}
