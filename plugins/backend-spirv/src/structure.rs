//! Turns any control flow graph, irreducible ones too, into the nested constructs that SPIR-V demands.
//!
//! Blocks keep their [order](crate::block_order), and are named here by their position in it. A backward edge makes a loop
//! around everything that it spans; a forward edge opens a selection around what it skips. An edge that cannot get to
//! its target directly, because constructs must nest, travels with the others to the end of the innermost construct.
//! There a *guard* tells them apart by a variable that holds the position they are bound for. No block is copied.
//!
//! Compilers' own output needs next to no guards. The alternative, one loop around a switch, would be simpler, and
//! would hide every loop from the driver.

use hotshade_plugin_api::compile::Refusal;
use hotshade_plugin_api::ir::Function;
use hotshade_plugin_api::ir::analysis::Flow;
use smallvec::{SmallVec, smallvec};

/// SPIR-V's own limit is 1,023; routines need a few levels once the driver has inlined them.
pub(crate) const MAX_DEPTH: usize = 1000;

/// One way out of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Port {
    pub(crate) node: u32,
    /// Zero for a jump, or for the way that is taken when a condition is set.
    pub(crate) way: u8,
}

type Ports = SmallVec<[Port; 2]>;
/// Positions, sorted. There is seldom more than one.
type Targets = SmallVec<[u32; 2]>;

/// How a node ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Jump,
    /// On the condition of the node's block.
    Branch,
    /// On whether the wave is bound for a position in this inclusive range.
    Guard(u32, u32),
    /// A loop header's, on a condition that always holds, though the driver cannot know. The other way leaves the loop.
    Decoy,
    Return,
    Unreachable,
}

/// The construct that a node opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opens {
    Nothing,
    Selection { merge: u32 },
    Loop { merge: u32, latch: u32 },
}

/// A SPIR-V block.
#[derive(Debug)]
pub(crate) struct Node {
    /// The position of the block whose instructions it holds.
    pub(crate) code: Option<u32>,
    /// The position that every wave which comes here is bound for, if there is only one.
    pub(crate) bound_for: Option<u32>,
    /// The ports that lead here. A loop header's latch comes last.
    pub(crate) sources: Ports,
    pub(crate) opens: Opens,
    pub(crate) exit: Exit,
    pub(crate) targets: [u32; 2],
}

/// The nodes of a function, each after its dominators.
#[derive(Debug)]
pub(crate) struct Structure {
    pub(crate) nodes: Vec<Node>,
    /// By position: whether a guard or a decoy lies on some way to the block. Then every edge to it must set the variable.
    pub(crate) guarded: Vec<bool>,
}

/// Edges that travel together.
#[derive(Default)]
struct Bundle {
    ports: Ports,
    /// The positions that they are bound for.
    targets: Targets,
}

impl Bundle {
    fn new(node: u32, way: usize, targets: Targets) -> Self {
        Self { ports: SmallVec::from_buf_and_len([Port { node, way: way as u8 }; 2], 1), targets }
    }

    fn bound_for(node: u32, way: usize, target: u32) -> Self {
        Self::new(node, way, SmallVec::from_buf_and_len([target; 2], 1))
    }

    fn join(parked: &mut Option<Self>, other: Self) {
        let Some(bundle) = parked else { return *parked = Some(other) };
        other.ports.iter().for_each(|port| bundle.ports.push(*port));
        for target in &other.targets {
            if let Err(index) = bundle.targets.binary_search(target) {
                bundle.targets.insert(index, *target);
            }
        }
    }
}

/// A construct that is still open.
struct Construct {
    header: u32,
    /// The position of the first block after it.
    end: u32,
    /// What waits for its merge block.
    leaving: Option<Bundle>,
    kind: Kind,
}

enum Kind {
    Selection { has_else: bool },
    Loop { first: u32, again: Option<Bundle> },
}

