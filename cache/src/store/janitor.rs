//! The one party in a folder that deletes: it merges packs, prunes them to a budget, and clears up after killed runs.
//!
//! It copies bytes and never builds. A pack goes only once everything live in it is durable elsewhere.

use std::io;
use std::ops::ControlFlow;

use parking_lot::MutexGuard;
use rustc_hash::FxHashSet;

use super::disk::{Access, File};
use super::format::{self, KindTag, Row};
use super::index::Listing;
use super::name::{self, PackName, Stage};
use super::pack::Pack;
use super::pack_writer::{PackWriter, Record};
use super::survey::{USAGE_ROW, Usage};
use super::{Store, Trouble, notes, reader};
use crate::codec::{Compressor, Encoding};
use crate::key::Hash;

/// Told how many bytes are done, of how many. It may cancel.
pub(crate) type Progress<'a> = &'a mut dyn FnMut(u64, u64) -> ControlFlow<()>;

/// Entries that a merge could not read.
type Unreadable = Vec<(Hash, io::Error)>;

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

fn lack_of_room(error: io::Error, bytes: u64) -> io::Error {
    let advice = format!("{error}; rewriting a pack takes up to {bytes} bytes, which pruning can free");
    if is_full(&error) { io::Error::new(error.kind(), advice) } else { error }
}

pub(crate) struct Janitor<'a> {
    store: &'a Store,
    pub usage: Usage,
    /// The bytes of packs that merges have written.
    pub written: u64,
    /// Open packs whose writer is gone, with the locks that prove it.
    abandoned: Vec<(PackName, Box<dyn File>)>,
    /// Packs that could not be read, and may hold newer values than the index knows of.
    unread: Vec<PackName>,
    _folder_lock: Box<dyn File>,
    _turn: MutexGuard<'a, ()>,
}

/// A merge's output, which is deleted unless it is finished.
struct Output<'a> {
    store: &'a Store,
    writer: PackWriter,
}

impl Drop for Output<'_> {
    fn drop(&mut self) {
        let _ = self.store.disk.remove(&self.writer.path);
    }
}

impl Store {
    /// What the folder takes against the budget: its packs, the indexes yet to be written, and the usage note twice.
    fn charged(&self) -> u64 {
        let (rows, bytes) = self.size();
        bytes + rows * (2 * USAGE_ROW + format::ROW) as u64
    }

    /// Whether `incoming` more bytes would leave a merge too little room within the budget.
    pub fn is_crowded(&self, incoming: u64) -> bool {
        self.budget != u64::MAX && self.charged() + incoming > self.budget - 2 * self.pack_bytes()
    }

    /// What to prune to when it is crowded. Well below the budget, since a prune may rewrite every pack.
    pub fn prune_target(&self, incoming: u64) -> u64 {
        (self.budget / 4 * 3).saturating_sub(incoming + self.charged().saturating_sub(self.size().1))
    }

    /// Whether there are files that a killed run may have left, going by their names.
    pub fn has_leftovers(&self) -> bool {
        let names = self.writable().and_then(|folder| self.disk.list(folder)).unwrap_or_default();
        names.iter().filter_map(|name| PackName::parse(name)).any(|name| name.stage != Stage::Sealed)
    }

    /// Stops serving these keys from the writable folder. Returns every pack with a copy of one, superseded copies too:
    /// left on disk, those would be served again.
    fn drop_entries(&self, keys: &[Hash]) -> Vec<PackName> {
        let mut holders = FxHashSet::default();
        for &key in keys {
            let mut index = self.index.write();
            let copies = index.copies(key[0]).filter(|(listing, row)| row.key == key && listing.pack.layer == 0);
            holders.extend(copies.map(|(listing, _)| listing.pack.name));
            index.kill(key, |listing, _| listing.pack.layer == 0);
        }
        holders.into_iter().collect()
    }

    /// The largest entry worth storing.
    pub fn max_entry(&self) -> u64 {
        (self.budget / 2).min(format::MAX_ENTRY as u64)
    }
}

