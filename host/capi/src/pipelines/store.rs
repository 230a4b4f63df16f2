//! A store's life, its prewarm, and the pipelines that it gives.

use hotshade::pipeline::{Pipeline, Prewarm, Program, Settings, Store};
use parking_lot::Mutex;

use super::request::{self, HOTSHADE_PIPELINE_NO_WAIT, hotshade_pipeline_config};
use crate::boundary::handles::{Shared, Tag};
use crate::boundary::pointers::{self, Out, Versioned};
use crate::boundary::status::*;
use crate::boundary::{call, call_with};
use crate::recompiler::resolve::Snapshot;
use crate::recompiler::target::{TARGETS, hotshade_target};
use crate::runtime::{RUNTIMES, hotshade_runtime, milliseconds, require_finished, thread_count};
use crate::vulkan::{self, *};

static STORES: Shared<Opened> = Shared::new(Tag::Store);
/// Each with its set layouts.
static PIPELINES: Shared<(Pipeline, Vec<u64>)> = Shared::new(Tag::Pipeline);

struct Opened {
    owner: hotshade_runtime,
    store: Store,
    prewarm: Mutex<Option<Prewarm>>,
}

/// The pipelines of one device, kept in a runtime's cache across sessions. The driver compiles on our threads.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_store {
    /// Zero is null.
    pub id: u64,
}

/// A hold on a `VkPipeline` and its layouts.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_pipeline {
    /// Zero is null.
    pub id: u64,
}

/// `VK_KHR_pipeline_binary` is not used, even if the device was created with it.
pub const HOTSHADE_STORE_NO_BINARIES: u32 = 1;
/// `VkPipelineCache` is not used in its absence.
pub const HOTSHADE_STORE_NO_PIPELINE_CACHE: u32 = 2;

/// How to open a store.
#[repr(C)]
pub struct hotshade_store_config {
    /// The size of this struct.
    pub size: usize,
    /// The device.
    pub device: *const hotshade_device,
    /// Threads on which the driver compiles for the title. The default is a quarter of the cores, from 2 to 4.
    pub workers: u32,
    /// Threads of a prewarm. The default is a quarter of the cores, from 1 to 4.
    pub prewarm_threads: u32,
    /// How many pipelines the store itself keeps on the device. The default is 4,096.
    pub live_pipelines: u32,
    /// Any of `HOTSHADE_STORE_*`.
    pub flags: u32,
}

/// Totals since a store was opened, and how far its latest prewarm has come.
#[repr(C)]
pub struct hotshade_store_counters {
    /// The size of this struct.
    pub size: usize,
    /// Pipelines that the driver compiled.
    pub driver_builds: u64,
    /// Pipelines that it made from stored data.
    pub restored: u64,
    /// Stored ones that it would not take. They count as builds too.
    pub rejected: u64,
    /// The pipelines that the title has used. It is zero until the prewarm has read the history.
    pub prewarm_total: u64,
    /// Those that it has dealt with.
    pub prewarm_done: u64,
    /// Those of them that it could not make.
    pub prewarm_skipped: u64,
    /// 1 while it runs, and otherwise 0.
    pub prewarm_running: u64,
}

/// A pipeline's Vulkan objects. They are ours to destroy.
#[repr(C)]
pub struct hotshade_pipeline_info {
    /// The size of this struct.
    pub size: usize,
    /// The `VkPipeline`.
    pub pipeline: *mut VkPipeline_T,
    /// Its `VkPipelineLayout`. One of your own that is defined alike is compatible with it.
    pub layout: *mut VkPipelineLayout_T,
    /// Its `VkDescriptorSetLayout`s, by number.
    pub sets: *const *mut VkDescriptorSetLayout_T,
    /// How many there are.
    pub set_count: usize,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_store_config {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_store_counters {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_pipeline_info {}

fn settings(config: &hotshade_store_config) -> Outcome<Settings> {
    require_flags(config.flags, HOTSHADE_STORE_NO_BINARIES | HOTSHADE_STORE_NO_PIPELINE_CACHE)?;
    let mut settings = Settings::default();
    settings.binaries &= config.flags & HOTSHADE_STORE_NO_BINARIES == 0;
    settings.pipeline_cache &= config.flags & HOTSHADE_STORE_NO_PIPELINE_CACHE == 0;
    settings.workers = thread_count(config.workers, settings.workers)?;
    settings.prewarm_threads = thread_count(config.prewarm_threads, settings.prewarm_threads)?;
    if config.live_pipelines != 0 {
        settings.live_pipelines = config.live_pipelines as usize;
    }
    Ok(settings)
}

/// Opens the store for a device. It reads no pipeline yet, however many are stored.
///
/// Thread: any. The store is yours to shut down and release, and nothing is kept of `config`. The `VkDevice` must live
/// until the store, or its runtime, has been shut down with `HOTSHADE_OK` and its pipelines have been released.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_store_create(
    runtime: hotshade_runtime,
    config: *const hotshade_store_config,
    store: *mut hotshade_store,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe {
        call_with("hotshade_store_create", error, || {
            let (out, config) = (Out::plain(store, "store")?, pointers::sized(config, "config")?);
            let host = RUNTIMES.get(runtime.id)?;
            let store = Store::new(&host.runtime, &vulkan::device(config.device)?, &settings(&config)?)?;
            let opened = Opened { owner: runtime, store, prewarm: Mutex::default() };
            STORES.insert(opened).map(|id| out.write(hotshade_store { id }))
        })
    }
}

/// Gives a pipeline: one that is on the device, one that the driver restores, or else one that it compiles. A request
/// hashes its description and your own code, so keep the result in a table of your own.
///
/// Thread: any. The hold is yours to release once the GPU is done with it, and nothing is kept of `config`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_store_get(
    store: hotshade_store,
    config: *const hotshade_pipeline_config,
    pipeline: *mut hotshade_pipeline,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe {
        call_with("hotshade_store_get", error, || {
            let (out, config) = (Out::plain(pipeline, "pipeline")?, pointers::sized(config, "config")?);
            let opened = STORES.get(store.id)?;
            require_flags(config.flags, HOTSHADE_PIPELINE_NO_WAIT)?;
            require_zero(config.reserved)?;
            let (description, own) = request::describe(&config)?;
            let ours = pointers::slice(config.resolved, config.resolved_count, "resolved")?;
            let ours =
                ours.iter().map(|&resolved| Snapshot::of(resolved, opened.owner)).collect::<Outcome<Vec<_>>>()?;
            let mut programs: Vec<_> = own.iter().map(|(stage, code)| Program::Own { stage, code }).collect();
            programs.extend(ours.iter().map(Snapshot::program));
            let made = match config.flags & HOTSHADE_PIPELINE_NO_WAIT {
                0 => Some(opened.store.get(&description, &programs)?),
                _ => opened.store.try_get(&description, &programs)?,
            };
            let made = made.ok_or_else(|| Failure::quiet(HOTSHADE_PENDING, "the driver is making the pipeline"))?;
            let sets = made.set_layouts().collect();
            PIPELINES.insert((made, sets)).map(|id| out.write(hotshade_pipeline { id }))
        })
    }
}

/// Starts to make the pipelines that the title has used, in that order, in place of any prewarm that is running. It
/// does not wait. `target` is what shaders are now registered for, or null if our recompiler is not used.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_store_prewarm(store: hotshade_store, target: hotshade_target) -> hotshade_status {
    call("hotshade_store_prewarm", || {
        let (opened, target) = (STORES.get(store.id)?, (target.id != 0).then(|| TARGETS.get(target.id)).transpose()?);
        let mut latest = opened.prewarm.lock();
        *latest = Some(opened.store.prewarm(target.as_deref())?);
        Ok(())
    })
}

