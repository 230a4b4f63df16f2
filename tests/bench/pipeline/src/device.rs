//! A device as an emulator opens one, and the baseline: pipelines through one plain `VkPipelineCache`.
//!
//! The process ends soon, so nothing is freed.

use std::ffi::c_void;

use ash::vk::{self, Handle};
use hotshade::pipeline::{Description, PushRange, SetBinding, SetLayout, Settings, Store};
use hotshade::runtime::Runtime;

use crate::Result;

/// How many storage buffers each binding of the one layout has.
const BUFFERS: [u32; 4] = [8, 1, 1, 1];
const PUSH_BYTES: u32 = 128;
const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

#[repr(C)]
struct BinaryFeatures(i32, *const c_void, vk::Bool32);

pub struct Device {
    raw: ash::Device,
    layout: vk::PipelineLayout,
    for_store: hotshade::vulkan::Device,
}

// SAFETY: its pointers are handles that any thread may use, and structures that never change.
unsafe impl Sync for Device {}

fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

/// The layout of every pipeline, as the store is told of it.
pub fn description() -> Description {
    let (stages, descriptor_type) = (COMPUTE.as_raw(), vk::DescriptorType::STORAGE_BUFFER.as_raw());
    let bindings = (0..).zip(BUFFERS).map(|(binding, count)| SetBinding {
        binding,
        descriptor_type,
        count,
        stages,
        flags: 0,
        ..Default::default()
    });
    Description {
        sets: vec![SetLayout { flags: 0, bindings: bindings.collect(), ..Default::default() }],
        push_constants: vec![PushRange { stages, offset: 0, size: PUSH_BYTES }],
        ..Description::default()
    }
}

impl Device {
    /// With every feature of Vulkan 1.3 that it has, robustness, and pipeline binaries.
    pub fn open(name: &str) -> Result<Self> {
        // SAFETY: each call gets live handles, features that the device has, and structures that are never freed.
        unsafe {
            let (entry, api_version) = (leak(ash::Entry::load()?), vk::API_VERSION_1_3);
            let application = vk::ApplicationInfo::default().api_version(api_version);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let is_named = |it: &vk::PhysicalDevice| {
                let properties = instance.get_physical_device_properties(*it);
                properties.device_name_as_c_str().is_ok_and(|own| own.to_string_lossy() == name)
            };
            let physical =
                instance.enumerate_physical_devices()?.into_iter().find(is_named).ok_or("the device has gone")?;
            let offered = instance.enumerate_device_extension_properties(physical)?;
            let [robustness, binaries] = [ash::ext::robustness2::NAME, c"VK_KHR_pipeline_binary"]
                .map(|name| offered.iter().any(|it| it.extension_name_as_c_str() == Ok(name)).then_some(name.as_ptr()));

            let mut features = vk::PhysicalDeviceFeatures2::default()
                .push_next(leak(vk::PhysicalDeviceVulkan12Features::default()))
                .push_next(leak(vk::PhysicalDeviceVulkan13Features::default()));
            let extensions = leak(Vec::from_iter(robustness));
            if robustness.is_some() {
                features = features.push_next(leak(vk::PhysicalDeviceRobustness2FeaturesEXT::default()));
            }
            if let Some(binaries) = binaries {
                extensions.extend([binaries, ash::khr::maintenance5::NAME.as_ptr()]);
                features = features.push_next(leak(vk::PhysicalDeviceMaintenance5FeaturesKHR::default()));
                features.p_next = std::ptr::from_mut(leak(BinaryFeatures(1000483000, features.p_next, 0))).cast();
            }
            instance.get_physical_device_features2(physical, &mut features);
            let queues = leak([vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])]);
            let info = vk::DeviceCreateInfo::default().queue_create_infos(queues).enabled_extension_names(extensions);
            let info = leak(info.push_next(leak(features)));
            let raw = instance.create_device(physical, info, None)?;

            let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
            let bindings: Vec<_> = (0..)
                .zip(BUFFERS)
                .map(|(at, count)| binding.binding(at).descriptor_count(count).stage_flags(COMPUTE))
                .collect();
            let sets = [raw.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            )?];
            let push = [vk::PushConstantRange { stage_flags: COMPUTE, offset: 0, size: PUSH_BYTES }];
            let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&push);
            let for_store = hotshade::vulkan::Device {
                instance: instance.handle().as_raw() as _,
                physical_device: physical.as_raw() as _,
                device: raw.handle().as_raw() as _,
                get_instance_proc_addr: entry.static_fn().get_instance_proc_addr as _,
                get_device_proc_addr: instance.fp_v1_0().get_device_proc_addr as _,
                create_info: std::ptr::from_ref(info).cast(),
                api_version,
                ..Default::default()
            };
            Ok(Self { layout: raw.create_pipeline_layout(&layout, None)?, raw, for_store })
        }
    }

    pub fn open_store(&self, runtime: &Runtime, settings: &Settings) -> Result<Store> {
        // SAFETY: the device is never destroyed, and the workloads are compiled for it.
        Ok(unsafe { Store::new(runtime, &self.for_store, settings) }?)
    }

    pub fn open_cache(&self, data: &[u8]) -> Result<vk::PipelineCache> {
        // SAFETY: the data is empty, or what this driver gave.
        Ok(unsafe { self.raw.create_pipeline_cache(&vk::PipelineCacheCreateInfo::default().initial_data(data), None) }?)
    }

    pub fn cache_data(&self, cache: vk::PipelineCache) -> Result<Vec<u8>> {
        // SAFETY: the cache is this device's.
        Ok(unsafe { self.raw.get_pipeline_cache_data(cache) }?)
    }

    /// `cache` may be null.
    pub fn make_pipeline(&self, cache: vk::PipelineCache, code: &[u32]) -> Result {
        // SAFETY: the code is valid for the device and the layout, and the structures outlive the calls.
        unsafe {
            let module = self.raw.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(COMPUTE).module(module).name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
            self.raw.create_compute_pipelines(cache, &[info], None).map_err(|(_, result)| result)?;
            self.raw.destroy_shader_module(module, None);
        }
        Ok(())
    }
}
