//! Appends new entries to this process's open pack, and starts another when that is full, broken or gone.

use std::io;

use super::format::{self, KindTag, Row};
use super::index::Listing;
use super::name::{PackName, Stage};
use super::pack::Pack;
use super::pack_writer::{PackWriter, Record};
use super::{Store, Trouble};
use crate::key::Hash;

pub(crate) struct NewEntry<'a> {
    pub key: Hash,
    pub kind: &'a KindTag,
    pub bytes: &'a [u8],
}

pub(crate) struct Appender<'a> {
    store: &'a Store,
    pack: Option<PackWriter>,
    /// Whether the pack holds entries that are not durable yet.
    dirty: bool,
    /// Whether the pack's name is durable.
    named: bool,
    /// Why entries that had landed may not be durable, until a sync has said so.
    loss: Option<io::Error>,
}

impl<'a> Appender<'a> {
    pub fn new(store: &'a Store) -> Self {
        Appender { store, pack: None, dirty: false, named: false, loss: None }
    }

    /// When this succeeds the entries can be read. When it fails, some of them may be.
    pub fn append(&mut self, entries: &[NewEntry<'_>]) -> io::Result<()> {
        let records: Vec<_> = entries.iter().map(record).collect();
        let mut records = &records[..];
        if let Err(error) = self.check_in_place() {
            self.give_up(error);
        }
        while !records.is_empty() {
            let mut pack = match self.pack.take() {
                Some(pack) => pack,
                None => self.start_pack()?,
            };
            let (first, count) = (pack.contents.rows.len(), pack.room_for(self.store, records));
            let result = if count == 0 { Ok(()) } else { pack.append(&records[..count]) };
            let (mut index, added) = (self.store.index.write(), &pack.contents.rows[first..]);
            let listed = index.extend(0, pack.name, &pack.contents, added, pack.len);
            added.iter().filter(|_| listed).for_each(|row| _ = index.withdrawn.remove(&row.key));
            drop(index);
            self.pack = Some(pack);
            if let Err(error) = result.and(if listed { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }) {
                // What had landed before is made durable, since no later sync will reach this pack.
                self.loss = self.sync().err();
                self.abandon();
                return Err(error);
            }
            self.dirty |= count > 0;
            records = &records[count..];
            if !records.is_empty() {
                self.loss = self.seal().err();
            }
        }
        Ok(())
    }

    /// Succeeds only if everything that has landed since the last call is durable.
    pub fn sync(&mut self) -> io::Result<()> {
        if self.dirty {
            match self.sync_pack() {
                Err(error) => self.give_up(error),
                Ok(()) if self.pack.as_mut().is_some_and(|pack| pack.mark().is_err()) => self.abandon(),
                Ok(()) => {}
            }
        }
        self.loss.take().map_or(Ok(()), Err)
    }

    /// Like [`sync`](Self::sync), and gives the pack its index, so that the next start need not walk it.
    pub fn seal(&mut self) -> io::Result<()> {
        if let Err(error) = self.check_in_place() {
            self.give_up(error);
        }
        if let Some(pack) = &mut self.pack {
            match pack.finish() {
                Ok(()) => match self.publish() {
                    Ok(()) => (self.pack, self.dirty) = (None, false),
                    Err(error) => self.give_up(error),
                },
                // There was no room for the index. The records do without one.
                Err(error) if error.kind() == io::ErrorKind::StorageFull => match self.sync_pack() {
                    Ok(()) => self.abandon(),
                    Err(error) => self.give_up(error),
                },
                Err(error) => self.give_up(error),
            }
        }
        self.loss.take().map_or(Ok(()), Err)
    }

    fn start_pack(&mut self) -> io::Result<PackWriter> {
        let (store, folder) = (self.store, self.store.writable()?);
        store.load();
        store.disk.make_folder(folder)?;
        let _catalog = store.catalog.lock();
        let newest = store.pack_names(folder)?.last().map(|name| name.sequence);
        if let (None, Some(parent)) = (newest, folder.parent()) {
            // The folder may be new itself. A parent that cannot be opened is not one that we made.
            let _ = store.disk.sync_folder(parent);
        }
        let pack = PackWriter::create(store, PackName::sequence_after(newest.unwrap_or(0)), Stage::Open)?;
        store.index.write().add(Listing::new(Pack::new(folder, 0, pack.name)));
        self.named = false;
        Ok(pack)
    }

    /// Writing on into a file that was deleted or cut short would lose every later entry too.
    fn check_in_place(&self) -> io::Result<()> {
        let Some(pack) = &self.pack else { return Ok(()) };
        let (path, size) = (pack.path.display(), self.store.disk.size(&pack.path));
        match size {
            Ok(len) if len == pack.len => return Ok(()),
            Ok(_) => self.store.log_once(Trouble::Damage, format_args!("{path} is damaged: its length changed")),
            Err(ref error) if error.kind() == io::ErrorKind::NotFound => {
                self.store.log_once(Trouble::Deleted, format_args!("{path} was deleted; rebuilding"));
            }
            Err(_) => {}
        }
        size.and(Err(io::Error::other("a pack was changed while it was being written")))
    }

    fn sync_pack(&mut self) -> io::Result<()> {
        let Some(pack) = &self.pack else { return Ok(()) };
        pack.sync()?;
        if !self.named {
            self.store.disk.sync_folder(pack.folder())?;
        }
        if self.store.disk.size(&pack.path)? < pack.len {
            return Err(io::Error::other("a pack was cut short while it was being written"));
        }
        (self.dirty, self.named) = (false, true);
        Ok(())
    }

    fn publish(&mut self) -> io::Result<()> {
        let Some(pack) = &self.pack else { return Ok(()) };
        let sealed = Pack::new(pack.folder(), 0, pack.name.at(Stage::Sealed));
        let catalog = self.store.catalog.lock();
        self.store.disk.rename(&pack.path, &sealed.path)?;
        let mut index = self.store.index.write();
        if let Some(listing) = index.listing_mut(0, pack.name) {
            (listing.pack, listing.bytes) = (sealed, pack.len);
            listing.contents.rows.shrink_to_fit();
        }
        index.revision += 1;
        drop((index, catalog));
        // Under either name the entries are found, so one of them being durable is enough.
        if self.named { Ok(()) } else { self.store.disk.sync_folder(pack.folder()) }
    }

    fn give_up(&mut self, error: io::Error) {
        if self.dirty {
            self.loss = Some(error);
        }
        self.abandon();
    }

    /// Leaves the pack as a killed run would, for a janitor to recover.
    fn abandon(&mut self) {
        self.dirty = false;
        let Some(pack) = self.pack.take() else { return };
        let _catalog = self.store.catalog.lock();
        if pack.contents.rows.is_empty() && self.store.disk.remove(&pack.path).is_ok() {
            self.store.index.write().remove(0, pack.name);
            return;
        }
        let mut index = self.store.index.write();
        if let Some(listing) = index.listing_mut(0, pack.name) {
            listing.scanned = Some(pack.len);
        }
        index.revision += 1;
    }
}

fn record<'a>(entry: &NewEntry<'a>) -> Record<'a> {
    let (len, checksum) = (entry.bytes.len() as u32, format::payload_checksum(entry.key, entry.bytes));
    Record {
        kind: entry.kind,
        row: Row { key: entry.key, checksum, stored: len, len, ..Row::default() },
        stored: entry.bytes,
    }
}
