//! Resident entries, and the hit path: it takes no lock, calls no plugin and allocates nothing.

mod cell;
mod flights;
mod payload;
mod prefetch;
mod slots;
mod table;

pub(crate) use flights::Flights;
pub(crate) use payload::Payload;
pub use payload::{Bytes, Object};
pub(crate) use prefetch::{claim_line, fetch_start};
pub(crate) use slots::Slots;
pub use slots::{Handle, Pin};
pub(crate) use table::Table;

use crate::key::Hash;

/// What these files synchronise with, and their sizes. The model tests compile them against `loom`'s, and tiny ones.
mod sync {
    pub use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering};
    pub use std::sync::{Arc, Condvar, Mutex};
    pub use std::thread;

    /// Slots in a chunk.
    pub const CHUNK: usize = 1024;
    /// As many as the table's buckets can name. That is 12 GB of bookkeeping.
    pub const CHUNKS: usize = (1 << 16) - 1;
    pub const FIRST_BUCKETS: usize = 1024;

    /// Stands between sequentially consistent accesses to two words, whose order `loom` sees only from a fence.
    #[inline(always)]
    pub fn between_words() {}

    #[allow(unsafe_code)]
    pub fn null_pointers<T>() -> Box<[AtomicPtr<T>; CHUNKS]> {
        // SAFETY: zero is a null pointer. Zeroed pages cost nothing until they are written.
        unsafe { Box::new_zeroed().assume_init() }
    }

    #[derive(Default)]
    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    const _: () = assert!(size_of::<super::slots::Slot>() == 64);

    impl<T> UnsafeCell<T> {
        #[inline]
        pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        #[inline]
        pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }
}
