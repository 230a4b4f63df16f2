//! Learns which entries follow which, remembers that across sessions, and loads ahead of the draw.
//!
//! Every entry, resident or not, gets a forecast of how soon it will be used (`forecast`), from how long it has been
//! idle, how often it has been used, lately and in all, and whether it followed the last few arrivals on earlier
//! occasions (`trail`).
//!
//! Memory goes to the entries with the most expected uses per byte: the lowest are evicted, and those that are clearly
//! better than what they would displace are fetched. The forecast's weights are learnt from the title itself, so where
//! order means nothing it falls back on frequency and size. A model of plain LRU (`yardstick`) caps what may be read,
//! and where favouring small entries uses that up by itself, large ones count for more.

mod forecast;
mod memory;
mod node;
mod novice;
mod plan;
mod trail;
mod yardstick;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hotshade_plugin_api::policy::{
    Advice, AdviceKind, Entry, EntryFlags, Event, EventKind, Interest, Policy, Refusal, Slot, View,
};
use hotshade_plugin_api::{OptionSpec, Options, Plugin};
use rustc_hash::FxHashMap;

use forecast::Forecast;
use node::{NEVER, Node};
use novice::Novice;
use trail::Trail;
use yardstick::Yardstick;

/// An entry that has been idle for this long arrives anew, even if it would have stayed in memory.
const IDLE_TICKS: u32 = 6;
/// A title that presents no frames gets a tick this often, or after this many uses.
const TICK_US: u64 = 16_000;
const TICK_USES: u32 = 256;
/// In a first session, the forecast chooses no victims until LRU has missed this part of the budget.
const TRUST_LRU_WITHIN: u64 = 16;
/// How far ahead to look when the budget is larger than this, or there is none.
const MAX_REACH: u64 = 1 << 30;

/// The `prefetch` policy.
#[derive(Default)]
pub struct Prefetch {
    /// What may be read, as a multiple of what LRU would.
    read_limit: f64,
    nodes: Vec<Node>,
    by_id: FxHashMap<u64, u32>,
    /// Nodes that stand for no entry.
    spare: Vec<u32>,
    trail: Trail,
    forecast: Forecast,
    yardstick: Yardstick,
    novice: Novice,
    /// Resident nodes by worth, each with its `stamp` at the time. Those whose stamp has moved on are passed over.
    victims: BinaryHeap<Reverse<(u32, u32, u32)>>,
    /// Named at the last question. Any that did not go are filed again.
    named: Vec<u32>,
    budget: u64,
    bytes_read: u64,
    /// Whether an earlier session has left a trail.
    has_past: bool,
    /// The reloads that uses have waited for, and their bytes.
    reloads: (u64, u64),
    /// What reading a byte costs, in reloads.
    byte_price: f32,
    clock: Clock,
    pace: plan::Pace,
}

/// Counts frames, or stretches of time while there are none.
#[derive(Default)]
struct Clock {
    tick: u32,
    tick_us: u64,
    frame_us: Option<u64>,
    uses: u32,
}

hotshade_plugin_api::builtin!(policy: Prefetch);

impl Plugin for Prefetch {
    const NAME: &'static str = "prefetch";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Learns which entries follow which, and loads them ahead of the draw";

    fn options() -> Vec<OptionSpec> {
        vec![OptionSpec::float("read-limit", 1.8, "Stop prefetching at this multiple of the bytes that LRU would read")]
    }

    fn new(options: &Options) -> Result<Self, String> {
        let read_limit = Some(options.float("read-limit")?).filter(|limit| *limit >= 0.0);
        Ok(Prefetch { read_limit: read_limit.ok_or("read-limit must not be negative")?, ..Prefetch::default() })
    }
}

impl Policy for Prefetch {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::RESIDENCY
    }

    fn start(&mut self, _: Slot, state: &[u8]) -> Interest {
        use EventKind as E;
        self.restore(state);
        self.has_past = !self.nodes.is_empty();
        Interest::NONE
            .batched(&[E::PRESENT, E::USED, E::BUILT, E::PREFETCHED, E::EVICTED, E::REMOVED, E::STORED])
            .batched(&[E::REFUSED, E::UNPINNED])
            .at_once(&[E::STARTED, E::LOADED, E::NEED_ROOM, E::FRAME])
    }

    fn advise(&mut self, events: &[Event], view: &View<'_>, advice: &mut Advice) {
        let (tick, mut wanted, mut is_start) = (self.clock.tick, 0, false);
        self.budget = view.memory().budget;
        for event in events {
            match event.kind {
                EventKind::STARTED => {
                    is_start = true;
                    self.trail.start_session(event.value == 1);
                }
                EventKind::FRAME => {
                    self.clock.frame_us = Some(event.time_us);
                    self.tick(event.time_us);
                }
                EventKind::NEED_ROOM => wanted = event.value,
                EventKind::REFUSED => self.refused(event),
                _ => self.observe(event),
            }
        }
        for number in std::mem::take(&mut self.named) {
            self.file(number);
        }
        let has_ticked = self.clock.tick != tick;
        if is_start || self.pace.is_due(has_ticked, self.clock.tick, self.nodes.len(), self.reach()) {
            self.plan(has_ticked || is_start, view.memory(), wanted, advice);
        }
        if self.has_past || self.yardstick.bytes_missed > self.reach() / TRUST_LRU_WITHIN {
            self.evict(wanted, advice);
        } else {
            self.novice.evict(wanted, &self.nodes, self.clock.tick, advice);
        }
    }

    fn save(&mut self) -> Vec<u8> {
        self.remember()
    }
}

