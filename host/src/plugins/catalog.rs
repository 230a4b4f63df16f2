//! Every plugin that could be made active: the directory's modules, their earlier builds, and the built-ins.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Identity;
use super::builtin::builtins;
use super::directory::{Listing, Stamp, read_file};
use super::library::{self, Code};
use super::probe::Helper;

const MAX_MODULE_BYTES: u64 = 1 << 30;

/// The modules of one directory, in their order of arrival.
#[derive(Clone, Default)]
pub struct Catalog {
    pub files: Vec<ModuleFile>,
}

/// A file, and what has been in it.
#[derive(Clone)]
pub struct ModuleFile {
    pub path: PathBuf,
    stamp: Option<Stamp>,
    /// Builds of one plugin, oldest first. An earlier one returns when a later one is set aside.
    pub builds: Vec<&'static Code>,
    /// Why its present content is not among them.
    pub refusal: Option<Refusal>,
}

#[derive(Clone)]
pub struct Refusal {
    /// A file that could not be read has none.
    pub hash: Option<Identity>,
    pub reason: String,
}

impl Catalog {
    /// Loads what is new or changed, and forgets what is gone. `touched` files are read whatever their stamps say,
    /// since a write through a mapping need not change those.
    pub fn update(&mut self, listing: &Listing, touched: &HashSet<OsString>, helper: &Helper) {
        self.files.retain(|file| listing.modules.iter().any(|(_, path)| *path == file.path));
        for (stamp, path) in &listing.modules {
            let index = self.files.iter().position(|file| file.path == *path).unwrap_or_else(|| {
                self.files.push(ModuleFile { path: path.clone(), stamp: None, builds: Vec::new(), refusal: None });
                self.files.len() - 1
            });
            let file = &mut self.files[index];
            let unread = file.builds.is_empty() && file.refusal.is_none();
            if unread || file.stamp != *stamp || path.file_name().is_some_and(|name| touched.contains(name)) {
                file.stamp = *stamp;
                if file.read(helper) {
                    self.files[index..].rotate_left(1);
                }
            }
        }
    }

    /// The builds that go by a name, the preferred one first: the latest to arrive, and the built-in last.
    pub fn candidates(&self, name: &str) -> Vec<&'static Code> {
        let modules = self.files.iter().rev().flat_map(|file| file.builds.iter().rev().copied());
        modules.chain(builtins()).filter(|code| code.is_called(name)).collect()
    }

    /// Why there is no plugin with this name, for a user who asked for one.
    pub fn explain_missing(&self, name: &str) -> String {
        let meant = |file: &&ModuleFile| file.name().replace('_', "-").eq_ignore_ascii_case(&name.replace('_', "-"));
        match self.files.iter().filter(meant).find_map(|file| Some((&file.path, file.refusal.as_ref()?))) {
            Some((path, refusal)) => format!("{} was refused: {}", path.display(), refusal.reason),
            None => "no module in the directory and no built-in has that name".to_owned(),
        }
    }
}

impl ModuleFile {
    /// Its plugin's name, or for want of one the file's.
    pub fn name(&self) -> String {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        self.builds.last().map_or(stem.strip_prefix("lib").unwrap_or(&stem), |code| code.module.name).to_owned()
    }

    /// Returns whether the file holds another build than before.
    fn read(&mut self, helper: &Helper) -> bool {
        match load(&self.path, helper) {
            Ok(code) => {
                self.refusal = None;
                if self.builds.last().is_some_and(|last| last.hash == code.hash) {
                    return false;
                }
                log::info!("loaded the {} {} from {}", code.module.kind, code.module.name, self.path.display());
                self.builds.retain(|earlier| earlier.hash != code.hash && earlier.is_called(code.module.name));
                self.builds.push(code);
                true
            }
            Err(refusal) => {
                if self.refusal.as_ref().is_none_or(|earlier| earlier.reason != refusal.reason) {
                    log::warn!("refused {}: {}", self.path.display(), refusal.reason);
                }
                self.refusal = Some(refusal);
                false
            }
        }
    }
}

/// Reads and loads one module.
pub fn load(path: &Path, helper: &Helper) -> Result<&'static Code, Refusal> {
    let bytes = read_file(path, MAX_MODULE_BYTES).map_err(|error| Refusal { hash: None, reason: error.to_string() })?;
    let hash = Identity(blake3::hash(&bytes).into());
    library::load(&bytes, hash, helper).map_err(|reason| Refusal { hash: Some(hash), reason })
}
