//! Plugins change while shaders are drawn and compiled.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use hotshade::runtime::{Layout, Schedule};

use crate::fakes::{END, Gate, checksum};
use crate::harness::*;

#[test]
fn an_old_shader_serves_until_its_successor_is_ready_and_swapping_back_is_free() {
    let (emulator, gate) = (Emulator::start(""), Gate::named("successor"));
    let shader = emulator.register(&[END], Schedule::Now).unwrap();
    let held = emulator.resolve(&shader, &Layout::default(), 0).unwrap();
    assert!(emulator.runtime.touch(&held));

    emulator.swap("options.spell = { flavour = 1, gate = 'successor' }");
    assert!(!emulator.runtime.touch(&held));
    assert_eq!(emulator.draw(&shader).unwrap().flavour, 0);
    gate.arrivals(1);
    assert_eq!(emulator.draw(&shader).unwrap().flavour, 0);
    gate.open();
    emulator.settle();
    assert_eq!(emulator.draw(&shader).unwrap().flavour, 1);
    let counters = emulator.runtime.counters();
    assert_eq!((counters.stalls, counters.stale_draws, emulator.work()), (1, 2, (2, 2)));

    emulator.swap("");
    emulator.draw(&shader).unwrap();
    emulator.settle();
    assert_eq!((emulator.draw(&shader).unwrap(), emulator.work()), (spelled(&held), (2, 2)));
}

#[test]
fn a_module_that_is_first_needed_after_a_swap_comes_from_the_new_plugins() {
    let emulator = Emulator::start("");
    let [drawn, undrawn] = [1, 2].map(|tag| emulator.register(&[tag, END], Schedule::Now).unwrap());
    emulator.draw(&drawn).unwrap();
    emulator.swap("options.spell.flavour = 1");
    assert_eq!(spelled(&emulator.resolve(&drawn, &Layout::default(), 8).unwrap()).flavour, 1);
    assert_eq!(emulator.draw(&undrawn).unwrap().flavour, 1);
}

#[test]
fn a_successor_that_is_refused_leaves_the_old_shader_serving() {
    let emulator = Emulator::start("");
    let shader = emulator.register(&[END], Schedule::Now).unwrap();
    let before = emulator.draw(&shader);
    emulator.swap("options.spell.act = 'refuse'");
    for _ in 0..2 {
        assert_eq!(emulator.draw(&shader), before);
        emulator.settle();
    }
    assert_eq!(emulator.resolve(&shader, &Layout::default(), 8).err().unwrap().to_string(), "not today (spell)");
    emulator.swap("");
    assert_eq!(spelled(&emulator.resolve(&shader, &Layout::default(), 8).unwrap()).stride, 8);
}

#[test]
fn a_policy_swap_reaches_the_cache_and_rebuilds_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let emulator = Emulator::with_cache("policy.residency = 'keep-all'", folder.path());
    let shader = emulator.register(&[END], Schedule::Now).unwrap();
    let before = emulator.draw(&shader);
    emulator.settle();
    assert_eq!(emulator.runtime.cache().counters().evictions, 0);
    emulator.swap("policy.residency = 'spirv-eviction'");
    wait_for("the new policy to let something go", || {
        emulator.runtime.end_frame();
        emulator.runtime.cache().counters().evictions > 0
    });
    assert_eq!((emulator.draw(&shader), emulator.work()), (before, (1, 1)));
    assert_eq!(emulator.runtime.counters().stale_draws, 0);
}

#[test]
fn swaps_under_eight_compiling_threads_change_no_result() {
    let (emulator, is_done) = (&Emulator::start_with("", |config| config.workers = 8), &AtomicBool::new(false));
    thread::scope(|scope| {
        for thread in 0..8 {
            scope.spawn(move || {
                let lasting = emulator.register(&[thread, END], Schedule::Background).unwrap();
                for round in (0..).take_while(|&round| round < 10 || !is_done.load(Ordering::Relaxed)) {
                    let words = [thread % 2, round, END];
                    assert_eq!(emulator.show(&words).checksum, checksum(&words));
                    let drawn = spelled(&emulator.resolve(&lasting, &Layout::default(), round % 3).unwrap());
                    assert_eq!((drawn.checksum, drawn.stride), (checksum(&[thread, END]), round % 3));
                }
            });
        }
        for swap in 1..=20 {
            emulator.swap(&format!("options.{}.flavour = {swap}", ["toy", "first", "spell"][swap % 3]));
        }
        is_done.store(true, Ordering::Relaxed);
    });
    assert_eq!(emulator.runtime.plugins().swaps(), 20);
    assert_eq!(["toy", "first", "second", "spell"].map(|name| emulator.reason(name)), [const { None }; 4]);
}
