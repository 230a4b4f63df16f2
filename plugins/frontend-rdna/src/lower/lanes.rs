//! Instructions that move data between lanes, or look at a lane's position.

use hotshade_plugin_api::ir::Value;

use super::lazy::{Formula, Holds, Slot};
use super::registers::{spill_position, vgpr_position};
use super::{Lowerer, Sources};
use crate::isa::{Form, Instruction, Operand};

/// The lane that each lane reads.
#[derive(Clone, Copy)]
enum Source {
    Any(Value),
    /// Two bits for each lane of a quad. Pixel stages keep this form, in which a backend can see derivatives.
    InQuad(u32),
}

impl Lowerer<'_> {
    fn taken_from(&mut self, value: Value, source: Source) -> Value {
        match source {
            Source::Any(lane) => self.shuffle(value, lane),
            Source::InQuad(pattern) => self.quad_shuffle(value, pattern),
        }
    }

    fn in_quad(&mut self, pattern: u32) -> Source {
        if self.launch.is_pixel() {
            return Source::InQuad(pattern);
        }
        let table = self.u32(pattern);
        Source::Any(self.looked_up(table, 4, 2))
    }

    /// For each lane, whether the lane that it names is in EXEC.
    fn is_active(&mut self, source: Source) -> Value {
        let exec = self.exec();
        if self.known(exec).is_some() {
            return exec;
        }
        let own = ir!(self, (select exec 1 0));
        ir!(self, (ine { self.taken_from(own, source) } 0))
    }

    /// For each lane, an operand in the lane that it names; or zero, if that is not in EXEC and not `any_lane`.
    fn fetch(&mut self, inst: &Instruction, operand: Operand, source: Source, any_lane: bool) -> Value {
        let value = if any_lane {
            self.all_lanes(inst, operand)
        } else {
            let (exec, value) = (self.exec(), self.read(inst, operand));
            ir!(self, (select exec value 0))
        };
        self.taken_from(value, source)
    }

    fn write_only(&mut self, lanes: Value) {
        self.written_lanes = self.builder.and(self.written_lanes, lanes);
    }

    /// The lane that a table names for each lane of a group, with `width` bits for an entry.
    fn looked_up(&mut self, table: Value, group: u32, width: u32) -> Value {
        let lane = self.lane_id();
        ir!(self, (or (and lane { !(group - 1) }) (ubfe table (imul (and lane { group - 1 }) width) width)))
    }

    /// The lane that a DPP control names in a row of 16, and whether there is one.
    fn along_row(&mut self, control: u32) -> (Source, Value) {
        let (lane, amount, mut in_row) = (self.lane_id(), control & 15, self.mask(true));
        let source = match control {
            0x101..=0x10f => {
                in_row = ir!(self, (ult (and lane 15) { 16 - amount }));
                ir!(self, (iadd lane amount))
            }
            0x111..=0x11f => {
                in_row = ir!(self, (ule amount (and lane 15)));
                ir!(self, (isub lane amount))
            }
            0x121..=0x12f => ir!(self, (or (and lane 48) (and (isub lane amount) 15))),
            0x140 => ir!(self, (xor lane 15)),
            0x141 => ir!(self, (xor lane 7)),
            0x150..=0x15f => ir!(self, (or (and lane 48) amount)),
            0x160..=0x16f => ir!(self, (xor lane amount)),
            _ => self.refused("gfx10 has no such DPP control"),
        };
        (Source::Any(source), in_row)
    }

    /// The first source of a DPP or DPP8 instruction. Lanes that DPP disables are not written.
    pub(super) fn moved_between_lanes(&mut self, inst: &Instruction) -> Value {
        if inst.form == Form::Dpp8 {
            let (table, any_lane) = inst.dpp8();
            let table = self.u32(table);
            let source = self.looked_up(table, 8, 3);
            return self.fetch(inst, inst.src[0], Source::Any(source), any_lane);
        }
        let dpp = inst.dpp();
        let (source, in_row) = match dpp.control {
            0..=0xff => (self.in_quad(dpp.control), self.mask(true)),
            control => self.along_row(control),
        };
        let mut value = self.fetch(inst, inst.src[0], source, dpp.fetch_inactive);
        if dpp.zero_fill {
            value = ir!(self, (select in_row value 0));
        } else {
            self.write_only(in_row);
            if !dpp.fetch_inactive {
                let is_active = self.is_active(source);
                self.write_only(is_active);
            }
        }
        // One bit for each four lanes.
        let rows = (0..4).filter(|row| dpp.row_mask >> row & 1 == 1);
        let banks = rows.fold(0, |banks, row| banks | dpp.bank_mask << (4 * row));
        if banks != 0xffff {
            let lane = self.lane_id();
            let enabled = ir!(self, (ine (ubfe banks (lshr lane 2) 1) 0));
            self.write_only(enabled);
        }
        value
    }
}

