//! Writes the body of `main`: each live instruction once, or once for each lane that an invocation carries.

mod block;
mod control;
mod graphics;
mod lanes;
mod memory;
mod quad;
mod turns;
mod values;

use hotshade_plugin_api::compile::{Feature, Refusal, Target};
use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Function, Lanes, Op, Property, Slot, Stage, Type, Value};
use rspirv::spirv::{BuiltIn, Capability, Op as Spv, Scope};

use crate::alu::Alu;
use crate::mapping::{Choice, WaveLayout};
use crate::prepared::{Lds, Prepared, Setting, StageInput};
use crate::routine::{Place, Routines};
use crate::spirv::{Expr, Needs, Ty, Writer};
use crate::structure::Structure;
use crate::traits;
use values::Values;

struct Emitter<'a, 'w> {
    w: &'w Writer,
    function: &'a Function,
    choice: &'a Choice,
    layout: WaveLayout,
    /// How many lanes each invocation carries.
    copies: u32,
    /// Whether they take [`turns`] at the range table, so that a block's code may hold loops.
    takes_turns: bool,
    alu: Alu,
    values: Values<'a, 'w>,
    routines: Routines,
    /// Each one's id and index.
    draw_words: Vec<[u32; 2]>,
    inputs: Vec<StageInput>,
    has_wide_shared_atomics: bool,
    /// What the target lacks.
    forbidden: Needs,
}

pub(crate) fn main(
    function: &Function,
    flow: &Flow,
    choice: &Choice,
    structure: &Structure,
    target: &Target,
) -> Result<Prepared, Refusal> {
    let w = &Writer::new(function.stage, function.value_count());
    let mut emitter = Emitter {
        w,
        function,
        choice,
        layout: choice.layout,
        copies: choice.layout.copies(),
        takes_turns: turns::are_taken(function, choice),
        alu: Alu::new(target, function.stage),
        values: Values::new(w, function, structure),
        routines: Routines::new(),
        draw_words: Vec::new(),
        inputs: Vec::new(),
        has_wide_shared_atomics: false,
        forbidden: Needs::of(|_, feature| !target.has(feature)),
    };
    control::write_nodes(&mut emitter, flow, structure)?;
    let prologue = emitter.values.finish();

    let too_large = function.properties.get(Property::SHARED_BYTES) > target.get(Feature::SHARED_BYTES);
    let lds = match (too_large, emitter.has_wide_shared_atomics) {
        _ if function.stage != Stage::COMPUTE => Lds::Words,
        (false, false) => Lds::Words,
        (false, true) if target.has(Feature::SHARED_INT64_ATOMICS) => Lds::Views,
        _ => Lds::Workspace,
    };
    let (target, properties) = (target.clone(), function.properties.clone());
    Ok(Prepared {
        setting: Setting { target, properties, layout: choice.layout, lds, sees_helpers: choice.sees_helpers },
        sections: w.finish().0,
        prologue,
        draw_words: emitter.draw_words,
        inputs: emitter.inputs,
        routines: emitter.routines.called,
    })
}

