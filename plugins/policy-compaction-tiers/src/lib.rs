//! Merges packs of like size, once at each start, so that an entry is rewritten only a few times in its life.
//!
//! Packs fall into tiers by their entries: under 8, under 64, under 512, and the rest. The plain rule takes the highest
//! tier that has more than 8 packs, with every smaller tier, and never a full pack. Now and then that is a very large
//! merge. With `spread`, a start rewrites less than one full pack and leaves the rest to later ones, a pack that is
//! half full is left alone for good, and packs that have become useless are dropped: those with nothing live in them,
//! and those that the title has stopped asking for, as after an update that changed every key.

mod starts;

use hotshade_plugin_api::policy::{Advice, Event, EventKind, Interest, Pack, PackFlags, Policy, Slot, View};
use hotshade_plugin_api::{OptionSpec, Options, Plugin};

use starts::Starts;

const TIER_ENDS: [u32; 3] = [8, 64, 512];
const PACKS_PER_TIER: usize = 8;
/// However much play writes, `spread` does not let more packs than this wait for a later start.
const MAX_WAITING: usize = 4 * PACKS_PER_TIER;

/// The `compaction-tiers` policy.
pub struct CompactionTiers {
    spread: bool,
    max_bytes: u64,
    unused_starts: usize,
    starts: Starts,
    has_looked: bool,
}

hotshade_plugin_api::builtin!(policy: CompactionTiers);

impl Plugin for CompactionTiers {
    const NAME: &'static str = "compaction-tiers";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Merges packs of like size at start";

    fn options() -> Vec<OptionSpec> {
        vec![
            OptionSpec::bool("spread", true, "Spread large merges over several starts, and drop useless packs"),
            OptionSpec::bytes("max-bytes", 256 << 20, "With spread, how much one start should rewrite at most"),
            OptionSpec::integer(
                "unused-starts",
                50,
                "With spread, drop what so many starts have not asked for; 0 never",
            ),
        ]
    }

    fn new(options: &Options) -> Result<Self, String> {
        Ok(CompactionTiers {
            spread: options.bool("spread")?,
            max_bytes: options.bytes("max-bytes")?,
            unused_starts: options.integer("unused-starts")?.try_into().map_err(|_| "unused-starts is negative")?,
            starts: Starts::default(),
            has_looked: false,
        })
    }
}

impl Policy for CompactionTiers {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::COMPACTION
    }

    fn start(&mut self, _: Slot, state: &[u8]) -> Interest {
        self.starts = Starts::restore(state);
        Interest::NONE.at_once(&[EventKind::PACKS_CHANGED])
    }

    fn advise(&mut self, _: &[Event], view: &View<'_>, advice: &mut Advice) {
        if std::mem::replace(&mut self.has_looked, true) {
            return;
        }
        let mut packs: Vec<&Pack> = view.packs().iter().filter(|pack| !pack.is(PackFlags::BUSY)).collect();
        if self.spread {
            let unused_s = self.starts.add(view.packs(), self.unused_starts);
            unused_s
                .filter(|&idle_s| packs.iter().any(|pack| pack.age_s > idle_s))
                .inspect(|&it| advice.drop_unused(it));
            let is_useless = |pack: &mut &Pack| pack.live_entries == 0 && !pack.is(PackFlags::UNCOUNTED);
            packs.extract_if(.., is_useless).for_each(|pack| advice.drop_pack(pack.id));
            packs.retain(|pack| pack.live_entries < pack.capacity / 2 && pack.live_bytes < self.max_bytes / 2);
        }
        packs.retain(|pack| !pack.is(PackFlags::FULL));
        let is_crowded = |&number: &usize| packs.iter().filter(|pack| tier(pack) == number).count() > PACKS_PER_TIER;
        let Some(highest) = (0..=TIER_ENDS.len()).rev().find(is_crowded) else { return };
        packs.retain(|pack| tier(pack) <= highest);
        if self.spread {
            self.take_share(&mut packs);
        }
        advice.merge(&packs.iter().map(|pack| pack.id).collect::<Vec<_>>());
    }

    fn save(&mut self) -> Vec<u8> {
        self.starts.save()
    }
}

impl CompactionTiers {
    /// Keeps this start's share: the smallest packs, since they remove the most files for the least work.
    fn take_share(&self, packs: &mut Vec<&Pack>) {
        packs.sort_by_key(|pack| pack.live_entries);
        let (mut entries, mut bytes) = (0u32, 0u64);
        let fits = |pack: &&&Pack| {
            (entries, bytes) = (entries.saturating_add(pack.live_entries), bytes.saturating_add(pack.live_bytes));
            entries <= pack.capacity / 16 * 15 && bytes <= self.max_bytes
        };
        let share = packs.iter().take_while(fits).count();
        packs.truncate(share.max(2).max(packs.len().saturating_sub(MAX_WAITING)));
    }
}

