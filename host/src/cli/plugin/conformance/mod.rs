//! The child process of `hotshade plugin check`: puts a plugin through the host's own machinery, and says how it went.

mod compiler;
mod policy;

use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use hotshade::internal::plugins::{Activation, Control, PluginStatus, Plugins, Settings, State};
use serde::{Deserialize, Serialize};

use crate::activate::parse_option;

#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
    /// An empty folder.
    scratch: PathBuf,
    #[arg(value_parser = parse_option)]
    options: Vec<(String, String)>,
}

/// One line of the child's output. If the child dies, the last ones say where.
#[derive(Serialize, Deserialize)]
#[serde(tag = "hotshade-check", content = "says")]
pub enum Progress {
    Plugin(Box<PluginStatus>),
    /// The check with this name begins.
    Check(String),
    /// It turns to this input.
    Step(String),
    /// What it tried, or why it failed.
    Outcome(Result<String, String>),
    Done,
}

impl Progress {
    fn send(&self) {
        // The plugin may have left a line of its own unfinished.
        let _ = writeln!(std::io::stdout(), "\n{}", serde_json::to_string(self).unwrap_or_default());
    }
}

/// A plugin in a directory of its own, where it is active.
struct Subject {
    plugin: PluginStatus,
    settings: Settings,
    scratch: PathBuf,
}

impl Subject {
    /// Fails with the reason if a host has set the plugin aside, as it does after a panic.
    fn ensure_active(&self, plugins: &Plugins) -> Result<()> {
        let status = plugins.status();
        match status.unmet.get(&self.plugin.name.to_ascii_lowercase()) {
            Some(reason) => bail!("{reason}"),
            None => Ok(()),
        }
    }
}

/// Runs one check. The first that fails ends the run, since later ones would fail for the same cause.
fn check<T>(name: &str, work: impl FnOnce() -> Result<(T, String)>) -> Option<T> {
    Progress::Check(name.into()).send();
    let (value, outcome) = match work() {
        Ok((value, tried)) => (Some(value), Ok(tried)),
        Err(error) => (None, Err(crate::describe(&error))),
    };
    Progress::Outcome(outcome).send();
    value
}

pub fn run(args: Args) -> Result<()> {
    let dir = args.scratch.join("plugins");
    let subject = check("loads", || load(&args.file, &dir)).and_then(|plugin| {
        Progress::Plugin(Box::new(plugin.clone())).send();
        let how = Activation { options: args.options, ..Activation::default() };
        let plugin = check("starts", || {
            let active =
                Control::new(&dir).activate(&plugin.name, &how).map_err(|error| anyhow::anyhow!(error.cause))?;
            let options: Vec<_> = active.options.iter().map(|it| format!("{} = {}", it.name, it.value)).collect();
            Ok((active, if options.is_empty() { "it has no options".into() } else { options.join(", ") }))
        })?;
        Some(Subject { plugin, settings: Settings { dir: Some(dir), ..Settings::default() }, scratch: args.scratch })
    });
    subject.and_then(|subject| match subject.plugin.kind.as_str() {
        "policy" => policy::run(&subject),
        _ => compiler::run(&subject),
    });
    Progress::Done.send();
    Ok(())
}

/// Runs the demo's shaders under the backend `name`, which is active in `dir`. `None` if there is no device.
pub fn run_backend(dir: &Path, name: &str) -> Result<Option<String>> {
    let is_it = |plugin: &PluginStatus| plugin.name.eq_ignore_ascii_case(name) && plugin.state == State::Active;
    let plugin = Control::new(dir).settled_status()?.plugins.into_iter().find(is_it).context("it is not active")?;
    let subject =
        Subject { plugin, settings: Settings { dir: Some(dir.into()), ..Settings::default() }, scratch: dir.into() };
    let (outcome, has_run) = compiler::gives_right_results(&subject, &compiler::shaders(), |_| ())?;
    Ok(has_run.then_some(outcome))
}

fn load(file: &Path, dir: &Path) -> Result<(PluginStatus, String)> {
    // A host that watches makes its directory, with permissions that it will accept.
    Plugins::open(Settings { dir: Some(dir.into()), watch: true, ..Settings::default() })?.shutdown();
    fs::copy(file, dir.join("module").with_extension(DLL_EXTENSION)).context("cannot copy it")?;
    let status = Control::new(dir).settled_status()?;
    let plugin = status.plugins.into_iter().find(|plugin| plugin.file.is_some()).context("its copy has vanished")?;
    if plugin.state == State::Refused && plugin.kind == "unknown" {
        bail!("{}", plugin.reason.unwrap_or_default());
    }
    Ok((plugin, "it is whole, and its ABI fits this host's".into()))
}
