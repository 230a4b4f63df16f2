//! Where a module came from, as plain data: enough to make it again from its `source` entry, under any plugins.

use std::fmt;
use std::ops::Range;

use hotshade_cache::Pin;
use hotshade_plugin_api::compile::{
    BindingRole, BufferShape, ColorTarget, Feature, ImageShape, SamplerShape, Target, Varying,
};
use hotshade_plugin_api::ir::{Dimension, Interpolation};
use serde::{Deserialize, Serialize};

use super::shader::Variant;
use super::{Error, Layout, Resolved, Shader};
use crate::plan::Shapes;

#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    /// The key of the `source` entry.
    pub source: [u8; 16],
    pub target: Vec<(u32, u64)>,
    /// Each role, with its set and binding.
    layout: Vec<[u32; 3]>,
    push: Range<u32>,
    buffers: Vec<([u32; 3], bool)>,
    images: Vec<([u32; 2], [u16; 3], [u8; 2])>,
    samplers: Vec<[u32; 3]>,
    varyings: Vec<[u8; 4]>,
    targets: Vec<u8>,
}

fn each<T: Copy, U>(list: &[T], convert: impl Fn(T) -> U) -> Vec<U> {
    list.iter().copied().map(convert).collect()
}

impl Origin {
    /// With the entry that holds the modules.
    pub fn of<'a>(shader: &Shader, layout: &Layout, resolved: &'a Resolved) -> Result<(Self, &'a Pin), Error> {
        let entry = resolved.module.as_ref().ok_or_else(|| Error::Invalid("the result holds no module".into()))?;
        let state = layout.with_shapes(resolved.resources.shapes());
        let origin = Self {
            source: shader.0.version.load().keys.source.as_bytes(),
            target: shader.source().target.iter().map(|(feature, value)| (feature.0, value)).collect(),
            layout: each(state.layout(), |it| [it.role.0, it.set, it.binding]),
            push: state.push_range(),
            buffers: each(state.buffers(), |it| ([it.word1, it.word3, it.alignment], it.overlaps_writes)),
            images: each(state.images(), |it| {
                ([it.group, it.count], [it.format, it.selectors, it.flags], [it.dimension.0, it.levels])
            }),
            samplers: each(state.samplers(), |it| [it.group, it.count, it.flags]),
            varyings: each(state.varyings(), |it| [it.location, it.parameter, it.mode.0, it.primitive_id]),
            targets: each(state.targets(), |it| it.0),
        };
        Ok((origin, entry))
    }

    /// Moves it to another device. What the caller chose for this shader stays: its floats, and to bind no buffer.
    pub fn retarget(&mut self, target: &Target) {
        let old = self.target();
        let mut new = target.clone().with(Feature::EXACT_FLOATS, old.get(Feature::EXACT_FLOATS));
        if !old.has(Feature::BOUND_BUFFERS) {
            new.set(Feature::BOUND_BUFFERS, 0);
        }
        self.target = new.iter().map(|(feature, value)| (feature.0, value)).collect();
    }

    pub fn target(&self) -> Target {
        self.target.iter().map(|&(feature, value)| (Feature(feature), value)).collect()
    }

    pub fn subgroup_sizes(&self) -> u64 {
        self.target.iter().find(|(feature, _)| *feature == Feature::SUBGROUP_SIZES.0).map_or(0, |(_, sizes)| *sizes)
    }

    pub fn push_range(&self) -> Range<u32> {
        self.push.clone()
    }

    /// Whether the images at a binding are storage images.
    pub fn stores_at(&self, binding: u32) -> bool {
        let first = self.layout.iter().find(|[role, ..]| *role == BindingRole::IMAGES.0);
        let image = first.and_then(|[.., first]| self.images.get(binding.checked_sub(*first)? as usize));
        image.is_some_and(|(_, [.., flags], _)| flags & ImageShape::STORAGE != 0)
    }

    pub(super) fn variant(&self) -> Result<Variant, Error> {
        let roles = each(&self.layout, |[role, set, binding]| (BindingRole(role), set, binding));
        let shapes = Shapes {
            buffers: each(&self.buffers, |([word1, word3, alignment], overlaps_writes)| BufferShape {
                word1,
                word3,
                alignment,
                overlaps_writes,
            }),
            images: each(&self.images, |([group, count], [format, selectors, flags], [dimension, levels])| {
                ImageShape { group, count, format, selectors, dimension: Dimension(dimension), levels, flags }
            }),
            samplers: each(&self.samplers, |[group, count, flags]| SamplerShape { group, count, flags }),
            varyings: each(&self.varyings, |[location, parameter, mode, primitive_id]| Varying {
                location,
                parameter,
                mode: Interpolation(mode),
                primitive_id,
            }),
            targets: each(&self.targets, ColorTarget),
        };
        Ok(Variant { layout: Layout::new(roles, self.push_range())?, shapes })
    }
}

/// The shader's id.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", u128::from_le_bytes(self.source) as u64)
    }
}
