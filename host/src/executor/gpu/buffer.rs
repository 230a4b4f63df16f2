//! A Vulkan buffer with its own memory, of the type that suits its use.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Flags};

use super::device::Device;
use super::{Call, Error};

/// Who reads and writes a buffer, which decides where it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Only the device: its own memory, where it has any.
    Device,
    /// Both: mapped, and cached where possible, as the CPU reads results from it.
    Shared,
}

pub struct Buffer {
    device: Arc<Device>,
    pub raw: vk::Buffer,
    /// The buffer device address.
    pub address: u64,
    pub size: u64,
    memory: vk::DeviceMemory,
    mapped: Option<NonNull<u8>>,
}

// SAFETY: the mapping belongs to this value alone, and Vulkan objects are tied to no thread.
unsafe impl Send for Buffer {}
// SAFETY: the mapping is reached only through `&mut self`.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(device: &Arc<Device>, size: u64, placement: Placement) -> Result<Self, Error> {
        let usage = Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // SAFETY: each call gets handles of this device, and structures that outlive it. `buffer` frees what it holds
        // if a later call fails.
        unsafe {
            let raw = device.raw.create_buffer(&info, None).call("vkCreateBuffer")?;
            let memory = vk::DeviceMemory::null();
            let mut buffer = Self { device: device.clone(), raw, address: 0, size, memory, mapped: None };
            buffer.memory = allocate(device, device.raw.get_buffer_memory_requirements(raw), placement)?;
            device.raw.bind_buffer_memory(raw, buffer.memory, 0).call("vkBindBufferMemory")?;
            buffer.address = device.raw.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(raw));
            if placement == Placement::Shared {
                let mapped = device.raw.map_memory(buffer.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty());
                buffer.mapped = NonNull::new(mapped.call("vkMapMemory")?.cast());
            }
            Ok(buffer)
        }
    }

    /// The bytes of a shared buffer; none for one on the device.
    ///
    /// # Safety
    /// The device must not be running work that uses the buffer.
    pub unsafe fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is coherent and covers `size` bytes; `&mut self` and the caller make it ours alone.
        self.mapped
            .map_or(&mut [], |start| unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), self.size as usize) })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the handles are ours, and `release` runs this only when no work is on the device.
        self.device.release(|device| unsafe {
            device.destroy_buffer(self.raw, None);
            device.free_memory(self.memory, None);
        });
    }
}

/// Memory of the best type that has room. The caller frees it.
pub fn allocate(
    device: &Device,
    needs: vk::MemoryRequirements,
    placement: Placement,
) -> Result<vk::DeviceMemory, Error> {
    let mut allocated = Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
    for index in memory_types(device.adapter.memory.memory_types_as_slice(), needs.memory_type_bits, placement) {
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        // SAFETY: the type is one of the device's, and the structures outlive the call.
        allocated = unsafe { device.raw.allocate_memory(&info.push_next(&mut flags), None) };
        if allocated.is_ok() {
            break;
        }
    }
    allocated.call("vkAllocateMemory")
}

/// The indices of the memory types that will do, best first. A later one serves when a heap is full.
fn memory_types(types: &[vk::MemoryType], allowed: u32, placement: Placement) -> Vec<u32> {
    let (needed, wanted, unwanted) = match placement {
        // Device memory that the CPU can see is scarce on most discrete GPUs.
        Placement::Device => (Flags::empty(), Flags::DEVICE_LOCAL, Flags::HOST_VISIBLE),
        Placement::Shared => (Flags::HOST_VISIBLE | Flags::HOST_COHERENT, Flags::HOST_CACHED, Flags::DEVICE_LOCAL),
    };
    let ordinary = Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    let flags = |index: u32| types[index as usize].property_flags;
    let mut fitting: Vec<u32> = (0..types.len() as u32)
        .filter(|&index| allowed >> index & 1 == 1 && flags(index).contains(needed) && ordinary.contains(flags(index)))
        .collect();
    fitting.sort_by_key(|&index| (!flags(index).contains(wanted), flags(index).contains(unwanted)));
    fitting
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_discrete_gpu_keeps_guest_memory_in_its_own_and_reads_back_through_cached_memory() {
        let shared = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let flags = [
            Flags::empty(),
            Flags::DEVICE_LOCAL | shared,
            Flags::DEVICE_LOCAL,
            shared,
            shared | Flags::HOST_CACHED,
            Flags::DEVICE_LOCAL | Flags::PROTECTED,
        ];
        let types = flags.map(|flags| vk::MemoryType::default().property_flags(flags));
        assert_eq!(memory_types(&types, !0, Placement::Device), [2, 1, 0, 3, 4]);
        assert_eq!(memory_types(&types, !0, Placement::Shared), [4, 3, 1]);
        assert_eq!(memory_types(&types, 0b01011, Placement::Shared), [3, 1]);
    }
}
