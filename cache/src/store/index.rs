//! The indexes of all packs behind one hash table, so that a hit asks one pack and a miss none.
//!
//! The table holds every copy of a key, and a lookup picks the newest. So a pack comes and goes without any other
//! being looked at.

use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::FxHashSet;

use super::format::{Contents, MAX_ROWS, Row};
use super::name::{PackName, Stage};
use super::pack::Pack;
use crate::counters::Miss;
use crate::key::Hash;

/// A pack, and what is known of it.
pub(super) struct Listing {
    pub pack: Arc<Pack>,
    pub contents: Contents,
    /// The length of the file when it was last looked at.
    pub bytes: u64,
    /// How far an open pack has been walked. `None` for one that this store is writing, and for a sealed one.
    pub scanned: Option<u64>,
    /// Something in it has failed a check, so it is due for a rewrite.
    pub damaged: bool,
    /// The rows come from the pack's index, or from writing it, and not from a walk.
    pub counted: bool,
}

impl Listing {
    pub fn new(pack: Arc<Pack>) -> Listing {
        Listing { pack, contents: Contents::default(), bytes: 0, scanned: None, damaged: false, counted: true }
    }
}

/// Copies of a key that are not to be served.
#[derive(Clone, Copy)]
pub(super) struct Ban {
    pub key: Hash,
    /// One copy's layer, pack and offset. With none, it is every copy so far.
    pub damaged_copy: Option<(usize, PackName, u32)>,
}

impl Ban {
    pub fn covers(&self, pack: &Pack, row: &Row) -> bool {
        self.key == row.key && self.damaged_copy.is_none_or(|copy| copy == (pack.layer, pack.name, row.offset))
    }
}

/// The number of a listing and of a row in it.
type Place = u32;

#[derive(Default)]
pub(super) struct Index {
    listings: Vec<Option<Listing>>,
    table: HashTable<Place>,
    /// Counts changes to the set of packs, and to their damage.
    pub revision: u64,
    /// While packs remain to be listed: what is to be applied to them.
    pub bans: Vec<Ban>,
    /// Keys that have been withdrawn and not written since. Another process may move their copies into new packs.
    pub withdrawn: FxHashSet<Hash>,
}

fn resolve(listings: &[Option<Listing>], place: Place) -> Option<(&Listing, &Row)> {
    let listing = listings[place as usize / MAX_ROWS].as_ref()?;
    Some((listing, &listing.contents.rows[place as usize % MAX_ROWS]))
}

/// The copy with the greatest is the newest.
fn age((listing, row): (&Listing, &Row)) -> impl Ord + use<> {
    (listing.pack.rank(), row.offset)
}

impl Index {
    /// Every copy of every key with this id.
    #[inline]
    pub fn copies(&self, id: u64) -> impl Iterator<Item = (&Listing, &Row)> {
        let all = self.table.iter_hash(id).filter_map(|&place| resolve(&self.listings, place));
        all.filter(move |(_, row)| row.key[0] == id)
    }

    /// The copy that is served.
    #[inline]
    pub fn find(&self, key: Hash, version: u64) -> Result<(&Listing, &Row), Miss> {
        let mut newest = Err(Miss::New);
        for copy @ (listing, row) in self.copies(key[0]).filter(|(_, row)| row.key == key) {
            if listing.contents.kind(row).version != version {
                newest = newest.or(Err(Miss::Outdated));
            } else if !newest.is_ok_and(|other| age(other) > age(copy)) {
                newest = Ok(copy);
            }
        }
        newest
    }

    pub fn is_served(&self, listing: &Listing, row: &Row) -> bool {
        self.find(row.key, listing.contents.kind(row).version).is_ok_and(|(_, newest)| std::ptr::eq(newest, row))
    }

    /// Whether a merge has to keep the row. A newer copy in another pack that is open may never reach the disk.
    pub fn is_live(&self, listing: &Listing, row: &Row) -> bool {
        let supersedes = |copy @ (other, newer): (&Listing, &Row)| {
            let is_same =
                newer.key == row.key && other.contents.kind(newer).version == listing.contents.kind(row).version;
            let is_safe = other.pack.name.stage == Stage::Sealed || std::ptr::eq(other, listing);
            is_same && is_safe && age(copy) > age((listing, row))
        };
        !row.dead && !self.copies(row.key[0]).any(supersedes)
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.listings.iter().flatten()
    }

