//! Which registers can change on the way round each loop. Only those get a phi at its head.

use hotshade_plugin_api::compile::Refusal;

use super::Lowering;
use super::registers::{JUMP_TARGET, SCC, SPILLS, VALID, spill_position, spill_positions, vgpr_position};
use crate::flow::{Graph, Node, Trace};
use crate::isa::{Instruction, PlainVector, Type, code, identify};

/// Positions in the register state.
#[derive(Clone)]
pub struct Set(Vec<u64>);

impl Set {
    fn new(trace: &Trace<'_>) -> Self {
        Self(vec![0; (SPILLS + trace.spill_lanes.len()).div_ceil(64)])
    }

    fn insert(&mut self, position: usize) {
        self.0[position / 64] |= 1 << (position % 64);
    }

    pub fn contains(&self, position: usize) -> bool {
        self.0[position / 64] >> (position % 64) & 1 == 1
    }

    fn add(&mut self, other: &Set) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|rest| *rest != 0).map(move |rest| 64 * index + rest.trailing_zeros() as usize)
        })
    }
}

/// What the blocks from a loop's head to its last latch do.
#[derive(Clone)]
pub struct Changes {
    pub written: Set,
    /// The spilled lanes whose VGPR is written in some other way.
    pub stale: Set,
    last_block: u32,
    /// The earliest block that leads into any of these but the head.
    first_source: u32,
}

impl Changes {
    fn new(trace: &Trace<'_>, head: u32, last_block: u32) -> Self {
        Self { written: Set::new(trace), stale: Set::new(trace), last_block, first_source: head }
    }

    fn add_block(&mut self, trace: &Trace<'_>, node: &Node, wave64: bool) -> Result<(), Refusal> {
        let mut words = trace.words(node.start);
        for _ in 0..node.instructions {
            let (row, form, length) = identify(words).map_err(|error| trace.refusal(node.start, error))?;
            let own;
            (own, words) = words.split_at(length);
            match PlainVector::new(row, form, own) {
                _ if matches!(row.lowering, Lowering::Nothing | Lowering::Jump) => {}
                Some(inst) if trace.spill_lanes.is_empty() => self.written.insert(vgpr_position(inst.destination)),
                _ => self.add_instruction(trace, &Instruction::new(row, form, own, wave64), wave64),
            }
        }
        Ok(())
    }

    fn add_instruction(&mut self, trace: &Trace<'_>, inst: &Instruction, wave64: bool) {
        let spills = &trace.spill_lanes;
        match inst.row.lowering {
            Lowering::WriteLane if let Some(lane) = inst.constant_lane(wave64) => {
                self.written.insert(vgpr_position(inst.dst[0].code));
                spill_position(spills, inst.dst[0].code, lane).into_iter().for_each(|at| self.written.insert(at));
                return;
            }
            Lowering::SetPc | Lowering::SwapPc => self.written.insert(JUMP_TARGET),
            Lowering::Export => self.written.insert(VALID),
            _ => {}
        }
        let is_relative = inst.src[1].ty == Type::M0 && !inst.row.mnemonic.contains("movrels_");
        for operand in inst.dst.iter().filter(|operand| operand.is_some()) {
            // EXEC is saved and replaced at the destination's width, whatever the size of the wave.
            let count = if operand.ty == Type::Exec { operand.count.max(inst.dst[0].count) } else { operand.count };
            let last = match operand.is_vgpr() {
                true if is_relative => code::VGPR + 256,
                false if is_relative => code::VCC.max(operand.code + 2),
                _ => operand.code + u16::from(count),
            };
            for number in operand.code..last {
                match number {
                    ..code::ZERO => self.written.insert(number.into()),
                    code::SCC => self.written.insert(SCC),
                    code::VGPR..512 => {
                        self.written.insert(vgpr_position(number));
                        spill_positions(spills, number).for_each(|position| self.stale.insert(position));
                    }
                    _ => {}
                }
            }
        }
    }
}

/// For each block that heads a loop, what changes in it.
///
/// The blocks are taken as a range, which may hold more than the loop. Inner ranges are done first and then stepped
/// over, so that an instruction is looked at once however deep the loops are nested.
pub fn changes(trace: &Trace<'_>, graph: &Graph, wave64: bool) -> Result<Vec<Option<Box<Changes>>>, Refusal> {
    let mut loops: Vec<Option<Box<Changes>>> = vec![None; graph.nodes.len()];
    for head in (0..graph.nodes.len() as u32).rev() {
        let Some(&latch) = graph.sources(head).last().filter(|source| **source >= head) else { continue };
        let mut changes = Changes::new(trace, head, latch);
        changes.add_block(trace, &graph.nodes[head as usize], wave64)?;
        let mut block = head + 1;
        while block <= changes.last_block {
            changes.first_source = changes.first_source.min(graph.sources(block)[0]);
            match &loops[block as usize] {
                Some(inner) => {
                    changes.written.add(&inner.written);
                    changes.stale.add(&inner.stale);
                    changes.last_block = changes.last_block.max(inner.last_block);
                    changes.first_source = changes.first_source.min(inner.first_source);
                    block = inner.last_block;
                }
                None => changes.add_block(trace, &graph.nodes[block as usize], wave64)?,
            }
            block += 1;
        }
        loops[head as usize] = Some(Box::new(changes));
    }

    // A loop that can be entered past its head may bring back anything that is written anywhere.
    let has_side_entry = |head: usize, changes: &Changes| (changes.first_source as usize) < head;
    if loops.iter().enumerate().any(|(head, changes)| changes.as_ref().is_some_and(|it| has_side_entry(head, it))) {
        let mut everything = Changes::new(trace, 0, 0);
        graph.nodes.iter().try_for_each(|node| everything.add_block(trace, node, wave64))?;
        for (head, changes) in loops.iter_mut().enumerate() {
            if let Some(changes) = changes.as_mut().filter(|changes| has_side_entry(head, changes)) {
                **changes = everything.clone();
            }
        }
    }
    Ok(loops)
}
