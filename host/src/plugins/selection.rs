//! Decides what is active: what `hotshade.toml` asks for where that works, and its predecessor where it does not.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hotshade_plugin_api::abi::Kind;
use hotshade_plugin_api::compile::{Backend, Frontend};
use hotshade_plugin_api::policy::{Policy, Slot};

use super::builtin::{DEFAULT_BACKEND, DEFAULT_FRONTEND, default_policy};
use super::config::GivenOptions;
use super::library::Code;
use super::maker::{Maker, Recipe, STALLED};
use super::{Active, Identity, PluginSet, PolicyFactory};

/// What is remembered from one set to the next.
pub struct Selection {
    pub maker: Maker,
    max_passes: usize,
    /// For the frontend, the backend and each slot, the names that have been active, the latest last.
    history: HashMap<&'static str, Vec<String>>,
    /// The options that each name last worked with.
    working_options: HashMap<String, GivenOptions>,
    /// The build behind each identity that has been handed out.
    issued: HashMap<Identity, &'static Code>,
    /// Recipes whose `new` failed, which may have been slow. They are tried again when the directory changes.
    failed: HashMap<Identity, String>,
    /// By hash, why each build was last turned down.
    pub refused: HashMap<Identity, String>,
    /// By name, why a plugin that is asked for is not active as asked.
    pub unmet: BTreeMap<String, String>,
}

impl Selection {
    pub fn new(maker: Maker, max_passes: usize) -> Self {
        Self {
            maker,
            max_passes,
            history: HashMap::new(),
            working_options: HashMap::new(),
            issued: HashMap::new(),
            failed: HashMap::new(),
            refused: HashMap::new(),
            unmet: BTreeMap::new(),
        }
    }

    /// Gives another chance to plugins that could not be made: a delegate or an option may have arrived.
    pub fn forget_failures(&mut self) {
        // Waiting out a stall again would hold up every later swap.
        self.failed.retain(|_, reason| reason.starts_with(STALLED));
    }

    /// Returns whether the identity is now set aside.
    pub fn set_aside(&mut self, identity: Identity, reason: &str) -> bool {
        let Some(code) = self.issued.get(&identity).filter(|code| !is_last_resort(code)) else { return false };
        if !self.maker.faults.contains_key(&identity) {
            log::warn!("set aside the {} {} ({}): {reason}", code.module.kind, code.module.name, code.hash);
            self.refused.insert(code.hash, reason.to_owned());
            Arc::make_mut(&mut self.maker.faults).insert(identity, reason.to_owned());
        }
        true
    }

    pub fn reinstate(&mut self, identity: Identity) {
        let was_aside = Arc::make_mut(&mut self.maker.faults).remove(&identity).is_some();
        if let Some(code) = self.issued.get(&identity).filter(|_| was_aside) {
            log::warn!("the {} {} is back, as the fault was another's", code.module.kind, code.module.name);
            self.refused.remove(&code.hash);
        }
    }

    /// The set that should follow `current`, with whichever of its instances still serve.
    pub fn select(&mut self, current: &PluginSet) -> PluginSet {
        let config = self.maker.config.clone();
        self.unmet.clear();
        let mut set = PluginSet { experiment: config.experiment.clone(), ..PluginSet::default() };

        set.frontend = self.fill(<dyn Frontend>::NAME, config.frontend(), DEFAULT_FRONTEND, &|this, recipe| {
            this.activate(recipe, current.frontend.as_slice())
        });
        for name in config.passes().into_iter().take(self.max_passes) {
            // Passes only optimise, so one that is missing is simply left out.
            let pass = self.find(&name, &|this, recipe| this.activate(recipe, &current.passes));
            set.passes.extend(pass);
        }
        set.backend = self.fill(<dyn Backend>::NAME, config.backend(), DEFAULT_BACKEND, &|this, recipe| {
            this.activate(recipe, current.backend.as_slice())
        });
        for slot in Slot::ALL {
            let wanted = config.policies.get(&slot.to_string()).map(String::as_str).or(default_policy(slot));
            let policy = self.fill(slot.name().unwrap_or_default(), wanted, default_policy(slot), &|this, recipe| {
                let same = current.policy(slot).filter(|factory| factory.identity == recipe.identity());
                let factory = same.map_or_else(|| this.factory(recipe), |factory| Ok(factory.clone()))?;
                let serves = factory.slots.contains(&slot);
                serves.then_some(factory).ok_or_else(|| format!("it does not serve the {slot} slot"))
            });
            set.policies.extend(policy.map(|factory| (slot, factory)));
        }
        set.chain = Identity::of_all(set.compilers().map(|(identity, _)| identity));
        set
    }

