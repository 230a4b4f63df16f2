//! Runs a plan's steps over user data and guest memory.

use std::ops::Range;

use hotshade_plugin_api::compile::BufferDescriptor;
use hotshade_plugin_api::ir::{Op, Type, evaluate};

use super::Inputs;
use super::origin::{Start, Table};
use super::step::{LONGEST_READ, Pair, Slot, Step};

/// Guest memory, with a record of what was asked of it.
pub(super) struct Reader<'a, R> {
    pub read: R,
    pub reads: &'a mut Vec<Range<u64>>,
    pub failed_reads: &'a mut Vec<Range<u64>>,
}

impl<R: FnMut(u64, &mut [u8]) -> bool> Reader<'_, R> {
    /// Fills the slots after the first, of which there must be as many as the steps give.
    #[inline(always)]
    pub fn run(&mut self, steps: &[Step], inputs: &Inputs<'_>, slots: &mut [u32]) {
        let mut filled = 1;
        for step in steps {
            let (known, next) = slots.split_at_mut(filled);
            filled += match *step {
                Step::Constant(word) => {
                    next[0] = word;
                    1
                }
                Step::UserData(index) => {
                    next[0] = inputs.user_data.get(index as usize).copied().unwrap_or(0);
                    1
                }
                Step::ReadPointer { address, offset, words } => {
                    let address = value(known, address).wrapping_add_signed(offset.into()) & !3;
                    self.words(address, &mut next[..words.into()]);
                    words.into()
                }
                _ => self.run_rare(step, inputs, known, next),
            };
        }
    }

    /// Out of line, so that the usual steps keep their state in registers.
    #[inline(never)]
    fn run_rare(&mut self, step: &Step, inputs: &Inputs<'_>, known: &[u32], next: &mut [u32]) -> usize {
        let result = match *step {
            Step::ProgramAddress(index) => inputs.program_addresses.get(index as usize).copied(),
            Step::Compute { op, ty, immediate, operands } => {
                let operands = operands.map(|pair| value(known, pair));
                evaluate(Op(op), Type(ty), immediate, &operands[..Op(op).info().operands.len()])
            }
            Step::ReadBuffer { descriptor, start, offset, words } => {
                let start = known[start.index()].wrapping_add_signed(offset) & !3;
                self.buffer_words(BufferDescriptor(gather(known, descriptor)), start, &mut next[..words.into()]);
                return words.into();
            }
            _ => unreachable!("the usual steps are run in line"),
        };
        let result = result.unwrap_or(0);
        next[..2].copy_from_slice(&[result as u32, (result >> 32) as u32]);
        2
    }

    /// Reads words with one call, unless that fails. Those that cannot be read are zero, as they are to the shader.
    #[inline(always)]
    fn words(&mut self, address: u64, words: &mut [u32]) {
        match address.checked_add(size_of_val(words) as u64) {
            Some(end) if (self.read)(address, bytemuck::cast_slice_mut(words)) => add_range(self.reads, address..end),
            _ => self.word_by_word(address, words),
        }
    }

    #[cold]
    fn word_by_word(&mut self, start: u64, words: &mut [u32]) {
        for (index, word) in (0..).zip(words) {
            let address = start.wrapping_add(4 * index);
            let range = address..address.saturating_add(4);
            if (self.read)(address, bytemuck::bytes_of_mut(word)) {
                add_range(self.reads, range);
            } else {
                add_range(self.failed_reads, range);
                *word = 0;
            }
        }
    }

    /// The descriptors of a table, until its buffer or the guest's memory ends. All of them count as one read.
    pub fn entries(&mut self, table: &Table, slots: &[u32]) -> impl Iterator<Item = [u32; 8]> {
        let (first, room) = match table.start {
            Start::Pointer(address) => (value(slots, address).wrapping_add_signed(table.offset.into()) & !3, u64::MAX),
            Start::Buffer(descriptor, start) => {
                let descriptor = BufferDescriptor(gather(slots, descriptor));
                let start = u64::from(slots[start.index()].wrapping_add_signed(table.offset) & !3);
                ((descriptor.base() & !3) + start, flat_size(descriptor).saturating_sub(start))
            }
        };
        let (span, mut entry) = (table.span(), [0; LONGEST_READ]);
        (0..).map_while(move |index| {
            let offset = index * u64::from(table.stride);
            let end = first.checked_add(offset + 4 * span as u64).filter(|end| end - first <= room)?;
            if !(self.read)(first + offset, bytemuck::cast_slice_mut(&mut entry[..span])) {
                self.failed_reads.extend((index == 0).then_some(first..end));
                return None;
            }
            match self.reads.last_mut() {
                Some(last) if index > 0 => last.end = end,
                _ => self.reads.push(first..end),
            }
            Some(table.words.map(|word| entry[usize::from(word.position)] & word.keep | slots[word.set.index()]))
        })
    }

    /// Reads as [`Op::FLAT_ELEMENT`] does: the offset wraps at 32 bits, and words out of range are zero.
    fn buffer_words(&mut self, descriptor: BufferDescriptor, start: u32, words: &mut [u32]) {
        let (base, size) = (descriptor.base() & !3, flat_size(descriptor).min(1 << 32));
        if u64::from(start) + size_of_val(words) as u64 <= size {
            return self.words(base + u64::from(start), words);
        }
        for (index, word) in (0..).zip(words) {
            let offset = u64::from(start.wrapping_add(4 * index));
            *word = 0;
            if offset + 4 <= size {
                self.words(base + offset, std::slice::from_mut(word));
            }
        }
    }
}

#[inline(always)]
pub(super) fn value(slots: &[u32], [low, high]: Pair) -> u64 {
    u64::from(slots[low.index()]) | u64::from(slots[high.index()]) << 32
}

#[inline(always)]
pub(super) fn gather<const N: usize>(slots: &[u32], wanted: [Slot; N]) -> [u32; N] {
    let mut words = [0; N];
    for (word, slot) in words.iter_mut().zip(wanted) {
        *word = slots[slot.index()];
    }
    words
}

/// How far [`Op::FLAT_ELEMENT`] reaches.
#[inline]
pub(super) fn flat_size(descriptor: BufferDescriptor) -> u64 {
    u64::from(descriptor.records()) * u64::from((descriptor.0[1] >> 16 & 0x3FFF).max(1))
}

#[inline]
fn add_range(ranges: &mut Vec<Range<u64>>, range: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if last.end == range.start => last.end = range.end,
        _ => ranges.push(range),
    }
}
