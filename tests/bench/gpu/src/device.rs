//! A Vulkan device with one block of memory for a workload's buffers. The process ends soon, so nothing is freed.

use std::ops::Range;

use ash::vk;
use hotshade::internal::executor::gpu::DeviceInfo;
use hotshade_plugin_api::compile::Feature;

use crate::Result;

const BLOCK_BYTES: u64 = 72 << 20;
/// The most that a device may ask of a binding's offset.
const ALIGNMENT: u64 = 256;

pub struct Device {
    pub raw: ash::Device,
    /// What shaders work on.
    pub memory: vk::Buffer,
    /// What `memory` is reset to.
    initial: vk::Buffer,
    staging: vk::Buffer,
    mapped: *mut u8,
    queue: vk::Queue,
    commands: vk::CommandBuffer,
    timestamps: vk::QueryPool,
    tick_ns: f64,
    /// The subgroup sizes that it offers, or-ed together.
    pub subgroup_sizes: u32,
    /// Keeps the library loaded.
    _entry: ash::Entry,
}

impl Device {
    /// Opens the device, with or without the range checks that its target declares.
    pub fn open(info: &DeviceInfo, checks_ranges: bool) -> Result<Self> {
        let has = |feature| info.target.has(feature);
        let features = vk::PhysicalDeviceFeatures::default()
            .robust_buffer_access(checks_ranges)
            .shader_int64(has(Feature::INT64))
            .shader_float64(has(Feature::FLOAT64));
        let mut subgroups =
            vk::PhysicalDeviceVulkan13Features::default().subgroup_size_control(true).compute_full_subgroups(true);
        let mut robustness = vk::PhysicalDeviceRobustness2FeaturesEXT::default().robust_buffer_access2(true);
        let extensions = [ash::ext::robustness2::NAME.as_ptr()];
        let mut device_info = vk::DeviceCreateInfo::default().enabled_features(&features);
        if has(Feature::SUBGROUP_SIZES) {
            device_info = device_info.push_next(&mut subgroups);
        }
        if checks_ranges && has(Feature::ROBUST_BUFFERS) {
            device_info = device_info.enabled_extension_names(&extensions).push_next(&mut robustness);
        }

        // SAFETY: each call gets live handles, features that the device has, and structures that outlive it.
        unsafe {
            let entry = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let mut all = instance
                .enumerate_physical_devices()?
                .into_iter()
                .map(|it| (it, instance.get_physical_device_properties(it)));
            let (physical, properties) = all
                .find(|(_, it)| it.device_name_as_c_str().is_ok_and(|name| name.to_string_lossy() == info.name))
                .ok_or("the device has gone")?;
            let families = instance.get_physical_device_queue_family_properties(physical);
            let family = families
                .iter()
                .position(|it| it.queue_flags.contains(vk::QueueFlags::COMPUTE) && it.timestamp_valid_bits != 0)
                .ok_or("the device has no compute queue with timestamps")? as u32;
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let raw = instance.create_device(physical, &device_info.queue_create_infos(&queues), None)?;

            use vk::MemoryPropertyFlags as Flags;
            let types = instance.get_physical_device_memory_properties(physical);
            let block = |flags| new_block(&raw, types.memory_types_as_slice(), flags);
            let (memory, initial) = (block(Flags::DEVICE_LOCAL)?.0, block(Flags::DEVICE_LOCAL)?.0);
            let (staging, shared) = block(Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED)?;
            let pool = vk::CommandPoolCreateInfo::default()
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
                .queue_family_index(family);
            let pool = raw.create_command_pool(&pool, None)?;
            let one = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let queries = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
            Ok(Self {
                memory,
                initial,
                staging,
                mapped: raw.map_memory(shared, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?.cast(),
                queue: raw.get_device_queue(family, 0),
                commands: raw.allocate_command_buffers(&one)?[0],
                timestamps: raw.create_query_pool(&queries, None)?,
                tick_ns: properties.limits.timestamp_period.into(),
                subgroup_sizes: info.target.get(Feature::SUBGROUP_SIZES) as u32,
                raw,
                _entry: entry,
            })
        }
    }

    /// Makes these the contents that each timed run starts from, and says where in the memory each lies.
    pub fn load(&self, buffers: &[Vec<u32>]) -> Result<Vec<Range<u64>>> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for words in buffers {
            let bytes: &[u8] = bytemuck::cast_slice(words);
            let start = ranges.last().map_or(0, |last| last.end.next_multiple_of(ALIGNMENT));
            ranges.push(start..start + bytes.len() as u64);
            assert!(start + bytes.len() as u64 <= BLOCK_BYTES, "the buffers do not fit");
            // SAFETY: that lies within the mapping, and the device is idle.
            unsafe { self.mapped.add(start as usize).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        self.submit(|commands| self.copy(commands, self.staging, self.initial))?;
        Ok(ranges)
    }

    pub fn read(&self, range: Range<u64>) -> Result<Vec<u32>> {
        assert!(range.end <= BLOCK_BYTES && range.start.is_multiple_of(ALIGNMENT));
        self.submit(|commands| self.copy(commands, self.memory, self.staging))?;
        let words = (range.end - range.start) as usize / 4;
        // SAFETY: the range is aligned and lies within the mapping, and the device is idle.
        Ok(unsafe { std::slice::from_raw_parts(self.mapped.add(range.start as usize).cast(), words) }.to_vec())
    }

    /// Resets the memory, and gives the microseconds that the device takes for what `record` records.
    pub fn time(&self, record: impl FnOnce(vk::CommandBuffer)) -> Result<f64> {
        let (mut ticks, done) = ([0u64; 2], vk::PipelineStageFlags::BOTTOM_OF_PIPE);
        // SAFETY: the command buffer is recording, and the pool has two queries, which have ended when they are read.
        unsafe {
            self.submit(|commands| {
                self.raw.cmd_reset_query_pool(commands, self.timestamps, 0, 2);
                self.copy(commands, self.initial, self.memory);
                self.raw.cmd_write_timestamp(commands, done, self.timestamps, 0);
                record(commands);
                self.raw.cmd_write_timestamp(commands, done, self.timestamps, 1);
                self.barrier(commands);
            })?;
            self.raw.get_query_pool_results(self.timestamps, 0, &mut ticks, vk::QueryResultFlags::TYPE_64)?;
        }
        Ok(ticks[1].wrapping_sub(ticks[0]) as f64 * self.tick_ns / 1e3)
    }

    fn copy(&self, commands: vk::CommandBuffer, from: vk::Buffer, to: vk::Buffer) {
        // SAFETY: the command buffer is recording, and both buffers have this size.
        unsafe { self.raw.cmd_copy_buffer(commands, from, to, &[vk::BufferCopy::default().size(BLOCK_BYTES)]) };
        self.barrier(commands);
    }

    fn barrier(&self, commands: vk::CommandBuffer) {
        let (all, write) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::MEMORY_WRITE);
        let seen =
            vk::MemoryBarrier::default().src_access_mask(write).dst_access_mask(write | vk::AccessFlags::MEMORY_READ);
        let later = all | vk::PipelineStageFlags::HOST;
        // SAFETY: the command buffer is recording.
        unsafe { self.raw.cmd_pipeline_barrier(commands, all, later, vk::DependencyFlags::empty(), &[seen], &[], &[]) };
    }

    /// Runs what `record` records, and waits for it.
    fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) -> Result {
        // SAFETY: the device is idle between calls, so the command buffer is free.
        unsafe {
            self.raw.begin_command_buffer(self.commands, &vk::CommandBufferBeginInfo::default())?;
            record(self.commands);
            self.raw.end_command_buffer(self.commands)?;
            let commands = [self.commands];
            self.raw.queue_submit(
                self.queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                vk::Fence::null(),
            )?;
            Ok(self.raw.queue_wait_idle(self.queue)?)
        }
    }
}

fn new_block(
    device: &ash::Device,
    types: &[vk::MemoryType],
    flags: vk::MemoryPropertyFlags,
) -> Result<(vk::Buffer, vk::DeviceMemory)> {
    use vk::BufferUsageFlags as Usage;
    let usage = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
    // SAFETY: the handles are this device's, and the memory is of a type and size that the buffer takes.
    unsafe {
        let buffer = device.create_buffer(&vk::BufferCreateInfo::default().size(BLOCK_BYTES).usage(usage), None)?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let fits = |index: &u32| {
            needs.memory_type_bits >> index & 1 != 0 && types[*index as usize].property_flags.contains(flags)
        };
        let index = (0..types.len() as u32).find(fits).ok_or_else(|| format!("the device has no {flags:?} memory"))?;
        let memory = device.allocate_memory(
            &vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index),
            None,
        )?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        Ok((buffer, memory))
    }
}
