//! The mask operands whose value a lone lane knows from the branches that it took.
//!
//! A lane that is inside `if (any(exec))` on its own is in EXEC. So the selects there need not be written.

use hotshade_plugin_api::ir::{Op, Value};

/// What is known of one instruction's first four operands: two bits each.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct KnownOperands(u8);

impl KnownOperands {
    #[inline]
    pub(crate) fn get(self, operand: usize) -> Option<bool> {
        let bits = self.0.unbounded_shr(2 * operand as u32);
        (bits & 2 != 0).then_some(bits & 1 != 0)
    }

    /// Whether the instruction has to compute this operand.
    #[inline]
    pub(crate) fn needs(self, op: Op, operand: usize) -> bool {
        match self.get(0) {
            _ if self.0 == 0 => true,
            Some(set) if op == Op::SELECT => operand == if set { 1 } else { 2 },
            _ => self.get(operand).is_none(),
        }
    }
}

/// [`KnownOperands`] by instruction.
pub(crate) struct KnownMasks(Vec<KnownOperands>);

impl KnownMasks {
    pub(crate) fn none() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn operands(&self, value: Value) -> KnownOperands {
        self.0.get(value.index()).copied().unwrap_or_default()
    }

    pub(super) fn record(&mut self, value: Value, operand: usize, set: bool, value_count: usize) {
        self.0.resize(value_count, KnownOperands::default());
        self.0[value.index()].0 |= (2 | u8::from(set)).unbounded_shl(2 * operand as u32);
    }
}
