//! Traces: what a title asked of its cache, as JSON Lines with nothing of the game in them. `hotshade replay` plays one
//! under any policy, and `docs/traces.md` describes the format.
//!
//! A [`Cache`](crate::Cache) records its own. A host with another cache uses a [`Writer`].

mod foresight;
mod lines;
mod parse;
pub(crate) mod record;
mod replay;
mod resume;
mod spool;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde::Serialize;

#[doc(hidden)]
pub use self::replay::{Arm, Replay, Totals};
use self::spool::Spool;
pub use self::writer::{Demand, Entry, Writer};
use crate::config::PolicyFault;
use crate::ledger::Row;
#[doc(hidden)]
pub use crate::model::Stop;

const FORMAT: &str = "hotshade-trace/1";

/// A stream may also open with a skippable frame, as those of `pzstd` do.
fn is_zstd(head: &[u8]) -> bool {
    matches!(head, [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18])
}

/// A trace that has been parsed and checked. Its events wait in a temporary file, so the memory that it takes grows
/// with the number of entries alone.
#[doc(hidden)]
pub struct Trace {
    summary: Summary,
    kinds: Vec<String>,
    /// Every entry, in the order of its first appearance.
    rows: Vec<Row>,
    /// For an entry, those that building it needs.
    needs: FxHashMap<u32, Vec<u32>>,
    /// What reloading an entry costs, where the trace says.
    load_us: FxHashMap<u32, u32>,
    ops: Spool,
    future: OnceLock<foresight::Future>,
}

/// What a trace holds.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Summary {
    /// Lines with an event that replay knows.
    pub events: u64,
    /// Process starts.
    pub sessions: u64,
    /// Frames presented.
    pub frames: u64,
    /// Distinct ids.
    pub entries: u64,
    /// Their size in memory, all together.
    pub total_bytes: u64,
    /// Entries whose size the trace never says, and that got their kind's median.
    pub sizes_guessed: u64,
    /// The same for the cost to build.
    pub costs_guessed: u64,
    /// For the first few names of events that replay does not know, how many lines had them.
    pub ignored: BTreeMap<String, u64>,
    /// Lines that a crash cut short.
    pub warnings: Vec<String>,
}

impl Summary {
    /// A sentence on the events that were ignored, if any were. A misspelt name would otherwise go unnoticed.
    pub fn describe_ignored(&self) -> Option<String> {
        let names: Vec<_> = self.ignored.iter().map(|(name, lines)| format!("{name:?} ({lines})")).collect();
        (!names.is_empty()).then(|| format!("Lines with unknown events were ignored: {}.", names.join(", ")))
    }
}

/// Why a trace cannot be read or replayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Error {
    /// The file cannot be opened.
    #[error("trace {name}: {cause}")]
    Open {
        /// The trace's path or name.
        name: String,
        /// What the system said.
        cause: io::Error,
    },
    /// A line is wrong, or cannot be read.
    #[error("trace {name}, line {line}: {cause}")]
    Line {
        /// The trace's path or name.
        name: String,
        /// Its number, from 1.
        line: u64,
        /// What is wrong with it.
        cause: String,
    },
    /// The temporary file for the parsed events cannot be used.
    #[error("cannot keep a trace's events in the temporary folder: {0}")]
    Spool(#[from] io::Error),
    /// A policy cannot be made, does not fit its slot, or panicked.
    #[error(transparent)]
    Policy(#[from] PolicyFault),
}

impl Trace {
    /// Reads a file, plain or compressed with zstd. It is read once, so it may be a pipe.
    pub fn open(path: &Path) -> Result<Trace, Error> {
        let name = path.display().to_string();
        match File::open(path) {
            Ok(file) => Trace::read(&name, file),
            Err(cause) => Err(Error::Open { name, cause }),
        }
    }

    /// The same from any source. `name` is what messages call it.
    pub fn read(name: &str, source: impl Read) -> Result<Trace, Error> {
        parse::parse(name, source)
    }

    /// What it holds.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Begins to play it under `arm`. Several replays of one trace may run side by side.
    pub fn replay(&self, arm: Arm) -> Result<Replay<'_>, Error> {
        Replay::new(self, arm)
    }
}
