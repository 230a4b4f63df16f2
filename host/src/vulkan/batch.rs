//! Commands that go to the device in one submission, with the staging memory and descriptor sets that they use.
//!
//! A barrier follows every command, so each sees all that came before it. Submitting waits for the work to end, so
//! the device is idle at all other times.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::buffer::{Buffer, Placement};
use super::device::Device;
use super::pipeline::{PUSH_BYTES, Pipeline};
use super::{Call, Error};

/// The most that one upload or download may move.
pub const STAGING_BYTES: usize = 4 << 20;
/// No device asks for more of a storage buffer's offset.
pub const ALIGNMENT: usize = 256;
const MAX_SETS: u32 = 256;
const MAX_DESCRIPTORS: u32 = 4096;

/// The buffer ranges of one binding in set 0.
pub type Bound = (u32, Vec<vk::DescriptorBufferInfo>);

pub struct Batch {
    device: Arc<Device>,
    timeout: Duration,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    descriptors: vk::DescriptorPool,
    fence: vk::Fence,
    staging: Buffer,
    is_recording: bool,
    used: Used,
    /// The buffers and pipelines that recorded commands name.
    kept: Vec<Arc<dyn Send + Sync>>,
}

#[derive(Default)]
struct Used {
    bytes: usize,
    sets: u32,
    descriptors: u32,
}

