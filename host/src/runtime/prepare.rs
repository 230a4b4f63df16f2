//! On a worker: finds a shader's entries in the cache, and builds those that are missing.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use hotshade_cache::{Fetch, Key, Pin};

use super::counters::count;
use super::keys::plan_object;
use super::shader::{Served, Variant, Version};
use super::tasks::Attempt;
use super::{Error, Shader};
use crate::compile::{Failure, Source};
use crate::plan::Plan;

/// Why an entry is wanted. Policies and experiments must not take a fetch ahead of need for a use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Ahead,
    Use,
}

/// The entries to make resident.
#[derive(Clone, Default)]
pub(super) struct Wants {
    pub plan: Option<Purpose>,
    pub spirv: Option<Purpose>,
    /// These need the plan. Any whose shapes do not fit it are left out.
    pub modules: Vec<(Variant, Purpose)>,
}

/// The entries that were wanted or built, pinned so that they last until their draw.
pub(super) struct Prepared {
    /// Its variants are those of `modules`.
    pub version: Version,
    pub plan: Option<Pin>,
    spirv: Option<Pin>,
    pub modules: Vec<Pin>,
}

impl Attempt<'_> {
    /// Surveys a source and derives its keys.
    pub fn identify(self, source: &Source) -> Result<Version, Failure> {
        let survey = self.compiler().survey(source)?;
        let keys = self.shared.kinds.keys(self.set, source, &survey);
        let (generation, chain) = (self.set.generation, self.set.chain);
        Ok(Version { generation, chain, survey, keys, plan: None, variants: Vec::new(), refusal: None })
    }

    /// Gets what is wanted under this worker's plugins, and lets it serve the shader's draws.
    pub fn prepare(self, shader: &Shader, wants: &Wants) -> Result<Prepared, Failure> {
        let mut prepared = self.prepare_shader(shader, wants).inspect_err(|failure| {
            if let Failure::Refused(plugin, refusal) = failure {
                shader.refuse(self.set.generation, &Error::Refused { plugin, refusal: refusal.clone() });
            }
        })?;
        let plan = prepared.plan.clone();
        let fits =
            |variant: &Variant| plan.as_ref().and_then(Pin::object::<Plan>).is_some_and(|it| it.fits(&variant.shapes));
        for (variant, purpose) in wants.modules.iter().filter(|(variant, _)| fits(variant)) {
            self.add_module(shader.source(), &mut prepared, variant, *purpose)?;
        }
        prepared.version.plan = prepared.plan.as_ref().map(Pin::handle);
        shader.publish(&prepared.version);
        shader.0.is_prepared.store(true, Ordering::Relaxed);
        Ok(prepared)
    }

    fn prepare_shader(self, shader: &Shader, wants: &Wants) -> Result<Prepared, Failure> {
        let known = shader.0.version.load_full();
        let version = if known.chain == self.set.chain {
            Version { generation: self.set.generation, variants: Vec::new(), refusal: None, ..Version::clone(&known) }
        } else {
            self.identify(shader.source())?
        };
        let keys = version.keys;
        let mut prepared = Prepared { version, plan: None, spirv: None, modules: Vec::new() };
        if let Some(purpose) = wants.plan {
            prepared.plan = Some(self.compiled(shader.source(), &mut prepared, &keys.plan, purpose)?);
        }
        if let Some(purpose) = wants.spirv.filter(|_| prepared.spirv.is_none()) {
            prepared.spirv = Some(self.compiled(shader.source(), &mut prepared, &keys.spirv, purpose)?);
        }
        Ok(prepared)
    }

    /// The plan or the SPIR-V. One compile gives both, and the other is left in `prepared`.
    fn compiled(self, source: &Source, prepared: &mut Prepared, key: &Key, purpose: Purpose) -> Result<Pin, Failure> {
        let Version { keys, survey, .. } = &prepared.version;
        self.find_or_build(key, &keys.spirv, purpose, || {
            let start = Instant::now();
            let compiled = self.compiler().compile(source, survey)?;
            let cost = start.elapsed();
            count(&self.shared.tally.builds);
            let is_missing = |key| self.shared.cache.size(key).is_none();
            if is_missing(&keys.source) {
                self.store(&keys.source, Purpose::Ahead, Built::Words(source.encode(survey)), Duration::ZERO);
            }
            let (plan, spirv) = (Built::Plan(compiled.plan), Built::Words(compiled.spirv));
            let (wanted, other, other_key, kept) = if *key == keys.plan {
                (plan, spirv, &keys.spirv, &mut prepared.spirv)
            } else {
                (spirv, plan, &keys.plan, &mut prepared.plan)
            };
            if is_missing(other_key) {
                *kept = Some(self.store(other_key, Purpose::Ahead, other, cost));
            }
            Ok(self.store(key, purpose, wanted, cost))
        })
    }

    fn add_module(
        self,
        source: &Source,
        prepared: &mut Prepared,
        variant: &Variant,
        purpose: Purpose,
    ) -> Result<(), Failure> {
        let (keys, state) = (prepared.version.keys, variant.layout.with_shapes(&variant.shapes));
        let key = self.shared.kinds.module(&keys, &state);
        let module = self.find_or_build(&key, &key, purpose, || {
            let spirv = match prepared.spirv.clone() {
                Some(spirv) => spirv,
                None => self.compiled(source, prepared, &keys.spirv, purpose)?,
            };
            let start = Instant::now();
            let words = self.compiler().specialise(prepared.spirv.insert(spirv).words(), &state)?;
            count(&self.shared.tally.specialisations);
            Ok(self.store(&key, purpose, Built::Words(words), start.elapsed()))
        })?;
        prepared.version.variants.push(Served { variant: variant.clone(), key, handle: module.handle() });
        prepared.modules.push(module);
        Ok(())
    }

    /// Builds under the claim on `lead`. A module's claim is taken before its SPIR-V's, and never after.
    fn find_or_build(
        self,
        key: &Key,
        lead: &Key,
        purpose: Purpose,
        build: impl FnOnce() -> Result<Pin, Failure>,
    ) -> Result<Pin, Failure> {
        if let Some(found) = self.shared.find(key, purpose) {
            return Ok(found);
        }
        let _claim = self.shared.claims.take(*lead, self.watch);
        match self.shared.find(key, purpose) {
            Some(found) => Ok(found),
            // The builder that we waited for may have failed in a plugin that is now set aside.
            None if self.shared.plugins.current().chain != self.set.chain => Err(Failure::Outdated),
            None => build(),
        }
    }

    fn store(self, key: &Key, purpose: Purpose, built: Built, cost: Duration) -> Pin {
        let stored = self.shared.fetch(key, purpose).or_build(|transaction| {
            transaction.set_build_time(cost);
            match built {
                Built::Words(words) => transaction.put(key, words),
                Built::Plan(plan) => {
                    let bytes = plan.to_bytes();
                    transaction.put_object(key, plan_object(plan), Some(bytes));
                }
            }
            Ok::<_, Infallible>(())
        });
        stored.expect("the key is of our own kind, and was put")
    }
}

enum Built {
    Words(Vec<u32>),
    Plan(Plan),
}

impl super::Shared {
    /// An entry that is resident or on disk. One that is neither counts as a miss once, when it has been built.
    pub(super) fn find(&self, key: &Key, purpose: Purpose) -> Option<Pin> {
        let fetch = self.fetch(key, purpose);
        fetch.resident().or_else(|| self.cache.size(key).and_then(|_| fetch.get()))
    }

    pub(super) fn fetch<'a>(&'a self, key: &'a Key, purpose: Purpose) -> Fetch<'a> {
        match purpose {
            Purpose::Ahead => self.cache.fetch(key).ahead(),
            Purpose::Use => self.cache.fetch(key),
        }
    }
}
