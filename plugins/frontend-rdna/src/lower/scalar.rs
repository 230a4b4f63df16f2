//! The scalar unit: its operands, SCC, and the instructions that only it has.

use hotshade_plugin_api::ir::{Builder, Op, Predicate, Value};

use super::integer::Sum;
use super::lazy::{Holds, Slot};
use super::{Logic, Lowerer, Lowering, Recipe, Sources};
use crate::isa::{Instruction, Modifiers, Operand, Type, code};

impl Lowerer<'_> {
    fn scalar_sources(&mut self, inst: &Instruction) -> Sources {
        let first = self.read(inst, inst.src[0]);
        let second = if inst.src[1].is_some() { self.read(inst, inst.src[1]) } else { first };
        [first, second, second]
    }

    pub(super) fn scalar_arithmetic(&mut self, inst: &Instruction) {
        self.modifiers = Modifiers::default();
        let sources = self.scalar_sources(inst);
        // Compilers make constants this way, to save a literal.
        if self.known(sources[0]).is_some() && self.known(sources[1]).is_some() {
            self.compute_constants(true);
        }
        let result = self.compute(&inst.row.lowering, sources);
        if inst.dst[0].ty == Type::Scc {
            return self.set_scc(Slot::of(result));
        }
        let wide = inst.dst[0].count == 2;
        let words = self.split(result, wide);
        self.set_pair(inst.dst[0], words);
        if inst.dst[1].is_some() {
            self.set_scc_not_zero(words, wide);
        }
    }

    fn write_with_flag(&mut self, inst: &Instruction, flag: Recipe, arguments: [Value; 4]) {
        self.write(inst.dst[0], arguments[2]);
        let flag = self.deferred_mask(flag, arguments, None);
        self.set_scc(flag);
    }

    pub(super) fn scalar_with_flag(&mut self, inst: &Instruction, op: Op, flag: Recipe) {
        let [a, b, _] = self.scalar_sources(inst);
        let result = self.apply(op, &[a, b]);
        self.write_with_flag(inst, flag, [a, b, result, result]);
    }

    pub(super) fn scalar_carry(&mut self, inst: &Instruction, sum: Sum) {
        let [a, b, _] = self.scalar_sources(inst);
        let carry = if inst.src[2].is_some() { self.scc() } else { self.mask(false) };
        let (flag, arguments) = self.sum_with_carry(sum, a, b, carry);
        self.write_with_flag(inst, flag, arguments);
    }

    pub(super) fn scalar_compare(&mut self, inst: &Instruction) {
        let operands = [self.pair(inst, inst.src[0]), self.pair(inst, inst.src[1])];
        let wide = inst.src[0].count == 2;
        let flag = match inst.row.lowering {
            Lowering::Signed(test @ (Predicate::EQ | Predicate::LG))
            | Lowering::Unsigned(test @ (Predicate::EQ | Predicate::LG))
                if self.form_of(operands, wide) == Holds::Mask =>
            {
                let [a, b] = operands.map(|operand| self.lanes(operand));
                let differing = self.combine_masks(Logic::Xor, a, b);
                if test == Predicate::LG { self.any(differing) } else { ir!(self, (not (any differing))) }
            }
            lowering => {
                let [a, b] = operands.map(|operand| self.join(operand, wide));
                self.compare(lowering, a, b)
            }
        };
        self.set_scc(Slot::of(flag));
    }
}

pub fn copy(l: &mut Lowerer, inst: &Instruction) {
    let words = l.pair(inst, inst.src[0]);
    l.set_pair(inst.dst[0], words);
}

pub fn choose(l: &mut Lowerer, inst: &Instruction) {
    l.scalar_choice(inst);
}

/// Flags, from two sources and their result.
pub fn add_overflows(b: &mut Builder, [x, y, sum, _]: [Value; 4]) -> Value {
    ir!(b, (slt (and (xor x sum) (xor y sum)) 0))
}

pub fn sub_overflows(b: &mut Builder, [x, y, difference, _]: [Value; 4]) -> Value {
    ir!(b, (slt (and (xor x y) (xor x difference)) 0))
}

