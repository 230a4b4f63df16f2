//! Branch conditions, calls, and the hardware registers that a shader reads and writes.

use hotshade_plugin_api::ir::Value;

use super::Lowerer;
use super::lazy::Slot;
use super::registers::JUMP_TARGET;
use crate::flow::Location;
use crate::isa::{Instruction, Operand, Type, code};
use crate::launch::Mode;

/// Hardware register numbers.
const MODE: u32 = 1;
const TRAP_STATUS: u32 = 3;
const APERTURES: u32 = 15;
const FLAT_SCRATCH_LOW: u32 = 20;
const FLAT_SCRATCH_HIGH: u32 = 21;
const SHADER_CYCLES: u32 = 29;

const SHADER_CYCLES_BITS: u32 = 20;

/// Whether SCC is set, or VCC or EXEC has a lane set.
pub fn if_set(l: &mut Lowerer, inst: &Instruction) -> (Value, bool) {
    let mask = match inst.src[1].ty {
        Type::Scc => return (l.scc(), true),
        Type::Exec => l.exec(),
        _ => l.mask_at(code::VCC),
    };
    (l.any(mask), true)
}

pub fn if_clear(l: &mut Lowerer, inst: &Instruction) -> (Value, bool) {
    (if_set(l, inst).0, false)
}

fn exec_words(l: &mut Lowerer, inst: &Instruction) -> (Operand, [Value; 2]) {
    let exec = Operand { count: 2, ..inst.src[1] };
    if !l.launch.wave64 {
        l.refuse("the wave has only 32 lanes");
    }
    (exec, l.pair(inst, exec).map(|slot| l.bits(slot)))
}

/// Starts on the low half of a wave, or on the high half if the low is empty. Jumps if both are.
pub fn begin_halves(l: &mut Lowerer, inst: &Instruction) -> (Value, bool) {
    let (exec, [low, high]) = exec_words(l, inst);
    let has_low = ir!(l, (ine low 0));
    let (saved, new_high) = (ir!(l, (select has_low high 0)), ir!(l, (select has_low 0 high)));
    l.write(inst.dst[0], saved);
    l.set_word(exec, 1, new_high);
    (ir!(l, (ieq (or low high) 0)), true)
}

/// Jumps back for the high half if that is still to run, and otherwise restores EXEC.
pub fn end_halves(l: &mut Lowerer, inst: &Instruction) -> (Value, bool) {
    let (exec, [low, high]) = exec_words(l, inst);
    let saved = l.read(inst, inst.src[2]);
    let ran_high = ir!(l, (ine high 0));
    let again = ir!(l, (and (not ran_high) (ine saved 0)));
    let new_low = ir!(l, (select ran_high saved (select again 0 low)));
    let (new_high, new_saved) = (l.select(again, saved, high), l.select(again, low, saved));
    l.write(inst.dst[0], new_saved);
    l.set_pair(exec, [new_low, new_high].map(Slot::of));
    (again, true)
}

pub(super) fn address_of(l: &mut Lowerer, place: Location) -> Value {
    let (program, offset) = (l.code_address(place.program), l.u64(place.byte_offset().into()));
    l.iadd(program, offset)
}

pub fn get_pc(l: &mut Lowerer, inst: &Instruction) {
    let next = address_of(l, l.at.after(inst.len.into()));
    l.write(inst.dst[0], next);
}

/// The graph knows where these lead. What is left is the return address, and the target if there are several.
pub(super) fn jump_or_call(l: &mut Lowerer, inst: &Instruction) {
    if inst.src[0].ty == Type::B64 {
        l.state.slots[JUMP_TARGET] = l.scalar(inst, inst.src[0], 0);
    }
    if inst.dst[0].is_some() {
        get_pc(l, inst);
    }
}

pub fn barrier(l: &mut Lowerer, _: &Instruction) {
    if l.launch.is_compute() {
        l.barrier();
    }
}

/// An interrupt leaves a shader's results alone, and the host needs no room set aside for NGG's exports.
pub fn send_message(l: &mut Lowerer, inst: &Instruction) {
    match inst.immediate() & 15 {
        0 | 1 => {}
        9 if l.launch.is_ngg() => {}
        2 | 3 => l.refuse("it belongs to geometry shaders"),
        _ => l.refuse("its message means nothing in this stage"),
    }
}

fn field_mask(first: u32, width: u32) -> u32 {
    u32::MAX >> (32 - width) << first
}

fn change_mode(l: &mut Lowerer, field: u32, bits: u32) {
    let overwrites_all = Mode::KNOWN_BITS & !field == 0;
    let old = l.state.mode.or(overwrites_all.then_some(Mode(0)));
    l.state.mode = old.map(|old| Mode((old.0 & !field | bits & field) & Mode::KNOWN_BITS));
    l.note_mode();
}

pub fn round_mode(l: &mut Lowerer, inst: &Instruction) {
    change_mode(l, 0xf, inst.immediate());
}

pub fn denormal_mode(l: &mut Lowerer, inst: &Instruction) {
    change_mode(l, 0xf0, inst.immediate() << 4);
}

/// The words of a clock, as lane 0 saw it, so that the whole wave has one reading.
fn clock_words(l: &mut Lowerer, clock: u32) -> [Value; 2] {
    let (time, lane) = (l.clock(clock), l.u32(0));
    [l.low(time), l.high(time)].map(|word| l.read_lane(word, lane))
}

pub fn read_clock<const CLOCK: u32>(l: &mut Lowerer, inst: &Instruction) {
    let words = clock_words(l, CLOCK);
    l.set_pair(inst.dst[0], words.map(Slot::of));
}

pub fn get_register(l: &mut Lowerer, inst: &Instruction) {
    let (register, first, width) = inst.hardware_register();
    if register == SHADER_CYCLES {
        let [cycles, _] = clock_words(l, 0);
        let (field, first) = (l.u32(field_mask(first, width) & field_mask(0, SHADER_CYCLES_BITS)), l.u32(first));
        let value = ir!(l, (lshr (and cycles field) first));
        return l.write(inst.dst[0], value);
    }
    let bits = match (register, l.state.mode) {
        (MODE, Some(mode)) => mode.0,
        (APERTURES, _) => l.launch.apertures,
        _ => return l.refuse("only SH_MEM_BASES, SHADER_CYCLES, and MODE where it is known, can be read"),
    };
    let value = l.u32((bits & field_mask(first, width)) >> first);
    l.write(inst.dst[0], value);
}

pub fn set_register(l: &mut Lowerer, inst: &Instruction) {
    let (register, first, width) = inst.hardware_register();
    let field = field_mask(first, width);
    match register {
        MODE if field & Mode::KNOWN_BITS == 0 => {}
        MODE => {
            let value = l.read(inst, inst.src[1]);
            match l.known(value) {
                Some(bits) => change_mode(l, field, (bits as u32) << first),
                None => (l.state.mode, l.plain_mode) = (None, None),
            }
        }
        // Scratch memory is the lane's own wherever the ring lies, and there are no traps.
        FLAT_SCRATCH_LOW | FLAT_SCRATCH_HIGH | TRAP_STATUS => {}
        _ => l.refuse("only MODE, TRAPSTS and FLAT_SCR can be written"),
    }
}

pub fn wave_in_group(l: &mut Lowerer, inst: &Instruction) {
    let wave = if l.launch.is_compute() { l.wave_id() } else { l.u32(0) };
    l.write(inst.dst[0], wave);
}
