//! A buffer's stride, swizzle and range check. For a bound buffer these are constants, and nearly all of this folds.

use hotshade_plugin_api::compile::{BufferShape, Feature, RangeCheck};
use hotshade_plugin_api::ir::{Effect, Op};

use super::Linker;
use super::access::Access;
use super::variables::Sharing;
use super::window::{Storage, Window, round_down};
use crate::routine::{Place, Routine};
use crate::spirv::{Expr, Ty};

/// A descriptor, as far as it is known.
#[derive(Clone, Copy)]
pub(super) enum Buffer<'w> {
    Bound(u32, BufferShape),
    /// The plan could not find it, so the shader has its words and goes through the range table.
    Loose([Expr<'w>; 4]),
}

/// Where in a buffer an access lies.
struct Position<'w> {
    index: Expr<'w>,
    /// In its record.
    offset: Expr<'w>,
    offset_alignment: u32,
    /// From the base.
    start: Expr<'w>,
    alignment: u32,
}

impl<'w> Linker<'w> {
    /// Bits of the descriptor's second or fourth word.
    pub(super) fn descriptor_field(&self, buffer: Buffer<'w>, word: usize, first: u32, count: u32) -> Expr<'w> {
        match buffer {
            Buffer::Bound(_, shape) => self.w.u32(if word == 1 { shape.word1 } else { shape.word3 }),
            Buffer::Loose(words) => words[word],
        }
        .field(first, count)
    }

    /// Whether the words of one access lie apart.
    pub(super) fn is_swizzled(&self, access: &Access<'w>) -> Expr<'w> {
        match access.buffer {
            Some(buffer) if access.place == Op::ELEMENT => self.descriptor_field(buffer, 1, 31, 1).differs(0),
            _ => self.w.bool(false),
        }
    }

    /// Whether the descriptor is known to take or drop an access whole, by its index alone, as a vertex buffer's does.
    pub(super) fn checks_only_records(&self, access: &Access<'w>) -> bool {
        let Some(Buffer::Bound(_, shape)) = access.buffer else { return false };
        access.place == Op::ELEMENT
            && matches!(shape.range_check(), RangeCheck::Index | RangeCheck::NotEmpty)
            && self.is_swizzled(access).constant() == Some(0)
    }

    /// The position, were its record the first.
    fn in_record(&self, access: &Access<'w>, buffer: Buffer<'w>, past: u32) -> Position<'w> {
        let (w, offset, mut index) = (self.w, access.offset + past, access.index);
        if access.place == Op::ELEMENT {
            let lane = || self.setting.layout.lane_id(w, access.copy);
            index = index + self.descriptor_field(buffer, 3, 23, 1).differs(0).pick(lane, || w.u32(0));
        }
        let alignment = 1 << (access.alignment | past).trailing_zeros();
        Position { index, offset, offset_alignment: alignment, start: offset, alignment }
    }

    fn locate(&self, access: &Access<'w>, buffer: Buffer<'w>, past: u32) -> Position<'w> {
        let field = |word, first, count| self.descriptor_field(buffer, word, first, count);
        let Position { index, offset, offset_alignment, mut start, mut alignment } =
            self.in_record(access, buffer, past);
        if access.place == Op::ELEMENT {
            let stride = field(1, 16, 14);
            let interleaved = || {
                let shift = field(3, 21, 2) + 3;
                let row = (index >> shift) * stride + round_down(offset, 4, offset_alignment);
                (row << shift) + (index - ((index >> shift) << shift)) * 4 + (offset & 3)
            };
            let is_swizzled = self.is_swizzled(access);
            start = is_swizzled.pick(interleaved, || index * stride + offset) + access.skip;
            let step = match (is_swizzled.constant(), stride.constant()) {
                (Some(0), _) if index.constant() == Some(0) => 0,
                (Some(0), Some(stride)) => stride as u32,
                (Some(_), _) => 4,
                (None, _) => 1,
            };
            alignment = 1 << (alignment | step).trailing_zeros();
        }
        let start = round_down(start, access.unit, alignment);
        Position { index, offset, offset_alignment, start, alignment: alignment.max(access.unit) }
    }

