//! A faulty plugin cannot pass for a good one, in the title or in an experiment.

use super::*;

#[test]
fn a_pass_that_changes_results_fails_the_title() {
    let dir = directory();
    land(dir.path(), FILE, pass("wrong"));
    land(dir.path(), "hotshade.toml", format!("passes = [\"{NAME}\"]"));
    let cause = e2e::failure(&mut command(dir.path(), &["demo", "--shaders", "16", "--frames", "8"]));
    assert!(cause.contains("of 8 frames were wrong; the first was frame "), "{cause}");
}

#[test]
fn an_arm_that_panics_gives_no_verdict() {
    let mut title = e2e::Demo::start_with(|demo, dir| {
        demo.args(["--shaders", "16"]);
        land(dir, FILE, variant("test-policy", "panic-in-run"));
    });
    let cause = e2e::failure(&mut title.command(&["ab", "lru", NAME, "--seconds", "0"]));
    assert!(cause.contains(NAME) && cause.contains("as asked"), "{cause}");
    title.play(3);
    title.stop();
}
