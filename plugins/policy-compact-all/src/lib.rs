//! The baseline of the `compaction` slot: past a number of packs, the next start merges all of them, full ones too.

use hotshade_plugin_api::policy::{Advice, Event, EventKind, Interest, PackFlags, Policy, Slot, View};
use hotshade_plugin_api::{OptionSpec, Options, Plugin};

/// The `compact-all` policy.
pub struct CompactAll {
    files: usize,
    has_looked: bool,
}

hotshade_plugin_api::builtin!(policy: CompactAll);

impl Plugin for CompactAll {
    const NAME: &'static str = "compact-all";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Merges every pack at start, once there are too many";

    fn options() -> Vec<OptionSpec> {
        vec![OptionSpec::integer("files", 8, "How many packs that are not full there may be")]
    }

    fn new(options: &Options) -> Result<Self, String> {
        let files = usize::try_from(options.integer("files")?).ok().filter(|&files| files > 0);
        Ok(CompactAll { files: files.ok_or("files must be at least 1")?, has_looked: false })
    }
}

impl Policy for CompactAll {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::COMPACTION
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        Interest::NONE.at_once(&[EventKind::PACKS_CHANGED])
    }

    fn advise(&mut self, _: &[Event], view: &View<'_>, advice: &mut Advice) {
        let idle = || view.packs().iter().filter(|pack| !pack.is(PackFlags::BUSY));
        let is_start = !std::mem::replace(&mut self.has_looked, true);
        if is_start && idle().filter(|pack| !pack.is(PackFlags::FULL)).count() > self.files {
            advice.merge(&idle().map(|pack| pack.id).collect::<Vec<_>>());
        }
    }
}

#[cfg(test)]
mod tests {
    use hotshade_plugin_api::policy::{AdviceKind, Harness, Pack};

    use super::*;

    fn packs(full: u64, small: u64) -> Vec<Pack> {
        let pack = |id| Pack { id, flags: if id < full { PackFlags::FULL } else { PackFlags(0) }, ..Pack::default() };
        (0..full + small).map(pack).collect()
    }

    #[test]
    fn nine_small_packs_take_the_full_ones_with_them() {
        let mut cache = Harness::<CompactAll>::new(Slot::COMPACTION, &[]);
        cache.set_packs(&packs(5, 9));
        assert_eq!(cache.advised(AdviceKind::MERGE).len(), 14);
    }

    #[test]
    fn merges_only_at_start() {
        let mut cache = Harness::<CompactAll>::new(Slot::COMPACTION, &[]);
        cache.set_packs(&packs(5, 8));
        cache.set_packs(&packs(5, 9));
        assert_eq!(cache.advice(), []);
    }
}
