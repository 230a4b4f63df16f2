//! Turns a module's bytes into code in this process, once for each distinct content.
//!
//! Nothing is ever unloaded: a library's thread-local destructors, its threads and compiles in flight all outlive any
//! point at which we could close it.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::env::consts::DLL_SUFFIX;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use abi_stable::library::{AbiHeaderRef, ROOT_MODULE_LOADER_NAME_WITH_NUL};
use hotshade_plugin_api::abi::{Kind, PluginModule};
use hotshade_plugin_api::policy::{Policy, Slot};
use parking_lot::Mutex;
use tempfile::TempPath;

use super::probe::Helper;
use super::{Identity, PluginSet, inspect, maker};
use crate::platform;

/// Each module takes a key for good, and the process aborts when some library finds none.
const SPARE_THREAD_LOCAL_KEYS: usize = 256;
const COPY_PREFIX: &str = "hotshade-module-";

/// One build of a plugin.
pub struct Code {
    pub module: PluginModule,
    /// Of its file, or for a built-in of its sources.
    pub hash: Identity,
    /// The slots that a policy serves with its default options.
    pub slots: Vec<Slot>,
    /// An address inside its library. A built-in has none.
    address: Option<usize>,
}

impl Code {
    pub fn new(module: PluginModule, hash: Identity, address: Option<usize>) -> Self {
        let slots = if module.kind == <dyn Policy>::NAME { maker::try_with_defaults(&module) } else { Vec::new() };
        Self { module, hash, slots, address }
    }

    pub fn is_builtin(&self) -> bool {
        self.address.is_none()
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.module.name.eq_ignore_ascii_case(name)
    }
}

/// Shared by every host in the process, as the libraries themselves are.
static LOADED: Mutex<BTreeMap<Identity, &'static Code>> = Mutex::new(BTreeMap::new());

/// Gives back the code pages of every build but the active ones. It still works, and pages in again if it is called.
///
/// Each is swept again and again, because a late drop, an experiment or the system's loader may have touched it since.
pub fn release_idle_pages(active: &PluginSet) {
    let is_idle = |code: &&&Code| active.members().all(|(_, recipe)| recipe.code.hash != code.hash);
    let mut addresses: Vec<_> = LOADED.lock().values().filter(is_idle).filter_map(|code| code.address).collect();
    addresses.sort_unstable();
    platform::release_code_pages(&addresses);
}

/// Loads a module whose content has the given hash, or says why not.
pub fn load(bytes: &[u8], hash: Identity, helper: &Helper) -> Result<&'static Code, String> {
    if let Some(code) = LOADED.lock().get(&hash) {
        return Ok(code);
    }
    inspect::check(bytes)?;
    if !platform::has_thread_local_keys(SPARE_THREAD_LOCAL_KEYS) {
        return Err("the process is nearly out of thread-local keys; restart it to load more modules".into());
    }
    let copy = private_copy(bytes)
        .map_err(|error| format!("cannot copy it to {}: {error}", std::env::temp_dir().display()))?;
    helper.try_module(&copy)?;

    let mut loaded = LOADED.lock();
    if let Some(code) = loaded.get(&hash) {
        return Ok(code);
    }
    let (module, address) = open(&copy)?;
    Ok(loaded.entry(hash).or_insert(Box::leak(Box::new(Code::new(module, hash, Some(address))))))
}

/// Writing over a loaded file would crash us, and the system's loader returns old code for a name that it has seen.
fn private_copy(bytes: &[u8]) -> std::io::Result<TempPath> {
    static COPIES: AtomicU64 = AtomicU64::new(0);
    platform::remove_unused_copies(COPY_PREFIX);
    let prefix = format!("{COPY_PREFIX}{}-", COPIES.fetch_add(1, Ordering::Relaxed));
    let mut copy = tempfile::Builder::new().prefix(&prefix).suffix(DLL_SUFFIX).tempfile()?;
    copy.write_all(bytes)?;
    Ok(copy.into_temp_path())
}

/// Opens a library for good, and checks its ABI. Returns its plugin and an address inside it.
pub fn open(path: &Path) -> Result<(PluginModule, usize), String> {
    let describe = |error: libloading::Error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        format!("the system cannot load it: {}", cause.trim_start_matches(&format!("{}: ", path.display())))
    };
    // SAFETY: this runs the library's initialisers. A plugin is trusted native code, from a directory that only this
    // user can write, and it has passed every check that can be made from outside.
    let library = std::mem::ManuallyDrop::new(unsafe { platform::open_library(path) }.map_err(describe)?);
    // SAFETY: `abi_stable` gives this name only to a static that starts with an `AbiHeader`, and an `AbiHeaderRef` is
    // that static's address. The library is never closed.
    let header =
        *unsafe { library.get::<AbiHeaderRef>(ROOT_MODULE_LOADER_NAME_WITH_NUL.as_bytes()) }.map_err(describe)?;
    Ok((PluginModule::from_header(header)?, std::ptr::from_ref(&*header).addr()))
}
