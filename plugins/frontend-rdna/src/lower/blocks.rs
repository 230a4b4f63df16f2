//! Lowers a shader block by block, and joins the registers where ways meet.

use hotshade_plugin_api::compile::{Properties, Refusal};
use hotshade_plugin_api::ir::{Block, Builder, Function, Property, Stage, Type, Value};

use super::lazy::{Formula, Holds, Lazy, Slot};
use super::loops::{self, Changes};
use super::recent::Recent;
use super::registers::{JUMP_TARGET, SCC, SPILLS, State, VGPRS};
use super::{Lowerer, Lowering, Recipe, control};
use crate::flow::{Edge, Exit, Graph, Location, Node, Trace};
use crate::isa::{Form, Instruction, Modifiers, PlainVector, Row, code, identify};
use crate::launch::{Launch, Mode};

/// The most IR values, and the most unread register contents, of one shader.
const MAX_VALUES: usize = 4 << 20;
/// How many registers are compared at a time.
const RUN: usize = 16;

pub fn function(launch: &Launch, trace: &Trace<'_>, graph: &Graph, exact: bool) -> Result<Function, Refusal> {
    let [x, y, z] = launch.group_size;
    let properties = [
        (Property::WAVE_SIZE, launch.wave_size()),
        (Property::GROUP_SIZE_X, x),
        (Property::GROUP_SIZE_Y, y),
        (Property::GROUP_SIZE_Z, z),
        (Property::SHARED_BYTES, launch.shared_bytes),
    ];
    let properties: Properties<_> = properties.into_iter().map(|(key, value)| (key, value.into())).collect();
    let mut function = Function::new(Stage::COMPUTE, properties);
    function.reserve(graph.instructions * 7 / 4 + 32);
    for _ in 1..graph.nodes.len() {
        function.add_block();
    }
    let [unset, scratch_offset] = [0; 2].map(|bits| function.add_constant(Type::B32, bits));
    let mut lowerer = Lowerer {
        builder: Builder::new(&mut function),
        launch,
        trace,
        graph,
        exact,
        state: State {
            slots: vec![Slot::of(unset); (SPILLS + trace.spill_lanes.len()).next_multiple_of(RUN)],
            mode: Some(launch.mode),
        },
        lazy: Lazy::with_room(graph.nodes.len()),
        exec: None,
        plain_mode: None,
        scratch_offset,
        uses_scratch: false,
        recent: Recent::new(unset),
        at: Location::ENTRY,
        modifiers: Modifiers::default(),
        written_lanes: unset,
        keeps_signalling: false,
        fault: None,
        condition: (unset, true),
    };
    let mut walk = Walk {
        loops: loops::changes(trace, graph, launch.wave64)?,
        exits: vec![None; graph.nodes.len()],
        spare: Vec::new(),
        heads: vec![Head::default(); graph.nodes.len()],
    };
    for (block, node) in (0..).zip(&graph.nodes) {
        lowerer.append_to(Block(block));
        match block {
            0 => lowerer.start_wave(),
            _ => walk.enter(&mut lowerer, block),
        }
        lowerer.block_body(node)?;
        walk.leave(&mut lowerer, block, node)?;
    }
    lowerer.close_phis();
    if lowerer.uses_scratch {
        function.properties.set(Property::PRIVATE_BYTES, launch.private_bytes.into());
    }
    Ok(function)
}

/// What the edges back to a loop's head have to supply.
#[derive(Clone, Default)]
struct Head {
    /// Registers, each with the position of its phi's first input.
    phis: Vec<(u32, u32)>,
    mode: Option<Mode>,
}

struct Walk {
    loops: Vec<Option<Box<Changes>>>,
    /// The registers at the end of each block, while so many later blocks still need them.
    exits: Vec<Option<(State, usize)>>,
    spare: Vec<State>,
    heads: Vec<Head>,
}

