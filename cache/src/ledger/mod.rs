//! The books: which entries exist, where each is, and what that adds up to. There are no bytes, threads or clock here,
//! so the live cache and its models keep the same books, and `decide` makes the same choices on them.

pub(crate) mod decide;
mod mailbox;
pub(crate) mod upkeep;

use hotshade_plugin_api::policy::{Entry, EntryFlags, Event, EventKind, Interest, Memory, Recency, Slot, When};

pub(crate) use self::mailbox::{Batch, Mailbox, catch_panic};
use crate::counters::{Counters, KindCounters, Miss};

/// The bits of [`Row::flags`]. The low seven are the ones that policies see.
pub(crate) mod flag {
    use hotshade_plugin_api::policy::EntryFlags;

    pub const RESIDENT: u16 = EntryFlags::RESIDENT.0 as u16;
    pub const STORED: u16 = EntryFlags::STORED.0 as u16;
    pub const QUEUED: u16 = EntryFlags::QUEUED.0 as u16;
    pub const TRANSIENT: u16 = EntryFlags::TRANSIENT.0 as u16;
    pub const USED: u16 = EntryFlags::USED.0 as u16;
    pub const REGISTERED: u16 = EntryFlags::REGISTERED.0 as u16;
    pub const RELEASED: u16 = EntryFlags::RELEASED.0 as u16;
    /// Being prefetched. Only models keep it.
    pub const FETCHING: u16 = 1 << 7;
    /// Its queued write holds bytes of its own, beside the resident object.
    pub const COPIED: u16 = 1 << 8;
    /// Registered, used or loaded since it was written, and since the store last asked.
    pub const TOUCHED: u16 = 1 << 9;
    /// It was on disk when the session first met it.
    pub const INHERITED: u16 = 1 << 10;
    /// Its size in memory has been seen, and is not a guess.
    pub const SIZED: u16 = 1 << 11;
    /// The `prepare` policy's answer.
    pub const BACKGROUND: u16 = 1 << 12;
    pub const ON_USE: u16 = 1 << 13;
    /// It has been resident.
    pub const ADMITTED: u16 = 1 << 14;
    /// A lookup has missed it, and been counted.
    pub const MISSED: u16 = 1 << 15;
}

/// Kept small: it is a sixth of what an entry costs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub id: u64,
    pub group: u64,
    pub bytes: u32,
    pub stored_bytes: u32,
    pub build_us: u32,
    pub flags: u16,
    pub kind: u8,
    /// Why it would miss, if that is known.
    pub lost: Option<Miss>,
}

impl Row {
    #[inline]
    pub fn is(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }

    pub fn set(&mut self, flags: u16, on: bool) {
        self.flags = if on { self.flags | flags } else { self.flags & !flags };
    }

    pub fn when(&self) -> When {
        match (self.is(flag::ON_USE), self.is(flag::BACKGROUND)) {
            (true, _) => When::ON_USE,
            (_, true) => When::BACKGROUND,
            _ => When::NOW,
        }
    }
}

pub(crate) fn saturate(value: u64) -> u32 {
    u32::try_from(value).unwrap_or(u32::MAX)
}

pub(crate) struct Ledger {
    pub rows: Vec<Row>,
    /// Resident entries, less those found pinned when they were to go.
    pub order: Recency,
    pub budget: u64,
    /// What insertions that are waiting for advice are about to add.
    pub incoming: u64,
    pub counters: Counters,
    pub now_us: u64,
    pub mailboxes: [Mailbox; 3],
    /// A bit for each kind that the residency policy wants mapped.
    pub mapped_kinds: u64,
    /// The names of the kinds, as a policy's view takes them.
    kind_names: String,
    /// Set while advice is being followed, when no event may end a batch.
    quiet: bool,
}

impl Ledger {
    pub fn new(budget: u64) -> Ledger {
        Ledger {
            rows: Vec::new(),
            order: Recency::default(),
            budget,
            incoming: 0,
            counters: Counters::default(),
            now_us: 0,
            mailboxes: Default::default(),
            mapped_kinds: 0,
            kind_names: String::new(),
            quiet: false,
        }
    }

