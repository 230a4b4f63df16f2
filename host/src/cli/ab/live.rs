//! The methods that run inside a host: puts the experiment into `hotshade.toml`, waits, and takes it out again.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hotshade::internal::experiment::{Arm, Design, Outcome, Progress, Report, SECTION};
use hotshade::internal::plugins::Control;
use toml_edit::{Array, Item, Table, value};

use crate::interrupt::Interrupt;

const LOCK_NAME: &str = ".hotshade.ab";
const POLL: Duration = Duration::from_millis(100);
/// How long past its end an experiment may take. The arms first have to catch up with the whole session.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn conduct(design: &Design, dir: &Path) -> Result<Report> {
    let control = Control::new(dir);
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

/// A host refuses a key that it does not know, so one is written only where it is not the default.
fn section(design: &Design) -> Item {
    let switches = [("sweep", design.sweep), ("checked", design.checked)].into_iter();
    let switches = switches.filter(|(_, is_on)| *is_on).map(|(key, _)| (key, value(true)));
    let marks = [("from", &design.from), ("to", &design.to)].into_iter();
    let marks = marks.filter_map(|(key, mark)| Some((key, value(mark.as_ref()?))));
    let always = [
        ("id", value(&design.id)),
        ("arms", value(Array::from_iter(design.arms.iter().map(Arm::to_string)))),
        ("method", value(design.method.to_string())),
        ("metric", value(design.metric.to_string())),
        ("seconds", value(design.seconds)),
    ];
    Item::Table(Table::from_iter(always.into_iter().chain(switches).chain(marks)))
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
            None => {
                ensure!(Instant::now() < deadline, "no report {PATIENCE:?} after the end; the title or an arm is stuck")
            }
        }
        std::thread::sleep(POLL);
    }
}
