//! One plugin of each kind, built from its released source with the plugin-api of its day.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use e2e::{Demo, json, succeed};

use crate::frozen;

const KINDS: [&str; 4] = ["policy", "frontend", "pass", "backend"];

/// They are built like the templates in the other tests, whose dependencies they share.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("templates");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(frozen("plugins")).args(["build", "--release", "--locked"]);
    succeed(cargo.env("CARGO_TARGET_DIR", &target).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"));
    target.join("release")
});

fn module(kind: &str) -> PathBuf {
    BUILT.join(format!("libold_{kind}.so"))
}

#[test]
fn each_joins_a_running_title_whose_frames_stay_right() {
    let modules = KINDS.map(module);
    let mut demo = Demo::start_with(|command, _| {
        command.args(["--shaders", "16", "--picture"]);
    });
    let builds = |status: &serde_json::Value| status["runtime"]["builds"].as_u64().unwrap();
    let mut before = 0;
    for (kind, module) in KINDS.iter().zip(modules) {
        before = builds(&demo.wait_until("a status", |_| true));
        fs::copy(&module, demo.plugins().join(module.file_name().unwrap())).unwrap();
        assert_eq!(json(&mut demo.command(&["use", &format!("old-{kind}")]))["state"], "active");
    }
    demo.wait_until("their shaders", |status| builds(status) > before + 10 && status["runtime"]["pending"] == 0);
    demo.play(3);
    let status = demo.wait_until("a status", |_| true);
    let modules = status["plugins"].as_array().unwrap().iter().filter(|plugin| plugin["file"].is_string());
    assert_eq!(modules.filter(|plugin| plugin["state"] == "active").count(), KINDS.len(), "{status:#}");
    demo.stop();
}

#[test]
fn the_policy_still_conforms() {
    succeed(e2e::hotshade().args(["plugin", "check"]).arg(module("policy")));
}

/// A released library runs whichever `hotshade` it finds as its helper.
#[test]
fn the_helper_answers_as_a_released_library_expects() {
    let output = succeed(e2e::hotshade().args(["plugin", "probe"]).arg(module("pass")));
    let text = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("hotshade-probe: ")).collect();
    assert_eq!(lines, ["started", "accepted"]);
}
