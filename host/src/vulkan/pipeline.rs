//! Pipelines made from our modules, with the layouts that their reflection asks for. None is made anywhere else.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use hotshade_plugin_api::compile::{Feature, ModuleProperty};
use hotshade_plugin_api::ir::Stage;

use super::device::Device;
use super::{Call, Error};
use crate::executor::MAX_TARGETS;
use crate::runtime::Module;

/// Past this many, the pipelines are dropped and made again as they are needed.
const MAX_PIPELINES: usize = 4096;

/// One stage of a pipeline. Its bindings all lie in the set that has its position.
pub struct StageCode<'a> {
    pub module: Module<'a>,
    /// The number, the type and the count of each.
    pub bindings: Vec<(u32, vk::DescriptorType, u32)>,
    pub push: Range<u32>,
}

/// All the fixed-function state that differs between draws. The viewport is dynamic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GraphicsState {
    /// The format of each colour target, and the components that are written. Those after the last are `UNDEFINED`.
    pub targets: [(vk::Format, u8); MAX_TARGETS],
    /// `UNDEFINED` if there is no depth test.
    pub depth: vk::Format,
}

/// What tells one pipeline from another. A swap that leaves the modules as they were costs the driver nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PipelineKey {
    modules: [Option<[u8; 32]>; 2],
    graphics: Option<GraphicsState>,
}

pub struct Pipelines {
    device: Arc<Device>,
    made: HashMap<PipelineKey, Arc<Pipeline>>,
    /// How many the driver has compiled.
    pub builds: u64,
}

pub struct Pipeline {
    device: Arc<Device>,
    pub raw: vk::Pipeline,
    pub point: vk::PipelineBindPoint,
    pub layout: vk::PipelineLayout,
    /// One of each for each stage.
    pub set_layouts: Vec<vk::DescriptorSetLayout>,
    pub push: Vec<vk::PushConstantRange>,
}

impl Pipelines {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { device: device.clone(), made: HashMap::new(), builds: 0 }
    }

    /// The pipeline of a compute stage; or with `graphics`, of a vertex and a pixel stage.
    pub fn get(&mut self, stages: &[StageCode<'_>], graphics: Option<GraphicsState>) -> Result<Arc<Pipeline>, Error> {
        let key = PipelineKey { modules: [0, 1].map(|index| stages.get(index).map(|it| it.module.hash())), graphics };
        if let Some(pipeline) = self.made.get(&key) {
            return Ok(pipeline.clone());
        }
        if self.made.len() == MAX_PIPELINES {
            self.made.clear();
        }
        let pipeline = Arc::new(Pipeline::new(&self.device, stages, graphics)?);
        self.builds += 1;
        Ok(self.made.entry(key).or_insert(pipeline).clone())
    }
}

fn flag(stage: Stage) -> vk::ShaderStageFlags {
    match stage {
        Stage::VERTEX => vk::ShaderStageFlags::VERTEX,
        Stage::PIXEL => vk::ShaderStageFlags::FRAGMENT,
        _ => vk::ShaderStageFlags::COMPUTE,
    }
}

