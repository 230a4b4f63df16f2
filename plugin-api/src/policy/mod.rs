//! Cache policies: what they are told, and what they may advise.
//!
//! A policy sees ids, kinds, sizes, costs and event times, never bytes, files or a clock, so the same binary runs
//! live, as a shadow and in replay. It only advises. The cache checks every answer, and none can lose data, free a
//! pinned entry or change a picture.
//!
//! ```
//! use hotshade_plugin_api::policy::{Advice, Event, EventKind, Interest, Policy, Slot, View};
//!
//! /// Lets go of large entries as soon as they are safely on disk.
//! struct DropLarge;
//!
//! impl Policy for DropLarge {
//!     fn serves(&self, slot: Slot) -> bool {
//!         slot == Slot::RESIDENCY
//!     }
//!
//!     fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
//!         Interest::NONE.at_once(&[EventKind::STORED, EventKind::LOADED])
//!     }
//!
//!     fn advise(&mut self, events: &[Event], _: &View<'_>, advice: &mut Advice) {
//!         for event in events.iter().filter(|event| event.entry.bytes > 1 << 20) {
//!             advice.release(event.entry.index);
//!         }
//!     }
//! }
//! ```
//!
//! Every type here is plain data with a frozen layout. The vocabulary grows by new integers, and a policy is sent
//! only the events it asked for.

mod advice;
mod event;
mod harness;
mod recency;
mod view;

pub use advice::{Advice, AdviceItem, AdviceKind, Refusal, When};
pub use event::{Entry, EntryFlags, Event, EventKind, Interest};
pub use harness::Harness;
pub use recency::Recency;
pub use view::{Memory, Pack, PackFlags, View};

use crate::open_enum::open_enum;

open_enum! {
    /// One of the questions that a cache leaves to a policy.
    Slot(u32) {
        /// What is built, loaded and kept at registration, and when?
        PREPARE = 0 "prepare",
        /// What stays in memory, as bytes or as a view, and what is fetched ahead?
        RESIDENCY = 1 "residency",
        /// Which packs are merged or dropped, and when?
        COMPACTION = 2 "compaction",
    }
}

impl Slot {
    /// Every slot, in the order of their numbers.
    #[doc(hidden)]
    pub const ALL: [Slot; 3] = [Slot::PREPARE, Slot::RESIDENCY, Slot::COMPACTION];
}

/// Advises a cache. One instance fills one slot.
///
/// Thread: one of the cache's own, one call at a time. Hits never wait for it.
/// Failure: a policy that panics or stalls is set aside, and the cache goes on with its own rules.
pub trait Policy: Send {
    /// Whether this policy can fill `slot`.
    fn serves(&self, slot: Slot) -> bool;

    /// Called once, before any event. `state` is what [`save`](Self::save) last returned under this policy's name,
    /// or empty. It may come from another version of the policy, so check it.
    fn start(&mut self, slot: Slot, state: &[u8]) -> Interest;

    /// Takes a batch of events, oldest first, and appends advice, which the cache applies in order.
    ///
    /// A batch ends with an event that was asked for [at once](Interest::at_once), or when it is full. Both depend on
    /// the events alone, so a run and its replay get the same advice from a policy that reads no clock of its own.
    /// Events that advice itself causes never end a batch.
    ///
    /// Cost: the thread that caused the last event waits, for a bounded time. Do no I/O.
    /// Failure: advice that cannot be followed is skipped, counted, and reported as [`EventKind::REFUSED`].
    fn advise(&mut self, events: &[Event], view: &View<'_>, advice: &mut Advice);

    /// What to remember across swaps and sessions. Called when the policy leaves its slot or the session ends.
    fn save(&mut self) -> Vec<u8> {
        Vec::new()
    }
}
