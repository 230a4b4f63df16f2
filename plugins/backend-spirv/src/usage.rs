//! Which values a function needs, where, and whether their users read them as integers or as floats.
//!
//! SPIR-V types its values and the IR does not. Knowing what the users want lets a load or a phi take that type at
//! once, and saves a bit cast on each use.
//!
//! This is the one walk that looks at every instruction before they are written. It lists the few that are
//! [notable](crate::traits::OpTraits::is_notable), and the choice of a mapping looks at those.

use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Function, Op, Type, Value};

use crate::mapping::KnownMasks;
use crate::traits::{OpTraits, TRAITS};

#[derive(Clone, Copy, Default)]
struct Uses {
    /// An effect counts as one.
    count: u32,
    /// The last position that has one. A phi's lies in the block that the input comes from.
    last: u32,
    as_float: bool,
    /// The backward sweep has passed the instruction.
    is_passed: bool,
}

pub(crate) struct Usage {
    uses: Vec<Uses>,
    /// Live or not, in order, without phis.
    notable: Vec<Value>,
    /// By position: how many of `notable` lie in that block or a later one. One more is for the end.
    notable_from: Vec<u32>,
}

impl Usage {
    /// Follows operands back from the instructions with effects.
    pub(crate) fn new(function: &Function, flow: &Flow) -> Self {
        let (traits, blocks) = (&*TRAITS, flow.order().len());
        let mut uses = vec![Uses::default(); function.value_count()];
        let mut notable = Vec::with_capacity(function.value_count() / 4);
        let mut notable_from = vec![0; blocks + 1];
        // One backward sweep reaches everything but what comes round a loop.
        let mut behind = Vec::new();
        for (position, block) in flow.order().iter().enumerate().rev() {
            let mut next = function.last(*block);
            while let Some(value) = next {
                next = function.previous(value);
                let (inst, own) = (&function[value], &mut uses[value.index()]);
                let op = traits.of(inst.op);
                (own.count, own.is_passed) = (own.count + u32::from(op.is_root), true);
                if op.is_notable || (inst.ty == Type::MASK && inst.op != Op::PHI) {
                    notable.push(value);
                }
                if own.count == 0 {
                    continue;
                } else if inst.op == Op::PHI {
                    behind.push(value);
                    catch_up(function, flow, &mut uses, &mut behind);
                    continue;
                }
                let mut floats = float_operands(op, own);
                for operand in function.operands(value) {
                    uses[operand.index()].add(position as u32, floats & 1 != 0);
                    floats >>= 1;
                }
            }
            notable_from[position] = notable.len() as u32;
        }
        notable.reverse();
        Self { uses, notable, notable_from }
    }

    /// Drops the uses that known masks make needless, and whatever only those needed.
    pub(crate) fn drop_known(&mut self, function: &Function, known: &KnownMasks) {
        let (uses, mut dead) = (&mut self.uses, Vec::new());
        let mut release = |user: Value, needed: bool, dead: &mut Vec<Value>| {
            let (op, sure) = (function[user].op, known.operands(user));
            for (index, operand) in function.operands(user).iter().enumerate() {
                if sure.needs(op, index) == needed {
                    uses[operand.index()].count -= 1;
                    if uses[operand.index()].count == 0 {
                        dead.push(*operand);
                    }
                }
            }
        };
        known.users().iter().for_each(|user| release(*user, false, &mut dead));
        while let Some(user) = dead.pop() {
            release(user, true, &mut dead);
        }
    }

    /// The live instructions of a block that are notable or give a mask, without its phis.
    #[inline]
    pub(crate) fn notable_at(&self, position: u32) -> impl Iterator<Item = Value> + '_ {
        let start_of = |position: u32| self.notable.len() - self.notable_from[position as usize] as usize;
        self.notable[start_of(position)..start_of(position + 1)].iter().copied().filter(|value| self.is_live(*value))
    }

    /// Those of all blocks.
    pub(crate) fn notable(&self) -> impl Iterator<Item = Value> + '_ {
        self.notable.iter().copied().filter(|value| self.is_live(*value))
    }

    /// Whether the instruction must be written.
    #[inline]
    pub(crate) fn is_live(&self, value: Value) -> bool {
        self.uses[value.index()].count != 0
    }

    /// How many operands name the value. An effect counts as one more.
    pub(crate) fn count(&self, value: Value) -> u32 {
        self.uses[value.index()].count
    }

    /// The last position that uses the value.
    #[inline]
    pub(crate) fn last_use(&self, value: Value) -> u32 {
        self.uses[value.index()].last
    }

    #[inline]
    pub(crate) fn wants_float(&self, value: Value) -> bool {
        self.uses[value.index()].as_float
    }
}

impl Uses {
    #[inline]
    fn add(&mut self, position: u32, as_float: bool) {
        (self.count, self.last) = (self.count + 1, self.last.max(position));
        self.as_float |= as_float;
    }
}

/// The operands that an instruction wants as floats, a bit each.
#[inline]
fn float_operands(op: &OpTraits, own: &Uses) -> u8 {
    if op.only_moves && own.as_float { u8::MAX } else { op.reads_floats }
}

/// Counts the operands of a phi, and of what it brings to life behind the sweep.
fn catch_up(function: &Function, flow: &Flow, uses: &mut [Uses], behind: &mut Vec<Value>) {
    while let Some(user) = behind.pop() {
        let floats = float_operands(TRAITS.of(function[user].op), &uses[user.index()]);
        let mut add = |operand: Value, block, as_float| {
            let uses = &mut uses[operand.index()];
            if uses.count == 0 && uses.is_passed {
                behind.push(operand);
            }
            uses.add(flow.position(block).unwrap_or(0), as_float);
        };
        if function[user].op == Op::PHI {
            function.phi_inputs(user).for_each(|(from, input)| add(input, from, floats != 0));
        } else if let Some(block) = function.block_of(user) {
            for (operand, index) in function.operands(user).iter().zip(0..) {
                add(*operand, block, floats.unbounded_shr(index) & 1 != 0);
            }
        }
    }
}
