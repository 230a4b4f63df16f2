//! The crate's platform code: positioned reads, locks, mapped files, and renaming or deleting a file that is in use.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};

pub(super) use platform::{read, remove, rename, spare_access_times, start_writeback, sync_folder, try_lock};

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
    pub use std::fs::{remove_file as remove, rename};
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
    use std::fs::{self, File};
    use std::io;
    use std::ops::Range;
    use std::os::windows::fs::FileExt;
    use std::os::windows::io::AsRawHandle;
    use std::path::Path;
    use std::time::Duration;

    use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION};
    use windows_sys::Win32::Storage::FileSystem::LockFile;
    use windows_sys::Win32::System::Memory::VirtualUnlock;

    use crate::store::name::{PackName, Stage};

    fn code(error: &io::Error) -> u32 {
        error.raw_os_error().unwrap_or(0).cast_unsigned()
    }

    /// This moves the file's cursor, so a pack is never read through the handle that appends to it.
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
        // SAFETY: the handle is open for as long as `file` is borrowed, and the call takes no pointer.
        if unsafe { LockFile(file.as_raw_handle(), 0, 1 << 30, 1, 0) } != 0 {
            return Ok(true);
        }
        let error = io::Error::last_os_error();
        if code(&error) == ERROR_LOCK_VIOLATION { Ok(false) } else { Err(error) }
    }

    /// Waits up to a second for whoever has one of the files open, such as a note's reader or a virus scanner.
    pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
        for pause in 0..10 {
            match fs::rename(from, to) {
                Err(error) if matches!(code(&error), ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION) => {
                    std::thread::sleep(Duration::from_millis(1 << pause));
                }
                result => return result,
            }
        }
        fs::rename(from, to)
    }

    /// Deleting a file that is open or mapped may fail, or leave its name in the folder until it is closed. So it
    /// takes a temporary name first, which readers pass over and a later janitor deletes.
    pub fn remove(path: &Path) -> io::Result<()> {
        let doomed = path.with_file_name(PackName::new(0, Stage::Temporary).to_string());
        rename(path, &doomed)?;
        let _ = fs::remove_file(doomed);
        Ok(())
    }

    /// NTFS journals its folders in order, and offers nothing more.
    pub fn sync_folder(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn start_writeback(_: &File, _: u64, _: u64) {}

    pub fn spare_access_times(_: &File) {}

    pub fn release(map: &memmap2::Mmap, range: Range<usize>) {
        let bytes = &map[range];
        // SAFETY: unlocking pages that are not locked takes them out of the working set, and changes none of them.
        unsafe { VirtualUnlock(bytes.as_ptr().cast(), bytes.len()) };
    }
}
