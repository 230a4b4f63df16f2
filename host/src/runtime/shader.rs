//! A registered shader: its source, and which cache entries serve its draws now.
//!
//! It holds keys and handles, and never an entry, so that what stays in memory is for the policies to say.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use arc_swap::ArcSwap;
use hotshade_cache::{Handle, Key};
use hotshade_plugin_api::compile::Survey;

use super::keys::Keys;
use super::{Error, Layout};
use crate::compile::Source;
use crate::plan::Shapes;
use crate::plugins::Identity;

/// How many of a shader's modules are found without hashing, and made again after a swap.
const MAX_VARIANTS: usize = 16;

/// A registered shader. Clones are cheap, and dropping the last frees our copy of its code.
#[derive(Clone)]
pub struct Shader(pub(super) Arc<State>);

pub(super) struct State {
    source: Arc<Source>,
    /// Of each program, as the plan wants them.
    pub addresses: Vec<u64>,
    pub version: ArcSwap<Version>,
    /// Whether a worker has dealt with it, which leaves a queued registration nothing to do.
    pub is_prepared: AtomicBool,
    /// The latest generation of plugins for which a successor was queued.
    pub successor: AtomicU64,
}

/// A shader under one chain of plugins.
#[derive(Clone)]
pub(super) struct Version {
    /// The latest generation of plugins for which this is the best there is.
    pub generation: u64,
    pub chain: Identity,
    pub survey: Survey,
    pub keys: Keys,
    /// Where the plan was last seen in memory, which spares a draw the search by key.
    pub plan: Option<Handle>,
    /// The modules that draws have asked for, the latest first.
    pub variants: Vec<Served>,
    /// Why the plugins of `generation` give no shader, so that no draw has them try again.
    pub refusal: Option<Error>,
}

/// What tells one module of a shader from another.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Variant {
    pub layout: Layout,
    pub shapes: Shapes,
}

/// A module that a draw has had, and where it was last seen in memory.
#[derive(Clone)]
pub(super) struct Served {
    pub variant: Variant,
    pub key: Key,
    pub handle: Handle,
}

impl Version {
    #[inline]
    pub fn module(&self, layout: &Layout, shapes: &Shapes) -> Option<&Served> {
        self.variants.iter().find(|it| it.variant.shapes == *shapes && it.variant.layout == *layout)
    }
}

impl Shader {
    pub(super) fn new(source: Arc<Source>, version: Version) -> Self {
        Self(Arc::new(State {
            addresses: source.programs.iter().map(|program| program.address).collect(),
            source,
            successor: version.generation.into(),
            version: ArcSwap::from_pointee(version),
            is_prepared: false.into(),
        }))
    }

    /// The guest address of each program's entry point.
    pub fn addresses(&self) -> &[u64] {
        &self.0.addresses
    }

    /// Stands for the code, the register bits that matter, the target, the frontend and the passes.
    pub(crate) fn identity(&self) -> Key {
        self.0.version.load().keys.plan
    }

    pub(crate) fn source(&self) -> &Source {
        &self.0.source
    }

    /// Lets `new` serve, unless a later one does. Versions with the same keys pool their variants.
    pub(super) fn publish(&self, new: &Version) {
        self.0.version.rcu(|old| {
            let mut next = if new.generation >= old.generation { new.clone() } else { Version::clone(old) };
            if new.keys == old.keys {
                let others = old.variants.iter().filter(|old| new.variants.iter().all(|new| new.key != old.key));
                next.plan = new.plan.or(old.plan);
                next.variants = new.variants.iter().chain(others).take(MAX_VARIANTS).cloned().collect();
            }
            next
        });
    }

    /// Records that the plugins of a generation refuse the shader. Modules from earlier ones go on serving.
    pub(super) fn refuse(&self, generation: u64, error: &Error) {
        self.0.version.rcu(|old| {
            let refused = || Arc::new(Version { generation, refusal: Some(error.clone()), ..Version::clone(old) });
            if generation >= old.generation { refused() } else { old.clone() }
        });
    }
}

/// The id that its entries' group has in reports, the same in every session.
impl fmt::Display for Shader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0.version.load().keys.source.id())
    }
}

impl fmt::Debug for Shader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shader({self})")
    }
}
