//! Finds a key's slot with no lock. Nothing is ever taken out, and an outgrown table is kept for readers still in it.
//! A reader that is a moment behind only misses, and a miss looks again under the lock.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::slots::{Pin, Slots};
use crate::key::Hash;

const FIRST_SIZE: usize = 1024;
/// A bucket is 0, or a slot's index plus one under six bits of its key, which spare most probes a look at the slot.
const INDEX_MASK: u32 = (1 << 26) - 1;

#[derive(Default)]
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
    let (mut guess, mut has_gap) = (0, false);
    for bucket in buckets[key[0] as usize & (buckets.len() - 1)..].first_chunk::<4>().into_iter().flatten().rev() {
        let value = bucket.load(Acquire);
        guess = std::hint::select_unpredictable(value ^ tag(key) <= INDEX_MASK, value ^ tag(key), guess);
        has_gap |= value == 0;
    }
    (guess != 0 || !has_gap).then(|| guess.wrapping_sub(1))
}

impl Table {
    #[inline]
    fn buckets(&self) -> Option<&[AtomicU32]> {
        self.sizes.get(self.current.load(Acquire))?.get().map(|buckets| &**buckets)
    }

    #[inline]
    pub fn find(&self, slots: &Slots, key: Hash) -> Option<u32> {
        guess(self.buckets()?, key)?;
        self.search(slots, key)
    }

    /// The whole of a hit by key.
    #[inline(always)]
    pub fn pin(&self, slots: &Slots, key: Hash, is_use: bool) -> Option<Pin> {
        let pin = slots.pin_if(guess(self.buckets()?, key)?, is_use, |slot| slot.key() == key);
        pin.or_else(|| self.search_and_pin(slots, key, is_use))
    }

    #[inline(never)]
    fn search(&self, slots: &Slots, key: Hash) -> Option<u32> {
        probe(self.buckets()?, slots, key).1
    }

    #[inline(never)]
    fn search_and_pin(&self, slots: &Slots, key: Hash, is_use: bool) -> Option<Pin> {
        slots.pin_if(self.search(slots, key)?, is_use, |_| true)
    }

    /// Points `key` at the newest slot. One thread at a time may call this.
    pub fn set(&self, slots: &Slots, key: Hash, index: u32) {
        let mut size = self.current.load(Acquire);
        let buckets =
            |size: usize| self.sizes[size].get_or_init(|| (0..FIRST_SIZE << size).map(|_| 0.into()).collect());
        if index as usize >= (FIRST_SIZE << size) / 8 * 5 {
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
