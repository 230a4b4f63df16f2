//! A plugin that panics, stalls or returns something wrong is set aside, and the draw is served all the same.

use std::thread;
use std::time::Duration;

use hotshade::runtime::{Error, Schedule};

use crate::fakes::{END, Gate, checksum};
use crate::harness::*;

const FAKES: [&str; 4] = ["toy", "first", "second", "spell"];

#[track_caller]
fn assert_only_set_aside(emulator: &Emulator, culprit: &str, cause: &str) {
    for name in FAKES {
        match emulator.reason(name) {
            Some(reason) => assert!(name == culprit && reason.contains(cause), "{name}: {reason}"),
            None => assert_ne!(name, culprit),
        }
    }
}

#[test]
fn each_kind_of_plugin_is_replaced_by_its_predecessor_when_it_panics() {
    for culprit in FAKES {
        let emulator = Emulator::start("");
        emulator.swap(&format!("options.{culprit}.act = 'panic'"));
        assert_eq!(emulator.show(&[END]).checksum, checksum(&[END]));
        assert_only_set_aside(&emulator, culprit, "as the test asked");
    }
}

/// The passes panic on bad IR, so this also shows that a culprit's victim is not blamed.
#[test]
fn a_wrong_result_is_traced_to_the_plugin_that_gave_it() {
    for (culprit, cause) in FAKES.into_iter().zip(["bad IR", "bad IR", "bad IR", "not whole SPIR-V"]) {
        let emulator = Emulator::start("");
        emulator.swap(&format!("options.{culprit}.act = 'wrong'"));
        assert_eq!(emulator.show(&[END]).checksum, checksum(&[END]));
        assert_only_set_aside(&emulator, culprit, cause);
        assert_eq!(emulator.runtime.plugins().current().passes.len(), 2, "{culprit}");
    }
}

#[test]
fn a_stalled_thread_is_replaced_and_those_that_waited_for_it_are_served() {
    for workers in [1, 3] {
        let (name, limit) = (format!("stall-{workers}"), Duration::from_secs(2));
        let emulator = Emulator::start_with("", |config| (config.workers, config.plugin_timeout) = (workers, limit));
        let shader = emulator.register(&[END], Schedule::Deferred).unwrap();
        emulator.swap(&format!("options.first.gate = '{name}'"));
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| assert_eq!(emulator.draw(&shader).unwrap().checksum, checksum(&[END])));
            }
        });
        assert_only_set_aside(&emulator, "first", "it stalled for more than 2s");
        assert_eq!((Gate::named(&name).arrivals(1).len(), emulator.work()), (1, (1, 1)));
        // The abandoned thread is still stuck, and nothing waits for it.
        emulator.stop();
        Gate::named(&name).open();
    }
}

#[test]
fn a_stall_that_nothing_can_replace_fails_its_shader_once_and_the_runtime_goes_on() {
    let options = "backend = 'backend-spirv'\noptions.backend-spirv.gate = 'last'";
    let limit = Duration::from_secs(1);
    let emulator = Emulator::start_with(options, |config| (config.workers, config.plugin_timeout) = (1, limit));
    let shader = emulator.register(&[END], Schedule::Deferred).unwrap();
    for _ in 0..2 {
        let error = emulator.draw(&shader).unwrap_err();
        assert!(matches!(&error, Error::Plugin { plugin: "backend-spirv", reason, .. } if reason.contains("stalled")));
    }
    assert_eq!((Gate::named("last").arrivals(1).len(), emulator.runtime.plugins().swaps()), (1, 0));
    emulator.swap("");
    assert_eq!(emulator.draw(&shader).unwrap().checksum, checksum(&[END]));
    emulator.stop();
    Gate::named("last").open();
}

#[test]
fn a_policy_that_panics_or_stalls_gives_its_slot_back_to_its_predecessor() {
    for (fault, cause) in [("act = 'panic'", "as the test asked"), ("gate = 'policy'", "stalled")] {
        let emulator = Emulator::start_with("policy.prepare = 'lazy'", |config| {
            config.cache.policy_stall = Duration::from_secs(if cause == "stalled" { 3 } else { 300 });
            config.cache.policy_wait = Duration::from_secs(2);
        });
        emulator.swap(&format!("policy.prepare = 'lazy'\noptions.lazy.{fault}"));
        assert_eq!(emulator.show(&[END]).checksum, checksum(&[END]));
        wait_for("the policy to be set aside", || emulator.reason("lazy").is_some());
        assert!(emulator.reason("lazy").unwrap().contains(cause), "{:?}", emulator.reason("lazy"));
        // An empty slot builds at once, so a build that is put off shows that the predecessor is back.
        let mut tags = 1..;
        wait_for("the predecessor", || {
            let before = emulator.work();
            emulator.register(&[tags.next().unwrap(), END], Schedule::Now).unwrap();
            emulator.work() == before
        });
    }
    Gate::named("policy").open();
}
