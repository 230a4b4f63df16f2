//! What stands for each IR value in SPIR-V: its copies, its other type, and a variable where one is needed.

use std::cell::OnceCell;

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

/// One copy of a value.
#[derive(Clone, Copy)]
struct Definition {
    /// The type in which `id` may be used as it is, wherever the value may. Void if there is none.
    ready: Ty,
    /// The type that it was computed in. Void for the IR's constants, which no instruction defines.
    ty: Ty,
    /// How many of its low bits are known to be zero.
    zeros: u8,
    /// It is `bits`. Then `id` is its latest declaration.
    is_constant: bool,
    id: Id,
    bits: u64,
    /// The node that computes it.
    node: u32,
    /// Where its other copies start, or zero.
    others: u32,
    /// The latest bit cast of it, or zero, and the node that holds that cast.
    cast: Id,
    cast_in: u32,
}

impl Definition {
    const NONE: Self = Self {
        ready: Ty::Void,
        ty: Ty::Void,
        zeros: 0,
        is_constant: false,
        id: 0,
        bits: 0,
        node: 0,
        others: 0,
        cast: 0,
        cast_in: 0,
    };
}

pub(super) struct Values<'a, 'w> {
    w: &'w Writer,
    function: &'a Function,
    structure: &'a Structure,
    /// The first copy of each value, and then the others.
    definitions: Vec<Definition>,
    /// Of the nodes, once they are asked for.
    dominators: OnceCell<Dominators>,
    /// A guard adds paths that no wave takes, and a definition may not dominate its uses on those.
    has_guards: bool,
    node: u32,
    /// By node: where its instructions end in the code.
    node_ends: Vec<usize>,
    variables: Vec<u32>,
    /// For such a definition: the variable that carries it.
    spills: FxHashMap<usize, Id>,
    /// The stores to those variables: the node that each belongs in, the variable and the value.
    late_stores: Vec<(u32, [u32; 2])>,
}

impl<'a, 'w> Values<'a, 'w> {
    pub(super) fn new(w: &'w Writer, function: &'a Function, structure: &'a Structure) -> Self {
        Self {
            w,
            function,
            structure,
            definitions: vec![Definition::NONE; function.value_count()],
            dominators: OnceCell::new(),
            has_guards: structure.guarded.contains(&true),
            node: 0,
            node_ends: Vec::new(),
            variables: Vec::new(),
            spills: FxHashMap::default(),
            late_stores: Vec::new(),
        }
    }

    /// Ends the current node's instructions. What is written next may only branch.
    pub(super) fn end_node(&mut self) {
        if self.has_guards {
            self.node_ends.push(self.w.code().len());
        }
        self.node += 1;
    }

    /// Says what stands for one copy of a value. A value's copies must come in a row, and in order.
    #[inline]
    pub(super) fn define(&mut self, value: Value, copy: u32, computed: Expr<'w>) {
        let (ty, id, bits) = (computed.ty, computed.raw_id(), computed.constant());
        let ready = if bits.is_some() || self.has_guards { Ty::Void } else { ty };
        let (is_constant, bits) = (bits.is_some(), bits.unwrap_or(0));
        let definition = Definition { ready, ty, is_constant, id, bits, node: self.node, ..Definition::NONE };
        if copy == 0 {
            return self.definitions[value.index()] = definition;
        } else if copy == 1 {
            self.definitions[value.index()].others = self.definitions.len() as u32;
        }
        self.definitions.push(definition);
    }

    /// [`define`](Self::define) for a value with one copy, which is no constant.
    #[inline]
    pub(super) fn define_id(&mut self, value: Value, ty: Ty, id: Id) {
        let definition = &mut self.definitions[value.index()];
        (definition.ty, definition.id, definition.node) = (ty, id, self.node);
        definition.ready = if self.has_guards { Ty::Void } else { ty };
    }

