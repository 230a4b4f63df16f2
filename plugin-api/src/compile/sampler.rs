//! The guest's sampler descriptor (the gfx10 S#), and what a module is specialised on for a sampler.

use abi_stable::StableAbi;

/// A sampler descriptor's four words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SamplerDescriptor(pub [u32; 4]);

/// What lies beyond an image's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wrap {
    /// The image again.
    Repeat,
    /// The image again, mirrored each time.
    Mirror,
    /// The last texel.
    Clamp,
    /// Its mirror image below zero, and past that the last texel.
    MirrorOnce,
    /// The border colour.
    Border,
    /// Its mirror image below zero, and past that the border colour.
    MirrorOnceBorder,
}

impl SamplerDescriptor {
    /// What lies beyond the edge along an axis. The two modes that stop half way into the border count as reaching it.
    pub fn wrap(self, axis: usize) -> Wrap {
        use Wrap::{Border, Clamp, Mirror, MirrorOnce, MirrorOnceBorder, Repeat};
        [Repeat, Mirror, Clamp, MirrorOnce, Border, MirrorOnceBorder, Border, MirrorOnceBorder]
            [(self.0[0] >> (3 * axis) & 7) as usize]
    }

    /// The most samples that anisotropic filtering may take: 1 where it is off.
    pub fn anisotropy(self) -> u32 {
        if self.0[2] >> 20 & 0b1010 == 0 { 1 } else { 1 << (self.0[0] >> 9 & 7).min(4) }
    }

    /// The outcomes for which the reference passes, a bit each: less than the texel, equal, greater.
    pub fn comparison(self) -> u32 {
        self.0[0] >> 12 & 7
    }

    /// Whether coordinates count texels. The module sees to that, so the host's sampler never does.
    pub fn is_unnormalized(self) -> bool {
        self.0[0] >> 15 & 1 != 0
    }

    /// Whether a cube's filter stops at the edges of each face.
    pub fn has_seams(self) -> bool {
        self.0[0] >> 28 & 1 != 0
    }

    /// How a filter combines its texels: 0 mixes them, 1 takes the least and 2 the greatest.
    pub fn reduction(self) -> u32 {
        self.0[0] >> 29 & 3
    }

    /// The least and the greatest level.
    pub fn level_range(self) -> [f32; 2] {
        [0, 12].map(|first| (self.0[1] >> first & 0xFFF) as f32 / 256.0)
    }

    /// What is added to every level.
    pub fn bias(self) -> f32 {
        ((self.0[2] << 18).cast_signed() >> 18) as f32 / 256.0
    }

    /// Whether the filter is linear when the image is magnified, and when it is minified.
    pub fn is_linear(self) -> [bool; 2] {
        [20, 22].map(|bit| self.0[2] >> bit & 1 != 0)
    }

    /// `None` to use the first level alone; else whether two levels are mixed.
    pub fn mixes_levels(self) -> Option<bool> {
        [None, Some(false), Some(true), Some(false)][(self.0[2] >> 26 & 3) as usize]
    }

    /// The border colour: transparent black, black or white. `None` if it comes from the guest's table.
    pub fn border(self) -> Option<[f32; 4]> {
        [Some([0.0; 4]), Some([0.0, 0.0, 0.0, 1.0]), Some([1.0; 4]), None][(self.0[3] >> 30) as usize]
    }

    /// What a module is specialised on when the plan's sampler `group` is this one.
    #[inline]
    #[doc(hidden)]
    pub fn shape(self, group: u32) -> SamplerShape {
        SamplerShape { group, count: 1, flags: u32::from(self.is_unnormalized()) * SamplerShape::UNNORMALIZED }
    }
}

/// A run of samplers in their binding, and all that a module knows of them.
///
/// A sampler that the shader compares through must have comparison enabled, and no other may.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct SamplerShape {
    /// Which of the plan's samplers it serves, as [`ImageShape::group`](super::ImageShape::group).
    pub group: u32,
    /// How many samplers it has.
    pub count: u32,
    /// Zero, or [`UNNORMALIZED`](Self::UNNORMALIZED).
    pub flags: u32,
}

impl SamplerShape {
    /// The guest's coordinates count texels.
    pub const UNNORMALIZED: u32 = 1;
}
