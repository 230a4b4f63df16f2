//! `hotshade ab`: picks a sound method for the arms, has it run, and reports.

mod backends;
mod live;
mod restart;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Error, Result, ensure};
use hotshade::internal::experiment::{Arm, Design, Method, Metric, Subject, replay};
use hotshade::internal::plugins::{Control, Plugins, Settings, Status};

use crate::output::Output;
use crate::report::{Cut, ReportFile};

const USUAL_RUNS: u16 = 6;

#[derive(clap::Args)]
pub struct Args {
    /// Two to eight plugins, each NAME, NAME@HASH or NAME:OPTION=VALUE,OPTION=VALUE; among passes, also `none`
    #[arg(required = true, num_args = 2.., value_name = "ARM")]
    arms: Vec<Arm>,
    /// The host's plugin directory
    #[arg(long, value_name = "DIR", required_unless_present = "trace")]
    plugins: Option<PathBuf>,
    /// shadow, split, paired, replay or restart [default: the one that suits the arms and the other flags]
    #[arg(long)]
    method: Option<Method>,
    /// The figure that decides: stall, wait, memory, disk, bytes-written, startup, frame-time, gpu-time, compile-time or
    /// size [default: the one that suits the arms]
    #[arg(long)]
    metric: Option<Metric>,
    /// How long the title plays on before the verdict
    #[arg(long, default_value_t = 10.0)]
    seconds: f64,
    /// Also write the report here, as .html, .md, .json or .txt
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    cut: Cut,
    /// For replay: the trace
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    trace: Option<PathBuf>,
    /// For replay: the memory budget, such as 500MB [default: as recorded]
    #[arg(long, value_name = "BYTES", requires = "trace", value_parser = crate::replay::size)]
    memory_budget: Option<u64>,
    /// For restart: the cache that each run starts from a copy of [default: an empty one]
    #[arg(long, value_name = "DIR", requires = "command")]
    cache: Option<PathBuf>,
    /// For restart: how often each arm is run [default: 6]
    #[arg(long, value_name = "N", requires = "command", value_parser = clap::value_parser!(u16).range(1..))]
    runs: Option<u16>,
    /// For restart: the emulator's command line, which must give it the same plugin directory
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let file = args.report.as_deref().map(ReportFile::new).transpose()?;
    let is_given = [(Method::Replay, args.trace.is_some()), (Method::Restart, !args.command.is_empty())];
    let method = args.method.or(is_given.iter().find(|(_, is_given)| *is_given).map(|(method, _)| *method));
    let dir = || args.plugins.as_deref().context("the method needs --plugins DIR");
    let own = (args.trace.is_some())
        .then(|| Plugins::open(Settings { dir: args.plugins.clone(), ..Settings::default() }))
        .transpose()?;
    let status: Status = match (&own, method) {
        (Some(plugins), _) => plugins.status(),
        (_, Some(Method::Replay | Method::Restart)) => Control::new(dir()?).settled_status()?,
        _ => Control::new(dir()?).status()?,
    };

    let subject = Subject::of(&args.arms, &status).map_err(Error::msg)?;
    let method = method.unwrap_or_else(|| subject.live_method());
    let mut design = Design {
        id: format!("{}-{}", std::process::id(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()),
        arms: args.arms.clone(),
        method,
        metric: args.metric.unwrap_or_else(|| subject.usual_metric(method)),
        seconds: args.seconds,
        sweep: file.as_ref().is_some_and(|file| file.has_plots),
        from: args.cut.from.clone(),
        to: args.cut.to.clone(),
        checked: false,
    };
    design.check(&subject).map_err(Error::msg)?;
    for ((owner, is_given), what) in is_given.into_iter().zip(["--trace FILE", "a command after --"]) {
        ensure!(is_given || method != owner, "the {method} method needs {what}");
        ensure!(!is_given || method == owner, "{what} is for the {owner} method, and not for {method}");
    }

    let runs = args.runs.unwrap_or(USUAL_RUNS);
    // Paths are left out of the command, since a report is passed on to others.
    let (mut report, flags) = if let Some((trace, plugins)) = args.trace.as_ref().zip(own.as_ref()) {
        let report = replay::run(&design, &subject, plugins, trace, args.memory_budget).map_err(Error::msg)?;
        let budget = args.memory_budget.map(|bytes| format!(" --memory-budget {bytes}")).unwrap_or_default();
        (report, format!("--trace FILE{budget}"))
    } else if method == Method::Restart {
        let setup = restart::Setup { plugins: dir()?, cache: args.cache.as_deref(), runs: runs.into() };
        let cache = if setup.cache.is_some() { " --cache CACHE" } else { "" };
        let command = restart::without_paths(&args.command, &setup);
        (restart::conduct(&design, &subject, &setup, &args.command)?, format!("--runs {runs}{cache} -- {command}"))
    } else {
        let check = (subject == Subject::Backend).then(|| backends::check(&design, dir()?, &status)).transpose()?;
        design.checked = matches!(check, Some(Ok(_)));
        let mut report = live::conduct(&design, dir()?)?;
        report.notes.extend(check.map(|ran| ran.unwrap_or_else(|cause| format!("No code was run: {cause}."))));
        (report, format!("--seconds {}", design.seconds))
    };
    let flags = args.cut.flags() + " " + &flags;
    let arms = shell_words::join(design.arms.iter().map(Arm::to_string));
    let dir = if args.plugins.is_some() { " --plugins DIR" } else { "" };
    report.command = format!("hotshade ab {arms}{dir} --method {method} --metric {}{flags}", design.metric);
    output.result(&report, report.text())?;
    file.map_or(Ok(()), |file| file.write(&report))
}
