//! `cargo xtask wine`: builds for Windows, and runs the tests that touch the system under Wine.

mod embedding;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::cargo::{self, Workspace, root};
use crate::{Result, capture, packages, run};

const TARGET: &str = "x86_64-pc-windows-gnu";
const PACKAGES: [&str; 7] = [
    "hotshade",
    "hotshade-cache",
    "hotshade-capi",
    "hotshade-policy-lru",
    "hotshade-policy-spirv-eviction",
    "test-modules",
    "e2e",
];

/// A name, the root of a test program, and which of its tests to run.
const SUITES: [(&str, &str, &[&str]); 6] = [
    ("cache-units", "cache/src/lib.rs", &[]),
    // The protocols run on a model of threads, which is the same on every system.
    ("cache", "cache/tests/cache/main.rs", &["--skip", "protocols::"]),
    ("platform", "host/src/lib.rs", &["platform::", "plugins::", "pipeline::"]),
    ("runtime", "host/tests/runtime/main.rs", &[]),
    ("swaps", "tests/e2e/tests/e2e/main.rs", &["plugins::swaps::", "plugins::refusals::", "plugins::commands::"]),
    ("title", "tests/e2e/tests/e2e/main.rs", &["plugins::running::", "cache::"]),
];
const EMBEDDING: &str = "c-api";

/// Runs the suites that are named, or all.
pub fn test(names: &[&str]) -> Result {
    let known: Vec<_> = SUITES.iter().map(|suite| suite.0).chain([EMBEDDING]).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        return Err(format!("there is no suite `{name}`; there are {}", known.join(", ")).into());
    }
    packages::ensure(&[packages::FOR_TESTS, packages::FOR_WINE].concat())?;
    ensure_target()?;
    let (programs, target) = (build()?, Workspace::load()?.target);
    let wine = Wine::start(&target.join("wine"))?;

    let mut failed = Vec::new();
    for &name in known.iter().filter(|name| names.is_empty() || names.contains(name)) {
        eprintln!("\n== {name}");
        let outcome = match SUITES.iter().find(|suite| suite.0 == name) {
            Some((_, source, filters)) => run_suite(&wine, &programs, source, filters),
            None => embedding::test(&wine, &target.join(TARGET).join("debug")),
        };
        if let Err(error) = outcome {
            eprintln!("error: {error}");
            failed.push(name);
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("under Wine, these failed: {}", failed.join(", ")).into()) }
}

fn ensure_target() -> Result {
    let library = capture(Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]))?;
    if Path::new(library.trim()).is_dir() {
        return Ok(());
    }
    run(Command::new("rustup").args(["target", "add", TARGET]))
        .map_err(|error| format!("{error}; install Rust's standard library for {TARGET}").into())
}

/// Builds everything at once, so that dependencies compile once. Returns Cargo's message for each test program.
fn build() -> Result<Vec<Value>> {
    let mut command = cargo::command();
    // Debug information would lie inside each DLL, which the tests copy and hash hundreds of times.
    command.args(["build", "--target", TARGET, "--config", "profile.dev.debug=false"]);
    command.args(PACKAGES.iter().flat_map(|package| ["--package", package]));
    command.args(["--lib", "--bins", "--examples", "--tests", "--message-format=json-render-diagnostics"]);
    let mut messages = capture(&mut command)?.lines().map(str::parse).collect::<serde_json::Result<Vec<Value>>>()?;
    messages.retain(|message| message["profile"]["test"] == true);
    Ok(messages)
}

fn run_suite(wine: &Wine, programs: &[Value], source: &str, filters: &[&str]) -> Result {
    let path = |value: &Value| PathBuf::from(value.as_str().unwrap_or_default());
    let built = programs.iter().find(|built| path(&built["target"]["src_path"]) == root().join(source));
    let built = built.ok_or_else(|| format!("Cargo built no test from {source}"))?;
    let mut command = wine.command(&path(&built["executable"]));
    run(command.args(filters).current_dir(path(&built["manifest_path"]).with_file_name("")))
}

/// A Windows of our own, with a display, without which Wine offers no Vulkan. Dropping it ends all that runs there.
struct Wine {
    folder: PathBuf,
    screen: std::process::Child,
    display: String,
}

impl Wine {
    fn start(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let mut screen = Command::new("Xvfb");
        screen.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset"]).stdout(Stdio::piped());
        let screen = screen.spawn().map_err(|error| format!("cannot start Xvfb: {error}"))?;
        let mut wine = Self { folder: folder.to_owned(), screen, display: ":".into() };
        let mut number = std::io::BufReader::new(wine.screen.stdout.take().ok_or("Xvfb has no output")?);
        if std::io::BufRead::read_line(&mut number, &mut wine.display)? == 0 {
            return Err("Xvfb found no display".into());
        }
        wine.display.pop();

        // Or else Wine would shut down and start again between any two programs.
        fs::create_dir_all(folder.join("prefix"))?;
        let _ = wine.tool("wineserver").arg("--persistent=60").status();
        run(wine.tool("wine").arg("wineboot"))?;
        let mut shim = Command::new("x86_64-w64-mingw32-gcc");
        shim.arg("-shared").arg(root().join("tests/xtask/src/wine/bcryptprimitives.c")).args(["-ladvapi32", "-o"]);
        run(shim.arg(folder.join("prefix/drive_c/windows/system32/bcryptprimitives.dll")))?;
        Ok(wine)
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.env("WINEPREFIX", self.folder.join("prefix")).env("DISPLAY", &self.display).env("WINEDEBUG", "-all");
        // No debugger waits on a module that crashes, nothing is downloaded, and no menu of the user's changes.
        command.env("WINEDLLOVERRIDES", "winedbg.exe,mscoree,mshtml,winemenubuilder.exe=");
        command
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = self.tool("wine");
        command.arg(program).env("HOTSHADE_TEST_ALL_BUILT", "1").stdin(Stdio::null());
        command
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        let _ = self.tool("wineserver").arg("--kill").status();
        // Killed outright, it would leave its socket behind.
        let _ = Command::new("sh").args(["-c", "kill $0", &self.screen.id().to_string()]).status();
        let _ = self.screen.wait();
    }
}
