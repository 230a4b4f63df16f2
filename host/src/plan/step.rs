//! The steps of a plan. Each appends its results to one list of slots, and reads only earlier ones.

use hotshade_plugin_api::ir::{Op, Type, evaluate};
use serde::{Deserialize, Serialize};

/// The most words that one step reads.
pub(super) const LONGEST_READ: usize = 64;

/// The position of a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Slot(pub u32);

impl Slot {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a read counts its offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Source {
    /// A guest address, as [`Op::GLOBAL`].
    Pointer(Slot),
    /// A descriptor's four words and then an offset, as [`Op::FLAT_ELEMENT`].
    Buffer([Slot; 5]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Step {
    Constant(u64),
    UserData {
        function: u32,
        index: u32,
    },
    ProgramAddress(u32),
    /// The arguments of [`evaluate`]. An op with fewer operands repeats its first.
    Compute {
        op: u16,
        ty: u8,
        immediate: u64,
        operands: [Slot; 3],
    },
    /// Fills a slot for each word.
    Read {
        source: Source,
        offset: i32,
        words: u8,
    },
}

impl Step {
    pub fn compute(op: Op, ty: Type, immediate: u64, operands: [Slot; 3]) -> Self {
        Self::Compute { op: op.0, ty: ty.0, immediate, operands }
    }

    /// How many slots it fills.
    pub fn slots(&self) -> usize {
        if let Self::Read { words, .. } = self { usize::from(*words) } else { 1 }
    }

    /// The slots that it reads.
    pub fn operands(&mut self) -> impl Iterator<Item = &mut Slot> {
        let slots: &mut [Slot] = match self {
            Self::Constant(_) | Self::UserData { .. } | Self::ProgramAddress(_) => &mut [],
            Self::Compute { operands, .. } => operands,
            Self::Read { source: Source::Pointer(address), .. } => std::slice::from_mut(address),
            Self::Read { source: Source::Buffer(slots), .. } => slots,
        };
        slots.iter_mut()
    }

    /// Whether it can be run, given its operands.
    pub fn is_valid(&self) -> bool {
        match *self {
            Self::Compute { op, ty, immediate, .. } => {
                let zeros = [0; 3].get(..Op(op).info().operands.len());
                zeros.is_some_and(|zeros| evaluate(Op(op), Type(ty), immediate, zeros).is_some())
            }
            Self::Read { words, .. } => (1..=LONGEST_READ).contains(&words.into()),
            _ => true,
        }
    }
}
