//! Every choice the cache makes about memory: when policies are asked, which advice is followed, and what happens
//! without any. The live cache and its models differ only in the [`World`] that carries the choices out.

use hotshade_plugin_api::policy::{AdviceItem, AdviceKind, Entry, EventKind, Refusal, Slot, When};

use super::{Ledger, flag};

/// A wake-up is at least this far off, so that a policy cannot keep a replay at one instant.
const MIN_WAKE_US: u64 = 1000;

/// The most prefetches that may wait.
pub(crate) const MAX_PREFETCHES: usize = 1 << 16;

pub(crate) trait World: Sized {
    fn ledger(&mut self) -> &mut Ledger;

    /// Delivers the slot's batch and [follows](Self::follow) the advice. Live, other threads run meanwhile.
    fn consult(&mut self, slot: Slot);

    /// Frees a resident entry's memory. False if it is pinned, and then [`unpinned`](Self::unpinned) follows later.
    fn free(&mut self, index: u32) -> bool;

    /// Returns once the entry's write has landed or been given up. Live, other threads run meanwhile.
    fn finish_write(&mut self, index: u32);

    fn prefetch(&mut self, slot: Slot, id: u64) -> Result<(), Refusal>;

    fn cancel_prefetches(&mut self);

    /// Takes advice on packs and flushes.
    fn tend(&mut self, item: AdviceItem) -> Result<(), Refusal>;

    /// Delivers every batch that has ended.
    #[inline]
    fn settle(&mut self) {
        for slot in Slot::ALL {
            if self.ledger().mailboxes[slot.0 as usize].due {
                self.consult(slot);
            }
        }
    }

    /// Announces a registration. Afterwards each row's [`when`](super::Row::when) holds the answer.
    fn register(&mut self, entries: &[u32]) {
        let ledger = self.ledger();
        for &index in entries {
            let row = ledger.row(index);
            row.flags = row.flags & !(flag::BACKGROUND | flag::ON_USE) | flag::REGISTERED | flag::TOUCHED;
            ledger.emit(EventKind::REGISTERED, index, 0);
        }
        ledger.tell(Slot::PREPARE, EventKind::PREPARE, Entry::NONE, 0, entries.len() as u64);
        self.settle();
    }

    fn end_frame(&mut self) {
        let ledger = self.ledger();
        ledger.counters.frames += 1;
        ledger.announce(EventKind::FRAME, ledger.counters.frames);
        self.settle();
    }

    fn set_budget(&mut self, bytes: u64) {
        self.ledger().budget = bytes;
        self.ledger().announce(EventKind::BUDGET_CHANGED, bytes);
        self.make_room(0, Entry::NONE.index);
        self.settle();
    }

    /// Wakes the policies whose time has come.
    fn wake(&mut self) {
        for slot in Slot::ALL {
            let ledger = self.ledger();
            let now = ledger.now_us;
            if ledger.mailboxes[slot.0 as usize].wake_at_us.take_if(|at| *at <= now).is_some() {
                ledger.tell(slot, EventKind::WAKE, Entry::NONE, 0, 0);
            }
        }
    }

    /// Evicts until `bytes` more fit, for the entry `index`: the policy's victims, then the least recently used.
    #[inline]
    fn make_room(&mut self, bytes: u64, index: u32) {
        let ledger = self.ledger();
        // Nothing is given up for what could not fit anyway.
        if ledger.excess(bytes) == 0 || bytes > ledger.budget {
            return;
        }
        ledger.incoming += bytes;
        ledger.tell(Slot::RESIDENCY, EventKind::NEED_ROOM, ledger.entry(index), 0, ledger.excess(ledger.incoming));
        self.settle();
        while let Some(unwritten) = self.evict_coldest(bytes) {
            self.finish_write(unwritten);
        }
        self.ledger().incoming -= bytes;
    }

    /// Evicts in order of age until `bytes` more fit. Stops at an entry whose write has not landed, and returns it.
    fn evict_coldest(&mut self, bytes: u64) -> Option<u32> {
        while self.ledger().excess(bytes) > 0 {
            let coldest = self.ledger().order.coldest_first().next()?;
            if self.evict(coldest) == Err(Refusal::UNWRITTEN) {
                return Some(coldest);
            }
        }
        None
    }

