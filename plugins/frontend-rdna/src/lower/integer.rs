//! Integer arithmetic that takes more than one IR op. Sums honour the instruction's clamp.

use hotshade_plugin_api::ir::{Builder, Op, Predicate, Value};

use super::{Lowerer, Lowering, Recipe, Sources};
use crate::isa::Instruction;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sum {
    Add,
    Sub,
    /// The second source less the first.
    SubReversed,
}

/// Whether `a` is less than `b`, or equal to it as well where the carry is set.
fn less_with_carry(builder: &mut Builder, a: Value, b: Value, carry: Value) -> Value {
    match builder.function().as_constant(carry) {
        Some(0) => builder.ult(a, b),
        _ => ir!(builder, (or (ult a b) (and carry (ieq a b)))),
    }
}

impl Lowerer<'_> {
    /// How to make the carry out, and what from: the two terms, the result and the carry in.
    pub(super) fn sum_with_carry(&mut self, sum: Sum, a: Value, b: Value, carry: Value) -> (Recipe, [Value; 4]) {
        let (a, b) = if sum == Sum::SubReversed { (b, a) } else { (a, b) };
        let (op, carries): (Op, Recipe) = match sum {
            Sum::Add => (Op::IADD, |builder, [a, _, result, carry]| less_with_carry(builder, result, a, carry)),
            _ => (Op::ISUB, |builder, [a, b, _, carry]| less_with_carry(builder, a, b, carry)),
        };
        let mut result = self.apply(op, &[a, b]);
        if self.known(carry) != Some(0) {
            let one = ir!(self, (select carry 1 0));
            result = self.apply(op, &[result, one]);
        }
        (carries, [a, b, result, carry])
    }

    pub(super) fn compare(&mut self, lowering: Lowering, a: Value, b: Value) -> Value {
        let (predicate, less, at_most) = match lowering {
            Lowering::Floats(Predicate::FALSE) => return self.mask(false),
            Lowering::Floats(Predicate::TRUE) => return self.mask(true),
            Lowering::Floats(predicate) => return self.fcmp(predicate, a, b),
            Lowering::Signed(predicate) => (predicate, Op::SLT, Op::SLE),
            Lowering::Unsigned(predicate) => (predicate, Op::ULT, Op::ULE),
            _ => return self.mask(false),
        };
        match predicate {
            Predicate::LT => self.apply(less, &[a, b]),
            Predicate::LE => self.apply(at_most, &[a, b]),
            Predicate::GT => self.apply(less, &[b, a]),
            Predicate::GE => self.apply(at_most, &[b, a]),
            Predicate::EQ => self.ieq(a, b),
            Predicate::LG => self.ine(a, b),
            _ => self.mask(predicate == Predicate::TRUE),
        }
    }

    fn extended<const SIGNED: bool>(&mut self, word: Value) -> Value {
        if SIGNED { ir!(self, (pack word (ashr word 31))) } else { ir!(self, (pack word 0)) }
    }

    fn wide_product<const SIGNED: bool>(&mut self, a: Value, b: Value) -> Value {
        let high = if SIGNED { self.smul_high(a, b) } else { self.umul_high(a, b) };
        ir!(self, (pack (imul a b) high))
    }

    /// The sum of products and one more term. With a clamp it is made in 64 bits, and saturates.
    fn sum_of_products<const SIGNED: bool>(&mut self, factors: &[(Value, Value)], term: Value) -> Value {
        if !self.modifiers.clamp {
            return factors.iter().fold(term, |sum, &(a, b)| match self.known(sum) {
                Some(0) => self.imul(a, b),
                _ => ir!(self, (iadd (imul a b) sum)),
            });
        }
        let sum = factors.iter().fold(self.extended::<SIGNED>(term), |sum, &(a, b)| {
            let product = self.wide_product::<SIGNED>(a, b);
            self.iadd(product, sum)
        });
        let (low, high) = (self.low(sum), self.high(sum));
        match SIGNED {
            true => ir!(self, (select (ieq high (ashr low 31)) low (xor (ashr high 31) 0x7fff_ffff))),
            false => ir!(self, (select (ieq high 0) low { u32::MAX })),
        }
    }

    fn part<const SIGNED: bool>(&mut self, word: Value, offset: u32, width: u32) -> Value {
        match self.known(word) {
            Some(bits) if SIGNED => self.u32((((bits as i32) << (32 - offset - width)) >> (32 - width)) as u32),
            Some(bits) => self.u32(bits as u32 >> offset & ((1 << width) - 1)),
            None if SIGNED => ir!(self, (sbfe word offset width)),
            None => ir!(self, (ubfe word offset width)),
        }
    }

    /// The position of the highest set bit of 32 or 64, or all ones.
    pub(super) fn highest_bit(&mut self, a: Value) -> Value {
        if !self.is_wide(a) {
            return self.find_msb(a);
        }
        ir!(self, (smax (or (find_msb (high a)) 32) (find_msb (low a))))
    }
}

