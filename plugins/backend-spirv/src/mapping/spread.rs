//! Which values of a vertex or pixel stage must be computed for the lanes that have no vertex or pixel.
//!
//! Such a stage's wave has one vertex or one quad, and the *spare* lanes repeat its inputs. They matter only to a shader
//! that switches them on and then looks at them, as a reduction does. Everywhere else, one copy of a value serves.

use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Effect, Function, Lanes, Op, Stage, Type, Value};

use crate::usage::Usage;

/// After this many sweeps, nothing is assumed of a phi.
const HOPEFUL_SWEEPS: usize = 8;

/// What the spare lanes hold in a value.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Spare {
    /// What the real lanes hold, or nothing that is specified.
    is_same: bool,
    /// Zero: if it is a mask, they are not in it.
    is_clear: bool,
}

pub(crate) struct Spread {
    spare: Vec<Spare>,
    has_copies: Vec<bool>,
}

impl Spread {
    pub(super) fn new(function: &Function, flow: &Flow, usage: &Usage) -> Self {
        let live = flow.order().iter().flat_map(|block| function.insts(*block)).filter(|value| usage.is_live(*value));
        let live: Vec<Value> = live.collect();
        let hope =
            |value| Spare { is_same: true, is_clear: function.as_constant(Value(value)).is_none_or(|bits| bits == 0) };
        let spare = (0..function.value_count() as u32).map(hope).collect();
        let mut spread = Self { spare, has_copies: vec![false; function.value_count()] };
        for sweep in 0.. {
            let mut phi_may_change = false;
            for &value in &live {
                let gives_up = sweep >= HOPEFUL_SWEEPS && function[value].op == Op::PHI;
                let spare =
                    if gives_up { Spare { is_same: false, is_clear: false } } else { spread.derive(function, value) };
                phi_may_change |= std::mem::replace(&mut spread.spare[value.index()], spare) != spare;
            }
            if !phi_may_change || !function.may_have(Op::PHI) {
                break;
            }
        }

        live.iter().for_each(|value| spread.serve(function, *value));
        if spread.is_needed() {
            // A spare lane may read back what it wrote to its scratch memory.
            let stores = live.iter().filter(|value| writes_to(function, **value, Op::PRIVATE));
            stores.for_each(|store| spread.want(function, *store));
        }
        spread
    }

    /// Whether any value has copies.
    pub(super) fn is_needed(&self) -> bool {
        self.has_copies.contains(&true)
    }

    #[inline]
    pub(super) fn has_copies(&self, value: Value) -> bool {
        self.has_copies[value.index()]
    }

    /// Whether it is a mask that no spare lane is in.
    pub(super) fn is_clear(&self, value: Value) -> bool {
        self.spare[value.index()].is_clear
    }

    fn is_same(&self, value: Value) -> bool {
        self.spare[value.index()].is_same
    }

    fn derive(&self, function: &Function, value: Value) -> Spare {
        let (op, operands, is_pixel) = (function[value].op, function.operands(value), function.stage == Stage::PIXEL);
        let all_same = |operands: &[Value]| operands.iter().all(|operand| self.is_same(*operand));
        let is_same = match (op, operands) {
            (Op::LANE_ID | Op::LAUNCHED | Op::TO_MASK | Op::WRITE_LANE | Op::PRIVATE, _) => false,
            (Op::SHUFFLE, &[source, _]) => !is_pixel && self.is_same(source),
            (Op::LOAD | Op::LOAD_FORMATTED, &[place, mask]) => self.is_clear(mask) || self.is_same(place),
            (Op::ATOMIC, &[place, .., mask]) => {
                self.is_clear(mask) || !matches!(function[place].op, Op::SHARED | Op::PRIVATE)
            }
            _ => op.info().lanes == Lanes::Gather || all_same(operands),
        };
        let is_clear = match (op, operands) {
            (Op::LAUNCHED, _) => true,
            (Op::AND, &[a, b]) => self.is_clear(a) || self.is_clear(b),
            (Op::OR | Op::XOR | Op::COPY | Op::PHI, _) => operands.iter().all(|operand| self.is_clear(*operand)),
            (Op::SELECT, &[mask, on, off]) => self.is_clear(off) && (self.is_clear(mask) || self.is_clear(on)),
            (Op::WHOLE_QUADS, &[mask]) => is_pixel && self.is_clear(mask),
            (Op::TO_MASK, &[low, high]) => {
                self.is_clear(high) && function.as_constant(low).is_some_and(|bits| bits >> real_lanes(function) == 0)
            }
            _ => false,
        };
        Spare { is_same, is_clear }
    }

    /// Asks for the copies that an instruction looks at from a real lane.
    fn serve(&mut self, function: &Function, value: Value) {
        let is_settled = |mask| self.is_clear(mask) || self.is_same(mask);
        let is_real = |lane| function.as_constant(lane).is_some_and(|lane| lane < real_lanes(function));
        let wanted = match (function[value].op, function.operands(value)) {
            (Op::ANY | Op::MASK_BITS | Op::READ_FIRST, &[.., mask]) if is_settled(mask) => &[],
            (Op::READ_LANE, &[_, lane]) if is_real(lane) => &[],
            (Op::SHUFFLE | Op::READ_LANE, operands) => &operands[..1],
            (Op::ANY | Op::MASK_BITS | Op::READ_FIRST | Op::REDUCE, operands) => operands,
            (Op::QUAD_SHUFFLE | Op::WHOLE_QUADS, operands) if function.stage == Stage::VERTEX => operands,
            (_, &[.., mask]) if writes_to(function, value, Op::SHARED) && !self.is_clear(mask) => &[value][..],
            _ => &[],
        };
        wanted.iter().for_each(|wanted| self.want(function, *wanted));
    }

    /// Gives copies to a value and to all that those are computed from, unless one copy serves.
    fn want(&mut self, function: &Function, value: Value) {
        let mut wanted = vec![value];
        while let Some(value) = wanted.pop() {
            if self.is_same(value) || std::mem::replace(&mut self.has_copies[value.index()], true) {
                continue;
            }
            match (function[value].op, function.operands(value)) {
                (Op::PHI, inputs) => wanted.extend(inputs),
                _ if self.is_clear(value) && function[value].ty == Type::MASK => {}
                (Op::SELECT, &[mask, _, off]) if self.is_clear(mask) => wanted.extend([mask, off]),
                (_, operands) => wanted.extend(operands),
            }
        }
    }
}

fn real_lanes(function: &Function) -> u64 {
    if function.stage == Stage::PIXEL { 4 } else { 1 }
}

fn writes_to(function: &Function, value: Value, space: Op) -> bool {
    function[value].op.info().effect == Effect::Writes
        && function.operands(value).first().is_some_and(|place| function[*place].op == space)
}
