//! Guest memory on the device: one buffer that holds the range table, and then every region.

use std::sync::Arc;

use ash::vk;
use hotshade_plugin_api::compile::{Feature, range_table};

use super::Error;
use super::batch::ALIGNMENT;
use super::buffer::{Buffer, Placement};
use super::device::Device;
use crate::executor::{Memory, Unmapped};
use crate::runtime;

pub struct GuestBuffer {
    pub buffer: Arc<Buffer>,
    /// The range table as it starts out, with no fault. It belongs at offset 0.
    pub table: Vec<u8>,
    /// Where each of the memory's regions lies. An offset agrees with its guest address in the low bits, so what is
    /// aligned for the guest is aligned for the device.
    offsets: Vec<u64>,
    /// What a buffer with no bytes is bound to.
    nothing: vk::DescriptorBufferInfo,
    max_range: u64,
}

impl GuestBuffer {
    pub fn new(device: &Arc<Device>, memory: &Memory) -> Result<Self, Error> {
        const UNIT: u64 = ALIGNMENT as u64;
        let mut table = vec![0; range_table::RANGES + range_table::RANGE_BYTES * memory.regions().len().max(1)];
        let spare = (table.len() as u64).next_multiple_of(UNIT);
        let mut end = spare + UNIT;
        let mut offsets = Vec::new();
        for (address, bytes) in memory.regions() {
            offsets.push(end + address % UNIT);
            end = (end + address % UNIT + bytes.len() as u64).next_multiple_of(UNIT);
        }
        let buffer = Arc::new(Buffer::new(device, end, Placement::Device)?);

        table[range_table::COUNT..][..4].copy_from_slice(&(offsets.len() as u32).to_le_bytes());
        let rows = table[range_table::RANGES..].chunks_mut(range_table::RANGE_BYTES);
        for (row, ((address, bytes), offset)) in rows.zip(memory.regions().zip(&offsets)) {
            let fields = [address, address + bytes.len() as u64, buffer.address + offset];
            row.copy_from_slice(fields.map(u64::to_le_bytes).as_flattened());
        }

        let target = &device.adapter.info.target;
        let nothing = if target.has(Feature::ROBUST_BUFFERS) {
            vk::DescriptorBufferInfo { buffer: vk::Buffer::null(), offset: 0, range: vk::WHOLE_SIZE }
        } else {
            vk::DescriptorBufferInfo { buffer: buffer.raw, offset: spare, range: UNIT }
        };
        let max_range = device.adapter.limits.max_storage_buffer_range.into();
        Ok(Self { buffer, table, offsets, nothing, max_range })
    }

    /// Where guest bytes lie in the buffer.
    pub fn offset(&self, memory: &Memory, address: u64, size: u64) -> Result<u64, Unmapped> {
        memory.locate(address, size).map(|(region, span)| self.offsets[region] + span.start as u64)
    }

    pub fn table_range(&self) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo { buffer: self.buffer.raw, offset: 0, range: self.table.len() as u64 }
    }

    /// The range to bind for a guest buffer: as much of it as lies in guest memory.
    pub fn bind(&self, memory: &Memory, buffer: &runtime::Buffer) -> Result<vk::DescriptorBufferInfo, Error> {
        let (base, lead) = (buffer.descriptor.base(), buffer.descriptor.base() - buffer.address);
        let held = memory.tail(base).map_or(0, |bytes| bytes.len() as u64);
        let size = buffer.size.map_or(held, |size| size.saturating_sub(lead).min(held));
        let Some(offset) = self.offset(memory, base, size).ok().filter(|_| size > 0) else { return Ok(self.nothing) };
        let range = (lead + size).next_multiple_of(4);
        if range > self.max_range {
            let limit = self.max_range;
            return Err(Error::Limit(format!(
                "the buffer at {base:#x} has {size} bytes, and the device binds {limit}"
            )));
        }
        Ok(vk::DescriptorBufferInfo { buffer: self.buffer.raw, offset: offset - lead, range })
    }
}
