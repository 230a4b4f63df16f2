//! Writes and reads the status file.
//!
//! The host that writes it holds a lock on a file beside it. The system drops the lock however the process ends, so
//! a reader can tell a running host from a file that a killed one left.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::directory::{read_file, replace_file};
use super::{Error, Status};
use crate::platform;

const FILE_NAME: &str = "hotshade.status.json";
const LOCK_NAME: &str = ".hotshade.host";
const MAX_BYTES: u64 = 256 << 20;

/// The writing end. Of several hosts on one directory, one at a time writes.
pub struct StatusFile {
    dir: PathBuf,
    lock: Option<File>,
    written: Vec<u8>,
    /// The last reason for not writing, so that each is logged once.
    complaint: Option<String>,
}

impl StatusFile {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), lock: None, written: Vec::new(), complaint: None }
    }

    /// Brings the file up to date. The title goes on without it if that fails.
    pub fn write(&mut self, status: &Status) {
        let complaint = self.try_write(status).err().map(|error| error.to_string());
        if let Some(cause) = complaint.as_ref().filter(|_| complaint != self.complaint) {
            log::warn!("commands cannot see this host: {}: {cause}", self.dir.join(FILE_NAME).display());
        }
        self.complaint = complaint;
    }

    fn try_write(&mut self, status: &Status) -> io::Result<()> {
        let path = self.dir.join(FILE_NAME);
        if !self.holds_lock() {
            self.lock = None;
            let lock = open_lock(&self.dir.join(LOCK_NAME))?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => return Err(io::Error::other("another host is writing it")),
                locked => locked?,
            }
            self.lock = Some(lock);
            self.written.clear();
        }
        let content = serde_json::to_vec(status)?;
        if content != self.written || !path.exists() {
            replace_file(&path, &content)?;
            self.written = content;
        }
        Ok(())
    }

    /// A lock on a file that has been deleted, with its directory perhaps, tells nobody anything.
    fn holds_lock(&self) -> bool {
        self.lock.as_ref().is_some_and(|lock| platform::is_named(lock, &self.dir.join(LOCK_NAME)))
    }
}

impl Drop for StatusFile {
    fn drop(&mut self) {
        if self.holds_lock() {
            let _ = fs::remove_file(self.dir.join(FILE_NAME));
            let _ = fs::remove_file(self.dir.join(LOCK_NAME));
        }
    }
}

/// Opens a file that exists only to be locked.
pub fn open_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Whether a host is running on the directory.
pub fn host_is_running(dir: &Path) -> bool {
    File::open(dir.join(LOCK_NAME)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The file's content, if it has been written.
pub fn read(dir: &Path) -> Result<Option<Status>, Error> {
    let path = dir.join(FILE_NAME);
    match read_file(&path, MAX_BYTES) {
        Ok(content) => serde_json::from_slice(&content).map_err(|error| Error::new(&path, error)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::new(&path, error)),
    }
}
