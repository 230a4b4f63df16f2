//! `hotshade use`: makes a plugin active in a running host, or turns it off.

use std::path::PathBuf;

use anyhow::Result;
use hotshade::internal::plugins::{Activation, Control, State};
use serde_json::json;

use crate::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin, as `hotshade status` lists it
    name: String,
    /// The host's plugin directory
    #[arg(long, value_name = "DIR")]
    plugins: PathBuf,
    /// Set one of its options; may be repeated
    #[arg(long = "set", value_name = "OPTION=VALUE", value_parser = parse_option)]
    options: Vec<(String, String)>,
    /// For a policy: fill only this slot
    #[arg(long, value_parser = ["prepare", "residency", "compaction"], ignore_case = true)]
    slot: Option<String>,
    /// For a pass: run it ahead of this one, not last
    #[arg(long, value_name = "PASS")]
    before: Option<String>,
    /// Take a pass out of the chain, or bring back the default in place of any other plugin
    #[arg(long, conflicts_with_all = ["options", "slot", "before"])]
    off: bool,
}

pub fn parse_option(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as OPTION=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let control = Control::new(&args.plugins);
    let (mut result, subject, state) = if args.off {
        control.deactivate(&args.name)?;
        (json!({"name": args.name}), args.name, "off")
    } else {
        let how = Activation { options: args.options, slot: args.slot, before: args.before };
        let plugin = control.activate(&args.name, &how)?;
        let subject = format!("The {} {} ({})", plugin.kind, plugin.name, plugin.hash.as_deref().unwrap_or_default());
        (serde_json::to_value(plugin)?, subject, "active")
    };

    let running = control.status().ok();
    let plugins = running.iter().flat_map(|status| &status.plugins);
    for other in plugins.filter(|other| other.state == State::Refused && result["name"] == other.name && !args.off) {
        log::warn!("{} was refused: {}", other.file.as_deref().unwrap_or(""), other.reason.as_deref().unwrap_or(""));
    }
    result["running"] = running.is_some().into();
    let text = match running {
        Some(_) => format!("{subject} is {state}."),
        None => format!("{subject} will be {state} in the next host on {}. None is running.", args.plugins.display()),
    };
    output.result(&result, text)
}
