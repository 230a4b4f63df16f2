//! The device's images, as copies of guest memory that are brought up to date only when somebody needs them.
//!
//! An image that has been written is newer than guest memory, and every other image that overlaps it is then stale. So
//! many draws to one target, and a later one that samples it, copy nothing.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;

use super::batch::{Batch, Direction};
use super::buffer::{Buffer, Placement};
use super::device::Device;
use super::image::Image;
use super::surface::{Rows, Surface};
use super::{Error, format};

/// Past either, all images are written back and dropped.
const MAX_IMAGES: usize = 2048;
const MAX_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Guest memory is newer.
    Stale,
    Fresh,
    /// Guest memory is older.
    Written,
}

struct Cached {
    image: Arc<Image>,
    /// Its guest memory, and where that starts in the guest's buffer.
    range: Range<u64>,
    offset: u64,
    state: State,
}

pub struct Images {
    device: Arc<Device>,
    guest: Arc<Buffer>,
    cached: Vec<Cached>,
    positions: HashMap<Surface, usize>,
    bytes: u64,
}

/// An image of [`Images`], until the next [`trim`](Images::trim).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ImageId(usize);

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Images {
    pub fn new(device: &Arc<Device>, guest: &Arc<Buffer>) -> Self {
        Self { device: device.clone(), guest: guest.clone(), cached: Vec::new(), positions: HashMap::new(), bytes: 0 }
    }

    /// The image of a surface whose range starts at `offset` in the guest's buffer, with what guest memory holds now.
    pub fn acquire(
        &mut self,
        batch: &mut Batch,
        surface: Surface,
        offset: u64,
    ) -> Result<(ImageId, &Arc<Image>), Error> {
        let position = match self.positions.get(&surface) {
            Some(position) => *position,
            None => {
                let (range, image) = (surface.range(), Arc::new(Image::new(&self.device, surface.clone())?));
                batch.initialise(&image)?;
                self.bytes += range.end - range.start;
                self.cached.push(Cached { image, range, offset, state: State::Stale });
                *self.positions.entry(surface).or_insert(self.cached.len() - 1)
            }
        };
        if self.cached[position].state == State::Stale {
            self.write_back(batch, &self.cached[position].range.clone(), &[])?;
            self.copy(batch, position, Direction::ToImage)?;
        }
        Ok((ImageId(position), &self.cached[position].image))
    }

    /// Brings guest memory in a range up to date with every image but those that are `spared`.
    pub fn write_back(&mut self, batch: &mut Batch, range: &Range<u64>, spared: &[ImageId]) -> Result<(), Error> {
        for position in 0..self.cached.len() {
            let cached = &self.cached[position];
            if cached.state == State::Written && overlap(&cached.range, range) && !spared.contains(&ImageId(position)) {
                self.copy(batch, position, Direction::ToBuffer)?;
            }
        }
        Ok(())
    }

    /// Prepares for all of a range to be overwritten.
    pub fn give_way(&mut self, batch: &mut Batch, range: &Range<u64>) -> Result<(), Error> {
        let is_covered = |it: &&mut Cached| range.start <= it.range.start && it.range.end <= range.end;
        self.cached.iter_mut().filter(is_covered).for_each(|cached| cached.state = State::Stale);
        self.write_back(batch, range, &[])?;
        self.outdate(range);
        Ok(())
    }

    /// Notes that guest memory has changed. It must have been written back before.
    pub fn outdate(&mut self, range: &Range<u64>) {
        let is_outdated = |it: &&mut Cached| it.state == State::Fresh && overlap(&it.range, range);
        self.cached.iter_mut().filter(is_outdated).for_each(|cached| cached.state = State::Stale);
    }

    /// Notes that a command has written to an image.
    pub fn note_written(&mut self, ImageId(position): ImageId) {
        self.outdate(&self.cached[position].range.clone());
        self.cached[position].state = State::Written;
    }

    /// Keeps the images within their limits.
    pub fn trim(&mut self, batch: &mut Batch) -> Result<(), Error> {
        if self.cached.len() > MAX_IMAGES || self.bytes > MAX_BYTES {
            self.write_back(batch, &(0..u64::MAX), &[])?;
            batch.submit()?;
            *self = Self::new(&self.device, &self.guest);
        }
        Ok(())
    }

    fn copy(&mut self, batch: &mut Batch, position: usize, direction: Direction) -> Result<(), Error> {
        let Cached { image, range, offset, state } = &mut self.cached[position];
        *state = State::Fresh;
        let (surface, block_bytes) = (&image.surface, u64::from(image.surface.block.1));
        let in_buffer = |rows: &Rows| *offset + (rows.address - range.start);
        if surface.all_rows().all(|rows| in_buffer(&rows) % block_bytes == 0 && rows.pitch % block_bytes == 0) {
            let regions: Vec<_> =
                surface.all_rows().map(|rows| region(surface, &rows, in_buffer(&rows), rows.pitch)).collect();
            return batch.copy_image(image, &self.guest, &regions, direction);
        }

        // Vulkan copies only rows that start at whole texels, so these go through a buffer without padding.
        let (mut regions, mut lines, mut end) = (Vec::new(), Vec::new(), 0);
        for rows in surface.all_rows() {
            regions.push(region(surface, &rows, end, rows.bytes));
            for row in 0..rows.count {
                let guest = in_buffer(&rows) + row * rows.pitch;
                let (src_offset, dst_offset) =
                    if direction == Direction::ToImage { (guest, end) } else { (end, guest) };
                lines.push(vk::BufferCopy { src_offset, dst_offset, size: rows.bytes });
                end += rows.bytes;
            }
        }
        let packed = Arc::new(Buffer::new(&self.device, end, Placement::Device)?);
        if direction == Direction::ToImage {
            batch.copy(&self.guest, &packed, &lines)?;
            batch.copy_image(image, &packed, &regions, direction)
        } else {
            batch.copy_image(image, &packed, &regions, direction)?;
            batch.copy(&packed, &self.guest, &lines)
        }
    }
}

fn region(surface: &Surface, rows: &Rows, offset: u64, pitch: u64) -> vk::BufferImageCopy {
    let (z, layer) = if surface.kind == vk::ImageType::TYPE_3D { (rows.slice, 0) } else { (0, rows.slice) };
    let ((side, block_bytes), [width, height]) = (surface.block, rows.size);
    let aspect_mask = format::aspect(surface.format);
    vk::BufferImageCopy {
        buffer_offset: offset,
        buffer_row_length: (pitch / u64::from(block_bytes)) as u32 * side,
        buffer_image_height: 0,
        image_subresource: vk::ImageSubresourceLayers {
            aspect_mask,
            mip_level: rows.level,
            base_array_layer: layer,
            layer_count: 1,
        },
        image_offset: vk::Offset3D { x: 0, y: 0, z: z.cast_signed() },
        image_extent: vk::Extent3D { width, height, depth: 1 },
    }
}