/// How an edge relates to the innermost loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Forward,
    Continue,
    Break,
}

struct Structurer {
    nodes: Vec<Node>,
    guarded: Vec<bool>,
    /// By position: the end of the loop that starts there, or zero.
    loop_ends: Vec<u32>,
    /// By position: the start of the innermost loop that holds it and starts before it.
    loop_around: Vec<Option<u32>>,
    decoys: bool,
    open: Vec<Construct>,
    /// Which of `open` are loops.
    open_loops: Vec<usize>,
    /// What is falling through to the next block.
    arriving: Option<Bundle>,
}

impl Structure {
    /// With `decoys`, each loop gets a second way out, so that whatever it computes leaves it through a real phi.
    pub(crate) fn new(function: &Function, flow: &Flow, decoys: bool) -> Result<Self, Refusal> {
        let targets = |position: usize| function.successors(flow.order()[position]).filter_map(|to| flow.position(to));
        let count = flow.order().len();
        let (loop_ends, loop_around) = find_loops(count, targets);
        let mut structurer = Structurer {
            nodes: Vec::with_capacity(2 * count),
            guarded: vec![false; count],
            loop_ends,
            loop_around,
            decoys,
            open: Vec::new(),
            open_loops: Vec::new(),
            arriving: Some(Bundle { ports: Ports::new(), targets: smallvec![0] }),
        };
        for position in 0..count as u32 {
            structurer.close_constructs(position);
            let node = structurer.enter(position);
            structurer.leave(node, position, targets(position as usize));
            if structurer.open.len() > MAX_DEPTH {
                return Err(Refusal::unsupported(format!("control flow nests more than {MAX_DEPTH} deep")));
            }
        }
        structurer.close_constructs(count as u32);
        Ok(Self { nodes: structurer.nodes, guarded: structurer.guarded })
    }
}

/// Gives `loop_ends` and `loop_around`. Loops that overlap are made to nest, by stretching the outer one.
fn find_loops<I: Iterator<Item = u32>>(count: usize, targets: impl Fn(usize) -> I) -> (Vec<u32>, Vec<Option<u32>>) {
    let mut ends = vec![0; count];
    for source in 0..count {
        for target in targets(source).filter(|target| *target as usize <= source) {
            ends[target as usize] = source as u32 + 1;
        }
    }
    let mut later: Vec<usize> = Vec::new();
    for first in (0..count).rev() {
        while let Some(inner) = later.pop_if(|inner| (*inner as u32) < ends[first]) {
            ends[first] = ends[first].max(ends[inner]);
        }
        if ends[first] != 0 {
            later.push(first);
        }
    }
    let mut around = vec![None; count];
    let mut open: Vec<u32> = Vec::new();
    for position in 0..count {
        while open.pop_if(|first| ends[*first as usize] <= position as u32).is_some() {}
        around[position] = open.last().copied();
        if ends[position] != 0 {
            open.push(position as u32);
        }
    }
    (ends, around)
}

impl Structurer {
    /// Adds a node that a bundle leads to.
    fn add_node(&mut self, bundle: Bundle) -> (u32, Targets) {
        let node = self.nodes.len() as u32;
        for port in &bundle.ports {
            self.nodes[port.node as usize].targets[usize::from(port.way)] = node;
        }
        let bound_for = bundle.targets.first().copied().filter(|_| bundle.targets.len() == 1);
        let exit = if bundle.targets.is_empty() { Exit::Unreachable } else { Exit::Jump };
        let (code, sources, opens) = (None, bundle.ports, Opens::Nothing);
        self.nodes.push(Node { code, bound_for, sources, opens, exit, targets: [0; 2] });
        (node, bundle.targets)
    }

