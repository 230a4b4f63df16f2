//! Writes the live session's history as a trace. It runs on a thread of its own, so the title pays only for the few
//! bytes that a step takes in the history.

use std::fmt::Write as _;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::Path;

use super::FORMAT;
use super::resume::{Resumed, resume};
use crate::ledger::{Row, flag};
use crate::model::Step;
use crate::store::Store;

const SALT_NOTE: &str = "trace-salt";

/// The bits of [`Recorder::told`].
mod told {
    pub const KIND: u8 = 1;
    pub const GROUP: u8 = 1 << 1;
    pub const BYTES: u8 = 1 << 2;
    pub const DISK_BYTES: u8 = 1 << 3;
    pub const BUILD_US: u8 = 1 << 4;
}

/// The standard library seeds its hashers from the system's source of randomness.
pub(super) fn new_salt() -> [u8; 32] {
    bytemuck::cast([0, 1, 2, 3].map(|part: u8| RandomState::new().hash_one(part)))
}

pub(crate) struct Recorder {
    file: File,
    /// For a compressed file.
    compressor: Option<zstd::bulk::Compressor<'static>>,
    salt: [u8; 32],
    text: String,
    time_us: u64,
    /// How a line at that time begins, up to the name of its event. Most lines share it with others.
    line_start: String,
    /// What the next use waited for.
    stall_us: u64,
    /// For each entry, its salted id and what the session's lines have said of it.
    told: Vec<(Box<str>, u8)>,
}

impl Recorder {
    /// Adds a session to the file. A name that ends in `.zst` makes a new file compressed.
    pub fn open(path: &Path, budget: u64) -> io::Result<Recorder> {
        let file = File::options().append(true).create(true).open(path)?;
        let is_compressed = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("zst"));
        let Resumed { is_compressed, opening } = match file.metadata()?.len() {
            0 => Resumed { is_compressed, opening: format!("{{\"format\":\"{FORMAT}\"}}\n").into() },
            _ => resume(path)?,
        };
        let mut text = String::new();
        text += "{\"t\":0,\"event\":\"session\"";
        if budget != u64::MAX {
            let _ = write!(text, ",\"hotshade_budget\":{budget}");
        }
        text += "}\n";
        let compressor = is_compressed.then(|| zstd::bulk::Compressor::new(1)).transpose()?;
        let (salt, told, line_start) = Default::default();
        let mut recorder =
            Recorder { file, compressor, salt, text: String::new(), time_us: 0, line_start, stall_us: 0, told };
        recorder.set_time(0);
        recorder.append(&[&opening, text.as_bytes()].concat())?;
        Ok(recorder)
    }

    /// The salt stays in the cache's folder, so that ids are the same in every session and tell a reader nothing.
    pub fn take_salt(&mut self, store: &Store) {
        self.salt = store.note(SALT_NOTE).try_into().unwrap_or_else(|_| {
            let salt = new_salt();
            if let (Some(_), Err(error)) = (store.folder(), store.set_note(SALT_NOTE, &salt)) {
                log::warn!("cannot save the trace's salt, so the next session's ids will differ: {error}");
            }
            salt
        });
    }

    /// The time of the last step.
    pub fn time_us(&self) -> u64 {
        self.time_us
    }

    fn set_time(&mut self, time_us: u64) {
        self.time_us = time_us;
        self.line_start.clear();
        let _ = write!(self.line_start, "{{\"t\":{time_us},\"event\":\"");
    }

    /// Formats a step that concerns no entry. `mark` gives the name of a mark.
    pub fn point(&mut self, step: Step, mark: impl FnOnce(u64) -> String) {
        let t = self.time_us;
        let _ = match step {
            Step::Time(time_us) => return self.set_time(time_us),
            Step::Stall(stall_us) => return self.stall_us = stall_us,
            Step::Frame => writeln!(self.text, "{{\"t\":{t},\"event\":\"frame\"}}"),
            Step::Budget(bytes) => writeln!(self.text, "{{\"t\":{t},\"event\":\"hotshade_budget\",\"bytes\":{bytes}}}"),
            Step::Mark(number) => {
                let name = serde_json::Value::from(mark(number));
                writeln!(self.text, "{{\"t\":{t},\"event\":\"mark\",\"name\":{name}}}")
            }
            _ => Ok(()),
        };
    }

    /// Formats a step on an entry, with whatever has become known of it.
    pub fn entry(&mut self, step: Step, index: u32, row: &Row, kind: &str) {
        self.told.resize_with(self.told.len().max(index as usize + 1), Default::default);
        let salted =
            |id: u64| u64::from_le_bytes(blake3::keyed_hash(&self.salt, &id.to_le_bytes()).as_bytes().as_chunks().0[0]);
        let known = told::KIND
            | if row.group != row.id { told::GROUP } else { 0 }
            | if row.is(flag::SIZED) { told::BYTES } else { 0 }
            | if row.stored_bytes > 0 { told::DISK_BYTES } else { 0 }
            | if row.build_us > 0 { told::BUILD_US } else { 0 };
        let (id, before) = &mut self.told[index as usize];
        let news = known & !std::mem::replace(before, *before | known);
        let event = match step {
            Step::Use { .. } => "use",
            Step::Register { .. } => "register",
            Step::Remove(_) => "unregister",
            Step::Supply(_) => "hotshade_supply",
            Step::Release(_) => "hotshade_release",
            _ if news == 0 => return,
            _ if row.build_us > 0 => "built",
            _ => "hotshade_loaded",
        };
        let text = &mut self.text;
        if news & told::KIND != 0 {
            *id = format!("{:x}", salted(row.id)).into();
        }
        text.extend([&self.line_start, event, "\",\"id\":\"", id, "\""]);
        if news & told::KIND != 0 {
            let _ = write!(text, ",\"kind\":\"{kind}\"");
            *text += if row.is(flag::TRANSIENT) { ",\"hotshade_transient\":true" } else { "" };
            *text += if row.is(flag::INHERITED) { ",\"hotshade_stored\":true" } else { "" };
        }
        if news & told::GROUP != 0 {
            let _ = write!(text, ",\"group\":\"{:x}\"", salted(row.group));
        }
        let (count, stall_us) = match step {
            Step::Use { count, .. } => (count, std::mem::take(&mut self.stall_us)),
            _ => (1, 0),
        };
        let numbers = [
            (news & told::BYTES != 0, "bytes", row.bytes.into()),
            (news & told::DISK_BYTES != 0, "disk_bytes", row.stored_bytes.into()),
            (news & told::BUILD_US != 0, "build_us", row.build_us.into()),
            (count != 1, "count", count.into()),
            (stall_us > 0, "stall_us", stall_us),
        ];
        for (_, name, value) in numbers.into_iter().filter(|number| number.0) {
            let _ = write!(text, ",\"{name}\":{value}");
        }
        *text += match step {
            Step::Register { last: false, .. } => ",\"hotshade_more\":true}\n",
            Step::Remove(_) => ",\"hotshade_discard\":true}\n",
            _ => "}\n",
        };
    }

    /// Writes the lines so far.
    pub fn write(&mut self) -> io::Result<()> {
        let mut text = std::mem::take(&mut self.text);
        self.append(text.as_bytes())?;
        text.clear();
        self.text = text;
        Ok(())
    }

    /// In one piece, which is a whole frame of zstd if the file is compressed.
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self.compressor.as_mut().filter(|_| !bytes.is_empty()) {
            Some(compressor) => self.file.write_all(&compressor.compress(bytes)?),
            None => self.file.write_all(bytes),
        }
    }
}
