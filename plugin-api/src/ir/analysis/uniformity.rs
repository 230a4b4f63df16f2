//! Which values are the same in every lane.
//!
//! Branches are the whole wave's, so control flow never makes a value differ: this is plain data flow.

use super::Flow;
use crate::ir::{Function, Lanes, Op, Value};

/// For each value, whether its lanes must all be equal.
#[derive(Debug)]
pub struct Uniformity {
    differs: Vec<bool>,
}

impl Uniformity {
    /// Derives it from the op table.
    pub fn new(function: &Function, flow: &Flow) -> Self {
        let mut differs = vec![false; function.value_count()];
        // Uniform values that read a phi may change with it; nothing else is looked at twice.
        let mut in_doubt = Vec::new();
        let mut doubtful = vec![false; function.value_count()];
        for value in flow.order().iter().flat_map(|block| function.insts(*block)) {
            let op = function[value].op;
            match op.info().lanes {
                Lanes::Gather => {}
                Lanes::Differ | Lanes::Exchange => differs[value.index()] = true,
                Lanes::Each => {
                    let operands = function.operands(value);
                    if operands.iter().any(|operand| differs[operand.index()]) {
                        differs[value.index()] = true;
                    } else if op == Op::PHI || operands.iter().any(|operand| doubtful[operand.index()]) {
                        doubtful[value.index()] = true;
                        in_doubt.push(value);
                    }
                }
            }
        }

        let mut uses: Vec<(Value, Value)> = Vec::new();
        let mut changed = Vec::new();
        for user in in_doubt {
            for operand in function.operands(user) {
                if doubtful[operand.index()] {
                    uses.push((*operand, user));
                } else if differs[operand.index()] {
                    changed.push(user);
                }
            }
        }
        if !changed.is_empty() {
            uses.sort_unstable();
        }
        while let Some(value) = changed.pop() {
            if !std::mem::replace(&mut differs[value.index()], true) {
                let from_here = &uses[uses.partition_point(|(used, _)| *used < value)..];
                changed.extend(from_here.iter().take_while(|(used, _)| *used == value).map(|(_, user)| *user));
            }
        }
        Self { differs }
    }

    /// Whether every lane holds the same.
    #[inline]
    pub fn is_uniform(&self, value: Value) -> bool {
        !self.differs[value.index()]
    }
}
