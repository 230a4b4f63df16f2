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
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use super::cell::{Cell, Closed};
use super::payload::Payload;
use crate::key::Hash;

const CHUNK: usize = 1024;
/// The most entries that a session can meet: 12 GB of bookkeeping.
pub(super) const MAX_SLOTS: usize = (1 << 26) - CHUNK;
const END: u32 = u32::MAX;

/// One cache line, which is all that a hit touches of the entry.
#[repr(align(64))]
#[derive(Default)]
pub(crate) struct Slot {
    cell: Cell<Payload>,
    key: [AtomicU64; 2],
    /// Orders the last use among those gathered with it.
    stamp: AtomicU64,
    /// The next slot with uses to gather.
    next_used: AtomicU32,
    generation: AtomicU32,
}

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
    clock: AtomicU64,
}

struct Arena {
    chunks: Box<[AtomicPtr<Chunk>; MAX_SLOTS / CHUNK]>,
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
    chunk: NonNull<Chunk>,
    handle: Handle,
}

// SAFETY: a pin only shares a payload, which is `Send` and `Sync`, and changes atomics.
unsafe impl Send for Pin {}
// SAFETY: as above.
unsafe impl Sync for Pin {}

thread_local! {
    /// Only orders uses. A fiber that moves to another thread makes that order a little less exact.
    static TICK: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

impl Slot {
    #[inline]
    pub fn key(&self) -> Hash {
        [self.key[0].load(Relaxed), self.key[1].load(Relaxed)]
    }

    /// A hit reads the slot and then writes it. If another core used it last, this makes that one transfer and not two.
    #[inline(always)]
    fn claim_line(&self) {
        // SAFETY: a prefetch changes nothing, and every x86-64 processor runs this one or ignores it.
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) self, options(nostack, preserves_flags, readonly));
        }
    }

    #[inline]
    fn handle(&self, index: u32) -> Handle {
        Handle::new(index, self.generation.load(Relaxed))
    }

    pub fn fill(&self, payload: Payload) -> Result<(), Payload> {
        self.cell.fill(payload)
    }

    /// Makes the handles given out so far stale.
    pub fn expire(&self) {
        self.generation.fetch_add(1, Relaxed);
    }
}

impl Slots {
    pub fn new(on_unpinned: OnUnpinned) -> Slots {
        // SAFETY: zero is a null pointer. Zeroed pages cost nothing until they are written.
        let chunks = unsafe { Box::new_zeroed().assume_init() };
        let (first_generation, len) = (RandomState::new().hash_one(0) as u32, AtomicU32::new(0));
        let used = Used { head: AtomicU32::new(END), clock: AtomicU64::new(0) };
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
        slot.key.iter().zip(key).for_each(|(half, value)| half.store(value, Relaxed));
        slot.generation.store(self.0.first_generation, Relaxed);
        self.0.len.store(index + 1, Release);
        Some(index)
    }

