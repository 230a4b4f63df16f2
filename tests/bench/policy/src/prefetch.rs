//! `prefetch` against the best of libCacheSim's seven policies, with memory for a quarter of a session's entries.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bench_rows::{Row, wanted};
use hotshade_plugin_api::policy::Slot;
use hotshade_policy_lru::Lru;
use hotshade_policy_prefetch::Prefetch;

use crate::shapes::{Play, SHAPES};
use crate::support::{arm, parse};

const ROWS: [(&str, &str, f64); 3] = [
    ("prefetch/reloads-mean", "half the reloads of libCacheSim's best, as a geometric mean", 0.5),
    ("prefetch/reloads-worst", "never more reloads than libCacheSim's best", 1.0),
    ("prefetch/read-worst", "at most twice LRU's bytes read", 2.0),
];

/// A Python with libCacheSim, which is installed beside the benchmark the first time.
fn python() -> Option<PathBuf> {
    let home = std::env::current_exe().ok()?.with_file_name("libcachesim");
    let python = home.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    let succeeds = |command: &mut Command| command.stdout(Stdio::null()).status().is_ok_and(|status| status.success());
    let is_ready = (python.exists() || succeeds(Command::new("python3").args(["-m", "venv"]).arg(&home)))
        && succeeds(Command::new(&python).args(["-m", "pip", "install", "--quiet", "libcachesim==0.3.5"]));
    is_ready.then_some(python)
}

/// The misses of each peer, LRU first.
fn peers(python: &Path, play: &Play) -> Vec<(u64, String)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, play.requests()).unwrap();
    let mut command = Command::new(python);
    command.args(["-c", include_str!("../peers.py")]).arg(file.path()).arg(play.budget().to_string());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let misses = |line: &str| line.split_once(' ').and_then(|(name, count)| Some((count.parse().ok()?, name.into())));
    String::from_utf8_lossy(&output.stdout).lines().filter_map(misses).collect()
}

pub fn run() {
    if !ROWS.iter().any(|row| wanted(row.0)) {
        return;
    }
    let python = python();
    let (mut reloads, mut read) = (Vec::new(), 0f64);
    for (shape, seed) in SHAPES.iter().zip(1..) {
        let play = shape.play(seed);
        let (trace, budget) = (parse(&play.events()), Some(play.budget()));
        let arms = [arm::<Prefetch>(Slot::RESIDENCY, budget, &[]), arm::<Lru>(Slot::RESIDENCY, budget, &[])];
        let [ours, lru] = arms.map(|arm| trace.replay(arm).unwrap().finish().unwrap());
        let read_ratio = ours.bytes_read as f64 / lru.bytes_read as f64;
        read = read.max(read_ratio);
        let Some(peers) = python.as_ref().map(|python| peers(python, &play)) else { continue };
        assert_eq!(peers[0].0, lru.reloads, "the two LRUs must agree");
        let (best, name) = peers.iter().min().unwrap();
        let ratio = ours.reloads as f64 / *best as f64;
        eprintln!(
            "{}: {} reloads, {ratio:.2} of {name}'s {best}; {read_ratio:.2} of LRU's bytes",
            shape.name, ours.reloads
        );
        reloads.push(ratio);
    }
    let mean = python.map(|_| reloads.iter().product::<f64>().powf(1.0 / reloads.len() as f64));
    for ((name, goal, limit), ours) in ROWS.into_iter().zip([mean, reloads.into_iter().reduce(f64::max), Some(read)]) {
        Row { name, ours, baseline: Some(1.0), unit: "ratio", goal, met: ours.map(|ours| ours <= limit) }.print();
    }
}
