//! The ops that only compute, for one lane. The same code writes them in line and as the body of a routine.

pub(crate) mod exact;
mod float;
mod integer;
pub(crate) mod small_float;

use hotshade_plugin_api::compile::{Feature, Target};
use hotshade_plugin_api::ir::{Immediate, Op};

use crate::spirv::Expr;

/// How floats are to be computed on a target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alu {
    /// Flush, fuse and make NaNs as the guest does.
    exact: bool,
    /// The host's `Fma` rounds once.
    fuses: bool,
}

impl Alu {
    pub(crate) fn new(target: &Target) -> Self {
        Self { exact: target.has(Feature::EXACT_FLOATS), fuses: target.has(Feature::FUSED_FMA) }
    }

    /// Whether the op reads its float operands as integers, so that they are best passed as such.
    pub(crate) fn works_on_bits(self) -> bool {
        self.exact
    }

    /// Whether the op takes so many instructions that a call is smaller.
    #[inline]
    pub(crate) fn is_long(self, op: Op) -> bool {
        match op {
            Op::FMUL_LEGACY | Op::FRACT | Op::FLOAT_TO_U32 | Op::FLOAT_TO_I32 => true,
            Op::F32_TO_F16 | Op::F32_TO_F16_TRUNC => true,
            Op::FMAD | Op::F16_TO_F32 => self.exact,
            _ => self.exact && matches!(op.info().immediate, Immediate::Float | Immediate::Compare),
        }
    }

    /// Whether the op needs doubles, though neither its operands nor its result are.
    pub(crate) fn needs_doubles(self, op: Op) -> bool {
        op == Op::FMA && self.exact && !self.fuses
    }

    /// Writes one op. `None` if it is not one that only computes.
    #[inline]
    pub(crate) fn write<'w>(self, op: Op, immediate: u64, operands: &[Expr<'w>]) -> Option<Expr<'w>> {
        match op {
            _ if op < Op::FNEG => integer::write(op, operands),
            _ if self.exact => exact::write(op, immediate, operands, self.fuses),
            _ => float::write(op, immediate, operands),
        }
    }
}
