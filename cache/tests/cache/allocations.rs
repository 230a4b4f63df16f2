//! What the cache asks of the allocator, counted for the calling thread.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::support::*;

struct Counting;

thread_local! {
    static CALLS: Cell<u64> = const { Cell::new(0) };
    static BYTES: Cell<isize> = const { Cell::new(0) };
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.set(CALLS.get() + 1);
        BYTES.set(BYTES.get() + layout.size() as isize);
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.set(BYTES.get() - layout.size() as isize);
        // SAFETY: the caller's promise is passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_hit_allocates_nothing() {
    let title = Title::new(patient(None, u64::MAX));
    let entries: Vec<_> = (0..3000).map(|number| (title.key(number), title.draw(number).handle())).collect();
    let before = CALLS.get();
    for (key, handle) in &entries {
        assert!(title.cache.get(key).is_some() && title.cache.pin(*handle).is_some() && title.cache.touch(*handle));
    }
    assert_eq!(CALLS.get(), before);
    assert_eq!(title.cache.counters().hits, 9000);
}

#[test]
fn hours_of_new_entries_cost_their_bookkeeping_and_misses_cost_nothing() {
    let title = Title::new(patient(None, 10_000));
    let before = BYTES.get();
    title.builds(0..30_000);
    let after = BYTES.get();
    assert!(after - before < 30_000 * 150, "{} bytes an entry", (after - before) / 30_000);
    assert!((30_000..40_000).all(|number| title.cache.get(&title.key(number)).is_none()));
    assert!(BYTES.get() <= after);
}
