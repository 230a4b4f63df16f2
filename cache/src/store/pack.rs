//! One pack file, as its readers share it.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::disk::{Access, Disk, File};
use super::format::{self, MAX_ROWS, Row};
use super::name::PackName;
use super::os::Mapping;
use crate::memory::fetch_start;

/// The process's descriptors belong to the emulator. Packs past this many are opened for each read.
pub(super) const MAX_KEPT_OPEN: usize = 128;
static KEPT_OPEN: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Pack {
    pub name: PackName,
    /// 0 is the writable folder, and read-only ones follow.
    pub layer: usize,
    pub path: PathBuf,
    file: OnceLock<Box<dyn File>>,
    /// Replaced by a longer one as an open pack grows.
    mapping: Mutex<Option<Arc<Mapping>>>,
    /// A bit for each row that has passed its checksum as a view.
    checked: [AtomicU64; MAX_ROWS / 64],
}

/// An entry's bytes in a mapped pack.
pub(crate) struct View {
    mapping: Arc<Mapping>,
    range: Range<usize>,
}

impl AsRef<[u8]> for View {
    fn as_ref(&self) -> &[u8] {
        &self.mapping[self.range.clone()]
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.mapping.release(self.range.clone());
    }
}

impl Pack {
    pub fn new(folder: &std::path::Path, layer: usize, name: PackName) -> Arc<Pack> {
        let path = folder.join(name.to_string());
        let checked = [const { AtomicU64::new(0) }; _];
        Arc::new(Pack { name, layer, path, file: OnceLock::new(), mapping: Mutex::default(), checked })
    }

    /// The same file, opened apart from this.
    pub fn again(&self) -> Arc<Pack> {
        Pack::new(self.path.parent().unwrap_or(&self.path), self.layer, self.name)
    }

    /// Orders packs by whose copy of a key is served: the greatest.
    pub fn rank(&self) -> (std::cmp::Reverse<usize>, PackName) {
        (std::cmp::Reverse(self.layer), self.name)
    }

    pub fn with_file<T>(&self, disk: &dyn Disk, work: impl FnOnce(&dyn File) -> io::Result<T>) -> io::Result<T> {
        if let Some(file) = self.file.get() {
            return work(&**file);
        }
        let file = disk.open(&self.path, Access::Read)?;
        let result = work(&*file);
        if KEPT_OPEN.fetch_add(1, Relaxed) >= MAX_KEPT_OPEN || self.file.set(file).is_err() {
            KEPT_OPEN.fetch_sub(1, Relaxed);
        }
        result
    }

    /// An uncompressed entry as a view, or `None` if it is damaged or cannot be mapped. Where its `position` among the
    /// pack's rows is known, it is hashed the first time only.
    pub fn view(&self, disk: &dyn Disk, row: &Row, position: Option<usize>) -> Option<View> {
        let range = row.range();
        let mapping = match &mut *self.mapping.lock() {
            Some(mapping) if mapping.len() >= range.end => mapping.clone(),
            place => place.insert(Arc::new(self.with_file(disk, |file| file.map()).ok()?)).clone(),
        };
        let mark = position.map(|position| (&self.checked[position / 64], 1 << (position % 64)));
        let bytes = mapping.get(range.clone())?;
        if mark.is_none_or(|(word, bit)| word.load(Relaxed) & bit == 0) {
            fetch_start(bytes);
            (format::payload_checksum(row.key, bytes) == row.checksum).then_some(())?;
            mark.inspect(|(word, bit)| _ = word.fetch_or(*bit, Relaxed));
        }
        Some(View { mapping, range })
    }
}

impl Drop for Pack {
    fn drop(&mut self) {
        if self.file.get().is_some() {
            KEPT_OPEN.fetch_sub(1, Relaxed);
        }
    }
}
