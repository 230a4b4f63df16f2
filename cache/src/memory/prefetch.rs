//! A hint to the processor, which changes nothing but speed.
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
