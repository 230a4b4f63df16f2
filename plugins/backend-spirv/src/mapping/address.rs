//! What can be told of an LDS or scratch address from the few instructions that compute it.

use std::ops::Range;

use hotshade_plugin_api::ir::{Access, Function, Op, Value};

/// How many instructions one question may look at.
const STEPS: u32 = 24;
const ANY: [u64; 2] = [0, u32::MAX as u64];

/// The bytes that a load, a store or an atomic may touch.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Footprint {
    /// In any lane, whether it takes part or not. It may lie past the end of the memory.
    pub(crate) span: Range<u64>,
    own: Option<OwnBytes>,
}

/// Each thread touches these bytes, moved by its number times the stride.
#[derive(Clone, PartialEq, Eq)]
struct OwnBytes {
    first_thread: Range<u64>,
    stride: u64,
}

impl Footprint {
    pub(crate) fn new(function: &Function, access: Value) -> Self {
        let (inst, place) = (&function[access], function.operands(access)[0]);
        let (bytes, unit) = match inst.op {
            Op::ATOMIC => (4 * u64::from(inst.ty.words()), 4 * u64::from(inst.ty.words())),
            _ => (Access::from_bits(inst.immediate).bytes.into(), 4),
        };
        let (offset, added) = (function.operands(place)[0], function[place].immediate);
        let [least, most] = unwrapped(bounds(function, offset, &mut { STEPS }).map(|bound| bound + added));
        let own = per_thread(function, offset)
            .filter(|(first, stride)| (first | added | stride) % unit == 0 && most < ANY[1]);
        let own = own.map(|(first, stride)| OwnBytes { first_thread: first + added..first + added + bytes, stride });
        Self { span: least / unit * unit..most + bytes, own }
    }

    /// Whether one lane's bytes in this access can be another lane's in that one.
    pub(super) fn may_cross(&self, other: &Self) -> bool {
        let ends_before_next = |a: &OwnBytes, b: &OwnBytes| a.first_thread.end <= b.first_thread.start + b.stride;
        let are_own = match (&self.own, &other.own) {
            (Some(a), Some(b)) => a.stride == b.stride && ends_before_next(a, b) && ends_before_next(b, a),
            _ => false,
        };
        !are_own && self.span.start < other.span.end && other.span.start < self.span.end
    }
}

fn unwrapped(bounds: [u64; 2]) -> [u64; 2] {
    if bounds[1] <= ANY[1] { bounds } else { ANY }
}

/// The least and the most that a 32-bit value can be.
fn bounds(function: &Function, value: Value, steps: &mut u32) -> [u64; 2] {
    let Some(left) = steps.checked_sub(1) else { return ANY };
    *steps = left;
    let inst = &function[value];
    let count = |operand| function.as_constant(operand).map(|count| count % 32);
    let mut of = |operand| bounds(function, operand, steps);
    unwrapped(match (inst.op, function.operands(value)) {
        (Op::CONST, _) => [inst.immediate; 2],
        (Op::LANE_ID, _) => [0, u64::from(function.wave_size()) - 1],
        (Op::WAVE_ID, _) => {
            [0, function.group_size().iter().product::<u32>().saturating_sub(1) / function.wave_size()].map(u64::from)
        }
        // Along z, spare lanes run on past the workgroup.
        (Op::LOCAL_ID, _) if inst.immediate < 2 => {
            [0, function.group_size()[inst.immediate as usize].saturating_sub(1).into()]
        }
        (Op::COPY, &[a]) => of(a),
        (Op::SHL, &[a, by]) if let Some(by) = count(by) => of(a).map(|bound| bound << by),
        (Op::LSHR, &[a, by]) if let Some(by) = count(by) => of(a).map(|bound| bound >> by),
        (Op::UBFE, &[a, _, bits]) if let Some(bits) = count(bits) => [0, of(a)[1].min((1 << bits) - 1)],
        (Op::IADD | Op::IMUL | Op::AND | Op::UMIN | Op::OR | Op::XOR, &[a, b]) | (Op::SELECT, &[_, a, b]) => {
            let (a, b) = (of(a), of(b));
            match inst.op {
                Op::IADD => [a[0] + b[0], a[1] + b[1]],
                Op::IMUL => [a[0] * b[0], a[1] * b[1]],
                Op::AND | Op::UMIN => [0, a[1].min(b[1])],
                Op::SELECT => [a[0].min(b[0]), a[1].max(b[1])],
                _ => [0, (a[1].max(b[1]) + 1).next_power_of_two() - 1],
            }
        }
        _ => ANY,
    })
}

/// If a value is `first + stride * n` in the workgroup's `n`th thread: those two numbers.
fn per_thread(function: &Function, value: Value) -> Option<(u64, u64)> {
    let [width, height, depth] = function.group_size().map(u64::from);
    let [first, x, y, z] = linear(function, value, &mut { STEPS })?;
    let fits = width > 1 && (height == 1 || y == x * width) && (depth == 1 || z == x * width * height);
    // Spare lanes would repeat the first threads' numbers.
    (fits && (width * height * depth).is_multiple_of(function.wave_size().into())).then_some((first, x))
}

/// A value as a constant, and the factors of the thread's position along each axis.
fn linear(function: &Function, value: Value, steps: &mut u32) -> Option<[u64; 4]> {
    *steps = steps.checked_sub(1)?;
    let inst = &function[value];
    let mut of = |operand| linear(function, operand, steps);
    let terms = match (inst.op, function.operands(value)) {
        (Op::CONST, _) => [inst.immediate, 0, 0, 0],
        (Op::LOCAL_ID, _) => std::array::from_fn(|term| u64::from(term as u64 == inst.immediate + 1)),
        (Op::COPY, &[a]) => of(a)?,
        (Op::IADD, &[a, b]) => {
            let (a, b) = (of(a)?, of(b)?);
            std::array::from_fn(|term| a[term] + b[term])
        }
        (Op::SHL, &[a, by]) => {
            let by = function.as_constant(by)? % 32;
            of(a)?.map(|term| term << by)
        }
        (Op::IMUL, &[a, b]) => match (of(a)?, of(b)?) {
            (terms, [factor, 0, 0, 0]) | ([factor, 0, 0, 0], terms) => terms.map(|term| term * factor),
            _ => return None,
        },
        // The operand of a 24-bit multiply.
        (Op::UBFE, &[a, offset, bits]) if function.as_constant(offset) == Some(0) => {
            let keeps_all = bounds(function, a, &mut { STEPS })[1] >> (function.as_constant(bits)? % 32) == 0;
            of(a).filter(|_| keeps_all)?
        }
        _ => return None,
    };
    terms.iter().all(|term| *term <= ANY[1]).then_some(terms)
}
