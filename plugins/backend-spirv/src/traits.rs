//! What the walks over a function ask about each op, worked out once from the op table.

use std::sync::LazyLock;

use hotshade_plugin_api::ir::{Effect, Lanes, Op, Slot};

use crate::alu::Single;

#[derive(Clone, Copy)]
pub(crate) struct OpTraits {
    /// The operands that it reads as floats, a bit each.
    pub(crate) reads_floats: u8,
    /// It only moves its operands, so they are read as its own result is.
    pub(crate) only_moves: bool,
    /// It is written even if nothing uses it.
    pub(crate) is_root: bool,
    /// It takes a mask, sees other lanes or has an effect. The choice of a mapping depends only on these, and on the
    /// instructions that give a mask.
    pub(crate) is_notable: bool,
    pub(crate) single: Option<Single>,
}

/// [`OpTraits`] by op. The last row stands for the ops that are unknown.
pub(crate) struct Traits([OpTraits; 256]);

pub(crate) static TRAITS: LazyLock<Traits> =
    LazyLock::new(|| Traits(std::array::from_fn(|number| OpTraits::new(Op(number as u16)))));

impl Traits {
    #[inline]
    pub(crate) fn of(&self, op: Op) -> &OpTraits {
        &self.0[usize::from(op.0).min(self.0.len() - 1)]
    }
}

impl OpTraits {
    fn new(op: Op) -> Self {
        let info = op.info();
        let floats = info.operands.iter().zip(0..u8::BITS).filter(|(slot, _)| is_float(**slot));
        Self {
            reads_floats: floats.map(|(_, index)| 1 << index).sum(),
            only_moves: matches!(op, Op::PHI | Op::COPY | Op::SELECT | Op::EXTRACT),
            is_root: !matches!(info.effect, Effect::Pure | Effect::Reads),
            is_notable: info.effect != Effect::Pure
                || !matches!(info.lanes, Lanes::Each | Lanes::Differ)
                || (op != Op::PHI && info.operands.iter().any(|slot| matches!(slot, Slot::Mask | Slot::Any))),
            single: Single::of(op),
        }
    }
}

#[inline]
pub(crate) fn is_float(slot: Slot) -> bool {
    matches!(slot, Slot::Float | Slot::F32 | Slot::F64)
}
