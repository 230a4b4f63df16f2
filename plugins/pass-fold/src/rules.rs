//! What one instruction can be replaced with, judged by its operands and theirs.
//!
//! Float arithmetic has no identities here: even `x * 1.0` flushes a denormal and quiets a NaN.

use hotshade_plugin_api::ir::{Function, Lanes, Op, Type, Value, evaluate};

use crate::{fields, masks};

/// What stands for an instruction.
pub enum Folded {
    Constant(u64),
    Value(Value),
    /// It has no result and no effect.
    Nothing,
    Nullary(Op),
    Unary(Op, Value),
    Binary(Op, Value, Value),
    /// A binary op whose second operand is a new constant of the first one's type.
    WithConstant(Op, Value, u64),
    Ternary(Op, [Value; 3]),
}

/// Passes over what cannot fold, which is most of a typical shader.
#[inline]
pub fn next_candidate(function: &Function, mut next: Option<Value>) -> Option<Value> {
    while !may_fold(function, next?) {
        next = function.next(next?);
    }
    next
}

/// An operand may still be a copy, which can stand for anything.
#[inline(always)]
fn may_fold(function: &Function, value: Value) -> bool {
    let is = |op, operand: &Value| [op, Op::COPY].contains(&function[*operand].op);
    match function[value].op {
        op if (Op::FADD..=Op::F32_TO_F16_TRUNC).contains(&op) => {
            function.operands(value).iter().all(|it| is(Op::CONST, it))
        }
        Op::EXTRACT => function.may_have(Op::WORDS) && is(Op::WORDS, &function.operands(value)[0]),
        Op::SELECT
            if function[value].ty != Type::MASK
                && let [mask, on, off] = function.operands(value) =>
        {
            on == off || is(Op::CONST, mask) || is(Op::CONST, on) || is(Op::SELECT, on) || is(Op::SELECT, off)
        }
        op => {
            !(Op::DESCRIPTOR..=Op::LOAD).contains(&op) && !(Op::IMAGE..=Op::COEFFICIENT).contains(&op) && op != Op::JUMP
        }
    }
}

pub fn fold(function: &Function, value: Value) -> Option<Folded> {
    let (inst, operands) = (&function[value], function.operands(value));
    let first = &function[*operands.first()?];
    if first.op == Op::CONST
        && let Some(bits) = compute(function, value)
    {
        return Some(Folded::Constant(bits));
    }
    match (inst.op, operands) {
        (Op::SELECT, &[mask, on, off]) => select(function, mask, on, off),
        (Op::STORE | Op::STORE_FORMATTED | Op::EXPORT, &[.., mask]) => {
            (function.as_constant(mask)? == 0).then_some(Folded::Nothing)
        }
        (Op::UBFE | Op::SBFE, &[a, offset, count]) => match function.as_constant(count)? % 32 {
            0 => Some(Folded::Constant(0)),
            width => {
                // A signed field that reaches past the top has the top bit among its own.
                let field = ((1u32 << width) - 1) << (function.as_constant(offset)? % 32);
                Some(Folded::Ternary(inst.op, [fields::holder(function, a, field)?, offset, count]))
            }
        },
        (Op::FINISH, &[kept]) => (function.as_constant(kept) == Some(1) || function[kept].op == Op::LAUNCHED)
            .then_some(Folded::Nullary(Op::END)),
        (_, &[a]) => unary(function, value, a),
        (op, &[a, b]) => binary(function, op, a, b).or_else(|| masks::simplify(function, value)),
        _ => None,
    }
}

fn compute(function: &Function, value: Value) -> Option<u64> {
    let (inst, operands) = (&function[value], function.operands(value));
    let mut bits = [0; 3];
    for (bits, operand) in bits.iter_mut().zip(operands) {
        *bits = function.as_constant(*operand)?;
    }
    evaluate(inst.op, function[operands[0]].ty, inst.immediate, bits.get(..operands.len())?)
}

