//! The folder of packs. Every call here is synchronous; the threads that make them are in `live`.
//!
//! `docs/formats.md` has the format, and the argument for each crash point.

mod appender;
mod disk;
mod format;
mod import;
mod index;
mod janitor;
mod name;
mod notes;
mod os;
mod pack;
mod pack_writer;
mod probe;
mod reader;
mod refresh;
mod survey;
#[cfg(test)]
mod tests;
mod verify;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::{fmt, io};

use parking_lot::{Mutex, RwLock};

pub(crate) use self::appender::{Appender, NewEntry};
pub(crate) use self::disk::{Disk, RealDisk};
pub(crate) use self::format::MAX_ROWS;
pub(crate) use self::format::{KindTag, Row};
use self::index::{Ban, Index, Listing};
pub(crate) use self::janitor::Janitor;
pub(crate) use self::name::now_ms;
pub(crate) use self::notes::host_topic;
use self::pack::Pack;
pub(crate) use self::pack::View;
pub(crate) use self::survey::{PackSurvey, Usage};
pub use self::verify::{Damage, Verdict};
use crate::codec;
use crate::counters::Miss;
use crate::key::Hash;

/// Past this, a pack takes no more entries. Merging one must not take long, nor much spare disk.
pub(crate) const MAX_PACK_BYTES: u64 = 256 << 20;

pub(crate) struct Store {
    disk: Arc<dyn Disk>,
    /// The writable folder, if any, and then the read-only ones.
    folders: Vec<Option<PathBuf>>,
    budget: u64,
    index: RwLock<Index>,
    /// Whether `index` covers the folders. Until it does, and from when a pack is missed until it does again, lookups
    /// ask the packs that it lacks. It changes under the index's write lock.
    loaded: AtomicBool,
    /// Held while the folder's set of packs is compared with `index` or changed, so that the two agree.
    catalog: Mutex<()>,
    /// Held by this process's janitor.
    janitor: Mutex<()>,
    /// The kinds that the host has defined. Entries of another version of one are no longer live.
    kinds: Mutex<Vec<KindTag>>,
    /// A bit for each [`Trouble`] that has been logged.
    logged: AtomicU32,
}

/// An entry's place on disk.
pub(crate) struct Found {
    pack: Arc<Pack>,
    pub row: Row,
    /// Among the pack's rows, once the index has been loaded.
    position: Option<usize>,
}

impl Found {
    #[inline]
    fn listed(listing: &Listing, row: &Row) -> Found {
        Found { pack: listing.pack.clone(), row: *row, position: listing.contents.rows.element_offset(row) }
    }
}

/// Causes, each of which is logged once.
#[derive(Clone, Copy)]
pub(crate) enum Trouble {
    Damage,
    Unreadable,
    Unwritable,
    Deleted,
    Upkeep,
    Undecodable,
    Oversized,
    Overdrawn,
}

impl Store {
    /// Reads nothing yet.
    pub fn new(disk: Arc<dyn Disk>, folder: Option<PathBuf>, layers: &[PathBuf], budget: u64) -> Store {
        let folders: Vec<_> = [folder].into_iter().chain(layers.iter().cloned().map(Some)).collect();
        Store {
            disk,
            loaded: AtomicBool::new(folders.iter().all(Option::is_none)),
            folders,
            budget,
            index: RwLock::default(),
            catalog: Mutex::default(),
            janitor: Mutex::default(),
            kinds: Mutex::default(),
            logged: AtomicU32::new(0),
        }
    }

    /// The writable folder.
    pub fn folder(&self) -> Option<&Path> {
        self.folders[0].as_deref()
    }

    fn writable(&self) -> io::Result<&Path> {
        self.folder().ok_or_else(|| io::ErrorKind::ReadOnlyFilesystem.into())
    }

    pub fn has_folders(&self) -> bool {
        self.folders.iter().any(Option::is_some)
    }

    pub fn define(&self, kind: KindTag) {
        self.kinds.lock().push(kind);
    }

    /// The size at which a pack is full: a small share of the budget, so that a merge has room within it.
    fn pack_bytes(&self) -> u64 {
        (self.budget / 16).min(MAX_PACK_BYTES)
    }

