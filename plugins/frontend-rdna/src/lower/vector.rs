//! The vector unit's operands: selections, input and output modifiers, 16-bit and packed forms, and float modes.
//!
//! 16-bit arithmetic is done in 32 bits, so one function serves an opcode's 16-bit, packed and 32-bit forms.

use hotshade_plugin_api::ir::{FloatMode, Op, Value};

use super::format::Format;
use super::integer::Sum;
use super::lazy::Slot;
use super::registers::vgpr_position;
use super::{Lowerer, Lowering, Recipe, Sources};
use crate::isa::{Form, Instruction, Modifiers, Operand, Select, Type, Unused, code};
use crate::launch::Mode;

fn has(set: u8, index: usize) -> bool {
    set >> index & 1 == 1
}

/// Outside IEEE mode, a 16-bit sum or product gives its first NaN operand as it is, even a signalling one.
fn passes_nans_on(lowering: &Lowering) -> bool {
    matches!(lowering, Lowering::Plain(Op::FADD | Op::FSUB | Op::FMUL | Op::FMA) | Lowering::Reversed(Op::FSUB))
}

/// Sources.
impl Lowerer<'_> {
    /// Sets up the modifiers, the lanes that are written and the float mode.
    #[inline]
    pub(super) fn begin(&mut self, inst: &Instruction) {
        self.modifiers = inst.modifiers();
        self.written_lanes = self.exec();
        let (source, destination) = (inst.src[0].ty, inst.dst[0].ty);
        if source.is_float() || destination.is_float() {
            if self.state.mode.is_none() {
                self.refuse("the float mode here is not a constant");
            }
            let mode = self.mode();
            let single = source == Type::F32 || destination == Type::F32 || source == Type::Mix;
            let computes_in_own_format = single || source == Type::F64 || destination == Type::F64;
            let flush = computes_in_own_format && mode.flushes_inputs(single) && mode.flushes_results(single);
            self.set_float_mode(FloatMode { flush, ieee: mode.ieee() });
            let orders = matches!(inst.row.lowering, Lowering::Plain(Op::FMIN | Op::FMAX) | Lowering::Chain(..));
            self.keeps_signalling = self.exact && if mode.ieee() { orders } else { passes_nans_on(&inst.row.lowering) };
        }
    }

    #[inline]
    pub(super) fn mode(&self) -> Mode {
        self.state.mode.unwrap_or(self.launch.mode)
    }

    /// A source's bits, after DPP and SDWA.
    #[inline]
    fn selected(&mut self, inst: &Instruction, index: usize) -> Value {
        let operand = inst.src[index];
        match inst.form {
            Form::Plain | Form::Vop3 => self.read(inst, operand),
            _ if operand.count > 1 => {
                self.refuse("SDWA and DPP do not take 64-bit operands");
                self.u64(0)
            }
            Form::Dpp | Form::Dpp8 if index == 0 => self.moved_between_lanes(inst),
            Form::Sdwa if index < 2 && inst.sdwa_source(index) != Select::WHOLE => {
                let (word, Select { offset, width }) = (self.read(inst, operand), inst.sdwa_source(index));
                match has(self.modifiers.sign_extend, index) {
                    true => ir!(self, (sbfe word offset width)),
                    false => ir!(self, (ubfe word offset width)),
                }
            }
            _ => self.read(inst, operand),
        }
    }

    #[inline]
    pub(super) fn signed(&mut self, mut value: Value, absolute: bool, negate: bool) -> Value {
        if absolute {
            value = self.shared_value(Op::FABS, [value]);
        }
        if negate { self.shared_value(Op::FNEG, [value]) } else { value }
    }

    /// A source's bits with `abs` and `neg` applied, but with no conversion or flushing.
    pub(super) fn float_bits(&mut self, inst: &Instruction, index: usize) -> Value {
        let (value, Modifiers { absolute, negate, op_sel, .. }) = (self.selected(inst, index), self.modifiers);
        if inst.src[index].ty != Type::F16 {
            return self.signed(value, has(absolute, index), has(negate, index));
        }
        let half = self.half_of(value, has(op_sel, index));
        let (kept, flipped) = (0xffff >> u32::from(has(absolute, index)), u32::from(has(negate, index)) << 15);
        ir!(self, (xor (and half kept) flipped))
    }

    /// One half of a word, as 32 bits.
    pub(super) fn widened(&mut self, word: Value, high: bool, ty: Type) -> Value {
        let half = self.half_of(word, high);
        match ty {
            Type::U16 | Type::PkU16 => ir!(self, (and half 0xffff)),
            Type::I16 | Type::PkI16 => ir!(self, (sbfe half 0 16)),
            _ => {
                let flushes = self.exact && self.mode().flushes_inputs(false);
                let half = if flushes { self.flushed(half, Format::HALF) } else { half };
                let single = self.f16_to_f32(half);
                if !self.keeps_signalling {
                    return single;
                }
                let is_signalling = ir!(self, (ult (isub (and half 0x7fff) 0x7c01) 0x1ff));
                ir!(self, (select is_signalling (and single { !(1 << 22) }) single))
            }
        }
    }

    #[inline]
    pub(super) fn source(&mut self, inst: &Instruction, index: usize) -> Value {
        let (mut value, ty) = (self.selected(inst, index), inst.src[index].ty);
        let Modifiers { absolute, negate, op_sel, .. } = self.modifiers;
        match ty {
            Type::F32 | Type::F64 => {
                if self.exact && !self.float_mode().flush && self.mode().flushes_inputs(ty == Type::F32) {
                    value = self.flushed(value, self.format_of(value));
                }
            }
            Type::F16 => value = self.widened(value, has(op_sel, index), ty),
            Type::U16 | Type::I16 => return self.widened(value, has(op_sel, index), ty),
            _ => return value,
        }
        self.signed(value, has(absolute, index), has(negate, index))
    }

    #[inline]
    pub(super) fn sources(&mut self, inst: &Instruction) -> Sources {
        let mut sources = [self.written_lanes; 3];
        for (index, source) in sources.iter_mut().enumerate().take(inst.row.reads.len()) {
            *source = self.source(inst, index);
        }
        sources
    }

    /// The source for the low or the high half of a packed result.
    pub(super) fn packed_source(&mut self, inst: &Instruction, index: usize, word: Value, high: bool) -> Value {
        let Modifiers { op_sel, op_sel_high, negate, negate_high, .. } = self.modifiers;
        let (takes_high, negate) = if high { (op_sel_high, negate_high) } else { (op_sel, negate) };
        let (ty, takes_high, negate) = (inst.src[index].ty, has(takes_high, index), has(negate, index));
        if ty == Type::PkF16 {
            let value = self.widened(word, takes_high, ty);
            return self.signed(value, false, negate);
        }
        // Negation flips the top bit of an integer too.
        let word = ir!(self, (xor word { 0x8000_8000 * u32::from(negate) }));
        self.widened(word, takes_high, ty)
    }

    pub(super) fn source_words(&mut self, inst: &Instruction) -> Sources {
        let mut words = [self.written_lanes; 3];
        for (index, word) in words.iter_mut().enumerate().take(inst.row.reads.len()) {
            *word = self.selected(inst, index);
        }
        words
    }
}

