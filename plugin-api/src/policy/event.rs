//! What a policy is told: events, each with the ledger's row for the entry that it concerns.

use abi_stable::StableAbi;

use crate::open_enum::open_enum;

open_enum! {
    /// What happened. Where a line names no `value`, it is zero.
    EventKind(u32) {
        /// The entry was known before this policy started. These come first, resident ones least recently used first.
        PRESENT = 0 "present",
        /// The policy is primed and in its slot. `value` is 1 at the start of a session, and 0 after a swap.
        STARTED = 1 "started",
        /// The title announced the entry, and may never use it.
        REGISTERED = 2 "registered",
        /// A question for the `prepare` slot: the last `value` [`REGISTERED`](Self::REGISTERED) events are one
        /// registration, which waits for [`Advice::prepare`](super::Advice::prepare).
        PREPARE = 3 "prepare",
        /// The title needed the entry, `value` times. These were hits if the entry is resident.
        USED = 4 "used",
        /// The entry was built, or handed over by the host, and is resident.
        BUILT = 5 "built",
        /// The entry was read from disk, in `value` microseconds, and is resident.
        LOADED = 6 "loaded",
        /// A prefetch finished, and the entry is resident.
        PREFETCHED = 7 "prefetched",
        /// The entry left memory.
        EVICTED = 8 "evicted",
        /// The host withdrew the entry.
        REMOVED = 9 "removed",
        /// The entry's write landed.
        STORED = 10 "stored",
        /// The entry's write failed. It stays queued, and is tried again.
        WRITE_FAILED = 11 "write-failed",
        /// The last pin is gone from an entry that could not be evicted because of it.
        UNPINNED = 12 "unpinned",
        /// Advice was not followed. `detail` is its [`AdviceKind`](super::AdviceKind), and `value` the
        /// [`Refusal`](super::Refusal). `entry.id` is the id it named, of an entry or of a pack.
        REFUSED = 13 "refused",
        /// A question for the `residency` slot: which entries go, to free `value` bytes? `entry` is the one that needs
        /// the room, if any. Least recently used entries make up any shortfall.
        NEED_ROOM = 14 "need-room",
        /// A frame was presented. `value` counts them.
        FRAME = 15 "frame",
        /// The time asked for with [`Advice::wake_at`](super::Advice::wake_at) has come.
        WAKE = 16 "wake",
        /// The host changed the memory budget to `value` bytes, as it does under memory pressure.
        BUDGET_CHANGED = 17 "budget-changed",
        /// The host began to build ahead in bulk.
        PREWARM_STARTED = 18 "prewarm-started",
        /// The prewarm finished or was cancelled.
        PREWARM_ENDED = 19 "prewarm-ended",
        /// [`View::packs`](super::View::packs) changed. The first one says that the folder has been read.
        PACKS_CHANGED = 20 "packs-changed",
        /// The session is about to end.
        ENDING = 21 "ending",
    }
}

/// Where an entry is, as bits.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct EntryFlags(pub u32);

impl EntryFlags {
    /// In memory.
    pub const RESIDENT: Self = Self(1);
    /// On disk, so that evicting it costs a reload and not a build.
    pub const STORED: Self = Self(1 << 1);
    /// Waiting for its write.
    pub const QUEUED: Self = Self(1 << 2);
    /// Of a kind that is never stored.
    pub const TRANSIENT: Self = Self(1 << 3);
    /// Used at least once in this session.
    pub const USED: Self = Self(1 << 4);
    /// Announced by a registration in this session.
    pub const REGISTERED: Self = Self(1 << 5);
    /// To be evicted as soon as that is safe.
    pub const RELEASED: Self = Self(1 << 6);
}

/// The ledger's row for an entry, as it was just after an event.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Entry {
    /// The same in every session.
    pub id: u64,
    /// The same for all entries of one shader, in every session.
    pub group: u64,
    /// Size in memory, or 0 while nobody knows.
    pub bytes: u64,
    /// Size on disk, or 0.
    pub stored_bytes: u64,
    /// What building it cost, or 0 while nobody knows.
    pub build_us: u32,
    /// Counts up from 0 within a session, so it can index an array. Advice names entries by it.
    pub index: u32,
    /// See [`View::kind`](super::View::kind).
    pub kind: u32,
    /// See [`is`](Self::is).
    pub flags: EntryFlags,
}

impl Entry {
    /// The entry of an event that concerns none.
    pub const NONE: Entry = Entry {
        id: 0,
        group: 0,
        bytes: 0,
        stored_bytes: 0,
        build_us: 0,
        index: u32::MAX,
        kind: u32::MAX,
        flags: EntryFlags(0),
    };

    /// Whether `flag` is set.
    #[inline]
    pub fn is(&self, flag: EntryFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }
}

/// Something that happened in the cache.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Event {
    /// Microseconds since the session began. Never decreases.
    pub time_us: u64,
    /// What happened.
    pub kind: EventKind,
    /// Depends on the kind.
    pub detail: u32,
    /// Depends on the kind.
    pub value: u64,
    /// The entry concerned, or [`Entry::NONE`].
    pub entry: Entry,
}

/// The events that a policy wants. It is sent no others, and one that wants none costs nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Interest {
    wanted: u64,
    urgent: u64,
}

impl Interest {
    /// No events.
    pub const NONE: Interest = Interest { wanted: 0, urgent: 0 };

    /// Adds events that can wait for the end of their batch.
    #[must_use]
    pub fn batched(mut self, kinds: &[EventKind]) -> Self {
        self.wanted |= kinds.iter().fold(0, |bits, &kind| bits | bit(kind));
        self
    }

    /// Adds events that end a batch, so that advice on them takes effect before the cache goes on. Questions must be
    /// among these to be answered in time. Each costs a switch of threads, except that hits are gathered first.
    #[must_use]
    pub fn at_once(mut self, kinds: &[EventKind]) -> Self {
        self.urgent |= Self::NONE.batched(kinds).wanted;
        self.batched(kinds)
    }

    /// Whether events of this kind are delivered.
    #[inline]
    pub fn wants(self, kind: EventKind) -> bool {
        self.wanted & bit(kind) != 0
    }

    /// Whether an event of this kind ends a batch.
    #[inline]
    pub fn is_urgent(self, kind: EventKind) -> bool {
        self.urgent & bit(kind) != 0
    }
}

#[inline]
fn bit(kind: EventKind) -> u64 {
    1u64.checked_shl(kind.0).unwrap_or(0)
}
