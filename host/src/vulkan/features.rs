//! What a device offers, read once: as the [`Target`] that shaders are compiled for, and as what to enable.
#![allow(unsafe_code)]

use std::ffi::CStr;

use ash::{ext, khr, vk};
use hotshade_plugin_api::compile::{Feature, Target};

/// Storage buffers that a module may need besides the guest's.
const OWN_BINDINGS: u32 = 4;
/// More would only tell the targets of like devices apart, and their caches with them.
const MAX_BOUND_BUFFERS: u32 = 60;
const MAX_BOUND_IMAGES: u32 = 1024;
const MAX_BOUND_SAMPLERS: u32 = 256;
/// Colour attachments count as resources of the pixel stage.
const MAX_TARGETS: u32 = 8;

/// AMD, NVIDIA and Intel, whose GPUs round `fma` once. Vulkan has no query for it.
const FUSING_VENDORS: [u32; 3] = [0x1002, 0x10DE, 0x8086];

/// The extensions that are enabled where the device has them.
pub const EXTENSIONS: [&CStr; 7] = [
    ext::robustness2::NAME,
    ext::shader_stencil_export::NAME,
    ext::image_view_min_lod::NAME,
    ext::non_seamless_cube_map::NAME,
    khr::fragment_shader_barycentric::NAME,
    khr::shader_clock::NAME,
    khr::workgroup_memory_explicit_layout::NAME,
];

/// The features that we use, of those that a device has. No structure's chain is set.
#[derive(Clone, Default)]
pub struct Features {
    pub extensions: Vec<&'static CStr>,
    pub is_vulkan13: bool,
    pub core: vk::PhysicalDeviceFeatures,
    pub of12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub of13: vk::PhysicalDeviceVulkan13Features<'static>,
    pub robustness: vk::PhysicalDeviceRobustness2FeaturesEXT<'static>,
    pub view_least_level: vk::PhysicalDeviceImageViewMinLodFeaturesEXT<'static>,
    pub cube_seams: vk::PhysicalDeviceNonSeamlessCubeMapFeaturesEXT<'static>,
    pub barycentrics: vk::PhysicalDeviceFragmentShaderBarycentricFeaturesKHR<'static>,
    pub clocks: vk::PhysicalDeviceShaderClockFeaturesKHR<'static>,
    pub shared_layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
}

/// Keeps the named fields of a structure of features, and clears the rest.
macro_rules! keep {
    ($from:expr, $type:ident: $($field:ident)*) => {
        vk::$type { $($field: $from.$field,)* ..Default::default() }
    };
}

impl Features {
    /// Asks a device with Vulkan 1.2 or later.
    pub fn query(
        instance: &ash::Instance,
        raw: vk::PhysicalDevice,
        version: u32,
        offered: &[vk::ExtensionProperties],
    ) -> Self {
        let is_offered = |name: &&CStr| offered.iter().any(|it| it.extension_name_as_c_str() == Ok(*name));
        let extensions = EXTENSIONS.into_iter().filter(is_offered).collect();
        let mut all = Self { extensions, is_vulkan13: version >= vk::API_VERSION_1_3, ..Self::default() };
        let mut chain = all.chain();
        // SAFETY: the chain holds only structures that this device's version and extensions define.
        unsafe { instance.get_physical_device_features2(raw, &mut chain) };
        let core = chain.features;
        Self {
            // Every device has robustBufferAccess. It keeps a descriptor that reaches past guest memory harmless.
            core: keep!(core, PhysicalDeviceFeatures: robust_buffer_access shader_int64 shader_float64 independent_blend
                full_draw_index_uint32 image_cube_array geometry_shader sample_rate_shading multi_viewport
                sampler_anisotropy texture_compression_bc vertex_pipeline_stores_and_atomics fragment_stores_and_atomics
                shader_image_gather_extended shader_storage_image_extended_formats shader_storage_image_multisample
                shader_storage_image_write_without_format shader_sampled_image_array_dynamic_indexing
                shader_storage_image_array_dynamic_indexing shader_clip_distance shader_cull_distance),
            of12: keep!(all.of12, PhysicalDeviceVulkan12Features: buffer_device_address shader_buffer_int64_atomics
                shader_shared_int64_atomics sampler_mirror_clamp_to_edge sampler_filter_minmax
                shader_output_layer shader_output_viewport_index
                shader_sampled_image_array_non_uniform_indexing shader_storage_image_array_non_uniform_indexing),
            of13: keep!(all.of13, PhysicalDeviceVulkan13Features: subgroup_size_control compute_full_subgroups
                dynamic_rendering),
            robustness: keep!(all.robustness, PhysicalDeviceRobustness2FeaturesEXT: robust_buffer_access2
                robust_image_access2 null_descriptor),
            view_least_level: keep!(all.view_least_level, PhysicalDeviceImageViewMinLodFeaturesEXT: min_lod),
            cube_seams: keep!(all.cube_seams, PhysicalDeviceNonSeamlessCubeMapFeaturesEXT: non_seamless_cube_map),
            barycentrics: keep!(all.barycentrics, PhysicalDeviceFragmentShaderBarycentricFeaturesKHR:
                fragment_shader_barycentric),
            clocks: keep!(all.clocks, PhysicalDeviceShaderClockFeaturesKHR: shader_subgroup_clock shader_device_clock),
            shared_layout: keep!(all.shared_layout, PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR:
                workgroup_memory_explicit_layout),
            ..all
        }
    }

