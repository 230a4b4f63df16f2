//! The ops that only compute, for one lane. The same code writes them in line and as the body of a routine.

pub(crate) mod exact;
mod float;
mod integer;
mod single;
pub(crate) mod small_float;

use hotshade_plugin_api::compile::{Feature, Target};
use hotshade_plugin_api::ir::{FloatMode, Immediate, Op, Stage};

use crate::spirv::{Expr, Ty};
pub(crate) use single::Single;

/// How floats are to be computed on a target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alu {
    /// Flush, fuse and make NaNs as the guest does.
    exact: bool,
    /// The host's `Fma` rounds once.
    fuses: bool,
    keeps_denormals: bool,
    is_lavapipe: bool,
}

impl Alu {
    pub(crate) fn new(target: &Target, stage: Stage) -> Self {
        let features = [Feature::EXACT_FLOATS, Feature::FUSED_FMA, Feature::KEEPS_DENORMALS, Feature::LAVAPIPE];
        let [exact, fuses, keeps_denormals, is_lavapipe] = features.map(|feature| target.has(feature));
        Self { exact, fuses, keeps_denormals: keeps_denormals && stage == Stage::COMPUTE, is_lavapipe }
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
    pub(crate) fn needs_doubles(self, op: Op, immediate: u64, first: Ty) -> bool {
        (op == Op::FMA && self.exact && !self.fuses) || self.computes_as_doubles(op, immediate, first)
    }

    /// Whether a 32-bit denormal matters to the op, and the host would flush it.
    fn computes_as_doubles(self, op: Op, immediate: u64, first: Ty) -> bool {
        let matters = match op {
            Op::FADD | Op::FSUB | Op::FMUL | Op::FMUL_LEGACY | Op::FMA | Op::LDEXP | Op::FCMP => !first.is_wide(),
            Op::FLOOR | Op::CEIL | Op::FRACT => !first.is_wide(),
            _ => matches!(op, Op::F32_TO_F64 | Op::F64_TO_F32),
        };
        matters && self.exact && !self.keeps_denormals && !FloatMode::from_bits(immediate).flush
    }

    /// Writes one op. `None` if it is not one that only computes.
    #[inline]
    pub(crate) fn write<'w>(self, op: Op, immediate: u64, operands: &[Expr<'w>]) -> Option<Expr<'w>> {
        match op {
            _ if op < Op::FNEG => integer::write(op, operands),
            _ if self.exact => exact::write(op, immediate, operands, self),
            Op::F32_TO_F16_TRUNC => Some(float::to_half_towards_zero(*operands.first()?)),
            _ => float::write(op, immediate, operands),
        }
    }
}