    pub fn add_kind(&mut self, name: &str) {
        self.kind_names.extend([name, " "]);
        self.counters.kinds.push(KindCounters { name: name.to_owned(), ..KindCounters::default() });
    }

    #[inline]
    pub fn row(&mut self, index: u32) -> &mut Row {
        &mut self.rows[index as usize]
    }

    /// The row as a policy sees it, or `Entry::NONE`.
    #[inline]
    pub fn entry(&self, index: u32) -> Entry {
        self.rows.get(index as usize).map_or(Entry::NONE, |row| Entry {
            id: row.id,
            group: row.group,
            bytes: row.bytes.into(),
            stored_bytes: row.stored_bytes.into(),
            build_us: row.build_us,
            index,
            kind: row.kind.into(),
            flags: EntryFlags(u32::from(row.flags & (flag::FETCHING - 1))),
        })
    }

    pub fn memory(&self) -> Memory {
        Memory { budget: self.budget, resident: self.counters.resident_bytes, queued: self.counters.queued_bytes }
    }

    /// By how much `more` bytes would exceed the budget.
    #[inline]
    pub fn excess(&self, more: u64) -> u64 {
        self.counters.resident_bytes.saturating_add(more).saturating_sub(self.budget)
    }

    /// Tells the policies that want to know.
    #[inline]
    pub fn emit(&mut self, kind: EventKind, index: u32, value: u64) {
        for slot in 0..self.mailboxes.len() {
            if self.mailboxes[slot].interest.wants(kind) {
                let event = Event { time_us: self.now_us, kind, detail: 0, value, entry: self.entry(index) };
                self.mailboxes[slot].post(event, self.quiet);
            }
        }
    }

    /// Tells all policies of something that concerns no entry.
    pub fn announce(&mut self, kind: EventKind, value: u64) {
        self.emit(kind, Entry::NONE.index, value);
    }

    /// Tells one policy, if it wants to know.
    pub fn tell(&mut self, slot: Slot, kind: EventKind, entry: Entry, detail: u32, value: u64) {
        let mailbox = &mut self.mailboxes[slot.0 as usize];
        if mailbox.interest.wants(kind) {
            mailbox.post(Event { time_us: self.now_us, kind, detail, value, entry }, self.quiet);
        }
    }

    /// Opens a slot's mailbox for a new policy, and tells it of every entry so far. A new session has met none.
    pub fn prime(&mut self, slot: Slot, interest: Interest, new_session: bool) {
        self.mailboxes[slot.0 as usize] = Mailbox::new(interest);
        if !new_session && interest.wants(EventKind::PRESENT) {
            let unordered = (0..self.rows.len() as u32).filter(|&index| !self.order.contains(index));
            for index in unordered.chain(self.order.coldest_first()).collect::<Vec<_>>() {
                self.tell(slot, EventKind::PRESENT, self.entry(index), 0, 0);
            }
        }
        self.tell(slot, EventKind::STARTED, Entry::NONE, 0, new_session.into());
    }

    pub fn next_wake_us(&self) -> Option<u64> {
        self.mailboxes.iter().filter_map(|mailbox| mailbox.wake_at_us).min()
    }

    /// Closes a slot's mailbox, and takes back its policy's standing advice.
    pub fn vacate(&mut self, slot: Slot) {
        self.mailboxes[slot.0 as usize] = Mailbox::default();
        if slot == Slot::RESIDENCY {
            self.mapped_kinds = 0;
        }
    }

    /// Moves a slot's events into `batch`, whose buffers are used again.
    pub fn take_batch(&mut self, slot: Slot, batch: &mut Batch) {
        self.mailboxes[slot.0 as usize].take(&mut batch.events);
        (batch.now_us, batch.memory) = (self.now_us, self.memory());
        if batch.kinds.len() != self.kind_names.len() {
            batch.kinds.clone_from(&self.kind_names);
        }
    }

