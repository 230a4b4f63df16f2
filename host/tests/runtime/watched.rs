//! Follows the blocks of one value through the allocator in `callers`, to show that nothing keeps it.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

static BLOCKS: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; 32];
static LIVE: AtomicUsize = AtomicUsize::new(0);

thread_local!(static IS_WATCHING: Cell<bool> = const { Cell::new(false) });

/// A copy whose blocks count as [`live`] until they are freed.
pub fn copy<T: Clone>(value: &T) -> T {
    IS_WATCHING.set(true);
    let copy = value.clone();
    IS_WATCHING.set(false);
    assert!(live() > 0);
    copy
}

pub fn live() -> usize {
    LIVE.load(SeqCst)
}

fn exchange(old: usize, new: usize) -> bool {
    BLOCKS.iter().any(|block| block.compare_exchange(old, new, SeqCst, SeqCst).is_ok())
}

pub fn allocated(block: *mut u8) -> *mut u8 {
    if IS_WATCHING.get() && exchange(0, block.addr()) {
        LIVE.fetch_add(1, SeqCst);
    }
    block
}

pub fn freed(block: *mut u8) {
    if live() > 0 && exchange(block.addr(), 0) {
        LIVE.fetch_sub(1, SeqCst);
    }
}
