//! `number`: value numbering. A pure instruction gives way to an equal one that dominates it.
//!
//! Equal instructions have the same newest operand, and most values are the newest operand of only one. So that one is
//! kept in a side table, and only the others are hashed.

use hotshade_plugin_api::compile::{Pass, Refusal, Target};
use hotshade_plugin_api::ir::analysis::{Dominators, Flow};
use hotshade_plugin_api::ir::{Effect, Function, Op, Slot, Value};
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
        let first_users = &mut vec![EMPTY; function.value_count()][..];
        let table = &mut vec![(0, EMPTY); function.value_count() + PROBES][..];
        let mut changed = false;
        for &block in flow.order() {
            let mut next = function.first(block);
            while let Some(value) = next_numbered(function, next) {
                next = function.next(value);
                let mut newest = newest_operand(function, value);
                if newest.is_none() {
                    function.update_operands(value);
                    newest = newest_operand(function, value);
                }
                let mut entry = &mut first_users[newest.unwrap_or(0)];
                if *entry != EMPTY && !are_equal(function, *entry, value) {
                    let Some(hashed) = look_up(table, function, value) else { continue };
                    entry = hashed;
                }
                let earlier = *entry;
                if earlier != EMPTY && function.block_of(earlier).is_some_and(|home| dominators.dominates(home, block))
                {
                    function.replace_with_value(value, earlier);
                    changed = true;
                } else {
                    // An equal value on another path is done with: the blocks that it dominates have been visited.
                    *entry = value;
                }
            }
        }
        if changed {
            function.update_all_operands();
        }
        Ok(changed)
    }
}

#[inline]
fn next_numbered(function: &Function, mut next: Option<Value>) -> Option<Value> {
    while !is_numbered(function[next?].op) {
        next = function.next(next?);
    }
    next
}

/// This leaves out the bulk of a shader. No compiler computes a float sum or product twice, a load's words are taken
/// out once, and a place is part of its access.
#[inline(always)]
fn is_numbered(op: Op) -> bool {
    let is_arithmetic = matches!(op, Op::FADD | Op::FSUB | Op::FMUL | Op::FMA | Op::FMAD);
    !is_arithmetic
        && !matches!(op, Op::PHI | Op::COPY | Op::EXTRACT)
        && op.info().effect == Effect::Pure
        && op.info().result != Slot::Place
}

/// The highest operand that is not a constant, or else zero. `None` if an operand has been replaced.
#[inline]
fn newest_operand(function: &Function, value: Value) -> Option<usize> {
    function.operands(value).iter().try_fold(0, |newest, operand| match function[*operand].op {
        Op::CONST => Some(newest),
        Op::COPY => None,
        _ => Some(operand.index().max(newest)),
    })
}

/// The entry that holds an equal value, or an empty one for it.
#[inline(never)]
fn look_up<'t>(table: &'t mut [(u32, Value)], function: &Function, value: Value) -> Option<&'t mut Value> {
    let hash = hash(function, value);
    let start = (u64::from(hash) * (table.len() - PROBES) as u64) >> 32;
    let mut entries = table[start as usize..][..PROBES].iter_mut();
    let entry = entries.find(|entry| entry.1 == EMPTY || entry.0 == hash && are_equal(function, entry.1, value))?;
    entry.0 = hash;
    Some(&mut entry.1)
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

#[inline]
fn are_equal(function: &Function, a: Value, b: Value) -> bool {
    let (first, second) = (&function[a], &function[b]);
    (first.op, first.immediate, first.ty) == (second.op, second.immediate, second.ty)
        && have_equal_operands(function, a, b)
}

fn have_equal_operands(function: &Function, a: Value, b: Value) -> bool {
    let same = |(a, b): (&Value, &Value)| function.is_same(*a, *b) && function[*a].ty == function[*b].ty;
    let (left, right) = (function.operands(a).iter(), function.operands(b).iter());
    left.clone().zip(right.clone()).all(same) || function[a].op.commutes() && left.zip(right.rev()).all(same)
}