    #[inline]
    fn locate(&self, index: u32) -> Option<(&Chunk, &Slot)> {
        // SAFETY: a pointer here is null, or to a chunk that lives as long as the arena.
        let chunk = unsafe { self.0.chunks.get(index as usize / CHUNK)?.load(Acquire).as_ref()? };
        Some((chunk, &chunk.slots[index as usize % CHUNK]))
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&Slot> {
        self.locate(index).map(|(_, slot)| slot)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Slot> {
        (0..self.0.len.load(Acquire)).filter_map(|index| self.get(index))
    }

    /// Pins a slot and counts no use.
    pub fn pin(&self, index: u32) -> Option<Pin> {
        self.pin_if(index, false, |_| true)
    }

    #[inline(always)]
    pub(super) fn pin_if(&self, index: u32, is_use: bool, is_it: impl FnOnce(&Slot) -> bool) -> Option<Pin> {
        let (chunk, slot) =
            self.locate(index).inspect(|(_, slot)| slot.claim_line()).filter(|(_, slot)| is_it(slot))?;
        let (handle, first) = (slot.handle(index), slot.cell.pin(is_use)?);
        if is_use {
            self.note_use(slot, index, first);
        }
        Some(Pin { chunk: chunk.into(), handle })
    }

    #[inline(always)]
    pub fn pin_handle(&self, handle: Handle) -> Option<Pin> {
        self.pin_if(handle.index(), true, |slot| slot.handle(handle.index()) == handle)
    }

    #[inline]
    pub fn touch(&self, handle: Handle) -> bool {
        let current = self.get(handle.index()).filter(|slot| slot.handle(handle.index()) == handle);
        current.and_then(|slot| slot.cell.touch().map(|first| self.note_use(slot, handle.index(), first))).is_some()
    }

    /// The stamp is exact within a thread. Threads hear of each other's only at first uses, so that repeated ones
    /// write to nothing that is shared.
    #[inline]
    fn note_use(&self, slot: &Slot, index: u32, first: bool) {
        let used = &self.0.used;
        let tick = TICK.with(|tick| {
            tick.set(tick.get().max(used.clock.load(Relaxed)) + 1);
            tick.get()
        });
        slot.stamp.store(tick, Relaxed);
        if first {
            self.list(slot, index, tick);
        }
    }

    #[inline(never)]
    fn list(&self, slot: &Slot, index: u32, tick: u64) {
        self.0.used.clock.store(tick, Relaxed);
        let _ = self.0.used.head.fetch_update(Release, Relaxed, |head| {
            slot.next_used.store(head, Relaxed);
            Some(index)
        });
    }

    /// Appends `(stamp, index, uses)` for each slot used since the last call, in the order of their last use.
    pub fn gather(&self, uses: &mut Vec<(u64, u32, u32)>) {
        if self.0.used.head.load(Relaxed) == END {
            return;
        }
        let mut index = self.0.used.head.swap(END, Acquire);
        while let Some(slot) = self.get(index) {
            // Read first: once the uses are taken, the slot may be listed anew.
            let next = slot.next_used.load(Relaxed);
            uses.push((slot.stamp.load(Relaxed), index, slot.cell.take_uses()));
            index = next;
        }
        uses.sort_unstable();
    }

    /// Empties a slot and gives its payload. If it is pinned, gives nothing and reports when it no longer is. Either
    /// way, its handles go stale.
    pub fn close(&self, slot: &Slot) -> Option<Option<Payload>> {
        slot.expire();
        // Taken beforehand, because the last pin may go at any moment after the cell is watched.
        let loan = self.0.clone();
        match slot.cell.close() {
            Closed::Emptied(payload) => return Some(payload),
            Closed::Pinned { first: true } => std::mem::forget(loan),
            Closed::Pinned { first: false } => {}
        }
        None
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.iter().for_each(|slot| drop(self.close(slot)));
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for chunk in self.chunks.iter_mut().map(|chunk| *chunk.get_mut()).take_while(|chunk| !chunk.is_null()) {
            // SAFETY: `push` made it from a box. No pin is left, or it would hold the arena.
            drop(unsafe { Box::from_raw(chunk) });
        }
    }
}

impl Pin {
    #[inline]
    fn slot(&self) -> &Slot {
        // SAFETY: the arena lives while `Slots` does, and after that while any slot is pinned.
        &unsafe { self.chunk.as_ref() }.slots[self.handle.index() as usize % CHUNK]
    }

    #[inline]
    fn payload(&self) -> Option<&Payload> {
        // SAFETY: the result borrows this pin.
        unsafe { self.slot().cell.value() }
    }

    /// The entry's bytes, which start on a word. Empty for an object.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.payload().map_or(&[], Payload::bytes)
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
        self.handle
    }

    /// # Safety
    /// This slot's watch has just ended, so the caller has the arena's loan to give back.
    #[cold]
    unsafe fn last_of_watched(chunk: NonNull<Chunk>, index: u32) {
        // SAFETY: the loan keeps the chunk alive, and is taken over here.
        let (arena, chunk) = unsafe { (Arc::from_raw(chunk.as_ref().arena), chunk.as_ref()) };
        if (arena.on_unpinned)(index) {
            return;
        }
        // The cache is gone, or going. The payload may itself hold pins, so it must not wait for the arena.
        let loan = arena.clone();
        if let Closed::Pinned { first: true } = chunk.slots[index as usize % CHUNK].cell.close() {
            std::mem::forget(loan);
        }
    }
}

impl Clone for Pin {
    fn clone(&self) -> Pin {
        assert!(self.slot().cell.pin(false).is_some(), "hundreds of millions of pins on one entry have been leaked");
        Pin { ..*self }
    }
}

impl Drop for Pin {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is the pin, and nothing borrows it any more.
        if unsafe { Cell::<Payload>::unpin(self.slot().cell.state()) } {
            // SAFETY: whoever started the watch lent a reference, and exactly one `unpin` reports its end.
            unsafe { Pin::last_of_watched(self.chunk, self.handle.index()) };
        }
    }
}

impl fmt::Debug for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pin").field("handle", &self.handle).field("bytes", &self.bytes().len()).finish()
    }
}

const _: () = assert!(size_of::<Slot>() == 64);