impl<'a> Janitor<'a> {
    /// `None` while another process has the job. `touched` gives the ids used since it was last called.
    pub fn begin(store: &'a Store, touched: impl FnOnce() -> Vec<u64>) -> io::Result<Option<Janitor<'a>>> {
        let turn = store.janitor.lock();
        let path = store.writable()?.join(name::LOCK);
        let lock = store.disk.open(&path, Access::Create).or_else(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => store.disk.open(&path, Access::Control),
            _ => Err(error),
        })?;
        if !lock.try_lock()? {
            return Ok(None);
        }
        let mut abandoned = Self::sweep(store)?;
        // Only now is it certain that the abandoned packs have stopped growing.
        store.refresh();
        // A pack whose end could not be read has entries that the index lacks, and a merge would lose them.
        abandoned.retain(|(name, file)| {
            let listed = store.index.read().listing(0, *name).map(|listing| listing.bytes);
            file.len().is_ok_and(|len| listed == Some(len))
        });
        let mut unread = store.pack_names(store.writable()?)?;
        unread.retain(|name| store.index.read().listing(0, *name).is_none());
        let usage = store.usage(touched());
        // A merge forgets when its inputs were started, so the note has to know. Without it only the order suffers.
        if let Err(error) = store.save_usage(&usage) {
            log::debug!("cannot save when entries were last used: {error}");
        }
        Ok(Some(Janitor { store, usage, written: 0, abandoned, unread, _folder_lock: lock, _turn: turn }))
    }

    /// Deletes temporary files that nobody holds and damaged notes, and finds the open packs that nobody holds.
    fn sweep(store: &Store) -> io::Result<Vec<(PackName, Box<dyn File>)>> {
        let (folder, mut abandoned) = (store.writable()?, Vec::new());
        for text in store.disk.list(folder)? {
            let path = folder.join(&text);
            if notes::is_note(&text) && matches!(store.read_note(&path), Ok(None)) {
                let _ = store.disk.remove(&path);
            }
            let Some(name) = PackName::parse(&text).filter(|name| name.stage != Stage::Sealed) else { continue };
            let Ok(file) = store.disk.open(&path, Access::Control) else { continue };
            match (file.try_lock()?, name.stage) {
                (true, Stage::Temporary) => drop(store.disk.remove(&path)),
                // Each lock takes a descriptor. The next janitor sees to the rest.
                (true, _) if abandoned.len() < 64 => abandoned.push((name, file)),
                _ => {}
            }
        }
        Ok(abandoned)
    }

    pub fn abandoned(&self) -> Vec<PackName> {
        self.abandoned.iter().map(|(name, _)| *name).collect()
    }

    /// The packs that nobody is writing, oldest first.
    pub fn idle_packs(&self) -> Vec<PackName> {
        let (mut names, abandoned) = (self.store.writable_packs(), self.abandoned());
        names.retain(|name| name.stage == Stage::Sealed || abandoned.contains(name));
        names
    }

