//! Cuts the plan out of the IR.
//!
//! The *slice* of a function is its descriptors, user data and code addresses, with all that feeds them. Each value in
//! it is either found to be a node of the [`Graph`], or varies. Then liveness flows back into the slice from the rest
//! of the function, and stops at each descriptor that gets a binding. What it does not reach is removed.

use std::collections::VecDeque;

use hotshade_plugin_api::compile::{Feature, Refusal, Target};
use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{
    Access, Builder, Effect, Formatted, Function, Lanes, Op, Property, Slot as Kind, Type, Value,
};

use super::graph::Graph;
use super::step::{Slot, Source, Step};
use super::{Plan, PlannedBuffer};

/// Past this many nodes, further values count as varying. It bounds the work of a draw.
const MAX_NODES: usize = 1 << 14;
/// The most buffers that a plan binds, whatever the device allows.
const MAX_BUFFERS: u64 = 1 << 10;
/// How often guesses about loops are revised, before they are all given up.
const MAX_ROUNDS: usize = 8;

impl Plan {
    /// Slices the plan out of the verified functions of one request, and leaves them ready for a backend.
    ///
    /// A descriptor that the plan cannot compute, or that is one too many for the target, stays in its function.
    pub fn slice(functions: &mut [Function], target: &Target) -> Result<Self, Refusal> {
        let alignment = target.get(Feature::BUFFER_ALIGNMENT).max(4);
        let alignment = u32::try_from(alignment).ok().filter(|bytes| bytes.is_power_of_two()).ok_or_else(|| {
            Refusal::malformed(format!(
                "the target's {} is {alignment}, and must be a power of two",
                Feature::BUFFER_ALIGNMENT
            ))
        })?;
        if functions.iter().any(|function| function.properties.has(Property::DRAW_WORDS)) {
            return Err(Refusal::malformed("the function has draw words already, which only the plan may give"));
        }
        let mut plan =
            Self { steps: Vec::new(), buffers: Vec::new(), words: Vec::new(), alignment, follows_pointers: false };
        let mut graph = Graph::default();
        let mut inputs = Vec::new();
        for (number, function) in (0..).zip(functions.iter_mut()) {
            let mut slice = Slice::new(function, number, &mut graph);
            slice.find_nodes();
            slice.bind(&mut plan, target.get(Feature::BOUND_BUFFERS).min(MAX_BUFFERS) as usize);
            inputs.push(slice.finish(&mut plan));
        }
        // Only now is it known how many words the buffers take.
        for (function, inputs) in functions.iter_mut().zip(inputs) {
            inputs.into_iter().for_each(|(value, node)| plan.pass_in(function, value, node, &mut graph));
        }
        for function in functions {
            function.properties.set(Property::BUFFERS, plan.buffers.len() as u64);
            function.properties.set(Property::DRAW_WORDS, (2 * plan.buffers.len() + plan.words.len()) as u64);
        }
        let descriptors = plan.buffers.iter_mut().flat_map(|buffer| &mut buffer.descriptor);
        plan.steps = graph.into_steps(&mut descriptors.chain(&mut plan.words).collect::<Vec<_>>());
        Ok(plan)
    }

