//! Handles: numbers that lead to an object until it is released, and are an error from then on.
//!
//! A handle has its table's tag, its slot's count of uses and its slot's index. Slots never move, and a lookup touches
//! only its own.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arc_swap::{ArcSwapOption, Guard};
use parking_lot::Mutex;

use super::status::{Failure, HOTSHADE_BAD_HANDLE, HOTSHADE_SYSTEM, Outcome};

const INDEX_BITS: u32 = 22;
const TAG_SHIFT: u32 = 60;
const CHUNK: usize = 1024;
const CHUNKS: usize = (1 << INDEX_BITS) / CHUNK;
const LIST_BITS: u32 = 5;

/// The types of handle.
#[derive(Clone, Copy, Debug)]
pub enum Tag {
    Trace = 1,
    Runtime,
    Kind,
    Entry,
    Transaction,
    Target,
    Layout,
    Shader,
    Resolved,
    Store,
    Pipeline,
}

#[repr(align(64))]
#[derive(Default)]
struct Slot<C> {
    content: C,
    uses: AtomicU64,
    /// The free list that it came from.
    list: AtomicUsize,
}

#[repr(align(64))]
struct FreeList(Mutex<Vec<usize>>);

struct Slots<C> {
    tag: Tag,
    chunks: [OnceLock<Box<[Slot<C>]>>; CHUNKS],
    len: AtomicUsize,
    free: [FreeList; 1 << LIST_BITS],
}

impl<C: Default> Slots<C> {
    const fn new(tag: Tag) -> Self {
        let free = [const { FreeList(Mutex::new(Vec::new())) }; _];
        Self { tag, chunks: [const { OnceLock::new() }; _], len: AtomicUsize::new(0), free }
    }

    /// An empty slot, with the handle that will lead to it.
    fn claim(&self) -> Outcome<(u64, &C)> {
        // Callers on different stacks seldom share a list, and nothing is kept in thread-local storage.
        let stack = std::ptr::from_ref(&self).addr() as u64 >> 16;
        let list = (stack.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - LIST_BITS)) as usize;
        let reused = self.free[list].0.lock().pop();
        let index = reused.unwrap_or_else(|| self.len.fetch_add(1, Relaxed));
        let full = || Failure::new(HOTSHADE_SYSTEM, format!("millions of {} handles were never released", self.name()));
        let chunk = self.chunks.get(index / CHUNK).ok_or_else(full)?;
        let slot = &chunk.get_or_init(|| (0..CHUNK).map(|_| Slot::default()).collect())[index % CHUNK];
        let uses = (slot.uses.load(Relaxed) + 1) % (1 << (TAG_SHIFT - INDEX_BITS));
        slot.uses.store(uses, Relaxed);
        slot.list.store(list, Relaxed);
        Ok(((self.tag as u64) << TAG_SHIFT | uses << INDEX_BITS | index as u64, &slot.content))
    }

    fn find(&self, id: u64) -> Option<&Slot<C>> {
        self.chunks[index_of(id) / CHUNK].get().map(|chunk| &chunk[index_of(id) % CHUNK])
    }

    fn give_back(&self, id: u64, slot: &Slot<C>) {
        self.free[slot.list.load(Relaxed)].0.lock().push(index_of(id));
    }

    fn name(&self) -> String {
        format!("{:?}", self.tag).to_lowercase()
    }

    #[cold]
    fn bad(&self, id: u64) -> Failure {
        let fault = match id >> TAG_SHIFT {
            _ if id == 0 => "is null",
            tag if tag == self.tag as u64 => "has been released",
            _ => "is not of that type",
        };
        Failure::new(HOTSHADE_BAD_HANDLE, format!("the {} handle {fault}", self.name()))
    }
}

fn index_of(id: u64) -> usize {
    (id % (1 << INDEX_BITS)) as usize
}

/// Objects that live long, and that many threads use at once. A lookup writes nothing that they share.
pub struct Shared<T>(Slots<ArcSwapOption<(u64, T)>>);

