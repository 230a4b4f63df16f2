//! The guest's buffer descriptor (the gfx10 V#), which the plan, the interpreter and a backend all read.

use abi_stable::StableAbi;

/// A buffer descriptor's four words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BufferDescriptor(pub [u32; 4]);

/// Which accesses a buffer lets through (`OOB_SELECT`). Each word of a wider access is judged alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeCheck {
    /// The index is below the record count, and the bytes lie within the stride.
    IndexAndOffset,
    /// The index is below the record count.
    Index,
    /// The record count is not zero.
    NotEmpty,
    /// The bytes lie below the record count, counted from the base.
    Raw,
}

impl BufferDescriptor {
    /// The guest address of the first byte.
    pub fn base(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1] & 0xFFFF) << 32
    }

    /// The record count: bytes or elements, as [`BufferShape::range_check`] says.
    pub fn records(self) -> u32 {
        self.0[2]
    }

    /// The fields that shape the code which accesses the buffer.
    ///
    /// The format is left out unless the shader converts by it, so that fewer modules are made.
    #[inline]
    #[doc(hidden)]
    pub fn shape(self, formatted: bool) -> BufferShape {
        let format_bits = if formatted { 0x7_FFFF } else { 0 };
        let (word1, word3) = (self.0[1] & 0xBFFF_0000, self.0[3] & (0x30E0_0000 | format_bits));
        let shape = BufferShape { word1, word3, alignment: 1, overlaps_writes: false };
        let size = if shape.range_check() == RangeCheck::Raw { self.records() } else { 0 };
        let fits = |bytes: &u32| self.records() != 0 && (self.0[0] | size).is_multiple_of(*bytes);
        BufferShape { alignment: [16, 4].into_iter().find(fits).unwrap_or(1), ..shape }
    }

    /// How many bytes from the base an access can reach, or `None` if the range check sets no limit.
    #[inline]
    pub fn size(self) -> Option<u64> {
        let shape = self.shape(false);
        let (records, stride) = (u64::from(self.records()), u64::from(shape.stride()));
        match shape.range_check() {
            _ if records == 0 => Some(0),
            RangeCheck::Raw => Some(records),
            RangeCheck::IndexAndOffset if !shape.is_swizzled() => Some(records * stride),
            RangeCheck::IndexAndOffset => {
                Some(records.next_multiple_of(shape.index_stride().into()) * stride.next_multiple_of(4))
            }
            RangeCheck::Index | RangeCheck::NotEmpty => None,
        }
    }
}

/// What a module is specialised on for one bound buffer: its descriptor without address and size.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct BufferShape {
    /// The descriptor's second word, with the bits that do not matter cleared.
    pub word1: u32,
    /// The descriptor's fourth word, likewise.
    pub word3: u32,
    /// What the base, and the size of a raw buffer, are multiples of: 16, 4 or 1. An empty buffer has 1.
    pub alignment: u32,
    /// The shader only reads it, but writes another bound buffer that shares bytes with it.
    pub overlaps_writes: bool,
}

impl BufferShape {
    /// An aligned array of 32-bit floats with a size in bytes: what to assume where no descriptor is at hand.
    pub const RAW: Self = Self { word1: 0, word3: 3 << 28 | 22 << 12 | 0xFAC, alignment: 16, overlaps_writes: false };

    /// Bytes from one record to the next.
    pub fn stride(self) -> u32 {
        self.word1 >> 16 & 0x3FFF
    }

    /// Whether records are interleaved word by word, [`index_stride`](Self::index_stride) at a time.
    pub fn is_swizzled(self) -> bool {
        self.word1 >> 31 != 0
    }

    /// How many records are interleaved.
    pub fn index_stride(self) -> u32 {
        8 << (self.word3 >> 21 & 3)
    }

    /// Whether the lane's id is added to the index.
    pub fn adds_lane(self) -> bool {
        self.word3 >> 23 & 1 != 0
    }

    /// Which accesses are in range.
    #[inline]
    pub fn range_check(self) -> RangeCheck {
        match self.word3 >> 28 & 3 {
            0 => RangeCheck::IndexAndOffset,
            1 => RangeCheck::Index,
            2 => RangeCheck::NotEmpty,
            _ => RangeCheck::Raw,
        }
    }

    /// The gfx10 buffer format.
    pub fn format(self) -> u32 {
        self.word3 >> 12 & 0x7F
    }

    /// Where a formatted load takes a component from: 0 and 1 are those numbers, and 4 to 7 the stored components.
    pub fn selector(self, component: u32) -> u32 {
        self.word3 >> (3 * component) & 7
    }
}
