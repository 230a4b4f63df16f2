//! The helpers from which compilers build exact division and the range reduction of sine and cosine.

use hotshade_plugin_api::ir::{Op, Value};

use super::format::Format;
use super::{Lowerer, Lowering, Sources};
use crate::isa::Instruction;

/// The first 1,201 bits of the fraction of 2 / pi, which is as many as the hardware has.
const TWO_OVER_PI: [u32; 38] = [
    0xa2f9_836e,
    0x4e44_1529,
    0xfc27_57d1,
    0xf534_ddc0,
    0xdb62_9599,
    0x3c43_9041,
    0xfe51_63ab,
    0xdebb_c561,
    0xb724_6e3a,
    0x424d_d2e0,
    0x0649_2eea,
    0x09d1_921c,
    0xfe1d_eb1c,
    0xb129_a73e,
    0xe882_35f5,
    0x2ebb_4484,
    0xe99c_7026,
    0xb45f_7e41,
    0x3991_d639,
    0x8353_39f4,
    0x9c84_5f8b,
    0xbdf9_283b,
    0x1ff8_97ff,
    0xde05_980f,
    0xef2f_118b,
    0x5a0a_6d1f,
    0x6d36_7ecf,
    0x27cb_09b7,
    0x4f46_3f66,
    0x9e5f_ea2d,
    0x7527_bac7,
    0xebe5_f17b,
    0x3d07_39f7,
    0x8a52_92ea,
    0x6bfb_5fb1,
    0x1f8d_5d08,
    0x5603_3046,
    0xfc7b_0000,
];

/// The power of two by which a division's operands are moved out of harm's way.
fn scale_of(format: Format) -> u32 {
    if format == Format::DOUBLE { 128 } else { 64 }
}

/// Scales the first source, which is the denominator or the numerator, so that the iteration meets no denormal or
/// overflow. The mask says where only one of the two is scaled, which [`scaled_fma`] has to undo.
pub fn scale(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let [value, denominator, numerator] = l.sources(inst);
    let format = l.format_of(value);
    let (up, bias) = (scale_of(format), format.bias());
    let down = up.wrapping_neg();
    let (below, above) = (l.exponent(denominator), l.exponent(numerator));
    let gap = l.isub(above, below);
    let is_denominator = l.ieq(value, denominator);

    let huge_quotient = ir!(l, (sle { if format == Format::DOUBLE { 768 } else { 96 } } gap));
    let tiny_quotient = ir!(l, (sle gap { 1u32.wrapping_sub(bias) }));
    let huge_denominator = ir!(l, (ule { 2 * bias - 1 } below));
    let tiny_numerator = if format == Format::DOUBLE { 53 } else { 23 };
    let tiny_operand = ir!(l, (or (ieq below 0) (ule above tiny_numerator)));

    let for_tiny_quotient =
        ir!(l, (select huge_denominator (select is_denominator down 0) (select is_denominator 0 up)));
    let for_both = ir!(l, (select huge_denominator down (select tiny_operand up 0)));
    let power =
        ir!(l, (select huge_quotient (select is_denominator up 0) (select tiny_quotient for_tiny_quotient for_both)));

    let (zero, nan) = (l.like(value, 0), l.like(value, format.sign() | format.infinity() | format.quiet()));
    let has_zero = ir!(l, (or (fcmp EQ denominator zero) (fcmp EQ numerator zero)));
    let result = ir!(l, (select has_zero nan (ldexp value power)));
    let one_sided = ir!(l, (and (or huge_quotient tiny_quotient) (not has_zero)));
    l.finish(inst, result);
    l.set_outcome(inst.dst[1], one_sided);
}

/// The last step of a division. Where VCC is set, the quotient is scaled back: up if it is large, else down.
pub fn scaled_fma(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let sources @ [_, _, estimate] = l.sources(inst);
    let (format, was_scaled) = (l.format_of(estimate), l.mask_operand(inst, inst.src[3]));
    let (up, exponent) = (scale_of(format), l.exponent(estimate));
    let power = ir!(l, (select was_scaled (select (ult exponent { format.bias() }) { up.wrapping_neg() } up) 0));
    let quotient = l.rounded(&Lowering::Plain(Op::FMA), inst.dst[0].ty, sources);
    let result = l.ldexp(quotient, power);
    l.finish(inst, result);
}

/// Gives a quotient its sign, and the right value where an operand is zero, infinite or NaN.
pub fn fix_up(l: &mut Lowerer, [quotient, denominator, numerator]: Sources) -> Value {
    let format = l.format_of(quotient);
    let [zero, infinity, quiet, nan] =
        [0, format.infinity(), format.quiet(), format.sign() | format.infinity() | format.quiet()]
            .map(|bits| l.like(quotient, bits));
    let signs = l.xor(denominator, numerator);
    let sign = l.masked(signs, format.sign());
    let (below, above) = (l.exponent(denominator), l.exponent(numerator));
    let underflows = ir!(l, (slt (isub above below) { (format.bias() + format.fraction).wrapping_neg() }));
    let is_infinite = ir!(l, (or (fcmp EQ denominator zero) (fcmp EQ (fabs numerator) infinity)));
    let is_zero = ir!(l, (or (fcmp EQ numerator zero) (fcmp EQ (fabs denominator) infinity)));

    // An iteration that overflowed leaves a NaN, whose bits are above those of infinity.
    let magnitude = l.masked(quotient, format.sign() - 1);
    let magnitude =
        ir!(l, (select is_infinite infinity (select (or is_zero underflows) zero (umin magnitude infinity))));
    let result = ir!(l, (select (and is_infinite is_zero) nan (or magnitude sign)));
    let result = ir!(l, (select (fcmp UNORDERED denominator denominator) (or denominator quiet) result));
    ir!(l, (select (fcmp UNORDERED numerator numerator) (or numerator quiet) result))
}

/// 53 bits of 2 / pi: the segment that the second source names, counted from those that matter for the first.
pub fn two_over_pi(l: &mut Lowerer, [a, segment, _]: Sources) -> Value {
    let exponent = l.exponent(a);
    let skipped = ir!(l, (iadd (imul (and segment 31) 53) (isub (umax exponent 1077) 1077)));
    let first = ir!(l, (lshr skipped 5));
    let mut window = [l.u32(0); 3];
    for index in 0..TWO_OVER_PI.len() {
        let is_first = ir!(l, (ieq first { index as u32 }));
        for (word, &bits) in window.iter_mut().zip(&TWO_OVER_PI[index..]) {
            *word = ir!(l, (select is_first bits { *word }));
        }
    }
    let [high, low] =
        [0, 1].map(|at| ir!(l, (or (shl { window[at] } skipped) (lshr (lshr { window[at + 1] } 1) (not skipped)))));
    let bits = ir!(l, (fadd (ldexp (u32_to_f64 high) 21) (u32_to_f64 (lshr low 11))));
    let power = ir!(l, (isub (select (ult exponent 1968) 0 128) (iadd skipped 53)));
    l.ldexp(bits, power)
}
