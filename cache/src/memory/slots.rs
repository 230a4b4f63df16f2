//! A slot for each entry that the session has met, and the pins and handles that refer to one.
//!
//! Slots never move and are never reused for another key, so a reader needs no lock to reach one. A pin does not count
//! itself on the whole arena, which every thread would contend for. Instead, whoever finds a slot pinned when it wants
//! it freed lends the arena one reference, which the last pin gives back. Dropping [`Slots`] does that for every slot.
#![allow(unsafe_code)]

use std::any::Any;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::ptr::NonNull;

use super::Hash;
use super::cell::{Cell, Closed};
use super::payload::Payload;
use super::prefetch::claim_line;
use super::sync::Ordering::{Acquire, Relaxed, Release};
use super::sync::{Arc, AtomicPtr, AtomicU32, AtomicU64, CHUNK, CHUNKS, null_pointers};

/// In a pin's copy of its handle, where no index reaches: it is counted, and does not have the seat.
const COUNTED: u64 = 1 << 31;
const END: u32 = u32::MAX;

/// One cache line, which is all that a hit touches of the entry.
#[repr(align(64))]
#[derive(Default)]
pub(crate) struct Slot {
    cell: Cell<Payload>,
    key: [AtomicU64; 2],
    /// The next slot with uses to gather.
    next_used: AtomicU32,
    generation: AtomicU32,
}

#[repr(C)]
struct Chunk {
    slots: [Slot; CHUNK],
    /// For a pin to give a loan back with, so that it need not carry this itself.
    arena: *const Arena,
}

/// Told the index of a watched slot whose last pin went. False if nobody is left to care.
type OnUnpinned = Box<dyn Fn(u32) -> bool + Send + Sync>;

/// What first uses write, on a line of its own.
#[repr(align(64))]
struct Used {
    head: AtomicU32,
    clock: AtomicU32,
}

struct Arena {
    chunks: Box<[AtomicPtr<Chunk>; CHUNKS]>,
    len: AtomicU32,
    /// Random, so that a handle from another cache is stale.
    first_generation: u32,
    on_unpinned: OnUnpinned,
    used: Used,
}

pub(crate) struct Slots(Arc<Arena>);

/// Refers to a resident entry without keeping it so. It goes stale when the cache evicts the entry, or wants to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(u64);

impl Handle {
    #[inline]
    fn new(index: u32, generation: u32) -> Handle {
        Handle(u64::from(generation) << 32 | u64::from(index))
    }

    #[inline]
    fn index(self) -> u32 {
        self.0 as u32
    }
}

/// Keeps an entry in memory for as long as it lives, even past the cache. It may move between threads.
// Two words, so that it stays in registers.
pub struct Pin {
    /// Made from its chunk's pointer, so that it leads back there.
    slot: NonNull<Slot>,
    handle: u64,
}

// SAFETY: a pin only shares a payload, which is `Send` and `Sync`, and changes atomics.
unsafe impl Send for Pin {}
// SAFETY: as above.
unsafe impl Sync for Pin {}

thread_local! {
    /// Only orders uses. A fiber that moves to another thread makes that order a little less exact.
    static TICK: std::cell::Cell<u32> = const { std::cell::Cell::new(0) };
}

impl Slot {
    #[inline]
    pub fn key(&self) -> Hash {
        [self.key[0].load(Relaxed), self.key[1].load(Relaxed)]
    }

    #[inline]
    pub(super) fn handle(&self, index: u32) -> Handle {
        Handle::new(index, self.generation.load(Relaxed))
    }

    #[inline]
    fn is_current(&self, handle: Handle) -> bool {
        self.generation.load(Relaxed) == (handle.0 >> 32) as u32
    }

    #[inline]
    fn stamp(&self) -> u32 {
        let tick = TICK.get().wrapping_add(1);
        TICK.set(tick);
        self.cell.pins().stamp().store(tick, Relaxed);
        tick
    }

