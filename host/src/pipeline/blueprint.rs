//! A pipeline as the driver is asked for it: the caller's description, completed from our modules' reflection, with code.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use hotshade_cache::Pin;
use hotshade_plugin_api::compile::{BindingRole, ModuleProperty};
use hotshade_plugin_api::ir;

use super::{Description, PushRange, SetBinding, Stage};
use crate::compile::modules;
use crate::runtime::{Error, Module, Origin};

const SPIRV_MAGIC: u32 = 0x0723_0203;
const MAX_SETS: usize = 32;
const MAX_STAGES: usize = 5;
/// Derivatives, failing or returning early, and libraries.
const REFUSED_FLAGS: u32 = 0x4 | 0x100 | 0x200 | 0x800;

/// SPIR-V from the emulator's own compiler. It is hashed once, and clones are cheap.
#[derive(Clone)]
pub struct Spirv {
    pub(super) words: Arc<[u32]>,
    pub(super) hash: [u8; 32],
}

impl Spirv {
    /// Takes a whole module. Only its first word is checked.
    pub fn new(words: impl Into<Arc<[u32]>>) -> Result<Self, Error> {
        let words = words.into();
        if words.len() < 5 || words[0] != SPIRV_MAGIC {
            return Err(Error::Invalid("the code does not begin with a SPIR-V header".into()));
        }
        Ok(Self { hash: blake3::hash(bytemuck::cast_slice(&words)).into(), words })
    }
}

pub enum Code {
    Own(Arc<[u32]>),
    /// An entry that holds nothing but the words. It is loaded only if the driver needs the code.
    Stored(Option<Pin>),
    /// One of the modules of a `module` entry.
    Module(Pin, usize),
}

impl Code {
    pub fn words(&self) -> &[u32] {
        match self {
            Self::Own(words) => words,
            Self::Stored(entry) => entry.as_ref().map_or(&[], Pin::words),
            Self::Module(entry, index) => modules::decode(entry.words()).nth(*index).map_or(&[], |it| it.words()),
        }
    }
}

pub struct Part {
    pub stage: Stage,
    pub hash: [u8; 32],
    pub code: Code,
}

pub struct Blueprint<'a> {
    given: &'a Description,
    whole: Whole,
}

/// A blueprint that has been checked, and put in the one order that its equals have too.
pub struct Whole {
    pub description: Description,
    pub parts: Vec<Part>,
}

impl<'a> Blueprint<'a> {
    pub fn new(given: &'a Description) -> Self {
        Self { given, whole: Whole { description: given.clone(), parts: Vec::new() } }
    }

    pub fn add_own(&mut self, stage: &Stage, hash: [u8; 32], code: Code) {
        self.whole.parts.push(Part { stage: stage.clone(), hash, code });
    }

    /// Adds each module of an entry, with what its reflection asks of the layout.
    pub fn add_modules(&mut self, entry: &Pin, origin: &Origin) -> Result<(), Error> {
        for (index, module) in modules::decode(entry.words()).enumerate() {
            let flag = match module.stage() {
                ir::Stage::COMPUTE => vk::ShaderStageFlags::COMPUTE,
                ir::Stage::VERTEX => vk::ShaderStageFlags::VERTEX,
                ir::Stage::PIXEL => vk::ShaderStageFlags::FRAGMENT,
                other => return Err(Error::Invalid(format!("a pipeline cannot have a {other} stage"))),
            };
            let mut stage = Stage { stage: flag.as_raw(), ..Stage::default() };
            let size = module.property(ModuleProperty::SUBGROUP_SIZE);
            if size != 0 && flag == vk::ShaderStageFlags::COMPUTE {
                stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS.as_raw();
                // Requiring a size limits the subgroups in a workgroup, so a device with one size is not asked.
                stage.subgroup_size = if size == origin.subgroup_sizes() { 0 } else { size as u32 };
            }
            self.add_bindings(&module, stage.stage, origin)?;
            self.add_push_range(stage.stage, origin.push_range());
            self.whole.parts.push(Part { stage, hash: module.hash(), code: Code::Module(entry.clone(), index) });
        }
        Ok(())
    }

