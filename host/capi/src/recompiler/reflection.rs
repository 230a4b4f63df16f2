//! What a result holds: its modules, and exactly what to bind for them.

use std::ops::Range;

use ash::vk::{DescriptorType, ImageViewType, ShaderStageFlags};
use hotshade::runtime::{Image, Resolved, Usage};
use hotshade_plugin_api::compile::{Binding, ImageShape, ModuleProperty};
use hotshade_plugin_api::ir::{Dimension, Stage};

use super::layout::hotshade_binding;
use super::resolve::{Found, hotshade_resolved};
use crate::boundary::call;
use crate::boundary::pointers::{Out, Versioned};
use crate::boundary::status::*;

/// A result's lists as C reads them. They are made when they are first asked for, and keep their memory.
#[derive(Default)]
pub struct Lists {
    are_current: bool,
    /// The reads, and then those that failed.
    ranges: Vec<hotshade_range>,
    /// Of each module in turn.
    bindings: Vec<hotshade_binding>,
}

impl Lists {
    pub fn outdate(&mut self) {
        self.are_current = false;
    }

    fn update(&mut self, resolved: &Resolved) {
        if std::mem::replace(&mut self.are_current, true) {
            return;
        }
        let range = |&Range { start, end }| hotshade_range { start, end };
        self.ranges.clear();
        self.ranges.extend(resolved.reads().iter().chain(resolved.failed_reads()).map(range));
        let binding =
            |Binding { role, set, binding, count }| hotshade_binding { role: role.0, set, binding, count, reserved: 0 };
        self.bindings.clear();
        self.bindings.extend(resolved.modules().flat_map(|module| module.bindings()).map(binding));
    }
}

/// Guest addresses.
#[repr(C)]
pub struct hotshade_range {
    /// The first.
    pub start: u64,
    /// The one past the last.
    pub end: u64,
}

/// The shader loads from it.
pub const HOTSHADE_USAGE_READ: u32 = 1;
/// The shader stores to it.
pub const HOTSHADE_USAGE_WRITTEN: u32 = 2;
/// The shader runs atomics on it, which count as reading and writing too.
pub const HOTSHADE_USAGE_ATOMIC: u32 = 4;

/// It was found in a table, which may have been read past its end. If you cannot make it, bind a stand-in.
pub const HOTSHADE_RESOURCE_FROM_TABLE: u32 = 1;
/// Texels are compared with a reference: the image needs a depth format, and the sampler has comparison enabled.
pub const HOTSHADE_RESOURCE_COMPARED: u32 = 2;
/// All that is read through the sampler holds integers, so it has no filter and an integer border colour.
pub const HOTSHADE_RESOURCE_FOR_INTEGERS: u32 = 4;

/// A buffer's `bytes` when the guest sets no limit: bind as far as its memory goes.
pub const HOTSHADE_UNBOUNDED: u64 = 0xFFFF_FFFF_FFFF_FFFF;

/// A result as a whole.
#[repr(C)]
pub struct hotshade_resolved_info {
    /// The size of this struct.
    pub size: usize,
    /// Push as many as fit into the layout's range. `HOTSHADE_BINDING_DRAW_WORDS` takes them all.
    pub draw_words: *const u32,
    /// How many there are.
    pub draw_word_count: usize,
    /// The guest memory that was read. The result is stale once any of it changes.
    pub reads: *const hotshade_range,
    /// How many there are.
    pub read_count: usize,
    /// The reads that your callback refused. The shader may never take the path that needs them.
    pub failed_reads: *const hotshade_range,
    /// How many there are.
    pub failed_read_count: usize,
    /// One for each stage.
    pub module_count: u32,
    /// The buffers to bind.
    pub buffer_count: u32,
    /// The images to bind.
    pub image_count: u32,
    /// The samplers to bind.
    pub sampler_count: u32,
    /// Images and samplers that read as zeros though they are not null: their format is unknown, or they are too many.
    pub unbound_count: u32,
    /// What the shader does through the range table: any of `HOTSHADE_USAGE_*`.
    pub pointer_usage: u32,
    /// For each colour attachment, the `VkColorComponentFlags` that the shader writes. Mask the others.
    pub color_masks: [u8; 8],
}

/// SPIR-V for one stage, with the entry point `main`.
#[repr(C)]
pub struct hotshade_module {
    /// The size of this struct.
    pub size: usize,
    /// The code.
    pub words: *const u32,
    /// How many words it has.
    pub word_count: usize,
    /// Of all that is here. Key your pipelines by it, and a swap costs driver time only for modules that it changed.
    pub hash: [u64; 4],
    /// The bindings that it uses.
    pub bindings: *const hotshade_binding,
    /// How many there are.
    pub binding_count: usize,
    /// The bytes of `HOTSHADE_BINDING_WORKSPACE` that each workgroup uses.
    pub workspace_bytes: u64,
    /// A `VkShaderStageFlagBits`.
    pub stage: u32,
    /// Unless it is zero, the pipeline needs this subgroup size and full subgroups. Our store sees to that.
    pub subgroup_size: u32,
}

