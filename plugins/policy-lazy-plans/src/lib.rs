//! When a shader comes from disk, its plan is not loaded until the first draw. A cold run builds it as usual.

use hotshade_plugin_api::policy::{Advice, EntryFlags, Event, EventKind, Interest, Policy, Slot, View, When};
use hotshade_plugin_api::{OptionSpec, Options, Plugin};

/// The `lazy-plans` policy.
pub struct LazyPlans {
    kinds: Vec<String>,
}

hotshade_plugin_api::builtin!(policy: LazyPlans);

impl Plugin for LazyPlans {
    const NAME: &'static str = "lazy-plans";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Leaves a stored plan on disk until its first draw";

    fn options() -> Vec<OptionSpec> {
        vec![OptionSpec::text("kinds", "plan", "The kinds of entry to leave on disk, separated by commas")]
    }

    fn new(options: &Options) -> Result<Self, String> {
        Ok(LazyPlans { kinds: options.text("kinds")?.split(',').map(|kind| kind.trim().to_owned()).collect() })
    }
}

impl Policy for LazyPlans {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::PREPARE
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        Interest::NONE.batched(&[EventKind::REGISTERED]).at_once(&[EventKind::PREPARE])
    }

    fn advise(&mut self, events: &[Event], view: &View<'_>, advice: &mut Advice) {
        for kind in self.kinds.iter().filter_map(|name| view.kind(name)) {
            let entries = events.iter().map(|event| &event.entry);
            for entry in entries.filter(|entry| entry.kind == kind && entry.is(EntryFlags::STORED)) {
                advice.prepare(entry.index, When::ON_USE);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hotshade_plugin_api::policy::{AdviceKind, Harness};

    use super::*;

    fn put_off(options: &[(&str, &str)]) -> Vec<u64> {
        let mut cache = Harness::<LazyPlans>::new(Slot::PREPARE, options);
        let warm = [cache.add_stored("plan", 100), cache.add_stored("spirv", 100)];
        let cold = [cache.add("plan", 100), cache.add("spirv", 100)];
        cache.register(&warm);
        cache.register(&cold);
        cache.advised(AdviceKind::PREPARE)
    }

    #[test]
    fn puts_off_only_what_is_stored() {
        assert_eq!(put_off(&[]), [0]);
        assert_eq!(put_off(&[("kinds", "plan, SPIRV")]), [0, 1]);
    }
}
