//! The order that blocks are written in: a reverse postorder in which nothing lies inside a loop but the loop.
//!
//! A plain one may put what follows a loop ahead of its latch. That code would be nested in the loop, and waves that
//! leave after different numbers of rounds would not meet at a barrier there.

use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Block, Function};

use crate::structure::MAX_DEPTH;

pub(crate) fn with_loops_together(function: &Function) -> Flow {
    let flow = Flow::new(function);
    if flow.order().len() <= 2 {
        return flow;
    }
    let mut order = flow.order().to_vec();
    let mut positions = vec![0; function.block_count()];
    order.iter().enumerate().for_each(|(position, block)| positions[block.index()] = position);
    // By block: the latest header whose loop was found to hold it.
    let mut loops: Vec<Option<Block>> = vec![None; function.block_count()];
    // A function that needs more has loops nested too deep, and is refused anyway.
    let mut effort = MAX_DEPTH * order.len();
    let mut to_visit = Vec::new();

    for first in 0..order.len() {
        let header = order[first];
        let (mut end, mut size) = (first, 0);
        to_visit.push(header);
        while let Some(block) = to_visit.pop().filter(|_| effort > 0) {
            for source in flow.predecessors(block) {
                if positions[source.index()] >= first && loops[source.index()].replace(header) != Some(header) {
                    (end, size, effort) = (end.max(positions[source.index()] + 1), size + 1, effort.saturating_sub(1));
                    to_visit.push(*source);
                }
            }
        }
        if first + size < end && effort > 0 {
            order[first..end].sort_by_key(|block| loops[block.index()] != Some(header));
            (first..end).for_each(|position| positions[order[position].index()] = position);
        }
    }
    if order == flow.order() { flow } else { Flow::in_order(function, order) }
}
