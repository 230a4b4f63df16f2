//! The default plugins: built in, or all loaded as modules.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::Path;
use std::process::Command;

use hotshade::internal::plugins::{Identity, PluginSet, Plugins, Settings};
use tempfile::TempDir;

use crate::Result;

pub fn open(modules: Option<&Path>) -> Result<Plugins> {
    Ok(Plugins::open(Settings { dir: modules.map(Path::to_owned), watch: false, ..Settings::default() })?)
}

/// The crate and the identity of each plugin that compiles.
fn chain(set: &PluginSet) -> Vec<(String, Identity)> {
    let frontend = set.frontend.iter().map(|plugin| (plugin.name.to_owned(), plugin.identity));
    let backend = set.backend.iter().map(|plugin| (plugin.name.to_owned(), plugin.identity));
    frontend
        .chain(set.passes.iter().map(|pass| (format!("pass-{}", pass.name), pass.identity)))
        .chain(backend)
        .collect()
}

/// Builds them as modules, and gives a plugin directory that holds them.
pub fn build_modules() -> Result<TempDir> {
    let built_in = chain(&open(None)?.current());
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release"]);
    for (name, _) in &built_in {
        cargo.args(["--package", &format!("hotshade-{name}"), "--example", name]);
    }
    if !cargo.status()?.success() {
        return Err("cannot build the modules".into());
    }
    let (folder, examples) = (tempfile::tempdir()?, std::env::current_exe()?.with_file_name("examples"));
    for (name, _) in &built_in {
        let file = format!("{DLL_PREFIX}{}{DLL_SUFFIX}", name.replace('-', "_"));
        fs::copy(examples.join(&file), folder.path().join(file))?;
    }
    let loaded = chain(&open(Some(folder.path()))?.current());
    match built_in.iter().find(|plugin| loaded.contains(plugin)) {
        Some((name, _)) => Err(format!("the module {name} did not replace its built-in").into()),
        None => Ok(folder),
    }
}
