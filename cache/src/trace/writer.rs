//! Writes a trace for a host that has a cache of its own.

use std::fmt::Write as _;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::record::{Recorder, new_salt};
use crate::config::Error;
use crate::key::{MAX_KINDS, is_kind_name};

const WRITE_EVERY: Duration = Duration::from_millis(250);
const MAX_MARK_BYTES: usize = 1024;

/// What happened to an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Demand {
    /// A draw needs it.
    Use,
    /// The title announced it, and may never use it.
    Register,
    /// The title withdrew it.
    Unregister,
    /// Its build ended. This is no use.
    Built,
    /// Its build failed.
    Failed,
}

/// What the host knows of an entry. A number that is 0 is not known. Start from [`Entry::new`].
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// From 1 to 32 letters, digits, `-`, `_` and `.`. A trace has at most 64 kinds.
    pub kind: &'a str,
    /// Any bytes that name the entry within its kind, in every session. Only a salted hash of them is written.
    pub key: &'a [u8],
    /// Likewise for the shader that it belongs to, or empty.
    pub group: &'a [u8],
    /// Its size in memory.
    pub bytes: u32,
    /// Its stored size.
    pub disk_bytes: u32,
    /// What it costs to build.
    pub build_us: u32,
    /// What it costs to load.
    pub load_us: u32,
    /// How many uses this stands for.
    pub count: u32,
    /// How long the title has just waited for it.
    pub stall_us: u32,
}

impl<'a> Entry<'a> {
    /// An entry of which nothing else is known.
    pub fn new(kind: &'a str, key: &'a [u8]) -> Self {
        Entry { kind, key, ..Entry::default() }
    }
}

/// Adds one session to a trace. It has no thread: a call writes the lines so far if a quarter of a second has passed,
/// and so does dropping it.
pub struct Writer {
    path: PathBuf,
    /// `None` after a write has failed.
    file: Option<Recorder>,
    salt: [u8; 32],
    started: Instant,
    written: Instant,
    time_us: u64,
    text: String,
    kinds: FxHashSet<String>,
    told: FxHashSet<u64>,
}

impl Writer {
    /// A new file whose name ends in `.zst` is compressed. The salt of its ids is kept beside it, with `.salt` added to
    /// the name. Whoever passes the trace on leaves that file out.
    pub fn open(path: &Path) -> Result<Writer, Error> {
        let file = Some(Recorder::open(path, u64::MAX).map_err(failed(path))?);
        let salt_path = path.with_added_extension("salt");
        let (salt, now) = (salt_in(&salt_path).map_err(failed(&salt_path))?, Instant::now());
        let (text, kinds, told) = Default::default();
        Ok(Writer { path: path.into(), file, salt, started: now, written: now, time_us: 0, text, kinds, told })
    }

    /// Records an event on an entry.
    pub fn entry(&mut self, demand: Demand, entry: &Entry<'_>) -> Result<(), Error> {
        self.admit(entry.kind)?;
        let event = match demand {
            Demand::Use => "use",
            Demand::Register => "register",
            Demand::Unregister => "unregister",
            Demand::Built => "built",
            Demand::Failed => "failed",
        };
        let (count, stall_us) = if demand == Demand::Use { (entry.count, entry.stall_us) } else { (0, 0) };
        let id = self.salted(entry.kind, entry.key);
        self.begin(event, stall_us);
        let _ = write!(self.text, ",\"id\":\"{id:x}\"");
        if self.told.insert(id) {
            let _ = write!(self.text, ",\"kind\":\"{}\"", entry.kind);
        }
        if !entry.group.is_empty() {
            let group = self.salted("", entry.group);
            let _ = write!(self.text, ",\"group\":\"{group:x}\"");
        }
        let numbers = [
            ("bytes", entry.bytes),
            ("disk_bytes", entry.disk_bytes),
            ("build_us", entry.build_us),
            ("load_us", entry.load_us),
            ("count", count),
            ("stall_us", stall_us),
        ];
        for (name, value) in numbers.into_iter().filter(|number| number.1 != 0) {
            let _ = write!(self.text, ",\"{name}\":{value}");
        }
        self.end()
    }

    /// Says that a frame was presented.
    pub fn end_frame(&mut self) -> Result<(), Error> {
        self.begin("frame", 0);
        self.end()
    }

    /// Names this point of play. Only the first 1,024 bytes count.
    pub fn mark(&mut self, name: &str) -> Result<(), Error> {
        self.begin("mark", 0);
        let name = serde_json::Value::from(&name[..name.floor_char_boundary(MAX_MARK_BYTES)]);
        let _ = write!(self.text, ",\"name\":{name}");
        self.end()
    }

    /// Writes the lines so far. A failure ends the session, since a line may have been cut, and later calls say so.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.written = Instant::now();
        let written = match &mut self.file {
            Some(file) => file.append(self.text.as_bytes()),
            None => Err(io::Error::other("an earlier write failed, which ended the session")),
        };
        self.text.clear();
        written.inspect_err(|_| self.file = None).map_err(failed(&self.path))
    }

    fn admit(&mut self, kind: &str) -> Result<(), Error> {
        let reason = match self.kinds.contains(kind) {
            true => return Ok(()),
            false if !is_kind_name(kind) => "must be 1 to 32 letters, digits, '-', '_' and '.'",
            false if self.kinds.len() == MAX_KINDS => "is one more than the 64 that a trace can have",
            false => {
                self.kinds.insert(kind.into());
                return Ok(());
            }
        };
        Err(Error::Kind { name: kind.into(), reason })
    }

    fn salted(&self, kind: &str, bytes: &[u8]) -> u64 {
        let hash = blake3::Hasher::new_keyed(&self.salt).update(kind.as_bytes()).update(&[0]).update(bytes).finalize();
        u64::from_le_bytes(hash.as_bytes().as_chunks().0[0])
    }

    /// A use has the time at which its wait began.
    fn begin(&mut self, event: &str, stall_us: u32) {
        let now_us = self.started.elapsed().as_micros() as u64;
        self.time_us = self.time_us.max(now_us.saturating_sub(stall_us.into()));
        let _ = write!(self.text, "{{\"t\":{},\"event\":\"{event}\"", self.time_us);
    }

    fn end(&mut self) -> Result<(), Error> {
        self.text += "}\n";
        if self.written.elapsed() < WRITE_EVERY { Ok(()) } else { self.flush() }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.file.is_some()
            && let Err(error) = self.flush()
        {
            log::warn!("{error}");
        }
    }
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Trace { path: path.into(), cause }
}

fn salt_in(path: &Path) -> io::Result<[u8; 32]> {
    match fs::read(path) {
        Ok(bytes) if !bytes.is_empty() => bytes.try_into().map_err(|_| io::Error::other("it exists and is no salt")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => {
            let salt = new_salt();
            fs::write(path, salt).map(|()| salt)
        }
    }
}
