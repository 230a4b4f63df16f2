//! Finds out at one start what the driver was doing when the last run ended, so that it is not asked that again.
//!
//! Around each risky call, its subject stands in a marker file that this process has locked. It needs no sync, since
//! the system outlives a crash. A marker whose lock is free was left by a run that ended within those calls. That may
//! as well have been a kill, so one such end costs a pipeline no more than its stored data and its place in a prewarm.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use hotshade_cache::Cache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const SUFFIX: &str = ".hotshade-1.marker";
const NOTE: &str = "pipeline crashes";
const MAX_RECORDS: usize = 4096;
const MAX_MARKER_BYTES: u64 = 4096;

/// A pipeline's key, or a hash that stands for one driver's key queries.
pub type Subject = [u8; 16];
const NONE: Subject = [0; 16];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// How many runs have ended within it, since it was last restored.
    pub ends: u8,
    /// Whether it has been compiled afresh since.
    pub is_rebuilt: bool,
    /// Whether the log has said so.
    pub is_named: bool,
}

pub struct Crashes {
    folder: Option<PathBuf>,
    records: Mutex<BTreeMap<Subject, Record>>,
    marker: Mutex<Option<Marker>>,
}

struct Marker {
    path: PathBuf,
    file: File,
    slots: Vec<Subject>,
}

/// Takes its subject out of the marker when it is dropped.
pub struct Mark<'a>(&'a Crashes, Option<usize>);

impl Crashes {
    pub fn open(cache: &Cache, folder: Option<&Path>) -> Self {
        let records = Mutex::new(super::decode(&cache.note(NOTE)).unwrap_or_default());
        let crashes = Self { folder: folder.map(Path::to_owned), records, marker: Mutex::default() };
        for entry in folder.and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let nonce = name.to_str().and_then(|name| name.strip_suffix(SUFFIX));
            if nonce.is_some_and(|nonce| nonce.len() == 16 && nonce.bytes().all(|c| c.is_ascii_hexdigit())) {
                let _ = crashes.take_over(cache, &entry.path());
            }
        }
        crashes
    }

    /// Counts what a marker names, unless its process is running. It stays if the count cannot be saved.
    fn take_over(&self, cache: &Cache, path: &Path) -> io::Result<()> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        file.try_lock()?;
        // Another start may have counted it since it was opened.
        fs::metadata(path)?;
        (&file).take(MAX_MARKER_BYTES).read_to_end(&mut bytes)?;
        let mut saved = Ok(());
        for subject in bytes.as_chunks().0.iter().filter(|subject| **subject != NONE) {
            let ends = self.record(subject).ends.saturating_add(1);
            saved = saved.and(self.set(cache, subject, Record { ends, ..Record::default() }));
        }
        saved.and_then(|()| fs::remove_file(path))
    }

    pub fn record(&self, subject: &Subject) -> Record {
        self.records.lock().get(subject).copied().unwrap_or_default()
    }

    /// Changes a record, here and for later starts.
    pub fn set(&self, cache: &Cache, subject: &Subject, record: Record) -> io::Result<()> {
        let change = |records: &mut BTreeMap<Subject, Record>| {
            records.remove(subject);
            if records.len() >= MAX_RECORDS {
                records.pop_first();
            }
            records.extend((record.ends > 0).then_some((*subject, record)));
        };
        change(&mut self.records.lock());
        // Another process may have saved records since this one started.
        let mut saved = super::decode(&cache.note(NOTE)).unwrap_or_default();
        change(&mut saved);
        cache.set_note(NOTE, &super::encode(&saved)).map_err(io::Error::other)
    }

    /// In a folder that cannot be written this does nothing, and stored pipelines still serve.
    pub fn mark(&self, subject: &Subject) -> Mark<'_> {
        let mut marker = self.marker.lock();
        if marker.is_none() {
            *marker = self.folder.as_deref().and_then(|folder| Marker::create(folder).ok());
        }
        let slot = marker.as_mut().map(|marker| {
            let slot = marker.slots.iter().position(|slot| *slot == NONE).unwrap_or(marker.slots.len());
            marker.write(slot, subject);
            slot
        });
        Mark(self, slot)
    }

    /// Removes the marker. What a call that is still running does from here on is not held against it.
    pub fn close(&self) {
        if let Some(marker) = self.marker.lock().take() {
            let _ = fs::remove_file(marker.path);
        }
    }
}

impl Drop for Crashes {
    fn drop(&mut self) {
        self.close();
    }
}

impl Drop for Mark<'_> {
    fn drop(&mut self) {
        if let (Some(marker), Some(slot)) = (&mut *self.0.marker.lock(), self.1) {
            marker.write(slot, &NONE);
        }
    }
}

impl Marker {
    fn create(folder: &Path) -> io::Result<Self> {
        let path = folder.join(format!("{:016x}{SUFFIX}", fastrand::u64(..) ^ u64::from(std::process::id())));
        let file = File::create_new(&path)?;
        file.try_lock()?;
        // Until it was locked, another start could take it for a leftover.
        fs::metadata(&path)?;
        Ok(Self { path, file, slots: Vec::new() })
    }

    fn write(&mut self, slot: usize, subject: &Subject) {
        self.slots.resize(self.slots.len().max(slot + 1), NONE);
        self.slots[slot] = *subject;
        let offset = (slot * size_of::<Subject>()) as u64;
        let _ = crate::platform::write_at(&self.file, subject, offset);
    }
}
