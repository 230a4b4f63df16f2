//! Turns what a shader resolved to into descriptors, as an emulator would: buffers, images, samplers and our own.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, DescriptorType, FormatFeatureFlags as Can};
use hotshade_plugin_api::compile::{Binding, BindingRole, ImageShape, ModuleProperty};

use super::Error;
use super::batch::{Batch, Kept};
use super::buffer::{Buffer, Placement};
use super::commands::{Bound, Descriptors};
use super::device::Device;
use super::guest::{self, GuestBuffer};
use super::images::{ImageId, Images};
use super::sampler::{Sampler, SamplerState};
use super::surface::{Surface, View};
use crate::job::Memory;
use crate::runtime::{self, Module, Resolved};

const MAX_WORKSPACE_BYTES: u64 = 1 << 30;
/// Past this many, the samplers are dropped and made again. A device allows at least 4,000.
const MAX_SAMPLERS: usize = 2048;

/// Guest memory on the device, in all its forms.
pub struct Binder {
    device: Arc<Device>,
    pub batch: Batch,
    pub memory: Memory,
    pub guest: GuestBuffer,
    pub images: Images,
    samplers: HashMap<SamplerState, Arc<Sampler>>,
    workspace: Option<Arc<Buffer>>,
    /// The address of an image that lay outside guest memory.
    pub fault: Option<u64>,
    has_warned: bool,
}

/// What the stages of one command write.
#[derive(Default)]
pub struct Writes {
    ranges: Vec<Range<u64>>,
    images: Vec<ImageId>,
    /// Its targets, which its shaders may not read.
    targets: Vec<ImageId>,
}

impl Writes {
    /// Whether it writes to more than its targets.
    pub fn has_side_effects(&self) -> bool {
        !self.ranges.is_empty() || !self.images.is_empty()
    }
}

impl Binder {
    pub fn new(device: &Arc<Device>, batch: Batch, memory: Memory, guest: GuestBuffer) -> Self {
        let images = Images::new(device, &guest.buffer);
        let (samplers, workspace, fault, has_warned) = Default::default();
        Self { device: device.clone(), batch, memory, guest, images, samplers, workspace, fault, has_warned }
    }

    /// Submits what has been recorded unless one more command with these stages fits, and keeps the caches in bounds.
    pub fn make_room(&mut self, stages: &[Resolved]) -> Result<(), Error> {
        let bytes = stages.iter().map(|it| size_of_val(it.draw_words()) + super::batch::ALIGNMENT).sum();
        let bindings = stages.iter().flat_map(Resolved::modules).flat_map(|module| module.bindings());
        let descriptors = bindings.map(|binding| binding.count).sum();
        if !self.batch.has_room(bytes, descriptors) || self.samplers.len() > MAX_SAMPLERS {
            self.batch.submit()?;
        }
        if self.samplers.len() > MAX_SAMPLERS {
            self.samplers.clear();
        }
        if !self.batch.has_room(bytes, descriptors) {
            return Err(Error::Limit(format!(
                "{descriptors} descriptors and {bytes} bytes of draw words are too many"
            )));
        }
        self.images.trim(&mut self.batch)
    }

    /// The view of a target, which must lie in guest memory. It counts as written.
    pub fn target(
        &mut self,
        (surface, view): (Surface, View),
        writes: &mut Writes,
        kept: &mut Vec<Kept>,
    ) -> Result<vk::ImageView, Error> {
        if !self.device.format_features(view.format).intersects(Can::COLOR_ATTACHMENT | Can::DEPTH_STENCIL_ATTACHMENT) {
            return Err(Error::Unsupported(format!("the device cannot draw to {:?}", view.format)));
        }
        let range = surface.range();
        let offset = self.guest.offset(&self.memory, range.start, range.end - range.start);
        let offset = offset.map_err(|cause| Error::Unsupported(format!("a target's {cause}")))?;
        let (id, image) = self.images.acquire(&mut self.batch, surface, offset)?;
        writes.targets.push(id);
        kept.push(image.clone());
        image.view(view)
    }

