//! The thread for what nobody waits for: prefetches, policies' wake-ups, the watch for stalls, and reports to the host.

use std::collections::VecDeque;
use std::time::Duration;

use hotshade_plugin_api::policy::{AdviceItem, AdviceKind, Refusal, Slot};
use rustc_hash::FxHashSet;

use super::{Locked, Purpose, Shared, deadline};
use crate::config::PolicyFault;
use crate::key::Key;
use crate::ledger::decide::{MAX_PREFETCHES, World};
use crate::store::Trouble;

const TICK_US: u64 = 100_000;

#[derive(Default)]
pub(super) struct Errands {
    /// Each id, with the slot that asked for it.
    pub prefetches: VecDeque<(Slot, u64)>,
    pub queued: FxHashSet<u64>,
    pub faults: Vec<PolicyFault>,
    /// Logged from here, since a host's logger must not run under the lock.
    pub warnings: Vec<(Trouble, String)>,
}

impl Locked<'_> {
    pub(super) fn queue_prefetch(&mut self, slot: Slot, id: u64) -> Result<(), Refusal> {
        if self.errands.queued.contains(&id) {
            return Ok(());
        }
        if self.errands.prefetches.len() >= MAX_PREFETCHES {
            return Err(Refusal::NO_ROOM);
        }
        self.errands.queued.insert(id);
        self.errands.prefetches.push_back((slot, id));
        self.shared.signals.errands.notify_one();
        Ok(())
    }
}

pub(super) fn run(shared: &Shared) {
    let mut locked = shared.lock();
    loop {
        locked.catch_up();
        locked.watch_policies();
        locked.wake();
        locked.nudge_policies();
        let (faults, warnings) = (locked.errands.faults.split_off(0), locked.errands.warnings.split_off(0));
        locked.look_again();
        locked.unlocked(|| {
            warnings.iter().for_each(|(trouble, text)| shared.store.log_once(*trouble, format_args!("{text}")));
            for fault in &faults {
                log::warn!("{fault}; it is set aside");
                shared.config.on_policy_fault.iter().for_each(|report| report(fault));
            }
        });
        if locked.closing {
            return;
        }
        if let Some((slot, id)) = locked.errands.prefetches.pop_front() {
            locked.errands.queued.remove(&id);
            let budget = locked.ledger.budget;
            if let Err(refusal) = locked.unlocked(|| prefetch(shared, id, budget)) {
                locked.refuse(slot, AdviceItem { kind: AdviceKind::PREFETCH, value: 0, target: id }, refusal);
            }
            continue;
        }
        let wake = locked.ledger.next_wake_us();
        let pause = wake.map_or(TICK_US, |at| at.saturating_sub(locked.ledger.now_us).min(TICK_US));
        locked.wait_until(&shared.signals.errands, deadline(Duration::from_micros(pause)), |state| {
            let Errands { prefetches, faults, .. } = &state.errands;
            state.closing || !prefetches.is_empty() || !faults.is_empty() || state.ledger.next_wake_us() != wake
        });
    }
}

fn prefetch(shared: &Shared, id: u64, budget: u64) -> Result<(), Refusal> {
    shared.store.load();
    let key_of = |(hash, tag): (_, crate::store::KindTag)| -> Option<Key> {
        let is_it = |kind: &&super::KindInfo| kind.tag.name == tag.name && kind.tag.version == tag.version;
        Some(shared.kinds().find(is_it)?.kind.key_of(hash))
    };
    let key = shared.store.keys_of(id).into_iter().find_map(key_of).ok_or(Refusal::NOT_STORED)?;
    if shared.size(&key).is_some_and(|bytes| bytes > budget) {
        return Err(Refusal::NO_ROOM);
    }
    // A use that comes meanwhile waits for this read, instead of starting its own.
    let _claim = shared.flights.claim(key.hash);
    let pin = shared.resident(&key, false).or_else(|| shared.load(&key, Purpose::Prefetch, false));
    pin.map(drop).ok_or(Refusal::NOT_STORED)
}
