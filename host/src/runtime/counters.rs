//! What the runtime has done. A draw that finds all it needs counts nothing here, so that draws share no cache line.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::Shared;
use super::workers::Workers;

/// Totals since the runtime started. The cache has counters of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Counters {
    /// Frames ended.
    pub frames: u64,
    /// Shaders registered.
    pub registrations: u64,
    /// Compiles from guest code to a plan and prepared SPIR-V.
    pub builds: u64,
    /// Modules made from prepared SPIR-V.
    pub specialisations: u64,
    /// Times that a draw waited for a worker: for a module, or for a pipeline.
    pub stalls: u64,
    /// How long they waited in all, in microseconds.
    pub stall_us: u64,
    /// Draws that were served a module from before a swap.
    pub stale_draws: u64,
    /// Tasks that are queued or running now.
    pub pending: u64,
    /// How often the active plugins have changed.
    #[serde(skip)]
    pub swaps: u64,
}

#[derive(Default)]
pub struct Tally {
    pub frames: AtomicU64,
    pub registrations: AtomicU64,
    pub builds: AtomicU64,
    pub specialisations: AtomicU64,
    pub stalls: AtomicU64,
    pub stall_us: AtomicU64,
    pub stale_draws: AtomicU64,
}

impl Tally {
    pub fn count_stall(&self, since: Instant) {
        count(&self.stalls);
        self.stall_us.fetch_add(since.elapsed().as_micros() as u64, Ordering::Relaxed);
    }

    pub fn read(&self, workers: &Workers) -> Counters {
        let read = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        Counters {
            frames: read(&self.frames),
            registrations: read(&self.registrations),
            builds: read(&self.builds),
            specialisations: read(&self.specialisations),
            stalls: read(&self.stalls),
            stall_us: read(&self.stall_us),
            stale_draws: read(&self.stale_draws),
            pending: workers.pending() as u64,
            swaps: 0,
        }
    }
}

pub fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Ordering::Relaxed);
}

/// Adds the sections `runtime` and `cache` to the status file.
pub(super) fn show_in_status(shared: &Arc<Shared>, workers: &Arc<Workers>) {
    // Both hold the plugins, which hold these closures.
    let (weak, workers, cache) = (Arc::downgrade(shared), Arc::downgrade(workers), Arc::downgrade(&shared.cache));
    shared.plugins.status_section("runtime", move || {
        serde_json::json!(weak.upgrade().zip(workers.upgrade()).map(|(shared, workers)| shared.tally.read(&workers)))
    });
    shared.plugins.status_section("cache", move || serde_json::json!(cache.upgrade().map(|cache| cache.counters())));
}
