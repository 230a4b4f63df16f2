//! A module under construction: its sections, its ids, and the types and constants declared so far.

use std::cell::{RefCell, RefMut};

use hotshade_plugin_api::compile::Feature;
use hotshade_plugin_api::ir::Stage;
use rspirv::spirv::{BuiltIn, Capability, Decoration, GlslStd450Op, Op, StorageClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Expr, Ty};

pub(crate) type Id = u32;
pub(crate) type Interface = SmallVec<[Id; 16]>;

/// Appends one instruction to a section.
#[inline]
pub(crate) fn instruction(section: &mut Vec<u32>, op: Op, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | op as u32);
    section.extend_from_slice(operands);
}

/// Appends the first `length` words. A copy of a fixed size is much the quickest.
#[inline]
fn append<const N: usize>(section: &mut Vec<u32>, words: [u32; N], length: usize) {
    section.extend_from_slice(&words);
    section.truncate(section.len() - (N - length));
}

/// An instruction of the core, or of `GLSL.std.450`.
#[derive(Clone, Copy)]
pub(crate) enum Opcode {
    Core(Op),
    Glsl(GlslStd450Op),
}

/// What the code so far asks of the device: a bit for each row of [`Needs::ROWS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Needs(pub(crate) u32);

impl Needs {
    pub(crate) const ROWS: [(Capability, Feature); 11] = [
        (Capability::Int64, Feature::INT64),
        (Capability::Float64, Feature::FLOAT64),
        (Capability::Int64Atomics, Feature::INT64_ATOMICS),
        (Capability::PhysicalStorageBufferAddresses, Feature::DEVICE_ADDRESSES),
        (Capability::GroupNonUniform, Feature::SUBGROUP_SIZES),
        (Capability::GroupNonUniformVote, Feature::SUBGROUP_SIZES),
        (Capability::GroupNonUniformBallot, Feature::SUBGROUP_SIZES),
        (Capability::GroupNonUniformShuffle, Feature::SUBGROUP_SIZES),
        (Capability::GroupNonUniformArithmetic, Feature::SUBGROUP_ARITHMETIC),
        (Capability::GroupNonUniformQuad, Feature::QUAD_OPERATIONS),
        (Capability::ShaderClockKHR, Feature::CLOCKS),
    ];

    /// The rows that `wanted` picks.
    pub(crate) fn of(wanted: impl Fn(Capability, Feature) -> bool) -> Self {
        Self(Self::ROWS.iter().zip(0..).map(|(row, bit)| u32::from(wanted(row.0, row.1)) << bit).sum())
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = (Capability, Feature)> {
        Self::ROWS.into_iter().zip(0..).filter(move |(_, bit)| self.0 >> bit & 1 != 0).map(|(row, _)| row)
    }

    pub(crate) fn has(self, wanted: Capability) -> bool {
        self.iter().any(|(capability, _)| capability == wanted)
    }
}

/// Everything that a module has so far. Specialisation takes it up where the compile left it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sections {
    /// How many ids have been given out.
    pub(crate) ids: u32,
    pub(crate) needs: Needs,
    /// Each [`Ty`]'s id, or zero.
    pub(crate) types: [Id; Ty::ALL.len()],
    /// The id of `GLSL.std.450`, or zero.
    pub(crate) glsl: Id,
    /// Built-in inputs, each with its variable.
    pub(crate) built_ins: Vec<[u32; 2]>,
    pub(crate) annotations: Vec<u32>,
    pub(crate) declarations: Vec<u32>,
    pub(crate) code: Vec<u32>,
}

/// Whole numbers below this are most of a module's constants, and all that specialisation usually needs.
const SMALL_NUMBERS: usize = 32;

#[derive(Default)]
pub(super) struct State {
    sections: Sections,
    small_numbers: [Id; SMALL_NUMBERS],
    constants: FxHashMap<(Id, u64), Id>,
    /// Where in the declarations the pointer and function types start.
    derived_types: SmallVec<[u32; 16]>,
    /// The global variables, which the entry point must list.
    interface: Interface,
    pub(super) label: Id,
}

