//! Loads, stores and atomics. Every encoding first becomes places in the IR's address spaces.

use hotshade_plugin_api::ir::{Access, Atomic, Formatted, Op, Value};

use super::Lowerer;
use super::lazy::Slot;
use crate::isa::{Encoding, Instruction, Operand, Type};

/// How much a load or store moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Byte,
    SignedByte,
    Short,
    SignedShort,
    /// As many as its register operand has.
    Words,
}

/// The part of a register that short data takes. A load leaves the other half alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Half {
    Whole,
    Low,
    High,
}

/// A place, and the lanes that go there.
type Route = (Value, Value);

/// Where an access goes. Only a flat address has more than one route.
type Routes = [Option<Route>; 3];

impl<'a> Lowerer<'a> {
    fn buffer(&mut self, inst: &Instruction) -> Value {
        let words = self.scalar_words::<4>(inst.src[Instruction::BASE]);
        self.shared_value(Op::DESCRIPTOR, words)
    }

    /// An operand's word, or zero where there is none.
    pub(super) fn word_or_zero(&mut self, inst: &Instruction, operand: Operand, word: Option<u16>) -> Value {
        match word.filter(|_| operand.is_some()) {
            Some(word) => self.word(inst, operand, word),
            None => self.u32(0),
        }
    }

    pub(super) fn sum(&mut self, a: Value, b: Value) -> Value {
        match (self.known(a), self.known(b)) {
            (_, Some(0)) => a,
            (Some(0), _) => b,
            _ => self.iadd(a, b),
        }
    }

    /// The address that a scalar pair and an unsigned offset make.
    fn based(&mut self, inst: &Instruction, offset: Value) -> Value {
        let base = match self.scalar_words(inst.src[Instruction::BASE]) {
            [low, high] if matches!(self.function()[low].op, Op::LOW | Op::CONST) => self.pack(low, high),
            halves => self.shared_value(Op::PACK, halves),
        };
        if self.known(offset) == Some(0) {
            return base;
        }
        let offset = ir!(self, (pack offset 0));
        self.sum(base, offset)
    }

    fn scratch(&mut self, offset: Value, constant: i32) -> Value {
        self.uses_scratch = true;
        self.private(offset, constant)
    }

    /// Whether the wave's offset in the scratch ring was added into an operand's first word.
    fn includes_scratch_offset(&mut self, inst: &Instruction, operand: Operand) -> bool {
        let slot = self.scalar(inst, operand, 0);
        let Some(mut value) = self.lazy.on_first_way(slot).value() else { return false };
        // Stack pointers are made by adding constants, call after call.
        for _ in 0..256 {
            let Some([a, b]) = self.made_by(Op::IADD, value).or(self.made_by(Op::ISUB, value)) else { break };
            value = if b == self.scratch_offset || self.known(a).is_some() && a != self.scratch_offset { b } else { a };
        }
        value == self.scratch_offset
    }

    fn buffer_place(&mut self, inst: &Instruction, may_be_scratch: bool) -> Value {
        let (address, (indexed, has_offset)) = (inst.src[Instruction::ADDRESS], inst.buffer_addressing());
        let index = self.word_or_zero(inst, address, indexed.then_some(0));
        let offset = self.word_or_zero(inst, address, has_offset.then_some(indexed.into()));
        let skip = self.read(inst, inst.src[Instruction::SCALAR_OFFSET]);
        if self.launch.scratch_offset {
            let carriers = [Instruction::BASE, Instruction::SCALAR_OFFSET];
            if carriers.iter().any(|&at| self.includes_scratch_offset(inst, inst.src[at])) {
                if indexed || !may_be_scratch {
                    self.refuse("scratch memory has neither indices nor formats");
                }
                // The ring interleaves the lanes, so a scalar offset counts the bytes of all of them.
                let shift = self.launch.wave_size().ilog2();
                let frame = if self.known(skip) == Some(0) { skip } else { ir!(self, (lshr skip shift)) };
                let offset = self.sum(offset, frame);
                return self.scratch(offset, inst.offset());
            }
        }
        let buffer = self.buffer(inst);
        self.element(buffer, index, offset, skip, inst.offset())
    }

    fn flat_routes(&mut self, inst: &Instruction) -> Routes {
        let (address, exec) = (self.read(inst, inst.src[Instruction::ADDRESS]), self.exec());
        // The top bit of the offset field is ignored.
        let (offset, launch) = (inst.offset() & 0x7ff, self.launch);
        let mut elsewhere = exec;
        let apertures =
            [(launch.shared_aperture(), launch.shared_bytes), (launch.private_aperture(), launch.private_bytes)];
        let [shared, private] = apertures.map(|(aperture, size)| {
            (aperture != 0 && size != 0).then(|| {
                let inside = ir!(self, (ieq (high address) aperture));
                elsewhere = ir!(self, (and elsewhere (not inside)));
                (self.low(address), self.and(exec, inside))
            })
        });
        [
            Some((self.global(address, offset), elsewhere)),
            shared.map(|(low, lanes)| (self.shared(low, offset), lanes)),
            private.map(|(low, lanes)| (self.scratch(low, offset), lanes)),
        ]
    }

