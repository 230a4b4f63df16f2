//! The runtime: the cache, the plugins and the workers, which the second and the third step share.

use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::time::Duration;

use hotshade::runtime::{Config, Runtime};

use crate::boundary::handles::{Shared, Tag};
use crate::boundary::pointers::{self, Out, User, Versioned};
use crate::boundary::status::*;
use crate::boundary::{call, call_with};
use crate::cache::kinds::Kinds;

const MAX_THREADS: u32 = 256;

pub static RUNTIMES: Shared<Host> = Shared::new(Tag::Runtime);

pub struct Host {
    /// They go first, while no other thread can be dropping the cache and its objects.
    pub kinds: Kinds,
    pub runtime: Runtime,
    /// The host's own prewarm. It ends last, when there is no policy left to wait for.
    pub prewarming: parking_lot::Mutex<Option<hotshade_cache::Prewarming>>,
}

/// A cache with its policies, the plugins and the recompiler's workers. An emulator has one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_runtime {
    /// Zero is null.
    pub id: u64,
}

/// Runs first on each thread that we start, on several at once, and must not call hotshade. The thread's name says what
/// it is for. One thread has no hook: it only waits for changes to the plugin directory.
pub type hotshade_thread_fn = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// The plugin directory is read once. Nothing is swapped, and `hotshade status`, `use` and `ab` find no host.
pub const HOTSHADE_RUNTIME_NO_WATCH: u32 = 1;

/// How to start a runtime.
#[repr(C)]
pub struct hotshade_runtime_config {
    /// The size of this struct.
    pub size: usize,
    /// Where entries are stored. With none, an evicted entry is built again.
    pub cache_dir: *const c_char,
    /// Where modules and `hotshade.toml` lie. It is made if it is missing. With none, the built-in plugins serve.
    pub plugin_dir: *const c_char,
    /// A file to which the session is added as a trace, or none.
    pub trace_file: *const c_char,
    /// The `hotshade` program, in which each module is tried before it enters your process. By default it is looked for
    /// beside this library, and in `../bin` from there. Without it a module is loaded untried, and the log says so.
    pub helper_file: *const c_char,
    /// Cache folders that are only read, such as packs shipped with a title. The first that has a key serves it.
    pub layer_dirs: *const *const c_char,
    /// How many there are.
    pub layer_count: usize,
    /// The most bytes of entries in memory. Zero is no limit. It yields to entries that you hold.
    pub memory_budget: u64,
    /// The most bytes in `cache_dir`. Zero is no limit.
    pub disk_budget: u64,
    /// Threads that compile, up to 256. The default is half of the cores, from 2 to 8.
    pub workers: u32,
    /// Any of `HOTSHADE_RUNTIME_*`.
    pub flags: u32,
    /// How long one call into a plugin may take before the plugin is set aside. The default is 5,000.
    pub plugin_timeout_ms: u32,
    /// How long a call waits for a policy's advice before it goes on without. The default is 20.
    pub policy_wait_ms: u32,
    /// A hook for each of our threads, or none.
    pub on_thread_start: hotshade_thread_fn,
    /// Passed to the hook.
    pub user: *mut c_void,
}

