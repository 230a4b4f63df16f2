//! An instance and a device, which own all that is made on them, and one command buffer.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ash::ext::debug_utils;
use ash::vk;

use super::{NativeError, Result};

/// The signature of every `vkDestroy` function.
pub type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>);
/// The first thing that the validation layer said.
type Complaint = Mutex<Option<String>>;

/// Runs its steps from the last to the first when it is dropped.
#[derive(Default)]
struct Undo(Vec<Box<dyn FnOnce()>>);

pub struct Device {
    pub raw: Arc<ash::Device>,
    pub commands: vk::CommandBuffer,
    queue: vk::Queue,
    fence: vk::Fence,
    /// The start and the end of a submission, and the nanoseconds of a tick.
    clock: Option<(vk::QueryPool, f32)>,
    memory: vk::PhysicalDeviceMemoryProperties,
    timeout: Duration,
    /// Set from a submission until it is seen to end.
    is_working: Cell<bool>,
    complaint: Arc<Complaint>,
    undo: Undo,
}

impl Device {
    pub fn open(name: &str, validate: bool, timeout: Duration) -> Result<Self> {
        let (mut undo, complaint) = (Undo::default(), Arc::default());
        let instance = open_instance(validate, &complaint, &mut undo)?;
        // SAFETY: each call gets live handles and structures that outlive it. Vulkan 1.3 has dynamic rendering. The
        // steps that destroy run after those of all that is made later.
        unsafe {
            let adapters = instance.enumerate_physical_devices()?.into_iter();
            let (adapter, properties) = adapters
                .map(|it| (it, instance.get_physical_device_properties(it)))
                .filter(|(_, it)| it.api_version >= vk::API_VERSION_1_3)
                .find(|(_, it)| it.device_name_as_c_str().is_ok_and(|own| own.to_string_lossy() == name))
                .ok_or_else(|| NativeError(format!("no device with Vulkan 1.3 is called {name}")))?;
            let (family, about) = (0..)
                .zip(instance.get_physical_device_queue_family_properties(adapter))
                .find(|(_, it)| it.queue_flags.contains(vk::QueueFlags::GRAPHICS))
                .ok_or_else(|| NativeError(format!("{name} has no graphics queue")))?;
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let mut features = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
            let raw = Arc::new(instance.create_device(adapter, &info, None)?);
            let (queue, memory) =
                (raw.get_device_queue(family, 0), instance.get_physical_device_memory_properties(adapter));
            let (commands, fence, clock, is_working) = Default::default();
            let mut device =
                Self { raw: raw.clone(), commands, queue, fence, clock, memory, timeout, is_working, complaint, undo };
            device.own((), |raw, (), callbacks| raw.destroy_device(callbacks));

            let flags = vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER;
            let info = vk::CommandPoolCreateInfo::default().flags(flags).queue_family_index(family);
            let pool = device.own(raw.create_command_pool(&info, None)?, ash::Device::destroy_command_pool);
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            device.commands = raw.allocate_command_buffers(&info)?[0];
            device.fence = device.own(raw.create_fence(&Default::default(), None)?, ash::Device::destroy_fence);
            if about.timestamp_valid_bits > 0 {
                let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
                let pool = device.own(raw.create_query_pool(&info, None)?, ash::Device::destroy_query_pool);
                device.clock = Some((pool, properties.limits.timestamp_period));
            }
            Ok(device)
        }
    }

