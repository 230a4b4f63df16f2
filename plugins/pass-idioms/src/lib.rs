//! `idioms`: turns the sequences that guest compilers write for want of an instruction back into one op.
//!
//! Each rewrite gives the same bits for every input. It changes only the sequence's last instruction, and leaves the
//! rest to `dce`. Sequences under a partial EXEC show only once `selects` has run.

#[macro_use]
mod pattern;
mod division;
mod reduction;
mod wide;

use hotshade_plugin_api::compile::{Feature, Pass, Refusal, Target};
use hotshade_plugin_api::ir::{Function, Op, Type, Value};
use hotshade_plugin_api::{Options, Plugin};

/// The pass.
pub struct Idioms;

hotshade_plugin_api::builtin!(pass: Idioms);

impl Plugin for Idioms {
    const NAME: &'static str = "idioms";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Recognises integer division, 64-bit arithmetic and wave reductions";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Pass for Idioms {
    fn run(&self, function: &mut Function, target: &Target) -> Result<bool, Refusal> {
        // Each idiom holds an op that is rare elsewhere, so most shaders need no walk.
        let [divides, borrows, shuffles] = [Op::UMUL_HIGH, Op::ULT, Op::SHUFFLE].map(|op| function.may_have(op));
        let carries = (divides || borrows) && target.has(Feature::INT64);
        if !(divides || carries || shuffles) {
            return Ok(false);
        }
        let mut changed = false;
        for value in (0..function.value_count() as u32).map(Value) {
            changed |= match (function[value].op, function[value].ty) {
                _ if function.block_of(value).is_none() => false,
                (Op::SELECT, Type::B32) if divides => division::rewrite(function, value),
                (Op::READ_LANE, _) if shuffles => reduction::rewrite(function, value),
                (Op::IADD | Op::ISUB, Type::B32) | (Op::OR, Type::MASK) | (Op::PACK, _) if carries => {
                    wide::rewrite(function, value)
                }
                _ => false,
            };
        }
        if changed {
            function.update_all_operands();
        }
        Ok(changed)
    }
}