    /// A node for code or a guard. A merge block that has only just been opened serves as it is.
    fn node_for(&mut self, bundle: Bundle) -> (u32, Targets) {
        if let ([port], Some(last)) = (bundle.ports.as_slice(), self.nodes.last())
            && port.node as usize + 1 == self.nodes.len()
            && (last.code, last.opens, last.exit) == (None, Opens::Nothing, Exit::Jump)
        {
            return (port.node, bundle.targets);
        }
        self.add_node(bundle)
    }

    fn way(&self, targets: &[u32]) -> Option<Way> {
        let Some(Construct { end, kind: Kind::Loop { first, .. }, .. }) =
            self.open_loops.last().map(|i| &self.open[*i])
        else {
            return Some(Way::Forward);
        };
        let mut ways = targets.iter().map(|target| match target {
            _ if target == first => Way::Continue,
            _ if (first..end).contains(&target) => Way::Forward,
            _ => Way::Break,
        });
        let way = ways.next()?;
        ways.all(|other| other == way).then_some(way)
    }

    /// Sends a bundle straight out of the innermost loop or round it, if that is where all of it goes.
    fn park_in_loop(&mut self, bundle: Bundle) -> Option<Bundle> {
        let way = self.way(&bundle.targets);
        match (way, self.open_loops.last().map(|index| &mut self.open[*index])) {
            (Some(Way::Break), Some(construct)) => Bundle::join(&mut construct.leaving, bundle),
            (Some(Way::Continue), Some(Construct { kind: Kind::Loop { again, .. }, .. })) => {
                Bundle::join(again, bundle)
            }
            _ => return Some(bundle),
        }
        None
    }

    /// Where a selection that opens at `position` inside `outer` must end, so that its skipped way misses no target.
    fn selection_end(&self, position: u32, targets: &[u32], outer: &[Construct]) -> u32 {
        let limit = outer.last().map_or(self.guarded.len() as u32, |construct| construct.end);
        let Some(mut end) = targets.iter().copied().find(|target| *target > position) else { return limit };
        // A loop is entered through its header alone.
        while let Some(first) = self.loop_around[end as usize].filter(|first| *first > position) {
            end = first;
        }
        end.min(limit)
    }

    /// Takes one way out of a node past the blocks from `position` on.
    fn skip(&mut self, header: u32, position: u32, bundle: Bundle) {
        if let Some(bundle) = self.park_in_loop(bundle) {
            let end = self.selection_end(position, &bundle.targets, &self.open);
            self.open.push(Construct { header, end, leaving: Some(bundle), kind: Kind::Selection { has_else: false } });
        }
    }

    /// Lets in what is bound for `first..=last`, and sends the rest of the bundle past.
    fn admit(&mut self, bundle: Bundle, first: u32, last: u32) -> Bundle {
        if bundle.targets.iter().all(|target| (first..=last).contains(target)) {
            return bundle;
        }
        let (node, targets) = self.node_for(bundle);
        targets.iter().for_each(|target| self.guarded[*target as usize] = true);
        let (inside, past) = targets.into_iter().partition(|target| (first..=last).contains(target));
        self.nodes[node as usize].exit = Exit::Guard(first, last);
        self.skip(node, last, Bundle::new(node, 1, past));
        Bundle::new(node, 0, inside)
    }

    /// Opens what starts at a position, and gives the node for its block.
    fn enter(&mut self, position: u32) -> u32 {
        let mut bundle = self.arriving.take().expect("in reverse postorder, a forward edge leads to every block");
        let end = self.loop_ends[position as usize];
        if end != 0 {
            bundle = self.admit(bundle, position, end - 1);
            let (header, targets) = self.add_node(bundle);
            self.nodes[header as usize].opens = Opens::Loop { merge: 0, latch: 0 };
            self.open_loops.push(self.open.len());
            self.open.push(Construct { header, end, leaving: None, kind: Kind::Loop { first: position, again: None } });
            bundle = Bundle::new(header, 0, targets);
        }
        bundle = self.admit(bundle, position, position);
        let (node, _) = self.node_for(bundle);
        self.nodes[node as usize].code = Some(position);
        node
    }

