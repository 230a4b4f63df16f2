//! What a plan finds for one draw.

use std::ops::Range;

use hotshade_plugin_api::compile::{
    BufferDescriptor, BufferShape, ColorTarget, ImageShape, RangeCheck, SamplerShape, Varying,
};

use super::resolve_images::{Scan, Textures};
use super::run::{Reader, flat_size, gather};
use super::{Image, Link, Plan, Reach, Sampler, Usage};

/// How many words of user data a stage has: 32 registers, and then an NGG shader's two halves of an address.
pub const USER_DATA_WORDS: usize = 34;

/// What a draw gives its plan. An entry that a slice lacks is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inputs<'a> {
    /// The user data registers: [`USER_DATA_WORDS`] for each function, in the order in which they were sliced.
    pub user_data: &'a [u32],
    /// The guest address of each of the request's programs.
    pub program_addresses: &'a [u64],
    /// The rest of the pipeline, for a vertex or a pixel stage.
    pub link: Link<'a>,
    /// Whether to give a descriptor that is null the most common shape.
    pub assumes: bool,
}

/// All that a module is specialised on, but for its layout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shapes {
    /// By binding index.
    pub buffers: Vec<BufferShape>,
    /// One for each binding of images.
    pub images: Vec<ImageShape>,
    /// The runs of samplers.
    pub samplers: Vec<SamplerShape>,
    /// The interface between the vertex and the pixel stage.
    pub varyings: Vec<Varying>,
    /// Up to the last that is written.
    pub targets: Vec<ColorTarget>,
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
    textures: Textures,
    shapes: Shapes,
    pointers: Usage,
    colors: u32,
    draw_words: Vec<u32>,
    reads: Vec<Range<u64>>,
    failed_reads: Vec<Range<u64>>,
}

impl Resources {
    /// The ranges to bind, by binding index.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// The images to bind, by binding and element.
    pub fn images(&self) -> &[Image] {
        &self.textures.images
    }

    /// The samplers to bind, by element.
    pub fn samplers(&self) -> &[Sampler] {
        &self.textures.samplers
    }

    /// How many descriptors of images and samplers were left unbound though they are not null.
    pub fn unbound(&self) -> u32 {
        self.textures.unbound
    }

    /// What the module is specialised on.
    #[inline]
    pub fn shapes(&self) -> &Shapes {
        &self.shapes
    }

    /// What the shader does with guest memory that the plan cannot find.
    pub fn pointers(&self) -> Usage {
        self.pointers
    }

    /// The components of colours that the pixel stage exports, four bits for each target.
    pub fn colors(&self) -> u32 {
        self.colors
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
}

#[cold]
fn assume_raw(shapes: &mut [BufferShape], buffers: &[Buffer]) {
    let is_null = |buffer: &Buffer| matches!(buffer.descriptor.0, [0, 0, 0, _] | [.., 0]);
    shapes
        .iter_mut()
        .zip(buffers)
        .filter(|(_, buffer)| is_null(buffer))
        .for_each(|(shape, _)| *shape = BufferShape::RAW);
}

/// Finds the buffers that a shader can change behind their bindings' backs.
#[inline(always)]
fn mark_overlaps(shapes: &mut [BufferShape], buffers: &[Buffer]) {
    // An empty buffer may count as overlapping, which costs only speed.
    let ends_after = |a: &Buffer, b: &Buffer| a.size.is_none_or(|size| a.address + size > b.address);
    for written in buffers.iter().filter(|buffer| buffer.usage.written) {
        for (shape, other) in shapes.iter_mut().zip(buffers) {
            if !other.usage.written && ends_after(written, other) && ends_after(other, written) {
                shape.overlaps_writes = true;
            }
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
    /// Finds the resources and draw words of one draw.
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
        let shapes = sized(&mut found.shapes.buffers, count, BufferShape::RAW);
        let (pairs, words) = sized(&mut found.draw_words, self.draw_words(), 0).split_at_mut(2 * count);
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
        mark_overlaps(&mut found.shapes.buffers, &found.buffers);
        for (word, slot) in words.iter_mut().zip(&self.words) {
            *word = slots[slot.index()];
        }
        if inputs.assumes {
            assume_raw(&mut found.shapes.buffers, &found.buffers);
        }

        (found.pointers, found.colors) = (self.pointers, self.interface.colors);
        let shapes = &mut found.shapes;
        found.textures.clear();
        shapes.images.clear();
        shapes.samplers.clear();
        shapes.varyings.clear();
        shapes.targets.clear();
        if !self.images.is_empty() {
            let (draw_words, next_map) = (&mut found.draw_words, 2 * count + self.words.len());
            let mut scan = Scan { reader: &mut reader, slots, draw_words, next_map, assumes: inputs.assumes };
            found.textures.find(self, &mut scan, shapes);
        }
        if self.interface.is_of_a_draw() {
            self.interface.link(&inputs.link, inputs.assumes, shapes);
        }
    }
}