pub fn add_unsigned(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    if l.modifiers.clamp { ir!(l, (iadd (umin a (not b)) b)) } else { l.iadd(a, b) }
}

pub fn sub_unsigned(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    if l.modifiers.clamp { ir!(l, (isub (umax a b) b)) } else { l.isub(a, b) }
}

pub fn sub_reversed(l: &mut Lowerer, [a, b, c]: Sources) -> Value {
    sub_unsigned(l, [b, a, c])
}

fn clamped_signed(l: &mut Lowerer, op: Op, overflows: Recipe, a: Value, b: Value) -> Value {
    let result = l.apply(op, &[a, b]);
    if !l.modifiers.clamp {
        return result;
    }
    let overflowed = overflows(l, [a, b, result, result]);
    ir!(l, (select overflowed (xor (ashr a 31) 0x7fff_ffff) result))
}

pub fn add_signed(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    clamped_signed(l, Op::IADD, super::scalar::add_overflows, a, b)
}

pub fn sub_signed(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    clamped_signed(l, Op::ISUB, super::scalar::sub_overflows, a, b)
}

pub fn mad<const SIGNED: bool>(l: &mut Lowerer, [a, b, c]: Sources) -> Value {
    l.sum_of_products::<SIGNED>(&[(a, b)], c)
}

pub fn mad24<const SIGNED: bool>(l: &mut Lowerer, [a, b, c]: Sources) -> Value {
    let [a, b] = [a, b].map(|factor| l.part::<SIGNED>(factor, 0, 24));
    mad::<SIGNED>(l, [a, b, c])
}

pub fn mul24<const SIGNED: bool>(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    let zero = l.u32(0);
    mad24::<SIGNED>(l, [a, b, zero])
}

pub fn mul24_high<const SIGNED: bool>(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    let [a, b] = [a, b].map(|factor| l.part::<SIGNED>(factor, 0, 24));
    if SIGNED { l.smul_high(a, b) } else { l.umul_high(a, b) }
}

/// 32 by 32 bits plus 64. The mask gets bit 64 of the sum.
pub fn mad64<const SIGNED: bool>(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let [a, b, term] = l.sources(inst);
    let product = l.wide_product::<SIGNED>(a, b);
    let sum = if l.known(term) == Some(0) { product } else { l.iadd(product, term) };
    let top_bit: Recipe = match SIGNED {
        true => |b, [product, term, sum, _]| ir!(b, (xor (ult sum term) (slt (xor (high product) (high term)) 0))),
        false => |b, [_, term, sum, _]| b.ult(sum, term),
    };
    let arguments = [product, term, sum, sum];
    let mut result = sum;
    if l.modifiers.clamp {
        let top = top_bit(l, arguments);
        let [least, most] = if SIGNED { [1 << 63, u64::MAX >> 1] } else { [u64::MAX; 2] }.map(|bits| l.u64(bits));
        let overflowed = if SIGNED { ir!(l, (xor top (slt (high sum) 0))) } else { top };
        result = ir!(l, (select overflowed (select top least most) sum));
    }
    l.finish(inst, result);
    l.set_carry(inst, top_bit, arguments);
}