impl Prefetch {
    fn reach(&self) -> u64 {
        self.budget.min(MAX_REACH)
    }

    fn tick(&mut self, time_us: u64) {
        self.clock = Clock { tick: self.clock.tick.saturating_add(1), tick_us: time_us, uses: 0, ..self.clock };
    }

    fn observe(&mut self, &Event { kind, entry, time_us, .. }: &Event) {
        if entry.index == Entry::NONE.index {
            return;
        }
        let number = *self.by_id.entry(entry.id).or_insert_with(|| {
            let number = self.spare.pop().unwrap_or_else(|| {
                self.nodes.push(Node::default());
                self.nodes.len() as u32 - 1
            });
            let node = &mut self.nodes[number as usize];
            *node = Node { stamp: node.stamp, ..Node::new(entry.id) };
            number
        });
        let node = &mut self.nodes[number as usize];
        let was_resident = node.update(&entry);
        match kind {
            EventKind::USED => self.used(number, time_us),
            EventKind::PRESENT if entry.is(EntryFlags::USED) => node.last_tick = self.clock.tick,
            EventKind::UNPINNED => node.is_pinned = false,
            EventKind::LOADED | EventKind::BUILT | EventKind::PREFETCHED => {
                let is_demand = kind != EventKind::PREFETCHED && node.last_tick != NEVER;
                if kind == EventKind::PREFETCHED || (is_demand && kind == EventKind::LOADED) {
                    self.bytes_read += u64::from(node.stored_bytes);
                }
                if is_demand && kind == EventKind::LOADED {
                    self.reloads = (self.reloads.0 + 1, self.reloads.1 + u64::from(node.stored_bytes));
                }
                if is_demand {
                    // Its size may not have been known when it was asked for.
                    self.yardstick.touch(number, node.bytes, self.budget);
                }
            }
            _ => {}
        }
        if !was_resident || kind == EventKind::UNPINNED {
            self.file(number);
        }
        // Titles register far more than they draw, and every plan would have to visit all that.
        let node = &self.nodes[number as usize];
        if !node.is_resident && node.last_tick == NEVER && node.last_arrival == 0 {
            self.by_id.remove(&entry.id);
            self.spare.push(number);
        }
    }

    fn used(&mut self, number: u32, time_us: u64) {
        let has_frames = self.clock.frame_us.is_some_and(|frame_us| time_us.saturating_sub(frame_us) < 30 * TICK_US);
        if !has_frames && (time_us.saturating_sub(self.clock.tick_us) >= TICK_US || self.clock.uses >= TICK_USES) {
            self.tick(time_us);
        }
        self.clock.uses = self.clock.uses.saturating_add(1);
        let (node, tick) = (&mut self.nodes[number as usize], self.clock.tick);
        let is_miss = !self.yardstick.touch(number, node.bytes, self.budget);
        if is_miss && node.is_stored && (node.last_tick != NEVER || !node.was_built) {
            self.yardstick.bytes_read += u64::from(node.stored_bytes);
        }
        if is_miss && node.last_tick != NEVER {
            self.yardstick.bytes_missed += u64::from(node.bytes);
        }
        self.novice.used(number, node, tick, !is_miss);
        self.pace.uses += 1;
        if is_miss || node.last_tick == NEVER || tick - node.last_tick > IDLE_TICKS {
            self.trail.arrive(number, tick, &mut node.last_arrival);
            self.pace.arrive(node.bytes, tick);
        }
        node.is_used_in_step |= std::mem::replace(&mut node.last_tick, tick) != tick;
    }

    fn refused(&mut self, event: &Event) {
        let Some(node) = self.by_id.get(&event.entry.id).map(|&number| &mut self.nodes[number as usize]) else {
            return;
        };
        match (AdviceKind(event.detail), Refusal(event.value as u32)) {
            (AdviceKind::PREFETCH, Refusal::NOT_STORED) => node.is_stored = false,
            (AdviceKind::EVICT, Refusal::PINNED) => node.is_pinned = true,
            _ => {}
        }
    }

    /// Puts a node among the victims at its present worth, if it can be one.
    fn file(&mut self, number: u32) {
        let node = &mut self.nodes[number as usize];
        if node.is_resident && !node.is_pinned {
            node.appraise(&self.forecast, self.clock.tick, self.byte_price);
            self.victims.push(Reverse((node.worth.to_bits(), number, node.stamp)));
        }
    }

    fn evict(&mut self, mut bytes: u64, advice: &mut Advice) {
        while bytes > 0
            && let Some(Reverse((_, number, stamp))) = self.victims.pop()
        {
            let node = &self.nodes[number as usize];
            if stamp != node.stamp || !node.is_resident || node.is_pinned {
                continue;
            }
            if node.appraised_use != node.last_tick {
                self.file(number);
                continue;
            }
            // The cache would refuse an entry whose write has not landed, and take another by its own rule.
            if !node.is_queued {
                advice.evict(node.index);
                bytes = bytes.saturating_sub(node.bytes.into());
            }
            self.named.push(number);
        }
    }
}

#[cfg(test)]
mod tests;