    /// Makes user data or a code address into draw words.
    fn pass_in(&mut self, function: &mut Function, value: Value, node: Slot, graph: &mut Graph) {
        let mut draw_word = |node| {
            let position = self.words.iter().position(|word| *word == node).unwrap_or_else(|| {
                self.words.push(node);
                self.words.len() - 1
            });
            (2 * self.buffers.len() + position) as u32
        };
        if function[value].op == Op::USER_DATA {
            return function.replace(value, Op::DRAW_WORD, &[], draw_word(node).into());
        }
        let mut builder = Builder::new(function);
        builder.insert_before(value);
        let halves = [Op::LOW, Op::HIGH].map(|half| graph.node(Step::compute(half, Type::B64, 0, [node; 3])));
        let halves = halves.map(|half| builder.draw_word(draw_word(half)));
        function.replace(value, Op::PACK, &halves, 0);
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Known {
    #[default]
    Varies,
    /// In the slice, and not reached yet.
    Pending,
    Node(Slot),
}

struct Slice<'a> {
    function: &'a mut Function,
    /// The function's position in the request.
    number: u32,
    graph: &'a mut Graph,
    /// The slice, with each value after those that dominate it.
    values: Vec<Value>,
    /// Every instruction that takes a place.
    accesses: Vec<Value>,
    known: Vec<Known>,
    live: Vec<bool>,
}

impl<'a> Slice<'a> {
    fn new(function: &'a mut Function, number: u32, graph: &'a mut Graph) -> Self {
        let mut known = vec![Known::Varies; function.value_count()];
        let (mut unvisited, mut accesses) = (Vec::new(), Vec::new());
        for (value, inst) in function.placed() {
            match inst.op {
                Op::DESCRIPTOR | Op::USER_DATA | Op::CODE_ADDRESS => unvisited.push(value),
                Op::LOAD | Op::STORE | Op::LOAD_FORMATTED | Op::STORE_FORMATTED | Op::ATOMIC => accesses.push(value),
                _ => {}
            }
        }
        while let Some(value) = unvisited.pop() {
            let (op, info) = (function[value].op, function[value].op.info());
            let may_be_computed = op != Op::CONST && info.lanes == Lanes::Each && info.effect != Effect::Writes;
            if may_be_computed && std::mem::replace(&mut known[value.index()], Known::Pending) != Known::Pending {
                unvisited.extend(function.operands(value));
            }
        }

        let (mut values, mut live) = (Vec::new(), vec![false; function.value_count()]);
        for block in Flow::new(function).order() {
            for value in function.insts(*block) {
                if known[value.index()] == Known::Pending {
                    values.push(value);
                } else {
                    function.operands(value).iter().for_each(|operand| live[operand.index()] = true);
                }
            }
        }
        Self { function, number, graph, values, accesses, known, live }
    }

    /// Guesses that a loop leaves its phis as they came in, and starts again whenever a guess proves wrong.
    fn find_nodes(&mut self) {
        let mut values = self.values.clone();
        for round in 0.. {
            let mut guesses = Vec::new();
            for &value in &values {
                let node = match self.function[value].op {
                    Op::PHI => self.common_input(value, round < MAX_ROUNDS).inspect(|_| guesses.push(value)),
                    _ => self.node_for(value),
                };
                self.known[value.index()] = node.map_or(Known::Varies, Known::Node);
            }
            guesses.retain(|phi| self.common_input(*phi, false).is_none());
            if guesses.is_empty() {
                return;
            }
            guesses.iter().for_each(|phi| self.known[phi.index()] = Known::Varies);
            values.retain(|value| self.function[*value].op != Op::PHI || self.known[value.index()] != Known::Varies);
            values.iter().for_each(|value| self.known[value.index()] = Known::Pending);
        }
    }

    fn common_input(&mut self, phi: Value, ignore_pending: bool) -> Option<Slot> {
        let mut common = None;
        for position in 0..self.function.operands(phi).len() {
            let input = self.function.operands(phi)[position];
            if !(ignore_pending && self.known[input.index()] == Known::Pending) {
                let node = self.node_of(input)?;
                if *common.get_or_insert(node) != node {
                    return None;
                }
            }
        }
        common
    }

    fn node_of(&mut self, value: Value) -> Option<Slot> {
        match self.known[value.index()] {
            Known::Node(node) => Some(node),
            _ => self.function.as_constant(value).map(|bits| self.graph.node(Step::Constant(bits))),
        }
    }

    /// The nodes of an instruction's operands, padded to `N` with the first.
    fn operand_nodes<const N: usize>(&mut self, value: Value) -> Option<[Slot; N]> {
        let mut nodes = [self.node_of(*self.function.operands(value).first()?)?; N];
        for position in 1..self.function.operands(value).len() {
            *nodes.get_mut(position)? = self.node_of(self.function.operands(value)[position])?;
        }
        Some(nodes)
    }

    /// Buffers, places and wide loads have no node. Their users look through them.
    fn node_for(&mut self, value: Value) -> Option<Slot> {
        let (inst, first) = (self.function[value], self.function.operands(value).first().copied());
        let step = match inst.op {
            Op::USER_DATA => Step::UserData { function: self.number, index: inst.immediate as u32 },
            Op::CODE_ADDRESS => Step::ProgramAddress(inst.immediate as u32),
            _ if self.graph.len() >= MAX_NODES => return None,
            Op::COPY => return self.node_of(first?),
            Op::LOAD if inst.ty == Type::B32 => self.read(value, 0)?,
            Op::EXTRACT if self.function[first?].op == Op::LOAD => self.read(first?, inst.immediate as i32)?,
            op => {
                let ty = self.function[first?].ty;
                // A draw runs under the guest's float flags, which the evaluator cannot undo for doubles.
                if ty == Type::B64 && matches!(op.info().operands[0], Kind::Float | Kind::F64) {
                    return None;
                }
                Some(Step::compute(op, ty, inst.immediate, self.operand_nodes(value)?)).filter(Step::is_valid)?
            }
        };
        Some(self.graph.node(step))
    }

