//! The guest's registers: reading and writing operands, under EXEC where the hardware does.

use std::ops::Range;

use hotshade_plugin_api::ir::{Op, Value};

use super::Lowerer;
use super::lazy::{Formula, Holds, Pair, Slot};
use crate::isa::{Instruction, Operand, Type, code};
use crate::launch::Mode;

/// Positions in [`State::slots`]. SGPRs, VCC, M0 and EXEC come first, at their operand numbers.
pub const SCC: usize = 128;
/// The low word of the address of the latest computed jump.
pub const JUMP_TARGET: usize = 129;
/// The pixels that live, as the latest export with `vm` said.
pub const VALID: usize = 130;
pub const VGPRS: usize = 131;
/// The lanes of [`Trace::spill_lanes`](crate::flow::Trace::spill_lanes), each followed as if it were an SGPR.
pub const SPILLS: usize = VGPRS + 256;

const NO_SUCH_REGISTER: &str = "it names a register that does not exist";

/// Everything that passes from one block to the next.
#[derive(Clone, Default)]
pub struct State {
    pub slots: Vec<Slot>,
    /// `None` where it depends on the way that the wave came.
    pub mode: Option<Mode>,
}

pub const fn vgpr_position(number: u16) -> usize {
    VGPRS + (number - code::VGPR) as usize
}

/// The positions in [`State::slots`] of a VGPR's spilled lanes.
pub fn spill_positions(spill_lanes: &[(u16, u8)], vgpr: u16) -> Range<usize> {
    let below = |vgpr| SPILLS + spill_lanes.partition_point(|&(other, _)| other < vgpr);
    below(vgpr)..below(vgpr + 1)
}

pub fn spill_position(spill_lanes: &[(u16, u8)], vgpr: u16, lane: u8) -> Option<usize> {
    spill_lanes.binary_search(&(vgpr, lane)).ok().map(|index| SPILLS + index)
}

/// Scalar operands.
impl Lowerer<'_> {
    /// One word of an operand that is not a VGPR.
    #[inline(always)]
    pub(super) fn scalar(&mut self, inst: &Instruction, operand: Operand, word: u16) -> Slot {
        if operand.is_sgpr() && operand.code + word < code::ZERO {
            return self.state.slots[usize::from(operand.code + word)];
        }
        let value = match operand.constant(inst.literal) {
            Some(bits) => self.u32(bits.unbounded_shr(32 * u32::from(word)) as u32),
            None => self.special(operand, word),
        };
        Slot::of(value)
    }

    #[cold]
    fn special(&mut self, operand: Operand, word: u16) -> Value {
        let aperture = match operand.code {
            code::SHARED_BASE | code::SHARED_LIMIT => self.launch.shared_aperture(),
            code::PRIVATE_BASE | code::PRIVATE_LIMIT => self.launch.private_aperture(),
            code::SCC | code::VCCZ | code::EXECZ if word > 0 => return self.u32(0),
            code::SCC => {
                let flag = self.scc();
                return ir!(self, (select flag 1 0));
            }
            code::VCCZ | code::EXECZ => {
                let mask = self.mask_at(if operand.code == code::VCCZ { code::VCC } else { code::EXEC });
                return ir!(self, (select (any mask) 0 1));
            }
            code::LDS_DIRECT if operand.count == 1 => return super::lds::direct(self),
            code::POPS_WAVE => return self.refused("it reads the order of overlapping pixels"),
            _ => return self.refused(NO_SUCH_REGISTER),
        };
        let is_limit = matches!(operand.code, code::SHARED_LIMIT | code::PRIVATE_LIMIT);
        self.u32(if word > 0 { aperture } else { u32::MAX * u32::from(is_limit) })
    }

    /// The words of a descriptor or a pointer, which can only be registers.
    #[inline]
    pub(super) fn scalar_words<const N: usize>(&mut self, operand: Operand) -> [Value; N] {
        let (first, mut words) = (usize::from(operand.code), [self.written_lanes; N]);
        if first + N > code::ZERO.into() {
            return [self.refused(NO_SUCH_REGISTER); N];
        }
        for (at, word) in words.iter_mut().enumerate() {
            *word = self.bits(self.state.slots[first + at]);
        }
        words
    }

    /// An operand's one or two words. Where there is one, it stands twice.
    #[inline]
    pub(super) fn pair(&mut self, inst: &Instruction, operand: Operand) -> Pair {
        let low = self.scalar(inst, operand, 0);
        [low, if operand.count > 1 { self.scalar(inst, operand, 1) } else { low }]
    }

    pub(super) fn mask_operand(&mut self, inst: &Instruction, operand: Operand) -> Value {
        let pair = self.pair(inst, operand);
        self.lanes(pair)
    }

    pub(super) fn mask_at(&mut self, register: u16) -> Value {
        let at = usize::from(register);
        self.lanes([self.state.slots[at], self.state.slots[at + 1]])
    }

    #[inline]
    pub(super) fn exec(&mut self) -> Value {
        match self.exec {
            Some(mask) => mask,
            None => {
                let mask = self.mask_at(code::EXEC);
                *self.exec.insert(mask)
            }
        }
    }

    pub(super) fn scc(&mut self) -> Value {
        self.flag(self.state.slots[SCC])
    }

    pub(super) fn m0(&mut self) -> Value {
        self.bits(self.state.slots[usize::from(code::M0)])
    }

    #[inline]
    pub(super) fn set_scc(&mut self, flag: Slot) {
        self.state.slots[SCC] = flag;
    }

    #[inline]
    pub(super) fn set_scalar(&mut self, operand: Operand, word: u16, slot: Slot) {
        match operand.code + word {
            _ if operand.code == code::NULL => {}
            code::NULL => {}
            number @ ..code::EXEC => self.state.slots[usize::from(number)] = slot,
            number @ ..code::ZERO => (self.state.slots[usize::from(number)], self.exec) = (slot, None),
            _ => self.refuse(NO_SUCH_REGISTER),
        }
    }

    #[inline]
    pub(super) fn set_pair(&mut self, operand: Operand, [low, high]: Pair) {
        self.set_scalar(operand, 0, low);
        if operand.count > 1 {
            self.set_scalar(operand, 1, high);
        }
    }

    pub(super) fn set_mask(&mut self, operand: Operand, mask: Value) {
        self.set_pair(operand, Slot::of(mask).halves());
    }

    /// The words of a 32-bit or 64-bit value.
    pub(super) fn split(&mut self, value: Value, wide: bool) -> Pair {
        if wide { [self.low(value), self.high(value)].map(Slot::of) } else { [Slot::of(value); 2] }
    }

    pub(super) fn join(&mut self, [low, high]: Pair, wide: bool) -> Value {
        let low = self.bits(low);
        if !wide {
            return low;
        }
        let high = self.bits(high);
        self.pack(low, high)
    }
}

