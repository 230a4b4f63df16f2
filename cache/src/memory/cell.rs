//! The pin protocol: a hit is one atomic step, and can never see a value that is being freed.
//!
//! A pin is either counted, in the word that also holds the cell's flags and uses, or it has the cell's one seat. The
//! seat is given up by a plain store, which makes the usual hit, of an entry that nobody else holds, a third cheaper.
//! The price: a holder that leaves just as someone starts to watch the cell may not notice. So watchers look again
//! later, with [`Pins::take_vacated_seat`].
#![allow(unsafe_code)]

use super::sync::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::sync::{AtomicU32, AtomicU64, UnsafeCell, between_words};

/// The value may be pinned.
const OPEN: u64 = 1;
/// The cell has a value, or one thread is putting it in or taking it out.
const TAKEN: u64 = 1 << 1;
/// Someone wanted the value out, and is to hear when the last pin goes.
const WATCHED: u64 = 1 << 2;
/// The cell is on the list of those with uses to gather, or on its way there.
const LISTED: u64 = 1 << 3;
/// A watcher has counted a pin for the seat. Whoever leaves the seat and sees this gives that pin up.
const SEAT_COUNTED: u64 = 1 << 4;
const PIN: u64 = 1 << 5;
/// The count of uses is the top half, so that it wraps without harm.
const USE: u64 = 1 << 32;
const PINS: u64 = USE - PIN;

/// Only whoever set this bit of the seat's word may change the word. It stays set while the cell is empty.
const SEATED: u32 = 1;
/// The rest counts the seat's uses, and is never reset: what has been gathered is subtracted from the other word.
const SEAT_USE: u32 = 2;

pub struct Cell<T> {
    pins: Pins,
    value: UnsafeCell<Option<T>>,
}

/// The part of a cell that giving up a pin borrows, since the rest may be freed before that call returns.
pub struct Pins {
    state: AtomicU64,
    seat: AtomicU32,
    stamp: AtomicU32,
}

// SAFETY: the value is shared only while pinned, and is moved only by the one thread that has set `TAKEN`, or has
// cleared `OPEN` from the seat with no counted pins.
unsafe impl<T: Send + Sync> Sync for Cell<T> {}

/// The outcome of [`Cell::close`].
pub enum Closed<T> {
    /// The cell is empty now, and held this.
    Emptied(Option<T>),
    /// It is pinned, and now watched. `first` is true for one call between any two that [`Pins::unpin`] reports.
    Pinned { first: bool },
}

impl<T> Default for Cell<T> {
    fn default() -> Self {
        let pins = Pins { state: AtomicU64::new(0), seat: AtomicU32::new(SEATED), stamp: AtomicU32::new(0) };
        Cell { pins, value: UnsafeCell::default() }
    }
}

impl<T> Cell<T> {
    #[inline]
    pub fn pins(&self) -> &Pins {
        &self.pins
    }

    /// Puts a value into an empty cell, or hands it back.
    pub fn fill(&self, value: T) -> Result<(), T> {
        if self.pins.state.fetch_or(TAKEN, Acquire) & TAKEN != 0 {
            return Err(value);
        }
        // SAFETY: this thread set `TAKEN`, and nobody can pin or close the cell before `OPEN` is set.
        self.value.with_mut(|place| unsafe { *place = Some(value) });
        self.pins.state.fetch_or(OPEN, Release);
        self.pins.free_seat();
        Ok(())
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

    /// Takes the value out, or if it is pinned starts to watch it. `before_watch` runs ahead of each attempt at that.
    pub fn close(&self, mut before_watch: impl FnMut()) -> Closed<T> {
        let state = &self.pins.state;
        loop {
            let has_seat = self.pins.take_seat();
            if has_seat {
                if state.fetch_update(AcqRel, Relaxed, |state| (state & PINS == 0).then_some(state & !OPEN)).is_ok() {
                    // SAFETY: this thread cleared `OPEN` with no pins, and nobody can fill the cell while it is `TAKEN`.
                    let value = self.value.with_mut(|place| unsafe { (*place).take() });
                    state.fetch_and(!TAKEN, Release);
                    return Closed::Emptied(value);
                }
                // Before the watch begins, since whoever hears of its end may want the seat.
                self.pins.free_seat();
            }
            let watch = |state: u64| {
                let seat = if has_seat || state & SEAT_COUNTED != 0 { 0 } else { PIN + SEAT_COUNTED };
                (state & OPEN != 0 && (state + seat) & PINS != 0).then_some((state + seat) | WATCHED)
            };
            before_watch();
            match state.fetch_update(AcqRel, Relaxed, watch) {
                Ok(before) => return Closed::Pinned { first: before & WATCHED == 0 },
                Err(now) if now & OPEN == 0 => return Closed::Emptied(None),
                // The last counted pin has just gone.
                Err(_) => {}
            }
        }
    }
}

impl Pins {
    /// Pins by the seat, if the cell is open and that is free. That is a use: see [`needs_listing`](Self::needs_listing).
    #[inline]
    pub fn sit(&self) -> bool {
        let free = self.seat.load(Relaxed) & !SEATED;
        self.seat.compare_exchange(free, free.wrapping_add(SEAT_USE | SEATED), SeqCst, Relaxed).is_ok()
    }

