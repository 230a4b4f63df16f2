//! Small files that are replaced whole: when entries were last used, and what policies and the host remember.
//!
//! A note only improves decisions, so one that is missing or damaged reads as empty.

use std::io::{self, IoSlice};
use std::path::Path;

use super::disk::Access;
use super::name::Stage;
use super::{Store, format};

const SUFFIX: &str = ".hotshade-1.note";
const MAX_NOTE: u64 = 1 << 30;

fn file_name(topic: &str) -> String {
    format!("{:016x}{SUFFIX}", format::checksum(0, topic.as_bytes()))
}

/// Keeps the host's topics apart from ours.
pub(crate) fn host_topic(topic: &str) -> String {
    format!("host {topic}")
}

pub(super) fn is_note(name: &str) -> bool {
    name.strip_suffix(SUFFIX).is_some_and(|stem| stem.len() == 16 && stem.bytes().all(|c| c.is_ascii_hexdigit()))
}

impl Store {
    pub fn note(&self, topic: &str) -> Vec<u8> {
        self.notes(topic).next().unwrap_or_default()
    }

    pub fn notes(&self, topic: &str) -> impl Iterator<Item = Vec<u8>> {
        self.folders.iter().flatten().filter_map(|folder| self.read_note(&folder.join(file_name(topic))).ok()?)
    }

    /// `None` if the note is damaged.
    pub(super) fn read_note(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let file = self.disk.open(path, Access::Read)?;
        let mut bytes = file.read(0, file.len()?.min(MAX_NOTE) as usize)?;
        let whole = bytes.split_last_chunk().filter(|(body, sum)| format::checksum(0, body).to_le_bytes() == **sum);
        Ok(whole.map(|(body, _)| body.len()).map(|len| {
            bytes.truncate(len);
            bytes
        }))
    }

    pub fn set_note(&self, topic: &str, body: &[u8]) -> io::Result<()> {
        let (_, path, mut file) = self.create_locked(0, Stage::Temporary)?;
        let sum = format::checksum(0, body).to_le_bytes();
        let result = (file.append(&mut [IoSlice::new(body), IoSlice::new(&sum)]))
            .and_then(|()| file.sync())
            .and_then(|()| self.disk.rename(&path, &path.with_file_name(file_name(topic))));
        if result.is_err() {
            let _ = self.disk.remove(&path);
        }
        result
    }
}
