//! Which pipelines a title has used, in the order in which to prewarm them, and on what devices. It is one note.
//!
//! The latest session's come first, in the order of their first use, and then those of the sessions before.

use std::collections::HashSet;
use std::time::SystemTime;

use hotshade_plugin_api::compile::{Feature, Target};
use serde::{Deserialize, Serialize};

use super::profile::Profile;

pub const NOTE: &str = "pipeline history";
const MAX_USES: usize = 1 << 18;
const MAX_MACHINES: usize = 64;
/// Counted back from the latest use, so that a title which is put aside forgets nothing.
const MAX_IDLE_DAYS: u16 = 180;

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
    /// Since 1970.
    day: u16,
    pub machine: u8,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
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

    pub fn of_session(machine: Machine, recipes: &[[u8; 16]]) -> Self {
        let day = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / (24 * 3600)) as u16;
        Self { machines: vec![machine], uses: recipes.iter().map(|&recipe| Use { recipe, day, machine: 0 }).collect() }
    }

    /// These uses, and then those of `later` that are not among them.
    pub fn followed_by(&self, later: &Self) -> Self {
        let newest = self.uses.iter().chain(&later.uses).map(|used| used.day).max().unwrap_or(0);
        let (mut joined, mut seen) = (Self::default(), HashSet::new());
        for history in [self, later] {
            let mut numbers = [None; 256];
            for used in history.uses.iter().filter(|used| newest - used.day <= MAX_IDLE_DAYS) {
                if joined.uses.len() < MAX_USES && seen.insert(&used.recipe) {
                    let old = usize::from(used.machine);
                    let number = *numbers[old].get_or_insert_with(|| joined.number(&history.machines[old]));
                    joined.uses.extend(number.map(|machine| Use { machine, ..*used }));
                }
            }
        }
        joined
    }

    /// The same for another machine's history, which counts as used when this one last was, whatever its clock said.
    pub fn joined_with(&self, mut other: Self) -> Self {
        if let Some(newest) = self.uses.iter().map(|used| used.day).max() {
            other.uses.iter_mut().for_each(|used| used.day = newest);
        }
        self.followed_by(&other)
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

    fn session(gpu: u32, days_ago: u16, recipes: &[u8]) -> History {
        let machine = Machine { gpu: [gpu, 0], profile: Profile::default(), is_ours: false, target: Vec::new() };
        let mut history = History::of_session(machine, &recipes.iter().map(|&it| [it; 16]).collect::<Vec<_>>());
        history.uses.iter_mut().for_each(|used| used.day -= days_ago);
        history
    }

    #[test]
    fn the_latest_order_goes_first_and_what_is_long_unused_is_forgotten() {
        let old = session(7, 100, &[1, 2, 3]).followed_by(&session(8, 250, &[9]));
        let listed = |history: &History| -> Vec<_> {
            history.uses.iter().map(|it| (it.recipe[0], history.machines[usize::from(it.machine)].gpu[0])).collect()
        };
        assert_eq!(listed(&old), [(1, 7), (2, 7), (3, 7), (9, 8)]);
        let new = session(5, 0, &[4, 2]).followed_by(&old);
        assert_eq!((listed(&new), new.machines.len()), (vec![(4, 5), (2, 5), (1, 7), (3, 7)], 2));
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
