//! The control flow graph: an order to visit blocks in, and the edges into each.

use crate::ir::{Block, Function};

const UNREACHED: u32 = u32::MAX;

/// The reachable blocks of a function and the edges between them.
#[derive(Debug)]
pub struct Flow {
    order: Vec<Block>,
    positions: Vec<u32>,
    /// Where each block's run of `predecessors` starts, and one more for the end.
    starts: Vec<u32>,
    predecessors: Vec<Block>,
}

impl Flow {
    /// Follows the function's branches from its entry.
    pub fn new(function: &Function) -> Self {
        Self::in_order(function, reverse_postorder(function))
    }

    /// The same graph in another order, which must hold each reachable block once, and after one of its predecessors.
    pub fn in_order(function: &Function, order: Vec<Block>) -> Self {
        let mut positions = vec![UNREACHED; function.block_count()];
        let mut starts = vec![0; function.block_count() + 1];
        for (position, block) in order.iter().enumerate() {
            positions[block.index()] = position as u32;
            function.successors(*block).for_each(|target| starts[target.index()] += 1);
        }
        let mut total = 0;
        for end in &mut starts {
            total += *end;
            *end = total;
        }
        let mut predecessors = vec![Block::ENTRY; total as usize];
        for block in order.iter().rev() {
            for target in function.successors(*block) {
                starts[target.index()] -= 1;
                predecessors[starts[target.index()] as usize] = *block;
            }
        }
        Self { order, positions, starts, predecessors }
    }

    /// The reachable blocks in reverse postorder: only the edges that close a loop lead backwards.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// A block's position in [`order`](Self::order), if it is reachable.
    #[inline]
    pub fn position(&self, block: Block) -> Option<u32> {
        Some(self.positions[block.index()]).filter(|position| *position != UNREACHED)
    }

    /// The reachable blocks that lead to this one, by position.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}

fn reverse_postorder(function: &Function) -> Vec<Block> {
    let mut seen = vec![false; function.block_count()];
    let mut order = Vec::with_capacity(function.block_count());
    let mut path = Vec::with_capacity(function.block_count());
    let mut next = Some(Block::ENTRY);
    loop {
        if let Some(block) = next {
            seen[block.index()] = true;
            // Searching the higher block first keeps the guest's own order wherever it is a valid one.
            let mut targets = function.successors(block);
            let first = targets.next().unwrap_or(block);
            let second = targets.next().unwrap_or(first);
            path.push((block, [first.max(second), first.min(second)]));
        }
        let Some(&(block, targets)) = path.last() else { break };
        next = targets.into_iter().find(|target| !seen[target.index()]);
        if next.is_none() {
            order.push(block);
            path.pop();
        }
    }
    order.reverse();
    order
}
