//! Makes instances of plugins, and of the plugins that they delegate to.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use hotshade_plugin_api::Options;
use hotshade_plugin_api::abi::{AnyInstance, Kind, PluginModule};
use hotshade_plugin_api::policy::{Policy, Slot};

use super::catalog::Catalog;
use super::config::Config;
use super::library::Code;
use super::{Identity, PolicyFactory};

/// Opens the reason for giving up on a `new`.
pub const STALLED: &str = "it stalled";

/// A build of a plugin, with checked options.
#[derive(Clone)]
pub struct Recipe {
    pub code: &'static Code,
    pub options: Options,
}

impl Recipe {
    pub fn new(code: &'static Code, given: &[(String, String)]) -> Result<Self, String> {
        let given = given.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Ok(Self { code, options: Options::resolve(&code.module.options, given)? })
    }

    /// The identity of its instances, unless they delegate.
    pub fn identity(&self) -> Identity {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.code.hash.0);
        for (_, value) in self.options.iter() {
            hasher.update(&(value.len() as u64).to_le_bytes()).update(value.as_bytes());
        }
        Identity(hasher.finalize().into())
    }
}

/// Hears that the plugin with some identity has panicked.
pub type OnPanic = Arc<dyn Fn(Identity, &str) + Send + Sync>;

/// A snapshot of all that making an instance depends on, so that it needs no lock.
#[derive(Clone)]
pub struct Maker {
    pub catalog: Arc<Catalog>,
    pub config: Arc<Config>,
    /// Why each identity was set aside.
    pub faults: Arc<HashMap<Identity, String>>,
    pub patience: Duration,
    pub on_panic: OnPanic,
    pub on_thread_start: Option<super::ThreadHook>,
}

impl Maker {
    /// One that knows only the built-ins.
    pub fn new(patience: Duration, on_panic: OnPanic) -> Self {
        let (catalog, config, faults) = Default::default();
        Self { catalog, config, faults, patience, on_panic, on_thread_start: None }
    }

    /// An instance, and its identity.
    pub fn make<K: Kind + Send + ?Sized>(&self, recipe: &Recipe) -> Result<(Box<K>, Identity), String> {
        self.patiently(recipe, |maker, recipe| {
            let mut parts = vec![recipe.identity()];
            let instance = maker.create(recipe, &[], &mut parts)?;
            // Only what is in a cache key needs its delegates counted, and a policy is in none.
            let alone = parts.len() == 1 || K::NAME == <dyn Policy>::NAME;
            let identity = if alone { parts[0] } else { Identity::of_all(parts) };
            let on_panic = maker.on_panic.clone();
            let instance = instance.into_kind(move |panic| on_panic(identity, panic));
            Ok((instance.ok_or("it is of another kind")?, identity))
        })
    }

    /// A factory, once it is known to work.
    pub fn factory(&self, recipe: &Recipe) -> Result<PolicyFactory, String> {
        let slots = self.patiently(recipe, |maker, recipe| {
            slots_served(maker.create(recipe, &[], &mut Vec::new())?).ok_or("it is not a policy".into())
        })?;
        let (name, identity) = (recipe.code.module.name, recipe.identity());
        Ok(PolicyFactory { name, identity, recipe: recipe.clone(), slots, maker: self.clone() })
    }

    /// Runs a module's code on a thread that is abandoned if it stalls.
    fn patiently<T: Send + 'static>(
        &self,
        recipe: &Recipe,
        work: fn(&Self, &Recipe) -> Result<T, String>,
    ) -> Result<T, String> {
        if recipe.code.is_builtin() {
            return work(self, recipe);
        }
        let (maker, recipe) = (self.clone(), recipe.clone());
        let (sender, receiver) = mpsc::channel();
        let thread = std::thread::Builder::new().name("hotshade-new".into());
        let body = move || {
            maker.on_thread_start.iter().for_each(|hook| hook());
            let _ = sender.send(work(&maker, &recipe));
        };
        thread.spawn(body).map_err(|error| error.to_string())?;
        receiver.recv_timeout(self.patience).map_err(|_| format!("{STALLED} for {:?} in new", self.patience))?
    }

    /// `callers` are the plugins that are being made and need this one. Each delegate's identity is added to `used`.
    fn create(&self, recipe: &Recipe, callers: &[&Code], used: &mut Vec<Identity>) -> Result<AnyInstance, String> {
        let callers = [callers, &[recipe.code]].concat();
        recipe.code.module.create(&recipe.options, &mut |name| self.delegate(name, &callers, used))
    }

    fn delegate(&self, name: &str, callers: &[&Code], used: &mut Vec<Identity>) -> Result<AnyInstance, String> {
        // A module that asks for its own name means the built-in. So no name is made thrice, and a cycle ends.
        let again = callers.iter().any(|caller| caller.is_called(name));
        let given = if again { Vec::new() } else { self.config.options_of(name) };
        let usable =
            |code: &&Code| (code.is_builtin() || !again) && callers.iter().all(|caller| caller.hash != code.hash);
        let mut cause =
            if again { "it would delegate to itself".to_owned() } else { self.catalog.explain_missing(name) };
        for code in self.catalog.candidates(name).into_iter().filter(usable) {
            match Recipe::new(code, &given).and_then(|recipe| self.check_fault(recipe.identity()).map(|()| recipe)) {
                Ok(recipe) => {
                    used.push(recipe.identity());
                    return self
                        .create(&recipe, callers, used)
                        .map_err(|cause| format!("its delegate {name}: {cause}"));
                }
                Err(reason) => cause = reason,
            }
        }
        Err(format!("its delegate {name}: {cause}"))
    }

    /// Fails if the identity has been set aside.
    pub fn check_fault(&self, identity: Identity) -> Result<(), String> {
        self.faults.get(&identity).map_or(Ok(()), |reason| Err(reason.clone()))
    }
}

/// `None` unless the instance is a policy.
fn slots_served(instance: AnyInstance) -> Option<Vec<Slot>> {
    let policy =
        instance.into_kind::<dyn Policy>(|panic| log::warn!("a policy that was asked for its slots {panic}"))?;
    Some(Slot::ALL.into_iter().filter(|&slot| policy.serves(slot)).collect())
}

/// Makes and drops an instance with its default options and built-in delegates. Returns the slots that it serves.
pub fn try_with_defaults(module: &PluginModule) -> Vec<Slot> {
    let maker = Maker::new(Duration::MAX, Arc::new(|_, _| ()));
    let instance = Options::resolve(&module.options, [])
        .and_then(|options| module.create(&options, &mut |name| maker.delegate(name, &[], &mut Vec::new())));
    instance.ok().and_then(slots_served).unwrap_or_default()
}
