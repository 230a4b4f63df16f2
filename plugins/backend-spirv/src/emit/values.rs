//! What stands for each IR value in SPIR-V: its copies, its other type, and a variable where one is needed.

use hotshade_plugin_api::ir::analysis::Dominators;
use hotshade_plugin_api::ir::{Block, Function, Op, Type, Value};
use rspirv::spirv::{Op as Spv, StorageClass};
use rustc_hash::FxHashMap;

use crate::spirv::{Expr, Id, Ty, Writer, instruction};
use crate::structure::Structure;

/// The integer or boolean type that holds an IR type.
#[inline]
pub(super) fn type_of(ty: Type) -> Ty {
    match ty {
        Type::VOID => Ty::Void,
        Type::MASK => Ty::Bool,
        Type::B64 => Ty::U64,
        _ => Ty::U32.times(ty.words().max(1)),
    }
}

#[derive(Clone, Copy, Default)]
struct Definition {
    first_copy: u32,
    /// The node that computes it.
    node: u32,
    has_copies: bool,
    /// How many of its low bits are known to be zero.
    zeros: u8,
}

#[derive(Clone, Copy)]
struct LaneCopy<'w> {
    computed: Expr<'w>,
    /// The latest bit cast of it, or zero, and the node that holds that cast.
    cast: Id,
    cast_in: u32,
}

pub(super) struct Values<'a, 'w> {
    w: &'w Writer,
    function: &'a Function,
    definitions: Vec<Definition>,
    copies: Vec<LaneCopy<'w>>,
    /// Of the nodes. A guard adds paths that no wave takes, and a definition may not dominate its uses on those.
    dominators: Dominators,
    has_guards: bool,
    node: u32,
    /// By node: where its instructions end in the code.
    node_ends: Vec<usize>,
    variables: Vec<u32>,
    /// For such a definition, by copy: the variable that carries it.
    spills: FxHashMap<u32, Id>,
    /// The stores to those variables: the node that each belongs in, the variable and the value.
    late_stores: Vec<(u32, [u32; 2])>,
}

impl<'a, 'w> Values<'a, 'w> {
    pub(super) fn new(w: &'w Writer, function: &'a Function, structure: &Structure) -> Self {
        let order: Vec<Block> = (0..structure.nodes.len() as u32).map(Block).collect();
        let sources = |node: Block| structure.nodes[node.index()].sources.iter().map(|port| Block(port.node));
        Self {
            w,
            function,
            definitions: vec![Definition::default(); function.value_count()],
            copies: Vec::with_capacity(function.value_count()),
            dominators: Dominators::of_graph(order.len(), &order, sources),
            has_guards: structure.guarded.contains(&true),
            node: 0,
            node_ends: Vec::with_capacity(order.len()),
            variables: Vec::new(),
            spills: FxHashMap::default(),
            late_stores: Vec::new(),
        }
    }

    /// Ends the current node's instructions. What is written next may only branch.
    pub(super) fn end_node(&mut self) {
        self.node_ends.push(self.w.code().len());
        self.node += 1;
    }

    /// Starts a definition; [`push`](Self::push) then gives its copies in order.
    #[inline]
    pub(super) fn begin(&mut self, value: Value, copies: u32) {
        let first_copy = self.copies.len() as u32;
        self.definitions[value.index()] = Definition { first_copy, node: self.node, has_copies: copies > 1, zeros: 0 };
    }

    #[inline]
    pub(super) fn push(&mut self, computed: Expr<'w>) {
        self.copies.push(LaneCopy { computed, cast: 0, cast_in: 0 });
    }

    #[inline]
    fn slot(&self, value: Value, copy: u32) -> (u32, u32) {
        let definition = &self.definitions[value.index()];
        (definition.first_copy + if definition.has_copies { copy } else { 0 }, definition.node)
    }

    #[inline]
    fn is_in_sight(&self, node: u32) -> bool {
        node == self.node || self.dominators.dominates(Block(node), Block(self.node))
    }

