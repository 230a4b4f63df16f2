//! The [`Executor`] on a Vulkan device. It does with a resolved shader what an emulator would.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk;
use hotshade_plugin_api::compile::{Binding, BindingRole, ModuleProperty, Target, range_table};

use super::batch::{Batch, STAGING_BYTES};
use super::buffer::{Buffer, Placement};
use super::device::Device;
use super::guest::GuestBuffer;
use super::pipeline::Pipeline;
use super::{Error, Settings};
use crate::executor::{self, Executor, Memory};
use crate::runtime::{Draw, Layout, Module, Resolved, Runtime, Shader};

/// Past this many, the pipelines are dropped and made again as they are needed.
const MAX_PIPELINES: usize = 4096;
/// Memory is uploaded in pieces, and those that hold only zeros are left out.
const PIECE_BYTES: usize = 256 << 10;
const MAX_WORKSPACE_BYTES: u64 = 1 << 30;

/// Runs dispatches on a Vulkan device, many to a submission.
pub struct DeviceExecutor {
    batch: Batch,
    device: Arc<Device>,
    memory: Memory,
    guest: GuestBuffer,
    workspace: Option<Arc<Buffer>>,
    /// By the hash of their module, so a swap that leaves a module as it was costs the driver nothing.
    pipelines: HashMap<[u8; 32], Arc<Pipeline>>,
    driver_builds: u64,
    layout: Layout,
    resolved: Resolved,
    has_warned: bool,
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
        let (workspace, pipelines, driver_builds, layout, resolved, has_warned) = Default::default();
        Ok(Self { batch, device, memory, guest, workspace, pipelines, driver_builds, layout, resolved, has_warned })
    }

    fn record(&mut self, resolved: &Resolved, module: &Module<'_>, groups: [u32; 3]) -> Result<(), Error> {
        let limit = self.device.adapter.limits.max_compute_work_group_count;
        if groups.iter().zip(limit).any(|(&count, limit)| count > limit) {
            return Err(Error::Limit(format!("{groups:?} workgroups are more than the device's {limit:?}")));
        }
        let pipeline = self.pipeline(module)?;
        let words: Vec<u8> = resolved.draw_words().iter().flat_map(|word| word.to_le_bytes()).collect();
        if !self.batch.has_room(words.len(), module.bindings().map(|binding| binding.count).sum()) {
            self.batch.submit()?;
        }
        let mut bound = Vec::new();
        for Binding { role, set, binding, count } in module.bindings() {
            let ranges = match role {
                BindingRole::BUFFERS => self.guest_buffers(resolved, count)?,
                BindingRole::DRAW_WORDS if !words.is_empty() => vec![self.batch.stage(&words)?],
                BindingRole::RANGE_TABLE => vec![self.guest.table_range()],
                BindingRole::WORKSPACE => vec![self.workspace(module, groups)?],
                _ => Vec::new(),
            };
            if set != 0 || count == 0 || ranges.len() != count as usize {
                return Err(Error::Limit(format!(
                    "the module wants {count} of {role} in set {set}, which its draw lacks"
                )));
            }
            bound.push((binding, ranges));
        }
        let buffers = self.workspace.iter().chain([&self.guest.buffer]).cloned();
        self.batch.dispatch(&pipeline, &bound, buffers, &words, groups)
    }

    fn pipeline(&mut self, module: &Module<'_>) -> Result<Arc<Pipeline>, Error> {
        if let Some(pipeline) = self.pipelines.get(&module.hash()) {
            return Ok(pipeline.clone());
        }
        if self.pipelines.len() == MAX_PIPELINES {
            self.pipelines.clear();
        }
        let pipeline = Arc::new(Pipeline::new(&self.device, module)?);
        self.driver_builds += 1;
        self.pipelines.insert(module.hash(), pipeline.clone());
        Ok(pipeline)
    }

    fn guest_buffers(&mut self, resolved: &Resolved, count: u32) -> Result<Vec<vk::DescriptorBufferInfo>, Error> {
        let mut ranges = Vec::new();
        for buffer in resolved.buffers().iter().take(count as usize) {
            let descriptor = buffer.descriptor;
            let size = descriptor.size().unwrap_or(1);
            // The device drops accesses past a bound range without a word, so this is the only report of them.
            if size > 0
                && !self.has_warned
                && let Err(outside) = self.memory.get(descriptor.base(), size)
            {
                log::warn!("a buffer's {outside}; accesses outside it are dropped");
                self.has_warned = true;
            }
            ranges.push(self.guest.bind(&self.memory, buffer)?);
        }
        Ok(ranges)
    }

    fn workspace(&mut self, module: &Module<'_>, groups: [u32; 3]) -> Result<vk::DescriptorBufferInfo, Error> {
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
        Ok(vk::DescriptorBufferInfo { buffer: self.workspace.insert(buffer).raw, offset: 0, range: size })
    }

    /// Submits, and copies what was downloaded into the CPU's view.
    fn collect(&mut self, downloads: &mut Vec<(u64, usize, usize)>) -> Result<(), executor::Error> {
        self.batch.submit()?;
        for (address, staged, length) in downloads.drain(..) {
            self.memory.write(address, self.batch.staged(staged, length)?)?;
        }
        Ok(())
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
        &self.memory
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), executor::Error> {
        let offset = self.guest.offset(&self.memory, address, bytes.len() as u64)?;
        self.memory.write(address, bytes)?;
        Ok(upload(&mut self.batch, &self.guest, offset, bytes)?)
    }

    fn dispatch(
        &mut self,
        runtime: &Runtime,
        shader: &Shader,
        user_data: &[u32],
        groups: [u32; 3],
    ) -> Result<(), executor::Error> {
        let mut resolved = std::mem::take(&mut self.resolved);
        runtime.resolve(shader, &Draw { user_data, layout: &self.layout }, &mut &self.memory, &mut resolved)?;
        if let Some(failed) = resolved.failed_reads().first().filter(|_| !self.has_warned) {
            log::warn!("the shader may read {:#x}, which is not in guest memory and gives zero", failed.start);
            self.has_warned = true;
        }
        if !groups.contains(&0) {
            resolved.modules().try_for_each(|module| self.record(&resolved, &module, groups))?;
        }
        resolved.release();
        self.resolved = resolved;
        Ok(())
    }

    fn finish(&mut self, read: &[Range<u64>]) -> Result<Option<u64>, executor::Error> {
        let mut downloads = Vec::new();
        for range in read {
            let start = self.guest.offset(&self.memory, range.start, range.end.saturating_sub(range.start))?;
            for address in range.clone().step_by(STAGING_BYTES) {
                let length = (range.end - address).min(STAGING_BYTES as u64) as usize;
                if !self.batch.has_room(length, 0) {
                    self.collect(&mut downloads)?;
                }
                let staged = self.batch.download(&self.guest.buffer, start + (address - range.start), length)?;
                downloads.push((address, staged, length));
            }
        }
        if !self.batch.has_room(range_table::RANGES, 0) {
            self.collect(&mut downloads)?;
        }
        let staged = self.batch.download(&self.guest.buffer, 0, range_table::RANGES)?;
        self.collect(&mut downloads)?;
        let header = self.batch.staged(staged, range_table::RANGES)?;
        if header[range_table::FAULTED..][..4] == [0; 4] {
            return Ok(None);
        }
        let address = header[range_table::FAULT_ADDRESS..].first_chunk().copied().map(u64::from_le_bytes);
        upload(&mut self.batch, &self.guest, 0, &self.guest.table[..range_table::RANGES])?;
        Ok(address)
    }

    fn driver_builds(&self) -> u64 {
        self.driver_builds
    }

    fn validation_messages(&self) -> u64 {
        self.device.instance.messages().load(Ordering::Relaxed)
    }
}
