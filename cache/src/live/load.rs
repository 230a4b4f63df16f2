//! The way of a key that is not resident: to disk with no lock held, and then into the books or into the misses.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use hotshade_plugin_api::policy::{EventKind, When};

use super::{KindInfo, Locked, Shared};
use crate::counters::Miss;
use crate::key::{Decode, Hash, Key};
use crate::ledger::decide::World;
use crate::ledger::{Row, catch_panic, flag, saturate};
use crate::memory::{Bytes, Payload, Pin};
use crate::model::Step;
use crate::store::{self, Trouble};

/// Why an entry is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The title needs it now.
    Use,
    /// The host prepares it.
    Ahead,
    /// A policy does.
    Prefetch,
}

struct Loaded {
    payload: Payload,
    bytes: u32,
    place: store::Row,
    /// When the read began and ended, on the ledger's clock.
    span_us: [u64; 2],
}

impl Shared {
    /// Finds an entry that was not resident a moment ago. With `will_build`, a miss is a use of the entry to be.
    pub fn load(&self, key: &Key, purpose: Purpose, will_build: bool) -> Option<Pin> {
        let kind = self.kind_of(key)?;
        let removals = self.removals.load(Acquire);
        let found = if kind.transient { Err(Miss::New) } else { self.store.find(key.hash, kind.tag.version) };
        // A key that is only asked about gets no row, or asking could fill memory. Every key of a transaction has one
        // before any of them is published, so this needs no lock.
        if let (Err(cause), false) = (&found, will_build)
            && self.table.find(&self.slots, key.hash).is_none()
        {
            match cause {
                Miss::New => _ = self.unknown_keys.fetch_add(1, Relaxed),
                _ => self.lock().ledger.counters.misses.count(*cause),
            }
            return None;
        }
        self.admit(key, kind, found, removals, purpose, will_build)
    }

    #[inline(never)]
    fn admit(
        &self,
        key: &Key,
        kind: &KindInfo,
        found: Result<store::Found, Miss>,
        mut removals: u64,
        purpose: Purpose,
        will_build: bool,
    ) -> Option<Pin> {
        let (is_use, read) = (purpose == Purpose::Use, found.and_then(|found| self.read(key, kind, found)));
        // Declared before the lock is taken, so that one that turns out not to be needed is dropped after.
        let (cause, mut loaded) = (read.as_ref().err().copied(), read.ok());
        // A miss goes through the lock too, so nobody sees one part of a transaction and then misses another.
        let mut locked = self.lock();
        locked.look_again();
        // What was read may be a value that the host has withdrawn since.
        let mut has_moved = false;
        while let Some(loaded) = loaded.as_ref().filter(|_| self.removals.load(Acquire) != removals) {
            removals = self.removals.load(Acquire);
            has_moved = locked.unlocked(|| self.place_of(key, kind)) != Some(loaded.place);
        }
        let known = locked.find(key);
        if let Some(pin) = known.and_then(|_| self.resident(key, is_use)) {
            return Some(pin);
        }
        let is_withdrawn = has_moved && known.is_none_or(|index| locked.ledger.row(index).lost == Some(Miss::Rejected));
        let is_withdrawn = is_withdrawn || locked.is_withdrawn(key);
        if let Some(cause) = cause.or(is_withdrawn.then_some(Miss::Rejected)) {
            locked.missed(key, kind, cause, purpose, will_build);
            return None;
        }
        let &Loaded { bytes, place, span_us: [start_us, end_us], .. } = loaded.as_ref()?;
        let took_us = end_us - start_us;
        locked.catch_up_to(end_us);
        let index = if known.is_some() { locked.intern(key, kind) } else { locked.add_entry(key, kind) }?;
        locked.ledger.row(index).bytes = bytes;
        locked.ledger.row(index).set(flag::SIZED, true);
        locked.note_stored(index, kind, &place);
        if is_use {
            locked.ledger.used(index, 1);
        }
        locked.make_room(bytes.into(), index);
        locked.note_overdraft(bytes.into());
        let index = if self.removals.load(Acquire) == removals { index } else { locked.find(key)? };
        let (how, value) =
            if purpose == Purpose::Prefetch { (EventKind::PREFETCHED, 0) } else { (EventKind::LOADED, took_us) };
        // While the lock was let go, another thread may have loaded the entry, or the host withdrawn it.
        if locked.ledger.row(index).flags & (flag::RESIDENT | flag::STORED) == flag::STORED {
            self.slots.get(index)?.fill(loaded.take()?.payload).ok()?;
            locked.ledger.admit(index, how, value);
        }
        let pin = self.slots.pin(index)?;
        if is_use {
            locked.record(Step::Stall(took_us));
            locked.record(Step::Use { index, count: 1 });
            locked.ledger.counters.reloads += 1;
            locked.ledger.counters.stall_us += took_us;
        } else {
            let is_hosts = purpose == Purpose::Ahead && !locked.ledger.row(index).is(flag::REGISTERED);
            locked.record(if is_hosts { Step::Supply(index) } else { Step::Measured(index) });
            locked.ledger.counters.loads_ahead += 1;
        }
        locked.reconsider(index);
        locked.repay_overdraft();
        locked.settle();
        Some(pin)
    }

