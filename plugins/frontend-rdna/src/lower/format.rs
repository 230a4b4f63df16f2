//! The three float formats, for instructions that work on a float's bits.

use hotshade_plugin_api::ir::{Type, Value};

use super::Lowerer;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    /// Bits in all, and in the fraction.
    pub size: u32,
    pub fraction: u32,
}

impl Format {
    pub const HALF: Format = Format { size: 16, fraction: 10 };
    pub const SINGLE: Format = Format { size: 32, fraction: 23 };
    pub const DOUBLE: Format = Format { size: 64, fraction: 52 };

    pub const fn sign(self) -> u64 {
        1 << (self.size - 1)
    }

    pub const fn smallest_normal(self) -> u64 {
        1 << self.fraction
    }

    pub const fn infinity(self) -> u64 {
        self.sign() - self.smallest_normal()
    }

    /// The bit that makes a NaN quiet.
    pub const fn quiet(self) -> u64 {
        self.smallest_normal() / 2
    }

    /// The exponent field of an infinity.
    pub const fn top_exponent(self) -> u32 {
        (self.infinity() >> self.fraction) as u32
    }

    pub const fn bias(self) -> u32 {
        self.top_exponent() / 2
    }
}

impl Lowerer<'_> {
    #[inline]
    pub(super) fn is_wide(&self, value: Value) -> bool {
        self.function()[value].ty == Type::B64
    }

    pub(super) fn format_of(&self, value: Value) -> Format {
        if self.is_wide(value) { Format::DOUBLE } else { Format::SINGLE }
    }

    /// A constant as wide as a value.
    pub(super) fn like(&mut self, value: Value, bits: u64) -> Value {
        let ty = self.function()[value].ty;
        self.constant(ty, bits)
    }

    pub(super) fn float_like(&mut self, value: Value, number: f32) -> Value {
        if self.is_wide(value) { self.u64(f64::from(number).to_bits()) } else { self.f32(number) }
    }

    pub(super) fn masked(&mut self, value: Value, bits: u64) -> Value {
        let bits = self.like(value, bits);
        self.and(value, bits)
    }

    /// The exponent field of an f32 or f64.
    pub(super) fn exponent(&mut self, value: Value) -> Value {
        if self.is_wide(value) { ir!(self, (ubfe (high value) 20 11)) } else { ir!(self, (ubfe value 23 8)) }
    }

    /// Zero of the same sign in place of a denormal.
    pub(super) fn flushed(&mut self, bits: Value, format: Format) -> Value {
        let (exponent, sign) = (self.masked(bits, format.infinity()), self.masked(bits, format.sign()));
        let zero = self.like(bits, 0);
        ir!(self, (select (ieq exponent zero) sign bits))
    }
}
