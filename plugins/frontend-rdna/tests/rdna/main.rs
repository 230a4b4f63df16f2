//! Tests of the RDNA frontend. LLVM's assembler is the judge of encodings, and the ISA guide of meanings.
//!
//! The `model_*` files restate the guide in plain Rust, on the registers and memory of one wave. Each of their cases
//! is assembled by LLVM, lowered, and run in the IR's interpreter, and must change the wave as its model does.

mod decoder;
mod draw;
mod flow;
mod fuzz;
mod llvm;
mod model_float;
mod model_images;
mod model_integer;
mod model_lanes;
mod model_memory;
mod model_modifiers;
mod model_scalar;
mod model_stages;
mod numbers;
mod wave;

use std::collections::BTreeSet;

use hotshade_frontend_rdna::opcodes;

#[test]
fn scalar_instructions() {
    wave::check(model_scalar::cases, 12);
}

#[test]
fn integer_instructions() {
    wave::check(model_integer::cases, 2);
}

#[test]
fn float_instructions() {
    wave::check(model_float::cases, 2);
}

#[test]
fn modifiers_and_float_modes() {
    wave::check(model_modifiers::cases, 3);
}

#[test]
fn instructions_across_lanes() {
    wave::check(model_lanes::cases, 4);
}

#[test]
fn memory_instructions() {
    wave::check(model_memory::cases, 2);
}

#[test]
fn branches_calls_and_jump_tables() {
    wave::check(flow::cases, 12);
}

#[test]
fn vertex_and_pixel_shaders() {
    draw::check(&model_stages::scenes());
}

#[test]
fn image_instructions() {
    draw::check(&model_images::scenes());
}

/// With `UPDATE_TESTED=1`, this rewrites the list.
#[test]
fn coverage_names_the_opcodes_that_have_cases() {
    let families = [
        model_scalar::cases,
        model_integer::cases,
        model_float::cases,
        model_modifiers::cases,
        model_lanes::cases,
        model_memory::cases,
        flow::cases,
    ];
    let cases: Vec<_> = families.iter().flat_map(|cases| [32, 64].map(cases)).flatten().collect();
    let scenes = [model_stages::scenes(), model_images::scenes()].concat();
    let texts =
        cases.iter().map(|case| &case.text).chain(scenes.iter().flat_map(|scene| [&scene.vertex, &scene.pixel]));
    let words = texts.flat_map(|text| text.split_whitespace()).map(decoder::mnemonic);
    let used: BTreeSet<_> = words.flat_map(|word| ["_b32", "_b64"].map(|width| word.replace("_bW", width))).collect();
    let tested: Vec<_> = opcodes().map(|opcode| opcode.mnemonic).filter(|name| used.contains(*name)).collect();
    if std::env::var_os("UPDATE_TESTED").is_some() {
        return std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/tested.txt"), tested.join("\n") + "\n")
            .unwrap();
    }
    assert!(opcodes().filter(|opcode| opcode.tested).map(|opcode| opcode.mnemonic).eq(tested), "set UPDATE_TESTED=1");
}
