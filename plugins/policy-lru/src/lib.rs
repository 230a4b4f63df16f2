//! Evicts the least recently used entries, and only when room is needed.

use hotshade_plugin_api::policy::{
    Advice, EntryFlags, Event, EventKind, Interest, Policy, Recency, Refusal, Slot, View,
};
use hotshade_plugin_api::{Options, Plugin};

/// The `lru` policy.
#[derive(Default)]
pub struct Lru {
    /// Resident entries, less those known to be pinned.
    order: Recency,
    /// By index. No entry is larger than a `u32`.
    sizes: Vec<u32>,
}

hotshade_plugin_api::builtin!(policy: Lru);

impl Plugin for Lru {
    const NAME: &'static str = "lru";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Evicts the least recently used entries when room is needed";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Lru::default())
    }
}

impl Policy for Lru {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::RESIDENCY
    }

    fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
        use EventKind as E;
        Interest::NONE
            .batched(&[E::PRESENT, E::USED, E::BUILT, E::LOADED, E::PREFETCHED, E::EVICTED, E::REFUSED, E::UNPINNED])
            .at_once(&[E::NEED_ROOM])
    }

    fn advise(&mut self, events: &[Event], _: &View<'_>, advice: &mut Advice) {
        for event in events {
            let index = event.entry.index;
            match event.kind {
                EventKind::NEED_ROOM => self.choose_victims(event.value, advice),
                _ if !event.entry.is(EntryFlags::RESIDENT) => self.order.remove(index),
                // Naming a pinned entry at every question would make each one slower than the last.
                EventKind::REFUSED if event.value == u64::from(Refusal::PINNED.0) => self.order.remove(index),
                EventKind::REFUSED => {}
                EventKind::UNPINNED if self.order.contains(index) => {}
                EventKind::UNPINNED => self.order.demote(index),
                EventKind::USED => self.order.touch(index),
                _ => self.admit(index, event.entry.bytes),
            }
        }
    }
}

impl Lru {
    fn admit(&mut self, index: u32, bytes: u64) {
        if self.sizes.len() <= index as usize {
            self.sizes.resize(index as usize + 1, 0);
        }
        self.sizes[index as usize] = u32::try_from(bytes).unwrap_or(u32::MAX);
        self.order.touch(index);
    }

    /// Victims stay in the list until the cache says that they are gone.
    fn choose_victims(&self, mut bytes: u64, advice: &mut Advice) {
        for index in self.order.coldest_first() {
            if bytes == 0 {
                break;
            }
            advice.evict(index);
            bytes = bytes.saturating_sub(self.sizes.get(index as usize).copied().unwrap_or(0).into());
        }
    }
}

#[cfg(test)]
mod tests {
    use hotshade_plugin_api::policy::{Entry, Memory};

    use super::*;

    fn victims(history: &[(EventKind, u32, u64)], bytes: u64) -> Vec<u64> {
        let event = |&(kind, index, value): &(EventKind, u32, u64)| {
            let flags = if kind == EventKind::EVICTED { EntryFlags(0) } else { EntryFlags::RESIDENT };
            Event { time_us: 0, kind, detail: 0, value, entry: Entry { index, bytes: 10, flags, ..Entry::NONE } }
        };
        let mut events: Vec<Event> = history.iter().map(event).collect();
        events.push(event(&(EventKind::NEED_ROOM, u32::MAX, bytes)));
        let mut advice = Advice::default();
        Lru::default().advise(&events, &View::new(0, Memory::default(), "", &[]), &mut advice);
        advice.items().iter().map(|item| item.target).collect()
    }

    const THREE: [(EventKind, u32, u64); 3] =
        [(EventKind::PRESENT, 0, 0), (EventKind::BUILT, 1, 0), (EventKind::LOADED, 2, 0)];

    #[test]
    fn names_the_coldest_until_they_add_up() {
        assert_eq!(victims(&THREE, 11), [0, 1]);
        assert_eq!(victims(&[&THREE[..], &[(EventKind::USED, 0, 1)]].concat(), 20), [1, 2]);
        assert_eq!(victims(&[&THREE[..], &[(EventKind::EVICTED, 1, 0)]].concat(), 99), [0, 2]);
    }

    #[test]
    fn passes_over_a_pinned_entry_until_it_is_free() {
        let pinned = [&THREE[..], &[(EventKind::REFUSED, 0, Refusal::PINNED.0.into())]].concat();
        assert_eq!(victims(&pinned, 1), [1]);
        assert_eq!(victims(&[&pinned[..], &[(EventKind::UNPINNED, 0, 0)]].concat(), 1), [0]);
    }
}
