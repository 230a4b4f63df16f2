//! Lays a build out for shipping. `cargo xtask dist` does so with an optimised build, and the tests with their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A chore's result. An error is one line for a person.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The checkout's top folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("xtask lies two folders below the root")
}

/// Fills `dist` afresh, from a Cargo profile's folder that has the program and the C library, and from plugin modules.
pub fn lay_out(dist: &Path, built: &Path, modules: &[PathBuf]) -> Result {
    if dist.exists() {
        fs::remove_dir_all(dist).map_err(|error| format!("cannot empty {}: {error}", dist.display()))?;
    }
    let (capi, bin, lib) = (root().join("host/capi"), dist.join("bin"), dist.join("lib"));
    fill(dist, ["LICENSE-MIT", "LICENSE-APACHE"].map(|name| root().join(name)))?;
    fill(&dist.join("plugins"), modules)?;
    fill(&dist.join("include"), ["hotshade.h", "hotshade.hpp"].map(|name| capi.join("include").join(name)))?;
    // The files tell the target, which need not be this machine.
    if built.join("hotshade.dll").exists() {
        fill(&bin, ["hotshade.exe", "hotshade.dll"].map(|name| built.join(name)))?;
        let imports = ["libhotshade.dll.a", "hotshade.dll.lib"].map(|name| built.join(name));
        fill(&lib, imports.iter().filter(|file| file.exists()))?;
    } else {
        fill(&bin, [built.join("hotshade")])?;
        fill(&lib, [built.join("libhotshade.so")])?;
        seal(&built.join("libhotshade.a"), &lib)?;
    }
    for (folder, name) in [
        ("cmake/hotshade", "hotshade-config.cmake"),
        ("cmake/hotshade", "hotshade-config-version.cmake"),
        ("pkgconfig", "hotshade.pc"),
    ] {
        let text = fs::read_to_string(capi.join("package").join(name))?.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        fs::create_dir_all(lib.join(folder))?;
        fs::write(lib.join(folder).join(name), text)?;
    }
    Ok(())
}

/// Makes the static library, with only the shared one's symbols left global.
///
/// Rust's own archive has every symbol of zstd, BLAKE3 and the standard library, and an emulator may have those too. So
/// what the API reaches is linked into one object, in which the rest can be local.
fn seal(archive: &Path, lib: &Path) -> Result {
    let object = lib.join("hotshade.o");
    let exports = capture(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(lib.join("libhotshade.so")))?;
    let exports = exports.lines().filter_map(|line| line.split(' ').next_back());
    let mut link = Command::new("ld");
    // A section group whose symbol is local would still be merged with another library's.
    link.args(["--relocatable", "--gc-sections", "--force-group-allocation", "--strip-debug", "-o"]).arg(&object);
    capture(link.args(exports.map(|name| format!("--undefined={name}"))).arg(archive))?;
    let mut hide = Command::new("objcopy");
    capture(hide.args(["--wildcard", "--keep-global-symbol=hotshade_*", "--remove-section=.llvm*"]).arg(&object))?;
    capture(Command::new("ar").arg("crsD").arg(lib.join("libhotshade.a")).arg(&object))?;
    Ok(fs::remove_file(object)?)
}

fn fill(folder: &Path, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Result {
    fs::create_dir_all(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    for file in files {
        let file = file.as_ref();
        fs::copy(file, folder.join(file.file_name().unwrap_or_default()))
            .map_err(|error| format!("cannot copy {} to {}: {error}", file.display(), folder.display()))?;
    }
    Ok(())
}

/// Runs a command that must succeed, and returns its standard output.
pub fn capture(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(std::process::Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot start `{}`: {error}", describe(command)))?;
    if !output.status.success() {
        return Err(format!("`{}` failed ({})", describe(command), output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// A command as a person would type it.
pub fn describe(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words: Vec<_> = std::iter::once(program).chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}
