//! What shaders are compiled for.

use std::ffi::c_char;

use hotshade_plugin_api::compile::{Feature, Target};

use crate::boundary::handles::{Shared, Tag};
use crate::boundary::pointers::{self, Out, Versioned};
use crate::boundary::status::*;
use crate::boundary::{call, call_with};
use crate::vulkan::{self, hotshade_device};

pub static TARGETS: Shared<Target> = Shared::new(Tag::Target);

/// The features and limits that shaders are compiled for. It keeps nothing of its device, and suits any runtime.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_target {
    /// Zero is null.
    pub id: u64,
}

/// A feature or a limit of a target.
#[repr(C)]
pub struct hotshade_feature {
    /// As `hotshade doctor` prints it, such as `exact-floats`, `bound-buffers` or `shaderInt64`.
    pub name: *const c_char,
    /// A limit, or 1 for a feature. Zero takes it away.
    pub value: u64,
}

/// Describes a target.
#[repr(C)]
pub struct hotshade_target_config {
    /// The size of this struct.
    pub size: usize,
    /// The device that the shaders will run on, with Vulkan 1.2 or later. With none, only `features` count.
    pub device: *const hotshade_device,
    /// Values that take the place of the device's.
    pub features: *const hotshade_feature,
    /// How many there are.
    pub feature_count: usize,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_target_config {}

/// # Safety
/// `name` is null, or leads to a string.
unsafe fn feature(name: *const c_char) -> Outcome<Feature> {
    // SAFETY: the caller's promise.
    let name = unsafe { pointers::text(name, "a feature's name") }?;
    Feature::from_name(name).ok_or_else(|| Failure::invalid(format!("this version has no feature {name:?}")))
}

/// Makes a target.
///
/// Thread: any. The target is yours to release, and nothing is kept of `config`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_target_create(
    config: *const hotshade_target_config,
    target: *mut hotshade_target,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe {
        call_with("hotshade_target_create", error, || {
            let (out, config) = (Out::plain(target, "target")?, pointers::sized(config, "config")?);
            let mut made = match config.device.is_null() {
                true => Target::new(),
                false => vulkan::device(config.device)?.target()?,
            };
            for given in pointers::slice(config.features, config.feature_count, "features")? {
                // Taking away a feature of a later version is no error.
                if given.value != 0 || Feature::from_name(pointers::text(given.name, "a feature's name")?).is_some() {
                    made.set(feature(given.name)?, given.value);
                }
            }
            TARGETS.insert(made).map(|id| out.write(hotshade_target { id }))
        })
    }
}

/// Gives the value of a feature, by its name.
///
/// Thread: any. Both pointers are yours.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_target_get_feature(
    target: hotshade_target,
    name: *const c_char,
    value: *mut u64,
) -> hotshade_status {
    // SAFETY: the header's rules.
    call("hotshade_target_get_feature", || unsafe {
        let (out, target) = (Out::plain(value, "value")?, TARGETS.get(target.id)?);
        feature(name).map(|feature| out.write(target.get(feature)))
    })
}

/// Lets go of a target. Shaders and prewarms have copies of their own.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_target_release(target: hotshade_target) -> hotshade_status {
    call("hotshade_target_release", || TARGETS.remove(target.id))
}
