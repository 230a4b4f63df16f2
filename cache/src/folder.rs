//! Care of a cache folder from outside, whether or not a title is using it.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hotshade_plugin_api::policy::PackFlags;
use serde::Serialize;

use crate::config::Error;
use crate::store::{Janitor, RealDisk, Store, Verdict, host_topic, now_ms};

/// A cache folder, opened for its upkeep. Each `progress` is told how many bytes are done, of how many.
pub struct Folder {
    store: Store,
    path: PathBuf,
}

/// What a folder holds, going by its indexes.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Entries that can be served.
    pub entries: u64,
    /// The size of the packs.
    pub bytes: u64,
    /// The size of the entries, uncompressed.
    pub payload_bytes: u64,
    /// Entries that a newer copy has superseded.
    pub superseded: u64,
    /// All packs.
    pub packs: u64,
    /// Those that a title is writing, or a killed run has left.
    pub open_packs: u64,
    /// Those whose index is damaged.
    pub damaged_packs: u64,
    /// By kind and version.
    pub kinds: Vec<KindStats>,
}

/// What a folder holds of one version of one kind.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct KindStats {
    /// The kind's name.
    pub name: String,
    /// Its version.
    pub version: u64,
    /// Entries that can be served.
    pub entries: u64,
    /// Those that are compressed.
    pub compressed: u64,
    /// Their size as stored.
    pub stored_bytes: u64,
    /// Their size, uncompressed.
    pub payload_bytes: u64,
}

fn keep_going(progress: &mut dyn FnMut(u64, u64)) -> impl FnMut(u64, u64) -> ControlFlow<()> {
    |done, total| {
        progress(done, total);
        ControlFlow::Continue(())
    }
}

impl Folder {
    /// Opens a folder that exists, and changes nothing in it.
    pub fn open(path: &Path) -> Result<Folder, Error> {
        std::fs::read_dir(path).map_err(|cause| Error::Folder { path: path.into(), cause })?;
        Ok(Folder { store: Store::new(Arc::new(RealDisk), Some(path.into()), &[], u64::MAX), path: path.into() })
    }

    /// Counts the entries, and reads none.
    pub fn stats(&self) -> Stats {
        self.store.refresh();
        let (mut stats, mut kinds) = (Stats::default(), BTreeMap::new());
        for pack in self.store.survey(&self.store.usage(Vec::new()), 0) {
            stats.packs += 1;
            stats.open_packs += u64::from(pack.summary.is(PackFlags::BUSY));
            stats.damaged_packs += u64::from(pack.damaged);
            stats.bytes += pack.summary.bytes;
            stats.superseded += u64::from(pack.summary.entries);
            self.store.for_live(pack.name, |live| {
                if !live.is_served() {
                    return;
                }
                stats.superseded -= 1;
                let kind: &mut KindStats = kinds.entry((live.kind.name.clone(), live.kind.version)).or_default();
                kind.entries += 1;
                kind.compressed += u64::from(live.row.encoding.is_compressed());
                kind.stored_bytes += u64::from(live.row.stored);
                kind.payload_bytes += u64::from(live.row.len);
            });
        }
        stats.kinds = kinds.into_iter().map(|((name, version), kind)| KindStats { name, version, ..kind }).collect();
        stats.entries = stats.kinds.iter().map(|kind| kind.entries).sum();
        stats.payload_bytes = stats.kinds.iter().map(|kind| kind.payload_bytes).sum();
        stats
    }

    /// Reads and checks everything, and changes nothing.
    pub fn verify(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Verdict, Error> {
        self.store.verify(&mut keep_going(progress)).map_err(|cause| self.error(cause))
    }

    /// Rewrites every pack that nobody is writing into as few as can be, without what is damaged, superseded or left
    /// over. Entries that have not been used for `cold_after` are compressed; with zero, all are. Where
    /// the disk has too little room for that, it rewrites one pack at a time.
    pub fn compact(&self, cold_after: Duration, progress: &mut dyn FnMut(u64, u64)) -> Result<(), Error> {
        let cold_before = if cold_after.is_zero() { u64::MAX } else { before(cold_after) };
        self.tidy(|janitor| janitor.compact(cold_before, &mut keep_going(progress)))
    }

    /// Drops the entries that have not been used for `unused_for`, and then the stalest until the packs take at most
    /// `max_bytes`. With neither, it only clears up after killed runs. Returns how many entries went.
    ///
    /// On a disk too full to rewrite any of those packs, more of the stalest entries go, until one fits.
    pub fn prune(
        &self,
        max_bytes: Option<u64>,
        unused_for: Option<Duration>,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<u64, Error> {
        let mut progress = keep_going(progress);
        let mut pruned = 0;
        self.tidy(|janitor| {
            pruned = janitor.prune(max_bytes.unwrap_or(u64::MAX), unused_for.map_or(0, before), &mut progress)?.len();
            janitor.merge(&janitor.abandoned(), 0, &mut progress)
        })?;
        Ok(pruned as u64)
    }

    /// Adds the entries that `other` has and this lacks, but for damaged ones, and returns how many. `other` stays as
    /// it is.
    pub fn import(&self, other: &Folder, progress: &mut dyn FnMut(u64, u64)) -> Result<u64, Error> {
        self.store.import(&other.store, progress).map_err(|cause| self.error(cause))
    }

    /// See [`Cache::note`](crate::Cache::note).
    pub fn note(&self, topic: &str) -> Vec<u8> {
        self.store.note(&host_topic(topic))
    }

    /// See [`Cache::set_note`](crate::Cache::set_note).
    pub fn set_note(&self, topic: &str, body: &[u8]) -> Result<(), Error> {
        self.store.set_note(&host_topic(topic), body).map_err(|cause| self.error(cause))
    }

    fn tidy(&self, work: impl FnOnce(&mut Janitor<'_>) -> io::Result<()>) -> Result<(), Error> {
        self.store.refresh();
        // A folder with nothing of ours in it gets no lock file either.
        if self.store.writable_packs().is_empty() && !self.store.has_leftovers() {
            return Ok(());
        }
        let janitor = Janitor::begin(&self.store, Vec::new).map_err(|cause| self.error(cause))?;
        work(&mut janitor.ok_or_else(|| Error::Busy(self.path.clone()))?).map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::Folder { path: self.path.clone(), cause }
    }
}

fn before(age: Duration) -> u64 {
    now_ms().saturating_sub(u64::try_from(age.as_millis()).unwrap_or(u64::MAX))
}
