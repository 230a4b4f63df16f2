//! What a device was created with. It says whether a recorded pipeline is valid here, and lets `cache warm` make the
//! emulator's device again.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_void};
use std::mem::offset_of;
use std::ops::Range;

use ash::vk::{self, TaggedStructure};
use serde::{Deserialize, Serialize};

use super::khr;

/// What a structure's features matter to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bearing {
    Code,
    State,
    /// Only to how pipelines are stored.
    Storage,
}

const HEADER_BYTES: usize = size_of::<vk::BaseInStructure<'_>>();
const CORE: i32 = vk::StructureType::PHYSICAL_DEVICE_FEATURES_2.as_raw();
const BINARIES: i32 = khr::PhysicalDevicePipelineBinaryFeatures::TYPE.as_raw();
const CORE_COUNT: usize = size_of::<vk::PhysicalDeviceFeatures>() / 4;
/// From `independentBlend` to `multiViewport`, but for the stages, the ways to draw and the sample shading between.
const CORE_STATE_BITS: u64 = 1 << 3 | 0b11 << 7 | 0b1111_1111 << 11 & !(1 << 16);

/// A structure of features is a header and then booleans, up to the field that is named.
macro_rules! known {
    ($($bearing:ident: $($type:ident.$last:ident)*;)*) => {
        &[
            (CORE, CORE_COUNT, Bearing::Code),
            (BINARIES, 1, Bearing::Storage),
            $($((
                <vk::$type<'_>>::STRUCTURE_TYPE.as_raw(),
                (offset_of!(vk::$type<'_>, $last) - HEADER_BYTES) / 4 + 1,
                Bearing::$bearing,
            ),)*)*
        ]
    };
}

/// Each structure's `sType`, and its count of features.
const KNOWN: &[(i32, usize, Bearing)] = known! {
    Storage: PhysicalDeviceMaintenance5FeaturesKHR.maintenance5;
    State:
        PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT.attachment_feedback_loop_layout
        PhysicalDeviceColorWriteEnableFeaturesEXT.color_write_enable
        PhysicalDeviceDepthClipControlFeaturesEXT.depth_clip_control
        PhysicalDeviceDepthClipEnableFeaturesEXT.depth_clip_enable
        PhysicalDeviceDescriptorBufferFeaturesEXT.descriptor_buffer_push_descriptors
        PhysicalDeviceDynamicRenderingFeatures.dynamic_rendering
        PhysicalDeviceExtendedDynamicStateFeaturesEXT.extended_dynamic_state
        PhysicalDeviceExtendedDynamicState2FeaturesEXT.extended_dynamic_state2_patch_control_points
        PhysicalDeviceExtendedDynamicState3FeaturesEXT.extended_dynamic_state3_shading_rate_image_enable
        PhysicalDeviceLineRasterizationFeaturesKHR.stippled_smooth_lines
        PhysicalDeviceMultiviewFeatures.multiview_tessellation_shader
        PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT.primitive_topology_patch_list_restart
        PhysicalDeviceProvokingVertexFeaturesEXT.transform_feedback_preserves_provoking_vertex
        PhysicalDeviceVertexAttributeDivisorFeaturesKHR.vertex_attribute_instance_rate_zero_divisor
        PhysicalDeviceVertexInputDynamicStateFeaturesEXT.vertex_input_dynamic_state;
    Code:
        PhysicalDeviceVulkan11Features.shader_draw_parameters
        PhysicalDeviceVulkan12Features.subgroup_broadcast_dynamic_id
        PhysicalDeviceVulkan13Features.maintenance4
        PhysicalDevice16BitStorageFeatures.storage_input_output16
        PhysicalDevice8BitStorageFeatures.storage_push_constant8
        PhysicalDeviceBufferDeviceAddressFeatures.buffer_device_address_multi_device
        PhysicalDeviceComputeShaderDerivativesFeaturesNV.compute_derivative_group_linear
        PhysicalDeviceDescriptorIndexingFeatures.runtime_descriptor_array
        PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR.dynamic_rendering_local_read
        PhysicalDeviceFragmentShaderBarycentricFeaturesKHR.fragment_shader_barycentric
        PhysicalDeviceFragmentShaderInterlockFeaturesEXT.fragment_shader_shading_rate_interlock
        PhysicalDeviceImageRobustnessFeatures.robust_image_access
        PhysicalDeviceImageViewMinLodFeaturesEXT.min_lod
        PhysicalDeviceMaintenance4Features.maintenance4
        PhysicalDeviceMeshShaderFeaturesEXT.mesh_shader_queries
        PhysicalDeviceNonSeamlessCubeMapFeaturesEXT.non_seamless_cube_map
        PhysicalDeviceRobustness2FeaturesEXT.null_descriptor
        PhysicalDeviceScalarBlockLayoutFeatures.scalar_block_layout
        PhysicalDeviceShaderAtomicFloatFeaturesEXT.sparse_image_float32_atomic_add
        PhysicalDeviceShaderAtomicFloat2FeaturesEXT.sparse_image_float32_atomic_min_max
        PhysicalDeviceShaderAtomicInt64Features.shader_shared_int64_atomics
        PhysicalDeviceShaderClockFeaturesKHR.shader_device_clock
        PhysicalDeviceShaderDemoteToHelperInvocationFeatures.shader_demote_to_helper_invocation
        PhysicalDeviceShaderDrawParametersFeatures.shader_draw_parameters
        PhysicalDeviceShaderExpectAssumeFeaturesKHR.shader_expect_assume
        PhysicalDeviceShaderFloat16Int8Features.shader_int8
        PhysicalDeviceShaderFloatControls2FeaturesKHR.shader_float_controls2
        PhysicalDeviceShaderImageAtomicInt64FeaturesEXT.sparse_image_int64_atomics
        PhysicalDeviceShaderSubgroupRotateFeaturesKHR.shader_subgroup_rotate_clustered
        PhysicalDeviceSubgroupSizeControlFeatures.compute_full_subgroups
        PhysicalDeviceTransformFeedbackFeaturesEXT.geometry_streams
        PhysicalDeviceUniformBufferStandardLayoutFeatures.uniform_buffer_standard_layout
        PhysicalDeviceVulkanMemoryModelFeatures.vulkan_memory_model_availability_visibility_chains
        PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR.workgroup_memory_explicit_layout16_bit_access;
};

/// `VkPhysicalDeviceVulkan14Features`, which `ash` 0.38 lacks.
const OF_1_4: (i32, usize) = (55, 21);

/// Where the features of an extension lie among those of Vulkan 1.4. They are recorded as the extension's, since the
/// device of `cache warm` has Vulkan 1.3.
const PROMOTED: [(Range<u32>, &CStr, Option<vk::StructureType>); 8] = {
    use ash::khr::*;
    use vk::StructureType as Type;
    [
        (1..3, shader_subgroup_rotate::NAME, Some(Type::PHYSICAL_DEVICE_SHADER_SUBGROUP_ROTATE_FEATURES_KHR)),
        (3..4, shader_float_controls2::NAME, Some(Type::PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES_KHR)),
        (4..5, shader_expect_assume::NAME, Some(Type::PHYSICAL_DEVICE_SHADER_EXPECT_ASSUME_FEATURES_KHR)),
        (5..11, line_rasterization::NAME, Some(Type::PHYSICAL_DEVICE_LINE_RASTERIZATION_FEATURES_KHR)),
        (11..13, vertex_attribute_divisor::NAME, Some(Type::PHYSICAL_DEVICE_VERTEX_ATTRIBUTE_DIVISOR_FEATURES_KHR)),
        (
            14..15,
            dynamic_rendering_local_read::NAME,
            Some(Type::PHYSICAL_DEVICE_DYNAMIC_RENDERING_LOCAL_READ_FEATURES_KHR),
        ),
        (15..16, maintenance5::NAME, Some(Type::PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES_KHR)),
        (20..21, push_descriptor::NAME, None),
    ]
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub extensions: BTreeSet<CString>,
    /// A bit for each feature, by the `sType` of its structure.
    features: BTreeMap<i32, u64>,
}

/// Room for any structure of features.
#[repr(C)]
struct Features {
    s_type: i32,
    p_next: *const c_void,
    values: [vk::Bool32; 64],
}

impl Profile {
    /// # Safety
    /// `info` is valid for `vkCreateDevice`.
    pub unsafe fn read(info: &vk::DeviceCreateInfo<'_>) -> Self {
        let mut profile = Self::default();
        // SAFETY: the pointers are as Vulkan requires, and a structure is as long as its `sType` says.
        unsafe {
            let bits =
                |values: *const vk::Bool32, count| (0..count).map(|at| u64::from(*values.add(at) != 0) << at).sum();
            for index in 0..info.enabled_extension_count as usize {
                profile.extensions.insert(CStr::from_ptr(*info.pp_enabled_extension_names.add(index)).into());
            }
            if !info.p_enabled_features.is_null() {
                profile.features.insert(CORE, bits(info.p_enabled_features.cast(), CORE_COUNT));
            }
            let mut next = info.p_next.cast::<vk::BaseInStructure<'_>>();
            while !next.is_null() {
                if let Some(&(number, count, _)) = KNOWN.iter().find(|it| it.0 == (*next).s_type.as_raw()) {
                    profile.features.insert(number, bits(next.add(1).cast(), count));
                } else if (*next).s_type.as_raw() == OF_1_4.0 {
                    profile.add_promoted(bits(next.add(1).cast(), OF_1_4.1));
                }
                next = (*next).p_next;
            }
        }
        profile
    }

    fn add_promoted(&mut self, of_1_4: u64) {
        for (range, extension, structure) in PROMOTED {
            let bits = (of_1_4 & ((1 << range.end) - 1)) >> range.start;
            if bits != 0 {
                self.extensions.insert(extension.into());
                self.features.extend(structure.map(|structure| (structure.as_raw(), bits)));
            }
        }
    }

    /// Lends a chain of structures that enables these features.
    pub fn with_chain<T>(&self, lend: impl FnOnce(*const c_void) -> T) -> T {
        let known = self.features.iter().filter(|(number, _)| KNOWN.iter().any(|it| it.0 == **number));
        let structure = |(&s_type, &bits): (&i32, &u64)| Features {
            s_type,
            p_next: std::ptr::null(),
            values: std::array::from_fn(|at| (bits >> at & 1) as u32),
        };
        let mut structures: Vec<_> = known.map(structure).collect();
        lend(structures.iter_mut().fold(std::ptr::null(), |p_next, structure| {
            structure.p_next = p_next;
            std::ptr::from_ref(structure).cast()
        }))
    }

    pub fn has_binaries(&self) -> bool {
        self.extensions.contains(khr::NAME) && self.features.get(&BINARIES) == Some(&1)
    }

    pub fn drop_binaries(&mut self) {
        self.extensions.remove(khr::NAME);
        self.features.remove(&BINARIES);
    }

    pub fn hash_of_features(&self) -> [u8; 16] {
        let hash = blake3::hash(&super::encode(&self.features));
        std::array::from_fn(|at| hash.as_bytes()[at])
    }

    /// The features that change what the same SPIR-V does, where others only allow more: how accesses are bounded.
    pub fn robustness(&self) -> [u64; 3] {
        use vk::StructureType as Type;
        let of = |structure: Type| self.features.get(&structure.as_raw()).copied().unwrap_or(0);
        let images =
            of(Type::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES) | of(Type::PHYSICAL_DEVICE_IMAGE_ROBUSTNESS_FEATURES);
        [of(Type::PHYSICAL_DEVICE_FEATURES_2) & 1, images & 1, of(Type::PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT)]
    }

    /// Whether state that was valid on `other` is valid here.
    pub fn covers_state_of(&self, other: &Self) -> bool {
        self.lacks(other, CORE) & CORE_STATE_BITS == 0 && self.covers(other, Bearing::State)
    }

    /// Whether SPIR-V that was valid on `other` is valid here.
    pub fn covers_code_of(&self, other: &Self) -> bool {
        // Those that add only instructions have no structure of features.
        let adds_instructions = |name: &&CString| name.to_string_lossy().contains("_shader");
        self.covers(other, Bearing::Code)
            && other.extensions.difference(&self.extensions).find(adds_instructions).is_none()
    }

    fn covers(&self, other: &Self, bearing: Bearing) -> bool {
        KNOWN.iter().filter(|it| it.2 == bearing).all(|it| self.lacks(other, it.0) == 0)
    }

    fn lacks(&self, other: &Self, number: i32) -> u64 {
        other.features.get(&number).unwrap_or(&0) & !self.features.get(&number).unwrap_or(&0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_core(core: vk::PhysicalDeviceFeatures) -> Profile {
        // SAFETY: the structure is valid.
        unsafe { Profile::read(&vk::DeviceCreateInfo::default().enabled_features(&core)) }
    }

    #[test]
    fn the_core_features_that_state_needs_are_told_from_those_of_code() {
        let none = vk::PhysicalDeviceFeatures::default();
        let state = (none.independent_blend(true).dual_src_blend(true).logic_op(true).depth_clamp(true))
            .depth_bias_clamp(true)
            .fill_mode_non_solid(true)
            .depth_bounds(true)
            .wide_lines(true)
            .alpha_to_one(true)
            .multi_viewport(true);
        assert_eq!(with_core(state).features[&CORE], CORE_STATE_BITS);
        let (plain, wide) = (with_core(none), with_core(none.shader_int64(true)));
        assert!(plain.covers_state_of(&wide) && !plain.covers_code_of(&wide) && wide.covers_code_of(&plain));
        assert!(!plain.covers_state_of(&with_core(none.logic_op(true))));
    }

    #[test]
    fn features_of_vulkan_1_4_read_as_those_of_their_extensions() {
        let mut of14 = Features { s_type: 55, p_next: std::ptr::null(), values: [0; 64] };
        // `shaderFloatControls2`, `bresenhamLines`, `vertexAttributeInstanceRateZeroDivisor` and `pushDescriptor`.
        [3, 6, 12, 20].into_iter().for_each(|at| of14.values[at] = vk::TRUE);
        let mut floats = vk::PhysicalDeviceShaderFloatControls2FeaturesKHR::default().shader_float_controls2(true);
        let mut lines = vk::PhysicalDeviceLineRasterizationFeaturesKHR::default().bresenham_lines(true);
        let mut divisors = vk::PhysicalDeviceVertexAttributeDivisorFeaturesKHR::default()
            .vertex_attribute_instance_rate_zero_divisor(true);
        let names = [
            c"VK_KHR_shader_float_controls2",
            c"VK_KHR_line_rasterization",
            c"VK_KHR_vertex_attribute_divisor",
            c"VK_KHR_push_descriptor",
        ]
        .map(CStr::as_ptr);
        let older = vk::DeviceCreateInfo::default().enabled_extension_names(&names);
        let older = older.push_next(&mut floats).push_next(&mut lines).push_next(&mut divisors);
        let newer = vk::DeviceCreateInfo { p_next: (&raw const of14).cast(), ..Default::default() };
        // SAFETY: both chains are valid.
        unsafe { assert_eq!(Profile::read(&newer), Profile::read(&older)) };
    }

    #[test]
    fn a_chain_that_is_made_from_a_profile_reads_back_the_same() {
        let mut of12 = vk::PhysicalDeviceVulkan12Features::default().subgroup_broadcast_dynamic_id(true);
        let mut clip = vk::PhysicalDeviceDepthClipEnableFeaturesEXT::default().depth_clip_enable(true);
        let mut unknown = vk::PhysicalDevicePrivateDataFeatures::default().private_data(true);
        let info = vk::DeviceCreateInfo::default().push_next(&mut of12).push_next(&mut unknown).push_next(&mut clip);
        // SAFETY: both chains are valid.
        let (first, second) = unsafe {
            let first = Profile::read(&info);
            let second =
                first.with_chain(|p_next| Profile::read(&vk::DeviceCreateInfo { p_next, ..Default::default() }));
            (first, second)
        };
        assert_eq!(first.features.values().collect::<Vec<_>>(), [&(1 << 46), &1]);
        assert_eq!(first, second);
    }
}