    /// Starts the edges that leave a block on their way.
    fn leave(&mut self, node: u32, position: u32, mut targets: impl Iterator<Item = u32>) {
        let bundle = match (targets.next(), targets.next()) {
            (None, _) => return self.nodes[node as usize].exit = Exit::Return,
            (Some(only), None) => Bundle::bound_for(node, 0, only),
            (Some(if_set), Some(if_clear)) => {
                let both = [if_set, if_clear];
                let ways = both.map(|target| self.way(&[target]));
                let far = match ways.map(|way| way == Some(Way::Forward)) {
                    [true, true] => usize::from(if_clear > if_set),
                    [forward, _] => usize::from(forward),
                };
                let leaves_loop = ways[far] != Some(Way::Forward);
                let room = self.selection_end(position, &[both[far]], &self.open) > position + 1;
                if (leaves_loop && ways[0] != ways[1]) || (!leaves_loop && room) {
                    self.nodes[node as usize].exit = Exit::Branch;
                    self.skip(node, position, Bundle::bound_for(node, far, both[far]));
                    Bundle::bound_for(node, 1 - far, both[1 - far])
                } else {
                    // Both ways lead to the same merge block, so the guard there makes the choice.
                    Bundle::new(node, 0, smallvec![if_set.min(if_clear), if_set.max(if_clear)])
                }
            }
        };
        self.arriving = self.park_in_loop(bundle);
    }

    /// Closes the constructs that end just before a position.
    fn close_constructs(&mut self, position: u32) {
        while self.open.last().is_some_and(|construct| construct.end == position) && !self.open_else(position) {
            if let Some(Construct { kind: Kind::Loop { first, .. }, .. }) = self.open.last() {
                // What falls off a loop's end is bound both round it and out of it.
                let first = *first;
                if let Some(bundle) = self.arriving.take() {
                    let again = self.admit(bundle, first, first);
                    self.park_in_loop(again);
                }
                self.open_loops.pop();
            }
            let Some(Construct { header, mut leaving, kind, .. }) = self.open.pop() else { break };
            let latch = match kind {
                Kind::Loop { again: Some(again), .. } => Some(self.add_node(again).0),
                _ => None,
            };
            if let Some(bundle) = self.arriving.take() {
                Bundle::join(&mut leaving, bundle);
            }
            if let Some(leaving) = leaving.as_mut().filter(|_| self.decoys && latch.is_some()) {
                self.nodes[header as usize].exit = Exit::Decoy;
                leaving.ports.push(Port { node: header, way: 1 });
                leaving.targets.iter().for_each(|target| self.guarded[*target as usize] = true);
            }
            let (merge, targets) = self.add_node(leaving.unwrap_or_default());
            self.nodes[header as usize].opens = Opens::Selection { merge };
            if let Some(latch) = latch {
                self.nodes[latch as usize].targets[0] = header;
                self.nodes[header as usize].sources.push(Port { node: latch, way: 0 });
                self.nodes[header as usize].opens = Opens::Loop { merge, latch };
            }
            if !targets.is_empty() {
                self.arriving = self.park_in_loop(Bundle::new(merge, 0, targets));
            }
        }
    }

    /// Where the first arm of a selection jumps over what follows, makes that the second arm instead of closing it.
    fn open_else(&mut self, position: u32) -> bool {
        let (Some(first_arm), Some((_, outer))) = (&self.arriving, self.open.split_last()) else { return false };
        let end = self.selection_end(position - 1, &first_arm.targets, outer);
        match self.open.last_mut() {
            Some(Construct { end: old_end, leaving, kind: Kind::Selection { has_else: has_else @ false }, .. })
                if end > position =>
            {
                (*old_end, *has_else) = (end, true);
                std::mem::swap(leaving, &mut self.arriving);
                true
            }
            _ => false,
        }
    }
}
