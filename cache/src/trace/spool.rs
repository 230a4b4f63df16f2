//! Parsed events in a compact form, in chunks that can be read in any order. Past a few megabytes they go to a
//! temporary file.

use std::io::{self, Read, Seek, SeekFrom, Write};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

const IN_MEMORY: usize = 4 << 20;

/// Entries are named by their place in [`Trace::rows`](super::Trace).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Op {
    /// With a bit for each kind that an update made useless.
    Session {
        invalidated: u64,
    },
    Time(u64),
    /// The next row appears for the first time.
    Meet,
    /// The entry has been on disk since before the session.
    Stored(u32),
    Use {
        index: u32,
        count: u32,
    },
    Register {
        index: u32,
        last: bool,
    },
    Unregister {
        index: u32,
        discard: bool,
    },
    Supply(u32),
    Release(u32),
    /// With its time as it was recorded.
    Frame(u64),
    Mark(Box<str>),
    Budget(u64),
    Seal,
}

pub(super) struct Spool {
    file: Mutex<SpooledTempFile>,
    /// Where each chunk begins, and the last one ends.
    bounds: Vec<u64>,
}

impl Spool {
    pub fn new() -> Spool {
        Spool { file: Mutex::new(SpooledTempFile::new(IN_MEMORY)), bounds: vec![0] }
    }

    pub fn chunks(&self) -> usize {
        self.bounds.len() - 1
    }

    /// All chunks are pushed before any is read.
    pub fn push<T: Serialize>(&mut self, chunk: &[T]) -> io::Result<()> {
        let bytes = postcard::to_allocvec(chunk).map_err(io::Error::other)?;
        self.file.get_mut().write_all(&bytes)?;
        self.bounds.push(self.bounds[self.chunks()] + bytes.len() as u64);
        Ok(())
    }

    pub fn read<T: DeserializeOwned>(&self, chunk: usize) -> io::Result<Vec<T>> {
        let mut bytes = vec![0; (self.bounds[chunk + 1] - self.bounds[chunk]) as usize];
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.bounds[chunk]))?;
        file.read_exact(&mut bytes)?;
        drop(file);
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}
