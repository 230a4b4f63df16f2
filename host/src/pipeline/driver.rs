//! The emulator's device: its functions, what it is, and the objects that we make on it.
#![allow(unsafe_code)]

use std::any::Any;
use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::sync::{Arc, Weak};

use ash::vk::{self, Handle};
use parking_lot::Mutex;

use super::profile::Profile;
use super::{Description, PushRange, SetLayout};
use crate::runtime::Error;
use crate::vulkan::Device;

/// `ash` would fill the place of a missing one with a panic.
const NEEDED: [&CStr; 14] = [
    c"vkCreateShaderModule",
    c"vkDestroyShaderModule",
    c"vkCreateDescriptorSetLayout",
    c"vkDestroyDescriptorSetLayout",
    c"vkCreatePipelineLayout",
    c"vkDestroyPipelineLayout",
    c"vkCreateRenderPass",
    c"vkDestroyRenderPass",
    c"vkCreateComputePipelines",
    c"vkCreateGraphicsPipelines",
    c"vkDestroyPipeline",
    c"vkCreatePipelineCache",
    c"vkGetPipelineCacheData",
    c"vkDestroyPipelineCache",
];

type LayoutsKey = (Vec<SetLayout>, Vec<PushRange>);

pub struct Driver {
    pub raw: ash::Device,
    pub profile: Profile,
    pub properties: vk::PhysicalDeviceProperties,
    /// Whether it can say if a pipeline came from a `VkPipelineCache`.
    pub gives_feedback: bool,
    physical: vk::PhysicalDevice,
    get_format_properties: vk::PFN_vkGetPhysicalDeviceFormatProperties,
    get_device_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    layouts: Mutex<HashMap<LayoutsKey, Weak<Layouts>>>,
    /// Keeps a device of our own alive.
    pub owner: Option<Arc<dyn Any + Send + Sync>>,
}

/// Names the call that a result came from.
pub fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |result| Error::Driver { call, result: result.as_raw() }
}

fn missing(name: &CStr) -> Error {
    Error::Setup(format!("the Vulkan device lacks {}", name.to_string_lossy()))
}

impl Driver {
    /// # Safety
    /// Each field of `device` is what it says, or null, and the device outlives all that is made from the result.
    pub unsafe fn new(device: &Device, owner: Option<Arc<dyn Any + Send + Sync>>) -> Result<Self, Error> {
        let handles = [device.instance, device.physical_device, device.device].map(<*mut _>::cast_const);
        let pointers = [device.get_instance_proc_addr, device.get_device_proc_addr, device.create_info];
        if handles.iter().chain(&pointers).any(|pointer| pointer.is_null()) {
            return Err(Error::Invalid("a handle or a pointer of the device is null".into()));
        }
        let (instance, raw) = (vk::Instance::from_raw(handles[0] as u64), vk::Device::from_raw(handles[2] as u64));
        let physical = vk::PhysicalDevice::from_raw(handles[1] as u64);
        // SAFETY: the caller's promise. Each function is given the type that Vulkan declares for its name.
        unsafe {
            let of_instance: vk::PFN_vkGetInstanceProcAddr = std::mem::transmute(device.get_instance_proc_addr);
            let of_device: vk::PFN_vkGetDeviceProcAddr = std::mem::transmute(device.get_device_proc_addr);
            let find = |name: &CStr| of_instance(instance, name.as_ptr()).ok_or_else(|| missing(name));
            let get_properties: vk::PFN_vkGetPhysicalDeviceProperties =
                std::mem::transmute(find(c"vkGetPhysicalDeviceProperties")?);
            let get_format_properties: vk::PFN_vkGetPhysicalDeviceFormatProperties =
                std::mem::transmute(find(c"vkGetPhysicalDeviceFormatProperties")?);
            let load = |name: &CStr| {
                let function = NEEDED.contains(&name).then(|| of_device(raw, name.as_ptr())).flatten();
                function.map_or(std::ptr::null(), |function| function as *const c_void)
            };
            if let Some(name) = NEEDED.iter().find(|name| load(name).is_null()) {
                return Err(missing(name));
            }
            let mut properties = vk::PhysicalDeviceProperties::default();
            get_properties(physical, &mut properties);
            let profile = Profile::read(&*device.create_info.cast());
            let gives_feedback = properties.api_version.min(device.api_version) >= vk::API_VERSION_1_3
                || profile.extensions.contains(ash::ext::pipeline_creation_feedback::NAME);
            Ok(Self {
                raw: ash::Device::load_with(load, raw),
                profile,
                properties,
                gives_feedback,
                physical,
                get_format_properties,
                get_device_proc_addr: of_device,
                layouts: Mutex::default(),
                owner,
            })
        }
    }

    pub fn function(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        // SAFETY: the device is alive.
        unsafe { (self.get_device_proc_addr)(self.raw.handle(), name.as_ptr()) }
    }

    /// The vendor and the model.
    pub fn gpu(&self) -> [u32; 2] {
        [self.properties.vendor_id, self.properties.device_id]
    }

    /// Changes with the GPU, with any update of its driver, and with how the device bounds accesses.
    pub fn identity(&self) -> Vec<u8> {
        let vk::PhysicalDeviceProperties { driver_version, pipeline_cache_uuid, .. } = self.properties;
        super::encode(&(self.gpu(), driver_version, pipeline_cache_uuid, self.profile.robustness()))
    }

