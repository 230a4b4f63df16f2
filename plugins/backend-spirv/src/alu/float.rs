//! Float arithmetic with the host's own operations, and the guest's rules for min, max, clamps and conversions.

use std::f64::consts::TAU;

use hotshade_plugin_api::ir::{Op, Predicate};
use rspirv::spirv::{GlslStd450Op as Glsl, Op as Spv};

use super::Single;
use super::small_float::{self, Rounding};
use crate::spirv::{Expr, Ty};

pub(super) fn write<'w>(op: Op, immediate: u64, operands: &[Expr<'w>]) -> Option<Expr<'w>> {
    let w = operands.first()?.w;
    Some(match (op, operands) {
        (Op::FMUL_LEGACY, &[a, b]) => {
            (a.compare(Spv::FOrdEqual, 0.0) | b.compare(Spv::FOrdEqual, 0.0)).select(a.like(0.0), a * b)
        }
        (Op::SATURATE, &[a]) => w.glsl(Glsl::NClamp, a.ty, &[a, a.like(0.0), a.like(1.0)]),
        (Op::FLOOR, &[a]) => round(Glsl::Floor, a),
        (Op::CEIL, &[a]) => round(Glsl::Ceil, a),
        (Op::TRUNC, &[a]) => round(Glsl::Trunc, a),
        (Op::ROUND_EVEN, &[a]) => round(Glsl::RoundEven, a),
        (Op::FRACT, &[a]) => {
            let fraction = (a - round(Glsl::Floor, a)).precise();
            let below_one = w.constant(a.ty, a.like(1.0).constant()? - 1);
            fraction.compare(Spv::FOrdGreaterThanEqual, 1.0).select(below_one, fraction)
        }
        (Op::RCP, &[a]) => a.like(1.0) / a,
        (Op::SIN, &[turns]) => (turns * TAU).glsl(Glsl::Sin),
        (Op::COS, &[turns]) => (turns * TAU).glsl(Glsl::Cos),
        (Op::LDEXP, &[a, exponent]) => scale(a, exponent),
        (Op::FCMP, &[a, b]) => compare(Predicate::from_bits(immediate), a, b),
        (Op::FLOAT_TO_U32, &[a]) => {
            let in_range = w.op(Spv::ConvertFToU, Ty::U32, &[a.glsl_with(Glsl::NMax, 0.0)]);
            a.compare(Spv::FOrdGreaterThanEqual, 2f64.powi(32)).select(w.u32(u32::MAX), in_range)
        }
        (Op::FLOAT_TO_I32, &[a]) => {
            let in_range = w.op(Spv::ConvertFToS, Ty::U32, &[a.glsl_with(Glsl::NMax, -(2f64.powi(31)))]);
            let clamped = a.compare(Spv::FOrdGreaterThanEqual, 2f64.powi(31)).select(w.u32(u32::MAX / 2), in_range);
            a.is_nan().select(w.u32(0), clamped)
        }
        (Op::U32_TO_F64, _) => w.op(Spv::ConvertUToF, Ty::F64, operands),
        (Op::I32_TO_F64, _) => w.op(Spv::ConvertSToF, Ty::F64, operands),
        (Op::F32_TO_F64, _) => w.op(Spv::FConvert, Ty::F64, operands),
        (Op::F64_TO_F32, _) => w.op(Spv::FConvert, Ty::F32, operands),
        (Op::F16_TO_F32, _) => w.glsl(Glsl::UnpackHalf2x16, Ty::F32x2, operands).part(0),
        // `PackHalf2x16` may round either way.
        (Op::F32_TO_F16, &[a]) => small_float::to_half(a, Rounding::Nearest),
        (Op::F32_TO_F16_TRUNC, &[a]) => small_float::to_half(a, Rounding::TowardsZero),
        _ => Single::of(op)?.write(operands)?,
    })
}

