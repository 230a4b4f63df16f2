//! The `hotshade` command: parses the arguments, installs the logger and reports a failure.
//!
//! Each command is one file with an `Args` struct and a `run(args, &output)` function. It prints through [`Output`]
//! and fails by returning an error, which becomes the last line of standard error.

mod ab;
mod activate;
mod bisect;
mod cache;
mod cache_warm;
mod compile;
mod coverage;
mod demo;
mod disasm;
mod doctor;
mod interrupt;
mod output;
mod picture;
mod plugin;
mod replay;
mod report;
mod run;
mod shared;
mod status;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use output::Output;

/// A shader recompiler and cache for console emulators, with plugins that swap while a title runs.
#[derive(Parser)]
#[command(name = "hotshade", version, after_help = "Set HOTSHADE_LOG to error, warn, info or debug to choose the log.")]
struct Cli {
    /// Print the result as one JSON object, on the last line of standard output
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a job's dispatch or draw, and print the memory that it asks for
    Run(run::Args),
    /// Write the SPIR-V of a job's shaders
    Compile(compile::Args),
    /// Play the built-in title, as an emulator would
    Demo(demo::Args),
    /// Show the plugins of a running host
    Status(status::Args),
    /// Make a plugin active in a running host
    Use(activate::Args),
    /// Compare plugins, and say which is better
    Ab(ab::Args),
    /// Play a trace under other policies
    Replay(replay::Args),
    /// Look after a cache folder
    Cache(cache::Args),
    /// Start a plugin of your own, work on it, or check it
    Plugin(plugin::Args),
    /// Find the shader, and the pass or other step, behind a wrong result
    Bisect(bisect::Args),
    /// List the guest code of a job, or of a raw file
    Disasm(disasm::Args),
    /// List the opcodes that are decoded, lowered and tested
    Coverage(coverage::Args),
    /// Show what this machine supports
    Doctor(doctor::Args),
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let output = Output::new(cli.json);
    match cli.command {
        Command::Run(args) => run::run(args, &output),
        Command::Compile(args) => compile::run(args, &output),
        Command::Demo(args) => demo::run(args, &output),
        Command::Ab(args) => ab::run(args, &output),
        Command::Replay(args) => replay::run(args, &output),
        Command::Status(args) => status::run(args, &output),
        Command::Use(args) => activate::run(args, &output),
        Command::Cache(args) => cache::run(args, &output),
        Command::Plugin(args) => plugin::run(args, &output),
        Command::Bisect(args) => bisect::run(args, &output),
        Command::Disasm(args) => disasm::run(args, &output),
        Command::Coverage(args) => coverage::run(args, &output),
        Command::Doctor(args) => doctor::run(args, &output),
    }
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error),
    };
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("HOTSHADE_LOG", "warn"))
        .format(|out, record| writeln!(out, "{}: {}", record.level().as_str().to_lowercase(), record.args()))
        .init();
    hotshade::internal::plugins::be_own_helper();
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // Threads that are still running must not log after the cause.
            log::set_max_level(log::LevelFilter::Off);
            output::print_failure(&describe(&error));
            ExitCode::FAILURE
        }
    }
}

/// Joins an error's causes, leaving out those that its own message already quotes.
fn describe(error: &anyhow::Error) -> String {
    let mut line = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}

/// Prints help or the version. After a mistake in the arguments, the advice comes first and the cause last.
fn usage(error: &clap::Error) -> ExitCode {
    let text = error.to_string();
    let Some(mistake) = text.strip_prefix("error: ") else {
        let _ = error.print();
        if error.use_stderr() {
            output::print_failure("a command is needed");
        }
        return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
    };
    let (cause, advice) = mistake.split_once("\n\n").unwrap_or((mistake, ""));
    let _ = write!(std::io::stderr(), "{advice}");
    output::print_failure(cause);
    ExitCode::from(2)
}