/// Methods take `&self`, so that expressions can nest.
pub(crate) struct Writer(pub(super) RefCell<State>, Stage);

impl State {
    #[inline]
    fn id(&mut self) -> Id {
        self.sections.ids += 1;
        self.sections.ids
    }

    fn declare_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        self.sections.declarations.extend([(operands.len() as u32 + 2) << 16 | op as u32, id]);
        self.sections.declarations.extend_from_slice(operands);
        id
    }

    fn need(&mut self, wanted: Capability) {
        self.sections.needs.0 |= Needs::of(|capability, _| capability == wanted).0;
    }

    #[inline]
    fn type_id(&mut self, ty: Ty) -> Id {
        match self.sections.types[ty as usize] {
            0 => self.first_use_of_type(ty),
            id => id,
        }
    }

    #[cold]
    fn first_use_of_type(&mut self, ty: Ty) -> Id {
        let bits = if ty.is_wide() { 64 } else { 32 };
        if ty.is_wide() {
            self.need(if ty == Ty::U64 { Capability::Int64 } else { Capability::Float64 });
        }
        let id = match ty {
            Ty::Void => self.declare_type(Op::TypeVoid, &[]),
            Ty::Bool => self.declare_type(Op::TypeBool, &[]),
            Ty::U32 | Ty::U64 => self.declare_type(Op::TypeInt, &[bits, 0]),
            Ty::F32 | Ty::F64 => self.declare_type(Op::TypeFloat, &[bits]),
            _ => {
                let (component, count) = ty.components();
                let component = self.type_id(component);
                match ty {
                    Ty::U32Pair => self.declare_type(Op::TypeStruct, &[component, component]),
                    _ => self.declare_type(Op::TypeVector, &[component, count]),
                }
            }
        };
        self.sections.types[ty as usize] = id;
        id
    }

    /// The word that stands for an operand. A constant is declared when it first gets here, so folded ones never are.
    #[inline]
    fn word(&mut self, operand: &Expr<'_>) -> u32 {
        match operand.constant() {
            None => operand.raw_id(),
            Some(literal) if operand.ty == Ty::Void => literal as u32,
            Some(bits) => self.constant(operand.ty, bits),
        }
    }

    fn constant(&mut self, ty: Ty, bits: u64) -> Id {
        let type_id = self.type_id(ty);
        let known = match self.small_numbers.get_mut(bits as usize) {
            Some(small) if ty == Ty::U32 => small,
            _ => self.constants.entry((type_id, bits)).or_default(),
        };
        let (id, is_new) = if *known == 0 { (self.sections.ids + 1, true) } else { (*known, false) };
        if is_new {
            (*known, self.sections.ids) = (id, id);
            let (op, length) = match ty {
                Ty::Bool => (if bits != 0 { Op::ConstantTrue } else { Op::ConstantFalse }, 2),
                Ty::U32 | Ty::F32 => (Op::Constant, 3),
                Ty::U64 | Ty::F64 => (Op::Constant, 4),
                _ => (Op::ConstantNull, 2),
            };
            let words = [(length as u32 + 1) << 16 | op as u32, type_id, id, bits as u32, (bits >> 32) as u32];
            append(&mut self.sections.declarations, words, length + 1);
        }
        id
    }

    #[inline]
    fn glsl(&mut self) -> Id {
        if self.sections.glsl == 0 {
            self.sections.glsl = self.id();
        }
        self.sections.glsl
    }

    /// `head` starts with the opcode.
    #[inline]
    fn write<const N: usize>(&mut self, mut head: [u32; N], operands: &[Expr<'_>]) {
        head[0] |= ((N + operands.len()) as u32) << 16;
        self.sections.code.extend_from_slice(&head);
        for operand in operands {
            let word = self.word(operand);
            self.sections.code.push(word);
        }
    }
}

