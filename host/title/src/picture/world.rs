//! What is drawn, in terms that suit both the guest's hardware and Vulkan. Things name each other by position.

use ash::vk;

use super::Pipeline;

/// Everything that some frames use.
#[derive(Default)]
pub struct World {
    /// As they are before the first frame.
    pub resources: Vec<Resource>,
    /// The draws that frames choose from.
    pub draws: Vec<Draw>,
}

/// Memory that draws use.
pub enum Resource {
    /// Uniforms, storage, vertices or 16-bit indices.
    Buffer(Vec<u8>),
    /// A buffer with a format.
    Texels(Format, Vec<u8>),
    /// A texture or a target.
    Image(Image),
}

/// An image, with the sampler that reads it.
pub struct Image {
    /// What a texel holds.
    pub format: Format,
    /// What its slices are.
    pub shape: Shape,
    /// The width, the height and the slices. The rows of a target must fill multiples of 256 bytes.
    pub size: [u32; 3],
    /// The unpadded texels of each level, from the largest. A target has one level, and nothing here.
    pub levels: Vec<Vec<u8>>,
    /// How it is read.
    pub sampler: Sampler,
}

/// The kind of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One slice.
    Flat,
    /// Six faces.
    Cube,
    /// Three dimensions, and one level.
    Volume,
}

/// How an image is read. All but `Nearest` filter within and between levels, and all but `Repeat` clamp to the edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampler {
    /// For textures that tile.
    Repeat,
    /// For others.
    Clamp,
    /// One texel.
    Nearest,
    /// Gives the share of the texels that the reference is not above.
    Shadow,
}

/// A texel's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// Its name in a job, where a colour target can have it.
    pub name: &'static str,
    pub(super) vulkan: vk::Format,
    /// Its number among the gfx10 formats.
    pub(super) guest: u32,
    pub(super) channels: u32,
    /// The size of a texel.
    pub bytes: u32,
}

impl Format {
    /// Two unsigned norms.
    pub const RG8: Self = Self::new("rg8", vk::Format::R8G8_UNORM, 14, 2, 2);
    /// Four of them.
    pub const RGBA8: Self = Self::new("rgba8", vk::Format::R8G8B8A8_UNORM, 56, 4, 4);
    /// The same, with the sRGB curve.
    pub const SRGBA8: Self = Self::new("srgba8", vk::Format::R8G8B8A8_SRGB, 130, 4, 4);
    /// Three small unsigned floats.
    pub const RG11B10F: Self = Self::new("rg11b10f", vk::Format::B10G11R11_UFLOAT_PACK32, 36, 3, 4);
    /// Two half floats.
    pub const RG16F: Self = Self::new("rg16f", vk::Format::R16G16_SFLOAT, 29, 2, 4);
    /// Four of them.
    pub const RGBA16F: Self = Self::new("rgba16f", vk::Format::R16G16B16A16_SFLOAT, 71, 4, 8);
    /// One float.
    pub const R32F: Self = Self::new("r32f", vk::Format::R32_SFLOAT, 22, 1, 4);
    /// Four of them.
    pub const RGBA32F: Self = Self::new("rgba32f", vk::Format::R32G32B32A32_SFLOAT, 77, 4, 16);
    /// One float that is a depth.
    pub const DEPTH: Self = Self::new("depth", vk::Format::D32_SFLOAT, 22, 1, 4);

    const fn new(name: &'static str, vulkan: vk::Format, guest: u32, channels: u32, bytes: u32) -> Self {
        Self { name, vulkan, guest, channels, bytes }
    }
}

/// A list of triangles with all that it binds.
#[derive(Clone)]
pub struct Draw {
    /// What it is drawn with.
    pub pipeline: &'static Pipeline,
    /// The resource for each of the pipeline's bindings.
    pub bound: Vec<usize>,
    /// The first push constants. The rest are 0.
    pub push: Vec<u32>,
    /// The buffers of the vertices and of the indices. Without them it is one triangle.
    pub mesh: Option<[usize; 2]>,
    /// How often it is drawn.
    pub instances: u32,
    /// Its colour targets.
    pub targets: Vec<usize>,
    /// A pixel passes if its depth is less than this image's, and then writes it.
    pub depth: Option<usize>,
}

/// One submission. Its parts happen in this order.
#[derive(Default)]
pub struct Frame {
    /// New contents for buffers.
    pub updates: Vec<(usize, Vec<u8>)>,
    /// Depth images that are set to 1.
    pub clears: Vec<usize>,
    /// Some of the world's draws.
    pub draws: Vec<usize>,
}

impl World {
    /// Gives the resource's position.
    pub fn add(&mut self, resource: Resource) -> usize {
        self.resources.push(resource);
        self.resources.len() - 1
    }

    /// Adds a target that can be sampled as well.
    pub fn add_target(&mut self, format: Format, [width, height]: [u32; 2], sampler: Sampler) -> usize {
        assert!((width * format.bytes).is_multiple_of(256), "the hardware pads the rows that it samples");
        self.add(Resource::Image(Image {
            format,
            shape: Shape::Flat,
            size: [width, height, 1],
            levels: vec![],
            sampler,
        }))
    }

    /// # Panics
    /// If the resource is no image.
    pub fn image(&self, resource: usize) -> &Image {
        let Resource::Image(image) = &self.resources[resource] else { panic!("resource {resource} is no image") };
        image
    }

    /// The width and the height of a draw's targets.
    pub fn viewport(&self, draw: &Draw) -> [u32; 2] {
        let first = draw.targets.first().or(draw.depth.as_ref()).expect("a draw has a target");
        let [width, height, _] = self.image(*first).size;
        [width, height]
    }

    /// How many vertices an instance of a draw has.
    pub fn vertices(&self, draw: &Draw) -> u32 {
        draw.mesh.map_or(3, |[_, indices]| self.resources[indices].size() as u32 / 2)
    }
}

impl Resource {
    /// The bytes of a buffer, or of an image's first level.
    pub fn size(&self) -> usize {
        match self {
            Self::Buffer(bytes) | Self::Texels(_, bytes) => bytes.len(),
            Self::Image(image) => (image.size.iter().product::<u32>() * image.format.bytes) as usize,
        }
    }
}

impl Image {
    pub(super) fn level_count(&self) -> u32 {
        self.levels.len().max(1) as u32
    }

    pub(super) fn level_size(&self, level: u32) -> [u32; 2] {
        [self.size[0], self.size[1]].map(|side| (side >> level).max(1))
    }
}
