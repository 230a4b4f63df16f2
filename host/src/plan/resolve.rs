//! Runs a plan for one draw.

use std::ops::Range;

use hotshade_plugin_api::compile::{BufferDescriptor, BufferShape, RangeCheck};
use hotshade_plugin_api::ir::{Op, Type, evaluate};

use super::step::{LONGEST_READ, Slot, Source, Step};
use super::{Plan, Reach, Usage};

/// Stands in for a descriptor that could not be read. It has the most common shape, and no records.
const EMPTY: BufferDescriptor = BufferDescriptor([0, 0, 0, BufferShape::RAW.word3]);

/// What a draw gives its plan. An entry that a slice lacks is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inputs<'a> {
    /// The user data registers of each function, in the order in which they were sliced.
    pub user_data: &'a [&'a [u32]],
    /// The guest address of each of the request's programs.
    pub program_addresses: &'a [u64],
}

/// A guest range to bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    slots: Vec<u64>,
    /// The slots whose read has failed, and all that follow from them, in order. Mostly there are none.
    failed_slots: Vec<usize>,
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

    /// The guest ranges that could not be read. Each buffer that depends on one is empty.
    ///
    /// This need not be a fault: the plan also reads for paths that the shader will not take.
    pub fn failed_reads(&self) -> &[Range<u64>] {
        &self.failed_reads
    }

    #[inline]
    fn values<const N: usize>(&self, slots: &[Slot; N]) -> Option<[u64; N]> {
        let has_failed = |slot: &Slot| self.failed_slots.binary_search(&slot.index()).is_ok();
        (self.failed_slots.is_empty() || !slots.iter().any(has_failed))
            .then(|| slots.map(|slot| self.slots[slot.index()]))
    }

    #[inline]
    fn fill(&mut self, value: Option<u64>) {
        if value.is_none() {
            self.failed_slots.push(self.slots.len());
        }
        self.slots.push(value.unwrap_or(0));
    }

    /// Fills a slot for each word, with one call of `read` unless a range ends or a read fails among them.
    fn read_words(&mut self, source: Source, offset: i32, words: usize, read: &mut impl FnMut(u64, &mut [u8]) -> bool) {
        let start = match source {
            Source::Pointer(address) => self.values(&[address]).map(|[address]| Start::Pointer(address)),
            Source::Buffer(slots) => self.values(&slots).map(|values| {
                Start::Buffer(BufferDescriptor(std::array::from_fn(|word| values[word] as u32)), values[4] as u32)
            }),
        };
        let Some(start) = start else { return (0..words).for_each(|_| self.fill(None)) };
        let address = |word: usize| start.address(i64::from(offset) + 4 * word as i64);
        let mut buffer = [[0; 4]; LONGEST_READ];
        if let (Some(first), Some(last)) = (address(0), address(words - 1))
            && last.checked_sub(first) == Some(4 * (words as u64 - 1))
            && read(first, buffer[..words].as_flattened_mut())
        {
            add_range(&mut self.reads, first..last.saturating_add(4));
            return self.slots.extend(buffer[..words].iter().map(|bytes| u64::from(u32::from_le_bytes(*bytes))));
        }
        for address in (0..words).map(address) {
            let word = address.map_or(Some(0), |address| {
                let succeeded = read(address, &mut buffer[0]);
                let ranges = if succeeded { &mut self.reads } else { &mut self.failed_reads };
                add_range(ranges, address..address.saturating_add(4));
                succeeded.then(|| u32::from_le_bytes(buffer[0]).into())
            });
            self.fill(word);
        }
    }
}

fn add_range(ranges: &mut Vec<Range<u64>>, range: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if last.end == range.start => last.end = range.end,
        _ => ranges.push(range),
    }
}

/// A [`Source`] with its values.
#[derive(Clone, Copy)]
enum Start {
    Pointer(u64),
    Buffer(BufferDescriptor, u32),
}

impl Start {
    /// The guest address of a word, unless it is out of range.
    fn address(self, offset: i64) -> Option<u64> {
        match self {
            Self::Pointer(address) => Some(address.wrapping_add_signed(offset) & !3),
            Self::Buffer(descriptor, start) => {
                let offset = u64::from(start.wrapping_add(offset as u32) & !3);
                (offset + 4 <= flat_size(descriptor)).then(|| (descriptor.base() & !3) + offset)
            }
        }
    }
}

/// How far [`Op::FLAT_ELEMENT`] reaches.
fn flat_size(descriptor: BufferDescriptor) -> u64 {
    u64::from(descriptor.records()) * u64::from(descriptor.shape(false).stride().max(1))
}

impl Reach {
    /// How many bytes from the base the shader can reach, if there is a limit.
    fn size(self, descriptor: BufferDescriptor) -> Option<u64> {
        let elements = match descriptor.shape(false).range_check() {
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
    pub fn resolve(&self, inputs: &Inputs<'_>, mut read: impl FnMut(u64, &mut [u8]) -> bool, found: &mut Resources) {
        found.slots.clear();
        found.failed_slots.clear();
        found.reads.clear();
        found.failed_reads.clear();
        for step in &self.steps {
            let value = match *step {
                Step::Constant(bits) => Some(bits),
                Step::UserData { function, index } => {
                    let word = inputs.user_data.get(function as usize).and_then(|words| words.get(index as usize));
                    Some(word.copied().unwrap_or(0).into())
                }
                Step::ProgramAddress(index) => Some(inputs.program_addresses.get(index as usize).copied().unwrap_or(0)),
                // Nearly every plan joins a pointer's halves, and few compute anything else.
                Step::Compute { op, operands: [low, high, _], .. } if Op(op) == Op::PACK => {
                    found.values(&[low, high]).map(|[low, high]| low | high << 32)
                }
                Step::Compute { op, ty, immediate, ref operands } => found
                    .values(operands)
                    .and_then(|values| evaluate(Op(op), Type(ty), immediate, &values[..Op(op).info().operands.len()])),
                Step::Read { source, offset, words } => {
                    found.read_words(source, offset, words.into(), &mut read);
                    continue;
                }
            };
            found.fill(value);
        }

        found.buffers.clear();
        found.shapes.clear();
        found.draw_words.clear();
        for buffer in &self.buffers {
            let words = found.values(&buffer.descriptor);
            let descriptor = words.map_or(EMPTY, |words| BufferDescriptor(words.map(|word| word as u32)));
            let (base, usage) = (descriptor.base(), buffer.usage);
            let lead_in = base & u64::from(self.alignment - 1);
            let size = buffer.reach.size(descriptor);
            let size = size.map(|size| if size == 0 { 0 } else { (lead_in + size).next_multiple_of(4) });
            found.buffers.push(Buffer { address: base - lead_in, size, descriptor, usage });
            found.shapes.push(descriptor.shape(usage.formatted));
            found.draw_words.extend([lead_in as u32, descriptor.records()]);
        }
        found.draw_words.extend(self.words.iter().map(|slot| found.slots[slot.index()] as u32));
    }
}
