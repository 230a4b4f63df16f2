//! Builds with no title running: from a stored source, for the plugins that are active now.
//!
//! Nothing that is loaded or built here stays in memory.

use std::sync::Arc;

use hotshade_cache::{Key, Pin};
use hotshade_plugin_api::compile::Target;

use super::prepare::{Purpose, Wants};
use super::tasks::{self, Attempt};
use super::workers::Priority;
use super::{Error, Origin, Services, Shader};
use crate::compile::{Failure, Source};

impl Services {
    pub fn source_key(&self, origin: &Origin) -> Key {
        self.kinds().source.key_from_bytes(origin.source)
    }

    /// Sees to it that a shader's source is stored, and counts as in use.
    pub fn keep_source(&self, shader: &Shader) {
        let version = shader.0.version.load();
        self.keep(&version.keys.source, || shader.source().encode(&version.survey));
    }

    /// The `module` entry, with the shader's plan stored too.
    pub fn build_module(&self, origin: &Origin) -> Result<Pin, Error> {
        let (shared, variant, target) = (&*self.shared, origin.variant()?, origin.target());
        // If the frontend now surveys the source differently, nothing was ever built under these keys.
        let keys = shared.kinds.keys_from(&shared.plugins.current(), self.source_key(origin), &target);
        let key = shared.kinds.module(&keys, &variant.layout.with_shapes(&variant.shapes));
        let resident = shared.cache.fetch(&key).ahead().resident();
        let stored = || shared.cache.size(&keys.plan).and_then(|_| self.borrow(&key, Purpose::Ahead));
        if let Some(module) = resident.or_else(stored) {
            return Ok(module);
        }
        let wants = Wants { plan: Some(Purpose::Ahead), spirv: None, modules: vec![(variant, Purpose::Ahead)] };
        let module = self.build(&keys.source, target, wants)?;
        module.ok_or_else(|| Error::Invalid("its resources are no longer those that were recorded".into()))
    }

    /// Sees to it that a source's plan and SPIR-V are stored.
    pub fn build_shader(&self, source: Key, target: &Target) -> Result<(), Error> {
        let keys = self.kinds().keys_from(&self.shared.plugins.current(), source, target);
        if [keys.plan, keys.spirv].iter().all(|key| self.cache().size(key).is_some()) {
            return Ok(());
        }
        let wants = Wants { plan: Some(Purpose::Ahead), spirv: Some(Purpose::Ahead), modules: Vec::new() };
        self.build(&keys.source, target.clone(), wants).map(drop)
    }

    fn build(&self, source: &Key, target: Target, wants: Wants) -> Result<Option<Pin>, Error> {
        let source = self.borrow(source, Purpose::Ahead).and_then(|entry| Source::decode(entry.words(), target));
        let source = Arc::new(source.ok_or_else(|| Error::Invalid("its source is no longer stored".into()))?);
        tasks::run(&self.shared, &self.workers, Priority::Next, move |attempt| {
            attempt.build_unregistered(&source, &wants)
        })
    }
}

impl Attempt<'_> {
    /// Gives the last of the modules that are wanted.
    fn build_unregistered(self, source: &Arc<Source>, wants: &Wants) -> Result<Option<Pin>, Failure> {
        let (cache, version) = (&self.shared.cache, self.identify(source)?);
        let mut absent = vec![version.keys.source, version.keys.plan, version.keys.spirv];
        for (variant, _) in &wants.modules {
            absent.push(self.shared.kinds.module(&version.keys, &variant.layout.with_shapes(&variant.shapes)));
        }
        absent.retain(|key| cache.fetch(key).ahead().resident().is_none());
        let prepared = self.prepare(&Shader::new(source.clone(), version), wants);
        absent.iter().for_each(|key| cache.release(key));
        Ok(prepared?.modules.pop())
    }
}
