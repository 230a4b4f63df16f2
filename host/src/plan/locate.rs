//! Finds the [`Origin`] of an image's or a sampler's words, and writes the IR that says which of its descriptors a
//! wave has picked.
//!
//! It looks through the ways in which compilers pick: a select or a phi of descriptors, a load at an offset that
//! varies, and a `read_first` of each word in a loop over the wave.

use hotshade_plugin_api::ir::{Access, Builder, Op, Type, Value};

use super::graph::{Graph, Id, Node};
use super::offsets::{greatest, stride};
use super::origin::{EntryWord, Origin, Start, Table};
use super::slice::Known;
use super::step::LONGEST_READ;

/// How many selects, phis and sums one descriptor is followed through. It bounds the recursion.
const MAX_STEPS: u32 = 96;
/// A sampler's size, which compilers align every descriptor to. It is the step where the code shows no other.
const LEAST_STRIDE: u32 = 16;

/// `value & keep | set`.
#[derive(Clone, Copy, PartialEq)]
struct Word {
    value: Value,
    keep: u32,
    set: u32,
}

/// The part of an address that varies: `value`, less `minus`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Offset {
    value: Value,
    minus: Option<Value>,
}

pub(super) struct Located {
    pub origin: Origin<Id>,
    /// Which of the origin's descriptors it is.
    pub position: Value,
    /// What picks the entry of the table.
    pub offset: Option<Offset>,
}

pub(super) struct Locator<'a, 'f> {
    builder: &'a mut Builder<'f>,
    known: &'a [Known],
    graph: &'a mut Graph,
    origin: Origin<Id>,
    offset: Option<Offset>,
    /// A constant that becomes the number of choices.
    first_entry: Value,
    /// The phis that have been met, each with the phi of its position.
    phis: Vec<([Word; 8], Value)>,
    steps: u32,
}

impl<'a, 'f> Locator<'a, 'f> {
    /// Locates the operands of an `image` or a `sampler`. New instructions go ahead of it.
    pub fn locate(
        builder: &'a mut Builder<'f>,
        known: &'a [Known],
        graph: &'a mut Graph,
        descriptor: Value,
    ) -> Option<Located> {
        let zero = builder.u32(0);
        let operand = |index| builder.function().operands(descriptor).get(index).copied().unwrap_or(zero);
        let words = std::array::from_fn(|index| Word { value: operand(index), keep: !0, set: 0 });
        let first_entry = builder.function_mut().add_constant(Type::B32, 0);
        let (origin, phis) = (Origin { choices: Vec::new(), table: None }, Vec::new());
        let mut locator = Self { builder, known, graph, origin, offset: None, first_entry, phis, steps: 0 };
        let position = locator.position(words, descriptor)?;
        let Self { builder, origin, offset, .. } = locator;
        builder.function_mut().replace_with_constant(first_entry, origin.choices.len() as u64);
        Some(Located { origin, position, offset })
    }

