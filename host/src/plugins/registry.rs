//! The state that a host's threads share, and the one place where a new set is published.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::catalog::Catalog;
use super::config::{self, Config};
use super::directory::Listing;
use super::maker::Maker;
use super::probe::Helper;
use super::reporter::Reporter;
use super::selection::Selection;
use super::{Error, Identity, PluginSet, Settings, Status};

pub struct Registry {
    pub dir: Option<PathBuf>,
    helper: Helper,
    pub current: ArcSwap<PluginSet>,
    /// The current set's, for callers that poll it on every draw.
    pub generation: AtomicU64,
    /// Never taken by a compile or a draw, unless its plugin has just failed.
    pub state: Mutex<State>,
    pub reporter: Reporter,
}

pub struct State {
    pub selection: Selection,
    /// The fingerprint of the last listing.
    seen: Option<String>,
    error: Option<String>,
    swaps: u64,
}

impl Registry {
    /// One with nothing active yet.
    pub fn new(settings: &Settings, dir: Option<PathBuf>) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            let on_panic = move |identity, panic: &str| {
                this.upgrade().map(|registry| registry.set_aside(identity, &format!("it {panic}")));
            };
            let on_thread_start = settings.on_thread_start.clone();
            let maker = Maker { on_thread_start, ..Maker::new(settings.patience, Arc::new(on_panic)) };
            let selection = Selection::new(maker, settings.max_passes);
            Self {
                dir,
                helper: Helper::find(settings),
                current: ArcSwap::default(),
                generation: AtomicU64::new(0),
                state: Mutex::new(State { selection, seen: None, error: None, swaps: 0 }),
                reporter: Reporter::default(),
            }
        })
    }

    /// Reads the directory and obeys it. Whatever cannot be read stays as it was. One thread at a time calls this.
    pub fn scan(&self, touched: &HashSet<OsString>) -> Result<(), Error> {
        let Some(dir) = &self.dir else {
            self.publish(&mut self.state.lock());
            return Ok(());
        };
        let listing = Listing::read(dir);
        let seen = Some(listing.as_ref().map_or_else(Error::to_string, Listing::fingerprint));
        let mut catalog = {
            let state = self.state.lock();
            if state.seen == seen && touched.is_empty() {
                return Ok(());
            }
            Catalog::clone(&state.selection.maker.catalog)
        };
        // Trying a module can take long, so it happens outside the lock.
        let config = listing.and_then(|listing| {
            let text = config::read(dir);
            catalog.update(&listing, touched, &self.helper);
            Config::parse(dir, &text?)
        });

        let mut state = self.state.lock();
        state.selection.maker.catalog = Arc::new(catalog);
        state.selection.forget_failures();
        let outcome = config.map(|config| state.selection.maker.config = Arc::new(config));
        let error = outcome.as_ref().err().map(Error::to_string);
        // The first failure is the caller's to report.
        if let Some(error) = error.as_ref().filter(|_| error != state.error && state.seen.is_some()) {
            log::warn!("{error}; what is active stays so");
        }
        (state.seen, state.error) = (seen, error);
        self.publish(&mut state);
        drop(state);
        super::library::release_idle_pages(&self.current.load());
        outcome
    }

    pub fn set_aside(&self, identity: Identity, reason: &str) -> bool {
        let mut state = self.state.lock();
        let done = state.selection.set_aside(identity, reason);
        if done {
            self.publish(&mut state);
        }
        done
    }

    pub fn reinstate(&self, identity: Identity) {
        let mut state = self.state.lock();
        state.selection.reinstate(identity);
        self.publish(&mut state);
    }

    fn publish(&self, state: &mut State) {
        let old = self.current.load_full();
        let unmet_before = state.selection.unmet.clone();
        let mut set = state.selection.select(&old);
        for (name, reason) in &state.selection.unmet {
            if unmet_before.get(name) != Some(reason) {
                log::warn!("cannot use {name} as {} asks: {reason}", config::FILE_NAME);
            }
        }

        let identities = |set: &PluginSet| set.members().map(|(identity, _)| identity).collect::<Vec<_>>();
        let slots = |set: &PluginSet| set.policies.iter().map(|(slot, _)| *slot).collect::<Vec<_>>();
        let swapped = identities(&set) != identities(&old) || slots(&set) != slots(&old);
        // Compared as text, because a NaN in the section would not equal itself.
        let experiment = |set: &PluginSet| set.experiment.as_ref().map(ToString::to_string);
        if swapped || experiment(&set) != experiment(&old) {
            set.generation = old.generation + 1;
            if swapped && old.generation > 0 {
                state.swaps += 1;
                log_arrivals(&old, &set);
            }
            self.current.store(Arc::new(set));
            self.generation.store(old.generation + 1, Ordering::Release);
        }

        let set = self.current.load_full();
        let (seen, error) = (state.seen.clone().unwrap_or_default(), state.error.clone());
        let status = Status { seen, error, swaps: state.swaps, ..Status::new(&state.selection, &set) };
        self.reporter.publish(set, status);
    }
}

fn log_arrivals(old: &PluginSet, new: &PluginSet) {
    for (_, recipe) in new.members().filter(|(identity, _)| old.members().all(|(other, _)| other != *identity)) {
        log::info!("the {} {} ({}) is active", recipe.code.module.kind, recipe.code.module.name, recipe.code.hash);
    }
}
