//! Memory accesses, each as a call to a routine, and the barriers that order them.

use hotshade_plugin_api::ir::{self, Op, Property, Stage, Type, Value};
use rspirv::spirv::{BuiltIn, Capability, MemorySemantics, Op as Spv, Scope};

use super::{Emitter, values};
use crate::mapping::Footprint;
use crate::routine::{MAX_PARAMETERS, Place};
use crate::spirv::{Expr, Ty, Writer};

/// A call's arguments, which are few enough for the stack.
pub(super) struct Arguments<'w> {
    list: [Expr<'w>; MAX_PARAMETERS],
    count: usize,
}

impl<'w> std::ops::Deref for Arguments<'w> {
    type Target = [Expr<'w>];

    fn deref(&self) -> &Self::Target {
        &self.list[..self.count]
    }
}

impl<'w> Arguments<'w> {
    pub(super) fn new(w: &'w Writer) -> Self {
        Self { list: [w.u32(0); MAX_PARAMETERS], count: 0 }
    }

    pub(super) fn push(&mut self, argument: Expr<'w>) {
        self.list[self.count] = argument;
        self.count += 1;
    }

    /// Leaves out an argument that has its usual value, and says whether it was given.
    pub(super) fn push_unless(&mut self, usual: u64, argument: Expr<'w>) -> bool {
        let is_given = argument.constant() != Some(usual);
        if is_given {
            self.push(argument);
        }
        is_given
    }
}

/// What one lane's access asks of its routine.
pub(super) struct Call<'w> {
    pub(super) place: Place,
    pub(super) result: Ty,
    pub(super) arguments: Arguments<'w>,
}