/// An element of `HOTSHADE_BINDING_BUFFERS`.
#[repr(C)]
pub struct hotshade_buffer {
    /// The size of this struct.
    pub size: usize,
    /// The guest address to bind from, which has the target's `buffer-alignment`.
    pub address: u64,
    /// How much to bind, or `HOTSHADE_UNBOUNDED`. For zero, bind a null descriptor if the target has
    /// `robustBufferAccess2`, and otherwise any buffer.
    pub bytes: u64,
    /// The guest's descriptor.
    pub descriptor: [u32; 4],
    /// Any of `HOTSHADE_USAGE_*`.
    pub usage: u32,
    /// Zero.
    pub reserved: u32,
}

/// A guest image to bind. Tiling is yours to undo. A sampled view has the descriptor's format, levels and slices, and
/// its selectors as the component mapping. A storage view has `storage_format`, one level and no mapping.
#[repr(C)]
pub struct hotshade_image {
    /// The size of this struct.
    pub size: usize,
    /// The guest's descriptor.
    pub descriptor: [u32; 8],
    /// Its binding, in the set of `HOTSHADE_BINDING_IMAGES`.
    pub binding: u32,
    /// The element of that binding which takes its first view.
    pub element: u32,
    /// How many views it has: one for each level from the descriptor's first on, if the shader picks one to store to.
    pub view_count: u32,
    /// A `VkImageViewType`.
    pub view_type: u32,
    /// A `VkDescriptorType`: a sampled or a storage image.
    pub descriptor_type: u32,
    /// For a storage image, the gfx10 number of its views' format, with UNORM in place of sRGB. Otherwise zero.
    pub storage_format: u32,
    /// Any of `HOTSHADE_USAGE_*`.
    pub usage: u32,
    /// Any of `HOTSHADE_RESOURCE_*`.
    pub flags: u32,
}

