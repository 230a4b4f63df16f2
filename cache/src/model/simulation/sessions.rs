//! What a replay needs beyond one session: starts and ends, and the disk that lasts between them.

use hotshade_plugin_api::policy::{EventKind, Policy, Slot};

use super::Simulation;
use crate::config::PolicyFault;
use crate::counters::Miss;
use crate::ledger::decide::World;
use crate::ledger::{catch_panic, flag};
use crate::model::packs::Packs;

/// A policy that goes on merging what it has just merged is told of that only so often.
const MAX_ROUNDS: usize = 16;

impl Simulation {
    pub fn with_packs() -> Simulation {
        Simulation { packs: Some(Packs::default()), ..Simulation::new(u64::MAX, true) }
    }

    /// Empties memory and seats new policies. `invalidated` has a bit for each kind whose stored entries are useless.
    pub fn start_session(
        &mut self,
        budget: u64,
        invalidated: u64,
        seats: Vec<(Slot, String, Box<dyn Policy>)>,
        states: &[Vec<u8>; 3],
    ) -> Result<(), PolicyFault> {
        for index in 0..self.ledger.rows.len() as u32 {
            self.ledger.row(index).flags &= flag::STORED | flag::TRANSIENT;
            if invalidated >> self.ledger.row(index).kind & 1 != 0 {
                self.discard(index, Miss::Outdated);
            }
        }
        let ledger = &mut self.ledger;
        (ledger.budget, ledger.now_us, ledger.order, ledger.counters.resident_bytes) =
            (budget, 0, Default::default(), 0);
        ledger.counters.kinds.iter_mut().for_each(|kind| (kind.resident_entries, kind.resident_bytes) = (0, 0));
        (self.in_flight, self.disk_free_at_us) = (None, 0);
        self.prefetches.clear();
        self.registration.clear();
        for (slot, name, policy) in seats {
            let state = states.get(slot.0 as usize).map_or(&[][..], Vec::as_slice);
            self.prime(slot, name, policy, state)?;
        }
        self.packs.iter_mut().for_each(|packs| packs.changed = true);
        self.report_packs();
        let has_policy = self.policies[Slot::COMPACTION.0 as usize].is_some();
        self.packs.iter_mut().for_each(|packs| packs.tidy(has_policy, &self.ledger.rows, &mut self.ledger.counters));
        self.report_packs();
        Ok(())
    }

    /// Returns what each slot's policy saved.
    pub fn end_session(&mut self) -> [Vec<u8>; 3] {
        self.ledger.announce(EventKind::ENDING, 0);
        let states = Slot::ALL.map(|slot| {
            if !self.ledger.mailboxes[slot.0 as usize].events.is_empty() {
                self.consult(slot);
            }
            self.ledger.vacate(slot);
            let Some((name, mut policy)) = self.policies[slot.0 as usize].take() else { return Vec::new() };
            catch_panic(|| policy.save()).unwrap_or_else(|reason| {
                self.fault.get_or_insert(PolicyFault { slot, name, reason });
                Vec::new()
            })
        });
        if let Some(packs) = &mut self.packs {
            packs.seal();
            packs.age(self.ledger.now_us / 1_000_000, &self.ledger.rows);
        }
        states
    }

    /// The entry turns out to have been on disk when the session began.
    pub fn inherit(&mut self, index: u32) {
        let row = self.ledger.row(index);
        if !row.is(flag::STORED | flag::TRANSIENT) {
            row.set(flag::STORED, true);
            self.ledger.counters.disk_bytes += u64::from(row.stored_bytes);
        }
    }

    /// The title has no more use for the entry. Its stored copy stays, in case the title announces it again.
    pub fn withdraw(&mut self, index: u32) {
        self.ledger.row(index).set(flag::REGISTERED, false);
        let _ = self.evict(index);
        self.ledger.emit(EventKind::REMOVED, index, 0);
        self.settle();
    }

    /// Ends the pack that is being written.
    pub fn seal(&mut self) {
        self.packs.iter_mut().for_each(Packs::seal);
        self.report_packs();
    }

    fn report_packs(&mut self) {
        for _ in 0..MAX_ROUNDS {
            if !self.packs.as_mut().is_some_and(|packs| std::mem::take(&mut packs.changed)) {
                break;
            }
            self.ledger.announce(EventKind::PACKS_CHANGED, 0);
            self.settle();
        }
    }
}
