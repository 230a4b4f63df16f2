//! Registers, and the control flow that carries them.

use hotshade_plugin_api::ir::{Block, Builder, Op, Stage, Value};

use crate::Writer;
use crate::memory::Places;

/// What each register holds at one point.
#[derive(Clone, Copy)]
pub struct Registers {
    pub vector: [Value; 6],
    pub scalar: [Value; 3],
    pub masks: [Value; 2],
    pub exec: Value,
    /// The rounds that the innermost loop has run.
    rounds: Value,
}

impl Registers {
    /// A vertex or pixel stage may start with every lane `switched_on`.
    pub fn new(ir: &mut Builder<'_>, places: &Places, switched_on: bool) -> Self {
        let threads: u32 = ir.function().group_size().iter().product();
        let is_compute = ir.function().stage == Stage::COMPUTE;
        let is_full = if is_compute { threads.is_multiple_of(ir.function().wave_size()) } else { switched_on };
        let exec = if is_full { ir.mask(true) } else { ir.launched() };
        let scalar = [ir.user_data(2), ir.user_data(3), if is_compute { ir.group_id(0) } else { ir.user_data(2) }];
        Self { vector: [places.slot; 6], scalar, masks: [exec, ir.mask(false)], exec, rounds: ir.u32(0) }
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Value> {
        let banks = self.vector.iter_mut().chain(&mut self.scalar).chain(&mut self.masks);
        banks.chain([&mut self.exec, &mut self.rounds])
    }
}

/// A block that opens with a phi for every register.
pub struct Label {
    block: Block,
    phis: Registers,
    inputs: Vec<(Block, Registers)>,
}

impl Writer<'_> {
    fn label(&mut self) -> usize {
        let (block, mut phis) = (self.ir.function_mut().add_block(), self.registers);
        phis.all().for_each(|value| *value = self.ir.phi(block, self.ir.function()[*value].ty));
        self.labels.push(Label { block, phis, inputs: Vec::new() });
        self.labels.len() - 1
    }

    fn enter(&mut self, label: usize) {
        self.ir.append_to(self.labels[label].block);
        self.registers = self.labels[label].phis;
    }

    fn edge_to(&mut self, label: usize) -> Block {
        self.labels[label].inputs.push((self.ir.block(), self.registers));
        self.labels[label].block
    }

    fn jump(&mut self, label: usize) {
        let block = self.edge_to(label);
        self.ir.jump(block);
    }

    /// Goes to the label if the condition is set, and otherwise carries on.
    fn leave_if(&mut self, condition: Value, label: usize) {
        let (target, rest) = (self.edge_to(label), self.ir.function_mut().add_block());
        self.ir.branch(condition, target, rest);
        self.ir.append_to(rest);
    }

    pub(crate) fn fill_phis(&mut self) {
        for Label { mut phis, mut inputs, .. } in std::mem::take(&mut self.labels) {
            for (position, phi) in phis.all().enumerate() {
                let inputs =
                    inputs.iter_mut().map(|(block, registers)| (*block, *registers.all().nth(position).unwrap()));
                self.ir.function_mut().set_phi_inputs(*phi, inputs);
            }
        }
    }

    pub(crate) fn construct(&mut self, statements: u32) {
        let (outer, may_skip) = (self.registers, self.may_skip);
        self.depth += 1;
        match self.random.u32(..7) {
            0 => self.scalar_if(statements),
            1 => self.scalar_loop(statements),
            2 if self.options.irreducible => self.tangle(statements),
            3 | 4 => self.lane_loop(statements),
            _ => self.lane_if(statements),
        }
        (self.registers.rounds, self.may_skip) = (outer.rounds, may_skip);
        self.depth -= 1;
    }

