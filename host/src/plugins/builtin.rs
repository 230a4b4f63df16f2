//! The plugins that are linked in, so that an empty plugin directory works, and those that are active by default.

use std::sync::LazyLock;

use hotshade_plugin_api::abi::{PluginModule, RootRef};
use hotshade_plugin_api::builtin::{Builtin, SOURCE_HASH};
use hotshade_plugin_api::policy::Slot;
use parking_lot::Mutex;

use super::Identity;
use super::library::Code;

const BUILTINS: &[Builtin] = &[
    #[cfg(feature = "recompiler")]
    hotshade_backend_spirv::BUILTIN,
    #[cfg(feature = "recompiler")]
    hotshade_frontend_rdna::BUILTIN,
    #[cfg(feature = "recompiler")]
    hotshade_pass_copy::BUILTIN,
    #[cfg(feature = "recompiler")]
    hotshade_pass_dce::BUILTIN,
    #[cfg(feature = "recompiler")]
    hotshade_pass_fold::BUILTIN,
    #[cfg(feature = "recompiler")]
    hotshade_pass_idioms::BUILTIN,
    #[cfg(feature = "recompiler")]
    hotshade_pass_number::BUILTIN,
    #[cfg(feature = "recompiler")]
    hotshade_pass_selects::BUILTIN,
    hotshade_policy_compact_all::BUILTIN,
    hotshade_policy_compaction_tiers::BUILTIN,
    hotshade_policy_eager::BUILTIN,
    hotshade_policy_keep_all::BUILTIN,
    hotshade_policy_lazy_plans::BUILTIN,
    hotshade_policy_lru::BUILTIN,
    hotshade_policy_prefetch::BUILTIN,
    hotshade_policy_release_undrawn::BUILTIN,
    hotshade_policy_spirv_eviction::BUILTIN,
];

pub const DEFAULT_FRONTEND: Option<&str> = if cfg!(feature = "recompiler") { Some("frontend-rdna") } else { None };
pub const DEFAULT_PASSES: &[&str] =
    if cfg!(feature = "recompiler") { &["copy", "fold", "selects", "idioms", "number", "dce"] } else { &[] };
pub const DEFAULT_BACKEND: Option<&str> = if cfg!(feature = "recompiler") { Some("backend-spirv") } else { None };

pub fn default_policy(slot: Slot) -> Option<&'static str> {
    match slot {
        Slot::PREPARE => Some("eager"),
        Slot::RESIDENCY => Some("lru"),
        Slot::COMPACTION => Some("compaction-tiers"),
        _ => None,
    }
}

/// Each has passed the same checks of its tables as a module.
pub fn builtins() -> impl Iterator<Item = &'static Code> {
    static CODES: LazyLock<Vec<Code>> = LazyLock::new(|| BUILTINS.iter().filter_map(check).collect());
    CODES.iter().chain(LINKED.lock().clone())
}

static LINKED: Mutex<Vec<&'static Code>> = Mutex::new(Vec::new());

/// Adds a built-in for the rest of the process. Tests use it for fakes that share their memory.
pub fn link(builtin: &Builtin) {
    LINKED.lock().extend(check(builtin).map(|code| &*Box::leak(Box::new(code))));
}

fn check(builtin: &Builtin) -> Option<Code> {
    // A root is never freed. Kept here, it is no leak to an emulator that runs under a sanitizer.
    static ROOTS: Mutex<Vec<RootRef>> = Mutex::new(Vec::new());
    let root = (builtin.root)();
    ROOTS.lock().push(root);
    let module = PluginModule::from_root(root).inspect_err(|cause| log::error!("a built-in is unusable: {cause}"));
    let hash = blake3::hash([builtin.source_hash, SOURCE_HASH].map(u128::to_le_bytes).as_flattened());
    Some(Code::new(module.ok()?, Identity(hash.into()), None))
}
