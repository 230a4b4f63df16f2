//! The commands of a [`Batch`] that run shaders, with what they bind.
//!
//! Draws to the same targets share one rendering with no barrier between them, unless one writes to other memory.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk;

use super::batch::{Batch, Kept};
use super::pipeline::Pipeline;
use super::{Call, Error};

/// The descriptors of one binding.
pub enum Descriptors {
    Buffers(Vec<vk::DescriptorBufferInfo>),
    /// Sampled images, storage images or samplers.
    Images(vk::DescriptorType, Vec<vk::DescriptorImageInfo>),
}

/// What one stage is given.
#[derive(Default)]
pub struct Bound<'a> {
    pub bindings: Vec<(u32, Descriptors)>,
    /// As many of them as fit are pushed.
    pub draw_words: &'a [u32],
    /// The owners of what the descriptors name, but for the staging memory.
    pub kept: Vec<Kept>,
}

/// The targets of a rendering. The images behind them must be among what is kept.
#[derive(Clone, PartialEq, Eq)]
pub struct Attachments {
    pub colors: Vec<vk::ImageView>,
    pub depth: Option<vk::ImageView>,
    pub size: vk::Extent2D,
}

/// A list of triangles.
pub struct Triangles {
    pub vertices: u32,
    pub instances: u32,
    /// A buffer among what is kept, and an offset.
    pub indices: Option<(vk::Buffer, u64, vk::IndexType)>,
    /// Whether its shaders write to anything but the targets.
    pub has_side_effects: bool,
}

impl Descriptors {
    /// Their type and their count.
    pub fn form(&self) -> (vk::DescriptorType, u32) {
        match self {
            Self::Buffers(ranges) => (vk::DescriptorType::STORAGE_BUFFER, ranges.len() as u32),
            Self::Images(ty, images) => (*ty, images.len() as u32),
        }
    }
}

impl Batch {
    /// There must be room for the descriptors.
    pub fn dispatch(&mut self, pipeline: &Arc<Pipeline>, bound: Bound<'_>, [x, y, z]: [u32; 3]) -> Result<(), Error> {
        self.end_rendering();
        self.bind(pipeline, [bound])?;
        // SAFETY: a compute pipeline is bound with all that it uses.
        self.record(|device, commands| unsafe { device.cmd_dispatch(commands, x, y, z) })
    }

    /// Likewise, for a vertex and a pixel stage.
    pub fn draw(
        &mut self,
        pipeline: &Arc<Pipeline>,
        bound: [Bound<'_>; 2],
        attachments: Attachments,
        triangles: &Triangles,
    ) -> Result<(), Error> {
        if triangles.has_side_effects || self.rendering.as_ref() != Some(&attachments) {
            self.end_rendering();
        }
        self.bind(pipeline, bound)?;
        if self.rendering.is_none() {
            self.begin_rendering(attachments);
        }
        let (device, commands) = (&self.device.raw, self.commands);
        // SAFETY: a graphics pipeline for these attachments is bound with all that it uses, and the indices lie within
        // their buffer.
        unsafe {
            match triangles.indices {
                Some((buffer, offset, ty)) => {
                    device.cmd_bind_index_buffer(commands, buffer, offset, ty);
                    device.cmd_draw_indexed(commands, triangles.vertices, triangles.instances, 0, 0, 0);
                }
                None => device.cmd_draw(commands, triangles.vertices, triangles.instances, 0, 0),
            }
        }
        if triangles.has_side_effects {
            self.end_rendering();
        }
        Ok(())
    }

    fn bind<const N: usize>(&mut self, pipeline: &Arc<Pipeline>, stages: [Bound<'_>; N]) -> Result<(), Error> {
        self.begin()?;
        let descriptors = stages.iter().flat_map(|stage| &stage.bindings).map(|(_, it)| it.form().1).sum();
        let pool = self.take_descriptors(N as u32, descriptors);
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&pipeline.set_layouts);
        let (device, commands) = (&self.device.raw, self.commands);
        // SAFETY: the pool and the layouts are this device's.
        let sets = unsafe { device.allocate_descriptor_sets(&info) }.call("vkAllocateDescriptorSets")?;
        let mut writes = Vec::new();
        for (stage, set) in stages.iter().zip(&sets) {
            writes.extend(stage.bindings.iter().map(|(binding, descriptors)| {
                let write = vk::WriteDescriptorSet::default().dst_set(*set).dst_binding(*binding);
                match descriptors {
                    Descriptors::Buffers(ranges) => write.descriptor_type(descriptors.form().0).buffer_info(ranges),
                    Descriptors::Images(ty, images) => write.descriptor_type(*ty).image_info(images),
                }
            }));
        }
        // SAFETY: the sets have the pipeline's own layouts, and all that they name is kept until the command has run.
        unsafe {
            device.update_descriptor_sets(&writes, &[]);
            device.cmd_bind_pipeline(commands, pipeline.point, pipeline.raw);
            device.cmd_bind_descriptor_sets(commands, pipeline.point, pipeline.layout, 0, &sets, &[]);
            for (stage, range) in stages.iter().zip(&pipeline.push) {
                let mut words = stage.draw_words.iter().copied().chain(std::iter::repeat(0));
                let words: Vec<_> = words.by_ref().take(range.size as usize / 4).collect();
                device.cmd_push_constants(
                    commands,
                    pipeline.layout,
                    range.stage_flags,
                    range.offset,
                    bytemuck::cast_slice(&words),
                );
            }
        }
        self.kept.push(pipeline.clone());
        self.kept.extend(stages.into_iter().flat_map(|stage| stage.kept));
        Ok(())
    }

    fn begin_rendering(&mut self, attachments: Attachments) {
        let attachment = |view: &vk::ImageView| {
            vk::RenderingAttachmentInfo::default()
                .image_view(*view)
                .image_layout(vk::ImageLayout::GENERAL)
                .load_op(vk::AttachmentLoadOp::LOAD)
                .store_op(vk::AttachmentStoreOp::STORE)
        };
        let colors: Vec<_> = attachments.colors.iter().map(attachment).collect();
        let (depth, area) = (attachments.depth.as_ref().map(attachment), vk::Rect2D::from(attachments.size));
        let mut info = vk::RenderingInfo::default().render_area(area).layer_count(1).color_attachments(&colors);
        if let Some(depth) = &depth {
            info = info.depth_attachment(depth);
        }
        let (width, height) = (area.extent.width as f32, area.extent.height as f32);
        let viewport = vk::Viewport { width, height, max_depth: 1.0, ..Default::default() };
        // SAFETY: the command buffer is recording, outside a rendering, and the views cover the area.
        unsafe {
            self.device.raw.cmd_begin_rendering(self.commands, &info);
            self.device.raw.cmd_set_viewport(self.commands, 0, &[viewport]);
            self.device.raw.cmd_set_scissor(self.commands, 0, &[area]);
        }
        self.rendering = Some(attachments);
    }

    pub(super) fn end_rendering(&mut self) {
        if self.rendering.take().is_some() {
            // SAFETY: the command buffer is recording, within a rendering.
            unsafe { self.device.raw.cmd_end_rendering(self.commands) };
            self.barrier(&[]);
        }
    }
}
