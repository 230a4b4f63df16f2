//! When shaders are built, who waits for whom, and how it all ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use hotshade::runtime::{Error, Schedule};

use crate::fakes::{END, Gate, SLOW, UNSUPPORTED, checksum};
use crate::harness::*;

#[test]
fn each_schedule_builds_when_it_says() {
    let emulator = Emulator::start("");
    emulator.register(&[1, END], Schedule::Now).unwrap();
    assert_eq!(emulator.work().0, 1);
    emulator.register(&[2, END], Schedule::Background).unwrap();
    let deferred = emulator.register(&[3, END], Schedule::Deferred).unwrap();
    emulator.settle();
    assert_eq!(emulator.work().0, 2);
    emulator.runtime.hurry(&deferred);
    emulator.settle();
    assert_eq!(emulator.work(), (3, 0));
    assert_eq!(emulator.draw(&deferred).unwrap().checksum, checksum(&[3, END]));
    assert_eq!(emulator.work(), (3, 1));
}

#[test]
fn the_prepare_policy_can_put_a_build_off_until_the_draw() {
    let emulator = Emulator::start("policy.prepare = 'lazy'");
    let shader = emulator.register(&[1, END], Schedule::Now).unwrap();
    emulator.register(&[2, END], Schedule::Background).unwrap();
    emulator.settle();
    assert_eq!(emulator.work(), (0, 0));
    assert_eq!((emulator.draw(&shader).unwrap().checksum, emulator.work()), (checksum(&[1, END]), (1, 1)));
}

#[test]
fn callers_of_one_shader_share_one_build() {
    let (emulator, gate) =
        (Emulator::start_with("options.toy.gate = 'share'", |it| it.workers = 8), Gate::named("share"));
    let shaders = [(); 8].map(|()| emulator.register(&[SLOW, END], Schedule::Deferred).unwrap());
    thread::scope(|scope| {
        let draws = shaders.each_ref().map(|shader| scope.spawn(|| emulator.draw(shader).unwrap().checksum));
        wait_for("all draws to reach a worker", || emulator.runtime.counters().pending == 8);
        gate.open();
        assert_eq!(draws.map(|draw| draw.join().unwrap()), [checksum(&[SLOW, END]); 8]);
    });
    assert_eq!((gate.arrivals(1).len(), emulator.work()), (1, (1, 1)));
}

#[test]
fn different_shaders_build_at_the_same_time() {
    let (emulator, gate) =
        (Emulator::start_with("options.toy.gate = 'eight'", |it| it.workers = 8), Gate::named("eight"));
    let emulator = &emulator;
    thread::scope(|scope| {
        for tag in 0..8 {
            scope.spawn(move || assert_eq!(emulator.show(&[tag, SLOW, END]).checksum, checksum(&[tag, SLOW, END])));
        }
        gate.arrivals(8);
        gate.open();
    });
}

#[test]
fn a_draw_goes_ahead_of_the_queue_and_of_the_compile_in_progress() {
    let (emulator, gate) = (Emulator::start("options.toy.gate = 'first'"), Gate::named("first"));
    emulator.register(&[1, SLOW, END], Schedule::Background).unwrap();
    gate.arrivals(1);
    let queued = [2, 3, 4].map(|tag| emulator.register(&[tag, END], Schedule::Background).unwrap());
    assert_eq!(emulator.draw(&queued[2]).unwrap().checksum, checksum(&[4, END]));
    assert!(!emulator.runtime.flush(Duration::from_millis(10)));
    gate.open();
    emulator.settle();
    assert_eq!(gate.arrivals(4), [1, 4, 2, 3]);
}

#[test]
fn unsupported_is_an_ordinary_result_and_is_found_only_once() {
    let emulator = Emulator::start("options.toy.gate = 'unsupported'");
    let message = "at +0x4: toy_op is not lowered (toy)";
    assert_eq!(emulator.register(&[1, UNSUPPORTED, END], Schedule::Now).unwrap_err().to_string(), message);
    let shader = emulator.register(&[2, UNSUPPORTED, END], Schedule::Background).unwrap();
    emulator.settle();
    for _ in 0..3 {
        assert_eq!(emulator.draw(&shader).unwrap_err().to_string(), message);
    }
    assert_eq!(emulator.show(&[3, END]).checksum, checksum(&[3, END]));
    assert_eq!(Gate::named("unsupported").arrivals(3), [1, 2, 3]);
}

#[test]
fn shutdown_drops_the_queue_and_does_not_wait_for_a_stuck_plugin() {
    let (emulator, gate) = (Emulator::start("options.toy.gate = 'stuck'"), Gate::named("stuck"));
    emulator.register(&[1, SLOW, END], Schedule::Background).unwrap();
    let queued = emulator.register(&[2, END], Schedule::Background).unwrap();
    gate.arrivals(1);
    assert!(!emulator.runtime.shutdown(Duration::from_millis(20)));
    assert_eq!(emulator.draw(&queued), Err(Error::ShutDown));
    assert_eq!(emulator.register(&[END], Schedule::Now).unwrap_err(), Error::ShutDown);
    gate.open();
    emulator.stop();
    assert_eq!(gate.arrivals(1), [1]);
}

#[test]
fn the_hook_sees_each_worker_and_the_status_shows_the_counters() {
    let workers = Arc::new(AtomicUsize::new(0));
    let seen = workers.clone();
    let emulator = Emulator::start_with("", |config| {
        config.workers = 3;
        config.on_thread_start = Some(Arc::new(move || {
            seen.fetch_add((thread::current().name() == Some("hotshade-compile")).into(), Ordering::Relaxed);
        }));
    });
    emulator.show(&[END]);
    emulator.runtime.end_frame();
    let status = emulator.runtime.plugins().status();
    assert_eq!((status.frame, &status.sections["runtime"]["builds"]), (1, &1.into()));
    emulator.stop();
    assert_eq!(workers.load(Ordering::Relaxed), 3);
}
