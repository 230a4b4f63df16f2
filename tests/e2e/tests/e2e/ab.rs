//! `hotshade ab` against the running title.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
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
    let page = title.plugins().with_file_name("report.html");
    let mut three = title.command(&["ab", "keep-all", "lru", "spirv-eviction", "--metric", "memory", "--seconds", "0"]);
    assert_eq!(json(three.arg("--report").arg(&page))["verdict"], "spirv-eviction");
    let page = fs::read_to_string(page).unwrap();
    for part in [
        "Memory over time",
        "frame over time",
        "against budget",
        "p99",
        "128 KiB at the start; eager for prepare",
        "title: the hotshade demo",
    ] {
        assert!(page.contains(part), "{part}: {page}");
    }
    assert!(!page.contains(title.plugins().to_str().unwrap()));

    let arguments = ["ab", "lru", "lru", "--method", "split", "--metric", "memory", "--seconds", "2"];
    let split = |_| json(&mut title.command(&arguments));
    let [first, second] = [0, 1].map(split);
    assert_eq!([&first["verdict"], &second["verdict"]], ["inconclusive"; 2], "{first:#}\n{second:#}");
    assert_ne!(first["notes"][0], second["notes"][0], "each split has its own salt");
    assert!(first["arms"][0]["figures"][0]["value"].as_f64() > Some(0.0), "{first:#}");

    let passes = json(&mut title.command(&["ab", "none", "dce", "--metric", "size", "--seconds", "0"]));
    let size = |arm: usize| passes["arms"][arm]["figures"][1]["value"].as_f64().unwrap();
    assert!(passes["method"] == "paired" && size(1) <= size(0) && size(1) > 0.0, "{passes:#}");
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
        (&["lru", "prefetch", "--method", "split"], "compete for the disk"),
        (&["compact-all", "compaction-tiers"], "use --method replay or restart"),
        (&["lru", "dce"], "different kinds"),
        (&["dce", "fold", "--method", "split"], "use --method paired"),
        (&["lru", "keep-all", "--method", "restart"], "needs a command"),
        (&["lru", "spirv-eviction:mapped=true", "--method", "split"], "maps a whole kind"),
        (&["lru", "keep-all", "--report", "report.pdf"], "must end in"),
    ] {
        let cause = failure(title.command(&["ab"]).args(arguments));
        assert!(cause.contains(reason), "{arguments:?}: {cause}");
        assert_eq!(config(&title), OWN_CONFIG);
    }

    let mut long = title.command(&["ab", "keep-all", "keep-all", "--method", "split", "--seconds", "1000"]);
    let long = long.stderr(Stdio::piped()).spawn().unwrap();
    title.wait_until("the experiment", |status| status["experiment"].is_object());
    assert!(failure(&mut title.command(&["ab", "lru", "lru"])).contains("another `hotshade ab`"));
    interrupt(&long);
    let output = long.wait_with_output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("interrupted"));
    assert_eq!(config(&title), OWN_CONFIG);
    title.wait_until("its end", |status| status["experiment"].is_null());

    let mut watch = title.command(&["status", "--watch"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with("Frames") && !line.ends_with('-')), "no rate was shown");
    title.stop();
    assert_eq!(lines.last().as_deref(), Some("The host has ended."));
    assert!(watch.wait().unwrap().success());
}

#[test]
fn a_restart_runs_each_arm_from_a_copy_and_leaves_the_originals() {
    let folder = tempfile::tempdir().unwrap();
    let demo = ["demo", "--interpret", "--shaders", "16", "--frames", "2", "--plugins", "plugins", "--cache", "cache"];
    e2e::succeed(hotshade().args(demo).current_dir(&folder));
    fs::write(folder.path().join("plugins/hotshade.toml"), OWN_CONFIG).unwrap();
    let contents = || {
        let files = ["plugins", "cache"].into_iter().flat_map(|name| fs::read_dir(folder.path().join(name)).unwrap());
        files.map(|file| file.unwrap().path()).map(|path| (fs::read(&path).unwrap(), path)).collect::<BTreeSet<_>>()
    };
    let before = contents();
    let restart = |command: &[&str]| {
        let mut ab = hotshade();
        ab.args(["--json", "ab", "keep-all", "lru", "--plugins", "plugins", "--cache", "cache", "--runs", "3", "--"]);
        ab.arg(hotshade().get_program()).args(command).current_dir(&folder);
        ab
    };
    let report: serde_json::Value = serde_json::from_slice(&e2e::succeed(&mut restart(&demo)).stdout).unwrap();
    assert_eq!(report["notes"][0], "Every run succeeded, with the same output.");
    for figures in [0, 1].map(|arm| report["arms"][arm]["figures"].as_array().unwrap()) {
        let value = |name: &str| figures.iter().find(|figure| figure["name"] == name).unwrap()["value"].as_f64();
        assert!(value("startup") > Some(0.0) && value("memory") > Some(0.0), "{report:#}");
        assert_eq!(value("builds"), Some(0.0), "the copy of the cache is warm");
    }
    assert!(failure(&mut restart(&["--version"])).contains("left no figures"));
    assert!(failure(&mut restart(&["nonsense"])).contains("run 1 of 6, with keep-all: the command ended with"));
    assert!(contents() == before);
}