    /// What makes the place of a scalar access, so many bytes on.
    #[inline]
    fn scalar_places(&mut self, inst: &Instruction) -> impl Fn(&mut Self, i32) -> Value + use<'a> {
        let (offset, constant) = (self.numbered(inst.src[Instruction::SCALAR_OFFSET].code, 0), inst.offset() & !3);
        let in_buffer = inst.src[Instruction::BASE].count == 4;
        let base = if in_buffer { self.buffer(inst) } else { self.based(inst, offset) };
        move |l, further| match in_buffer {
            true => l.flat_element(base, offset, constant + further),
            false => l.global(base, constant + further),
        }
    }

    pub(super) fn load_scalars(&mut self, inst: &Instruction) {
        let (destination, place_at, lanes) = (inst.dst[0], self.scalar_places(inst), self.mask(true));
        for first in (0..destination.count).step_by(4) {
            let count = (destination.count - first).min(4);
            let (place, access) = (place_at(self, 4 * i32::from(first)), self.access(inst, 4 * count));
            let data = self.load(place, lanes, access);
            for word in 0..count {
                let value = self.extract(data, word.into());
                self.set_scalar(destination, (first + word).into(), Slot::of(value));
            }
        }
    }

    /// Where an instruction's access goes.
    fn routes(&mut self, inst: &Instruction) -> Routes {
        let (address, base) = (inst.src[Instruction::ADDRESS], inst.src[Instruction::BASE]);
        if inst.row.encoding == Encoding::Smem {
            let place = self.scalar_places(inst)(self, 0);
            return [Some((place, self.mask(true))), None, None];
        }
        self.written_lanes = self.exec();
        let place = match inst.row.encoding {
            Encoding::Flat => return self.flat_routes(inst),
            Encoding::Ds => super::lds::place(self, inst),
            Encoding::Scratch => {
                let offset = self.word_or_zero(inst, if base.is_some() { base } else { address }, Some(0));
                self.scratch(offset, inst.offset())
            }
            Encoding::Global => {
                let address = match (address.count, base.is_some()) {
                    (2, _) => self.read(inst, address),
                    (1, _) => {
                        let offset = self.read(inst, address);
                        self.based(inst, offset)
                    }
                    _ => {
                        let offset = self.lane_offset();
                        if base.is_some() { self.based(inst, offset) } else { ir!(self, (pack offset 0)) }
                    }
                };
                self.global(address, inst.offset())
            }
            _ => self.buffer_place(inst, true),
        };
        [Some((place, self.written_lanes)), None, None]
    }

    /// The offset of a word for each lane.
    pub(super) fn lane_offset(&mut self) -> Value {
        let lane = self.lane_id();
        ir!(self, (shl lane 2))
    }

    pub(super) fn access(&self, inst: &Instruction, bytes: u8) -> Access {
        let unaligned = self.launch.unaligned && bytes > 1 && inst.row.encoding != Encoding::Smem;
        Access { bytes, unaligned, coherent: inst.glc() }
    }

    /// Accesses each route, and gives each lane the result from its own.
    fn along<const N: usize>(&mut self, routes: Routes, access: impl Fn(&mut Self, Route) -> [Value; N]) -> [Value; N] {
        let mut joined: Option<[Value; N]> = None;
        for route @ (_, lanes) in routes.into_iter().flatten() {
            let new = access(self, route);
            joined = Some(match joined {
                Some(old) => std::array::from_fn(|at| self.select(lanes, new[at], old[at])),
                None => new,
            });
        }
        joined.unwrap_or([self.written_lanes; N])
    }

    pub(super) fn load_registers(&mut self, inst: &Instruction, width: Width, half: Half) {
        let (destination, words) = (inst.dst[0], inst.row.writes[0].registers(false));
        let (routes, access) = (self.routes(inst), self.access(inst, width.bytes(words)));
        let mut loaded = self.along(routes, |l, (place, lanes)| {
            let data = l.load(place, lanes, access);
            let mut run = [l.extract(data, 0); 4];
            (1..words).for_each(|word| run[usize::from(word)] = l.extract(data, word.into()));
            run
        });
        let first = loaded[0];
        loaded[0] = match width {
            Width::SignedByte if half != Half::Whole => ir!(self, (and (sbfe first 0 8) 0xffff)),
            Width::SignedByte => ir!(self, (sbfe first 0 8)),
            Width::SignedShort => ir!(self, (sbfe first 0 16)),
            _ => first,
        };
        if half != Half::Whole && destination.is_some() {
            let old = self.vgpr(destination.code);
            loaded[0] = self.with_half(old, loaded[0], half == Half::High);
        }
        self.deliver(inst, &loaded[..words.into()]);
    }

    /// Puts loaded words into the destination, followed by a status if one is asked for; or into LDS.
    fn deliver(&mut self, inst: &Instruction, words: &[Value]) {
        if inst.loads_to_lds() {
            return super::lds::receive(self, inst, words);
        }
        let destination = inst.dst[0];
        for word in 0..destination.count {
            let value = words.get(usize::from(word)).copied().unwrap_or_else(|| self.u32(0));
            self.set_word(destination, word.into(), value);
        }
    }

    pub(super) fn gather(&mut self, inst: &Instruction, data: Operand) -> Value {
        let mut words = [self.written_lanes; 4];
        (0..data.count).for_each(|word| words[usize::from(word)] = self.word(inst, data, word.into()));
        self.words(&words[..data.count.into()])
    }

    pub(super) fn store_registers(&mut self, inst: &Instruction, width: Width, half: Half) {
        let source = inst.src[Instruction::DATA];
        let (routes, mut data) = (self.routes(inst), self.gather(inst, source));
        if width != Width::Words {
            data = self.half_of(data, half == Half::High);
        }
        let access = self.access(inst, width.bytes(source.count));
        for (place, lanes) in routes.into_iter().flatten() {
            self.store(place, data, lanes, access);
        }
    }

    fn formatted(&mut self, inst: &Instruction, components: u8, half: Half) -> (Value, Formatted) {
        self.written_lanes = self.exec();
        let format = if inst.row.encoding == Encoding::Mtbuf { inst.buffer_format() as u8 } else { 0 };
        if inst.row.encoding == Encoding::Mtbuf && !(1..=77).contains(&format) {
            self.refuse("gfx10 has no such buffer format");
        }
        let how = Formatted { components, format, half: half != Half::Whole, coherent: inst.glc() };
        (self.buffer_place(inst, false), how)
    }

    pub(super) fn load_format(&mut self, inst: &Instruction, components: u8, half: Half) {
        let (place, how) = self.formatted(inst, components, half);
        let data = self.builder.load_formatted(place, self.written_lanes, how);
        let mut words = [data; 4];
        for component in 0..components {
            let (value, at) = (self.extract(data, component.into()), usize::from(component));
            match (half, component % 2) {
                (Half::Whole, _) => words[at] = value,
                (_, 1) => words[at / 2] = self.with_half(words[at / 2], value, true),
                _ if component + 1 < components => words[at / 2] = value,
                _ => {
                    let old = self.word_or_zero(inst, inst.dst[0], Some((component / 2).into()));
                    let value = ir!(self, (and value 0xffff));
                    words[at / 2] = self.with_half(old, value, half == Half::High);
                }
            }
        }
        self.deliver(inst, &words[..inst.row.writes[0].registers(false).into()]);
    }

    pub(super) fn store_format(&mut self, inst: &Instruction, components: u8, half: Half) {
        let ((place, how), source) = (self.formatted(inst, components, half), inst.src[Instruction::DATA]);
        let mut words = [place; 4];
        for component in 0..components {
            let word = self.word(inst, source, u16::from(if half == Half::Whole { component } else { component / 2 }));
            words[usize::from(component)] = match half {
                Half::Whole => word,
                _ => self.widened(word, half == Half::High || component % 2 == 1, Type::U16),
            };
        }
        let data = self.words(&words[..components.into()]);
        self.builder.store_formatted(place, data, self.written_lanes, how);
    }

    pub(super) fn update(&mut self, inst: &Instruction, kind: Atomic) {
        let (mut routes, operand) = (self.routes(inst), inst.src[Instruction::DATA]);
        let compares = matches!(kind, Atomic::COMPARE_SWAP | Atomic::FCOMPARE_SWAP);
        let (data, other) = if inst.row.encoding == Encoding::Ds {
            let first = self.read(inst, operand);
            let second = if inst.src[2].is_some() { self.read(inst, inst.src[2]) } else { first };
            if compares { (second, first) } else { (first, second) }
        } else {
            let count = operand.count >> u8::from(compares);
            let mut part = |first| match count {
                1 => self.word(inst, operand, first),
                _ => self.double_word(inst, operand, first),
            };
            let first = part(0);
            (first, if compares { part(count.into()) } else { first })
        };
        let is_scalar = inst.row.encoding == Encoding::Smem;
        if is_scalar {
            let lane = self.lane_id();
            routes[0] = routes[0].map(|(place, _)| (place, ir!(self, (ieq lane 0))));
        }
        let [old] = self.along(routes, |l, (place, lanes)| [l.atomic(kind, place, data, other, lanes)]);
        let destination = inst.dst[0];
        if destination.is_some() {
            for (word, slot) in (0..destination.count).zip(self.split(old, destination.count == 2)) {
                let value = self.bits(slot);
                let value = if is_scalar { ir!(self, (read_lane value 0)) } else { value };
                self.set_word(destination, word.into(), value);
            }
        }
    }
}

impl Width {
    fn bytes(self, words: u8) -> u8 {
        match self {
            Width::Byte | Width::SignedByte => 1,
            Width::Short | Width::SignedShort => 2,
            Width::Words => 4 * words,
        }
    }
}
