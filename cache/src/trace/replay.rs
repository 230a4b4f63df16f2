//! Plays a parsed trace into a simulation, session after session, with fresh policies for each.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hotshade_plugin_api::policy::{Entry, Policy, Slot};
use serde::Serialize;

use super::foresight::{Foresight, Future};
use super::spool::Op;
use super::{Error, Trace};
use crate::config::PolicyFault;
use crate::counters::Counters;
use crate::model::{Simulation, Step, Stop, Wait};

type Factory = Box<dyn Fn() -> Result<Box<dyn Policy>, String> + Send>;

/// What a trace is played under. A slot with no policy follows the cache's own rule: prepare at once, evict the least
/// recently used, merge small packs when there are many.
pub struct Arm {
    budget: Option<u64>,
    policies: Vec<(Slot, String, Factory)>,
    has_foresight: bool,
}

impl Arm {
    /// With no `budget`, the budgets that the trace recorded hold, if any.
    pub fn new(budget: Option<u64>) -> Arm {
        Arm { budget, policies: Vec::new(), has_foresight: false }
    }

    /// An arm that knows the future, and evicts what is needed furthest ahead. It does not prefetch.
    pub fn foresight(budget: Option<u64>) -> Arm {
        Arm { has_foresight: true, ..Arm::new(budget) }
    }

    /// Fills a slot. `make` is called for each session, and its policy is given the state that the last one saved.
    #[must_use]
    pub fn policy(
        mut self,
        slot: Slot,
        name: &str,
        make: impl Fn() -> Result<Box<dyn Policy>, String> + Send + 'static,
    ) -> Arm {
        self.has_foresight &= slot != Slot::RESIDENCY;
        self.policies.retain(|(filled, ..)| *filled != slot);
        self.policies.push((slot, name.into(), Box::new(make)));
        self
    }
}

/// A replay's figures over all sessions so far. Times are modelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// Hits, reloads and builds together.
    pub uses: u64,
    /// Uses that found their entry in memory.
    pub hits: u64,
    /// Uses that read their entry from disk, or waited for its prefetch.
    pub reloads: u64,
    /// Uses that built their entry.
    pub builds: u64,
    /// The most bytes in memory, prefetches in flight included.
    pub peak_bytes: u64,
    /// Stored bytes of all that was loaded.
    pub bytes_read: u64,
    /// Entries loaded at registration, or prefetched.
    pub loads_ahead: u64,
    /// Prefetches begun. If there are any, the counts depend on the modelled disk.
    pub prefetches: u64,
    /// Builds at registration.
    pub builds_ahead: u64,
    /// Time that uses spent in reloads and builds.
    pub stall_us: u64,
    /// Time that registrations did.
    pub prepare_us: u64,
    /// Time played.
    pub time_us: u64,
    /// Bytes of the entries that were stored.
    pub bytes_written: u64,
    /// Bytes that compaction copied.
    pub bytes_rewritten: u64,
    /// Entries that compaction copied.
    pub entries_rewritten: u64,
    /// The size of the packs now, dead entries included.
    pub disk_bytes: u64,
    /// Their number.
    pub packs: u64,
    /// Pieces of advice that no correct policy gives.
    pub advice_invalid: u64,
}

/// One arm on its way through a trace. It calls its policies on the thread that plays it.
pub struct Replay<'a> {
    trace: &'a Trace,
    arm: Arm,
    simulation: Simulation,
    ops: std::vec::IntoIter<Op>,
    next_chunk: usize,
    /// For an arm with foresight: each entry's next use, and those that follow the uses left in `ops`, last first.
    next_use: Arc<[AtomicU64]>,
    upcoming: Vec<u64>,
    /// What each slot's policy saved.
    states: [Vec<u8>; 3],
    in_session: bool,
    /// The session that begins once the end of the last has been reported.
    starting: Option<u64>,
    earlier_sessions_us: u64,
}

