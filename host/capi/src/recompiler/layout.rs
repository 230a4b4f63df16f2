//! Where the emulator wants our resources in its pipeline layout.

use hotshade::runtime::Layout;
use hotshade_plugin_api::compile::BindingRole;

use crate::boundary::handles::{Shared, Tag};
use crate::boundary::pointers::{self, Out, Versioned};
use crate::boundary::status::*;
use crate::boundary::{call, call_with};

pub static LAYOUTS: Shared<Placed> = Shared::new(Tag::Layout);

#[derive(Clone)]
pub struct Placed {
    pub layout: Layout,
    pub first_image_binding: u32,
}

/// The set and binding of each of our resources, and the push constants that we may use. It suits any runtime.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_layout {
    /// Zero is null.
    pub id: u64,
}

/// An array of storage buffers: the guest's buffers, in their order.
pub const HOTSHADE_BINDING_BUFFERS: u32 = 0;
/// A storage buffer with all of the draw words, for a module that reads past the push range.
pub const HOTSHADE_BINDING_DRAW_WORDS: u32 = 1;
/// A storage buffer that begins with a `hotshade_range_table`, for a module that follows pointers.
pub const HOTSHADE_BINDING_RANGE_TABLE: u32 = 2;
/// A storage buffer with the module's `workspace_bytes` for each workgroup.
pub const HOTSHADE_BINDING_WORKSPACE: u32 = 3;
/// An array of samplers: the guest's, in their order.
pub const HOTSHADE_BINDING_SAMPLERS: u32 = 4;
/// The first of a run of bindings of sampled or storage images, so it must be the last in its set.
pub const HOTSHADE_BINDING_IMAGES: u32 = 5;

const _: () = {
    assert!(HOTSHADE_BINDING_BUFFERS == BindingRole::BUFFERS.0 && HOTSHADE_BINDING_IMAGES == BindingRole::IMAGES.0);
    assert!(HOTSHADE_BINDING_DRAW_WORDS == BindingRole::DRAW_WORDS.0);
    assert!(HOTSHADE_BINDING_RANGE_TABLE == BindingRole::RANGE_TABLE.0);
    assert!(HOTSHADE_BINDING_WORKSPACE == BindingRole::WORKSPACE.0);
    assert!(HOTSHADE_BINDING_SAMPLERS == BindingRole::SAMPLERS.0);
};

/// Where something of ours is bound.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_binding {
    /// One of `HOTSHADE_BINDING_*`, or any other that your backend knows. A layout may have roles that go unused.
    pub role: u32,
    /// The descriptor set.
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
    /// In a module, how many descriptors it has. In a layout, zero.
    pub count: u32,
    /// Zero.
    pub reserved: u64,
}

/// How the buffer of `HOTSHADE_BINDING_RANGE_TABLE` begins. A `hotshade_mapping` follows for each range of guest
/// memory.
#[repr(C)]
pub struct hotshade_range_table {
    /// A shader sets it to 1 when it drops an access that lies in no range.
    pub faulted: u32,
    /// How many ranges follow.
    pub count: u32,
    /// The guest address of one dropped access.
    pub fault_address: u64,
}

/// Guest memory on your device. Ranges are sorted and disjoint, and those that touch are joined.
#[repr(C)]
pub struct hotshade_mapping {
    /// Its first guest address.
    pub start: u64,
    /// The one past its end. The device's memory is padded to whole words.
    pub end: u64,
    /// The buffer device address of `start`, which has the same low four bits.
    pub device_address: u64,
}

const _: () = {
    use std::mem::offset_of;

    use hotshade_plugin_api::compile::range_table::*;
    assert!(offset_of!(hotshade_range_table, faulted) == FAULTED && offset_of!(hotshade_range_table, count) == COUNT);
    assert!(offset_of!(hotshade_range_table, fault_address) == FAULT_ADDRESS);
    assert!(size_of::<hotshade_range_table>() == RANGES && size_of::<hotshade_mapping>() == RANGE_BYTES);
};

/// Describes a layout.
#[repr(C)]
pub struct hotshade_layout_config {
    /// The size of this struct.
    pub size: usize,
    /// Each role's place. A shader that needs a role which is left out gives `HOTSHADE_MALFORMED`.
    pub bindings: *const hotshade_binding,
    /// How many there are.
    pub binding_count: usize,
    /// The first byte of the push constants that take the first draw words, a multiple of 4.
    pub push_offset: u32,
    /// How many bytes they have, a multiple of 4.
    pub push_bytes: u32,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_layout_config {}

/// Makes a layout. The stages of one draw need layouts that share no binding and no push constant.
///
/// Thread: any. The layout is yours to release, and nothing is kept of `config`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_layout_create(
    config: *const hotshade_layout_config,
    layout: *mut hotshade_layout,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe {
        call_with("hotshade_layout_create", error, || {
            let (out, config) = (Out::plain(layout, "layout")?, pointers::sized(config, "config")?);
            let bindings = pointers::slice(config.bindings, config.binding_count, "bindings")?;
            require(bindings.iter().all(|it| it.count == 0), HOTSHADE_INVALID, "a layout's counts are zero")?;
            require(bindings.iter().all(|it| it.reserved == 0), HOTSHADE_INVALID, "reserved is not zero")?;
            let end = config.push_offset.checked_add(config.push_bytes);
            let push = config.push_offset..end.ok_or_else(|| Failure::invalid("the push range ends past 4 GiB"))?;
            let layout = Layout::new(bindings.iter().map(|it| (BindingRole(it.role), it.set, it.binding)), push)?;
            let images = bindings.iter().find(|it| it.role == HOTSHADE_BINDING_IMAGES);
            let placed = Placed { layout, first_image_binding: images.map_or(0, |it| it.binding) };
            LAYOUTS.insert(placed).map(|id| out.write(hotshade_layout { id }))
        })
    }
}

/// Lets go of a layout. What was resolved with it stays valid.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_layout_release(layout: hotshade_layout) -> hotshade_status {
    call("hotshade_layout_release", || LAYOUTS.remove(layout.id))
}
