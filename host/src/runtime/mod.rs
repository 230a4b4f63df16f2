//! The calls that an emulator makes: register a shader, resolve it for a draw, end a frame, shut down.
//!
//! ```text
//! register ─► copy the code ─► survey ─► keys ─► the prepare policy ─► [source] [plan] [spirv]
//! resolve  ─► [plan] + user data + guest memory ─► resources ─► [module]
//! ```
//!
//! Brackets are cache entries, and any that is missing is built again. Every call may come from any thread, or from a
//! fiber with 64 KiB of stack: plugins run on our workers, and guest memory is read on the caller's thread with no lock
//! held. `docs/embedding.md` shows the whole sequence.

mod claims;
mod counters;
mod error;
mod float_state;
mod keys;
mod layout;
mod link;
mod origin;
mod policies;
mod prepare;
mod prewarm;
mod register;
mod resolve;
mod resolved;
mod services;
mod shader;
mod tasks;
mod workers;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use hotshade_cache::Cache;
use hotshade_plugin_api::ir::Function;
use parking_lot::Mutex;

pub use counters::Counters;
pub use error::Error;
pub use layout::Layout;
pub use link::Stages;
pub use register::{Code, Registration, Schedule};
pub use resolve::Draw;
pub use resolved::Resolved;
pub use shader::Shader;

pub use crate::compile::modules::Module;
use crate::experiment::{self, Experiments, Recorder, restart};
pub use crate::plan::{Buffer, Image, Sampler, USER_DATA_WORDS, Usage};
use crate::plugins::Plugins;
pub use crate::plugins::{Settings as PluginSettings, ThreadHook};
use crate::rest::Rest;
pub(crate) use origin::Origin;
pub(crate) use prepare::Purpose;
pub(crate) use services::{Dependent, Services};
pub(crate) use workers::{Priority, Task, Workers};

/// The emulator's view of guest memory. Any `FnMut(u64, &mut [u8]) -> bool` is one.
pub trait GuestMemory {
    /// Fills `bytes` from `address`, and says whether it could.
    ///
    /// Thread: the caller's, with no lock of ours held, so it may wait for the GPU or call the runtime again.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool;
}

impl<F: FnMut(u64, &mut [u8]) -> bool> GuestMemory for F {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        self(address, bytes)
    }
}

/// How to start a [`Runtime`]. Start from `Config::default()`, since fields may be added.
pub struct Config {
    /// Where plugins come from. By default, the built-in ones serve.
    pub plugins: PluginSettings,
    /// The cache's folder and budgets. By default nothing is stored. The runtime sets its callbacks, and
    /// gives it a history for experiments if a plugin directory is watched.
    pub cache: hotshade_cache::Config,
    /// Threads that compile, at least one. With two or more, one is kept free for draws that are waiting.
    pub workers: usize,
    /// How long one call into a plugin may take before it counts as a stall.
    pub plugin_timeout: Duration,
    /// Runs on every thread that the runtime, its cache and its plugin loader start, in place of their own hooks.
    pub on_thread_start: Option<ThreadHook>,
    #[doc(hidden)]
    pub _rest: Rest,
}

impl Default for Config {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            plugins: Default::default(),
            cache: Default::default(),
            workers: (cores / 2).clamp(2, 8),
            plugin_timeout: Duration::from_secs(5),
            on_thread_start: None,
            _rest: Rest,
        }
    }
}

/// A recompiler with its cache and its plugins. Dropping it waits for nothing; [`shutdown`](Self::shutdown) does.
pub struct Runtime {
    shared: Arc<Shared>,
    workers: Arc<Workers>,
    experiments: Arc<Experiments>,
    recorder: Arc<Recorder>,
    /// Set if `hotshade ab --method restart` started this process.
    restart: Option<restart::Run>,
    dependents: Mutex<Vec<Weak<dyn Dependent>>>,
}

/// What the workers' tasks need.
struct Shared {
    plugins: Plugins,
    cache: Arc<Cache>,
    kinds: keys::Kinds,
    claims: claims::Claims,
    tally: counters::Tally,
}

impl Runtime {
    /// Loads the plugins, opens the cache and starts the workers.
    pub fn new(config: Config) -> Result<Self, Error> {
        let own = config.on_thread_start.clone();
        let hook: ThreadHook = Arc::new(move || {
            // A hook that panics must not cost us the thread.
            let _ = catch_unwind(AssertUnwindSafe(|| own.as_ref().inspect(|hook| hook())));
            float_state::reset();
        });
        // Loading plugins needs more stack than the caller may have.
        let starter = std::thread::Builder::new().name("hotshade-start".into()).spawn(move || {
            hook();
            Self::start(config, hook)
        });
        let starter = starter.map_err(|cause| Error::Setup(format!("cannot start a thread: {cause}")))?;
        starter.join().unwrap_or_else(|_| Err(Error::Internal("a panic during start-up".into())))
    }