    /// Whether the descriptor has the position's record, and if so how many bytes from there it lets through.
    fn room(&self, access: &Access<'w>, buffer: Buffer<'w>, position: &Position<'w>) -> (Expr<'w>, Expr<'w>) {
        let (w, stride) = (self.w, self.descriptor_field(buffer, 1, 16, 14));
        let records = match buffer {
            Buffer::Bound(number, _) => self.variables.draw_word(2 * number + 1).load(),
            Buffer::Loose(words) => words[2],
        };
        if access.place == Op::FLAT_ELEMENT {
            let stride = stride.equals(0).select(w.u32(1), stride);
            return (w.bool(true), (records.min(w.u32(u32::MAX) / stride) * stride).saturating_sub(position.start));
        }
        let check = self.descriptor_field(buffer, 3, 28, 2);
        let is = |kind: RangeCheck| check.equals(kind as u32);
        let in_record = || stride.saturating_sub(round_down(position.offset, access.unit, position.offset_alignment));
        let by_index = || is(RangeCheck::IndexAndOffset).pick(in_record, || w.u32(u32::MAX));
        let has_record = || is(RangeCheck::NotEmpty).select(w.u32(0), position.index).below(records);
        let is_raw = is(RangeCheck::Raw);
        (is_raw.pick(|| w.bool(true), has_record), is_raw.pick(|| records.saturating_sub(position.start), by_index))
    }

    fn bytes_in_range(&self, access: &Access<'w>, buffer: Buffer<'w>, position: &Position<'w>) -> Expr<'w> {
        let (has_record, room) = self.room(access, buffer, position);
        has_record.select(room, 0)
    }

    /// Whether all of an access passes the descriptor's range check, and the access as it is if so.
    pub(super) fn check_range(&self, access: &Access<'w>, buffer: Buffer<'w>, bytes: u32) -> (Expr<'w>, Access<'w>) {
        let position = match self.checks_only_records(access) {
            true => self.in_record(access, buffer, 0),
            false => self.locate(access, buffer, 0),
        };
        let (has_record, room) = self.room(access, buffer, &position);
        // The words of a swizzled element lie apart, so each is still checked.
        let is_in_range = self.is_swizzled(access).constant() == Some(0);
        (has_record & room.at_least(bytes), Access { is_in_range, ..*access })
    }

    /// Whether the shader can change a bound buffer: through its own binding, another, or a pointer.
    pub(super) fn may_write(&self, number: u32) -> bool {
        let reaches_it = |place: Place| match Op(place.op) {
            Op::GLOBAL | Op::ELEMENT | Op::FLAT_ELEMENT => place.binding.is_none_or(|other| u32::from(other) == number),
            _ => false,
        };
        let writes = |routine: &Routine| routine.op.info().effect == Effect::Writes && reaches_it(routine.place);
        self.state.buffers().get(number as usize).is_none_or(|shape| shape.overlaps_writes)
            || self.routines.borrow().called.iter().any(|(_, routine)| writes(routine))
    }

    /// The window for the `bytes` that lie `past` bytes into an access.
    pub(super) fn buffer_window(&self, access: &Access<'w>, buffer: Buffer<'w>, past: u32, bytes: u32) -> Window<'w> {
        let (w, unit, target) = (self.w, access.unit, &self.setting.target);
        let position = self.locate(access, buffer, past);
        let room = || if access.is_in_range { w.u32(bytes) } else { self.bytes_in_range(access, buffer, &position) };
        let (number, shape) = match buffer {
            Buffer::Bound(number, shape) => (number, shape),
            Buffer::Loose([low, high, ..]) => {
                let address = round_down(w.pack(Ty::U64, low, high & 0xFFFF) + position.start.resize(Ty::U64), unit, 1);
                let wanted = round_down(room().min(bytes), bytes.min(4), 1);
                return self.global_window(address, unit, access.mask.select(wanted, 0), access.is_coherent);
            }
        };

        let sharing = match access.is_coherent {
            true => Sharing::Coherent,
            false if !self.may_write(number) => Sharing::ReadOnly,
            false => Sharing::Aliased,
        };
        let storage = Storage::Bound { buffer: number, sharing };
        let starts_its_range = u64::from(shape.alignment) >= target.get(Feature::BUFFER_ALIGNMENT);
        let bias = if starts_its_range { w.u32(0) } else { self.variables.draw_word(2 * number).load() };
        let alignment = position.alignment.min(shape.alignment);
        let is_robust = target.has(Feature::ROBUST_BUFFERS);
        let is_raw = shape.range_check() == RangeCheck::Raw && (access.place == Op::ELEMENT || shape.stride() == 0);
        if is_robust && is_raw && shape.alignment >= 4 && alignment >= unit.max(bytes.min(4)) {
            // The binding ends where the buffer does, so the host's check is the guest's. Counted in words, the bias
            // cannot carry a far offset round into the buffer.
            let window = Window::new(storage, position.start, alignment, w.u32(u32::MAX));
            if starts_its_range {
                return window;
            }
            let window = window.in_words();
            return Window { first: window.first + (bias >> 2), ..window };
        }
        let start = round_down(position.start + bias, unit, shape.alignment);
        let mut room = room();
        if !is_robust {
            room = room.min(self.variables.bound_bytes(number).saturating_sub(start));
        }
        Window::new(storage, start, alignment.max(unit), room)
    }
}
