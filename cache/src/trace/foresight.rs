//! Belady's rule, as a reference: evict what is needed furthest ahead. With unequal sizes it is no bound, and a policy
//! that prefetches can beat it.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hotshade_plugin_api::policy::{Advice, EntryFlags, Event, EventKind, Interest, Policy, Slot, View};

use super::Trace;
use super::spool::{Op, Spool};

/// Times here count the uses that are left in the trace, so 0 is never and the lowest is the furthest.
pub(super) struct Future {
    /// For each entry, its first use.
    pub first: Vec<u64>,
    /// For each use, the next of the same entry. Chunks, and the uses in each, are in reverse.
    pub next: Spool,
}

impl Future {
    pub fn of(trace: &Trace) -> io::Result<Future> {
        let (mut future, mut left) = (Future { first: vec![0; trace.rows.len()], next: Spool::new() }, 0);
        for chunk in (0..trace.ops.chunks()).rev() {
            let mut next = Vec::new();
            for op in trace.ops.read::<Op>(chunk)?.iter().rev() {
                if let Op::Use { index, .. } = *op {
                    left += 1;
                    next.push(std::mem::replace(&mut future.first[index as usize], left));
                }
            }
            future.next.push(&next)?;
        }
        Ok(future)
    }
}

pub(super) struct Foresight {
    /// By index. The replay keeps it current.
    next_use: Arc<[AtomicU64]>,
    /// Each resident entry's next use, index and size.
    resident: BTreeSet<(u64, u32, u64)>,
    /// By index, the next use that it is filed under.
    filed: Vec<u64>,
}

impl Foresight {
    pub fn new(next_use: Arc<[AtomicU64]>) -> Foresight {
        Foresight { filed: vec![0; next_use.len()], resident: BTreeSet::new(), next_use }
    }
}

impl Policy for Foresight {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::RESIDENCY
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        use EventKind as E;
        Interest::NONE.batched(&[E::USED, E::BUILT, E::LOADED, E::PREFETCHED, E::EVICTED]).at_once(&[E::NEED_ROOM])
    }

    fn advise(&mut self, events: &[Event], _: &View<'_>, advice: &mut Advice) {
        for &Event { kind, entry, value, .. } in events {
            if kind == EventKind::NEED_ROOM {
                let mut wanted = value;
                for &(_, index, bytes) in &self.resident {
                    if wanted == 0 {
                        break;
                    }
                    advice.evict(index);
                    wanted = wanted.saturating_sub(bytes);
                }
                continue;
            }
            let filed = &mut self.filed[entry.index as usize];
            self.resident.remove(&(*filed, entry.index, entry.bytes));
            if entry.is(EntryFlags::RESIDENT) {
                *filed = self.next_use[entry.index as usize].load(Relaxed);
                self.resident.insert((*filed, entry.index, entry.bytes));
            }
        }
    }
}
