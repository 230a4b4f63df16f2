//! Lowers a shader block by block, and joins the registers where ways meet.

use hotshade_plugin_api::compile::{Feature, Refusal, Target};
use hotshade_plugin_api::ir::{Block, Builder, Function, Property, Type, Value};

use super::lazy::{Formula, Holds, Lazy, Slot};
use super::loops::{self, Changes};
use super::recent::Recent;
use super::registers::{JUMP_TARGET, SCC, SPILLS, State, VALID, VGPRS};
use super::start::{self, Crew};
use super::{Lowerer, Lowering, control, culling, interpolation};
use crate::flow::{Edge, Exit, Graph, Location, Node, Trace};
use crate::isa::{Encoding, Form, Instruction, Modifiers, PlainVector, Row, identify};
use crate::launch::{Interface, Kind, Launch, Mode, Pixel};

/// The most IR values, and the most unread register contents, of one shader.
const MAX_VALUES: usize = 4 << 20;
/// How many registers are compared at a time.
const RUN: usize = 16;

/// What a first try at lowering takes for granted, because it nearly always holds and gives cheaper code.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Hopes {
    /// The shader cannot tell if EXEC starts full: see [`Crew`].
    full_exec: bool,
    /// No block that a constant branch passes over is entered later, from within a loop.
    dead_blocks: bool,
}

/// Why a try has ended.
enum Failure {
    Refused(Refusal),
    TryAgain(Hopes),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub fn function(
    launch: &Launch,
    interface: &Interface,
    trace: &Trace<'_>,
    graph: &Graph,
    target: &Target,
) -> Result<Function, Refusal> {
    let mut hopes = Hopes { full_exec: !launch.is_compute(), dead_blocks: true };
    loop {
        match attempt(launch, interface, trace, graph, target, hopes) {
            Ok(function) => return Ok(function),
            Err(Failure::Refused(refusal)) => return Err(refusal),
            Err(Failure::TryAgain(fewer)) => hopes = fewer,
        }
    }
}

fn attempt(
    launch: &Launch,
    interface: &Interface,
    trace: &Trace<'_>,
    graph: &Graph,
    target: &Target,
    hopes: Hopes,
) -> Result<Function, Failure> {
    let mut function = start::empty_function(launch);
    function.reserve(graph.instructions * 7 / 4 + 96);
    for _ in 1..graph.nodes.len() {
        function.add_block();
    }
    let [unset, scratch_offset] = [0; 2].map(|bits| function.add_constant(Type::B32, bits));
    let mut lowerer = Lowerer {
        builder: Builder::new(&mut function),
        launch,
        interface,
        trace,
        graph,
        exact: target.has(Feature::EXACT_FLOATS),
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
        crew: Crew::new(hopes.full_exec),
        passed_primitive: None,
        has_dead_edges: false,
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
        detours: culling::detours(launch, trace, graph)?,
        hopes,
    };
    for (block, node) in (0..).zip(&graph.nodes) {
        lowerer.append_to(Block(block));
        match block {
            0 => lowerer.start_wave(),
            _ if walk.enter(&mut lowerer, block) => {}
            _ => continue,
        }
        lowerer.block_body(node)?;
        walk.leave(&mut lowerer, block, node)?;
    }
    lowerer.close_phis();
    walk.check_crew(&lowerer)?;
    if lowerer.uses_scratch {
        function.properties.set(Property::PRIVATE_BYTES, launch.private_bytes.into());
    }
    if !target.has(Feature::BARYCENTRICS) {
        interpolation::drop_leftover_weights(&mut function);
    }
    Ok(function)
}

/// What the edges back to a loop's head have to supply.
#[derive(Clone, Default)]
struct Head {
    /// Registers, each with the position of its phi's first input.
    phis: Vec<(u32, u32)>,
    mode: Option<Mode>,
    /// A pixel shader's EXEC, while it is hoped that it may start full.
    exec: Option<Value>,
}

struct Walk {
    loops: Vec<Option<Box<Changes>>>,
    /// The registers at the end of each block, while so many later blocks still need them.
    exits: Vec<Option<(State, usize)>>,
    spare: Vec<State>,
    heads: Vec<Head>,
    /// The blocks that end in a branch round an NGG shader's culling, each with the way to take.
    detours: Vec<(u32, Edge)>,
    hopes: Hopes,
}

impl Walk {
    fn check_crew(&self, l: &Lowerer) -> Result<(), Failure> {
        match self.hopes.full_exec && l.can_tell_crew() {
            true => Err(Failure::TryAgain(Hopes { full_exec: false, ..self.hopes })),
            false => Ok(()),
        }
    }

