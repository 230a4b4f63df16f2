//! Hints to the processor, which change nothing but speed.
#![allow(unsafe_code)]

/// Fetches the cache line at any address, for writing.
#[inline(always)]
pub fn claim_line<T>(_address: *const T) {
    // SAFETY: a prefetch changes nothing and never faults, and every x86-64 processor runs this one or ignores it.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, preserves_flags, readonly));
    }
}

/// Fetches the start of bytes that are about to be read through. By itself, the processor stalls at each new page.
#[inline]
pub fn fetch_start(bytes: &[u8]) {
    for _line in bytes.chunks(64).take(256) {
        // SAFETY: as above.
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        unsafe {
            std::arch::asm!("prefetcht0 [{}]", in(reg) _line.as_ptr(), options(nostack, preserves_flags, readonly));
        }
    }
}
