//! Random programs with every op, under each mapping and on targets that lack one thing or another.

use std::process::Command;

use hotshade_plugin_api::compile::{Feature, Mapping};
use hotshade_plugin_api::ir::Stage;
use random_ir::{Case, Options};

use crate::device::{GENERAL, Setup, USUAL, check};
use crate::seeds;

fn options(statements: u32, cross_lane: bool) -> Options {
    Options { statements, host_specific: false, cross_lane, ..Options::default() }
}

#[test]
fn independent_lanes_mostly_run_alone() {
    let mappings: Vec<_> =
        seeds(16).map(|seed| check(&format!("seed {seed}"), &Case::new(seed, options(30, false)), USUAL)).collect();
    let alone = mappings.iter().filter(|mapping| **mapping == Mapping::ONE_LANE).count();
    assert!(4 * alone >= mappings.len(), "{mappings:?}");
}

#[test]
fn lanes_that_see_each_other_share_a_subgroup() {
    for seed in seeds(6) {
        check(&format!("seed {seed}"), &Case::new(seed + 1000, options(12, true)), USUAL);
    }
}

#[test]
fn buffers_need_neither_robust_access_nor_bindings() {
    let targets = [(Feature::ROBUST_BUFFERS, 0), (Feature::BOUND_BUFFERS, 0), (Feature::BUFFER_ALIGNMENT, 256)];
    for (seed, features) in seeds(6).zip(targets.chunks(1).cycle()) {
        check(&format!("seed {seed}"), &Case::new(seed + 2000, options(16, false)), Setup { features, ..USUAL });
    }
}

#[test]
fn lanes_of_one_invocation_take_turns_at_the_range_table() {
    for seed in seeds(4) {
        let features = &[(Feature::BOUND_BUFFERS, 0)];
        check(&format!("seed {seed}"), &Case::new(seed + 6000, options(14, true)), Setup { features, ..GENERAL });
    }
}

#[test]
fn lds_that_the_device_lacks_lives_in_a_buffer() {
    for seed in seeds(3) {
        let features = &[(Feature::SHARED_BYTES, 16)];
        check(&format!("seed {seed}"), &Case::new(seed + 3000, options(20, false)), Setup { features, ..GENERAL });
    }
}

#[test]
fn pixels_run_alone_or_by_quads() {
    for seed in seeds(6) {
        let options = Options { stage: Stage::PIXEL, ..options(14, seed % 2 == 1) };
        check(&format!("seed {seed}"), &Case::new(seed + 4000, options), USUAL);
    }
}

#[test]
fn vertices_need_no_subgroups() {
    for seed in seeds(4) {
        let options = Options { stage: Stage::VERTEX, ..options(14, seed % 2 == 1) };
        let features = &[(Feature::SUBGROUP_SIZES, 0), (Feature::QUAD_OPERATIONS, 0)];
        check(&format!("seed {seed}"), &Case::new(seed + 5000, options), Setup { features, ..USUAL });
    }
}

/// lavapipe takes its subgroup size from the environment, so each size needs a process. Other drivers ignore it.
#[test]
fn results_do_not_depend_on_the_subgroup_size() {
    for bits in ["128", "512"] {
        let mut test = Command::new(std::env::current_exe().unwrap());
        let output = test.arg("files::lanes_see_each_other").env("LP_NATIVE_VECTOR_WIDTH", bits).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && text.contains("1 passed"), "with vectors of {bits} bits: {text}");
    }
}