impl Writer {
    /// A writer with room for a function of this many values.
    pub(crate) fn new(stage: Stage, values: usize) -> Self {
        let mut state = State::default();
        state.constants.reserve(values.min(1000) / 12);
        state.sections.annotations.reserve(32);
        state.sections.declarations.reserve(64 + values / 2);
        state.sections.code.reserve(6 * values);
        Self(RefCell::new(state), stage)
    }

    /// Goes on with an earlier writer's work.
    pub(crate) fn resume(stage: Stage, sections: Sections) -> Self {
        // Any other constant may be declared twice, which is merely untidy.
        let mut small_numbers = [0; SMALL_NUMBERS];
        let mut rest = sections.declarations.as_slice();
        while let Some(head) = rest.first() {
            if let [_, ty, id, number, ..] = *rest
                && (*head, ty) == (4 << 16 | Op::Constant as u32, sections.types[Ty::U32 as usize])
                && let Some(small) = small_numbers.get_mut(number as usize)
            {
                *small = id;
            }
            rest = rest.get((head >> 16).max(1) as usize..).unwrap_or_default();
        }
        let interface = sections.built_ins.iter().map(|[_, variable]| *variable).collect();
        Self(RefCell::new(State { sections, small_numbers, interface, ..State::default() }), stage)
    }

    /// The sections, and the global variables.
    pub(crate) fn finish(&self) -> (Sections, Interface) {
        let state = self.0.take();
        (state.sections, state.interface)
    }

