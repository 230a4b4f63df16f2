//! The machine's physical devices: what each can do, as a [`Target`], and which to use.
#![allow(unsafe_code)]

use std::ffi::CStr;

use ash::vk;
use hotshade_plugin_api::compile::{Feature, Target};

use super::instance::Instance;
use super::{Call, Error};

/// Storage buffers that a module may need besides the guest's.
const OWN_BINDINGS: u32 = 4;
/// More would only tell the targets of like devices apart, and their caches with them.
const MAX_BOUND_BUFFERS: u32 = 60;

/// AMD, NVIDIA and Intel, whose GPUs round `fma` once. Vulkan has no query for it.
const FUSING_VENDORS: [u32; 3] = [0x1002, 0x10DE, 0x8086];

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
    pub queue_family: u32,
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
        let has_robustness =
            extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(ash::ext::robustness2::NAME));
        let version = basics.api_version;
        let is_recent = version >= vk::API_VERSION_1_2;
        let (target, driver) =
            if is_recent { describe(instance, raw, &basics, has_robustness) } else { Default::default() };
        let queue_family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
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
        };
        Ok(Self { raw, info, limits: basics.limits, memory, queue_family: queue_family.unwrap_or(0) as u32 })
    }
}

/// The target and the driver's name, for a device with Vulkan 1.2 or later.
fn describe(
    instance: &ash::Instance,
    raw: vk::PhysicalDevice,
    basics: &vk::PhysicalDeviceProperties,
    has_robustness: bool,
) -> (Target, String) {
    let mut has12 = vk::PhysicalDeviceVulkan12Features::default();
    let mut has13 = vk::PhysicalDeviceVulkan13Features::default();
    let mut has_robust = vk::PhysicalDeviceRobustness2FeaturesEXT::default();
    let mut of11 = vk::PhysicalDeviceVulkan11Properties::default();
    let mut of12 = vk::PhysicalDeviceVulkan12Properties::default();
    let mut of13 = vk::PhysicalDeviceVulkan13Properties::default();
    let mut of_robust = vk::PhysicalDeviceRobustness2PropertiesEXT::default();
    let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut has12);
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut of11).push_next(&mut of12);
    if basics.api_version >= vk::API_VERSION_1_3 {
        (features, properties) = (features.push_next(&mut has13), properties.push_next(&mut of13));
    }
    if has_robustness {
        (features, properties) = (features.push_next(&mut has_robust), properties.push_next(&mut of_robust));
    }
    // SAFETY: the chains hold only structures that this device's version and extensions define.
    unsafe {
        instance.get_physical_device_features2(raw, &mut features);
        instance.get_physical_device_properties2(raw, &mut properties);
    }
    let (has10, limits) = (features.features, &basics.limits);

    use vk::SubgroupFeatureFlags as Ops;
    let controls_subgroups = has13.subgroup_size_control & has13.compute_full_subgroups == vk::TRUE
        && of11.subgroup_supported_operations.contains(Ops::BASIC | Ops::VOTE | Ops::BALLOT | Ops::SHUFFLE)
        && (of13.min_subgroup_size == of13.max_subgroup_size
            || of13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE));
    // Both are powers of two, so this sets every bit from the one to the other.
    let subgroup_sizes = if controls_subgroups { 2 * of13.max_subgroup_size - of13.min_subgroup_size } else { 0 };
    let buffers = limits.max_per_stage_descriptor_storage_buffers.min(limits.max_descriptor_set_storage_buffers);
    // An empty guest buffer is bound as a null descriptor, since a range cannot be empty.
    let is_robust = has_robust.robust_buffer_access2 & has_robust.null_descriptor == vk::TRUE
        && of_robust.robust_storage_buffer_access_size_alignment == 1;
    let is_lavapipe = of12.driver_id == vk::DriverId::MESA_LLVMPIPE;
    let keeps_nans = of12.shader_signed_zero_inf_nan_preserve_float32
        & (of12.shader_signed_zero_inf_nan_preserve_float64 | has10.shader_float64 ^ vk::TRUE);
    let target = Target::from_iter([
        (Feature::SUBGROUP_SIZES, subgroup_sizes.into()),
        (Feature::SUBGROUP_ARITHMETIC, of11.subgroup_supported_operations.contains(Ops::ARITHMETIC).into()),
        (Feature::SHARED_BYTES, limits.max_compute_shared_memory_size.into()),
        (Feature::BOUND_BUFFERS, buffers.saturating_sub(OWN_BINDINGS).min(MAX_BOUND_BUFFERS).into()),
        (Feature::BUFFER_ALIGNMENT, limits.min_storage_buffer_offset_alignment),
        (Feature::ROBUST_BUFFERS, is_robust.into()),
        (Feature::DEVICE_ADDRESSES, has12.buffer_device_address.into()),
        (Feature::INT64, has10.shader_int64.into()),
        (Feature::FLOAT64, has10.shader_float64.into()),
        (Feature::INT64_ATOMICS, has12.shader_buffer_int64_atomics.into()),
        (Feature::PRESERVED_NANS, keeps_nans.into()),
        (Feature::FUSED_FMA, FUSING_VENDORS.contains(&basics.vendor_id).into()),
        (Feature::LAVAPIPE, is_lavapipe.into()),
        // Vulkan has no way to ask. This is the one driver that was seen to keep them.
        (Feature::KEEPS_DENORMALS, (is_lavapipe && text(of12.driver_info_as_c_str()).starts_with("Mesa 22.")).into()),
    ]);
    (target, format!("{} {}", text(of12.driver_name_as_c_str()), text(of12.driver_info_as_c_str())))
}

fn text<E>(name: Result<&CStr, E>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}
