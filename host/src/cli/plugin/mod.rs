//! `hotshade plugin`: the tools of a plugin's author.

mod check;
mod conformance;
mod dev;
mod new;

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;

pub use self::conformance::run_backend;
use crate::Output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a crate that builds into a working plugin
    New(new::Args),
    /// Rebuild a crate whenever it is saved, and drop its module into a plugin directory
    Dev(dev::Args),
    /// Test a module for conformance, in a child process
    Check(check::Args),
    /// The child process of `check`
    #[command(hide = true)]
    Conform(conformance::Args),
    /// The helper process in which a host tries each module first
    #[command(hide = true)]
    Probe { file: PathBuf },
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    match args.command {
        Command::New(args) => new::run(args, output),
        Command::Dev(args) => dev::run(args, output),
        Command::Check(args) => check::run(args, output),
        Command::Conform(args) => conformance::run(args),
        Command::Probe { file } => Ok(hotshade::internal::plugins::serve_probe(&file, std::io::stdout())?),
    }
}
