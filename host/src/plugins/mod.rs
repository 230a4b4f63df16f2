//! Loads plugins from a directory, and swaps them while other threads compile and draw.
//!
//! ```text
//! watcher ─► directory ─► inspect ─► probe ─► library ─► catalog ─┐
//!                  └────► config ─────────────────────────────────┴► selection ─► set ─► reporter ─► status file
//! ```
//!
//! Readers take the current [`PluginSet`] without a lock. The command line never talks to a host: through
//! [`Control`] it edits `hotshade.toml` and reads the status file.

mod activation;
mod builtin;
mod catalog;
mod config;
mod control;
mod directory;
mod inspect;
mod library;
mod maker;
mod probe;
mod registry;
mod reporter;
mod selection;
mod set;
mod status;
mod status_file;
mod watcher;

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;
use std::time::Duration;

use hotshade_plugin_api::abi::Kind;
use parking_lot::Mutex;

use crate::platform;
use crate::rest::Rest;

pub use activation::Activation;
pub use builtin::link;
pub use control::Control;
pub use probe::{be_own_helper, serve as serve_probe};
use registry::Registry;
use selection::Selection;
pub use set::{Active, Identity, PluginSet, PolicyFactory};
pub use status::{OptionStatus, PluginStatus, State, Status};
use status_file::StatusFile;
use watcher::{Message, Watcher};

/// Called first on a new thread, whose name says what it is for.
pub type ThreadHook = Arc<dyn Fn() + Send + Sync>;

/// A plugin directory or a file in it cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
#[non_exhaustive]
pub struct Error {
    /// The directory or the file.
    pub path: PathBuf,
    /// What is wrong, in one line.
    pub cause: String,
}

impl Error {
    fn new(path: &Path, cause: impl Display) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

/// Where plugins come from. Start from the default, since fields may be added.
#[derive(Clone)]
pub struct Settings {
    /// Where modules and `hotshade.toml` lie. Without it, the built-ins serve with their defaults.
    pub dir: Option<PathBuf>,
    /// Whether to follow the directory and write a status file there. A missing directory is then made.
    ///
    /// Otherwise it is read once, and a plugin that `hotshade.toml` asks for and cannot have is an error.
    pub watch: bool,
    /// The `hotshade` program, in which each module is tried first. By default it is looked for beside this library.
    pub helper: Option<PathBuf>,
    /// Runs only so many of the passes that `hotshade.toml` names, from the first on. By default all run.
    #[doc(hidden)]
    pub max_passes: usize,
    /// How long loading a module, or making an instance of it, may take before it counts as a stall.
    #[doc(hidden)]
    pub patience: Duration,
    /// Called first on the threads that load, watch and report.
    #[doc(hidden)]
    pub on_thread_start: Option<ThreadHook>,
    #[doc(hidden)]
    pub _rest: Rest,
}

impl Default for Settings {
    fn default() -> Self {
        let patience = Duration::from_secs(5);
        Self {
            dir: None,
            watch: false,
            helper: None,
            max_passes: usize::MAX,
            patience,
            on_thread_start: None,
            _rest: Rest,
        }
    }
}

/// A host's plugins. Clones share them.
#[derive(Clone)]
pub struct Plugins {
    registry: Arc<Registry>,
    threads: Arc<Threads>,
}

impl Plugins {
    /// Loads the directory's modules, and activates what its `hotshade.toml` asks for.
    ///
    /// A module that is refused is no error; the log and the status say why. A directory that other users can write
    /// is one, and so is a malformed `hotshade.toml`.
    pub fn open(settings: Settings) -> Result<Self, Error> {
        platform::stay_loaded();
        let absolute = |dir: &PathBuf| std::path::absolute(dir).map_err(|error| Error::new(dir, error));
        let dir = settings.dir.as_ref().map(absolute).transpose()?;
        let watched = dir.as_deref().filter(|_| settings.watch);
        if let Some(dir) = &dir {
            let found = if settings.watch { platform::create_directory(dir) } else { dir.metadata().map(drop) };
            found.map_err(|error| Error::new(dir, format!("cannot be the plugin directory: {error}")))?;
        }
        let watcher = watched.map(Watcher::new);
        let registry = Registry::new(&settings, dir.clone());
        registry.scan(&HashSet::new())?;
        let status = registry.reporter.status();
        if let (Some(dir), None, Some((name, reason))) = (&dir, watched, status.unmet.first_key_value()) {
            return Err(Error::new(&dir.join(config::FILE_NAME), format!("cannot use {name}: {reason}")));
        }

        let mut file = watched.map(StatusFile::new);
        file.iter_mut().for_each(|file| file.write(&status));
        let (watcher, stop_watcher) = watcher.unzip();
        let threads = Arc::new(Threads { registry: registry.clone(), stop_watcher, handles: Mutex::default() });
        let told = registry.current.load().generation;
        threads.spawn("hotshade-status", &settings, move |registry| registry.reporter.run(told, file))?;
        if let Some(watcher) = watcher {
            threads.spawn("hotshade-watch", &settings, move |registry| watcher.run(registry))?;
        }
        Ok(Self { registry, threads })
    }

