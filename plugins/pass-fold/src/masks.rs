//! Simplifies logic on masks by truth tables.
//!
//! Compilers leave and restore EXEC in many spellings, such as `or(and(exec, c), xor(and(exec, c), exec))`. One
//! method covers them all: tabulate the expression over its leaves, and see whether it is a constant or one of its
//! own parts.

use hotshade_plugin_api::ir::{Function, Op, Type, Value};

use crate::rules::Folded;

/// How many levels of logic are looked into.
const DEPTH: u32 = 4;
/// The columns of six variables.
const LEAVES: [u64; 6] = [
    0xAAAA_AAAA_AAAA_AAAA,
    0xCCCC_CCCC_CCCC_CCCC,
    0xF0F0_F0F0_F0F0_F0F0,
    0xFF00_FF00_FF00_FF00,
    0xFFFF_0000_FFFF_0000,
    0xFFFF_FFFF_0000_0000,
];

#[inline]
pub fn simplify(function: &Function, value: Value) -> Option<Folded> {
    let is_logic = |value: &Value| matches!(function[*value].op, Op::AND | Op::OR | Op::XOR | Op::NOT);
    if function[value].ty != Type::MASK || !is_logic(&value) || !function.operands(value).iter().any(is_logic) {
        return None;
    }
    let mut tables = Tables { function, parts: [(value, 0); 2 << DEPTH], count: 0, leaves: 0 };
    match tables.of(value, DEPTH)? {
        table @ (0 | u64::MAX) => Some(Folded::Constant(table)),
        table => tables.parts[..tables.count - 1].iter().find(|part| part.1 == table).map(|part| Folded::Value(part.0)),
    }
}

struct Tables<'f> {
    function: &'f Function,
    /// Each value that has been met, with its table. Operands come before their users.
    parts: [(Value, u64); 2 << DEPTH],
    count: usize,
    leaves: usize,
}

impl Tables<'_> {
    /// A value's table, unless there are too many leaves.
    fn of(&mut self, value: Value, depth: u32) -> Option<u64> {
        if let Some((_, table)) = self.parts[..self.count].iter().find(|(part, _)| *part == value) {
            return Some(*table);
        }
        let function = self.function;
        let table = match (function[value].op, function.operands(value)) {
            (Op::CONST, _) => function[value].immediate.wrapping_neg(),
            (Op::NOT, &[a]) if depth > 0 => !self.of(a, depth - 1)?,
            (op @ (Op::AND | Op::OR | Op::XOR), &[a, b]) if depth > 0 => {
                // The older operand is likely a part of the newer, and is better met at the top than as a leaf.
                let (a, b) = (self.of(a.min(b), depth - 1)?, self.of(a.max(b), depth - 1)?);
                match op {
                    Op::AND => a & b,
                    Op::OR => a | b,
                    _ => a ^ b,
                }
            }
            _ => {
                self.leaves += 1;
                *LEAVES.get(self.leaves - 1)?
            }
        };
        self.parts[self.count] = (value, table);
        self.count += 1;
        Some(table)
    }
}