    fn scalar_if(&mut self, statements: u32) {
        let (otherwise, join, condition) = (self.label(), self.label(), self.condition(true));
        self.leave_if(condition, otherwise);
        self.statements(statements / 2);
        self.jump(join);
        self.enter(otherwise);
        self.statements(statements / 2);
        self.jump(join);
        self.enter(join);
    }

    fn start_loop(&mut self) -> usize {
        self.registers.rounds = self.ir.u32(0);
        let head = self.label();
        self.jump(head);
        self.enter(head);
        head
    }

    /// Counts a round, and says whether that makes more than the limit.
    fn count_round(&mut self, limit: Value) -> Value {
        let one = self.ir.u32(1);
        self.registers.rounds = self.ir.iadd(self.registers.rounds, one);
        self.ir.ult(limit, self.registers.rounds)
    }

    fn scalar_loop(&mut self, statements: u32) {
        let (head, exit, limit) = (self.start_loop(), self.label(), self.ir.u32(self.random.u32(..3)));
        self.statements(statements / 2);
        let stop = self.condition(true);
        self.leave_if(stop, exit);
        self.statements(statements / 2);
        let done = self.count_round(limit);
        self.leave_if(done, exit);
        self.jump(head);
        self.enter(exit);
    }

    /// Blocks in a ring that can be entered at two places, with more edges across it.
    fn tangle(&mut self, statements: u32) {
        self.registers.rounds = self.ir.u32(0);
        let ring: Vec<_> = (0..self.random.u32(2..5)).map(|_| self.label()).collect();
        let (exit, limit, condition) = (self.label(), self.ir.u32(self.random.u32(1..6)), self.condition(true));
        self.leave_if(condition, ring[1]);
        self.jump(ring[0]);
        for (position, label) in ring.iter().enumerate() {
            self.enter(*label);
            self.statements(statements / ring.len() as u32);
            let (done, condition, across) = (self.count_round(limit), self.condition(true), self.pick(&ring));
            self.leave_if(done, exit);
            self.leave_if(condition, across);
            self.jump(ring[(position + 1) % ring.len()]);
        }
        self.enter(exit);
    }

    fn leave_if_no_lanes(&mut self, label: usize) {
        let any = self.ir.any(self.registers.exec);
        let none = self.ir.emit(Op::NOT, &[any], 0);
        self.leave_if(none, label);
    }

    /// Runs statements under a mask, perhaps with a branch round them.
    fn under(&mut self, mask: Value, statements: u32) {
        self.registers.exec = mask;
        let skip = self.random.bool().then(|| self.label());
        skip.inspect(|skip| self.leave_if_no_lanes(*skip));
        self.may_skip |= skip.is_some();
        self.statements(statements);
        if let Some(skip) = skip {
            self.jump(skip);
            self.enter(skip);
        }
    }

    fn lane_if(&mut self, statements: u32) {
        let (outer, condition) = (self.registers.exec, self.condition(false));
        let taken = self.ir.emit(Op::AND, &[outer, condition], 0);
        self.under(taken, statements / 2);
        let others = self.ir.emit(Op::XOR, &[outer, self.registers.exec], 0);
        self.under(others, statements / 2);
        self.registers.exec =
            if self.random.bool() { outer } else { self.ir.emit(Op::OR, &[self.registers.exec, taken], 0) };
    }

    /// Lanes leave one by one, and the loop ends when none is left.
    fn lane_loop(&mut self, statements: u32) {
        let (outer, number, three) = (self.registers.exec, self.word(false), self.ir.u32(3));
        let (limit, exit) = (self.ir.and(number, three), self.label());
        let head = self.start_loop();
        self.may_skip = true;
        self.statements(statements / 2);
        let done = self.count_round(limit);
        let staying = self.ir.not(done);
        self.registers.exec = self.ir.emit(Op::AND, &[self.registers.exec, staying], 0);
        self.leave_if_no_lanes(exit);
        self.statements(statements / 2);
        self.jump(head);
        self.enter(exit);
        self.registers.exec = outer;
    }
}
