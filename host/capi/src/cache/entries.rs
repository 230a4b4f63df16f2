//! Getting entries, holding them, and what else a host tells the cache.

use std::ffi::c_void;
use std::sync::Arc;

use hotshade_cache::{BuildError, Cache, Pin};

use super::kinds::hotshade_key;
use super::objects::{self, HostObject};
use super::transactions::{self, hotshade_transaction};
use crate::boundary::handles::{Brief, Tag};
use crate::boundary::pointers::{self, Out, Versioned, hotshade_bytes};
use crate::boundary::status::*;
use crate::boundary::{call, call_with};
use crate::runtime::{RUNTIMES, call_on, hotshade_runtime, no_limit_for_zero};

static ENTRIES: Brief<Held> = Brief::new(Tag::Entry);

struct Held {
    owner: hotshade_runtime,
    pin: Pin,
    object: Option<Arc<HostObject>>,
}

/// A hold on an entry, which stays in memory until every hold on it has been released.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_entry {
    /// Zero is null.
    pub id: u64,
}

/// Builds the entry for `key`, and puts it into `transaction` with whatever else the same compile makes. Anything but
/// `HOTSHADE_OK` publishes nothing: the caller then gets an ordinary result as it is, and `HOTSHADE_NOT_BUILT` for a
/// failure. Both arguments live until it returns. It runs on the thread that asked, with no lock of ours held, and may
/// call hotshade, but not to build its own key or lead.
pub type hotshade_build_fn = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        key: *const hotshade_key,
        transaction: hotshade_transaction,
    ) -> hotshade_status,
>;

/// The title does not need the entry yet, as at a registration or in a prewarm. This counts as no use.
pub const HOTSHADE_FETCH_AHEAD: u32 = 1;
/// Only memory is looked at. The call neither reads nor builds, and never waits.
pub const HOTSHADE_FETCH_RESIDENT: u32 = 2;

/// A request for one entry.
#[repr(C)]
pub struct hotshade_fetch {
    /// The size of this struct.
    pub size: usize,
    /// The entry.
    pub key: hotshade_key,
    /// Called if it is neither in memory nor stored. Other callers wait for that one build; if it fails, the next of
    /// them runs its own. That wait blocks the thread, and with it any fiber that needs the thread. With none, the call
    /// waits for no build, and gives `HOTSHADE_MISS`.
    pub build: hotshade_build_fn,
    /// Passed to it.
    pub user: *mut c_void,
    /// If one build makes several entries, the same one of their keys whichever is wanted, so that callers share that
    /// build too. Or none.
    pub lead: *const hotshade_key,
    /// Any of `HOTSHADE_FETCH_*`.
    pub flags: u32,
    /// Zero.
    pub reserved: u32,
}

/// What an entry holds.
#[repr(C)]
pub struct hotshade_entry_info {
    /// The size of this struct.
    pub size: usize,
    /// Its bytes, which start on a multiple of four. Empty for an object.
    pub data: hotshade_bytes,
    /// Its object, or null for bytes. Every holder of the entry has the same one.
    pub object: *mut c_void,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_fetch {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_entry_info {}

/// Load or build the entry before the registration is over.
pub const HOTSHADE_WHEN_NOW: u32 = 0;
/// Do so soon, on another thread.
pub const HOTSHADE_WHEN_BACKGROUND: u32 = 1;
/// Leave it until the title needs it.
pub const HOTSHADE_WHEN_ON_USE: u32 = 2;

const _: () = {
    use hotshade_plugin_api::policy::When;
    assert!(HOTSHADE_WHEN_NOW == When::NOW.0 && HOTSHADE_WHEN_BACKGROUND == When::BACKGROUND.0);
    assert!(HOTSHADE_WHEN_ON_USE == When::ON_USE.0);
};

/// # Safety
/// The request's pointers are as the header says.
unsafe fn get(runtime: hotshade_runtime, cache: &Cache, request: &hotshade_fetch) -> Outcome<Pin> {
    require_flags(request.flags, HOTSHADE_FETCH_AHEAD | HOTSHADE_FETCH_RESIDENT)?;
    require_zero(request.reserved)?;
    let key = request.key.of(runtime)?;
    let lead = match request.lead.is_null() {
        true => key,
        // SAFETY: the caller's promise.
        false => unsafe { pointers::reference(request.lead, "lead") }?.of(runtime)?,
    };
    let fetch = cache.fetch(&key).together_with(&lead);
    let fetch = if request.flags & HOTSHADE_FETCH_AHEAD != 0 { fetch.ahead() } else { fetch };
    let found = match request.build {
        _ if request.flags & HOTSHADE_FETCH_RESIDENT != 0 => fetch.resident(),
        None => fetch.get(),
        Some(build) => {
            // SAFETY: the caller's promise.
            let build = |lent| unsafe { build(request.user, &raw const request.key, lent) };
            let built = fetch.or_build(|transaction| transactions::lend(runtime, transaction, build));
            Some(built.map_err(|error| match error {
                BuildError::Failed(failure) => failure,
                _ => Failure::quiet(HOTSHADE_NOT_BUILT, "the build callback did not put the entry that was wanted"),
            })?)
        }
    };
    found.ok_or_else(|| Failure::quiet(HOTSHADE_MISS, "the cache has no such entry"))
}

/// Uses an entry: from memory, from disk, or from a build. A missing or damaged one is a miss, and never a failure.
///
/// Thread: any. The hold is yours to release, and nothing is kept of `fetch`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_cache_get(
    runtime: hotshade_runtime,
    fetch: *const hotshade_fetch,
    entry: *mut hotshade_entry,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe {
        call_with("hotshade_cache_get", error, || {
            let (out, request) = (Out::plain(entry, "entry")?, pointers::sized(fetch, "fetch")?);
            let host = RUNTIMES.get(runtime.id)?;
            let pin = get(runtime, host.runtime.cache(), &request)?;
            ENTRIES
                .insert(Held { owner: runtime, object: objects::hold(&pin), pin })
                .map(|id| out.write(hotshade_entry { id }))
        })
    }
}

/// Announces the entries of one shader, and sets each member of `when` to the `prepare` policy's advice, one of
/// `HOTSHADE_WHEN_*`. The work is yours: get them with `HOTSHADE_FETCH_AHEAD` then.
///
/// Thread: any. Both arrays are yours, and have `count` members.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_cache_register(
    runtime: hotshade_runtime,
    keys: *const hotshade_key,
    count: usize,
    when: *mut u32,
) -> hotshade_status {
    // SAFETY: the header's rules.
    call_on("hotshade_cache_register", runtime, |own| unsafe {
        let keys = pointers::slice(keys, count, "keys")?.iter().map(|key| key.of(runtime));
        let keys = keys.collect::<Outcome<Vec<_>>>()?;
        require(count == 0 || !when.is_null(), HOTSHADE_INVALID, "when is null")?;
        for (index, advice) in own.cache().register(&keys).into_iter().enumerate() {
            when.add(index).write_unaligned(advice.0);
        }
        Ok(())
    })
}

