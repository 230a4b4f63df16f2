//! What a shader's code shows of an offset into a table of descriptors: its step, and how far it goes.

use hotshade_plugin_api::ir::{Function, Op, Value};

/// How deep into an offset's operands to look.
const DEPTH: u32 = 8;

/// A number that `offset - minus` is always a multiple of.
pub(super) fn stride(function: &Function, offset: Value, minus: Option<Value>) -> u32 {
    factor(function, offset, &mut minus.into_iter().collect(), DEPTH)
}

/// The values in `zeros` count as zero, which is a multiple of anything. A phi is among them while it is followed.
fn factor(function: &Function, value: Value, zeros: &mut Vec<Value>, depth: u32) -> u32 {
    if zeros.contains(&value) {
        return 0;
    }
    if let Some(bits) = function.as_constant(value) {
        return (bits as i32).unsigned_abs();
    }
    let (op, operands) = (function[value].op, function.operands(value));
    if depth == 0 || operands.len() > 3 {
        return 1;
    }
    zeros.extend((op == Op::PHI).then_some(value));
    let mut of = |position: usize| factor(function, operands[position], zeros, depth - 1);
    let low_bit = |number: u32| number & number.wrapping_neg();
    let factor = match op {
        Op::COPY | Op::LOW | Op::PACK | Op::READ_FIRST | Op::READ_LANE => of(0),
        Op::IMUL => of(0).checked_mul(of(1)).unwrap_or(1),
        Op::SHL => {
            let count = function.as_constant(operands[1]).filter(|count| *count < 32);
            of(0).checked_mul(1 << count.unwrap_or(0)).unwrap_or(1)
        }
        Op::IADD | Op::ISUB | Op::PHI => (0..operands.len()).map(of).fold(0, gcd),
        Op::SELECT => gcd(of(1), of(2)),
        Op::AND => low_bit(of(0)).max(low_bit(of(1))),
        _ => 1,
    };
    zeros.truncate(zeros.len() - usize::from(op == Op::PHI));
    factor
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The most that an offset can be, if its code sets a bound.
pub(super) fn greatest(function: &Function, offset: Value) -> Option<u32> {
    bound(function, offset, DEPTH)
}

fn bound(function: &Function, value: Value, depth: u32) -> Option<u32> {
    if let Some(bits) = function.as_constant(value) {
        return bits.try_into().ok();
    }
    let (operands, depth) = (function.operands(value), depth.checked_sub(1)?);
    let of = |position: usize| bound(function, operands[position], depth);
    let count = |position: usize| function.as_constant(operands[position]).filter(|count| *count < 32);
    match function[value].op {
        Op::COPY | Op::LOW | Op::READ_FIRST | Op::READ_LANE => of(0),
        Op::PACK => of(0).filter(|_| of(1) == Some(0)),
        Op::AND | Op::UMIN => [of(0), of(1)].into_iter().flatten().min(),
        Op::UREM => (function.as_constant(operands[1])? as u32).checked_sub(1),
        Op::UBFE => Some((1 << count(2)?) - 1),
        Op::IADD => of(0)?.checked_add(of(1)?),
        Op::IMUL => of(0)?.checked_mul(of(1)?),
        Op::SHL => of(0)?.checked_mul(1 << count(1)?),
        Op::SELECT => Some(of(1)?.max(of(2)?)),
        _ => None,
    }
}
