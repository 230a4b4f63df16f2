//! The types that values have. Arrays, structs and pointers are declared where they are needed.

/// The type of an [`Expr`](super::Expr). Integers are unsigned: the op says when one is read as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ty {
    Void,
    Bool,
    U32,
    U32x2,
    U32x3,
    U32x4,
    F32,
    F32x2,
    F32x3,
    F32x4,
    U64,
    F64,
    /// The struct that an extended multiply gives.
    U32Pair,
}

impl Ty {
    pub(crate) const ALL: [Self; 13] = [
        Self::Void,
        Self::Bool,
        Self::U32,
        Self::U32x2,
        Self::U32x3,
        Self::U32x4,
        Self::F32,
        Self::F32x2,
        Self::F32x3,
        Self::F32x4,
        Self::U64,
        Self::F64,
        Self::U32Pair,
    ];

    /// A vector of `count` values of this 32-bit type; one of them is the type itself.
    pub(crate) fn times(self, count: u32) -> Self {
        Self::ALL[self as usize + count as usize - 1]
    }

    /// The type of a component, and how many there are.
    pub(crate) fn components(self) -> (Self, u32) {
        match self {
            Self::U32x2 | Self::U32x3 | Self::U32x4 => (Self::U32, self as u32 - Self::U32 as u32 + 1),
            Self::F32x2 | Self::F32x3 | Self::F32x4 => (Self::F32, self as u32 - Self::F32 as u32 + 1),
            Self::U32Pair => (Self::U32, 2),
            _ => (self, 1),
        }
    }

    /// The integer type with the same bits. A boolean stays one.
    #[inline]
    pub(crate) fn int(self) -> Self {
        match self {
            Self::F32 | Self::F32x2 | Self::F32x3 | Self::F32x4 => Self::U32.times(self.components().1),
            Self::F64 => Self::U64,
            _ => self,
        }
    }

    /// The float type with the same bits. A boolean stays one.
    #[inline]
    pub(crate) fn float(self) -> Self {
        match self {
            Self::U32 | Self::U32x2 | Self::U32x3 | Self::U32x4 => Self::F32.times(self.components().1),
            Self::U64 => Self::F64,
            _ => self,
        }
    }

    pub(crate) fn bytes(self) -> u32 {
        if self.is_wide() { 8 } else { 4 * self.components().1 }
    }

    pub(crate) fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::F64)
    }

    /// The bits that a constant of this type may have set.
    pub(crate) fn all_ones(self) -> u64 {
        match self {
            Self::Bool => 1,
            Self::U64 | Self::F64 => u64::MAX,
            _ => u32::MAX.into(),
        }
    }
}
