//! What is known of one entry, in this session or from earlier ones.

use hotshade_plugin_api::policy::{Entry, EntryFlags};

use crate::forecast::{Class, Forecast};

pub const NEVER: u32 = u32::MAX;
/// An entry that every frame draws would miss in each of them, and one of a scene just left only once. So the worth of
/// those drawn in this frame, and in the last, rises by up to these multiples as their next use becomes certain.
const IN_SCENE: [f32; 2] = [4.0, 1.0];

#[derive(Clone, Default)]
pub struct Node {
    pub id: u64,
    /// Valid while it is resident.
    pub index: u32,
    pub bytes: u32,
    pub stored_bytes: u32,
    pub is_resident: bool,
    pub is_stored: bool,
    pub is_queued: bool,
    pub is_pinned: bool,
    /// This session built it, so its first use costs LRU no read.
    pub was_built: bool,
    /// When this session first used it, and last.
    pub first_tick: u32,
    pub last_tick: u32,
    /// Its latest place on the trail, or 0.
    pub last_arrival: u64,
    /// In how many of the forecast's steps it has been used.
    pub steps_used: f32,
    /// The same, with older steps fading.
    pub recent_steps: f32,
    pub is_used_in_step: bool,
    /// Its class when this step began.
    pub class: Option<Class>,
    /// How strongly the trail says that it comes next, from 0 to 1.
    pub vote: f32,
    /// The expected cost of not having it, per byte. Never negative, so its bits sort as it does.
    pub worth: f32,
    /// `last_tick` as it was when `worth` was set, and how often that has been.
    pub appraised_use: u32,
    pub stamp: u32,
}

impl Node {
    pub fn new(id: u64) -> Node {
        Node { id, last_tick: NEVER, ..Node::default() }
    }

    /// Takes in the ledger's row, and says whether the entry was resident before.
    pub fn update(&mut self, entry: &Entry) -> bool {
        let narrow = |bytes: u64| u32::try_from(bytes).unwrap_or(u32::MAX);
        self.index = entry.index;
        if entry.bytes > 0 {
            (self.bytes, self.stored_bytes) = (narrow(entry.bytes), narrow(entry.stored_bytes));
        }
        (self.is_stored, self.is_queued) = (entry.is(EntryFlags::STORED), entry.is(EntryFlags::QUEUED));
        self.was_built |= self.is_queued;
        self.is_pinned &= entry.is(EntryFlags::RESIDENT);
        std::mem::replace(&mut self.is_resident, entry.is(EntryFlags::RESIDENT))
    }

    /// Sets its worth, and returns the class that it has now.
    pub fn appraise(&mut self, forecast: &Forecast, tick: u32, byte_price: f32) -> Class {
        let idle = (self.last_tick != NEVER).then(|| tick - self.last_tick);
        let now = f32::from(self.is_used_in_step);
        let class = forecast.classify(idle, self.vote, self.steps_used + now, self.recent_steps + now);
        let (rate, bonus) = (forecast.rate(class), idle.and_then(|idle| IN_SCENE.get(idle as usize)).unwrap_or(&0.0));
        let chance = rate.min(1.0);
        self.worth = rate * (1.0 + bonus * chance * chance * chance) * (1.0 / self.bytes.max(1) as f32 + byte_price);
        (self.appraised_use, self.stamp) = (self.last_tick, self.stamp.wrapping_add(1));
        class
    }
}