    fn step(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps <= MAX_STEPS).then_some(())
    }

    fn node(&mut self, value: Value) -> Option<Id> {
        match self.known.get(value.index()) {
            Some(Known::Node(node)) => Some(*node),
            _ => self.builder.function().as_constant(value).map(|bits| self.graph.add(Node::Constant(bits))),
        }
    }

    fn varies(&self, value: Value) -> bool {
        self.builder.function().as_constant(value).is_none()
            && !matches!(self.known.get(value.index()), Some(Known::Node(_)))
    }

    fn compute(&mut self, op: Op, ty: Type, a: Id, b: Id) -> Id {
        self.graph.add(Node::Compute { op, ty, immediate: 0, operands: [a, b, a] })
    }

    fn constant(&mut self, bits: u32) -> Id {
        self.graph.add(Node::Constant(bits.into()))
    }

    /// A word that does not vary.
    fn word_node(&mut self, Word { value, keep, set }: Word) -> Option<Id> {
        let mut node = self.node(value)?;
        for (op, bits, _) in [(Op::AND, keep, !0), (Op::OR, set, 0)].into_iter().filter(|(_, bits, idle)| bits != idle)
        {
            let bits = self.constant(bits);
            node = self.compute(op, Type::B32, node, bits);
        }
        Some(node)
    }

    /// Looks through copies, changes of constant bits, and the select that merges a load into its register.
    fn peel(&mut self, mut word: Word) -> Option<Word> {
        while self.varies(word.value) {
            let function = self.builder.function();
            let constant = |value| function.as_constant(value).map(|bits| bits as u32);
            let with_constant = |a, b| constant(b).map(|bits| (a, bits)).or(constant(a).map(|bits| (b, bits)));
            let mask_of_load = |value| self.loaded(value).map(|(load, _)| function.operands(load)[1]);
            word = match (function[word.value].op, function.operands(word.value)) {
                (Op::COPY, &[value]) => Word { value, ..word },
                (Op::AND, &[a, b]) if let Some((value, bits)) = with_constant(a, b) => {
                    Word { value, keep: word.keep & bits, ..word }
                }
                (Op::OR, &[a, b]) if let Some((value, bits)) = with_constant(a, b) => {
                    Word { value, set: word.set | bits & word.keep, ..word }
                }
                (Op::SELECT, &[mask, value, _]) if mask_of_load(value) == Some(mask) => Word { value, ..word },
                _ => break,
            };
            self.step()?;
        }
        Some(word)
    }

    /// The load that a value is a word of, and which word.
    fn loaded(&self, value: Value) -> Option<(Value, i32)> {
        let function = self.builder.function();
        let (load, word) = match function.as_op(value, Op::EXTRACT) {
            Some([load]) => (load, function[value].immediate as i32),
            None => (value, 0),
        };
        let access = Access::from_bits(function[load].immediate);
        (function[load].op == Op::LOAD && access.bytes >= 4 && !access.coherent).then_some((load, word))
    }

    /// The position of the descriptor with these words, as a value that is ready ahead of `at`.
    fn position(&mut self, mut words: [Word; 8], at: Value) -> Option<Value> {
        self.step()?;
        for word in &mut words {
            let steps = self.steps;
            (*word, self.steps) = (self.peel(*word)?, steps);
        }
        let Some(first) = words.iter().map(|word| word.value).find(|value| self.varies(*value)) else {
            return self.choice(words);
        };
        let function = self.builder.function();
        let (op, operands) = (function[first].op, function.operands(first).to_vec());
        match op {
            Op::SELECT => {
                let [on, off] = [1, 2].map(|arm| self.operands_of(words, op, (0, operands[0]), arm));
                let (on, off) = (self.position(on, at)?, self.position(off, at)?);
                self.builder.insert_before(at);
                Some(self.builder.emit(op, &[operands[0], on, off], 0))
            }
            Op::READ_FIRST | Op::READ_LANE => {
                let position = self.position(self.operands_of(words, op, (1, operands[1]), 0), at)?;
                self.builder.insert_before(at);
                Some(self.builder.emit(op, &[position, operands[1]], 0))
            }
            Op::PHI => self.through_phis(words, first),
            _ => self.entry(words, at),
        }
    }

    /// Replaces each word that is an `op` with the `shared` operand by its operand at `taken`.
    fn operands_of(&self, words: [Word; 8], op: Op, shared: (usize, Value), taken: usize) -> [Word; 8] {
        let function = self.builder.function();
        words.map(|word| match function.operands(word.value) {
            operands if function[word.value].op == op && function.is_same(operands[shared.0], shared.1) => {
                Word { value: operands[taken], ..word }
            }
            _ => word,
        })
    }

    fn choice(&mut self, words: [Word; 8]) -> Option<Value> {
        let mut nodes = [Id::default(); 8];
        for (node, word) in nodes.iter_mut().zip(words) {
            *node = self.word_node(word)?;
        }
        let choices = &mut self.origin.choices;
        let position = choices.iter().position(|choice| *choice == nodes).unwrap_or_else(|| {
            choices.push(nodes);
            choices.len() - 1
        });
        Some(self.builder.u32(position as u32))
    }

    fn through_phis(&mut self, words: [Word; 8], first: Value) -> Option<Value> {
        if let Some((_, position)) = self.phis.iter().find(|(met, _)| *met == words) {
            return Some(*position);
        }
        let function = self.builder.function();
        let block = function.block_of(first)?;
        let is_phi =
            words.map(|word| function[word.value].op == Op::PHI && function.block_of(word.value) == Some(block));
        if words.iter().zip(is_phi).any(|(word, is_phi)| !is_phi && self.varies(word.value)) {
            return None;
        }
        let mut inputs: Vec<_> = function.phi_inputs(first).collect();
        let position = self.builder.phi(block, Type::B32);
        self.phis.push((words, position));
        for (source, input) in &mut inputs {
            let (function, mut words) = (self.builder.function(), words);
            for (word, _) in words.iter_mut().zip(is_phi).filter(|(_, is_phi)| *is_phi) {
                word.value = function.phi_input(word.value, *source)?;
            }
            *input = self.position(words, function.last(*source)?)?;
        }
        self.builder.function_mut().set_phi_inputs(position, inputs);
        Some(position)
    }

    /// Words that are loaded from one entry of a table.
    fn entry(&mut self, words: [Word; 8], at: Value) -> Option<Value> {
        let (mut place, mut bytes) = (None, [None; 8]);
        for (word, bytes) in
            words.iter().zip(&mut bytes).filter(|(word, _)| self.varies(word.value)).collect::<Vec<_>>()
        {
            let (load, index) = self.loaded(word.value)?;
            let steps = self.steps;
            let (start, offset, constant) = self.split_place(self.builder.function().operands(load)[0])?;
            self.steps = steps;
            *bytes = Some(constant.checked_add(4 * index)?);
            if *place.get_or_insert((start, offset)) != (start, offset) {
                return None;
            }
        }
        let ((start, offset), lowest) = (place?, bytes.into_iter().flatten().min()?);
        let mut entry = [EntryWord { position: 0, keep: 0, set: Id::default() }; 8];
        for ((entry, word), bytes) in entry.iter_mut().zip(words).zip(bytes) {
            *entry = match bytes.map(|bytes| bytes.abs_diff(lowest)) {
                None => EntryWord { position: 0, keep: 0, set: self.word_node(word)? },
                Some(bytes) if bytes % 4 != 0 || bytes >= 4 * LONGEST_READ as u32 => return None,
                Some(bytes) => EntryWord { position: (bytes / 4) as u8, keep: word.keep, set: self.constant(word.set) },
            };
        }

        let function = self.builder.function();
        let stride = stride(function, offset.value, offset.minus);
        let stride = if stride >= LEAST_STRIDE && stride.is_multiple_of(4) { stride } else { LEAST_STRIDE };
        let greatest = greatest(function, offset.value).filter(|_| offset.minus.is_none());
        let table =
            Table { start, offset: lowest, stride, length: greatest.map(|bytes| bytes / stride + 1), words: entry };
        let known = self.origin.table.get_or_insert(table);
        known.length = known.length.zip(table.length).map(|(a, b)| a.max(b));
        if (Table { length: table.length, ..*known }) != table {
            return None;
        }
        self.offset = Some(offset);

        let builder = &mut *self.builder;
        builder.insert_before(at);
        let mut bytes = offset.minus.map_or(offset.value, |minus| builder.isub(offset.value, minus));
        if builder.function()[bytes].ty == Type::B64 {
            bytes = builder.low(bytes);
        }
        let stride = builder.u32(stride);
        let entry = builder.udiv(bytes, stride);
        Some(builder.emit(Op::IADD, &[entry, self.first_entry], 0))
    }

    /// Takes a place apart into where its table starts, what varies, and a constant.
    fn split_place(&mut self, place: Value) -> Option<(Start<Id>, Offset, i32)> {
        let function = self.builder.function();
        let (op, operands, constant) =
            (function[place].op, function.operands(place).to_vec(), function[place].immediate);
        let is_zero = |value| function.as_constant(value) == Some(0);
        let (buffer, bytes) = match (op, &operands[..]) {
            (Op::GLOBAL, &[address]) => {
                let mut sum = Sum::new(constant as i32);
                let offset = self.split(address, &mut sum)?;
                let halves = [Op::LOW, Op::HIGH].map(|half| sum.known.map(|it| self.compute(half, Type::B64, it, it)));
                return Some((Start::Pointer([halves[0]?, halves[1]?]), offset, sum.constant));
            }
            (Op::FLAT_ELEMENT, &[buffer, bytes]) => (buffer, bytes),
            (Op::ELEMENT, &[buffer, index, bytes, skip]) if is_zero(index) && is_zero(skip) => (buffer, bytes),
            _ => return None,
        };
        let [a, b, c, d] = function.as_op(buffer, Op::DESCRIPTOR)?.map(|word| self.node(word));
        let mut sum = Sum::new(constant as i32);
        let offset = self.split(bytes, &mut sum)?;
        let start = sum.known.unwrap_or_else(|| self.constant(0));
        Some((Start::Buffer([a?, b?, c?, d?], start), offset, sum.constant))
    }

    /// Adds the terms of a value that do not vary to `sum`, and gives the rest.
    fn split(&mut self, value: Value, sum: &mut Sum) -> Option<Offset> {
        self.step()?;
        let function = self.builder.function();
        let (inst, operands) = (function[value], function.operands(value).to_vec());
        let fixed = operands.iter().position(|operand| !self.varies(*operand));
        match (inst.op, &operands[..], fixed) {
            (Op::COPY, &[source], _) => self.split(source, sum),
            (Op::IADD, _, Some(fixed)) => {
                self.add(operands[fixed], sum)?;
                self.split(operands[1 - fixed], sum)
            }
            // A pointer that a loop advances.
            (Op::PHI, &[_, _], Some(fixed)) if self.builder.function().as_constant(operands[fixed]).is_none() => {
                self.add(operands[fixed], sum)?;
                Some(Offset { value, minus: Some(operands[fixed]) })
            }
            // What varies in the high half is taken for a carry or a sign, as no table is 4 GiB long.
            (Op::PACK, &[low, high], _) => {
                let (mut lower, mut upper) = (Sum::new(sum.constant), Sum::new(0));
                let offset = self.split(low, &mut lower)?;
                self.add_known_terms(high, &mut upper)?;
                sum.constant = lower.constant;
                let has_no_upper = upper.known.is_none() && upper.constant == 0;
                if has_no_upper && lower.known.is_none() {
                    return Some(offset);
                }
                if has_no_upper && self.varies(high) && sum.known.is_none() {
                    return None;
                }
                let (zero, constant) = (self.constant(0), self.constant(upper.constant.cast_unsigned()));
                let high = self.compute(Op::IADD, Type::B32, upper.known.unwrap_or(zero), constant);
                // Without a known low half, the pointer itself varies.
                let low = lower.known.or(sum.known.and(Some(zero)))?;
                let known = self.compute(Op::PACK, Type::B32, low, high);
                sum.known = Some(sum.known.map_or(known, |other| self.compute(Op::IADD, Type::B64, other, known)));
                Some(offset)
            }
            _ => Some(Offset { value, minus: None }),
        }
    }

    fn add_known_terms(&mut self, value: Value, sum: &mut Sum) -> Option<()> {
        self.step()?;
        let function = self.builder.function();
        match (function[value].op, function.operands(value)) {
            _ if !self.varies(value) => self.add(value, sum),
            (Op::COPY, &[source]) => self.add_known_terms(source, sum),
            (Op::IADD, &[a, b]) => self.add_known_terms(a, sum).and_then(|()| self.add_known_terms(b, sum)),
            (Op::PHI, &[a, b]) => {
                [a, b].into_iter().find(|it| !self.varies(*it)).map_or(Some(()), |it| self.add(it, sum))
            }
            _ => Some(()),
        }
    }

    /// Small constants are kept apart, so that the pieces of a wide load have one start.
    fn add(&mut self, term: Value, sum: &mut Sum) -> Option<()> {
        let function = self.builder.function();
        let ty = function[term].ty;
        match function.as_constant(term).filter(|bits| *bits < 1 << 20) {
            Some(bits) => sum.constant = sum.constant.checked_add(bits as i32)?,
            None => {
                let term = self.node(term)?;
                sum.known = Some(sum.known.map_or(term, |other| self.compute(Op::IADD, ty, other, term)));
            }
        }
        Some(())
    }
}

/// The part of an address that the plan can compute.
struct Sum {
    known: Option<Id>,
    constant: i32,
}

impl Sum {
    fn new(constant: i32) -> Self {
        Self { known: None, constant }
    }
}
