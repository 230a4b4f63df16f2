//! The C API: a thin layer over `hotshade` and `hotshade-cache`.
//!
//! `include/hotshade.h` is made from these files by `cbindgen`, so their comments are written for its readers. It opens
//! with `preamble.h`, whose rules hold for every function and are each one's safety contract.
#![allow(unsafe_code, non_camel_case_types)]

mod boundary;
mod cache;
mod pipelines;
mod recompiler;
mod runtime;
mod trace;
mod vulkan;

// Structs are laid out so that they have no padding, which a later field could not take.
const _: () = assert!(size_of::<usize>() == 8, "the C API needs a 64-bit target");

/// Rises by one with each release that adds to this header. Nothing is ever changed or taken away.
pub const HOTSHADE_API_VERSION: u32 = 1;

/// The `HOTSHADE_API_VERSION` that the library was built with.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_get_api_version() -> u32 {
    HOTSHADE_API_VERSION
}
