//! Shares the values that an operand's modifier or a descriptor asks for again and again.

use hotshade_plugin_api::ir::{Op, Value};

use super::Lowerer;

/// The latest shared values, by their first operand. A collision costs only a second copy.
pub struct Recent([Value; 64]);

impl Recent {
    /// `filler` is any constant.
    pub fn new(filler: Value) -> Self {
        Self([filler; 64])
    }
}

impl Lowerer<'_> {
    /// A pure op with no immediate, for the instruction that is being lowered.
    #[inline]
    pub(super) fn shared_value<const N: usize>(&mut self, op: Op, operands: [Value; N]) -> Value {
        let (function, entry) = (self.function(), operands[0].index() % self.recent.0.len());
        let (earlier, home) = (self.recent.0[entry], function.block_of(operands[0]));
        // The block of an operand dominates this one.
        if function.as_op(earlier, op) == Some(operands)
            && [home, Some(self.block())].contains(&function.block_of(earlier))
        {
            return earlier;
        }
        let is_there = |operand: &Value| function.block_of(*operand).is_none_or(|block| Some(block) == home);
        let block = home.filter(|_| operands.iter().all(is_there)).unwrap_or(self.block());
        self.recent.0[entry] = self.in_block(block, |l| l.emit(op, &operands, 0));
        self.recent.0[entry]
    }
}
