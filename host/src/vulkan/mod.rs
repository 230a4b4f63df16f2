//! The emulator's Vulkan device, and what shaders may use on it. No Vulkan library is linked.

mod enabled;
pub(crate) mod features;

use std::ffi::c_void;

use crate::rest::Rest;

/// A Vulkan device, as raw handles and pointers, so that any binding can give it. Start from `Device::default()`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Device {
    /// The `VkInstance`.
    pub instance: *mut c_void,
    /// The `VkPhysicalDevice`.
    pub physical_device: *mut c_void,
    /// The `VkDevice`.
    pub device: *mut c_void,
    /// `vkGetInstanceProcAddr`.
    pub get_instance_proc_addr: *const c_void,
    /// `vkGetDeviceProcAddr`.
    pub get_device_proc_addr: *const c_void,
    /// The `VkDeviceCreateInfo` that made the device. It is read at once, for the extensions and the features.
    pub create_info: *const c_void,
    /// The `apiVersion` that the instance was created with.
    pub api_version: u32,
    #[doc(hidden)]
    pub _rest: Rest,
}
