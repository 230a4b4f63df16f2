//! Float arithmetic and conversions that take more than one IR op.

use hotshade_plugin_api::ir::{Op, Value};

use super::format::Format;
use super::{Lowerer, Lowering, Sources};
use crate::isa::{Instruction, Type};

/// The source itself: the operands' types do the converting.
pub fn convert(_: &mut Lowerer, [a, ..]: Sources) -> Value {
    a
}

pub fn mad_legacy(l: &mut Lowerer, sources: Sources) -> Value {
    l.unfused(Op::FMUL_LEGACY, sources)
}

/// The product for a lighting term: the lowest float where the logarithm is unusable or the surface faces away.
pub fn mul_lighting(l: &mut Lowerer, [a, b, c]: Sources) -> Value {
    let product = l.rounded(&Lowering::Plain(Op::FMUL_LEGACY), Type::F32, [a, b, c]);
    ir!(l, (select (and (fcmp GT b { f32::MIN }) (fcmp GT c 0.0)) product { f32::MIN }))
}

/// With a NaN among the sources, it is their minimum.
pub fn median(l: &mut Lowerer, sources: Sources) -> Value {
    let number = |value| l.known(value).map(|bits| f32::from_bits(bits as u32)).filter(|number| !number.is_nan());
    let [a, b, c] = sources;
    // Between two constants, it is a clamp.
    for [x, first, second] in [[a, b, c], [b, a, c], [c, a, b]] {
        if let (Some(p), Some(q)) = (number(first), number(second)) {
            let (least, most) = if p.total_cmp(&q).is_le() { (first, second) } else { (second, first) };
            return ir!(l, (fmin (fmax x least) most));
        }
    }
    let least = l.fmin(a, b);
    let has_nan = ir!(l, (or (fcmp UNORDERED a b) (fcmp UNORDERED c c)));
    ir!(l, (select has_nan (fmin least c) (fmax least (fmin (fmax a b) c))))
}

/// The result must stay below 1 once it is rounded to 16 bits.
pub fn fract16(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    const BELOW_ONE: f32 = 1.0 - 1.0 / 2048.0;
    let fraction = l.fract(a);
    ir!(l, (select (fcmp GT fraction BELOW_ONE) BELOW_ONE fraction))
}

/// The exponent is limited to what an f32 can follow, which is more than an f16 can show.
pub fn ldexp16(l: &mut Lowerer, [a, exponent, _]: Sources) -> Value {
    ir!(l, (ldexp a (smax (smin exponent 64) { (-64i32).cast_unsigned() })))
}

/// Whether a float has no exponent to speak of, its exponent field, and the shift that would make it normal.
fn normalise(l: &mut Lowerer, a: Value) -> (Value, Value, Value) {
    let format = l.format_of(a);
    let (field, magnitude, zero) = (l.exponent(a), l.masked(a, format.sign() - 1), l.like(a, 0));
    let (is_zero, shift) = if l.float_mode().flush {
        (ir!(l, (ieq field 0)), l.u32(0))
    } else {
        let top = l.highest_bit(magnitude);
        (l.ieq(magnitude, zero), ir!(l, (smax (isub { format.fraction } top) 0)))
    };
    (ir!(l, (or is_zero (ieq field { format.top_exponent() }))), field, shift)
}

pub fn frexp_exponent(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let ((is_special, field, shift), bias) = (normalise(l, a), l.format_of(a).bias());
    ir!(l, (select is_special 0 (isub (umax field 1) (iadd shift { bias - 1 }))))
}

pub fn frexp_mantissa(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let ((is_special, _, shift), format) = (normalise(l, a), l.format_of(a));
    let shifted = l.shl(a, shift);
    let (fraction, sign) = (l.masked(shifted, format.smallest_normal() - 1), l.masked(a, format.sign()));
    let (half, one) = (l.float_like(a, 0.5), l.float_like(a, 1.0));
    // Multiplying by one quiets a NaN and flushes a denormal.
    ir!(l, (select is_special (fmul a one) (or (or sign half) fraction)))
}

/// Whether the first source is in one of the classes whose bits are set in the second: signalling and quiet NaN,
/// then infinite, normal, denormal and zero, first negative and then positive in the opposite order.
pub fn class(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let (a, classes) = (l.float_bits(inst, 0), l.source(inst, 1));
    let format = if inst.src[0].ty == Type::F16 { Format::HALF } else { l.format_of(a) };
    let magnitude = l.masked(a, format.sign() - 1);
    let mut below = |bits| {
        let limit = l.like(a, bits);
        l.ult(magnitude, limit)
    };
    let [zero, denormal, finite, infinite, signalling] =
        [1, format.smallest_normal(), format.infinity(), format.infinity() + 1, format.infinity() + format.quiet()]
            .map(&mut below);
    let positive = ir!(l, (select zero 6 (select denormal 7 (select finite 8 9))));
    let number = ir!(l, (select (ieq magnitude a) positive (isub 11 positive)));
    let class = ir!(l, (select infinite number (select signalling 0 1)));
    let outcome = ir!(l, (ine (ubfe classes class 1) 0));
    l.set_outcome(inst.dst[0], outcome);
}