/// A dot product of fields of `WIDTH` bits, plus the third source.
pub fn dot<const SIGNED: bool, const WIDTH: u32>(l: &mut Lowerer, [a, b, c]: Sources) -> Value {
    let mut factors = [(a, b); 8];
    let factors = &mut factors[..(32 / WIDTH) as usize];
    for (pair, offset) in factors.iter_mut().zip((0..).step_by(WIDTH as usize)) {
        *pair = (l.part::<SIGNED>(a, offset, WIDTH), l.part::<SIGNED>(b, offset, WIDTH));
    }
    l.sum_of_products::<SIGNED>(factors, c)
}

pub fn dot2<const SIGNED: bool>(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let [a, b, c] = l.source_words(inst);
    let factors = [false, true].map(|high| (l.packed_source(inst, 0, a, high), l.packed_source(inst, 1, b, high)));
    let sum = l.sum_of_products::<SIGNED>(&factors, c);
    l.write(inst.dst[0], sum);
}

pub fn median<const SIGNED: bool>(l: &mut Lowerer, [a, b, c]: Sources) -> Value {
    match SIGNED {
        true => ir!(l, (smax (smin a b) (smin (smax a b) c))),
        false => ir!(l, (umax (umin a b) (umin (umax a b) c))),
    }
}

pub fn shift_left16(l: &mut Lowerer, [count, a, _]: Sources) -> Value {
    ir!(l, (shl a (and count 15)))
}

/// The source has been extended as its type says, so one shift serves both.
pub fn shift_right16(l: &mut Lowerer, [count, a, _]: Sources) -> Value {
    ir!(l, (ashr a (and count 15)))
}

pub fn xnor(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    ir!(l, (not (xor a b)))
}

pub fn insert_bits(l: &mut Lowerer, [mask, on, off]: Sources) -> Value {
    ir!(l, (or (and mask on) (and (not mask) off)))
}

pub fn field_mask(l: &mut Lowerer, [width, offset, _]: Sources) -> Value {
    ir!(l, (shl (isub (shl 1 width) 1) offset))
}

pub fn align_bits(l: &mut Lowerer, [high, low, count]: Sources) -> Value {
    match l.known(count).map(|count| count as u32 & 31) {
        Some(0) => low,
        Some(count) => ir!(l, (or (lshr low count) (shl high { 32 - count }))),
        None => ir!(l, (or (lshr low count) (shl (shl high 1) (not count)))),
    }
}

pub fn align_bytes(l: &mut Lowerer, [high, low, count]: Sources) -> Value {
    let count = match l.known(count) {
        Some(count) => l.u32((count as u32) << 3),
        None => ir!(l, (shl count 3)),
    };
    align_bits(l, [high, low, count])
}

/// Each byte of the third source picks a byte of the other two, one of their four sign bits, 0 or 255.
pub fn permute_bytes(l: &mut Lowerer, [high, low, selectors]: Sources) -> Value {
    (0..4).fold(l.u32(0), |result, byte| {
        let selector = l.part::<false>(selectors, 8 * byte, 8);
        let picked = match l.known(selector).map(|selector| selector as u32) {
            Some(at @ 0..8) => l.part::<false>(if at < 4 { low } else { high }, at % 4 * 8, 8),
            Some(at @ 8..12) => ir!(l, (and (sbfe { if at < 10 { low } else { high } } { at % 2 * 16 + 15 } 1) 0xff)),
            Some(12) => return result,
            Some(_) => l.u32(0xff),
            None => {
                let whole = ir!(l, (ubfe (select (ult selector 4) low high) (shl selector 3) 8));
                let sign = ir!(l, (sbfe (select (ult selector 10) low high) (or (shl selector 4) 15) 1));
                let fill = ir!(l, (select (ult selector 12) (and sign 0xff) (select (ieq selector 12) 0 0xff)));
                ir!(l, (select (ult selector 8) whole fill))
            }
        };
        if byte == 0 { picked } else { ir!(l, (or result (shl picked { 8 * byte }))) }
    })
}

pub fn count_ones(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    if l.is_wide(a) { ir!(l, (iadd (popcount (low a)) (popcount (high a)))) } else { l.popcount(a) }
}

pub fn count_zeros(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let inverse = l.not(a);
    count_ones(l, [inverse; 3])
}

pub fn count_and_add(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    ir!(l, (iadd (popcount a) b))
}

pub fn first_one(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    if l.is_wide(a) { ir!(l, (umin (find_lsb (low a)) (or (find_lsb (high a)) 32))) } else { l.find_lsb(a) }
}

