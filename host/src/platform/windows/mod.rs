//! The Windows side.

mod rights;

use std::ffi::{OsString, c_void};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;
use std::time::Duration;

pub use rights::{check_private, create_directory};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, HMODULE};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_READ_ATTRIBUTES, FileBasicInfo,
    GetFileInformationByHandle, GetFileInformationByHandleEx,
};
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleFileNameW, GetModuleHandleExW,
};
use windows_sys::Win32::System::Memory::{MEMORY_BASIC_INFORMATION, VirtualQuery, VirtualUnlock};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    DETACHED_PROCESS, GetCurrentProcess, TLS_OUT_OF_INDEXES, TlsAlloc, TlsFree,
};

/// # Safety
/// Runs the library's initialisers.
pub unsafe fn open_library(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: passed on to the caller.
    unsafe { libloading::Library::new(path) }
}

/// Writes a file, which inherits who may write to it from its directory.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::write(path, content)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.seek_write(bytes, offset)
}

/// Waits up to a second for whoever has one of the files open, such as a reader or a virus scanner.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    for pause in 0..10 {
        match fs::rename(from, to).as_ref().map_err(|error| error.raw_os_error().unwrap_or(0).cast_unsigned()) {
            Ok(()) => return Ok(()),
            Err(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION) => std::thread::sleep(Duration::from_millis(1 << pause)),
            Err(_) => break,
        }
    }
    fs::rename(from, to)
}

/// The first number tells a file from another that took its name, and the rest from itself before any change.
///
/// The times in `Metadata` would not do: a copy keeps the time of writing, and a new file inherits the time of
/// creation from the one whose name it takes.
pub fn file_version(path: &Path, _: &Metadata) -> [u64; 3] {
    // The flag lets a directory be opened.
    let file = File::options().access_mode(FILE_READ_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    file.ok().and_then(|file| version(&file)).unwrap_or_default()
}

/// Whether the path still leads to this open file.
pub fn is_named(file: &File, path: &Path) -> bool {
    let named = File::open(path).ok().and_then(|named| version(&named));
    named.is_some() && version(file) == named
}

fn version(file: &File) -> Option<[u64; 3]> {
    let (mut identity, mut times) = (BY_HANDLE_FILE_INFORMATION::default(), FILE_BASIC_INFO::default());
    let (handle, size) = (file.as_raw_handle(), size_of_val(&times) as u32);
    // SAFETY: the handle is open, and each struct is the one that its call fills.
    let found = unsafe {
        GetFileInformationByHandle(handle, &raw mut identity) != 0
            && GetFileInformationByHandleEx(handle, FileBasicInfo, (&raw mut times).cast(), size) != 0
    };
    let index = u64::from(identity.nFileIndexHigh) << 32 | u64::from(identity.nFileIndexLow);
    found.then_some([index, times.ChangeTime.cast_unsigned(), times.LastWriteTime.cast_unsigned()])
}

/// Whether `count` more keys can be made. There is no call that counts them.
pub fn has_thread_local_keys(count: usize) -> bool {
    // SAFETY: `TlsAlloc` has no preconditions.
    let create = || Some(unsafe { TlsAlloc() }).filter(|&key| key != TLS_OUT_OF_INDEXES);
    let keys: Vec<_> = std::iter::from_fn(create).take(count).collect();
    for &key in &keys {
        // SAFETY: the key was made above, and nothing has used it.
        unsafe { TlsFree(key) };
    }
    keys.len() == count
}

/// Takes the pages of each library that holds one of the `addresses` out of the working set.
pub fn release_code_pages(addresses: &[usize]) {
    addresses.iter().for_each(|&address| release_pages_of(address));
}

fn release_pages_of(address: usize) {
    let region_at = |address: *const c_void| {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: the size is the struct's, and the address is only looked up.
        (unsafe { VirtualQuery(address, &raw mut region, size_of_val(&region)) } != 0).then_some(region)
    };
    let Some(library) = region_at(address as *const c_void).map(|region| region.AllocationBase) else { return };
    let next = |region: &MEMORY_BASIC_INFORMATION| region_at(region.BaseAddress.wrapping_byte_add(region.RegionSize));
    for region in std::iter::successors(region_at(library), next).take_while(|it| it.AllocationBase == library) {
        // SAFETY: unlocking pages that are not locked trims them, and changes none of their bytes.
        unsafe { VirtualUnlock(region.BaseAddress, region.RegionSize) };
    }
}

/// The process has one heap here, which the next thread uses again.
pub fn release_free_memory() {}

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

/// Keeps our DLL mapped for good, because a thread that a stalled plugin holds may return into it at any time.
pub fn stay_loaded() {
    pin_own_module();
}

fn pin_own_module() -> Option<HMODULE> {
    let (flags, mut module) = (GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, null_mut());
    // SAFETY: `module` is valid for the write, and the address is only looked up.
    (unsafe { GetModuleHandleExW(flags, pin_own_module as *const u16, &raw mut module) } != 0).then_some(module)
}

/// The file that holds this code: our DLL, or the program that we are linked into.
pub fn own_file() -> Option<PathBuf> {
    let (module, mut name) = (pin_own_module()?, vec![0; 32_768]);
    // SAFETY: `name` is as long as the call is told.
    let length = unsafe { GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32) };
    (length != 0).then(|| OsString::from_wide(&name[..length as usize]).into())
}

/// Starts a program without a console, whose window would flash up over a game that has none.
pub fn unseen_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.creation_flags(DETACHED_PROCESS);
    command
}

/// Keeps a helper that is expected to crash from opening a dialog.
pub fn crash_quietly() {
    // SAFETY: the call takes no pointer.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
}

pub fn processor_name() -> Option<String> {
    std::env::var("PROCESSOR_IDENTIFIER").ok()
}

/// The most that this process's working set has been, in bytes.
pub fn peak_resident_set() -> Option<u64> {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: the size is the struct's.
    let found = unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &raw mut counters, size_of_val(&counters) as _) };
    (found != 0).then_some(counters.PeakWorkingSetSize as u64)
}
