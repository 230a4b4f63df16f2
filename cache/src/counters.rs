//! What the cache has done, and why each miss missed.

use serde::Serialize;

/// Why an entry was neither in memory nor to be had from disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Miss {
    New,
    Outdated,
    Evicted,
    Damaged,
    Unreadable,
    Deleted,
    Pruned,
    Rejected,
}

/// Misses by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Misses {
    /// The cache knows of no such entry.
    pub new: u64,
    /// It is stored for another version of its kind.
    pub outdated: u64,
    /// It was evicted with no stored copy: its kind is transient, there is no folder, or it could not be written.
    pub evicted: u64,
    /// Its stored copy failed its checksum, or was cut short.
    pub damaged: u64,
    /// The system refused to read its stored copy.
    pub unreadable: u64,
    /// Its pack was deleted by something else.
    pub deleted: u64,
    /// It was dropped to keep the disk budget.
    pub pruned: u64,
    /// The host removed it, or could not decode it.
    pub rejected: u64,
}

impl Misses {
    pub(crate) fn count(&mut self, cause: Miss) {
        *match cause {
            Miss::New => &mut self.new,
            Miss::Outdated => &mut self.outdated,
            Miss::Evicted => &mut self.evicted,
            Miss::Damaged => &mut self.damaged,
            Miss::Unreadable => &mut self.unreadable,
            Miss::Deleted => &mut self.deleted,
            Miss::Pruned => &mut self.pruned,
            Miss::Rejected => &mut self.rejected,
        } += 1;
    }
}

/// The ledger's share of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KindCounters {
    /// The kind's name.
    pub name: String,
    /// Entries in memory.
    pub resident_entries: u64,
    /// Their size.
    pub resident_bytes: u64,
    /// Entries read from disk, for any reason.
    pub loads: u64,
    /// Entries built, or handed over by the host.
    pub built: u64,
}

/// Totals since the cache was opened. A use ends as a hit, a reload or a build; one that gets nothing is only a miss.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counters {
    /// Frames ended.
    pub frames: u64,
    /// Uses that found their entry in memory.
    pub hits: u64,
    /// Uses that read their entry from disk.
    pub reloads: u64,
    /// Uses that built their entry.
    pub builds: u64,
    /// Entries read from disk ahead of any use, prefetches among them.
    pub loads_ahead: u64,
    /// Builds that ran ahead of any use.
    pub builds_ahead: u64,
    /// Lookups that found nothing, whether or not a build followed.
    pub misses: Misses,
    /// Microseconds that uses spent in reloads and builds.
    pub stall_us: u64,
    /// Entries that left memory.
    pub evictions: u64,
    /// Entries in memory, queued writes and prefetches in flight.
    pub resident_bytes: u64,
    /// The most that `resident_bytes` has been.
    pub peak_bytes: u64,
    /// The part of `resident_bytes` that is beyond the budget, because it is pinned or has yet to be written.
    pub over_budget_bytes: u64,
    /// Times that pins left no room within the budget for an entry, which was served all the same.
    pub overdrafts: u64,
    /// The part of `resident_bytes` that waits to be written.
    pub queued_bytes: u64,
    /// The title's events that are kept for experiments and traces. They lie outside the budget, and have their own.
    pub history_bytes: u64,
    /// Stored bytes of the entries that were loaded.
    pub bytes_read: u64,
    /// Bytes of the entries that were written.
    pub bytes_written: u64,
    /// Bytes of the packs that compaction wrote.
    pub bytes_rewritten: u64,
    /// The size of the writable folder's packs.
    pub disk_bytes: u64,
    /// Attempts to write that failed.
    pub write_failures: u64,
    /// Queued writes that were given up.
    pub writes_dropped: u64,
    /// Pieces of advice that were not followed.
    pub advice_refused: u64,
    /// Those among them that no correct policy gives.
    pub advice_invalid: u64,
    /// Times that the cache went on without a policy's answer.
    pub advice_late: u64,
    /// By kind, in the order they were defined.
    pub kinds: Vec<KindCounters>,
}
