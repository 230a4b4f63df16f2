//! The emulator's view of guest memory.

use std::ffi::c_void;

/// Copies `count` bytes from the guest `address` to `bytes`, and says whether it could. It runs on the thread that
/// asked, with no lock of ours held, so it may wait for the GPU or call hotshade.
pub type hotshade_read_fn =
    Option<unsafe extern "C" fn(user: *mut c_void, address: u64, bytes: *mut c_void, count: usize) -> bool>;

/// With no callback, every read fails.
///
/// # Safety
/// `read` may be called with `user` while the result lives.
pub unsafe fn memory(read: hotshade_read_fn, user: *mut c_void) -> impl FnMut(u64, &mut [u8]) -> bool {
    move |address, bytes| {
        // SAFETY: the caller's promise.
        read.is_some_and(|read| unsafe { read(user, address, bytes.as_mut_ptr().cast(), bytes.len()) })
    }
}