    fn evict(&mut self, index: u32) -> Result<(), Refusal> {
        let row = *self.ledger().row(index);
        if row.is(flag::QUEUED) {
            return Err(Refusal::UNWRITTEN);
        }
        if row.is(flag::RESIDENT) {
            if !self.free(index) {
                self.ledger().order.remove(index);
                return Err(Refusal::PINNED);
            }
            self.ledger().evicted(index);
        }
        Ok(())
    }

    /// The host has no more use for a resident entry.
    fn release(&mut self, index: u32) {
        let row = self.ledger().row(index);
        row.set(flag::RELEASED, row.is(flag::RESIDENT));
        self.reconsider(index);
    }

    /// Does what had to wait for the entry's write or its pins.
    fn reconsider(&mut self, index: u32) {
        if self.ledger().row(index).is(flag::RELEASED) {
            let _ = self.evict(index);
        }
    }

    fn unpinned(&mut self, index: u32) {
        let ledger = self.ledger();
        if ledger.row(index).is(flag::RESIDENT) {
            if !ledger.order.contains(index) {
                ledger.order.demote(index);
            }
            ledger.emit(EventKind::UNPINNED, index, 0);
            self.reconsider(index);
            self.evict_coldest(0);
        }
    }

    fn follow(&mut self, slot: Slot, advice: &[AdviceItem]) {
        self.ledger().quiet = true;
        for &item in advice {
            if let Err(refusal) = self.follow_one(slot, item) {
                self.refuse(slot, item, refusal);
            }
        }
        self.ledger().quiet = false;
    }

    fn refuse(&mut self, slot: Slot, item: AdviceItem, refusal: Refusal) {
        let ledger = self.ledger();
        ledger.counters.advice_refused += 1;
        ledger.counters.advice_invalid += u64::from(refusal == Refusal::INVALID);
        let entry = match item.kind.names_an_index() {
            true => ledger.entry(super::saturate(item.target)),
            false => Entry { id: item.target, ..Entry::NONE },
        };
        ledger.tell(slot, EventKind::REFUSED, entry, item.kind.0, refusal.0.into());
    }

    fn follow_one(&mut self, slot: Slot, item: AdviceItem) -> Result<(), Refusal> {
        let ledger = self.ledger();
        let index = (item.target < ledger.rows.len() as u64).then_some(item.target as u32).ok_or(Refusal::INVALID);
        match (item.kind, slot) {
            (AdviceKind::WAKE_AT, _) => {
                ledger.mailboxes[slot.0 as usize].wake_at_us = Some(item.target.max(ledger.now_us + MIN_WAKE_US));
            }
            (_, Slot::COMPACTION) => self.tend(item)?,
            (AdviceKind::EVICT, _) => self.evict(index?)?,
            (AdviceKind::RELEASE | AdviceKind::KEEP, _) => {
                let row = ledger.row(index?);
                // An entry that the host has withdrawn goes whatever is advised.
                let release = item.kind == AdviceKind::RELEASE || row.lost.is_some_and(|_| row.is(flag::RELEASED));
                row.set(flag::RELEASED, release && row.is(flag::RESIDENT));
                self.reconsider(index?);
            }
            (AdviceKind::PREFETCH, _) => self.prefetch(slot, item.target)?,
            (AdviceKind::CANCEL_PREFETCHES, _) => self.cancel_prefetches(),
            (AdviceKind::LOAD_AS_VIEW, Slot::RESIDENCY) if item.target < ledger.counters.kinds.len() as u64 => {
                ledger.mapped_kinds &= !(1 << item.target);
                ledger.mapped_kinds |= u64::from(item.value != 0) << item.target;
            }
            (AdviceKind::PREPARE, Slot::PREPARE) if item.value <= When::ON_USE.0 => {
                ledger.row(index?).set(flag::BACKGROUND, item.value == When::BACKGROUND.0);
                ledger.row(index?).set(flag::ON_USE, item.value == When::ON_USE.0);
            }
            _ => return Err(Refusal::INVALID),
        }
        Ok(())
    }
}
