//! `selects`: drops the selects, and the ands with EXEC, that only matter in lanes which nobody reads.
//!
//! A walk from users to operands finds for each value a mask outside which it is never read. A select whose own mask
//! covers that one can give way to its `on`. Every judgement is about the function as it came, and edits follow after.
//!
//! A value that reaches a phi or leaves its loop counts as read in all lanes. Those selects are how a backend knows
//! that a lane outside EXEC is left alone, and so that it may run lanes one at a time.

mod within;

use hotshade_plugin_api::compile::{Pass, Refusal, Target};
use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Effect, Function, Lanes, Op, Type, Value};
use hotshade_plugin_api::{Options, Plugin};

use within::is_within;

/// The pass.
pub struct Selects;

hotshade_plugin_api::builtin!(pass: Selects);

impl Plugin for Selects {
    const NAME: &'static str = "selects";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Drops selects whose inactive lanes nobody reads";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Pass for Selects {
    fn run(&self, function: &mut Function, _: &Target) -> Result<bool, Refusal> {
        let is_candidate = |op, ty| op == Op::SELECT || op == Op::AND && ty == Type::MASK;
        let may_have_one = function.may_have(Op::SELECT) || function.may_have(Op::AND);
        if !may_have_one || !function.placed().any(|(_, inst)| is_candidate(inst.op, inst.ty)) {
            return Ok(false);
        }
        let replacements = Walk::replacements(function);
        replacements.iter().for_each(|(value, other)| function.replace_with_value(*value, *other));
        if !replacements.is_empty() {
            function.update_all_operands();
        }
        Ok(!replacements.is_empty())
    }
}

/// The lanes in which a value is read.
#[derive(Clone, Copy, PartialEq)]
enum Read {
    Never,
    Within(Value),
    Everywhere,
}

struct Walk<'f> {
    function: &'f Function,
    /// By value: its lanes, and the position of the last block that reads it.
    reads: &'f mut [(Read, u32)],
    position: u32,
    replacements: Vec<(Value, Value)>,
}

impl Walk<'_> {
    fn replacements(function: &Function) -> Vec<(Value, Value)> {
        let flow = Flow::new(function);
        let reads = &mut vec![(Read::Never, 0); function.value_count()];
        let mut walk = Walk { function, reads, position: 0, replacements: Vec::new() };
        for phi in flow.order().iter().flat_map(|block| function.phis(*block)) {
            function.operands(phi).iter().for_each(|input| walk.read(*input, Read::Everywhere));
        }
        // The loops round the current block, as the positions of their head and of their last branch back to it.
        let mut loops: Vec<(u32, u32)> = Vec::new();
        for (position, block) in flow.order().iter().enumerate().rev() {
            walk.position = position as u32;
            while loops.pop_if(|(head, _)| *head > walk.position).is_some() {}
            let heads = function.successors(*block).filter_map(|target| flow.position(target));
            loops.extend(heads.filter(|head| *head <= walk.position).map(|head| (head, walk.position)));
            let loop_end = loops.last().map_or(u32::MAX, |(_, end)| *end);
            for value in std::iter::successors(function.last(*block), |value| function.previous(*value)) {
                let (read, last) = walk.reads[value.index()];
                walk.visit(value, if last > loop_end { Read::Everywhere } else { read });
            }
        }
        walk.replacements
    }

    #[inline]
    fn visit(&mut self, value: Value, read: Read) {
        let function = self.function;
        let (inst, operands) = (&function[value], function.operands(value));
        let info = inst.op.info();
        match (info.effect, info.lanes, inst.op) {
            (Effect::Pure, _, _) if read == Read::Never => {}
            (_, _, Op::SELECT | Op::AND) | (Effect::Reads | Effect::Writes, _, _) => self.visit_masked(value, read),
            (Effect::Pure, Lanes::Each | Lanes::Differ, _) => {
                operands.iter().for_each(|operand| self.read(*operand, read))
            }
            _ => operands.iter().for_each(|operand| self.read(*operand, Read::Everywhere)),
        }
    }

    /// Visits an op that may have a mask, outside which it reads less.
    #[inline(never)]
    fn visit_masked(&mut self, value: Value, read: Read) {
        let function = self.function;
        let (inst, operands) = (&function[value], function.operands(value));
        let covers = |mask| matches!(read, Read::Within(lanes) if is_within(function, lanes, mask));
        match (inst.op, operands) {
            (Op::SELECT, &[mask, on, _]) if covers(mask) => self.replace(value, on, read),
            (Op::SELECT, &[mask, on, off]) => {
                self.read(mask, read);
                self.read(on, self.narrowed(read, mask));
                self.read(off, read);
            }
            (Op::AND, &[a, b]) if inst.ty == Type::MASK => {
                // EXEC is older than the comparison that it confines.
                let (older, newer) = (a.min(b), a.max(b));
                if covers(older) {
                    self.replace(value, newer, read);
                } else if covers(newer) {
                    self.replace(value, older, read);
                } else {
                    self.read(older, read);
                    self.read(newer, self.narrowed(read, older));
                }
            }
            (
                Op::LOAD | Op::STORE | Op::LOAD_FORMATTED | Op::STORE_FORMATTED | Op::ATOMIC | Op::EXPORT,
                [rest @ .., mask],
            ) => {
                self.read(*mask, Read::Everywhere);
                let lanes = self.narrowed(Read::Everywhere, *mask);
                rest.iter().for_each(|operand| self.read(*operand, lanes));
            }
            (Op::AND | Op::SAMPLE_AT, _) => operands.iter().for_each(|operand| self.read(*operand, read)),
            _ => operands.iter().for_each(|operand| self.read(*operand, Read::Everywhere)),
        }
    }

    /// The lanes that are both read and in a mask lie within either. What is read is kept if the mask is unrelated,
    /// since it tends to be EXEC, and the mask some condition.
    fn narrowed(&self, read: Read, mask: Value) -> Read {
        match read {
            _ if self.function[mask].op == Op::CONST => read,
            Read::Within(lanes) if !is_within(self.function, mask, lanes) => read,
            _ => Read::Within(mask),
        }
    }

    fn replace(&mut self, value: Value, other: Value, read: Read) {
        self.replacements.push((value, other));
        self.read(other, read);
    }

    #[inline]
    fn read(&mut self, value: Value, lanes: Read) {
        match &mut self.reads[value.index()] {
            unread @ (Read::Never, _) => *unread = (lanes, self.position),
            (Read::Everywhere, _) => {}
            (known, _) if *known == lanes => {}
            (known, _) => *known = Self::union(self.function, value, *known, lanes),
        }
    }

    #[inline(never)]
    fn union(function: &Function, value: Value, a: Read, b: Read) -> Read {
        match (a, b) {
            (Read::Within(a), Read::Within(b)) if function[value].op != Op::CONST => {
                within::covering(function, a, b).map_or(Read::Everywhere, Read::Within)
            }
            _ => Read::Everywhere,
        }
    }
}