impl Walk {
    fn enter(&mut self, l: &mut Lowerer, block: u32) {
        let sources = l.graph.sources(block);
        let earlier = &sources[..sources.partition_point(|source| *source < block)];
        if sources != [block - 1] {
            l.exec = None;
        }
        if let [source] = *sources
            && let Some((state, _)) = self.exits[source as usize].take_if(|(_, readers)| *readers == 1)
        {
            return self.spare.push(std::mem::replace(&mut l.state, state));
        }
        let states: Vec<&State> =
            earlier.iter().filter_map(|source| Some(&self.exits[*source as usize].as_ref()?.0)).collect();
        let Some(first) = states.first() else { return };
        l.state.slots.clone_from(&first.slots);
        l.state.mode = first.mode.filter(|_| states.iter().all(|state| state.mode == first.mode));

        let changes = self.loops[block as usize].take();
        let head = &mut self.heads[block as usize];
        head.mode = l.state.mode;
        let mut join = |l: &mut Lowerer, position: usize| {
            let first_input = l.lazy.inputs.len();
            for state in &states {
                l.lazy.inputs.push(state.slots[position]);
            }
            let inputs = &l.lazy.inputs[first_input..];
            if position >= SPILLS
                && (inputs.contains(&Slot::STALE) || changes.as_ref().is_some_and(|it| it.stale.contains(position)))
            {
                l.lazy.inputs.truncate(first_input);
                l.state.slots[position] = Slot::STALE;
                return;
            }
            let (holds, on_first_way) = match position {
                VGPRS..SPILLS => (Holds::Bits, first.slots[position]),
                SCC => (Holds::Mask, first.slots[position]),
                _ => (
                    inputs.iter().fold(Holds::Either, |holds, input| holds.max(l.holds(*input))),
                    l.lazy.on_first_way(first.slots[position]),
                ),
            };
            for _ in states.len()..sources.len() {
                l.lazy.inputs.push(Slot::STALE);
            }
            l.state.slots[position] = l.node(holds, Formula::Phi { first_input: first_input as u32, on_first_way });
            if changes.is_some() {
                head.phis.push((position as u32, first_input as u32));
            }
        };
        if let Some(changes) = &changes {
            changes.written.iter().for_each(|position| join(l, position));
            changes.stale.iter().for_each(|position| l.state.slots[position] = Slot::STALE);
        }
        for state in &states[1..] {
            // Few registers differ, so they are compared in runs.
            let (ours, theirs) = (first.slots.as_chunks::<RUN>().0, state.slots.as_chunks::<RUN>().0);
            let differs = |ours: &[Slot; RUN], theirs: &[Slot; RUN]| {
                (0..RUN).fold(0, |bits, at| bits | ours[at].difference(theirs[at])) != 0
            };
            for (run, (ours, theirs)) in ours.iter().zip(theirs).enumerate().filter(|(_, (a, b))| differs(a, b)) {
                for (at, (ours, theirs)) in (RUN * run..).zip(ours.iter().zip(theirs)) {
                    if ours != theirs && l.state.slots[at] == *ours {
                        join(l, at);
                    }
                }
            }
        }

        for &source in earlier {
            let exit = &mut self.exits[source as usize];
            exit.iter_mut().for_each(|(_, readers)| *readers -= 1);
            self.spare.extend(exit.take_if(|(_, readers)| *readers == 0).map(|(state, _)| state));
        }
    }

    fn leave(&mut self, l: &mut Lowerer, block: u32, node: &Node) -> Result<(), Refusal> {
        let target = |edge: Edge| Block(edge.to);
        match node.exit {
            Exit::End => l.end(),
            Exit::Jump(edge) => l.jump(target(edge)),
            Exit::Branch([taken, next]) => match l.condition {
                (flag, true) => l.branch(flag, target(taken), target(next)),
                (flag, false) => l.branch(flag, target(next), target(taken)),
            },
            Exit::Match(place, [hit, miss]) => {
                let (address, wanted) = (control::address_of(l, place), l.bits(l.state.slots[JUMP_TARGET]));
                let matches = ir!(l, (ieq wanted (low address)));
                l.branch(matches, target(hit), target(miss))
            }
        };
        let mut readers = 0;
        for edge in node.exit.edges() {
            if edge.to > block {
                readers += 1;
                continue;
            }
            let head = &self.heads[edge.to as usize];
            if head.mode.is_some() && head.mode != l.state.mode {
                return Err(l.at.unsupported("the float mode differs from one turn of this loop to the next"));
            }
            for &(position, first_input) in &head.phis {
                let slot = l.state.slots[position as usize];
                l.lazy.inputs[(first_input + edge.position) as usize] = l.fresh(position as usize, slot);
            }
        }
        if readers > 0 {
            let state = std::mem::replace(&mut l.state, self.spare.pop().unwrap_or_default());
            self.exits[block as usize] = Some((state, readers));
        }
        Ok(())
    }
}

