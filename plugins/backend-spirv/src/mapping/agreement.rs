//! Shows that a value is the same in all the lanes of a mask, though other lanes may differ.
//!
//! The scalar unit has no floats, so a compiler keeps a uniform float in a vector register. Written under EXEC, it is
//! a select, and a loop that counts with it would look as if lanes could leave at different times.

use hotshade_plugin_api::ir::{Block, Lanes, Op, Type, Value};
use smallvec::SmallVec;

use super::Subject;

/// Past this many instructions, the answer is no.
const STEPS: u32 = 96;

pub(super) fn agrees_within(subject: Subject<'_>, value: Value, mask: Value) -> bool {
    Search { subject, assumed: SmallVec::new(), steps: STEPS }.agrees(value, mask)
}

struct Search<'a> {
    subject: Subject<'a>,
    /// The phis on the way here, each with its mask. They hold by induction over a loop's rounds.
    assumed: SmallVec<[(Value, Value); 8]>,
    steps: u32,
}

impl Search<'_> {
    fn step(&mut self) -> bool {
        self.steps = self.steps.saturating_sub(1);
        self.steps > 0
    }

    fn agrees(&mut self, value: Value, mask: Value) -> bool {
        let function = self.subject.function;
        match (function[value].op, function.operands(value)) {
            _ if !self.step() => false,
            _ if function[value].ty == Type::MASK && self.is_within(mask, value) => true,
            (Op::SELECT, &[written, on, _]) if self.is_within(mask, written) => self.agrees(on, mask),
            (Op::PHI, _) => self.phi_agrees(value, mask),
            (op, operands) => match op.info().lanes {
                Lanes::Each => operands.iter().all(|operand| self.agrees(*operand, mask)),
                lanes => lanes == Lanes::Gather,
            },
        }
    }

    /// The mask must mean the same lanes on the edges into the phi's block as it does afterwards.
    fn phi_agrees(&mut self, phi: Value, mask: Value) -> bool {
        let Subject { function, dominators, .. } = self.subject;
        if self.assumed.contains(&(phi, mask)) {
            return true;
        }
        let (block, home) = (function.block_of(phi).unwrap_or(Block::ENTRY), function.block_of(mask));
        self.assumed.push((phi, mask));
        let agrees = match (function[mask].op, function.operands(mask)) {
            _ if home.is_none_or(|home| home != block && dominators.dominates(home, block)) => {
                function.operands(phi).iter().all(|input| self.agrees(*input, mask))
            }
            (Op::PHI, _) if home == Some(block) => function
                .phi_inputs(phi)
                .all(|(from, input)| function.phi_input(mask, from).is_some_and(|mask| self.agrees(input, mask))),
            (Op::AND, &[a, b]) => self.agrees(phi, a) || self.agrees(phi, b),
            _ => false,
        };
        self.assumed.pop();
        agrees
    }

    /// Whether every lane of `inner` is plainly in `outer`.
    fn is_within(&mut self, inner: Value, outer: Value) -> bool {
        let function = self.subject.function;
        inner == outer
            || (function[inner].op == Op::AND
                && self.step()
                && function.operands(inner).iter().any(|wider| self.is_within(*wider, outer)))
    }
}