#[test]
fn without_a_host_nothing_is_written() {
    let dir = tempfile::tempdir().unwrap();
    assert!(failure(hotshade().args(["ab", "lru", "lru", "--plugins"]).arg(dir.path())).contains("no host is running"));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn a_trace_is_compared_with_no_host() {
    let folder = tempfile::tempdir().unwrap();
    let mut trace = String::from("{\"format\":\"hotshade-trace/1\"}\n");
    for t in (0..40).map(|frame| frame * 16_000) {
        for id in 0..50 {
            let (id, event) = (id.to_string(), "use");
            let line =
                serde_json::json!({"t": t, "event": event, "id": id, "kind": "spirv", "bytes": 1000, "build_us": 9});
            trace += &format!("{line}\n");
        }
        trace += &format!("{}\n", serde_json::json!({"t": t, "event": "frame"}));
    }
    fs::write(folder.path().join("trace"), trace).unwrap();
    let run = |line: &str| json(hotshade().args(line.split(' ')).current_dir(&folder));
    let report = run("ab keep-all spirv-eviction --trace trace --metric memory");
    assert_eq!([&report["method"], &report["verdict"]], ["replay", "spirv-eviction"]);
    assert_eq!(report["arms"][0]["figures"][0]["value"], 50_000.0);
    let price = "The price: spirv-eviction does worse than keep-all in stall; reloads; bytes-read.";
    assert!(report["notes"].as_array().unwrap().contains(&price.into()), "{report:#}");
    assert_eq!(run("ab keep-all spirv-eviction --trace trace")["verdict"], "keep-all");
    assert_eq!(run("ab lru lru --trace trace --memory-budget 20kB")["verdict"], "inconclusive");

    assert_eq!(run("ab keep-all spirv-eviction:kinds=plan,spirv --trace trace")["verdict"], "keep-all");

    run("replay trace --policy spirv-eviction --sweep --report page.html");
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains("lru is better") && page.contains("against budget") && page.contains("foresight"), "{page}");
}

/// Warm sessions that register 100 plans, each a read of 200 µs, and draw 10 of them: 5 before the mark, and 5 after.
#[test]
fn a_replays_report_has_registrations_marks_and_frame_times() {
    let folder = tempfile::tempdir().unwrap();
    let mut lines = vec![serde_json::json!({"format": "hotshade-trace/1"})];
    for _ in 0..2 {
        let entry = |t, event, id: u64| {
            let id = id.to_string();
            serde_json::json!({"t": t, "event": event, "id": id, "kind": "plan", "bytes": 50_000, "build_us": 1})
        };
        lines.push(serde_json::json!({"t": 0, "event": "session", "warm": true}));
        lines.extend((0..100).map(|id| entry(0, "register", id)));
        for (frame, t) in (0..40).map(|frame| (frame, 500_000 + frame * 10_000)) {
            lines.extend((frame == 30).then(|| serde_json::json!({"t": t, "event": "mark", "name": "<boss>"})));
            lines.extend((0..5).map(|id| entry(t, "use", id + frame / 30 * 5)));
            lines.push(serde_json::json!({"t": t, "event": "frame"}));
        }
    }
    fs::write(folder.path().join("trace"), lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    let command = |line: &str| {
        let mut ab = hotshade();
        ab.args(line.split(' ')).args(["--trace", "trace"]).current_dir(&folder);
        ab
    };
    let figure = |report: &serde_json::Value, arm: usize, name: &str| {
        let figures = report["arms"][arm]["figures"].as_array().unwrap();
        figures.iter().find(|figure| figure["name"] == name).unwrap()["value"].as_f64().unwrap()
    };
    let report = json(&mut command("ab eager lazy-plans"));
    assert_eq!([&report["metric"], &report["verdict"]], ["wait", "lazy-plans"]);
    let waits = [0, 1].map(|arm| ["registration", "wait"].map(|name| figure(&report, arm, name)));
    assert_eq!(waits, [[40_000.0, 40_000.0], [0.0, 4000.0]]);
    assert_eq!(report["marks"][1], serde_json::json!({"frame": 70, "name": "<boss>"}));
    assert_eq!([&report["session"]["first_frame_us"], &report["session"]["frame_us"]], [500_000.0, 10_000.0]);
    let slowest = [0, 1].map(|arm| (report["arms"][arm]["frame_p99_us"].as_u64().unwrap() + 50) / 100);
    assert_eq!(slowest, [100, 110]);

    let boss = json(&mut command("ab eager lazy-plans --from <boss>"));
    assert_eq!([&boss["frames"], &boss["arms"][1]["uses"], &boss["arms"][1]["reloads"]], [20, 100, 10]);
    assert_eq!([0, 1].map(|arm| figure(&boss, arm, "wait")), [0.0, 2000.0]);
    assert_eq!(json(&mut command("ab eager lazy-plans --to <boss>"))["frames"], 60);
    assert!(failure(&mut command("ab eager lazy-plans --to bass")).contains("there is no mark \"bass\""));

    let ahead = json(&mut command("ab lru prefetch --memory-budget 300kB"));
    assert_eq!(
        [&report["arms"][0]["figures"][0]["basis"], &ahead["arms"][0]["figures"][0]["basis"]],
        ["measured", "modelled"]
    );
}
