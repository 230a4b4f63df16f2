//! The modelled [`World`]: nothing is pinned, writes land at once, policies are always waited for, and the disk serves
//! one read after another.

mod sessions;

use std::collections::VecDeque;

use hotshade_plugin_api::policy::{AdviceItem, AdviceKind, Entry, EventKind, Policy, Refusal, Slot, When};
use rustc_hash::FxHashMap;

use super::history::Step;
use super::packs::Packs;
use crate::config::PolicyFault;
use crate::counters::Miss;
use crate::ledger::decide::{MAX_PREFETCHES, World};
use crate::ledger::{Batch, Ledger, Row, catch_panic, flag};

const READ_LATENCY_US: u64 = 100;
const READ_BYTES_PER_US: u64 = 500;

/// The modelled time that the title has waited for one entry, in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wait {
    /// The shader that the entry belongs to.
    pub group: u64,
    /// At its registrations.
    pub prepare_us: u64,
    /// At its uses.
    pub stall_us: u64,
}

pub(crate) struct Simulation {
    pub ledger: Ledger,
    /// Modelled time that registrations have spent in loads and builds.
    pub prepare_us: u64,
    /// Prefetches that have begun.
    pub prefetched: u64,
    /// The first policy that failed. Its slot has been empty since.
    pub fault: Option<PolicyFault>,
    /// A shadow has none.
    pub packs: Option<Packs>,
    /// What reading an entry costs, where a trace says.
    pub load_us: FxHashMap<u32, u32>,
    /// For an entry, those that building it needs. They add to its time, and leave memory as it is.
    pub needs: FxHashMap<u32, Vec<u32>>,
    /// By entry, in a shadow: the size, stored size and cost that building it will show. No policy knows them earlier.
    pub yields: Vec<[u32; 3]>,
    /// By entry: the time spent at registrations, and at uses.
    waits: Vec<[u64; 2]>,
    /// Whether there is a folder to write to.
    stores: bool,
    policies: [Option<(String, Box<dyn Policy>)>; 3],
    batch: Batch,
    by_id: FxHashMap<u64, u32>,
    /// For each entry, the next one that the same build makes, in a ring.
    siblings: Vec<u32>,
    /// The registration whose entries are being announced.
    registration: Vec<u32>,
    prefetches: VecDeque<u32>,
    /// The prefetch that the disk is reading, and when it ends.
    in_flight: Option<(u32, u64)>,
    disk_free_at_us: u64,
}

impl Simulation {
    pub fn new(budget: u64, stores: bool) -> Simulation {
        Simulation {
            ledger: Ledger::new(budget),
            prepare_us: 0,
            prefetched: 0,
            fault: None,
            packs: None,
            load_us: FxHashMap::default(),
            needs: FxHashMap::default(),
            yields: Vec::new(),
            waits: Vec::new(),
            stores,
            policies: Default::default(),
            batch: Batch::default(),
            by_id: FxHashMap::default(),
            siblings: Vec::new(),
            registration: Vec::new(),
            prefetches: VecDeque::new(),
            in_flight: None,
            disk_free_at_us: 0,
        }
    }

    pub fn seat(&mut self, slot: Slot, name: String, policy: Box<dyn Policy>, state: &[u8]) -> Result<(), PolicyFault> {
        self.prime(slot, name, policy, state)?;
        self.ledger.announce(EventKind::PACKS_CHANGED, 0);
        self.settle();
        Ok(())
    }

    fn prime(
        &mut self,
        slot: Slot,
        name: String,
        mut policy: Box<dyn Policy>,
        state: &[u8],
    ) -> Result<(), PolicyFault> {
        let started =
            catch_panic(|| (Slot::ALL.contains(&slot) && policy.serves(slot)).then(|| policy.start(slot, state)));
        let interest = started.and_then(|interest| interest.ok_or_else(|| "does not serve that slot".to_owned()));
        let interest = interest.map_err(|reason| PolicyFault { slot, name: name.clone(), reason })?;
        self.policies[slot.0 as usize] = Some((name, policy));
        self.ledger.prime(slot, interest, true);
        Ok(())
    }

