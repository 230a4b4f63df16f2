//! One pack file, as its readers share it.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::disk::{Access, Disk, File};
use super::format::{self, Row};
use super::name::PackName;
use super::os::{self, Mapping};

/// The process's descriptors belong to the emulator. Packs past this many are opened for each read.
const MAX_KEPT_OPEN: usize = 128;
static KEPT_OPEN: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Pack {
    pub name: PackName,
    /// 0 is the writable folder, and read-only ones follow.
    pub layer: usize,
    pub path: PathBuf,
    file: OnceLock<Box<dyn File>>,
    views: Mutex<Views>,
}

#[derive(Default)]
struct Views {
    mapping: Option<Arc<Mapping>>,
    /// The offsets of the entries that have passed their checksum as a view.
    checked: FxHashSet<u32>,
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
        Arc::new(Pack { name, layer, path, file: OnceLock::new(), views: Mutex::default() })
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

    /// An uncompressed entry as a view, or `None` if it is damaged. It is hashed the first time only.
    pub fn view(&self, file: &dyn File, row: &Row) -> io::Result<Option<View>> {
        let range = row.range();
        let mut views = self.views.lock();
        let mapping = match &views.mapping {
            Some(mapping) if mapping.len() >= range.end => mapping.clone(),
            _ => views.mapping.insert(Arc::new(file.map()?)).clone(),
        };
        let checked = views.checked.contains(&row.offset);
        drop(views);
        if mapping.len() < range.end {
            return Ok(None);
        }
        os::reaches(file, range.end)?;
        let view = View { mapping, range };
        if !checked {
            if format::payload_checksum(row.key, view.as_ref()) != row.checksum {
                return Ok(None);
            }
            self.views.lock().checked.insert(row.offset);
        }
        Ok(Some(view))
    }
}

impl Drop for Pack {
    fn drop(&mut self) {
        if self.file.get().is_some() {
            KEPT_OPEN.fetch_sub(1, Relaxed);
        }
    }
}
