//! The policy that fills the residency slot during a split. It hashes shaders into arms, shows each arm's policy a
//! cache that holds only its own entries and its share of the budget, and books what each arm really costs.

use std::sync::Arc;

use hotshade_plugin_api::policy::{
    Advice, AdviceKind, Entry, EntryFlags, Event, EventKind, Interest, Memory, Policy, Recency, Refusal, Slot, View,
};
use parking_lot::Mutex;

use super::stats::Series;

/// Indexes of an arm's [`Books::series`].
pub const MEMORY: usize = 0;
pub const STALL: usize = 1;
pub const RELOADS: usize = 2;
pub const BYTES_READ: usize = 3;
/// Every kind of event has a number below this.
const EVENT_KINDS: u32 = 64;

/// What the splitter has seen, shared with the thread that conducts the split.
#[derive(Default)]
pub struct Books {
    /// The title's latest frame.
    pub title_frame: u64,
    /// Frames since the splitter took the slot.
    pub seen: u64,
    /// How many frames pass before any is booked. Nothing is booked until it is known.
    pub settling: Option<u64>,
    /// How many frames are booked in all, once that is known.
    pub length: Option<u64>,
    pub booked: u64,
    /// By arm.
    pub series: Vec<[Series; 4]>,
    /// An arm that gave advice which cannot be kept to its own shaders, and what that was.
    pub objection: Option<(usize, &'static str)>,
}

impl Books {
    fn is_open(&self) -> bool {
        self.settling.is_some_and(|frames| self.seen >= frames) && self.length.is_none_or(|all| self.booked < all)
    }
}

#[derive(Clone, Copy)]
struct Row {
    arm: usize,
    group: u64,
    /// While it is resident.
    bytes: u64,
    /// The number of the booked frame since which `bytes` has not been attributed.
    since: u64,
    /// A use found it absent, and waits for it.
    is_awaited: bool,
    /// The number of the latest batch whose advice evicts it.
    doomed_in: u64,
}

struct Part {
    policy: Box<dyn Policy>,
    interest: Interest,
    inbox: Vec<Event>,
    order: Recency,
    resident: u64,
    /// What this batch's advice is about to free.
    leaving: u64,
    wake_at_us: Option<u64>,
    /// This frame's costs.
    costs: [f64; 4],
}

pub struct Splitter {
    parts: Vec<Part>,
    rows: Vec<Option<Row>>,
    salt: u64,
    /// Which arm has the first share of the shaders.
    turn: usize,
    batch: u64,
    /// Booked frames, and whether this one will be.
    booked: u64,
    is_open: bool,
    books: Arc<Mutex<Books>>,
}

impl Splitter {
    pub fn new(policies: Vec<Box<dyn Policy>>, salt: u64, turn: usize, books: Arc<Mutex<Books>>) -> Self {
        let part = |policy| Part {
            policy,
            interest: Interest::NONE,
            inbox: Vec::new(),
            order: Recency::default(),
            resident: 0,
            leaving: 0,
            wake_at_us: None,
            costs: [0.0; 4],
        };
        books.lock().series = policies.iter().map(|_| Default::default()).collect();
        let parts = policies.into_iter().map(part).collect();
        Self { parts, rows: Vec::new(), salt, turn, batch: 0, booked: 0, is_open: false, books }
    }

    fn row(&mut self, entry: &Entry) -> &mut Row {
        let index = entry.index as usize;
        self.rows.resize(self.rows.len().max(index + 1), None);
        self.rows[index].get_or_insert_with(|| {
            let hash = blake3::hash(bytemuck::bytes_of(&[self.salt, entry.group]));
            let [low, high, ..] = *hash.as_bytes();
            let arm = (usize::from(u16::from_le_bytes([low, high])) + self.turn) % self.parts.len();
            Row { arm, group: entry.group, bytes: 0, since: self.booked, is_awaited: false, doomed_in: 0 }
        })
    }

    fn share(&self, budget: u64) -> u64 {
        if budget == u64::MAX { budget } else { budget / self.parts.len() as u64 }
    }

    fn post(&mut self, arm: usize, event: Event, view: &View<'_>, advice: &mut Advice) {
        let part = &mut self.parts[arm];
        if part.interest.wants(event.kind) {
            part.inbox.push(event);
            if part.interest.is_urgent(event.kind) || part.inbox.len() >= 4096 {
                self.deliver(arm, view, advice);
            }
        }
    }

