//! Lets go of a shader's plan after registration, unless a draw has used it. It comes back at its first use.
//!
//! Titles register far more shaders than they draw with. A release waits for the plan's write to land, so a plan is
//! never built again because of this policy.

use hotshade_plugin_api::policy::{Advice, EntryFlags, Event, EventKind, Interest, Policy, Slot, View};
use hotshade_plugin_api::{OptionSpec, Options, Plugin};

/// The `release-undrawn` policy.
pub struct ReleaseUndrawn {
    kinds: Vec<String>,
}

hotshade_plugin_api::builtin!(policy: ReleaseUndrawn);

impl Plugin for ReleaseUndrawn {
    const NAME: &'static str = "release-undrawn";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Lets go of a plan after registration, unless a draw has used it";

    fn options() -> Vec<OptionSpec> {
        vec![OptionSpec::text("kinds", "plan", "The kinds of entry to let go of, separated by commas")]
    }

    fn new(options: &Options) -> Result<Self, String> {
        let kinds = options.text("kinds")?.split(',').map(|kind| kind.trim().to_owned()).collect();
        Ok(ReleaseUndrawn { kinds })
    }
}

impl Policy for ReleaseUndrawn {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::PREPARE
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        use EventKind as E;
        // Waiting for the write to land, and not for the build, lets a draw in between count.
        Interest::NONE.batched(&[E::PRESENT]).at_once(&[E::STARTED, E::BUILT, E::LOADED, E::STORED])
    }

    fn advise(&mut self, events: &[Event], view: &View<'_>, advice: &mut Advice) {
        for kind in self.kinds.iter().filter_map(|name| view.kind(name)) {
            for entry in events.iter().map(|event| &event.entry).filter(|entry| entry.kind == kind) {
                let is_idle = entry.is(EntryFlags::REGISTERED) && !entry.is(EntryFlags::USED);
                if is_idle && entry.is(EntryFlags::RESIDENT) && entry.is(EntryFlags::STORED) {
                    advice.release(entry.index);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hotshade_plugin_api::policy::{AdviceKind, Harness};

    use super::*;

    #[test]
    fn releases_an_undrawn_plan_only_once_its_write_has_landed() {
        let mut cache = Harness::<ReleaseUndrawn>::new(Slot::PREPARE, &[]);
        let entries = [cache.add("plan", 100), cache.add("plan", 100), cache.add("spirv", 100)];
        cache.register(&entries);
        entries.iter().for_each(|&index| cache.tell(EventKind::BUILT, index, 0));
        cache.draw(entries[1]);
        assert_eq!(cache.advice(), []);
        entries.iter().for_each(|&index| cache.tell(EventKind::STORED, index, 0));
        assert_eq!(cache.advised(AdviceKind::RELEASE), [entries[0].into()]);
    }

    #[test]
    fn keeps_a_plan_that_a_draw_has_brought_back() {
        let mut cache = Harness::<ReleaseUndrawn>::new(Slot::PREPARE, &[]);
        let plan = cache.add_stored("plan", 100);
        cache.register(&[plan]);
        cache.tell(EventKind::LOADED, plan, 0);
        assert_eq!(cache.advised(AdviceKind::RELEASE), [plan.into()]);
        cache.tell(EventKind::EVICTED, plan, 0);
        cache.draw(plan);
        assert_eq!(cache.advice(), []);
    }
}
