//! `hotshade ab`: puts an experiment into `hotshade.toml`, waits for the host's report, and takes it out again.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hotshade::experiment::{Arm, Design, Method, Metric, Outcome, Progress, Report, SECTION};
use hotshade::plugins::Control;
use toml_edit::{Array, Item, Table, value};

use crate::interrupt::Interrupt;
use crate::output::Output;

const LOCK_NAME: &str = ".hotshade.ab";
const POLL: Duration = Duration::from_millis(100);
/// How long past its end an experiment may take. The arms first have to catch up with the whole session.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    /// The first arm: a plugin's name, or NAME:OPTION=VALUE,OPTION=VALUE
    a: Arm,
    /// The second arm
    b: Arm,
    /// The plugin directory of the running host
    #[arg(long, value_name = "DIR")]
    plugins: PathBuf,
    /// How to compare them
    #[arg(long, default_value_t = Method::Shadow)]
    method: Method,
    /// The figure that decides: stall, memory, disk or bytes-written
    #[arg(long, default_value_t = Metric::Stall)]
    metric: Metric,
    /// How long the title plays on before the verdict
    #[arg(long, default_value_t = 10.0)]
    seconds: f64,
    /// Also write the report here, as .md, .json or .txt
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let id = format!("{}-{}", std::process::id(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis());
    let design = Design { id, arms: [args.a, args.b], method: args.method, metric: args.metric, seconds: args.seconds };
    design.check().map_err(|reason| anyhow!(reason))?;
    // Checked now, so that a mistake does not cost the experiment.
    let file = args.report.as_deref().map(|path| anyhow::Ok((path, renderer(path)?))).transpose()?;

    let mut report = conduct(&design, &args.plugins)?;
    report.notes.push(format!("To repeat it: {}", command(&design)));
    output.result(&report, report.text())?;
    file.map_or(Ok(()), |(path, render)| {
        fs::write(path, render(&report)).with_context(|| format!("cannot write {}", path.display()))
    })
}

fn renderer(path: &Path) -> Result<fn(&Report) -> String> {
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    ensure!(folder.is_dir(), "{}: there is no folder {}", path.display(), folder.display());
    Ok(match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("md") => Report::markdown,
        Some("json") => |report| format!("{:#}\n", serde_json::json!(report)),
        Some("txt") => |report| report.text() + "\n",
        _ => bail!("{}: a report's name must end in .md, .json or .txt", path.display()),
    })
}

fn conduct(design: &Design, dir: &Path) -> Result<Report> {
    let control = Control::new(dir);
    control.status()?;
    let _turn = take_turn(dir)?;
    let interrupt = Interrupt::catch()?;

    let mut earlier = None;
    control.edit(|document| earlier = document.insert(SECTION, section(design)))?;
    let report = wait(design, &control, &interrupt);
    // One with an id was left by a command that was killed. One without is the user's own.
    let restored = control.edit(|document| match earlier.filter(|section| section.get("id").is_none()) {
        Some(section) => drop(document.insert(SECTION, section)),
        None => drop(document.remove(SECTION)),
    });
    if let Err(error) = restored {
        log::warn!("the [{SECTION}] section is still there: {error}");
    }
    report
}

/// A host runs one experiment at a time. The system drops the lock however this process ends.
fn take_turn(dir: &Path) -> Result<File> {
    let path = dir.join(LOCK_NAME);
    let lock = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("{}: another `hotshade ab` is running here", dir.display()),
        locked => locked.map(|()| lock).with_context(|| format!("cannot lock {}", path.display())),
    }
}

fn section(design: &Design) -> Item {
    Item::Table(Table::from_iter([
        ("id", value(&design.id)),
        ("arms", value(Array::from_iter(design.arms.iter().map(Arm::to_string)))),
        ("method", value(design.method.to_string())),
        ("metric", value(design.metric.to_string())),
        ("seconds", value(design.seconds)),
    ]))
}

fn wait(design: &Design, control: &Control, interrupt: &Interrupt) -> Result<Report> {
    let deadline = Instant::now() + Duration::from_secs_f64(design.seconds) + PATIENCE;
    loop {
        ensure!(!interrupt.happened(), "interrupted; the experiment is called off");
        let mut status = control.status().context("the experiment broke off")?;
        let progress: Option<Progress> = serde_json::from_value(status.sections.remove(SECTION).unwrap_or_default())
            .context("the host's version of hotshade reports experiments differently")?;
        let progress = progress.filter(|progress| progress.id == design.id);
        match progress.context("the experiment was taken out of hotshade.toml, or this host runs none")?.outcome {
            Some(Outcome::Report(report)) => return Ok(*report),
            Some(Outcome::Failed(reason)) => bail!(reason),
            None => ensure!(Instant::now() < deadline, "no report {PATIENCE:?} after the end; an arm may be stuck"),
        }
        std::thread::sleep(POLL);
    }
}

/// The directory is left out, since a report is passed on to others.
fn command(Design { arms, method, metric, seconds, .. }: &Design) -> String {
    let [a, b] = arms.each_ref().map(|arm| shell_words::quote(&arm.to_string()).into_owned());
    format!("hotshade ab {a} {b} --plugins DIR --method {method} --metric {metric} --seconds {seconds}")
}