    /// Pins by the seat if its last holder left without noticing a watch. Leaving it again then ends that.
    pub fn take_vacated_seat(&self) -> bool {
        self.is_seat_counted() && self.take_seat()
    }

    #[inline]
    pub fn is_seat_counted(&self) -> bool {
        self.state.load(Relaxed) & SEAT_COUNTED != 0
    }

    fn take_seat(&self) -> bool {
        self.seat.fetch_update(Acquire, Relaxed, |seat| (seat & SEATED == 0).then_some(seat | SEATED)).is_ok()
    }

    #[inline]
    pub(super) fn free_seat(&self) {
        self.seat.store(self.seat.load(Relaxed) & !SEATED, Release);
    }

    /// True if the cell is not listed, and then the caller must call [`list`](Self::list).
    #[inline]
    pub fn needs_listing(&self) -> bool {
        between_words();
        self.state.load(SeqCst) & LISTED == 0
    }

    /// True for one caller between any two calls of [`take_uses`](Self::take_uses), who must then list the cell.
    pub fn list(&self) -> bool {
        self.state.fetch_or(LISTED, Acquire) & LISTED == 0
    }

    /// Takes a counted pin if the cell is open and has room for one more. `Some(true)` is as from [`list`](Self::list).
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
        // The last place is kept for the seat.
        let next =
            |state: u64| (state & OPEN != 0 && state & PINS < PINS - PIN).then(|| state.wrapping_add(amount) | listed);
        self.state.fetch_update(Acquire, Relaxed, next).ok().map(|before| is_use && before & LISTED == 0)
    }

    /// Gives the seat up. True as from [`unpin`](Self::unpin).
    ///
    /// # Safety
    /// The caller has the seat, and no longer uses the value.
    #[inline]
    pub unsafe fn leave(&self) -> bool {
        let is_counted = self.is_seat_counted();
        if is_counted {
            std::hint::cold_path();
            self.state.fetch_and(!SEAT_COUNTED, Acquire);
        }
        self.free_seat();
        // SAFETY: only the seat's holder clears the flag, and so takes over the pin that it stood for.
        is_counted && unsafe { self.unpin() }
    }

    /// Gives a counted pin up. True if it was the last one of a watched cell, which is then no longer watched. Both
    /// happen in one step, since the cell may be freed as soon as it is neither.
    ///
    /// # Safety
    /// The caller holds the pin, and no longer uses the value.
    #[inline]
    pub unsafe fn unpin(&self) -> bool {
        let next = |state: u64| Some(if state & PINS == PIN { (state - PIN) & !WATCHED } else { state - PIN });
        self.state.fetch_update(AcqRel, Relaxed, next).is_ok_and(|before| before & (PINS | WATCHED) == PIN | WATCHED)
    }

    /// Orders the last use among those gathered with it.
    #[inline]
    pub fn stamp(&self) -> &AtomicU32 {
        &self.stamp
    }

    /// The uses since the last call, which may be none. The next use lists the cell again. One thread at a time may
    /// call this.
    pub fn take_uses(&self) -> u32 {
        let counted = (self.state.fetch_and(!LISTED, SeqCst) / USE) as u32;
        between_words();
        let uses = counted.wrapping_add(self.seat.load(SeqCst) / SEAT_USE) & (u32::MAX / SEAT_USE);
        self.state.fetch_sub(u64::from(uses) * USE, Relaxed);
        uses
    }
}
