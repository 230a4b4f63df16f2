//! A library with a plugin's entry point, whose header asks not to have its layout checked.
#![allow(unsafe_code)]

use abi_stable::library::{CheckTypeLayout, LibHeader, RootModuleResult};
use hotshade_plugin_api::abi::RootRef;

extern "C" fn construct() -> RootModuleResult {
    std::process::abort()
}

#[unsafe(export_name = "_1as_0lib_1header_0root_bmodule_bloader")]
// SAFETY: `construct` never returns.
static HEADER: LibHeader = unsafe { LibHeader::from_constructor::<RootRef>(construct, CheckTypeLayout::No) };