    pub fn listing(&self, layer: usize, name: PackName) -> Option<&Listing> {
        self.listings[self.number(layer, name)?].as_ref()
    }

    pub fn listing_mut(&mut self, layer: usize, name: PackName) -> Option<&mut Listing> {
        let number = self.number(layer, name)?;
        self.listings[number].as_mut()
    }

    pub fn add(&mut self, listing: Listing) {
        let number = self.listings.iter().position(Option::is_none).unwrap_or(self.listings.len());
        if number >= Place::MAX as usize / MAX_ROWS {
            return;
        }
        if number == self.listings.len() {
            self.listings.push(None);
        }
        self.listings[number] = Some(listing);
        self.enter(number, 0);
        self.revision += 1;
    }

    /// Adds the rows that an open pack has gained. False if the pack is no longer listed.
    pub fn extend(&mut self, layer: usize, name: PackName, more: &Contents, rows: &[Row], bytes: u64) -> bool {
        let Some(number) = self.number(layer, name) else { return false };
        let Some(listing) = &mut self.listings[number] else { return false };
        let first = listing.contents.rows.len();
        rows.iter().take(MAX_ROWS - first).for_each(|row| listing.contents.push(more.kind(row), *row));
        listing.bytes = bytes;
        self.enter(number, first);
        true
    }

    /// The caller drops the result once it has let go of the lock, since closing a deleted file can take long.
    pub fn remove(&mut self, layer: usize, name: PackName) -> Option<Listing> {
        let number = self.number(layer, name)?;
        let listing = self.listings[number].take()?;
        for (position, row) in listing.contents.rows.iter().enumerate() {
            self.leave(row.key[0], (number * MAX_ROWS + position) as Place);
        }
        self.revision += 1;
        Some(listing)
    }

    pub fn apply(&mut self, ban: &Ban) {
        self.kill(ban.key, |listing, row| ban.covers(&listing.pack, row));
        self.withdrawn.extend(ban.damaged_copy.is_none().then_some(ban.key));
        let listing = ban.damaged_copy.and_then(|(layer, name, _)| self.listing_mut(layer, name));
        if listing.is_some_and(|listing| !std::mem::replace(&mut listing.damaged, true)) {
            self.revision += 1;
        }
    }

    /// Stops serving the copies of `key` that `which` picks.
    pub fn kill(&mut self, key: Hash, which: impl Fn(&Listing, &Row) -> bool) {
        let picked = |place: &Place| resolve(&self.listings, *place).is_some_and(|(l, r)| r.key == key && which(l, r));
        for place in self.table.iter_hash(key[0]).copied().filter(picked).collect::<Vec<_>>() {
            self.leave(key[0], place);
            if let Some(listing) = &mut self.listings[place as usize / MAX_ROWS] {
                listing.contents.rows[place as usize % MAX_ROWS].dead = true;
            }
        }
    }

    fn number(&self, layer: usize, name: PackName) -> Option<usize> {
        let is_it = |listing: &Listing| listing.pack.layer == layer && listing.pack.name == name;
        self.listings.iter().rposition(|listing| listing.as_ref().is_some_and(is_it))
    }

    fn enter(&mut self, number: usize, first: usize) {
        let Index { listings, table, .. } = self;
        let hash = |&place: &Place| resolve(listings, place).map_or(0, |(_, row)| row.key[0]);
        let rows = listings[number].iter().flat_map(|listing| listing.contents.rows.iter().enumerate().skip(first));
        for (position, row) in rows.filter(|(_, row)| !row.dead) {
            table.insert_unique(row.key[0], (number * MAX_ROWS + position) as Place, hash);
        }
    }

    fn leave(&mut self, id: u64, place: Place) {
        if let Ok(entry) = self.table.find_entry(id, |&other| other == place) {
            entry.remove();
        }
    }
}