    /// The descriptors of a stage whose bindings lie in `set`. `groups` sizes the workspace.
    pub fn stage<'a>(
        &mut self,
        (resolved, module): (&'a Resolved, &Module<'_>),
        set: u32,
        groups: [u32; 3],
        writes: &mut Writes,
    ) -> Result<Bound<'a>, Error> {
        if resolved.unbound() > 0 {
            self.warn("some images or samplers read as zeros: their format is unknown, or a table has too many");
        }
        let mut bound = Bound { draw_words: resolved.draw_words(), ..Bound::default() };
        bound.kept.push(self.guest.buffer.clone());
        for Binding { role, set: wanted_set, binding, count } in module.bindings() {
            let one = |range| Descriptors::Buffers(vec![range]);
            let descriptors = match role {
                BindingRole::BUFFERS => self.buffers(resolved.buffers(), count, writes)?,
                BindingRole::DRAW_WORDS if !bound.draw_words.is_empty() => {
                    one(self.batch.stage(bytemuck::cast_slice(bound.draw_words))?)
                }
                BindingRole::RANGE_TABLE => {
                    self.reach(0..u64::MAX, resolved.pointers().written, writes)?;
                    one(self.guest.table_range())
                }
                BindingRole::WORKSPACE => one(self.workspace(module, groups, &mut bound.kept)?),
                BindingRole::SAMPLERS => self.samplers(resolved.samplers(), count, &mut bound.kept)?,
                BindingRole::IMAGES => {
                    let images = resolved.images().iter().filter(|it| BindingRole::IMAGES.0 + it.binding == binding);
                    self.views(images, writes, &mut bound.kept)?
                }
                _ => Descriptors::Buffers(Vec::new()),
            };
            if wanted_set != set || count == 0 || descriptors.form().1 != count {
                return Err(Error::Limit(format!(
                    "the module wants {count} of {role} in set {wanted_set}, which its draw lacks"
                )));
            }
            bound.bindings.push((binding, descriptors));
        }
        Ok(bound)
    }

    /// Notes what a command that has been recorded writes.
    pub fn note(&mut self, writes: Writes) {
        writes.ranges.iter().for_each(|range| self.images.outdate(range));
        writes.images.into_iter().chain(writes.targets).for_each(|image| self.images.note_written(image));
    }

    /// Readies guest memory that a command reaches as bytes.
    pub fn reach(&mut self, range: Range<u64>, is_written: bool, writes: &mut Writes) -> Result<(), Error> {
        self.images.write_back(&mut self.batch, &range, &writes.targets)?;
        writes.ranges.extend(is_written.then_some(range));
        Ok(())
    }

    pub fn warn(&mut self, message: impl std::fmt::Display) {
        if !std::mem::replace(&mut self.has_warned, true) {
            log::warn!("{message}");
        }
    }

    fn buffers(&mut self, buffers: &[runtime::Buffer], count: u32, writes: &mut Writes) -> Result<Descriptors, Error> {
        let mut ranges = Vec::new();
        for buffer in buffers.iter().take(count as usize) {
            self.reach(guest::extent(buffer), buffer.usage.written, writes)?;
            ranges.push(self.guest.bind(&self.memory, buffer)?);
        }
        Ok(Descriptors::Buffers(ranges))
    }

    fn views<'a>(
        &mut self,
        images: impl Iterator<Item = &'a runtime::Image>,
        writes: &mut Writes,
        kept: &mut Vec<Kept>,
    ) -> Result<Descriptors, Error> {
        let (mut ty, mut views) = (DescriptorType::SAMPLED_IMAGE, Vec::new());
        for image in images {
            if image.shape.has(ImageShape::STORAGE) {
                ty = DescriptorType::STORAGE_IMAGE;
            }
            let end = views.len() + usize::from(image.shape.levels);
            let name = |cause| format!("the image at {:#x}: {cause}", image.descriptor.base());
            match self.add_views(image, writes, kept, &mut views) {
                Err(Error::Unsupported(cause)) if image.is_from_table => self.warn(name(cause) + "; it reads as zeros"),
                Err(Error::Unsupported(cause)) => return Err(Error::Unsupported(name(cause))),
                added => added?,
            }
            if views.len() < end && self.device.adapter.features.robustness.null_descriptor == vk::FALSE {
                return Err(Error::Unsupported(name("it cannot be bound, and the device lacks nullDescriptor".into())));
            }
            views.resize(end, vk::ImageView::null());
        }
        let info = |view| vk::DescriptorImageInfo::default().image_view(view).image_layout(vk::ImageLayout::GENERAL);
        Ok(Descriptors::Images(ty, views.into_iter().map(info).collect()))
    }

    /// Adds those of an image's views that exist.
    fn add_views(
        &mut self,
        bound: &runtime::Image,
        writes: &mut Writes,
        kept: &mut Vec<Kept>,
        views: &mut Vec<vk::ImageView>,
    ) -> Result<(), Error> {
        let (surface, view) = Surface::image(bound).map_err(Error::Unsupported)?;
        let (range, levels) = (surface.range(), surface.levels.len() as u32);
        let Ok(offset) = self.guest.offset(&self.memory, range.start, range.end - range.start) else {
            let first_missing = range.start + self.memory.tail(range.start).map_or(0, |held| held.len() as u64);
            self.fault = self.fault.or((!bound.is_from_table).then_some(first_missing));
            return Ok(());
        };
        let (can, verb) =
            if surface.is_storage { (Can::STORAGE_IMAGE, "store to") } else { (Can::SAMPLED_IMAGE, "read") };
        if !self.device.format_features(view.format).contains(can) {
            return Err(Error::Unsupported(format!("the device cannot {verb} {:?}", view.format)));
        }
        let (id, image) = self.images.acquire(&mut self.batch, surface, offset)?;
        writes.images.extend(bound.usage.written.then_some(id));
        kept.push(image.clone());
        for first_level in (view.first_level..levels).take(bound.shape.levels.into()) {
            views.push(image.view(View { first_level, ..view })?);
        }
        Ok(())
    }

    fn samplers(&mut self, bound: &[runtime::Sampler], count: u32, kept: &mut Vec<Kept>) -> Result<Descriptors, Error> {
        let mut infos = Vec::new();
        for &runtime::Sampler { descriptor, is_compared, is_for_integers, is_from_table, .. } in
            bound.iter().take(count as usize)
        {
            let state = SamplerState { descriptor, is_compared, is_for_integers };
            let sampler = match self.sampler(state) {
                Err(Error::Unsupported(cause)) if is_from_table => {
                    self.warn(format_args!("{cause}; it lies in a table, and is replaced by a plain one"));
                    self.sampler(SamplerState { descriptor: Default::default(), ..state })?
                }
                sampler => sampler?,
            };
            infos.push(vk::DescriptorImageInfo::default().sampler(sampler.raw));
            kept.push(sampler);
        }
        Ok(Descriptors::Images(DescriptorType::SAMPLER, infos))
    }

    fn sampler(&mut self, state: SamplerState) -> Result<Arc<Sampler>, Error> {
        if !self.samplers.contains_key(&state) {
            self.samplers.insert(state, Arc::new(Sampler::new(&self.device, state)?));
        }
        Ok(self.samplers[&state].clone())
    }

    fn workspace(
        &mut self,
        module: &Module<'_>,
        groups: [u32; 3],
        kept: &mut Vec<Kept>,
    ) -> Result<vk::DescriptorBufferInfo, Error> {
        let each = module.property(ModuleProperty::WORKSPACE_BYTES).max(4);
        let size = groups.into_iter().map(u64::from).fold(each, u64::saturating_mul);
        let limit = MAX_WORKSPACE_BYTES.min(self.device.adapter.limits.max_storage_buffer_range.into());
        if size > limit {
            return Err(Error::Limit(format!(
                "the LDS that the device lacks takes {size} bytes, past the limit of {limit}"
            )));
        }
        let buffer = match self.workspace.take().filter(|buffer| buffer.size >= size) {
            Some(buffer) => buffer,
            None => Arc::new(Buffer::new(&self.device, size, Placement::Device)?),
        };
        kept.push(buffer.clone());
        Ok(vk::DescriptorBufferInfo { buffer: self.workspace.insert(buffer).raw, offset: 0, range: size })
    }
}
