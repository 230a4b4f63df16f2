//! The resource plan: how to find a shader's buffers, images and samplers before a draw, from user data and guest
//! memory alone.
//!
//! A guest shader loads its own descriptors, but Vulkan wants them bound in advance. So [`Plan::slice`] cuts the code
//! that computes them out of the IR, and leaves `binding`, `bound_image`, `bound_sampler` and `draw_word` in its place.
//! What it cuts becomes a short list of steps without branches, which [`Plan::resolve`] runs at each draw.
//!
//! The plan reads memory before the shader starts. A shader that writes its own descriptors has to load them
//! coherently, as on hardware, and such a load stays in the shader.

mod graph;
mod linkage;
mod locate;
mod offsets;
mod origin;
mod resolve;
mod resolve_images;
mod run;
mod slice;
mod slice_images;
mod step;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod tests_images;

use hotshade_plugin_api::ir::{Effect, Op};
use serde::{Deserialize, Serialize};

use linkage::Interface;
pub use linkage::Link;
use origin::{Origin, PlannedImage, PlannedSampler};
pub use resolve::{Buffer, Inputs, Resources, Shapes, USER_DATA_WORDS};
pub use resolve_images::{Image, Sampler};
use step::{Slot, Step};

/// What a shader does with a buffer or an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// It loads from it.
    pub read: bool,
    /// It stores to it.
    pub written: bool,
    /// It runs atomics on it, which count as reading and writing too.
    pub atomic: bool,
    /// It converts elements by the descriptor's format.
    pub formatted: bool,
}

impl Usage {
    /// What one access does.
    fn of(op: Op) -> Self {
        let (read, written) = (!matches!(op, Op::STORE | Op::STORE_FORMATTED), op.info().effect == Effect::Writes);
        Self { read, written, atomic: op == Op::ATOMIC, formatted: false }
    }

    fn add(&mut self, other: Self) {
        self.read |= other.read;
        self.written |= other.written;
        self.atomic |= other.atomic;
        self.formatted |= other.formatted;
    }
}

/// The ways in which a shader addresses a buffer, which decide how far it can reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Reach {
    flat: bool,
    elements: bool,
    /// An element has a `skip`, which most range checks ignore.
    skips: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct PlannedBuffer<Word = Slot> {
    descriptor: [Word; 4],
    usage: Usage,
    reach: Reach,
}

/// Finds the resources and draw words of one compiled request. It holds no IR.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    steps: Vec<Step>,
    /// How many words the steps give, with [`Slot::ZERO`].
    slots: u32,
    buffers: Vec<PlannedBuffer>,
    /// The draw words after those of the buffers.
    words: Vec<Slot>,
    /// How many images and samplers have a map, for which two more draw words follow.
    maps: u32,
    images: Vec<PlannedImage>,
    samplers: Vec<PlannedSampler>,
    /// How many of each the target can bind.
    most_images: u32,
    most_samplers: u32,
    interface: Interface,
    /// A bound range starts at a multiple of this power of two.
    alignment: u32,
    /// What the shader does through the range table.
    pointers: Usage,
}

impl Plan {
    /// How many buffers it binds.
    pub fn buffer_count(&self) -> usize {
        self.buffers.len()
    }

    /// Whether the shader also reaches guest memory that the plan cannot find, through the range table.
    #[cfg(test)]
    fn follows_pointers(&self) -> bool {
        self.pointers != Usage::default()
    }

    /// Whether a module for these shapes can belong to it. They may have been found under other plugins.
    pub(crate) fn fits(&self, shapes: &Shapes) -> bool {
        shapes.buffers.len() == self.buffers.len()
            && shapes.images.iter().all(|it| (it.group as usize) < self.images.len())
            && shapes.samplers.iter().all(|it| (it.group as usize) < self.samplers.len())
            && self.interface.fits(shapes)
    }

    /// How many draw words come before the maps.
    #[inline]
    fn draw_words(&self) -> usize {
        2 * self.buffers.len() + self.words.len() + 2 * self.maps as usize
    }

    fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.images.iter().map(|image| &image.origin).chain(self.samplers.iter().map(|sampler| &sampler.origin))
    }

    /// The memory that it holds.
    pub fn heap_bytes(&self) -> usize {
        let lists = size_of_val(&*self.steps) + size_of_val(&*self.buffers) + size_of_val(&*self.words);
        let textures = size_of_val(&*self.images) + size_of_val(&*self.samplers);
        let within = self.origins().map(Origin::heap_bytes).sum::<usize>() + self.interface.heap_bytes();
        size_of::<Self>() + lists + textures + within
    }

    /// Its stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a plan is plain data, and a vector has room")
    }

    /// Reads the stored form. Bytes that do not make a plan which is safe to run, give `None`.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let Ok((plan, [])) = postcard::take_from_bytes::<Self>(bytes) else { return None };
        plan.is_valid().then_some(plan)
    }

    fn is_valid(&self) -> bool {
        let mut filled = 1;
        for step in &self.steps {
            if !step.is_valid(filled) {
                return false;
            }
            filled += step.slots();
        }
        let mut results = self.buffers.iter().flat_map(|buffer| &buffer.descriptor).chain(&self.words);
        self.alignment.is_power_of_two()
            && self.slots as usize == filled
            && results.all(|slot| slot.index() < filled)
            && self.origins().all(|origin| origin.is_valid(filled))
            && self.origins().filter(|origin| origin.is_picked()).count() == self.maps as usize
            && self
                .samplers
                .iter()
                .flat_map(|sampler| sampler.follows)
                .all(|image| (image as usize) < self.images.len())
            && self.interface.is_valid()
    }
}