    /// A value in the type that it was computed in.
    #[inline]
    pub(super) fn get(&mut self, value: Value, copy: u32) -> Expr<'w> {
        let inst = &self.function[value];
        if inst.op == Op::CONST {
            return self.w.constant(type_of(inst.ty), inst.immediate);
        }
        let (slot, node) = self.slot(value, copy);
        let computed = self.copies[slot as usize].computed;
        if self.has_guards && computed.constant().is_none() && !self.is_in_sight(node) {
            return self.reload(slot, node, computed);
        }
        computed
    }

    #[cold]
    fn reload(&mut self, slot: u32, node: u32, computed: Expr<'w>) -> Expr<'w> {
        let variable = self.spills.get(&slot).copied().unwrap_or_else(|| {
            let variable = self.variable(computed.ty);
            self.spills.insert(slot, variable);
            self.late_stores.push((node, [variable, self.w.id_of(computed)]));
            variable
        });
        self.w.op(Spv::Load, computed.ty, &[self.w.literal(variable)])
    }

    #[inline]
    pub(super) fn typed(&mut self, value: Value, copy: u32, ty: Ty) -> Expr<'w> {
        let computed = self.get(value, copy);
        self.cast(value, copy, computed, ty)
    }

    /// As an integer, or as a boolean if it is a mask.
    #[inline]
    pub(super) fn int(&mut self, value: Value, copy: u32) -> Expr<'w> {
        let computed = self.get(value, copy);
        self.cast(value, copy, computed, computed.ty.int())
    }

    #[inline]
    pub(super) fn float(&mut self, value: Value, copy: u32) -> Expr<'w> {
        let computed = self.get(value, copy);
        self.cast(value, copy, computed, computed.ty.float())
    }

    #[inline]
    fn cast(&mut self, value: Value, copy: u32, computed: Expr<'w>, ty: Ty) -> Expr<'w> {
        if computed.ty == ty || computed.constant().is_some() {
            return computed.cast(ty);
        }
        let slot = self.slot(value, copy).0 as usize;
        let LaneCopy { cast, cast_in, .. } = self.copies[slot];
        if cast != 0 && self.is_in_sight(cast_in) {
            return self.w.value(ty, cast);
        }
        let cast = computed.cast(ty);
        (self.copies[slot].cast, self.copies[slot].cast_in) = (self.w.id_of(cast), self.node);
        cast
    }

    /// How many low bits of an integer are known to be zero.
    pub(super) fn zeros(&self, value: Value) -> u8 {
        let known = self.function.as_constant(value).map(|bits| bits.trailing_zeros() as u8);
        known.unwrap_or(self.definitions[value.index()].zeros)
    }

    /// Works out [`zeros`](Self::zeros), with which a wide access can be one instruction.
    #[inline]
    pub(super) fn note_alignment(&mut self, value: Value) {
        self.definitions[value.index()].zeros = match (self.function[value].op, self.function.operands(value)) {
            (Op::IADD | Op::ISUB | Op::OR | Op::UMIN, &[a, b]) | (Op::SELECT, &[_, a, b]) => {
                self.zeros(a).min(self.zeros(b))
            }
            (Op::AND, &[a, b]) => self.zeros(a).max(self.zeros(b)),
            (Op::IMUL, &[a, b]) => self.zeros(a).saturating_add(self.zeros(b)),
            (Op::SHL, &[a, count]) => {
                let width = 32 * u64::from(self.function[value].ty.words());
                self.zeros(a).saturating_add((self.function.as_constant(count).unwrap_or(0) % width) as u8)
            }
            (Op::COPY | Op::LOW, &[a]) => self.zeros(a),
            _ => return,
        };
    }

    /// Declares a variable of `main`.
    pub(super) fn variable(&mut self, ty: Ty) -> Id {
        let storage = StorageClass::Function as u32;
        let (pointer, id) = (self.w.shared_type(Spv::TypePointer, &[storage, self.w.type_id(ty)]), self.w.id());
        instruction(&mut self.variables, Spv::Variable, &[pointer, id, storage]);
        id
    }

    /// Puts the variables and the late stores into the code, and gives the length of its first label and variables.
    pub(super) fn finish(&mut self) -> u32 {
        const LABEL: usize = 2;
        if !self.variables.is_empty() {
            let mut code = self.w.code();
            let mut spliced = [&code[..LABEL], &self.variables].concat();
            let mut copied = LABEL;
            self.late_stores.sort_unstable();
            for (node, operands) in &self.late_stores {
                let end = self.node_ends[*node as usize];
                spliced.extend_from_slice(&code[std::mem::replace(&mut copied, end)..end]);
                instruction(&mut spliced, Spv::Store, operands);
            }
            spliced.extend_from_slice(&code[copied..]);
            *code = spliced;
        }
        (LABEL + self.variables.len()) as u32
    }
}
