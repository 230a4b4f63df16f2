//! What a runtime lends to the pipeline stores that are built on it: its cache, its threads, and a place in its shutdown.

use std::convert::Infallible;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hotshade_cache::{Bytes, Cache, Key, Pin};

use super::keys::Kinds;
use super::prepare::Purpose;
use super::workers::Workers;
use super::{Error, Runtime, Shared};

/// Something that writes to the runtime's cache from threads of its own.
pub trait Dependent: Send + Sync {
    fn flush(&self, timeout: Duration) -> bool;
    fn shutdown(&self, timeout: Duration) -> bool;
}

#[derive(Clone)]
pub struct Services {
    pub(super) shared: Arc<Shared>,
    pub(super) workers: Arc<Workers>,
}

impl Runtime {
    pub(crate) fn services(&self) -> Services {
        Services { shared: self.shared.clone(), workers: self.workers.clone() }
    }

    pub(crate) fn add_dependent(&self, dependent: Weak<dyn Dependent>) {
        let mut dependents = self.dependents.lock();
        dependents.retain(|it| it.strong_count() > 0);
        dependents.push(dependent);
    }

    /// Has each dependent take a step, all within `timeout`, and says whether all could.
    pub(super) fn for_dependents(
        &self,
        timeout: Duration,
        step: fn(&(dyn Dependent + 'static), Duration) -> bool,
    ) -> bool {
        let (start, dependents) = (Instant::now(), self.dependents.lock().clone());
        let steps =
            dependents.iter().filter_map(Weak::upgrade).map(|it| step(&*it, timeout.saturating_sub(start.elapsed())));
        steps.filter(|has_succeeded| !has_succeeded).count() == 0
    }
}

impl Services {
    pub fn are_of(&self, runtime: &Runtime) -> bool {
        Arc::ptr_eq(&self.shared, &runtime.shared)
    }

    pub fn cache(&self) -> &Cache {
        &self.shared.cache
    }

    pub fn kinds(&self) -> &Kinds {
        &self.shared.kinds
    }

    /// The cache's writable folder.
    pub fn folder(&self) -> Option<&Path> {
        self.shared.cache.config().folder.as_deref()
    }

    pub fn has_disk(&self) -> bool {
        self.folder().is_some() || !self.shared.cache.config().layers.is_empty()
    }

    /// Whether the folder is as full as pruning leaves it.
    pub fn is_disk_crowded(&self) -> bool {
        let budget = self.cache().config().disk_budget;
        budget != u64::MAX && self.cache().counters().disk_bytes >= budget / 4 * 3
    }

    pub fn count_stall(&self, since: Instant) {
        self.shared.tally.count_stall(since);
    }

    /// Workers apart from the runtime's, whose compiles must not wait behind a driver's.
    pub fn start_workers(&self, count: usize) -> Result<Arc<Workers>, Error> {
        self.workers.start_others(count)
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        name: &'static str,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, Error> {
        self.workers.spawn(name, |_| body())
    }

    /// An entry that leaves memory with its pin.
    pub fn borrow(&self, key: &Key, purpose: Purpose) -> Option<Pin> {
        self.shared.find(key, purpose).inspect(|_| self.cache().release(key))
    }

    /// Adds an entry that leaves memory once it is stored.
    pub fn put(&self, key: &Key, bytes: impl Into<Bytes>, purpose: Purpose, cost: Duration) {
        let _ = self.shared.fetch(key, purpose).or_build(|transaction| {
            transaction.set_build_time(cost);
            transaction.put(key, bytes);
            Ok::<_, Infallible>(())
        });
        self.cache().release(key);
    }

    /// Adds an entry if it is missing, and otherwise has it count as in use.
    pub fn keep<B: Into<Bytes>>(&self, key: &Key, bytes: impl FnOnce() -> B) {
        match self.cache().size(key) {
            Some(_) => self.cache().keep(key),
            None => self.put(key, bytes(), Purpose::Ahead, Duration::ZERO),
        }
    }
}
