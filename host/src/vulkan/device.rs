//! A logical device with one queue, and the features that its target declares or that the executor uses.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk;

use super::adapter::Adapter;
use super::instance::Instance;
use super::{Call, Error, Settings};

/// Everything made from the device keeps it alive.
pub struct Device {
    pub raw: ash::Device,
    pub queue: vk::Queue,
    pub adapter: Adapter,
    pub instance: ManuallyDrop<Instance>,
    /// Set from a submission until it is seen to end, which for a shader that never ends is for good.
    is_working: AtomicBool,
}

impl Device {
    pub fn open(settings: &Settings) -> Result<Arc<Self>, Error> {
        let instance = Instance::new(settings.validate)?;
        let adapter = Adapter::choose(&instance, settings.device.as_deref())?;
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(adapter.queue_family).queue_priorities(&[1.0])];
        let extensions: Vec<_> = adapter.features.extensions.iter().map(|name| name.as_ptr()).collect();
        let mut features = adapter.features.clone();
        let mut chain = features.chain();
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut chain);
        // SAFETY: the adapter is the instance's and has these features and this queue; `info` outlives the call.
        let (raw, queue) = unsafe {
            let raw = instance.raw.create_device(adapter.raw, &info, None).call("vkCreateDevice")?;
            let queue = raw.get_device_queue(adapter.queue_family, 0);
            (raw, queue)
        };
        Ok(Arc::new(Self { raw, queue, adapter, instance: ManuallyDrop::new(instance), is_working: false.into() }))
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
