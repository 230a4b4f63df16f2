//! A logical device with one queue, and the features that its target declares or that the executor uses.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk::{self, Handle};

use super::adapter::Adapter;
use super::instance::Instance;
use super::{Call, Error, Settings};
use crate::pipeline::profile::Profile;
use crate::pipeline::{self, Store, khr};
use crate::runtime::{self, Runtime};

/// Everything made from the device keeps it alive.
pub struct Device {
    pub raw: ash::Device,
    pub queue: vk::Queue,
    pub adapter: Adapter,
    pub instance: ManuallyDrop<Instance>,
    profile: Profile,
    /// Set from a submission until it is seen to end, which for a shader that never ends is for good.
    is_working: AtomicBool,
}

impl Device {
    pub fn open(settings: &Settings) -> Result<Arc<Self>, Error> {
        let instance = Instance::new(settings.validate)?;
        let adapter = Adapter::choose(&instance, settings.device.as_deref())?;
        Self::on(instance, adapter)
    }

    pub fn on(instance: Instance, adapter: Adapter) -> Result<Arc<Self>, Error> {
        let mut extensions: Vec<_> = adapter.features.extensions.iter().map(|name| name.as_ptr()).collect();
        let mut features = adapter.features.clone();
        let mut chain = features.chain();
        let mut info = vk::DeviceCreateInfo::default().push_next(&mut chain);
        // Where the extensions are offered, so are their features.
        let mut maintenance = vk::PhysicalDeviceMaintenance5FeaturesKHR::default().maintenance5(true);
        let mut binaries = khr::PhysicalDevicePipelineBinaryFeatures::new(vk::TRUE);
        let both = [khr::NAME, ash::khr::maintenance5::NAME];
        if adapter.features.of13.dynamic_rendering == vk::TRUE
            && both.iter().all(|name| can_enable(&instance, &adapter, name))
        {
            extensions.extend(both.map(CStr::as_ptr));
            info = info.push_next(&mut maintenance);
            binaries.p_next = info.p_next;
            info.p_next = (&raw const binaries).cast();
        }
        // SAFETY: the adapter has these features, and the structures outlive the call.
        unsafe { Self::create(instance, adapter, info.enabled_extension_names(&extensions)) }
    }

    /// A device with the features that an emulator's had, and those of its extensions that need no window.
    pub fn like(instance: Instance, adapter: Adapter, profile: &Profile) -> Result<Arc<Self>, Error> {
        const FOR_WINDOWS: [&str; 5] = ["swapchain", "present", "display", "full_screen", "hdr_metadata"];
        let needs_no_window = |name: &&CString| !FOR_WINDOWS.iter().any(|word| name.to_string_lossy().contains(word));
        let mut profile = profile.clone();
        if !can_enable(&instance, &adapter, khr::NAME) {
            profile.drop_binaries();
        } else if profile.has_binaries() {
            // The emulator may have had it as part of Vulkan 1.4.
            profile.extensions.insert(ash::khr::maintenance5::NAME.into());
        }
        let extensions =
            profile.extensions.iter().filter(needs_no_window).filter(|it| can_enable(&instance, &adapter, it));
        let extensions: Vec<_> = extensions.map(|name| name.as_ptr()).collect();
        let info = vk::DeviceCreateInfo::default().enabled_extension_names(&extensions);
        // SAFETY: the structures outlive the call, and a feature that the adapter lacks is an error.
        profile.with_chain(|p_next| unsafe { Self::create(instance, adapter, vk::DeviceCreateInfo { p_next, ..info }) })
    }

    /// # Safety
    /// `info` is valid for the adapter, but for its queues.
    unsafe fn create(instance: Instance, adapter: Adapter, info: vk::DeviceCreateInfo<'_>) -> Result<Arc<Self>, Error> {
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(adapter.queue_family).queue_priorities(&[1.0])];
        let info = info.queue_create_infos(&queues);
        // SAFETY: the caller's promise; the adapter is the instance's and has this queue.
        let (raw, queue, profile) = unsafe {
            let raw = instance.raw.create_device(adapter.raw, &info, None).call("vkCreateDevice")?;
            let queue = raw.get_device_queue(adapter.queue_family, 0);
            (raw, queue, Profile::read(&info))
        };
        let instance = ManuallyDrop::new(instance);
        Ok(Arc::new(Self { raw, queue, adapter, instance, profile, is_working: false.into() }))
    }

    /// A pipeline store for it, as an emulator opens one for its own device.
    pub fn open_store(
        self: &Arc<Self>,
        runtime: &Runtime,
        settings: &pipeline::Settings,
    ) -> Result<Store, runtime::Error> {
        let extensions: Vec<_> = self.profile.extensions.iter().map(|name| name.as_ptr()).collect();
        self.profile.with_chain(|p_next| {
            let info = vk::DeviceCreateInfo { p_next, ..Default::default() }.enabled_extension_names(&extensions);
            let device = crate::vulkan::Device {
                instance: self.instance.raw.handle().as_raw() as _,
                physical_device: self.adapter.raw.as_raw() as _,
                device: self.raw.handle().as_raw() as _,
                get_instance_proc_addr: self.instance.entry.static_fn().get_instance_proc_addr as _,
                get_device_proc_addr: self.instance.raw.fp_v1_0().get_device_proc_addr as _,
                create_info: (&raw const info).cast(),
                api_version: vk::API_VERSION_1_3,
                ..Default::default()
            };
            // SAFETY: the handles are this device's, and the store keeps it alive.
            unsafe { Store::with_owner(runtime, &device, settings, Some(self.clone())) }
        })
    }

    /// What an image with this format can be used for.
    pub fn format_features(&self, format: vk::Format) -> vk::FormatFeatureFlags {
        // SAFETY: the adapter is the instance's.
        unsafe { self.instance.raw.get_physical_device_format_properties(self.adapter.raw, format) }
            .optimal_tiling_features
    }

    pub fn is_working(&self) -> bool {
        self.is_working.load(Ordering::Relaxed)
    }

    pub fn set_working(&self, is_working: bool) {
        self.is_working.store(is_working, Ordering::Relaxed);
    }

    /// Destroys an object, unless work that never finished may still use it. Waiting could hang, so it then leaks.
    pub fn release(&self, destroy: impl FnOnce(&ash::Device)) {
        if !self.is_working() {
            destroy(&self.raw);
        }
    }
}

fn can_enable(instance: &Instance, adapter: &Adapter, extension: &CStr) -> bool {
    adapter.offered.iter().any(|it| it.extension_name_as_c_str() == Ok(extension))
        && (extension != khr::NAME || instance.layers_know(khr::HEADER_VERSION))
}

impl Drop for Device {
    fn drop(&mut self) {
        if !self.is_working() {
            // SAFETY: every object of the device holds it, so none is left, and the instance is not used again.
            unsafe {
                self.raw.destroy_device(None);
                ManuallyDrop::drop(&mut self.instance);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Other tests require silence from the layer, which means something only if it is heard.
    #[test]
    fn the_validation_layers_messages_are_counted() {
        let device = Device::open(&Settings { validate: true, ..Settings::default() }).unwrap();
        let messages = device.instance.messages().clone();
        // SAFETY: the call is valid. The fence is then leaked, which harms nothing but is against the rules.
        unsafe { device.raw.create_fence(&vk::FenceCreateInfo::default(), None) }.unwrap();
        assert_eq!(messages.load(Ordering::Relaxed), 0);
        drop(device);
        assert_eq!(messages.load(Ordering::Relaxed), 1);
    }
}
