//! The calls that an emulator makes for its pipelines.
#![allow(unsafe_code)]

use std::any::Any;
use std::hash::BuildHasher;
use std::sync::mpsc::{Sender, channel, sync_channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use hotshade_cache::Key;
use hotshade_plugin_api::compile::Target;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::blueprint::{Blueprint, Code, Whole};
use super::driver::Driver;
use super::history::Machine;
use super::live::{Flight, Found, Live};
use super::maker::Maker;
use super::recipe::{Ingredient, Recipe};
use super::scribe::{FirstUse, Message, Scribe};
use super::{Counters, Description, Pipeline, Prewarm, Program, Scope, Settings};
use crate::compile::watch::Watch;
use crate::plugins::Plugins;
use crate::runtime::{Dependent, Error, Origin, Priority, Purpose, Runtime, Task, Workers};
use crate::vulkan::Device;

/// The pipelines of one device, kept in a runtime's cache. Every call may come from any thread or fiber: the driver
/// compiles on our threads.
///
/// The runtime's `flush` and `shutdown` cover it. Dropping it waits for nothing; [`shutdown`](Self::shutdown) does.
pub struct Store(Arc<Shared>);

pub(super) struct Shared {
    pub maker: Maker,
    pub live: Live,
    pub prewarm_threads: usize,
    workers: Arc<Workers>,
    prewarm: Mutex<Option<Prewarm>>,
    /// Hashes of the pipelines and shaders that this session has used together.
    seen: Mutex<FxHashSet<u64>>,
    /// `None` if nothing can be stored, and after the end.
    scribe: Mutex<Option<Sender<Message>>>,
}

/// Has a worker fly a flight.
struct Build(Weak<Shared>, Arc<Flight>);

impl Task for Build {
    fn run(&self, _: &Arc<Watch>) {
        self.0.upgrade().inspect(|shared| shared.live.fly(&self.1, &shared.maker, Purpose::Use));
    }

    fn fail(&self, error: Error) {
        self.0.upgrade().inspect(|shared| shared.live.ground(&self.1, error));
    }
}

impl Store {
    /// Opens the store for a device. It reads no pipeline yet, however many are stored.
    ///
    /// # Safety
    /// The fields of `device` are what they say, and the device lives until [`shutdown`](Self::shutdown) has succeeded and
    /// every [`Pipeline`] has been dropped. Each description and module that is given later is valid on that device.
    pub unsafe fn new(runtime: &Runtime, device: &Device, settings: &Settings) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe { Self::with_owner(runtime, device, settings, None) }
    }

    /// # Safety
    /// As for [`new`](Self::new), except that `owner` may see to the device's life.
    pub(crate) unsafe fn with_owner(
        runtime: &Runtime,
        device: &Device,
        settings: &Settings,
        owner: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        let (services, driver) = (runtime.services(), unsafe { Driver::new(device, owner) }?);
        let machine = Machine {
            gpu: driver.gpu(),
            profile: driver.profile.clone(),
            is_ours: driver.owner.is_some(),
            target: Vec::new(),
        };
        let (sender, messages) = channel();
        if services.folder().is_some() {
            let scribe = Scribe { services: services.clone(), machine, recipes: Vec::new() };
            services.spawn("hotshade-history", move || scribe.run(&messages))?;
        }
        let scribe = Mutex::new(services.folder().map(|_| sender));
        // The driver's first call may need more stack than the caller has.
        let (own_services, own_settings) = (services.clone(), settings.clone());
        let maker = services.spawn("hotshade-start", move || Maker::new(own_services, driver, &own_settings))?;
        let shared = Arc::new(Shared {
            maker: maker.join().map_err(|_| Error::Internal("a panic while opening the pipeline store".into()))?,
            live: Live::new(settings.live_pipelines),
            prewarm_threads: settings.prewarm_threads,
            workers: services.start_workers(settings.workers.max(2))?,
            prewarm: Mutex::default(),
            seen: Mutex::default(),
            scribe,
        });
        runtime.add_dependent(Arc::downgrade(&shared) as Weak<dyn Dependent>);
        follow_swaps(runtime.plugins(), Arc::downgrade(&shared));
        Ok(Self(shared))
    }

    /// The pipeline, waiting for the driver if need be. It goes ahead of all background work.
    ///
    /// A request hashes its description, so keep the result in a table of your own.
    pub fn get(&self, description: &Description, programs: &[Program<'_>]) -> Result<Pipeline, Error> {
        let flight = match self.0.find(description, programs)? {
            Found::Ready(result) => return result,
            Found::Joined(flight) | Found::New(flight) => flight,
        };
        let start = Instant::now();
        if flight.is_waiting() {
            self.submit(&flight, Priority::Urgent);
        }
        let made = flight.wait().inspect_err(|_| drop(self.0.live.collect(&flight)));
        self.0.maker.services.count_stall(start);
        if made.is_err() && flight.is_prewarms { self.get(description, programs) } else { made }
    }

    /// The pipeline if it is ready. If not, it is made in the background, and a later call gives it or its error.
    pub fn try_get(&self, description: &Description, programs: &[Program<'_>]) -> Result<Option<Pipeline>, Error> {
        match self.0.find(description, programs)? {
            Found::Ready(result) => result.map(Some),
            Found::Joined(flight) if flight.is_prewarms => Ok(None),
            Found::Joined(flight) => self.0.live.collect(&flight).transpose(),
            Found::New(flight) => {
                self.submit(&flight, Priority::Background);
                Ok(None)
            }
        }
    }

    fn submit(&self, flight: &Arc<Flight>, priority: Priority) {
        self.0.workers.submit(Arc::new(Build(Arc::downgrade(&self.0), flight.clone())), priority);
    }

    /// Starts to make what the title has used, in that order, with the plugins that are active. It takes the place of
    /// any prewarm that is running.
    ///
    /// `target` is what shaders are now registered for. Give `None` if our recompiler is not used.
    pub fn prewarm(&self, target: Option<&Target>) -> Result<Prewarm, Error> {
        self.start_prewarm(target, Scope::Used)
    }

    pub(crate) fn start_prewarm(&self, target: Option<&Target>, scope: Scope) -> Result<Prewarm, Error> {
        let mut running = self.0.prewarm.lock();
        if self.0.live.is_closed() {
            return Err(Error::ShutDown);
        }
        running.iter().for_each(Prewarm::cancel);
        let started = Prewarm::start(&self.0, target.cloned(), scope, running.clone())?;
        Ok(running.insert(started).clone())
    }

    /// What has happened so far.
    pub fn counters(&self) -> Counters {
        self.0.maker.counters()
    }

    /// Ends the prewarm, drops the builds that have not begun, saves the history and lets go of its pipelines. Returns
    /// `false` if that takes longer than `timeout`: the device must then stay, until a later call succeeds.
    pub fn shutdown(&self, timeout: Duration) -> bool {
        self.0.shutdown(timeout)
    }

    pub(crate) fn serves(&self, runtime: &Runtime) -> bool {
        self.0.maker.services.are_of(runtime)
    }
}

fn follow_swaps(plugins: &Plugins, store: Weak<Shared>) {
    let chain = Mutex::new(plugins.current().chain);
    plugins.on_change(move |set| {
        if std::mem::replace(&mut *chain.lock(), set.chain) != set.chain
            && let Some(store) = store.upgrade()
        {
            store.prewarm.lock().iter().for_each(|prewarm| prewarm.start_over(&store));
        }
    });
}

impl Drop for Store {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Shared {
    fn find(&self, description: &Description, programs: &[Program<'_>]) -> Result<Found, Error> {
        let (mut blueprint, mut ingredients, mut sources) = (Blueprint::new(description), Vec::new(), Vec::new());
        for program in programs {
            match *program {
                Program::Resolved { shader, layout, resolved } => {
                    let (origin, entry) = Origin::of(shader, layout, resolved)?;
                    blueprint.add_modules(entry, &origin)?;
                    sources.push(origin.source);
                    ingredients.push(Ingredient::Ours(origin));
                }
                Program::Own { stage, code } => {
                    blueprint.add_own(stage, code.hash, Code::Own(code.words.clone()));
                    ingredients.push(Ingredient::Own(stage.clone(), code.hash));
                }
            }
        }
        let whole = blueprint.finish()?;
        let key = self.key(&whole, &ingredients);
        // Shaders that have one pipeline today may have two under other plugins, so each gets its recipe.
        if self.seen.lock().insert(FxBuildHasher.hash_one((key, sources))) {
            let recipe = Recipe { description: description.clone(), ingredients };
            self.maker.is_suspect(&key, &recipe);
            let mut used = FirstUse { pipeline: key, recipe, shaders: Vec::new(), code: Vec::new() };
            programs.iter().for_each(|program| match *program {
                Program::Resolved { shader, .. } => used.shaders.push(shader.clone()),
                Program::Own { code, .. } => used.code.push(code.clone()),
            });
            self.tell_scribe(Message::Used(Box::new(used)));
        }
        Ok(self.live.find(key, whole, Purpose::Use))
    }

    /// In the group of its last shader, if that is ours.
    pub fn key(&self, whole: &Whole, ingredients: &[Ingredient]) -> Key {
        let key = self.maker.key(whole);
        match ingredients.last() {
            Some(Ingredient::Ours(origin)) => key.in_group(&self.maker.services.source_key(origin)),
            _ => key,
        }
    }

    pub fn has_been_used(&self) -> bool {
        !self.seen.lock().is_empty()
    }

    fn tell_scribe(&self, message: Message) -> bool {
        self.scribe.lock().as_ref().is_some_and(|scribe| scribe.send(message).is_ok())
    }

    /// Says whether the disk took it. `None` if that is not known in time.
    pub fn save_history(&self, timeout: Duration) -> Option<bool> {
        let (answer, answered) = sync_channel(1);
        if self.tell_scribe(Message::Save(answer)) { answered.recv_timeout(timeout).ok() } else { Some(true) }
    }

    /// Tells every thread to end, and gives the prewarm that may still be running.
    fn stop(&self) -> Option<Prewarm> {
        self.live.close();
        self.workers.stop();
        self.prewarm.lock().as_ref().inspect(|prewarm| prewarm.cancel()).cloned()
    }
}

impl Dependent for Shared {
    fn flush(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        self.workers.wait_until_idle(timeout)
            & (self.save_history(timeout.saturating_sub(start.elapsed())) == Some(true))
    }

    fn shutdown(&self, timeout: Duration) -> bool {
        let (start, prewarm) = (Instant::now(), self.stop());
        let left = || timeout.saturating_sub(start.elapsed());
        // The cache's own shutdown reports a disk that refuses.
        let is_recorded = self.save_history(left()).inspect(|_| *self.scribe.lock() = None).is_some();
        let has_ended = prewarm.is_none_or(|prewarm| prewarm.wait(left())) & self.workers.shutdown(left());
        self.maker.close();
        is_recorded & has_ended
    }
}
