//! The float mode that a wave starts with, and that it can change.

/// The wave's MODE register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mode(pub u32);

impl Mode {
    /// The fields that have an effect here: rounding, denormals, DX10_CLAMP, IEEE and FP16_OVFL.
    pub const KNOWN_BITS: u32 = 0x3ff | 1 << 23;

    /// 0 is to nearest, 1 up, 2 down and 3 towards zero. 16-bit and 64-bit floats share their fields.
    pub fn rounding(self, single: bool) -> u32 {
        self.0 >> if single { 0 } else { 2 } & 3
    }

    pub fn flushes_inputs(self, single: bool) -> bool {
        self.0 >> if single { 4 } else { 6 } & 1 == 0
    }

    pub fn flushes_results(self, single: bool) -> bool {
        self.0 >> if single { 5 } else { 7 } & 1 == 0
    }

    pub fn clamps_nan(self) -> bool {
        self.0 >> 8 & 1 == 1
    }

    pub fn ieee(self) -> bool {
        self.0 >> 9 & 1 == 1
    }

    /// Whether a 16-bit result that overflows becomes the largest finite number.
    pub fn saturates_halves(self) -> bool {
        self.0 >> 23 & 1 == 1
    }
}
