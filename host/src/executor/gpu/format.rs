//! The Vulkan format that holds the same bits as each of the guest's.

use ash::vk::{self, ComponentSwizzle as Swizzle, Format};
use hotshade_plugin_api::compile::{BufferFormat, ImageDescriptor, ImageFormat, NumberKind};

const IN_ORDER: [Swizzle; 4] = [Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::A];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostFormat {
    pub raw: Format,
    /// The channel that holds each of the guest's components, from the lowest bits up.
    order: [Swizzle; 4],
    components: usize,
}

impl HostFormat {
    /// For a gfx10 format's number.
    pub fn new(number: u32) -> Option<Self> {
        let after = |first: Format, steps: i32| Format::from_raw(first.as_raw() + steps);
        let (raw, components) = match ImageFormat::new(number)? {
            ImageFormat::Plain(format) => return Self::plain(format),
            ImageFormat::Srgb(format) => (after(Self::plain(format)?.raw, 6), format.widths.len()),
            ImageFormat::SharedExponent => (Format::E5B9G9R9_UFLOAT_PACK32, 3),
            ImageFormat::Compressed { family, is_second } => {
                let steps = 2 * i32::from(family - 1) + i32::from(is_second);
                (after(Format::BC1_RGBA_UNORM_BLOCK, steps), [4, 4, 4, 1, 2, 3, 4][usize::from(family - 1)])
            }
            _ => return None,
        };
        Some(Self { raw, order: IN_ORDER, components })
    }

    /// Vulkan numbers the kinds of one layout in the guest's order.
    fn plain(BufferFormat { widths, kind }: BufferFormat) -> Option<Self> {
        use NumberKind::{Float, Sint, Snorm, Sscaled, Uint, Unorm, Uscaled};
        use Swizzle as S;
        let step = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float].iter().position(|it| *it == kind)? as i32;
        let (first, step, order) = match widths {
            [8] => (Format::R8_UNORM, step, IN_ORDER),
            [8, 8] => (Format::R8G8_UNORM, step, IN_ORDER),
            [8, 8, 8, 8] => (Format::R8G8B8A8_UNORM, step, IN_ORDER),
            [16] => (Format::R16_UNORM, step, IN_ORDER),
            [16, 16] => (Format::R16G16_UNORM, step, IN_ORDER),
            [16, 16, 16, 16] => (Format::R16G16B16A16_UNORM, step, IN_ORDER),
            [32, ..] => (Format::R32_UINT, 3 * (widths.len() as i32 - 1) + step - 4, IN_ORDER),
            [10, 10, 10, 2] => (Format::A2B10G10R10_UNORM_PACK32, step, IN_ORDER),
            [11, 11, 10] if kind == Float => (Format::B10G11R11_UFLOAT_PACK32, 0, IN_ORDER),
            [5, 6, 5] => (Format::R5G6B5_UNORM_PACK16, 0, [S::B, S::G, S::R, S::A]),
            [5, 5, 5, 1] => (Format::A1R5G5B5_UNORM_PACK16, 0, [S::B, S::G, S::R, S::A]),
            [1, 5, 5, 5] => (Format::R5G5B5A1_UNORM_PACK16, 0, [S::A, S::B, S::G, S::R]),
            [4, 4, 4, 4] => (Format::B4G4R4A4_UNORM_PACK16, 0, [S::A, S::R, S::G, S::B]),
            [4, 4] => (Format::R4G4_UNORM_PACK8, 0, [S::G, S::R, S::B, S::A]),
            _ => return None,
        };
        Some(Self { raw: Format::from_raw(first.as_raw() + step), order, components: widths.len() })
    }

    /// The format to store to, which has no sRGB curve and no component mapping.
    pub fn for_storage(number: u32) -> Option<Format> {
        let (ImageFormat::Plain(format) | ImageFormat::Srgb(format)) = ImageFormat::new(number)? else { return None };
        Self::plain(format).filter(|it| it.order == IN_ORDER).map(|it| it.raw)
    }

    /// The depth format with the same bits, which a comparison needs.
    pub fn as_depth(self) -> Option<Format> {
        match self.raw {
            Format::R16_UNORM => Some(Format::D16_UNORM),
            Format::R32_SFLOAT => Some(Format::D32_SFLOAT),
            _ => None,
        }
    }

    /// A descriptor's selectors. It says identity wherever it can, since only then does Vulkan define every border.
    pub fn mapping(self, descriptor: ImageDescriptor) -> [Swizzle; 4] {
        std::array::from_fn(|component| {
            let swizzle = match descriptor.selector(component as u32) {
                1 => Swizzle::ONE,
                stored @ 4.. => self.order[stored as usize - 4],
                _ => Swizzle::ZERO,
            };
            let missing = if component == 3 { Swizzle::ONE } else { Swizzle::ZERO };
            let is_identity = swizzle == IN_ORDER[component] || component >= self.components && swizzle == missing;
            if is_identity { Swizzle::IDENTITY } else { swizzle }
        })
    }
}

/// The format of unsigned integers with texels of this size. A storage image has it, and its views have any like it.
pub fn of_size(bytes: u32) -> Format {
    match bytes {
        1 => Format::R8_UINT,
        2 => Format::R16_UINT,
        4 => Format::R32_UINT,
        8 => Format::R32G32_UINT,
        12 => Format::R32G32B32_UINT,
        _ => Format::R32G32B32A32_UINT,
    }
}

pub fn aspect(format: Format) -> vk::ImageAspectFlags {
    let is_depth = matches!(format, Format::D16_UNORM | Format::D32_SFLOAT);
    if is_depth { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guests_numbers_give_the_formats_of_their_names() {
        for (number, expected) in [
            (1, Format::R8_UNORM),
            (13, Format::R16_SFLOAT),
            (19, Format::R8G8_SINT),
            (20, Format::R32_UINT),
            (24, Format::R16G16_SNORM),
            (36, Format::B10G11R11_UFLOAT_PACK32),
            (54, Format::A2B10G10R10_UINT_PACK32),
            (64, Format::R32G32_SFLOAT),
            (69, Format::R16G16B16A16_UINT),
            (74, Format::R32G32B32_SFLOAT),
            (76, Format::R32G32B32A32_SINT),
            (128, Format::R8_SRGB),
            (130, Format::R8G8B8A8_SRGB),
            (170, Format::BC1_RGBA_SRGB_BLOCK),
            (176, Format::BC4_SNORM_BLOCK),
            (179, Format::BC6H_UFLOAT_BLOCK),
            (182, Format::BC7_SRGB_BLOCK),
        ] {
            assert_eq!(HostFormat::new(number).map(|it| it.raw), Some(expected), "{number}");
        }
        assert_eq!([0, 30, 44, 156].map(HostFormat::new), [None; 4]);
        assert_eq!([130, 133].map(HostFormat::for_storage), [Some(Format::R8G8B8A8_UNORM), None]);
    }
}
