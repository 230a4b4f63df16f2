//! The caller's floating-point state. A guest may have it flush denormals, round another way or trap.

use state::{DEFAULT, FLAGS, read, write};

/// While this lives, the thread has the default state. It then gets back what it had, with its sticky flags.
pub struct DefaultFloats(u32);

impl DefaultFloats {
    #[inline]
    pub fn enter() -> Self {
        let callers = read();
        if callers & !FLAGS != DEFAULT {
            write(DEFAULT);
        }
        Self(callers)
    }
}

impl Drop for DefaultFloats {
    #[inline]
    fn drop(&mut self) {
        if read() != self.0 {
            write(self.0);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod state {
    pub(super) const DEFAULT: u32 = 0x1F80;
    pub(super) const FLAGS: u32 = 0x3F;

    #[inline]
    pub(super) fn read() -> u32 {
        let mut state = 0u32;
        // SAFETY: it writes those four bytes alone.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack, preserves_flags)) };
        state
    }

    #[inline]
    pub(super) fn write(state: u32) {
        // SAFETY: it is the state that compiled code assumes, or else the caller's on the way back to it.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
    }
}

/// Elsewhere the guest's code is translated, and its state is not the thread's.
#[cfg(not(target_arch = "x86_64"))]
mod state {
    pub(super) const DEFAULT: u32 = 0;
    pub(super) const FLAGS: u32 = 0;

    pub(super) fn read() -> u32 {
        DEFAULT
    }

    pub(super) fn write(_: u32) {}
}