    #[inline]
    fn read(&self, key: &Key, kind: &KindInfo, mut found: store::Found) -> Result<Loaded, Miss> {
        let start_us = self.now_us();
        let mapped = kind.mapped || self.mapped_kinds.load(Relaxed) >> key.kind & 1 != 0;
        let mut failures = 0;
        let payload = loop {
            if let Some(view) = mapped.then(|| self.store.view(&found)).flatten() {
                break Payload::Held(Box::new(view));
            }
            match self.store.read(&found) {
                Ok(bytes) => break Bytes::from(bytes).0,
                // The entry may have been merged into another pack meanwhile, or have a second copy.
                Err(cause @ (Miss::Deleted | Miss::Damaged)) if failures < 4 => {
                    found = self.store.find(key.hash, kind.tag.version).map_err(|_| cause)?;
                    failures += 1;
                }
                Err(cause) => return Err(cause),
            }
        };
        // Stored bytes are outside input to a decoder, and this may be a thread of the cache's.
        let decode = |decode: &Decode| catch_panic(|| decode(payload.bytes())).ok().flatten();
        let (payload, bytes) = match kind.decode.as_ref().map(decode) {
            None => (payload, found.row.len),
            Some(Some(object)) => {
                let size = saturate(object.size);
                (object.into(), size)
            }
            Some(None) => {
                let name = &kind.tag.name;
                self.store.log_once(Trouble::Undecodable, format_args!("a stored {name} does not decode; rebuilding"));
                self.store.forget(key.hash);
                return Err(Miss::Rejected);
            }
        };
        Ok(Loaded { payload, bytes, place: found.row, span_us: [start_us, self.now_us()] })
    }

    /// Where the entry is stored, going by indexes alone. Those may be on disk, so the lock must not be held.
    pub(super) fn place_of(&self, key: &Key, kind: &KindInfo) -> Option<store::Row> {
        (!kind.transient).then(|| self.store.find(key.hash, kind.tag.version).ok())?.map(|found| found.row)
    }

    pub fn size(&self, key: &Key) -> Option<u64> {
        let kind = self.kind_of(key)?;
        let row = {
            let locked = self.lock();
            locked.find(key).map(|index| locked.ledger.rows[index as usize])
        };
        let bytes = match row {
            Some(row) if row.is(flag::RESIDENT) => row.bytes,
            Some(row) if row.is(flag::SIZED) => self.place_of(key, kind).and(Some(row.bytes))?,
            _ => self.place_of(key, kind)?.len,
        };
        Some(bytes.into())
    }

    pub fn register(&self, keys: &[Key]) -> Vec<When> {
        let look_up = |key| self.kind_of(key).map(|kind| (kind, self.place_of(key, kind)));
        let places: Vec<_> = keys.iter().map(look_up).collect();
        let mut locked = self.lock_now();
        let mut enter = |(key, known): (&Key, Option<(&KindInfo, Option<store::Row>)>)| {
            let (kind, place) = known?;
            let index = locked.intern(key, kind)?;
            place.inspect(|place| locked.note_stored(index, kind, place));
            Some(index)
        };
        let rows: Vec<Option<u32>> = keys.iter().zip(places).map(&mut enter).collect();
        let entries: Vec<u32> = rows.iter().flatten().copied().collect();
        for (position, &index) in entries.iter().enumerate() {
            locked.record(Step::Register { index, last: position + 1 == entries.len() });
        }
        locked.register(&entries);
        rows.iter().map(|row| row.map_or(When::NOW, |index| locked.ledger.row(index).when())).collect()
    }

    pub fn remove(&self, key: &Key) {
        if self.kind_of(key).is_none() {
            return;
        }
        let mut locked = self.lock_now();
        self.forget(key.hash);
        if let Some(index) = locked.find(key) {
            locked.withdraw_write(index);
            locked.ledger.lose(index, Miss::Rejected);
            if locked.evict(index).is_err() {
                // Its pins keep this slot, so the key moves on to a new one.
                let row = *locked.ledger.row(index);
                locked.ledger.row(index).set(flag::RELEASED, true);
                locked.add_row(key, Row { flags: row.flags & (flag::TRANSIENT | flag::REGISTERED), ..row });
            }
            locked.ledger.emit(EventKind::REMOVED, index, 0);
            locked.record(Step::Remove(index));
        }
        locked.settle();
    }

    /// Stops serving a key's stored copies. The lock is held.
    pub(super) fn forget(&self, key: Hash) {
        self.store.forget(key);
        self.removals.fetch_add(1, Release);
    }
}

impl Locked<'_> {
    /// Enters what the store's index says of an entry.
    pub(super) fn note_stored(&mut self, index: u32, kind: &KindInfo, place: &store::Row) {
        let row = self.ledger.row(index);
        if row.is(flag::QUEUED) {
            return;
        }
        if !row.is(flag::STORED) && row.build_us == 0 {
            row.set(flag::INHERITED, true);
        }
        row.set(flag::STORED, true);
        (row.stored_bytes, row.lost) = (place.stored, None);
        if !row.is(flag::SIZED | flag::RESIDENT) {
            // An object's size is not known before it is decoded, and its stored size is the best guess.
            row.bytes = place.len;
            row.set(flag::SIZED, kind.decode.is_none());
        }
    }

    fn missed(&mut self, key: &Key, kind: &KindInfo, mut cause: Miss, purpose: Purpose, will_build: bool) {
        let mut counts = purpose != Purpose::Prefetch;
        if let Some(index) = self.intern(key, kind) {
            let row = *self.ledger.row(index);
            // A lookup that fails and the build that follows it are one miss.
            counts &= !(will_build && row.is(flag::MISSED));
            self.ledger.row(index).set(flag::MISSED, counts && !will_build);
            if cause == Miss::New {
                cause = row.lost.unwrap_or(if row.is(flag::STORED) { Miss::Deleted } else { Miss::New });
            }
            self.ledger.lose(index, cause);
            if will_build && purpose == Purpose::Use {
                self.catch_up();
                self.ledger.used(index, 1);
                self.settle();
            }
        }
        if counts {
            self.ledger.counters.misses.count(cause);
        }
    }
}