/// Any lane of the same row of 16, or, with `ACROSS`, of the other row of the same 32.
pub fn permute_row<const ACROSS: bool>(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let (any_lane, zero_fill) = (l.modifiers.op_sel & 1 != 0, l.modifiers.op_sel & 2 != 0);
    let (lane, first, second) = (l.lane_id(), l.read(inst, inst.src[1]), l.read(inst, inst.src[2]));
    let within = ir!(l, (ubfe (select (ieq (and lane 8) 0) first second) (shl lane 2) 4));
    let source = Source::Any(ir!(l, (or (xor (and lane 48) { 16 * u32::from(ACROSS) }) within)));
    let value = l.fetch(inst, inst.src[0], source, any_lane);
    if !any_lane && !zero_fill {
        let is_active = l.is_active(source);
        l.write_only(is_active);
    }
    l.write(inst.dst[0], value);
}

pub fn swizzle(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let pattern = inst.offset() as u32;
    let [kept, second, third] = [0, 5, 10].map(|low| pattern >> low & 31);
    let source = match pattern {
        0x8000..0xc000 => l.in_quad(pattern & 0xff),
        ..0x8000 if l.launch.is_pixel() && kept >> 2 == 7 && second | third < 4 => {
            Source::InQuad((0..4).map(|lane| ((lane & kept | second) ^ third) << (2 * lane)).sum())
        }
        _ => Source::Any(swizzled(l, pattern)),
    };
    let value = l.fetch(inst, inst.src[0], source, false);
    l.write(inst.dst[0], value);
}

/// The lane that a swizzle names among 32: by a bit reversal, a rotation, or three masks.
fn swizzled(l: &mut Lowerer, pattern: u32) -> Value {
    let ([kept, second, third], lane) = ([0, 5, 10].map(|low| pattern >> low & 31), l.lane_id());
    match pattern {
        0xe000.. => ir!(l, (or (lshr (lshr (bit_reverse lane) 27) { kept.count_ones() }) (and lane { kept | 32 }))),
        0xc000.. => {
            let step = if third & 1 == 1 { second.wrapping_neg() } else { second };
            ir!(l, (or (and lane { kept | 32 }) (and (iadd lane step) { !kept & 31 })))
        }
        _ => ir!(l, (xor (or (and lane { kept | 32 }) second) third)),
    }
}

/// The lane that an LDS address names, within the same 32, and the first lane of those 32.
fn addressed_lane(l: &mut Lowerer, inst: &Instruction) -> (Value, Value) {
    let address = l.read(inst, inst.src[0]);
    let first = if l.launch.wave64 { l.lane_id() } else { l.u32(0) };
    let first = if l.launch.wave64 { ir!(l, (and first 32)) } else { first };
    (ir!(l, (or (ubfe (iadd address { inst.offset() as u32 }) 2 5) first)), first)
}

/// Each lane names the lane that it reads.
pub fn pull(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let (source, _) = addressed_lane(l, inst);
    let value = l.fetch(inst, inst.src[1], Source::Any(source), false);
    l.write(inst.dst[0], value);
}

