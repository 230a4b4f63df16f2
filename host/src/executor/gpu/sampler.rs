//! A Vulkan sampler that does what a guest's descriptor says.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk::{self, BorderColor, SamplerAddressMode as Mode};
use hotshade_plugin_api::compile::{SamplerDescriptor, Wrap};

use super::device::Device;
use super::{Call, Error};

/// All that shapes a sampler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SamplerState {
    pub descriptor: SamplerDescriptor,
    pub is_compared: bool,
    pub is_for_integers: bool,
}

pub struct Sampler {
    device: Arc<Device>,
    pub raw: vk::Sampler,
}

impl Sampler {
    pub fn new(device: &Arc<Device>, state: SamplerState) -> Result<Self, Error> {
        let SamplerState { descriptor, is_compared, is_for_integers } = state;
        let (features, limits) = (&device.adapter.features, &device.adapter.limits);
        let unsupported = |what: &str| Error::Unsupported(format!("a sampler {what}"));
        let [u, v, w] = [0, 1, 2].map(|axis| match descriptor.wrap(axis) {
            Wrap::Repeat => Ok(Mode::REPEAT),
            Wrap::Mirror => Ok(Mode::MIRRORED_REPEAT),
            Wrap::Clamp => Ok(Mode::CLAMP_TO_EDGE),
            Wrap::Border => Ok(Mode::CLAMP_TO_BORDER),
            Wrap::MirrorOnce if features.of12.sampler_mirror_clamp_to_edge == vk::TRUE => {
                Ok(Mode::MIRROR_CLAMP_TO_EDGE)
            }
            Wrap::MirrorOnce => Err(unsupported("mirrors once, which needs samplerMirrorClampToEdge")),
            Wrap::MirrorOnceBorder => Err(unsupported("mirrors once up to a border, which Vulkan cannot do")),
        });
        let modes = [u?, v?, w?];
        let [float_border, integer_border] = match descriptor.border() {
            None if modes.contains(&Mode::CLAMP_TO_BORDER) => {
                return Err(unsupported("takes its border from the table of colours, which a job does not have"));
            }
            Some([1.0, ..]) => [BorderColor::FLOAT_OPAQUE_WHITE, BorderColor::INT_OPAQUE_WHITE],
            Some([.., 1.0]) => [BorderColor::FLOAT_OPAQUE_BLACK, BorderColor::INT_OPAQUE_BLACK],
            _ => [BorderColor::FLOAT_TRANSPARENT_BLACK, BorderColor::INT_TRANSPARENT_BLACK],
        };
        let filter =
            |is_linear: bool| if is_linear && !is_for_integers { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        let [magnified, minified] = descriptor.is_linear().map(filter);
        // Vulkan's way to use one level, and still to tell magnifying from minifying.
        let [least, greatest] = descriptor.mixes_levels().map_or([0.0, 0.25], |_| descriptor.level_range());
        let mixes = descriptor.mixes_levels() == Some(true) && !is_for_integers;
        let anisotropy = (descriptor.anisotropy() as f32).min(limits.max_sampler_anisotropy);
        let has_seams = descriptor.has_seams() && features.cube_seams.non_seamless_cube_map == vk::TRUE;
        let mut info = vk::SamplerCreateInfo::default()
            .flags(if has_seams { vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT } else { Default::default() })
            .mag_filter(magnified)
            .min_filter(minified)
            .mipmap_mode(if mixes { vk::SamplerMipmapMode::LINEAR } else { vk::SamplerMipmapMode::NEAREST })
            .address_mode_u(modes[0])
            .address_mode_v(modes[1])
            .address_mode_w(modes[2])
            .mip_lod_bias(descriptor.bias().clamp(-limits.max_sampler_lod_bias, limits.max_sampler_lod_bias))
            .anisotropy_enable(anisotropy > 1.0 && features.core.sampler_anisotropy == vk::TRUE && !is_for_integers)
            .max_anisotropy(anisotropy)
            .compare_enable(is_compared)
            .compare_op(vk::CompareOp::from_raw(descriptor.comparison().cast_signed()))
            .min_lod(least)
            .max_lod(greatest.max(least))
            .border_color(if is_for_integers { integer_border } else { float_border });
        let mode = vk::SamplerReductionMode::from_raw(descriptor.reduction().cast_signed());
        let mut reduction = vk::SamplerReductionModeCreateInfo::default().reduction_mode(mode);
        match descriptor.reduction() {
            0 => {}
            1 | 2 if features.of12.sampler_filter_minmax == vk::TRUE && !is_compared => {
                info = info.push_next(&mut reduction)
            }
            _ => return Err(unsupported("takes the least or the greatest texel in a way that the device cannot")),
        }
        // SAFETY: every field is within the device's limits and features.
        let raw = unsafe { device.raw.create_sampler(&info, None) }.call("vkCreateSampler")?;
        Ok(Self { device: device.clone(), raw })
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and `release` runs this only when no work is on the device.
        self.device.release(|device| unsafe { device.destroy_sampler(self.raw, None) });
    }
}