fn select(function: &Function, mask: Value, on: Value, off: Value) -> Option<Folded> {
    let arm = |value| function.as_op(value, Op::SELECT).filter(|[inner, _, _]| *inner == mask);
    if let Some(set) = function.as_constant(mask) {
        Some(Folded::Value(if set != 0 { on } else { off }))
    } else if function.is_same(on, off) {
        Some(Folded::Value(on))
    } else if let Some([_, on, _]) = arm(on) {
        Some(Folded::Ternary(Op::SELECT, [mask, on, off]))
    } else if let Some([_, _, off]) = arm(off) {
        Some(Folded::Ternary(Op::SELECT, [mask, on, off]))
    } else if function[on].ty == Type::MASK {
        match (function.as_constant(on), function.as_constant(off)) {
            (_, Some(0)) => Some(Folded::Binary(Op::AND, mask, on)),
            (Some(1), _) => Some(Folded::Binary(Op::OR, mask, off)),
            (Some(0), Some(1)) => Some(Folded::Unary(Op::NOT, mask)),
            _ => None,
        }
    } else {
        None
    }
}

fn unary(function: &Function, value: Value, a: Value) -> Option<Folded> {
    let (inst, inner) = (&function[value], function.operands(a));
    let same = match (inst.op, function[a].op) {
        (Op::COPY, _)
        | (Op::FABS, Op::FABS)
        | (Op::ANY, Op::ANY | Op::CONST)
        | (Op::WHOLE_QUADS, Op::WHOLE_QUADS | Op::CONST) => a,
        (Op::QUAD_SHUFFLE, _) if is_uniform(function, a) => a,
        (Op::NOT, Op::NOT) | (Op::FNEG, Op::FNEG) | (Op::BIT_REVERSE, Op::BIT_REVERSE) | (Op::LOW, Op::PACK) => {
            inner[0]
        }
        (Op::HIGH, Op::PACK) => inner[1],
        (Op::EXTRACT, Op::WORDS) => inner[inst.immediate as usize],
        (Op::FABS, Op::FNEG) => return Some(Folded::Unary(Op::FABS, inner[0])),
        (Op::MASK_BITS, Op::CONST) => return Some(Folded::Constant(function[a].immediate.wrapping_neg())),
        (Op::MASK_BITS, Op::TO_MASK) if is_uniform(function, inner[inst.immediate as usize]) => {
            inner[inst.immediate as usize]
        }
        _ => return None,
    };
    Some(Folded::Value(same))
}

fn binary(function: &Function, op: Op, a: Value, b: Value) -> Option<Folded> {
    let (a, b) = if function[a].op == Op::CONST && op.commutes() { (b, a) } else { (a, b) };
    match op {
        Op::PACK => {
            let ([whole], [other]) = (function.as_op(a, Op::LOW)?, function.as_op(b, Op::HIGH)?);
            (whole == other).then_some(Folded::Value(whole))
        }
        Op::TO_MASK => to_mask(function, &[a, b][..function.wave_size() as usize / 32]),
        Op::READ_LANE | Op::READ_FIRST | Op::SHUFFLE => is_uniform(function, a).then_some(Folded::Value(a)),
        Op::SHL | Op::LSHR | Op::ASHR if function.as_constant(a) == Some(0) => Some(Folded::Value(a)),
        Op::AND | Op::OR | Op::UMIN | Op::UMAX | Op::SMIN | Op::SMAX if a == b => Some(Folded::Value(a)),
        Op::XOR | Op::ISUB | Op::INE | Op::ULT | Op::SLT if a == b => Some(Folded::Constant(0)),
        Op::IEQ | Op::ULE | Op::SLE if a == b => Some(Folded::Constant(1)),
        _ => with_constant(function, op, a, function.as_constant(b)?),
    }
}

