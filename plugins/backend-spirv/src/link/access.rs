//! The routine for one memory access: takes its parameters apart, finds its window, and moves the data.

use hotshade_plugin_api::ir::{self, Atomic, Formatted, Op, Property};

use super::Linker;
use super::buffer::Buffer;
use super::window::{Storage, Window, round_down};
use crate::routine::Routine;
use crate::spirv::{Expr, Ty};

/// Where one lane's access goes.
#[derive(Clone, Copy)]
pub(super) struct Access<'w> {
    /// The op that made the place.
    pub(super) place: Op,
    pub(super) buffer: Option<Buffer<'w>>,
    /// A byte offset, or a guest address.
    pub(super) offset: Expr<'w>,
    pub(super) index: Expr<'w>,
    pub(super) skip: Expr<'w>,
    pub(super) copy: Expr<'w>,
    pub(super) mask: Expr<'w>,
    /// What `offset` and `skip` are known to be multiples of.
    pub(super) alignment: u32,
    /// What the guest rounds the address down to.
    pub(super) unit: u32,
    pub(super) is_coherent: bool,
    /// It needs no range check of the guest's.
    pub(super) is_in_range: bool,
}

impl<'w> Linker<'w> {
    /// Writes the routine's body and gives its result, which for a store is of no use.
    pub(super) fn access(&self, routine: &Routine, mut parameters: &[Expr<'w>]) -> Option<Expr<'w>> {
        let (w, place) = (self.w, routine.place);
        let mask = if place.has_mask { *parameters.split_off_last()? } else { w.bool(true) };
        let buffer = match (Op(place.op), place.binding) {
            (_, Some(number)) => Some(Buffer::Bound(number.into(), *self.state.buffers().get(usize::from(number))?)),
            (Op::ELEMENT | Op::FLAT_ELEMENT, None) => Some(Buffer::Loose(parameters.split_off(..4)?.try_into().ok()?)),
            _ => None,
        };
        let mut next_if =
            |is_given: bool| if is_given { parameters.split_off_first().copied() } else { Some(w.u32(0)) };
        let (offset, index) = (next_if(true)?, next_if(place.has_index)?);
        let (skip, copy) = (next_if(place.has_skip)?, next_if(place.has_copy)?);
        let (place, alignment, is_in_range) = (Op(place.op), place.alignment.into(), place.is_in_range);
        let access = Access {
            place,
            buffer,
            offset,
            index,
            skip,
            copy,
            mask,
            alignment,
            unit: 1,
            is_coherent: false,
            is_in_range,
        };
        // Inside a branch on the mask, every lane takes part.
        let taking_part = Access { mask: w.bool(true), ..access };

        let how = ir::Access::from_bits(routine.immediate.into());
        let (bytes, is_coherent) = (u32::from(how.bytes), how.coherent);
        let unit = if how.unaligned { 1 } else { bytes.min(4) };
        let formatted = Formatted::from_bits(routine.immediate.into());
        match (routine.op, parameters) {
            (Op::LOAD, []) => return Some(self.load(&Access { unit, is_coherent, ..access }, bytes)),
            (Op::LOAD_FORMATTED, []) => return Some(self.load_formatted(&access, buffer?, formatted)),
            (Op::ATOMIC, &[data, other]) => {
                let access = Access { unit: data.ty.bytes(), ..taking_part };
                let atomic =
                    || self.atomic(&self.window(&access, 0, access.unit), Atomic(routine.immediate as u8), data, other);
                return Some(w.or_zero(data.ty, mask, atomic));
            }
            (Op::STORE, words) => {
                w.when(mask, || self.store(&Access { unit, is_coherent, ..taking_part }, bytes, words))
            }
            (Op::STORE_FORMATTED, words) => {
                let buffer = buffer?;
                w.when(mask, || self.store_formatted(&taking_part, buffer, formatted, words));
            }
            _ => return None,
        }
        Some(mask)
    }

    /// The window for the `bytes` that lie `past` bytes into an access. Only a swizzled buffer is taken in such parts.
    pub(super) fn window(&self, access: &Access<'w>, past: u32, bytes: u32) -> Window<'w> {
        if let Some(buffer) = access.buffer {
            return self.buffer_window(access, buffer, past, bytes);
        }
        let w = self.w;
        let (start, alignment) =
            (round_down(access.offset, access.unit, access.alignment), access.alignment.max(access.unit));
        let Some((storage, size)) = self.local_memory(access) else {
            return self.global_window(start, alignment, access.mask.select(w.u32(bytes), 0), access.is_coherent);
        };
        let room = if access.is_in_range { w.u32(u32::MAX) } else { w.u32(size).saturating_sub(start) };
        Window::new(storage, start + access.copy * size, alignment, room)
    }

    /// The LDS or the scratch memory, with its size.
    fn local_memory(&self, access: &Access<'w>) -> Option<(Storage, u32)> {
        let (storage, size) = match access.place {
            Op::SHARED => (Storage::Shared, Property::SHARED_BYTES),
            Op::PRIVATE => (Storage::Private, Property::PRIVATE_BYTES),
            _ => return None,
        };
        Some((storage, self.setting.properties.get(size) as u32))
    }

    /// For an access to LDS or scratch that cannot straddle the end: whether it is in range. One test then serves all
    /// its words.
    fn is_wholly_in_range(&self, access: &Access<'w>, bytes: u32) -> Option<Expr<'w>> {
        let (_, size) = self.local_memory(access).filter(|(_, size)| !access.is_in_range && *size != 0)?;
        (access.alignment | size).is_multiple_of(bytes.next_power_of_two()).then(|| access.offset.below(size))
    }

    pub(super) fn load(&self, access: &Access<'w>, bytes: u32) -> Expr<'w> {
        let (w, ty) = (self.w, Ty::U32.times(bytes.div_ceil(4)));
        if let Some(is_in_range) = self.is_wholly_in_range(access, bytes) {
            return w.or_zero(ty, is_in_range, || self.load(&Access { is_in_range: true, ..*access }, bytes));
        }
        if let Some(buffer) = access.buffer.filter(|_| !access.is_in_range && self.checks_only_records(access)) {
            let (has_record, access) = self.check_range(access, buffer, bytes);
            return w.or_zero(ty, has_record, || self.load(&access, bytes));
        }
        let apart = if bytes > 4 { self.is_swizzled(access) } else { w.bool(false) };
        let word = |index: u32| self.read(&self.window(access, 4 * index, 4), 4);
        w.or_zero(ty, apart, || w.vector(&(0..bytes / 4).map(word).collect::<Vec<_>>()))
            | w.or_zero(ty, !apart, || self.read(&self.window(access, 0, bytes), bytes))
    }

    pub(super) fn store(&self, access: &Access<'w>, bytes: u32, words: &[Expr<'w>]) {
        if let Some(is_in_range) = self.is_wholly_in_range(access, bytes) {
            return self.w.when(is_in_range, || self.store(&Access { is_in_range: true, ..*access }, bytes, words));
        }
        let apart = if bytes > 4 { self.is_swizzled(access) } else { self.w.bool(false) };
        self.w.when(apart, || {
            words.iter().zip(0..).for_each(|(word, index)| self.write(&self.window(access, 4 * index, 4), 4, &[*word]));
        });
        self.w.when(!apart, || self.write(&self.window(access, 0, bytes), bytes, words));
    }
}
