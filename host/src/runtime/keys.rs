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

use bytemuck::cast_slice;
use hotshade_cache::{Cache, Codec, Key, Kind, KindSpec, Object};
use hotshade_plugin_api::builtin::source_hash;
use hotshade_plugin_api::compile::{Specialisation, Survey, Target};

use crate::compile::Source;
use crate::plan::{self, Plan};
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
            plan: cache.define(
                KindSpec::new("plan", plan::VERSION.into()).decode(|bytes| Plan::from_bytes(bytes).map(plan_object)),
            )?,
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
        let shapes: Vec<_> =
            state.buffers().iter().map(|it| [it.word1, it.word3, it.alignment, it.overlaps_writes.into()]).collect();
        let push = [state.push_range().start, state.push_range().end];
        let images = state.images().iter().map(|it| {
            let kind = u32::from(it.dimension.0) | u32::from(it.levels) << 8 | u32::from(it.flags) << 16;
            [it.group, it.count, u32::from(it.format) | u32::from(it.selectors) << 16, kind]
        });
        let samplers = state.samplers().iter().map(|it| [it.group, it.count, it.flags]);
        let varyings = state.varyings().iter().map(|it| [it.location, it.parameter, it.mode.0, it.primitive_id]);
        let key = self.module.key(&[
            &keys.spirv.as_bytes(),
            cast_slice(&layout),
            cast_slice(&push),
            cast_slice(&shapes),
            cast_slice(&images.collect::<Vec<_>>()),
            cast_slice(&samplers.collect::<Vec<_>>()),
            cast_slice(&varyings.collect::<Vec<_>>()),
            &state.targets().iter().map(|it| it.0).collect::<Vec<_>>(),
        ]);
        key.in_group(&keys.source)
    }
}
