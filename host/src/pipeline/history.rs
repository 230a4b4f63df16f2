//! Which pipelines a title has used, in the order in which to prewarm them, and on what devices. It is one note.
//!
//! The latest session's come first, in the order of their first use, and then those of the sessions before.

use std::time::SystemTime;

use hotshade_cache::Cache;
use hotshade_plugin_api::compile::{Feature, Target};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::profile::Profile;

/// The note has no version, so a new layout takes a new topic.
pub const NOTE: &str = "pipeline history";
const MAX_USES: usize = 1 << 18;
const MAX_MACHINES: usize = 64;
/// Only days of play count, so that neither a title which is put aside nor a wrong clock makes it forget.
const MAX_IDLE_DAYS: u8 = 180;

/// A device on which a title ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    pub gpu: [u32; 2],
    pub profile: Profile,
    /// Whether our own executor made the device.
    pub is_ours: bool,
    /// What our recompiler last compiled for there. It is empty if that was not used.
    pub target: Vec<(u32, u64)>,
}

impl Machine {
    pub fn target(&self) -> Option<Target> {
        (!self.target.is_empty())
            .then(|| self.target.iter().map(|&(feature, value)| (Feature(feature), value)).collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    /// The key of its `recipe` entry.
    pub recipe: [u8; 16],
    /// On how many days the title has been played since.
    idle_days: u8,
    pub machine: u8,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    /// Of the latest session, since 1970.
    day: u32,
    pub machines: Vec<Machine>,
    pub uses: Vec<Use>,
}

impl History {
    /// One that is damaged, or past the limits, reads as empty.
    pub fn read(bytes: &[u8]) -> Self {
        let is_sound = |it: &Self| {
            it.uses.len() <= MAX_USES && it.uses.iter().all(|used| usize::from(used.machine) < it.machines.len())
        };
        (bytes.len() <= 64 * MAX_USES).then(|| super::decode(bytes)).flatten().filter(is_sound).unwrap_or_default()
    }

    /// The player's own, and then that of each layer, which may have been updated since.
    pub fn of_cache(cache: &Cache) -> Self {
        let each = cache.notes(NOTE).into_iter().map(|note| Self::read(&note));
        each.reduce(|first, next| first.joined_with(&next)).unwrap_or_default()
    }

    pub fn of_session(machine: Machine, recipes: &[[u8; 16]]) -> Self {
        let day = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / (24 * 3600)) as u32;
        let uses = recipes.iter().map(|&recipe| Use { recipe, idle_days: 0, machine: 0 }).collect();
        Self { day, machines: vec![machine], uses }
    }

    /// This session's uses, and then those of the sessions before.
    pub fn followed_by(&self, earlier: &Self) -> Self {
        self.join(earlier, (earlier.day != self.day).into())
    }

    /// These uses, and then another machine's, whose calendar says nothing about ours.
    pub fn joined_with(&self, other: &Self) -> Self {
        self.join(other, 0)
    }

    /// Leaves out the uses of `other` that are among these, and ages the rest.
    fn join(&self, other: &Self, days: u8) -> Self {
        let (mut joined, mut seen) = (Self { day: self.day, ..Self::default() }, FxHashSet::default());
        for (history, days) in [(self, 0), (other, days)] {
            let mut numbers = [None; 256];
            for used in &history.uses {
                let (idle_days, old) = (used.idle_days.saturating_add(days), usize::from(used.machine));
                if idle_days <= MAX_IDLE_DAYS && joined.uses.len() < MAX_USES && seen.insert(&used.recipe) {
                    let number = *numbers[old].get_or_insert_with(|| joined.number(&history.machines[old]));
                    joined.uses.extend(number.map(|machine| Use { recipe: used.recipe, idle_days, machine }));
                }
            }
        }
        joined
    }

    fn number(&mut self, machine: &Machine) -> Option<u8> {
        if !self.machines.contains(machine) && self.machines.len() < MAX_MACHINES {
            self.machines.push(machine.clone());
        }
        self.machines.iter().position(|known| known == machine).map(|number| number as u8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn session(gpu: u32, day: u32, recipes: &[u8]) -> History {
        let machine = Machine { gpu: [gpu, 0], profile: Profile::default(), is_ours: false, target: Vec::new() };
        History { day, ..History::of_session(machine, &recipes.iter().map(|&it| [it; 16]).collect::<Vec<_>>()) }
    }

    /// Each recipe, with its GPU.
    fn listed(history: &History) -> Vec<(u8, u32)> {
        history.uses.iter().map(|it| (it.recipe[0], history.machines[usize::from(it.machine)].gpu[0])).collect()
    }

    #[test]
    fn the_latest_order_goes_first_and_what_180_days_of_play_leave_unused_is_forgotten() {
        let mut history = session(7, 1, &[1, 2]).followed_by(&session(8, 0, &[9, 2]));
        for day in (2..=180).flat_map(|day| [day; 3]) {
            history = session(5, day, &[4, 2]).followed_by(&history);
        }
        assert_eq!(listed(&history), [(4, 5), (2, 5), (1, 7), (9, 8)]);
        history = session(5, 181, &[2]).followed_by(&history);
        assert_eq!((listed(&history), history.machines.len()), (vec![(2, 5), (4, 5), (1, 7)], 2));
    }

    #[test]
    fn neither_a_long_pause_nor_a_wrong_clock_loses_anything() {
        let mut history = History::default();
        for (recipe, day) in [(1, 20_000), (2, 21_000), (3, 60_000), (4, 0), (5, 21_001)] {
            history = session(7, day, &[recipe]).followed_by(&history);
        }
        let merged = history.joined_with(&session(8, 40_000, &[6, 1]));
        assert_eq!(listed(&merged), [(5, 7), (4, 7), (3, 7), (2, 7), (1, 7), (6, 8)]);
    }

    /// Written from `docs/formats.md`.
    #[test]
    fn the_note_has_the_documented_form() {
        let machine = [0xde, 0x21, 7, 1, 2, b'V', b'K', 1, 2, 5, 1, 1, 3, 0x80, 1];
        let bytes = [&[0xac, 2, 1][..], &machine, &[1], &[9; 16], &[200, 0]].concat();
        let history = History::read(&bytes);
        assert_eq!((history.day, history.uses[0]), (300, Use { recipe: [9; 16], idle_days: 200, machine: 0 }));
        let Machine { gpu, profile, is_ours, target } = &history.machines[0];
        assert_eq!((gpu, is_ours, &target[..]), (&[0x10de, 7], &true, &[(3, 128)][..]));
        assert!(profile.extensions.contains(c"VK") && crate::pipeline::encode(&history) == bytes);
    }

    #[test]
    fn a_note_that_is_cut_short_or_names_no_machine_reads_as_empty() {
        let mut history = session(1, 0, &[1, 2]);
        let bytes = crate::pipeline::encode(&history);
        assert_eq!(History::read(&bytes), history);
        assert!((0..bytes.len()).all(|length| History::read(&bytes[..length]).uses.is_empty()));
        history.machines.clear();
        assert!(History::read(&crate::pipeline::encode(&history)).uses.is_empty());
    }
}
