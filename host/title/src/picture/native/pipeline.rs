//! Pipelines from the source's SPIR-V, and each draw's descriptor sets.

use std::collections::HashMap;

use ash::vk::{self, DescriptorType};

use super::Result;
use super::device::Device;
use super::resources::Resources;
use crate::picture::pipeline::{PUSH_WORDS, SETS};
use crate::picture::{Draw, Format, Pipeline, World};

pub const STAGES: vk::ShaderStageFlags =
    vk::ShaderStageFlags::from_raw(vk::ShaderStageFlags::VERTEX.as_raw() | vk::ShaderStageFlags::FRAGMENT.as_raw());

/// What a draw binds.
#[derive(Clone, Copy)]
pub struct Bound {
    pub pipeline: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub sets: [vk::DescriptorSet; SETS as usize],
}

/// By name, the formats of the colour targets, and whether there is depth.
#[derive(Default)]
pub struct Pipelines(HashMap<(&'static str, Vec<vk::Format>, bool), Made>);

#[derive(Clone)]
struct Made {
    raw: vk::Pipeline,
    layout: vk::PipelineLayout,
    set_layouts: Vec<vk::DescriptorSetLayout>,
}

impl Pipelines {
    pub fn bind(&mut self, device: &mut Device, world: &World, resources: &Resources, draw: &Draw) -> Result<Bound> {
        let formats = draw.targets.iter().map(|target| world.image(*target).format.vulkan).collect();
        let key = (draw.pipeline.name, formats, draw.depth.is_some());
        let made = self.0.get(&key).cloned().map_or_else(|| make(device, draw.pipeline, &key.1, key.2), Ok)?;
        let sets = describe(device, resources, draw, &made.set_layouts)?;
        let bound = Bound { pipeline: made.raw, layout: made.layout, sets: std::array::from_fn(|set| sets[set]) };
        self.0.insert(key, made);
        Ok(bound)
    }
}

fn describe(
    device: &mut Device,
    resources: &Resources,
    draw: &Draw,
    layouts: &[vk::DescriptorSetLayout],
) -> Result<Vec<vk::DescriptorSet>> {
    let bindings = &draw.pipeline.bindings;
    assert_eq!(bindings.len(), draw.bound.len());
    // A pool must have room for something, even where the pipeline binds nothing.
    let kinds = bindings.iter().map(|binding| DescriptorType::from_raw(binding.kind)).chain([DescriptorType::SAMPLER]);
    let sizes: Vec<_> = kinds.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 }).collect();
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(SETS).pool_sizes(&sizes);
    // SAFETY: the pool is new and has room for these sets, and each write's structures outlive it.
    unsafe {
        let pool = device.own(device.raw.create_descriptor_pool(&info, None)?, ash::Device::destroy_descriptor_pool);
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(layouts);
        let sets = device.raw.allocate_descriptor_sets(&info)?;
        for (binding, &resource) in bindings.iter().zip(&draw.bound) {
            let write =
                vk::WriteDescriptorSet::default().dst_set(sets[binding.set as usize]).dst_binding(binding.number);
            let write = write.descriptor_type(DescriptorType::from_raw(binding.kind));
            let apply = |write| device.raw.update_descriptor_sets(&[write], &[]);
            match write.descriptor_type {
                DescriptorType::COMBINED_IMAGE_SAMPLER => {
                    let image = resources.image(resource);
                    let info = vk::DescriptorImageInfo::default().sampler(image.sampler).image_view(image.view);
                    apply(write.image_info(&[info.image_layout(vk::ImageLayout::GENERAL)]));
                }
                DescriptorType::UNIFORM_TEXEL_BUFFER => {
                    apply(write.texel_buffer_view(&[resources.buffer(resource).view]))
                }
                _ => {
                    let info = vk::DescriptorBufferInfo::default().buffer(resources.buffer(resource).raw);
                    apply(write.buffer_info(&[info.range(vk::WHOLE_SIZE)]));
                }
            }
        }
        Ok(sets)
    }
}

fn make(device: &mut Device, source: &Pipeline, formats: &[vk::Format], has_depth: bool) -> Result<Made> {
    let (mut set_layouts, mut stages) = (Vec::new(), Vec::new());
    let push = [vk::PushConstantRange { stage_flags: STAGES, offset: 0, size: 4 * PUSH_WORDS as u32 }];
    // SAFETY: the objects are new, each call's structures outlive it, and the SPIR-V is part of the build.
    let layout = unsafe {
        for set in 0..SETS {
            let one = vk::DescriptorSetLayoutBinding::default().descriptor_count(1).stage_flags(STAGES);
            let own = source.bindings.iter().filter(|binding| binding.set == set);
            let own: Vec<_> =
                own.map(|it| one.binding(it.number).descriptor_type(DescriptorType::from_raw(it.kind))).collect();
            let made = device
                .raw
                .create_descriptor_set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&own), None)?;
            set_layouts.push(device.own(made, ash::Device::destroy_descriptor_set_layout));
        }
        for (stage, flag) in source.stages.iter().zip([vk::ShaderStageFlags::VERTEX, vk::ShaderStageFlags::FRAGMENT]) {
            let words: Vec<_> = crate::words(stage.source).collect();
            let module = device.raw.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)?;
            let module = device.own(module, ash::Device::destroy_shader_module);
            stages.push(vk::PipelineShaderStageCreateInfo::default().stage(flag).module(module).name(c"main"));
        }
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts).push_constant_ranges(&push);
        device.own(device.raw.create_pipeline_layout(&info, None)?, ash::Device::destroy_pipeline_layout)
    };

    let attribute = |(location, [format, offset]): (u32, &[u32; 2])| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format: vk::Format::from_raw(format.cast_signed()),
        offset: *offset,
    };
    let attributes: Vec<_> = (0..).zip(&source.attributes).map(attribute).collect();
    let stream = (source.stride > 0).then(|| vk::VertexInputBindingDescription::default().stride(source.stride));
    let inputs = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(stream.as_slice())
        .vertex_attribute_descriptions(&attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(has_depth)
        .depth_write_enable(has_depth)
        .depth_compare_op(vk::CompareOp::LESS);
    let blend = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
    let blends = vec![blend; formats.len()];
    let blending = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
    let dynamic = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&dynamic);
    let mut rendering = vk::PipelineRenderingCreateInfo::default()
        .color_attachment_formats(formats)
        .depth_attachment_format(if has_depth { Format::DEPTH.vulkan } else { vk::Format::UNDEFINED });
    let info = vk::GraphicsPipelineCreateInfo::default()
        .stages(&stages)
        .vertex_input_state(&inputs)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blending)
        .dynamic_state(&dynamic)
        .layout(layout)
        .push_next(&mut rendering);
    // SAFETY: the handles are this device's, the structures outlive the call, and the pipeline is new.
    let raw = unsafe {
        let made = device.raw.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None);
        device.own(made.map_err(|(_, result)| result)?[0], ash::Device::destroy_pipeline)
    };
    Ok(Made { raw, layout, set_layouts })
}
