//! `prefetch` against the best of libCacheSim's seven policies, with memory for a quarter of a session's entries.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bench_rows::{Row, wanted};
use hotshade_plugin_api::policy::Slot;
use hotshade_policy_lru::Lru;
use hotshade_policy_prefetch::Prefetch;

use crate::play::Play;
use crate::shapes::SHAPES;
use crate::support::{arm, parse};
use crate::titles::{ROUTES, title};

/// The policy's constants were chosen on the fixed shapes and on the titles of seeds below 2000. Never tune on these.
const HELD_OUT_SEEDS: Range<u64> = 2001..2005;

const ROWS: [(&str, &str, f64); 3] = [
    ("reloads-mean", "half the reloads of libCacheSim's best, as a geometric mean", 0.5),
    ("reloads-worst", "never more reloads than libCacheSim's best", 1.0),
    ("read-worst", "at most twice LRU's bytes read", 2.0),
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
    compare("shapes", SHAPES.iter().zip(1..).map(|(shape, seed)| (shape.name.into(), shape.play(seed))));
    let titles = HELD_OUT_SEEDS.flat_map(|seed| ROUTES.map(|route| (route, seed)));
    compare("held-out", titles.map(|(route, seed)| (format!("{route:?} {seed}"), title(route, seed))));
}

fn compare(set: &str, plays: impl Iterator<Item = (String, Play)>) {
    let row_name = |row: &str| format!("prefetch/{set}/{row}");
    if !ROWS.iter().any(|row| wanted(&row_name(row.0))) {
        return;
    }
    let python = python();
    let (mut reloads, mut read) = (Vec::new(), 0f64);
    for (shape, play) in plays {
        let (trace, budget) = (parse(&play.events()), Some(play.budget()));
        let arms = [arm::<Prefetch>(Slot::RESIDENCY, budget, &[]), arm::<Lru>(Slot::RESIDENCY, budget, &[])];
        let [ours, lru] = arms.map(|arm| trace.replay(arm).unwrap().finish().unwrap());
        let read_ratio = ours.bytes_read.max(1) as f64 / lru.bytes_read.max(1) as f64;
        read = read.max(read_ratio);
        let Some(peers) = python.as_ref().map(|python| peers(python, &play)) else { continue };
        assert_eq!(peers[0].0, lru.reloads + lru.builds, "the two LRUs must agree");
        let (misses, name) = peers.iter().min().unwrap();
        let best = misses - lru.builds;
        let ratio = ours.reloads.max(1) as f64 / best.max(1) as f64;
        eprintln!("{shape}: {} reloads, {ratio:.2} of {name}'s {best}; {read_ratio:.2} of LRU's bytes", ours.reloads);
        reloads.push(ratio);
    }
    let mean = python.map(|_| reloads.iter().product::<f64>().powf(1.0 / reloads.len() as f64));
    for ((name, goal, limit), ours) in ROWS.into_iter().zip([mean, reloads.into_iter().reduce(f64::max), Some(read)]) {
        let name = &row_name(name);
        Row { name, ours, baseline: Some(1.0), unit: "ratio", goal, met: ours.map(|ours| ours <= limit) }.print();
    }
}
