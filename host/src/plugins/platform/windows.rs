//! The Windows side of loading plugins.

use std::ffi::{OsString, c_void};
use std::fs::{self, Metadata};
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
    fn GetModuleFileNameW(module: *mut c_void, name: *mut u16, capacity: u32) -> u32;
    safe fn SetErrorMode(mode: u32) -> u32;
}

/// # Safety
/// Runs the library's initialisers.
pub unsafe fn open_library(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: passed on to the caller.
    unsafe { libloading::Library::new(path) }
}

/// Makes a directory, which inherits who may write to it from its parent.
pub fn create_directory(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Writes a file, which inherits who may write to it from its directory.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::write(path, content)
}

/// Access lists are not examined, as `docs/plugins.md` says.
pub fn check_private(_metadata: &Metadata) -> Result<(), String> {
    Ok(())
}

/// The first number tells a file from another that took its name, and the rest from itself before any change.
pub fn file_version(metadata: &Metadata) -> [u64; 3] {
    [metadata.creation_time(), metadata.last_write_time(), 0]
}

/// Whether `count` more keys can be made. There is no call that counts them.
pub fn has_thread_local_keys(count: usize) -> bool {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn TlsAlloc() -> u32;
        fn TlsFree(key: u32) -> i32;
    }
    let keys: Vec<_> = std::iter::from_fn(|| Some(TlsAlloc()).filter(|&key| key != u32::MAX)).take(count).collect();
    for &key in &keys {
        // SAFETY: the key was made above, and nothing has used it.
        unsafe { TlsFree(key) };
    }
    keys.len() == count
}

/// Windows trims unused pages of an image from the working set by itself.
pub fn release_code_pages(_address: usize) {}

/// A loaded DLL cannot be deleted, so copies outlive their process. Deleting one that is still in use just fails.
pub fn remove_unused_copies(prefix: &str) {
    // A young one may be about to be loaded.
    let old = |entry: &fs::DirEntry| {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > Duration::from_secs(600)))
    };
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(prefix) && old(&entry) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// The file that holds this code: our DLL, or the program that we are linked into.
pub fn own_file() -> Option<PathBuf> {
    const FROM_ADDRESS: u32 = 4;
    const UNCHANGED_REFCOUNT: u32 = 2;
    let mut module = std::ptr::null_mut();
    let mut name = vec![0; 32_768];
    // SAFETY: `module` and `name` are valid for the writes, and the address is only looked up.
    let length = unsafe {
        let found = GetModuleHandleExW(FROM_ADDRESS | UNCHANGED_REFCOUNT, own_file as *const c_void, &raw mut module);
        (found != 0).then(|| GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32))?
    };
    (length != 0).then(|| OsString::from_wide(&name[..length as usize]).into())
}

/// Keeps a helper that is expected to crash from opening a dialog.
pub fn crash_quietly() {
    const FAIL_CRITICAL_ERRORS: u32 = 1;
    const NO_FAULT_BOX: u32 = 2;
    SetErrorMode(FAIL_CRITICAL_ERRORS | NO_FAULT_BOX);
}