/// Keeps its object alive, even past a release on another thread. It is no lock.
pub struct Ref<T>(Guard<Option<Arc<(u64, T)>>>);

impl<T> Deref for Ref<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.as_ref().expect("it was made from a full slot").1
    }
}

impl<T> Shared<T> {
    pub const fn new(tag: Tag) -> Self {
        Self(Slots::new(tag))
    }

    pub fn insert(&self, value: T) -> Outcome<u64> {
        let (id, content) = self.0.claim()?;
        content.store(Some(Arc::new((id, value))));
        Ok(id)
    }

    // A load looks at thread-local storage. Inlined, its address could be kept across a callback that moves a fiber.
    #[inline(never)]
    pub fn get(&self, id: u64) -> Outcome<Ref<T>> {
        let held = self.0.find(id).map(|slot| slot.content.load());
        held.filter(|held| held.as_ref().is_some_and(|it| it.0 == id)).map(Ref).ok_or_else(|| self.0.bad(id))
    }

    pub fn remove(&self, id: u64) -> Outcome {
        let (Ref(held), slot) = (self.get(id)?, self.0.find(id).ok_or_else(|| self.0.bad(id))?);
        // Of two threads that release one handle, only one gives the slot back.
        let before = slot.content.compare_and_swap(&held, None);
        if before.as_ref().map(Arc::as_ptr) != held.as_ref().map(Arc::as_ptr) {
            return Err(self.0.bad(id));
        }
        self.0.give_back(id, slot);
        Ok(())
    }
}

/// Objects that come and go at every draw. They lie in their slots, so a new handle allocates nothing.
pub struct Brief<T>(Slots<Mutex<Option<(u64, T)>>>);

impl<T> Brief<T> {
    pub const fn new(tag: Tag) -> Self {
        Self(Slots::new(tag))
    }

    pub fn insert(&self, value: T) -> Outcome<u64> {
        let (id, content) = self.0.claim()?;
        *content.lock() = Some((id, value));
        Ok(id)
    }

    /// The slot is locked meanwhile, so `look` must not lead to a callback of the host's.
    pub fn with<R>(&self, id: u64, look: impl FnOnce(&mut T) -> R) -> Outcome<R> {
        let mut content = self.0.find(id).ok_or_else(|| self.0.bad(id))?.content.lock();
        content.as_mut().filter(|it| it.0 == id).map(|it| look(&mut it.1)).ok_or_else(|| self.0.bad(id))
    }

    pub fn remove(&self, id: u64) -> Outcome<T> {
        let slot = self.0.find(id).ok_or_else(|| self.0.bad(id))?;
        let (_, value) = slot.content.lock().take_if(|it| it.0 == id).ok_or_else(|| self.0.bad(id))?;
        self.0.give_back(id, slot);
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_threads_that_release_one_handle_exactly_one_succeeds_and_no_handle_comes_back() {
        static SHARED: Shared<usize> = Shared::new(Tag::Shader);
        static BRIEF: Brief<usize> = Brief::new(Tag::Entry);
        let insert = |value| [SHARED.insert(value).ok().unwrap(), BRIEF.insert(value).ok().unwrap()];
        let old: Vec<_> = (0..3000).map(insert).collect();
        let release = || old.iter().flat_map(|ids| [SHARED.remove(ids[0]).ok(), BRIEF.remove(ids[1]).ok().map(drop)]);
        let released = std::thread::scope(|scope| {
            [0; 4].map(|_| scope.spawn(|| release().flatten().count())).map(|thread| thread.join().unwrap())
        });
        assert_eq!(released.iter().sum::<usize>(), 6000);

        let new: Vec<_> = (0..3000).map(insert).collect();
        assert_eq!(SHARED.0.len.load(Relaxed), 3000, "slots are used again");
        let read = |ids: &[u64; 2]| [SHARED.get(ids[0]).ok().map(|it| *it), BRIEF.with(ids[1], |it| *it).ok()];
        assert!(old.iter().all(|ids| read(ids) == [None; 2]));
        assert!(new.iter().enumerate().all(|(value, ids)| read(ids) == [Some(value); 2]));
    }
}