/// Whether z is the major axis of a direction, and, failing that, y.
fn major_axis(l: &mut Lowerer, direction: Sources) -> (Value, Value) {
    let [x, y, z] = direction.map(|component| l.shared_value(Op::FABS, [component]));
    (ir!(l, (and (fcmp GE z x) (fcmp GE z y))), ir!(l, (fcmp GE y x)))
}

pub fn cube_face(l: &mut Lowerer, direction @ [x, y, z]: Sources) -> Value {
    let (is_z, is_y) = major_axis(l, direction);
    let [x, y, z] =
        [(x, 0.0), (y, 2.0), (z, 4.0)].map(|(axis, face)| ir!(l, (select (fcmp LT axis 0.0) { face + 1.0 } face)));
    ir!(l, (select is_z z (select is_y y x)))
}

pub fn cube_s(l: &mut Lowerer, direction @ [x, _, z]: Sources) -> Value {
    let (is_z, is_y) = major_axis(l, direction);
    let (on_z, on_x) = (ir!(l, (select (fcmp LT z 0.0) (fneg x) x)), ir!(l, (select (fcmp LT x 0.0) z (fneg z))));
    ir!(l, (select is_z on_z (select is_y x on_x)))
}

pub fn cube_t(l: &mut Lowerer, direction @ [_, y, z]: Sources) -> Value {
    let (is_z, is_y) = major_axis(l, direction);
    ir!(l, (select (and (not is_z) is_y) (select (fcmp LT y 0.0) (fneg z) z) (fneg y)))
}

/// Twice the major component.
pub fn cube_major(l: &mut Lowerer, direction @ [x, y, z]: Sources) -> Value {
    let (is_z, is_y) = major_axis(l, direction);
    let doubled = ir!(l, (fmul (select is_z z (select is_y y x)) 2.0));
    if l.exact { ir!(l, (fadd doubled 0.0)) } else { doubled }
}

pub fn dot2(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let [a, b, c] = l.source_words(inst);
    let term = if l.modifiers.negate & 4 != 0 { l.fneg(c) } else { c };
    let sum = [false, true].into_iter().fold(term, |sum, high| {
        let (a, b) = (l.packed_source(inst, 0, a, high), l.packed_source(inst, 1, b, high));
        l.fma(a, b, sum)
    });
    l.finish(inst, sum);
}

/// These two saturate a NaN by its sign, unlike the other conversions.
fn whole_to_i32(l: &mut Lowerer, a: Value, whole: Value) -> Value {
    let number = l.float_to_i32(whole);
    ir!(l, (select (fcmp UNORDERED a a) (xor (ashr a 31) 0x7fff_ffff) number))
}

pub fn floor_to_i32(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let whole = l.floor(a);
    whole_to_i32(l, a, whole)
}

/// To nearest, ties upwards. Adding a half first would round twice.
pub fn round_to_i32(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let below = l.floor(a);
    let whole = ir!(l, (select (fcmp GE (fsub a below) 0.5) (fadd below 1.0) below));
    whole_to_i32(l, a, whole)
}

/// A signed nibble, in sixteenths.
pub fn pixel_offset(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    ir!(l, (fmul (i32_to_f32 (sbfe a 0 4)) 0.0625))
}

pub fn from_byte<const BYTE: u32>(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    ir!(l, (u32_to_f32 (ubfe a { 8 * BYTE } 8)))
}

pub fn to_u16(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    ir!(l, (umin (float_to_u32 a) 0xffff))
}

pub fn to_i16(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    ir!(l, (smax (smin (float_to_i32 a) 0x7fff) 0xffff_8000))
}

pub fn to_normalised<const SIGNED: bool>(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    match SIGNED {
        true => ir!(l, (smax (smin (float_to_i32 (round_even (fmul a 32767.0))) 0x7fff) 0xffff_8001)),
        false => ir!(l, (umin (float_to_u32 (round_even (fmul a 65535.0))) 0xffff)),
    }
}

pub fn pack_normalised<const SIGNED: bool>(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    let [low, high] = [a, b].map(|number| to_normalised::<SIGNED>(l, [number; 3]));
    ir!(l, (or (shl high 16) (and low 0xffff)))
}

pub fn pack_truncated(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    let [low, high] = [a, b].map(|number| {
        let number = if l.modifiers.clamp { l.clamped(number) } else { number };
        let half = l.f32_to_f16_trunc(number);
        l.flushed_half(half)
    });
    ir!(l, (or (shl high 16) low))
}

pub fn pack_halves(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let [low, high] = [0, 1].map(|index| {
        if l.modifiers.clamp || l.modifiers.scale != 0 {
            let number = l.source(inst, index);
            return l.narrowed(number, Type::F16);
        }
        let half = l.float_bits(inst, index);
        l.flushed_half(half)
    });
    let packed = ir!(l, (or (shl high 16) low));
    l.write(inst.dst[0], packed);
}

/// Replaces one byte of the third source by a float, rounded as the mode says and saturated.
pub fn insert_byte(l: &mut Lowerer, [a, position, old]: Sources) -> Value {
    let whole = match l.mode().rounding(true) {
        0 => l.round_even(a),
        1 => l.ceil(a),
        _ => a,
    };
    let shift = ir!(l, (shl position 3));
    ir!(l, (or (shl (umin (float_to_u32 whole) 0xff) shift) (and old (not (shl 0xff shift)))))
}
