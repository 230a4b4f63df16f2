//! A compute pipeline made from one of our modules, with the layout that its reflection asks for.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk;
use hotshade_plugin_api::compile::{Feature, ModuleProperty};

use super::device::Device;
use super::{Call, Error};
use crate::runtime::Module;

/// What every device offers, and what the default layout uses.
pub const PUSH_BYTES: u32 = 128;

pub struct Pipeline {
    device: Arc<Device>,
    pub raw: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set_layout: vk::DescriptorSetLayout,
}

impl Pipeline {
    /// The module's bindings all lie in set 0.
    pub fn new(device: &Arc<Device>, module: &Module<'_>) -> Result<Self, Error> {
        let compute = vk::ShaderStageFlags::COMPUTE;
        let storage = vk::DescriptorSetLayoutBinding::default().descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        let bindings: Vec<_> = module
            .bindings()
            .map(|it| storage.binding(it.binding).descriptor_count(it.count).stage_flags(compute))
            .collect();
        let push = [vk::PushConstantRange::default().stage_flags(compute).size(PUSH_BYTES)];

        let mut stage = vk::PipelineShaderStageCreateInfo::default().stage(compute).name(c"main");
        let size = module.property(ModuleProperty::SUBGROUP_SIZE);
        let mut required =
            vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(size as u32);
        if size != 0 {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            // Requiring a size limits the subgroups in a workgroup, so a device with one size is not asked.
            if size != device.adapter.info.target.get(Feature::SUBGROUP_SIZES) {
                stage = stage.push_next(&mut required);
            }
        }

        let (raw, layout, set_layout) = Default::default();
        let mut pipeline = Self { device: device.clone(), raw, layout, set_layout };
        let device = &device.raw;
        // SAFETY: each call gets handles of this device, and structures that outlive it. The code comes from a
        // backend, which is native code and trusted as much. `pipeline` frees what it holds if a later call fails.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            pipeline.set_layout =
                device.create_descriptor_set_layout(&info, None).call("vkCreateDescriptorSetLayout")?;
            let sets = [pipeline.set_layout];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&push);
            pipeline.layout = device.create_pipeline_layout(&info, None).call("vkCreatePipelineLayout")?;
            let info = vk::ShaderModuleCreateInfo::default().code(module.words());
            let code = device.create_shader_module(&info, None).call("vkCreateShaderModule")?;
            let info = vk::ComputePipelineCreateInfo::default().stage(stage.module(code)).layout(pipeline.layout);
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            device.destroy_shader_module(code, None);
            pipeline.raw = made.map_err(|(_, result)| result).call("vkCreateComputePipelines")?[0];
        }
        Ok(pipeline)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and `release` runs this only when no work is on the device.
        self.device.release(|device| unsafe {
            device.destroy_pipeline(self.raw, None);
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        });
    }
}
