//! Finds the loads that pixels must make on their helpers' behalf.
//!
//! lavapipe 22.3 gives a helper invocation zero for whatever it loads from a storage buffer. A guest's constants lie
//! in such buffers, so `texture(map, uv * scale)` would take a wrong level along every edge.

use hotshade_plugin_api::ir::analysis::{Flow, Uniformity};
use hotshade_plugin_api::ir::{Block, Function, Lanes, Op, Value};

use super::QUAD_OPS;
use crate::usage::Usage;

/// The loads whose results can pass from a helper to a pixel, sorted.
#[derive(Default)]
pub(crate) struct Lent(Vec<(Value, Loan)>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loan {
    /// The whole quad wants the same.
    Shared,
    /// Each of the four has an address of its own.
    Separate,
}

impl Lent {
    /// Where lanes run `alone`, only derivatives look at helpers. Otherwise every vote and branch of the quad does.
    pub(super) fn new(function: &Function, flow: &Flow, usage: &Usage, alone: bool) -> Self {
        let looks =
            |op: Op| QUAD_OPS.contains(&op) || (!alone && !matches!(op.info().lanes, Lanes::Each | Lanes::Differ));
        let mut waiting: Vec<Value> = usage.notable().filter(|value| looks(function[*value].op)).collect();
        if alone && waiting.is_empty() {
            return Self::default();
        }

        // A helper that takes a branch wrongly is missing from whatever can follow, or never leaves a loop.
        let position = |value: &Value| function.block_of(*value).and_then(|block| flow.position(block));
        let goes_back =
            |block: &Block| function.successors(*block).any(|to| flow.position(to) <= flow.position(*block));
        let past_loops = flow.order().iter().rposition(goes_back).map_or(0, |at| at + 1);
        let end = past_loops.max(waiting.iter().filter_map(position).max().unwrap_or(0) as usize);
        waiting.extend(flow.order()[..end].iter().filter_map(|block| function.last(*block)));

        let (mut seen, mut loads) = (vec![false; function.value_count()], Vec::new());
        while let Some(user) = waiting.pop() {
            for operand in function.operands(user) {
                if !std::mem::replace(&mut seen[operand.index()], true) {
                    waiting.push(*operand);
                    loads.extend(reads_a_buffer(function, *operand).then_some(*operand));
                }
            }
        }
        loads.sort_unstable();
        let uniformity = Uniformity::new(function, flow);
        let loan = |load| if uniformity.is_uniform(load) { Loan::Shared } else { Loan::Separate };
        Self(loads.into_iter().map(|load| (load, loan(load))).collect())
    }

    #[inline]
    pub(crate) fn loan(&self, load: Value) -> Option<Loan> {
        self.0.binary_search_by_key(&load, |(load, _)| *load).ok().map(|index| self.0[index].1)
    }

    pub(super) fn loads(&self) -> impl Iterator<Item = Value> + '_ {
        self.0.iter().map(|(load, _)| *load)
    }
}

/// Draw words lie in a buffer where the push range is too short for them.
fn reads_a_buffer(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::LOAD | Op::LOAD_FORMATTED => !matches!(function[function.operands(value)[0]].op, Op::PRIVATE | Op::TEXEL),
        op => matches!(op, Op::DRAW_WORD | Op::DRAW_WORD_AT),
    }
}
