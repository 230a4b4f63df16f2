//! Float arithmetic that also flushes, fuses and makes NaNs as the guest does. Operands and results are bits.

use hotshade_plugin_api::ir::{FloatMode, Op};
use rspirv::spirv::{GlslStd450Op as Glsl, Op as Spv};

use super::{Alu, float, small_float};
use crate::spirv::{Expr, Ty};

/// The fields of a float, as constants of the integer type that holds it.
struct Fields<'w> {
    sign: Expr<'w>,
    exponent: Expr<'w>,
    quiet: Expr<'w>,
}

fn fields(bits: Expr<'_>) -> Fields<'_> {
    let (top, mantissa_bits) = if bits.ty.is_wide() { (63, 52) } else { (31, 23) };
    let constant = |pattern: u64| bits.w.constant(bits.ty, pattern);
    let exponent = constant((1 << top) - (1 << mantissa_bits));
    Fields { sign: constant(1 << top), exponent, quiet: constant(1 << (mantissa_bits - 1)) }
}

fn flush(bits: Expr<'_>) -> Expr<'_> {
    let Fields { sign, exponent, .. } = fields(bits);
    (bits & exponent).equals(0).select(bits & sign, bits)
}

pub(crate) fn is_nan(bits: Expr<'_>) -> Expr<'_> {
    let Fields { sign, exponent, .. } = fields(bits);
    exponent.below(bits & !sign)
}

/// Gives a NaN result the bits of the first NaN among the operands.
pub(crate) fn with_guest_nan<'w>(result: Expr<'w>, operands: &[Expr<'w>]) -> Expr<'w> {
    let Fields { sign, exponent, quiet } = fields(result);
    let nan = operands.iter().rev().fold(sign | exponent, |later, operand| is_nan(*operand).select(*operand, later));
    is_nan(result).select(nan | quiet, result)
}

pub(super) fn write<'w>(op: Op, immediate: u64, operands: &[Expr<'w>], alu: Alu) -> Option<Expr<'w>> {
    let (mode, first, host_fuses) = (FloatMode::from_bits(immediate), *operands.first()?, alu.fuses);
    if alu.computes_as_doubles(op, immediate, first.ty) {
        return as_doubles(op, immediate, operands);
    }
    let always_flushes =
        matches!(op, Op::FMAD | Op::RCP | Op::RSQ | Op::SQRT | Op::EXP2 | Op::LOG2) && !first.ty.is_wide();
    let flushed = |bits| if mode.flush || always_flushes { flush(bits) } else { bits };
    let bare = |op, operands: &[Expr<'w>]| {
        float::write(op, immediate, &operands.iter().map(|bits| bits.as_float()).collect::<Vec<_>>())
    };
    match (op, operands) {
        (Op::FNEG, _) => return Some(first ^ fields(first).sign),
        (Op::FABS, _) => return Some(first & !fields(first).sign),
        (Op::F16_TO_F32, _) => return Some(small_float::from_half(first)),
        (Op::F32_TO_F64, _) => return Some(with_nan_of(bare(op, &[flushed(first)])?.as_int(), first)),
        (Op::F64_TO_F32, _) => return Some(with_nan_of(flushed(bare(op, operands)?.as_int()), first)),
        (Op::U32_TO_F32 | Op::I32_TO_F32 | Op::U32_TO_F64 | Op::I32_TO_F64, _) => return float::write(op, 0, operands),
        (Op::FLOAT_TO_U32 | Op::FLOAT_TO_I32 | Op::F32_TO_F16 | Op::F32_TO_F16_TRUNC, _) => return bare(op, operands),
        (Op::FSUB, &[a, b]) => return write(Op::FADD, immediate, &[a, b ^ fields(b).sign], alu),
        (Op::LDEXP, &[a, exponent]) => {
            let scaled = float::write(op, immediate, &[flushed(a).as_float(), exponent])?;
            return Some(with_guest_nan(flushed(scaled.as_int()), &[a]));
        }
        _ => {}
    }

    // lavapipe takes `x * 0` for +0 and `x + 0` for `x` if it can see the zero, so it is shown no constant.
    let w = first.w;
    let zero = if alu.is_lavapipe { w.hidden_zero() } else { w.u32(0) };
    let inputs: Vec<Expr<'w>> = operands.iter().map(|bits| flushed(*bits) | zero.resize(bits.ty)).collect();
    let result = match (op, inputs.as_slice()) {
        (Op::FCMP, _) => return bare(op, &inputs),
        (Op::FMIN | Op::FMAX, &[a, b]) => return Some(extreme(op == Op::FMAX, a, b, mode.ieee)),
        (Op::SATURATE, &[a]) => {
            let one = a.as_float().like(1.0).as_int();
            // Negative numbers and NaNs lie above infinity when the bits are read as unsigned.
            return Some(fields(a).exponent.at_least(a).select(a.min(one), 0));
        }
        (Op::FADD, _) => bare(op, &inputs)?.precise(),
        (Op::FMUL | Op::FMA, _) => multiply(&inputs, mode.flush, host_fuses),
        (Op::FMUL_LEGACY, &[a, b]) => {
            let is_zero = |bits: Expr<'w>| (bits << 1).equals(0);
            (is_zero(a) | is_zero(b)).select(a.like(0), multiply(&inputs, mode.flush, host_fuses))
        }
        (Op::FMAD, &[a, b, c]) => {
            let product = with_guest_nan(flush(multiply(&[a, b], true, host_fuses)), &[a, b]);
            return Some(with_guest_nan(flush(bare(Op::FADD, &[product, c])?.precise().as_int()), &[product, c]));
        }
        (Op::SIN | Op::COS, &[turns]) => {
            // Hosts are precise only near zero, so the angle is folded into the quarter turn on either side of it.
            let turns = turns.as_float();
            let within_half = (turns - turns.glsl(Glsl::RoundEven)).precise();
            let size = within_half.glsl(Glsl::FAbs);
            let folded = if op == Op::COS {
                (size.like(0.25) - size).precise()
            } else {
                let mirrored = (size.like(0.5) - size).precise().as_int() | (within_half.as_int() & 0x8000_0000);
                size.compare(Spv::FOrdGreaterThan, 0.25).select(mirrored.as_float(), within_half)
            };
            size.is_nan().select(size, float::write(Op::SIN, immediate, &[folded])?)
        }
        _ => bare(op, &inputs)?,
    };
    Some(with_guest_nan(flushed(result.as_int()), operands))
}

/// Gives the result of a conversion between 32 and 64 bits the sign and the leading bits of a NaN operand.
fn with_nan_of<'w>(result: Expr<'w>, operand: Expr<'w>) -> Expr<'w> {
    let nan = match operand.ty {
        Ty::U32 => operand.w.pack(Ty::U64, operand << 29, operand.binary(Spv::ShiftRightArithmetic, 3)),
        _ => (operand.half(1) & 0x8000_0000) | ((operand >> 29).resize(Ty::U32) & 0x7F_FFFF),
    };
    let Fields { exponent, quiet, .. } = fields(result);
    is_nan(operand).select(nan | exponent | quiet, result)
}

/// A 32-bit op that keeps denormals, on a host that would flush them. As doubles they are ordinary numbers, and a
/// double has so many more digits that rounding twice does no harm.
fn as_doubles<'w>(op: Op, immediate: u64, operands: &[Expr<'w>]) -> Option<Expr<'w>> {
    const DENORMAL_STEP: f64 = f32::from_bits(1) as f64;
    let w = operands.first()?.w;
    let widen = |bits: Expr<'w>| {
        let tiny = w.op(Spv::ConvertUToF, Ty::F64, &[bits & 0x7F_FFFF]) * DENORMAL_STEP;
        let tiny = (tiny.as_int() | w.pack(Ty::U64, w.u32(0), bits & 0x8000_0000)).as_float();
        (bits & fields(bits).exponent).equals(0).select(tiny, w.op(Spv::FConvert, Ty::F64, &[bits.as_float()]))
    };
    let narrow = |double: Expr<'w>| {
        let size = double.glsl(Glsl::FAbs);
        let steps = w.op(Spv::ConvertFToU, Ty::U32, &[float::round(Glsl::RoundEven, size * DENORMAL_STEP.recip())]);
        let is_tiny = size.compare(Spv::FOrdLessThan, f64::from(f32::MIN_POSITIVE));
        is_tiny.select(steps | (double.half(1) & 0x8000_0000), w.op(Spv::FConvert, Ty::F32, &[double]).as_int())
    };
    let result = match (op, operands) {
        (Op::F32_TO_F64, &[a]) => return Some(with_nan_of(widen(a).as_int(), a)),
        (Op::F64_TO_F32, &[a]) => return Some(with_nan_of(narrow(a.as_float()), a)),
        (Op::FCMP, &[a, b]) => return float::write(op, immediate, &[widen(a), widen(b)]),
        (Op::FSUB, &[a, b]) => return as_doubles(Op::FADD, immediate, &[a, b ^ fields(b).sign]),
        (Op::LDEXP, &[a, by]) => return Some(with_guest_nan(narrow(float::write(op, 0, &[widen(a), by])?), &[a])),
        (Op::FMA, &[a, b, c]) => narrow(sum_to_odd((widen(a) * widen(b)).precise(), widen(c))),
        _ => narrow(float::write(op, immediate, &operands.iter().map(|bits| widen(*bits)).collect::<Vec<_>>())?),
    };
    let result = if op == Op::FRACT { result.equals(1f32.to_bits()).select(result - 1, result) } else { result };
    Some(with_guest_nan(result, operands))
}

