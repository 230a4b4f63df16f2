//! A model of the running session under other policies, fed from its history.

use std::collections::VecDeque;
use std::sync::Arc;

use hotshade_plugin_api::policy::{Entry, Policy, Slot};

use super::Shared;
use crate::config::Error;
use crate::counters::Counters;
use crate::ledger::{Row, flag};
use crate::model::{Clock, Cursor, Simulation, Step, Stop, Wait, date_by_start};

/// A ledger with no bytes behind it, which other policies steer through the title's events since it started. It runs
/// on the thread that plays it, calls its policies there, and does not affect the title.
///
/// Counts are exact unless a policy prefetches, and times are modelled: a build takes what it took live, and a read
/// 100 µs plus its bytes at 500 MB/s. Nothing is pinned, writes land at once, and there are no packs to compact.
pub struct Shadow {
    shared: Arc<Shared>,
    simulation: Simulation,
    cursor: Cursor,
    clock: Clock,
    /// Steps that have been read and not played, each with the live row of its entry.
    steps: VecDeque<(Step, Option<Row>)>,
    /// For each entry, whether its size and whether its cost were seen live.
    seen: Vec<[bool; 2]>,
    /// For each kind, the sums and counts of the sizes and of the costs that were seen.
    means: Vec<[(u64, u64); 2]>,
    whole_history: bool,
    follows_budget: bool,
}

/// A shadow's totals, at the frame that it has reached.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ShadowTotals {
    /// As the live cache counts. Misses, failures and late advice stay at zero.
    pub counters: Counters,
    /// Microseconds since the session began, less the stalls of the live policies.
    pub time_us: u64,
    /// Prefetches begun. If there are any, the counts depend on the modelled disk.
    pub prefetches: u64,
    /// The entries met so far.
    pub entries: u64,
    /// Those that the shadow loaded or built although nobody has seen their size, or what they cost to build.
    pub entries_guessed: u64,
    /// False if the session's first events had been summarised by the time that the shadow began.
    pub whole_history: bool,
}

impl Shadow {
    pub(crate) fn new(shared: Arc<Shared>, policies: Vec<(Slot, String, Box<dyn Policy>)>) -> Result<Shadow, Error> {
        let mut simulation = Simulation::new(shared.config.memory_budget, shared.store.folder().is_some());
        let locked = shared.lock_now();
        let history = locked.history.as_ref().ok_or(Error::NoHistory)?;
        let ((opening, frames, cursor), whole_history) = (history.start(), history.is_whole());
        drop(locked);
        simulation.ledger.counters.frames = frames;
        let ((clock, steps, seen, means), follows_budget) = (Default::default(), true);
        let mut shadow =
            Shadow { shared, simulation, cursor, clock, steps, seen, means, whole_history, follows_budget };
        shadow.look_up(opening);
        for (slot, name, policy) in policies {
            let state = shadow.shared.policy_state(&name, true);
            shadow.simulation.seat(slot, name, policy, &state)?;
        }
        Ok(shadow)
    }

    /// Plays to the end of the next frame. False if the title has not got that far, and then it has played all there
    /// is. It fails if a policy panics, or if the title has run a whole history ahead.
    pub fn next_frame(&mut self) -> Result<bool, Error> {
        loop {
            match self.next_stop()? {
                Some(Stop::Mark(_)) => {}
                stop => return Ok(stop.is_some()),
            }
        }
    }

    /// The same, but it also stops at each [mark](crate::Cache::mark).
    pub fn next_stop(&mut self) -> Result<Option<Stop>, Error> {
        loop {
            if let Some(fault) = &self.simulation.fault {
                return Err(fault.clone().into());
            }
            let Some((step, row)) = self.steps.pop_front() else {
                let locked = self.shared.lock();
                let steps = locked.history.as_ref().and_then(|history| history.read(&mut self.cursor));
                drop(locked);
                match steps.ok_or(Error::NoHistory)? {
                    steps if steps.is_empty() => return Ok(None),
                    steps => self.look_up(steps),
                }
                continue;
            };
            if let (Some(index), Some(row)) = (step.index(), row) {
                self.learn(index, &row);
            }
            match step {
                Step::Time(recorded_us) => {
                    self.clock.advance(recorded_us);
                    self.simulation.play(Step::Time(self.clock.time_us));
                }
                Step::Stall(stall_us) => self.clock.stall(stall_us),
                Step::Mark(number) => {
                    let name = self.shared.lock().history.as_ref().map(|it| it.mark_name(number).to_owned());
                    return Ok(name.map(Stop::Mark));
                }
                Step::Budget(_) if !self.follows_budget => {}
                _ => self.simulation.play(step),
            }
            if step == Step::Frame {
                return Ok(Some(Stop::Frame { recorded_us: self.clock.recorded_us }));
            }
        }
    }

