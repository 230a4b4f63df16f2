//! Guest memory as the CPU sees it: disjoint regions of bytes at 64-bit addresses.

use std::ops::Range;

use crate::runtime::GuestMemory;

/// An access to addresses that no region holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{size} bytes at {address:#x} are not all in guest memory")]
pub struct Unmapped {
    /// Where the access starts.
    pub address: u64,
    /// Its length in bytes.
    pub size: u64,
}

/// Guest memory with a fixed set of regions, all readable and writable.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Memory {
    /// Sorted by address, with a gap between any two, so that a valid access lies within one.
    regions: Vec<(u64, Vec<u8>)>,
}

impl Memory {
    /// Memory that holds zeros at these addresses. Ranges that touch or overlap become one region.
    pub fn new(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        let zeros = |range: Range<u64>| (range.start, vec![0; (range.end - range.start) as usize]);
        Self { regions: ranges.into_iter().map(zeros).collect() }
    }

    /// Memory that holds these bytes at these addresses. Where two overlap, the later counts.
    pub fn with_contents(regions: &[(u64, Vec<u8>)]) -> Self {
        let span = |(address, bytes): &(u64, Vec<u8>)| *address..address.saturating_add(bytes.len() as u64);
        let mut memory = Self::new(regions.iter().map(span));
        for (range, (_, bytes)) in regions.iter().map(span).zip(regions) {
            if let Ok(place) = memory.get_mut(range.start, range.end - range.start) {
                place.copy_from_slice(&bytes[..place.len()]);
            }
        }
        memory
    }

    /// Each region's address and bytes, in address order.
    pub fn regions(&self) -> impl ExactSizeIterator<Item = (u64, &[u8])> {
        self.regions.iter().map(|(address, bytes)| (*address, bytes.as_slice()))
    }

    /// The bytes at `address`.
    pub fn get(&self, address: u64, size: u64) -> Result<&[u8], Unmapped> {
        let (region, span) = self.locate(address, size)?;
        Ok(&self.regions[region].1[span])
    }

    /// The bytes at `address`, to change them.
    pub fn get_mut(&mut self, address: u64, size: u64) -> Result<&mut [u8], Unmapped> {
        let (region, span) = self.locate(address, size)?;
        Ok(&mut self.regions[region].1[span])
    }

    /// Copies `bytes` to `address`.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Unmapped> {
        self.get_mut(address, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    /// The bytes from `address` to the end of its region.
    pub fn tail(&self, address: u64) -> Option<&[u8]> {
        let (region, span) = self.locate(address, 1).ok()?;
        Some(&self.regions[region].1[span.start..])
    }

    /// The index of the region that holds a whole access, and the access's place in it.
    pub(crate) fn locate(&self, address: u64, size: u64) -> Result<(usize, Range<usize>), Unmapped> {
        let found = || {
            let region = self.regions.partition_point(|(start, _)| *start <= address).checked_sub(1)?;
            let (start, bytes) = &self.regions[region];
            let offset = address - start;
            let end = offset.checked_add(size).filter(|&end| end <= bytes.len() as u64)?;
            Some((region, offset as usize..end as usize))
        };
        found().ok_or(Unmapped { address, size })
    }
}

impl GuestMemory for &Memory {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        self.get(address, bytes.len() as u64).map(|found| bytes.copy_from_slice(found)).is_ok()
    }
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ranges = self.regions().map(|(address, bytes)| format!("{address:#x}+{:#x}", bytes.len()));
        f.debug_list().entries(ranges).finish()
    }
}
