//! A cache policy. It evicts the least recently used entries, and lets go of large ones as soon as it can.
//!
//! A policy only advises. The cache checks each answer, so no mistake here can lose data or change a picture.

use hotshade_plugin_api::policy::{Advice, EntryFlags, Event, EventKind, Interest, Policy, Recency, Slot, View};
use hotshade_plugin_api::{OptionSpec, Options, export};

export! {
    policy: MyPolicy,
    name: "old-policy",
    options: [OptionSpec::bytes("large", 1 << 20, "Entries above this size stay in memory only while they are in use")],
    new: MyPolicy::new,
}

struct MyPolicy {
    large: u64,
    /// The entries in memory.
    order: Recency,
    /// Their sizes, by index.
    sizes: Vec<u64>,
}

impl MyPolicy {
    fn new(options: &Options) -> Result<Self, String> {
        Ok(Self { large: options.bytes("large")?, order: Recency::default(), sizes: Vec::new() })
    }

    /// Step in here: which entries should go, to free this many bytes?
    fn choose_victims(&self, mut bytes: u64, advice: &mut Advice) {
        for index in self.order.coldest_first() {
            if bytes == 0 {
                break;
            }
            advice.evict(index);
            bytes = bytes.saturating_sub(self.sizes[index as usize]);
        }
    }
}

impl Policy for MyPolicy {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::RESIDENCY
    }

    fn start(&mut self, _slot: Slot, _saved: &[u8]) -> Interest {
        use EventKind as E;
        // Only these events are sent. A question must come at once, or the answer would be too late.
        let news = [E::PRESENT, E::USED, E::BUILT, E::LOADED, E::PREFETCHED, E::STORED, E::EVICTED];
        Interest::NONE.batched(&news).at_once(&[E::NEED_ROOM])
    }

    fn advise(&mut self, events: &[Event], _view: &View<'_>, advice: &mut Advice) {
        for event in events {
            let entry = &event.entry;
            if event.kind == EventKind::NEED_ROOM {
                self.choose_victims(event.value, advice);
            } else if !entry.is(EntryFlags::RESIDENT) {
                self.order.remove(entry.index);
            } else {
                self.sizes.resize(self.sizes.len().max(entry.index as usize + 1), 0);
                self.sizes[entry.index as usize] = entry.bytes;
                self.order.touch(entry.index);
                // What is on disk comes back cheaply.
                if entry.bytes > self.large && entry.is(EntryFlags::STORED) {
                    advice.release(entry.index);
                }
            }
        }
    }
}
