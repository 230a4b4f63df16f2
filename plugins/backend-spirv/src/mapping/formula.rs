//! Boolean formulas over one lane's mask bits, as binary decision diagrams, so that equal formulas are equal numbers.
//!
//! Compilers combine EXEC with `and`, `andn2`, `or` and `xor` in many ways. Deciding what those come to is simpler
//! and surer than matching each pattern.

use std::ops::Not;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Past these, the answer is "not proved". Real shaders stay far below both.
const MAX_STEPS: usize = 1 << 18;
const MAX_DEPTH: u32 = 256;

/// A node's index, doubled; the low bit negates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Formula(u32);

impl Formula {
    pub(super) const FALSE: Self = Self(0);
    pub(super) const TRUE: Self = Self(1);

    pub(super) fn constant(set: bool) -> Self {
        Self(set.into())
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// `if unknown { set } else { clear }`. `clear` is never negated, which makes the form unique.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    /// The index of its own node. Later unknowns lie nearer the root, so that narrowing a mask by a new condition
    /// takes one step.
    unknown: u32,
    clear: Formula,
    set: Formula,
}

pub(super) struct Formulas {
    nodes: Vec<Node>,
    by_content: FxHashMap<Node, Formula>,
    conjunctions: FxHashMap<(Formula, Formula), Formula>,
    /// A limit was passed, so no result since can be trusted.
    pub(super) exhausted: bool,
}

impl Formulas {
    /// With room for the masks of this many blocks.
    pub(super) fn new(blocks: usize) -> Self {
        let room = if blocks > 2 { 3 * blocks } else { 0 };
        let mut nodes = Vec::with_capacity(room + 4);
        nodes.push(Node { unknown: 0, clear: Formula::FALSE, set: Formula::FALSE });
        Self {
            nodes,
            by_content: FxHashMap::with_capacity_and_hasher(room, FxBuildHasher),
            conjunctions: FxHashMap::with_capacity_and_hasher(room, FxBuildHasher),
            exhausted: false,
        }
    }

    /// A bit that is independent of all others.
    pub(super) fn unknown(&mut self) -> Formula {
        let unknown = self.nodes.len() as u32;
        self.nodes.push(Node { unknown, clear: Formula::FALSE, set: Formula::TRUE });
        Formula(2 * unknown)
    }

    #[inline]
    pub(super) fn and(&mut self, a: Formula, b: Formula) -> Formula {
        self.and_at(a, b, 0)
    }

    pub(super) fn or(&mut self, a: Formula, b: Formula) -> Formula {
        !self.and(!a, !b)
    }

    pub(super) fn select(&mut self, condition: Formula, on: Formula, off: Formula) -> Formula {
        let (on, off) = (self.and(condition, on), self.and(!condition, off));
        self.or(on, off)
    }

    /// The value that `formula` must have where `facts` hold, if it has one.
    #[inline]
    pub(super) fn decide(&mut self, facts: Formula, formula: Formula) -> Option<bool> {
        match self.and(facts, formula) {
            Formula::FALSE => Some(false),
            both => (both == facts).then_some(true),
        }
    }

    #[inline]
    fn and_at(&mut self, a: Formula, b: Formula, depth: u32) -> Formula {
        match (a.min(b), a.max(b)) {
            (Formula::FALSE, _) => Formula::FALSE,
            (Formula::TRUE, other) => other,
            (a, b) if a == b => a,
            (a, b) if a == !b => Formula::FALSE,
            (a, b) => self.and_of_nodes(a, b, depth),
        }
    }

    fn and_of_nodes(&mut self, a: Formula, b: Formula, depth: u32) -> Formula {
        if let Some(known) = self.conjunctions.get(&(a, b)) {
            return *known;
        }
        self.exhausted |= depth > MAX_DEPTH || self.conjunctions.len() > MAX_STEPS;
        if self.exhausted {
            return Formula::FALSE;
        }
        let unknown = self.nodes[a.0 as usize / 2].unknown.max(self.nodes[b.0 as usize / 2].unknown);
        let [(a_clear, a_set), (b_clear, b_set)] = [a, b].map(|formula| self.split(formula, unknown));
        let (clear, set) = (self.and_at(a_clear, b_clear, depth + 1), self.and_at(a_set, b_set, depth + 1));
        let result = match clear.0 & 1 {
            _ if clear == set => set,
            0 => self.intern(Node { unknown, clear, set }),
            _ => !self.intern(Node { unknown, clear: !clear, set: !set }),
        };
        self.conjunctions.insert((a, b), result);
        result
    }

    /// The formula with the topmost unknown clear, and with it set.
    fn split(&self, formula: Formula, unknown: u32) -> (Formula, Formula) {
        let node = self.nodes[formula.0 as usize / 2];
        match formula.0 & 1 {
            _ if node.unknown != unknown => (formula, formula),
            0 => (node.clear, node.set),
            _ => (!node.clear, !node.set),
        }
    }

    fn intern(&mut self, node: Node) -> Formula {
        if (node.clear, node.set) == (Formula::FALSE, Formula::TRUE) {
            return Formula(2 * node.unknown);
        }
        *self.by_content.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Formula(2 * (self.nodes.len() as u32 - 1))
        })
    }
}
