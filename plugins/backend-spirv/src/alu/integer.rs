//! Integer and mask arithmetic.

use hotshade_plugin_api::ir::Op;
use rspirv::spirv::{GlslStd450Op as Glsl, Op as Spv};

use super::Single;
use crate::spirv::{Expr, Ty};

pub(super) fn write<'w>(op: Op, operands: &[Expr<'w>]) -> Option<Expr<'w>> {
    Some(match (op, operands) {
        (Op::AND, &[a, b]) => a & b,
        (Op::OR, &[a, b]) => a | b,
        (Op::XOR, &[a, b]) => a ^ b,
        (Op::NOT, &[a]) => !a,
        (Op::SHL, &[a, count]) => a << shift_count(a, count),
        (Op::LSHR, &[a, count]) => a >> shift_count(a, count),
        (Op::ASHR, &[a, count]) => a.binary(Spv::ShiftRightArithmetic, shift_count(a, count)),
        (Op::UBFE, &[a, offset, count]) => bit_field(Spv::BitFieldUExtract, a, offset, count),
        (Op::SBFE, &[a, offset, count]) => bit_field(Spv::BitFieldSExtract, a, offset, count),
        (Op::IADD, &[a, b]) => a + b,
        (Op::ISUB, &[a, b]) => a - b,
        (Op::IMUL, &[a, b]) => a * b,
        (Op::UMUL_HIGH, &[a, b]) => a.w.op(Spv::UMulExtended, Ty::U32Pair, &[a, b]).part(1),
        (Op::SMUL_HIGH, &[a, b]) => a.w.op(Spv::SMulExtended, Ty::U32Pair, &[a, b]).part(1),
        (Op::UDIV, &[a, b]) => b.equals(0).select(at_least_one(a) + 1, a / at_least_one(b)),
        (Op::UREM, &[a, b]) => b.equals(0).select(a, a % at_least_one(b)),
        (Op::UMIN, &[a, b]) => a.min(b),
        (Op::IEQ, &[a, b]) => a.equals(b),
        (Op::INE, &[a, b]) => a.differs(b),
        (Op::ULT, &[a, b]) => a.below(b),
        (Op::ULE, &[a, b]) => b.at_least(a),
        _ => Single::of(op)?.write(operands)?,
    })
}

/// SPIR-V leaves a division by zero undefined, even if its result is not used.
fn at_least_one(number: Expr<'_>) -> Expr<'_> {
    number.glsl_with(Glsl::UMax, 1)
}

/// SPIR-V leaves a shift by the width or more undefined.
fn shift_count<'w>(shifted: Expr<'w>, count: Expr<'w>) -> Expr<'w> {
    count & if shifted.ty.is_wide() { 63 } else { 31 }
}

/// SPIR-V leaves a field that passes the top bit undefined. Cutting it there gives what the guest's shift does.
fn bit_field<'w>(op: Spv, source: Expr<'w>, offset: Expr<'w>, count: Expr<'w>) -> Expr<'w> {
    let offset = offset & 31;
    source.w.op(op, Ty::U32, &[source, offset, (count & 31).min(offset.like(32) - offset)])
}
