//! Turns a blueprint into Vulkan's create info, and has the driver make a pipeline from it.
#![allow(unsafe_code)]

use std::ffi::{CString, c_void};

use ash::vk;

use super::blueprint::{Part, Whole};
use super::driver::{Driver, failed};
use super::state::{render_pass, with_state};
use crate::runtime::Error;

#[derive(Clone, Copy)]
enum Info<'a> {
    Compute(vk::ComputePipelineCreateInfo<'a>),
    Graphics(vk::GraphicsPipelineCreateInfo<'a>),
}

/// A valid create info, for as long as [`with_order`] lends it.
pub struct Order<'a> {
    driver: &'a Driver,
    info: Info<'a>,
    pub flags: u32,
    pub stages: usize,
}

impl Order<'_> {
    pub fn as_ptr(&self) -> *const c_void {
        match &self.info {
            Info::Compute(info) => std::ptr::from_ref(info).cast(),
            Info::Graphics(info) => std::ptr::from_ref(info).cast(),
        }
    }

    /// An ordinary build.
    pub fn create(&self) -> Result<vk::Pipeline, Error> {
        // SAFETY: nothing is added.
        unsafe { self.create_with(vk::PipelineCache::null(), std::ptr::null_mut()) }
    }

    /// # Safety
    /// `cache` is null or the device's. `extra` is null or a structure that may extend the create info with that cache.
    pub unsafe fn create_with(
        &self,
        cache: vk::PipelineCache,
        extra: *mut vk::BaseOutStructure<'_>,
    ) -> Result<vk::Pipeline, Error> {
        let (device, mut info) = (&self.driver.raw, self.info);
        let (Info::Compute(vk::ComputePipelineCreateInfo { p_next, .. })
        | Info::Graphics(vk::GraphicsPipelineCreateInfo { p_next, .. })) = &mut info;
        // SAFETY: the caller's promise, and all that the info points to outlives `self`.
        let (call, made) = unsafe {
            if !extra.is_null() {
                (*extra).p_next = std::mem::replace(p_next, extra.cast()).cast_mut().cast();
            }
            match info {
                Info::Compute(info) => {
                    ("vkCreateComputePipelines", device.create_compute_pipelines(cache, &[info], None))
                }
                Info::Graphics(info) => {
                    ("vkCreateGraphicsPipelines", device.create_graphics_pipelines(cache, &[info], None))
                }
            }
        };
        match made {
            Ok(made) if made[0] != vk::Pipeline::null() => Ok(made[0]),
            Ok(_) => Err(failed(call)(vk::Result::ERROR_UNKNOWN)),
            Err((_, result)) => Err(failed(call)(result)),
        }
    }
}

/// The objects that a pipeline needs only while it is made.
struct Scaffold<'a> {
    driver: &'a Driver,
    modules: Vec<vk::ShaderModule>,
    render_pass: vk::RenderPass,
}

impl Drop for Scaffold<'_> {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and no call that uses them is running.
        unsafe {
            self.modules.iter().for_each(|module| self.driver.raw.destroy_shader_module(*module, None));
            self.driver.raw.destroy_render_pass(self.render_pass, None);
        }
    }
}

/// What a stage's create info points to.
struct StageData {
    entry: CString,
    map: Vec<vk::SpecializationMapEntry>,
    constants: Vec<u8>,
}

impl StageData {
    fn new(Part { stage, .. }: &Part) -> Self {
        let (mut map, mut constants) = (Vec::new(), Vec::new());
        for (constant_id, bytes) in stage.constants.iter().map(|(id, bytes)| (*id, bytes)) {
            map.push(vk::SpecializationMapEntry { constant_id, offset: constants.len() as u32, size: bytes.len() });
            constants.extend(bytes);
        }
        Self { entry: CString::new(&*stage.entry).unwrap_or_default(), map, constants }
    }
}

/// Whether a create info has shader modules. Binaries need none, and to make them the driver copies and hashes the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Modules {
    Given,
    LeftOut,
}

pub fn with_order<T>(
    driver: &Driver,
    whole: &Whole,
    layout: vk::PipelineLayout,
    modules: Modules,
    lend: impl FnOnce(&Order<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let Whole { description, parts } = whole;
    let mut scaffold = Scaffold { driver, modules: Vec::new(), render_pass: vk::RenderPass::null() };
    for part in parts.iter().filter(|_| modules == Modules::Given) {
        let info = vk::ShaderModuleCreateInfo::default().code(part.code.words());
        // SAFETY: the code comes from the emulator or from a backend, which are native code and trusted as much.
        let module = unsafe { driver.raw.create_shader_module(&info, None) };
        scaffold.modules.push(module.map_err(failed("vkCreateShaderModule"))?);
    }
    let data: Vec<_> = parts.iter().map(StageData::new).collect();
    let constants: Vec<_> =
        data.iter().map(|it| vk::SpecializationInfo::default().map_entries(&it.map).data(&it.constants)).collect();
    let size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
    let mut sizes: Vec<_> = parts.iter().map(|part| size.required_subgroup_size(part.stage.subgroup_size)).collect();
    let mut stages = Vec::new();
    for (index, size) in sizes.iter_mut().enumerate() {
        let stage = &parts[index].stage;
        let mut info = vk::PipelineShaderStageCreateInfo::default()
            .flags(vk::PipelineShaderStageCreateFlags::from_raw(stage.flags))
            .stage(vk::ShaderStageFlags::from_raw(stage.stage))
            .module(scaffold.modules.get(index).copied().unwrap_or_default())
            .name(&data[index].entry);
        if !stage.constants.is_empty() {
            info = info.specialization_info(&constants[index]);
        }
        stages.push(if stage.subgroup_size == 0 { info } else { info.push_next(size) });
    }

    let flags = vk::PipelineCreateFlags::from_raw(description.flags);
    let lend = |info: Info<'_>| lend(&Order { driver, info, flags: description.flags, stages: parts.len() });
    let Some(graphics) = &description.graphics else {
        let info = vk::ComputePipelineCreateInfo::default().flags(flags).stage(stages[0]);
        return lend(Info::Compute(info.layout(layout).base_pipeline_index(-1)));
    };
    if graphics.uses_render_pass {
        // SAFETY: the info outlives the call.
        let made = render_pass(graphics, |info| unsafe { driver.raw.create_render_pass(info, None) });
        scaffold.render_pass = made.map_err(failed("vkCreateRenderPass"))?;
    }
    let info = vk::GraphicsPipelineCreateInfo::default().flags(flags).stages(&stages).layout(layout);
    let info = info.render_pass(scaffold.render_pass).base_pipeline_index(-1);
    with_state(graphics, info, |info| lend(Info::Graphics(info)))
}