impl<'a> Replay<'a> {
    pub(super) fn new(trace: &'a Trace, arm: Arm) -> Result<Replay<'a>, Error> {
        if arm.has_foresight && trace.future.get().is_none() {
            let future = Future::of(trace)?;
            trace.future.get_or_init(|| future);
        }
        let first_uses = trace.future.get().filter(|_| arm.has_foresight).map_or(&[][..], |future| &future.first);
        let mut simulation = Simulation::with_packs();
        trace.kinds.iter().for_each(|name| simulation.ledger.add_kind(name));
        simulation.load_us.clone_from(&trace.load_us);
        simulation.needs.clone_from(&trace.needs);
        Ok(Replay {
            trace,
            arm,
            simulation,
            ops: Default::default(),
            next_chunk: 0,
            next_use: first_uses.iter().map(|&first| AtomicU64::new(first)).collect(),
            upcoming: Vec::new(),
            states: Default::default(),
            in_session: false,
            starting: None,
            earlier_sessions_us: 0,
        })
    }

    /// Plays up to the next frame, mark or end of a session. `None` at the end of the trace.
    pub fn next_stop(&mut self) -> Result<Option<Stop>, Error> {
        let stop = self.play()?;
        self.simulation.fault.clone().map_or(Ok(stop), |fault| Err(fault.into()))
    }

    /// Plays all that is left.
    pub fn finish(mut self) -> Result<Totals, Error> {
        while self.next_stop()?.is_some() {}
        Ok(self.totals())
    }

    /// The counts so far, as the live cache keeps them. The difference between two stops' is that stretch's share.
    pub fn counters(&self) -> &Counters {
        &self.simulation.ledger.counters
    }

    /// The figures so far.
    pub fn totals(&self) -> Totals {
        let (counters, packs) = (self.counters(), self.simulation.packs.as_ref());
        Totals {
            uses: counters.hits + counters.reloads + counters.builds,
            hits: counters.hits,
            reloads: counters.reloads,
            builds: counters.builds,
            peak_bytes: counters.peak_bytes,
            bytes_read: counters.bytes_read,
            loads_ahead: counters.loads_ahead,
            prefetches: self.simulation.prefetched,
            builds_ahead: counters.builds_ahead,
            stall_us: counters.stall_us,
            prepare_us: self.simulation.prepare_us,
            time_us: self.earlier_sessions_us.saturating_add(self.simulation.ledger.now_us),
            bytes_written: counters.bytes_written,
            bytes_rewritten: counters.bytes_rewritten,
            entries_rewritten: packs.map_or(0, |packs| packs.entries_rewritten),
            disk_bytes: counters.disk_bytes,
            packs: packs.map_or(0, |packs| packs.view().len() as u64),
            advice_invalid: counters.advice_invalid,
        }
    }

    /// The waits so far, for each entry.
    pub fn waits(&self) -> impl Iterator<Item = Wait> {
        self.simulation.waits()
    }

    /// The rows of the entries that this session has met.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.simulation.entries()
    }

    fn play(&mut self) -> Result<Option<Stop>, Error> {
        if let Some(invalidated) = self.starting.take() {
            self.start_session(invalidated)?;
        }
        loop {
            let Some(op) = self.ops.next() else {
                if self.next_chunk == self.trace.ops.chunks() {
                    return Ok(self.end_session());
                }
                self.read_chunk()?;
                continue;
            };
            let simulation = &mut self.simulation;
            match op {
                Op::Time(time_us) => simulation.play(Step::Time(time_us)),
                Op::Use { index, count } => {
                    self.upcoming.pop().inspect(|&next| self.next_use[index as usize].store(next, Relaxed));
                    simulation.play(Step::Use { index, count });
                }
                Op::Meet => simulation.add(self.trace.rows[simulation.ledger.rows.len()]),
                Op::Stored(index) => simulation.inherit(index),
                Op::Register { index, last } => simulation.play(Step::Register { index, last }),
                Op::Unregister { index, discard: true } => simulation.play(Step::Remove(index)),
                Op::Unregister { index, discard: false } => simulation.withdraw(index),
                Op::Supply(index) => simulation.play(Step::Supply(index)),
                Op::Release(index) => simulation.play(Step::Release(index)),
                Op::Budget(bytes) if self.arm.budget.is_none() => simulation.play(Step::Budget(bytes)),
                Op::Budget(_) => {}
                Op::Seal => simulation.seal(),
                Op::Frame(recorded_us) => {
                    simulation.play(Step::Frame);
                    return Ok(Some(Stop::Frame { recorded_us }));
                }
                Op::Mark(name) => return Ok(Some(Stop::Mark(name.into()))),
                Op::Session { invalidated } if self.in_session => {
                    self.starting = Some(invalidated);
                    return Ok(self.end_session());
                }
                Op::Session { invalidated } => self.start_session(invalidated)?,
            }
        }
    }

    fn read_chunk(&mut self) -> Result<(), Error> {
        self.ops = self.trace.ops.read(self.next_chunk)?.into_iter();
        self.next_chunk += 1;
        if let Some(future) = self.trace.future.get().filter(|_| self.arm.has_foresight) {
            self.upcoming = future.next.read(self.trace.ops.chunks() - self.next_chunk)?;
        }
        Ok(())
    }

    fn start_session(&mut self, invalidated: u64) -> Result<(), Error> {
        let mut seats: Vec<(Slot, String, Box<dyn Policy>)> = Vec::new();
        for &(slot, ref name, ref make) in &self.arm.policies {
            let fault = |cause| PolicyFault { slot, name: name.clone(), reason: format!("cannot start: {cause}") };
            seats.push((slot, name.clone(), make().map_err(fault)?));
        }
        if self.arm.has_foresight {
            seats.push((Slot::RESIDENCY, "foresight".into(), Box::new(Foresight::new(self.next_use.clone()))));
        }
        self.earlier_sessions_us = self.totals().time_us;
        self.in_session = true;
        // The first policy to start must know the budget that the session begins with.
        let recorded = match self.ops.as_slice().first() {
            Some(&Op::Budget(bytes)) => bytes,
            _ => u64::MAX,
        };
        Ok(self.simulation.start_session(self.arm.budget.unwrap_or(recorded), invalidated, seats, &self.states)?)
    }

    fn end_session(&mut self) -> Option<Stop> {
        std::mem::take(&mut self.in_session).then(|| {
            self.states = self.simulation.end_session();
            Stop::SessionEnd
        })
    }
}
