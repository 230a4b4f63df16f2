//! `hotshade ab` against the running title.

use std::fs;
use std::process::Stdio;

use e2e::{Demo, failure, hotshade, interrupt, json, module};

const OWN_CONFIG: &str = "# Mine.\n[policy]\nresidency = \"lru\"\n";

fn start() -> Demo {
    Demo::start_with(|_, plugins| fs::write(plugins.join("hotshade.toml"), OWN_CONFIG).unwrap())
}

fn config(title: &Demo) -> String {
    fs::read_to_string(title.plugins().join("hotshade.toml")).unwrap()
}

#[test]
fn a_module_is_dropped_in_compared_and_swapped_in() {
    let mut title = start();
    let file = module("policy_spirv_eviction");
    fs::copy(&file, title.plugins().join(file.file_name().unwrap())).unwrap();
    let is_module = |plugin: &&serde_json::Value| plugin["name"] == "spirv-eviction" && plugin["file"].is_string();
    let find = |status: &serde_json::Value| status["plugins"].as_array().unwrap().iter().find(is_module).cloned();
    let status = title.wait_until("two laps", |status| find(status).is_some() && status["frame"].as_u64() > Some(240));

    let page = title.plugins().with_file_name("report.MD");
    let mut ab = title.command(&["ab", "keep-all", "spirv-eviction", "--metric", "memory", "--seconds", "0.5"]);
    let report = json(ab.arg("--report").arg(&page));
    assert_eq!(report["verdict"], "spirv-eviction", "{report:#}");
    assert_eq!(report["arms"][1]["hash"], find(&status).unwrap()["hash"]);
    assert_eq!(report["arms"][0]["uses"], report["arms"][1]["uses"]);
    assert!(fs::read_to_string(page).unwrap().starts_with("**spirv-eviction is better"));

    for metric in ["memory", "stall"] {
        let same = json(&mut title.command(&["ab", "lru", "lru", "--metric", metric, "--seconds", "0.5"]));
        assert_eq!(same["verdict"], "inconclusive", "{same:#}");
    }
    assert_eq!(config(&title), OWN_CONFIG);

    e2e::succeed(&mut title.command(&["use", "spirv-eviction"]));
    title.play(30);
    assert_eq!(title.stop()["swaps"], 1);
}

#[test]
fn refusals_give_the_reason_and_an_interrupt_puts_the_file_back() {
    let mut title = start();
    for (arguments, reason) in [
        (&["lru", "missing"][..], "cannot use missing"),
        (&["lru", "lru:colour=red"], "colour"),
        (&["lru", "eager"], "different slots"),
        (&["lru", "keep-all", "--metric", "disk"], "do not choose what is stored"),
        (&["lru", "keep-all", "--metric", "gpu-time"], "a shadow draws no frame"),
        (&["lru", "keep-all", "--metric", "speed"], "is no metric"),
        (&["lru", "keep-all", "--report", "report.pdf"], "must end in"),
    ] {
        let cause = failure(title.command(&["ab"]).args(arguments));
        assert!(cause.contains(reason), "{arguments:?}: {cause}");
        assert_eq!(config(&title), OWN_CONFIG);
    }

    let long = title.command(&["ab", "lru", "keep-all", "--seconds", "1000"]).stderr(Stdio::piped()).spawn().unwrap();
    title.wait_until("the experiment", |status| status["experiment"].is_object());
    assert!(failure(&mut title.command(&["ab", "lru", "lru"])).contains("another `hotshade ab`"));
    interrupt(&long);
    let output = long.wait_with_output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("interrupted"));
    assert_eq!(config(&title), OWN_CONFIG);
    title.wait_until("its end", |status| status["experiment"].is_null());
    title.stop();
}

#[test]
fn without_a_host_nothing_is_written() {
    let dir = tempfile::tempdir().unwrap();
    assert!(failure(hotshade().args(["ab", "lru", "lru", "--plugins"]).arg(dir.path())).contains("no host is running"));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}