impl<'w> Emitter<'_, 'w> {
    pub(super) fn access(&mut self, value: Value, copy: u32) -> Option<Expr<'w>> {
        let Call { place, result, ref arguments } = self.call_for(value, copy)?;
        Some(self.call_access(value, place, result, arguments))
    }

    #[inline(always)]
    pub(super) fn call_for(&mut self, value: Value, copy: u32) -> Option<Call<'w>> {
        let (w, inst, operands) = (self.w, &self.function[value], self.function.operands(value));
        let mut arguments = Arguments::new(w);
        let mut place = match (self.function[operands[0]].op, self.layout.stage) {
            (Op::TEXEL, _) if inst.op == Op::ATOMIC && inst.ty == Type::B64 => return None,
            (Op::TEXEL, _) => self.texel(operands[0], copy, &mut arguments)?,
            (Op::SHARED, Stage::PIXEL) => return None,
            (Op::SHARED, Stage::VERTEX) if inst.op == Op::ATOMIC => return None,
            _ => self.place(operands[0], copy, &mut arguments)?,
        };
        if let space @ (Op::SHARED | Op::PRIVATE) = Op(place.op) {
            let size = if space == Op::SHARED { Property::SHARED_BYTES } else { Property::PRIVATE_BYTES };
            place.is_in_range = Footprint::new(self.function, value).span.end <= self.function.properties.get(size);
        }

        let is_read = matches!(inst.op, Op::LOAD | Op::LOAD_FORMATTED);
        for data in &operands[1..operands.len() - 1] {
            match self.function[*data].ty {
                _ if inst.op == Op::ATOMIC => arguments.push(self.values.int(*data, copy)),
                ty => (0..ty.words()).for_each(|index| arguments.push(self.word_of(*data, index, copy))),
            }
        }
        // A lane outside the mask may read what it likes, except where that would be reported.
        if !is_read || !matches!((Op(place.op), place.binding), (Op::SHARED | Op::PRIVATE, _) | (_, Some(_))) {
            let is_scalar = is_read && self.choice.is_uniform(value);
            let has_lane = match self.layout.stage {
                // Vulkan drops a helper's writes, but then a loop around its atomics might never end.
                Stage::PIXEL if !is_read && Op(place.op) != Op::PRIVATE => {
                    !w.built_in(BuiltIn::HelperInvocation, Ty::Bool)
                }
                _ if is_scalar => w.bool(true),
                _ => self.layout.has_lane(w),
            };
            place.has_mask = arguments.push_unless(1, self.operand(value, operands.len() - 1, copy) & has_lane);
        }

        if inst.op == Op::ATOMIC && inst.ty == Type::B64 && Op(place.op) != Op::PRIVATE {
            w.need(Capability::Int64Atomics);
            self.has_wide_shared_atomics |= Op(place.op) == Op::SHARED;
        }
        let result = values::type_of(inst.ty);
        let result = if is_read && self.wants_float(value) { result.float() } else { result };
        Some(Call { place, result, arguments })
    }

    /// Describes a place, and adds the arguments that say where it is.
    fn place(&mut self, value: Value, copy: u32, arguments: &mut Arguments<'w>) -> Option<Place> {
        let (w, inst) = (self.w, &self.function[value]);
        let (buffer, index, offset, skip) = match (inst.op, self.function.operands(value)) {
            (Op::GLOBAL | Op::SHARED | Op::PRIVATE, &[offset]) => (None, None, offset, None),
            (Op::FLAT_ELEMENT, &[buffer, offset]) => (Some(buffer), None, offset, None),
            (Op::ELEMENT, &[buffer, index, offset, skip]) => (Some(buffer), Some(index), offset, Some(skip)),
            _ => return None,
        };
        let zeros = self.values.zeros(offset).min(skip.map_or(u8::MAX, |skip| self.values.zeros(skip)));
        let alignment = 1 << (inst.immediate | 16).trailing_zeros().min(zeros.into());
        let mut place = Place { op: inst.op.0, alignment, ..Place::default() };

        match buffer.map(|buffer| (&self.function[buffer], self.function.operands(buffer))) {
            Some((binding, _)) if binding.op == Op::BINDING => place.binding = Some(binding.immediate.try_into().ok()?),
            Some((_, words)) => words.iter().for_each(|word| arguments.push(self.values.int(*word, 0))),
            None => {}
        }
        if inst.op == Op::GLOBAL || (buffer.is_some() && place.binding.is_none()) {
            w.need(Capability::Int64);
            w.need(Capability::PhysicalStorageBufferAddresses);
        }
        let offset = self.values.int(offset, copy);
        arguments.push(offset + w.constant(offset.ty, i64::from(inst.immediate as i32) as u64));
        place.has_index = index.is_some_and(|index| arguments.push_unless(0, self.values.int(index, copy)));
        place.has_skip = skip.is_some_and(|skip| arguments.push_unless(0, self.values.int(skip, copy)));
        place.has_copy = matches!(inst.op, Op::ELEMENT | Op::PRIVATE) && self.copies > 1;
        if place.has_copy {
            arguments.push(w.u32(copy));
        }
        Some(place)
    }

    fn semantics(&self) -> Expr<'w> {
        let mut memory = MemorySemantics::UNIFORM_MEMORY;
        memory.set(MemorySemantics::WORKGROUP_MEMORY, self.layout.stage == Stage::COMPUTE);
        memory.set(MemorySemantics::IMAGE_MEMORY, self.function.may_have(Op::TEXEL));
        self.w.u32((MemorySemantics::ACQUIRE_RELEASE | memory).bits())
    }

    /// Writes a barrier or a fence, ahead of the instruction `at` or in its stead.
    fn synchronise(&mut self, op: Op, scope: Scope, at: Value) {
        let (w, number) = (self.w, scope as u32);
        if self.choice.before_writes.binary_search(&at).is_ok() {
            self.routines.call(w, (op, number.into()), Place::default(), Ty::Void, &[]);
        } else if op == Op::BARRIER {
            w.effect(Spv::ControlBarrier, &[w.u32(number), w.u32(number), self.semantics()]);
        } else {
            w.effect(Spv::MemoryBarrier, &[w.u32(number), self.semantics()]);
        }
    }

    /// Lets every lane of the wave catch up before an access.
    pub(super) fn meet(&mut self, access: Value) {
        if self.layout.is_one_lane() {
            self.synchronise(Op::BARRIER, Scope::Workgroup, access);
        } else if self.layout.uses_subgroups() {
            self.synchronise(Op::BARRIER, Scope::Subgroup, access);
        }
    }

    /// A barrier or a fence. The order among a wave's own lanes is seen to by [`meet`](Self::meet).
    pub(super) fn order_memory(&mut self, value: Value) {
        let (inst, is_compute) = (&self.function[value], self.layout.stage == Stage::COMPUTE);
        let scope = match ir::Scope(inst.immediate as u8) {
            _ if inst.op == Op::BARRIER && is_compute => return self.synchronise(Op::BARRIER, Scope::Workgroup, value),
            ir::Scope::WAVE => return,
            ir::Scope::WORKGROUP if is_compute => Scope::Workgroup,
            // In a draw, a wave has no others in its workgroup.
            ir::Scope::WORKGROUP => return,
            _ => Scope::Device,
        };
        self.synchronise(Op::FENCE, scope, value);
    }
}
