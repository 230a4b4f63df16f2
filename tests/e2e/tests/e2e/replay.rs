//! `hotshade replay`, on the demo's own trace and on files as others write them.

use std::fs;

#[test]
fn the_demos_trace_replays_under_each_arm() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("play.jsonl.zst");
    let mut demo = e2e::hotshade();
    demo.args(["demo", "--interpret", "--shaders", "16", "--frames", "3", "--trace"]).arg(&trace);
    e2e::succeed(&mut demo);

    let arms = ["keep-all", "lazy-plans+spirv-eviction:kinds=spirv", "prefetch"];
    let mut replay = e2e::hotshade();
    replay.arg("replay").arg(&trace).args(["--memory-budget", "1GB,8kB", "--policy"]).args(arms);
    let outcome = e2e::json(e2e::without_vulkan(&mut replay));
    assert_eq!((&outcome["trace"]["frames"], &outcome["arms"][1]["policy"]), (&3.into(), &arms[1].into()));
    assert_eq!((&outcome["arms"][0]["reloads"], &outcome["arms"][0]["bytes_read"]), (&0.into(), &0.into()));
    assert!(outcome["arms"][1]["peak_bytes"].as_u64() < outcome["arms"][0]["peak_bytes"].as_u64(), "{outcome}");
    let sweep = outcome["sweep"].as_array().unwrap();
    assert_eq!(sweep.len(), 2 * (arms.len() + 2));
    assert!(sweep.iter().all(|arm| arm["uses"] == sweep[0]["uses"] && arm["advice_invalid"] == 0), "{outcome}");
}

#[test]
fn a_cut_line_is_a_warning_and_a_bad_one_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let replay = |last: &str| {
        fs::write(&file, format!("{{\"format\":\"hotshade-trace/1\"}}\n{last}")).unwrap();
        let mut command = e2e::hotshade();
        command.arg("replay").arg(file.path());
        command
    };
    let output = e2e::succeed(&mut replay(r#"{"t":0,"eve"#));
    assert!(String::from_utf8_lossy(&output.stderr).contains("line 2: it is cut short"));
    assert!(e2e::failure(&mut replay(r#"{"t":0,"event":"use"}"#)).contains("line 2: \"id\" is missing"));
    assert!(e2e::failure(replay("").args(["--policy", "lur"])).contains("lur"));
}

/// As in a real title: most of what is registered is never drawn, and tiny plans lie beside a few huge modules.
#[test]
fn prefetch_beats_lru_within_twice_its_reads_where_sizes_differ_wildly() {
    let entry = |t: usize, event: &str, id: usize| {
        let bytes = [340, if id % 26 == 1 { 70_000 } else { 2000 + id * 37 % 9000 }][id % 2];
        format!("{{\"t\":{t},\"event\":\"{event}\",\"id\":\"{id}\",\"kind\":\"spirv\",\"bytes\":{bytes}}}\n")
    };
    let mut trace = String::from("{\"format\":\"hotshade-trace/1\"}\n");
    trace.extend((0..12_000).map(|id| entry(0, "register", id)));
    for frame in 0..960 {
        let (t, area) = (frame * 16_000, [0, 1, 0, 2, 3, 2, 0, 4, 5, 1][frame / 12 % 10]);
        trace.extend((area * 12..area * 12 + 12).chain(72..78).map(|id| entry(t, "use", id)));
        trace += &format!("{{\"t\":{t},\"event\":\"frame\"}}\n");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, trace).unwrap();
    let arguments = ["--memory-budget", "128KiB", "--policy", "prefetch", "lru"];
    let outcome = e2e::json(e2e::hotshade().arg("replay").arg(file.path()).args(arguments));
    let share = |key: &str| outcome["arms"][0][key].as_f64().unwrap() / outcome["arms"][1][key].as_f64().unwrap();
    assert!(share("reloads") < 0.6 && share("bytes_read") <= 2.0, "{outcome}");
}

/// Memory holds either scene and most of the other. Giving up the scene on screen would cost a reload in every frame.
#[test]
fn prefetch_keeps_the_scene_on_screen_before_a_hub_that_is_drawn_more_often() {
    let mut trace = String::from("{\"format\":\"hotshade-trace/1\"}\n");
    for frame in 0..110 {
        let (t, area) =
            (frame * 16_667, if frame / 5 % 2 == 0 { 0 } else { [1, 2, 3, 4, 5, 2, 6, 7, 1, 4, 3][frame / 10] });
        let entry = |(at, id)| {
            let t = t + at * 200;
            format!("{{\"t\":{t},\"event\":\"use\",\"id\":\"{id}\",\"kind\":\"spirv\",\"bytes\":40000}}\n")
        };
        trace.extend((area * 50..area * 50 + 50).enumerate().map(entry));
        trace += &format!("{{\"t\":{},\"event\":\"frame\"}}\n", t + 16_600);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, trace).unwrap();
    let arguments = ["--memory-budget", "3200000", "--policy", "prefetch", "lru"];
    let outcome = e2e::json(e2e::hotshade().arg("replay").arg(file.path()).args(arguments));
    assert!(outcome["arms"][0]["reloads"].as_u64() < outcome["arms"][1]["reloads"].as_u64(), "{outcome}");
}
