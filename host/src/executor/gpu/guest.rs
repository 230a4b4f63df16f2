//! Guest memory on the device: one buffer that holds the range table, and then every region.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use hotshade_plugin_api::compile::{Feature, RangeCheck, range_table};

use super::Error;
use super::batch::ALIGNMENT;
use super::buffer::{Buffer, Placement};
use super::device::Device;
use crate::job::{Memory, Unmapped};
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

/// The guest memory that a buffer stands for. Where only the index is checked, that is its records.
pub fn extent(buffer: &runtime::Buffer) -> Range<u64> {
    let (descriptor, shape) = (buffer.descriptor, buffer.descriptor.shape(false));
    let records = u64::from(descriptor.records()) * u64::from(shape.stride());
    let size = match (buffer.size, descriptor.size()) {
        (Some(0), _) => 0,
        // Less the rounding, which may pass the end of a region.
        (Some(bound), own) => {
            let flat = records.max(descriptor.records().into());
            (buffer.address + bound - descriptor.base()).min(own.unwrap_or(0).max(flat))
        }
        (None, _) if shape.range_check() == RangeCheck::NotEmpty => u64::MAX,
        (None, own) => own.unwrap_or(records).max(1),
    };
    descriptor.base()..descriptor.base().saturating_add(size)
}

/// Whether a shader could leave guest memory through one of its bound buffers, or to fetch the descriptor of one.
pub fn may_leave(memory: &Memory, resolved: &runtime::Resolved) -> bool {
    resolved.buffers().iter().map(extent).any(|range| match range.end - range.start {
        0 => !resolved.failed_reads().is_empty(),
        size => memory.get(range.start, size).is_err(),
    })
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
