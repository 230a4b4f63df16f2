//! The baseline of the `prepare` slot: everything is loaded or built at registration, and kept.
//!
//! That is what the cache does with a registration that gets no advice, so this policy asks for no events.

use hotshade_plugin_api::policy::{Advice, Event, Interest, Policy, Slot, View};
use hotshade_plugin_api::{Options, Plugin};

/// The `eager` policy.
pub struct Eager;

hotshade_plugin_api::builtin!(policy: Eager);

impl Plugin for Eager {
    const NAME: &'static str = "eager";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Loads or builds every entry of a shader when it is registered";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Eager)
    }
}

impl Policy for Eager {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::PREPARE
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        Interest::NONE
    }

    fn advise(&mut self, _: &[Event], _: &View<'_>, _: &mut Advice) {}
}
