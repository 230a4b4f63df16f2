//! A pixel shader's attributes. The guest computes `P0 + I * P10 + J * P20` in two steps, where the host has one input.
//!
//! So the first step is only noted. If the second finds it, and both have the weights that the wave started with,
//! they become one `interpolate`. Anything else is computed term by term.

use hotshade_plugin_api::ir::{Attribute, Function, Input, Inst, Interpolation, Op, Value};

use super::Lowerer;
use super::lazy::{Formula, Holds, Slot};
use crate::isa::{Instruction, Type};
use crate::launch::{Kind, Parameter};

/// How many registers and values are looked at to learn where a weight comes from.
const EFFORT: u32 = 64;

#[derive(Clone, Copy)]
pub enum Step {
    /// `P0 + I * P10`.
    First,
    /// Plus `J * P20`.
    Second,
    /// One of P10, P20 and P0.
    Term,
}

/// What is interpolated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Channel {
    attribute: u8,
    component: u8,
    /// For a 16-bit attribute, whether it is the high half of its word.
    half: Option<bool>,
}

/// Where a register's contents come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// It is one of the weights that the wave started with.
    Weight(Interpolation, u8),
    /// It may be a weight of the shader's own making.
    Computed { is_linear: Option<bool> },
    /// No weight went into it.
    Unrelated,
}

impl Origin {
    fn is_linear(self) -> Option<bool> {
        match self {
            Origin::Weight(mode, _) => Some(mode.is_linear()),
            Origin::Computed { is_linear } => is_linear,
            Origin::Unrelated => None,
        }
    }

    /// One side of an `if` may reuse a weight's register, while the lanes of the other side still need the weight.
    fn merged(self, other: Origin) -> Origin {
        match (self, other) {
            (Origin::Unrelated, only) | (only, Origin::Unrelated) => only,
            _ if self == other => self,
            _ => Origin::Computed { is_linear: self.is_linear().or(other.is_linear()) },
        }
    }
}

/// Puts zero in place of weights that only linger: in the lanes, or the half, of a register that a write left alone.
///
/// Otherwise a device with no barycentrics would have to refuse the shader.
pub fn drop_leftover_weights(function: &mut Function) {
    if !function.may_have(Op::BARYCENTRIC) || function.may_have(Op::COEFFICIENT) {
        return;
    }
    let is_weight = |value: &Value| function[*value].op == Op::BARYCENTRIC;
    let reads_one = |(value, inst): (Value, &Inst)| match (inst.op, function.operands(value)) {
        (Op::PHI | Op::SELECT, _) => false,
        (Op::AND, [_, bits]) if function.as_constant(*bits).is_some() => false,
        (_, operands) => operands.iter().any(is_weight),
    };
    if !function.placed().any(reads_one) {
        let weights: Vec<_> = function.placed().map(|(value, _)| value).filter(is_weight).collect();
        weights.into_iter().for_each(|weight| function.replace_with_constant(weight, 0));
    }
}

