//! The cache beside the stores that an emulator could pick instead, on the SPIR-V of the demo's shaders.
//!
//! Both sides of a row take turns, and each is given its best round, which is the one that the machine disturbed least.
//! Set `HOTSHADE_BENCH_SPIRV` to a folder of `.spv` files to use those instead.

mod corpus;
mod disk;
mod hits;
mod memory;
mod registration;
mod size;
mod stores;

use std::sync::LazyLock;
use std::time::Instant;

use bench_rows::{Row, wanted};

use crate::corpus::Corpus;

static CORPUS: LazyLock<Corpus> = LazyLock::new(Corpus::load);

fn main() {
    if memory::run_if_child() {
        return;
    }
    hits::run();
    registration::run();
    disk::run();
    size::run();
    memory::run();
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// Runs the sides in turn, each time starting with another, and gives the least figure of each.
fn best_of<const N: usize>(rounds: usize, sides: [&mut dyn FnMut() -> f64; N]) -> [f64; N] {
    let mut best = [f64::INFINITY; N];
    for side in (0..rounds).flat_map(|round| (0..N).map(move |turn| (round + turn) % N)) {
        best[side] = best[side].min(sides[side]());
    }
    best
}

/// Reports a figure that must be at most `factor` times its baseline.
fn report(name: &str, [ours, baseline]: [f64; 2], unit: &str, factor: f64, goal: &str) {
    Row { name, ours: Some(ours), baseline: Some(baseline), unit, goal, met: Some(ours <= factor * baseline) }.print();
}

fn any_wanted(names: &[&str]) -> bool {
    names.iter().any(|name| wanted(name))
}

fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut order);
    order
}
