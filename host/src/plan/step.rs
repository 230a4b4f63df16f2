//! The steps of a plan. Each appends its results to one list of words, and reads only earlier ones.

use hotshade_plugin_api::ir::{Op, Type, evaluate};
use serde::{Deserialize, Serialize};

/// The most words that one step reads.
pub(super) const LONGEST_READ: usize = 64;

/// The position of a word among the results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Slot(pub u32);

impl Slot {
    /// It holds zero, and no step fills it.
    pub const ZERO: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The low and the high word of a value. They need not be neighbours, so joining and splitting take no step.
pub(super) type Pair = [Slot; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Step {
    Constant(u32),
    /// By its position in [`Inputs::user_data`](super::Inputs::user_data).
    UserData(u32),
    /// Fills two slots.
    ProgramAddress(u32),
    /// The arguments of [`evaluate`]. It fills two slots.
    Compute {
        op: u16,
        ty: u8,
        immediate: u64,
        operands: [Pair; 3],
    },
    /// Fills a slot for each word, as [`Op::GLOBAL`] would read it.
    ReadPointer {
        address: Pair,
        offset: i32,
        words: u8,
    },
    /// The same for [`Op::FLAT_ELEMENT`].
    ReadBuffer {
        descriptor: [Slot; 4],
        start: Slot,
        offset: i32,
        words: u8,
    },
}

impl Step {
    /// How many slots it fills.
    pub fn slots(&self) -> usize {
        match *self {
            Self::Constant(_) | Self::UserData(_) => 1,
            Self::ProgramAddress(_) | Self::Compute { .. } => 2,
            Self::ReadPointer { words, .. } | Self::ReadBuffer { words, .. } => words.into(),
        }
    }

    /// Whether it can be run once so many slots have been filled.
    pub fn is_valid(&self, filled: usize) -> bool {
        let are_filled = |slots: &[Slot]| slots.iter().all(|slot| slot.index() < filled);
        (1..=LONGEST_READ).contains(&self.slots())
            && match *self {
                Self::Constant(_) | Self::UserData(_) | Self::ProgramAddress(_) => true,
                Self::Compute { op, ty, immediate, operands } => {
                    is_computable(Op(op), Type(ty), immediate) && are_filled(operands.as_flattened())
                }
                Self::ReadPointer { address, .. } => are_filled(&address),
                Self::ReadBuffer { descriptor, start, .. } => are_filled(&descriptor) && are_filled(&[start]),
            }
    }
}

/// Whether [`evaluate`] knows the op, with at most three operands.
pub(super) fn is_computable(op: Op, ty: Type, immediate: u64) -> bool {
    [0; 3].get(..op.info().operands.len()).is_some_and(|zeros| evaluate(op, ty, immediate, zeros).is_some())
}