impl Lowerer<'_> {
    pub(super) fn interpolation(&mut self, inst: &Instruction, step: Step) {
        self.begin(inst);
        let (field, term) = inst.attribute();
        let half = inst.row.mnemonic.ends_with("16").then_some(field >> 8 == 1);
        let channel = Channel { attribute: field as u8 & 63, component: field as u8 >> 6, half };
        if !self.launch.is_pixel() || channel.attribute >= 32 {
            return self.refuse("only a pixel shader has attributes, and only 32");
        }
        let parameter = self.parameter(channel);
        if !parameter.is_flat()
            && self.uniform_value(channel).is_none()
            && half.is_some() != parameter.has_halves()
            && !matches!(step, Step::Term)
        {
            return self.refuse("its width is not the one that SPI_PS_INPUT_CNTL gives the attribute");
        }
        let value = match (step, term) {
            (Step::First, _) if inst.src[2].is_some() => self.first_step_from_register(inst, channel),
            (Step::First, _) => self.note_first_step(inst, channel),
            (Step::Second, _) => Some(self.second_step(inst, channel)),
            (Step::Term, 0..=2) => Some(self.term(channel, (term as u8 + 1) % 3)),
            (Step::Term, _) => Some(self.refused("an attribute has only three terms")),
        };
        if let Some(value) = value {
            self.finish(inst, value);
        }
    }

    fn parameter(&self, channel: Channel) -> Parameter {
        self.interface.parameters[usize::from(channel.attribute)]
    }

    fn attribute(&self, channel: Channel, mode: Interpolation, term: u8) -> Attribute {
        let halves = channel.half.map_or(0, |high| if high { Attribute::HIGH_HALVES } else { Attribute::LOW_HALVES });
        let parameter = self.parameter(channel).number() + halves;
        Attribute { parameter, component: channel.component, mode, term }
    }

    /// The channel's value, if the weights have no say in it.
    fn uniform_value(&mut self, channel: Channel) -> Option<Value> {
        let (parameter, high) = (self.parameter(channel), channel.half == Some(true));
        Some(
            match (
                self.interface.sprite(parameter, channel.component, high),
                parameter.default(channel.component, high),
            ) {
                (Some(2), _) => self.input(Input::POINT_X),
                (Some(3), _) if self.interface.flips_sprites() => ir!(self, (fsub 1.0 { self.input(Input::POINT_Y) })),
                (Some(3), _) => self.input(Input::POINT_Y),
                (Some(number), _) => self.f32(number as f32),
                (None, Some(number)) => self.f32(number),
                (None, None) if parameter.is_flat() => {
                    let word = self.interpolate(parameter.number(), channel.component, Interpolation::FLAT);
                    if channel.half.is_some() { self.widened(word, high, Type::F16) } else { word }
                }
                (None, None) => return None,
            },
        )
    }

    /// P0, P10 or P20, for weights that are linear or not.
    fn coefficient_for(&mut self, channel: Channel, term: u8, is_linear: Option<bool>) -> Value {
        let only_linear =
            matches!(&self.launch.kind, Kind::Pixel(pixel) if pixel.inputs & 0xf == 0 && pixel.inputs & 0x70 != 0);
        let mode = if is_linear.unwrap_or(only_linear) { Interpolation::LINEAR } else { Interpolation::PERSPECTIVE };
        let [first, own] = [0, term].map(|term| self.attribute(channel, mode, term));
        let value = self.coefficient(own);
        if term > 0 && self.parameter(channel).is_passed_through() {
            ir!(self, (fadd value { self.coefficient(first) }))
        } else {
            value
        }
    }

    fn term(&mut self, channel: Channel, term: u8) -> Value {
        let reads_differences = self.trace.uses.differences >> channel.attribute & 1 == 1;
        let parameter = self.parameter(channel);
        match self.uniform_value(channel) {
            Some(value) if term == 0 => value,
            Some(_) => self.u32(0),
            None if reads_differences && parameter.has_halves() => {
                self.refused("it reads the differences of 16-bit attributes")
            }
            None if reads_differences => self.coefficient_for(channel, term, None),
            None => self.interpolate(parameter.number(), channel.component, Interpolation::FLAT),
        }
    }

    /// The weight that an instruction names, left unmade if it has not been touched.
    fn weight(&mut self, inst: &Instruction) -> Slot {
        let is_plain = inst.src[1].is_vgpr() && (self.modifiers.absolute | self.modifiers.negate) & 2 == 0;
        if !is_plain {
            return Slot::of(self.source(inst, 1));
        }
        let slot = self.vgpr_slot(inst.src[1].code);
        match self.lazy.formula(slot) {
            Some(&Formula::Masked { mask, new, .. }) if self.is_within(self.written_lanes, mask) => Slot::of(new),
            _ => slot,
        }
    }

    /// Gives the step's result only if it cannot be left for later.
    fn note_first_step(&mut self, inst: &Instruction, channel: Channel) -> Option<Value> {
        let mut weight = self.weight(inst);
        match self.lazy.formula(weight) {
            _ if self.modifiers.clamp || self.modifiers.scale != 0 => return Some(self.first_step(channel, weight)),
            None | Some(Formula::Weight { .. } | Formula::Phi { .. }) => {}
            Some(_) if let Origin::Weight(mode, axis) = self.origin(weight, &mut { EFFORT }) => {
                weight = self.node(Holds::Bits, Formula::Weight { mode, axis });
            }
            // Left unmade, weights that are half way themselves would form a chain of any length.
            Some(_) => weight = Slot::of(self.bits(weight)),
        }
        let (mask, old) = (self.written_lanes, self.beneath(inst.dst[0].code));
        let slot = self.node(Holds::Bits, Formula::HalfWay { mask, channel, weight, old });
        self.replace_vgpr(inst.dst[0].code, slot);
        None
    }

    /// `v_interp_p1lv_f16`, which takes P0 from a register.
    fn first_step_from_register(&mut self, inst: &Instruction, channel: Channel) -> Option<Value> {
        let (word, parameter) = (self.read(inst, inst.src[2]), self.parameter(channel).number());
        let own = Attribute { parameter, component: channel.component, mode: Interpolation::FLAT, term: 0 };
        if (self.function()[word].op, self.function()[word].immediate) != (Op::INTERPOLATE, own.bits())
            && self.uniform_value(channel).is_none()
        {
            self.refuse("its third source is not the attribute's own P0");
        }
        self.note_first_step(inst, channel)
    }

    pub(super) fn first_step(&mut self, channel: Channel, weight: Slot) -> Value {
        if let Some(value) = self.uniform_value(channel) {
            return value;
        }
        let is_linear = self.origin(weight, &mut { EFFORT }).is_linear();
        let ([first, difference], weight) =
            ([0, 1].map(|term| self.coefficient_for(channel, term, is_linear)), self.bits(weight));
        self.fma(weight, difference, first)
    }

    fn second_step(&mut self, inst: &Instruction, channel: Channel) -> Value {
        let (weight, partial) = (self.weight(inst), inst.src[2]);
        let is_plain = partial.is_vgpr() && (self.modifiers.absolute | self.modifiers.negate) & 4 == 0;
        let slot = if is_plain { self.vgpr_slot(partial.code) } else { Slot::STALE };
        let first_weight = match self.lazy.formula(slot) {
            Some(&Formula::HalfWay { mask, channel: same, weight, .. })
                if same == channel && self.is_within(self.written_lanes, mask) =>
            {
                Some(weight)
            }
            _ => None,
        };
        let second = self.origin(weight, &mut { EFFORT });
        let Some(first_weight) = first_weight else {
            let partial = self.source(inst, 2);
            return self.add_last_term(channel, partial, weight, second);
        };
        // The upper half of the first step's result is of no use to anything.
        if channel.half.is_some() && partial.code == inst.dst[0].code {
            let zero = self.u32(0);
            self.set_vgpr(partial.code, zero);
        }
        match (self.origin(first_weight, &mut { EFFORT }), second) {
            _ if let Some(value) = self.uniform_value(channel) => value,
            (Origin::Weight(mode, 0), Origin::Weight(same, 1))
                if mode == same && !self.parameter(channel).is_passed_through() =>
            {
                let Attribute { parameter, component, .. } = self.attribute(channel, mode, 0);
                self.interpolate(parameter, component, mode)
            }
            _ => {
                let partial = self.first_step(channel, first_weight);
                self.add_last_term(channel, partial, weight, second)
            }
        }
    }

    fn add_last_term(&mut self, channel: Channel, partial: Value, weight: Slot, origin: Origin) -> Value {
        if self.uniform_value(channel).is_some() {
            return partial;
        }
        let (difference, weight) = (self.coefficient_for(channel, 2, origin.is_linear()), self.bits(weight));
        self.fma(weight, difference, partial)
    }

    fn origin(&self, slot: Slot, effort: &mut u32) -> Origin {
        const UNKNOWN: Origin = Origin::Computed { is_linear: None };
        let Some(left) = effort.checked_sub(1).filter(|_| slot != Slot::STALE) else { return UNKNOWN };
        *effort = left;
        if let Some(inputs) = self.lazy.phi_inputs(slot, self.graph) {
            return inputs.iter().fold(Origin::Unrelated, |origin, input| origin.merged(self.origin(*input, effort)));
        }
        let value = match (self.lazy.formula(slot), slot.value()) {
            (Some(&Formula::Weight { mode, axis }), _) => return Origin::Weight(mode, axis),
            (Some(&Formula::Masked { new, old, .. }), _) => {
                return self.origin(old, effort).merged(self.origin(Slot::of(new), effort));
            }
            (Some(&Formula::HalfWay { old, .. }), _) => return self.origin(old, effort),
            (_, Some(value)) => value,
            _ => return UNKNOWN,
        };
        let inst = &self.function()[value];
        let Attribute { mode, component, .. } = Attribute::from_bits(inst.immediate);
        match inst.op {
            Op::BARYCENTRIC => Origin::Weight(mode, component),
            Op::PHI => UNKNOWN,
            Op::LOAD | Op::LOAD_FORMATTED | Op::SAMPLE | Op::SAMPLE_AT => Origin::Unrelated,
            _ => {
                let origins =
                    self.function().operands(value).iter().map(|operand| self.origin(Slot::of(*operand), effort));
                match origins.fold(Origin::Unrelated, Origin::merged) {
                    Origin::Unrelated => Origin::Unrelated,
                    origin => Origin::Computed { is_linear: origin.is_linear() },
                }
            }
        }
    }
}
