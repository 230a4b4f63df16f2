//! Commands that go to the device in one submission, with the staging memory and descriptor sets that they use.
//!
//! A barrier follows every command but a draw, and every run of draws, so each sees all that came before it. Submitting
//! waits for the work to end, so the device is idle at all other times.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::buffer::{Buffer, Placement};
use super::commands::Attachments;
use super::device::Device;
use super::image::Image;
use super::{Call, Error};

/// The most that one upload or download may move.
pub const STAGING_BYTES: usize = 4 << 20;
/// No device asks for more of a storage buffer's offset.
pub const ALIGNMENT: usize = 256;
const MAX_SETS: u32 = 512;
const MAX_DESCRIPTORS: u32 = 8192;

/// Something that recorded commands name, and that must outlast them.
pub type Kept = Arc<dyn Send + Sync>;

/// Which way a copy between an image and a buffer goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToImage,
    ToBuffer,
}

pub struct Batch {
    pub(super) device: Arc<Device>,
    timeout: Duration,
    pool: vk::CommandPool,
    pub(super) commands: vk::CommandBuffer,
    descriptors: vk::DescriptorPool,
    fence: vk::Fence,
    /// The start and the end of a submission. Null if the queue has no clock.
    timestamps: vk::QueryPool,
    staging: Buffer,
    is_recording: bool,
    /// The targets of the rendering that is open.
    pub(super) rendering: Option<Attachments>,
    used: Used,
    pub(super) kept: Vec<Kept>,
    /// How long the device has worked on all the submissions so far.
    pub gpu_time: Duration,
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
        let (pool, commands, descriptors, fence, timestamps, is_recording, rendering, used, kept, gpu_time) =
            Default::default();
        let mut batch = Self {
            device: device.clone(),
            timeout,
            pool,
            commands,
            descriptors,
            fence,
            timestamps,
            staging,
            is_recording,
            rendering,
            used,
            kept,
            gpu_time,
        };
        use vk::DescriptorType as Type;
        let sizes = [Type::STORAGE_BUFFER, Type::SAMPLED_IMAGE, Type::STORAGE_IMAGE, Type::SAMPLER]
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: MAX_DESCRIPTORS });
        // SAFETY: each call gets structures that outlive it. `batch` frees what it holds if a later call fails.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(device.adapter.queue_family);
            batch.pool = device.raw.create_command_pool(&info, None).call("vkCreateCommandPool")?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(batch.pool).command_buffer_count(1);
            batch.commands = device.raw.allocate_command_buffers(&info).call("vkAllocateCommandBuffers")?[0];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(MAX_SETS).pool_sizes(&sizes);
            batch.descriptors = device.raw.create_descriptor_pool(&info, None).call("vkCreateDescriptorPool")?;
            batch.fence = device.raw.create_fence(&vk::FenceCreateInfo::default(), None).call("vkCreateFence")?;
            if device.adapter.timestamp_bits > 0 {
                let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
                batch.timestamps = device.raw.create_query_pool(&info, None).call("vkCreateQueryPool")?;
            }
        }
        Ok(batch)
    }

    /// Whether so many more staged bytes and descriptors fit, with one more dispatch or draw.
    pub fn has_room(&self, bytes: usize, descriptors: u32) -> bool {
        self.used.bytes + bytes <= STAGING_BYTES
            && self.used.sets + 2 <= MAX_SETS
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

    /// Copies ranges, which must lie within both buffers.
    pub fn copy(&mut self, from: &Arc<Buffer>, to: &Arc<Buffer>, ranges: &[vk::BufferCopy]) -> Result<(), Error> {
        self.kept.extend([from.clone() as Kept, to.clone()]);
        // SAFETY: both buffers are kept until the command has run.
        self.record(|device, commands| unsafe { device.cmd_copy_buffer(commands, from.raw, to.raw, ranges) })
    }

    /// Gives a new image its layout.
    pub fn initialise(&mut self, image: &Arc<Image>) -> Result<(), Error> {
        self.end_rendering();
        self.begin()?;
        self.kept.push(image.clone());
        self.barrier(&[vk::ImageMemoryBarrier::default()
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
            .new_layout(vk::ImageLayout::GENERAL)
            .image(image.raw)
            .subresource_range(image.everything())]);
        Ok(())
    }

    /// Copies regions, which must lie within the image and the buffer.
    pub fn copy_image(
        &mut self,
        image: &Arc<Image>,
        buffer: &Arc<Buffer>,
        regions: &[vk::BufferImageCopy],
        direction: Direction,
    ) -> Result<(), Error> {
        self.kept.extend([image.clone() as Kept, buffer.clone()]);
        let layout = vk::ImageLayout::GENERAL;
        // SAFETY: both are kept until the command has run, and the image has been initialised.
        self.record(|device, commands| unsafe {
            match direction {
                Direction::ToImage => device.cmd_copy_buffer_to_image(commands, buffer.raw, image.raw, layout, regions),
                Direction::ToBuffer => {
                    device.cmd_copy_image_to_buffer(commands, image.raw, layout, buffer.raw, regions)
                }
            }
        })
    }

    /// Runs what was recorded, and waits for it.
    pub fn submit(&mut self) -> Result<(), Error> {
        self.check_idle()?;
        self.end_rendering();
        if !std::mem::take(&mut self.is_recording) {
            return Ok(());
        }
        let (device, commands, fences) = (&self.device.raw, [self.commands], [self.fence]);
        let nanoseconds = u64::try_from(self.timeout.as_nanos()).unwrap_or(u64::MAX);
        // SAFETY: the queue is used by this batch alone, and nothing is reset until the fence says that the work ended.
        unsafe {
            if self.has_clock() {
                device.cmd_write_timestamp(self.commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE, self.timestamps, 1);
            }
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
        self.gpu_time += self.last_time()?;
        self.used = Used::default();
        self.kept.clear();
        Ok(())
    }

    /// The pool to take so many sets and descriptors from. There must be room.
    pub(super) fn take_descriptors(&mut self, sets: u32, descriptors: u32) -> vk::DescriptorPool {
        self.used.sets += sets;
        self.used.descriptors += descriptors;
        self.descriptors
    }

    fn has_clock(&self) -> bool {
        self.timestamps != vk::QueryPool::null()
    }

    /// How long the submission took that has just ended.
    fn last_time(&self) -> Result<Duration, Error> {
        let (adapter, mut ticks) = (&self.device.adapter, [0u64; 2]);
        if !self.has_clock() {
            return Ok(Duration::ZERO);
        }
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: the submission wrote both queries.
        unsafe { self.device.raw.get_query_pool_results(self.timestamps, 0, &mut ticks, flags) }
            .call("vkGetQueryPoolResults")?;
        let ticks = ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - adapter.timestamp_bits);
        Ok(Duration::from_nanos((ticks as f64 * f64::from(adapter.limits.timestamp_period)) as u64))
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

    /// Makes sure that the command buffer is recording.
    pub(super) fn begin(&mut self) -> Result<(), Error> {
        self.check_idle()?;
        if self.is_recording {
            return Ok(());
        }
        let device = &self.device.raw;
        let info = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the command buffer is new or has been reset.
        unsafe {
            device.begin_command_buffer(self.commands, &info).call("vkBeginCommandBuffer")?;
            if self.has_clock() {
                device.cmd_reset_query_pool(self.commands, self.timestamps, 0, 2);
                device.cmd_write_timestamp(self.commands, vk::PipelineStageFlags::TOP_OF_PIPE, self.timestamps, 0);
            }
        }
        self.is_recording = true;
        Ok(())
    }

    /// Records a command outside any rendering, and a barrier.
    pub(super) fn record(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<(), Error> {
        self.end_rendering();
        self.begin()?;
        command(&self.device.raw, self.commands);
        self.barrier(&[]);
        Ok(())
    }

    /// Orders all that has been recorded ahead of all that follows, the CPU's reads included.
    pub(super) fn barrier(&self, images: &[vk::ImageMemoryBarrier<'_>]) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stages};
        let accesses = Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ;
        let barrier = [vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE).dst_access_mask(accesses)];
        let (before, after) = (Stages::ALL_COMMANDS, Stages::ALL_COMMANDS | Stages::HOST);
        // SAFETY: the command buffer is recording, outside a rendering.
        unsafe {
            self.device.raw.cmd_pipeline_barrier(
                self.commands,
                before,
                after,
                Default::default(),
                &barrier,
                &[],
                images,
            )
        };
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and `release` runs this only when no work is on the device.
        self.device.release(|device| unsafe {
            device.destroy_command_pool(self.pool, None);
            device.destroy_descriptor_pool(self.descriptors, None);
            device.destroy_fence(self.fence, None);
            device.destroy_query_pool(self.timestamps, None);
        });
    }
}
