//! Looks into a word that was put together from fields, so that reading one does not need the others.

use hotshade_plugin_api::ir::{Function, Op, Value};

const DEPTH: u32 = 3;

/// The one side of an `or` that can have bits in a field.
#[inline]
pub fn holder(function: &Function, word: Value, field: u32) -> Option<Value> {
    let [a, b] = function.as_op(word, Op::OR)?;
    [(a, b), (b, a)]
        .into_iter()
        .find(|(_, other)| possible_bits(function, *other, DEPTH) & field == 0)
        .map(|(own, _)| own)
}

fn possible_bits(function: &Function, word: Value, depth: u32) -> u32 {
    let of = |operand| possible_bits(function, operand, depth - 1);
    match (function[word].op, function.operands(word)) {
        (Op::CONST, _) => function[word].immediate as u32,
        (Op::F32_TO_F16 | Op::F32_TO_F16_TRUNC, _) => 0xffff,
        _ if depth == 0 => u32::MAX,
        (Op::AND, &[a, b]) => of(a) & of(b),
        (Op::SHL, &[a, count]) if let Some(count) = function.as_constant(count) => of(a) << (count % 32),
        _ => u32::MAX,
    }
}
