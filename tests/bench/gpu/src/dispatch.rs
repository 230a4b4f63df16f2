//! A compute pipeline with its descriptors, ready to be timed.

use std::ops::Range;

use ash::vk;

use crate::Result;
use crate::device::Device;

pub const PUSH_BYTES: u32 = 128;

/// What to dispatch.
pub struct Launch {
    pub spirv: Vec<u32>,
    /// Zero if any will do.
    pub subgroup_size: u32,
    /// Each binding's number and type, and the buffers in its array.
    pub bindings: Vec<(u32, vk::DescriptorType, Vec<usize>)>,
    /// The first push constants. The rest are zero.
    pub push: Vec<u32>,
    pub groups: u32,
}

pub struct Dispatch<'d> {
    device: &'d Device,
    pipeline: vk::Pipeline,
    layout: vk::PipelineLayout,
    set: vk::DescriptorSet,
    push: Vec<u32>,
    groups: u32,
}

impl<'d> Dispatch<'d> {
    /// `buffers` says where in the device's memory each buffer lies.
    pub fn new(device: &'d Device, buffers: &[Range<u64>], launch: &Launch) -> Result<Self> {
        let (raw, compute) = (&device.raw, vk::ShaderStageFlags::COMPUTE);
        let (mut bindings, mut sizes) = (Vec::new(), Vec::new());
        for (number, kind, array) in &launch.bindings {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(*number).stage_flags(compute);
            bindings.push(binding.descriptor_type(*kind).descriptor_count(array.len() as u32));
            sizes.push(vk::DescriptorPoolSize { ty: *kind, descriptor_count: array.len() as u32 });
        }
        let mut stage = vk::PipelineShaderStageCreateInfo::default().stage(compute).name(c"main");
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(launch.subgroup_size);
        if launch.subgroup_size != 0 {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
            if launch.subgroup_size != device.subgroup_sizes {
                stage = stage.push_next(&mut required);
            }
        }
        let mut push = launch.push.clone();
        push.resize(PUSH_BYTES as usize / 4, 0);

        // SAFETY: each call gets handles of this device and structures that outlive it, and the code is trusted.
        unsafe {
            let sets = [raw.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            )?];
            let ranges = [vk::PushConstantRange::default().stage_flags(compute).size(PUSH_BYTES)];
            let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&ranges);
            let layout = raw.create_pipeline_layout(&layout, None)?;
            let code = raw.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&launch.spirv), None)?;
            let info = vk::ComputePipelineCreateInfo::default().stage(stage.module(code)).layout(layout);
            let pipelines = raw.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            let pipeline = pipelines.map_err(|(_, result)| result)?[0];

            let pool = raw.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
                None,
            )?;
            let set = raw.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&sets),
            )?[0];
            for (number, kind, array) in &launch.bindings {
                let describe = |index: &usize| {
                    let Range { start, end } = buffers[*index];
                    vk::DescriptorBufferInfo { buffer: device.memory, offset: start, range: end - start }
                };
                let array: Vec<_> = array.iter().map(describe).collect();
                let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(*number).descriptor_type(*kind);
                raw.update_descriptor_sets(&[write.buffer_info(&array)], &[]);
            }
            Ok(Self { device, pipeline, layout, set, push, groups: launch.groups })
        }
    }

    /// Runs it on fresh contents, and gives the microseconds that it took.
    pub fn run(&self) -> Result<f64> {
        let (raw, point) = (&self.device.raw, vk::PipelineBindPoint::COMPUTE);
        // SAFETY: the command buffer is recording, and the set and the push constants fit the pipeline's layout.
        self.device.time(|commands| unsafe {
            raw.cmd_bind_pipeline(commands, point, self.pipeline);
            raw.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[self.set], &[]);
            raw.cmd_push_constants(
                commands,
                self.layout,
                vk::ShaderStageFlags::COMPUTE,
                0,
                bytemuck::cast_slice(&self.push),
            );
            raw.cmd_dispatch(commands, self.groups, 1, 1);
        })
    }
}
