//! `hotshade plugin new`: each template works as generated, far from the checkout, in a running title.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};

use e2e::{failure, json, succeed};
use serde_json::Value;

use super::*;

/// A crate from `plugin new`, in a temporary folder.
struct Crate {
    name: String,
    folder: TempDir,
}

impl Crate {
    fn new(kind: &str) -> Self {
        let (name, folder) = (format!("my-{kind}"), tempfile::tempdir().unwrap());
        succeed(e2e::hotshade().args(["plugin", "new", &name, "--kind", kind, "--out"]).arg(folder.path()));
        Self { name, folder }
    }

    /// The crates share their dependencies' builds, which are not optimised, to keep the tests quick.
    fn cargo(&self, command: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&self.folder).args([command, "--release", "--offline"]);
        cargo.env("CARGO_TARGET_DIR", Self::target()).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        cargo
    }

    fn target() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("templates")
    }

    fn build(&self) -> PathBuf {
        let messages = String::from_utf8(succeed(&mut self.cargo("build")).stderr).unwrap();
        assert!(!messages.contains("warning"), "{messages}");
        Self::target().join(format!("release/{DLL_PREFIX}{}{DLL_SUFFIX}", self.name.replace('-', "_")))
    }

    fn edit(&self, file: &str, change: impl FnOnce(String) -> String) {
        let path = self.folder.path().join(file);
        fs::write(&path, change(fs::read_to_string(&path).unwrap())).unwrap();
    }
}

fn active<'a>(status: &'a Value, name: &str) -> Option<&'a Value> {
    status["plugins"].as_array()?.iter().find(|plugin| plugin["name"] == name && plugin["state"] == "active")
}

#[test]
fn each_template_joins_a_running_title_and_is_replaced_by_a_rebuild() {
    let crates = ["policy", "pass", "backend", "frontend"].map(Crate::new);
    let modules = crates.each_ref().map(Crate::build);
    let mut demo = small_demo();
    for (plugin, module) in crates.iter().zip(modules) {
        let in_place = demo.plugins().join(module.file_name().unwrap());
        fs::copy(&module, &in_place).unwrap();
        let first = json(&mut demo.command(&["use", &plugin.name]));
        assert_eq!(first["state"], "active");
        demo.play(3);

        plugin.edit("Cargo.toml", |text| text.replace("0.1.0", "0.2.0"));
        fs::copy(plugin.build(), &in_place).unwrap();
        let rebuilt = |status: &Value| active(status, &plugin.name).is_some_and(|now| now["version"] == "0.2.0");
        assert_ne!(active(&demo.wait_until("the rebuild", rebuilt), &plugin.name).unwrap()["hash"], first["hash"]);
        demo.play(3);
    }
    let status = demo.wait_until("a status", |_| true);
    assert!(crates.iter().all(|plugin| active(&status, &plugin.name).is_some()), "{status}\n{}", demo.log());
    demo.stop();
}

#[test]
fn a_plugin_that_would_abort_on_a_panic_does_not_build() {
    let plugin = Crate::new("pass");
    plugin.edit("Cargo.toml", |text| text.replace("my-pass", "aborting"));
    let output = plugin.cargo("rustc").args(["--", "-C", "panic=abort"]).output().unwrap();
    assert!(!output.status.success());
    assert_contains(&String::from_utf8_lossy(&output.stderr), "a plugin must be built with panic = \"unwind\"");
}

#[test]
fn the_new_crate_has_no_path_into_the_checkout() {
    let plugin = Crate::new("backend");
    let found = Command::new("grep").arg("-rlF").arg(e2e::root()).arg(plugin.folder.path()).output().unwrap();
    assert_eq!((found.status.code(), String::from_utf8_lossy(&found.stdout).as_ref()), (Some(1), ""));
}

#[test]
fn new_overwrites_nothing_and_takes_no_bad_name() {
    let plugin = Crate::new("policy");
    plugin.edit("src/lib.rs", |_| "mine".into());
    let new =
        |name, out: &Path| failure(e2e::hotshade().args(["plugin", "new", name, "--kind", "pass", "--out"]).arg(out));
    assert_contains(&new("other", plugin.folder.path()), "it is not empty");
    assert_eq!(fs::read_to_string(plugin.folder.path().join("src/lib.rs")).unwrap(), "mine");
    for name in ["../up", "two words", "quote\"", ""] {
        assert_contains(&new(name, &plugin.folder.path().join("new")), "is no name for a plugin");
    }
    assert!(!plugin.folder.path().join("new").exists());
}
