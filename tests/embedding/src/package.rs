//! What lies in `include/` and `lib/`, and the manual's example against it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use e2e::{root, succeed};

use crate::{dist, printed, program};

#[test]
fn the_header_is_what_cbindgen_makes_of_the_code() {
    let capi = root().join("host/capi");
    let mut config = cbindgen::Config::from_file(capi.join("cbindgen.toml")).unwrap();
    config.header = Some(fs::read_to_string(capi.join("preamble.h")).unwrap().trim_end().into());
    let mut fresh = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(capi.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut fresh);
    let file = capi.join("include/hotshade.h");
    if std::env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&file, &fresh).unwrap();
    }
    assert!(fs::read(file).unwrap() == fresh, "hotshade.h is out of date; run this test once with UPDATE_HEADER=1");
}

#[test]
fn both_libraries_export_the_headers_functions_and_nothing_else() {
    let header = fs::read_to_string(dist().join("include/hotshade.h")).unwrap();
    let declarations = header.lines().filter(|line| !line.starts_with(['/', ' ', '#']) && !line.starts_with("typedef"));
    let declared: BTreeSet<_> = declarations.filter_map(|line| line.split_once('(')?.0.rsplit(' ').next()).collect();
    assert!(declared.contains("hotshade_resolve") && declared.iter().all(|name| name.starts_with("hotshade_")));
    for (library, global) in [("libhotshade.so", "--dynamic"), ("libhotshade.a", "--extern-only")] {
        let symbols =
            printed(Command::new("nm").args(["--defined-only", global]).arg(dist().join("lib").join(library)));
        let exported: BTreeSet<_> = symbols.lines().filter_map(|line| line.split(' ').nth(2)).collect();
        assert_eq!(exported, declared, "{library}");
    }
}

/// The C examples of the manual, in their order.
fn examples_in_c() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/embedding.md")).unwrap();
    page.split("```c\n").skip(1).map(|rest| rest.split_once("```").unwrap().0.into()).collect()
}

/// Builds `main` as the manual says, in strict C11.
fn compile(source: &str, folder: &Path) -> Command {
    fs::write(folder.join("main.c"), source).unwrap();
    let line = "cc -std=c11 -pedantic -Wall -Wextra -Werror -fsanitize=address -no-pie -o main main.c \
        $(pkg-config --cflags --libs hotshade) -Wl,-rpath,$(pkg-config --variable=libdir hotshade)";
    succeed(program("sh".as_ref(), folder).args(["-c", line]).env("PKG_CONFIG_PATH", dist().join("lib/pkgconfig")));
    program(&folder.join("main"), folder)
}

#[test]
fn the_manuals_examples_run_and_embedding_the_cache_takes_under_60_lines() {
    let [trace, cache, recompiler] = &examples_in_c()[..] else { panic!("the manual has an example for each step") };
    let folder = tempfile::tempdir().unwrap();
    succeed(&mut compile(trace, folder.path()));
    let report = e2e::json(&mut crate::hotshade(folder.path(), &["replay", "play.jsonl", "--policy", "lru"]));
    assert_eq!([&report["arms"][0]["uses"], &report["arms"][0]["builds"]], [3, 1], "{report:#}");

    assert!(cache.lines().count() < 60 && cache.lines().all(|line| line.len() <= 120));
    let mut main = compile(cache, folder.path());
    let draws = "drawing with 8 bytes\n".repeat(3);
    assert_eq!(printed(&mut main), format!("compiling\n{draws}"));
    assert_eq!(printed(&mut main), draws);

    let shown = printed(&mut compile(recompiler, folder.path()));
    assert_eq!(shown, "SPIR-V 07230203 writes 64 bytes at 0x2000\n");
}

/// Licences that can be combined with the GPL's version 2 alone. MPL-2.0 allows it in its section 3.3.
const FIT_FOR_GPL2: [&str; 9] =
    ["MIT", "MIT-0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "Zlib", "CC0-1.0", "BSL-1.0", "MPL-2.0"];

/// The crates in the library, for any system, that do not offer such a licence.
fn unfit_crates(flags: &[&str]) -> BTreeSet<String> {
    let mut tree = Command::new(env!("CARGO"));
    tree.current_dir(root()).args(["tree", "--package", "hotshade-capi", "--edges", "normal,no-proc-macro"]);
    tree.args(["--target", "x86_64-unknown-linux-gnu", "--target", "x86_64-pc-windows-gnu"]);
    let listing = printed(tree.args(["--prefix", "none", "--format", "{l}|{p}"]).args(flags));
    // Brackets are ignored, which errs on the side of refusing.
    let offers_one = |choice: &str| choice.split(['/', ' ', '(', ')']).any(|name| FIT_FOR_GPL2.contains(&name));
    let unfit =
        listing.lines().filter_map(|line| line.split_once('|')).filter(|it| !it.0.split(" AND ").all(offers_one));
    unfit.map(|(_, package)| package.split(' ').next().unwrap().into()).collect()
}

#[test]
fn without_the_recompiler_every_crate_can_go_into_a_gpl2_emulator() {
    assert_eq!(unfit_crates(&["--no-default-features"]), BTreeSet::new());
    assert_eq!(unfit_crates(&[]), ["rspirv", "spirv"].map(String::from).into(), "the manual names these");
}
