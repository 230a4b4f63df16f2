//! The ops in which lanes see each other, or see their own number.
//!
//! In the general mappings every invocation of the subgroup takes every branch together, so all of them are active at
//! each subgroup operation. In the one-lane mapping, only ops that are proved to see the lane's own value get here.

use hotshade_plugin_api::compile::Refusal;
use hotshade_plugin_api::ir::{Atomic, Op, Stage, Value, evaluate_in_lane};
use rspirv::spirv::{Capability, GlslStd450Op as Glsl, GroupOperation, Op as Spv, Scope};

use super::Emitter;
use crate::spirv::{Expr, Ty};

impl<'w> Emitter<'_, 'w> {
    pub(super) fn by_lane_id(&mut self, value: Value, copy: u32) -> Expr<'w> {
        let (layout, operands) = (self.layout, self.function.operands(value));
        let lane = layout.lane_id(self.w, self.w.u32(copy));
        let [first, second] = [0, 1].map(|index| self.values.int(operands[index], copy));
        if self.function[value].op == Op::WRITE_LANE {
            return lane.equals(self.values.int(operands[2], copy) & (layout.wave - 1)).select(second, first);
        }
        let word = match layout.subgroup {
            _ if layout.wave == 32 => first,
            subgroup @ 1..=32 => [first, second][(copy * subgroup / 32) as usize],
            _ => lane.below(32).select(first, second),
        };
        ((word >> (lane & 31)) & 1).differs(0)
    }

    pub(super) fn across_lanes(&mut self, value: Value) -> Result<(), Refusal> {
        let (inst, operands) = (&self.function[value], self.function.operands(value));
        let source = *operands.first().ok_or_else(|| self.unsupported(value))?;
        let sees_itself = self.choice.is_uniform(source);
        let result = match inst.op {
            Op::MASK_BITS if sees_itself => {
                let is_in_wave = self.w.bool(32 * inst.immediate < self.layout.wave.into());
                (self.operand(value, 0, 0) & is_in_wave).select(self.w.u32(u32::MAX), 0)
            }
            Op::ANY | Op::READ_LANE | Op::READ_FIRST | Op::SHUFFLE if sees_itself => self.operand(value, 0, 0),
            Op::ANY => self.any(source),
            Op::MASK_BITS => self.mask_bits(source, inst.immediate as u32),
            Op::READ_LANE => {
                let lane = self.values.int(operands[1], 0);
                self.read_lane(source, lane)
            }
            Op::READ_FIRST => {
                let lane = self.first_lane(operands[1]);
                self.read_lane(source, lane)
            }
            Op::REDUCE => self.reduce(source, Atomic(inst.immediate as u8)).ok_or_else(|| self.unsupported(value))?,
            Op::SHUFFLE => {
                for copy in 0..self.copies_of(value) {
                    let result = self.shuffle(source, operands[1], copy);
                    self.values.define(value, copy, result);
                }
                return Ok(());
            }
            _ => return Err(self.unsupported(value)),
        };
        self.values.define(value, 0, result);
        Ok(())
    }

    fn in_subgroup(&self, op: Spv, capability: Capability, ty: Ty, operands: &[Expr<'w>]) -> Expr<'w> {
        self.w.need(Capability::GroupNonUniform);
        self.w.need(capability);
        self.w.op(op, ty, &[&[self.w.u32(Scope::Subgroup as u32)], operands].concat())
    }

    /// How many copies of a mask can be set, and differ.
    fn copies_to_test(&self, mask: Value) -> u32 {
        if self.choice.is_only_first(mask) { 1 } else { self.copies_of(mask) }
    }

    fn any(&mut self, mask: Value) -> Expr<'w> {
        let own =
            (0..self.copies_to_test(mask)).fold(self.w.bool(false), |any, copy| any | self.values.get(mask, copy));
        let own = own & self.layout.has_lane(self.w);
        if !self.layout.uses_subgroups() {
            return own;
        } else if self.layout.stage == Stage::PIXEL {
            return self.over_quad(own, |a, b| a | b);
        }
        self.in_subgroup(Spv::GroupNonUniformAny, Capability::GroupNonUniformVote, Ty::Bool, &[own])
    }

    fn mask_bits(&mut self, mask: Value, half: u32) -> Expr<'w> {
        let (w, subgroup) = (self.w, self.layout.subgroup);
        if 32 * half >= self.layout.wave {
            return w.u32(0);
        }
        let first = 32 * half / subgroup;
        let last = if self.choice.is_only_first(mask) { 1 } else { first + 32u32.div_ceil(subgroup) };
        let is_pixel = self.layout.stage == Stage::PIXEL;
        let bits = (first..last).fold(w.u32(0), |bits, copy| {
            let own = self.values.get(mask, copy);
            let ballot = match subgroup {
                _ if subgroup == 1 || is_pixel => own.select(w.u32(1), 0),
                _ => {
                    let ballot = self.in_subgroup(
                        Spv::GroupNonUniformBallot,
                        Capability::GroupNonUniformBallot,
                        Ty::U32x4,
                        &[own],
                    );
                    ballot.part(if subgroup > 32 { half } else { 0 })
                }
            };
            bits | (ballot << ((copy - first) * subgroup))
        });
        if is_pixel && first < last { self.over_quad(bits << self.layout.invocation(w), |a, b| a | b) } else { bits }
    }

    /// The number of the mask's first lane, or zero.
    fn first_lane(&mut self, mask: Value) -> Expr<'w> {
        if self.choice.is_uniform(mask) {
            return self.w.u32(0);
        }
        (0..self.layout.wave / 32).rev().fold(self.w.u32(0), |later, half| {
            let bits = self.mask_bits(mask, half);
            bits.differs(0).select(bits.glsl(Glsl::FindILsb) + 32 * half, later)
        })
    }

    /// Splits a lane's number into its copy and its invocation.
    fn locate(&self, lane: Expr<'w>) -> (Expr<'w>, Expr<'w>) {
        let width = self.layout.subgroup.min(self.layout.wave);
        let copy = if self.copies == 1 { lane.like(0) } else { (lane & (self.layout.wave - 1)) / width };
        (copy, lane & (width - 1))
    }

    pub(super) fn value_of(&self, own: Expr<'w>, invocation: Expr<'w>) -> Expr<'w> {
        if !self.layout.uses_subgroups() {
            return own;
        } else if self.layout.stage == Stage::PIXEL {
            return self.of_pixel(own, invocation);
        }
        self.in_subgroup(Spv::GroupNonUniformShuffle, Capability::GroupNonUniformShuffle, Ty::U32, &[own, invocation])
    }

    /// All invocations want the same copy, so each can choose it before they exchange.
    fn read_lane(&mut self, source: Value, lane: Expr<'w>) -> Expr<'w> {
        let (wanted, invocation) = self.locate(lane);
        let own = match wanted.constant() {
            Some(copy) => self.values.int(source, copy as u32),
            None => (1..self.copies_of(source)).fold(self.values.int(source, 0), |chosen, copy| {
                wanted.equals(copy).select(self.values.int(source, copy), chosen)
            }),
        };
        self.value_of(own, invocation)
    }

    /// Each invocation combines its own copies first.
    fn reduce(&mut self, source: Value, kind: Atomic) -> Option<Expr<'w>> {
        let (w, layout, alu, op) = (self.w, self.layout, self.alu, kind.reduction()?);
        let mut sum = self.values.int(source, 0);
        for copy in 1..layout.lanes_each() {
            sum = alu.write(op, 0, &[sum, self.values.int(source, copy)])?;
        }
        let arithmetic = Capability::GroupNonUniformArithmetic;
        if layout.stage == Stage::COMPUTE
            && layout.uses_subgroups()
            && layout.subgroup <= layout.wave
            && !self.forbidden.has(arithmetic)
        {
            let group_op = match op {
                Op::IADD => Spv::GroupNonUniformIAdd,
                Op::SMIN => Spv::GroupNonUniformSMin,
                Op::UMIN => Spv::GroupNonUniformUMin,
                Op::SMAX => Spv::GroupNonUniformSMax,
                Op::UMAX => Spv::GroupNonUniformUMax,
                Op::AND => Spv::GroupNonUniformBitwiseAnd,
                Op::OR => Spv::GroupNonUniformBitwiseOr,
                _ => Spv::GroupNonUniformBitwiseXor,
            };
            let operands = [w.literal(GroupOperation::Reduce as u32), sum];
            return Some(self.in_subgroup(group_op, arithmetic, Ty::U32, &operands));
        }
        for bit in 0..layout.subgroup.min(layout.wave).checked_ilog2()? {
            sum = alu.write(op, 0, &[sum, self.value_of(sum, layout.invocation(w) ^ (1 << bit))])?;
        }
        // Spare invocations need the result as well, to follow the same branches.
        Some(if layout.subgroup > layout.wave { self.value_of(sum, w.u32(0)) } else { sum })
    }

    /// Each invocation may want another copy, so they exchange every copy that any could want.
    fn shuffle(&mut self, source: Value, lanes: Value, copy: u32) -> Expr<'w> {
        let (wave, width) = (self.layout.wave, self.layout.subgroup.min(self.layout.wave));
        // DPP and swizzles have fixed patterns, which mostly stay within one copy.
        let fixed = (copy * width..(copy + 1) * width).try_fold(0u64, |wanted, lane| {
            Some(wanted | 1 << (evaluate_in_lane(self.function, lanes, lane, 64)? as u32 % wave / width))
        });
        let lane = self.values.int(lanes, copy);
        let (wanted, invocation) = self.locate(lane);
        let mut chosen = None;
        let candidates = self.copies_of(source);
        for candidate in (0..candidates).filter(|it| candidates == 1 || fixed.is_none_or(|set| set >> it & 1 != 0)) {
            let own = self.values.int(source, candidate);
            let theirs = self.value_of(own, invocation);
            chosen = Some(chosen.map_or(theirs, |other| wanted.equals(candidate).select(theirs, other)));
        }
        chosen.unwrap_or(self.w.u32(0))
    }
}
