//! What a plan finds for one draw.

use std::ops::Range;

use hotshade_plugin_api::compile::{BufferDescriptor, BufferShape, RangeCheck};

use super::run::{Reader, flat_size, gather};
use super::{Plan, Reach, Usage};

/// How many user data registers a stage has.
pub const USER_DATA_WORDS: usize = 32;

/// What a draw gives its plan. An entry that a slice lacks is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inputs<'a> {
    /// The user data registers: [`USER_DATA_WORDS`] for each function, in the order in which they were sliced.
    pub user_data: &'a [u32],
    /// The guest address of each of the request's programs.
    pub program_addresses: &'a [u64],
}

/// A guest range to bind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffer {
    /// Where the range starts: the buffer's base, rounded down to the target's alignment.
    pub address: u64,
    /// Bytes from there to the buffer's end, rounded up to a word, or zero if the buffer is empty. `None` if the
    /// guest's range check sets no limit: bind as far as the guest's memory goes.
    pub size: Option<u64>,
    /// The guest's descriptor.
    pub descriptor: BufferDescriptor,
    /// What the shader does with it.
    pub usage: Usage,
}

/// What a plan found for one draw. Use one again and again: once it has grown, resolving allocates nothing.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    slots: Vec<u32>,
    buffers: Vec<Buffer>,
    shapes: Vec<BufferShape>,
    draw_words: Vec<u32>,
    reads: Vec<Range<u64>>,
    failed_reads: Vec<Range<u64>>,
}

impl Resources {
    /// The ranges to bind, by binding index.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// What the module is specialised on, by binding index.
    pub fn shapes(&self) -> &[BufferShape] {
        &self.shapes
    }

    /// The draw words.
    pub fn draw_words(&self) -> &[u32] {
        &self.draw_words
    }

    /// The guest ranges that were read. With the same inputs, the result holds until one of them changes.
    pub fn reads(&self) -> &[Range<u64>] {
        &self.reads
    }

    /// The guest ranges that could not be read. They count as zeros, so a descriptor that lies there is empty.
    ///
    /// This need not be a fault: the plan also reads for paths that the shader will not take.
    pub fn failed_reads(&self) -> &[Range<u64>] {
        &self.failed_reads
    }

    /// Takes each descriptor that is null for the most common kind.
    pub(crate) fn assume_shapes(&mut self) {
        let buffers = self.shapes.iter_mut().zip(&self.buffers);
        for (shape, _) in buffers.filter(|(_, buffer)| matches!(buffer.descriptor.0, [0, 0, 0, _] | [.., 0])) {
            *shape = BufferShape::RAW;
        }
    }
}

/// Gives a list the length, and leaves its contents to be overwritten.
#[inline(always)]
fn sized<T: Copy>(list: &mut Vec<T>, length: usize, filler: T) -> &mut [T] {
    if list.len() != length {
        list.resize(length, filler);
    }
    list
}

impl Reach {
    /// How many bytes from the base the shader can reach, if there is a limit.
    #[inline(always)]
    fn size(self, descriptor: BufferDescriptor, shape: BufferShape) -> Option<u64> {
        if shape.range_check() == RangeCheck::Raw && shape.stride() <= 1 {
            return Some(descriptor.records().into());
        }
        let elements = match shape.range_check() {
            _ if !self.elements || descriptor.records() == 0 => 0,
            check if self.skips && check != RangeCheck::Raw => return None,
            _ => descriptor.size()?,
        };
        Some(if self.flat { elements.max(flat_size(descriptor)) } else { elements })
    }
}

impl Plan {
    /// Finds the buffers and draw words of one draw.
    ///
    /// `read` fills a slice from a guest address, and says whether it could.
    #[inline(always)]
    pub fn resolve(&self, inputs: &Inputs<'_>, read: impl FnMut(u64, &mut [u8]) -> bool, found: &mut Resources) {
        if found.slots.len() < self.slots as usize {
            found.slots.resize(self.slots as usize, 0);
        }
        found.reads.clear();
        found.failed_reads.clear();
        let mut reader = Reader { read, reads: &mut found.reads, failed_reads: &mut found.failed_reads };
        reader.run(&self.steps, inputs, &mut found.slots);

        let (slots, count) = (found.slots.as_slice(), self.buffers.len());
        let buffers = sized(&mut found.buffers, count, Buffer::default());
        let shapes = sized(&mut found.shapes, count, BufferShape::RAW);
        let (pairs, words) = sized(&mut found.draw_words, 2 * count + self.words.len(), 0).split_at_mut(2 * count);
        let outputs = buffers.iter_mut().zip(shapes).zip(pairs.as_chunks_mut().0);
        for (planned, ((buffer, shape), pair)) in self.buffers.iter().zip(outputs) {
            let (descriptor, usage) = (BufferDescriptor(gather(slots, planned.descriptor)), planned.usage);
            *shape = descriptor.shape(usage.formatted);
            let lead_in = descriptor.0[0] & (self.alignment - 1);
            let size = planned.reach.size(descriptor, *shape);
            let size = size.map(|size| if size == 0 { 0 } else { (u64::from(lead_in) + size + 3) & !3 });
            *buffer = Buffer { address: descriptor.base() - u64::from(lead_in), size, descriptor, usage };
            *pair = [lead_in, descriptor.records()];
        }
        for (word, slot) in words.iter_mut().zip(&self.words) {
            *word = slots[slot.index()];
        }
    }
}
