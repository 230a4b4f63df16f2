//! The pin protocol. One word holds an entry's pins, its uses since they were last gathered, and whether it is
//! resident, so a hit is one atomic step and can never see a value that is being freed.
#![allow(unsafe_code)]

use super::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::sync::{AtomicU64, UnsafeCell};

/// The value may be pinned.
const OPEN: u64 = 1;
/// The cell has a value, or one thread is putting it in or taking it out.
const TAKEN: u64 = 1 << 1;
/// Someone wanted the value out, and is to hear when the last pin goes.
const WATCHED: u64 = 1 << 2;
/// The cell is on the list of those with uses to gather, or on its way there.
const LISTED: u64 = 1 << 3;
const PIN: u64 = 1 << 4;
/// The count of uses is the top half, so that it wraps without harm.
const USE: u64 = 1 << 32;
const PINS: u64 = USE - PIN;

pub struct Cell<T> {
    state: AtomicU64,
    value: UnsafeCell<Option<T>>,
}

// SAFETY: the value is shared only while pinned, and is moved only by the one thread that has set `TAKEN` or cleared
// `OPEN` with no pins.
unsafe impl<T: Send + Sync> Sync for Cell<T> {}

/// The outcome of [`Cell::close`].
pub enum Closed<T> {
    /// The cell is empty now, and held this.
    Emptied(Option<T>),
    /// It is pinned, and now watched. `first` is true for one call between any two that [`Cell::unpin`] reports.
    Pinned { first: bool },
}

impl<T> Default for Cell<T> {
    fn default() -> Self {
        Cell { state: AtomicU64::new(0), value: UnsafeCell::default() }
    }
}

impl<T> Cell<T> {
    /// Puts a value into an empty cell, or hands it back.
    pub fn fill(&self, value: T) -> Result<(), T> {
        if self.state.fetch_or(TAKEN, Acquire) & TAKEN != 0 {
            return Err(value);
        }
        // SAFETY: this thread set `TAKEN`, and nobody can pin or close the cell before `OPEN` is set.
        self.value.with_mut(|place| unsafe { *place = Some(value) });
        self.state.fetch_or(OPEN, Release);
        Ok(())
    }

    /// Takes a pin if the cell is open and has room for one more. `Some(true)` means that this was the first use since
    /// [`take_uses`](Self::take_uses), and the caller must list the cell.
    #[inline]
    pub fn pin(&self, is_use: bool) -> Option<bool> {
        self.add(PIN, is_use)
    }

    /// Counts a use like [`pin`](Self::pin), and takes no pin.
    #[inline]
    pub fn touch(&self) -> Option<bool> {
        self.add(0, true)
    }

    #[inline]
    fn add(&self, pin: u64, is_use: bool) -> Option<bool> {
        let (amount, listed) = if is_use { (pin + USE, LISTED) } else { (pin, 0) };
        let next =
            |state: u64| (state & OPEN != 0 && state & PINS != PINS).then(|| state.wrapping_add(amount) | listed);
        self.state.fetch_update(Acquire, Relaxed, next).ok().map(|before| is_use && before & LISTED == 0)
    }

    /// Reads the value.
    ///
    /// # Safety
    /// The caller holds a pin for as long as the result lives.
    #[inline]
    pub unsafe fn value(&self) -> Option<&T> {
        // SAFETY: a pinned cell is never closed or filled.
        self.value.with(|place| unsafe { (*place).as_ref() })
    }

    /// Gives a pin up. True if it was the last one of a watched cell, which is then no longer watched. Both happen in
    /// one step, since the cell may be freed as soon as it is neither.
    ///
    /// # Safety
    /// The caller holds the pin, and no longer uses the value.
    #[inline]
    pub unsafe fn unpin(state: &AtomicU64) -> bool {
        let next = |state: u64| Some(if state & PINS == PIN { (state - PIN) & !WATCHED } else { state - PIN });
        state.fetch_update(AcqRel, Relaxed, next).is_ok_and(|before| before & (PINS | WATCHED) == PIN | WATCHED)
    }

    /// What [`unpin`](Self::unpin) takes. It borrows no more than this word, which is all that outlives the pin.
    #[inline]
    pub fn state(&self) -> &AtomicU64 {
        &self.state
    }

    /// Takes the value out, or if it is pinned starts to watch it.
    pub fn close(&self) -> Closed<T> {
        let next =
            |state| (state & OPEN != 0).then_some(if state & PINS == 0 { state & !OPEN } else { state | WATCHED });
        match self.state.fetch_update(AcqRel, Relaxed, next) {
            Err(_) => Closed::Emptied(None),
            Ok(before) if before & PINS != 0 => Closed::Pinned { first: before & WATCHED == 0 },
            Ok(_) => {
                // SAFETY: this thread cleared `OPEN` with no pins, and nobody can fill the cell while `TAKEN` is set.
                let value = self.value.with_mut(|place| unsafe { (*place).take() });
                self.state.fetch_and(!TAKEN, Release);
                Closed::Emptied(value)
            }
        }
    }

    /// The uses since the last call. The next use lists the cell again.
    pub fn take_uses(&self) -> u32 {
        (self.state.fetch_and((USE - 1) & !LISTED, Release) / USE) as u32
    }
}
