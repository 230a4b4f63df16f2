//! The [`Executor`] on a Vulkan device. It does with a resolved shader what an emulator would.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ash::vk;
use hotshade_plugin_api::compile::{Feature, Target, range_table};
use hotshade_plugin_api::ir::Stage;

use super::batch::{Batch, STAGING_BYTES};
use super::bind::{Binder, Writes};
use super::commands::{Attachments, Triangles};
use super::device::Device;
use super::format::HostFormat;
use super::guest::{self, GuestBuffer};
use super::pipeline::{GraphicsState, Pipelines, StageCode};
use super::surface::Surface;
use super::{Error, Settings};
use crate::executor::{self, Executor, Layouts, Program, timed};
use crate::job::{DrawCall, Indices, Memory};
use crate::pipeline::Prewarm;
use crate::runtime::{self, Module, Resolved, Runtime, Schedule, Shader};

/// Memory is uploaded in pieces, and those that hold only zeros are left out.
const PIECE_BYTES: usize = 256 << 10;
/// More push constants would only tell the modules of like devices apart.
const MAX_PUSH_BYTES: u32 = 256;

/// Runs dispatches and draws on a Vulkan device, many to a submission.
pub struct DeviceExecutor {
    binder: Binder,
    pipelines: Pipelines,
    device: Arc<Device>,
    layouts: Layouts,
    resolved: [Resolved; 2],
    runtime_time: Duration,
}

impl DeviceExecutor {
    /// Opens a device and copies `memory` to it.
    pub fn new(settings: &Settings, memory: Memory) -> Result<Self, Error> {
        let device = Device::open(settings)?;
        let guest = GuestBuffer::new(&device, &memory)?;
        let mut batch = Batch::new(&device, settings.timeout)?;
        batch.clear(&guest.buffer)?;
        upload(&mut batch, &guest, 0, &guest.table)?;
        for (address, bytes) in memory.regions() {
            let Ok(start) = guest.offset(&memory, address, 0) else { continue };
            for (index, piece) in bytes.chunks(PIECE_BYTES).enumerate() {
                static ZEROS: [u8; PIECE_BYTES] = [0; PIECE_BYTES];
                if *piece != ZEROS[..piece.len()] {
                    upload(&mut batch, &guest, start + (index * PIECE_BYTES) as u64, piece)?;
                }
            }
        }
        let layouts = Layouts::new(device.adapter.limits.max_push_constants_size.min(MAX_PUSH_BYTES));
        let (binder, pipelines) =
            (Binder::new(&device, batch, memory, guest), Pipelines::new(&device, &settings.pipelines));
        Ok(Self { binder, pipelines, device, layouts, resolved: Default::default(), runtime_time: Duration::ZERO })
    }

