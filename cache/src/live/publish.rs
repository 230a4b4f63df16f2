//! The one short step in which what was built privately becomes everyone's.

use std::sync::atomic::Ordering::Acquire;

use hotshade_plugin_api::policy::EventKind;

use super::{Locked, Purpose, Shared};
use crate::counters::Miss;
use crate::key::Key;
use crate::ledger::decide::World;
use crate::ledger::{flag, saturate};
use crate::memory::{Payload, Pin};
use crate::model::Step;
use crate::store::{self, Trouble};

/// One entry of a transaction.
pub(crate) struct Item {
    pub key: Key,
    /// Taken when it is published. Whatever is left over is dropped after the lock is released.
    pub payload: Option<Payload>,
    pub bytes: u64,
    /// What to store for an object.
    pub encoded: Option<Vec<u8>>,
}

impl Item {
    /// The length of what would be stored, if anything would.
    fn stored_len(&self) -> Option<u64> {
        match &self.payload {
            Some(Payload::Object(_)) => self.encoded.as_ref().map(|encoded| encoded.len() as u64),
            _ => Some(self.bytes),
        }
    }
}

impl Locked<'_> {
    /// Gives each item its row. Returns the first that is not resident, and the room that all such need.
    fn room_for(&mut self, items: &[Item], places: &[Option<store::Row>]) -> Option<(u32, u64)> {
        let (shared, budget) = (self.shared, self.ledger.budget);
        let (mut first, mut room) = (None, 0u64);
        for (item, place) in items.iter().zip(places) {
            let Some(index) = shared.kind_of(&item.key).and_then(|kind| self.intern(&item.key, kind)) else { continue };
            let row = self.ledger.row(index);
            if row.is(flag::RESIDENT) {
                continue;
            }
            row.bytes = saturate(item.bytes);
            first.get_or_insert(index);
            // What can never fit does not stay, so nothing is given up for it.
            if item.bytes <= budget {
                let is_written = shared.store.folder().is_some() && place.is_none() && !row.is(flag::TRANSIENT);
                let copy = item.encoded.as_ref().filter(|_| is_written).map_or(0, |copy| copy.len() as u64);
                room = budget.min(room.saturating_add(item.bytes).saturating_add(copy));
            }
        }
        first.map(|index| (index, room))
    }
}

impl Shared {
    /// Publishes all items at once. A key that is resident keeps its value. `wanted` is the key that they were built
    /// for, if any, and is returned pinned.
    pub fn publish(&self, mut items: Vec<Item>, build_us: u64, wanted: Option<(&Key, Purpose)>) -> Option<Pin> {
        let mut removals = self.removals.load(Acquire);
        let look_up = |items: &[Item]| -> Vec<_> {
            items.iter().map(|item| self.place_of(&item.key, self.kind_of(&item.key)?)).collect()
        };
        let mut places = look_up(&items);
        let mut locked = self.lock_now();
        locked.look_again();
        let stores = self.store.folder().is_some();
        let mut needed = locked.room_for(&items, &places);
        while let Some((index, room)) = needed {
            locked.make_room(room, index);
            let has_moved = self.removals.load(Acquire) != removals;
            if has_moved {
                removals = self.removals.load(Acquire);
                places = locked.unlocked(|| look_up(&items));
            }
            // Making room may have evicted an entry of this very transaction, which then needs room too.
            if has_moved || items.len() > 1 {
                needed = locked.room_for(&items, &places);
            }
            if !has_moved && needed.is_none_or(|(_, more)| more <= room) {
                locked.note_overdraft(needed.map_or(0, |(_, room)| room));
                break;
            }
        }

        let mut published = Vec::with_capacity(items.len());
        for (item, place) in items.iter_mut().zip(&places) {
            let (Some(kind), Some(index)) = (self.kind_of(&item.key), locked.find(&item.key)) else { continue };
            let row = *locked.ledger.row(index);
            if wanted.is_some_and(|(key, purpose)| *key == item.key && purpose == Purpose::Use) {
                locked.record(Step::Stall(build_us));
                locked.record(Step::Use { index, count: 1 });
            } else if wanted.is_none() || !row.is(flag::REGISTERED) {
                locked.record(Step::Supply(index));
            }
            if row.is(flag::RESIDENT) {
                continue;
            }
            let stored_len = item.stored_len().filter(|_| stores && !kind.transient && !locked.closing);
            let Some(payload) = item.payload.take() else { continue };
            if self.slots.get(index)?.fill(payload).map_err(|payload| item.payload = Some(payload)).is_err() {
                continue;
            }
            // A copy that could not be read, or that the host has withdrawn, does not spare the write.
            match (place.filter(|_| row.lost != Some(Miss::Unreadable) && !locked.is_withdrawn(&item.key)), stored_len)
            {
                (Some(place), _) => locked.note_stored(index, kind, &place),
                (None, Some(len)) if len <= self.store.max_entry() => {
                    locked.queue_write(index, len, item.encoded.take())
                }
                (None, len) => {
                    locked.ledger.row(index).set(flag::STORED, false);
                    if let Some(len) = len {
                        let name = &kind.tag.name;
                        let log =
                            || format!("a {name} of {len} bytes is too large to store, and is kept in memory only");
                        locked.errands.warnings.push((Trouble::Oversized, log()));
                    }
                }
            }
            let row = locked.ledger.row(index);
            (row.bytes, row.build_us) = (saturate(item.bytes), saturate(build_us).max(1));
            row.set(flag::SIZED, true);
            locked.ledger.admit(index, EventKind::BUILT, 0);
            locked.record(Step::Measured(index));
            published.push(index);
        }

        let pin = wanted.and_then(|(key, _)| self.resident(key, false));
        match wanted.filter(|_| pin.is_some()) {
            Some((_, Purpose::Use)) => {
                locked.ledger.counters.builds += 1;
                locked.ledger.counters.stall_us += build_us;
            }
            Some(_) => locked.ledger.counters.builds_ahead += 1,
            None => {}
        }
        published.into_iter().for_each(|index| locked.reconsider(index));
        locked.repay_overdraft();
        locked.settle();
        // A transaction larger than the whole budget gives way as soon as it can.
        if needed.is_some_and(|(_, room)| room == locked.ledger.budget) {
            locked.make_room(0, u32::MAX);
        }
        pin
    }
}