/// A minimum or maximum sets SCC if the first source wins outright.
pub fn first_wins(b: &mut Builder, [_, second, result, _]: [Value; 4]) -> Value {
    b.ine(result, second)
}

pub fn shift_add<const SHIFT: u32>(l: &mut Lowerer, inst: &Instruction) {
    let [a, b, _] = l.scalar_sources(inst);
    let sum = ir!(l, (iadd (shl a SHIFT) b));
    let carries: Recipe = |b, [x, y, sum, _]| ir!(b, (or (ine (lshr x { 32 - SHIFT }) 0) (ult sum y)));
    l.write_with_flag(inst, carries, [a, b, sum, sum]);
}

pub fn absolute(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    ir!(l, (smax a (isub 0 a)))
}

pub fn absolute_difference(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    let difference = l.isub(a, b);
    absolute(l, [difference; 3])
}

/// The field whose offset and width the second source packs. Unlike the vector unit's, it may span the whole value.
pub fn field<const SIGNED: bool>(l: &mut Lowerer, [a, packed, _]: Sources) -> Value {
    let (shift, extract) = if SIGNED { (Op::ASHR, Op::SBFE) } else { (Op::LSHR, Op::UBFE) };
    let size = if l.is_wide(a) { 64 } else { 32 };
    if let Some(packed) = l.known(packed).filter(|packed| size == 32 && packed >> 16 & 0x7f < 32) {
        let (offset, width) = (l.u32(packed as u32 & 31), l.u32(packed as u32 >> 16 & 31));
        return l.apply(extract, &[a, offset, width]);
    }
    let width = ir!(l, (umin (ubfe packed 16 7) size));
    let spare = ir!(l, (isub size width));
    let shifted = l.apply(shift, &[a, packed]);
    let at_top = l.shl(shifted, spare);
    let (field, zero) = (l.apply(shift, &[at_top, spare]), l.like(a, 0));
    ir!(l, (select (ieq width 0) zero field))
}

pub fn wide_field_mask(l: &mut Lowerer, [width, offset, _]: Sources) -> Value {
    let one = l.u64(1);
    ir!(l, (shl (isub (shl one width) one) offset))
}

pub fn pack_halves<const FIRST_HIGH: bool, const SECOND_HIGH: bool>(l: &mut Lowerer, [a, b, _]: Sources) -> Value {
    let low = if FIRST_HIGH { ir!(l, (lshr a 16)) } else { ir!(l, (and a 0xffff)) };
    if SECOND_HIGH { ir!(l, (or (and b 0xffff_0000) low)) } else { ir!(l, (or (shl b 16) low)) }
}

pub fn sign_extend<const BITS: u32>(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    ir!(l, (sbfe a 0 BITS))
}

pub fn set_bit<const SET: bool>(l: &mut Lowerer, [position, old, _]: Sources) -> Value {
    let one = l.like(old, 1);
    let bit = l.shl(one, position);
    if SET { l.or(old, bit) } else { ir!(l, (and old (not bit))) }
}

pub fn test_bit<const SET: bool>(l: &mut Lowerer, [a, position, _]: Sources) -> Value {
    let (one, wanted) = (l.like(a, 1), l.like(a, SET.into()));
    ir!(l, (ieq (and (lshr a position) one) wanted))
}

/// Bit 0 of each group of four says whether the group has any bit set.
fn any_of_four(l: &mut Lowerer, a: Value) -> Value {
    let (pairs, firsts) = (ir!(l, (or a (lshr a 1))), l.like(a, 0x1111_1111_1111_1111));
    ir!(l, (and (or pairs (lshr pairs 2)) firsts))
}