/// The product of two operands, with a third fused to it if there is one.
fn multiply<'w>(operands: &[Expr<'w>], flushes: bool, host_fuses: bool) -> Expr<'w> {
    let [a, b] = [operands[0], operands[1]].map(Expr::as_float);
    let c = operands.get(2).map(|c| c.as_float());
    let compute = |a: Expr<'w>, c: Option<Expr<'w>>| match c {
        None => (a * b).precise(),
        Some(c) if host_fuses => a.w.glsl(Glsl::Fma, a.ty, &[a, b, c]).precise(),
        Some(c) if a.ty.is_wide() => fused_double(a, b, c),
        Some(c) => fused_single(a, b, c),
    };
    let result = compute(a, c).as_int();
    if !flushes {
        return result;
    }
    // The guest rounds at full precision and then flushes. A host that rounds as a denormal can come out at the
    // smallest normal number instead, which the same sum at twice the size tells apart.
    let Fields { sign, quiet, .. } = fields(result);
    let smallest = quiet << 1;
    let too_small = a.w.or_zero(Ty::Bool, (result & !sign).equals(smallest), || {
        let doubled = compute((a + a).precise(), c.map(|c| (c + c).precise()));
        (doubled.as_int() & !sign).below(smallest << 1)
    });
    too_small.select(result & sign, result)
}

