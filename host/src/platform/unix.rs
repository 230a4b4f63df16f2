//! The Unix side.

use std::ffi::{CStr, OsStr, c_int, c_void};
pub use std::fs::rename;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// Binds every symbol at once, so that a missing one is a refusal and not a later crash.
///
/// # Safety
/// Runs the library's initialisers.
pub unsafe fn open_library(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: passed on to the caller.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map(Into::into)
}

/// Makes a directory that [`check_private`] accepts, whatever the umask.
pub fn create_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(path)
}

/// Writes a file that [`check_private`] accepts, whatever the umask.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    File::options().write(true).create(true).truncate(true).mode(0o644).open(path)?.write_all(content)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

/// Fails if another user could put code there.
pub fn check_private(_: &Path, metadata: &Metadata) -> Result<(), String> {
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    // A umask of 002 is common, so a build's output is often writable by its owner's own group.
    let is_shared = metadata.is_dir() && metadata.mode() & 0o020 != 0 && !is_own_group(user, metadata.gid());
    if metadata.mode() & 0o002 != 0 || is_shared {
        return Err("other users can write to it, and a plugin runs with your rights; run chmod go-w on it".into());
    }
    if metadata.is_dir() && metadata.uid() != user && metadata.uid() != 0 {
        return Err("it belongs to another user, and a plugin runs with your rights; use a directory of yours".into());
    }
    Ok(())
}

/// Whether the group is the one that many systems make for each user alone, and then give a umask of 002.
fn is_own_group(user: libc::uid_t, group: libc::gid_t) -> bool {
    let (mut account, mut entry) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (mut found_account, mut found_entry) = (std::ptr::null_mut(), std::ptr::null_mut());
    let mut text = vec![0; 32 << 10];
    let (first, second) = text.split_at_mut(16 << 10);
    // SAFETY: each call leaves a null result, or fills its struct with pointers into its own half of `text`. Names end
    // in a zero, and the list of members in a null pointer.
    unsafe {
        libc::getpwuid_r(user, account.as_mut_ptr(), first.as_mut_ptr(), first.len(), &raw mut found_account);
        libc::getgrgid_r(group, entry.as_mut_ptr(), second.as_mut_ptr(), second.len(), &raw mut found_entry);
        let Some((account, entry)) = found_account.as_ref().zip(found_entry.as_ref()) else { return false };
        let members = (0..).map(|index| entry.gr_mem.add(index).read_unaligned()).take_while(|name| !name.is_null());
        let names = std::iter::once(entry.gr_name).chain(members).map(|name| CStr::from_ptr(name));
        is_alone_in((CStr::from_ptr(account.pw_name), account.pw_gid), group, names)
    }
}

/// `names` are the group's own and its listed members'. Root's group takes in service accounts without listing them.
fn is_alone_in<'a>(user: (&CStr, libc::gid_t), group: libc::gid_t, mut names: impl Iterator<Item = &'a CStr>) -> bool {
    group != 0 && group == user.1 && names.all(|name| name == user.0)
}

/// The first number tells a file from another that took its name, and the rest from itself before any change.
pub fn file_version(_: &Path, metadata: &Metadata) -> [u64; 3] {
    [metadata.ino(), metadata.ctime() as u64, metadata.ctime_nsec() as u64]
}

/// Whether the path still leads to this open file.
pub fn is_named(file: &File, path: &Path) -> bool {
    let version = |metadata: io::Result<Metadata>| metadata.ok().map(|metadata| file_version(path, &metadata));
    let named = version(fs::metadata(path));
    named.is_some() && version(file.metadata()) == named
}

/// Whether `count` more keys can be made. There is no call that counts them.
pub fn has_thread_local_keys(count: usize) -> bool {
    let create = || {
        let mut key = 0;
        // SAFETY: `key` is valid for the write.
        (unsafe { libc::pthread_key_create(&raw mut key, None) } == 0).then_some(key)
    };
    let keys: Vec<_> = std::iter::from_fn(create).take(count).collect();
    for &key in &keys {
        // SAFETY: the key was made above, and nothing has used it.
        unsafe { libc::pthread_key_delete(key) };
    }
    keys.len() == count
}