pub fn whole_quads(l: &mut Lowerer, inst: &Instruction) {
    let (mut words, wide) = (l.pair(inst, inst.src[0]), inst.dst[0].count == 2);
    let is_all_or_nothing =
        |slot: &Slot| slot.value().is_some_and(|value| l.known(value).is_some()) && l.holds(*slot) != Holds::Bits;
    if l.launch.is_pixel() && l.form_of([words; 2], wide) == Holds::Mask {
        let mask = l.lanes(words);
        l.crew.has_whole_quads = true;
        let quads = if l.known(mask) == Some(1) { l.mask(true) } else { l.builder.whole_quads(mask) };
        words = Slot::of(quads).halves();
    } else if !words.iter().all(is_all_or_nothing) {
        let bits = l.join(words, wide);
        let firsts = any_of_four(l, bits);
        let quads = ir!(l, (isub (shl firsts 4) firsts));
        words = l.split(quads, wide);
    }
    l.set_pair(inst.dst[0], words);
    l.set_scc_not_zero(words, wide);
}

pub fn quad_mask(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let mut bits = any_of_four(l, a);
    let steps = [(3, 0x0303_0303_0303_0303), (6, 0x000f_000f_000f_000f), (12, 0xff_0000_00ff), (24, 0xffff)];
    for (shift, kept) in steps {
        let kept = l.like(a, kept);
        bits = ir!(l, (and (or bits (lshr bits shift)) kept));
    }
    bits
}

pub fn double_bits(l: &mut Lowerer, [a, ..]: Sources) -> Value {
    let mut halves = [ir!(l, (and a 0xffff)), ir!(l, (lshr a 16))];
    for (shift, kept) in [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)] {
        halves = halves.map(|bits| ir!(l, (and (or bits (shl bits shift)) kept)));
    }
    let [low, high] = halves;
    ir!(l, (pack (imul low 3) (imul high 3)))
}

/// Moves with M0 added to the source's number, the destination's, or both. `SPLIT` takes each from its half of M0.
pub fn move_relative<const SOURCE: bool, const DESTINATION: bool, const SPLIT: bool>(
    l: &mut Lowerer,
    inst: &Instruction,
) {
    let [from, to] = l.relative_offsets(SPLIT);
    let (source, destination) = (inst.src[0], inst.dst[0]);
    let mut words = l.pair(inst, source);
    // Registers past the last SGPR read as s0, and are not written.
    let candidates = |first: Operand| (first.code..=code::VCC - u16::from(first.count)).zip(0..);
    if SOURCE {
        if !source.is_sgpr() {
            l.refuse("its source is not a register");
        }
        words = l.pair(inst, Operand { code: 0, ..source });
        for (code, offset) in candidates(source) {
            let (Some(hit), other) = (l.equals(from, offset), l.pair(inst, Operand { code, ..source })) else {
                continue;
            };
            words = [0, 1].map(|at| l.choose_slot(hit, other[at], words[at]));
        }
    }
    if !DESTINATION {
        return l.set_pair(destination, words);
    }
    for (code, offset) in candidates(destination) {
        let (Some(hit), target) = (l.equals(to, offset), Operand { code, ..destination }) else { continue };
        let old = l.pair(inst, target);
        let new = [0, 1].map(|at| l.choose_slot(hit, words[at], old[at]));
        l.set_pair(target, new);
    }
}

impl Lowerer<'_> {
    /// What M0 adds to a source's and to a destination's number.
    pub(super) fn relative_offsets(&mut self, split: bool) -> [Value; 2] {
        let m0 = self.m0();
        match self.known(m0) {
            _ if !split => [m0; 2],
            Some(bits) => [0, 16].map(|low| self.u32(bits as u32 >> low & 0x3ff)),
            None => [0, 16].map(|low| ir!(self, (ubfe m0 low 10))),
        }
    }

    /// The flag that says whether a value is a number, or `None` if it never is.
    pub(super) fn equals(&mut self, value: Value, number: u32) -> Option<Value> {
        match self.known(value) {
            Some(bits) => (bits == number.into()).then(|| self.mask(true)),
            None => Some(ir!(self, (ieq value number))),
        }
    }

    fn choose_slot(&mut self, flag: Value, on: Slot, off: Slot) -> Slot {
        if self.known(flag) == Some(1) {
            return on;
        }
        let (on, off) = (self.bits(on), self.bits(off));
        Slot::of(self.select(flag, on, off))
    }
}
