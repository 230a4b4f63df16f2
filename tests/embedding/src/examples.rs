//! The two example hosts, and the command line against them while they run.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};

use e2e::{interrupt, json, succeed, wait_for};
use serde_json::{Value, json};

use crate::{built, dist, hotshade, printed};

const MODULE: &str = "libpolicy_spirv_eviction.so";
/// About twenty minutes, which ends an example even if the test is killed.
const FRAMES: &str = "150000";

/// An example that is playing in a folder. Dropping it ends the process.
struct Playing<'a> {
    process: Child,
    folder: &'a Path,
}

impl<'a> Playing<'a> {
    fn start(mut example: Command, folder: &'a Path) -> Self {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(folder.join(name)).unwrap());
        let process = example.args(["cache", "plugins", FRAMES]).stdout(stdout).stderr(stderr).spawn().unwrap();
        let mut playing = Self { process, folder };
        playing.play(1);
        playing
    }

    fn command(&self, arguments: &[&str]) -> Command {
        hotshade(self.folder, &[arguments, &["--plugins", "plugins"]].concat())
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    fn wait_until(&mut self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || {
            assert!(self.process.try_wait().unwrap().is_none(), "it ended before {what}:\n{}", self.read("stderr"));
            let output = self.command(&["status", "--json"]).output().unwrap();
            output.status.success().then(|| serde_json::from_slice(&output.stdout).unwrap()).filter(&condition)
        })
    }

    fn play(&mut self, frames: u64) {
        let start = self.wait_until("a status", |_| true)["frame"].as_u64().unwrap();
        self.wait_until("more frames", |status| status["frame"].as_u64() >= Some(start + frames));
    }

    /// Drops a module in, and waits until the host has tried and loaded it.
    fn add_module(&mut self) {
        fs::copy(dist().join("plugins").join(MODULE), self.folder.join(MODULE)).unwrap();
        fs::rename(self.folder.join(MODULE), self.folder.join("plugins").join(MODULE)).unwrap();
        let is_loaded = |plugin: &Value| plugin["file"].is_string() && plugin["state"] == "loaded";
        self.wait_until("the module", |status| status["plugins"].as_array().unwrap().iter().any(is_loaded));
    }

    /// Stops it as Ctrl-C would, and returns its summary. It must have found the helper.
    fn stop(mut self) -> Value {
        interrupt(&self.process);
        let (status, log) = (wait_for("its end", || self.process.try_wait().unwrap()), self.read("stderr"));
        assert!(status.success() && !log.contains("helper"), "{status}:\n{}{log}", self.read("stdout"));
        serde_json::from_str(&self.read("stdout")).unwrap_or_else(|_| panic!("{}", self.read("stdout")))
    }
}

impl Drop for Playing<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn play_for(mut example: Command, frames: &str) -> Value {
    let summary = printed(example.args(["cache", "plugins", frames]));
    serde_json::from_str(&summary).unwrap_or_else(|_| panic!("{summary}"))
}

#[test]
fn a_host_with_its_own_compiler_has_its_policies_compared_and_swapped() {
    let folder = tempfile::tempdir().unwrap();
    let example = || built("static/own-compiler", folder.path());
    let mut host = Playing::start(example(), folder.path());
    host.add_module();
    host.play(60);
    let report =
        json(&mut host.command(&["ab", "keep-all", "spirv-eviction", "--metric", "memory", "--seconds", "0.5"]));
    assert_eq!(report["verdict"], "spirv-eviction", "{report:#}");

    let resident = |status: &Value| status["cache"]["resident_bytes"].as_u64().unwrap();
    let before = resident(&host.wait_until("a status", |_| true));
    succeed(&mut host.command(&["use", "spirv-eviction"]));
    host.wait_until("evictions", |status| {
        resident(status) < before / 4 && status["cache"]["reloads"].as_u64() > Some(0)
    });
    let summary = host.stop();
    assert_eq!([&summary["wrong"], &summary["compiles"], &summary["swaps"]], [0, 200, 1], "{summary}");

    let warm = play_for(example(), "10");
    assert_eq!([&warm["frames"], &warm["wrong"], &warm["compiles"]], [10, 0, 0], "{warm}");
    let mut restart = hotshade(folder.path(), &["--json", "ab", "eager", "lazy-plans", "--runs", "3"]);
    restart.args(["--plugins", "plugins", "--cache", "cache", "--"]).arg(example().get_program());
    let report: Value = serde_json::from_str(&printed(restart.args(["cache", "plugins", "3"]))).unwrap();
    assert_eq!(report["notes"][0], "Every run succeeded, with the same output.", "{report:#}");
}

#[test]
fn a_host_that_draws_through_the_recompiler_has_passes_and_policies_compared_and_swapped() {
    let folder = tempfile::tempdir().unwrap();
    let example = || {
        let mut command = built("recompiler", folder.path());
        // The layer writes to standard output, which must be the summary alone.
        command.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
        command
    };
    let cold = json!({"frames": 12, "wrong": 0, "compiles": 7, "swaps": 0, "prewarmed": 0, "made_in_play": 6});
    assert_eq!(play_for(example(), "12"), cold);
    let warm = json!({"frames": 12, "wrong": 0, "compiles": 0, "swaps": 0, "prewarmed": 6, "made_in_play": 0});
    assert_eq!(play_for(example(), "12"), warm);

    let mut host = Playing::start(example(), folder.path());
    host.add_module();
    host.play(40);
    let passes = json(&mut host.command(&["ab", "none", "dce", "--metric", "size", "--seconds", "0"]));
    let size = |arm: usize| passes["arms"][arm]["figures"][1]["value"].as_f64().unwrap();
    assert!(passes["method"] == "paired" && size(1) <= size(0) && size(1) > 0.0, "{passes:#}");
    let same = json(&mut host.command(&["ab", "lru", "lru", "--metric", "memory", "--seconds", "0.5"]));
    assert!(same["verdict"] == "inconclusive" && same["arms"][0]["uses"].as_u64() > Some(40), "{same:#}");

    succeed(&mut host.command(&["use", "dce", "--off"]));
    host.wait_until("the successors", |status| status["runtime"]["builds"].as_u64() >= Some(7));
    succeed(&mut host.command(&["use", "spirv-eviction"]));
    host.play(20);
    let summary = host.stop();
    assert_eq!([&summary["wrong"], &summary["swaps"]], [0, 2], "{summary}");
}
