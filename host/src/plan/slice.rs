//! Cuts the plan out of the IR.
//!
//! The *slice* of a function is its descriptors, user data and code addresses, with all that feeds them. Each value in
//! it is either found to be a node of the [`Graph`], or varies. Then liveness flows back into the slice from the rest
//! of the function, and stops at each descriptor that gets a binding. What it does not reach is removed.

use std::borrow::Cow;
use std::collections::VecDeque;

use hotshade_plugin_api::compile::{Feature, Refusal, Target};
use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{
    Access, Builder, Effect, Formatted, Function, Lanes, Op, Property, Slot as Kind, Type, Value,
};

use super::graph::{Graph, Id, Node, Source};
use super::linkage::Interface;
use super::origin::{PlannedImage, PlannedSampler};
use super::slice_images::{ImageDraft, MapWords};
use super::step::is_computable;
use super::{Plan, PlannedBuffer, USER_DATA_WORDS, Usage};

/// Past this many nodes, further values count as varying. It bounds the work of a draw.
const MAX_NODES: usize = 1 << 14;
/// The most buffers that a plan binds, whatever the device allows.
const MAX_BUFFERS: u64 = 1 << 10;
/// Likewise for images, and for samplers.
const MAX_TEXTURES: u64 = 1 << 12;
/// How often guesses about loops are revised, before they are all given up.
const MAX_ROUNDS: usize = 8;

impl Plan {
    /// Slices the plan out of the verified functions of one request, and leaves them ready for a backend.
    ///
    /// A buffer that the plan cannot find, or that is one too many for the target, stays in its function. An image or a
    /// sampler like that refuses the shader.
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
        let (buffers, words, textures, interface, pointers) = Default::default();
        let mut draft = Draft { graph: Graph::new(), buffers, words, textures, interface, pointers };
        let mut leftovers = Vec::new();
        for (number, function) in (0..).zip(functions.iter_mut()) {
            draft.interface.add(function, target)?;
            let mut slice = Slice::new(function, number, &mut draft);
            slice.find_nodes();
            let map_words = slice.bind_images()?;
            slice.bind(target.get(Feature::BOUND_BUFFERS).min(MAX_BUFFERS) as usize);
            leftovers.push((slice.finish(), map_words));
        }
        // Only now is it known how many words the buffers take, and then how many lie before those of the maps.
        for (function, (inputs, _)) in functions.iter_mut().zip(&leftovers) {
            inputs.iter().for_each(|(value, node)| draft.pass_in(function, *value, *node));
        }
        let first_map = 2 * draft.buffers.len() + draft.words.len();
        for (function, (_, map_words)) in functions.iter_mut().zip(leftovers) {
            for (group, words) in map_words {
                let numbers = first_map + 2 * draft.textures.map_number(group)..;
                numbers.zip(words).for_each(|(number, word)| function.replace(word, Op::DRAW_WORD, &[], number as u64));
            }
        }
        let plan = draft.finish(alignment, target)?;
        for function in functions {
            function.properties.set(Property::BUFFERS, plan.buffers.len() as u64);
            function.properties.set(Property::DRAW_WORDS, plan.draw_words() as u64);
        }
        Ok(plan)
    }
}

/// A plan whose results are still nodes.
struct Draft {
    graph: Graph,
    buffers: Vec<PlannedBuffer<Id>>,
    words: Vec<Id>,
    textures: ImageDraft,
    interface: Interface,
    pointers: Usage,
}

impl Draft {
    /// Makes a value that the plan computes into draw words.
    fn pass_in(&mut self, function: &mut Function, value: Value, node: Id) {
        if function[value].ty == Type::B32 {
            return function.replace(value, Op::DRAW_WORD, &[], self.draw_word(node).into());
        }
        let mut builder = Builder::new(function);
        builder.insert_before(value);
        let halves = [Op::LOW, Op::HIGH].map(|op| {
            let half = self.graph.add(Node::Compute { op, ty: Type::B64, immediate: 0, operands: [node; 3] });
            builder.draw_word(self.draw_word(half))
        });
        function.replace(value, Op::PACK, &halves, 0);
    }

    fn draw_word(&mut self, node: Id) -> u32 {
        let position = self.words.iter().position(|word| *word == node).unwrap_or_else(|| {
            self.words.push(node);
            self.words.len() - 1
        });
        (2 * self.buffers.len() + position) as u32
    }

