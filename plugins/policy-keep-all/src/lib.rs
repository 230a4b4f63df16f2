//! The baseline of the `residency` slot: nothing is given up.
//!
//! It never names a victim, so it asks for no events. A memory budget still holds, by the cache's own rule.

use hotshade_plugin_api::policy::{Advice, Event, Interest, Policy, Slot, View};
use hotshade_plugin_api::{Options, Plugin};

/// The `keep-all` policy.
pub struct KeepAll;

hotshade_plugin_api::builtin!(policy: KeepAll);

impl Plugin for KeepAll {
    const NAME: &'static str = "keep-all";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Keeps everything in memory, as far as the budget allows";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(KeepAll)
    }
}

impl Policy for KeepAll {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::RESIDENCY
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        Interest::NONE
    }

    fn advise(&mut self, _: &[Event], _: &View<'_>, _: &mut Advice) {}
}
