//! Writes the nodes of the structure, with their phis and branches.
//!
//! A phi's inputs are *carried* along the edges to its block, and wherever two such edges meet they pass through an
//! `OpPhi`. Behind a guard, where edges to several blocks travel together, they pass through variables instead.

use hotshade_plugin_api::compile::Refusal;
use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Block, Op, Value};
use rspirv::spirv::{LoopControl, Op as Spv, SelectionControl};
use rustc_hash::FxHashMap;

use super::Emitter;
use crate::spirv::{Expr, Id, Ty};
use crate::structure::{Exit, Node, Opens, Port, Structure};

struct Control<'e, 'a, 'w> {
    emitter: &'e mut Emitter<'a, 'w>,
    flow: &'e Flow,
    structure: &'e Structure,
    first_label: Id,
    /// The same for the blocks that the nodes end in. Those are others where their code may hold loops.
    first_end: Id,
    /// For the live phis of a block, each copy in turn.
    carried: Vec<Expr<'w>>,
    /// By node and way: the part of `carried` that leaves there.
    leaving: Vec<[(usize, usize); 2]>,
    /// By position: what the first edge to the block carried, which settles its phis' types.
    first_carried: Vec<Option<usize>>,
    /// By position: the variables of a guarded block's phis.
    phi_variables: FxHashMap<u32, Vec<(Id, Ty)>>,
    /// The position that the wave is bound for, for the guards.
    destination: Option<Id>,
    /// Where in the code the phis of the open loops await their latch's values.
    gaps: Vec<usize>,
    /// For each open loop: its first of `gaps`.
    loops: Vec<usize>,
    /// Room to gather a phi's operands in.
    operands: Vec<Expr<'w>>,
}

pub(super) fn write_nodes(emitter: &mut Emitter<'_, '_>, flow: &Flow, structure: &Structure) -> Result<(), Refusal> {
    let first_label = emitter.w.ids(structure.nodes.len() as u32);
    let first_end = if emitter.takes_turns { emitter.w.ids(structure.nodes.len() as u32) } else { first_label };
    let mut control = Control {
        emitter,
        flow,
        structure,
        first_label,
        first_end,
        carried: Vec::with_capacity(8 * structure.nodes.len().saturating_sub(2)),
        leaving: vec![Default::default(); structure.nodes.len()],
        first_carried: vec![None; flow.order().len()],
        phi_variables: FxHashMap::default(),
        destination: None,
        gaps: Vec::new(),
        loops: Vec::new(),
        operands: Vec::new(),
    };
    structure.nodes.iter().zip(0..).try_for_each(|(node, number)| control.write_node(node, number))
}

