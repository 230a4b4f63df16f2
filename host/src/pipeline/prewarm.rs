//! A prewarm as its caller sees it, and the thread behind it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use hotshade_plugin_api::compile::Target;
use parking_lot::{Condvar, Mutex};

use super::store::Shared;
use super::walk::Walk;
use crate::runtime::Error;

/// How far a prewarm has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Progress {
    /// The pipelines that the title has used. It is 0 until the history has been read.
    pub total: u64,
    /// Those that have been dealt with.
    pub done: u64,
    /// Those of them that were not made: an entry is gone, a plugin or the driver refuses, this device lacks what they
    /// need, a run has ended within them, or there is room neither on the device nor on disk.
    pub skipped: u64,
    /// Whether it has ended, at the last pipeline or because it was cancelled.
    pub is_finished: bool,
}

/// A prewarm. It goes on if this is dropped. Until it is cancelled, it starts over whenever the frontend, a pass or the
/// backend is swapped.
#[derive(Clone)]
pub struct Prewarm(Arc<Run>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// The pipelines that the title has used. Past those that stay on the device, stored ones are taken on trust.
    Used,
    /// Those, each shown to the driver, and then the shaders that the title has only registered.
    Everything,
}

pub(super) struct Run {
    pub target: Option<Target>,
    pub scope: Scope,
    pub progress: Mutex<Progress>,
    finished: Condvar,
    is_cancelled: AtomicBool,
    /// Whether plugins have been swapped since the walk began. It changes under the lock of `progress`.
    is_stale: AtomicBool,
}

impl Run {
    pub fn goes_on(&self) -> bool {
        !self.is_cancelled.load(Relaxed) && !self.is_stale.load(Relaxed)
    }

    /// Says whether to walk again, and finishes if not.
    fn end_walk(&self) -> bool {
        let mut progress = self.progress.lock();
        let starts_over = self.is_stale.swap(false, Relaxed) && !self.is_cancelled.load(Relaxed);
        *progress = if starts_over { Progress::default() } else { Progress { is_finished: true, ..*progress } };
        self.finished.notify_all();
        starts_over
    }
}

impl Prewarm {
    /// How far it has come.
    pub fn progress(&self) -> Progress {
        *self.0.progress.lock()
    }

    /// Has it end after the pipelines in hand. What it has built stays.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    /// Waits until it has ended, and says whether that happened in time.
    pub fn wait(&self, timeout: Duration) -> bool {
        let mut progress = self.0.progress.lock();
        self.0.finished.wait_while_for(&mut progress, |progress| !progress.is_finished, timeout);
        progress.is_finished
    }

    /// Begins once `previous` has ended.
    pub(super) fn start(
        store: &Arc<Shared>,
        target: Option<Target>,
        scope: Scope,
        previous: Option<Self>,
    ) -> Result<Self, Error> {
        let (progress, finished, is_cancelled, is_stale) = Default::default();
        let prewarm = Self(Arc::new(Run { target, scope, progress, finished, is_cancelled, is_stale }));
        prewarm.spawn(store, previous).map(|()| prewarm)
    }

    pub(super) fn start_over(&self, store: &Arc<Shared>) {
        let mut progress = self.0.progress.lock();
        if !progress.is_finished {
            self.0.is_stale.store(true, Relaxed);
        } else if !self.0.is_cancelled.load(Relaxed) {
            match self.spawn(store, None) {
                Ok(()) => *progress = Progress::default(),
                Err(cause) => log::warn!("pipelines are not prewarmed for the new plugins: {cause}"),
            }
        }
    }

    fn spawn(&self, store: &Arc<Shared>, previous: Option<Self>) -> Result<(), Error> {
        let (run, weak, mut with_session) = (self.0.clone(), Arc::downgrade(store), store.has_been_used());
        let body = move || {
            previous.inspect(|previous| _ = previous.wait(Duration::MAX));
            loop {
                // Whoever sees the end may destroy the device, so the store is let go of first. A panic ends it too.
                let walk = std::panic::AssertUnwindSafe(|| {
                    weak.upgrade().map(|store| Walk::run(store, run.clone(), with_session))
                });
                let _ = std::panic::catch_unwind(walk);
                if !run.end_walk() {
                    return;
                }
                with_session = true;
            }
        };
        store.maker.services.spawn("hotshade-prewarm", body).map(drop)
    }
}
