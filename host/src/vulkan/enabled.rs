//! The [`Target`] of the emulator's own device, from the features that it was created with.
#![allow(unsafe_code)]

use std::ffi::CStr;

use ash::vk::{self, Handle, TaggedStructure};
use hotshade_plugin_api::compile::Target;

use super::Device;
use super::features::Features;
use crate::runtime::Error;

/// Copies features from the structure that Vulkan had for them before they joined one of its versions.
macro_rules! promote {
    ($info:expr => $into:expr, $($type:ident: $($field:ident)*;)*) => {$(
        if let Some(from) = find::<vk::$type<'_>>($info) {
            $($into.$field |= from.$field;)*
        }
    )*};
}

impl Device {
    /// What shaders may use on it, with `native` floats: its limits, and only the features that are enabled.
    ///
    /// # Safety
    /// Each field is what it says, or null.
    pub unsafe fn target(&self) -> Result<Target, Error> {
        let pointers = [self.instance, self.physical_device].map(<*mut _>::cast_const);
        if pointers.iter().chain([&self.get_instance_proc_addr, &self.create_info]).any(|pointer| pointer.is_null()) {
            return Err(Error::Invalid("a handle or a pointer of the device is null".into()));
        }
        let physical = vk::PhysicalDevice::from_raw(self.physical_device as u64);
        // SAFETY: the caller's promise.
        unsafe {
            let get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr =
                std::mem::transmute(self.get_instance_proc_addr);
            let raw = vk::Instance::from_raw(self.instance as u64);
            let instance = ash::Instance::load(&ash::StaticFn { get_instance_proc_addr }, raw);
            let basics = instance.get_physical_device_properties(physical);
            let version = basics.api_version.min(self.api_version);
            if version < vk::API_VERSION_1_2 {
                return Err(Error::Invalid("our shaders need an instance and a device with Vulkan 1.2".into()));
            }
            Ok(enabled(&*self.create_info.cast(), version).describe(&instance, physical, &basics).0)
        }
    }
}

/// # Safety
/// `info` is valid for `vkCreateDevice`.
unsafe fn enabled(info: &vk::DeviceCreateInfo<'_>, version: u32) -> Features {
    // SAFETY: the caller's promise. The copies keep their `p_next`, which `describe` does not follow.
    unsafe {
        let names = (0..info.enabled_extension_count as usize).map(|at| *info.pp_enabled_extension_names.add(at));
        let is_enabled = |wanted: &&CStr| names.clone().any(|name| CStr::from_ptr(name) == *wanted);
        let chained = find::<vk::PhysicalDeviceFeatures2<'_>>(info).map(|it| it.features);
        let mut features = Features {
            extensions: super::features::EXTENSIONS.into_iter().filter(is_enabled).collect(),
            is_vulkan13: version >= vk::API_VERSION_1_3,
            core: chained.or(info.p_enabled_features.as_ref().copied()).unwrap_or_default(),
            of12: find(info).unwrap_or_default(),
            of13: find(info).unwrap_or_default(),
            robustness: find(info).unwrap_or_default(),
            barycentrics: find(info).unwrap_or_default(),
            clocks: find(info).unwrap_or_default(),
            shared_layout: find(info).unwrap_or_default(),
            ..Features::default()
        };
        promote! { info => features.of12,
            PhysicalDeviceBufferDeviceAddressFeatures: buffer_device_address;
            PhysicalDeviceShaderAtomicInt64Features: shader_buffer_int64_atomics shader_shared_int64_atomics;
            PhysicalDeviceDescriptorIndexingFeatures:
                shader_sampled_image_array_non_uniform_indexing shader_storage_image_array_non_uniform_indexing;
        }
        // The sizes are read from the properties of Vulkan 1.3.
        if features.is_vulkan13 {
            promote! { info => features.of13,
                PhysicalDeviceSubgroupSizeControlFeatures: subgroup_size_control compute_full_subgroups;
            }
        }
        features
    }
}

/// # Safety
/// The chain of `info` is valid.
unsafe fn find<T: TaggedStructure + Copy>(info: &vk::DeviceCreateInfo<'_>) -> Option<T> {
    let mut next = info.p_next.cast::<vk::BaseInStructure<'_>>();
    // SAFETY: each link is null, or a structure that is as long as its `sType` says.
    unsafe {
        while next.as_ref()?.s_type != T::STRUCTURE_TYPE {
            next = (*next).p_next;
        }
        Some(*next.cast())
    }
}
