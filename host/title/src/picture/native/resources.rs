//! A world's buffers and images in the device's own memory. An image's layout is always `GENERAL`.

use ash::vk::{self, BufferUsageFlags as BufferUsage, ImageUsageFlags as Usage, MemoryPropertyFlags as Memory};

use super::Result;
use super::device::Device;
use crate::picture::{self, Format, Resource, Sampler, Shape, World};

const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub struct Resources {
    made: Vec<Made>,
    /// Room for any one resource or level, which the CPU sees at `mapped`.
    staging: vk::Buffer,
    mapped: *mut u8,
}

enum Made {
    Buffer(Buffer),
    Image(Image),
}

pub struct Buffer {
    pub raw: vk::Buffer,
    /// Null unless it has a format.
    pub view: vk::BufferView,
}

pub struct Image {
    raw: vk::Image,
    everything: vk::ImageSubresourceRange,
    pub view: vk::ImageView,
    pub sampler: vk::Sampler,
}

impl Resources {
    pub fn new(device: &mut Device, world: &World) -> Result<Self> {
        let largest = world.resources.iter().map(Resource::size).max().unwrap_or(1);
        let (staging, memory) = new_buffer(device, largest, Memory::HOST_VISIBLE | Memory::HOST_COHERENT)?;
        // SAFETY: the memory is new, and the CPU can see it.
        let mapped = unsafe { device.raw.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()) }?.cast();
        let mut resources = Self { made: Vec::new(), staging, mapped };
        for resource in &world.resources {
            resources.made.push(match resource {
                Resource::Buffer(bytes) => Made::Buffer(resources.load_buffer(device, bytes, None)?),
                Resource::Texels(format, bytes) => Made::Buffer(resources.load_buffer(device, bytes, Some(*format))?),
                Resource::Image(image) => Made::Image(resources.load_image(device, image)?),
            });
        }
        Ok(resources)
    }

    pub fn buffer(&self, resource: usize) -> &Buffer {
        let Made::Buffer(buffer) = &self.made[resource] else { panic!("resource {resource} is no buffer") };
        buffer
    }

    pub fn image(&self, resource: usize) -> &Image {
        let Made::Image(image) = &self.made[resource] else { panic!("resource {resource} is no image") };
        image
    }

    /// Records a change to all of a small buffer.
    pub fn update(&self, device: &Device, world: &World, buffer: usize, bytes: &[u8]) {
        assert!(
            bytes.len() == world.resources[buffer].size() && bytes.len() <= 1 << 16 && bytes.len().is_multiple_of(4)
        );
        // SAFETY: the command buffer is recording, and the command can take these bytes.
        unsafe { device.raw.cmd_update_buffer(device.commands, self.buffer(buffer).raw, 0, bytes) };
        device.barrier(&[]);
    }

    /// Records the clearing of a depth image.
    pub fn clear(&self, device: &Device, depth: usize) {
        let (image, far) = (self.image(depth), vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 });
        assert_eq!(image.everything.aspect_mask, vk::ImageAspectFlags::DEPTH);
        // SAFETY: the command buffer is recording, and the image holds depth.
        unsafe {
            device.raw.cmd_clear_depth_stencil_image(device.commands, image.raw, LAYOUT, &far, &[image.everything])
        };
        device.barrier(&[]);
    }

    pub fn read(&mut self, device: &Device, world: &World, target: usize) -> Result<Vec<u8>> {
        let (image, regions) = (self.image(target), [region(world.image(target), 0)]);
        // SAFETY: the staging buffer holds any level, and the device has finished with it when it is read.
        unsafe {
            device.submit(|| {
                device.raw.cmd_copy_image_to_buffer(device.commands, image.raw, LAYOUT, self.staging, &regions);
                device.barrier(&[]);
            })?;
            Ok(std::slice::from_raw_parts(self.mapped, world.resources[target].size()).to_vec())
        }
    }

    fn load_buffer(&self, device: &mut Device, bytes: &[u8], format: Option<Format>) -> Result<Buffer> {
        let (raw, _) = new_buffer(device, bytes.len(), Memory::DEVICE_LOCAL)?;
        let (all, mut view) = ([vk::BufferCopy::default().size(bytes.len() as u64)], vk::BufferView::null());
        // SAFETY: the staging buffer holds any buffer, the device is idle, and the view is new.
        unsafe {
            self.mapped.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            device.submit(|| {
                device.raw.cmd_copy_buffer(device.commands, self.staging, raw, &all);
                device.barrier(&[]);
            })?;
            if let Some(format) = format {
                let info = vk::BufferViewCreateInfo::default().buffer(raw).format(format.vulkan).range(vk::WHOLE_SIZE);
                view = device.own(device.raw.create_buffer_view(&info, None)?, ash::Device::destroy_buffer_view);
            }
        }
        Ok(Buffer { raw, view })
    }

    fn load_image(&self, device: &mut Device, source: &picture::Image) -> Result<Image> {
        let image = new_image(device, source)?;
        let barrier = vk::ImageMemoryBarrier::default().image(image.raw).subresource_range(image.everything);
        device
            .submit(|| device.barrier(&[barrier.new_layout(LAYOUT).dst_access_mask(vk::AccessFlags::MEMORY_WRITE)]))?;
        for (level, texels) in (0..).zip(&source.levels) {
            let [width, height] = source.level_size(level);
            assert_eq!(texels.len(), (width * height * source.size[2] * source.format.bytes) as usize);
            // SAFETY: the staging buffer holds any level, and the device is idle.
            unsafe {
                self.mapped.copy_from_nonoverlapping(texels.as_ptr(), texels.len());
                device.submit(|| {
                    let regions = [region(source, level)];
                    device.raw.cmd_copy_buffer_to_image(device.commands, self.staging, image.raw, LAYOUT, &regions);
                    device.barrier(&[]);
                })?;
            }
        }
        Ok(image)
    }
}

