//! `cargo xtask soak`: plays the title for a long time amid random trouble, and watches its process for leaks.

mod trouble;
mod usage;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::stage::{Stage, Title};
use crate::{Result, capture, dist};
use trouble::Troublemaker;
use usage::Usage;

/// Frames between one trouble and the next, in which its effects show.
const REST: u64 = 30;

pub fn run(arguments: &[&str]) -> Result {
    let numbers: std::result::Result<Vec<u64>, _> = arguments.iter().map(|text| text.parse()).collect();
    let (minutes, seed) = match numbers.as_deref() {
        Ok([]) => (30, 1),
        Ok(&[minutes @ 1..=10_000]) => (minutes, 1),
        Ok(&[minutes @ 1..=10_000, seed]) => (minutes, seed),
        _ => return Err("usage: cargo xtask soak [MINUTES [SEED]]".into()),
    };
    let dist = dist::build(dist::Library::Whole)?;
    let stage = Stage::new(&dist, "soak")?;
    let create = |name| File::create(stage.folder.join(name));
    // The limit ends the title even if we are killed.
    let limit = (minutes * 60 + 600).to_string();
    let mut demo =
        stage.command(&["demo", "--json", "--cache", "cache", "--trace", "play.jsonl.zst", "--seconds", &limit]);
    let mut title = Title(demo.stdout(create("summary.json")?).stderr(create("title.log")?).spawn()?);
    eprintln!("Playing for {minutes} minutes. The logs are in {}", stage.folder.display());

    let mut log = create("usage.csv")?;
    writeln!(log, "seconds,frame,rebuilds,memory_kib,history_kib,threads,descriptors,after")?;
    let mut troublemaker = Troublemaker::new(&stage, &dist, seed);
    let (mut samples, mut counts) = (Vec::new(), BTreeMap::<&str, u32>::new());
    let frame_of = |status: &Value| status["frame"].as_u64().unwrap_or(0);
    stage.wait_for(&mut title, |status| frame_of(status) > 0)?;
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(minutes * 60) {
        let (name, what) = troublemaker.strike(&mut title)?;
        *counts.entry(name).or_default() += 1;
        let struck = frame_of(&stage.wait_for(&mut title, |_| true)?);
        let status = stage.wait_for(&mut title, |status| frame_of(status) >= struck + REST)?;
        let (frame, history) = (frame_of(&status), status["cache"]["history_bytes"].as_u64().unwrap_or(0));
        let usage = Usage::of(title.0.id(), troublemaker.rebuilds, history >> 10)?;
        let Usage { rebuilds, memory_kib, history_kib, threads, descriptors } = usage;
        let seconds = start.elapsed().as_secs();
        writeln!(log, "{seconds},{frame},{rebuilds},{memory_kib},{history_kib},{threads},{descriptors},{name} {what}")?;
        samples.push(usage);
    }

    capture(Command::new("sh").args(["-c", "kill -INT $0", &title.0.id().to_string()]))?;
    let ending = title.0.wait()?;
    let summary: Value = serde_json::from_str(&fs::read_to_string(stage.folder.join("summary.json"))?)?;
    println!("{} frames, of which {} were wrong; {} swaps", summary["frames"], summary["mismatches"], summary["swaps"]);
    println!("{}", counts.iter().map(|(name, count)| format!("{name} {count}")).collect::<Vec<_>>().join(", "));
    let leaks = usage::judge(&samples);
    if !ending.success() {
        return Err(format!("the title failed ({ending}); see title.log").into());
    }
    // Whatever the title stored and recorded amid all this must be of use afterwards.
    for check in [&["cache", "compact", "cache"][..], &["cache", "verify", "cache"], &["replay", "play.jsonl.zst"]] {
        capture(&mut stage.hotshade(check))?;
    }
    leaks
}
