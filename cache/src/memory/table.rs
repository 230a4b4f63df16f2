//! Finds a key's slot with no lock. Nothing is ever taken out, and an outgrown table is kept for readers still in it.
//! A reader that is a moment behind only misses, and a miss looks again under the lock.

use std::sync::OnceLock;

use super::Hash;
use super::slots::{Pin, Slots};
use super::sync::Ordering::{Acquire, Release};
use super::sync::{AtomicU32, AtomicUsize, FIRST_BUCKETS};

/// A bucket is 0, or a slot's index plus one under six bits of its key, which spare most probes a look at the slot.
const INDEX_MASK: u32 = (1 << 26) - 1;

pub(crate) struct Table {
    sizes: [OnceLock<Box<[AtomicU32]>>; 18],
    current: AtomicUsize,
}

#[inline]
fn tag(key: Hash) -> u32 {
    key[1] as u32 & !INDEX_MASK
}

/// The bucket that holds `key`, with its slot; or the empty one where it belongs.
#[inline]
fn probe<'a>(buckets: &'a [AtomicU32], slots: &Slots, key: Hash) -> (&'a AtomicU32, Option<u32>) {
    let mut at = key[0] as usize;
    loop {
        let bucket = &buckets[at & (buckets.len() - 1)];
        let value = bucket.load(Acquire);
        let Some(index) = (value & INDEX_MASK).checked_sub(1) else { return (bucket, None) };
        if value & !INDEX_MASK == tag(key) && slots.get(index).is_some_and(|slot| slot.key() == key) {
            return (bucket, Some(index));
        }
        at = at.wrapping_add(1);
    }
}

/// The index that is likely the key's, or `None` if the key is surely absent. How far a key lies from its first bucket
/// cannot be predicted, so the first few are searched with no branch.
#[inline(always)]
fn guess(buckets: &[AtomicU32], key: Hash) -> Option<u32> {
    let Some(first) = buckets[key[0] as usize & (buckets.len() - 1)..].first_chunk::<4>() else {
        return Some(u32::MAX);
    };
    let (mut guess, mut least) = (u32::MAX, u32::MAX);
    for bucket in first {
        let value = bucket.load(Acquire);
        // Only a bucket with the key's tag comes out as an index.
        (guess, least) = (guess.min((value ^ tag(key)).wrapping_sub(1)), least.min(value));
    }
    (guess < INDEX_MASK || least != 0).then_some(guess)
}

impl Default for Table {
    fn default() -> Table {
        let table = Table { sizes: Default::default(), current: AtomicUsize::new(0) };
        table.of_size(0);
        table
    }
}

impl Table {
    fn of_size(&self, size: usize) -> &[AtomicU32] {
        self.sizes[size].get_or_init(|| (0..FIRST_BUCKETS << size).map(|_| AtomicU32::new(0)).collect())
    }

    #[inline]
    fn buckets(&self) -> Option<&[AtomicU32]> {
        self.sizes.get(self.current.load(Acquire))?.get().map(|buckets| &**buckets)
    }

    #[inline]
    pub fn find(&self, slots: &Slots, key: Hash) -> Option<u32> {
        let likely = guess(self.buckets()?, key)?;
        slots.get(likely).filter(|slot| slot.key() == key).map(|_| likely).or_else(|| self.search(slots, key))
    }

    /// The whole of a hit by key.
    #[inline(always)]
    pub fn pin(&self, slots: &Slots, key: Hash, is_use: bool) -> Option<Pin> {
        let likely = guess(self.buckets()?, key)?;
        let seated = slots.sit(likely, |slot| (is_use && slot.key() == key).then(|| slot.handle(likely)));
        seated.or_else(|| self.search_and_pin(slots, key, is_use))
    }

    #[inline(never)]
    fn search(&self, slots: &Slots, key: Hash) -> Option<u32> {
        probe(self.buckets()?, slots, key).1
    }

    #[inline(never)]
    fn search_and_pin(&self, slots: &Slots, key: Hash, is_use: bool) -> Option<Pin> {
        slots.pin_counted(self.search(slots, key)?, is_use)
    }

    /// Points `key` at the newest slot. One thread at a time may call this.
    pub fn set(&self, slots: &Slots, key: Hash, index: u32) {
        let mut size = self.current.load(Acquire);
        let buckets = |size| self.of_size(size);
        if index as usize >= (FIRST_BUCKETS << size) * 5 / 8 {
            size += 1;
            // In order, so that a key's newest slot is entered last.
            for (slot, index) in slots.iter().zip(0..) {
                probe(buckets(size), slots, slot.key()).0.store(tag(slot.key()) | (index + 1), Release);
            }
            self.current.store(size, Release);
        }
        probe(buckets(size), slots, key).0.store(tag(key) | (index + 1), Release);
    }
}