/// Results.
impl Lowerer<'_> {
    /// Applies the output modifier and the clamp to an f32 or f64.
    #[inline]
    fn modified(&mut self, mut value: Value, single: bool) -> Value {
        let (Modifiers { scale, clamp, .. }, mode) = (self.modifiers, self.mode());
        // The hardware ignores the output modifier in IEEE mode, and where denormal results are kept.
        if scale != 0 && !mode.ieee() && mode.flushes_results(single) {
            if self.exact {
                let zero = self.like(value, 0);
                value = self.fadd(value, zero);
            }
            let factor = self.float_like(value, [1.0, 2.0, 4.0, 0.5][usize::from(scale)]);
            value = self.fmul(value, factor);
        }
        if clamp { self.clamped(value) } else { value }
    }

    pub(super) fn clamped(&mut self, value: Value) -> Value {
        let clamped = self.saturate(value);
        if self.mode().clamps_nan() { clamped } else { ir!(self, (select (fcmp UNORDERED value value) value clamped)) }
    }

    /// The bits of a result of any type, after its modifiers. A 16-bit one is zero-extended.
    #[inline]
    pub(super) fn narrowed(&mut self, value: Value, ty: Type) -> Value {
        match ty {
            Type::F32 | Type::F64 => {
                let value = self.modified(value, ty == Type::F32);
                let flushes = self.exact && !self.float_mode().flush && self.mode().flushes_results(ty == Type::F32);
                if flushes { self.flushed(value, self.format_of(value)) } else { value }
            }
            Type::F16 | Type::PkF16 => {
                let value = self.modified(value, false);
                self.rounded_to_half(value)
            }
            Type::U16 | Type::PkU16 if self.modifiers.clamp => ir!(self, (umin value 0xffff)),
            Type::I16 | Type::PkI16 if self.modifiers.clamp => {
                ir!(self, (and (smax (smin value 0x7fff) 0xffff_8000) 0xffff))
            }
            Type::U16 | Type::PkU16 | Type::I16 | Type::PkI16 => ir!(self, (and value 0xffff)),
            _ => value,
        }
    }

    /// [`narrowed`](Self::narrowed), for the result of arithmetic on these sources.
    #[inline]
    fn narrowed_from(&mut self, inst: &Instruction, result: Value, sources: Sources) -> Value {
        let (ty, narrow) = (inst.dst[0].ty, self.narrowed(result, inst.dst[0].ty));
        if !(matches!(ty, Type::F16 | Type::PkF16) && self.keeps_signalling && !self.mode().ieee()) {
            return narrow;
        }
        let mut sources = sources;
        if matches!(inst.row.lowering, Lowering::Reversed(_)) {
            sources.swap(0, 1);
        }
        let signals = sources[..inst.row.reads.len()].iter().rfold(
            self.mask(false),
            |later, &source| ir!(self, (select (fcmp UNORDERED source source) (ieq (and source { 1 << 22 }) 0) later)),
        );
        ir!(self, (select (and signals (ult 0x7e00 (and narrow 0x7fff))) (and narrow 0xfdff) narrow))
    }

    /// Applies the output modifiers, and writes the destination or the part of it that is selected.
    #[inline]
    pub(super) fn finish(&mut self, inst: &Instruction, value: Value) {
        let value = self.narrowed(value, inst.dst[0].ty);
        self.place_result(inst, value, has(self.modifiers.op_sel, 3));
    }

    #[inline]
    fn place_result(&mut self, inst: &Instruction, mut value: Value, high: bool) {
        let destination = inst.dst[0];
        if inst.form == Form::Sdwa {
            value = self.sdwa_result(inst, value, |l| l.vgpr(destination.code));
        } else if destination.ty.is_16_bit() {
            let old = self.vgpr(destination.code);
            value = self.with_half(old, value, high);
        }
        self.write(destination, value);
    }

    fn sdwa_result(&mut self, inst: &Instruction, value: Value, old: impl FnOnce(&mut Self) -> Value) -> Value {
        let (Select { offset, width }, unused) = inst.sdwa_destination();
        if inst.dst[0].count > 1 {
            self.refuse("SDWA does not take 64-bit operands");
        }
        if width == 32 || self.fault.is_some() {
            return value;
        }
        let field = (1 << width) - 1;
        match unused {
            Unused::Pad => ir!(self, (shl (and value field) offset)),
            Unused::SignExtend => ir!(self, (shl (sbfe value 0 width) offset)),
            Unused::Preserve => {
                let old = old(self);
                match (offset, width) {
                    (0 | 16, 16) => {
                        let half = ir!(self, (and value field));
                        self.with_half(old, half, offset == 16)
                    }
                    _ => ir!(self, (or (shl (and value field) offset) (and old { !(field << offset) }))),
                }
            }
        }
    }

    #[inline]
    pub(super) fn vector_arithmetic(&mut self, inst: &Instruction) {
        self.begin(inst);
        let ty = inst.dst[0].ty;
        if !ty.is_packed() {
            let sources = self.sources(inst);
            let result = self.rounded(&inst.row.lowering, ty, sources);
            let result = self.narrowed_from(inst, result, sources);
            return self.place_result(inst, result, has(self.modifiers.op_sel, 3));
        }
        let words = self.source_words(inst);
        let [low, high] = [false, true].map(|high| {
            let mut sources = words;
            for (index, source) in sources.iter_mut().enumerate().take(inst.row.reads.len()) {
                *source = self.packed_source(inst, index, *source, high);
            }
            let result = self.rounded(&inst.row.lowering, ty, sources);
            self.narrowed_from(inst, result, sources)
        });
        let result = ir!(self, (or (shl high 16) low));
        self.place_result(inst, result, false);
    }

    pub(super) fn set_carry(&mut self, inst: &Instruction, carries: Recipe, arguments: [Value; 4]) {
        let mask = self.deferred_mask(carries, arguments, Some(self.written_lanes));
        self.set_pair(inst.dst[1], mask.halves());
    }

    pub(super) fn vector_carry(&mut self, inst: &Instruction, sum: Sum) {
        self.begin(inst);
        let (a, b) = (self.source(inst, 0), self.source(inst, 1));
        let carry = if inst.src[2].is_some() { self.mask_operand(inst, inst.src[2]) } else { self.mask(false) };
        let (carries, arguments) = self.sum_with_carry(sum, a, b, carry);
        let mut result = arguments[2];
        if self.modifiers.clamp {
            let carried = carries(self, arguments);
            result = ir!(self, (select carried { if sum == Sum::Add { u32::MAX } else { 0 } } result));
        }
        self.finish(inst, result);
        self.set_carry(inst, carries, arguments);
    }

    /// Writes a comparison's result, which is clear in the lanes that take no part.
    pub(super) fn set_outcome(&mut self, destination: Operand, outcome: Value) {
        let mask = self.builder.and(outcome, self.written_lanes);
        self.set_mask(destination, mask);
    }

    pub(super) fn vector_compare(&mut self, inst: &Instruction) {
        self.begin(inst);
        let (a, b) = (self.source(inst, 0), self.source(inst, 1));
        let mut outcome = self.compare(inst.row.lowering, a, b);
        if self.launch.is_ngg() && self.function().may_have(Op::LANE_ID) {
            outcome = self.settled(outcome);
        }
        self.set_outcome(inst.dst[0], outcome);
    }
}