/// Vector operands, and operands of either kind.
impl Lowerer<'_> {
    #[inline(always)]
    pub(super) fn vgpr_slot(&mut self, number: u16) -> Slot {
        if !(code::VGPR..code::VGPR + 256).contains(&number) {
            return Slot::of(self.refused(NO_SUCH_REGISTER));
        }
        self.state.slots[vgpr_position(number)]
    }

    /// A VGPR's value in the lanes of EXEC. The other lanes hold anything.
    #[inline(always)]
    pub(super) fn vgpr(&mut self, number: u16) -> Value {
        let slot = self.vgpr_slot(number);
        slot.value().unwrap_or_else(|| self.active_lanes(slot))
    }

    /// Any 32-bit operand, by its number.
    #[inline(always)]
    pub(super) fn numbered(&mut self, number: u16, literal: u32) -> Value {
        match number {
            code::VGPR.. => self.vgpr(number),
            // NULL is never written, so it reads as zero.
            ..code::ZERO => self.bits(self.state.slots[usize::from(number)]),
            _ => self.unnamed(Operand { code: number, ty: Type::B32, count: 1 }, literal),
        }
    }

    fn unnamed(&mut self, operand: Operand, literal: u32) -> Value {
        match operand.constant(literal) {
            Some(bits) => self.u32(bits as u32),
            None => self.special(operand, 0),
        }
    }

    fn active_lanes(&mut self, slot: Slot) -> Value {
        if let Some(&Formula::Masked { mask, new, .. }) = self.lazy.formula(slot) {
            let exec = self.exec();
            if self.is_within(exec, mask) {
                return new;
            }
        }
        self.bits(slot)
    }

    /// An operand's value in every lane.
    pub(super) fn all_lanes(&mut self, inst: &Instruction, operand: Operand) -> Value {
        let slot = if operand.is_vgpr() { self.vgpr_slot(operand.code) } else { self.scalar(inst, operand, 0) };
        self.bits(slot)
    }

    /// Writes the lanes of [`written_lanes`](Self::written_lanes).
    #[inline(always)]
    pub(super) fn set_vgpr(&mut self, number: u16, new: Value) {
        let mask = self.written_lanes;
        if !(code::VGPR..self.launch.first_shared_vgpr).contains(&number) {
            return self.set_shared_vgpr(number, new);
        }
        let slot = if self.known(mask) == Some(1) {
            Slot::of(new)
        } else {
            let old = self.beneath(number);
            self.node(Holds::Bits, Formula::Masked { mask, new, old })
        };
        self.replace_vgpr(number, slot);
    }

    /// A shared VGPR has 32 lanes, so a write shows in both halves of the wave. The high half runs last.
    #[cold]
    fn set_shared_vgpr(&mut self, number: u16, new: Value) {
        if !(code::VGPR..code::VGPR + 256).contains(&number) {
            return self.refuse(NO_SUCH_REGISTER);
        }
        let (old, mask, lane) = (self.vgpr_slot(number), self.written_lanes, self.lane_id());
        let (old, high) = (self.bits(old), ir!(self, (or lane 32)));
        let writer = ir!(self, (select (ieq (shuffle (select mask 1 0) high) 0) (and lane 31) high));
        let value = ir!(self, (shuffle (select mask new old) writer));
        self.replace_vgpr(number, Slot::of(value));
    }

    /// What a VGPR holds outside [`written_lanes`](Self::written_lanes).
    #[inline]
    pub(super) fn beneath(&mut self, number: u16) -> Slot {
        let slot = self.vgpr_slot(number);
        match self.lazy.formula(slot) {
            Some(&(Formula::Masked { mask, old, .. } | Formula::HalfWay { mask, old, .. }))
                if self.is_within(mask, self.written_lanes) =>
            {
                old
            }
            _ => slot,
        }
    }

    #[inline]
    pub(super) fn replace_vgpr(&mut self, number: u16, slot: Slot) {
        self.state.slots[vgpr_position(number)] = slot;
        if !self.trace.spill_lanes.is_empty() {
            self.state.slots[spill_positions(&self.trace.spill_lanes, number)].fill(Slot::STALE);
        }
    }

    /// One word of any operand.
    #[inline(always)]
    pub(super) fn word(&mut self, inst: &Instruction, operand: Operand, word: u16) -> Value {
        if operand.is_vgpr() {
            return self.vgpr(operand.code + word);
        }
        self.scalar_word(inst, operand, word)
    }

    fn scalar_word(&mut self, inst: &Instruction, operand: Operand, word: u16) -> Value {
        let slot = self.scalar(inst, operand, word);
        self.bits(slot)
    }

    /// Two words of any operand, from `first` on.
    pub(super) fn double_word(&mut self, inst: &Instruction, operand: Operand, first: u16) -> Value {
        let (low, high) = (self.word(inst, operand, first), self.word(inst, operand, first + 1));
        self.pack(low, high)
    }

    /// The 32 or 64 bits of any operand.
    #[inline]
    pub(super) fn read(&mut self, inst: &Instruction, operand: Operand) -> Value {
        if operand.count == 1 { self.word(inst, operand, 0) } else { self.double_word(inst, operand, 0) }
    }

    pub(super) fn set_word(&mut self, operand: Operand, word: u16, value: Value) {
        match operand.is_vgpr() {
            true => self.set_vgpr(operand.code + word, value),
            false => self.set_scalar(operand, word, Slot::of(value)),
        }
    }

    pub(super) fn set_double_word(&mut self, operand: Operand, first: u16, value: Value) {
        let (low, high) = (self.low(value), self.high(value));
        self.set_word(operand, first, low);
        self.set_word(operand, first + 1, high);
    }

    #[inline]
    pub(super) fn write(&mut self, operand: Operand, value: Value) {
        if operand.count == 1 { self.set_word(operand, 0, value) } else { self.set_double_word(operand, 0, value) }
    }

    /// A word with one half replaced by a value that has no bits above its low 16.
    pub(super) fn with_half(&mut self, word: Value, half: Value, high: bool) -> Value {
        if high { ir!(self, (or (shl half 16) (and word 0xffff))) } else { ir!(self, (or (and word 0xffff_0000) half)) }
    }

    /// A value whose low 16 bits are one half of a word. It sees through [`with_half`](Self::with_half), so that a
    /// 16-bit value does not depend on what its register held before.
    pub(super) fn half_of(&mut self, word: Value, high: bool) -> Value {
        if let Some([upper, lower]) = self.made_by(Op::OR, word) {
            let with = |op, value, constant| {
                self.made_by(op, value).filter(|&[_, bits]| self.known(bits) == Some(constant)).map(|[inner, _]| inner)
            };
            match (with(Op::SHL, upper, 16), with(Op::AND, upper, 0xffff_0000)) {
                (Some(half), _) if high && with(Op::AND, lower, 0xffff).is_some() => return half,
                (Some(_), _) | (_, Some(_)) if !high => return lower,
                _ => {}
            }
        }
        if high { ir!(self, (lshr word 16)) } else { word }
    }
}
