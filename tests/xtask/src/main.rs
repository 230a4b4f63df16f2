//! `cargo xtask`: the project's chores, for a checkout that has nothing but Rust installed.

mod bench;
mod cargo;
mod demo;
mod dist;
mod packages;
mod soak;
mod stage;
mod wine;

use std::process::{Command, ExitCode};

use dist::Library;
use xtask::{Result, capture, describe};

const USAGE: &str = "\
Usage: cargo xtask TASK

  demo                      Play the title, drop a policy into it, compare it and swap it in
  test [ARGS]               Install missing system packages and run every test; ARGS go to `cargo test`
  wine [SUITE...]           Install what is missing, build for Windows, and run its tests under Wine
  dist [--no-recompiler]    Fill target/dist with an optimised build; the flag leaves the recompiler out of lib/
  soak [MINUTES [SEED]]     Play the title for 30 minutes amid swaps, experiments and cache damage, and watch for leaks
  bench [FILTER] [--json]   Run benchmarks beside their baselines";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments.as_slice() {
        [] | ["help" | "--help" | "-h"] | [_, "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["demo"] => demo::run(),
        ["test", rest @ ..] => test(rest),
        ["wine", rest @ ..] => wine::test(rest),
        ["dist"] => dist::build(Library::Whole).map(|folder| println!("{}", folder.display())),
        ["dist", "--no-recompiler"] => {
            dist::build(Library::WithoutRecompiler).map(|folder| println!("{}", folder.display()))
        }
        ["soak", rest @ ..] => soak::run(rest),
        ["bench", rest @ ..] => bench::run(rest),
        _ => Err(format!("`{}` is not a task; `cargo xtask help` lists them", arguments.join(" ")).into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn test(arguments: &[&str]) -> Result {
    packages::ensure(packages::FOR_TESTS)?;
    run(cargo::command().args(["test", "--workspace", "--no-fail-fast"]).args(arguments))
}

/// Runs a command on our terminal, and fails if it does.
fn run(command: &mut Command) -> Result {
    let status = command.status().map_err(|error| format!("cannot start `{}`: {error}", describe(command)))?;
    if status.success() { Ok(()) } else { Err(format!("`{}` failed ({status})", describe(command)).into()) }
}