impl Lowerer<'_> {
    /// What a register holds, where that may be a spilled lane that has to be read from its VGPR.
    fn fresh(&mut self, position: usize, slot: Slot) -> Slot {
        if slot != Slot::STALE {
            return slot;
        }
        let (vgpr, lane) = self.trace.spill_lanes[position - SPILLS];
        let whole = self.vgpr_slot(vgpr);
        self.go_to(self.block());
        let whole = self.bits(whole);
        Slot::of(ir!(self, (read_lane whole { u32::from(lane) })))
    }

    /// Fills the registers that the hardware does.
    fn start_wave(&mut self) {
        let launch = self.launch;
        let mut next = 0;
        let mut add = |l: &mut Self, recipe: Recipe, argument: u32| {
            let argument = l.u32(argument);
            l.state.slots[next] = l.deferred_word(recipe, argument);
            next += 1;
        };
        for index in 0..launch.user_sgprs {
            add(self, |b, [index, ..]| b.user_data(number(b, index)), index.into());
        }
        for axis in (0..3).filter(|axis| launch.group_ids[*axis as usize]) {
            add(self, |b, [axis, ..]| b.group_id(number(b, axis)), axis);
        }
        if launch.group_info {
            add(self, group_info, launch.threads().div_ceil(launch.wave_size()));
        }
        if launch.scratch_offset {
            self.state.slots[next] = Slot::of(self.scratch_offset);
        }
        for axis in (0..launch.local_ids).filter(|axis| launch.group_size[usize::from(*axis)] > 1) {
            let argument = self.u32(axis.into());
            let position = self.deferred_word(|b, [axis, ..]| b.local_id(number(b, axis)), argument);
            self.replace_vgpr(code::VGPR + axis, position);
        }
        let exec = if launch.threads().is_multiple_of(launch.wave_size()) { self.mask(true) } else { self.launched() };
        let halves = &Slot::of(exec).halves()[..launch.wave_size() as usize / 32];
        self.state.slots[usize::from(code::EXEC)..][..halves.len()].copy_from_slice(halves);
        self.state.slots[SCC] = Slot::of(self.mask(false));
    }

    fn block_body(&mut self, node: &Node) -> Result<(), Refusal> {
        let (mut at, mut words) = (node.start, self.trace.words(node.start));
        self.at = at;
        self.note_mode();
        for _ in 0..node.instructions {
            let (row, form, length) = identify(words).map_err(|error| self.trace.refusal(at, error))?;
            let own;
            (own, words) = words.split_at(length);
            self.at.word = at.word;
            self.set_origin(at.byte_offset());
            let is_done = match PlainVector::new(row, form, own) {
                Some(inst) => self.plain_vector(row, inst, own[length - 1]),
                None => matches!(row.lowering, Lowering::Nothing),
            };
            if !is_done {
                self.decode_and_lower(row, form, own);
            }
            if let Some(reason) = self.fault {
                return Err(at.unsupported(format!("{} is not supported: {reason}", row.mnemonic)));
            }
            if self.function().value_count() > MAX_VALUES {
                break;
            }
            at = at.after(length);
        }
        if self.function().value_count().max(self.lazy.size()) > MAX_VALUES {
            return Err(at.malformed(format!("the shader needs over {MAX_VALUES} IR values")));
        }
        Ok(())
    }

    #[inline(never)]
    fn decode_and_lower(&mut self, row: &'static Row, form: Form, words: &[u32]) {
        self.instruction(&Instruction::new(row, form, words, self.launch.wave64));
    }
}

fn number(builder: &Builder<'_>, constant: Value) -> u32 {
    builder.function().as_constant(constant).unwrap_or(0) as u32
}

/// TG_SIZE: the group's wave count, the wave's number (where gfx10.1 and where gfx10.3 have it), and whether it is 0.
fn group_info(b: &mut Builder<'_>, [waves, ..]: [Value; 4]) -> Value {
    let wave = b.wave_id();
    ir!(b, (or (or waves (imul wave { 1 << 6 | 1 << 20 })) (select (ieq wave 0) 0x8000_0000 0)))
}