    fn deliver(&mut self, arm: usize, view: &View<'_>, advice: &mut Advice) {
        let (budget, kinds) = (self.share(view.memory().budget), view.kinds().collect::<Vec<_>>().join(" "));
        let part = &mut self.parts[arm];
        let memory = Memory { budget, resident: part.resident, queued: view.memory().queued.min(part.resident) };
        let mut own = Advice::default();
        part.policy.advise(&part.inbox, &View::new(view.now_us(), memory, &kinds, view.packs()), &mut own);
        part.inbox.clear();
        for &item in own.items() {
            let object = |what| self.books.lock().objection = Some((arm, what));
            match item.kind {
                AdviceKind::WAKE_AT => self.parts[arm].wake_at_us = Some(item.target),
                AdviceKind::PREFETCH => object("prefetches, so the arms would compete for the disk"),
                AdviceKind::LOAD_AS_VIEW if item.value != 0 => object("maps a whole kind, the other arms' entries too"),
                AdviceKind::EVICT | AdviceKind::RELEASE | AdviceKind::KEEP => {
                    let row = self.rows.get(item.target as usize).copied().flatten();
                    if row.is_some_and(|row| row.arm == arm) {
                        advice.push(item);
                        if item.kind != AdviceKind::KEEP {
                            self.doom(item.target as u32);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Counts an entry as freed by this batch's advice. False if it already is.
    fn doom(&mut self, index: u32) -> bool {
        let Some(row) = &mut self.rows[index as usize] else { return false };
        let is_new = std::mem::replace(&mut row.doomed_in, self.batch) != self.batch;
        self.parts[row.arm].leaving += if is_new { row.bytes } else { 0 };
        is_new
    }

    /// Keeps an arm within its share, with `entry` added: its policy's victims go, then its least recently used.
    fn make_room(&mut self, arm: usize, cause: &Event, view: &View<'_>, advice: &mut Advice) {
        let (share, incoming) = (self.share(view.memory().budget), cause.entry.bytes);
        let excess = |part: &Part| (part.resident.saturating_sub(part.leaving) + incoming).saturating_sub(share);
        let value = excess(&self.parts[arm]);
        if value == 0 || incoming > share {
            return;
        }
        self.post(arm, Event { kind: EventKind::NEED_ROOM, detail: 0, value, ..*cause }, view, advice);
        let order = std::mem::take(&mut self.parts[arm].order);
        for index in order.coldest_first() {
            if excess(&self.parts[arm]) == 0 {
                break;
            }
            if self.doom(index) {
                advice.evict(index);
            }
        }
        self.parts[arm].order = order;
    }

    fn take_entry_event(&mut self, event: &Event, view: &View<'_>, advice: &mut Advice) {
        let (entry, row) = (&event.entry, *self.row(&event.entry));
        let is_resident = entry.is(EntryFlags::RESIDENT);
        let arrives = matches!(event.kind, EventKind::BUILT | EventKind::LOADED | EventKind::PREFETCHED);
        if event.kind == EventKind::NEED_ROOM || (arrives && row.bytes == 0) {
            self.make_room(row.arm, event, view, advice);
        }
        if event.kind == EventKind::NEED_ROOM {
            return;
        }

        let bytes = if is_resident { entry.bytes } else { 0 };
        let (part, booked) = (&mut self.parts[row.arm], self.booked);
        part.resident = part.resident + bytes - row.bytes;
        let is_pinned = event.kind == EventKind::REFUSED && event.value == u64::from(Refusal::PINNED.0);
        if !is_resident || is_pinned {
            part.order.remove(entry.index);
        } else if event.kind == EventKind::USED || !part.order.contains(entry.index) {
            part.order.touch(entry.index);
        }

        let mut costs = [0.0; 4];
        if arrives && row.is_awaited && self.is_open {
            let is_read = event.kind != EventKind::BUILT;
            costs[STALL] = if is_read { event.value as f64 } else { entry.build_us.into() };
            costs[RELOADS] = if is_read { 1.0 } else { 0.0 };
            costs[BYTES_READ] = costs[RELOADS] * entry.stored_bytes as f64;
            part.costs.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost);
        }
        if bytes != row.bytes {
            costs[MEMORY] = (row.bytes * (booked - row.since)) as f64;
            let series = &mut self.books.lock().series[row.arm];
            series.iter_mut().zip(costs).for_each(|(series, cost)| series.attribute(row.group, cost));
        }
        let kept = self.row(entry);
        kept.since = if bytes == row.bytes { row.since } else { booked };
        kept.is_awaited = !is_resident && (row.is_awaited || event.kind == EventKind::USED);
        kept.bytes = bytes;
        self.post(row.arm, *event, view, advice);
    }

    fn end_frame(&mut self, number: u64) {
        let mut books = self.books.lock();
        if self.is_open {
            for (part, series) in self.parts.iter_mut().zip(&mut books.series) {
                part.costs[MEMORY] = part.resident as f64;
                series.iter_mut().zip(std::mem::take(&mut part.costs)).for_each(|(series, cost)| series.push(cost));
            }
            self.booked += 1;
        }
        (books.title_frame, books.seen, books.booked) = (number, books.seen + 1, self.booked);
        let was_open = std::mem::replace(&mut self.is_open, books.is_open());
        if was_open && !self.is_open {
            for row in self.rows.iter().flatten() {
                books.series[row.arm][MEMORY].attribute(row.group, (row.bytes * (self.booked - row.since)) as f64);
            }
            self.rows.iter_mut().flatten().for_each(|row| row.since = self.booked);
        }
    }
}

impl Policy for Splitter {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::RESIDENCY
    }

    fn start(&mut self, slot: Slot, _: &[u8]) -> Interest {
        use EventKind as E;
        self.parts.iter_mut().for_each(|part| part.interest = part.policy.start(slot, &[]));
        let all: Vec<_> = (0..EVENT_KINDS).map(EventKind).collect();
        let is_urgent = |kind: &EventKind| self.parts.iter().any(|part| part.interest.is_urgent(*kind));
        let urgent: Vec<_> = all.iter().copied().filter(is_urgent).collect();
        let own = [E::STARTED, E::BUILT, E::LOADED, E::NEED_ROOM, E::FRAME, E::WAKE];
        Interest::NONE.batched(&all).at_once(&urgent).at_once(&own)
    }

    fn advise(&mut self, events: &[Event], view: &View<'_>, advice: &mut Advice) {
        self.batch += 1;
        self.parts.iter_mut().for_each(|part| part.leaving = 0);
        for event in events {
            if event.entry.index != Entry::NONE.index {
                self.take_entry_event(event, view, advice);
                continue;
            }
            if event.kind == EventKind::FRAME {
                self.end_frame(event.value);
            }
            for arm in 0..self.parts.len() {
                let value = if event.kind == EventKind::BUDGET_CHANGED { self.share(event.value) } else { event.value };
                let is_for_it = match event.kind {
                    EventKind::WAKE => self.parts[arm].wake_at_us.take_if(|at| *at <= event.time_us).is_some(),
                    kind => kind != EventKind::NEED_ROOM,
                };
                if is_for_it {
                    self.post(arm, Event { value, ..*event }, view, advice);
                }
                if matches!(event.kind, EventKind::STARTED | EventKind::NEED_ROOM | EventKind::FRAME) {
                    self.make_room(arm, event, view, advice);
                }
            }
        }
        if let Some(time_us) = self.parts.iter().filter_map(|part| part.wake_at_us).min() {
            advice.wake_at(time_us);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::time::Duration;

    use hotshade_cache::{Cache, Config, KindSpec};

    use super::*;
    use crate::experiment::stats::Sample;

    /// Each arm's mean memory and reloads for a frame, and the cache's own count of reloads.
    fn play(budget: u64) -> (Vec<[f64; 2]>, u64) {
        let (folder, patience) = (tempfile::tempdir().unwrap(), Duration::from_secs(60));
        let (policy_wait, policy_stall, write_wait) = (patience, patience, patience);
        let config = Config { memory_budget: budget, policy_wait, policy_stall, write_wait, ..Config::default() };
        let cache = Cache::open(Config { folder: Some(folder.path().into()), ..config }).unwrap();
        let kind = cache.define(KindSpec::new("spirv", 1)).unwrap();
        let frame = || {
            for key in (0..40u8).map(|number| kind.key(&[&[number]])) {
                let pin = cache.get_or_build(&key, |built| {
                    built.put(&key, vec![0u8; 1000]);
                    Ok::<_, Infallible>(())
                });
                drop(pin.unwrap());
            }
            cache.end_frame();
        };
        frame();
        cache.flush(patience).unwrap();

        let books = Arc::new(Mutex::new(Books { settling: Some(2), length: Some(3), ..Books::default() }));
        let policies: Vec<Box<dyn Policy>> =
            vec![Box::new(hotshade_policy_keep_all::KeepAll), Box::new(hotshade_policy_lru::Lru::default())];
        cache.set_policy(Slot::RESIDENCY, "split", Box::new(Splitter::new(policies, 7, 0, books.clone()))).unwrap();
        (0..2).for_each(|_| frame());
        let before = cache.counters().reloads;
        (0..3).for_each(|_| frame());
        let mean = |series: &Series| Sample::Frames(series.clone()).estimate().mean;
        let arms = books.lock().series.iter().map(|arm| [mean(&arm[MEMORY]), mean(&arm[RELOADS])]).collect();
        (arms, cache.counters().reloads - before)
    }

    #[test]
    fn the_arms_add_up_to_the_cache_and_each_keeps_to_its_share() {
        let (arms, reloads) = play(u64::MAX);
        assert!(arms.iter().all(|arm| arm[0] > 0.0), "{arms:?}");
        assert_eq!((arms[0][0] + arms[1][0], reloads), (40_000.0, 0));

        // A lap that is longer than an arm's share misses every time.
        let (arms, reloads) = play(10_000);
        assert_eq!([arms[0][0], arms[1][0]], [5000.0; 2]);
        assert_eq!((arms[0][1] + arms[1][1], reloads), (40.0, 120));
    }
}
