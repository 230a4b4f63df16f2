//! From a wrong frame of the title to the shader and the pass behind it.

use e2e::{failure, json};

use super::*;

fn with_pass(behaviour: &str) -> TempDir {
    let dir = directory();
    land(dir.path(), FILE, pass(behaviour));
    land(dir.path(), "hotshade.toml", format!("passes = ['copy', '{NAME}', 'dce']"));
    dir
}

#[test]
fn a_saved_failure_leads_to_the_pass_that_caused_it() {
    let (wrong, saved) = (with_pass("wrong"), tempfile::tempdir().unwrap());
    let failures = saved.path().join("failures");
    let mut demo = command(wrong.path(), &["demo", "--interpret", "--gallery", "--shaders", "16", "--frames", "6"]);
    assert!(failure(demo.arg("--save-failures").arg(&failures)).contains("frames were wrong"));
    let job = fs::read_dir(&failures).unwrap().map(|entry| entry.unwrap().path()).min().unwrap();

    let cause = failure(command(wrong.path(), &["bisect", "--interpret"]).arg(&failures));
    assert!(cause.starts_with(&format!("error: {} (shader ", job.display())), "{cause}");
    assert!(cause.contains(&format!("): the pass {NAME}: the word at 0x4")), "{cause}");

    let cause = failure(command(with_pass("bad-ir").path(), &["bisect", "--interpret"]).arg(&job));
    assert!(cause.contains(&format!("the pass {NAME}: it panicked, stalled or returned a bad result")), "{cause}");

    // With our own plugins, neither a pass nor the device changes anything.
    let report = json(e2e::hotshade().arg("bisect").arg(&job));
    assert_eq!(report, serde_json::json!({"jobs": 1, "findings": []}));
}
