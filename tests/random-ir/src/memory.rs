//! Guest memory, and the statements that access it.
//!
//! Memory holds a table of descriptors, input that nobody writes, a target, a counter that all add to, and each thread's slot.

use hotshade_plugin_api::compile::BufferFormat;
use hotshade_plugin_api::ir::interpreter::Region;
use hotshade_plugin_api::ir::{Access, Atomic, Builder, Formatted, Op, Scope, Stage, Type, Value};

use crate::values::interesting;
use crate::{Options, Writer};

/// What each thread has to itself in guest memory, in LDS and in scratch. Results go into the second half.
pub const SLOT_BYTES: u32 = 64;

pub const BASE: u64 = 0x2_0000_0000;
const INPUT: u32 = 256;
const INPUT_BYTES: u32 = 256;
/// Leaves room for the reads that a loose range check lets past the input.
pub const IMAGE: u32 = 4096;
pub const TARGET: u32 = IMAGE + 1024;
const COUNTER: u32 = TARGET + 1024;
const SLOTS: u32 = COUNTER + 256;

/// The table's entries.
const RAW_INPUT: i32 = 0;
const SHAPED_INPUT: i32 = 1;
const OUTPUT: i32 = 2;

fn any_format(random: &mut fastrand::Rng, options: Options) -> u32 {
    let suits = |format: BufferFormat| format.kind.is_integer() || options.floats && options.host_specific;
    std::iter::repeat_with(|| random.u32(1..78)).find(|number| BufferFormat::new(*number).is_some_and(suits)).unwrap()
}

pub fn contents(random: &mut fastrand::Rng, threads: u32, options: Options) -> Region {
    let (high, raw, size) = ((BASE >> 32) as u32, 3 << 28 | 22 << 12 | 0xFAC, SLOTS + threads * SLOT_BYTES);
    let selectors = (0..4).fold(0, |selectors, _| selectors << 3 | [0, 1, 4, 5, 6, 7][random.usize(..6)]);
    let adds_lane = options.cross_lane && options.stage == Stage::COMPUTE && random.u32(..4) == 0;
    let layout = random.u32(..4) << 28 | u32::from(adds_lane) << 23;
    let (stride, swizzled) = (4 * random.u32(1..7), u32::from(random.u32(..4) == 0));
    let table = [
        [INPUT, high, INPUT_BYTES - 4 * random.u32(..4), raw],
        [
            INPUT,
            high | stride << 16 | swizzled << 31,
            random.u32(..80),
            layout | any_format(random, options) << 12 | selectors,
        ],
        [COUNTER, high, size - COUNTER, raw],
    ];
    let words = table.into_iter().flatten().chain(std::iter::repeat_with(|| interesting(random)));
    Region { address: BASE, bytes: words.flat_map(u32::to_le_bytes).take(size as usize).collect() }
}

/// Addresses that the entry block computes.
pub struct Places {
    table: Value,
    /// The thread's slot, in bytes from the first in guest memory.
    pub slot: Value,
    /// The same, in LDS.
    local_slot: Value,
}

impl Places {
    pub fn new(ir: &mut Builder<'_>) -> Self {
        let halves = [ir.user_data(0), ir.user_data(1)];
        let table = ir.pack(halves[0], halves[1]);
        if ir.function().stage != Stage::COMPUTE {
            let (number, bytes) = (crate::stages::own_number(ir), ir.u32(SLOT_BYTES));
            let slot = ir.imul(number, bytes);
            return Self { table, slot, local_slot: slot };
        }
        let [width, height, _] = ir.function().group_size();
        let mut add_scaled = |sum: Option<Value>, op, axis: u32, threads: u32| {
            let (position, bytes) = (ir.emit(op, &[], axis.into()), ir.u32(threads * SLOT_BYTES));
            let scaled = ir.imul(position, bytes);
            sum.map_or(scaled, |sum| ir.iadd(sum, scaled))
        };
        let in_row = add_scaled(None, Op::LOCAL_ID, 0, 1);
        let local_slot = add_scaled(Some(in_row), Op::LOCAL_ID, 1, width);
        let slot = add_scaled(Some(local_slot), Op::GROUP_ID, 0, width * height);
        Self { table, slot, local_slot }
    }
}