    pub fn fill(&self, payload: Payload) -> Result<(), Payload> {
        self.cell.fill(payload)
    }

    fn close(&self, arena: &Arc<Arena>) -> Option<Option<Payload>> {
        // Taken beforehand, because the last pin may go at any moment after the cell is watched.
        let mut loan = None;
        match self.cell.close(|| loan = Some(arena.clone())) {
            Closed::Emptied(payload) => return Some(payload),
            Closed::Pinned { first: true } => std::mem::forget(loan),
            Closed::Pinned { first: false } => {}
        }
        None
    }

    /// Makes the handles given out so far stale.
    pub fn expire(&self) {
        self.generation.fetch_add(1, Relaxed);
    }
}

impl Slots {
    pub fn new(on_unpinned: OnUnpinned) -> Slots {
        let chunks = null_pointers();
        let (first_generation, len) = (RandomState::new().hash_one(0) as u32, AtomicU32::new(0));
        let used = Used { head: AtomicU32::new(END), clock: AtomicU32::new(0) };
        Slots(Arc::new(Arena { chunks, len, first_generation, on_unpinned, used }))
    }

    /// Adds an empty slot, unless there are too many. One thread at a time may call this.
    pub fn push(&self, key: Hash) -> Option<u32> {
        let index = self.0.len.load(Relaxed);
        let place = self.0.chunks.get(index as usize / CHUNK)?;
        if place.load(Acquire).is_null() {
            // Made in place: a chunk is as large as a fiber's whole stack.
            let chunk = Box::into_raw(Box::<Chunk>::new_uninit()).cast::<Chunk>();
            // SAFETY: the box is this thread's alone, and every field of it is written.
            unsafe {
                (0..CHUNK).for_each(|at| (&raw mut (*chunk).slots[at]).write(Slot::default()));
                (&raw mut (*chunk).arena).write(Arc::as_ptr(&self.0));
            }
            place.store(chunk, Release);
        }
        let slot = self.get(index)?;
        claim_line(std::ptr::from_ref(slot).wrapping_add(2));
        slot.key.iter().zip(key).for_each(|(half, value)| half.store(value, Relaxed));
        slot.generation.store(self.0.first_generation, Relaxed);
        self.0.len.store(index + 1, Release);
        Some(index)
    }

