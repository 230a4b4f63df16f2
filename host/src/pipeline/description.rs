//! All that shapes a pipeline besides its code, as plain data that can be hashed and stored.
//!
//! Enumerations and flags are Vulkan's own numbers, so that no binding's types are part of our API. Start each
//! structure from its `default()`, since fields may be added. Leave dynamic state at its default, or it splits keys.

use serde::{Deserialize, Serialize};

use crate::rest::Rest;

/// A pipeline's layout and state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// `VkPipelineCreateFlags`, but for those of derivatives, libraries and early returns.
    pub flags: u32,
    /// The descriptor sets, by number. A binding that one of our modules needs and that is not here is added.
    pub sets: Vec<SetLayout>,
    /// A stage of ours that has no range here gets that of its [`Layout`](crate::runtime::Layout).
    pub push_constants: Vec<PushRange>,
    /// `None` for a compute pipeline.
    pub graphics: Option<Graphics>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _rest: Rest,
}

/// A descriptor set layout, without immutable samplers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SetLayout {
    /// `VkDescriptorSetLayoutCreateFlags`.
    pub flags: u32,
    /// In any order.
    pub bindings: Vec<SetBinding>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _rest: Rest,
}

/// A binding of a set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SetBinding {
    /// Its number.
    pub binding: u32,
    /// A `VkDescriptorType`.
    pub descriptor_type: i32,
    /// How many descriptors it has.
    pub count: u32,
    /// `VkShaderStageFlags`.
    pub stages: u32,
    /// `VkDescriptorBindingFlags`.
    pub flags: u32,
    #[doc(hidden)]
    #[serde(skip)]
    pub _rest: Rest,
}

/// A range of push constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PushRange {
    /// `VkShaderStageFlags`.
    pub stages: u32,
    /// Its first byte.
    pub offset: u32,
    /// Its bytes.
    pub size: u32,
}

/// How a module of the emulator's own runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    /// One `VkShaderStageFlagBits`. The default is compute.
    pub stage: u32,
    /// The entry point. The default is `main`.
    pub entry: String,
    /// `VkPipelineShaderStageCreateFlags`.
    pub flags: u32,
    /// The subgroup size to require, or 0.
    pub subgroup_size: u32,
    /// Specialisation constants: each one's id, and its bytes.
    pub constants: Vec<(u32, Vec<u8>)>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _rest: Rest,
}

impl Default for Stage {
    fn default() -> Self {
        let stage = ash::vk::ShaderStageFlags::COMPUTE.as_raw();
        Self { stage, entry: "main".into(), flags: 0, subgroup_size: 0, constants: Vec::new(), _rest: Rest }
    }
}

/// The fixed-function state. The default draws filled triangles, with one sample and no test, to nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Graphics {
    /// The vertex buffers.
    pub vertex_bindings: Vec<VertexBinding>,
    /// What is read from them.
    pub vertex_attributes: Vec<VertexAttribute>,
    /// A `VkPrimitiveTopology`.
    pub topology: i32,
    /// Whether the greatest index restarts a strip.
    pub primitive_restart: bool,
    /// The control points of a patch, or 0 with no tessellation.
    pub patch_points: u32,
    /// How many viewports and scissors there are, or 0 if that is dynamic. Their values are always dynamic.
    pub viewports: u32,
    /// How primitives become fragments.
    pub raster: Raster,
    /// How they are sampled.
    pub multisample: Multisample,
    /// The depth and stencil attachment and its tests.
    pub depth_stencil: DepthStencil,
    /// The colour attachments, by location.
    pub colors: Vec<ColorAttachment>,
    /// A `VkLogicOp`, in place of blending.
    pub logic_op: Option<i32>,
    /// Red, green, blue and alpha.
    pub blend_constants: [f32; 4],
    /// Each a `VkDynamicState`, in any order.
    pub dynamic_states: Vec<i32>,
    /// The views of multiview rendering, or 0.
    pub view_mask: u32,
    /// In place of dynamic rendering, a render pass of one subpass and no dependency, whose attachments are the colours
    /// that have a format and then the depth.
    pub uses_render_pass: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _rest: Rest,
}

impl Default for Graphics {
    fn default() -> Self {
        Self {
            vertex_bindings: Vec::new(),
            vertex_attributes: Vec::new(),
            topology: ash::vk::PrimitiveTopology::TRIANGLE_LIST.as_raw(),
            primitive_restart: false,
            patch_points: 0,
            viewports: 1,
            raster: Raster::default(),
            multisample: Multisample::default(),
            depth_stencil: DepthStencil::default(),
            colors: Vec::new(),
            logic_op: None,
            blend_constants: [0.0; 4],
            dynamic_states: Vec::new(),
            view_mask: 0,
            uses_render_pass: false,
            _rest: Rest,
        }
    }
}