    /// Whether a description that another GPU took is within this one's limits and formats.
    pub fn can_take(&self, description: &Description) -> bool {
        let (limits, mut formats) = (&self.properties.limits, Vec::new());
        if let Some(graphics) = &description.graphics {
            use vk::FormatFeatureFlags as Use;
            let depth = [graphics.depth_stencil.depth_format, graphics.depth_stencil.stencil_format];
            formats.extend(graphics.vertex_attributes.iter().map(|it| (it.format, Use::VERTEX_BUFFER)));
            formats.extend(graphics.colors.iter().map(|it| (it.format, Use::COLOR_ATTACHMENT)));
            formats.extend(depth.map(|format| (format, Use::DEPTH_STENCIL_ATTACHMENT)));
            if limits.framebuffer_color_sample_counts.as_raw() & graphics.multisample.samples == 0 {
                return false;
            }
        }
        let is_offered = |(format, used): (i32, vk::FormatFeatureFlags)| {
            let mut offered = vk::FormatProperties::default();
            // SAFETY: the physical device is alive, and a driver reports nothing for a format that it does not know.
            unsafe { (self.get_format_properties)(self.physical, vk::Format::from_raw(format), &mut offered) };
            (offered.optimal_tiling_features | offered.buffer_features).contains(used)
        };
        description.sets.len() <= limits.max_bound_descriptor_sets as usize
            && description
                .push_constants
                .iter()
                .all(|it| it.offset.saturating_add(it.size) <= limits.max_push_constants_size)
            && formats.into_iter().filter(|(format, _)| *format != 0).all(is_offered)
    }

    /// The layouts of a description, which pipelines share.
    pub fn layouts(self: &Arc<Self>, description: &Description) -> Result<Arc<Layouts>, Error> {
        let key = (description.sets.clone(), description.push_constants.clone());
        if let Some(layouts) = self.layouts.lock().get(&key).and_then(Weak::upgrade) {
            return Ok(layouts);
        }
        let layouts = Arc::new(Layouts::new(self, description)?);
        let mut known = self.layouts.lock();
        if known.len() == known.capacity() {
            known.retain(|_, layouts| layouts.strong_count() > 0);
        }
        known.insert(key, Arc::downgrade(&layouts));
        Ok(layouts)
    }
}

pub struct Layouts {
    pub driver: Arc<Driver>,
    pub sets: Vec<vk::DescriptorSetLayout>,
    pub pipeline: vk::PipelineLayout,
}

impl Layouts {
    fn new(driver: &Arc<Driver>, description: &Description) -> Result<Self, Error> {
        let mut layouts = Self { driver: driver.clone(), sets: Vec::new(), pipeline: vk::PipelineLayout::null() };
        for set in &description.sets {
            let bindings = set.bindings.iter().map(|it| {
                let binding = vk::DescriptorSetLayoutBinding::default()
                    .binding(it.binding)
                    .descriptor_type(vk::DescriptorType::from_raw(it.descriptor_type))
                    .descriptor_count(it.count)
                    .stage_flags(vk::ShaderStageFlags::from_raw(it.stages));
                (binding, vk::DescriptorBindingFlags::from_raw(it.flags))
            });
            let (bindings, flags): (Vec<_>, Vec<_>) = bindings.unzip();
            let mut with_flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
            let mut info = vk::DescriptorSetLayoutCreateInfo::default()
                .flags(vk::DescriptorSetLayoutCreateFlags::from_raw(set.flags))
                .bindings(&bindings);
            if flags.iter().any(|flags| !flags.is_empty()) {
                info = info.push_next(&mut with_flags);
            }
            // SAFETY: `info` outlives the call.
            let made = unsafe { driver.raw.create_descriptor_set_layout(&info, None) };
            layouts.sets.push(made.map_err(failed("vkCreateDescriptorSetLayout"))?);
        }
        let range = |&PushRange { stages, offset, size }| vk::PushConstantRange {
            stage_flags: vk::ShaderStageFlags::from_raw(stages),
            offset,
            size,
        };
        let ranges: Vec<_> = description.push_constants.iter().map(range).collect();
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts.sets).push_constant_ranges(&ranges);
        // SAFETY: the set layouts are this device's.
        let made = unsafe { driver.raw.create_pipeline_layout(&info, None) };
        layouts.pipeline = made.map_err(failed("vkCreatePipelineLayout"))?;
        Ok(layouts)
    }
}

impl Drop for Layouts {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and no pipeline of theirs is left.
        unsafe {
            self.driver.raw.destroy_pipeline_layout(self.pipeline, None);
            self.sets.iter().for_each(|set| self.driver.raw.destroy_descriptor_set_layout(*set, None));
        }
    }
}

/// A `VkPipeline` with its layouts. Clones are cheap, and the last to go destroys it: hold one until the GPU is done.
#[derive(Clone)]
pub struct Pipeline(Arc<Made>);

struct Made {
    raw: vk::Pipeline,
    layouts: Arc<Layouts>,
}

impl Pipeline {
    pub(super) fn new(raw: vk::Pipeline, layouts: Arc<Layouts>) -> Self {
        Self(Arc::new(Made { raw, layouts }))
    }

    /// The `VkPipeline`.
    pub fn handle(&self) -> u64 {
        self.0.raw.as_raw()
    }

    /// Its `VkPipelineLayout`. One of your own that is defined alike is compatible with it.
    pub fn layout(&self) -> u64 {
        self.0.layouts.pipeline.as_raw()
    }

    /// Its `VkDescriptorSetLayout`s, by number.
    pub fn set_layouts(&self) -> impl ExactSizeIterator<Item = u64> + '_ {
        self.0.layouts.sets.iter().map(|set| set.as_raw())
    }
}

impl std::fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Pipeline({:#x})", self.handle())
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and its holders promised that the GPU is done with it.
        unsafe { self.layouts.driver.raw.destroy_pipeline(self.raw, None) };
    }
}
