//! Writes the instructions of one block, with short ways for the commonest.
//!
//! Those take ids in and give words out, with nothing to fold and no feature to ask for. They serve where an invocation
//! carries one lane, and everything else takes the [general way](Emitter::instruction).

use hotshade_plugin_api::compile::Refusal;
use hotshade_plugin_api::ir::{Block, Op, Type, Value};
use rspirv::spirv::GlslStd450Op as Glsl;

use super::Emitter;
use crate::alu::Single;
use crate::spirv::{Opcode, Ty};
use crate::traits::TRAITS;

impl Emitter<'_, '_> {
    /// Writes all but the block's phis and its last instruction.
    pub(super) fn instructions(&mut self, block: Block) -> Result<(), Refusal> {
        let (function, usage, traits) = (self.function, &self.choice.usage, &*TRAITS);
        let (is_lone_copy, is_exact) = (self.copies == 1, self.alu.works_on_bits());
        let mut next = function.first(block);
        while let Some(value) = next {
            next = function.next(value);
            if !usage.is_live(value) {
                continue;
            }
            let (inst, operands) = (&function[value], function.operands(value));
            if let (Some(single), Some(first)) = (&traits.of(inst.op).single, operands.first())
                && is_lone_copy
                && function[*first].ty == Type::B32
                && !(is_exact && single.touches_floats())
            {
                if inst.op == Op::FMAX && self.clamp(value) {
                    next = next.and_then(|minimum| function.next(minimum));
                } else {
                    self.single(value, *single, operands);
                }
                continue;
            }
            match (inst.op, operands) {
                (Op::PHI | Op::WORDS | Op::JUMP | Op::BRANCH | Op::END, _) => {}
                (Op::EXTRACT, &[words]) if is_lone_copy => {
                    let word = self.word_of(words, inst.immediate as u32, 0);
                    self.values.define(value, 0, word);
                }
                (Op::SELECT, &[_, on, off])
                    if inst.ty != Type::MASK
                        && let Some(set) = self.choice.known.operands(value).get(0) =>
                {
                    self.values.alias(value, if set { on } else { off });
                }
                // Places are written as part of the access that uses them.
                _ if inst.ty.is_reference() => {}
                _ => match Single::of_inst(function, value) {
                    Some(single) if is_lone_copy && !(is_exact && single.touches_floats()) => {
                        self.single(value, single, operands)
                    }
                    _ => self.instruction(value)?,
                },
            }
        }
        if !self.choice.meetings.is_empty()
            && let Some(jump) = function.last(block).filter(|last| self.choice.meetings.binary_search(last).is_ok())
        {
            self.meet(jump);
        }
        Ok(())
    }

    #[inline(always)]
    fn single(&mut self, value: Value, single: Single, operands: &[Value]) {
        let mut id = |index: usize| operands.get(index).map_or(0, |operand| self.values.id(*operand, single.operands));
        let ids = [id(0), id(1), id(2)];
        let id = self.w.on_words(single.opcode, single.result, ids, operands.len().min(ids.len()));
        self.values.define_id(value, single.result, id);
        if single.result == Ty::U32 {
            self.values.note_alignment(value);
        }
    }

    /// Writes a maximum together with the minimum after it, if they keep a value between two constants.
    #[inline(never)]
    fn clamp(&mut self, maximum: Value) -> bool {
        let (function, usage) = (self.function, &self.choice.usage);
        let Some(minimum) = function.next(maximum).filter(|next| function[*next].op == Op::FMIN) else { return false };
        let (&[x, low], &[raised, high]) = (function.operands(maximum), function.operands(minimum)) else {
            return false;
        };
        let bound = |value| function.as_constant(value).map_or(f32::NAN, |bits| f32::from_bits(bits as u32));
        let is_clamp =
            raised == maximum && usage.is_live(minimum) && usage.count(maximum) == 1 && bound(low) < bound(high);
        if is_clamp {
            let clamp = Single { opcode: Opcode::Glsl(Glsl::NClamp), operands: Ty::F32, result: Ty::F32 };
            self.single(minimum, clamp, &[x, low, high]);
        }
        is_clamp
    }
}
