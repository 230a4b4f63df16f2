//! The machine's physical devices: what each can do, as a [`Target`], and which to use.
#![allow(unsafe_code)]

use ash::vk;
use hotshade_plugin_api::compile::{Feature, Target};

use super::instance::Instance;
use super::{Call, Error};
use crate::vulkan::features::{Features, text};

/// One of this machine's Vulkan devices.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its name.
    pub name: String,
    /// `discrete`, `integrated`, `virtual`, `cpu` or `other`.
    pub kind: &'static str,
    /// Its driver's name and version.
    pub driver: String,
    /// The version of Vulkan that it offers.
    pub vulkan: String,
    /// What shaders are compiled for, with `native` floats.
    pub target: Target,
    /// What it lacks, if we cannot use it.
    pub lacks: Option<&'static str>,
    /// What it lacks, if it can run dispatches but no draws.
    pub lacks_for_draws: Option<&'static str>,
}

/// The devices, best first.
pub fn devices() -> Result<Vec<DeviceInfo>, Error> {
    Ok(Adapter::list(&Instance::new(false)?)?.into_iter().map(|adapter| adapter.info).collect())
}

/// The device that a position in [`devices`], or part of a name, stands for. Empty text stands for the default.
pub fn device(wanted: &str) -> Result<DeviceInfo, Error> {
    Ok(Adapter::choose(&Instance::new(false)?, Some(wanted))?.info)
}

pub struct Adapter {
    pub raw: vk::PhysicalDevice,
    pub info: DeviceInfo,
    pub limits: vk::PhysicalDeviceLimits,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub features: Features,
    pub queue_family: u32,
    /// The vendor and the model.
    pub gpu: [u32; 2],
    pub offered: Vec<vk::ExtensionProperties>,
    /// How many bits of a timestamp count. Zero if the queue has none.
    pub timestamp_bits: u32,
}

const KINDS: [(vk::PhysicalDeviceType, &str); 4] = [
    (vk::PhysicalDeviceType::DISCRETE_GPU, "discrete"),
    (vk::PhysicalDeviceType::INTEGRATED_GPU, "integrated"),
    (vk::PhysicalDeviceType::VIRTUAL_GPU, "virtual"),
    (vk::PhysicalDeviceType::CPU, "cpu"),
];

impl Adapter {
    fn list(instance: &Instance) -> Result<Vec<Self>, Error> {
        // SAFETY: the instance is alive.
        let found = unsafe { instance.raw.enumerate_physical_devices() };
        let found = found.map_err(|result| Error::NoDevice(format!("vkEnumeratePhysicalDevices gave {result:?}")))?;
        let mut all = found.into_iter().map(|raw| Self::query(&instance.raw, raw)).collect::<Result<Vec<_>, _>>()?;
        let rank = |kind| KINDS.iter().position(|(_, name)| *name == kind).unwrap_or(KINDS.len());
        all.sort_by_key(|adapter| (adapter.info.lacks.is_some(), rank(adapter.info.kind)));
        Ok(all)
    }

    pub fn choose(instance: &Instance, wanted: Option<&str>) -> Result<Self, Error> {
        let mut all = Self::list(instance)?;
        let wanted = wanted.filter(|wanted| !wanted.is_empty());
        let fail = |cause| match wanted {
            Some(wanted) => Error::Choice { wanted: wanted.to_owned(), cause },
            None => Error::NoDevice(cause),
        };
        let is_wanted = |(index, adapter): (usize, &Self)| {
            wanted.is_none_or(|wanted| match wanted.parse::<usize>() {
                Ok(position) => position == index,
                Err(_) => adapter.info.name.to_lowercase().contains(&wanted.to_lowercase()),
            })
        };
        let Some(index) = all.iter().enumerate().position(is_wanted) else {
            let names: Vec<_> =
                all.iter().enumerate().map(|(index, it)| format!("{index}: {}", it.info.name)).collect();
            return Err(fail(format!(
                "the drivers offer {}",
                if all.is_empty() { "none".into() } else { names.join("; ") }
            )));
        };
        let adapter = all.swap_remove(index);
        match adapter.info.lacks {
            Some(lacks) => Err(fail(format!("{} lacks {lacks}", adapter.info.name))),
            None => Ok(adapter),
        }
    }

    fn query(instance: &ash::Instance, raw: vk::PhysicalDevice) -> Result<Self, Error> {
        // SAFETY: `raw` is one of the instance's devices.
        let (basics, memory, families, extensions) = unsafe {
            (
                instance.get_physical_device_properties(raw),
                instance.get_physical_device_memory_properties(raw),
                instance.get_physical_device_queue_family_properties(raw),
                instance.enumerate_device_extension_properties(raw).call("vkEnumerateDeviceExtensionProperties")?,
            )
        };
        let version = basics.api_version;
        let is_recent = version >= vk::API_VERSION_1_2;
        let features =
            if is_recent { Features::query(instance, raw, version, &extensions) } else { Default::default() };
        let (target, driver) = if is_recent { features.describe(instance, raw, &basics) } else { Default::default() };
        let family_with = |flags| families.iter().position(|family| family.queue_flags.contains(flags));
        let drawing_family = family_with(vk::QueueFlags::COMPUTE | vk::QueueFlags::GRAPHICS);
        let queue_family = drawing_family.or(family_with(vk::QueueFlags::COMPUTE));
        let needs = [
            (is_recent, "Vulkan 1.2"),
            (queue_family.is_some(), "a compute queue"),
            (target.has(Feature::DEVICE_ADDRESSES), "bufferDeviceAddress"),
        ];
        let info = DeviceInfo {
            name: text(basics.device_name_as_c_str()),
            kind: KINDS.iter().find(|(kind, _)| *kind == basics.device_type).map_or("other", |(_, name)| name),
            driver,
            vulkan: format!("{}.{}", vk::api_version_major(version), vk::api_version_minor(version)),
            target,
            lacks: needs.into_iter().find(|(is_met, _)| !is_met).map(|(_, name)| name),
            lacks_for_draws: drawing_family.map_or(Some("a graphics queue"), |_| features.lacks_for_draws()),
        };
        let timestamp_bits = queue_family.map_or(0, |family| families[family].timestamp_valid_bits);
        let queue_family = queue_family.unwrap_or(0) as u32;
        let (gpu, offered) = ([basics.vendor_id, basics.device_id], extensions);
        Ok(Self { raw, info, limits: basics.limits, memory, features, queue_family, gpu, offered, timestamp_bits })
    }
}