/// Totals since the runtime started. A use of an entry ends as a hit, a reload or a build.
#[repr(C)]
pub struct hotshade_runtime_counters {
    /// The size of this struct.
    pub size: usize,
    /// Frames ended.
    pub frames: u64,
    /// Uses that found their entry in memory.
    pub hits: u64,
    /// Uses that read it from disk.
    pub reloads: u64,
    /// Uses that built it.
    pub builds: u64,
    /// Entries read from disk ahead of any use.
    pub loads_ahead: u64,
    /// Builds that ran ahead of any use.
    pub builds_ahead: u64,
    /// The time that uses spent in reloads and builds.
    pub stall_us: u64,
    /// Entries that left memory.
    pub evictions: u64,
    /// The size of the entries in memory now.
    pub resident_bytes: u64,
    /// The most that it has been.
    pub peak_bytes: u64,
    /// The size of the packs in `cache_dir` now.
    pub disk_bytes: u64,
    /// Shaders that our recompiler has compiled.
    pub compiles: u64,
    /// Its tasks that are queued or running now.
    pub pending: u64,
    /// How often the active plugins have changed.
    pub swaps: u64,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_runtime_config {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_runtime_counters {}

pub fn milliseconds(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

/// Zero asks for the default.
pub fn thread_count(wanted: u32, default: usize) -> Outcome<usize> {
    require(wanted <= MAX_THREADS, HOTSHADE_INVALID, "a pool has at most 256 threads")?;
    Ok(if wanted == 0 { default } else { wanted as usize })
}

pub fn require_finished(is_finished: bool) -> Outcome {
    require(is_finished, HOTSHADE_UNFINISHED, "the work did not end in time, or the disk refused a write")
}

/// Fails for what another runtime made.
pub fn require_owner(owner: hotshade_runtime, runtime: hotshade_runtime, message: &'static str) -> Outcome {
    require(owner.id == runtime.id, HOTSHADE_BAD_HANDLE, message)
}

pub fn no_limit_for_zero(bytes: u64) -> u64 {
    if bytes == 0 { u64::MAX } else { bytes }
}

/// # Safety
/// Its pointers are as the header says.
unsafe fn configure(given: &hotshade_runtime_config) -> Outcome<Config> {
    require_flags(given.flags, HOTSHADE_RUNTIME_NO_WATCH)?;
    let mut config = Config::default();
    let (cache, plugins) = (&mut config.cache, &mut config.plugins);
    // SAFETY: the caller's promise.
    unsafe {
        cache.folder = pointers::path(given.cache_dir, "cache_dir")?;
        cache.trace = pointers::path(given.trace_file, "trace_file")?;
        plugins.dir = pointers::path(given.plugin_dir, "plugin_dir")?;
        plugins.helper = pointers::path(given.helper_file, "helper_file")?;
        for &layer in pointers::slice(given.layer_dirs, given.layer_count, "layer_dirs")? {
            cache.layers.push(pointers::path(layer, "a layer")?.ok_or_else(|| Failure::invalid("a layer is null"))?);
        }
    }
    plugins.watch = plugins.dir.is_some() && given.flags & HOTSHADE_RUNTIME_NO_WATCH == 0;
    [cache.memory_budget, cache.disk_budget] = [given.memory_budget, given.disk_budget].map(no_limit_for_zero);
    if given.plugin_timeout_ms != 0 {
        [config.plugin_timeout, cache.policy_stall, plugins.patience] = [milliseconds(given.plugin_timeout_ms); 3];
    }
    if given.policy_wait_ms != 0 {
        cache.policy_wait = milliseconds(given.policy_wait_ms);
    }
    config.workers = thread_count(given.workers, config.workers)?;
    if let (Some(hook), user) = (given.on_thread_start, User(given.user)) {
        // SAFETY: the host gave both for the runtime's life.
        config.on_thread_start = Some(Arc::new(move || unsafe { hook(user.get()) }));
    }
    Ok(config)
}

/// Loads the plugins, opens the cache and starts our threads. It returns before the cache's folder has been read.
///
/// Thread: any. The runtime is yours to shut down and release. Strings are copied; `user` must live until the shutdown.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_runtime_create(
    config: *const hotshade_runtime_config,
    runtime: *mut hotshade_runtime,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe {
        call_with("hotshade_runtime_create", error, || {
            let out = Out::plain(runtime, "runtime")?;
            let runtime = Runtime::new(configure(&pointers::sized(config, "config")?)?)?;
            let host = Host { runtime, kinds: Kinds::default(), prewarming: None.into() };
            RUNTIMES.insert(host).map(|id| out.write(hotshade_runtime { id }))
        })
    }
}

/// Runs the body of a function that needs nothing but the runtime.
pub fn call_on(name: &str, runtime: hotshade_runtime, body: impl FnOnce(&Runtime) -> Outcome) -> hotshade_status {
    call(name, || body(&RUNTIMES.get(runtime.id)?.runtime))
}

/// Says that a frame was presented. Policies and experiments count time in frames.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_runtime_end_frame(runtime: hotshade_runtime) -> hotshade_status {
    call("hotshade_runtime_end_frame", || RUNTIMES.get(runtime.id).map(|host| host.runtime.end_frame()))
}

/// Names this point of play, such as "boss arena", in the trace and in reports.
///
/// Thread: any. `name` is copied.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_runtime_mark(runtime: hotshade_runtime, name: *const c_char) -> hotshade_status {
    // SAFETY: the header's rules.
    call_on("hotshade_runtime_mark", runtime, |runtime| unsafe {
        pointers::text(name, "name").map(|name| runtime.cache().mark(name))
    })
}