    /// Gives the shadow a memory budget of its own from here on, whatever the host does with the cache's.
    pub fn fix_budget(&mut self, bytes: u64) {
        self.follows_budget = false;
        self.simulation.play(Step::Budget(bytes));
    }

    /// The counts so far. The difference between two frames' is that frame's share.
    pub fn counters(&self) -> &Counters {
        &self.simulation.ledger.counters
    }

    /// The waits so far, for each entry.
    pub fn waits(&self) -> impl Iterator<Item = Wait> {
        self.simulation.waits()
    }

    /// The totals so far, which takes a walk over every entry.
    pub fn totals(&self) -> ShadowTotals {
        let ledger = &self.simulation.ledger;
        let is_guessed = |(row, [size_seen, cost_seen]): &(&Row, &[bool; 2])| {
            row.is(flag::ADMITTED) && !(*size_seen && (*cost_seen || row.is(flag::INHERITED)))
        };
        ShadowTotals {
            counters: ledger.counters.clone(),
            time_us: ledger.now_us,
            prefetches: self.simulation.prefetched,
            entries: self.entries().count() as u64,
            entries_guessed: ledger.rows.iter().zip(&self.seen).filter(is_guessed).count() as u64,
            whole_history: self.whole_history,
        }
    }

    /// The rows of the entries met so far.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.simulation.entries()
    }

    /// Queues steps with what the live cache knows of their entries by now, which may be more than it knew then.
    fn look_up(&mut self, mut steps: Vec<Step>) {
        date_by_start(&mut steps, self.clock.recorded_us);
        let locked = self.shared.lock();
        let live = &locked.ledger;
        for kind in &live.counters.kinds[self.means.len()..] {
            self.simulation.ledger.add_kind(&kind.name);
            self.means.push(Default::default());
        }
        // All of them, since a policy may prefetch an entry long before the title first names it.
        let new_rows = live.rows[self.seen.len()..].to_vec();
        self.steps.extend(steps.into_iter().map(|step| (step, step.index().map(|index| live.rows[index as usize]))));
        drop(locked);
        for row in new_rows {
            let stored = if row.is(flag::INHERITED) { flag::STORED } else { 0 };
            let flags = row.flags & (flag::TRANSIENT | flag::INHERITED) | stored;
            let (bytes, stored_bytes) = if stored != 0 { (row.bytes, row.stored_bytes) } else { (0, 0) };
            self.simulation.add(Row { flags, bytes, stored_bytes, build_us: 0, lost: None, ..row });
            self.simulation.yields.push([row.bytes, row.stored_bytes, row.build_us]);
            self.seen.push([false; 2]);
        }
    }

    /// Takes what has been seen of an entry, and its kind's mean for what has not.
    fn learn(&mut self, index: u32, live: &Row) {
        let (seen, means) = (&mut self.seen[index as usize], &mut self.means[usize::from(live.kind)]);
        let facts = [(live.is(flag::SIZED), live.bytes), (live.build_us > 0, live.build_us)];
        let [bytes, build_us] = [0, 1].map(|fact| {
            let ((known, value), (sum, count)) = (facts[fact], &mut means[fact]);
            if known && !std::mem::replace(&mut seen[fact], true) {
                (*sum, *count) = (*sum + u64::from(value), *count + 1);
            }
            if known || value > 0 { value } else { (*sum / (*count).max(1)) as u32 }
        });
        let stored_bytes = if live.stored_bytes > 0 { live.stored_bytes } else { bytes };
        self.simulation.yields[index as usize] = [bytes, stored_bytes, build_us];
        let row = self.simulation.ledger.row(index);
        row.group = live.group;
        let build_us = if row.build_us > 0 { build_us } else { 0 };
        if row.is(flag::STORED | flag::ADMITTED)
            && (row.bytes, row.stored_bytes, row.build_us) != (bytes, stored_bytes, build_us)
        {
            self.simulation.measure(index, bytes, stored_bytes, build_us);
        }
    }
}