    /// Resolves the programs of a dispatch or a draw, and records it with `record`.
    ///
    /// A device drops an access past a bound range without a word. So where a buffer reaches outside guest memory, or
    /// its descriptor lies there, the shader is compiled again to go through the range table, which reports it.
    fn run<const N: usize>(
        &mut self,
        runtime: &Runtime,
        programs: [Program<'_>; N],
        call: Option<&DrawCall>,
        record: impl FnOnce(&mut Self, &[Shader; N], &[Resolved]) -> Result<(), Error>,
    ) -> Result<(), executor::Error> {
        let mut resolved = std::mem::take(&mut self.resolved);
        let (memory, time) = (&self.binder.memory, &mut self.runtime_time);
        timed(time, || self.layouts.resolve(runtime, programs, call, memory, &mut resolved))?;
        let leaves: [_; N] = std::array::from_fn(|stage| guest::may_leave(memory, &resolved[stage]));
        let mut shaders = programs.map(|program| program.shader.clone());
        if leaves.contains(&true) {
            for (shader, _) in shaders.iter_mut().zip(leaves).filter(|(_, leaves)| *leaves) {
                *shader = timed(time, || without_bound_buffers(runtime, shader))?;
            }
            let checked: [_; N] = std::array::from_fn(|stage| Program { shader: &shaders[stage], ..programs[stage] });
            if let Err(cause) = timed(time, || self.layouts.resolve(runtime, checked, call, memory, &mut resolved)) {
                timed(time, || self.layouts.resolve(runtime, programs, call, memory, &mut resolved))?;
                self.binder.warn(format_args!("accesses outside guest memory are dropped without a report: {cause}"));
                shaders = programs.map(|program| program.shader.clone());
            }
        }
        self.binder.make_room(&resolved[..N])?;
        record(self, &shaders, &resolved[..N])?;
        resolved.iter_mut().for_each(Resolved::clear);
        self.resolved = resolved;
        Ok(())
    }

    fn record_dispatch(
        &mut self,
        runtime: &Runtime,
        shader: &Shader,
        resolved: &Resolved,
        groups: [u32; 3],
    ) -> Result<(), Error> {
        let limit = self.device.adapter.limits.max_compute_work_group_count;
        if groups.iter().zip(limit).any(|(&count, limit)| count > limit) {
            return Err(Error::Limit(format!("{groups:?} workgroups are more than the device's {limit:?}")));
        }
        let (module, mut writes) = (only_module(resolved, Stage::COMPUTE)?, Writes::default());
        let bound = self.binder.stage((resolved, &module), 0, groups, &mut writes)?;
        let stages = [StageCode { shader, layout: &self.layouts.compute, resolved }];
        let pipeline = timed(&mut self.runtime_time, || self.pipelines.get(runtime, &stages, None))?;
        self.binder.batch.dispatch(&pipeline, bound, groups)?;
        self.binder.note(writes);
        Ok(())
    }

    fn record_draw(
        &mut self,
        runtime: &Runtime,
        shaders: &[Shader; 2],
        resolved: &[Resolved],
        call: &DrawCall,
    ) -> Result<(), Error> {
        let (binder, size) = (&mut self.binder, [call.width, call.height]);
        let (mut state, mut writes, mut kept) = (GraphicsState::default(), Writes::default(), Vec::new());
        let mut colors = Vec::new();
        for (index, target) in call.targets.iter().enumerate() {
            let format = HostFormat::new(target.format.number()).map_or(vk::Format::UNDEFINED, |it| it.raw);
            let surface = Surface::target(target.address, format, target.format.layout().bytes(), size);
            colors.push(binder.target(surface, &mut writes, &mut kept)?);
            state.targets[index] = (format, resolved[1].color_mask(index));
        }
        state.depth = call.depth.map_or(vk::Format::UNDEFINED, |_| vk::Format::D32_SFLOAT);
        let depth =
            call.depth.map(|it| binder.target(Surface::target(it, state.depth, 4, size), &mut writes, &mut kept));
        let size = vk::Extent2D { width: call.width, height: call.height };
        let attachments = Attachments { colors, depth: depth.transpose()?, size };

        let mut indices = None;
        if let Some(range) = call.index_range() {
            let offset = binder.guest.offset(&binder.memory, range.start, range.end - range.start);
            let offset = offset.map_err(|cause| Error::Unsupported(format!("the indices' {cause}")))?;
            let ty = if matches!(call.indices, Some(Indices::U16(_))) {
                vk::IndexType::UINT16
            } else {
                vk::IndexType::UINT32
            };
            indices = Some((binder.guest.buffer.raw, offset, ty));
            binder.reach(range, false, &mut writes)?;
        }

        let [vertex, pixel] = [only_module(&resolved[0], Stage::VERTEX)?, only_module(&resolved[1], Stage::PIXEL)?];
        let mut bound = [
            binder.stage((&resolved[0], &vertex), 0, [1; 3], &mut writes)?,
            binder.stage((&resolved[1], &pixel), 1, [1; 3], &mut writes)?,
        ];
        bound[1].kept.append(&mut kept);
        let stages = [(0, &self.layouts.vertex), (1, &self.layouts.pixel)].map(|(stage, layout)| StageCode {
            shader: &shaders[stage],
            layout,
            resolved: &resolved[stage],
        });
        let pipeline = timed(&mut self.runtime_time, || self.pipelines.get(runtime, &stages, Some(state)))?;
        let has_side_effects = writes.has_side_effects();
        let triangles = Triangles { vertices: call.vertices, instances: call.instances, indices, has_side_effects };
        binder.batch.draw(&pipeline, bound, attachments, &triangles)?;
        binder.note(writes);
        Ok(())
    }

    /// Submits, and copies what was downloaded into the CPU's view.
    fn collect(&mut self, downloads: &mut Vec<(u64, usize, usize)>) -> Result<(), executor::Error> {
        let Binder { batch, memory, .. } = &mut self.binder;
        batch.submit()?;
        for (address, staged, length) in downloads.drain(..) {
            memory.write(address, batch.staged(staged, length)?)?;
        }
        Ok(())
    }
}

fn without_bound_buffers(runtime: &Runtime, shader: &Shader) -> Result<Shader, runtime::Error> {
    let source = shader.source();
    let target = source.target.clone().with(Feature::BOUND_BUFFERS, 0);
    runtime.register_again(shader, &source.registers, &target, Schedule::Deferred)
}

fn only_module(resolved: &Resolved, stage: Stage) -> Result<Module<'_>, Error> {
    let mut modules = resolved.modules();
    match (modules.next(), modules.next()) {
        (Some(module), None) if module.stage() == stage => Ok(module),
        _ => Err(Error::Unsupported(format!("the shader is not a lone {stage} stage"))),
    }
}

