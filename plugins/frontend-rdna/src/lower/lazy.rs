//! What a register holds, and how that becomes an IR value only once something reads it.
//!
//! Most of what the hardware writes is never read: carries, SCC, the inactive lanes of a VGPR, and whatever a
//! register held before a merge. So a register may hold a [`Node`] that says how to make its value. This needs no
//! liveness analysis, and a phi gets the type that its reader asks for, so that lane masks stay masks.

use hotshade_plugin_api::ir::{Block, Builder, Effect, Interpolation, Type, Value};

use super::interpolation::Channel;
use super::{Logic, Lowerer};
use crate::flow::Graph;

/// Makes a mask or a word from four values.
pub type Recipe = fn(&mut Builder<'_>, [Value; 4]) -> Value;

/// A register's contents: an IR value or a node. Where that is a mask, the register holds one half of its bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot(u32);

/// The registers that hold a mask or 64 bits. In a wave of 32 lanes, a mask's second is ignored.
pub type Pair = [Slot; 2];

impl Slot {
    const NODE: u32 = 1 << 31;
    const HIGH: u32 = 1 << 30;
    /// A spilled lane that has to be read from its VGPR.
    pub const STALE: Slot = Slot(u32::MAX);

    #[inline]
    pub fn of(value: Value) -> Slot {
        Slot(value.0)
    }

    /// Zero if they are equal. Unlike `==`, it can be or-ed together in vector registers.
    pub fn difference(self, other: Slot) -> u32 {
        self.0 ^ other.0
    }

    /// Both halves of the mask that this is the low half of.
    pub fn halves(self) -> Pair {
        [self, Slot(self.0 | Self::HIGH)]
    }

    #[inline]
    fn node(self) -> Option<usize> {
        (self.0 & Self::NODE != 0).then_some((self.0 & (Self::HIGH - 1)) as usize)
    }

    #[inline]
    pub fn value(self) -> Option<Value> {
        (self.0 & Self::NODE == 0).then_some(Value(self.0 & (Self::HIGH - 1)))
    }

    fn half(self) -> u32 {
        u32::from(self.0 & Self::HIGH != 0)
    }
}

/// Which form a register's contents come in. Of two that are combined, the greater wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    /// Nothing but all zeros and all ones went into it, which are as good in either form.
    Either,
    Bits,
    Mask,
}

