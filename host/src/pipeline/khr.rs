//! `VK_KHR_pipeline_binary`, which `ash` 0.38 lacks. Names follow the C header's, so that a test can compare the two.

use std::ffi::{CStr, c_void};

use ash::vk::{self, StructureType};

pub const NAME: &CStr = c"VK_KHR_pipeline_binary";
/// The first version of Vulkan's headers, and so of its layers, that knows the extension.
pub const HEADER_VERSION: u32 = vk::make_api_version(0, 1, 3, 294);

pub const MAX_PIPELINE_BINARY_KEY_SIZE: usize = 32;
pub const PIPELINE_CREATE_2_CAPTURE_DATA_BIT: u64 = 0x8000_0000;

pub type PipelineBinary = u64;

pub type CreatePipelineBinaries = unsafe extern "system" fn(
    vk::Device,
    *const PipelineBinaryCreateInfo,
    *const c_void,
    *mut PipelineBinaryHandlesInfo,
) -> vk::Result;
pub type DestroyPipelineBinary = unsafe extern "system" fn(vk::Device, PipelineBinary, *const c_void);
pub type GetPipelineKey =
    unsafe extern "system" fn(vk::Device, *const PipelineCreateInfo, *mut PipelineBinaryKey) -> vk::Result;
pub type GetPipelineBinaryData = unsafe extern "system" fn(
    vk::Device,
    *const PipelineBinaryDataInfo,
    *mut PipelineBinaryKey,
    *mut usize,
    *mut c_void,
) -> vk::Result;
pub type ReleaseCapturedPipelineData =
    unsafe extern "system" fn(vk::Device, *const ReleaseCapturedPipelineDataInfo, *const c_void) -> vk::Result;

/// Declares structures. One with a number begins with that `sType` and a `pNext`, which its `new` fills in.
macro_rules! structures {
    ($($name:ident $(= $number:literal)? { $($field:ident: $type:ty),* })*) => {
        $(structures!(@one $name $($number)? { $($field: $type),* });)*

        /// Each structure's name, number and size, and each field's name, offset and size.
        #[cfg(test)]
        const LAYOUTS: &[(&str, &[i32], usize, &[(&str, usize, usize)])] = &[$((
            stringify!($name),
            &[$($number)?],
            size_of::<$name>(),
            &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>())),*],
        )),*];
    };
    (@one $name:ident { $($field:ident: $type:ty),* }) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name { $(pub $field: $type),* }
    };
    (@one $name:ident $number:literal { $($field:ident: $type:ty),* }) => {
        structures!(@one $name { s_type: StructureType, p_next: *const c_void $(, $field: $type)* });

        impl $name {
            pub const TYPE: StructureType = StructureType::from_raw($number);

            pub const fn new($($field: $type),*) -> Self {
                Self { s_type: Self::TYPE, p_next: std::ptr::null(), $($field),* }
            }
        }
    };
}

structures! {
    PhysicalDevicePipelineBinaryFeatures = 1000483000 { pipeline_binaries: vk::Bool32 }
    PipelineBinaryCreateInfo = 1000483001 {
        p_keys_and_data_info: *const PipelineBinaryKeysAndData,
        pipeline: vk::Pipeline,
        p_pipeline_create_info: *const PipelineCreateInfo
    }
    PipelineBinaryInfo = 1000483002 { binary_count: u32, p_pipeline_binaries: *const PipelineBinary }
    PipelineBinaryKey = 1000483003 { key_size: u32, key: [u8; MAX_PIPELINE_BINARY_KEY_SIZE] }
    ReleaseCapturedPipelineDataInfo = 1000483005 { pipeline: vk::Pipeline }
    PipelineBinaryDataInfo = 1000483006 { pipeline_binary: PipelineBinary }
    PipelineCreateInfo = 1000483007 {}
    PipelineBinaryHandlesInfo = 1000483009 { pipeline_binary_count: u32, p_pipeline_binaries: *mut PipelineBinary }
    PipelineBinaryData { data_size: usize, p_data: *const c_void }
    PipelineBinaryKeysAndData {
        binary_count: u32,
        p_pipeline_binary_keys: *const PipelineBinaryKey,
        p_pipeline_binary_data: *const PipelineBinaryData
    }
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use std::fmt::Write;
    use std::path::Path;
    use std::process::Command;

    use super::*;

    fn camel_case(name: &str) -> String {
        let capitalise = |word: &str| word[..1].to_uppercase() + &word[1..];
        name.split('_').enumerate().map(|(at, word)| if at == 0 { word.into() } else { capitalise(word) }).collect()
    }

    fn upper_case(name: &str) -> String {
        name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_uppercase())).collect()
    }

    /// `khr_layout.cpp` compiles only against a header that agrees with it. Most systems' headers are too old, so it is
    /// compiled where `VULKAN_SDK` names newer ones, and compared with our declarations everywhere.
    #[test]
    fn the_declarations_are_those_of_the_c_header() {
        let mut claims = format!("IS(VK_MAX_PIPELINE_BINARY_KEY_SIZE_KHR, {MAX_PIPELINE_BINARY_KEY_SIZE});\n");
        writeln!(claims, "IS(sizeof(VkPipelineBinaryKHR), {});", size_of::<PipelineBinary>()).unwrap();
        writeln!(claims, "IS(VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR, {PIPELINE_CREATE_2_CAPTURE_DATA_BIT});")
            .unwrap();
        for (name, number, size, fields) in LAYOUTS {
            writeln!(claims, "IS(sizeof(Vk{name}KHR), {size});").unwrap();
            for number in *number {
                writeln!(claims, "IS(VK_STRUCTURE_TYPE{}_KHR, {number});", upper_case(name)).unwrap();
            }
            for (field, offset, size) in *fields {
                writeln!(claims, "FIELD(Vk{name}KHR, {}, {offset}, {size});", camel_case(field)).unwrap();
            }
        }
        assert!(include_str!("khr_layout.cpp").replace('\r', "").ends_with(&claims), "our declarations say:\n{claims}");

        if let Some(sdk) = std::env::var_os("VULKAN_SDK") {
            let file = concat!(env!("CARGO_MANIFEST_DIR"), "/src/pipeline/khr_layout.cpp");
            let include = Path::new(&sdk).join("include");
            assert!(Command::new("c++").args(["-fsyntax-only", file, "-I"]).arg(include).status().unwrap().success());
        }
    }
}
