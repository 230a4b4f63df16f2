//! Makes a title's pipelines again in the order of its history, on threads that no draw needs.
//!
//! Each thread holds one pipeline's code at a time, and lets go of every entry that it loaded or built.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hotshade_cache::Key;
use parking_lot::Mutex;

use super::blueprint::{Blueprint, Code, Whole};
use super::history::{History, Machine, Use};
use super::live::Found;
use super::prewarm::{Run, Scope};
use super::recipe::{Ingredient, Recipe};
use super::store::Shared;
use super::{Counters, Method, decode};
use crate::runtime::{Error, Purpose};

const MAX_NAMED: usize = 8;

pub struct Walk {
    store: Arc<Shared>,
    run: Arc<Run>,
    history: History,
    /// The `source` entries to build once the pipelines are done.
    sources: Vec<Key>,
    next: AtomicUsize,
    /// The causes of skips that have been logged.
    named: Mutex<Vec<Error>>,
}

impl Walk {
    /// `with_session` covers what this session has used, which costs a wait for the disk.
    pub fn run(store: Arc<Shared>, run: Arc<Run>, with_session: bool) {
        let services = store.maker.services.clone();
        if with_session {
            store.save_history(Duration::MAX);
        }
        let history = History::of_cache(services.cache());
        if history.uses.is_empty() {
            return;
        }
        let has_sources = run.scope == Scope::Everything && run.target.is_some();
        let sources = if has_sources { services.cache().stored(&services.kinds().source) } else { Vec::new() };
        run.progress.lock().total = (history.uses.len() + sources.len()) as u64;

        let _prewarming = services.cache().begin_prewarming();
        let walk = Arc::new(Self { store, run, history, sources, next: 0.into(), named: Mutex::default() });
        let helper = |walk: Arc<Self>| services.spawn("hotshade-prewarm", move || walk.work()).ok();
        let helpers: Vec<_> = (1..walk.store.prewarm_threads).filter_map(|_| helper(walk.clone())).collect();
        walk.work();
        helpers.into_iter().for_each(|helper| drop(helper.join()));
    }

    fn work(&self) {
        while self.run.goes_on() {
            let (at, uses) = (self.next.fetch_add(1, Relaxed), &self.history.uses);
            let warmed = match (uses.get(at), &self.run.target) {
                (Some(used), _) => self.warm(used),
                (None, Some(target)) if at - uses.len() < self.sources.len() => {
                    self.store.maker.services.build_shader(self.sources[at - uses.len()], target)
                }
                (None, _) => return,
            };
            match &warmed {
                Err(Error::ShutDown) => return,
                Err(cause) => self.name(cause),
                Ok(()) => {}
            }
            let mut progress = self.run.progress.lock();
            progress.done += 1;
            progress.skipped += u64::from(warmed.is_err());
        }
    }

    /// Skipping is routine for a title, which builds what it lacks. It is news to whoever asked for everything.
    fn name(&self, cause: &Error) {
        let mut named = self.named.lock();
        let is_new = named.len() < MAX_NAMED && !named.contains(cause);
        named.extend(is_new.then(|| cause.clone()));
        drop(named);
        let level = match self.run.scope {
            _ if !is_new => log::Level::Debug,
            Scope::Used => log::Level::Info,
            Scope::Everything => log::Level::Warn,
        };
        log::log!(level, "a pipeline or shader is not prewarmed: {cause}");
    }

    fn warm(&self, used: &Use) -> Result<(), Error> {
        let Shared { maker, live, .. } = &*self.store;
        let (services, is_full) = (&maker.services, live.is_full());
        // Storing more would have the cache prune what comes earlier in the history, at every start.
        if is_full && services.is_disk_crowded() {
            return Err(Error::Invalid("there is no room for it".into()));
        }
        let gone = || Error::Invalid("its recipe is no longer stored".into());
        let entry = services.borrow(&services.kinds().recipe.key_from_bytes(used.recipe), Purpose::Ahead);
        let mut recipe: Recipe = entry.and_then(|entry| decode(entry.bytes())).ok_or_else(gone)?;
        let whole = self.follow(&mut recipe, &self.history.machines[usize::from(used.machine)])?;
        let key = self.store.key(&whole, &recipe.ingredients);
        if maker.is_suspect(&key, &recipe) {
            return Err(Error::Invalid("a run has ended within it".into()));
        }
        // One that cannot stay on the device is made only to be stored, or because stored ones are being rejected.
        let is_needless = |counters: Counters| {
            counters.method == Method::None || (counters.rejected == 0 && services.cache().size(&key).is_some())
        };
        if is_full && self.run.scope == Scope::Used && is_needless(maker.counters()) {
            return Ok(());
        }
        match live.find(key, whole, Purpose::Ahead) {
            Found::Ready(result) => result.map(drop),
            Found::New(flight) | Found::Joined(flight) => {
                live.fly(&flight, maker, Purpose::Ahead);
                flight.wait().map(drop)
            }
        }
    }

    /// Gets our modules under the active plugins. It refuses what might not be valid on this device.
    fn follow(&self, recipe: &mut Recipe, machine: &Machine) -> Result<Whole, Error> {
        let (services, driver) = (&self.store.maker.services, &self.store.maker.driver);
        let unfit =
            || Error::Invalid("it was made on a device with features, formats or limits that this lacks".into());
        let (is_same_gpu, fits_as_it_is) =
            (machine.gpu == driver.gpu(), driver.profile.covers_code_of(&machine.profile));
        if recipe.description.graphics.is_some() && !driver.profile.covers_state_of(&machine.profile) {
            return Err(unfit());
        }
        let mut blueprint = Blueprint::new(&recipe.description);
        for ingredient in &mut recipe.ingredients {
            match ingredient {
                Ingredient::Ours(origin) => {
                    match &self.run.target {
                        Some(target) => origin.retarget(target),
                        None if is_same_gpu && fits_as_it_is => {}
                        None => return Err(unfit()),
                    }
                    blueprint.add_modules(&services.build_module(origin)?, origin)?;
                }
                Ingredient::Own(stage, hash) if fits_as_it_is && (is_same_gpu || stage.subgroup_size == 0) => {
                    blueprint.add_own(stage, *hash, Code::Stored(None));
                }
                Ingredient::Own(..) => return Err(unfit()),
            }
        }
        let whole = blueprint.finish()?;
        if is_same_gpu || driver.can_take(&whole.description) { Ok(whole) } else { Err(unfit()) }
    }
}
