//! The Vulkan library, loaded at run time, and an instance with the optional validation layer.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::ext::debug_utils;
use ash::vk;

use super::{Call, Error};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// A Vulkan 1.3 instance. Everything made from it keeps it alive.
pub struct Instance {
    pub raw: ash::Instance,
    messenger: Option<(debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    /// The layer counts through this pointer until the instance is destroyed.
    messages: Arc<AtomicU64>,
    /// Keeps the library loaded.
    pub entry: ash::Entry,
}

impl Instance {
    pub fn new(validate: bool) -> Result<Self, Error> {
        // SAFETY: this runs the initialisers of the system's Vulkan loader, which any Vulkan program trusts.
        let entry = unsafe { ash::Entry::load() }.map_err(|cause| Error::NoDevice(cause.to_string()))?;
        let messages = Arc::new(AtomicU64::new(0));
        let mut listener = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(
                vk::DebugUtilsMessageSeverityFlagsEXT::WARNING | vk::DebugUtilsMessageSeverityFlagsEXT::ERROR,
            )
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(on_message))
            .user_data(Arc::as_ptr(&messages).cast_mut().cast());
        let own_listener = listener;
        let application = vk::ApplicationInfo::default().engine_name(c"hotshade").api_version(vk::API_VERSION_1_3);
        let (layers, extensions) = ([VALIDATION_LAYER.as_ptr()], [debug_utils::NAME.as_ptr()]);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if validate {
            // The chained listener hears of objects that are still alive when the instance is destroyed.
            info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions).push_next(&mut listener);
        }
        // SAFETY: `info` and all that it points to outlive the call.
        let raw = unsafe { entry.create_instance(&info, None) }.map_err(|result| match result {
            vk::Result::ERROR_LAYER_NOT_PRESENT => Error::NoValidationLayer,
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => Error::NoDevice("no driver is installed".into()),
            result => Error::NoDevice(format!("vkCreateInstance gave {result:?}")),
        })?;
        let debug = validate.then(|| debug_utils::Instance::new(&entry, &raw));
        let mut instance = Self { raw, messenger: None, messages, entry };
        if let Some(debug) = debug {
            // SAFETY: the extension is enabled, and the counter outlives the messenger.
            let messenger = unsafe { debug.create_debug_utils_messenger(&own_listener, None) };
            instance.messenger = Some((debug, messenger.call("vkCreateDebugUtilsMessengerEXT")?));
        }
        Ok(instance)
    }

    /// Whether an extension that came with this version of Vulkan can be used. A validation layer replaces handles
    /// with its own, and an older one would let those reach the driver through functions that it does not know.
    pub fn layers_know(&self, version: u32) -> bool {
        // SAFETY: the library is loaded.
        let layers = || unsafe { self.entry.enumerate_instance_layer_properties() }.unwrap_or_default();
        let is_older =
            |it: &vk::LayerProperties| it.layer_name_as_c_str() == Ok(VALIDATION_LAYER) && it.spec_version < version;
        self.messenger.is_none() || !layers().iter().any(is_older)
    }

    /// The count of the validation layer's warnings and errors.
    pub fn messages(&self) -> &Arc<AtomicU64> {
        &self.messages
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: every device holds the instance, so none is left.
        unsafe {
            if let Some((debug, messenger)) = &self.messenger {
                debug.destroy_debug_utils_messenger(*messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}

unsafe extern "system" fn on_message(
    _severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    counter: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that we registered, whose counter outlives the instance.
    let (text, counter) = unsafe { ((*data).message_as_c_str(), &*counter.cast::<AtomicU64>()) };
    counter.fetch_add(1, Ordering::Relaxed);
    log::error!("Vulkan validation: {}", text.unwrap_or_default().to_string_lossy());
    vk::FALSE
}

/// Whether [`Settings::validate`](super::Settings::validate) can work on this machine.
pub fn has_validation_layer() -> bool {
    Instance::new(true).is_ok()
}
