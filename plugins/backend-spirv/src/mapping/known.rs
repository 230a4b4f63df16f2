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

#[derive(Default)]
pub(crate) struct KnownMasks {
    by_value: Vec<KnownOperands>,
    users: Vec<Value>,
}

impl KnownMasks {
    #[inline]
    pub(crate) fn operands(&self, value: Value) -> KnownOperands {
        self.by_value.get(value.index()).copied().unwrap_or_default()
    }

    /// The instructions that have a known operand.
    pub(crate) fn users(&self) -> &[Value] {
        &self.users
    }

    /// All that is known of one instruction must be recorded in a row.
    pub(super) fn record(&mut self, value: Value, operand: usize, set: bool, value_count: usize) {
        if self.users.is_empty() {
            self.by_value.resize(value_count, KnownOperands::default());
            self.users.reserve(value_count / 8);
        }
        if self.users.last() != Some(&value) {
            self.users.push(value);
        }
        self.by_value[value.index()].0 |= (2 | u8::from(set)).unbounded_shl(2 * operand as u32);
    }
}
