//! A plugin for some other program that also uses `abi_stable`.

use abi_stable::library::RootModule;
use abi_stable::prefix_type::PrefixTypeTrait;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::{StableAbi, declare_root_module_statics, export_root_module};

/// Has the name of ours, and other fields.
#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = RootRef)))]
pub struct Root {
    /// No function.
    #[sabi(last_prefix_field)]
    pub table: u64,
}

impl RootModule for RootRef {
    declare_root_module_statics! {RootRef}
    const BASE_NAME: &'static str = "hotshade_plugin";
    const NAME: &'static str = "hotshade_plugin";
    const VERSION_STRINGS: VersionStrings = VersionStrings::new("1.0.0");
}

#[export_root_module]
fn root() -> RootRef {
    Root { table: 1 }.leak_into_prefix()
}
