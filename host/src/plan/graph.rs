//! The values that a plan could compute, each held once, and their way into a list of steps.
//!
//! Compilers load one descriptor many times, and in pieces of different sizes. So a read is a single word here, which
//! makes equal descriptors equal nodes. Neighbouring words are joined again at the end, to spare the emulator calls.

use hotshade_plugin_api::ir::{Op, Type};
use rustc_hash::FxHashMap;

use super::step::{LONGEST_READ, Pair, Slot, Step};

/// A node's position in its graph, after those of its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(u32);

impl Id {
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a read counts its offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Source {
    /// A guest address, as [`Op::GLOBAL`].
    Pointer(Id),
    /// A descriptor's four words and then an offset, as [`Op::FLAT_ELEMENT`].
    Buffer([Id; 5]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Constant(u64),
    UserData(u32),
    ProgramAddress(u32),
    /// An op with fewer operands repeats its first.
    Compute {
        op: Op,
        ty: Type,
        immediate: u64,
        operands: [Id; 3],
    },
    /// One word.
    Read {
        source: Source,
        offset: i32,
    },
}

impl Node {
    fn operands(&self) -> &[Id] {
        match self {
            Self::Constant(_) | Self::UserData(_) | Self::ProgramAddress(_) => &[],
            Self::Compute { operands, .. } => operands,
            Self::Read { source: Source::Pointer(address), .. } => std::slice::from_ref(address),
            Self::Read { source: Source::Buffer(ids), .. } => ids,
        }
    }
}

pub(super) struct Graph {
    nodes: Vec<Node>,
    known: FxHashMap<Node, Id>,
}

/// Steps, and where they leave the nodes that were asked for.
pub(super) struct Schedule {
    pub steps: Vec<Step>,
    /// How many slots there are in all.
    pub slots: u32,
    places: Vec<Pair>,
}

impl Graph {
    pub fn new() -> Self {
        const USUAL: usize = 28;
        Self { nodes: Vec::with_capacity(USUAL), known: FxHashMap::with_capacity_and_hasher(USUAL, Default::default()) }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn add(&mut self, node: Node) -> Id {
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Id(self.nodes.len() as u32 - 1)
        })
    }

    /// The steps that the results need.
    pub fn schedule(&self, results: impl Iterator<Item = Id>) -> Schedule {
        let mut needed = vec![false; self.nodes.len()];
        results.for_each(|result| needed[result.index()] = true);
        let mut reads = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.operands().iter().for_each(|operand| needed[operand.index()] = true);
                if let Node::Read { source, offset } = *node {
                    reads.push((source, offset, index));
                }
            }
        }
        // The shader's own order is nearly sorted.
        reads.reverse();
        reads.sort_unstable();
        let runs = reads.chunk_by(|a, b| a.0 == b.0 && a.1.checked_add(4) == Some(b.1));
        let mut run_of = vec![&reads[..0]; self.nodes.len()];
        for run in runs.flat_map(|run| run.chunks(LONGEST_READ)) {
            run.iter().for_each(|(_, _, index)| run_of[*index] = run);
        }

        let steps = Vec::with_capacity(self.nodes.len() - reads.len() / 2);
        let mut schedule = Schedule { steps, slots: 1, places: vec![[Slot::ZERO; 2]; self.nodes.len()] };
        for (index, node) in self.nodes.iter().enumerate() {
            if !needed[index] {
                continue;
            }
            let run = run_of[index];
            let (offset, words) = (run.first().map_or(0, |first| first.1), run.len() as u8);
            let place = schedule.compute(*node, offset, words);
            schedule.places[index] = place;
            for (slot, (_, _, member)) in (place[0].0..).zip(run) {
                (schedule.places[*member], needed[*member]) = ([Slot(slot), Slot::ZERO], false);
            }
        }
        schedule
    }
}

impl Schedule {
    /// Where the low word of a result lies.
    pub fn slot(&self, id: Id) -> Slot {
        self.places[id.index()][0]
    }

    /// Where both words of a result lie.
    pub fn pair(&self, id: Id) -> Pair {
        self.places[id.index()]
    }

    /// Adds what a node takes. A read is the whole run that it belongs to, with this offset and length.
    fn compute(&mut self, node: Node, offset: i32, words: u8) -> Pair {
        let step = match node {
            Node::Constant(bits) => {
                let word = |word| if word == 0 { Slot::ZERO } else { self.push(Step::Constant(word))[0] };
                return [bits as u32, (bits >> 32) as u32].map(word);
            }
            Node::Compute { op: Op::PACK, operands: [low, high, _], .. } => return [self.slot(low), self.slot(high)],
            Node::Compute { op: Op::LOW, operands: [value, ..], .. } => return [self.pair(value)[0], Slot::ZERO],
            Node::Compute { op: Op::HIGH, operands: [value, ..], .. } => return [self.pair(value)[1], Slot::ZERO],
            Node::Compute { op, ty, immediate, operands } => {
                Step::Compute { op: op.0, ty: ty.0, immediate, operands: operands.map(|id| self.pair(id)) }
            }
            Node::UserData(index) => Step::UserData(index),
            Node::ProgramAddress(index) => Step::ProgramAddress(index),
            Node::Read { source: Source::Pointer(address), .. } => {
                Step::ReadPointer { address: self.pair(address), offset, words }
            }
            Node::Read { source: Source::Buffer(ids), .. } => {
                let [a, b, c, d, start] = ids.map(|id| self.slot(id));
                Step::ReadBuffer { descriptor: [a, b, c, d], start, offset, words }
            }
        };
        self.push(step)
    }

    fn push(&mut self, step: Step) -> Pair {
        let first = self.slots;
        self.slots += step.slots() as u32;
        self.steps.push(step);
        [Slot(first), if step.slots() == 2 { Slot(first + 1) } else { Slot::ZERO }]
    }
}
