//! The names of the files in a cache folder. There is no manifest: the names are the state.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

/// Held by the one process that may merge and delete packs.
pub(super) const LOCK: &str = "hotshade-1.lock";

/// The low bits of a sequence number count the merges that a pack's entries have been through.
const MERGE_BITS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stage {
    /// Of no value until it is renamed.
    Temporary,
    /// Being appended to, or left so by a run that was killed.
    Open,
    /// Complete, with an index.
    Sealed,
}

const SUFFIXES: [(Stage, &str); 3] =
    [(Stage::Temporary, ".hotshade-1.tmp"), (Stage::Open, ".hotshade-1.open"), (Stage::Sealed, ".hotshade-1.pack")];

/// Where two packs hold one key, the greater name has the newer entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PackName {
    pub sequence: u64,
    pub nonce: u32,
    pub stage: Stage,
}

impl PackName {
    pub fn new(sequence: u64, stage: Stage) -> PackName {
        PackName { sequence, nonce: RandomState::new().hash_one(std::process::id()) as u32, stage }
    }

    /// The sequence number of a new pack: the time, unless the clock is behind the newest pack.
    pub fn sequence_after(newest: u64) -> u64 {
        (now_ms() << MERGE_BITS).max((newest | ((1 << MERGE_BITS) - 1)).saturating_add(1))
    }

    /// Accepts exactly what `Display` writes, so that other files and other versions of the format are left alone.
    pub fn parse(text: &str) -> Option<PackName> {
        let (stem, stage) = SUFFIXES.iter().find_map(|&(stage, suffix)| Some((text.strip_suffix(suffix)?, stage)))?;
        let (sequence, nonce) = stem.split_once('-')?;
        let (sequence, nonce) = (u64::from_str_radix(sequence, 16).ok()?, u32::from_str_radix(nonce, 16).ok()?);
        Some(PackName { sequence, nonce, stage }).filter(|name| name.to_string() == text)
    }

    pub fn at(self, stage: Stage) -> PackName {
        PackName { stage, ..self }
    }

    /// What policies call the pack.
    pub fn id(self) -> u64 {
        self.sequence ^ (u64::from(self.nonce) << 32)
    }

    pub fn is_merged(self) -> bool {
        self.sequence.trailing_zeros() < MERGE_BITS
    }

    pub fn started_ms(self) -> u64 {
        self.sequence >> MERGE_BITS
    }
}

impl fmt::Display for PackName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:08x}{}", self.sequence, self.nonce, SUFFIXES[self.stage as usize].1)
    }
}

/// Milliseconds since 1970. File times are never consulted, since copying a folder changes them.
pub(crate) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}
