//! Everything the store asks of a file system, so that tests can fail, tear, reorder or lose any of it.

use std::fs::{self, OpenOptions};
use std::io::{self, IoSlice, Write};
use std::path::Path;

use super::os::{self, Mapping};

/// A file system. Changes to a folder are durable after [`sync_folder`](Self::sync_folder), and renames are atomic.
pub(crate) trait Disk: Send + Sync {
    /// The names of the plain files in a folder. Names that are not UTF-8 are left out: none of ours is.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    fn make_folder(&self, folder: &Path) -> io::Result<()>;
    fn sync_folder(&self, folder: &Path) -> io::Result<()>;
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>>;
    fn size(&self, path: &Path) -> io::Result<u64>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// Of a file that exists, in order to lock or sync it.
    Control,
    /// Of a file that must not exist yet.
    Create,
}

/// An open file. What is appended is durable after [`sync`](Self::sync).
pub(crate) trait File: Send + Sync {
    fn len(&self) -> io::Result<u64>;
    /// Reads exactly `len` bytes, or fails with `UnexpectedEof`.
    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>>;
    /// May leave any prefix behind when it fails.
    fn append(&mut self, parts: &mut [IoSlice<'_>]) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Takes the file's lock until it is closed or its process dies. False if someone else has it.
    fn try_lock(&self) -> io::Result<bool>;

    /// A hint that these bytes will be synced, so the disk may as well begin.
    fn start_writeback(&self, _offset: u64, _len: u64) {}

    fn map(&self) -> io::Result<Mapping> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// The machine's own file system.
pub(crate) struct RealDisk;

impl Disk for RealDisk {
    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            // Opening a pipe that happens to bear one of our names would hang.
            if entry.file_type().is_ok_and(|kind| kind.is_file() || (kind.is_symlink() && entry.path().is_file())) {
                names.extend(entry.file_name().into_string());
            }
        }
        Ok(names)
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        os::sync_folder(folder)
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let mut options = OpenOptions::new();
        options.read(true).write(access != Access::Read).create_new(access == Access::Create);
        let file = options.open(path)?;
        os::spare_access_times(&file);
        Ok(Box::new(file))
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(fs::metadata(path)?.len())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        os::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        os::remove(path)
    }
}

impl File for fs::File {
    fn len(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        os::read(self, offset, len)
    }

    fn append(&mut self, mut parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        IoSlice::advance_slices(&mut parts, 0);
        while !parts.is_empty() {
            match self.write_vectored(parts) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn try_lock(&self) -> io::Result<bool> {
        os::try_lock(self)
    }

    fn start_writeback(&self, offset: u64, len: u64) {
        os::start_writeback(self, offset, len);
    }

    fn map(&self) -> io::Result<Mapping> {
        Mapping::of(self)
    }
}
