//! Runs the cases in `contract/`: what the header promises, and what a real emulator needs of it.

use std::fs;

use e2e::{json, succeed};

use crate::{built, hotshade, printed};

#[test]
fn every_case_passes_and_the_library_prints_nothing() {
    let cases = printed(&mut built("contract", ".".as_ref()));
    assert!(cases.lines().count() > 20, "{cases}");
    let failures = cases.lines().filter_map(|case| {
        let folder = tempfile::tempdir().unwrap();
        let output = built("contract", folder.path()).arg(case).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        (!output.status.success() || !text.is_empty()).then(|| format!("{case}: {}\n{text}\n", output.status))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn the_owners_of_the_cpp_header_release_once() {
    succeed(&mut built("owners", ".".as_ref()));
}

#[test]
fn a_trace_from_c_replays_and_holds_nothing_of_the_game() {
    let folder = tempfile::tempdir().unwrap();
    succeed(built("contract", folder.path()).arg("a_trace_needs_no_runtime"));
    let trace = fs::read_to_string(folder.path().join("play.jsonl")).unwrap();
    assert!(!trace.contains("secret") && trace.contains(r#""the \"boss\"\n""#), "{trace}");
    // Three builds in all, since the second session knows the ids again. LRU misses a whole round that is too long.
    for (budget, expected) in [("3000", [24, 18, 3, 3]), ("2000", [24, 0, 21, 3])] {
        let arguments = ["replay", "play.jsonl", "--policy", "lru", "--memory-budget", budget];
        let report = json(&mut hotshade(folder.path(), &arguments));
        let counts = ["uses", "hits", "reloads", "builds"].map(|key| report["arms"][0][key].as_u64().unwrap());
        assert_eq!(counts, expected, "{report:#}");
    }
}
