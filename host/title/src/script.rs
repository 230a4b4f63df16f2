//! The play: which of the registered shaders each frame dispatches.

use crate::{Shader, scramble};

/// The areas in the order visited. Area 0 is a hub; the lap repeats for ever.
const ROUTE: [usize; 10] = [0, 1, 0, 2, 3, 2, 0, 4, 5, 1];
const AREAS: usize = 6;
const FRAMES_A_VISIT: u64 = 12;
/// Shaders that every frame needs, wherever it is.
const EVERYWHERE: usize = 3;
const IN_EACH_AREA: usize = 6;
/// The last shaders of an area are effects, each seen in one frame out of four.
const EFFECTS: usize = 2;
/// Longer programs are registered and never drawn, since lavapipe would spend seconds on each.
const LONGEST_DRAWN: u32 = 420;

/// A fixed tour of a small world, which uses a few dozen of the title's shaders.
pub struct Script {
    /// Indices of shaders: first those used everywhere, then those of each area.
    cast: Vec<usize>,
}

impl Script {
    /// The fewest shaders that a title may have.
    pub const FEWEST_SHADERS: usize = 16;
    /// The frames after which the play repeats.
    pub const LAP: u64 = ROUTE.len() as u64 * FRAMES_A_VISIT;

    /// Casts the parts from `shaders`. Where there are too few for every part, areas share them.
    pub fn new(shaders: &[Shader]) -> Self {
        let mut short: Vec<usize> =
            (0..shaders.len()).filter(|&index| shaders[index].program().instructions <= LONGEST_DRAWN).collect();
        // Each program comes once before any comes again, and the variant used may lie anywhere in the title.
        short.truncate(EVERYWHERE + AREAS * IN_EACH_AREA);
        let variant = |first: usize| {
            let same = |&index: &usize| std::ptr::eq(shaders[index].program(), shaders[first].program());
            (0..shaders.len()).filter(same).min_by_key(|&index| scramble(index as u32)).unwrap_or(first)
        };
        let cast = short.into_iter().map(variant).collect::<Vec<_>>();
        Self { cast: cast.into_iter().cycle().take(EVERYWHERE + AREAS * IN_EACH_AREA).collect() }
    }

    /// The shaders that a frame dispatches, in order, as indices into the list that the script was made from.
    pub fn frame(&self, frame: u64) -> impl Iterator<Item = usize> {
        let area = Self::area(frame);
        let own = self.cast.iter().skip(EVERYWHERE + area * IN_EACH_AREA).take(IN_EACH_AREA).enumerate();
        let seen = own.filter(move |(part, _)| *part < IN_EACH_AREA - EFFECTS || (frame + *part as u64) % 4 == 1);
        seen.map(|(_, shader)| shader).chain(self.cast.iter().take(EVERYWHERE)).copied()
    }

    pub(crate) fn area(frame: u64) -> usize {
        ROUTE[(frame % Self::LAP / FRAMES_A_VISIT) as usize]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::shaders;

    #[test]
    fn a_lap_uses_few_shaders_and_comes_back_to_them() {
        let shaders = shaders();
        let script = Script::new(&shaders);
        let used = |frames: std::ops::Range<u64>| frames.flat_map(|at| script.frame(at)).collect::<BTreeSet<_>>();
        let programs: BTreeSet<_> = used(0..120).iter().map(|&index| shaders[index].program().name).collect();
        assert_eq!(programs.len(), 39);
        assert_eq!(used(0..120), used(0..1200));
        assert_eq!(used(0..12).intersection(&used(12..24)).count(), EVERYWHERE);
        assert_eq!(used(0..12), used(24..36));
    }

    #[test]
    fn the_smallest_title_still_fills_its_frames() {
        let script = Script::new(&shaders()[..Script::FEWEST_SHADERS]);
        assert!((0..120).all(|frame| script.frame(frame).count() >= 7));
    }
}
