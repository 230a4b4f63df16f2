//! The crate's platform code: positioned reads, locks, and mapped files.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};

pub(super) use platform::{read, spare_access_times, start_writeback, sync_folder, try_lock};

/// Linux grows a process's table of descriptors when it is full, and every thread that opens a file then waits for some
/// 20 ms. Asking for a high number grows it early, and only this thread waits.
#[cfg(target_os = "linux")]
pub(super) fn reserve_descriptors(count: usize) {
    use std::os::fd::AsRawFd;
    if let Ok(any) = File::open("/") {
        let _ = rustix::io::fcntl_dupfd_cloexec(&any, any.as_raw_fd().saturating_add(count as i32));
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn reserve_descriptors(_: usize) {}

/// A whole file, mapped for reading.
pub(crate) struct Mapping(memmap2::Mmap);

impl Mapping {
    pub(super) fn of(file: &File) -> io::Result<Mapping> {
        // SAFETY: no writer of ours changes or truncates bytes of a pack once they are written. That nothing else does
        // is what a user accepts by opting in to views.
        unsafe { memmap2::Mmap::map(file) }.map(Mapping)
    }

    /// Lets these pages, and those that were mapped along with them, leave the resident set.
    pub(super) fn release(&self, range: Range<usize>) {
        platform::release(&self.0, range);
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

fn buffer(len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    Ok(bytes)
}

#[cfg(unix)]
mod platform {
    use std::fs::{File, TryLockError};
    use std::io;
    use std::ops::Range;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    /// The standard library would want the buffer zeroed first, which adds a tenth to a read.
    pub fn read(file: &File, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = super::buffer(len)?;
        while bytes.len() < len {
            let at = offset + bytes.len() as u64;
            match rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), at) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        bytes.truncate(len);
        Ok(bytes)
    }

    pub fn try_lock(file: &File) -> io::Result<bool> {
        match file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn sync_folder(folder: &Path) -> io::Result<()> {
        match File::open(folder)?.sync_all() {
            // Some file systems cannot sync a folder, and say so thus.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
            result => result,
        }
    }

    #[cfg(target_os = "linux")]
    pub fn start_writeback(file: &File, offset: u64, len: u64) {
        // SAFETY: the call takes no pointer. It is a hint, and an error shows in the sync that follows.
        unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, len as _, libc::SYNC_FILE_RANGE_WRITE) };
    }

    #[cfg(not(target_os = "linux"))]
    pub fn start_writeback(_: &File, _: u64, _: u64) {}

    /// Asks the system not to look at the file's access time on each read. It refuses for a file of another user's.
    #[cfg(target_os = "linux")]
    pub fn spare_access_times(file: &File) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_NOATIME) };
    }

    #[cfg(not(target_os = "linux"))]
    pub fn spare_access_times(_: &File) {}

    pub fn release(map: &memmap2::Mmap, range: Range<usize>) {
        // A fault maps the whole folio around it, which can be this large.
        const WINDOW: usize = 2 << 20;
        let start = range.start - range.start % WINDOW;
        let end = range.end.next_multiple_of(WINDOW).min(map.len());
        // SAFETY: the mapping is shared and read-only, so the next access finds the same bytes in the file.
        let _ = unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, end - start) };
    }
}

#[cfg(windows)]
mod platform {
    use std::fs::File;
    use std::io;
    use std::ops::Range;
    use std::os::windows::fs::FileExt;
    use std::os::windows::io::{AsRawHandle, RawHandle};
    use std::path::Path;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn LockFile(file: RawHandle, offset_low: u32, offset_high: u32, len_low: u32, len_high: u32) -> i32;
    }

    pub fn read(file: &File, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = super::buffer(len)?;
        bytes.resize(len, 0);
        let mut done = 0;
        while done < len {
            match file.seek_read(&mut bytes[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                got => done += got,
            }
        }
        Ok(bytes)
    }

    /// Locks one byte far past the end, because a lock here keeps readers out of the range it covers.
    pub fn try_lock(file: &File) -> io::Result<bool> {
        const ERROR_LOCK_VIOLATION: i32 = 33;
        // SAFETY: the handle is open for as long as `file` is borrowed, and the call takes no pointer.
        if unsafe { LockFile(file.as_raw_handle(), 0, 1 << 30, 1, 0) } != 0 {
            return Ok(true);
        }
        let error = io::Error::last_os_error();
        if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION) { Ok(false) } else { Err(error) }
    }

    /// NTFS journals its folders in order, and offers nothing more.
    pub fn sync_folder(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn start_writeback(_: &File, _: u64, _: u64) {}

    pub fn spare_access_times(_: &File) {}

    pub fn release(_: &memmap2::Mmap, _: Range<usize>) {}
}
