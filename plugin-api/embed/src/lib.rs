//! Hashes or embeds the `src` folder of the crate that is being compiled.
//!
//! A build script in the host could not do this, because a packaged crate cannot see its neighbours' files. A macro
//! runs again whenever its crate is recompiled, which is whenever a file that matters has changed.

use std::path::PathBuf;
use std::{env, fs, io};

use proc_macro::TokenStream;
use xxhash_rust::xxh3::Xxh3;

/// A `u128` that changes with the name or content of any file under `src`, or under the folder that it is given.
/// Files and folders whose names begin with `tests` shape no output, and are left out.
#[proc_macro]
pub fn source_hash(folder: TokenStream) -> TokenStream {
    let folder = folder.to_string().replace('"', "");
    expand(|files| {
        let mut hasher = Xxh3::new();
        for (name, path) in files.iter().filter(|(name, _)| name.starts_with(&folder) && !name.contains("/tests")) {
            let content = fs::read(path)?;
            hasher.update(format!("{name}\0{}\0", content.len()).as_bytes());
            hasher.update(&content);
        }
        Ok(format!("{}u128", hasher.digest128()))
    })
}

/// A `&[(&str, &[u8])]` with the path, from the crate's root, and the content of each file under `src`.
#[proc_macro]
pub fn source_files(_: TokenStream) -> TokenStream {
    expand(|files| {
        let rows: String = files.iter().map(|(name, path)| format!("({name:?}, include_bytes!({path:?})),")).collect();
        Ok(format!("&[{rows}]"))
    })
}

fn expand(write: impl FnOnce(&[(String, PathBuf)]) -> io::Result<String>) -> TokenStream {
    let code = sources().and_then(|files| write(&files));
    let code = code.unwrap_or_else(|error| format!("compile_error!({:?})", format!("cannot read src: {error}")));
    code.parse().expect("the generated code is made of valid tokens")
}

/// Each file's name, with `/` on every platform, and its path, in a fixed order. Editors' leftovers are skipped.
fn sources() -> io::Result<Vec<(String, PathBuf)>> {
    let root = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").ok_or_else(|| io::Error::other("not run by Cargo"))?);
    let mut folders = vec!["src".to_owned()];
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(['.', '#']) || name.ends_with('~') {
                continue;
            }
            if entry.path().is_dir() {
                folders.push(format!("{folder}/{name}"));
            } else {
                files.push((format!("{folder}/{name}"), entry.path()));
            }
        }
    }
    files.sort();
    Ok(files)
}