impl Pipeline {
    fn new(device: &Arc<Device>, stages: &[StageCode<'_>], graphics: Option<GraphicsState>) -> Result<Self, Error> {
        let point = if graphics.is_some() { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        let (raw, layout, set_layouts, push) = Default::default();
        let mut pipeline = Self { device: device.clone(), raw, point, layout, set_layouts, push };
        pipeline.make_layout(stages)?;
        let (mut shaders, mut infos) = (Vec::new(), Vec::new());
        let made = stages.iter().try_for_each(|StageCode { module, .. }| {
            let info = vk::ShaderModuleCreateInfo::default().code(module.words());
            // SAFETY: the code comes from a backend, which is native code and trusted as much.
            let shader = unsafe { device.raw.create_shader_module(&info, None) }.call("vkCreateShaderModule")?;
            shaders.push(shader);
            infos.push(
                vk::PipelineShaderStageCreateInfo::default().stage(flag(module.stage())).name(c"main").module(shader),
            );
            Ok(())
        });
        let made = made.and_then(|()| match &graphics {
            Some(state) => pipeline.make_graphics(&infos, state),
            None => pipeline.make_compute(infos[0], stages[0].module.property(ModuleProperty::SUBGROUP_SIZE)),
        });
        // SAFETY: a pipeline does not need its modules once it has been made.
        shaders.into_iter().for_each(|shader| unsafe { device.raw.destroy_shader_module(shader, None) });
        pipeline.raw = made?;
        Ok(pipeline)
    }

    fn make_layout(&mut self, stages: &[StageCode<'_>]) -> Result<(), Error> {
        for StageCode { module, bindings, push } in stages {
            let stage_flags = flag(module.stage());
            let binding = vk::DescriptorSetLayoutBinding::default().stage_flags(stage_flags);
            let bindings: Vec<_> = bindings
                .iter()
                .map(|&(at, ty, count)| binding.binding(at).descriptor_type(ty).descriptor_count(count))
                .collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: `info` outlives the call.
            let layout = unsafe { self.device.raw.create_descriptor_set_layout(&info, None) };
            self.set_layouts.push(layout.call("vkCreateDescriptorSetLayout")?);
            self.push.push(vk::PushConstantRange { stage_flags, offset: push.start, size: push.end - push.start });
        }
        let info =
            vk::PipelineLayoutCreateInfo::default().set_layouts(&self.set_layouts).push_constant_ranges(&self.push);
        // SAFETY: the set layouts are this device's.
        self.layout = unsafe { self.device.raw.create_pipeline_layout(&info, None) }.call("vkCreatePipelineLayout")?;
        Ok(())
    }

    fn make_compute(&self, stage: vk::PipelineShaderStageCreateInfo<'_>, subgroup: u64) -> Result<vk::Pipeline, Error> {
        let mut required =
            vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(subgroup as u32);
        let mut stage = stage;
        if subgroup != 0 {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            // Requiring a size limits the subgroups in a workgroup, so a device with one size is not asked.
            if subgroup != self.device.adapter.info.target.get(Feature::SUBGROUP_SIZES) {
                stage = stage.push_next(&mut required);
            }
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
        // SAFETY: the handles are this device's, and the structures outlive the call.
        let made = unsafe { self.device.raw.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
        Ok(made.map_err(|(_, result)| result).call("vkCreateComputePipelines")?[0])
    }

    fn make_graphics(
        &self,
        stages: &[vk::PipelineShaderStageCreateInfo<'_>],
        state: &GraphicsState,
    ) -> Result<vk::Pipeline, Error> {
        let blend = |mask: u8| {
            vk::PipelineColorBlendAttachmentState::default()
                .color_write_mask(vk::ColorComponentFlags::from_raw(mask.into()))
        };
        let targets = state.targets.iter().take_while(|(format, _)| *format != vk::Format::UNDEFINED);
        let (formats, blends): (Vec<_>, Vec<_>) = targets.map(|&(format, mask)| (format, blend(mask))).unzip();
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .color_attachment_formats(&formats)
            .depth_attachment_format(state.depth);
        // The guest's shader fetches its own vertices.
        let inputs = vk::PipelineVertexInputStateCreateInfo::default();
        let assembly =
            vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let raster = vk::PipelineRasterizationStateCreateInfo::default()
            .front_face(vk::FrontFace::COUNTER_CLOCKWISE)
            .line_width(1.0);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let has_depth = state.depth != vk::Format::UNDEFINED;
        let depth = vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(has_depth)
            .depth_write_enable(has_depth)
            .depth_compare_op(vk::CompareOp::LESS);
        let blending = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let dynamic = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&dynamic);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(stages)
            .vertex_input_state(&inputs)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .depth_stencil_state(&depth)
            .color_blend_state(&blending)
            .dynamic_state(&dynamic)
            .layout(self.layout)
            .push_next(&mut rendering);
        // SAFETY: the handles are this device's, and the structures outlive the call.
        let made = unsafe { self.device.raw.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) };
        Ok(made.map_err(|(_, result)| result).call("vkCreateGraphicsPipelines")?[0])
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and `release` runs this only when no work is on the device.
        self.device.release(|device| unsafe {
            device.destroy_pipeline(self.raw, None);
            device.destroy_pipeline_layout(self.layout, None);
            self.set_layouts.iter().for_each(|layout| device.destroy_descriptor_set_layout(*layout, None));
        });
    }
}