impl Batch {
    pub fn new(device: &Arc<Device>, timeout: Duration) -> Result<Self, Error> {
        let staging = Buffer::new(device, STAGING_BYTES as u64, Placement::Shared)?;
        let (pool, commands, descriptors, fence, is_recording, used, kept) = Default::default();
        let mut batch = Self {
            device: device.clone(),
            timeout,
            pool,
            commands,
            descriptors,
            fence,
            staging,
            is_recording,
            used,
            kept,
        };
        let sizes =
            [vk::DescriptorPoolSize { ty: vk::DescriptorType::STORAGE_BUFFER, descriptor_count: MAX_DESCRIPTORS }];
        // SAFETY: each call gets structures that outlive it. `batch` frees what it holds if a later call fails.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(device.adapter.queue_family);
            batch.pool = device.raw.create_command_pool(&info, None).call("vkCreateCommandPool")?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(batch.pool).command_buffer_count(1);
            batch.commands = device.raw.allocate_command_buffers(&info).call("vkAllocateCommandBuffers")?[0];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(MAX_SETS).pool_sizes(&sizes);
            batch.descriptors = device.raw.create_descriptor_pool(&info, None).call("vkCreateDescriptorPool")?;
            batch.fence = device.raw.create_fence(&vk::FenceCreateInfo::default(), None).call("vkCreateFence")?;
        }
        Ok(batch)
    }

    /// Whether so many more staged bytes and descriptors fit, with one more dispatch.
    pub fn has_room(&self, bytes: usize, descriptors: u32) -> bool {
        self.used.bytes + bytes <= STAGING_BYTES
            && self.used.sets < MAX_SETS
            && self.used.descriptors + descriptors <= MAX_DESCRIPTORS
    }

    /// Copies bytes to where the device can read them until the next submission has ended. There must be room.
    pub fn stage(&mut self, bytes: &[u8]) -> Result<vk::DescriptorBufferInfo, Error> {
        let offset = self.reserve(bytes.len());
        self.staged(offset, bytes.len())?.copy_from_slice(bytes);
        Ok(vk::DescriptorBufferInfo { buffer: self.staging.raw, offset: offset as u64, range: bytes.len() as u64 })
    }

    /// Bytes of the staging memory, such as those of a [`download`](Self::download) that has just been submitted.
    pub fn staged(&mut self, offset: usize, length: usize) -> Result<&mut [u8], Error> {
        self.check_idle()?;
        // SAFETY: the device is idle, and only `submit`, which needs `self`, can change that.
        Ok(unsafe { &mut self.staging.bytes()[offset..offset + length] })
    }

    /// Fills a whole buffer with zeros.
    pub fn clear(&mut self, buffer: &Arc<Buffer>) -> Result<(), Error> {
        self.kept.push(buffer.clone());
        // SAFETY: the buffer is kept until the command has run.
        self.record(|device, commands| unsafe { device.cmd_fill_buffer(commands, buffer.raw, 0, vk::WHOLE_SIZE, 0) })
    }

    /// Copies bytes, at least one, into a buffer. There must be room.
    pub fn upload(&mut self, bytes: &[u8], buffer: &Arc<Buffer>, offset: u64) -> Result<(), Error> {
        assert!(offset + bytes.len() as u64 <= buffer.size, "an upload must lie within its buffer");
        let from = self.stage(bytes)?;
        let copy = [vk::BufferCopy { src_offset: from.offset, dst_offset: offset, size: from.range }];
        self.kept.push(buffer.clone());
        // SAFETY: both ranges lie within their buffers, which are kept until the command has run.
        self.record(|device, commands| unsafe { device.cmd_copy_buffer(commands, from.buffer, buffer.raw, &copy) })
    }

    /// Copies bytes, at least one, out of a buffer, and says where they will be staged. There must be room.
    pub fn download(&mut self, buffer: &Arc<Buffer>, offset: u64, length: usize) -> Result<usize, Error> {
        assert!(offset + length as u64 <= buffer.size, "a download must lie within its buffer");
        let (staging, staged) = (self.staging.raw, self.reserve(length));
        let copy = [vk::BufferCopy { src_offset: offset, dst_offset: staged as u64, size: length as u64 }];
        self.kept.push(buffer.clone());
        // SAFETY: both ranges lie within their buffers, which are kept until the command has run.
        self.record(|device, commands| unsafe { device.cmd_copy_buffer(commands, buffer.raw, staging, &copy) })?;
        Ok(staged)
    }

    /// Runs a pipeline on ranges of `buffers` and of the staging memory. There must be room for the descriptors.
    pub fn dispatch(
        &mut self,
        pipeline: &Arc<Pipeline>,
        bound: &[Bound],
        buffers: impl Iterator<Item = Arc<Buffer>>,
        push: &[u8],
        groups: [u32; 3],
    ) -> Result<(), Error> {
        self.check_idle()?;
        self.used.sets += 1;
        self.used.descriptors += bound.iter().map(|(_, ranges)| ranges.len() as u32).sum::<u32>();
        self.kept.push(pipeline.clone());
        self.kept.extend(buffers.map(|buffer| buffer as Arc<dyn Send + Sync>));
        let layouts = [pipeline.set_layout];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(self.descriptors).set_layouts(&layouts);
        // SAFETY: the pool and the layout are this device's.
        let sets = unsafe { self.device.raw.allocate_descriptor_sets(&info) }.call("vkAllocateDescriptorSets")?;
        let write =
            vk::WriteDescriptorSet::default().dst_set(sets[0]).descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        let writes: Vec<_> =
            bound.iter().map(|(binding, ranges)| write.dst_binding(*binding).buffer_info(ranges)).collect();
        let mut constants = [0; PUSH_BYTES as usize];
        constants.iter_mut().zip(push).for_each(|(constant, byte)| *constant = *byte);
        let (point, [x, y, z]) = (vk::PipelineBindPoint::COMPUTE, groups);
        // SAFETY: the set has the pipeline's own layout, and all that it names is kept until the command has run.
        self.record(|device, commands| unsafe {
            device.update_descriptor_sets(&writes, &[]);
            device.cmd_bind_pipeline(commands, point, pipeline.raw);
            device.cmd_bind_descriptor_sets(commands, point, pipeline.layout, 0, &sets, &[]);
            device.cmd_push_constants(commands, pipeline.layout, vk::ShaderStageFlags::COMPUTE, 0, &constants);
            device.cmd_dispatch(commands, x, y, z);
        })
    }

    /// Runs what was recorded, and waits for it.
    pub fn submit(&mut self) -> Result<(), Error> {
        self.check_idle()?;
        if !std::mem::take(&mut self.is_recording) {
            return Ok(());
        }
        let (device, commands, fences) = (&self.device.raw, [self.commands], [self.fence]);
        let nanoseconds = u64::try_from(self.timeout.as_nanos()).unwrap_or(u64::MAX);
        // SAFETY: the queue is used by this batch alone, and nothing is reset until the fence says that the work ended.
        unsafe {
            device.end_command_buffer(self.commands).call("vkEndCommandBuffer")?;
            self.device.set_working(true);
            let submits = [vk::SubmitInfo::default().command_buffers(&commands)];
            device.queue_submit(self.device.queue, &submits, self.fence).call("vkQueueSubmit")?;
            match device.wait_for_fences(&fences, true, nanoseconds) {
                Err(vk::Result::TIMEOUT) => return Err(Error::Timeout(self.timeout)),
                waited => waited.call("vkWaitForFences")?,
            }
            self.device.set_working(false);
            device.reset_fences(&fences).call("vkResetFences")?;
            device.reset_command_pool(self.pool, Default::default()).call("vkResetCommandPool")?;
            device.reset_descriptor_pool(self.descriptors, Default::default()).call("vkResetDescriptorPool")?;
        }
        self.used = Used::default();
        self.kept.clear();
        Ok(())
    }

    fn check_idle(&self) -> Result<(), Error> {
        if self.device.is_working() { Err(Error::Lost) } else { Ok(()) }
    }

    fn reserve(&mut self, length: usize) -> usize {
        let offset = self.used.bytes;
        assert!(offset + length <= STAGING_BYTES, "the caller makes room");
        self.used.bytes = (offset + length).next_multiple_of(ALIGNMENT);
        offset
    }

    fn record(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<(), Error> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stages};
        self.check_idle()?;
        let device = &self.device.raw;
        if !self.is_recording {
            let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
            // SAFETY: the command buffer is new or has been reset.
            unsafe { device.begin_command_buffer(self.commands, &info) }.call("vkBeginCommandBuffer")?;
            self.is_recording = true;
        }
        command(device, self.commands);
        let (stages, writes) =
            (Stages::COMPUTE_SHADER | Stages::TRANSFER, Access::SHADER_WRITE | Access::TRANSFER_WRITE);
        let reads = Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
        let barrier = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(writes | reads)];
        // SAFETY: the command buffer is recording.
        unsafe {
            device.cmd_pipeline_barrier(
                self.commands,
                stages,
                stages | Stages::HOST,
                Default::default(),
                &barrier,
                &[],
                &[],
            );
        }
        Ok(())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and `release` runs this only when no work is on the device.
        self.device.release(|device| unsafe {
            device.destroy_command_pool(self.pool, None);
            device.destroy_descriptor_pool(self.descriptors, None);
            device.destroy_fence(self.fence, None);
        });
    }
}
