//! A stage's inputs and exports, and images. All depend on the draw, so they are left to [`link`](crate::link).

use hotshade_plugin_api::ir::{Dimension, Input, Op, Sampling, Stage, Value};
use rspirv::spirv::{BuiltIn, Op as Spv, SelectionControl};

use super::memory::Arguments;
use super::{Emitter, values};
use crate::prepared::StageInput;
use crate::routine::{CONSTANT_OFFSET, Place};
use crate::spirv::{Expr, Ty};

impl<'w> Emitter<'_, 'w> {
    /// An input is read once, at the start, where the whole quad is sure to be together.
    pub(super) fn input(&mut self, value: Value) -> Option<Expr<'w>> {
        let (op, immediate) = (self.function[value].op, self.function[value].immediate as u32);
        if (self.layout.stage, op, Input(immediate as u8)) == (Stage::VERTEX, Op::INPUT, Input::PRIMITIVE_ID) {
            return self.is_only_exported(value).then(|| self.w.u32(0));
        }
        let known = self.inputs.iter().find(|input| (input.op, input.immediate) == (op, immediate)).copied();
        let input = known.unwrap_or_else(|| {
            self.inputs.push(StageInput { id: self.w.id(), op, immediate });
            self.inputs[self.inputs.len() - 1]
        });
        Some(self.w.value(input.ty(), input.id))
    }

    fn is_only_exported(&self, value: Value) -> bool {
        let mut users = self.function.placed().filter(|(user, _)| self.function.operands(*user).contains(&value));
        users.all(|(user, inst)| match inst.op {
            Op::WORDS => self.is_only_exported(user),
            op => op == Op::EXPORT || !self.choice.usage.is_live(user),
        })
    }

    /// The lanes that have the vertex or a covered pixel.
    pub(super) fn launched(&self, copy: u32) -> Expr<'w> {
        match copy {
            0 if self.choice.sees_helpers => !self.w.built_in(BuiltIn::HelperInvocation, Ty::Bool),
            _ => self.w.bool(copy == 0),
        }
    }

    /// The mask of an export or a kill. Neither does anything to a helper.
    fn mask_of_launched(&mut self, user: Value) -> Expr<'w> {
        let last = self.function.operands(user).len() - 1;
        let is_launched = self.function[self.function.operands(user)[last]].op == Op::LAUNCHED;
        if is_launched { self.w.bool(true) } else { self.operand(user, last, 0) }
    }

    pub(super) fn export(&mut self, value: Value) -> Expr<'w> {
        let (data, mut arguments) = (self.function.operands(value)[0], Arguments::new(self.w));
        (0..self.function[data].ty.words()).for_each(|index| arguments.push(self.word_of(data, index, 0)));
        let place = Place { has_mask: arguments.push_unless(1, self.mask_of_launched(value)), ..Place::default() };
        self.routines.call(self.w, (Op::EXPORT, self.function[value].immediate), place, Ty::Void, &arguments)
    }

    /// Discards the pixel unless it is kept. Nothing comes after, so no other pixel can miss it.
    pub(super) fn finish(&mut self, value: Value) {
        let (w, kept) = (self.w, self.mask_of_launched(value));
        if kept.constant() != Some(1) {
            let (kept, killed, done) = (w.id_of(kept), w.id(), w.id());
            w.raw(Spv::SelectionMerge, &[done, SelectionControl::NONE.bits()]);
            w.raw(Spv::BranchConditional, &[kept, done, killed]);
            w.begin_block(killed);
            w.raw(Spv::Kill, &[]);
            w.begin_block(done);
        }
    }

    /// The number of a bound image or sampler, and whether its element is among the arguments.
    fn bound(&mut self, value: Value, arguments: &mut Arguments<'w>) -> Option<(u16, bool)> {
        let &[element] = self.function.operands(value) else { return None };
        Some((self.function[value].immediate as u16, arguments.push_unless(0, self.values.int(element, 0))))
    }

    /// Describes a texel, and adds the arguments that say where it is.
    pub(super) fn texel(&mut self, value: Value, copy: u32, arguments: &mut Arguments<'w>) -> Option<Place> {
        let &[image, x, y, z, level] = self.function.operands(value) else { return None };
        let (image, has_index) = self.bound(image, arguments)?;
        let has_skip = arguments.push_unless(0, self.values.int(level, copy));
        let coordinates = Dimension(self.function[value].immediate as u8).coordinates();
        [x, y, z][..coordinates].iter().for_each(|coordinate| arguments.push(self.values.int(*coordinate, copy)));
        Some(Place { op: Op::TEXEL.0, binding: Some(image), has_index, has_skip, ..Place::default() })
    }

    pub(super) fn sample(&mut self, value: Value, copy: u32) -> Option<Expr<'w>> {
        let (inst, mut arguments) = (&self.function[value], Arguments::new(self.w));
        let (&[image, sampler], mut words) = self.function.operands(value).split_first_chunk()?;
        let ((image, has_index), (sampler, has_skip)) =
            (self.bound(image, &mut arguments)?, self.bound(sampler, &mut arguments)?);

        let mut how = Sampling::from_bits(inst.immediate);
        let address = how.address(inst.op, words)?;
        let mut constant_offset = 0;
        if let Some(offset) = address.offset {
            words = &words[1..];
            match self.function.as_constant(offset) {
                Some(bits) => {
                    constant_offset = (0..3).map(|axis| (bits >> (8 * axis) & 63) << (6 * axis)).sum();
                    how.offset = false;
                }
                None => arguments.push(self.values.int(offset, copy)),
            }
        }
        words.iter().for_each(|word| arguments.push(self.values.float(*word, copy)));

        let is_first_level = address.level.is_some_and(|level| self.function.as_constant(level) == Some(0));
        let place = Place {
            op: inst.op.0,
            binding: Some(image),
            sampler,
            has_index,
            has_skip,
            is_first_level,
            ..Place::default()
        };
        let result = values::type_of(inst.ty);
        let result = if self.wants_float(value) { result.float() } else { result };
        Some(self.routines.call(
            self.w,
            (inst.op, how.bits() | constant_offset << CONSTANT_OFFSET),
            place,
            result,
            &arguments,
        ))
    }
}