/// Each lane names the lane that it writes. The highest writer wins, and a lane that none names gets zero.
pub fn push(l: &mut Lowerer, inst: &Instruction) {
    l.begin(inst);
    let ((target, first), data) = (addressed_lane(l, inst), l.read(inst, inst.src[1]));
    let (exec, lane) = (l.exec(), l.lane_id());
    // Each bit of the target, and EXEC, rules some writers out.
    let writers = |l: &mut Lowerer, lanes: Value| {
        let [low, high] = [0, 1].map(|half| l.mask_bits(lanes, half));
        ir!(l, (select (ieq first 0) low high))
    };
    let mut candidates = writers(l, exec);
    for bit in 0..5 {
        let is_set = ir!(l, (ine (and target { 1 << bit }) 0));
        let with_bit = writers(l, is_set);
        candidates = ir!(l, (and candidates (xor with_bit (not (sbfe lane bit 1)))));
    }
    let value = ir!(l, (select (ieq candidates 0) 0 (shuffle data (or first (and (find_msb candidates) 31)))));
    l.write(inst.dst[0], value);
}

/// How many bits of the first source belong to lower lanes of the wave's low or high half, plus the second source.
pub fn count_below<const HIGH: bool>(l: &mut Lowerer, [bits, term, _]: Sources) -> Value {
    if HIGH && !l.launch.wave64 {
        return term;
    }
    let lane = l.lane_id();
    let lower_lanes = match (HIGH, l.launch.wave64) {
        (true, _) => ir!(l, (isub (umax lane 32) 32)),
        (false, true) => ir!(l, (umin lane 32)),
        (false, false) => lane,
    };
    let count = match l.known(bits) {
        Some(0xffff_ffff) => lower_lanes,
        _ if HIGH || !l.launch.wave64 => ir!(l, (popcount (ubfe bits 0 lower_lanes))),
        _ => ir!(l, (popcount (select (ult lane 32) (ubfe bits 0 lane) bits))),
    };
    if l.known(term) == Some(0) { count } else { l.iadd(count, term) }
}

fn plain_vgpr(l: &mut Lowerer, inst: &Instruction) -> bool {
    let is_plain = matches!(inst.form, Form::Plain | Form::Vop3) && !inst.src[1].is_vgpr();
    if !is_plain {
        l.refuse("it takes no SDWA or DPP, and its lane number is a scalar");
    }
    is_plain
}

pub fn read_first_lane(l: &mut Lowerer, inst: &Instruction) {
    if plain_vgpr(l, inst) {
        let (value, exec) = (l.all_lanes(inst, inst.src[0]), l.exec());
        let first = l.read_first(value, exec);
        l.set_scalar(inst.dst[0], 0, Slot::of(first));
    }
}

/// A lane that an SGPR was spilled to gives back what that held, even a mask.
pub fn read_lane(l: &mut Lowerer, inst: &Instruction) {
    if !plain_vgpr(l, inst) {
        return;
    }
    let spilled = inst.constant_lane(l.launch.wave64);
    let position = spilled.and_then(|lane| spill_position(&l.trace.spill_lanes, inst.src[0].code, lane));
    let slot = position.map(|position| l.state.slots[position]).filter(|slot| *slot != Slot::STALE);
    let slot = slot.unwrap_or_else(|| {
        let (value, lane) = (l.all_lanes(inst, inst.src[0]), l.read(inst, inst.src[1]));
        Slot::of(l.read_lane(value, lane))
    });
    l.set_scalar(inst.dst[0], 0, slot);
}

pub(super) fn write_lane(l: &mut Lowerer, inst: &Instruction) {
    if inst.src[0].is_vgpr() || !plain_vgpr(l, inst) {
        return l.refuse("its sources are scalars");
    }
    if inst.dst[0].code >= l.launch.first_shared_vgpr {
        return l.refuse("its destination is a shared VGPR");
    }
    let (vgpr, new) = (inst.dst[0].code, l.scalar(inst, inst.src[0], 0));
    let old = l.vgpr_slot(vgpr);
    let Some(lane) = inst.constant_lane(l.launch.wave64) else {
        let (old, new, lane) = (l.bits(old), l.bits(new), l.read(inst, inst.src[1]));
        let value = l.write_lane(old, new, lane);
        return l.replace_vgpr(vgpr, Slot::of(value));
    };
    l.state.slots[vgpr_position(vgpr)] = l.node(Holds::Bits, Formula::Lane { lane, new, old });
    if let Some(position) = spill_position(&l.trace.spill_lanes, vgpr, lane) {
        l.state.slots[position] = new;
    }
}
