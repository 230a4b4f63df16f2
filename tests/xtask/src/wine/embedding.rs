//! Builds the C and C++ programs of `tests/embedding` with MinGW against a dist folder, and runs them under Wine.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::Wine;
use crate::cargo::root;
use crate::{Result, capture, run};

/// `built` is the Cargo profile's folder.
pub fn test(wine: &Wine, built: &Path) -> Result {
    let (dist, programs, work) = (wine.folder.join("dist"), wine.folder.join("programs"), wine.folder.join("work"));
    xtask::lay_out(&dist, built, &[built.join("examples/policy_spirv_eviction.dll")])?;
    compile(wine, &dist, &programs)?;
    let program = |name: &str| {
        let mut command = wine.command(&programs.join(name).with_extension("exe"));
        command.env("WINEPATH", dist.join("bin")).current_dir(&work);
        command
    };
    let empty_work = || {
        let _ = fs::remove_dir_all(&work);
        fs::create_dir_all(&work)
    };

    empty_work()?;
    let (cases, mut failures) = (capture(&mut program("contract"))?, 0);
    for case in cases.lines() {
        empty_work()?;
        let output = program("contract").arg(case).output()?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // The library must print nothing.
        let has_passed = output.status.success() && text.is_empty();
        println!("case {case} ... {}", if has_passed { "ok".into() } else { format!("{}\n{text}", output.status) });
        failures += usize::from(!has_passed);
    }
    run(&mut program("owners"))?;
    for example in ["static/own-compiler", "recompiler"] {
        empty_work()?;
        for is_warm in [false, true] {
            let summary: Value = capture(program(example).args(["cache", "plugins", "12"]))?.parse()?;
            println!("{example}: {summary}");
            let is_right = summary["frames"] == 12 && summary["wrong"] == 0 && (summary["compiles"] == 0) == is_warm;
            failures += usize::from(!is_right);
        }
    }
    match (cases.lines().count(), failures) {
        (0, _) => Err("the contract lists no case".into()),
        (_, 0) => Ok(()),
        _ => Err(format!("{failures} cases or examples failed").into()),
    }
}

fn compile(wine: &Wine, dist: &Path, programs: &Path) -> Result {
    // Vulkan's headers serve every system, but their neighbours in /usr/include do not.
    let headers = wine.folder.join("include");
    fs::create_dir_all(&headers)?;
    let folders = ["/usr/include/vulkan", "/usr/include/vk_video"].into_iter().filter(|it| Path::new(it).exists());
    run(Command::new("cp").arg("-ru").args(folders).arg(&headers))?;
    // MinGW links to a DLL itself, so it needs no import library.
    let loader = wine.folder.join("prefix/drive_c/windows/system32/vulkan-1.dll");

    let mut configure = Command::new("cmake");
    configure.arg("-S").arg(root().join("tests/embedding")).arg("-B").arg(programs).args([
        "-DCMAKE_SYSTEM_NAME=Windows",
        "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-posix",
        "-DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix",
        "-DCMAKE_EXE_LINKER_FLAGS=-static",
    ]);
    for (name, path) in [("CMAKE_PREFIX_PATH", dist), ("Vulkan_INCLUDE_DIR", &headers), ("Vulkan_LIBRARY", &loader)] {
        configure.arg(format!("-D{name}={}", path.display()));
    }
    capture(&mut configure)?;
    capture(Command::new("cmake").arg("--build").arg(programs).args(["--parallel", "2"])).map(drop)
}