impl Writer<'_> {
    /// Loads a descriptor anew for each use, as compilers do.
    fn buffer(&mut self, entry: i32) -> Value {
        let (place, all) = (self.ir.global(self.places.table, 16 * entry), self.ir.mask(true));
        let words = self.ir.load(place, all, Access::new(16));
        let [a, b, c, d] = [0, 1, 2, 3].map(|word| self.ir.extract(words, word));
        self.ir.descriptor(a, b, c, d)
    }

    /// A word, cut down to these bits.
    pub(crate) fn some_bits(&mut self, bits: u32, uniform: bool) -> Value {
        let (word, bits) = (self.word(uniform), self.ir.u32(bits));
        self.ir.and(word, bits)
    }

    fn output(&mut self, offset: Value, constant: u32) -> Value {
        let (buffer, zero) = (self.buffer(OUTPUT), self.ir.u32(0));
        self.ir.element(buffer, zero, offset, zero, (constant - COUNTER) as i32)
    }

    fn load_into_registers(&mut self, place: Value, access: Access) {
        let data = self.ir.load(place, self.registers.exec, access);
        self.assign_words(data, false);
    }

    fn assign_words(&mut self, data: Value, uniform: bool) {
        for word in 0..self.ir.function()[data].ty.words() {
            let word = self.ir.extract(data, word);
            self.assign(word, uniform);
        }
    }

    fn some_words(&mut self, count: u32) -> Value {
        let words: Vec<_> = (0..count).map(|_| self.word(false)).collect();
        self.ir.words(&words)
    }

    /// Gives the registers varied contents, and clears LDS and scratch, which start with any.
    pub(crate) fn fill_registers(&mut self) {
        let (zero, shift) = (self.ir.u32(0), self.ir.u32(4));
        let (zeros, offset) = (self.ir.words(&[zero; 4]), self.ir.lshr(self.places.local_slot, shift));
        for constant in [0, 16] {
            let buffer = self.buffer(RAW_INPUT);
            let input = self.ir.element(buffer, zero, offset, zero, constant);
            self.load_into_registers(input, Access::new(16));
            let shared = (self.stage() == Stage::COMPUTE).then(|| self.ir.shared(self.places.local_slot, constant));
            for place in shared.into_iter().chain([self.ir.private(zero, constant)]) {
                self.ir.store(place, zeros, self.registers.exec, Access::new(16));
            }
        }
    }

    /// Stores some of the registers, so that work on the others is dead.
    pub(crate) fn store_results(&mut self) {
        let registers = self.registers;
        let flag = self.ir.select(registers.masks[0], registers.scalar[0], registers.scalar[1]);
        let data = self.ir.words(&[registers.vector[0], registers.vector[1], registers.vector[2], flag]);
        let place = self.output(self.places.slot, SLOTS + SLOT_BYTES / 2);
        self.ir.store(place, data, registers.exec, Access::new(16));
    }

    pub(crate) fn access(&mut self) {
        let access =
            Access { unaligned: self.random.u32(..4) == 0, ..Access::new(self.pick(&[1, 2, 4, 4, 8, 12, 16])) };
        match self.random.u32(..10) {
            0 | 1 => self.read_input(access),
            2 if self.options.cross_lane || !self.may_skip => {
                let (buffer, offset, all) = (self.buffer(RAW_INPUT), self.some_bits(0xFC, true), self.ir.mask(true));
                let (place, bytes) = (self.ir.flat_element(buffer, offset, 4), 4 << self.random.u32(..3));
                let data = self.ir.load(place, all, Access::new(bytes));
                self.assign_words(data, true);
            }
            3 => {
                let (zero, data) = (self.ir.u32(0), self.word(false));
                let place = self.output(zero, COUNTER);
                self.ir.atomic(Atomic::ADD, place, data, data, self.registers.exec);
            }
            4 if self.depth == 0 && self.stage() == Stage::COMPUTE => {
                let other = self.ir.u32(self.random.u32(..SLOT_BYTES / 8) * SLOT_BYTES);
                let slot = self.ir.xor(self.places.local_slot, other);
                let place = self.ir.shared(slot, 0);
                self.ir.barrier();
                self.load_into_registers(place, access);
                self.ir.barrier();
            }
            5 if self.random.bool() => _ = self.ir.fence(Scope(self.random.u8(..=Scope::DEVICE.0))),
            _ => self.access_own_slot(access),
        }
    }

    fn read_input(&mut self, access: Access) {
        let (entry, skip) = (self.pick(&[RAW_INPUT, SHAPED_INPUT]), self.pick(&[0, 0, 8]));
        let (buffer, index, skip) = (self.buffer(entry), self.some_bits(0xF, false), self.ir.u32(skip));
        let offset = self.some_bits(if entry == RAW_INPUT { 0x1FF } else { 0xC }, false);
        let place = self.ir.element(buffer, index, offset, skip, 4 * self.random.i32(0..3));
        if self.random.bool() {
            return self.load_into_registers(place, access);
        }
        let format = if self.random.bool() { 0 } else { any_format(&mut self.random, self.options) as u8 };
        let how =
            Formatted { components: self.random.u8(1..5), format, half: self.random.u32(..4) == 0, coherent: false };
        let data = self.ir.load_formatted(place, self.registers.exec, how);
        self.assign_words(data, false);
    }

    fn access_own_slot(&mut self, access: Access) {
        let (within, exec) = (self.some_bits(0xF, false), self.registers.exec);
        let (offset, local) = (self.ir.iadd(self.places.slot, within), self.ir.iadd(self.places.local_slot, within));
        let place = match self.random.u32(..5) {
            0 if self.stage() == Stage::COMPUTE => self.ir.shared(local, 0),
            1 => self.ir.private(within, 0),
            2 if self.options.pointers => {
                let zero = self.ir.u32(0);
                let offset = self.ir.pack(offset, zero);
                let address = self.ir.iadd(self.places.table, offset);
                self.ir.global(address, SLOTS as i32)
            }
            _ => self.output(offset, SLOTS),
        };
        let space = self.ir.function()[place].op;
        match self.random.u32(..6) {
            0 | 1 => self.load_into_registers(place, access),
            2 if space != Op::PRIVATE => {
                let last = if self.options.floats && self.options.host_specific {
                    Atomic::FCOMPARE_SWAP
                } else {
                    Atomic::CLAMPED_SUB
                };
                let (kind, ty) = (Atomic(self.random.u8(..=last.0)), self.pick(&[Type::B32, Type::B32, Type::B64]));
                let (data, other) = (self.operand(ty, false), self.operand(ty, false));
                let old = self.ir.atomic(kind, place, data, other, exec);
                // A lane that was not launched takes no part, even in EXEC.
                let launched = if self.stage() == Stage::COMPUTE { self.ir.mask(true) } else { self.ir.launched() };
                let old = self.ir.select(launched, old, data);
                self.assign(old, false);
            }
            3 if space == Op::ELEMENT => {
                let (components, format) = (self.random.u8(1..5), any_format(&mut self.random, self.options) as u8);
                let (data, half) = (self.some_words(components.into()), self.random.u32(..4) == 0);
                self.ir.store_formatted(place, data, exec, Formatted { components, format, half, coherent: false });
            }
            _ => {
                let data = self.some_words(access.words());
                self.ir.store(place, data, exec, access);
            }
        }
    }
}
