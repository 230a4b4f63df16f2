//! An immutable set of active plugins. A compile uses one set from start to end, whatever is swapped meanwhile.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use hotshade_plugin_api::compile::{Backend, Frontend, Pass};
use hotshade_plugin_api::policy::{Policy, Slot};

use super::maker::{Maker, Recipe};

/// A hash of all that shapes a plugin's output: its code, its options, and the plugins that it delegates to.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity(pub [u8; 32]);

impl Identity {
    /// One identity for several, in their order.
    pub(super) fn of_all(parts: impl IntoIterator<Item = Identity>) -> Self {
        Self(blake3::hash(&parts.into_iter().flat_map(|part| part.0).collect::<Vec<_>>()).into())
    }
}

/// The first 16 hexadecimal digits.
impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(&self.0[..8]))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What is active at one moment.
#[derive(Default)]
#[non_exhaustive]
pub struct PluginSet {
    /// Counts up with each new set.
    pub generation: u64,
    /// Missing only in a build without the recompiler.
    pub frontend: Option<Active<dyn Frontend>>,
    /// In the order that they run.
    pub passes: Vec<Active<dyn Pass>>,
    /// Missing only in a build without the recompiler.
    pub backend: Option<Active<dyn Backend>>,
    /// Each slot that has a policy.
    pub policies: Vec<(Slot, PolicyFactory)>,
    /// Stands for the frontend, the passes and the backend in cache keys.
    pub chain: Identity,
    /// The `[experiment]` section of `hotshade.toml`.
    pub experiment: Option<toml::Table>,
}

impl PluginSet {
    /// The policy in a slot.
    pub fn policy(&self, slot: Slot) -> Option<&PolicyFactory> {
        self.policies.iter().find(|(filled, _)| *filled == slot).map(|(_, factory)| factory)
    }

    /// The identity and recipe of the frontend, each pass and the backend.
    pub(super) fn compilers(&self) -> impl Iterator<Item = (Identity, &Recipe)> {
        let passes = self.passes.iter().map(Active::member);
        self.frontend.iter().map(Active::member).chain(passes).chain(self.backend.iter().map(Active::member))
    }

    /// The same of every plugin.
    pub(super) fn members(&self) -> impl Iterator<Item = (Identity, &Recipe)> {
        self.compilers().chain(self.policies.iter().map(|(_, factory)| (factory.identity, &factory.recipe)))
    }
}

/// An instance of a frontend, a pass or a backend. It dereferences to its kind's trait.
pub struct Active<K: ?Sized> {
    /// The plugin's name.
    pub name: &'static str,
    /// What [`Plugins::set_aside`](super::Plugins::set_aside) takes.
    pub identity: Identity,
    pub(super) recipe: Recipe,
    pub(super) instance: Arc<K>,
}

impl<K: ?Sized> Active<K> {
    /// The hash of its module's content, as `hotshade status` shows it.
    pub fn hash(&self) -> Identity {
        self.recipe.code.hash
    }

    /// The name and value of each option, defaults included.
    pub fn options(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.recipe.options.iter()
    }

    fn member(&self) -> (Identity, &Recipe) {
        (self.identity, &self.recipe)
    }
}

impl<K: ?Sized> Clone for Active<K> {
    fn clone(&self) -> Self {
        Self { name: self.name, identity: self.identity, recipe: self.recipe.clone(), instance: self.instance.clone() }
    }
}

impl<K: ?Sized> Deref for Active<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.instance
    }
}

/// Makes instances of one build of a policy, with one set of options. Each slot and each arm needs its own.
#[derive(Clone)]
pub struct PolicyFactory {
    /// The plugin's name.
    pub name: &'static str,
    /// What [`Plugins::set_aside`](super::Plugins::set_aside) takes.
    pub identity: Identity,
    pub(super) recipe: Recipe,
    pub(super) slots: Vec<Slot>,
    pub(super) maker: Maker,
}

impl PolicyFactory {
    /// A fresh instance, which has not been started.
    pub fn create(&self) -> Result<Box<dyn Policy>, String> {
        self.maker.make(&self.recipe).map(|(instance, _)| instance)
    }

    /// The slots that it can fill.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// The hash of its module's content, as `hotshade status` shows it.
    pub fn hash(&self) -> Identity {
        self.recipe.code.hash
    }

    /// The name and value of each option, defaults included.
    pub fn options(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.recipe.options.iter()
    }
}
