//! Starts the emulator for each run of the restart method.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
pub use hotshade::internal::experiment::restart::Setup;
use hotshade::internal::experiment::{Arm, Design, Report, Subject, restart};

use crate::interrupt::Interrupt;

const POLL: Duration = Duration::from_millis(20);

pub fn conduct(design: &Design, subject: &Subject, setup: &Setup<'_>, command: &[OsString]) -> Result<Report> {
    let interrupt = Interrupt::catch()?;
    let (mut number, total) = (0, setup.runs * design.arms.len());
    let mut launch = |arm: &Arm, folder: &OsStr| {
        number += 1;
        log::info!("run {number} of {total}: {arm}");
        launch(command, folder, &interrupt).map_err(|error| format!("run {number} of {total}, with {arm}: {error:#}"))
    };
    restart::run(design, subject, setup, &mut launch).map_err(Error::msg)
}

fn launch(command: &[OsString], folder: &OsStr, interrupt: &Interrupt) -> Result<()> {
    let (program, arguments) = command.split_first().context("there is no command")?;
    let mut command = Command::new(program);
    // Standard output is the report's alone.
    command.args(arguments).env(restart::VARIABLE, folder).stdin(Stdio::null()).stdout(std::io::stderr());
    let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
    loop {
        let status = child.try_wait()?;
        if interrupt.happened() {
            // It works on copies, so it has nothing to save.
            child.kill().and_then(|()| child.wait())?;
            bail!("interrupted; the experiment is called off");
        }
        if let Some(status) = status {
            ensure!(status.success(), "the command ended with {status}");
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
}

/// The command as a report may show it. A path can name the user, or where the game came from.
pub fn without_paths(command: &[OsString], setup: &Setup<'_>) -> String {
    let show = |(at, word): (usize, &OsString)| match Path::new(word) {
        path if at == 0 => path.file_name().unwrap_or_default().display().to_string(),
        path if path == setup.plugins => "DIR".into(),
        path if Some(path) == setup.cache => "CACHE".into(),
        path if path.components().count() > 1 => "PATH".into(),
        path => path.display().to_string(),
    };
    shell_words::join(command.iter().enumerate().map(show))
}
