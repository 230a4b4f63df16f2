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