    /// The active set. Takes no lock.
    pub fn current(&self) -> Arc<PluginSet> {
        self.registry.current.load_full()
    }

    /// The active set's generation, in one atomic load.
    pub fn generation(&self) -> u64 {
        self.registry.generation.load(Ordering::Acquire)
    }

    /// How many times the active plugins have changed.
    pub fn swaps(&self) -> u64 {
        self.registry.reporter.swaps()
    }

    /// Stops using a plugin that stalled or gave a bad result, until its code or its options change. A panic is
    /// reported by itself. On return, [`current`](Self::current) holds the predecessor.
    ///
    /// Returns `false`, and changes nothing, for the built-in frontend and backend, which have no predecessor.
    pub fn set_aside(&self, identity: Identity, reason: &str) -> bool {
        self.registry.set_aside(identity, reason)
    }

    /// Takes back a [`set_aside`](Self::set_aside), for a pass that failed only because it was given bad IR.
    pub(crate) fn reinstate(&self, identity: Identity) {
        self.registry.reinstate(identity);
    }

    /// Calls `listener` with each later set, or the last of several in quick succession. It runs on a thread of ours
    /// with no lock held, before `hotshade use` returns. To miss nothing, listen first and then read the current set.
    pub fn on_change(&self, listener: impl Fn(&Arc<PluginSet>) + Send + Sync + 'static) {
        self.registry.reporter.listen(Arc::new(listener));
    }

    /// The latest build of a policy, active or not, with `options` on top of those in `hotshade.toml`.
    /// `NAME@HASH` picks another build that the directory has held, by the start of its hash.
    pub fn policy(&self, name: &str, options: &[(&str, &str)]) -> Result<PolicyFactory, String> {
        let factory = self.registry.state.lock().selection.other(name, options, &Selection::factory);
        factory.map_err(|cause| format!("cannot use {name}: {cause}"))
    }

    /// The same for a frontend, a pass or a backend: `plugins.instance::<dyn Pass>("dce", &[])`.
    pub fn instance<K: Kind + Send + ?Sized>(&self, name: &str, options: &[(&str, &str)]) -> Result<Active<K>, String> {
        let mut state = self.registry.state.lock();
        let instance = state.selection.other(name, options, &|selection, recipe| selection.activate(recipe, &[]));
        instance.map_err(|cause| format!("cannot use {name}: {cause}"))
    }

    /// Sets the frame count that the status shows.
    pub fn set_frame(&self, frame: u64) {
        self.registry.reporter.frame.store(frame, Ordering::Relaxed);
    }

    /// Adds a key to the status. `section` is called several times a second, on a thread of ours.
    pub fn status_section(&self, key: &str, section: impl Fn() -> serde_json::Value + Send + Sync + 'static) {
        self.registry.reporter.add_section(key, Arc::new(section));
    }

    /// What `hotshade status` would show.
    pub fn status(&self) -> Status {
        self.registry.reporter.status()
    }

    /// Stops watching, removes the status file, and waits for our threads. Sets stay usable.
    ///
    /// Dropping the last clone does the same without waiting.
    pub fn shutdown(&self) {
        self.threads.stop();
        let handles = std::mem::take(&mut *self.threads.handles.lock());
        for handle in handles.into_iter().filter(|handle| handle.thread().id() != std::thread::current().id()) {
            let _ = handle.join();
        }
    }
}

/// The threads that serve a [`Plugins`] and its clones.
struct Threads {
    registry: Arc<Registry>,
    stop_watcher: Option<Sender<Message>>,
    handles: Mutex<Vec<JoinHandle<()>>>,
}

impl Threads {
    fn spawn(
        &self,
        name: &str,
        settings: &Settings,
        work: impl FnOnce(&Registry) + Send + 'static,
    ) -> Result<(), Error> {
        let (registry, on_start) = (self.registry.clone(), settings.on_thread_start.clone());
        let spawned = std::thread::Builder::new().name(name.into()).spawn(move || {
            on_start.inspect(|on_start| on_start());
            work(&registry);
        });
        let dir = self.registry.dir.as_deref().unwrap_or("plugins".as_ref());
        self.handles.lock().push(spawned.map_err(|error| Error::new(dir, format!("cannot start a thread: {error}")))?);
        Ok(())
    }

    fn stop(&self) {
        self.registry.reporter.stop();
        self.stop_watcher.as_ref().map(|watcher| watcher.send(Message::Stop));
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.stop();
    }
}
