//! What a draw is told: its modules, and exactly what to bind for them.

use std::ops::Range;

use hotshade_cache::{Handle, Key, Pin};

use super::{Buffer, Image, Module, Sampler, Usage};
use crate::compile::modules;
use crate::plan::Resources;

/// What [`Runtime::resolve`](super::Runtime::resolve) found. Keep one for each thread and pass it again, so that its memory is reused.
///
/// It pins its module, which therefore cannot be evicted until the next use or [`clear`](Self::clear).
#[derive(Clone, Default)]
pub struct Resolved {
    pub(super) resources: Resources,
    /// The plan that gave the resources.
    pub(super) plan: Option<(Key, Handle)>,
    pub(super) module: Option<Pin>,
    /// Of the plugins that made the module.
    pub(super) generation: u64,
}

impl Resolved {
    /// One module for each stage. There are none after an error.
    pub fn modules(&self) -> impl Iterator<Item = Module<'_>> {
        modules::decode(self.module.as_ref().map_or(&[], Pin::words))
    }

    /// The guest buffers to bind, in the order of their array, each with how the shader uses it.
    pub fn buffers(&self) -> &[Buffer] {
        self.resources.buffers()
    }

    /// The guest images to bind, each with its binding and the form of its views.
    pub fn images(&self) -> &[Image] {
        self.resources.images()
    }

    /// The guest samplers to bind, in the order of their array.
    pub fn samplers(&self) -> &[Sampler] {
        self.resources.samplers()
    }

    /// How many images and samplers read as zeros though their descriptors are not null: their format is unknown, or a
    /// table holds more than the target can bind. The shader may never pick them.
    pub fn unbound(&self) -> u32 {
        self.resources.unbound()
    }

    /// What the shader does with guest memory besides its buffers and images, through the range table.
    pub fn pointers(&self) -> Usage {
        self.resources.pointers()
    }

    /// The components that the pixel stage writes to a colour target, a bit each from red. Leave the others out of the
    /// attachment's write mask, or Vulkan gives them undefined values.
    pub fn color_mask(&self, target: usize) -> u8 {
        if target < self.resources.shapes().targets.len() {
            (self.resources.colors() >> (4 * target)) as u8 & 15
        } else {
            0
        }
    }

    /// The words for the push range, as many as fit, and for the `draw-words` binding.
    pub fn draw_words(&self) -> &[u32] {
        self.resources.draw_words()
    }

    /// The guest memory that was read. This result is stale once any of it changes.
    pub fn reads(&self) -> &[Range<u64>] {
        self.resources.reads()
    }

    /// The reads that the callback refused, which count as zeros. This need not be a fault,
    /// since the plan also reads for paths that the shader will not take.
    pub fn failed_reads(&self) -> &[Range<u64>] {
        self.resources.failed_reads()
    }

    /// Lets go of the module.
    pub fn clear(&mut self) {
        (self.plan, self.module) = (None, None);
    }
}
