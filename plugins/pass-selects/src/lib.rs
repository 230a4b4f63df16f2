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
use hotshade_plugin_api::ir::{Effect, Function, Inst, Lanes, Op, Type, Value};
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
        if !function.may_have(Op::SELECT) && !function.may_have(Op::AND) {
            return Ok(false);
        }
        let (mut candidates, mut has_exec) = (0, false);
        for (value, inst) in function.placed() {
            match inst.op {
                _ if is_candidate(inst) => candidates += 1,
                Op::ANY => has_exec = true,
                op if takes_mask(op) => {
                    has_exec |= function.operands(value).last().is_some_and(|mask| function[*mask].op != Op::CONST)
                }
                _ => {}
            }
        }
        // Where no mask guards an access or a branch, the selects are the guest's own, and its compiler needed them.
        if candidates == 0 || !has_exec {
            return Ok(false);
        }
        let replacements = Walk::replacements(function, candidates);
        replacements.iter().for_each(|(value, other)| function.replace_with_value(*value, *other));
        if !replacements.is_empty() {
            function.update_all_operands();
        }
        Ok(!replacements.is_empty())
    }
}

#[inline]
fn is_candidate(inst: &Inst) -> bool {
    inst.op == Op::SELECT || inst.op == Op::AND && inst.ty == Type::MASK
}

/// Whether an op's last operand says which lanes take part.
#[inline]
fn takes_mask(op: Op) -> bool {
    matches!(op, Op::LOAD | Op::STORE | Op::LOAD_FORMATTED | Op::STORE_FORMATTED | Op::ATOMIC | Op::EXPORT)
}

/// The lanes in which a value is read: those of a mask, none or all. It is one word, which compares quickly.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Read(u32);

impl Read {
    const NEVER: Read = Read(u32::MAX - 1);
    const EVERYWHERE: Read = Read(u32::MAX);

    fn within(mask: Value) -> Read {
        Read(mask.0)
    }

    fn mask(self) -> Option<Value> {
        (self.0 < Self::NEVER.0).then_some(Value(self.0))
    }
}

struct Walk<'f> {
    function: &'f Function,
    /// By value: its lanes, and the position of the last block that reads it.
    reads: &'f mut [(Read, u32)],
    position: u32,
    replacements: Vec<(Value, Value)>,
}

impl Walk<'_> {
    fn replacements(function: &Function, mut candidates: usize) -> Vec<(Value, Value)> {
        let flow = Flow::new(function);
        let reads = &mut vec![(Read::NEVER, 0); function.value_count()];
        let mut walk = Walk { function, reads, position: 0, replacements: Vec::new() };
        for phi in flow.order().iter().flat_map(|block| function.phis(*block)) {
            function.operands(phi).iter().for_each(|input| walk.read(*input, Read::EVERYWHERE));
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
                let (inst, read) = (&function[value], if last > loop_end { Read::EVERYWHERE } else { read });
                let info = inst.op.info();
                if info.effect == Effect::Pure
                    && matches!(info.lanes, Lanes::Each | Lanes::Differ)
                    && !is_candidate(inst)
                {
                    if read != Read::NEVER {
                        walk.read_operands(value, read);
                    }
                    continue;
                }
                if info.effect != Effect::Pure || read != Read::NEVER {
                    walk.visit_masked(value, read);
                }
                candidates -= usize::from(is_candidate(inst));
                if candidates == 0 {
                    return walk.replacements;
                }
            }
        }
        walk.replacements
    }

    #[inline(always)]
    fn read_operands(&mut self, value: Value, lanes: Read) {
        for operand in self.function.operands(value) {
            self.read(*operand, lanes);
        }
    }

    /// Visits an op that may read fewer lanes than it gives, or more.
    #[inline(never)]
    fn visit_masked(&mut self, value: Value, read: Read) {
        let function = self.function;
        let (inst, operands) = (&function[value], function.operands(value));
        let covers = |mask| read.mask().is_some_and(|lanes| is_within(function, lanes, mask));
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
            (op, [rest @ .., mask]) if takes_mask(op) => {
                self.read(*mask, Read::EVERYWHERE);
                let lanes = self.narrowed(Read::EVERYWHERE, *mask);
                rest.iter().for_each(|operand| self.read(*operand, lanes));
            }
            (Op::SAMPLE_AT, _) => self.read_operands(value, read),
            _ => self.read_operands(value, Read::EVERYWHERE),
        }
    }

    /// The lanes that are both read and in a mask lie within either. What is read is kept if the mask is unrelated,
    /// since it tends to be EXEC, and the mask some condition.
    fn narrowed(&self, read: Read, mask: Value) -> Read {
        match read.mask() {
            _ if self.function[mask].op == Op::CONST => read,
            Some(lanes) if !is_within(self.function, mask, lanes) => read,
            _ => Read::within(mask),
        }
    }

    fn replace(&mut self, value: Value, other: Value, read: Read) {
        self.replacements.push((value, other));
        self.read(other, read);
    }

    #[inline(always)]
    fn read(&mut self, value: Value, lanes: Read) {
        let (known, last) = &mut self.reads[value.index()];
        if *known == Read::NEVER {
            (*known, *last) = (lanes, self.position);
        } else if *known != lanes && *known != Read::EVERYWHERE {
            *known = Self::union(self.function, value, *known, lanes);
        }
    }

    #[inline(never)]
    fn union(function: &Function, value: Value, a: Read, b: Read) -> Read {
        match (a.mask(), b.mask()) {
            _ if b == Read::NEVER => a,
            (Some(a), Some(b)) if function[value].op != Op::CONST => {
                within::covering(function, a, b).map_or(Read::EVERYWHERE, Read::within)
            }
            _ => Read::EVERYWHERE,
        }
    }
}