    /// The rows of the entries that this session has met.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let is_met = |(_, row): &(u32, &Row)| row.is(flag::USED | flag::REGISTERED | flag::ADMITTED);
        (0..).zip(&self.ledger.rows).filter(is_met).map(|(index, _)| self.ledger.entry(index))
    }

    /// Adds the next entry. Of its flags, only `STORED` and `TRANSIENT` may be set.
    pub fn add(&mut self, row: Row) {
        let index = self.ledger.rows.len() as u32;
        self.ledger.counters.disk_bytes += if row.is(flag::STORED) { row.stored_bytes.into() } else { 0 };
        self.ledger.rows.push(row);
        self.by_id.insert(row.id, index);
        self.siblings.push(index);
        self.waits.push([0; 2]);
    }

    pub fn waits(&self) -> impl Iterator<Item = Wait> {
        let wait = |(row, &[prepare_us, stall_us]): (&Row, &[u64; 2])| Wait { group: row.group, prepare_us, stall_us };
        self.ledger.rows.iter().zip(&self.waits).map(wait)
    }

    /// Corrects an entry's sizes and cost.
    pub fn measure(&mut self, index: u32, bytes: u32, stored_bytes: u32, build_us: u32) {
        let old = *self.ledger.row(index);
        let row = self.ledger.row(index);
        (row.bytes, row.stored_bytes, row.build_us) = (bytes, stored_bytes, build_us);
        let counters = &mut self.ledger.counters;
        let change = |total: &mut u64, old: u32, new: u32| *total = *total + u64::from(new) - u64::from(old);
        if old.is(flag::STORED) {
            change(&mut counters.disk_bytes, old.stored_bytes, stored_bytes);
        }
        if old.is(flag::RESIDENT) {
            change(&mut counters.kinds[usize::from(old.kind)].resident_bytes, old.bytes, bytes);
        }
        if old.is(flag::RESIDENT) || self.in_flight.is_some_and(|(flying, _)| flying == index) {
            change(&mut counters.resident_bytes, old.bytes, bytes);
            self.make_room(0, index);
            self.ledger.charge(0);
        }
    }

    pub fn play(&mut self, step: Step) {
        match step {
            Step::Time(time_us) => self.advance(time_us),
            Step::Use { index, count } => self.demand(index, count),
            Step::Register { index, last } => {
                self.registration.push(index);
                if last {
                    self.finish_registration();
                }
            }
            Step::Supply(index) => drop(self.prepare(index)),
            Step::Remove(index) => {
                self.discard(index, Miss::Rejected);
                let _ = self.evict(index);
                self.ledger.emit(EventKind::REMOVED, index, 0);
            }
            Step::Release(index) => self.release(index),
            Step::Frame => self.end_frame(),
            Step::Budget(bytes) => self.set_budget(bytes),
            Step::Measured(_) | Step::Stall(_) | Step::Mark(_) => {}
        }
        self.settle();
    }

    /// The entry's stored copy is of no more use.
    fn discard(&mut self, index: u32, cause: Miss) {
        let row = *self.ledger.row(index);
        if row.is(flag::STORED) && !self.packs.as_mut().is_some_and(|packs| packs.kill(index, &row)) {
            self.ledger.counters.disk_bytes -= u64::from(row.stored_bytes);
        }
        self.ledger.lose(index, cause);
    }

    fn demand(&mut self, index: u32, mut count: u32) {
        let mut previous = None;
        while count > 0 && !self.ledger.row(index).is(flag::RESIDENT) {
            self.ledger.used(index, 1);
            let (stored, read_before) = (self.ledger.row(index).is(flag::STORED), self.ledger.counters.bytes_read);
            let stall_us = if stored { self.reload(index) } else { self.build(index) };
            // An entry that has twice gone straight back out will do so for every use that is left.
            let repeats = previous.replace(stored) == Some(stored) && !self.ledger.row(index).is(flag::RESIDENT);
            let times = if repeats { count } else { 1 };
            let counters = &mut self.ledger.counters;
            *if stored { &mut counters.reloads } else { &mut counters.builds } += u64::from(times);
            for total in [&mut counters.stall_us, &mut self.waits[index as usize][1]] {
                *total = total.saturating_add(stall_us.saturating_mul(times.into()));
            }
            let read_again = (counters.bytes_read - read_before) * u64::from(times - 1);
            counters.bytes_read = counters.bytes_read.saturating_add(read_again);
            count -= times;
        }
        if count > 0 {
            self.ledger.counters.hits += u64::from(count);
            self.ledger.used(index, count);
        }
    }

    fn finish_registration(&mut self) {
        let entries = std::mem::take(&mut self.registration);
        let mut alone =
            entries.iter().copied().filter(|&index| self.siblings[index as usize] == index).collect::<Vec<_>>();
        alone.dedup();
        // Exchanging two successors joins two rings.
        alone.windows(2).for_each(|pair| self.siblings.swap(pair[0] as usize, pair[1] as usize));
        self.register(&entries);
        for index in entries {
            match self.ledger.row(index).when() {
                When::NOW => {
                    let took_us = self.prepare(index);
                    self.prepare_us += took_us;
                    self.waits[index as usize][0] += took_us;
                }
                When::BACKGROUND => drop(self.prepare(index)),
                _ => {}
            }
        }
    }

    /// Makes an entry resident ahead of its use, and returns how long that takes.
    fn prepare(&mut self, index: u32) -> u64 {
        let row = *self.ledger.row(index);
        if row.is(flag::RESIDENT) {
            0
        } else if row.is(flag::STORED) {
            self.ledger.counters.loads_ahead += 1;
            self.reload(index)
        } else {
            self.ledger.counters.builds_ahead += 1;
            self.build(index)
        }
    }

    fn read_us(&self, index: u32) -> u64 {
        let modelled = READ_LATENCY_US + u64::from(self.ledger.rows[index as usize].stored_bytes) / READ_BYTES_PER_US;
        self.load_us.get(&index).map_or(modelled, |&stated| stated.into())
    }

    /// Goes ahead of the prefetches that wait, and behind the one in flight.
    fn reload(&mut self, index: u32) -> u64 {
        let (now, bytes) = (self.ledger.now_us, u64::from(self.ledger.row(index).bytes));
        let stall_us = if let Some((_, end)) = self.in_flight.take_if(|(flying, _)| *flying == index) {
            self.ledger.counters.resident_bytes -= bytes;
            end.saturating_sub(now)
        } else {
            let read_us = self.read_us(index);
            self.disk_free_at_us = self.disk_free_at_us.max(now) + read_us;
            self.make_room(bytes, index);
            self.in_flight.map_or(0, |(_, end)| end.saturating_sub(now)) + read_us
        };
        self.ledger.admit(index, EventKind::LOADED, stall_us);
        self.reconsider(index);
        self.settle();
        stall_us
    }

    /// Builds the entry and those that come with it.
    fn build(&mut self, index: u32) -> u64 {
        let ring =
            std::iter::successors(Some(index), |&at| Some(self.siblings[at as usize]).filter(|&next| next != index));
        let is_absent = |&at: &u32| !self.ledger.rows[at as usize].is(flag::RESIDENT | flag::FETCHING) || at == index;
        let mut built: Vec<u32> = ring.filter(is_absent).collect();
        built.sort_unstable();
        for &at in &built {
            if let Some(&[bytes, stored_bytes, build_us]) = self.yields.get(at as usize) {
                self.measure(at, bytes, stored_bytes, build_us);
            }
        }
        let sizes = built.iter().map(|&at| u64::from(self.ledger.rows[at as usize].bytes));
        let room = sizes.filter(|&bytes| bytes <= self.ledger.budget).sum::<u64>().min(self.ledger.budget);
        self.make_room(room, index);
        for &at in &built {
            let row = *self.ledger.row(at);
            if self.stores && !row.is(flag::TRANSIENT | flag::STORED) {
                self.ledger.queue(at, row.stored_bytes, false);
            }
            self.ledger.admit(at, EventKind::BUILT, 0);
        }
        self.settle();
        built.into_iter().for_each(|at| self.finish_write(at));
        self.evict_coldest(0);
        self.settle();
        let cost_of = |&at: &u32| match &self.ledger.rows[at as usize] {
            row if row.is(flag::RESIDENT) => 0,
            row if row.is(flag::STORED) => self.read_us(at),
            row => row.build_us.into(),
        };
        let needs_us = self.needs.get(&index).map_or(0, |needs| needs.iter().map(cost_of).sum());
        u64::from(self.ledger.row(index).build_us) + needs_us
    }

    /// Moves the clock, through the prefetches and wake-ups that fall before `time_us`.
    fn advance(&mut self, time_us: u64) {
        loop {
            let now = self.ledger.now_us;
            let start_at = self.prefetches.front().map(|_| self.disk_free_at_us.max(now));
            let disk_at = self.in_flight.map(|(_, end)| end).or(start_at);
            let wake_at = self.ledger.next_wake_us();
            let Some(next) = disk_at.into_iter().chain(wake_at).min().filter(|&next| next <= time_us) else { break };
            self.ledger.now_us = next.max(now);
            if disk_at == Some(next) {
                self.turn_disk();
            }
            self.wake();
            self.settle();
        }
        self.ledger.now_us = self.ledger.now_us.max(time_us);
    }

    /// Ends the prefetch in flight, or starts the next.
    fn turn_disk(&mut self) {
        if let Some((index, _)) = self.in_flight.take() {
            self.ledger.counters.resident_bytes -= u64::from(self.ledger.row(index).bytes);
            self.ledger.counters.loads_ahead += 1;
            if !self.ledger.row(index).is(flag::RESIDENT) {
                self.ledger.admit(index, EventKind::PREFETCHED, 0);
            }
        } else if let Some(index) = self.prefetches.pop_front().filter(|&at| self.ledger.row(at).is(flag::FETCHING)) {
            let bytes = self.ledger.row(index).bytes.into();
            self.make_room(bytes, index);
            self.ledger.charge(bytes);
            self.prefetched += 1;
            self.disk_free_at_us = self.ledger.now_us + self.read_us(index);
            self.in_flight = Some((index, self.disk_free_at_us));
        }
    }
}

