//! The events that wait for one policy, and the batch in which they reach it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use hotshade_plugin_api::policy::{Advice, Event, Interest, Memory, Pack, Policy, View};

/// A batch ends at this many events, if not before.
const FULL: usize = 4096;

#[derive(Default)]
pub(crate) struct Mailbox {
    pub interest: Interest,
    pub events: Vec<Event>,
    /// The batch has ended, and is to be delivered before the cache goes on.
    pub due: bool,
    pub wake_at_us: Option<u64>,
}

impl Mailbox {
    pub(super) fn new(interest: Interest) -> Mailbox {
        Mailbox { interest, ..Mailbox::default() }
    }

    #[inline]
    pub(super) fn post(&mut self, event: Event, quiet: bool) {
        self.events.push(event);
        self.due |= !quiet && (self.interest.is_urgent(event.kind) || self.events.len() >= FULL);
    }

    pub(super) fn take(&mut self, events: &mut Vec<Event>) {
        events.clear();
        // Priming sends an event for every entry, and that much room is never needed again.
        events.shrink_to(2 * FULL);
        std::mem::swap(events, &mut self.events);
        self.due = false;
    }
}

/// All that a policy is given for one call. It owns it, so a call that never returns holds nothing of the cache's.
#[derive(Default)]
pub(crate) struct Batch {
    pub events: Vec<Event>,
    pub now_us: u64,
    pub memory: Memory,
    pub kinds: String,
    pub advice: Advice,
}

impl Batch {
    /// Fills `advice`, or says why the policy is to be set aside.
    pub fn deliver(&mut self, policy: &mut dyn Policy, packs: &[Pack]) -> Result<(), String> {
        self.advice.clear();
        let view = View::new(self.now_us, self.memory, &self.kinds, packs);
        catch_panic(|| policy.advise(&self.events, &view, &mut self.advice))
    }
}

/// Makes a call into a policy or a decoder.
pub fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    let describe = |panic: Box<dyn Any + Send>| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("panicked: {}", text.unwrap_or("no message"))
    };
    catch_unwind(AssertUnwindSafe(call)).map_err(describe)
}
