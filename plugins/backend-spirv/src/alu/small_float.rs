//! Floats with five bits of exponent: half floats, and the unsigned ones of 10 and 11 bits in packed formats.
//!
//! These are spelled out in integers, since hosts differ in how their own conversions round and flush.

use rspirv::spirv::{GlslStd450Op as Glsl, Op as Spv};

use crate::spirv::{Expr, Ty};

const INFINITY: u32 = 0x7F80_0000;
/// The difference between the two exponent biases, in place.
const REBIAS: u32 = (127 - 15) << 23;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    TowardsZero,
}

/// The bits of the 32-bit float that equals an unsigned small one.
pub(crate) fn widen<'w>(small: Expr<'w>, mantissa_bits: Expr<'w>) -> Expr<'w> {
    let w = small.w;
    let moved = small << (w.u32(23) - mantissa_bits);
    let unit = ((w.u32(127 - 14) - mantissa_bits) << 23).as_float();
    let denormal = (w.op(Spv::ConvertUToF, Ty::F32, &[small]) * unit).as_int();
    let special = moved | moved.equals(31 << 23).select(w.u32(INFINITY), INFINITY | 1 << 22);
    moved.below(1 << 23).select(denormal, moved.below(31 << 23).select(moved + REBIAS, special))
}

/// The unsigned small float for the bits of a 32-bit one without its sign.
pub(crate) fn narrow<'w>(magnitude: Expr<'w>, mantissa_bits: Expr<'w>, rounding: Rounding) -> Expr<'w> {
    let w = magnitude.w;
    let (dropped, one) = (w.u32(23) - mantissa_bits, w.u32(1));
    let infinity = w.u32(31) << mantissa_bits;
    let rebiased = magnitude - REBIAS;
    let in_units = magnitude.as_float() * ((w.u32(127 + 14) + mantissa_bits) << 23).as_float();
    let (normal, in_units) = match rounding {
        Rounding::Nearest => {
            let nudge = (one << (dropped - 1)) - 1 + ((rebiased >> dropped) & 1);
            (((rebiased + nudge) >> dropped).min(infinity), in_units.glsl(Glsl::RoundEven))
        }
        Rounding::TowardsZero => {
            (magnitude.equals(INFINITY).select(infinity, (rebiased >> dropped).min(infinity - 1)), in_units)
        }
    };
    let denormal = w.op(Spv::ConvertFToU, Ty::U32, &[in_units]);
    let nan = infinity | ((magnitude & 0x7F_FFFF | 1 << 22) >> dropped);
    magnitude.below(REBIAS + (1 << 23)).select(denormal, magnitude.below(INFINITY + 1).select(normal, nan))
}

pub(crate) fn from_half(half: Expr<'_>) -> Expr<'_> {
    widen(half & 0x7FFF, half.like(10)) | ((half & 0x8000) << 16)
}

pub(crate) fn to_half(float: Expr<'_>, rounding: Rounding) -> Expr<'_> {
    let bits = float.as_int();
    narrow(bits & 0x7FFF_FFFF, bits.like(10), rounding) | ((bits >> 16) & 0x8000)
}
