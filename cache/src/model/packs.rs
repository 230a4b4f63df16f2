//! The folder of a replay: which pack holds each entry, and what merging them copies.
//!
//! Entries that a `warm` session finds on disk are in no pack here, since the trace does not say how they got there.

use hotshade_plugin_api::policy::{AdviceItem, AdviceKind, Pack, PackFlags, Refusal};

use crate::counters::{Counters, Miss};
use crate::ledger::upkeep::{is_wasteful, small_packs_to_merge};
use crate::ledger::{Ledger, Row, flag};
use crate::store::{MAX_PACK_BYTES, MAX_ROWS};

const NOWHERE: u64 = 0;

#[derive(Default)]
pub(crate) struct Packs {
    pub entries_rewritten: u64,
    /// Whether policies have yet to hear of a change.
    pub changed: bool,
    /// Oldest first, and so in order of id.
    packs: Vec<Pack>,
    /// For each pack, the entries that were written to it.
    members: Vec<Vec<u32>>,
    /// For each entry, the id of the pack with its live copy.
    homes: Vec<u64>,
    /// For each entry, the seconds of play since it was written, registered or used, up to this session's start.
    idle_s: Vec<u64>,
    /// The pack that the session is writing.
    open: Option<u64>,
    /// The merge that the advice being followed has begun to name.
    naming: Vec<u64>,
    last_id: u64,
}

impl Packs {
    pub fn view(&self) -> &[Pack] {
        &self.packs
    }

    fn find(&self, id: u64) -> Option<usize> {
        self.packs.binary_search_by_key(&id, |pack| pack.id).ok()
    }

    /// Stores an entry in the session's pack.
    pub fn write(&mut self, index: u32, row: &Row) {
        self.open = self.append(self.open, index, row);
        self.idle_s.resize(self.homes.len(), 0);
        self.idle_s[index as usize] = 0;
    }

    /// Returns the pack to go on with, unless this entry has filled it.
    fn append(&mut self, id: Option<u64>, index: u32, row: &Row) -> Option<u64> {
        let at = id.and_then(|id| self.find(id)).unwrap_or_else(|| {
            self.last_id += 1;
            let (id, capacity) = (self.last_id, MAX_ROWS as u32);
            self.packs.push(Pack { id, capacity, flags: PackFlags::BUSY, ..Pack::default() });
            self.members.push(Vec::new());
            self.packs.len() - 1
        });
        let (pack, bytes) = (&mut self.packs[at], u64::from(row.stored_bytes));
        (pack.entries, pack.live_entries) = (pack.entries + 1, pack.live_entries + 1);
        (pack.bytes, pack.live_bytes) = (pack.bytes + bytes, pack.live_bytes + bytes);
        self.members[at].push(index);
        self.homes.resize(self.homes.len().max(index as usize + 1), NOWHERE);
        self.homes[index as usize] = pack.id;
        if pack.entries == pack.capacity || pack.bytes >= MAX_PACK_BYTES {
            (pack.flags, self.changed) = (PackFlags::FULL, true);
            return None;
        }
        Some(pack.id)
    }

    /// Ends the session's pack. The next write begins another.
    pub fn seal(&mut self) {
        let open = self.open.take();
        self.close(open);
    }

    fn close(&mut self, id: Option<u64>) {
        if let Some(at) = id.and_then(|id| self.find(id)) {
            let is_full = self.packs[at].bytes >= MAX_PACK_BYTES / 8 * 7;
            (self.packs[at].flags, self.changed) = (if is_full { PackFlags::FULL } else { PackFlags(0) }, true);
        }
    }

    /// The entry's stored copy is dead. False if it was in no pack; otherwise it takes room until that is merged.
    pub fn kill(&mut self, index: u32, row: &Row) -> bool {
        let home = self.homes.get_mut(index as usize).map(std::mem::take);
        let Some(at) = home.and_then(|id| self.find(id)) else { return false };
        self.packs[at].live_entries -= 1;
        self.packs[at].live_bytes -= u64::from(row.stored_bytes);
        true
    }

    /// A session of this length has ended. A trace does not say how long the breaks between sessions were.
    pub fn age(&mut self, seconds: u64, rows: &[Row]) {
        for (idle_s, row) in self.idle_s.iter_mut().zip(rows) {
            *idle_s = if row.is(flag::TOUCHED) { 0 } else { *idle_s + seconds };
        }
        for (pack, members) in self.packs.iter_mut().zip(&self.members) {
            pack.age_s += seconds;
            pack.idle_s = members.iter().map(|&index| self.idle_s[index as usize]).min().unwrap_or(pack.age_s);
        }
    }

    pub fn drop_unused(&mut self, idle_s: u64, ledger: &mut Ledger) {
        let mut thinned = Vec::new();
        for at in 0..self.packs.len() {
            let pack = self.packs[at];
            let is_unused = |&index: &u32| {
                let at = index as usize;
                self.homes[at] == pack.id && self.idle_s[at] > idle_s && !ledger.rows[at].is(flag::TOUCHED)
            };
            let unused: Vec<u32> = self.members[at].iter().copied().filter(is_unused).collect();
            let bytes: u64 = unused.iter().map(|&index| u64::from(ledger.rows[index as usize].stored_bytes)).sum();
            if bytes > pack.live_bytes / 2 && !pack.is(PackFlags::BUSY) {
                for index in unused {
                    self.kill(index, &ledger.rows[index as usize]);
                    ledger.lose(index, Miss::Pruned);
                }
                thinned.push(pack.id);
            }
        }
        self.merge(&thinned, &ledger.rows, &mut ledger.counters);
    }

    pub fn tend(&mut self, item: AdviceItem, rows: &[Row], counters: &mut Counters) -> Result<(), Refusal> {
        let is_free = |pack: &Pack| !pack.is(PackFlags::BUSY) && !self.naming.contains(&pack.id);
        let pack = self.find(item.target).map(|at| self.packs[at]).filter(is_free).ok_or(Refusal::BUSY);
        if item.kind == AdviceKind::DROP_PACK && pack?.live_entries > 0 {
            return Err(Refusal::LIVE);
        }
        self.naming.extend(pack.map(|pack| pack.id));
        if item.value == 0 {
            let ids = std::mem::take(&mut self.naming);
            self.merge(&ids, rows, counters);
        }
        pack.map(drop)
    }

    /// Makes the merges that the live cache makes whatever its policy says.
    pub fn tidy(&mut self, has_policy: bool, rows: &[Row], counters: &mut Counters) {
        let wasteful = self.packs.iter().filter(|pack| is_wasteful(pack, 0)).map(|pack| vec![pack.id]);
        let merges: Vec<_> = small_packs_to_merge(self.packs.iter(), has_policy).into_iter().chain(wasteful).collect();
        merges.iter().for_each(|ids| self.merge(ids, rows, counters));
    }

    fn merge(&mut self, ids: &[u64], rows: &[Row], counters: &mut Counters) {
        let mut output = None;
        for &id in ids {
            let Some(at) = self.find(id) else { continue };
            counters.disk_bytes -= self.packs.remove(at).bytes;
            self.changed = true;
            for index in self.members.remove(at) {
                if self.homes[index as usize] == id {
                    let row = &rows[index as usize];
                    output = self.append(output, index, row);
                    self.entries_rewritten += 1;
                    counters.bytes_rewritten += u64::from(row.stored_bytes);
                    counters.disk_bytes += u64::from(row.stored_bytes);
                }
            }
        }
        self.close(output);
    }
}
