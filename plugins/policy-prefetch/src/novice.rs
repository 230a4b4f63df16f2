//! The victims of a first session, while there is nothing to forecast from and LRU has hardly missed.
//!
//! A guess could only lose to LRU then, but for one thing: a one-time scan would flush what the title keeps coming back
//! to. So entries that only passed by go first, until that turns out wrong, and the rest is left to the cache's LRU.

use hotshade_plugin_api::policy::{Advice, Recency};

use crate::node::{NEVER, Node};

/// An entry has only passed by if all its uses lie within so many ticks.
const PASSING_TICKS: u32 = 3;
/// After so many misses that LRU would not have had, it is all left to LRU.
const MAX_REGRETS: u32 = 4;

#[derive(Default)]
pub struct Novice {
    passers: Recency,
    regrets: u32,
}

impl Novice {
    /// `node` does not know of this use yet.
    pub fn used(&mut self, number: u32, node: &mut Node, tick: u32, lru_has_it: bool) {
        if node.last_tick == NEVER {
            node.first_tick = tick;
        }
        self.regrets = self.regrets.saturating_add(u32::from(lru_has_it && !node.is_resident));
        if tick - node.first_tick < PASSING_TICKS { self.passers.touch(number) } else { self.passers.remove(number) }
    }

    pub fn evict(&mut self, mut bytes: u64, nodes: &[Node], tick: u32, advice: &mut Advice) {
        while bytes > 0 && self.regrets < MAX_REGRETS {
            let coldest = self.passers.coldest_first().next().map(|number| (number, &nodes[number as usize]));
            // The cache would refuse an entry whose write has not landed.
            let Some((number, node)) = coldest.filter(|(_, node)| node.last_tick != tick && !node.is_queued) else {
                return;
            };
            self.passers.remove(number);
            if node.is_resident && !node.is_pinned {
                advice.evict(node.index);
                bytes = bytes.saturating_sub(node.bytes.into());
            }
        }
    }
}