impl<'a, 'w> Control<'_, 'a, 'w> {
    fn label(&self, node: u32) -> Id {
        self.first_label + node
    }

    fn end_of(&self, node: u32) -> Id {
        let is_apart = self.emitter.takes_turns && self.structure.nodes[node as usize].code.is_some();
        node + if is_apart { self.first_end } else { self.first_label }
    }

    fn live_phis(&self, block: Block) -> impl Iterator<Item = Value> + use<'a> {
        let usage = &self.emitter.choice.usage;
        self.emitter.function.phis(block).filter(|phi| usage.is_live(*phi))
    }

    fn write_node(&mut self, node: &Node, number: u32) -> Result<(), Refusal> {
        let w = self.emitter.w;
        w.raw(Spv::Label, &[self.label(number)]);
        let arrived = self.join_carried(node);
        let condition = match (node.code, node.exit) {
            (Some(position), _) => self.write_block(position, arrived, number)?,
            (None, Exit::Guard(first, last)) => {
                let destination = w.op(Spv::Load, Ty::U32, &[w.literal(self.destination())]);
                if first == last { destination.equals(first) } else { (destination - first).below(last - first + 1) }
            }
            (None, exit) => {
                self.leaving[number as usize][0] = arrived;
                if exit == Exit::Decoy { w.hidden_zero().equals(0) } else { w.bool(true) }
            }
        };
        if node.exit == Exit::Jump && node.targets[0] < number {
            let gaps = self.gaps.drain(self.loops.pop().unwrap_or(0)..);
            for (gap, value) in gaps.zip(&self.carried[arrived.0..arrived.1]) {
                let id = w.id_of(*value);
                w.code()[gap] = id;
            }
        }
        self.emitter.values.end_node();

        if self.end_of(number) != self.label(number) {
            self.emitter.go_on_in(self.end_of(number));
        }
        match node.opens {
            Opens::Nothing => {}
            Opens::Selection { merge } => {
                w.raw(Spv::SelectionMerge, &[self.label(merge), SelectionControl::NONE.bits()])
            }
            Opens::Loop { merge, latch } => {
                w.raw(Spv::LoopMerge, &[self.label(merge), self.label(latch), LoopControl::NONE.bits()]);
            }
        }
        let [first, second] = node.targets.map(|target| self.label(target));
        match node.exit {
            Exit::Jump => w.raw(Spv::Branch, &[first]),
            Exit::Branch | Exit::Guard(..) | Exit::Decoy => {
                w.raw(Spv::BranchConditional, &[w.id_of(condition), first, second])
            }
            Exit::Return => w.raw(Spv::Return, &[]),
            Exit::Unreachable => w.raw(Spv::Unreachable, &[]),
        }
        Ok(())
    }

    fn destination(&mut self) -> Id {
        *self.destination.get_or_insert_with(|| self.emitter.values.variable(Ty::U32))
    }

    /// Merges what the edges into a node carry, and gives its part of `carried`.
    fn join_carried(&mut self, node: &Node) -> (usize, usize) {
        let (w, is_header) = (self.emitter.w, matches!(node.opens, Opens::Loop { .. }));
        let carries = node.bound_for.is_some_and(|position| !self.structure.guarded[position as usize]);
        let (forward, latch) = node.sources.split_at(node.sources.len() - usize::from(is_header));
        let part = |port: &Port| self.leaving[port.node as usize][usize::from(port.way)];
        let (first, end) = forward.first().filter(|_| carries).map_or((0, 0), part);
        if forward.len() <= 1 && !is_header {
            return (first, end);
        }

        let start = self.carried.len();
        self.loops.extend(is_header.then_some(self.gaps.len()));
        for offset in 0..end - first {
            let input = |port| self.carried[part(port).0 + offset];
            let mut joined = self.carried[first + offset];
            if is_header || forward[1..].iter().any(|port| input(port) != joined) {
                self.operands.clear();
                for port in forward {
                    self.operands.extend([input(port), w.literal(self.end_of(port.node))]);
                }
                for port in latch {
                    self.operands.extend([w.literal(0), w.literal(self.end_of(port.node))]);
                }
                joined = w.op(Spv::Phi, joined.ty, &self.operands);
                self.gaps.extend(is_header.then(|| w.code().len() - 2));
            }
            self.carried.push(joined);
        }
        (start, self.carried.len())
    }

    /// Writes a block's instructions, and gives the condition of its branch.
    fn write_block(&mut self, position: u32, arrived: (usize, usize), node: u32) -> Result<Expr<'w>, Refusal> {
        let (w, function, block) = (self.emitter.w, self.emitter.function, self.flow.order()[position as usize]);
        let variables = self.phi_variables.get(&position);
        let mut index = 0;
        for phi in self.live_phis(block) {
            for copy in 0..self.emitter.copies_of(phi) {
                let joined = match variables {
                    Some(variables) => w.op(Spv::Load, variables[index].1, &[w.literal(variables[index].0)]),
                    None => self.carried[arrived.0 + index],
                };
                self.emitter.values.define(phi, copy, joined);
                index += 1;
            }
            self.emitter.check_needs(phi)?;
        }

        self.emitter.instructions(block)?;
        let branch = function.last(block).filter(|last| function[*last].op == Op::BRANCH);
        let condition = branch.map_or(w.bool(true), |branch| self.emitter.operand(branch, 0, 0));

        let mut guarded = [None; 2];
        for (way, target) in function.successors(block).enumerate() {
            let Some(position) = self.flow.position(target) else { continue };
            self.leaving[node as usize][way] = self.carry(block, target, position);
            guarded[way] = self.structure.guarded[position as usize].then(|| w.u32(position));
        }
        let destination = match guarded {
            [Some(if_set), Some(if_clear)] => Some(condition.select(if_set, if_clear)),
            [first, second] => first.or(second),
        };
        if let Some(destination) = destination {
            w.effect(Spv::Store, &[w.literal(self.destination()), destination]);
        }
        Ok(condition)
    }

    /// Sends the inputs of a block's phis on their way, and gives their part of `carried`.
    fn carry(&mut self, from: Block, to: Block, position: u32) -> (usize, usize) {
        let (w, start) = (self.emitter.w, self.carried.len());
        let first = *self.first_carried[position as usize].get_or_insert(start);
        for phi in self.live_phis(to) {
            let Some(input) = self.emitter.function.phi_input(phi, from) else { continue };
            for copy in 0..self.emitter.copies_of(phi) {
                let computed = self.emitter.values.get(input, copy).ty;
                let ty = match self.carried.get(first + self.carried.len() - start) {
                    Some(settled) => settled.ty,
                    None if self.emitter.wants_float(phi) => computed.float(),
                    None if self.emitter.function[input].op == Op::CONST => computed.int(),
                    None => computed,
                };
                self.carried.push(self.emitter.values.typed(input, copy, ty));
            }
        }
        if self.structure.guarded[position as usize] {
            let (carried, values) = (&self.carried[start..], &mut self.emitter.values);
            let declare = || carried.iter().map(|input| (values.variable(input.ty), input.ty)).collect();
            for ((variable, _), input) in self.phi_variables.entry(position).or_insert_with(declare).iter().zip(carried)
            {
                w.effect(Spv::Store, &[w.literal(*variable), *input]);
            }
        }
        (start, self.carried.len())
    }
}