pub fn copy(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let value = l.float_bits(inst, 0);
    l.finish(inst, value);
}

pub fn choose(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let (off, on, mask) = (l.float_bits(inst, 0), l.float_bits(inst, 1), l.mask_operand(inst, inst.src[2]));
    l.crew.note_test(mask);
    let value = l.select(mask, on, off);
    l.finish(inst, value);
}

/// A fused multiply-add whose sources are each an f32 or either half of a register.
pub fn mixed_fma<const HIGH: bool>(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let Modifiers { op_sel, op_sel_high: is_half, negate, negate_high: absolute, .. } = l.modifiers;
    let sources = [0, 1, 2].map(|index| {
        let ty = if has(is_half, index) { Type::F16 } else { Type::F32 };
        let word = l.read(inst, Operand { ty, ..inst.src[index] });
        let value = if ty == Type::F16 { l.widened(word, has(op_sel, index), ty) } else { word };
        l.signed(value, has(absolute, index), has(negate, index))
    });
    let result = l.rounded(&Lowering::Plain(Op::FMA), Type::F32, sources);
    let result = l.narrowed(result, inst.dst[0].ty);
    l.place_result(inst, result, HIGH);
}

pub fn swap(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    if inst.form != Form::Plain || !inst.src[0].is_vgpr() {
        return l.refuse("it takes two plain VGPRs");
    }
    let (first, second) = (inst.dst[0].code, inst.src[0].code);
    let is_relative = inst.src[1].ty == Type::M0;
    let [from, to] = if is_relative { l.relative_offsets(true) } else { [l.u32(0); 2] };
    let (a, b) = (l.read_relative(first, to, Lowerer::vgpr), l.read_relative(second, from, Lowerer::vgpr));
    l.write_relative(first, to, b);
    l.write_relative(second, from, a);
}