/// Drops the resident pages of the read-only segments of each library that holds one of the `addresses`, which are
/// sorted. One walk serves all, since a walk reads every library's headers in again.
pub fn release_code_pages(addresses: &[usize]) {
    unsafe extern "C" fn visit(library: *mut libc::dl_phdr_info, _size: usize, addresses: *mut c_void) -> c_int {
        // SAFETY: the system passes a valid description, with `dlpi_phnum` program headers.
        let (base, headers) = unsafe {
            let library = &*library;
            (library.dlpi_addr as usize, std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()))
        };
        let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
            let start = base + header.p_vaddr as usize;
            (start..start + header.p_memsz as usize, header.p_flags & libc::PF_W != 0)
        });
        // SAFETY: this is the pointer that is passed below, whose target outlives the walk.
        let addresses = unsafe { *addresses.cast::<&[usize]>() };
        let below = |limit: usize| addresses.partition_point(|&address| address < limit);
        // The headers lie in the first segment, so they are all read before any is dropped.
        let segments: Vec<_> = segments.collect();
        if segments.iter().all(|(range, _)| below(range.start) == below(range.end)) {
            return 0;
        }
        // SAFETY: `sysconf` has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        for (range, _) in segments.into_iter().filter(|(_, writable)| !writable) {
            let (start, end) = (range.start.next_multiple_of(page), range.end / page * page);
            // SAFETY: these whole pages map our private copy of the file and were never written, so the system reads
            // the same bytes in again when they are next touched.
            unsafe { libc::madvise(start as *mut c_void, end.saturating_sub(start), libc::MADV_DONTNEED) };
        }
        0
    }
    // SAFETY: `visit` has the signature that the system calls, and only reads the addresses.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw const addresses).cast_mut().cast()) };
}

/// Gives freed memory back to the system. glibc would keep a thread's peak in whichever arena that thread was dealt.
pub fn release_free_memory() {
    // SAFETY: it has no preconditions, and touches only what is free.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Nothing is left over here, because a copy can be deleted as soon as it is loaded.
pub fn remove_unused_copies(_prefix: &str) {}

/// Our shared library is linked so that it is never unmapped.
pub fn stay_loaded() {}

/// The file that holds this code: our shared library, or the program that we are linked into.
pub fn own_file() -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: on success `dladdr` fills `info`, whose name is null or a string that lives as long as this code.
    let name = unsafe {
        let found = libc::dladdr(own_file as *const c_void, info.as_mut_ptr()) != 0;
        CStr::from_ptr(found.then(|| info.assume_init().dli_fname).filter(|name| !name.is_null())?)
    };
    // A relative name would be looked up in whatever the current directory has become.
    Some(PathBuf::from(OsStr::from_bytes(name.to_bytes()))).filter(|path| path.is_absolute())
}

/// No program gets a window here unless it asks for one.
pub fn unseen_command(program: &Path) -> Command {
    Command::new(program)
}

/// Keeps a helper that is expected to crash from leaving a core file.
pub fn crash_quietly() {
    // SAFETY: the limit is a valid struct that outlives the call.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

pub fn processor_name() -> Option<String> {
    field("/proc/cpuinfo", "model name")
}

/// The most that this process's resident set has been, in bytes.
pub fn peak_resident_set() -> Option<u64> {
    Some(field("/proc/self/status", "VmHWM")?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_users_private_group_counts_as_the_user() {
        let is_anns = |group, names: &[&CStr]| is_alone_in((c"ann", 1000), group, names.iter().copied());
        assert!(is_anns(1000, &[c"ann"]) && is_anns(1000, &[c"ann", c"ann"]));
        assert!(!is_anns(1000, &[c"users"]) && !is_anns(1000, &[c"ann", c"bob"]) && !is_anns(1001, &[c"ann"]));
        assert!(!is_own_group(0, 0), "root's group");
        assert!(!is_own_group(0x7654_3210, 0x7654_3210), "no such account");
    }
}
