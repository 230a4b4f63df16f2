//! The emulator's Vulkan device. Vulkan's types are named as its own header names them, so that neither needs the other
//! and no cast is needed.

use std::ffi::c_char;

use hotshade::vulkan::Device;

use crate::boundary::pointers::{self, Versioned};
use crate::boundary::status::*;

pub struct VkInstance_T;
pub struct VkPhysicalDevice_T;
pub struct VkDevice_T;
pub struct VkPipeline_T;
pub struct VkPipelineLayout_T;
pub struct VkDescriptorSetLayout_T;
pub struct VkDeviceCreateInfo;
pub struct VkDescriptorSetLayoutCreateInfo;
pub struct VkPushConstantRange;
pub struct VkComputePipelineCreateInfo;
pub struct VkGraphicsPipelineCreateInfo;

/// `PFN_vkVoidFunction`.
pub type hotshade_vulkan_fn = Option<unsafe extern "C" fn()>;

/// `PFN_vkGetInstanceProcAddr`.
pub type hotshade_vulkan_loader_fn =
    Option<unsafe extern "C" fn(instance: *mut VkInstance_T, name: *const c_char) -> hotshade_vulkan_fn>;

/// Your Vulkan device.
#[repr(C)]
pub struct hotshade_device {
    /// The size of this struct.
    pub size: usize,
    /// Its `VkInstance`.
    pub instance: *mut VkInstance_T,
    /// Its `VkPhysicalDevice`.
    pub physical_device: *mut VkPhysicalDevice_T,
    /// The `VkDevice`.
    pub device: *mut VkDevice_T,
    /// `vkGetInstanceProcAddr`. We link no Vulkan library.
    pub get_instance_proc_addr: hotshade_vulkan_loader_fn,
    /// What the device was created with. We use only the extensions and features that it enables.
    pub create_info: *const VkDeviceCreateInfo,
    /// The `apiVersion` that the instance was created with.
    pub api_version: u32,
    /// Zero.
    pub reserved: u32,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_device {}

/// # Safety
/// `device` is null, or each of its fields is null or what it says.
pub unsafe fn device(device: *const hotshade_device) -> Outcome<Device> {
    // SAFETY: the caller's promise.
    let given = unsafe { pointers::sized(device, "device") }?;
    require_zero(given.reserved)?;
    let load = given.get_instance_proc_addr.filter(|_| !given.instance.is_null());
    let load = load.ok_or_else(|| Failure::invalid("instance or get_instance_proc_addr is null"))?;
    // SAFETY: as above.
    let load_for_device = unsafe { load(given.instance, c"vkGetDeviceProcAddr".as_ptr()) };
    Ok(Device {
        instance: given.instance.cast(),
        physical_device: given.physical_device.cast(),
        device: given.device.cast(),
        get_instance_proc_addr: load as *const _,
        get_device_proc_addr: load_for_device.map_or(std::ptr::null(), |function| function as *const _),
        create_info: given.create_info.cast(),
        api_version: given.api_version,
        ..Default::default()
    })
}
