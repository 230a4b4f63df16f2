//! The values that a plan could compute, each held once, and their way into a list of steps.
//!
//! Compilers load one descriptor many times, and in pieces of different sizes. So a read is a single word here, which
//! makes equal descriptors equal nodes. Neighbouring words are joined again at the end, to spare the emulator calls.

use rustc_hash::FxHashMap;

use super::step::{LONGEST_READ, Slot, Step};

/// Steps that each fill one slot, so that a step's position is its slot.
#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Step>,
    known: FxHashMap<Step, Slot>,
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&mut self, step: Step) -> Slot {
        *self.known.entry(step).or_insert_with(|| {
            self.nodes.push(step);
            Slot(self.nodes.len() as u32 - 1)
        })
    }

    /// Gives the steps that the results need, and renumbers the results to match.
    pub fn into_steps(mut self, results: &mut [&mut Slot]) -> Vec<Step> {
        let mut needed = vec![false; self.nodes.len()];
        results.iter().for_each(|result| needed[result.index()] = true);
        let mut reads = Vec::new();
        for (node, step) in self.nodes.iter_mut().enumerate().rev() {
            if needed[node] {
                step.operands().for_each(|operand| needed[operand.index()] = true);
                if let Step::Read { source, offset, .. } = *step {
                    reads.push((source, offset, node));
                }
            }
        }
        reads.sort_unstable();
        let runs = reads.chunk_by(|a, b| a.0 == b.0 && a.1.checked_add(4) == Some(b.1));
        let mut run_of = vec![&reads[..0]; self.nodes.len()];
        for run in runs.flat_map(|run| run.chunks(LONGEST_READ)) {
            run.iter().for_each(|(_, _, node)| run_of[*node] = run);
        }

        let (mut steps, mut slots, mut filled) = (Vec::new(), vec![Slot(0); self.nodes.len()], 0);
        for (node, mut step) in self.nodes.into_iter().enumerate() {
            if !needed[node] {
                continue;
            }
            step.operands().for_each(|operand| *operand = slots[operand.index()]);
            slots[node] = Slot(filled);
            if let Step::Read { offset, words, .. } = &mut step {
                let run = run_of[node];
                (*offset, *words) = (run[0].1, run.len() as u8);
                for (slot, (_, _, member)) in (filled..).zip(run) {
                    (slots[*member], needed[*member]) = (Slot(slot), false);
                }
            }
            filled += step.slots() as u32;
            steps.push(step);
        }
        results.iter_mut().for_each(|result| **result = slots[result.index()]);
        steps
    }
}
