//! How long ago the last starts were. Counting starts, and not days, keeps a long break from emptying the cache.
//!
//! A policy has no clock, but a pack that it has seen before has aged by the time since.

use hotshade_plugin_api::policy::Pack;

/// The oldest packs are the likeliest to last.
const WITNESSES: usize = 16;

#[derive(Default)]
pub struct Starts {
    /// Packs' ids and ages at the latest start.
    witnesses: Vec<[u64; 2]>,
    /// Seconds from each start to the latest, latest first.
    ages_s: Vec<u64>,
}

impl Starts {
    /// Notes a start, and returns how long ago the `count`th before it was.
    pub fn add(&mut self, packs: &[Pack], count: usize) -> Option<u64> {
        let passed = |&[id, age_s]: &[u64; 2]| packs.iter().find(|pack| pack.id == id)?.age_s.checked_sub(age_s);
        let earlier = self.witnesses.iter().find_map(passed).into_iter();
        let earlier = earlier.flat_map(|passed| self.ages_s.iter().map(move |age_s| age_s.saturating_add(passed)));
        self.ages_s = [0].into_iter().chain(earlier.take(count)).collect();
        self.witnesses = packs.iter().take(WITNESSES).map(|pack| [pack.id, pack.age_s]).collect();
        self.ages_s.get(count).copied().filter(|_| count > 0)
    }

    pub fn save(&self) -> Vec<u8> {
        let words = [&[self.witnesses.len() as u64], self.witnesses.as_flattened(), &self.ages_s].concat();
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    /// A state that is not ours names no pack that exists, so it comes to nothing.
    pub fn restore(state: &[u8]) -> Starts {
        let words: Vec<u64> = state.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let parts = words.split_first().and_then(|(&count, rest)| rest.split_at_checked(2 * usize::from(count as u8)));
        let (witnesses, ages_s) = parts.unwrap_or_default();
        Starts { witnesses: witnesses.as_chunks().0.into(), ages_s: ages_s.into() }
    }
}