    /// One word of a load.
    fn read(&mut self, load: Value, word: i32) -> Option<Step> {
        let function = &*self.function;
        let (access, &[place, mask]) = (Access::from_bits(function[load].immediate), function.operands(load)) else {
            return None;
        };
        if access.bytes < 4 || access != Access::new(access.bytes) || function.as_constant(mask) != Some(1) {
            return None;
        }
        let mut offset = (function[place].immediate as i32).checked_add(4 * word)?;
        let source = match (function[place].op, function.operands(place)) {
            (Op::GLOBAL, &[address]) => Source::Pointer(self.node_of(address)?),
            (Op::FLAT_ELEMENT, &[buffer, start]) => {
                let start = match function.as_constant(start) {
                    Some(bytes) => {
                        offset = offset.wrapping_add(bytes as i32);
                        self.graph.node(Step::Constant(0))
                    }
                    None => self.node_of(start)?,
                };
                let [a, b, c, d] = self.operand_nodes(buffer)?;
                Source::Buffer([a, b, c, d, start])
            }
            _ => return None,
        };
        Some(Step::Read { source, offset, words: 1 })
    }

    /// Binds the descriptors that the rest of the function needs, and marks what is still needed after that.
    fn bind(&mut self, plan: &mut Plan, most: usize) {
        let mut needed: VecDeque<_> = self.values.iter().copied().filter(|value| self.live[value.index()]).collect();
        while let Some(value) = needed.pop_front() {
            if self.function[value].op == Op::DESCRIPTOR
                && let Some(descriptor) = self.operand_nodes(value)
            {
                let buffers = &mut plan.buffers;
                let index = buffers.iter().position(|buffer| buffer.descriptor == descriptor).unwrap_or(buffers.len());
                if index < most {
                    if index == buffers.len() {
                        buffers.push(PlannedBuffer {
                            descriptor,
                            usage: Default::default(),
                            reach: Default::default(),
                        });
                    }
                    self.function.replace(value, Op::BINDING, &[], index as u64);
                }
            }
            let operands = self.function.operands(value).iter();
            needed.extend(operands.filter(|operand| !std::mem::replace(&mut self.live[operand.index()], true)));
        }
    }

    /// Removes what only fed the plan, and notes how buffers are used. Gives the inputs that the function still needs.
    fn finish(self, plan: &mut Plan) -> Vec<(Value, Slot)> {
        let function = self.function;
        let mut inputs = Vec::new();
        for value in self.values {
            match (function[value].op, self.known[value.index()]) {
                _ if !self.live[value.index()] => function.remove(value),
                (Op::USER_DATA | Op::CODE_ADDRESS, Known::Node(node)) => inputs.push((value, node)),
                _ => {}
            }
        }
        for access in self.accesses.into_iter().filter(|access| function.block_of(*access).is_some()) {
            let place = function.operands(access)[0];
            let buffer = &function[function.operands(place)[0]];
            plan.follows_pointers |= function[place].op == Op::GLOBAL || buffer.op == Op::DESCRIPTOR;
            if buffer.op == Op::BINDING {
                plan.buffers[buffer.immediate as usize].note(function, access, place);
            }
        }
        inputs
    }
}

impl PlannedBuffer {
    fn note(&mut self, function: &Function, access: Value, place: Value) {
        let (op, usage) = (function[access].op, &mut self.usage);
        usage.read |= !matches!(op, Op::STORE | Op::STORE_FORMATTED);
        usage.written |= op.info().effect == Effect::Writes;
        usage.atomic |= op == Op::ATOMIC;
        usage.formatted |= matches!(op, Op::LOAD_FORMATTED | Op::STORE_FORMATTED)
            && Formatted::from_bits(function[access].immediate).format == 0;
        if let &[_, _, _, skip] = function.operands(place) {
            self.reach.elements = true;
            self.reach.skips |= function.as_constant(skip) != Some(0);
        } else {
            self.reach.flat = true;
        }
    }
}