    fn finish(self, alignment: u32, target: &Target) -> Result<Plan, Refusal> {
        let (maps, ImageDraft { images, samplers }) = (self.textures.map_count() as u32, self.textures);
        let most = |feature, needed: usize, what| match target.get(feature).min(MAX_TEXTURES) {
            most if needed as u64 <= most => Ok(most as u32),
            most => {
                Err(Refusal::unsupported(format!("it binds {needed} {what}, and the target's {feature} is {most}")))
            }
        };
        let most_images = most(Feature::BOUND_IMAGES, images.iter().map(|it| it.origin.least_bound()).sum(), "images")?;
        let needed = samplers.iter().map(|it| it.origin.least_bound()).sum();
        let most_samplers = most(Feature::BOUND_SAMPLERS, needed, "samplers")?;

        let mut results = Vec::new();
        for origin in images.iter().map(|it| &it.origin).chain(samplers.iter().map(|it| &it.origin)) {
            origin.map(|id| results.push(id));
        }
        let descriptors = self.buffers.iter().flat_map(|buffer| &buffer.descriptor);
        let schedule = self.graph.schedule(descriptors.chain(&self.words).chain(&results).copied());
        let slot = |id| schedule.slot(id);
        let buffers = self.buffers.iter().map(|it| PlannedBuffer {
            descriptor: it.descriptor.map(slot),
            usage: it.usage,
            reach: it.reach,
        });
        let images = images.into_iter().map(|PlannedImage { origin, way, usage, dimension }| PlannedImage {
            origin: origin.map(slot),
            way,
            usage,
            dimension,
        });
        let samplers = samplers.into_iter().map(|PlannedSampler { origin, is_compared, follows, images }| {
            PlannedSampler { origin: origin.map(slot), is_compared, follows, images }
        });
        Ok(Plan {
            buffers: buffers.collect(),
            words: self.words.into_iter().map(slot).collect(),
            maps,
            images: images.collect(),
            samplers: samplers.collect(),
            most_images,
            most_samplers,
            interface: self.interface,
            alignment,
            pointers: self.pointers,
            steps: schedule.steps,
            slots: schedule.slots,
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Known {
    #[default]
    Varies,
    /// In the slice, and not reached yet.
    Pending,
    Node(Id),
}

struct Slice<'a> {
    function: &'a mut Function,
    /// The function's position in the request.
    number: u32,
    draft: &'a mut Draft,
    /// The slice, with each value after those that dominate it.
    values: Vec<Value>,
    /// Every instruction that takes a place, or that samples.
    accesses: Vec<Value>,
    known: Vec<Known>,
    /// How often instructions outside the slice use each value, and at least once if a needed one within it does.
    uses: Vec<u32>,
}

impl<'a> Slice<'a> {
    fn new(function: &'a mut Function, number: u32, draft: &'a mut Draft) -> Self {
        let mut uses = vec![0; function.value_count()];
        let (mut roots, mut accesses) = (Vec::with_capacity(16), Vec::with_capacity(16));
        for (value, inst) in function.placed() {
            match inst.op {
                Op::DESCRIPTOR | Op::IMAGE | Op::SAMPLER | Op::USER_DATA | Op::CODE_ADDRESS => roots.push(value),
                Op::LOAD | Op::STORE | Op::LOAD_FORMATTED | Op::STORE_FORMATTED | Op::ATOMIC => accesses.push(value),
                Op::SAMPLE | Op::SAMPLE_AT | Op::QUERY_LEVEL => accesses.push(value),
                _ => {}
            }
            function.operands(value).iter().for_each(|operand| uses[operand.index()] += 1);
        }
        let known = vec![Known::Varies; function.value_count()];
        let mut slice = Self { function, number, draft, values: Vec::with_capacity(64), accesses, known, uses };
        slice.gather(roots);
        slice
    }

    /// Finds all that feeds the roots, with operands first. A phi's inputs are further roots, as loops lead back to it.
    fn gather(&mut self, mut roots: Vec<Value>) {
        let function = &*self.function;
        let mut path: Vec<(Value, std::slice::Iter<'_, Value>)> = Vec::with_capacity(16);
        let (mut has_phis, mut next_root) = (false, 0);
        loop {
            let found = match path.last_mut() {
                None if next_root == roots.len() => break,
                None => {
                    next_root += 1;
                    roots[next_root - 1]
                }
                Some(&mut (value, ref mut operands)) => match operands.next() {
                    Some(operand) => *operand,
                    None => {
                        function.operands(value).iter().for_each(|operand| self.uses[operand.index()] -= 1);
                        self.values.push(value);
                        path.pop();
                        continue;
                    }
                },
            };
            let (op, info) = (function[found].op, function[found].op.info());
            let is_looked_through = matches!(op, Op::READ_FIRST | Op::READ_LANE | Op::ELEMENT);
            let may_be_computed =
                is_looked_through || op != Op::CONST && info.lanes == Lanes::Each && info.effect != Effect::Writes;
            if may_be_computed && std::mem::replace(&mut self.known[found.index()], Known::Pending) != Known::Pending {
                let mut operands = function.operands(found).iter();
                if op == Op::PHI {
                    roots.extend(&mut operands);
                    has_phis = true;
                }
                path.push((found, operands));
            }
        }
        if has_phis {
            let flow = Flow::new(function);
            self.values.sort_by_key(|value| function.block_of(*value).and_then(|block| flow.position(block)));
        }
    }

    /// Guesses that a loop leaves its phis as they came in, and starts again whenever a guess proves wrong.
    fn find_nodes(&mut self) {
        let all = std::mem::take(&mut self.values);
        let mut values = Cow::Borrowed(&all[..]);
        for round in 0.. {
            let mut guesses = Vec::new();
            for &value in values.iter() {
                let node = match self.function[value].op {
                    Op::PHI => self.common_input(value, round < MAX_ROUNDS).inspect(|_| guesses.push(value)),
                    _ => self.node_for(value),
                };
                self.known[value.index()] = node.map_or(Known::Varies, Known::Node);
            }
            guesses.retain(|phi| self.common_input(*phi, false).is_none());
            if guesses.is_empty() {
                break;
            }
            guesses.iter().for_each(|phi| self.known[phi.index()] = Known::Varies);
            values
                .to_mut()
                .retain(|value| self.function[*value].op != Op::PHI || self.known[value.index()] != Known::Varies);
            values.iter().for_each(|value| self.known[value.index()] = Known::Pending);
        }
        self.values = all;
    }

    fn common_input(&mut self, phi: Value, ignore_pending: bool) -> Option<Id> {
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

    fn node_of(&mut self, value: Value) -> Option<Id> {
        match self.known[value.index()] {
            Known::Node(node) => Some(node),
            _ => self.function.as_constant(value).map(|bits| self.draft.graph.add(Node::Constant(bits))),
        }
    }

    /// The nodes of an instruction's operands, padded to `N` with the first.
    fn operand_nodes<const N: usize>(&mut self, value: Value) -> Option<[Id; N]> {
        let mut nodes = [self.node_of(*self.function.operands(value).first()?)?; N];
        for position in 1..self.function.operands(value).len() {
            *nodes.get_mut(position)? = self.node_of(self.function.operands(value)[position])?;
        }
        Some(nodes)
    }

    /// Buffers, places and wide loads have no node. Their users look through them.
    fn node_for(&mut self, value: Value) -> Option<Id> {
        let (inst, first) = (self.function[value], self.function.operands(value).first().copied());
        let node = match inst.op {
            Op::USER_DATA if inst.immediate >= USER_DATA_WORDS as u64 => Node::UserData(u32::MAX),
            Op::USER_DATA => Node::UserData(self.number * USER_DATA_WORDS as u32 + inst.immediate as u32),
            Op::CODE_ADDRESS => Node::ProgramAddress(inst.immediate as u32),
            _ if self.draft.graph.len() >= MAX_NODES => return None,
            Op::COPY | Op::READ_FIRST | Op::READ_LANE => return self.node_of(first?),
            Op::LOAD if inst.ty == Type::B32 => self.read(value, 0)?,
            Op::EXTRACT if self.function[first?].op == Op::LOAD => self.read(first?, inst.immediate as i32)?,
            op => {
                let ty = self.function[first?].ty;
                // A draw runs under the guest's float flags, which the evaluator cannot undo for doubles.
                if ty == Type::B64 && matches!(op.info().operands[0], Kind::Float | Kind::F64) {
                    return None;
                }
                let (operands, immediate) = (self.operand_nodes(value)?, inst.immediate);
                is_computable(op, ty, immediate).then_some(Node::Compute { op, ty, immediate, operands })?
            }
        };
        Some(self.draft.graph.add(node))
    }

    /// One word of a load.
    fn read(&mut self, load: Value, word: i32) -> Option<Node> {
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
                        self.draft.graph.add(Node::Constant(0))
                    }
                    None => self.node_of(start)?,
                };
                let [a, b, c, d] = self.operand_nodes(buffer)?;
                Source::Buffer([a, b, c, d, start])
            }
            _ => return None,
        };
        Some(Node::Read { source, offset })
    }

    /// Leaves no user to any `image` or `sampler`. What takes their place lies outside the slice.
    fn bind_images(&mut self) -> Result<Vec<MapWords>, Refusal> {
        let function = &mut *self.function;
        if !function.may_have(Op::IMAGE) {
            return Ok(Vec::new());
        }
        let map_words = self.draft.textures.bind(function, &self.accesses, &self.known, &mut self.draft.graph)?;
        let added = self.uses.len() as u32..function.value_count() as u32;
        self.uses.resize(function.value_count(), 1);
        self.known.resize(function.value_count(), Known::Varies);
        added.flat_map(|value| function.operands(Value(value))).for_each(|operand| self.uses[operand.index()] += 1);
        for value in self.values.iter().filter(|value| matches!(function[**value].op, Op::IMAGE | Op::SAMPLER)) {
            self.uses[value.index()] = 0;
        }
        let is_idle =
            |texel| function.as_op(texel, Op::TEXEL).is_some_and(|[image, _, _, _, _]| function[image].op == Op::IMAGE);
        let idle: Vec<_> = function.placed().map(|(value, _)| value).filter(|value| is_idle(*value)).collect();
        idle.into_iter().for_each(|texel| function.remove(texel));
        Ok(map_words)
    }

    /// Whether a value becomes draw words. A word of an image's descriptor does, as the plan reads it anyway.
    fn is_passed_in(&self, value: Value) -> Option<Id> {
        let Known::Node(node) = self.known[value.index()] else { return None };
        let mut words = self.draft.textures.images.iter().flat_map(|image| image.origin.choices.as_flattened());
        match self.function[value].op {
            Op::USER_DATA | Op::CODE_ADDRESS => Some(node),
            Op::EXTRACT | Op::LOAD => words.find(|word| **word == node).copied(),
            _ => None,
        }
    }

    /// Binds the descriptors that the rest of the function needs, and marks what is still needed after that.
    fn bind(&mut self, most: usize) {
        let mut needed: VecDeque<_> =
            self.values.iter().copied().filter(|value| self.uses[value.index()] > 0).collect();
        while let Some(value) = needed.pop_front() {
            if self.function[value].op == Op::DESCRIPTOR
                && let Some(descriptor) = self.operand_nodes(value)
            {
                let buffers = &mut self.draft.buffers;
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
            if self.is_passed_in(value).is_some() {
                continue;
            }
            let operands = self.function.operands(value).iter();
            needed.extend(operands.filter(|operand| std::mem::replace(&mut self.uses[operand.index()], 1) == 0));
        }
    }

    /// Removes what only fed the plan, and notes how buffers are used. Gives the inputs that the function still needs.
    fn finish(self) -> Vec<(Value, Id)> {
        let mut inputs = Vec::new();
        for &value in &self.values {
            if self.uses[value.index()] == 0 {
                self.function.remove(value);
            } else if let Some(node) = self.is_passed_in(value) {
                inputs.push((value, node));
            }
        }
        let (function, plan) = (&*self.function, self.draft);
        let is_left =
            |access: &Value| function.block_of(*access).is_some() && inputs.iter().all(|(it, _)| it != access);
        for access in self.accesses.into_iter().filter(is_left) {
            let place = function.operands(access)[0];
            let buffer = &function[function.operands(place)[0]];
            if function[place].op == Op::GLOBAL || buffer.op == Op::DESCRIPTOR {
                plan.pointers.add(Usage::of(function[access].op));
            } else if buffer.op == Op::BINDING {
                plan.buffers[buffer.immediate as usize].note(function, access, place);
            }
        }
        inputs
    }
}

impl PlannedBuffer<Id> {
    fn note(&mut self, function: &Function, access: Value, place: Value) {
        let op = function[access].op;
        let formatted = matches!(op, Op::LOAD_FORMATTED | Op::STORE_FORMATTED)
            && Formatted::from_bits(function[access].immediate).format == 0;
        self.usage.add(Usage { formatted, ..Usage::of(op) });
        if let &[_, _, _, skip] = function.operands(place) {
            self.reach.elements = true;
            self.reach.skips |= function.as_constant(skip) != Some(0);
        } else {
            self.reach.flat = true;
        }
    }
}