/// Gives an entry's size if it is in memory or stored, and else `HOTSHADE_MISS`. It loads nothing, and is no use.
///
/// Thread: any. Both pointers are yours.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_cache_get_size(
    runtime: hotshade_runtime,
    key: *const hotshade_key,
    bytes: *mut u64,
) -> hotshade_status {
    // SAFETY: the header's rules.
    call_on("hotshade_cache_get_size", runtime, |own| unsafe {
        let (out, key) = (Out::plain(bytes, "bytes")?, pointers::reference(key, "key")?.of(runtime)?);
        let size = own.cache().size(&key).map(|size| out.write(size));
        size.ok_or_else(|| Failure::quiet(HOTSHADE_MISS, "the cache has no such entry"))
    })
}

/// Withdraws an entry, as when a driver rejects it, so that another value can be put. Holders keep the old one. If none
/// is put, a later session may find the old one again.
///
/// Thread: any. Nothing is kept of `key`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_cache_remove(runtime: hotshade_runtime, key: *const hotshade_key) -> hotshade_status {
    // SAFETY: the header's rules.
    call_on("hotshade_cache_remove", runtime, |own| unsafe {
        pointers::reference(key, "key")?.of(runtime).map(|key| own.cache().remove(&key))
    })
}

/// Makes every hold that was taken so far outdated, as when you have swapped your compiler and keys have changed.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_cache_outdate(runtime: hotshade_runtime) -> hotshade_status {
    call("hotshade_cache_outdate", || RUNTIMES.get(runtime.id).map(|host| host.runtime.cache().expire_handles()))
}

/// Changes the memory budget, as when the system is short of memory, and evicts down to it. Zero is no limit.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_cache_set_memory_budget(runtime: hotshade_runtime, bytes: u64) -> hotshade_status {
    call_on("hotshade_cache_set_memory_budget", runtime, |runtime| {
        runtime.cache().set_memory_budget(no_limit_for_zero(bytes));
        Ok(())
    })
}

/// Says whether you are building ahead in bulk. Policies are told, and meanwhile the cache makes no timed flush.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_cache_set_prewarming(runtime: hotshade_runtime, is_prewarming: bool) -> hotshade_status {
    call("hotshade_cache_set_prewarming", || {
        let host = RUNTIMES.get(runtime.id)?;
        // The new one begins before the old one ends, and that ends with no lock held.
        let new = is_prewarming.then(|| host.runtime.cache().begin_prewarming());
        let old = std::mem::replace(&mut *host.prewarming.lock(), new);
        drop(old);
        Ok(())
    })
}

/// Says what an entry holds.
///
/// Thread: any. What `info` points to is ours, may be read from any thread, and lives until the hold is released.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_entry_get_info(entry: hotshade_entry, info: *mut hotshade_entry_info) -> hotshade_status {
    call("hotshade_entry_get_info", || {
        // SAFETY: the header's rules.
        let out = unsafe { Out::sized(info, "info") }?;
        ENTRIES.with(entry.id, |held| {
            let (bytes, object) = (held.pin.bytes(), held.object.as_ref());
            // An empty slice's pointer is on no word.
            let data = if bytes.is_empty() { std::ptr::null() } else { bytes.as_ptr().cast() };
            let object = object.map_or(std::ptr::null_mut(), |object| object.pointer.get());
            out.write(hotshade_entry_info { size: 0, data: hotshade_bytes { data, count: bytes.len() }, object });
        })
    })
}

/// Counts a use of an entry that you hold. On `HOTSHADE_OUTDATED`, release it and whatever you made from it, and get it
/// again when it is needed.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_entry_touch(entry: hotshade_entry) -> hotshade_status {
    call("hotshade_entry_touch", || {
        let (runtime, handle) = ENTRIES.with(entry.id, |held| (held.owner, held.pin.handle()))?;
        let is_current = RUNTIMES.get(runtime.id)?.runtime.cache().touch(handle);
        require(is_current, HOTSHADE_OUTDATED, "the cache wants the entry back")
    })
}

/// Ends a hold.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_entry_release(entry: hotshade_entry) -> hotshade_status {
    call("hotshade_entry_release", || ENTRIES.remove(entry.id).map(drop))
}
