//! `hotshade status --watch`: a running host's figures, once a second.

use std::fmt::Write;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::Result;
use hotshade::internal::experiment::{SECTION, Unit};
use hotshade::internal::plugins::{Control, Status};
use serde_json::Value;

use crate::Output;
use crate::interrupt::Interrupt;
use crate::status::printable;

const INTERVAL: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(50);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

pub fn run(control: &Control, output: &Output) -> Result<()> {
    let interrupt = Interrupt::catch()?;
    let opening = if std::io::stdout().is_terminal() { CLEAR_SCREEN } else { "" };
    let mut status = control.status()?;
    let (mut earlier, mut read_at) = (None, Instant::now());
    loop {
        output.result(&status, format_args!("{opening}{}", describe(&status, earlier.as_ref())?))?;
        while read_at.elapsed() < INTERVAL {
            if interrupt.happened() || output.is_unread() {
                return Ok(());
            }
            std::thread::sleep(POLL);
        }
        let latest = match control.status() {
            Err(_) if !control.host_is_running() => return output.text("The host has ended."),
            latest => latest?,
        };
        let seconds = std::mem::replace(&mut read_at, Instant::now()).elapsed().as_secs_f64();
        earlier = Some((std::mem::replace(&mut status, latest), seconds));
    }
}

/// `earlier` is the status of so many seconds ago, for rates.
fn describe(status: &Status, earlier: Option<&(Status, f64)>) -> Result<String> {
    let total = |status: &Status, section: &str, key: &str| {
        status.sections.get(section).and_then(|section| section[key].as_f64()).unwrap_or(0.0)
    };
    let mut text = format!("Process {}\n\n{:12}{:>12}{:>12}\n", status.pid, "", "in all", "a second");
    for (name, section, key, unit) in [
        ("Frames", "cache", "frames", Unit::Count),
        ("Hits", "cache", "hits", Unit::Count),
        ("Reloads", "cache", "reloads", Unit::Count),
        ("Builds", "cache", "builds", Unit::Count),
        ("Evictions", "cache", "evictions", Unit::Count),
        ("Stalls", "cache", "stall_us", Unit::Microseconds),
    ] {
        let now = total(status, section, key);
        let rate =
            earlier.map(|(then, seconds)| unit.show(((now - total(then, section, key)).max(0.0) / seconds).round()));
        writeln!(text, "{name:12}{:>12}{:>12}", unit.show(now), rate.as_deref().unwrap_or("-"))?;
    }
    writeln!(text, "{:12}{:>12}\n", "Swaps", status.swaps)?;

    let bytes = |key| Unit::Bytes.show(total(status, "cache", key));
    writeln!(
        text,
        "{:12}{:>12}   (peak {}; {} on disk)",
        "Memory",
        bytes("resident_bytes"),
        bytes("peak_bytes"),
        bytes("disk_bytes")
    )?;
    for kind in status.sections.get("cache").and_then(|cache| cache["kinds"].as_array()).into_iter().flatten() {
        let name = printable(kind["name"].as_str().unwrap_or_default());
        let held = Unit::Bytes.show(kind["resident_bytes"].as_f64().unwrap_or(0.0));
        writeln!(text, "  {name:10}{held:>12}   in {} entries", kind["resident_entries"])?;
    }
    writeln!(text)?;
    for (slot, policy) in &status.policies {
        writeln!(text, "{:12}{}", printable(slot), printable(policy))?;
    }
    if status.sections.get(SECTION).is_some_and(|progress| progress.get("outcome").is_some_and(Value::is_null)) {
        writeln!(text, "An experiment is running.")?;
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_shows_totals_rates_and_memory_by_kind() {
        let status = |frames: u64| -> Status {
            let kinds = json!([{"name": "spirv\x1b", "resident_bytes": 2048, "resident_entries": 3}]);
            serde_json::from_value(json!({"swaps": 2, "cache": {"frames": frames, "kinds": kinds}})).unwrap()
        };
        let text = describe(&status(220), Some(&(status(100), 2.0))).unwrap();
        let lines: Vec<_> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        for expected in ["Frames 220 60", "Swaps 2", "spirv 2 KiB in 3 entries"] {
            assert!(lines.iter().any(|line| line == expected), "{text}");
        }
    }
}