    /// Links the structures that the device knows. Use it once, on a copy.
    pub fn chain(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
        let has = |name| self.extensions.contains(&name);
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.core).push_next(&mut self.of12);
        if self.is_vulkan13 {
            chain = chain.push_next(&mut self.of13);
        }
        if has(ext::robustness2::NAME) {
            chain = chain.push_next(&mut self.robustness);
        }
        if has(ext::image_view_min_lod::NAME) {
            chain = chain.push_next(&mut self.view_least_level);
        }
        if has(ext::non_seamless_cube_map::NAME) {
            chain = chain.push_next(&mut self.cube_seams);
        }
        if has(khr::fragment_shader_barycentric::NAME) {
            chain = chain.push_next(&mut self.barycentrics);
        }
        if has(khr::shader_clock::NAME) {
            chain = chain.push_next(&mut self.clocks);
        }
        if has(khr::workgroup_memory_explicit_layout::NAME) {
            chain = chain.push_next(&mut self.shared_layout);
        }
        chain
    }

    /// A feature that draws need and the device lacks.
    pub fn lacks_for_draws(&self) -> Option<&'static str> {
        let needs = [
            (self.of13.dynamic_rendering, "dynamicRendering"),
            (self.core.independent_blend, "independentBlend"),
            (self.core.vertex_pipeline_stores_and_atomics, "vertexPipelineStoresAndAtomics"),
            (self.core.fragment_stores_and_atomics, "fragmentStoresAndAtomics"),
        ];
        needs.into_iter().find(|(has, _)| *has == vk::FALSE).map(|(_, name)| name)
    }

    /// The target, and the driver's name.
    pub fn describe(
        &self,
        instance: &ash::Instance,
        raw: vk::PhysicalDevice,
        basics: &vk::PhysicalDeviceProperties,
    ) -> (Target, String) {
        let mut of11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut of12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut of13 = vk::PhysicalDeviceVulkan13Properties::default();
        let mut of_robust = vk::PhysicalDeviceRobustness2PropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut of11).push_next(&mut of12);
        if self.is_vulkan13 {
            properties = properties.push_next(&mut of13);
        }
        if self.extensions.contains(&ext::robustness2::NAME) {
            properties = properties.push_next(&mut of_robust);
        }
        // SAFETY: the chain holds only structures that this device's version and extensions define.
        unsafe { instance.get_physical_device_properties2(raw, &mut properties) };
        let (has10, has12, has13, limits) = (&self.core, &self.of12, &self.of13, &basics.limits);

        use vk::SubgroupFeatureFlags as Ops;
        let operations = of11.subgroup_supported_operations;
        let controls_subgroups = has13.subgroup_size_control & has13.compute_full_subgroups == vk::TRUE
            && operations.contains(Ops::BASIC | Ops::VOTE | Ops::BALLOT | Ops::SHUFFLE)
            && (of13.min_subgroup_size == of13.max_subgroup_size
                || of13.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE));
        // Both are powers of two, so this sets every bit from the one to the other.
        let subgroup_sizes = if controls_subgroups { 2 * of13.max_subgroup_size - of13.min_subgroup_size } else { 0 };
        let has_quads = operations.contains(Ops::BASIC | Ops::QUAD)
            && of11.subgroup_supported_stages.contains(vk::ShaderStageFlags::FRAGMENT);
        // A draw has two stages, which share the limits of a pipeline.
        let buffers =
            limits.max_per_stage_descriptor_storage_buffers.min(limits.max_descriptor_set_storage_buffers / 2);
        let buffers = buffers.saturating_sub(OWN_BINDINGS).min(MAX_BOUND_BUFFERS);
        let images = [
            limits.max_per_stage_descriptor_sampled_images.min(limits.max_descriptor_set_sampled_images / 2),
            limits.max_per_stage_descriptor_storage_images.min(limits.max_descriptor_set_storage_images / 2),
            limits.max_per_stage_resources.saturating_sub(buffers + OWN_BINDINGS + MAX_TARGETS),
        ];
        let samplers = limits.max_per_stage_descriptor_samplers.min(limits.max_descriptor_set_samplers / 2);
        // An empty guest buffer is bound as a null descriptor, since a range cannot be empty.
        let is_robust = self.robustness.robust_buffer_access2 & self.robustness.null_descriptor == vk::TRUE
            && of_robust.robust_storage_buffer_access_size_alignment == 1;
        let indexes_images = has10.shader_sampled_image_array_dynamic_indexing
            & has10.shader_storage_image_array_dynamic_indexing
            & has12.shader_sampled_image_array_non_uniform_indexing
            & has12.shader_storage_image_array_non_uniform_indexing;
        let is_lavapipe = of12.driver_id == vk::DriverId::MESA_LLVMPIPE;
        let keeps_nans = of12.shader_signed_zero_inf_nan_preserve_float32
            & (of12.shader_signed_zero_inf_nan_preserve_float64 | has10.shader_float64 ^ vk::TRUE);
        let target = Target::from_iter([
            (Feature::SUBGROUP_SIZES, subgroup_sizes.into()),
            (Feature::SUBGROUP_ARITHMETIC, operations.contains(Ops::ARITHMETIC).into()),
            (Feature::SHARED_BYTES, limits.max_compute_shared_memory_size.into()),
            (Feature::BOUND_BUFFERS, buffers.into()),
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
            (
                Feature::KEEPS_DENORMALS,
                (is_lavapipe && text(of12.driver_info_as_c_str()).starts_with("Mesa 22.")).into(),
            ),
            (Feature::BOUND_IMAGES, images.into_iter().fold(MAX_BOUND_IMAGES, u32::min).into()),
            (Feature::BOUND_SAMPLERS, samplers.min(MAX_BOUND_SAMPLERS).into()),
            (Feature::QUAD_OPERATIONS, has_quads.into()),
            (Feature::BARYCENTRICS, self.barycentrics.fragment_shader_barycentric.into()),
            (Feature::IMAGE_INDEXING, indexes_images.into()),
            (Feature::ROBUST_IMAGES, self.robustness.robust_image_access2.into()),
            (Feature::CUBE_ARRAYS, has10.image_cube_array.into()),
            (Feature::STORAGE_FORMATS, has10.shader_storage_image_extended_formats.into()),
            (Feature::UNFORMATTED_STORES, has10.shader_storage_image_write_without_format.into()),
            (Feature::STORAGE_SAMPLES, has10.shader_storage_image_multisample.into()),
            (Feature::SAMPLE_SHADING, has10.sample_rate_shading.into()),
            (Feature::CLIP_DISTANCES, has10.shader_clip_distance.into()),
            (Feature::CULL_DISTANCES, has10.shader_cull_distance.into()),
            (Feature::LAYER_EXPORT, has12.shader_output_layer.into()),
            (Feature::VIEWPORT_EXPORT, (has12.shader_output_viewport_index & has10.multi_viewport).into()),
            (Feature::STENCIL_EXPORT, self.extensions.contains(&ext::shader_stencil_export::NAME).into()),
            (Feature::GEOMETRY, has10.geometry_shader.into()),
            (Feature::CLOCKS, (self.clocks.shader_subgroup_clock & self.clocks.shader_device_clock).into()),
            (
                Feature::SHARED_INT64_ATOMICS,
                (self.shared_layout.workgroup_memory_explicit_layout & has12.shader_shared_int64_atomics).into(),
            ),
        ]);
        (target, format!("{} {}", text(of12.driver_name_as_c_str()), text(of12.driver_info_as_c_str())))
    }
}

pub fn text<E>(name: Result<&CStr, E>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}
