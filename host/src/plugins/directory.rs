//! Lists and reads the files of a plugin directory.

use std::env::consts::DLL_EXTENSION;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Error, Identity, config};
use crate::platform;

/// Changes when a file does, and costs no reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    modified: Option<SystemTime>,
    length: u64,
    version: [u64; 3],
}

impl Stamp {
    /// Follows a link. A broken one has no stamp.
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        let (modified, length) = (metadata.modified().ok(), metadata.len());
        Some(Self { modified, length, version: platform::file_version(path, &metadata) })
    }
}

/// What a directory held at one moment.
#[derive(Default)]
pub struct Listing {
    /// Oldest first.
    pub modules: Vec<(Option<Stamp>, PathBuf)>,
    config: Option<Stamp>,
}

impl Listing {
    /// Lists a directory, unless other users could write to it. One that is gone is empty.
    pub fn read(dir: &Path) -> Result<Self, Error> {
        let entries = match fs::read_dir(dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            entries => entries.map_err(|error| Error::new(dir, error))?,
        };
        let metadata = fs::metadata(dir).map_err(|error| Error::new(dir, error))?;
        platform::check_private(dir, &metadata).map_err(|cause| Error::new(dir, cause))?;
        let paths = entries.flatten().map(|entry| entry.path()).filter(|path| is_module(path));
        let mut modules: Vec<_> = paths.map(|path| (Stamp::of(&path), path)).collect();
        modules.sort();
        Ok(Self { modules, config: Stamp::of(&dir.join(config::FILE_NAME)) })
    }

    /// Equal in a host and in a command exactly when the host has seen what the command sees.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        let modules = self.modules.iter().map(|(stamp, path)| (*stamp, path.file_name().unwrap_or_default()));
        for (stamp, name) in modules.chain([(self.config, config::FILE_NAME.as_ref())]) {
            hasher.update(name.as_encoded_bytes());
            for number in stamp.iter().flat_map(|stamp| stamp.version.into_iter().chain([stamp.length])) {
                hasher.update(&number.to_le_bytes());
            }
        }
        Identity(hasher.finalize().into()).to_string()
    }
}

/// Whether a file is taken for a module. One for another system is too, so that it is refused with a reason.
pub fn is_module(path: &Path) -> bool {
    let hidden = path.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b"."));
    let extension = path.extension().unwrap_or_default();
    !hidden && [DLL_EXTENSION, "so", "dll", "dylib"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Reads a regular file of at most `limit` bytes that only we can write. A pipe or a device would never end.
pub fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    platform::check_private(path, &metadata).map_err(io::Error::other)?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces a file in one step, so that no reader sees half of it.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let draft = path.with_file_name(format!(".{name}.{}", std::process::id()));
    let written = platform::write_private(&draft, content).and_then(|()| platform::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
