//! `number`: value numbering. A pure instruction gives way to an equal one that dominates it.

use hotshade_plugin_api::compile::{Pass, Refusal, Target};
use hotshade_plugin_api::ir::analysis::{Dominators, Flow};
use hotshade_plugin_api::ir::{Effect, Function, Op, Value};
use hotshade_plugin_api::{Options, Plugin};

/// How far a search of the table goes. Past that a chance is missed, and no input can make the pass slow.
const PROBES: usize = 8;
const EMPTY: Value = Value(u32::MAX);

/// The pass.
pub struct Number;

hotshade_plugin_api::builtin!(pass: Number);

impl Plugin for Number {
    const NAME: &'static str = "number";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Computes each pure value once";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Pass for Number {
    fn run(&self, function: &mut Function, _: &Target) -> Result<bool, Refusal> {
        let flow = Flow::new(function);
        let dominators = Dominators::new(function, &flow);
        let size = (2 * function.value_count()).next_power_of_two();
        let mut table = vec![(0, EMPTY); size + PROBES];
        let mut changed = false;
        for &block in flow.order() {
            let mut next = function.first(block);
            while let Some(value) = next {
                next = function.next(value);
                if changed {
                    function.update_operands(value);
                }
                let op = function[value].op;
                if op.info().effect != Effect::Pure || matches!(op, Op::PHI | Op::COPY) {
                    continue;
                }
                let hash = hash(function, value);
                let entries = &mut table[hash as usize & (size - 1)..][..PROBES];
                let fits =
                    |entry: &(u32, Value)| entry.1 == EMPTY || entry.0 == hash && are_equal(function, entry.1, value);
                let Some(entry) = entries.iter_mut().find(|entry| fits(entry)) else { continue };
                let earlier = entry.1;
                if earlier != EMPTY && function.block_of(earlier).is_some_and(|home| dominators.dominates(home, block))
                {
                    function.replace_with_value(value, earlier);
                    changed = true;
                } else {
                    // An equal value on another path is done with: the blocks that it dominates have been visited.
                    *entry = (hash, value);
                }
            }
        }
        if changed {
            function.update_phis();
        }
        Ok(changed)
    }
}

/// Operands are summed, so that their order does not count.
#[inline]
fn hash(function: &Function, value: Value) -> u32 {
    let mix = |bits: u64| bits.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
    let inst = &function[value];
    let keys = function
        .operands(value)
        .iter()
        .map(|operand| function.as_constant(*operand).map_or(operand.0.into(), |bits| !bits));
    (mix(keys.map(mix).fold(inst.immediate << 16 | u64::from(inst.op.0), u64::wrapping_add)) >> 16) as u32
}

fn are_equal(function: &Function, a: Value, b: Value) -> bool {
    let (first, second) = (&function[a], &function[b]);
    let same = |(a, b): (&Value, &Value)| function.is_same(*a, *b) && function[*a].ty == function[*b].ty;
    let (left, right) = (function.operands(a).iter(), function.operands(b).iter());
    (first.op, first.ty, first.immediate) == (second.op, second.ty, second.immediate)
        && (left.clone().zip(right.clone()).all(same) || first.op.commutes() && left.zip(right.rev()).all(same))
}
