//! The cache's lock, held: the live [`World`], in which decisions free real bytes and wait for real threads.

use std::ops::{Deref, DerefMut};
use std::time::Instant;

use hotshade_plugin_api::policy::{AdviceItem, Refusal, Slot};
use parking_lot::{Condvar, MutexGuard};

use super::{KindInfo, Shared, State};
use crate::counters::Miss;
use crate::key::Key;
use crate::ledger::decide::World;
use crate::ledger::{Ledger, Row, flag};
use crate::memory::{Payload, claim_line};
use crate::model::Step;
use crate::store::Trouble;

/// How often the watches that a holder may have overlooked are looked at again.
const LOOK_AGAIN_US: u64 = 100_000;

/// No pin may be dropped while this is held, since the last one takes the lock.
pub(crate) struct Locked<'a> {
    pub(super) shared: &'a Shared,
    guard: MutexGuard<'a, State>,
    /// Dropped after the guard, as its place here says.
    freed_last: Option<Payload>,
}

impl Shared {
    pub(super) fn now_us(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    #[inline]
    pub fn lock(&self) -> Locked<'_> {
        Locked { shared: self, guard: self.state.lock(), freed_last: None }
    }

    /// Locks, and brings the books up to date, so that what happens next comes after the hits so far.
    pub fn lock_now(&self) -> Locked<'_> {
        let mut locked = self.lock();
        locked.catch_up();
        locked
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.guard
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.guard
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        match self.freed.len() {
            0 => {}
            1 => self.freed_last = self.freed.pop(),
            _ => self.unlocked(|| ()),
        }
    }
}

impl Locked<'_> {
    pub(super) fn catch_up(&mut self) {
        self.catch_up_to(self.shared.now_us());
    }

    pub(super) fn catch_up_to(&mut self, now_us: u64) {
        let state = &mut *self.guard;
        state.ledger.now_us = state.ledger.now_us.max(now_us);
        self.shared.slots.gather(&mut state.gathered);
        for (_, index, count) in state.gathered.drain(..) {
            state.ledger.counters.hits += u64::from(count);
            state.ledger.used(index, count);
            let row = state.ledger.row(index);
            if row.lost == Some(Miss::Rejected) && row.is(flag::RELEASED) {
                // A hit that raced the entry's removal may have been given a handle that is not stale.
                self.shared.slots.get(index).inspect(|slot| slot.expire());
            }
            if let Some(history) = &mut state.history {
                history.record(state.ledger.now_us, Step::Use { index, count });
            }
        }
    }

    /// Ends the watches whose holder left without noticing, and lets the lock go for that. Insertions call this as well
    /// as the errand thread, which may be busy or have ended.
    #[inline]
    pub(super) fn look_again(&mut self) {
        if self.seated.is_empty() || self.ledger.now_us < self.look_again_us {
            return;
        }
        let slots = &self.shared.slots;
        self.look_again_us = self.ledger.now_us + LOOK_AGAIN_US;
        self.seated.retain(|&index| slots.awaits_seat(index));
        let seated: Vec<_> = self.seated.iter().copied().collect();
        self.unlocked(|| seated.into_iter().for_each(|index| slots.look_again(index)));
    }

    /// Notes what the title did, as against what a policy made of it.
    pub fn record(&mut self, step: Step) {
        let state = &mut *self.guard;
        if let Some(history) = &mut state.history {
            history.record(state.ledger.now_us, step);
        }
    }

    pub(super) fn unlocked<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let freed = std::mem::take(&mut self.freed);
        MutexGuard::unlocked(&mut self.guard, || {
            drop(freed);
            work()
        })
    }

    /// Waits for `signal` until `done`. False if `end` came first.
    pub(super) fn wait_until(&mut self, signal: &Condvar, end: Instant, done: impl Fn(&State) -> bool) -> bool {
        loop {
            if !self.freed.is_empty() {
                self.unlocked(|| ());
            }
            if done(&self.guard) {
                return true;
            }
            if signal.wait_until(&mut self.guard, end).timed_out() {
                return done(&self.guard);
            }
        }
    }

    /// To follow a `make_room` for `bytes`. If they still do not fit, all that is resident is pinned.
    #[inline]
    pub fn note_overdraft(&mut self, bytes: u64) {
        self.overdrawn &= self.ledger.excess(0) > 0;
        if self.ledger.excess(bytes) > 0 && bytes <= self.ledger.budget {
            self.overdrawn = true;
            self.ledger.counters.overdrafts += 1;
            if self.ledger.counters.overdrafts == 1 {
                let text = format!("pins hold more than the memory budget of {} bytes", self.ledger.budget);
                self.errands.warnings.push((Trouble::Overdrawn, text));
            }
        }
    }

    /// While pins hold more than the budget, nothing else stays, and each new pin is watched too.
    #[inline]
    pub(super) fn repay_overdraft(&mut self) {
        if self.overdrawn {
            self.evict_coldest(0);
            self.overdrawn = self.ledger.excess(0) > 0;
        }
    }

    pub fn find(&self, key: &Key) -> Option<u32> {
        self.shared.table.find(&self.shared.slots, key.hash)
    }

    /// The key's row, which is added if need be. `None` if the session has met too many entries.
    pub fn intern(&mut self, key: &Key, kind: &KindInfo) -> Option<u32> {
        if let Some(index) = self.find(key) {
            // A prefetch, or a key that names no group, leaves the entry in a group of its own until one does.
            if key.group != key.id() {
                self.ledger.row(index).group = key.group;
            }
            return Some(index);
        }
        self.add_entry(key, kind)
    }

    /// Adds the row of a key that has none.
    pub(super) fn add_entry(&mut self, key: &Key, kind: &KindInfo) -> Option<u32> {
        let flags = if kind.transient { flag::TRANSIENT } else { 0 };
        let (id, group, kind) = (key.id(), key.group, key.kind);
        self.add_row(key, Row { id, group, bytes: 0, stored_bytes: 0, build_us: 0, flags, kind, lost: None })
    }

    pub(super) fn add_row(&mut self, key: &Key, row: Row) -> Option<u32> {
        let index = self.shared.slots.push(key.hash)?;
        self.shared.table.set(&self.shared.slots, key.hash, index);
        self.ledger.rows.push(row);
        // A load lies between one row and the next, so the processor sees no stream to follow.
        claim_line(self.ledger.rows.as_ptr_range().end.wrapping_add(2));
        Some(index)
    }
}

impl World for Locked<'_> {
    fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    fn consult(&mut self, slot: Slot) {
        self.ask(slot);
    }

    fn free(&mut self, index: u32) -> bool {
        let slots = &self.shared.slots;
        let Some(payload) = slots.get(index).and_then(|slot| slots.close(slot)) else {
            if slots.awaits_seat(index) {
                self.seated.insert(index);
            }
            return false;
        };
        self.freed.extend(payload);
        true
    }

    fn finish_write(&mut self, index: u32) {
        self.wait_for_write(index);
    }

    fn prefetch(&mut self, slot: Slot, id: u64) -> Result<(), Refusal> {
        self.queue_prefetch(slot, id)
    }

    fn cancel_prefetches(&mut self) {
        self.errands.prefetches.clear();
        self.errands.queued.clear();
    }

    fn tend(&mut self, item: AdviceItem) -> Result<(), Refusal> {
        self.take_chore(item)
    }
}