    /// The title needed the entry. The caller counts how that ended.
    #[inline]
    pub fn used(&mut self, index: u32, count: u32) {
        let row = self.row(index);
        row.flags |= flag::USED | flag::TOUCHED;
        if row.is(flag::RESIDENT) {
            self.order.touch(index);
        }
        self.emit(EventKind::USED, index, count.into());
    }

    /// Counts bytes that are in memory.
    #[inline]
    pub fn charge(&mut self, bytes: u64) {
        self.counters.resident_bytes += bytes;
        self.counters.peak_bytes = self.counters.peak_bytes.max(self.counters.resident_bytes);
    }

    /// The entry is now resident, and `how` is the event that says so.
    pub fn admit(&mut self, index: u32, how: EventKind, value: u64) {
        let budget = self.budget;
        let row = self.row(index);
        row.flags = row.flags & !(flag::FETCHING | flag::MISSED) | flag::RESIDENT | flag::ADMITTED;
        row.flags |= if row.is(flag::STORED) { flag::TOUCHED } else { 0 };
        // What can never fit is kept only for as long as it has to be.
        row.set(flag::RELEASED, u64::from(row.bytes) > budget);
        row.lost = None;
        let row = *row;
        self.order.touch(index);
        self.charge(row.bytes.into());
        let kind = &mut self.counters.kinds[usize::from(row.kind)];
        kind.resident_entries += 1;
        kind.resident_bytes += u64::from(row.bytes);
        if how == EventKind::BUILT {
            kind.built += 1;
        } else {
            kind.loads += 1;
            self.counters.bytes_read += u64::from(row.stored_bytes);
        }
        self.emit(how, index, value);
    }

    pub fn evicted(&mut self, index: u32) {
        let row = self.row(index);
        row.set(flag::RESIDENT | flag::RELEASED, false);
        if !row.is(flag::STORED) {
            row.lost.get_or_insert(Miss::Evicted);
        }
        let row = *row;
        self.order.remove(index);
        self.counters.evictions += 1;
        self.counters.resident_bytes -= u64::from(row.bytes);
        let kind = &mut self.counters.kinds[usize::from(row.kind)];
        kind.resident_entries -= 1;
        kind.resident_bytes -= u64::from(row.bytes);
        self.emit(EventKind::EVICTED, index, 0);
    }

    /// The entry's write is queued. With `copied`, its bytes are held beside the entry.
    pub fn queue(&mut self, index: u32, stored_bytes: u32, copied: bool) {
        let row = self.row(index);
        row.stored_bytes = stored_bytes;
        row.flags = row.flags & !(flag::STORED | flag::TOUCHED) | flag::QUEUED | if copied { flag::COPIED } else { 0 };
        self.counters.queued_bytes += u64::from(stored_bytes);
        self.charge(if copied { stored_bytes.into() } else { 0 });
    }

    /// The entry's write landed, or was given up.
    pub fn unqueue(&mut self, index: u32, landed: bool) {
        let row = *self.row(index);
        self.row(index).flags = row.flags & !(flag::QUEUED | flag::COPIED) | if landed { flag::STORED } else { 0 };
        self.counters.queued_bytes -= u64::from(row.stored_bytes);
        self.counters.resident_bytes -= if row.is(flag::COPIED) { row.stored_bytes.into() } else { 0 };
        if landed {
            self.counters.bytes_written += u64::from(row.stored_bytes);
            self.emit(EventKind::STORED, index, 0);
        }
    }

    /// The entry has no stored copy any more.
    pub fn lose(&mut self, index: u32, cause: Miss) {
        let row = self.row(index);
        row.set(flag::STORED, false);
        row.lost = Some(cause);
    }

    /// The ids touched since the last call.
    pub fn take_touched(&mut self) -> Vec<u64> {
        let take = |row: &mut Row| {
            row.set(flag::TOUCHED, false);
            row.id
        };
        self.rows.iter_mut().filter(|row| row.is(flag::TOUCHED)).map(take).collect()
    }
}

const _: () = assert!(size_of::<Row>() == 32);