    /// Gives `false` if nothing leads to the block after all.
    fn enter(&mut self, l: &mut Lowerer, block: u32) -> bool {
        let sources = l.graph.sources(block);
        let earlier = &sources[..sources.partition_point(|source| *source < block)];
        let Some(&first_source) = earlier.iter().find(|source| l.leads(**source, block)) else { return false };
        if sources != [block - 1] {
            l.exec = None;
        }
        if let [source] = *sources
            && let Some((state, _)) = self.exits[source as usize].take_if(|(_, readers)| *readers == 1)
        {
            self.spare.push(std::mem::replace(&mut l.state, state));
            return true;
        }
        // A dead edge keeps its place among a phi's inputs, with the registers of a live one.
        let live = earlier.iter().map(|&source| if l.leads(source, block) { source } else { first_source });
        let states: Vec<&State> = live.filter_map(|source| Some(&self.exits[source as usize].as_ref()?.0)).collect();
        let first = states[0];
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
                SCC | VALID => (Holds::Mask, first.slots[position]),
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

        if changes.is_some() && self.hopes.full_exec && l.launch.is_pixel() {
            self.heads[block as usize].exec = Some(l.exec());
        }
        for &source in earlier.iter().filter(|source| l.leads(**source, block)) {
            let exit = &mut self.exits[source as usize];
            exit.iter_mut().for_each(|(_, readers)| *readers -= 1);
            self.spare.extend(exit.take_if(|(_, readers)| *readers == 0).map(|(state, _)| state));
        }
        true
    }

    fn only_way(&self, l: &Lowerer, block: u32, [taken, next]: [Edge; 2]) -> Option<Edge> {
        let (flag, when_set) = l.condition;
        match l.known(flag) {
            _ if !self.hopes.dead_blocks => None,
            Some(bits) => Some(if (bits != 0) == when_set { taken } else { next }),
            None => self.detours.binary_search_by_key(&block, |detour| detour.0).ok().map(|at| self.detours[at].1),
        }
    }

    fn leave(&mut self, l: &mut Lowerer, block: u32, node: &Node) -> Result<(), Failure> {
        self.check_crew(l)?;
        let exit = match node.exit {
            Exit::Branch(edges) if let Some(edge) = self.only_way(l, block, edges) => {
                l.has_dead_edges = true;
                Exit::Jump(edge)
            }
            exit => exit,
        };
        let target = |edge: Edge| Block(edge.to);
        match exit {
            Exit::End => l.end_wave(),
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
        for edge in exit.edges() {
            if edge.to > block {
                readers += 1;
                continue;
            }
            if l.function().first(target(*edge)).is_none() {
                return Err(Failure::TryAgain(Hopes { dead_blocks: false, ..self.hopes }));
            }
            let head = &self.heads[edge.to as usize];
            if head.mode.is_some() && head.mode != l.state.mode {
                return Err(l.at.unsupported("the float mode differs from one turn of this loop to the next").into());
            }
            if let Some(exec) = head.exec {
                l.go_to(Block(block));
                l.crew.has_divergent_loop |= l.exec() != exec;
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

    /// Whether an edge of the graph, out of a block that has been lowered or passed over, is in the function.
    #[inline]
    pub(super) fn leads(&self, source: u32, target: u32) -> bool {
        !self.has_dead_edges || self.function().successors(Block(source)).any(|next| next.0 == target)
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
        // An NGG prologue works on its counts, and a pixel shader picks its centroids by the primitive mask.
        let computes_constants = match &self.launch.kind {
            Kind::Vertex(vertex) => vertex.is_ngg && !row.encoding.is_memory(),
            Kind::Pixel(pixel) => pixel.inputs & Pixel::CENTROIDS != 0 && row.encoding == Encoding::Vopc,
            Kind::Compute(_) => false,
        };
        self.compute_constants(computes_constants);
        self.instruction(&Instruction::new(row, form, words, self.launch.wave64));
        self.compute_constants(false);
    }
}