/// The minimum or the maximum, compared as integers so that the host's view of zeros and denormals has no say.
pub(crate) fn extreme<'w>(is_max: bool, a: Expr<'w>, b: Expr<'w>, ieee: bool) -> Expr<'w> {
    let Fields { sign, quiet, .. } = fields(a);
    let rank = |bits: Expr<'w>| bits.at_least(sign).select(!bits, bits | sign);
    let ordered = if is_max { rank(a).below(rank(b)) } else { rank(b).below(rank(a)) };
    let result = (is_nan(a) | (ordered & !is_nan(b))).select(b, a);
    let signals = |bits: Expr<'w>| is_nan(bits) & (bits & quiet).equals(0);
    if ieee { signals(a).select(a | quiet, signals(b).select(b | quiet, result)) } else { result }
}

/// A sum and its rounding error, which together are exact (Knuth).
fn two_sum<'w>(a: Expr<'w>, b: Expr<'w>) -> (Expr<'w>, Expr<'w>) {
    let sum = (a + b).precise();
    let b_part = (sum - a).precise();
    let a_part = (sum - b_part).precise();
    (sum, ((a - a_part).precise() + (b - b_part).precise()).precise())
}

/// A sum of doubles, rounded to the neighbour whose last bit is odd. Rounding that again gives no second error.
fn sum_to_odd<'w>(a: Expr<'w>, b: Expr<'w>) -> Expr<'w> {
    let (sum, error) = two_sum(a, b);
    let bits = sum.as_int();
    let overshot = (bits ^ error.as_int()).at_least(fields(bits).sign);
    let odd = overshot.select(bits - 1, bits) | 1;
    error.compare(Spv::FOrdNotEqual, 0.0).select(odd, bits).as_float()
}

/// The product of two floats is exact as a double.
fn fused_single<'w>(a: Expr<'w>, b: Expr<'w>, c: Expr<'w>) -> Expr<'w> {
    let [a, b, c] = [a, b, c].map(|float| a.w.op(Spv::FConvert, Ty::F64, &[float]));
    a.w.op(Spv::FConvert, Ty::F32, &[sum_to_odd((a * b).precise(), c)])
}

/// After Boldo and Melquiond. It is exact unless the product's error underflows or a step overflows; in the second
/// case it gives the unfused result.
fn fused_double<'w>(a: Expr<'w>, b: Expr<'w>, c: Expr<'w>) -> Expr<'w> {
    let split = |x: Expr<'w>| {
        let high = ((x.as_int() + (1 << 26)) & x.w.constant(Ty::U64, u64::MAX << 27)).as_float();
        (high, (x - high).precise())
    };
    let ((a_high, a_low), (b_high, b_low)) = (split(a), split(b));
    let product = (a * b).precise();
    let parts = [(a_high, b_high), (a_high, b_low), (a_low, b_high), (a_low, b_low)];
    let error = parts.into_iter().fold(-product, |sum, (x, y)| (sum + (x * y).precise()).precise());
    let (rough, rest) = two_sum(product, c);
    let correction = sum_to_odd(rest, error);
    let is_usable =
        correction.compare(Spv::FOrdNotEqual, 0.0) & correction.glsl(Glsl::FAbs).compare(Spv::FOrdLessThan, f64::MAX);
    // A product of finite numbers cannot cancel an infinity, however large it is.
    let is_finite = |x: Expr<'w>| x.glsl(Glsl::FAbs).compare(Spv::FOrdLessThanEqual, f64::MAX);
    (is_finite(a) & is_finite(b) & !is_finite(c)).select(c, is_usable.select((rough + correction).precise(), rough))
}
