//! Which values a function needs, and whether their users read them as integers or as floats.
//!
//! SPIR-V types its values and the IR does not. Knowing what the users want lets a load or a phi take that type at
//! once, and saves a bit cast on each use.

use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Effect, Function, Op, Slot, Value};

use crate::mapping::KnownMasks;

const LIVE: u8 = 1;
const USED: u8 = 2;
const AS_FLOAT: u8 = 4;

pub(crate) struct Usage {
    flags: Vec<u8>,
}

impl Usage {
    /// Follows operands back from the instructions with effects. A mask that is known needs no computing.
    pub(crate) fn new(function: &Function, flow: &Flow, known: &KnownMasks) -> Self {
        let mut flags = vec![0; function.value_count()];
        // One backward sweep reaches everything but what comes round a loop.
        let mut passed = vec![false; function.value_count()];
        let mut behind = Vec::new();
        for block in flow.order().iter().rev() {
            for value in std::iter::successors(function.last(*block), |value| function.previous(*value)) {
                if !matches!(function[value].op.info().effect, Effect::Pure | Effect::Reads) {
                    flags[value.index()] |= LIVE;
                }
                passed[value.index()] = true;
                let mut next = (flags[value.index()] != 0).then_some(value);
                while let Some(user) = next {
                    let info = function[user].op.info();
                    let passed_on = flags[user.index()] & AS_FLOAT;
                    let sure = known.operands(user);
                    for (index, operand) in function.operands(user).iter().enumerate() {
                        if !sure.needs(function[user].op, index) {
                            continue;
                        }
                        let wanted = match info.operands.get(index).unwrap_or(&Slot::Any) {
                            Slot::Float | Slot::F32 | Slot::F64 => AS_FLOAT,
                            Slot::Any => passed_on,
                            Slot::Data if function[user].op == Op::EXTRACT => passed_on,
                            _ => 0,
                        };
                        if flags[operand.index()] == 0 && passed[operand.index()] {
                            behind.push(*operand);
                        }
                        flags[operand.index()] |= LIVE | USED | wanted;
                    }
                    next = behind.pop();
                }
            }
        }
        Self { flags }
    }

    /// Whether the instruction must be written.
    #[inline]
    pub(crate) fn is_live(&self, value: Value) -> bool {
        self.flags[value.index()] != 0
    }

    /// Whether anything reads its result.
    pub(crate) fn is_used(&self, value: Value) -> bool {
        self.flags[value.index()] & USED != 0
    }

    #[inline]
    pub(crate) fn wants_float(&self, value: Value) -> bool {
        self.flags[value.index()] & AS_FLOAT != 0
    }
}