/// Lets the host round as it likes, and steps back where that went away from zero.
pub(super) fn to_half_towards_zero(a: Expr<'_>) -> Expr<'_> {
    let half = a.w.glsl(Glsl::PackHalf2x16, Ty::U32, &[a.w.vector(&[a, a.like(0.0)])]);
    let rounded = a.w.glsl(Glsl::UnpackHalf2x16, Ty::F32x2, &[half]).part(0);
    rounded.glsl(Glsl::FAbs).compare(Spv::FOrdGreaterThan, a.glsl(Glsl::FAbs)).select(half - 1, half)
}

/// Rounds to a whole number. A double is rounded by addition, since lavapipe leaves one alone from 2^24 on.
pub(super) fn round(how: Glsl, a: Expr<'_>) -> Expr<'_> {
    const ALL_WHOLE: f64 = (1u64 << 52) as f64;
    if !a.ty.is_wide() {
        return a.glsl(how);
    }
    let size = a.glsl(Glsl::FAbs);
    let nearest = ((size + ALL_WHOLE).precise() - ALL_WHOLE).precise();
    let smaller = || nearest.compare(Spv::FOrdGreaterThan, size).select(nearest - 1.0, nearest);
    let larger = || nearest.compare(Spv::FOrdLessThan, size).select(nearest + 1.0, nearest);
    let sign = a.half(1) & 0x8000_0000;
    let rounded = match how {
        Glsl::Floor => sign.equals(0).pick(smaller, larger),
        Glsl::Ceil => sign.equals(0).pick(larger, smaller),
        Glsl::Trunc => smaller(),
        _ => nearest,
    };
    size.compare(Spv::FOrdLessThan, ALL_WHOLE).select(a.w.pack(Ty::F64, rounded.half(0), rounded.half(1) | sign), a)
}

fn compare<'w>(predicate: Predicate, a: Expr<'w>, b: Expr<'w>) -> Expr<'w> {
    match predicate {
        Predicate::ORDERED => !(a.is_nan() | b.is_nan()),
        Predicate::UNORDERED => a.is_nan() | b.is_nan(),
        _ => comparison(predicate).map_or(a.w.bool(predicate == Predicate::TRUE), |op| a.compare(op, b)),
    }
}

pub(super) fn comparison(predicate: Predicate) -> Option<Spv> {
    Some(match predicate {
        Predicate::LT => Spv::FOrdLessThan,
        Predicate::EQ => Spv::FOrdEqual,
        Predicate::LE => Spv::FOrdLessThanEqual,
        Predicate::GT => Spv::FOrdGreaterThan,
        Predicate::LG => Spv::FOrdNotEqual,
        Predicate::GE => Spv::FOrdGreaterThanEqual,
        Predicate::NGE => Spv::FUnordLessThan,
        Predicate::NLG => Spv::FUnordEqual,
        Predicate::NGT => Spv::FUnordLessThanEqual,
        Predicate::NLE => Spv::FUnordGreaterThan,
        Predicate::NEQ => Spv::FUnordNotEqual,
        Predicate::NLT => Spv::FUnordGreaterThanEqual,
        _ => return None,
    })
}

/// `Ldexp` is undefined for large exponents, so this multiplies by up to three powers of two.
///
/// The largest step comes last: a value that an earlier one made denormal then ends as zero, and is not rounded twice.
fn scale<'w>(a: Expr<'w>, exponent: Expr<'w>) -> Expr<'w> {
    let w = a.w;
    let (bias, position): (i32, u32) = if a.ty.is_wide() { (1023, 20) } else { (127, 23) };
    let mut rest = exponent;
    let steps = [(); 3].map(|()| {
        let step = match rest.constant() {
            Some(known) => w.u32((known as i32).clamp(1 - bias, bias) as u32),
            None => w.glsl(Glsl::SClamp, Ty::U32, &[rest, w.u32((1 - bias) as u32), w.u32(bias as u32)]),
        };
        rest = rest - step;
        step
    });
    steps.into_iter().rev().filter(|step| step.constant() != Some(0)).fold(a, |scaled, step| {
        let top = (step + bias as u32) << position;
        (scaled * if a.ty.is_wide() { w.pack(Ty::F64, w.u32(0), top) } else { top.as_float() }).precise()
    })
}
