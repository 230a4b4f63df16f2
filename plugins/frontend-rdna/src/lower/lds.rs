//! What only LDS instructions do: their addresses, paired accesses and counters.

use hotshade_plugin_api::ir::{Access, Atomic, Value};

use super::Lowerer;
use crate::isa::Instruction;

fn begin(l: &mut Lowerer, inst: &Instruction) -> Value {
    if inst.gds() {
        l.refuse("there is no global data share");
    }
    if !l.launch.is_compute() {
        l.refuse(super::culling::NO_LDS);
    }
    l.written_lanes = l.exec();
    l.written_lanes
}

/// A word for each lane, from the offset in the low half of M0 on.
fn by_lane(l: &mut Lowerer, constant: i32) -> Value {
    let (base, lane) = (l.m0(), l.lane_offset());
    let offset = ir!(l, (iadd (and base 0xffff) lane));
    l.shared(offset, constant)
}

pub(super) fn place(l: &mut Lowerer, inst: &Instruction) -> Value {
    begin(l, inst);
    if !inst.src[Instruction::ADDRESS].is_some() {
        return by_lane(l, inst.offset());
    }
    let address = l.read(inst, inst.src[Instruction::ADDRESS]);
    l.shared(address, inst.offset())
}

/// The `lds_direct` operand: M0 has the address in its low half, and above it the size and whether there is a sign.
pub(super) fn direct(l: &mut Lowerer) -> Value {
    if !l.launch.is_compute() {
        return l.refused(super::culling::NO_LDS);
    }
    let (m0, lanes) = (l.m0(), l.mask(true));
    let address = ir!(l, (and m0 0xfffc));
    let place = l.shared(address, 0);
    let (word, width) = (l.load(place, lanes, Access::new(4)), ir!(l, (shl 8 (ubfe m0 16 1))));
    let (word, first) = (l.extract(word, 0), ir!(l, (and (shl m0 3) (isub 32 width))));
    let part = ir!(l, (select (ieq (ubfe m0 18 1) 0) (ubfe word first width) (sbfe word first width)));
    ir!(l, (select (ieq (ubfe m0 17 1) 0) part word))
}

/// Stores what a load with the `lds` flag has read.
pub(super) fn receive(l: &mut Lowerer, inst: &Instruction, words: &[Value]) {
    let &[word] = words else { return l.refuse("only one word can be loaded into LDS") };
    if !l.launch.is_compute() {
        l.refuse(super::culling::NO_LDS);
    }
    let (place, lanes) = (by_lane(l, inst.offset()), l.written_lanes);
    l.store(place, word, lanes, Access::new(4));
}

/// Two reads, writes or exchanges. Each offset field counts `step` elements.
pub(super) fn paired(l: &mut Lowerer, inst: &Instruction, step: u32) {
    let (lanes, address, destination) = (begin(l, inst), l.read(inst, inst.src[0]), inst.dst[0]);
    let words = if destination.is_some() { destination.count / 2 } else { inst.src[1].count };
    let access = l.access(inst, 4 * words);
    let results = [0, 1].map(|index| {
        let elements = inst.offset() as u32 >> (8 * index) & 0xff;
        let (place, source) =
            (l.shared(address, (elements * step * u32::from(access.bytes)) as i32), inst.src[1 + index]);
        if !source.is_some() {
            let data = l.load(place, lanes, access);
            return [0, u32::from(words) - 1].map(|word| l.extract(data, word));
        }
        if !destination.is_some() {
            let data = l.gather(inst, source);
            return [l.store(place, data, lanes, access); 2];
        }
        let data = l.read(inst, source);
        let old = l.atomic(Atomic::SWAP, place, data, data, lanes);
        if words == 2 { [l.low(old), l.high(old)] } else { [old; 2] }
    });
    for word in 0..destination.count {
        l.set_word(destination, word.into(), results[usize::from(word / words)][usize::from(word % words)]);
    }
}

/// An atomic whose data lies a signed number of words further on: given by the offset field, or, if that has its
/// top bit set, by the top 15 bits of the address register.
pub(super) fn update_from_lds(l: &mut Lowerer, inst: &Instruction, kind: Atomic) {
    let (lanes, address) = (begin(l, inst), l.read(inst, inst.src[0]));
    let (address, distance) = match inst.offset() {
        0x8000.. => (ir!(l, (and address 0x1ffff)), ir!(l, (shl (ashr address 17) 2))),
        field => (address, l.u32((field << 17 >> 15) as u32)),
    };
    let (further, is_wide) = (l.iadd(address, distance), inst.row.mnemonic.ends_with("64"));
    let (target, source) = (l.shared(address, 0), l.shared(further, 0));
    let mut data = l.load(source, lanes, Access::new(if is_wide { 8 } else { 4 }));
    if is_wide {
        let [low, high] = [0, 1].map(|word| l.extract(data, word));
        data = l.pack(low, high);
    }
    l.atomic(kind, target, data, data, lanes);
}

/// Exchanges each of two words whose new value has its top bit set. That bit is not stored.
pub fn exchange_marked(l: &mut Lowerer, inst: &Instruction) {
    let (lanes, address) = (begin(l, inst), l.read(inst, inst.src[0]));
    let address = ir!(l, (and (iadd address { inst.offset() as u32 }) 0xfff8));
    let old = [0, 1].map(|word: u16| {
        let (new, place) = (l.word(inst, inst.src[1], word), l.shared(address, 4 * i32::from(word)));
        let cleared = ir!(l, (ashr new 31));
        let set = ir!(l, (and (and new cleared) 0x7fff_ffff));
        l.atomic(Atomic::MASK_OR, place, cleared, set, lanes)
    });
    (0..).zip(old).for_each(|(word, value)| l.set_word(inst.dst[0], word, value));
}

/// Adds the number of active lanes to a counter, or takes it away. Every lane gets the old count.
pub fn count<const ADD: bool>(l: &mut Lowerer, inst: &Instruction) {
    let (lanes, base, lane) = (begin(l, inst), l.m0(), l.lane_id());
    let [low, high] = [0, 1].map(|half| l.mask_bits(lanes, half));
    let active = ir!(l, (iadd (popcount low) (popcount high)));
    let leader = ir!(l, (and lanes (ieq lane (read_first lane lanes))));
    let offset = ir!(l, (and base 0xffff));
    let place = l.shared(offset, inst.offset());
    let old = l.atomic(if ADD { Atomic::ADD } else { Atomic::SUB }, place, active, active, leader);
    let old = l.read_first(old, lanes);
    l.write(inst.dst[0], old);
}