    #[inline]
    fn locate(&self, index: u32) -> Option<NonNull<Slot>> {
        let chunk = NonNull::new(self.0.chunks.get(index as usize / CHUNK)?.load(Acquire))?;
        // SAFETY: a chunk begins with its slots.
        Some(unsafe { chunk.cast::<Slot>().add(index as usize % CHUNK) })
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&Slot> {
        // SAFETY: a chunk lives as long as the arena.
        self.locate(index).map(|slot| unsafe { slot.as_ref() })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Slot> {
        (0..self.0.len.load(Acquire)).filter_map(|index| self.get(index))
    }

    /// Pins a slot and counts no use.
    pub fn pin(&self, index: u32) -> Option<Pin> {
        self.pin_counted(index, false)
    }

    /// The usual hit: a use of a slot whose seat is free, if `handle_of` gives a handle for it.
    #[inline(always)]
    pub(super) fn sit(&self, index: u32, handle_of: impl FnOnce(&Slot) -> Option<Handle>) -> Option<Pin> {
        let place = self.locate(index)?;
        // SAFETY: a chunk lives as long as the arena.
        let slot = unsafe { place.as_ref() };
        // A hit reads the slot and then writes it. If another core used it last, that is one transfer and not two.
        claim_line(slot);
        let handle = handle_of(slot)?;
        if !slot.cell.pins().sit() {
            return None;
        }
        if slot.cell.pins().needs_listing() {
            std::hint::cold_path();
            self.list_unless_listed(slot, index);
        } else {
            slot.stamp();
        }
        Some(Pin { slot: place, handle: handle.0 })
    }

    pub(super) fn pin_counted(&self, index: u32, is_use: bool) -> Option<Pin> {
        let (place, slot) = (self.locate(index)?, self.get(index)?);
        let (handle, first) = (slot.handle(index), slot.cell.pins().pin(is_use)?);
        if is_use {
            self.note_use(slot, index, first);
        }
        Some(Pin { slot: place, handle: handle.0 | COUNTED })
    }

    #[inline(always)]
    pub fn pin_handle(&self, handle: Handle) -> Option<Pin> {
        let seated = self.sit(handle.index(), |slot| slot.is_current(handle).then_some(handle));
        seated.or_else(|| self.pin_handle_counted(handle))
    }

    #[cold]
    fn pin_handle_counted(&self, handle: Handle) -> Option<Pin> {
        self.get(handle.index()).filter(|slot| slot.is_current(handle))?;
        let mut pin = self.pin_counted(handle.index(), true)?;
        // If the handle has just gone stale, the pin's is no fresher.
        pin.handle = handle.0 | COUNTED;
        Some(pin)
    }

    #[inline]
    pub fn touch(&self, handle: Handle) -> bool {
        let Some(slot) = self.get(handle.index()).filter(|slot| slot.is_current(handle)) else { return false };
        slot.cell.pins().touch().map(|first| self.note_use(slot, handle.index(), first)).is_some()
    }

    #[inline]
    fn note_use(&self, slot: &Slot, index: u32, first: bool) {
        if first { self.list(slot, index) } else { _ = slot.stamp() }
    }

    #[cold]
    fn list_unless_listed(&self, slot: &Slot, index: u32) {
        self.note_use(slot, index, slot.cell.pins().list());
    }

    /// Stamps are exact within a thread. Threads hear of each other's only here, at first uses, so that repeated ones
    /// touch nothing that is shared.
    #[inline(never)]
    fn list(&self, slot: &Slot, index: u32) {
        let Used { head, clock } = &self.0.used;
        let behind = clock.load(Relaxed).wrapping_sub(TICK.get()).cast_signed();
        TICK.set(TICK.get().wrapping_add_signed(behind.max(0)));
        clock.store(slot.stamp(), Relaxed);
        let _ = head.fetch_update(Release, Relaxed, |head| {
            slot.next_used.store(head, Relaxed);
            Some(index)
        });
    }

    /// Appends `(order, index, uses)` for each slot used since the last call, in the order of their last use. One
    /// thread at a time may call this.
    #[inline]
    pub fn gather(&self, uses: &mut Vec<(i32, u32, u32)>) {
        let Used { head, clock } = &self.0.used;
        if head.load(Relaxed) == END {
            return;
        }
        let (mut index, now) = (head.swap(END, Acquire), clock.load(Relaxed));
        while let Some(slot) = self.get(index) {
            // Read first: once the uses are taken, the slot may be listed anew.
            let (next, pins) = (slot.next_used.load(Relaxed), slot.cell.pins());
            let (order, count) = (pins.stamp().load(Relaxed).wrapping_sub(now).cast_signed(), pins.take_uses());
            uses.extend((count > 0).then_some((order, index, count)));
            index = next;
        }
        uses.sort_unstable();
    }

    /// Whether the watch on a slot waits for its seat, and so may need [`look_again`](Self::look_again).
    pub fn awaits_seat(&self, index: u32) -> bool {
        self.get(index).is_some_and(|slot| slot.cell.pins().is_seat_counted())
    }

    /// Stands in for a holder that left the seat without noticing the watch.
    pub fn look_again(&self, index: u32) {
        let is_vacated = self.get(index).is_some_and(|slot| slot.cell.pins().take_vacated_seat());
        drop(self.locate(index).filter(|_| is_vacated).map(|slot| Pin { slot, handle: index.into() }));
    }

    /// Empties a slot and gives its payload. If it is pinned, gives nothing and reports when it no longer is. Either
    /// way, its handles go stale.
    pub fn close(&self, slot: &Slot) -> Option<Option<Payload>> {
        slot.expire();
        slot.close(&self.0)
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.iter().for_each(|slot| drop(self.close(slot)));
        // Nobody looks after this. A holder that overlooks its watch even now leaves the arena allocated.
        (0..self.0.len.load(Acquire)).for_each(|index| self.look_again(index));
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for chunk in self.chunks.iter().map(|chunk| chunk.load(Relaxed)).take_while(|chunk| !chunk.is_null()) {
            // SAFETY: `push` made it from a box. No pin is left, or it would hold the arena.
            drop(unsafe { Box::from_raw(chunk) });
        }
    }
}

impl Pin {
    #[inline]
    fn slot(&self) -> &Slot {
        // SAFETY: the arena lives while `Slots` does, and after that while any slot is pinned.
        unsafe { self.slot.as_ref() }
    }

    #[inline]
    fn payload(&self) -> Option<&Payload> {
        // SAFETY: the result borrows this pin.
        unsafe { self.slot().cell.value() }
    }

    /// The entry's bytes, which start on a word. Empty for an object.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self.payload() {
            Some(Payload::Bytes(bytes)) => bytes,
            other => {
                // Laid out apart, so that the first arm is one comparison.
                std::hint::cold_path();
                other.map_or(&[], Payload::bytes)
            }
        }
    }

