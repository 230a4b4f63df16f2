//! The plan: appraises every entry, lines up the victims, and fetches what is worth more than it would displace.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hotshade_plugin_api::policy::{Advice, Memory};

use crate::Prefetch;
use crate::forecast::fade;

/// A prefetch must be worth this many times what it displaces, or two near equals would keep changing places.
const MARGIN: f32 = 2.0;
/// Up to this is added as the bytes that may be read run out, so that the last go to the surest.
const THRIFT: f32 = 10.0;
/// Bytes get a price once reloads alone read this share of what LRU would, and it rises by so much with the share.
const PRICED_FROM: f32 = 0.5;
const PRICE_SLOPE: f32 = 2.0;
/// A plan is due once this share of the budget has arrived.
const ARRIVALS_PER_REACH: u64 = 32;
/// A plan visits every entry, so it waits for one use for each so many of them.
const NODES_PER_USE: u64 = 128;
/// With no arrivals, plans come at doubling intervals up to this.
const MAX_PAUSE_TICKS: u32 = 64;
const MAX_FETCHES: usize = 4096;

/// When to plan.
#[derive(Default)]
pub struct Pace {
    /// Since the last plan.
    pub uses: u64,
    arrived_bytes: u64,
    /// Whether anything has arrived since the last step began.
    has_news: bool,
    arrival_tick: u32,
    step_tick: u32,
}

impl Pace {
    pub fn arrive(&mut self, bytes: u32, tick: u32) {
        self.arrived_bytes += u64::from(bytes);
        (self.has_news, self.arrival_tick) = (true, tick);
    }

    pub fn is_due(&self, has_ticked: bool, tick: u32, nodes: usize, reach: u64) -> bool {
        let pause = self.step_tick.saturating_sub(self.arrival_tick).clamp(1, MAX_PAUSE_TICKS);
        let is_step = has_ticked && (self.has_news || tick - self.step_tick >= pause);
        self.uses * NODES_PER_USE >= nodes as u64 && (is_step || self.arrived_bytes > reach / ARRIVALS_PER_REACH)
    }
}

impl Prefetch {
    /// The forecast learns only from whole frames, so a plan in mid-frame is no step. `wanted` bytes are about to be
    /// taken by another entry.
    pub(crate) fn plan(&mut self, is_step: bool, memory: Memory, wanted: u64, advice: &mut Advice) {
        let (tick, reach) = (self.clock.tick, self.reach());
        if self.pace.has_news || self.pace.uses == 0 {
            self.trail.vote(&mut self.nodes, reach);
        }
        (self.pace.uses, self.pace.arrived_bytes) = (0, 0);
        if is_step {
            (self.pace.has_news, self.pace.step_tick) = (false, tick);
            self.learn();
        }
        let allowance = self.allowance();
        self.byte_price = self.scarcity(allowance) * self.price_when_scarce();
        let (mut held, mut absent) = (Vec::new(), Vec::new());
        for (number, node) in (0u32..).zip(&mut self.nodes) {
            let class = node.appraise(&self.forecast, tick, self.byte_price);
            node.class = if is_step { Some(class) } else { node.class };
            if node.is_resident && !node.is_pinned {
                held.push(Reverse((node.worth.to_bits(), number, node.stamp)));
            } else if !node.is_resident && node.is_stored && node.steps_used > 0.0 && u64::from(node.bytes) <= reach {
                absent.push((node.worth.to_bits(), Reverse(number)));
            }
        }
        self.victims = held.into();
        advice.cancel_prefetches();
        let free = if wanted > 0 { 0 } else { memory.budget.saturating_sub(memory.resident) };
        self.fetch(absent.into(), free, allowance, advice);
    }

    fn learn(&mut self) {
        for node in &self.nodes {
            node.class.inspect(|&class| self.forecast.observe(class, node.is_used_in_step));
        }
        let scale = self.forecast.end_step();
        for node in &mut self.nodes {
            let now = f32::from(std::mem::take(&mut node.is_used_in_step));
            (node.steps_used, node.recent_steps) = ((node.steps_used + now) * scale, fade(node.recent_steps + now));
        }
    }

    /// The bytes that may still be read.
    fn allowance(&self) -> u64 {
        // A session that knows its first scene starts with some credit, or it could not fetch it.
        let credit = self.reach().min(self.nodes.iter().map(|node| u64::from(node.stored_bytes)).sum::<u64>() / 4) / 2;
        let limit = (self.yardstick.bytes_read as f64 * self.read_limit) as u64;
        limit.max(if self.has_past { credit } else { 0 }).saturating_sub(self.bytes_read)
    }

    /// From 0, while a whole budget may be read, to 1.
    fn scarcity(&self, allowance: u64) -> f32 {
        1.0 - (allowance as f32 / self.reach().max(1) as f32).min(1.0)
    }

    /// Keeping many small entries in place of a large one saves reloads, but may read the large one again and again.
    fn price_when_scarce(&self) -> f32 {
        let (count, bytes) = (self.reloads.0 as f32, self.reloads.1.max(1) as f32);
        let share = bytes / (self.yardstick.bytes_read + self.reach() / 4).max(1) as f32;
        (share - PRICED_FROM).max(0.0) * PRICE_SLOPE * count / bytes
    }

    fn fetch(
        &self,
        mut absent: BinaryHeap<(u32, Reverse<u32>)>,
        mut free: u64,
        mut allowance: u64,
        advice: &mut Advice,
    ) {
        let mut victims = self.victims.clone();
        for (_, Reverse(number)) in std::iter::from_fn(|| absent.pop()).take(MAX_FETCHES) {
            let node = &self.nodes[number as usize];
            let Some(left) = allowance.checked_sub(node.stored_bytes.into()) else { return };
            // Spare memory is no reason to read what nothing points to.
            if node.vote == 0.0 && free >= self.reach() / 2 {
                continue;
            }
            let margin = MARGIN + THRIFT * self.scarcity(allowance);
            while free < node.bytes.into() {
                let victim = victims.pop().map(|Reverse((_, number, _))| &self.nodes[number as usize]);
                let Some(victim) = victim.filter(|victim| victim.worth * margin < node.worth) else { return };
                free += u64::from(victim.bytes);
            }
            (allowance, free) = (left, free - u64::from(node.bytes));
            advice.prefetch(node.id);
        }
    }
}
