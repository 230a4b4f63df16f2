//! What the files under test take from the rest of the cache: `loom`'s primitives, and a cache with no books or disk.

pub use hotshade_cache::Error;

use super::flights::Flights;
pub(super) use super::payload::{Bytes, Object, Payload};
pub(super) use super::slots::Pin;
use super::slots::Slots;
use super::table::Table;

pub mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering};
    pub use loom::sync::{Arc, Condvar, Mutex};
    pub use loom::thread;

    pub const CHUNK: usize = 2;
    pub const CHUNKS: usize = 2;
    pub const FIRST_BUCKETS: usize = 4;

    pub fn between_words() {
        loom::sync::atomic::fence(Ordering::SeqCst);
    }

    pub fn null_pointers<T>() -> Box<[AtomicPtr<T>; CHUNKS]> {
        Box::new([(); CHUNKS].map(|()| AtomicPtr::new(std::ptr::null_mut())))
    }
}

pub type Hash = [u64; 2];

#[derive(Clone, Copy)]
pub struct Key {
    pub hash: Hash,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Use,
    Ahead,
}

pub struct Item {
    pub key: Key,
    pub payload: Option<Payload>,
    pub bytes: u64,
    pub encoded: Option<Vec<u8>>,
}

pub struct Shared {
    pub flights: Flights,
    slots: Slots,
    table: Table,
    lock: sync::Mutex<()>,
}

impl Shared {
    pub fn new() -> Shared {
        let slots = Slots::new(Box::new(|_| true));
        Shared { flights: Flights::default(), slots, table: Table::default(), lock: sync::Mutex::new(()) }
    }

    pub fn resident(&self, key: &Key, is_use: bool) -> Option<Pin> {
        self.table.pin(&self.slots, key.hash, is_use)
    }

    /// As in the cache, a key with no slot misses without the lock, and any other looks again under it.
    pub fn load(&self, key: &Key, purpose: Purpose, will_build: bool) -> Option<Pin> {
        (will_build || self.table.find(&self.slots, key.hash).is_some()).then_some(())?;
        let _locked = self.lock.lock();
        self.resident(key, purpose == Purpose::Use)
    }

    /// As in the cache, every key has its slot before any is filled.
    pub fn publish(&self, items: Vec<Item>, _: u64, wanted: Option<(&Key, Purpose)>) -> Option<Pin> {
        let _locked = self.lock.lock();
        let add = |item: &Item| {
            self.slots.push(item.key.hash).inspect(|&index| self.table.set(&self.slots, item.key.hash, index))
        };
        for (index, item) in items.iter().map(add).collect::<Vec<_>>().into_iter().zip(items) {
            assert!(self.slots.get(index?)?.fill(item.payload?).is_ok());
        }
        self.resident(wanted?.0, false)
    }
}
