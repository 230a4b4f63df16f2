//! Watches this program's heap. A module has an allocator of its own, so this serves only for built-in plugins.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// What one thread did with the heap.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub allocations: u64,
    pub peak_bytes: isize,
    bytes: isize,
}

thread_local!(static WATCHED: Cell<Option<Use>> = const { Cell::new(None) });

pub fn watch(run: impl FnOnce()) -> Use {
    WATCHED.set(Some(Use::default()));
    run();
    WATCHED.take().unwrap_or_default()
}

fn note(allocations: u64, growth: isize) {
    if let Some(before) = WATCHED.get() {
        let (allocations, bytes) = (before.allocations + allocations, before.bytes + growth);
        WATCHED.set(Some(Use { allocations, peak_bytes: before.peak_bytes.max(bytes), bytes }));
    }
}

struct Watching;

#[global_allocator]
static ALLOCATOR: Watching = Watching;

// SAFETY: every call goes to the system's allocator unchanged, and `note` does not allocate.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(1, layout.size().cast_signed());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(1, layout.size().cast_signed());
        // SAFETY: likewise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        note(1, size.cast_signed() - layout.size().cast_signed());
        // SAFETY: likewise.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        note(0, -layout.size().cast_signed());
        // SAFETY: likewise.
        unsafe { System.dealloc(pointer, layout) }
    }
}
