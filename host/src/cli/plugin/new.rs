//! `hotshade plugin new`: writes a plugin's crate, with its own copy of `plugin-api`.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hotshade_plugin_api::abi::PluginModule;
use hotshade_templates::{TEMPLATES, Template};
use serde_json::json;

use crate::Output;

#[derive(clap::Args)]
pub struct Args {
    /// What the plugin is called
    name: String,
    /// What it does
    #[arg(long, ignore_case = true, value_parser = template_parser())]
    kind: &'static Template,
    /// The crate's folder, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

fn template_parser() -> impl TypedValueParser<Value = &'static Template> {
    let find = |kind: String| TEMPLATES.iter().find(|template| template.kind.eq_ignore_ascii_case(&kind)).ok_or("");
    PossibleValuesParser::new(TEMPLATES.iter().map(|template| template.kind)).try_map(find)
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let Args { name, kind: template, out } = args;
    PluginModule::check_name(&name).map_err(|cause| anyhow!(cause))?;
    // A fresh repository is as good as empty.
    let in_the_way = fs::read_dir(&out).into_iter().flatten().flatten().any(|entry| entry.file_name() != ".git");
    ensure!(!in_the_way, "{}: it is not empty; name a new or empty folder", out.display());

    for (file, content) in template.files(&name) {
        let path = out.join(file);
        let written = fs::create_dir_all(path.parent().unwrap_or(&out)).and_then(|()| fs::write(&path, content));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }

    let library = hotshade_templates::package_name(&name).replace('-', "_");
    let module = format!("target/release/{DLL_PREFIX}{library}{DLL_SUFFIX}");
    let text = format!(
        "Wrote the {} {name} to {}. Its code is in src/lib.rs. From that folder:\n\n  \
         cargo build --release\n  \
         hotshade plugin check {module}\n  \
         cp {module} PLUGIN_DIR/\n  \
         hotshade use {name} --plugins PLUGIN_DIR",
        template.kind,
        out.display()
    );
    let (folder, module) = (out.display().to_string(), out.join(module).display().to_string());
    output.result(&json!({"name": name, "kind": template.kind, "folder": folder, "module": module}), text)
}