/// A binary op whose second operand is a constant.
fn with_constant(function: &Function, op: Op, a: Value, bits: u64) -> Option<Folded> {
    let ty = function[a].ty;
    let all = ty.all_ones();
    match op {
        Op::IADD | Op::ISUB | Op::OR | Op::XOR | Op::UMAX if bits == 0 => Some(Folded::Value(a)),
        Op::AND | Op::UMIN if bits == all => Some(Folded::Value(a)),
        Op::IMUL if bits == 1 => Some(Folded::Value(a)),
        Op::SHL | Op::LSHR | Op::ASHR if bits.is_multiple_of(all.count_ones().into()) => Some(Folded::Value(a)),
        Op::AND | Op::IMUL | Op::UMUL_HIGH | Op::SMUL_HIGH | Op::UMIN | Op::ULT if bits == 0 => {
            Some(Folded::Constant(0))
        }
        Op::OR | Op::UMAX | Op::ULE if bits == all => Some(Folded::Constant(all)),
        Op::XOR if bits == all => Some(Folded::Unary(Op::NOT, a)),
        Op::AND
            if ty == Type::B32
                && let Some(part) = fields::holder(function, a, bits as u32) =>
        {
            Some(Folded::WithConstant(op, part, bits))
        }
        Op::LSHR
            if ty == Type::B32
                && let Some(part) = fields::holder(function, a, u32::MAX << (bits % 32)) =>
        {
            Some(Folded::WithConstant(op, part, bits))
        }
        // Masks are left as they are nested, since that tells a backend which lanes lie within which.
        Op::IADD | Op::IMUL | Op::AND | Op::OR | Op::XOR if ty != Type::MASK => {
            let [x, y] = function.as_op(a, op)?;
            let (x, inner) =
                function.as_constant(y).map(|inner| (x, inner)).or_else(|| Some((y, function.as_constant(x)?)))?;
            Some(Folded::WithConstant(op, x, evaluate(op, ty, 0, &[inner, bits])?))
        }
        // The guest keeps a flag in a register as a select of two constants, and compares to get it back.
        Op::IEQ | Op::INE => {
            let [mask, on, off] = function.as_op(a, Op::SELECT)?;
            let holds = |arm| function.as_constant(arm).map(|arm| (arm == bits) == (op == Op::IEQ));
            Some(match (holds(on)?, holds(off)?) {
                (true, false) => Folded::Value(mask),
                (false, true) => Folded::Unary(Op::NOT, mask),
                (both, _) => Folded::Constant(both.into()),
            })
        }
        _ => None,
    }
}

/// The halves that the wave has.
fn to_mask(function: &Function, halves: &[Value]) -> Option<Folded> {
    if let Some(bits @ (0 | 0xFFFF_FFFF)) = function.as_constant(halves[0]) {
        return halves.iter().all(|half| function.as_constant(*half) == Some(bits)).then_some(Folded::Constant(bits));
    }
    let [mask] = function.as_op(halves[0], Op::MASK_BITS)?;
    let is_half = |(half, index): (&Value, u64)| {
        function.as_op(*half, Op::MASK_BITS) == Some([mask]) && function[*half].immediate == index
    };
    halves.iter().zip(0..).all(is_half).then_some(Folded::Value(mask))
}

/// Whether a short look back shows a value to be uniform. Few ops ask, so this is cheaper than the whole analysis.
fn is_uniform(function: &Function, value: Value) -> bool {
    let mut values = [value; 24];
    let (mut next, mut count) = (0, 1);
    while next < count {
        let value = values[next];
        next += 1;
        match function[value].op.info().lanes {
            Lanes::Gather => {}
            Lanes::Each => {
                for operand in function.operands(value) {
                    if function[*operand].op != Op::CONST && !values[..count].contains(operand) {
                        let Some(place) = values.get_mut(count) else { return false };
                        (*place, count) = (*operand, count + 1);
                    }
                }
            }
            _ => return false,
        }
    }
    true
}
