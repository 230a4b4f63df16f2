//! How a draw's stages meet each other and their targets. Both are settled at specialisation, so stages that were
//! compiled apart can be joined.

use abi_stable::StableAbi;

use super::{Feature, Target};
use crate::ir::{Attribute, Inst, Interpolation, Op};
use crate::open_enum::open_enum;

/// One location of the interface between a vertex and a pixel stage. Both are specialised on the same list.
///
/// The host fixes how a location is interpolated and the guest does not, so a parameter that is read in two ways
/// takes two. The vertex stage writes every location of the list, with zeros if it never exports the parameter.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct Varying {
    /// Its location. It holds four unsigned words if it is flat, and else four floats.
    pub location: u8,
    /// The parameter that the vertex stage writes to it, as [`Attribute::parameter`].
    pub parameter: u8,
    /// How it is interpolated.
    pub mode: Interpolation,
    /// The components that the vertex stage fills with [`Input::PRIMITIVE_ID`](crate::ir::Input::PRIMITIVE_ID), a bit
    /// each. The host's vertex stage does not know it, so the pixel stage takes its own for those.
    pub primitive_id: u8,
}

impl Varying {
    /// The parameter and the mode of the varying that an instruction of a pixel stage reads, if it reads one.
    #[doc(hidden)]
    pub fn read_by(inst: &Inst, target: &Target) -> Option<(u8, Interpolation)> {
        let Attribute { parameter, mode, .. } = Attribute::from_bits(inst.immediate);
        match inst.op {
            Op::COEFFICIENT if target.has(Feature::BARYCENTRICS) => Some((parameter, Interpolation::CORNERS)),
            Op::INTERPOLATE | Op::COEFFICIENT => Some((parameter, mode)),
            _ => None,
        }
    }
}

open_enum! {
    /// What a pixel stage's colour export is written to.
    ColorTarget(u8) {
        /// Nothing: the export is dropped.
        NONE = 0 "none",
        /// An attachment with any format that is not of integers.
        FLOAT = 1 "float",
        /// An attachment of unsigned integers.
        UINT = 2 "uint",
        /// An attachment of signed integers.
        SINT = 3 "sint",
        /// The second source of the blending of target 0.
        SECOND_SOURCE = 4 "second-source",
    }
}
