//! The blocks of a shader, with only the edges that close a loop leading backwards.
//!
//! There is a copy of each callee for every call.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hotshade_plugin_api::compile::Refusal;
use rustc_hash::FxHashMap;

use super::{Location, Trace};
use crate::isa::identify;
use crate::lower::Lowering;

/// Limits that count every copy of a callee.
const MAX_BLOCKS: usize = 100_000;
const MAX_INSTRUCTIONS: usize = 500_000;
const MAX_CALL_DEPTH: usize = 64;

/// A way from one block to another.
#[derive(Clone, Copy)]
pub struct Edge {
    pub to: u32,
    /// Its position among the edges that lead there.
    pub position: u32,
}

#[derive(Clone, Copy)]
pub enum Exit {
    End,
    Jump(Edge),
    /// Takes the first edge if the last instruction's condition holds.
    Branch([Edge; 2]),
    /// Takes the first edge if the latest computed jump was to this place.
    Match(Location, [Edge; 2]),
}

impl Exit {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Exit::End => &[],
            Exit::Jump(edge) => std::slice::from_ref(edge),
            Exit::Branch(edges) | Exit::Match(_, edges) => edges,
        }
    }

    fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Exit::End => &mut [],
            Exit::Jump(edge) => std::slice::from_mut(edge),
            Exit::Branch(edges) | Exit::Match(_, edges) => edges,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    pub start: Location,
    pub instructions: u32,
    pub exit: Exit,
}

/// Block 0 has no instructions, and nothing leads back to it.
pub struct Graph {
    pub nodes: Vec<Node>,
    pub instructions: usize,
    /// The sources of each block's edges, ascending, from `first_source[block]` on.
    sources: Vec<u32>,
    first_source: Vec<u32>,
}

/// A call that has not returned.
#[derive(Clone, Copy)]
struct Frame {
    caller: Option<usize>,
    returns_to: Location,
}

struct Expansion<'t, 'a> {
    trace: &'t Trace<'a>,
    nodes: Vec<Node>,
    frames: Vec<Frame>,
    copies: FxHashMap<(Option<usize>, Location), u32>,
    unfinished: Vec<(u32, Option<usize>)>,
    instructions: usize,
}

impl Expansion<'_, '_> {
    fn add(&mut self, start: Location, exit: Exit) -> Edge {
        self.nodes.push(Node { start, instructions: 0, exit });
        Edge { to: self.nodes.len() as u32 - 1, position: 0 }
    }

    fn edge(&mut self, frame: Option<usize>, start: Location) -> Edge {
        let fresh = self.nodes.len() as u32;
        let to = *self.copies.entry((frame, start)).or_insert(fresh);
        if to == fresh {
            self.add(start, Exit::End);
            self.unfinished.push((to, frame));
        }
        Edge { to, position: 0 }
    }

    fn call(&mut self, caller: Option<usize>, at: Location, returns_to: Location) -> Result<Option<usize>, Refusal> {
        let callers = std::iter::successors(caller, |frame| self.frames[*frame].caller);
        for (depth, frame) in (1..).zip(callers) {
            if self.frames[frame].returns_to == returns_to || depth >= MAX_CALL_DEPTH {
                return Err(at.unsupported(format!("this call is recursive, or over {MAX_CALL_DEPTH} deep")));
            }
        }
        self.frames.push(Frame { caller, returns_to });
        Ok(Some(self.frames.len() - 1))
    }

    /// A chain of blocks that each test for one destination. The last destination needs no test.
    fn computed(&mut self, frame: Option<usize>, at: Location) -> Result<Exit, Refusal> {
        let destinations = self.trace.destinations(at);
        let mut chain = match frame.map(|frame| self.frames[frame]) {
            Some(Frame { caller, returns_to }) if destinations.returns => Some(self.edge(caller, returns_to)),
            _ => None,
        };
        for &place in destinations.places.iter().rev() {
            let hit = self.edge(frame, place);
            chain = Some(match chain {
                Some(miss) => self.add(at, Exit::Match(place, [hit, miss])),
                None => hit,
            });
        }
        chain.map(Exit::Jump).ok_or_else(|| at.unsupported("s_setpc_b64 returns, but there was no call"))
    }