/// Has the prewarm end after the pipelines in hand. What it has built stays.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_store_cancel_prewarm(store: hotshade_store) -> hotshade_status {
    call("hotshade_store_cancel_prewarm", || {
        STORES.get(store.id).map(|opened| opened.prewarm.lock().iter().for_each(Prewarm::cancel))
    })
}

/// Says what has happened so far.
///
/// Thread: any. `counters` is yours.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_store_get_counters(
    store: hotshade_store,
    counters: *mut hotshade_store_counters,
) -> hotshade_status {
    call("hotshade_store_get_counters", || {
        // SAFETY: the header's rules.
        let (out, opened) = (unsafe { Out::sized(counters, "counters") }?, STORES.get(store.id)?);
        // In this order, the totals hold all that a prewarm which has ended did.
        let progress = opened.prewarm.lock().as_ref().map(Prewarm::progress);
        let (totals, prewarm) = (opened.store.counters(), progress.unwrap_or_default());
        out.write(hotshade_store_counters {
            size: 0,
            driver_builds: totals.driver_builds,
            restored: totals.restored,
            rejected: totals.rejected,
            prewarm_total: prewarm.total,
            prewarm_done: prewarm.done,
            prewarm_skipped: prewarm.skipped,
            prewarm_running: progress.is_some_and(|it| !it.is_finished).into(),
        });
        Ok(())
    })
}

/// Ends the prewarm, drops the builds that have not begun, saves the history and lets go of the pipelines that you do
/// not hold. It is needed only if the device goes before the runtime, whose own shutdown covers the store.
///
/// Thread: any of yours.
#[unsafe(no_mangle)]
extern "C" fn hotshade_store_shutdown(store: hotshade_store, timeout_ms: u32) -> hotshade_status {
    call("hotshade_store_shutdown", || require_finished(STORES.get(store.id)?.store.shutdown(milliseconds(timeout_ms))))
}

/// Lets go of a store, and waits for nothing. Shut it down first, or our threads may still be using the device.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_store_release(store: hotshade_store) -> hotshade_status {
    call("hotshade_store_release", || STORES.remove(store.id))
}

/// Gives a pipeline's Vulkan objects.
///
/// Thread: any. They, and what `info` points to, live until the hold is released.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_pipeline_get_info(
    pipeline: hotshade_pipeline,
    info: *mut hotshade_pipeline_info,
) -> hotshade_status {
    call("hotshade_pipeline_get_info", || {
        // SAFETY: the header's rules.
        let (out, held) = (unsafe { Out::sized(info, "info") }?, PIPELINES.get(pipeline.id)?);
        let (pipeline, sets) = &*held;
        out.write(hotshade_pipeline_info {
            size: 0,
            pipeline: pipeline.handle() as *mut _,
            layout: pipeline.layout() as *mut _,
            sets: sets.as_ptr().cast(),
            set_count: sets.len(),
        });
        Ok(())
    })
}

/// Ends a hold. The last one destroys the pipeline, so the GPU must be done with it.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_pipeline_release(pipeline: hotshade_pipeline) -> hotshade_status {
    call("hotshade_pipeline_release", || PIPELINES.remove(pipeline.id))
}
