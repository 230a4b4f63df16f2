//! Which masks lie within which, as far as a short look at how they were made can tell.

use hotshade_plugin_api::ir::{Function, Op, Value};

/// How many masks one question may look at.
const EFFORT: u32 = 16;

/// Whether `outer` has every lane of `inner`.
#[inline]
pub fn is_within(function: &Function, inner: Value, outer: Value) -> bool {
    inner == outer || search(function, inner, outer, &mut { EFFORT })
}

/// It stops at phis, whose inputs may have been made from another round's `outer`.
fn search(function: &Function, inner: Value, outer: Value, effort: &mut u32) -> bool {
    if inner == outer || *effort == 0 {
        return inner == outer;
    }
    *effort -= 1;
    let mut part = |part| search(function, part, outer, effort);
    match (function[inner].op, function.operands(inner)) {
        (Op::AND, &[a, b]) => b == outer || part(a) || part(b),
        (Op::OR | Op::XOR, &[a, b]) => part(a) && part(b),
        _ => false,
    }
}

/// A mask that has the lanes of both.
pub fn covering(function: &Function, a: Value, b: Value) -> Option<Value> {
    let (older, newer) = (a.min(b), a.max(b));
    let parents = function.as_op::<2>(older, Op::AND).into_iter().flatten();
    std::iter::once(older).chain(parents).find(|outer| is_within(function, newer, *outer))
}