/// As [`scalar::move_relative`](super::scalar::move_relative).
pub fn move_relative<const SOURCE: bool, const DESTINATION: bool, const SPLIT: bool>(
    l: &mut Lowerer,
    inst: &Instruction,
) {
    l.begin(inst);
    if SOURCE && !inst.src[0].is_vgpr() {
        return l.refuse("its source is not a VGPR");
    }
    let [from, to] = l.relative_offsets(SPLIT);
    let mut value = match inst.form {
        _ if !SOURCE => l.selected(inst, 0),
        Form::Plain | Form::Vop3 => l.read_relative(inst.src[0].code, from, Lowerer::vgpr),
        _ => {
            // SDWA and DPP read the register that the instruction names, so the chosen one stands in for it.
            let chosen = l.read_relative(inst.src[0].code, from, Lowerer::whole_vgpr);
            let position = vgpr_position(inst.src[0].code);
            let own = std::mem::replace(&mut l.state.slots[position], Slot::of(chosen));
            let value = l.selected(inst, 0);
            l.state.slots[position] = own;
            value
        }
    };
    if !DESTINATION {
        return l.place_result(inst, value, false);
    }
    if inst.form == Form::Sdwa {
        value = l.sdwa_result(inst, value, |l| l.read_relative(inst.dst[0].code, to, Lowerer::vgpr));
    }
    l.write_relative(inst.dst[0].code, to, value);
}

/// VGPRs that are chosen at run time. One past the wave's last reads as v0, and is not written.
impl Lowerer<'_> {
    fn candidates(&self, first: u16) -> impl Iterator<Item = (u16, u32)> + use<> {
        (first..(code::VGPR + self.launch.vgprs).max(first + 1)).zip(0..)
    }

    fn whole_vgpr(&mut self, number: u16) -> Value {
        let slot = self.vgpr_slot(number);
        self.bits(slot)
    }

    fn read_relative(&mut self, first: u16, offset: Value, read: fn(&mut Self, u16) -> Value) -> Value {
        let mut value = read(self, code::VGPR);
        for (number, wanted) in self.candidates(first) {
            let Some(hit) = self.equals(offset, wanted) else { continue };
            let candidate = read(self, number);
            value = self.select(hit, candidate, value);
        }
        value
    }

    fn write_relative(&mut self, first: u16, offset: Value, value: Value) {
        for (number, wanted) in self.candidates(first) {
            let Some(hit) = self.equals(offset, wanted) else { continue };
            let old = if self.known(hit).is_some() { value } else { self.vgpr(number) };
            let new = self.select(hit, value, old);
            self.set_vgpr(number, new);
        }
    }
}
