//! Every item that the reference of the three libraries shows, with its signature.

mod snapshot;

use std::fs;
use std::path::Path;
use std::process::Command;

use rustdoc_types::{Crate, Id, ItemEnum, StructKind, VariantKind};

const CRATES: [&str; 3] = ["hotshade", "hotshade-cache", "hotshade-plugin-api"];
/// Nobody comes to depend on these, or they are the ABI's, which the frozen plugins check.
const NOISE: [&str; 5] = ["abi_stable::", "::Freeze for", "Unpin for", "UnwindSafe for", "::StructuralPartialEq for"];

#[test]
fn the_rust_api_only_grows() {
    // Only rustdoc may see the variable, or Cargo would build the dependencies again.
    let rustdoc = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rustdoc-json");
    fs::write(&rustdoc, "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc \"$@\"\n").unwrap();
    e2e::succeed(Command::new("chmod").arg("+x").arg(&rustdoc));
    let mut doc = Command::new(env!("CARGO"));
    doc.current_dir(e2e::root()).args(["doc", "--workspace", "--no-deps"]).env("RUSTDOC", &rustdoc);
    e2e::succeed(doc.env("RUSTDOCFLAGS", "-Zunstable-options --output-format json"));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("doc");
    for name in CRATES {
        snapshot::hold(&format!("{name}.txt"), listing(&folder.join(format!("{}.json", name.replace('-', "_")))));
    }
}

fn listing(json: &Path) -> Vec<String> {
    let docs: Crate = serde_json::from_slice(&fs::read(json).unwrap()).expect("rustdoc's JSON is of Rust 1.95");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build().unwrap();
    let is_of_a_trait = |id: Option<Id>| match id.map(|id| &docs.index[&id].inner) {
        Some(ItemEnum::Impl(block)) => block.trait_.is_some(),
        _ => false,
    };
    let line = |item: &public_api::PublicItem| {
        let text = without_private_modules(item.to_string(), docs.index[&docs.root].name.as_deref().unwrap());
        let is_closed = !text.contains("#[non_exhaustive]");
        match members(&docs, item.id()).filter(|_| is_closed) {
            Some(members) => format!("{text} {{ {} }}", members.join(", ")),
            None => text,
        }
    };
    let shown = api.items().filter(|item| !is_of_a_trait(item.parent_id())).map(line);
    let says_nothing = |line: &str| line.starts_with("impl") && (!line.contains(" for ") || line.contains(" !core::"));
    shown.filter(|line| !says_nothing(line) && !NOISE.iter().any(|noise| line.contains(noise))).collect()
}

/// Rustdoc names another crate's type by the file that defines it, which may move.
fn without_private_modules(mut text: String, own_crate: &str) -> String {
    let public = [
        "hotshade_cache::",
        "hotshade_plugin_api::compile::",
        "hotshade_plugin_api::ir::",
        "hotshade_plugin_api::policy::",
    ];
    for module in public.iter().filter(|module| !module.starts_with(&format!("{own_crate}::"))) {
        let parts = text.split(module).enumerate().map(|(index, part)| match index {
            0 => part,
            _ => part.trim_start_matches(|c: char| c.is_ascii_lowercase() || "_:".contains(c)),
        });
        text = parts.collect::<Vec<_>>().join(module);
    }
    text
}

/// The members that a user must all name, where adding one would break them. They go on their owner's line.
fn members(docs: &Crate, id: Id) -> Option<Vec<String>> {
    let is_required = |id: &&Id| match &docs.index[id].inner {
        ItemEnum::Function(function) => !function.has_body,
        ItemEnum::AssocConst { value, .. } => value.is_none(),
        _ => true,
    };
    let ids: Vec<Id> = match &docs.index.get(&id)?.inner {
        ItemEnum::Struct(it) => match &it.kind {
            StructKind::Plain { fields, has_stripped_fields: false } => fields.clone(),
            _ => return None,
        },
        ItemEnum::Variant(it) => match &it.kind {
            VariantKind::Struct { fields, has_stripped_fields: false } => fields.clone(),
            _ => return None,
        },
        ItemEnum::Enum(it) => it.variants.clone(),
        ItemEnum::Trait(it) => it.items.iter().filter(is_required).copied().collect(),
        _ => return None,
    };
    ids.iter().map(|id| docs.index[id].name.clone()).collect()
}
