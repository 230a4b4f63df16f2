//! Integer reductions over a whole wave.
//!
//! The guest combines each lane with another, five or six times over, and reads one lane of the result. The steps are
//! DPP, permutes and swizzles in many orders, so they are not matched by their spelling. The lanes that the read one
//! depends on are traced back, step by step, until they are all the wave's. Floats are left alone, since order counts.

use hotshade_plugin_api::ir::{Atomic, Function, Op, Value, evaluate_in_lane};

/// A reduction of 64 lanes takes six steps, and some have one to spare.
const MAX_STEPS: usize = 8;
/// How many instructions may go into a lane's number.
const EFFORT: u32 = 32;

pub fn rewrite(function: &mut Function, read_lane: Value) -> bool {
    let found = trace(function, read_lane);
    found.map(|(kind, source)| function.replace(read_lane, Op::REDUCE, &[source], kind.0.into())).is_some()
}

fn trace(function: &Function, read_lane: Value) -> Option<(Atomic, Value)> {
    let [mut value, lane] = function.as_op(read_lane, Op::READ_LANE)?;
    let (kind, op) = *Atomic::REDUCTIONS.iter().find(|(_, op)| *op == function[value].op)?;
    let size = u64::from(function.wave_size());
    let mut lanes = 1u64 << (function.as_constant(lane)? % size);
    for _ in 0..MAX_STEPS {
        let [a, b] = function.as_op(value, op)?;
        let moves = |moved: Value, own| {
            matches!(function[moved].op, Op::SHUFFLE | Op::READ_LANE | Op::QUAD_SHUFFLE)
                && function.operands(moved)[0] == own
        };
        let (moved, source) = [(a, b), (b, a)].into_iter().find(|(moved, own)| moves(*moved, *own))?;
        let before = lanes;
        for lane in (0..size).filter(|lane| before >> lane & 1 != 0) {
            let other = match *function.operands(moved) {
                [_, other] => evaluate_in_lane(function, other, lane as u32, EFFORT)? % size,
                _ => lane & !3 | function[moved].immediate >> (2 * (lane % 4)) & 3,
            };
            let other = 1 << other;
            if lanes & other != 0 && matches!(op, Op::IADD | Op::XOR) {
                return None;
            }
            lanes |= other;
        }
        if u64::from(lanes.count_ones()) == size {
            return Some((kind, source));
        }
        value = source;
    }
    None
}
