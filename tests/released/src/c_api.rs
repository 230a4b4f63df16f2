//! The released header, and hosts that are compiled with it and linked to today's library.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use e2e::succeed;
use serde_json::Value;

use crate::{frozen, with_stored};

/// Each constant, type and function, and each field with its place. A struct with no `size` counts whole.
fn declarations(header: &Path) -> BTreeSet<String> {
    let text = fs::read_to_string(header).unwrap();
    let code = text.lines().map(|line| line.split("//").next().unwrap().trim());
    let (directives, code): (Vec<_>, Vec<_>) = code.partition(|line| line.starts_with('#'));
    let constants = directives.into_iter().filter(|line| !line.contains("HOTSHADE_API_VERSION"));
    let mut found: BTreeSet<String> = constants.map(String::from).collect();
    let code = code.join(" ").replace("extern \"C\" {", "").split_whitespace().collect::<Vec<_>>().join(" ");
    let mut statements = code.split(';').map(str::trim);
    while let Some(statement) = statements.next() {
        let Some((name, first)) = statement.split_once(" { ") else {
            found.insert(statement.into());
            continue;
        };
        let fields: Vec<_> =
            [first].into_iter().chain(statements.by_ref().take_while(|it| !it.starts_with('}'))).collect();
        if first == "size_t size" {
            found.extend(fields.iter().enumerate().map(|(place, field)| format!("{name}, field {place}: {field}")));
        } else {
            found.insert(format!("{name}: {fields:?}"));
        }
    }
    found
}

#[test]
fn the_header_only_grows() {
    let released = declarations(&frozen("hosts/hotshade.h"));
    assert!(released.contains("typedef struct hotshade_trace_config, field 1: const char *file"), "{released:#?}");
    let today = declarations(&e2e::root().join("host/capi/include/hotshade.h"));
    let gone: Vec<_> = released.difference(&today).collect();
    assert!(gone.is_empty(), "this was released, and has changed or gone: {gone:#?}");
}

#[test]
fn the_hosts_source_and_each_name_of_the_cpp_header_compile_with_todays_headers() {
    let folder = tempfile::tempdir().unwrap();
    let header = fs::read_to_string(frozen("hosts/hotshade.hpp")).unwrap();
    let owners = header.lines().filter_map(|line| line.strip_prefix("using ")?.split(' ').next());
    let names: String = owners
        .chain(["Owned", "sized", "set_build", "set_read"])
        .map(|name| format!("using hotshade::{name};\n"))
        .collect();
    fs::write(folder.path().join("names.cpp"), format!("#include <hotshade.hpp>\n{names}")).unwrap();
    let sources = [frozen("hosts/own_compiler.c"), frozen("hosts/recompiler.cpp"), folder.path().join("names.cpp")];
    // They include the headers in angle brackets, so the ones beside them are not found.
    succeed(Command::new("cc").args(["-fsyntax-only", "-I"]).arg(e2e::root().join("host/capi/include")).args(sources));
}

/// Builds a host, and returns its summary of some frames on a stored cache.
fn play(compiler: &str, source: &str, cache: &str) -> Value {
    let (folder, library) = (with_stored(), e2e::built());
    let mut build = Command::new(compiler);
    build.current_dir(&folder).arg(frozen("hosts").join(source)).arg("-I").arg(frozen("hosts"));
    succeed(build.args(["-o", "host", "-lhotshade", "-lvulkan", "-L"]).arg(library));
    let mut host = Command::new(folder.path().join("host"));
    host.current_dir(&folder).env("LD_LIBRARY_PATH", library).args([cache, "plugins", "12"]);
    serde_json::from_slice(&succeed(&mut host).stdout).unwrap()
}

#[test]
fn a_host_with_its_own_compiler_finds_all_that_it_stored() {
    let summary = play("cc", "own_compiler.c", "own-cache");
    assert_eq!([&summary["frames"], &summary["wrong"], &summary["compiles"]], [12, 0, 0], "{summary}");
}

#[test]
fn a_host_that_draws_gets_right_frames() {
    let summary = play("c++", "recompiler.cpp", "new-cache");
    assert_eq!([&summary["frames"], &summary["wrong"]], [12, 0], "{summary}");
}
