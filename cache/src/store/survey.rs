//! Takes stock of the writable folder: what is live, what is stale, and what has gone cold.

use std::io;

use hotshade_plugin_api::policy::{self, PackFlags};

use super::Store;
use super::format::{KindTag, MAX_ROWS, Row};
use super::index::{Index, Listing};
use super::name::{PackName, Stage, now_ms};
use crate::codec::{Codec, Encoding};

const USAGE_NOTE: &str = "usage";
/// What an entry adds to the usage note.
pub(super) const USAGE_ROW: usize = 16;

/// When each stored entry was last written, registered or used: ids and milliseconds since 1970, sorted.
#[derive(Default)]
pub(crate) struct Usage(Vec<[u64; 2]>);

impl Usage {
    /// An entry that it lacks counts as in use.
    pub fn of(&self, row: &Row) -> u64 {
        self.0.binary_search_by_key(&row.key[0], |pair| pair[0]).map_or(u64::MAX, |at| self.0[at][1])
    }
}

pub(crate) struct PackSurvey {
    pub name: PackName,
    pub summary: policy::Pack,
    pub damaged: bool,
    /// Live, not compressed yet, and last used before the time that was asked about.
    pub cold_bytes: u64,
}

/// A live entry of a pack.
pub(crate) struct Live<'a> {
    pub row: &'a Row,
    pub kind: &'a KindTag,
    listing: &'a Listing,
    index: &'a Index,
}

impl Live<'_> {
    /// If not, an open pack has a newer copy.
    pub fn is_served(&self) -> bool {
        self.index.is_served(self.listing, self.row)
    }

    pub fn is_compressible(&self) -> bool {
        self.row.encoding == Encoding::Plain && self.kind.codec != Codec::None
    }
}

impl Store {
    /// The saved usage, with `touched` ids as used now. Writing an entry counts as a use when its pack was started.
    pub fn usage(&self, mut touched: Vec<u64>) -> Usage {
        let note = self.note(USAGE_NOTE);
        let saved = note.as_chunks::<8>().0.as_chunks::<2>().0;
        let mut pairs = Vec::with_capacity(self.size().0 as usize);
        for name in self.writable_packs() {
            let first = pairs.len();
            if let Some(listing) = self.index.read().listing(0, name) {
                pairs.extend(listing.contents.rows.iter().map(|row| [row.key[0], name.started_ms()]));
            }
            for [id, time] in &mut pairs[first..] {
                if let Ok(at) = saved.binary_search_by_key(id, |pair| u64::from_le_bytes(pair[0])) {
                    // A merged pack bears the time of its newest input, which says nothing of this entry.
                    *time = u64::from_le_bytes(saved[at][1]).max(if name.is_merged() { 0 } else { *time });
                }
            }
        }
        pairs.sort_unstable_by_key(|&[id, time]| (id, !time));
        pairs.dedup_by_key(|pair| pair[0]);
        let mut latest = now_ms();
        // Whatever the clock says, what is used now is the newest.
        pairs.iter().for_each(|pair| latest = latest.max(pair[1].saturating_add(1)));
        touched.sort_unstable();
        pairs.iter_mut().filter(|pair| touched.binary_search(&pair[0]).is_ok()).for_each(|pair| pair[1] = latest);
        Usage(pairs)
    }

    pub fn save_usage(&self, usage: &Usage) -> io::Result<()> {
        const { assert!(cfg!(target_endian = "little"), "the note is the table as it lies in memory") };
        self.set_note(USAGE_NOTE, bytemuck::cast_slice(&usage.0))
    }

    /// Oldest first.
    pub fn writable_packs(&self) -> Vec<PackName> {
        let index = self.index.read();
        let mut names: Vec<_> = index.listings().filter(|l| l.pack.layer == 0).map(|l| l.pack.name).collect();
        names.sort_unstable();
        names
    }

    /// Visits the entries of a pack that are neither outdated nor safely superseded. `visit` runs under the index's lock.
    pub fn for_live(&self, name: PackName, mut visit: impl FnMut(Live<'_>)) {
        let defined = self.kinds.lock().clone();
        let index = self.index.read();
        let Some(listing) = index.listing(0, name) else { return };
        let is_outdated = |kind: &KindTag| defined.iter().any(|d| d.name == kind.name && d.version != kind.version);
        let outdated: Vec<bool> = listing.contents.kinds.iter().map(is_outdated).collect();
        for row in &listing.contents.rows {
            if !outdated[usize::from(row.kind)] && index.is_live(listing, row) {
                visit(Live { row, kind: listing.contents.kind(row), listing, index: &index });
            }
        }
    }

    /// The writable folder's packs, oldest first.
    pub fn survey(&self, usage: &Usage, cold_before_ms: u64) -> Vec<PackSurvey> {
        let now = now_ms();
        let survey_pack = |name: PackName| {
            let (bytes, entries, damaged, counted) =
                (self.index.read().listing(0, name)).map(|l| (l.bytes, l.contents.rows.len(), l.damaged, l.counted))?;
            let flags = [
                (PackFlags::FULL, entries == MAX_ROWS || bytes >= self.pack_bytes() / 8 * 7),
                (PackFlags::BUSY, name.stage == Stage::Open),
                (PackFlags::UNCOUNTED, !counted),
            ];
            let mut summary = policy::Pack {
                id: name.id(),
                bytes,
                age_s: now.saturating_sub(name.started_ms()) / 1000,
                entries: entries as u32,
                capacity: MAX_ROWS as u32,
                flags: PackFlags(flags.iter().filter(|flag| flag.1).map(|flag| flag.0.0).sum()),
                ..policy::Pack::default()
            };
            let (mut latest, mut cold_bytes) = (None, 0);
            self.for_live(name, |live| {
                let used = usage.of(live.row);
                summary.live_entries += 1;
                summary.live_bytes += live.row.footprint();
                latest = latest.max(Some(used));
                cold_bytes += if used < cold_before_ms && live.is_compressible() { live.row.footprint() } else { 0 };
            });
            summary.idle_s = latest.map_or(summary.age_s, |latest| now.saturating_sub(latest) / 1000);
            Some(PackSurvey { name, summary, damaged, cold_bytes })
        };
        self.writable_packs().into_iter().filter_map(survey_pack).collect()
    }
}
