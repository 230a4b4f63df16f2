//! Resident entries, and the hit path: it takes no lock, calls no plugin and allocates nothing.

mod cell;
mod flights;
mod payload;
mod slots;
mod table;

pub(crate) use flights::Flights;
pub(crate) use payload::Payload;
pub use payload::{Bytes, Object};
pub(crate) use slots::Slots;
pub use slots::{Handle, Pin};
pub(crate) use table::Table;

/// What `cell` and `flights` synchronise with. The model tests compile those two files against `loom`'s instead.
mod sync {
    pub use std::sync::atomic::{AtomicU64, Ordering};
    pub use std::sync::{Condvar, Mutex};
    pub use std::thread;

    #[derive(Default)]
    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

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
