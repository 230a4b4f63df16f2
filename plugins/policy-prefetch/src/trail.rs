//! The order in which entries have arrived, and the vote that it casts on what comes next.
//!
//! An arrival is a use of an entry that had gone out of use, so a scene leaves one run on the trail however long it
//! lasts. The last few arrivals are looked up where they stood before, and what came after them there gets votes.

use std::collections::VecDeque;

use crate::node::Node;

/// Older arrivals are forgotten.
const MAX_ARRIVALS: usize = 1 << 17;
/// How many recent arrivals vote, from how far back they are picked, and how many earlier places each visits.
const VOTERS: usize = 6;
const VOTER_SPAN: usize = 16;
const OCCASIONS: usize = 12;
/// A vote for what lies a whole budget ahead counts for this many times less.
const FADING: f32 = 10.0;
/// The most arrivals that one visit reads.
const MAX_WALK: usize = 2048;
/// Arrivals this close in time are one scene, in which order means little.
const SCENE_TICKS: u32 = 2;
/// After so many arrivals a scene is under way.
const SCENE_OPENING: usize = 24;

/// Stands on the trail for the start of a session.
pub const START: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Arrival {
    pub node: u32,
    pub tick: u32,
    /// The place of the same node's arrival before this one. Places count from 1.
    earlier: u64,
}

#[derive(Default)]
pub struct Trail {
    pub arrivals: VecDeque<Arrival>,
    forgotten: u64,
    last_start: u64,
    /// The arrivals of this session.
    recent: usize,
}

impl Trail {
    /// `last` is the place of the node's previous arrival, and becomes that of this one.
    pub fn arrive(&mut self, node: u32, tick: u32, last: &mut u64) {
        if self.arrivals.len() == MAX_ARRIVALS {
            self.arrivals.pop_front();
            self.forgotten += 1;
        }
        self.arrivals.push_back(Arrival { node, tick, earlier: *last });
        *last = self.forgotten + self.arrivals.len() as u64;
        self.recent += 1;
    }

    /// After a swap the title is in the middle of play, and what it does next says nothing of how sessions start.
    pub fn start_session(&mut self, is_new: bool) {
        self.recent = 0;
        if is_new {
            let mut last = self.last_start;
            self.arrive(START, 0, &mut last);
            self.last_start = last;
        }
    }

    fn offset(&self, place: u64) -> Option<usize> {
        place.checked_sub(self.forgotten + 1).map(|offset| offset as usize)
    }

    /// Sets every node's vote. A visit reads half of `reach` bytes ahead, and what is nearer counts for more.
    pub fn vote(&self, nodes: &mut [Node], reach: u64) {
        nodes.iter_mut().for_each(|node| node.vote = 0.0);
        let span = self.recent.min(VOTER_SPAN).min(self.arrivals.len());
        let voters = self.arrivals.iter().rev().take(span).step_by(span.div_ceil(VOTERS).max(1));
        let mut visits = Vec::new();
        for (rank, voter) in voters.enumerate() {
            let earlier = |&at: &usize| self.offset(self.arrivals[at].earlier);
            let places = std::iter::successors(self.offset(voter.earlier), earlier).take(OCCASIONS);
            visits.extend(places.enumerate().map(|(age, at)| (at, 1.0 / ((3 + rank) * (4 + age)) as f32)));
        }
        let total: f32 = visits.iter().map(|visit| visit.1).sum();
        let mut voted_in = vec![usize::MAX; nodes.len()];
        for (visit, &(at, weight)) in visits.iter().enumerate() {
            let tick = self.arrivals[at].tick;
            let before = self.arrivals.range(..at).rev().take_while(|it| it.tick.abs_diff(tick) <= SCENE_TICKS);
            let mut walk = |arrivals: &mut dyn Iterator<Item = &Arrival>, reach: u64| {
                let mut distance = 0;
                for arrival in arrivals.take(MAX_WALK).take_while(|arrival| arrival.node != START) {
                    if std::mem::replace(&mut voted_in[arrival.node as usize], visit) == visit {
                        continue;
                    }
                    let node = &mut nodes[arrival.node as usize];
                    node.vote += weight / total / (1.0 + FADING * distance as f32 / reach.max(1) as f32);
                    distance += u64::from(node.bytes);
                    if distance > reach / 2 {
                        break;
                    }
                }
            };
            walk(&mut self.arrivals.range(at + 1..), reach);
            // The rest of this scene may have come first on that occasion.
            if self.arrivals[at].node != START && self.is_in_scene() {
                walk(&mut { before }, reach / 2);
            }
        }
    }

    /// Whether the latest scene has only just begun.
    fn is_in_scene(&self) -> bool {
        let mut latest = self.arrivals.iter().rev().take(self.recent).map(|arrival| arrival.tick);
        let (last, earlier) = (latest.next(), latest.nth(SCENE_OPENING));
        last.zip(earlier).is_none_or(|(last, earlier)| last.abs_diff(earlier) > SCENE_TICKS)
    }
}