fn new_buffer(device: &mut Device, size: usize, flags: Memory) -> Result<(vk::Buffer, vk::DeviceMemory)> {
    let bound = BufferUsage::UNIFORM_BUFFER | BufferUsage::STORAGE_BUFFER | BufferUsage::UNIFORM_TEXEL_BUFFER;
    let other =
        BufferUsage::VERTEX_BUFFER | BufferUsage::INDEX_BUFFER | BufferUsage::TRANSFER_SRC | BufferUsage::TRANSFER_DST;
    let info = vk::BufferCreateInfo::default().size(size as u64).usage(bound | other);
    // SAFETY: the buffer is new, and its memory is of a type and a size that it takes.
    unsafe {
        let buffer = device.own(device.raw.create_buffer(&info, None)?, ash::Device::destroy_buffer);
        let memory = device.allocate(device.raw.get_buffer_memory_requirements(buffer), flags)?;
        device.raw.bind_buffer_memory(buffer, memory, 0)?;
        Ok((buffer, memory))
    }
}

/// All of one level, unpadded.
fn region(image: &picture::Image, level: u32) -> vk::BufferImageCopy {
    let [width, height] = image.level_size(level);
    let (depth, layers) = if image.shape == Shape::Volume { (image.size[2], 1) } else { (1, image.size[2]) };
    let aspect = if image.format == Format::DEPTH { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
    let part = vk::ImageSubresourceLayers::default().aspect_mask(aspect).mip_level(level).layer_count(layers);
    vk::BufferImageCopy::default().image_subresource(part).image_extent(vk::Extent3D { width, height, depth })
}

fn new_image(device: &mut Device, source: &picture::Image) -> Result<Image> {
    let vk::BufferImageCopy { image_subresource: first, image_extent, .. } = region(source, 0);
    let (kind, seen, flags) = match source.shape {
        Shape::Flat => (vk::ImageType::TYPE_2D, vk::ImageViewType::TYPE_2D, Default::default()),
        Shape::Cube => (vk::ImageType::TYPE_2D, vk::ImageViewType::CUBE, vk::ImageCreateFlags::CUBE_COMPATIBLE),
        Shape::Volume => (vk::ImageType::TYPE_3D, vk::ImageViewType::TYPE_3D, Default::default()),
    };
    let as_target = match source.format {
        _ if !source.levels.is_empty() => Usage::empty(),
        Format::DEPTH => Usage::DEPTH_STENCIL_ATTACHMENT,
        _ => Usage::COLOR_ATTACHMENT,
    };
    let info = vk::ImageCreateInfo::default()
        .flags(flags)
        .image_type(kind)
        .format(source.format.vulkan)
        .extent(image_extent)
        .mip_levels(source.level_count())
        .array_layers(first.layer_count)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST | as_target);
    let everything = vk::ImageSubresourceRange::default()
        .aspect_mask(first.aspect_mask)
        .level_count(info.mip_levels)
        .layer_count(info.array_layers);
    let view = vk::ImageViewCreateInfo::default().view_type(seen).format(info.format).subresource_range(everything);
    // SAFETY: the objects are new, and the memory is of a type and a size that the image takes.
    unsafe {
        let raw = device.own(device.raw.create_image(&info, None)?, ash::Device::destroy_image);
        let memory = device.allocate(device.raw.get_image_memory_requirements(raw), Memory::DEVICE_LOCAL)?;
        device.raw.bind_image_memory(raw, memory, 0)?;
        let view = device.own(device.raw.create_image_view(&view.image(raw), None)?, ash::Device::destroy_image_view);
        let sampler =
            device.own(device.raw.create_sampler(&sampler(source.sampler), None)?, ash::Device::destroy_sampler);
        Ok(Image { raw, everything, view, sampler })
    }
}

fn sampler(sampler: Sampler) -> vk::SamplerCreateInfo<'static> {
    use vk::SamplerAddressMode as Mode;
    let mode = if sampler == Sampler::Repeat { Mode::REPEAT } else { Mode::CLAMP_TO_EDGE };
    let (filter, between_levels) = match sampler {
        Sampler::Nearest => (vk::Filter::NEAREST, vk::SamplerMipmapMode::NEAREST),
        _ => (vk::Filter::LINEAR, vk::SamplerMipmapMode::LINEAR),
    };
    vk::SamplerCreateInfo::default()
        .mag_filter(filter)
        .min_filter(filter)
        .mipmap_mode(between_levels)
        .address_mode_u(mode)
        .address_mode_v(mode)
        .address_mode_w(mode)
        .compare_enable(sampler == Sampler::Shadow)
        .compare_op(vk::CompareOp::LESS_OR_EQUAL)
        .max_lod(vk::LOD_CLAMP_NONE)
}