    /// Lets a value with one copy stand for another.
    #[inline]
    pub(super) fn alias(&mut self, value: Value, other: Value) {
        let mut definition = self.definitions[other.index()];
        if let (Ty::Void, Some(bits)) = (definition.ty, self.function.as_constant(other)) {
            (definition.ty, definition.is_constant) = (type_of(self.function[other].ty), true);
            (definition.bits, definition.zeros) = (bits, self.zeros(other));
        }
        self.definitions[value.index()] = definition;
    }

    #[inline]
    fn slot(&self, value: Value, copy: u32) -> usize {
        match self.definitions[value.index()].others {
            others if copy != 0 && others != 0 => (others + copy - 1) as usize,
            _ => value.index(),
        }
    }

    fn is_in_sight(&self, node: u32) -> bool {
        let dominators = || {
            let order: Vec<Block> = (0..self.structure.nodes.len() as u32).map(Block).collect();
            let sources = |node: Block| self.structure.nodes[node.index()].sources.iter().map(|port| Block(port.node));
            Dominators::of_graph(order.len(), &order, sources)
        };
        node == self.node || self.dominators.get_or_init(dominators).dominates(Block(node), Block(self.node))
    }

    /// The id of a value's first copy, as this type.
    #[inline]
    pub(super) fn id(&mut self, value: Value, ty: Ty) -> Id {
        let definition = &self.definitions[value.index()];
        if definition.ready == ty { definition.id } else { self.make_id(value, ty) }
    }

    #[inline(never)]
    fn make_id(&mut self, value: Value, ty: Ty) -> Id {
        let typed = self.typed(value, 0, ty);
        if typed.constant().is_none() {
            return typed.raw_id();
        }
        let definition = &mut self.definitions[value.index()];
        (definition.ready, definition.id) = (ty, self.w.id_of(typed));
        definition.id
    }

    /// A value in the type that it was computed in.
    #[inline]
    pub(super) fn get(&mut self, value: Value, copy: u32) -> Expr<'w> {
        let slot = self.slot(value, copy);
        match self.definitions[slot] {
            Definition { ty: Ty::Void, .. } => {
                self.w.constant(type_of(self.function[value].ty), self.function[value].immediate)
            }
            Definition { is_constant: true, ty, bits, .. } => self.w.constant(ty, bits),
            Definition { ty, id, .. } if self.has_guards => self.w.value(ty, self.past_guards(slot, ty, id)),
            Definition { ty, id, .. } => self.w.value(ty, id),
        }
    }

    #[cold]
    fn past_guards(&mut self, slot: usize, ty: Ty, id: Id) -> Id {
        let node = self.definitions[slot].node;
        if self.is_in_sight(node) {
            return id;
        }
        let variable = self.spills.get(&slot).copied().unwrap_or_else(|| {
            let variable = self.variable(ty);
            self.spills.insert(slot, variable);
            self.late_stores.push((node, [variable, id]));
            variable
        });
        self.w.op(Spv::Load, ty, &[self.w.literal(variable)]).raw_id()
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
        self.w.value(ty, self.bit_cast(self.slot(value, copy), computed, ty))
    }

    #[inline(never)]
    fn bit_cast(&mut self, slot: usize, computed: Expr<'w>, ty: Ty) -> Id {
        let Definition { cast, cast_in, .. } = self.definitions[slot];
        if cast == 0 || !self.is_in_sight(cast_in) {
            (self.definitions[slot].cast, self.definitions[slot].cast_in) = (computed.cast(ty).raw_id(), self.node);
        }
        self.definitions[slot].cast
    }

    /// How many low bits of an integer are known to be zero.
    pub(super) fn zeros(&self, value: Value) -> u8 {
        let known = self.function.as_constant(value).map(|bits| bits.trailing_zeros() as u8);
        known.unwrap_or(self.definitions[value.index()].zeros)
    }

    /// Works out [`zeros`](Self::zeros), with which a wide access can be one instruction.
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
