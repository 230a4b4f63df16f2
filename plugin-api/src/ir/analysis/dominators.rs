//! Dominators, by the iteration of Cooper, Harvey and Kennedy, numbered so that a query is two comparisons.

use super::Flow;
use crate::ir::{Block, Function};

/// Which blocks every path to a block goes through.
#[derive(Debug)]
pub struct Dominators {
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: Option<Block>,
    /// Its number in a preorder walk of the tree; its subtree has the `size` numbers from there.
    number: u32,
    size: u32,
}

impl Dominators {
    /// Computes the tree over the reachable blocks.
    pub fn new(function: &Function, flow: &Flow) -> Self {
        Self::of_graph(function.block_count(), flow.order(), |block| flow.predecessors(block).iter().copied())
    }

    /// Computes the tree of any graph of `block_count` blocks, such as a function's with its edges reversed.
    ///
    /// `order` starts with the root, and has each other reachable block after one of its predecessors and after all
    /// its dominators, as a reverse postorder does.
    pub fn of_graph<I: Iterator<Item = Block>>(
        block_count: usize,
        order: &[Block],
        predecessors: impl Fn(Block) -> I,
    ) -> Self {
        const UNKNOWN: usize = usize::MAX;
        let mut positions = vec![UNKNOWN; block_count];
        order.iter().enumerate().for_each(|(position, block)| positions[block.index()] = position);
        let mut parents = vec![UNKNOWN; order.len()];
        parents[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (position, block) in order.iter().enumerate().skip(1) {
                let sources = predecessors(*block).map(|source| positions[source.index()]);
                let known = sources.filter(|source| parents.get(*source).is_some_and(|parent| *parent != UNKNOWN));
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (parents[a.max(b)], a.min(b));
                    }
                    a
                });
                let common = common.unwrap_or(0);
                changed |= std::mem::replace(&mut parents[position], common) != common;
            }
        }

        let mut nodes = vec![Node::default(); block_count];
        for (position, block) in order.iter().enumerate().rev() {
            nodes[block.index()].size += 1;
            if position > 0 {
                let parent = order[parents[position]];
                nodes[block.index()].parent = Some(parent);
                nodes[parent.index()].size += nodes[block.index()].size;
            }
        }
        let mut next_child = vec![1; order.len()];
        for (position, block) in order.iter().enumerate().skip(1) {
            let node = &mut nodes[block.index()];
            node.number = next_child[parents[position]];
            next_child[parents[position]] += node.size;
            next_child[position] = node.number + 1;
        }
        Self { nodes }
    }

    /// The nearest other block that dominates this one. The root and unreachable blocks have none.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block.index()].parent
    }

    /// Whether every path to the reachable block `inner` goes through `outer`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, outer: Block, inner: Block) -> bool {
        let outer = &self.nodes[outer.index()];
        self.nodes[inner.index()].number.wrapping_sub(outer.number) < outer.size
    }
}
