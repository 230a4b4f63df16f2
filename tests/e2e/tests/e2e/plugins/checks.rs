//! `hotshade plugin check` passes sound plugins, and names the fault of each unsound one.

use super::*;

fn check(module: Vec<u8>, arguments: &[&str]) -> (Command, TempDir) {
    let dir = directory();
    land(dir.path(), FILE, module);
    let mut command = e2e::hotshade();
    command.args(["plugin", "check"]).arg(dir.path().join(FILE)).args(arguments);
    (command, dir)
}

#[track_caller]
fn assert_passes(target: &str, last_check: &str) {
    let report = e2e::json(&mut check(fs::read(e2e::module(target)).unwrap(), &["--timeout", "300"]).0);
    let last = report["checks"].as_array().unwrap().last().unwrap();
    assert_eq!((&report["passed"], &last["name"]), (&true.into(), &last_check.into()), "{report}");
    assert!(!report.to_string().contains("NOT RUN"), "{report}");
}

#[track_caller]
fn assert_fails(target: &str, cases: &[(&str, &str, &str)]) {
    for (behaviour, name, detail) in cases {
        let cause = e2e::failure(&mut check(variant(target, behaviour), &["--timeout", "300"]).0);
        assert_contains(&cause, &format!("{FILE} fails the check \"{name}\": "));
        assert_contains(&cause, detail);
    }
}

#[test]
fn the_policies_pass() {
    assert_passes("template-policy", "takes any saved state");
    let names = "eager release-undrawn lazy-plans keep-all spirv-eviction lru prefetch compact-all compaction-tiers";
    for name in names.split(' ') {
        assert_passes(&format!("policy-{name}"), "takes any saved state");
    }
}

#[test]
fn the_template_pass_passes() {
    assert_passes("template-pass", "gives right results");
}

#[test]
fn the_template_frontend_passes() {
    assert_passes("template-frontend", "gives right results");
}

#[test]
fn the_template_backend_passes() {
    assert_passes("template-backend", "gives right results");
}

#[test]
fn each_fault_of_a_pass_is_named() {
    let cases = [
        ("crash-in-load", "loads", "it crashed"),
        ("panic-in-new", "starts", "as asked"),
        ("panic-in-run", "is a pure function", "it panicked at tests/modules/src/lib.rs"),
        ("crash-in-run", "is a pure function", "it ended the process on "),
        ("bad-ir", "is a pure function", "it returned bad IR"),
        ("secretly", "is a pure function", "said that it had not"),
        ("fickle", "is a pure function", "the second time"),
        ("wrong", "gives right results", "the result is wrong"),
    ];
    assert_fails("test-pass", &cases);
}

#[test]
fn each_fault_of_a_backend_is_named() {
    let cases = [
        ("panic-in-specialise", "gives right results", "as asked"),
        ("no-modules", "gives right results", "it returned no module"),
    ];
    assert_fails("test-backend", &cases);
}

#[test]
fn each_fault_of_a_policy_is_named() {
    let cases = [
        ("panic-in-run", "advises soundly as residency", "as asked"),
        ("invalid", "advises soundly as residency", "invalid"),
        ("fickle", "advises soundly as residency", "advised differently"),
        ("fickle-state", "advises soundly as residency", "advised differently"),
        ("slow", "advises soundly as residency", "too slow"),
        ("trusts-state", "takes any saved state", "as asked"),
    ];
    assert_fails("test-policy", &cases);
}

#[test]
fn a_stall_ends_the_check() {
    assert_contains(&e2e::failure(&mut check(pass("stall-in-run"), &["--timeout", "5"]).0), "it stalled for 5s");
}

#[test]
fn what_is_no_module_fails() {
    assert_contains(&e2e::failure(&mut check(b"text".repeat(9), &[]).0), "it is not a library for this system");
    assert_contains(&e2e::failure(&mut check(pass(""), &["--set", "level=-1"]).0), "level is negative");
    assert_contains(&e2e::failure(e2e::hotshade().args(["plugin", "check", "absent.so"])), "absent.so: No such file");
}