    fn start(mut config: Config, hook: ThreadHook) -> Result<Self, Error> {
        let setup = |cause: &dyn std::error::Error| Error::Setup(cause.to_string());
        let (recorder, restart) = (Recorder::start(), restart::Run::join(&mut config.plugins, &mut config.cache));
        config.plugins.on_thread_start = Some(hook.clone());
        config.cache.on_thread_start = Some(hook.clone());
        if config.plugins.watch && config.plugins.dir.is_some() && config.cache.history_bytes == 0 {
            config.cache.history_bytes = experiment::HISTORY_BYTES;
        }
        let plugins = Plugins::open(config.plugins).map_err(|cause| setup(&cause))?;
        config.cache.on_policy_fault = Some(policies::on_fault(&plugins));
        let cache = Arc::new(Cache::open(config.cache).map_err(|cause| setup(&cause))?);
        let kinds = keys::Kinds::define(&cache).map_err(|cause| setup(&cause))?;
        let workers = Workers::start(config.workers, config.plugin_timeout, plugins.clone(), hook.clone())?;
        let (claims, tally) = Default::default();
        let shared = Arc::new(Shared { plugins, cache, kinds, claims, tally });
        policies::follow(&shared);
        counters::show_in_status(&shared, &workers);
        let experiments = Experiments::start(&shared.plugins, &shared.cache, &recorder, hook);
        Ok(Self { shared, workers, experiments, recorder, restart, dependents: Mutex::default() })
    }

    /// Says that a frame was presented. Policies and experiments count time in frames.
    pub fn end_frame(&self) {
        self.recorder.end_frame();
        self.shared.cache.end_frame();
        self.shared.plugins.set_frame(self.shared.tally.frames.fetch_add(1, Ordering::Relaxed) + 1);
    }

    /// Gives reports a fact about the session, such as the emulator's `commit`, the `title` or the `gpu`. Reports are
    /// passed on, so give nothing of the game or the user. Up to 64 keys are kept, and 1 KiB of each text.
    pub fn set_context(&self, key: &str, value: &str) {
        self.recorder.set_context(key, value);
    }

    /// Adds time that the GPU spent on the title's work, for the `gpu-time` metric. It may come frames late.
    pub fn add_gpu_time(&self, time: Duration) {
        self.recorder.add_gpu_time(time);
    }

    /// Adds to what the title has produced, such as a frame's checksum, so that a restart experiment can compare the
    /// arms' outputs. It does nothing outside such an experiment.
    pub fn add_output(&self, bytes: &[u8]) {
        self.restart.iter().for_each(|run| run.add_output(bytes));
    }

    /// Waits for the compiles that are queued, and until all that was built is safe on disk. Returns `false` if that
    /// takes longer than `timeout`, or the disk refuses.
    pub fn flush(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        let left = || timeout.saturating_sub(start.elapsed());
        self.workers.wait_until_idle(timeout)
            & self.for_dependents(left(), Dependent::flush)
            & self.shared.cache.flush(left()).is_ok()
    }

    /// Drops the compiles that have not begun, closes its pipeline stores, stores what was built, and ends our threads.
    /// Returns `false` if that takes longer than `timeout`, or the disk refuses. A [`Resolved`] stays valid.
    pub fn shutdown(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        self.experiments.stop();
        // A stalled plugin or driver must not use up the time that the writes need.
        let has_stopped = self.for_dependents(timeout / 3, Dependent::shutdown) & self.workers.shutdown(timeout / 3);
        self.shared.plugins.shutdown();
        let is_stored = self.shared.cache.shutdown(timeout.saturating_sub(start.elapsed())).is_ok();
        if let Some(run) = &self.restart {
            let (session, status) = (self.recorder.session(), self.shared.plugins.status());
            run.finish(session, status, &self.shared.cache.counters(), self.counters().builds);
        }
        has_stopped & is_stored
    }

    /// What has happened so far.
    pub fn counters(&self) -> Counters {
        Counters { swaps: self.shared.plugins.swaps(), ..self.shared.tally.read(&self.workers) }
    }

    /// The cache, for its counters and budgets, or to keep kinds of the emulator's own in it. Name those `host.NAME`:
    /// every other name is reserved for the runtime, and policies take `host.spirv` for `spirv`.
    pub fn cache(&self) -> &Cache {
        &self.shared.cache
    }

    /// The plugins.
    #[doc(hidden)]
    pub fn plugins(&self) -> &Plugins {
        &self.shared.plugins
    }

    /// The shader's IR after the active passes, made afresh for the caller. The runtime itself keeps none.
    #[doc(hidden)]
    pub fn translate(&self, shader: &Shader) -> Result<Vec<Function>, Error> {
        let shader = shader.clone();
        self.run(move |attempt| {
            let (compiler, source) = (attempt.compiler(), shader.source());
            compiler.translate(source, &compiler.survey(source)?)
        })
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.workers.stop();
    }
}
