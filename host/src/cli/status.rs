//! `hotshade status`: what a running host has loaded.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hotshade::internal::plugins::{Control, PluginStatus, State, Status};

use crate::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The running host's plugin directory
    #[arg(long, value_name = "DIR")]
    plugins: PathBuf,
    /// Also show what each plugin does, and its options
    #[arg(long, short)]
    verbose: bool,
    /// Show frames, memory by kind, hits, stalls and swaps live, until Ctrl-C or the host's end
    #[arg(long, conflicts_with = "verbose")]
    watch: bool,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let control = Control::new(&args.plugins);
    if args.watch {
        return crate::watch::run(&control, output);
    }
    let mut status = control.status()?;
    // Only the commands that edit the directory have a use for it.
    status.seen.clear();
    output.result(&status, describe(&status, args.verbose)?.trim_end())
}

fn describe(status: &Status, verbose: bool) -> Result<String> {
    let mut text = format!("Process {}: frame {}, swaps {}\n\n", status.pid, status.frame, status.swaps);
    let width = status.plugins.iter().map(|plugin| plugin.name.chars().count()).fold(4, usize::max);
    writeln!(text, "{:width$}  {:8}  {:18}  {:16}  FROM", "NAME", "KIND", "STATE", "HASH")?;
    for plugin in &status.plugins {
        let file = plugin.file.as_ref().and_then(|file| Path::new(file).file_name()?.to_str());
        let (name, file) = (printable(&plugin.name), printable(file.unwrap_or("built in")));
        let (state, hash) = (state(plugin, status), plugin.hash.as_deref().unwrap_or("-"));
        writeln!(text, "{name:width$}  {:8}  {state:18}  {hash:16}  {file}", plugin.kind)?;
        for note in plugin.reason.iter().cloned().chain(if verbose { details(plugin) } else { Vec::new() }) {
            writeln!(text, "    {}", printable(&note))?;
        }
    }
    writeln!(text, "\nPasses: {}", if status.passes.is_empty() { "none".into() } else { status.passes.join(", ") })?;
    for (name, reason) in &status.unmet {
        writeln!(text, "Cannot use {name} as hotshade.toml asks: {}", printable(reason))?;
    }
    if let Some(error) = &status.error {
        writeln!(text, "Not obeyed: {}", printable(error))?;
    }
    Ok(text)
}

fn state(plugin: &PluginStatus, status: &Status) -> String {
    let filled = status.policies.iter().filter(|(_, name)| **name == plugin.name).map(|(slot, _)| slot.as_str());
    match plugin.state {
        State::Active if plugin.kind == "policy" => format!("active: {}", filled.collect::<Vec<_>>().join(", ")),
        State::Active => "active".into(),
        State::Loaded => "loaded".into(),
        State::Refused => "refused".into(),
    }
}

fn details(plugin: &PluginStatus) -> Vec<String> {
    let about = (!plugin.version.is_empty()).then(|| format!("{} (version {})", plugin.about, plugin.version));
    let options = plugin.options.iter().map(|option| {
        format!("{} = {}: {} ({}; default {})", option.name, option.value, option.help, option.expects, option.default)
    });
    about.into_iter().chain(options).collect()
}

/// File names and plugins' messages must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