    /// The function bodies, for the few edits that are not appends.
    #[inline]
    pub(crate) fn code(&self) -> RefMut<'_, Vec<u32>> {
        RefMut::map(self.0.borrow_mut(), |state| &mut state.sections.code)
    }

    /// The types, constants and variables, for a constant of a type that no expression has.
    pub(crate) fn declarations(&self) -> RefMut<'_, Vec<u32>> {
        RefMut::map(self.0.borrow_mut(), |state| &mut state.sections.declarations)
    }

    #[inline]
    pub(crate) fn id(&self) -> Id {
        self.0.borrow_mut().id()
    }

    /// Gives out this many ids in a row, and says which is the first.
    pub(crate) fn ids(&self, count: u32) -> Id {
        let given = &mut self.0.borrow_mut().sections.ids;
        std::mem::replace(given, *given + count) + 1
    }

    pub(crate) fn type_id(&self, ty: Ty) -> Id {
        self.0.borrow_mut().type_id(ty)
    }

    /// An expression's id. A constant is declared if it has not been.
    pub(crate) fn id_of(&self, value: Expr<'_>) -> Id {
        self.0.borrow_mut().word(&value)
    }

    pub(crate) fn need(&self, capability: Capability) {
        self.0.borrow_mut().need(capability);
    }

    #[inline]
    pub(crate) fn needs(&self) -> Needs {
        self.0.borrow().sections.needs
    }

    /// Declares a type that is to be decorated, and so must not be shared.
    pub(crate) fn new_type(&self, op: Op, operands: &[u32]) -> Id {
        self.0.borrow_mut().declare_type(op, operands)
    }

    /// Declares a pointer or function type, once.
    pub(crate) fn shared_type(&self, op: Op, operands: &[u32]) -> Id {
        let state = &mut *self.0.borrow_mut();
        let (head, declarations) = ((operands.len() as u32 + 2) << 16 | op as u32, &state.sections.declarations);
        for start in &state.derived_types {
            if let [known, id, rest @ ..] = &declarations[*start as usize..]
                && *known == head
                && rest.iter().zip(operands).all(|(a, b)| a == b)
            {
                return *id;
            }
        }
        state.derived_types.push(declarations.len() as u32);
        state.declare_type(op, operands)
    }

    pub(crate) fn annotate(&self, op: Op, operands: &[u32]) {
        instruction(&mut self.0.borrow_mut().sections.annotations, op, operands);
    }

    pub(crate) fn global_variable(&self, storage: StorageClass, pointee: Id) -> Id {
        let pointer = self.shared_type(Op::TypePointer, &[storage as u32, pointee]);
        let state = &mut *self.0.borrow_mut();
        let id = state.id();
        instruction(&mut state.sections.declarations, Op::Variable, &[pointer, id, storage as u32]);
        state.interface.push(id);
        id
    }

    /// A zero that no driver can see to be one.
    pub(crate) fn hidden_zero(&self) -> Expr<'_> {
        let not_zero = match self.1 {
            Stage::VERTEX => !self.built_in(BuiltIn::InstanceIndex, Ty::U32),
            Stage::PIXEL => !self.built_in(BuiltIn::FragCoord, Ty::F32x4).part(0).as_int(),
            _ => self.built_in(BuiltIn::NumWorkgroups, Ty::U32x3).part(0),
        };
        not_zero.min(1) - 1
    }

    /// The variable of a built-in input, if it has been read.
    pub(crate) fn declared_built_in(&self, which: BuiltIn) -> Option<Id> {
        self.0.borrow().sections.built_ins.iter().find(|[name, _]| *name == which as u32).map(|[_, id]| *id)
    }

    /// Reads a built-in input.
    pub(crate) fn built_in(&self, which: BuiltIn, ty: Ty) -> Expr<'_> {
        let variable = self.declared_built_in(which).unwrap_or_else(|| {
            let variable = self.global_variable(StorageClass::Input, self.type_id(ty));
            self.annotate(Op::Decorate, &[variable, Decoration::BuiltIn as u32, which as u32]);
            self.0.borrow_mut().sections.built_ins.push([which as u32, variable]);
            variable
        });
        self.op(Op::Load, ty, &[self.literal(variable)])
    }

    /// An instruction on the first `count` of these ids or literals: the quickest way to write one.
    #[inline(always)]
    pub(crate) fn on_words(&self, opcode: Opcode, ty: Ty, [a, b, c]: [u32; 3], count: usize) -> Id {
        let state = &mut *self.0.borrow_mut();
        let (type_id, id) = (state.type_id(ty), state.id());
        let head = |op: Op, words: usize| ((words + count) as u32) << 16 | op as u32;
        match opcode {
            Opcode::Core(op) => append(&mut state.sections.code, [head(op, 3), type_id, id, a, b, c], 3 + count),
            Opcode::Glsl(op) => {
                let words = [head(Op::ExtInst, 5), type_id, id, state.glsl(), op as u32, a, b, c];
                append(&mut state.sections.code, words, 5 + count);
            }
        }
        id
    }

    /// An instruction with a result.
    pub(crate) fn op(&self, op: Op, ty: Ty, operands: &[Expr<'_>]) -> Expr<'_> {
        let state = &mut *self.0.borrow_mut();
        let (type_id, id) = (state.type_id(ty), state.id());
        state.write([op as u32, type_id, id], operands);
        self.value(ty, id)
    }

    /// An instruction whose result has a type or an id of the caller's choosing.
    pub(crate) fn op_into(&self, op: Op, type_id: Id, result: Id, operands: &[Expr<'_>]) {
        self.0.borrow_mut().write([op as u32, type_id, result], operands);
    }

    /// An instruction without a result.
    pub(crate) fn effect(&self, op: Op, operands: &[Expr<'_>]) {
        self.0.borrow_mut().write([op as u32], operands);
    }

    /// An instruction of `GLSL.std.450`.
    pub(crate) fn glsl(&self, op: GlslStd450Op, ty: Ty, operands: &[Expr<'_>]) -> Expr<'_> {
        let state = &mut *self.0.borrow_mut();
        let (set, type_id, id) = (state.glsl(), state.type_id(ty), state.id());
        state.write([Op::ExtInst as u32, type_id, id, set, op as u32], operands);
        self.value(ty, id)
    }

    pub(crate) fn call(&self, function: Id, ty: Ty, arguments: &[Expr<'_>]) -> Expr<'_> {
        let state = &mut *self.0.borrow_mut();
        let (type_id, id) = (state.type_id(ty), state.id());
        state.write([Op::FunctionCall as u32, type_id, id, function], arguments);
        self.value(ty, id)
    }
}
