//! The thread's floating-point control state. A guest may have it flush denormals or round another way, and on most
//! systems a new thread inherits it.
#![allow(unsafe_code)]

/// Makes one of our own threads mask every exception, round to nearest and keep denormals.
pub fn reset() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is the default state, which compiled code assumes.
    unsafe {
        std::arch::asm!("ldmxcsr [{}]", in(reg) &0x1F80u32, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: this is the default state, which compiled code assumes.
    unsafe {
        std::arch::asm!("msr fpcr, xzr", options(nostack));
    }
}
