//! Runs each `.ir` file in the folders beside this one, and random programs through every pass.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use hotshade_plugin_api::compile::{Pass, Target};
use hotshade_plugin_api::ir::testing::check_file;
use hotshade_plugin_api::ir::{Op, Stage, verify};
use random_ir::{Case, Options};

/// In their default order.
const PASSES: &[(&str, &dyn Pass)] = &[
    ("copy", &hotshade_pass_copy::Copies),
    ("fold", &hotshade_pass_fold::Fold),
    ("selects", &hotshade_pass_selects::Selects),
    ("idioms", &hotshade_pass_idioms::Idioms),
    ("number", &hotshade_pass_number::Number),
    ("dce", &hotshade_pass_dce::Dce),
];

#[test]
fn files() {
    let mut failures = Vec::new();
    for (name, _) in PASSES {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        for entry in fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display())) {
            let path = entry.unwrap().path();
            if let Err(error) = check_file(&fs::read_to_string(&path).unwrap(), PASSES) {
                failures.push(format!("{}: {error}", path.display()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn options(seed: u64) -> Options {
    let stage = [Stage::COMPUTE, Stage::COMPUTE, Stage::PIXEL, Stage::PIXEL, Stage::VERTEX][seed as usize % 5];
    Options { stage, cross_lane: !seed.is_multiple_of(3), ..Options::default() }
}

/// A longer search sets `HOTSHADE_TEST_SEEDS`.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("HOTSHADE_TEST_SEEDS").map_or(100, |count| count.parse().expect("a number of seeds"))
}

#[test]
fn random_programs_do_the_same_with_no_passes_and_with_all() {
    for seed in seeds() {
        let case = Case::new(seed, options(seed));
        let mut function = case.function.clone();
        // Users may order the passes as they like, so every other seed starts somewhere else.
        let start = if seed % 2 == 0 { 0 } else { seed as usize / 2 % PASSES.len() };
        for (name, pass) in PASSES[start..].iter().chain(&PASSES[..start]) {
            pass.run(&mut function, &Target::desktop()).unwrap();
            verify(&function).unwrap_or_else(|error| panic!("seed {seed}, after {name}: {error}\n{function}"));
        }
        let expected = case.interpret(&case.function);
        assert!(expected != case.memory, "seed {seed} writes nothing");
        assert!(case.interpret(&function) == expected, "seed {seed}:\n{}\n{function}", case.function);
        assert!(function.placed().count() < case.function.placed().count(), "seed {seed} is no shorter");
    }
}

#[test]
fn random_programs_hold_every_op_and_parse_back() {
    let mut missing = BTreeSet::from_iter(Op::ALL.iter().copied());
    for seed in 0..150 {
        let function = Case::new(seed, options(seed)).function;
        function.placed().for_each(|(_, inst)| _ = missing.remove(&inst.op));
        let text = function.to_string();
        assert_eq!(text.parse::<hotshade_plugin_api::ir::Function>().unwrap().to_string(), text);
    }
    // Constants lie in no block, two runs never read the same time, and the plan's tests cover the rest.
    assert!(missing.remove(&Op::CLOCK));
    assert_eq!(
        Vec::from_iter(missing),
        [Op::CONST, Op::CODE_ADDRESS, Op::DRAW_WORD, Op::DRAW_WORD_AT, Op::BINDING, Op::BOUND_IMAGE, Op::BOUND_SAMPLER]
    );
}