/// Gives reports a fact about the session, such as the emulator's `commit`, the `title` or the `gpu`. Reports are
/// passed on, so give nothing of the game or the user.
///
/// Thread: any. Both strings are copied.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_runtime_set_context(
    runtime: hotshade_runtime,
    key: *const c_char,
    value: *const c_char,
) -> hotshade_status {
    // SAFETY: the header's rules.
    call_on("hotshade_runtime_set_context", runtime, |runtime| unsafe {
        runtime.set_context(pointers::text(key, "key")?, pointers::text(value, "value")?);
        Ok(())
    })
}

/// Adds time that the GPU spent on the title's work, for the `gpu-time` metric. It may come frames late.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_runtime_add_gpu_time(runtime: hotshade_runtime, nanoseconds: u64) -> hotshade_status {
    let time = Duration::from_nanos(nanoseconds);
    call("hotshade_runtime_add_gpu_time", || RUNTIMES.get(runtime.id).map(|host| host.runtime.add_gpu_time(time)))
}

/// Adds to what the title has produced, such as a frame's checksum, so that `hotshade ab --method restart` can compare
/// the arms' outputs. It does nothing outside such an experiment.
///
/// Thread: any. Nothing is kept of `data`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_runtime_add_output(
    runtime: hotshade_runtime,
    data: *const c_void,
    count: usize,
) -> hotshade_status {
    // SAFETY: the header's rules.
    call_on("hotshade_runtime_add_output", runtime, |runtime| unsafe {
        pointers::slice(data.cast(), count, "data").map(|bytes| runtime.add_output(bytes))
    })
}

/// Says what has happened so far.
///
/// Thread: any. `counters` is yours.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_runtime_get_counters(
    runtime: hotshade_runtime,
    counters: *mut hotshade_runtime_counters,
) -> hotshade_status {
    call_on("hotshade_runtime_get_counters", runtime, |runtime| {
        // SAFETY: the header's rules.
        let out = unsafe { Out::sized(counters, "counters") }?;
        let (own, cache) = (runtime.counters(), runtime.cache().counters());
        out.write(hotshade_runtime_counters {
            size: 0,
            frames: own.frames,
            hits: cache.hits,
            reloads: cache.reloads,
            builds: cache.builds,
            loads_ahead: cache.loads_ahead,
            builds_ahead: cache.builds_ahead,
            stall_us: cache.stall_us,
            evictions: cache.evictions,
            resident_bytes: cache.resident_bytes,
            peak_bytes: cache.peak_bytes,
            disk_bytes: cache.disk_bytes,
            compiles: own.builds,
            pending: own.pending,
            swaps: own.swaps,
        });
        Ok(())
    })
}

/// Waits for the compiles that are queued, and until all that was built is safe on disk.
///
/// Thread: any of yours.
#[unsafe(no_mangle)]
extern "C" fn hotshade_runtime_flush(runtime: hotshade_runtime, timeout_ms: u32) -> hotshade_status {
    call_on("hotshade_runtime_flush", runtime, |runtime| require_finished(runtime.flush(milliseconds(timeout_ms))))
}

/// Drops the compiles that have not begun, shuts its stores down, stores what was built and ends our threads. Call it
/// before the process ends, and not from an exit handler. The cache then still serves and builds, but stores nothing.
///
/// Thread: any of yours.
#[unsafe(no_mangle)]
extern "C" fn hotshade_runtime_shutdown(runtime: hotshade_runtime, timeout_ms: u32) -> hotshade_status {
    let timeout = milliseconds(timeout_ms);
    call_on("hotshade_runtime_shutdown", runtime, |runtime| require_finished(runtime.shutdown(timeout)))
}

/// Lets go of the runtime and its kinds, and waits for nothing. Without a shutdown, the last writes may be lost.
/// Entries and results that you hold stay readable until you release them.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_runtime_release(runtime: hotshade_runtime) -> hotshade_status {
    call("hotshade_runtime_release", || RUNTIMES.remove(runtime.id))
}