impl<'w> Emitter<'_, 'w> {
    /// Writes any instruction that has code of its own, but for a phi or a branch.
    #[inline(never)]
    fn instruction(&mut self, value: Value) -> Result<(), Refusal> {
        let inst = &self.function[value];
        if self.choice.meetings.binary_search(&value).is_ok() {
            self.meet(value);
        }
        match inst.op {
            Op::BARRIER | Op::FENCE => self.order_memory(value),
            Op::FINISH => self.finish(value),
            op if op.info().lanes == Lanes::Gather || op == Op::SHUFFLE => self.across_lanes(value)?,
            _ if self.takes_turns_at(value) => self.access_in_turns(value).ok_or_else(|| self.unsupported(value))?,
            _ => {
                for copy in 0..self.copies_of(value) {
                    let result = self.for_one_lane(value, copy).ok_or_else(|| self.unsupported(value))?;
                    self.values.define(value, copy, result);
                }
                self.values.note_alignment(value);
            }
        }
        self.check_needs(value)
    }

    #[inline]
    fn check_needs(&self, value: Value) -> Result<(), Refusal> {
        let lacking = Needs(self.w.needs().0 & self.forbidden.0);
        let Some((_, feature)) = (lacking.0 != 0).then(|| lacking.iter().next()).flatten() else { return Ok(()) };
        let inst = &self.function[value];
        let advice = "enable it on the Vulkan device and declare it in the target";
        Err(Refusal::unsupported(format!("{} needs {feature}, which the target lacks; {advice}", inst.op))
            .at(inst.origin))
    }

    fn unsupported(&self, value: Value) -> Refusal {
        let inst = &self.function[value];
        let place = self.function.operands(value).first().map(|place| self.function[*place].op);
        let cause = match inst.op {
            Op::INPUT => "Vulkan's vertex stage has no primitive id, so that can only be exported unchanged".into(),
            Op::ATOMIC if place == Some(Op::TEXEL) => "64-bit atomics on images are not supported".into(),
            _ if place == Some(Op::SHARED) => {
                format!("a {} stage cannot have this access to the LDS", self.layout.stage)
            }
            op => format!("backend-spirv cannot write the op {op}"),
        };
        Refusal::unsupported(cause).at(inst.origin)
    }

    #[inline]
    fn copies_of(&self, value: Value) -> u32 {
        // A store of uniform data to a uniform place is made once.
        if self.copies > 1 && self.choice.has_copies(value) { self.copies } else { 1 }
    }

    /// An operand in the type that it was computed in.
    #[inline]
    fn operand(&mut self, user: Value, index: usize, copy: u32) -> Expr<'w> {
        match self.choice.known.operands(user).get(index) {
            Some(set) => self.w.bool(set),
            None => self.values.get(self.function.operands(user)[index], copy),
        }
    }

    fn for_one_lane(&mut self, value: Value, copy: u32) -> Option<Expr<'w>> {
        let (w, layout, inst) = (self.w, self.layout, &self.function[value]);
        let (operands, index) = (self.function.operands(value), inst.immediate as u32);
        Some(match inst.op {
            _ if copy > 0 && inst.ty == Type::MASK && self.choice.is_only_first(value) => w.bool(false),
            Op::COPY => self.operand(value, 0, copy),
            Op::SELECT => self.select(value, copy),
            Op::PACK => {
                let ty = if self.wants_float(value) { Ty::F64 } else { Ty::U64 };
                w.pack(ty, self.values.int(operands[0], copy), self.values.int(operands[1], copy))
            }
            Op::LOW | Op::HIGH => self.values.get(operands[0], copy).half((inst.op == Op::HIGH).into()),
            Op::EXTRACT => self.word_of(operands[0], index, copy),
            Op::DRAW_WORD => {
                let word = self.draw_word(index);
                if self.choice.lent.loan(value).is_some() { self.over_quad(word, |a, b| a | b) } else { word }
            }
            Op::DRAW_WORD_AT => {
                let number = self.values.int(operands[0], copy);
                self.call_access(value, Place::default(), Ty::U32, &[number])
            }
            Op::INPUT | Op::INTERPOLATE | Op::BARYCENTRIC | Op::COEFFICIENT => self.input(value)?,
            Op::CLOCK => {
                w.need(Capability::ShaderClockKHR);
                let scope = if index == 0 { Scope::Subgroup } else { Scope::Device };
                let words = w.op(Spv::ReadClockKHR, Ty::U32x2, &[w.u32(scope as u32)]);
                w.pack(Ty::U64, words.part(0), words.part(1))
            }
            Op::EXPORT => self.export(value),
            Op::SAMPLE | Op::SAMPLE_AT | Op::QUERY_LEVEL => self.sample(value, copy)?,
            Op::QUAD_SHUFFLE | Op::WHOLE_QUADS => self.within_quad(value, copy),
            Op::LAUNCHED if layout.stage != Stage::COMPUTE => self.launched(copy),
            Op::GROUP_ID | Op::LOCAL_ID | Op::WAVE_ID if layout.stage != Stage::COMPUTE => w.u32(0),
            Op::GROUP_ID => w.built_in(BuiltIn::WorkgroupId, Ty::U32x3).part(index),
            Op::LOCAL_ID => layout.local_id(w, copy, index),
            Op::WAVE_ID => layout.wave_id(w),
            Op::LANE_ID => layout.lane_id(w, w.u32(copy)),
            Op::LAUNCHED if layout.is_one_lane() => w.bool(true),
            Op::LAUNCHED => layout.thread_id(w, copy).below(layout.threads()),
            Op::TO_MASK | Op::WRITE_LANE => self.by_lane_id(value, copy),
            Op::LOAD | Op::STORE | Op::LOAD_FORMATTED | Op::STORE_FORMATTED | Op::ATOMIC => self.access(value, copy)?,
            _ => self.compute(value, copy)?,
        })
    }

    #[inline]
    fn wants_float(&self, value: Value) -> bool {
        self.choice.usage.wants_float(value) && !self.alu.works_on_bits()
    }

    fn select(&mut self, value: Value, copy: u32) -> Expr<'w> {
        let condition = self.operand(value, 0, copy);
        if let Some(set) = condition.constant() {
            return self.operand(value, if set != 0 { 1 } else { 2 }, copy);
        }
        let (on, off) = (self.operand(value, 1, copy), self.operand(value, 2, copy));
        let ty = match (on.constant(), off.constant()) {
            _ if on.ty == Ty::Bool => return condition.select(on, off),
            (None, Some(_)) => on.ty,
            (Some(_), None) => off.ty,
            (None, None) if on.ty == off.ty => on.ty,
            _ if self.wants_float(value) => on.ty.float(),
            _ => on.ty.int(),
        };
        let operands = self.function.operands(value);
        condition.select(self.values.typed(operands[1], copy, ty), self.values.typed(operands[2], copy, ty))
    }

    /// One word of what a load gave or a store takes.
    fn word_of(&mut self, words: Value, index: u32, copy: u32) -> Expr<'w> {
        match self.function[words].op {
            Op::WORDS => self.values.get(self.function.operands(words)[index as usize], copy),
            _ => self.values.get(words, copy).part(index),
        }
    }

    fn draw_word(&mut self, index: u32) -> Expr<'w> {
        let known = self.draw_words.iter().find(|[_, other]| *other == index).map(|[id, _]| *id);
        let id = known.unwrap_or_else(|| {
            self.draw_words.push([self.w.id(), index]);
            self.draw_words[self.draw_words.len() - 1][0]
        });
        self.w.value(Ty::U32, id)
    }

    #[inline]
    fn compute(&mut self, value: Value, copy: u32) -> Option<Expr<'w>> {
        let (inst, operands) = (&self.function[value], self.function.operands(value));
        let info = inst.op.info();
        let is_float = |slot: Slot| traits::is_float(slot) && !self.alu.works_on_bits();
        let mut arguments = [self.w.u32(0); 3];
        let arguments = arguments.get_mut(..operands.len())?;
        let known = self.choice.known.operands(value);
        for (index, (argument, slot)) in arguments.iter_mut().zip(info.operands).enumerate() {
            *argument = match known.get(index) {
                Some(set) => self.w.bool(set),
                None if is_float(*slot) => self.values.float(operands[index], copy),
                None => self.values.int(operands[index], copy),
            };
        }
        if !self.alu.is_long(inst.op) {
            return self.alu.write(inst.op, inst.immediate, arguments);
        }

        let bits = values::type_of(inst.ty);
        let result = if is_float(info.result) { bits.float() } else { bits };
        if self.alu.needs_doubles(inst.op, inst.immediate, arguments[0].ty)
            || result.is_wide()
            || arguments[0].ty.is_wide()
        {
            self.w.need(Capability::Float64);
            if self.alu.works_on_bits() {
                self.w.need(Capability::Int64);
            }
        }
        Some(self.routines.call(self.w, (inst.op, inst.immediate), Place::default(), result, arguments))
    }
}
