//! `hotshade plugin check`: runs the conformance checks in a child process, which may crash or hang.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hotshade::internal::plugins::PluginStatus;
use serde::Serialize;

use super::conformance::Progress;
use crate::Output;
use crate::activate::parse_option;
use crate::status::printable;

#[derive(clap::Args)]
pub struct Args {
    /// The module, as `cargo build` wrote it
    file: PathBuf,
    /// Set one of its options; may be repeated
    #[arg(long = "set", value_name = "OPTION=VALUE", value_parser = parse_option)]
    options: Vec<(String, String)>,
    /// How long one step, such as one shader, may take before it counts as a stall
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

#[derive(Default, Serialize)]
struct Report {
    #[serde(flatten)]
    plugin: Option<PluginStatus>,
    checks: Vec<Check>,
    passed: bool,
}

#[derive(Serialize)]
struct Check {
    name: String,
    passed: bool,
    /// What was tried, or what went wrong.
    detail: String,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let file = args.file.display();
    ensure!(fs::metadata(&args.file).with_context(|| file.to_string())?.is_file(), "{file}: it is not a regular file");
    // It is made here, so that it is removed even if the child crashes.
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["plugin", "conform", "--"]).arg(&args.file).arg(scratch.path());
    command.args(args.options.iter().map(|(name, value)| format!("{name}={value}")));
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    // The report says all that the host's warnings would.
    command.env("HOTSHADE_LOG", std::env::var_os("HOTSHADE_LOG").unwrap_or("error".into()));
    let mut child = command.spawn().context("cannot start the child process")?;
    let mut report = Report::default();
    follow(&mut child, Duration::from_secs(args.timeout.into()), &mut report)?;
    if let Some(plugin) = &mut report.plugin {
        plugin.file = Some(file.to_string());
    }
    report.passed = report.checks.iter().all(|check| check.passed);

    let heading = report.plugin.iter().map(|plugin| format!("The {} {} {}", plugin.kind, plugin.name, plugin.version));
    let rows = report
        .checks
        .iter()
        .map(|check| format!("  {:6}  {}: {}", if check.passed { "ok" } else { "FAILED" }, check.name, check.detail));
    output.result(&report, heading.chain(rows).map(|line| printable(&line)).collect::<Vec<_>>().join("\n"))?;
    match report.checks.iter().find(|check| !check.passed) {
        Some(check) => bail!("{file} fails the check \"{}\": {}", check.name, check.detail),
        None => Ok(()),
    }
}

/// Fills the report from the child's progress, and ends the child.
fn follow(child: &mut Child, timeout: Duration, report: &mut Report) -> Result<()> {
    let lines = BufReader::new(child.stdout.take().context("the child has no output")?).split(b'\n');
    let (sender, progress) = mpsc::channel();
    std::thread::spawn(move || {
        // Other lines are the plugin's own.
        let mut ours = lines.map_while(Result::ok).filter_map(|line| serde_json::from_slice::<Progress>(&line).ok());
        ours.try_for_each(|progress| sender.send(progress))
    });

    let (mut name, mut step) = ("loads".to_owned(), String::new());
    let cut_short = loop {
        match progress.recv_timeout(timeout) {
            Ok(Progress::Plugin(plugin)) => report.plugin = Some(*plugin),
            Ok(Progress::Check(next)) => (name, step) = (next, String::new()),
            Ok(Progress::Step(next)) => step = format!(" on {next}"),
            Ok(Progress::Outcome(outcome)) => {
                let (passed, Ok(detail) | Err(detail)) = (outcome.is_ok(), outcome);
                report.checks.push(Check { name: name.clone(), passed, detail });
            }
            Ok(Progress::Done) => break None,
            Err(error) => break Some(error),
        }
    };
    let _ = child.kill();
    let ending = child.wait()?;
    let detail = match cut_short {
        None => return Ok(()),
        Some(RecvTimeoutError::Timeout) => format!("it stalled for {timeout:?}{step}"),
        Some(RecvTimeoutError::Disconnected) => format!("it ended the process{step} ({ending})"),
    };
    report.checks.push(Check { name, passed: false, detail });
    Ok(())
}