pub fn first_zero(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let inverse = l.not(a);
    first_one(l, [inverse; 3])
}

/// How many zeros lead, or all ones if there is nothing else.
pub fn leading_zeros(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let (position, top) = (l.highest_bit(a), if l.is_wide(a) { 63 } else { 31 });
    ir!(l, (or (xor position top) (ashr position 31)))
}

pub fn leading_sign_bits(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let differing = ir!(l, (xor a (ashr a 63)));
    leading_zeros(l, [differing; 3])
}

pub fn reverse64(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    ir!(l, (pack (bit_reverse (high a)) (bit_reverse (low a))))
}

/// The average of each pair of bytes, rounded up where bit 0 of the third source's byte is set.
pub fn average_bytes(l: &mut Lowerer, [a, b, c]: Sources) -> Value {
    let differing = l.xor(a, b);
    ir!(l, (iadd (iadd (and a b) (and (lshr differing 1) 0x7f7f_7f7f)) (and (and differing c) 0x0101_0101)))
}

/// The sum of the distances between fields. With `masked`, a field counts only if that of `b` is not zero.
fn distances(l: &mut Lowerer, a: Value, b: Value, width: u32, masked: bool) -> Value {
    (0..32 / width).fold(l.u32(0), |sum, field| {
        let [a, b] = [a, b].map(|word| if width == 32 { word } else { l.part::<false>(word, field * width, width) });
        let distance = ir!(l, (isub (umax a b) (umin a b)));
        let distance = if masked { ir!(l, (select (ieq b 0) 0 distance)) } else { distance };
        if field == 0 { distance } else { l.iadd(sum, distance) }
    })
}

pub fn sad<const WIDTH: u32, const MASKED: bool>(l: &mut Lowerer, [a, b, c]: Sources) -> Value {
    let sum = distances(l, a, b, WIDTH, MASKED);
    add_unsigned(l, [sum, c, c])
}

pub fn sad_high(l: &mut Lowerer, [a, b, c]: Sources) -> Value {
    let sum = distances(l, a, b, 8, false);
    let sum = ir!(l, (shl sum 16));
    add_unsigned(l, [sum, c, c])
}

/// Four sums of distances, over a window that slides along the first source, each with its own accumulator.
pub fn quad_sad<const MASKED: bool>(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let [window, reference, accumulators] = [inst.src[0], inst.src[1], inst.src[2]];
    let (low, high, reference) = (l.word(inst, window, 0), l.word(inst, window, 1), l.word(inst, reference, 0));
    let is_packed = accumulators.count == 2;
    let sums = [0, 1, 2, 3].map(|index: u16| {
        let shift = l.u32(8 * u32::from(index));
        let bytes = align_bits(l, [high, low, shift]);
        let sum = distances(l, bytes, reference, 8, MASKED);
        if !is_packed {
            let accumulator = l.word(inst, accumulators, index);
            return add_unsigned(l, [sum, accumulator, sum]);
        }
        let word = l.word(inst, accumulators, index / 2);
        let sum = ir!(l, (iadd sum (ubfe word { u32::from(index % 2) * 16 } 16)));
        l.narrowed(sum, crate::isa::Type::U16)
    });
    for word in 0..u16::from(inst.dst[0].count) {
        let at = usize::from(word);
        let value = if is_packed { ir!(l, (or (shl { sums[2 * at + 1] } 16) { sums[2 * at] })) } else { sums[at] };
        l.set_word(inst.dst[0], word, value);
    }
}

/// Two integers, each saturated to 16 bits.
pub fn pack_saturated<const SIGNED: bool>(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    let [low, high] = [a, b].map(|word| match SIGNED {
        true => ir!(l, (smax (smin word 0x7fff) 0xffff_8000)),
        false => ir!(l, (umin word 0xffff)),
    });
    ir!(l, (or (shl high 16) (and low 0xffff)))
}

/// Two signed halves, each saturated to an unsigned byte.
pub fn saturate_to_bytes(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let [low, high] = [0, 16].map(|offset| ir!(l, (smax (smin (sbfe a offset 16) 0xff) 0)));
    ir!(l, (or (shl high 8) low))
}