    fn add_bindings(&mut self, module: &Module<'_>, stage: u32, origin: &Origin) -> Result<(), Error> {
        for needed in module.bindings() {
            let (set, binding, count) = (needed.set as usize, needed.binding, needed.count);
            let descriptor_type = match needed.role {
                BindingRole::SAMPLERS => vk::DescriptorType::SAMPLER,
                BindingRole::IMAGES if origin.stores_at(binding) => vk::DescriptorType::STORAGE_IMAGE,
                BindingRole::IMAGES => vk::DescriptorType::SAMPLED_IMAGE,
                _ => vk::DescriptorType::STORAGE_BUFFER,
            };
            let wanted = SetBinding {
                binding,
                descriptor_type: descriptor_type.as_raw(),
                count,
                stages: stage,
                flags: 0,
                ..Default::default()
            };
            let sets = &mut self.whole.description.sets;
            sets.resize(sets.len().max(set.min(MAX_SETS) + 1), Default::default());
            let bindings = &mut sets[set.min(MAX_SETS)].bindings;
            let is_given =
                self.given.sets.get(set).is_some_and(|it| it.bindings.iter().any(|it| it.binding == binding));
            let Some(present) = bindings.iter_mut().find(|it| it.binding == binding) else {
                bindings.push(wanted);
                continue;
            };
            if !is_given {
                (present.stages, present.count) = (present.stages | stage, present.count.max(count));
            }
            if present.descriptor_type != wanted.descriptor_type || present.count < count || present.stages & stage == 0
            {
                return Err(Error::Invalid(format!(
                    "the {} module needs {count} of {descriptor_type:?} at set {set}, binding {binding}, \
                     which the description's binding does not give it",
                    module.stage()
                )));
            }
        }
        Ok(())
    }

    fn add_push_range(&mut self, stage: u32, range: Range<u32>) {
        let ranges = &mut self.whole.description.push_constants;
        if !range.is_empty() && ranges.iter().all(|it| it.stages & stage == 0) {
            ranges.push(PushRange { stages: stage, offset: range.start, size: range.end - range.start });
        }
    }

    /// Catches what would be undefined behaviour in our own code, or the plainest misuse of a driver.
    pub fn finish(mut self) -> Result<Whole, Error> {
        let Whole { description, parts } = &mut self.whole;
        parts.sort_by_key(|part| part.stage.stage);
        description.sets.iter_mut().for_each(|set| set.bindings.sort_by_key(|it| it.binding));
        let computes = |part: &Part| part.stage.stage == vk::ShaderStageFlags::COMPUTE.as_raw();
        let fits_kind = match &mut description.graphics {
            None => parts.len() == 1 && computes(&parts[0]),
            Some(graphics) => {
                graphics.dynamic_states.sort_unstable();
                graphics.dynamic_states.dedup();
                (1..=MAX_STAGES).contains(&parts.len()) && !parts.iter().any(computes)
            }
        };
        let samples = description.graphics.as_ref().map_or(1, |it| it.multisample.samples);
        let faults = [
            (!fits_kind, "a pipeline has one compute stage, or graphics state and from 1 to 5 other stages"),
            (parts.iter().any(|it| !it.stage.stage.is_power_of_two()), "a stage is named by exactly one bit"),
            (parts.windows(2).any(|it| it[0].stage.stage == it[1].stage.stage), "a stage is given twice"),
            (parts.iter().any(|it| it.stage.entry.contains('\0')), "an entry point's name has a zero byte"),
            (description.sets.len() > MAX_SETS, "a layout has at most 32 sets"),
            (
                description.sets.iter().any(|set| set.bindings.windows(2).any(|it| it[0].binding == it[1].binding)),
                "a set has two bindings of one number",
            ),
            (description.flags & REFUSED_FLAGS != 0, "derivatives, libraries and early returns are not supported"),
            (!samples.is_power_of_two() || samples > 64, "a pixel has 1, 2, 4, 8, 16, 32 or 64 samples"),
        ];
        match faults.into_iter().find(|(is_fault, _)| *is_fault) {
            Some((_, fault)) => Err(Error::Invalid(fault.into())),
            None => Ok(self.whole),
        }
    }
}

impl Whole {
    /// All that the driver is told, with hashes for the code.
    pub fn to_bytes(&self) -> Vec<u8> {
        let stages: Vec<_> = self.parts.iter().map(|part| (&part.stage, &part.hash)).collect();
        super::encode(&(&self.description, stages))
    }
}
