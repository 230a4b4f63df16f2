//! Finds the loads that pixels must make on their helpers' behalf.
//!
//! lavapipe 22.3 gives a helper invocation zero for whatever it loads from a storage buffer. A guest's constants lie
//! in such buffers, so `texture(map, uv * scale)` would take a wrong level along every edge.

use hotshade_plugin_api::ir::analysis::{Flow, Uniformity};
use hotshade_plugin_api::ir::{Function, Lanes, Op, Value};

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
        if waiting.is_empty() {
            return Self::default();
        }

        // A helper that takes a branch wrongly is missing from whatever can follow.
        let position = |value: &Value| function.block_of(*value).and_then(|block| flow.position(block));
        let mut end = waiting.iter().filter_map(position).max().unwrap_or(0);
        let mut leads_there = 0..end;
        for (block, at) in flow.order().iter().zip(0..).skip(end as usize) {
            if function.successors(*block).any(|target| flow.position(target) <= Some(end)) {
                (end, leads_there) = (at, 0..at + 1);
            }
        }
        waiting.extend(leads_there.filter_map(|at| function.last(flow.order()[at as usize])));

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
