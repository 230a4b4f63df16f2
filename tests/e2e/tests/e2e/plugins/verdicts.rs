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
fn a_pass_that_spoils_only_some_materials_fails_the_picture_and_bisect_names_it() {
    let (dir, failures) = (directory(), tempfile::tempdir().unwrap());
    land(dir.path(), FILE, pass("wrong-pixels"));
    land(dir.path(), "hotshade.toml", format!("passes = [\"{NAME}\"]"));
    let mut demo = command(dir.path(), &["demo", "--picture", "--shaders", "16", "--frames", "1"]);
    let cause = e2e::failure(demo.arg("--save-failures").arg(failures.path()));
    assert_contains(&cause, "1 of 1 frames were wrong; the first was frame 0, the picture: ");
    assert_contains(&cause, "pixels are not the GLSL source's");

    let saved = |name: &str| failures.path().join(name);
    assert_ne!(std::fs::read(saved("picture.png")).unwrap(), std::fs::read(saved("picture-expected.png")).unwrap());
    assert_contains(&e2e::failure(command(dir.path(), &["bisect"]).arg(saved("picture-toon.json"))), NAME);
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

#[test]
fn a_policy_that_panics_in_a_replay_gives_no_figures() {
    let dir = directory();
    land(dir.path(), FILE, variant("test-policy", "panic-in-run"));
    land(dir.path(), "play.jsonl", "{\"format\": \"hotshade-trace/1\"}\n{\"t\": 0, \"event\": \"frame\"}\n");
    let cause =
        e2e::failure(command(dir.path(), &["replay", "--policy", NAME]).arg("--").arg(dir.path().join("play.jsonl")));
    assert!(cause.contains(NAME) && cause.contains("as asked"), "{cause}");
}

#[test]
fn a_policy_that_panics_leaves_its_saved_state_as_it_was() {
    use hotshade_plugin_api::policy::{Advice, Slot, View};

    let host = Host::start();
    host.land(FILE, variant("test-policy", "panic-in-run"));
    let mut policy = host.plugins.policy(NAME, &[]).unwrap().create().unwrap();
    policy.start(Slot::RESIDENCY, b"learnt");
    policy.advise(&[], &View::new(0, Default::default(), "", &[]), &mut Advice::default());
    assert_eq!(policy.save(), b"learnt");
}

#[test]
fn a_run_gets_a_module_whose_option_was_refused_and_no_built_in_for_one_that_is_broken() {
    use hotshade::internal::experiment::restart::{Setup, lay_out};
    use hotshade::internal::experiment::{Design, Method, Metric, Subject};

    let host = Host::start();
    land(host.dir.path(), "hotshade.toml", "");
    host.land(FILE, pass(""));
    e2e::failure(&mut host.command(&["use", NAME, "--set", "level=-1"]));
    let dce = fs::read(e2e::module("pass-dce")).unwrap();
    host.land("libdce.so", &dce);
    let status = host.land("libdce.so", &dce[..4096]);
    let run = |arms: [&str; 2]| {
        let design = Design::new(arms.map(|arm| arm.parse().unwrap()).into(), Method::Restart, Metric::Startup);
        let setup = Setup { plugins: host.dir.path(), cache: None, runs: 1 };
        lay_out(&design.arms[0], &design, &Subject::Pass, &setup, &status).map(drop)
    };
    assert_eq!([run(["none", NAME]), run([NAME, "none"])], [Ok(()), Ok(())]);
    assert_contains(&run(["dce", "none"]).unwrap_err(), "no longer a file");
}

#[test]
fn a_backend_wins_only_if_its_code_runs_right_and_it_refuses_nothing() {
    let title = e2e::Demo::start_with(|demo, dir| {
        demo.args(["--shaders", "16"]);
        for (name, behaviour) in [("subject-1", "wrong"), ("subject-2", "padded"), ("subject-3", "choosy")] {
            let file = format!("{name}.{}", std::env::consts::DLL_EXTENSION);
            land(dir, &file, patched(variant("test-backend", behaviour), NAME, name));
        }
    });
    let ab = |arms: [&str; 2]| title.command(&["ab", arms[0], arms[1], "--metric", "size", "--seconds", "1"]);
    let cause = e2e::failure(&mut ab(["subject-1", "backend-spirv"]));
    assert_contains(&cause, "subject-1 fails on the demo's shaders");
    assert_contains(&cause, "the result is wrong");

    let unrun = e2e::json(e2e::without_vulkan(&mut ab(["subject-2", "backend-spirv"])));
    assert_eq!(unrun["summary"], "Inconclusive: backend-spirv leads in size, but its code has not been run.");
    let choosy = e2e::json(e2e::without_vulkan(&mut ab(["subject-2", "subject-3"])));
    assert_contains(choosy["summary"].as_str().unwrap(), "subject-3 leads in size, but it refuses shaders");
    assert!(choosy["arms"][0]["refused"] == 0 && choosy["arms"][1]["refused"].as_u64() > Some(0), "{choosy:#}");
    title.stop();
}