    /// Keeps an object until the device goes.
    ///
    /// # Safety
    /// It is this device's, and nothing else destroys it.
    pub unsafe fn own<T: Copy + 'static>(&mut self, handle: T, destroy: Destroy<T>) -> T {
        let raw = self.raw.clone();
        // SAFETY: the caller's promise. The steps run only when the device is idle.
        self.undo.0.push(Box::new(move || unsafe { destroy(&raw, handle, None) }));
        handle
    }

    /// Memory of the first type that has these properties.
    pub fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> Result<vk::DeviceMemory> {
        let (index, _) = (0..)
            .zip(self.memory.memory_types_as_slice())
            .find(|(index, kind)| needs.memory_type_bits >> index & 1 == 1 && kind.property_flags.contains(flags))
            .ok_or_else(|| NativeError(format!("the device has no {flags:?} memory")))?;
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        // SAFETY: the type is one of the device's, and the memory is new.
        Ok(unsafe { self.own(self.raw.allocate_memory(&info, None)?, ash::Device::free_memory) })
    }

    /// Runs what `record` puts into the command buffer, waits for it, and gives the time that it took.
    pub fn submit(&self, record: impl FnOnce()) -> Result<Duration> {
        if self.is_working.get() {
            return Err(NativeError("earlier work did not finish".into()));
        }
        let (raw, commands, mut ticks) = (&self.raw, self.commands, [0u64; 2]);
        // SAFETY: the device is idle, so the command buffer, the fence and the queries are free.
        unsafe {
            raw.begin_command_buffer(commands, &Default::default())?;
            if let Some((pool, _)) = self.clock {
                raw.cmd_reset_query_pool(commands, pool, 0, 2);
                raw.cmd_write_timestamp(commands, vk::PipelineStageFlags::TOP_OF_PIPE, pool, 0);
            }
            record();
            if let Some((pool, _)) = self.clock {
                raw.cmd_write_timestamp(commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE, pool, 1);
            }
            raw.end_command_buffer(commands)?;
            self.is_working.set(true);
            raw.queue_submit(self.queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], self.fence)?;
            raw.wait_for_fences(&[self.fence], true, self.timeout.as_nanos().try_into().unwrap_or(u64::MAX))?;
            self.is_working.set(false);
            raw.reset_fences(&[self.fence])?;
            if let Some((pool, _)) = self.clock {
                raw.get_query_pool_results(
                    pool,
                    0,
                    &mut ticks,
                    vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
                )?;
            }
        }
        if let Some(text) = self.complaint.lock().unwrap_or_else(PoisonError::into_inner).take() {
            return Err(NativeError(format!("the validation layer says: {text}")));
        }
        let tick = self.clock.map_or(0.0, |(_, tick)| f64::from(tick));
        Ok(Duration::from_nanos((ticks[1].saturating_sub(ticks[0]) as f64 * tick) as u64))
    }

    /// Orders all that has been recorded ahead of all that follows, the CPU's reads included.
    pub fn barrier(&self, images: &[vk::ImageMemoryBarrier<'_>]) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stages};
        let seen = Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ;
        let all = [vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE).dst_access_mask(seen)];
        let (before, after) = (Stages::ALL_COMMANDS, Stages::ALL_COMMANDS | Stages::HOST);
        // SAFETY: only what `submit` runs calls this, outside a rendering.
        unsafe { self.raw.cmd_pipeline_barrier(self.commands, before, after, Default::default(), &all, &[], images) };
    }
}

fn open_instance(validate: bool, complaint: &Arc<Complaint>, undo: &mut Undo) -> Result<ash::Instance> {
    use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
    let (layers, extensions) = ([c"VK_LAYER_KHRONOS_validation".as_ptr()], [debug_utils::NAME.as_ptr()]);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application);
    if validate {
        info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions);
    }
    let listener = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
        .pfn_user_callback(Some(on_message))
        .user_data(Arc::as_ptr(complaint).cast_mut().cast());
    // SAFETY: any Vulkan program trusts the loader. The steps keep the library and the complaint for as long as the
    // instance, and destroy it last.
    unsafe {
        let entry = ash::Entry::load().map_err(|cause| NativeError(cause.to_string()))?;
        let instance = entry.create_instance(&info, None)?;
        let (last, kept) = (instance.clone(), (entry.clone(), complaint.clone()));
        undo.0.push(Box::new(move || {
            last.destroy_instance(None);
            drop(kept);
        }));
        if validate {
            let debug = debug_utils::Instance::new(&entry, &instance);
            let messenger = debug.create_debug_utils_messenger(&listener, None)?;
            undo.0.push(Box::new(move || debug.destroy_debug_utils_messenger(messenger, None)));
        }
        Ok(instance)
    }
}

unsafe extern "system" fn on_message(
    _severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    complaint: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that we registered.
    let (text, complaint) = unsafe { ((*data).message_as_c_str(), &*complaint.cast::<Complaint>()) };
    let text = text.unwrap_or_default().to_string_lossy().into_owned();
    complaint.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(text);
    vk::FALSE
}

impl Drop for Device {
    /// Work that never finished may still use anything, and waiting could hang, so all of it then leaks.
    fn drop(&mut self) {
        if self.is_working.get() {
            std::mem::forget(std::mem::take(&mut self.undo));
        }
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        self.0.drain(..).rev().for_each(|step| step());
    }
}
