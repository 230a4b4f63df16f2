//! The cache's lock, held: the live [`World`], in which decisions free real bytes and wait for real threads.

use std::ops::{Deref, DerefMut};
use std::time::Instant;

use hotshade_plugin_api::policy::{AdviceItem, Refusal, Slot};
use parking_lot::{Condvar, MutexGuard};

use super::{KindInfo, Shared, State};
use crate::key::Key;
use crate::ledger::decide::World;
use crate::ledger::{Ledger, Row, flag};
use crate::model::Step;

/// No pin may be dropped while this is held, since the last one takes the lock.
pub(crate) struct Locked<'a> {
    pub(super) shared: &'a Shared,
    guard: MutexGuard<'a, State>,
}

impl Shared {
    pub(super) fn now_us(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    #[inline]
    pub fn lock(&self) -> Locked<'_> {
        Locked { shared: self, guard: self.state.lock() }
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
        if !self.freed.is_empty() {
            self.unlocked(|| ());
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
            if let Some(history) = &mut state.history {
                history.record(state.ledger.now_us, Step::Use { index, count });
            }
        }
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

    pub fn find(&self, key: &Key) -> Option<u32> {
        self.shared.table.find(&self.shared.slots, key.hash)
    }

    /// The key's row, which is added if need be. `None` if the session has met too many entries.
    pub(super) fn intern(&mut self, key: &Key, kind: &KindInfo) -> Option<u32> {
        if let Some(index) = self.find(key) {
            // A prefetch, or a key that names no group, leaves the entry in a group of its own until one does.
            if key.group != key.id() {
                self.ledger.row(index).group = key.group;
            }
            return Some(index);
        }
        let flags = if kind.transient { flag::TRANSIENT } else { 0 };
        let (id, group, kind) = (key.id(), key.group, key.kind);
        self.add_row(key, Row { id, group, bytes: 0, stored_bytes: 0, build_us: 0, flags, kind, lost: None })
    }

    pub(super) fn add_row(&mut self, key: &Key, row: Row) -> Option<u32> {
        let index = self.shared.slots.push(key.hash)?;
        self.shared.table.set(&self.shared.slots, key.hash, index);
        self.ledger.rows.push(row);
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
        let Some(payload) = slots.get(index).and_then(|slot| slots.close(slot)) else { return false };
        self.freed.extend(payload);
        true
    }

    fn finish_write(&mut self, index: u32) {
        self.wait_for_write(index);
    }

    fn prefetch(&mut self, id: u64) -> Result<(), Refusal> {
        self.queue_prefetch(id)
    }

    fn cancel_prefetches(&mut self) {
        self.errands.prefetches.clear();
    }

    fn tend(&mut self, item: AdviceItem) -> Result<(), Refusal> {
        self.take_chore(item)
    }
}