/// A vertex buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VertexBinding {
    /// Its number.
    pub binding: u32,
    /// The bytes from one element to the next.
    pub stride: u32,
    /// How many instances share an element, or `None` if each vertex has its own.
    pub instance_divisor: Option<u32>,
}

/// An input of the vertex stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VertexAttribute {
    /// Its location.
    pub location: u32,
    /// Its buffer.
    pub binding: u32,
    /// A `VkFormat`.
    pub format: i32,
    /// Its first byte within an element.
    pub offset: u32,
}

/// Rasterisation. What an extension adds is passed on only where it is not the default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Raster {
    /// Whether depth is clamped.
    pub depth_clamp: bool,
    /// Whether it is clipped, if that is not the opposite of `depth_clamp`.
    pub depth_clip: Option<bool>,
    /// Whether clip space depth runs from -1.
    pub negative_one_to_one: bool,
    /// Whether primitives are dropped before they are rasterised.
    pub discard: bool,
    /// A `VkPolygonMode`.
    pub polygon_mode: i32,
    /// `VkCullModeFlags`.
    pub cull_mode: u32,
    /// A `VkFrontFace`.
    pub front_face: i32,
    /// The constant factor, the clamp and the slope factor.
    pub depth_bias: Option<[f32; 3]>,
    /// The default is 1.
    pub line_width: f32,
    /// A `VkLineRasterizationMode`.
    pub line_mode: i32,
    /// The factor and the pattern.
    pub line_stipple: Option<(u32, u16)>,
    /// Whether the last vertex provokes.
    pub last_vertex_provokes: bool,
    /// A `VkConservativeRasterizationModeEXT`.
    pub conservative_mode: i32,
    #[doc(hidden)]
    #[serde(skip)]
    pub _rest: Rest,
}

impl Default for Raster {
    fn default() -> Self {
        Self {
            depth_clamp: false,
            depth_clip: None,
            negative_one_to_one: false,
            discard: false,
            polygon_mode: 0,
            cull_mode: 0,
            front_face: 0,
            depth_bias: None,
            line_width: 1.0,
            line_mode: 0,
            line_stipple: None,
            last_vertex_provokes: false,
            conservative_mode: 0,
            _rest: Rest,
        }
    }
}

/// Multisampling.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Multisample {
    /// The samples of a pixel. The default is 1.
    pub samples: u32,
    /// The least share of them that is shaded, with sample shading.
    pub min_shading: Option<f32>,
    /// A bit for each sample that may be covered. The default has all.
    pub mask: u64,
    /// Whether alpha decides coverage.
    pub alpha_to_coverage: bool,
    /// Whether alpha is then replaced by one.
    pub alpha_to_one: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _rest: Rest,
}

impl Default for Multisample {
    fn default() -> Self {
        Self {
            samples: 1,
            min_shading: None,
            mask: u64::MAX,
            alpha_to_coverage: false,
            alpha_to_one: false,
            _rest: Rest,
        }
    }
}

/// The depth and stencil attachment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DepthStencil {
    /// A `VkFormat`, or 0 for none.
    pub depth_format: i32,
    /// Likewise. If there are both, they are the same.
    pub stencil_format: i32,
    /// A `VkCompareOp`, if depth is tested.
    pub depth_test: Option<i32>,
    /// Whether it is written.
    pub depth_write: bool,
    /// The least and the greatest stored depth that passes.
    pub depth_bounds: Option<[f32; 2]>,
    /// The front's and the back's, if stencil is tested.
    pub stencil_test: Option<[StencilFace; 2]>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _rest: Rest,
}

/// The stencil test of one face.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StencilFace {
    /// A `VkStencilOp`.
    pub fail_op: i32,
    /// A `VkStencilOp`.
    pub pass_op: i32,
    /// A `VkStencilOp`.
    pub depth_fail_op: i32,
    /// A `VkCompareOp`.
    pub compare_op: i32,
    /// The bits that are compared.
    pub compare_mask: u32,
    /// The bits that are written.
    pub write_mask: u32,
    /// What they are compared with.
    pub reference: u32,
}

/// A colour attachment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColorAttachment {
    /// A `VkFormat`, or 0 for a location that is unused.
    pub format: i32,
    /// `VkColorComponentFlags`.
    pub write_mask: u32,
    /// For colour and for alpha, if it blends.
    pub blend: Option<[Blend; 2]>,
    #[doc(hidden)]
    #[serde(skip)]
    pub _rest: Rest,
}

/// A blend equation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blend {
    /// A `VkBlendFactor`.
    pub source: i32,
    /// A `VkBlendFactor`.
    pub destination: i32,
    /// A `VkBlendOp`.
    pub op: i32,
}