fn tier(pack: &Pack) -> usize {
    if pack.is(PackFlags::UNCOUNTED) { TIER_ENDS.len() } else { TIER_ENDS.partition_point(|&end| end <= pack.entries) }
}

#[cfg(test)]
mod tests {
    use hotshade_plugin_api::policy::{AdviceKind, Harness};

    use super::*;

    const NO_FLAGS: PackFlags = PackFlags(0);

    /// The advice on a folder, given as runs of `(packs, entries in each, flags)`. Ids count up from 0.
    fn start(spread: &str, runs: &[(usize, u32, PackFlags)]) -> Harness<CompactionTiers> {
        let pack = |(&(_, entries, flags), id)| Pack {
            id,
            entries,
            live_entries: entries,
            capacity: 4096,
            flags,
            ..Pack::default()
        };
        let packs: Vec<Pack> = runs.iter().flat_map(|run| std::iter::repeat_n(run, run.0)).zip(0..).map(pack).collect();
        let mut cache = Harness::new(Slot::COMPACTION, &[("spread", spread)]);
        cache.set_packs(&packs);
        cache
    }

    fn merged(spread: &str, runs: &[(usize, u32, PackFlags)]) -> Vec<u64> {
        start(spread, runs).advised(AdviceKind::MERGE)
    }

    #[test]
    fn nine_small_packs_leave_five_full_ones_alone() {
        for spread in ["false", "true"] {
            assert_eq!(merged(spread, &[(5, 4096, PackFlags::FULL), (9, 6, NO_FLAGS)]), Vec::from_iter(5..14));
            assert_eq!(merged(spread, &[(9, 4096, PackFlags::FULL), (8, 6, NO_FLAGS), (1, 6, PackFlags::BUSY)]), []);
        }
    }

    #[test]
    fn takes_the_highest_crowded_tier_with_every_smaller_one() {
        let runs = [(1, 512, NO_FLAGS), (9, 64, NO_FLAGS), (1, 63, NO_FLAGS), (9, 7, NO_FLAGS)];
        assert_eq!(merged("false", &runs), Vec::from_iter(1..20));
    }

    #[test]
    fn an_uncounted_pack_is_in_the_largest_tier() {
        assert_eq!(merged("false", &[(8, 6, NO_FLAGS), (1, 6, PackFlags::UNCOUNTED)]), []);
        assert_eq!(merged("false", &[(8, 600, NO_FLAGS), (1, 6, PackFlags::UNCOUNTED)]).len(), 9);
    }

    #[test]
    fn spread_rewrites_less_than_a_pack_unless_that_would_fall_behind() {
        assert_eq!(merged("true", &[(9, 1800, NO_FLAGS), (1, 6, NO_FLAGS)]), [9, 0, 1]);
        assert_eq!(merged("true", &[(273, 60, NO_FLAGS)]).len(), 273 - MAX_WAITING);
    }

    #[test]
    fn what_is_unused_is_counted_in_starts_so_a_long_break_drops_nothing() {
        const DAY: u64 = 86_400;
        let mut state = Vec::new();
        let advised = [(7, 1), (7, 2), (7, 300), (7, 301), (7, 302), (7, 303), (8, 304)].map(|(id, days)| {
            let options = Options::resolve(&CompactionTiers::options(), [("unused-starts", "2")]).unwrap();
            let mut cache = Harness::start(CompactionTiers::new(&options).unwrap(), Slot::COMPACTION, &state);
            cache.set_packs(&[Pack { id, age_s: days * DAY, live_entries: 1, ..Pack::default() }]);
            let advised = cache.advised(AdviceKind::DROP_UNUSED);
            state = cache.end();
            advised.first().map(|idle_s| idle_s / DAY)
        });
        // With no pack that it has seen before, it cannot tell how much time has passed.
        assert_eq!(advised, [None, None, Some(299), Some(299), Some(2), Some(2), None]);
    }

    #[test]
    fn spread_drops_useless_packs_but_not_uncounted_ones() {
        let runs = [(1, 0, PackFlags::FULL), (1, 0, PackFlags::UNCOUNTED), (1, 0, PackFlags::BUSY)];
        assert_eq!(start("true", &runs).advised(AdviceKind::DROP_PACK), [0]);
        assert_eq!(start("false", &runs).advice(), []);
    }
}
