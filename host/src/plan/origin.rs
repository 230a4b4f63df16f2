//! Where the descriptors of one of a plan's images or samplers come from.
//!
//! `Word` is a node while the plan is sliced, and a slot afterwards. A sampler uses the first four of the eight words.

use hotshade_plugin_api::compile::ImageUse;
use hotshade_plugin_api::ir::Dimension;
use serde::{Deserialize, Serialize};

use super::Usage;
use super::step::{LONGEST_READ, Slot};

/// The descriptors among which a shader picks, by position: first the choices, then the table's entries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Origin<Word = Slot> {
    pub choices: Vec<[Word; 8]>,
    pub table: Option<Table<Word>>,
}

/// Descriptors at even steps in guest memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Table<Word = Slot> {
    pub start: Start<Word>,
    /// Bytes from the start to the first word of the first entry.
    pub offset: i32,
    /// Bytes from one entry to the next.
    pub stride: u32,
    /// How many entries the shader's index can reach, where its code shows that.
    pub length: Option<u32>,
    pub words: [EntryWord<Word>; 8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Start<Word> {
    /// The two halves of a guest address.
    Pointer([Word; 2]),
    /// A buffer's descriptor, and a byte offset into it.
    Buffer([Word; 4], Word),
}

/// One word of a descriptor: `entry[position] & keep | set`, since compilers change bits of what they load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct EntryWord<Word> {
    pub position: u8,
    pub keep: u32,
    pub set: Word,
}

/// One image of the plan. A descriptor that is used in several ways is several images.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PlannedImage<Word = Slot> {
    pub origin: Origin<Word>,
    pub way: Way,
    pub usage: Usage,
    /// That of the first instruction which uses it, to assume where there is no descriptor.
    pub dimension: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Way {
    Sampled,
    Compared,
    Fetched,
    Stored,
    StoredByLevel,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PlannedSampler<Word = Slot> {
    pub origin: Origin<Word>,
    pub is_compared: bool,
    /// An image that is picked by the same index. Any bits are a sampler, so only that image shows where the table ends.
    pub follows: Option<u32>,
    /// The images that are read through it.
    pub images: Vec<u32>,
}

impl Way {
    pub fn image_use(self) -> ImageUse {
        match self {
            Self::Sampled | Self::Compared => ImageUse::Sampled,
            Self::Fetched => ImageUse::Fetched,
            Self::Stored => ImageUse::Stored,
            Self::StoredByLevel => ImageUse::StoredByLevel,
        }
    }
}

impl<Word> PlannedImage<Word> {
    pub fn dimension(&self) -> Dimension {
        Dimension(self.dimension & 7)
    }
}

impl<Word: Copy> Table<Word> {
    /// How many words of an entry are read.
    pub fn span(&self) -> usize {
        self.words.iter().map(|word| usize::from(word.position) + 1).max().unwrap_or(1)
    }
}

impl<Word: Copy> Origin<Word> {
    /// Whether the shader picks at run time, and so needs a map from its position to the bound element.
    pub fn is_picked(&self) -> bool {
        self.choices.len() != 1 || self.table.is_some()
    }

    /// How many descriptors must be bound for it to be of use.
    pub fn least_bound(&self) -> usize {
        self.choices.len() + usize::from(self.table.is_some())
    }

    pub fn map<New>(&self, mut new: impl FnMut(Word) -> New) -> Origin<New> {
        let choices = self.choices.iter().map(|words| words.map(&mut new)).collect();
        let table = self.table.map(|Table { start, offset, stride, length, words }| Table {
            start: match start {
                Start::Pointer(halves) => Start::Pointer(halves.map(&mut new)),
                Start::Buffer(descriptor, offset) => Start::Buffer(descriptor.map(&mut new), new(offset)),
            },
            offset,
            stride,
            length,
            words: words.map(|EntryWord { position, keep, set }| EntryWord { position, keep, set: new(set) }),
        });
        Origin { choices, table }
    }
}

impl Origin {
    /// Whether it can be followed once so many slots have been filled.
    pub fn is_valid(&self, filled: usize) -> bool {
        let mut is_valid = self.table.is_none_or(|table| table.stride > 0 && table.span() <= LONGEST_READ);
        self.map(|slot| is_valid &= slot.index() < filled);
        is_valid
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.choices)
    }
}
