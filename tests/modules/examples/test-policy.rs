//! A policy that advises nothing, unless a test has given it a behaviour.

use std::sync::atomic::{AtomicU64, Ordering};

use hotshade_plugin_api::export;
use hotshade_plugin_api::policy::{Advice, Event, EventKind, Interest, Policy, Slot, View};
use test_modules::{NAME, behaviour, misbehave};

export!(policy: Subject, name: NAME);

#[derive(Default)]
struct Subject {
    saved: u8,
}

static CALLS: AtomicU64 = AtomicU64::new(0);

impl Policy for Subject {
    fn serves(&self, slot: Slot) -> bool {
        slot == Slot::RESIDENCY
    }

    fn start(&mut self, _: Slot, saved: &[u8]) -> Interest {
        if behaviour() == "trusts-state" {
            assert!(saved.is_empty(), "as asked");
        }
        self.saved = saved.first().copied().unwrap_or(0);
        Interest::NONE.at_once(&[EventKind::FRAME])
    }

    fn advise(&mut self, _: &[Event], _: &View<'_>, advice: &mut Advice) {
        misbehave("run");
        match behaviour() {
            "invalid" => advice.evict(u32::MAX - 7),
            "fickle" => advice.wake_at(u64::MAX - CALLS.fetch_add(1, Ordering::Relaxed)),
            "fickle-state" => advice.wake_at(u64::MAX - u64::from(self.saved)),
            "slow" => std::thread::sleep(std::time::Duration::from_millis(3)),
            _ => {}
        }
    }

    fn save(&mut self) -> Vec<u8> {
        Vec::from_iter((behaviour() == "fickle-state").then(|| CALLS.fetch_add(1, Ordering::Relaxed) as u8))
    }
}
