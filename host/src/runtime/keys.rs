//! The kinds of cache entry, and their keys. Each key holds exactly what shapes its entry.
//!
//! | Kind | Key |
//! | --- | --- |
//! | `source` | The surveyed code and register bits. It also names the group, so that outlasts plugins and devices. |
//! | `plan` | The source, the target, the frontend, the passes and our slicer. |
//! | `spirv` | The plan's key and the backend. |
//! | `module` | The SPIR-V's key, the layout, the resources' shapes and the link to the other stage. |
//! | `pipeline` | The content of its modules, its whole layout and state, and the driver. |
//! | `recipe`, `pipeline-code`, `pipeline-part` | Their own content. |
//!
//! `source`, `recipe` and `pipeline-code` cannot be made again without the title, and a merge drops the entries of a
//! kind's other versions. So a new layout of those takes a new kind's name, and the old kind is still read.

use bytemuck::cast_slice;
use hotshade_cache::{Cache, Codec, Key, Kind, KindSpec, Object};
use hotshade_plugin_api::builtin::source_hash;
use hotshade_plugin_api::compile::{BufferShape, ImageShape, SamplerShape, Specialisation, Survey, Target, Varying};

use crate::compile::Source;
use crate::plan::Plan;
use crate::plugins::PluginSet;

/// Stands for the code that slices and reads plans, so that no version number has to be remembered.
const SLICER: u128 = source_hash!("src/plan");

pub struct Kinds {
    pub source: Kind,
    plan: Kind,
    spirv: Kind,
    module: Kind,
    pub pipeline: Kind,
    pub recipe: Kind,
    /// SPIR-V from the emulator's own compiler.
    pub code: Kind,
    /// What the data of many pipelines has in common.
    pub part: Kind,
}

/// One shader's entries under one set of plugins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Keys {
    pub source: Key,
    pub plan: Key,
    pub spirv: Key,
}

/// A plan stays in memory decoded, ready for a draw.
pub fn plan_object(plan: Plan) -> Object {
    let size = plan.heap_bytes();
    Object::new(plan, size)
}

impl Kinds {
    pub fn define(cache: &Cache) -> Result<Self, hotshade_cache::Error> {
        Ok(Self {
            source: cache.define(KindSpec::new("source", 1))?,
            plan: cache.define(KindSpec::new("plan", 1).decode(|bytes| Plan::from_bytes(bytes).map(plan_object)))?,
            spirv: cache.define(KindSpec::new("spirv", 1).codec(Codec::Spirv))?,
            module: cache.define(KindSpec::new("module", 1).codec(Codec::Spirv))?,
            pipeline: cache.define(KindSpec::new("pipeline", 1))?,
            recipe: cache.define(KindSpec::new("recipe", 1))?,
            code: cache.define(KindSpec::new("pipeline-code", 1).codec(Codec::Spirv))?,
            part: cache.define(KindSpec::new("pipeline-part", 1))?,
        })
    }

    pub fn keys(&self, set: &PluginSet, source: &Source, survey: &Survey) -> Keys {
        self.keys_from(set, self.source.key(&[cast_slice(&source.encode(survey))]), &source.target)
    }

    /// The same, from the key of the source.
    pub fn keys_from(&self, set: &PluginSet, group: Key, target: &Target) -> Keys {
        let target: Vec<_> = target.iter().map(|(feature, value)| [feature.0.into(), value]).collect();
        let frontend = set.frontend.iter().map(|frontend| frontend.identity.0);
        let makers: Vec<_> = frontend.chain(set.passes.iter().map(|pass| pass.identity.0)).collect();
        let plan =
            self.plan.key(&[&group.as_bytes(), cast_slice(&target), makers.as_flattened(), &SLICER.to_le_bytes()]);
        let backend = set.backend.as_ref().map(|backend| backend.identity).unwrap_or_default();
        let spirv = self.spirv.key(&[&plan.as_bytes(), &backend.0]);
        Keys { source: group.in_group(&group), plan: plan.in_group(&group), spirv: spirv.in_group(&group) }
    }

    pub fn module(&self, keys: &Keys, state: &Specialisation<'_>) -> Key {
        let layout: Vec<_> = state.layout().iter().map(|it| [it.role.0, it.set, it.binding]).collect();
        let push = [state.push_range().start, state.push_range().end];
        // Each shape is taken apart whole, so that a new field cannot be left out of the key.
        let buffers = state.buffers().iter().map(|&BufferShape { word1, word3, alignment, overlaps_writes }| {
            [word1, word3, alignment, overlaps_writes.into()]
        });
        let images = state.images().iter().map(|&shape| {
            let ImageShape { group, count, format, selectors, dimension, levels, flags } = shape;
            let kind = u32::from(dimension.0) | u32::from(levels) << 8 | u32::from(flags) << 16;
            [group, count, u32::from(format) | u32::from(selectors) << 16, kind]
        });
        let samplers = state.samplers().iter().map(|&SamplerShape { group, count, flags }| [group, count, flags]);
        let varyings = (state.varyings().iter())
            .map(|&Varying { location, parameter, mode, primitive_id }| [location, parameter, mode.0, primitive_id]);
        let key = self.module.key(&[
            &keys.spirv.as_bytes(),
            cast_slice(&layout),
            cast_slice(&push),
            cast_slice(&buffers.collect::<Vec<_>>()),
            cast_slice(&images.collect::<Vec<_>>()),
            cast_slice(&samplers.collect::<Vec<_>>()),
            cast_slice(&varyings.collect::<Vec<_>>()),
            &state.targets().iter().map(|it| it.0).collect::<Vec<_>>(),
        ]);
        key.in_group(&keys.source)
    }
}
