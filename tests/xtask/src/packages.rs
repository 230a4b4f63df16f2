//! The system packages that tasks need, by their Debian 12 names.

use std::process::{Command, Stdio};

use crate::{Result, run};

pub const FOR_TESTS: &[&str] = &[
    "gcc",
    "g++",
    "make",
    "cmake",
    "pkg-config",
    "libvulkan-dev",
    "libvulkan1",
    "mesa-vulkan-drivers",
    "vulkan-validationlayers",
    "spirv-tools",
    "llvm-19",
];

pub const FOR_WINE: &[&str] = &["gcc-mingw-w64-x86-64-win32", "g++-mingw-w64-x86-64-posix", "wine", "wine64", "xvfb"];

/// Installs what is missing where that needs no password, and otherwise names it.
pub fn ensure(packages: &[&str]) -> Result {
    if !succeeds(Command::new("dpkg-query").arg("--version")) {
        eprintln!("note: this task needs your system's equivalents of Debian's {}", packages.join(", "));
        return Ok(());
    }
    let missing: Vec<&str> = packages.iter().copied().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("Installing {}", missing.join(", "));
    install(&missing).map_err(|error| format!("{error}; run `sudo apt-get install {}`", missing.join(" ")).into())
}

fn is_installed(package: &str) -> bool {
    let query = Command::new("dpkg-query").args(["--show", "--showformat=${db:Status-Status}\n", package]).output();
    query.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).lines().any(|status| status == "installed"))
}

fn install(packages: &[&str]) -> Result {
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout.trim_ascii() == b"0");
    if !is_root && !succeeds(Command::new("sudo").args(["--non-interactive", "true"])) {
        return Err("system packages are missing, and installing them needs root".into());
    }
    let apt_get = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        // Standard output is kept for results.
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]).stdout(std::io::stderr());
        command
    };
    run(apt_get().arg("update"))?;
    run(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(packages))
}

fn succeeds(command: &mut Command) -> bool {
    command.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}
