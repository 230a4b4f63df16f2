//! A guest image or target as plain data: what to make on the device for it, and where its texels lie in guest memory.

use std::ops::Range;

use ash::vk;
use hotshade_plugin_api::compile::{ImageFormat, ImageShape};
use hotshade_plugin_api::ir::Dimension;

use super::format::{self, HostFormat};
use crate::runtime;

/// Descriptors and targets with equal surfaces share one image on the device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Surface {
    pub format: vk::Format,
    pub kind: vk::ImageType,
    pub is_storage: bool,
    /// The width, the height, and the depth or the layers.
    pub size: [u32; 3],
    /// The side of a block in texels, and its size in bytes.
    pub block: (u32, u32),
    /// For each level, the guest address of its first slice, and the bytes from one row to the next.
    pub levels: Vec<(u64, u64)>,
    /// Bytes from one slice to the next, or zero if there is only one.
    pub slice_bytes: u64,
}

/// One way to see a [`Surface`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub kind: vk::ImageViewType,
    pub format: vk::Format,
    pub mapping: [vk::ComponentSwizzle; 4],
    pub first_level: u32,
    pub levels: u32,
    pub layers: u32,
    /// In 256ths of a level. Zero for no bound.
    pub least_level: u32,
}

/// The rows of one slice of one level.
pub struct Rows {
    pub address: u64,
    pub pitch: u64,
    /// How many there are, and the bytes of each without its padding.
    pub count: u64,
    pub bytes: u64,
    pub level: u32,
    pub slice: u32,
    pub size: [u32; 2],
}

impl Surface {
    /// A colour or a depth target, with its one view.
    pub fn target(address: u64, format: vk::Format, texel_bytes: u32, [width, height]: [u32; 2]) -> (Self, View) {
        let levels = vec![(address, u64::from(width * texel_bytes))];
        let (kind, size, block) = (vk::ImageType::TYPE_2D, [width, height, 1], (1, texel_bytes));
        let (view, mapping) = (vk::ImageViewType::TYPE_2D, Default::default());
        (
            Self { format, kind, is_storage: false, size, block, levels, slice_bytes: 0 },
            View { kind: view, format, mapping, first_level: 0, levels: 1, layers: 1, least_level: 0 },
        )
    }

    /// A bound image, with its first view. On failure it says what is not supported.
    pub fn image(image: &runtime::Image) -> Result<(Self, View), String> {
        let (descriptor, shape, number) = (image.descriptor, image.shape, image.descriptor.format_number());
        if descriptor.tiling() != 0 || shape.dimension.has_samples() {
            return Err("it is tiled or multisampled, and only the linear layout can be run".into());
        }
        let no_format = |way: &str| format!("Vulkan has no format to {way} the gfx10 format {number}");
        let (guest, host) = ImageFormat::new(number).zip(HostFormat::new(number)).ok_or_else(|| no_format("hold"))?;
        let is_storage = shape.has(ImageShape::STORAGE);
        let (format, view_format, mapping) = if is_storage {
            let stored = HostFormat::for_storage(shape.format.into()).ok_or_else(|| no_format("store to"))?;
            (format::of_size(guest.block().1), stored, Default::default())
        } else if image.is_compared {
            let depth = host.as_depth().ok_or_else(|| no_format("compare"))?;
            (depth, depth, Default::default())
        } else {
            (host.raw, host.raw, host.mapping(descriptor))
        };

        let ([width, height, slices], first_slice) = (descriptor.size(), descriptor.first_slice());
        let slices =
            slices.checked_sub(first_slice).filter(|it| *it > 0).ok_or("its first slice lies past its last")?;
        let longest = width.max(height).max(if shape.dimension == Dimension::D3 { slices } else { 1 });
        let stored = (0..=longest.ilog2()).map_while(|level| descriptor.linear_level(level));
        let slice_bytes = stored.clone().next().map_or(0, |level| level.slice_bytes);
        let levels: Vec<_> =
            stored.map(|it| (it.address + u64::from(first_slice) * slice_bytes, it.row_bytes)).collect();
        // A guest may name levels that are smaller than a texel.
        let last = (*descriptor.levels().end()).min(levels.len() as u32 - 1);
        let first_level = (*descriptor.levels().start()).min(last);

        use vk::{ImageType as Kind, ImageViewType as Seen};
        let (kind, seen, layers) = match shape.dimension {
            Dimension::D1 => (Kind::TYPE_1D, Seen::TYPE_1D, 1),
            Dimension::D1_ARRAY => (Kind::TYPE_1D, Seen::TYPE_1D_ARRAY, slices),
            Dimension::D2 => (Kind::TYPE_2D, Seen::TYPE_2D, 1),
            Dimension::D3 => (Kind::TYPE_3D, Seen::TYPE_3D, 1),
            Dimension::CUBE if width != height || slices < 6 => {
                return Err("it is a cube without six square faces".into());
            }
            Dimension::CUBE if shape.has(ImageShape::CUBES) => (Kind::TYPE_2D, Seen::CUBE_ARRAY, slices / 6 * 6),
            Dimension::CUBE => (Kind::TYPE_2D, Seen::CUBE, 6),
            _ => (Kind::TYPE_2D, Seen::TYPE_2D_ARRAY, slices),
        };
        let least_level = ((descriptor.least_level() * 256.0) as u32).min(256 * last);
        let view = View {
            kind: seen,
            format: view_format,
            mapping,
            first_level,
            levels: if is_storage { 1 } else { last - first_level + 1 },
            layers,
            least_level: if least_level > 256 * first_level && !is_storage { least_level } else { 0 },
        };
        let (size, slice_bytes) = ([width, height, slices], if slices > 1 { slice_bytes } else { 0 });
        Ok((Self { format, kind, is_storage, size, block: guest.block(), levels, slice_bytes }, view))
    }

    /// The guest memory from its first texel to its last.
    pub fn range(&self) -> Range<u64> {
        let last_slices = (0..self.levels.len() as u32).map(|level| self.rows(level, self.slices(level) - 1));
        let end = last_slices.map(|rows| rows.address + (rows.count - 1) * rows.pitch + rows.bytes).max();
        self.levels.iter().map(|(address, _)| *address).min().unwrap_or(0)..end.unwrap_or(0)
    }

    /// Every slice of every level.
    pub fn all_rows(&self) -> impl Iterator<Item = Rows> {
        (0..self.levels.len() as u32)
            .flat_map(|level| (0..self.slices(level)).map(move |slice| (level, slice)))
            .map(|(level, slice)| self.rows(level, slice))
    }

    fn slices(&self, level: u32) -> u32 {
        if self.kind == vk::ImageType::TYPE_3D { (self.size[2] >> level).max(1) } else { self.size[2] }
    }

    fn rows(&self, level: u32, slice: u32) -> Rows {
        let ((address, pitch), (side, block_bytes)) = (self.levels[level as usize], self.block);
        let size = [self.size[0], self.size[1]].map(|texels| (texels >> level).max(1));
        let [across, count] = size.map(|texels| u64::from(texels.div_ceil(side)));
        let address = address + u64::from(slice) * self.slice_bytes;
        Rows { address, pitch, count, bytes: across * u64::from(block_bytes), level, slice, size }
    }
}