impl World for Simulation {
    #[inline]
    fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    fn consult(&mut self, slot: Slot) {
        let Some((name, policy)) = &mut self.policies[slot.0 as usize] else { return };
        let mut batch = std::mem::take(&mut self.batch);
        self.ledger.take_batch(slot, &mut batch);
        match batch.deliver(&mut **policy, self.packs.as_ref().map_or(&[], Packs::view)) {
            Ok(()) => self.follow(slot, batch.advice.items()),
            Err(reason) => {
                self.fault.get_or_insert(PolicyFault { slot, name: name.clone(), reason });
                self.policies[slot.0 as usize] = None;
                self.ledger.vacate(slot);
            }
        }
        self.batch = batch;
    }

    fn free(&mut self, _: u32) -> bool {
        true
    }

    fn finish_write(&mut self, index: u32) {
        if self.ledger.row(index).is(flag::QUEUED) {
            self.ledger.counters.disk_bytes += u64::from(self.ledger.row(index).stored_bytes);
            self.packs.iter_mut().for_each(|packs| packs.write(index, &self.ledger.rows[index as usize]));
            self.ledger.unqueue(index, true);
        }
        self.reconsider(index);
    }

    fn prefetch(&mut self, _: Slot, id: u64) -> Result<(), Refusal> {
        let index = *self.by_id.get(&id).ok_or(Refusal::NOT_STORED)?;
        let row = *self.ledger.row(index);
        if row.is(flag::RESIDENT | flag::FETCHING) {
            return Ok(());
        }
        if !row.is(flag::STORED) {
            return Err(Refusal::NOT_STORED);
        }
        if u64::from(row.bytes) > self.ledger.budget || self.prefetches.len() >= MAX_PREFETCHES {
            return Err(Refusal::NO_ROOM);
        }
        self.ledger.row(index).set(flag::FETCHING, true);
        self.prefetches.push_back(index);
        Ok(())
    }

    fn cancel_prefetches(&mut self) {
        let flying = self.in_flight.map(|(index, _)| index);
        for index in self.prefetches.drain(..).filter(|&index| Some(index) != flying) {
            self.ledger.row(index).set(flag::FETCHING, false);
        }
    }

    fn tend(&mut self, item: AdviceItem) -> Result<(), Refusal> {
        match item.kind {
            AdviceKind::FLUSH | AdviceKind::FLUSH_AFTER => Ok(()),
            AdviceKind::MERGE | AdviceKind::DROP_PACK => {
                self.packs.as_mut().ok_or(Refusal::BUSY)?.tend(item, &self.ledger.rows, &mut self.ledger.counters)
            }
            AdviceKind::DROP_UNUSED => {
                self.packs.iter_mut().for_each(|packs| packs.drop_unused(item.target, &mut self.ledger));
                Ok(())
            }
            _ => Err(Refusal::INVALID),
        }
    }
}