fn upload(batch: &mut Batch, guest: &GuestBuffer, offset: u64, bytes: &[u8]) -> Result<(), Error> {
    for (index, piece) in bytes.chunks(STAGING_BYTES).enumerate() {
        if !batch.has_room(piece.len(), 0) {
            batch.submit()?;
        }
        batch.upload(piece, &guest.buffer, offset + (index * STAGING_BYTES) as u64)?;
    }
    Ok(())
}

impl Executor for DeviceExecutor {
    fn name(&self) -> &str {
        &self.device.adapter.info.name
    }

    fn target(&self) -> &Target {
        &self.device.adapter.info.target
    }

    fn memory(&self) -> &Memory {
        &self.binder.memory
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), executor::Error> {
        let Binder { batch, memory, guest, images, .. } = &mut self.binder;
        let offset = guest.offset(memory, address, bytes.len() as u64)?;
        memory.write(address, bytes)?;
        images.give_way(batch, &(address..address + bytes.len() as u64))?;
        Ok(upload(batch, guest, offset, bytes)?)
    }

    fn dispatch(
        &mut self,
        runtime: &Runtime,
        shader: &Shader,
        user_data: &[u32],
        groups: [u32; 3],
    ) -> Result<(), executor::Error> {
        self.run(runtime, [Program { shader, user_data }], None, |this, shaders, resolved| {
            if groups.contains(&0) { Ok(()) } else { this.record_dispatch(runtime, &shaders[0], &resolved[0], groups) }
        })
    }

    fn draw(&mut self, runtime: &Runtime, stages: [Program<'_>; 2], call: &DrawCall) -> Result<(), executor::Error> {
        call.check(&self.binder.memory).map_err(executor::Error::draw)?;
        if let Some(lacks) = self.device.adapter.info.lacks_for_draws {
            return Err(Error::Unsupported(format!("the device cannot draw, as it lacks {lacks}")).into());
        }
        self.run(runtime, stages, Some(call), |this, shaders, resolved| {
            if call.vertices == 0 || call.instances == 0 {
                Ok(())
            } else {
                this.record_draw(runtime, shaders, resolved, call)
            }
        })
    }

    fn finish(&mut self, read: &[Range<u64>]) -> Result<Option<u64>, executor::Error> {
        let mut downloads = Vec::new();
        for range in read {
            let Binder { batch, memory, guest, images, .. } = &mut self.binder;
            let start = guest.offset(memory, range.start, range.end.saturating_sub(range.start))?;
            images.write_back(batch, range, &[])?;
            for address in range.clone().step_by(STAGING_BYTES) {
                let length = (range.end - address).min(STAGING_BYTES as u64) as usize;
                if !self.binder.batch.has_room(length, 0) {
                    self.collect(&mut downloads)?;
                }
                let Binder { batch, guest, .. } = &mut self.binder;
                downloads.push((
                    address,
                    batch.download(&guest.buffer, start + (address - range.start), length)?,
                    length,
                ));
            }
        }
        if !self.binder.batch.has_room(range_table::RANGES, 0) {
            self.collect(&mut downloads)?;
        }
        let staged = self.binder.batch.download(&self.binder.guest.buffer, 0, range_table::RANGES)?;
        self.collect(&mut downloads)?;
        let Binder { batch, guest, fault, .. } = &mut self.binder;
        let (header, of_an_image) = (batch.staged(staged, range_table::RANGES)?, fault.take());
        if header[range_table::FAULTED..][..4] == [0; 4] {
            return Ok(of_an_image);
        }
        let address = header[range_table::FAULT_ADDRESS..].first_chunk().copied().map(u64::from_le_bytes);
        upload(batch, guest, 0, &guest.table[..range_table::RANGES])?;
        Ok(address)
    }

    fn prewarm(&mut self, runtime: &Runtime) -> Result<Option<Prewarm>, executor::Error> {
        Ok(Some(self.pipelines.store(runtime)?.prewarm(Some(&self.device.adapter.info.target))?))
    }

    fn driver_builds(&self) -> u64 {
        self.pipelines.counters().driver_builds
    }

    fn runtime_time(&self) -> Duration {
        self.runtime_time
    }

    fn gpu_time(&self) -> Duration {
        self.binder.batch.gpu_time
    }

    fn validation_messages(&self) -> u64 {
        self.device.instance.messages().load(Ordering::Relaxed)
    }
}
