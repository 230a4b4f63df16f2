//! Draws a world as a native game would: the source's SPIR-V, Vulkan's own vertex input, and no range checks.
//!
//! It shares no code with the executor that runs the guest's draws, so a fault there cannot hide in both pictures.
#![allow(unsafe_code)]

mod device;
mod pipeline;
mod resources;

use std::time::Duration;

use ash::vk;

use super::pipeline::PUSH_WORDS;
use super::{Draw, Frame, World};
use device::Device;
use pipeline::{Bound, Pipelines};
use resources::Resources;

/// Why the source could not be drawn.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw the GLSL source: {0}")]
pub struct NativeError(String);

type Result<T = ()> = std::result::Result<T, NativeError>;

impl From<vk::Result> for NativeError {
    fn from(result: vk::Result) -> Self {
        Self(format!("Vulkan gave {result:?}"))
    }
}

/// A world on a logical device of its own.
pub struct Native<'w> {
    world: &'w World,
    resources: Resources,
    pipelines: Pipelines,
    /// For each draw that has been met.
    bound: Vec<Option<Bound>>,
    device: Device,
}

impl<'w> Native<'w> {
    /// Copies a world to the device with this name. With `validate`, any word from the validation layer is an error.
    pub fn new(world: &'w World, device: &str, validate: bool, timeout: Duration) -> Result<Self> {
        let mut device = Device::open(device, validate, timeout)?;
        let resources = Resources::new(&mut device, world)?;
        let bound = vec![None; world.draws.len()];
        Ok(Self { world, resources, pipelines: Pipelines::default(), bound, device })
    }

    /// Draws a frame, and gives the time that the device took, if it has a clock.
    pub fn draw(&mut self, frame: &Frame) -> Result<Duration> {
        let Self { world, resources, pipelines, bound, device } = self;
        let mut draws = Vec::new();
        for &index in &frame.draws {
            let draw = &world.draws[index];
            let made = bound[index].map_or_else(|| pipelines.bind(device, world, resources, draw), Ok)?;
            draws.push((draw, *bound[index].insert(made)));
        }
        let (device, resources) = (&*device, &*resources);
        device.submit(|| {
            frame.updates.iter().for_each(|(buffer, bytes)| resources.update(device, world, *buffer, bytes));
            frame.clears.iter().for_each(|image| resources.clear(device, *image));
            for pass in draws.chunk_by(|(a, _), (b, _)| (&a.targets, a.depth) == (&b.targets, b.depth)) {
                record_pass(device, world, resources, pass);
            }
        })
    }

    /// The texels of a target, with unpadded rows.
    pub fn read(&mut self, target: usize) -> Result<Vec<u8>> {
        self.resources.read(&self.device, self.world, target)
    }
}

fn record_pass(device: &Device, world: &World, resources: &Resources, draws: &[(&Draw, Bound)]) {
    let (first, point) = (draws[0].0, vk::PipelineBindPoint::GRAPHICS);
    let attachment = |image: &usize| {
        let view = resources.image(*image).view;
        vk::RenderingAttachmentInfo::default().image_view(view).image_layout(vk::ImageLayout::GENERAL)
    };
    let (colors, depth): (Vec<_>, _) =
        (first.targets.iter().map(attachment).collect(), first.depth.as_ref().map(attachment));
    let [width, height] = world.viewport(first);
    let area = vk::Rect2D::from(vk::Extent2D { width, height });
    let viewport = vk::Viewport { width: width as f32, height: height as f32, max_depth: 1.0, ..Default::default() };
    let mut info = vk::RenderingInfo::default().render_area(area).layer_count(1).color_attachments(&colors);
    if let Some(depth) = &depth {
        info = info.depth_attachment(depth);
    }
    let (raw, commands) = (&device.raw, device.commands);
    // SAFETY: the command buffer is recording, each draw's pipeline and sets were made for it and these targets, and
    // a world's meshes and shaders stay within their buffers.
    unsafe {
        raw.cmd_begin_rendering(commands, &info);
        raw.cmd_set_viewport(commands, 0, &[viewport]);
        raw.cmd_set_scissor(commands, 0, &[area]);
        for (draw, Bound { pipeline, layout, sets }) in draws {
            let mut push: Vec<_> = draw.push.iter().flat_map(|word| word.to_ne_bytes()).collect();
            push.resize(4 * PUSH_WORDS, 0);
            raw.cmd_bind_pipeline(commands, point, *pipeline);
            raw.cmd_bind_descriptor_sets(commands, point, *layout, 0, sets, &[]);
            raw.cmd_push_constants(commands, *layout, pipeline::STAGES, 0, &push);
            if let Some([vertices, indices]) = draw.mesh {
                raw.cmd_bind_vertex_buffers(commands, 0, &[resources.buffer(vertices).raw], &[0]);
                raw.cmd_bind_index_buffer(commands, resources.buffer(indices).raw, 0, vk::IndexType::UINT16);
                raw.cmd_draw_indexed(commands, world.vertices(draw), draw.instances, 0, 0, 0);
            } else {
                raw.cmd_draw(commands, world.vertices(draw), draw.instances, 0, 0);
            }
        }
        raw.cmd_end_rendering(commands);
    }
    device.barrier(&[]);
}