#[derive(Clone, Copy)]
pub enum Formula {
    /// A recipe's result, in the lanes of a mask if it is itself one.
    Deferred {
        recipe: Recipe,
        arguments: [Value; 4],
        within: Option<Value>,
    },
    /// A VGPR that was written under a mask.
    Masked {
        mask: Value,
        new: Value,
        old: Slot,
    },
    /// A VGPR that holds one of a pixel's barycentric weights.
    Weight {
        mode: Interpolation,
        axis: u8,
    },
    /// A VGPR that holds `P0 + I * P10` in the lanes of a mask. Mostly only the interpolation's second step reads it.
    HalfWay {
        mask: Value,
        channel: Channel,
        weight: Slot,
        old: Slot,
    },
    /// A VGPR that had one lane written.
    Lane {
        lane: u8,
        new: Slot,
        old: Slot,
    },
    /// One input for each edge into the block, from this position in [`Lazy::inputs`] on.
    Phi {
        first_input: u32,
        on_first_way: Slot,
    },
    /// A bitwise op or a choice, where it is not yet known whether masks or bits are meant.
    Bitwise {
        logic: Logic,
        operands: [Slot; 2],
    },
    Choice {
        flag: Value,
        operands: [Slot; 2],
    },
    /// The flag that says whether one register or two hold anything but zero.
    NotZero {
        registers: Pair,
        wide: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Node {
    formula: Formula,
    /// The value goes at the end of this block, which dominates every reader.
    block: Block,
    holds: Holds,
    /// How many `Bitwise` and `Choice` nodes lie beneath it, which bounds the recursion in reading it.
    depth: u8,
    value: Option<Value>,
    /// Its value as a mask, and the high half that went into that.
    mask: Option<(Value, Slot)>,
}

pub struct Lazy {
    nodes: Vec<Node>,
    pub inputs: Vec<Slot>,
    /// Phis whose inputs are still to be made, with the nodes that they came from.
    open_phis: Vec<(Value, Pair)>,
    layers: Vec<usize>,
}

impl Lazy {
    pub fn with_room(blocks: usize) -> Self {
        let (nodes, inputs) = (Vec::with_capacity(8 * blocks + 16), Vec::with_capacity(8 * blocks));
        Self { nodes, inputs, open_phis: Vec::new(), layers: Vec::new() }
    }

    pub fn size(&self) -> usize {
        self.nodes.len() + self.inputs.len()
    }

    #[inline]
    pub fn formula(&self, slot: Slot) -> Option<&Formula> {
        Some(&self.nodes.get(slot.node()?)?.formula)
    }

    /// What a register holds if the wave takes the first way into each block.
    pub fn on_first_way(&self, slot: Slot) -> Slot {
        match self.formula(slot) {
            Some(Formula::Phi { on_first_way, .. }) => *on_first_way,
            _ => slot,
        }
    }

    /// The inputs of a phi, if that is what a slot holds. Those that close a loop are stale until they are known.
    pub fn phi_inputs(&self, slot: Slot, graph: &Graph) -> Option<&[Slot]> {
        let Node { formula: Formula::Phi { first_input, .. }, block, .. } = self.nodes.get(slot.node()?)? else {
            return None;
        };
        Some(&self.inputs[*first_input as usize..][..graph.sources(block.0).len()])
    }

    pub fn depth(&self, slot: Slot) -> u8 {
        slot.node().map_or(0, |node| self.nodes[node].depth)
    }
}

impl Lowerer<'_> {
    #[inline(always)]
    pub(super) fn node(&mut self, holds: Holds, formula: Formula) -> Slot {
        let depth = match formula {
            Formula::Bitwise { operands: [a, b], .. } | Formula::Choice { operands: [a, b], .. } => {
                1 + self.lazy.depth(a).max(self.lazy.depth(b))
            }
            _ => 0,
        };
        let (block, index) = (self.block(), self.lazy.nodes.len() as u32);
        self.lazy.nodes.push(Node { formula, block, holds, depth, value: None, mask: None });
        Slot(Slot::NODE | index)
    }

    pub(super) fn deferred_word(&mut self, recipe: Recipe, argument: Value) -> Slot {
        self.node(Holds::Bits, Formula::Deferred { recipe, arguments: [argument; 4], within: None })
    }

    pub(super) fn deferred_mask(&mut self, recipe: Recipe, arguments: [Value; 4], within: Option<Value>) -> Slot {
        self.node(Holds::Mask, Formula::Deferred { recipe, arguments, within })
    }

    #[inline]
    pub(super) fn holds(&self, slot: Slot) -> Holds {
        let Some(value) = slot.value() else { return slot.node().map_or(Holds::Bits, |at| self.lazy.nodes[at].holds) };
        match self.known(value) {
            _ if self.function()[value].ty == Type::MASK => Holds::Mask,
            Some(0 | 0xffff_ffff) => Holds::Either,
            _ => Holds::Bits,
        }
    }

    /// Goes on at the end of a block, or just before the jump that ends it.
    pub(super) fn go_to(&mut self, block: Block) {
        match self.function().last(block).filter(|last| self.function()[*last].op.info().effect == Effect::Ends) {
            Some(jump) => self.insert_before(jump),
            None => {
                self.append_to(block);
                let origin = self.at.byte_offset();
                self.set_origin(origin);
            }
        }
    }

    #[inline]
    pub(super) fn in_block(&mut self, block: Block, make: impl FnOnce(&mut Self) -> Value) -> Value {
        let here = self.block();
        if block == here {
            return make(self);
        }
        self.go_to(block);
        let value = make(self);
        self.go_to(here);
        value
    }

    /// A register's 32 bits, in every lane.
    #[inline]
    pub(super) fn bits(&mut self, slot: Slot) -> Value {
        let value = match slot.node() {
            Some(node) => self.make(node),
            None => Value(slot.0 & !Slot::HIGH),
        };
        if self.function()[value].ty == Type::MASK { self.bits_of_mask(value, slot.half()) } else { value }
    }

    #[inline(never)]
    fn bits_of_mask(&mut self, mask: Value, half: u32) -> Value {
        self.crew.has_seen_mask_bits = true;
        self.mask_bits(mask, half)
    }

    #[inline]
    fn make(&mut self, index: usize) -> Value {
        self.lazy.nodes[index].value.unwrap_or_else(|| self.make_anew(index))
    }

    fn make_anew(&mut self, index: usize) -> Value {
        let Node { formula, block, .. } = self.lazy.nodes[index];
        let value = match formula {
            Formula::Weight { mode, axis } => self.in_block(block, |l| l.barycentric(axis, mode)),
            Formula::Masked { .. } | Formula::Lane { .. } | Formula::HalfWay { .. } => return self.make_layers(index),
            Formula::Phi { .. } => self.open_phi(block, Type::B32, [Slot(Slot::NODE | index as u32); 2]),
            Formula::Deferred { recipe, arguments, within } => self.in_block(block, |l| {
                let value = recipe(l, arguments);
                within.map_or(value, |lanes| l.and(value, lanes))
            }),
            Formula::Bitwise { logic, operands } => self.in_block(block, |l| {
                let [a, b] = operands.map(|operand| l.bits(operand));
                l.combine(logic, a, b)
            }),
            Formula::Choice { flag, operands } => self.in_block(block, |l| {
                let [a, b] = operands.map(|operand| l.bits(operand));
                l.select(flag, a, b)
            }),
            Formula::NotZero { registers, wide } => self.in_block(block, |l| l.not_zero(registers, wide)),
        };
        *self.lazy.nodes[index].value.insert(value)
    }

    /// Makes a VGPR's partial writes, from the oldest that is not made yet.
    fn make_layers(&mut self, top: usize) -> Value {
        let floor = self.lazy.layers.len();
        let mut beneath = Slot(Slot::NODE | top as u32);
        while let Some(index) = beneath.node()
            && let Node {
                formula: Formula::Masked { old, .. } | Formula::Lane { old, .. } | Formula::HalfWay { old, .. },
                value: None,
                ..
            } = self.lazy.nodes[index]
        {
            self.lazy.layers.push(index);
            beneath = old;
        }
        let mut value = self.bits(beneath);
        while self.lazy.layers.len() > floor
            && let Some(index) = self.lazy.layers.pop()
        {
            let Node { formula, block, .. } = self.lazy.nodes[index];
            value = self.in_block(block, |l| match formula {
                Formula::Masked { mask, new, .. } => l.select(mask, new, value),
                Formula::Lane { lane, new, .. } => {
                    let new = l.bits(new);
                    ir!(l, (write_lane value new { u32::from(lane) }))
                }
                Formula::HalfWay { mask, channel, weight, .. } => {
                    let new = l.first_step(channel, weight);
                    l.select(mask, new, value)
                }
                _ => value,
            });
            self.lazy.nodes[index].value = Some(value);
        }
        value
    }

    /// The mask or flag whose low half, at least, a slot holds outright.
    fn whole_mask(&mut self, slot: Slot) -> Option<Value> {
        let value = match (slot.node(), self.lazy.formula(slot)) {
            (Some(node), Some(Formula::Deferred { .. } | Formula::NotZero { .. })) => self.make(node),
            _ => slot.value()?,
        };
        (self.function()[value].ty == Type::MASK && slot.half() == 0).then_some(value)
    }

    /// SCC, which is a mask whatever the size of the wave.
    pub(super) fn flag(&mut self, slot: Slot) -> Value {
        self.lanes(slot.halves())
    }

    /// The mask that a register, or two, hold.
    pub(super) fn lanes(&mut self, [low, high]: Pair) -> Value {
        let is_whole = !self.launch.wave64 || high == low.halves()[1];
        if is_whole && let Some(mask) = self.whole_mask(low) {
            return mask;
        }
        // A flag's phi has no second node.
        let high = if is_whole { low.halves()[1] } else { high };
        if let (Some(first), Some(second)) = (low.node(), high.node()) {
            let (node, other) = (self.lazy.nodes[first], self.lazy.nodes[second]);
            let zip = |a: [Slot; 2], b: [Slot; 2]| [0, 1].map(|at| [a[at], b[at]]);
            let made = match (node.mask, node.formula, other.formula) {
                (Some((mask, with)), ..) => (with == high).then_some(mask),
                _ if node.block != other.block => None,
                (_, Formula::Phi { .. }, Formula::Phi { .. }) => {
                    Some(self.open_phi(node.block, Type::MASK, [low, high]))
                }
                (_, Formula::Bitwise { logic, operands }, Formula::Bitwise { logic: same, operands: highs })
                    if logic == same =>
                {
                    Some(self.in_block(node.block, |l| {
                        let [a, b] = zip(operands, highs).map(|operand| l.lanes(operand));
                        l.combine_masks(logic, a, b)
                    }))
                }
                (_, Formula::Choice { flag, operands }, Formula::Choice { flag: same, operands: highs })
                    if flag == same =>
                {
                    Some(self.in_block(node.block, |l| {
                        let [a, b] = zip(operands, highs).map(|operand| l.lanes(operand));
                        l.choose_mask(flag, a, b)
                    }))
                }
                _ => None,
            };
            if let Some(mask) = made {
                self.lazy.nodes[first].mask = Some((mask, high));
                return mask;
            }
        }
        self.lanes_by_halves([low, high])
    }

    /// The mask of two registers that did not come about together.
    fn lanes_by_halves(&mut self, [low, high]: Pair) -> Value {
        let low = self.bits(low);
        let high = if self.launch.wave64 { self.bits(high) } else { low };
        self.first_lane_as_launched(low, high).unwrap_or_else(|| self.to_mask(low, high))
    }

    fn open_phi(&mut self, block: Block, ty: Type, nodes: Pair) -> Value {
        let phi = self.phi(block, ty);
        self.lazy.open_phis.push((phi, nodes));
        phi
    }

    /// Gives every phi that was read its inputs, once all blocks have been lowered.
    pub(super) fn close_phis(&mut self) {
        let mut made = Vec::new();
        while let Some((phi, nodes)) = self.lazy.open_phis.pop() {
            let [Some(&Formula::Phi { first_input: low, .. }), Some(&Formula::Phi { first_input: high, .. })] =
                nodes.map(|node| self.lazy.formula(node))
            else {
                continue;
            };
            let block = self.function().block_of(phi).unwrap_or(Block::ENTRY);
            for (position, &source) in self.graph.sources(block.0).iter().enumerate() {
                if !self.leads(source, block.0) {
                    continue;
                }
                let inputs = [low, high].map(|first| self.lazy.inputs[first as usize + position]);
                self.go_to(Block(source));
                let value = match self.function()[phi].ty {
                    Type::MASK if nodes[1].half() == 1 => self.flag(inputs[0]),
                    Type::MASK => self.lanes(inputs),
                    _ => self.bits(inputs[0]),
                };
                made.push((Block(source), value));
            }
            self.function_mut().set_phi_inputs(phi, made.drain(..));
        }
    }
}