/// An element of `HOTSHADE_BINDING_SAMPLERS`. Its coordinates are always normalised, since the module sees to the rest.
#[repr(C)]
pub struct hotshade_sampler {
    /// The size of this struct.
    pub size: usize,
    /// The guest's descriptor.
    pub descriptor: [u32; 4],
    /// Any of `HOTSHADE_RESOURCE_*`.
    pub flags: u32,
    /// Zero.
    pub reserved: u32,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_resolved_info {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_module {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_buffer {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_image {}
// SAFETY: as above.
unsafe impl Versioned for hotshade_sampler {}

fn flag(is_set: bool, flag: u32) -> u32 {
    if is_set { flag } else { 0 }
}

fn usage(Usage { read, written, atomic, .. }: Usage) -> u32 {
    flag(read, HOTSHADE_USAGE_READ) | flag(written, HOTSHADE_USAGE_WRITTEN) | flag(atomic, HOTSHADE_USAGE_ATOMIC)
}

fn view_type(Image { shape, .. }: &Image) -> ImageViewType {
    match shape.dimension {
        Dimension::D1 => ImageViewType::TYPE_1D,
        Dimension::D1_ARRAY => ImageViewType::TYPE_1D_ARRAY,
        Dimension::D2 | Dimension::D2_SAMPLES => ImageViewType::TYPE_2D,
        Dimension::D3 => ImageViewType::TYPE_3D,
        Dimension::CUBE if shape.has(ImageShape::CUBES) => ImageViewType::CUBE_ARRAY,
        Dimension::CUBE => ImageViewType::CUBE,
        _ => ImageViewType::TYPE_2D_ARRAY,
    }
}

/// The body of a function that fills one struct. `describe` gives `None` for an index past the end.
///
/// # Safety
/// `out` is null, or writable for as many bytes as it says.
unsafe fn give<T: Versioned>(
    name: &str,
    resolved: hotshade_resolved,
    out: *mut T,
    describe: impl FnOnce(&mut Found) -> Option<T>,
) -> hotshade_status {
    call(name, || {
        // SAFETY: the caller's promise.
        let out = unsafe { Out::sized(out, "the struct to fill") }?;
        let described = resolved.look(|found| Ok(describe(found)))?;
        described.map(|it| out.write(it)).ok_or_else(|| Failure::quiet(HOTSHADE_INVALID, "index is past the end"))
    })
}

/// Says what a result holds.
///
/// Thread: any. What `info` points to is ours, and lives until the result is resolved again, cleared or released.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_resolved_get_info(
    resolved: hotshade_resolved,
    info: *mut hotshade_resolved_info,
) -> hotshade_status {
    let describe = |Found { resolved, lists, .. }: &mut Found| {
        lists.update(resolved);
        let (reads, failed_reads) = lists.ranges.split_at(resolved.reads().len());
        Some(hotshade_resolved_info {
            size: 0,
            draw_words: resolved.draw_words().as_ptr(),
            draw_word_count: resolved.draw_words().len(),
            reads: reads.as_ptr(),
            read_count: reads.len(),
            failed_reads: failed_reads.as_ptr(),
            failed_read_count: failed_reads.len(),
            module_count: resolved.modules().count() as u32,
            buffer_count: resolved.buffers().len() as u32,
            image_count: resolved.images().len() as u32,
            sampler_count: resolved.samplers().len() as u32,
            unbound_count: resolved.unbound(),
            pointer_usage: usage(resolved.pointers()),
            color_masks: std::array::from_fn(|target| resolved.color_mask(target)),
        })
    };
    // SAFETY: the header's rules.
    unsafe { give("hotshade_resolved_get_info", resolved, info, describe) }
}

/// Gives one of a result's modules, in the order of the shader's programs.
///
/// Thread: any. What `out` points to is ours, and lives until the result is resolved again, cleared or released.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_resolved_get_module(
    resolved: hotshade_resolved,
    index: u32,
    out: *mut hotshade_module,
) -> hotshade_status {
    let describe = |Found { resolved, lists, .. }: &mut Found| {
        lists.update(resolved);
        let module = resolved.modules().nth(index as usize)?;
        let earlier: usize = resolved.modules().take(index as usize).map(|it| it.bindings().len()).sum();
        let stage = match module.stage() {
            Stage::COMPUTE => ShaderStageFlags::COMPUTE,
            Stage::VERTEX => ShaderStageFlags::VERTEX,
            Stage::PIXEL => ShaderStageFlags::FRAGMENT,
            _ => ShaderStageFlags::empty(),
        };
        let hash = module.hash();
        Some(hotshade_module {
            size: 0,
            words: module.words().as_ptr(),
            word_count: module.words().len(),
            hash: std::array::from_fn(|part| u64::from_le_bytes(hash.as_chunks().0[part])),
            bindings: lists.bindings[earlier..].as_ptr(),
            binding_count: module.bindings().len(),
            workspace_bytes: module.property(ModuleProperty::WORKSPACE_BYTES),
            stage: stage.as_raw(),
            subgroup_size: module.property(ModuleProperty::SUBGROUP_SIZE) as u32,
        })
    };
    // SAFETY: the header's rules.
    unsafe { give("hotshade_resolved_get_module", resolved, out, describe) }
}

/// Gives one of a result's buffers. `index` is its element.
///
/// Thread: any. `out` is yours.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_resolved_get_buffer(
    resolved: hotshade_resolved,
    index: u32,
    out: *mut hotshade_buffer,
) -> hotshade_status {
    let describe = |found: &mut Found| {
        found.resolved.buffers().get(index as usize).map(|buffer| hotshade_buffer {
            size: 0,
            address: buffer.address,
            bytes: buffer.size.unwrap_or(HOTSHADE_UNBOUNDED),
            descriptor: buffer.descriptor.0,
            usage: usage(buffer.usage),
            reserved: 0,
        })
    };
    // SAFETY: the header's rules.
    unsafe { give("hotshade_resolved_get_buffer", resolved, out, describe) }
}

/// Gives one of a result's images.
///
/// Thread: any. `out` is yours.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_resolved_get_image(
    resolved: hotshade_resolved,
    index: u32,
    out: *mut hotshade_image,
) -> hotshade_status {
    let describe = |found: &mut Found| {
        let image = found.resolved.images().get(index as usize)?;
        let (descriptor_type, storage_format) = match image.shape.has(ImageShape::STORAGE) {
            true => (DescriptorType::STORAGE_IMAGE, image.shape.format.into()),
            false => (DescriptorType::SAMPLED_IMAGE, 0),
        };
        Some(hotshade_image {
            size: 0,
            descriptor: image.descriptor.0,
            binding: found.origin.as_ref()?.placed.first_image_binding.saturating_add(image.binding),
            element: image.element,
            view_count: image.shape.levels.into(),
            view_type: view_type(image).as_raw() as u32,
            descriptor_type: descriptor_type.as_raw() as u32,
            storage_format,
            usage: usage(image.usage),
            flags: flag(image.is_from_table, HOTSHADE_RESOURCE_FROM_TABLE)
                | flag(image.is_compared, HOTSHADE_RESOURCE_COMPARED),
        })
    };
    // SAFETY: the header's rules.
    unsafe { give("hotshade_resolved_get_image", resolved, out, describe) }
}

/// Gives one of a result's samplers. `index` is its element.
///
/// Thread: any. `out` is yours.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_resolved_get_sampler(
    resolved: hotshade_resolved,
    index: u32,
    out: *mut hotshade_sampler,
) -> hotshade_status {
    let describe = |found: &mut Found| {
        found.resolved.samplers().get(index as usize).map(|sampler| hotshade_sampler {
            size: 0,
            descriptor: sampler.descriptor.0,
            flags: flag(sampler.is_from_table, HOTSHADE_RESOURCE_FROM_TABLE)
                | flag(sampler.is_compared, HOTSHADE_RESOURCE_COMPARED)
                | flag(sampler.is_for_integers, HOTSHADE_RESOURCE_FOR_INTEGERS),
            reserved: 0,
        })
    };
    // SAFETY: the header's rules.
    unsafe { give("hotshade_resolved_get_sampler", resolved, out, describe) }
}