    /// A plugin outside the set, with `overrides` on top of its options from the file.
    pub fn other<T>(&mut self, name: &str, overrides: &[(&str, &str)], make: Make<'_, T>) -> Result<T, String> {
        let (name, hash) = name.split_once('@').unwrap_or((name, ""));
        let mut given = self.maker.config.options_of(name);
        given.extend(overrides.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        let builds = self.maker.catalog.candidates(name);
        if builds.is_empty() {
            return Err(self.maker.catalog.explain_missing(name));
        }
        let hashes: Vec<_> = builds.iter().map(|code| code.hash.to_string()).collect();
        let index = hashes.iter().position(|known| known.starts_with(hash));
        let index = index.ok_or_else(|| format!("it has no such build; it has {}", hashes.join(", ")))?;
        self.attempt(builds[index], &given, make)
    }

    /// Fills a place that holds one plugin.
    fn fill<T>(
        &mut self,
        place: &'static str,
        wanted: Option<&str>,
        default: Option<&str>,
        make: Make<'_, T>,
    ) -> Option<T> {
        let wanted = wanted?;
        let mut history = self.history.remove(place).unwrap_or_default();
        let mut found = self.find(wanted, make).map(|plugin| (wanted.to_owned(), plugin));
        if found.is_none() {
            // Nobody asked for these, so their failures are not reported as unmet.
            let unmet = self.unmet.clone();
            let mut predecessors = history.iter().rev().map(String::as_str).chain(default);
            found = predecessors.find_map(|name| Some((name.to_owned(), self.find(name, make)?)));
            self.unmet = unmet;
        }
        if let Some((name, _)) = &found {
            history.retain(|earlier| earlier != name);
            history.push(name.clone());
        }
        self.history.insert(place, history);
        found.map(|(_, plugin)| plugin)
    }

    /// The latest build of a name that works. If the file's options suit none, those that worked before stay.
    fn find<T>(&mut self, name: &str, make: Make<'_, T>) -> Option<T> {
        let candidates = self.maker.catalog.candidates(name);
        if candidates.is_empty() {
            self.unmet.insert(name.to_owned(), self.maker.catalog.explain_missing(name));
        }
        let mut choices = vec![self.maker.config.options_of(name)];
        choices.extend(self.working_options.get(name).cloned());
        choices.extend(candidates.iter().any(|code| code.is_builtin()).then(Vec::new));
        for given in choices {
            for code in &candidates {
                match self.attempt(code, &given, make) {
                    Ok(plugin) => {
                        self.working_options.insert(name.to_owned(), given);
                        return Some(plugin);
                    }
                    Err(reason) => drop(self.unmet.entry(name.to_owned()).or_insert(reason)),
                }
            }
        }
        None
    }

    fn attempt<T>(&mut self, code: &'static Code, given: &[(String, String)], make: Make<'_, T>) -> Result<T, String> {
        let recipe = Recipe::new(code, given)?;
        self.maker.check_fault(recipe.identity())?;
        let plugin = make(self, &recipe)?;
        self.refused.remove(&code.hash);
        Ok(plugin)
    }

    /// Keeps an instance from `current` if it is the same plugin.
    pub fn activate<K: Kind + Send + ?Sized>(&mut self, recipe: &Recipe, current: &[Active<K>]) -> Made<Active<K>> {
        let same = |identity| current.iter().find(|active| active.identity == identity).cloned();
        if let Some(active) = same(recipe.identity()) {
            return Ok(active);
        }
        // One that delegates is made each time, since only that tells who its delegates are now.
        let (instance, identity) = self.once(K::NAME, recipe, Maker::make::<K>)?;
        self.maker.check_fault(identity)?;
        self.issued.insert(identity, recipe.code);
        let name = recipe.code.module.name;
        Ok(same(identity).unwrap_or_else(|| Active {
            name,
            identity,
            recipe: recipe.clone(),
            instance: instance.into(),
        }))
    }

    pub fn factory(&mut self, recipe: &Recipe) -> Made<PolicyFactory> {
        let factory = self.once(<dyn Policy>::NAME, recipe, Maker::factory)?;
        self.issued.insert(factory.identity, recipe.code);
        Ok(factory)
    }

    /// Makes something of a recipe, unless that has already failed.
    fn once<T>(&mut self, kind: &str, recipe: &Recipe, make: fn(&Maker, &Recipe) -> Made<T>) -> Made<T> {
        if recipe.code.module.kind != kind {
            return Err(format!("it is a {}, not a {kind}", recipe.code.module.kind));
        }
        if let Some(reason) = self.failed.get(&recipe.identity()) {
            return Err(reason.clone());
        }
        make(&self.maker, recipe).inspect_err(|reason| {
            self.failed.insert(recipe.identity(), reason.clone());
            self.refused.insert(recipe.code.hash, reason.clone());
        })
    }
}

type Made<T> = Result<T, String>;
type Make<'a, T> = &'a dyn Fn(&mut Selection, &Recipe) -> Made<T>;

/// Our own frontend and backend have no predecessor, and a fault on one shader must not cost all the others.
fn is_last_resort(code: &Code) -> bool {
    code.is_builtin() && [DEFAULT_FRONTEND, DEFAULT_BACKEND].contains(&Some(code.module.name))
}