    /// The entry's whole words.
    #[inline]
    pub fn words(&self) -> &[u32] {
        let bytes = self.bytes();
        bytemuck::try_cast_slice(&bytes[..bytes.len() - bytes.len() % 4]).unwrap_or(&[])
    }

    /// The entry's object, if it is one of this type.
    #[inline]
    pub fn object<T: Any>(&self) -> Option<&T> {
        match self.payload()? {
            Payload::Object(object) => object.downcast_ref(),
            _ => None,
        }
    }

    /// A handle that is as old as this pin: it is stale if the cache has wanted the entry gone since.
    #[inline]
    pub fn handle(&self) -> Handle {
        Handle(self.handle & !COUNTED)
    }

    /// Leaves the seat as a holder does that looked for a watch just before it began.
    #[cfg(test)]
    pub(crate) fn leave_unawares(self) {
        std::mem::ManuallyDrop::new(self).slot().cell.pins().free_seat();
    }

    /// # Safety
    /// This slot's watch has just ended, so the caller has the arena's loan to give back.
    #[cold]
    unsafe fn last_of_watched(slot: NonNull<Slot>, index: u32) {
        // SAFETY: the loan keeps the slot's chunk alive, and is taken over here.
        let (arena, slot) = unsafe {
            let chunk = slot.sub(index as usize % CHUNK).cast::<Chunk>();
            (Arc::from_raw(chunk.as_ref().arena), slot.as_ref())
        };
        if (arena.on_unpinned)(index) {
            return;
        }
        // The cache is gone, or going. The payload may itself hold pins, so it must not wait for the arena.
        drop(slot.close(&arena));
    }
}

impl Clone for Pin {
    fn clone(&self) -> Pin {
        assert!(self.slot().cell.pins().pin(false).is_some(), "a hundred million pins on one entry have been leaked");
        Pin { slot: self.slot, handle: self.handle | COUNTED }
    }
}

impl Drop for Pin {
    #[inline(always)]
    fn drop(&mut self) {
        let pins = self.slot().cell.pins();
        // SAFETY: this is the pin, and nothing borrows it any more.
        if unsafe { if self.handle & COUNTED == 0 { pins.leave() } else { pins.unpin() } } {
            // SAFETY: whoever started the watch lent a reference, and exactly one call reports its end.
            unsafe { Pin::last_of_watched(self.slot, self.handle().index()) };
        }
    }
}

impl fmt::Debug for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pin").field("handle", &self.handle()).field("bytes", &self.bytes().len()).finish()
    }
}
