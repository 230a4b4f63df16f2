//! Keeps SPIR-V in memory only while something pins it.
//!
//! A driver needs the words once, to make a pipeline, yet they are nearly all of a shader cache's memory. So they go as
//! soon as the stored copy has landed, and again right after each load. Specialised modules go the same way, or memory
//! would still grow with play.

use hotshade_plugin_api::policy::{Advice, EntryFlags, Event, EventKind, Interest, Policy, Slot, View};
use hotshade_plugin_api::{OptionSpec, Options, Plugin};

/// The `spirv-eviction` policy.
pub struct SpirvEviction {
    kinds: Vec<String>,
    /// Kinds that are to be mapped, and that the cache has not been told about because the host has not defined them.
    unmapped: Vec<String>,
}

hotshade_plugin_api::builtin!(policy: SpirvEviction);

impl Plugin for SpirvEviction {
    const NAME: &'static str = "spirv-eviction";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Keeps SPIR-V in memory only while it is pinned";

    fn options() -> Vec<OptionSpec> {
        vec![
            OptionSpec::text("kinds", "spirv,module", "The kinds of entry to let go of, separated by commas"),
            OptionSpec::bool("mapped", false, "Map entries instead of reading them; a pack cut short then crashes"),
        ]
    }

    fn new(options: &Options) -> Result<Self, String> {
        let kinds: Vec<String> = options.text("kinds")?.split(',').map(|kind| kind.trim().to_owned()).collect();
        let unmapped = if options.bool("mapped")? { kinds.clone() } else { Vec::new() };
        Ok(SpirvEviction { kinds, unmapped })
    }
}

impl Policy for SpirvEviction {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::RESIDENCY
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        Interest::NONE.batched(&[EventKind::PRESENT]).at_once(&[
            EventKind::STARTED,
            EventKind::BUILT,
            EventKind::LOADED,
        ])
    }

    fn advise(&mut self, events: &[Event], view: &View<'_>, advice: &mut Advice) {
        self.unmapped.retain(|name| view.kind(name).inspect(|&kind| advice.load_as_view(kind, true)).is_none());
        for kind in self.kinds.iter().filter_map(|name| view.kind(name)) {
            for entry in events.iter().map(|event| &event.entry).filter(|entry| entry.kind == kind) {
                // With no folder to come back from, letting go would turn every use into a compile.
                let comes_back = [EntryFlags::STORED, EntryFlags::QUEUED, EntryFlags::TRANSIENT];
                if entry.is(EntryFlags::RESIDENT) && comes_back.iter().any(|&flag| entry.is(flag)) {
                    advice.release(entry.index);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hotshade_plugin_api::policy::{AdviceKind, Entry, Memory};

    use super::*;

    /// The advice on one resident entry for each `(kind, flag)`.
    fn advice_on(mapped: &str, entries: &[(u32, EntryFlags)]) -> Vec<(AdviceKind, u64)> {
        let options = Options::resolve(&SpirvEviction::options(), [("mapped", mapped)]).unwrap();
        let event = |(&(kind, flag), index): (&(u32, EntryFlags), u32)| {
            let entry = Entry { index, kind, flags: EntryFlags(flag.0 | EntryFlags::RESIDENT.0), ..Entry::NONE };
            Event { time_us: 0, kind: EventKind::BUILT, detail: 0, value: 0, entry }
        };
        let events: Vec<Event> = entries.iter().zip(0..).map(event).collect();
        let (mut advice, view) = (Advice::default(), View::new(0, Memory::default(), "plan spirv module", &[]));
        SpirvEviction::new(&options).unwrap().advise(&events, &view, &mut advice);
        advice.items().iter().map(|item| (item.kind, item.target)).collect()
    }

    #[test]
    fn releases_spirv_and_modules_that_can_come_back() {
        let entries =
            [(0, EntryFlags::STORED), (1, EntryFlags::QUEUED), (1, EntryFlags(0)), (2, EntryFlags::TRANSIENT)];
        assert_eq!(advice_on("false", &entries), [(AdviceKind::RELEASE, 1), (AdviceKind::RELEASE, 3)]);
    }

    #[test]
    fn maps_only_when_asked() {
        assert_eq!(advice_on("true", &[]), [(AdviceKind::LOAD_AS_VIEW, 1), (AdviceKind::LOAD_AS_VIEW, 2)]);
    }
}
