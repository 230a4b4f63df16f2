//! Caches, a trace, jobs and settings that the release wrote or read. The counts were taken when they were made.

use std::fs;

use e2e::json;
use hotshade::internal::experiment::{Outcome, Progress};
use hotshade::internal::plugins::Status;
use serde_json::{Value, json};

use crate::{frozen, hotshade, with_stored};

fn counts<const N: usize>(object: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| object[key].as_u64().unwrap_or_else(|| panic!("{key}: {object:#}")))
}

/// The demo's is compacted, and has every encoding. The other is as its host left it.
#[test]
fn the_caches_open_whole() {
    let folder = with_stored();
    for (cache, entries) in [("demo-cache", 240), ("own-cache", 400)] {
        let verdict = json(&mut hotshade(&folder, &format!("cache verify {cache}")));
        assert_eq!(counts(&verdict, ["entries", "faults"]), [entries, 0], "{cache}");
    }
}

/// Under other passes, that takes the history, each of the 29 recipes, and the source of each of the 55 shaders.
#[test]
fn all_that_the_demo_used_is_prewarmed() {
    let folder = with_stored();
    fs::write(folder.path().join("plugins/hotshade.toml"), "passes = [\"copy\", \"fold\", \"dce\"]").unwrap();
    let warmed = json(&mut hotshade(&folder, "cache warm demo-cache --plugins plugins"));
    assert_eq!(counts(&warmed, ["total", "done", "skipped", "builds", "driver_builds"]), [84, 84, 0, 55, 29]);
}

#[test]
fn the_trace_replays_whole() {
    let report = json(&mut hotshade(with_stored().path(), "replay play.jsonl --plugins plugins"));
    assert_eq!(counts(&report["trace"], ["sessions", "frames", "entries"]), [2, 28, 78]);
    assert_eq!([&report["trace"]["ignored"], &report["trace"]["warnings"]], [&json!({}), &json!([])]);
    assert_eq!(report["arms"][0]["uses"], 439);
}

#[test]
fn the_jobs_give_their_results_under_the_settings() {
    let folder = with_stored();
    let read =
        |job: &str| json(&mut hotshade(&folder, &format!("run {job} --plugins plugins")))["read"][0]["hex"].clone();
    // Each word is doubled, and gains its lane's number.
    assert_eq!(read("dispatch.json"), "c8000000c90000000200000003000000");
    // The left half is drawn, but for a pixel that the depth hides.
    let (drawn, old) = ("ff33ffff", "10203040");
    assert_eq!(read("draw.json"), [drawn, drawn, old, old, old, drawn, old, old].concat());
}

/// An emulator keeps the library that it shipped with, while its user's command gets newer.
#[test]
fn the_status_of_a_released_host_is_understood() {
    let mut status: Status = serde_json::from_slice(&fs::read(frozen("stored/status.json")).unwrap()).unwrap();
    assert_eq!((status.version.as_str(), status.policies["residency"].as_str()), ("0.1.0", "prefetch"));
    let progress: Progress = serde_json::from_value(status.sections.remove("experiment").unwrap()).unwrap();
    assert!(matches!(progress.outcome, Some(Outcome::Report(report)) if report.arms[1].name == "spirv-eviction"));
}