    /// Replaces idle packs by new ones with their live entries, and compresses those last used before `cold_before_ms`.
    /// A pack with an entry that cannot be read stays, since the fault may pass. The error comes once the rest is done.
    pub fn merge(&mut self, packs: &[PackName], cold_before_ms: u64, progress: Progress<'_>) -> io::Result<()> {
        self.copy(packs, cold_before_ms, progress)?.pop().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Merges every idle pack. Without room for that, it rewrites each by itself, and the least needy first.
    pub fn compact(&mut self, cold_before_ms: u64, progress: Progress<'_>) -> io::Result<()> {
        // Sealed first, so that they can be joined with the rest. One that fails is tried again with those.
        let _ = self.merge(&self.abandoned(), cold_before_ms, progress);
        match self.merge(&self.idle_packs(), cold_before_ms, progress) {
            Err(error) if is_full(&error) => {
                let packs = self.by_live_bytes(&self.idle_packs());
                packs.iter().try_for_each(|&(bytes, name)| {
                    self.merge(&[name], cold_before_ms, progress).map_err(|error| lack_of_room(error, bytes))
                })
            }
            merged => merged,
        }
    }

    /// The packs, each with the bytes that a rewrite would keep, least first.
    fn by_live_bytes(&self, packs: &[PackName]) -> Vec<(u64, PackName)> {
        let weigh = |&name: &PackName| {
            let mut bytes = 0;
            self.store.for_live(name, |live| bytes += live.row.footprint());
            (bytes, name)
        };
        let mut packs: Vec<_> = packs.iter().map(weigh).collect();
        packs.sort_unstable();
        packs
    }

    fn bytes_of(&self, name: PackName) -> u64 {
        self.store.index.read().listing(0, name).map_or(0, |listing| listing.bytes)
    }

    /// Does a merge, and returns the entries that could not be read.
    ///
    /// An output outranks its inputs. So that it lifts no old value above a newer one, no output has inputs from both
    /// sides of a pack that is open or unread, and an open pack is rewritten by itself.
    fn copy(&mut self, packs: &[PackName], cold_before_ms: u64, progress: Progress<'_>) -> io::Result<Unreadable> {
        let (mut inputs, mut barriers) = (self.idle_packs(), self.store.writable_packs());
        inputs.retain(|name| packs.contains(name));
        barriers.retain(|name| name.stage == Stage::Open);
        barriers.extend(&self.unread);
        let (total, mut done, mut unreadable) = (inputs.iter().map(|&name| self.bytes_of(name)).sum(), 0, Vec::new());
        // Newest first, so that what those supersede is left out of the older ones.
        for run in inputs.chunk_by(|a, b| !barriers.iter().any(|barrier| (a..=b).contains(&barrier))).rev() {
            let bytes: u64 = run.iter().map(|&name| self.bytes_of(name)).sum();
            self.copy_run(run, cold_before_ms, &mut unreadable, &mut |at| progress(done + at, total))?;
            done += bytes;
        }
        let _ = (total > 0).then(|| progress(total, total));
        Ok(unreadable)
    }

    fn copy_run(
        &mut self,
        inputs: &[PackName],
        cold_before_ms: u64,
        unreadable: &mut Unreadable,
        progress: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let mut done = 0;
        // Above every input, and below every pack that was started after the newest of them.
        let sequence = inputs.last().map_or(0, |name| name.sequence.saturating_add(1));
        let (mut output, mut spent, mut compressor) = (None::<Output<'_>>, Vec::new(), Compressor::default());
        for &name in inputs {
            let Some((pack, bytes)) = self.store.index.read().listing(0, name).map(|l| (l.pack.clone(), l.bytes))
            else {
                continue;
            };
            let mut entries: Vec<(Row, KindTag, bool)> = Vec::new();
            self.store.for_live(name, |live| {
                let cold = live.is_compressible() && self.usage.of(live.row) < cold_before_ms;
                entries.push((*live.row, live.kind.clone(), cold));
            });
            entries.sort_unstable_by_key(|(row, ..)| row.offset);
            let unreadable_before = unreadable.len();
            for (mut row, kind, cold) in entries {
                if progress(done + u64::from(row.offset)).is_break() {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                let read = self.read_or_rescue(&pack, &mut row, &kind);
                let Ok(Some(mut stored)) = read.map_err(|error| unreadable.push((row.key, error))) else { continue };
                if cold && row.encoding == Encoding::Plain {
                    (row.encoding, stored) = compressor.encode(kind.codec, stored);
                    (row.stored, row.checksum) = (stored.len() as u32, format::payload_checksum(row.key, &stored));
                }
                let record = [Record { kind: &kind, row, stored: &stored }];
                if let Some(full) = output.take_if(|output| output.writer.room_for(self.store, &record) == 0) {
                    self.publish(full)?;
                    self.delete(&std::mem::take(&mut spent))?;
                }
                let output = match &mut output {
                    Some(output) => output,
                    None => output.insert(self.start_output(sequence)?),
                };
                output.writer.append(&record)?;
            }
            spent.extend((unreadable.len() == unreadable_before).then_some(name));
            done += bytes;
        }
        output.map_or(Ok(()), |last| self.publish(last))?;
        self.delete(&spent)
    }

    /// Drops dead entries, and then the stalest, until the packs take at most `target` bytes. Returns the keys of the
    /// live entries that went. Those last used before `unused_before_ms` go in any case.
    pub fn prune(&mut self, target: u64, unused_before_ms: u64, progress: Progress<'_>) -> io::Result<Vec<Hash>> {
        let (store, idle) = (self.store, self.idle_packs());
        let mut entries = Vec::new();
        // What a rewrite would free, and a generous guess at what a pack takes besides its entries.
        let (mut dead, mut remaining) = (vec![0; idle.len()], store.size().1);
        for (number, &name) in idle.iter().enumerate() {
            let mut live_bytes = 0;
            store.for_live(name, |live| {
                let footprint = live.row.footprint() + live.kind.name.len() as u64 + 8;
                entries.push((self.usage.of(live.row), number as u32, live.row.offset, live.row.key, footprint as u32));
                live_bytes += footprint;
            });
            dead[number] = self.bytes_of(name).saturating_sub(live_bytes + if live_bytes > 0 { 256 } else { 0 });
        }
        let mut rewrite = vec![false; idle.len()];
        for (number, &dead) in dead.iter().enumerate().filter(|(_, dead)| **dead > 0) {
            rewrite[number] = remaining > target;
            remaining = remaining.saturating_sub(if rewrite[number] { dead } else { 0 });
        }
        entries.sort_unstable();
        let mut pruned = Vec::new();
        for &(used, _, _, key, footprint) in &entries {
            if remaining <= target && used >= unused_before_ms {
                break;
            }
            // Less than the entry frees, so that the target is reached and not merely approached.
            remaining = remaining.saturating_sub(u64::from(footprint).saturating_sub(56));
            pruned.push(key);
        }
        drop(entries);
        let holders = store.drop_entries(&pruned);
        let chosen = idle.iter().zip(rewrite).filter(|(name, rewrite)| *rewrite || holders.contains(name));
        let chosen = chosen.map(|(name, _)| *name);
        let (empty, others): (Vec<_>, Vec<_>) = chosen.partition(|&name| !self.holds_live(name));
        // These need no room to go, which matters on a full disk.
        self.delete(&empty)?;
        match self.rewrite_pruned(&others, &mut pruned, progress) {
            Err(error) if is_full(&error) => self.prune_on_full_disk(&others, &mut pruned, progress),
            result => result,
        }?;
        Ok(pruned)
    }

    /// The limit has to hold, so what cannot be read goes too.
    fn rewrite_pruned(&mut self, packs: &[PackName], pruned: &mut Vec<Hash>, progress: Progress<'_>) -> io::Result<()> {
        for (key, _) in self.copy(packs, 0, progress)? {
            self.store.drop_entries(&[key]);
            pruned.push(key);
        }
        let mut left = self.store.writable_packs();
        left.retain(|name| packs.contains(name) && !self.holds_live(*name));
        self.delete(&left)
    }

    /// Rewrites one pack at a time, so that each makes room for the next. One that does not fit loses the staler half
    /// of its entries until it does, unless twice what it needs has been freed so: then something else takes the room.
    fn prune_on_full_disk(
        &mut self,
        packs: &[PackName],
        pruned: &mut Vec<Hash>,
        progress: Progress<'_>,
    ) -> io::Result<()> {
        let mut given_up = 0;
        for (bytes, name) in self.by_live_bytes(packs) {
            let (pack_bytes, mut freshest_first) = (self.bytes_of(name), Vec::new());
            self.store.for_live(name, |live| freshest_first.push((!self.usage.of(live.row), live.row.key)));
            freshest_first.sort_unstable();
            let whole = freshest_first.len();
            while let Err(error) = self.rewrite_pruned(&[name], pruned, progress) {
                if !is_full(&error) || freshest_first.is_empty() || given_up >= 2 * bytes {
                    return Err(error);
                }
                for (_, key) in freshest_first.split_off(freshest_first.len() / 2) {
                    self.store.drop_entries(&[key]);
                    pruned.push(key);
                }
            }
            given_up += if freshest_first.len() < whole { pack_bytes } else { 0 };
        }
        Ok(())
    }

    pub fn holds_live(&self, name: PackName) -> bool {
        let mut any = false;
        self.store.for_live(name, |_| any = true);
        any
    }

    /// The entry's stored bytes. A damaged one is left out, unless an older copy is whole and can stand in.
    fn read_or_rescue(&self, pack: &Pack, row: &mut Row, kind: &KindTag) -> io::Result<Option<Vec<u8>>> {
        let read = |pack: &Pack, row: &Row| pack.with_file(&*self.store.disk, |file| reader::read_stored(file, row));
        if let Some(stored) = read(pack, row)? {
            return Ok(Some(stored));
        }
        let (path, offset) = (pack.path.display(), row.offset);
        self.store.log_once(Trouble::Damage, format_args!("{path} is damaged at offset {offset}; dropping the entry"));
        let copies: Vec<_> = (self.store.index.read().copies(row.key[0]))
            .filter(|(listing, copy)| copy.key == row.key && listing.contents.kind(copy).version == kind.version)
            .map(|(listing, copy)| (listing.pack.clone(), *copy))
            .collect();
        let rescued = copies.iter().find_map(|(pack, copy)| Some((read(pack, copy).ok()??, *copy)));
        Ok(rescued.map(|(stored, copy)| {
            *row = copy;
            stored
        }))
    }

    fn start_output(&self, sequence: u64) -> io::Result<Output<'a>> {
        Ok(Output { store: self.store, writer: PackWriter::create(self.store, sequence, Stage::Temporary)? })
    }

    fn publish(&mut self, mut output: Output<'_>) -> io::Result<()> {
        let writer = &mut output.writer;
        writer.finish()?;
        let mut listing = Listing::new(Pack::new(writer.folder(), 0, writer.name.at(Stage::Sealed)));
        (listing.contents, listing.bytes) = (std::mem::take(&mut writer.contents), writer.len);
        listing.contents.rows.shrink_to_fit();
        let _catalog = self.store.catalog.lock();
        self.store.disk.rename(&writer.path, &listing.pack.path)?;
        self.written += writer.len;
        let mut index = self.store.index.write();
        // The host may have withdrawn an entry while it was being copied.
        for row in &mut listing.contents.rows {
            row.dead = !index.copies(row.key[0]).any(|(_, copy)| copy.key == row.key);
        }
        index.add(listing);
        Ok(())
    }

    /// Deletes packs, once whatever supersedes their entries is durable. That is in sealed packs, so only names are not.
    pub fn delete(&mut self, packs: &[PackName]) -> io::Result<()> {
        let (store, folder) = (self.store, self.store.writable()?);
        if packs.is_empty() {
            return Ok(());
        }
        store.disk.sync_folder(folder)?;
        for &name in packs {
            let catalog = store.catalog.lock();
            match store.disk.remove(&folder.join(name.to_string())) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
            let gone = store.index.write().remove(0, name);
            drop((catalog, gone));
            self.abandoned.retain(|(other, _)| *other != name);
        }
        Ok(())
    }
}

impl Janitor<'_> {
    /// Drops the entries last used before `before_ms` from each pack that they make up most of, and returns their keys.
    pub fn drop_unused(&mut self, before_ms: u64, progress: Progress<'_>) -> io::Result<Vec<Hash>> {
        let mut dropped = Vec::new();
        for name in self.idle_packs() {
            let (mut unused, mut unused_bytes, mut live_bytes) = (Vec::new(), 0, 0);
            self.store.for_live(name, |live| {
                live_bytes += live.row.footprint();
                if self.usage.of(live.row) < before_ms {
                    unused.push(live.row.key);
                    unused_bytes += live.row.footprint();
                }
            });
            if unused_bytes > live_bytes / 2 {
                dropped.append(&mut unused);
            }
        }
        let packs = self.store.drop_entries(&dropped);
        self.merge(&packs, 0, progress).map(|()| dropped)
    }
}