    fn finish(&mut self, node: u32, frame: Option<usize>) -> Result<(), Refusal> {
        let (at, count) = self.trace.block_end(self.nodes[node as usize].start);
        self.instructions += count;
        if self.instructions > MAX_INSTRUCTIONS || self.nodes.len() > MAX_BLOCKS {
            let limits = format!("{MAX_INSTRUCTIONS} instructions or {MAX_BLOCKS} blocks");
            return Err(at.malformed(format!("with its calls expanded, the shader has over {limits}")));
        }
        let words = self.trace.words(at);
        let (row, _, length) = identify(words).map_err(|error| at.malformed(error.to_string()))?;
        let (next, target) = (at.after(length), at.branch_target(words[0]));
        let exit = match row.lowering {
            Lowering::End => Exit::End,
            Lowering::Jump => Exit::Jump(self.edge(frame, target)),
            Lowering::Branch(_) if target != next => Exit::Branch([self.edge(frame, target), self.edge(frame, next)]),
            Lowering::Call => {
                let callee = self.call(frame, at, next)?;
                Exit::Jump(self.edge(callee, target))
            }
            Lowering::SwapPc => {
                let callee = self.call(frame, at, next)?;
                self.computed(callee, at)?
            }
            Lowering::SetPc => self.computed(frame, at)?,
            _ => Exit::Jump(self.edge(frame, next)),
        };
        let node = &mut self.nodes[node as usize];
        (node.instructions, node.exit) = (count as u32, exit);
        Ok(())
    }
}

/// Taken branches are explored first, which keeps the order close to that of the code.
fn reverse_postorder(nodes: &[Node]) -> Vec<u32> {
    let mut order = Vec::with_capacity(nodes.len());
    let mut seen = vec![false; nodes.len()];
    let mut stack = vec![(0, 0)];
    while let Some((node, explored)) = stack.last_mut() {
        match nodes[*node as usize].exit.edges().get(*explored) {
            Some(edge) => {
                *explored += 1;
                if !std::mem::replace(&mut seen[edge.to as usize], true) {
                    stack.push((edge.to, 0));
                }
            }
            None => order.extend(stack.pop().map(|(node, _)| node)),
        }
    }
    order.reverse();
    order
}

/// The order of the code, as far as it agrees with the edges that lead forwards in a reverse postorder. Compilers keep
/// a loop's blocks together, where a search may put all that follows the loop among them.
fn in_code_order(nodes: &[Node], order: &[u32]) -> Vec<u32> {
    let (mut positions, mut waits_for) = (vec![0; nodes.len()], vec![0u32; nodes.len()]);
    (0u32..).zip(order).for_each(|(position, node)| positions[*node as usize] = position);
    let later = |node: u32| {
        let (targets, positions) = (nodes[node as usize].exit.edges().iter().map(|edge| edge.to), &positions);
        targets.filter(move |target| positions[*target as usize] > positions[node as usize])
    };
    order.iter().flat_map(|node| later(*node)).for_each(|target| waits_for[target as usize] += 1);
    let (mut ready, mut sorted) = (BinaryHeap::from([Reverse((Location::ENTRY, 0))]), Vec::with_capacity(order.len()));
    while let Some(Reverse((_, node))) = ready.pop() {
        sorted.push(node);
        for target in later(node) {
            waits_for[target as usize] -= 1;
            if waits_for[target as usize] == 0 {
                ready.push(Reverse((nodes[target as usize].start, target)));
            }
        }
    }
    sorted
}

impl Graph {
    pub fn new(trace: &Trace<'_>) -> Result<Self, Refusal> {
        let (frames, unfinished) = Default::default();
        let nodes = Vec::with_capacity(trace.blocks + 1);
        let copies = FxHashMap::with_capacity_and_hasher(trace.blocks, Default::default());
        let mut expansion = Expansion { trace, nodes, frames, copies, unfinished, instructions: 0 };
        expansion.add(Location::ENTRY, Exit::End);
        expansion.nodes[0].exit = Exit::Jump(expansion.edge(None, Location::ENTRY));
        while let Some((node, frame)) = expansion.unfinished.pop() {
            expansion.finish(node, frame)?;
        }

        let mut order = reverse_postorder(&expansion.nodes);
        if expansion.frames.is_empty() && !order.is_sorted_by_key(|node| expansion.nodes[*node as usize].start) {
            order = in_code_order(&expansion.nodes, &order);
        }
        let mut numbers = vec![0; expansion.nodes.len()];
        for (number, &node) in (0..).zip(&order) {
            numbers[node as usize] = number;
        }
        let mut nodes: Vec<Node> = order.iter().map(|&node| expansion.nodes[node as usize]).collect();
        let mut first_source = vec![0; nodes.len() + 1];
        for edge in nodes.iter_mut().flat_map(|node| node.exit.edges_mut()) {
            edge.to = numbers[edge.to as usize];
            edge.position = first_source[edge.to as usize + 1];
            first_source[edge.to as usize + 1] += 1;
        }
        for block in 0..nodes.len() {
            first_source[block + 1] += first_source[block];
        }
        let mut sources = vec![0; first_source[nodes.len()] as usize];
        for (source, node) in (0..).zip(&nodes) {
            for edge in node.exit.edges() {
                sources[(first_source[edge.to as usize] + edge.position) as usize] = source;
            }
        }
        Ok(Self { nodes, instructions: expansion.instructions, sources, first_source })
    }

    /// The blocks that lead to one, ascending. Those from the block itself on close a loop.
    pub fn sources(&self, block: u32) -> &[u32] {
        &self.sources[self.first_source[block as usize] as usize..self.first_source[block as usize + 1] as usize]
    }
}
