//! An optimiser pass. It turns a multiplication by a power of two into a shift.
//!
//! A pass may make IR cheaper, and must not change what it does. The host verifies what a pass returns, and
//! `hotshade plugin check` runs real shaders through it.

use hotshade_plugin_api::compile::{Pass, Refusal, Target};
use hotshade_plugin_api::ir::{Function, Op, Type, Value};
use hotshade_plugin_api::{export, log};

export!(pass: MyPass, name: "old-pass");

#[derive(Default)]
struct MyPass;

impl Pass for MyPass {
    /// Runs on several threads at once. The result is cached, so it must depend on nothing but the arguments.
    fn run(&self, function: &mut Function, _target: &Target) -> Result<bool, Refusal> {
        let values: Vec<Value> = function.blocks().flat_map(|block| function.insts(block)).collect();
        let rewritten = values.into_iter().filter(|&value| rewrite(function, value)).count();
        log::debug!("rewrote {rewritten} instructions");
        Ok(rewritten > 0)
    }
}

/// Step in here: improve one instruction, and say whether it changed. `Op` lists all that can occur.
fn rewrite(function: &mut Function, value: Value) -> bool {
    let (Op::IMUL, &[a, b]) = (function[value].op, function.operands(value)) else { return false };
    for (factor, other) in [(a, b), (b, a)] {
        if let Some(power) = function.as_constant(factor).filter(|bits| bits.is_power_of_two()) {
            let distance = function.add_constant(Type::B32, power.ilog2().into());
            function.replace(value, Op::SHL, &[other, distance], 0);
            return true;
        }
    }
    false
}
