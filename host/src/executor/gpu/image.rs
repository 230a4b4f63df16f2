//! A Vulkan image with its own memory, and the views of it that have been asked for. Its layout is always `GENERAL`.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags as Can, ImageUsageFlags as Usage};
use parking_lot::Mutex;

use super::buffer::{Placement, allocate};
use super::device::Device;
use super::surface::{Surface, View};
use super::{Call, Error, format};

pub struct Image {
    device: Arc<Device>,
    pub raw: vk::Image,
    pub surface: Surface,
    memory: vk::DeviceMemory,
    views: Mutex<HashMap<View, vk::ImageView>>,
}

impl Image {
    /// An image for every use that its format allows, so that a target can be read as a texture without a copy.
    pub fn new(device: &Arc<Device>, surface: Surface) -> Result<Self, Error> {
        let Surface { format, kind, size: [width, height, slices], .. } = surface;
        let levels = surface.levels.len() as u32;
        let (depth, layers) = if kind == vk::ImageType::TYPE_3D { (slices, 1) } else { (1, slices) };
        let (mut usage, mut flags) = (Usage::TRANSFER_SRC | Usage::TRANSFER_DST, vk::ImageCreateFlags::empty());
        let is_flat = kind == vk::ImageType::TYPE_2D;
        let may_be_target = is_flat && levels == 1 && layers == 1 && !surface.is_storage;
        for (is_wanted, can, used) in [
            (surface.is_storage, Can::empty(), Usage::STORAGE),
            (!surface.is_storage, Can::SAMPLED_IMAGE, Usage::SAMPLED),
            (may_be_target, Can::COLOR_ATTACHMENT, Usage::COLOR_ATTACHMENT),
            (may_be_target, Can::DEPTH_STENCIL_ATTACHMENT, Usage::DEPTH_STENCIL_ATTACHMENT),
        ] {
            usage |= if is_wanted && device.format_features(format).contains(can) { used } else { Usage::empty() };
        }
        if surface.is_storage {
            flags |= vk::ImageCreateFlags::MUTABLE_FORMAT;
        } else if is_flat && width == height && layers >= 6 {
            flags |= vk::ImageCreateFlags::CUBE_COMPATIBLE;
        }

        let tiling = vk::ImageTiling::OPTIMAL;
        // SAFETY: the adapter is the instance's.
        let most = unsafe {
            device.instance.raw.get_physical_device_image_format_properties(
                device.adapter.raw,
                format,
                kind,
                tiling,
                usage,
                flags,
            )
        };
        let fits = |most: vk::ImageFormatProperties| {
            let vk::Extent3D { width: x, height: y, depth: z } = most.max_extent;
            width <= x && height <= y && depth <= z && layers <= most.max_array_layers && levels <= most.max_mip_levels
        };
        if !most.is_ok_and(fits) {
            return Err(Error::Unsupported(format!(
                "the device has no image of {width} by {height} by {slices} in {format:?}"
            )));
        }
        let info = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(kind)
            .format(format)
            .extent(vk::Extent3D { width, height, depth })
            .mip_levels(levels)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .tiling(tiling)
            .usage(usage);
        // SAFETY: the device has said that it can make this image. `image` frees what it holds if a later call fails.
        unsafe {
            let raw = device.raw.create_image(&info, None).call("vkCreateImage")?;
            let mut image =
                Self { device: device.clone(), raw, surface, memory: Default::default(), views: Mutex::default() };
            image.memory = allocate(device, device.raw.get_image_memory_requirements(raw), Placement::Device)?;
            device.raw.bind_image_memory(raw, image.memory, 0).call("vkBindImageMemory")?;
            Ok(image)
        }
    }

    /// A view that lasts as long as the image. It must have come with the image's surface.
    pub fn view(&self, view: View) -> Result<vk::ImageView, Error> {
        let mut views = self.views.lock();
        if let Some(known) = views.get(&view) {
            return Ok(*known);
        }
        let [r, g, b, a] = view.mapping;
        let part = self.everything().base_mip_level(view.first_level).level_count(view.levels).layer_count(view.layers);
        let mut least = vk::ImageViewMinLodCreateInfoEXT::default().min_lod(view.least_level as f32 / 256.0);
        let mut info = vk::ImageViewCreateInfo::default()
            .image(self.raw)
            .view_type(view.kind)
            .format(view.format)
            .components(vk::ComponentMapping { r, g, b, a })
            .subresource_range(part);
        if view.least_level > 0 {
            if self.device.adapter.features.view_least_level.min_lod == vk::FALSE {
                return Err(Error::Unsupported("it has a least level, which needs VK_EXT_image_view_min_lod".into()));
            }
            info = info.push_next(&mut least);
        }
        // SAFETY: a surface's views lie within it, and have its format or, for a storage image, one of that size.
        let raw = unsafe { self.device.raw.create_image_view(&info, None) }.call("vkCreateImageView")?;
        Ok(*views.entry(view).or_insert(raw))
    }

    /// All its levels and layers.
    pub fn everything(&self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(format::aspect(self.surface.format))
            .level_count(vk::REMAINING_MIP_LEVELS)
            .layer_count(vk::REMAINING_ARRAY_LAYERS)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the handles are ours or null, and `release` runs this only when no work is on the device.
        self.device.release(|device| unsafe {
            self.views.get_mut().values().for_each(|view| device.destroy_image_view(*view, None));
            device.destroy_image(self.raw, None);
            device.free_memory(self.memory, None);
        });
    }
}