    /// Never loads the index, and never waits for whoever does.
    #[inline]
    pub fn find(&self, key: Hash, version: u64) -> Result<Found, Miss> {
        if self.loaded.load(Ordering::Acquire) { self.find_listed(key, version) } else { self.probe(key, version) }
    }

    #[inline]
    fn find_listed(&self, key: Hash, version: u64) -> Result<Found, Miss> {
        let index = self.index.read();
        index.find(key, version).map(|(listing, row)| Found::listed(listing, row))
    }

    /// The keys that begin with `id`, each with its kind. Finds nothing until the folder has been read.
    pub fn keys_of(&self, id: u64) -> Vec<(Hash, KindTag)> {
        self.index.read().copies(id).map(|(listing, row)| (row.key, listing.contents.kind(row).clone())).collect()
    }

    /// An entry's bytes, checked and decoded.
    pub fn read(&self, found: &Found) -> Result<Vec<u8>, Miss> {
        let stored = found.pack.with_file(&*self.disk, |file| reader::read_stored(file, &found.row));
        let decode = |stored| codec::decode(found.row.encoding, stored, found.row.len as usize);
        self.judge(found, stored.map(|stored| stored.and_then(decode)))
    }

    /// An entry as a view, or `None` where it cannot be one and must be read.
    pub fn view(&self, found: &Found) -> Option<View> {
        if found.row.encoding.is_compressed() {
            return None;
        }
        found.pack.view(&*self.disk, &found.row, found.position)
    }

    /// Stops serving a key until it is written again. This does no I/O.
    pub fn forget(&self, key: Hash) {
        self.ban(Ban { key, damaged_copy: None });
    }

    fn ban(&self, ban: Ban) {
        let mut index = self.index.write();
        index.apply(&ban);
        if !self.loaded.load(Ordering::Acquire) {
            index.bans.push(ban);
        }
    }

    /// Turns a failed read into its cause, and sees to it that the same copy is not tried for ever.
    fn judge<T>(&self, found: &Found, result: io::Result<Option<T>>) -> Result<T, Miss> {
        let (path, offset) = (found.pack.path.display(), found.row.offset);
        let cause = match result {
            Ok(Some(value)) => return Ok(value),
            Ok(None) => {
                self.log_once(Trouble::Damage, format_args!("{path} is damaged at offset {offset}; rebuilding"));
                Miss::Damaged
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                // Another process may have merged it into packs that are not listed yet.
                let index = self.index.write();
                if index.listing(found.pack.layer, found.pack.name).is_some() {
                    self.loaded.store(false, Ordering::Release);
                }
                return Err(Miss::Deleted);
            }
            Err(error) => {
                self.log_once(Trouble::Unreadable, format_args!("cannot read {path}: {error}; rebuilding"));
                // The fault may pass, and a rebuilt entry is written again and supersedes this copy.
                return Err(Miss::Unreadable);
            }
        };
        self.ban(Ban { key: found.row.key, damaged_copy: Some((found.pack.layer, found.pack.name, offset)) });
        Err(cause)
    }

    /// Changes when a survey would. Defining a kind counts, since that outdates the entries of its other versions.
    pub fn revision(&self) -> u64 {
        let defined = self.kinds.lock().len() as u64;
        self.index.read().revision + defined
    }

    /// How many entries and how many bytes of packs the writable folder holds, superseded ones included.
    pub fn size(&self) -> (u64, u64) {
        let index = self.index.read();
        let packs = index.listings().filter(|listing| listing.pack.layer == 0);
        packs.fold((0, 0), |(rows, bytes), listing| (rows + listing.contents.rows.len() as u64, bytes + listing.bytes))
    }

    pub fn log_once(&self, trouble: Trouble, message: fmt::Arguments<'_>) {
        let bit = 1 << trouble as u32;
        let repeated = self.logged.fetch_or(bit, Ordering::Relaxed) & bit != 0;
        log::log!(if repeated { log::Level::Debug } else { log::Level::Warn }, "{message}");
    }
}
