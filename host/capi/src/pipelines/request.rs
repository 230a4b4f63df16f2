//! A request for a pipeline. It is made of Vulkan's own structures, which an emulator already fills, so the header has
//! no copy of them to keep up to date.

use ash::vk;
use hotshade::pipeline::{Description, PushRange, SetBinding, SetLayout, Spirv, Stage};

use super::chain::{Chain, array, unsupported};
use super::graphics;
use crate::boundary::pointers::{self, Versioned};
use crate::boundary::status::*;
use crate::recompiler::resolve::hotshade_resolved;
use crate::vulkan::*;

/// If the pipeline is not ready, it is made in the background and the call gives `HOTSHADE_PENDING`.
pub const HOTSHADE_PIPELINE_NO_WAIT: u32 = 1;

/// Describes a pipeline. What the store cannot reproduce in a later session gives `HOTSHADE_UNSUPPORTED`: an
/// extension's structure that it does not know, an immutable sampler, or a viewport or a scissor that is not dynamic.
///
/// The stages in `graphics` or `compute` are those from your own compiler. Each has its code in a
/// `VkShaderModuleCreateInfo` in its chain. The `module` and `layout` handles are not looked at.
#[repr(C)]
pub struct hotshade_pipeline_config {
    /// The size of this struct.
    pub size: usize,
    /// The stages from our recompiler.
    pub resolved: *const hotshade_resolved,
    /// How many there are.
    pub resolved_count: usize,
    /// For a graphics pipeline. It has its formats in a `VkPipelineRenderingCreateInfo`, even with a `renderPass`. That
    /// has one subpass and no dependency, and its attachments are the colours that have a format and then the depth.
    pub graphics: *const VkGraphicsPipelineCreateInfo,
    /// For a compute pipeline of your own code. One of ours needs it only for `flags`, and leaves its `stage` zero.
    pub compute: *const VkComputePipelineCreateInfo,
    /// The descriptor sets, by number. A binding that one of our modules needs and that is not here is added.
    pub sets: *const VkDescriptorSetLayoutCreateInfo,
    /// How many there are.
    pub set_count: usize,
    /// A stage of ours that has no range here gets that of its layout.
    pub push_ranges: *const VkPushConstantRange,
    /// How many there are.
    pub push_range_count: usize,
    /// Any of `HOTSHADE_PIPELINE_*`.
    pub flags: u32,
    /// Zero.
    pub reserved: u32,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_pipeline_config {}

/// The description, and the emulator's own stages.
///
/// # Safety
/// The pointers of `config` are as the header says.
pub unsafe fn describe(config: &hotshade_pipeline_config) -> Outcome<(Description, Vec<(Stage, Spirv)>)> {
    let (mut description, mut own) = (Description::default(), Vec::new());
    // SAFETY: the caller's promise, and `ash` lays its structures out as Vulkan does.
    unsafe {
        for set in pointers::slice(config.sets.cast(), config.set_count, "sets")? {
            description.sets.push(set_layout(set)?);
        }
        for range in pointers::slice(config.push_ranges.cast(), config.push_range_count, "push_ranges")? {
            let &vk::PushConstantRange { stage_flags, offset, size } = range;
            description.push_constants.push(PushRange { stages: stage_flags.as_raw(), offset, size });
        }
        if !config.graphics.is_null() {
            require(config.compute.is_null(), HOTSHADE_INVALID, "a pipeline has graphics or compute, and not both")?;
            let (info, mut chain) =
                Chain::of(config.graphics.cast::<vk::GraphicsPipelineCreateInfo<'_>>(), "graphics")?;
            (description.flags, description.graphics) =
                (info.flags.as_raw(), Some(graphics::describe(info, &mut chain)?));
            chain.end(0)?;
            for given in array(info.p_stages, info.stage_count, "pStages")? {
                own.push(stage(given)?);
            }
        } else if !config.compute.is_null() {
            let (info, chain) = Chain::of(config.compute.cast::<vk::ComputePipelineCreateInfo<'_>>(), "compute")?;
            chain.end(0)?;
            description.flags = info.flags.as_raw();
            if !info.stage.stage.is_empty() {
                own.push(stage(&info.stage)?);
            }
        }
    }
    Ok((description, own))
}

/// # Safety
/// `info` is valid for Vulkan.
unsafe fn set_layout(info: &vk::DescriptorSetLayoutCreateInfo<'_>) -> Outcome<SetLayout> {
    // SAFETY: the caller's promise.
    let (bindings, flags) = unsafe {
        let (info, mut chain) = Chain::of(info, "a set")?;
        let flags = chain.take::<vk::DescriptorSetLayoutBindingFlagsCreateInfo<'_>>().copied().unwrap_or_default();
        chain.end(0)?;
        let bindings = array(info.p_bindings, info.binding_count, "pBindings")?;
        (bindings, array(flags.p_binding_flags, flags.binding_count, "pBindingFlags")?)
    };
    let mut set = SetLayout { flags: info.flags.as_raw(), ..SetLayout::default() };
    for (index, given) in bindings.iter().enumerate() {
        let has_samplers = [vk::DescriptorType::SAMPLER, vk::DescriptorType::COMBINED_IMAGE_SAMPLER];
        if has_samplers.contains(&given.descriptor_type) && !given.p_immutable_samplers.is_null() {
            return Err(unsupported("immutable samplers"));
        }
        set.bindings.push(SetBinding {
            binding: given.binding,
            descriptor_type: given.descriptor_type.as_raw(),
            count: given.descriptor_count,
            stages: given.stage_flags.as_raw(),
            flags: flags.get(index).map_or(0, |flags| flags.as_raw()),
            ..Default::default()
        });
    }
    Ok(set)
}

/// # Safety
/// `info` is valid for Vulkan.
unsafe fn stage(info: &vk::PipelineShaderStageCreateInfo<'_>) -> Outcome<(Stage, Spirv)> {
    let mut stage = Stage { stage: info.stage.as_raw(), flags: info.flags.as_raw(), ..Stage::default() };
    // SAFETY: the caller's promise.
    unsafe {
        let (_, mut chain) = Chain::of(info, "a stage")?;
        let module = chain.take::<vk::ShaderModuleCreateInfo<'_>>();
        let module = module.ok_or_else(|| Failure::invalid("a stage has no VkShaderModuleCreateInfo in its chain"))?;
        let size = chain.take::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'_>>();
        chain.end(0)?;
        stage.subgroup_size = size.map_or(0, |it| it.required_subgroup_size);
        stage.entry = pointers::text(info.p_name, "a stage's pName")?.into();
        if let Some(constants) = info.p_specialization_info.as_ref() {
            let data = pointers::slice(constants.p_data.cast::<u8>(), constants.data_size, "pData")?;
            for entry in array(constants.p_map_entries, constants.map_entry_count, "pMapEntries")? {
                let bytes = data.get(entry.offset as usize..).and_then(|rest| rest.get(..entry.size));
                let bytes = bytes.ok_or_else(|| Failure::invalid("a specialisation constant lies past dataSize"))?;
                stage.constants.push((entry.constant_id, bytes.into()));
            }
        }
        require(module.code_size.is_multiple_of(4), HOTSHADE_INVALID, "codeSize is no multiple of 4")?;
        Ok((stage, Spirv::new(pointers::slice(module.p_code, module.code_size / 4, "pCode")?)?))
    }
}
