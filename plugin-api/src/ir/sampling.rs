//! The immediates of the ops that address an image.

use crate::open_enum::open_enum;

open_enum! {
    /// An image's shape, by the guest's numbers.
    ///
    /// An instruction's says which coordinates it has. The descriptor's says what they mean, and those that it wants
    /// beyond the instruction's are zero.
    Dimension(u8) {
        /// x.
        D1 = 0 "1d",
        /// x and y.
        D2 = 1 "2d",
        /// x, y and z.
        D3 = 2 "3d",
        /// To sample: s and t from 1 to 2, then the face plus 8 times the cube. For a texel: x, y and the slice.
        CUBE = 3 "cube",
        /// x and the layer.
        D1_ARRAY = 4 "1d-array",
        /// x, y and the layer.
        D2_ARRAY = 5 "2d-array",
        /// x and y, with samples in place of levels.
        D2_SAMPLES = 6 "2d-samples",
        /// x, y and the layer, with samples in place of levels.
        D2_SAMPLES_ARRAY = 7 "2d-samples-array",
    }
}

impl Dimension {
    /// How many coordinates run across texels. Only those have gradients and offsets.
    pub fn axes(self) -> usize {
        match self {
            Self::D1 | Self::D1_ARRAY => 1,
            Self::D3 => 3,
            _ => 2,
        }
    }

    /// Whether one more coordinate picks a layer or a face.
    pub fn has_layers(self) -> bool {
        matches!(self, Self::CUBE | Self::D1_ARRAY | Self::D2_ARRAY | Self::D2_SAMPLES_ARRAY)
    }

    /// Whether a texel has several samples.
    pub fn has_samples(self) -> bool {
        matches!(self, Self::D2_SAMPLES | Self::D2_SAMPLES_ARRAY)
    }

    /// How many coordinates it has in all.
    pub fn coordinates(self) -> usize {
        self.axes() + usize::from(self.has_layers())
    }
}

/// What a sampling op does, and so which words its address has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    /// Which coordinates there are.
    pub dimension: Dimension,
    /// One word holds a texel offset for each axis: six signed bits at bits 0, 8 and 16.
    pub offset: bool,
    /// A float is added to the level. Only for [`Op::SAMPLE`](super::Op::SAMPLE).
    pub bias: bool,
    /// Each texel's first component is compared with a reference, as the sampler says, before it is filtered.
    pub compare: bool,
    /// In place of a level, [`Op::SAMPLE_AT`](super::Op::SAMPLE_AT) has each axis's gradient in x, then each one's in y.
    pub gradients: bool,
    /// A float gives the least level that may be used.
    pub least_level: bool,
    /// The coordinates count texels, whatever the sampler says.
    pub unnormalized: bool,
    /// Each word of the result holds a 16-bit float or integer, as suits the format.
    pub half: bool,
    /// Gives this component of the four texels that a linear filter would mix: (0, 1), (1, 1), (1, 0) and (0, 0).
    pub gather: Option<u8>,
}

/// The words of a sampling op's address, by what they mean.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Address<'a, T> {
    /// The packed texel offsets.
    pub offset: Option<T>,
    /// What is added to the level.
    pub bias: Option<T>,
    /// What texels are compared with.
    pub reference: Option<T>,
    /// Each axis's gradient in x, then each one's in y; or none.
    pub gradients: &'a [T],
    /// As many as the dimension has.
    pub coordinates: &'a [T],
    /// The level to use.
    pub level: Option<T>,
    /// The least level that may be used.
    pub least_level: Option<T>,
}

impl Sampling {
    /// Coordinates and nothing else.
    pub fn new(dimension: Dimension) -> Self {
        Self::from_bits(dimension.0.into())
    }

    /// Reads an immediate.
    pub fn from_bits(bits: u64) -> Self {
        let [offset, bias, compare, gradients, least_level, unnormalized, half, gathers] =
            [4, 5, 6, 7, 8, 9, 10, 11].map(|bit| bits >> bit & 1 != 0);
        let (dimension, gather) = (Dimension(bits as u8 & 15), gathers.then_some((bits >> 12) as u8 & 3));
        Self { dimension, offset, bias, compare, gradients, least_level, unnormalized, half, gather }
    }

    /// As an immediate.
    pub fn bits(self) -> u64 {
        let flags =
            [self.offset, self.bias, self.compare, self.gradients, self.least_level, self.unnormalized, self.half];
        let flags: u64 = flags.into_iter().zip(4..).map(|(flag, bit)| u64::from(flag) << bit).sum();
        u64::from(self.dimension.0) | flags | self.gather.map_or(0, |component| 1 << 11 | u64::from(component) << 12)
    }

    /// Takes apart the operands that follow the image and the sampler, or gives `None` if their count is wrong.
    ///
    /// They stand in the guest's order, which is that of [`Address`]'s fields. `op` tells whether a level is among them.
    pub fn address<T: Copy>(self, op: super::Op, mut words: &[T]) -> Option<Address<'_, T>> {
        let mut take = |count: usize| words.split_off(..count);
        let [offset, bias, reference] = [self.offset, self.bias, self.compare].map(|has| take(has.into()));
        let gradients = take(if self.gradients { 2 * self.dimension.axes() } else { 0 })?;
        let coordinates = take(self.dimension.coordinates())?;
        let [level, least] =
            [op == super::Op::SAMPLE_AT && !self.gradients, self.least_level].map(|has| take(has.into()));
        let [offset, bias, reference, level, least_level] =
            [offset?, bias?, reference?, level?, least?].map(|word| word.first().copied());
        words.is_empty().then_some(Address { offset, bias, reference, gradients, coordinates, level, least_level })
    }
}
