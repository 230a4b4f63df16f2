//! The order of a prewarm, its bounds, and how it keeps out of a draw's way.

use std::sync::Arc;

use hotshade::pipeline::{self, Description, Program, Stage};
use hotshade_cache::Folder;
use hotshade_plugin_api::compile::{Feature, Target};
use hotshade_plugin_api::policy::{Advice, Event, EventKind, Interest, Policy, Slot, View};
use tempfile::tempdir;

use super::{Machine, module};
use crate::fakes::{Gate, SLOW};
use crate::harness::PATIENCE;

#[test]
fn the_latest_session_goes_first_in_the_order_of_first_use_and_a_prewarm_is_no_use() {
    let (folder, machine) = (tempdir().unwrap(), Machine::default());
    machine.play(folder.path(), &[5, 3, 5, 9, 1]);
    machine.play(folder.path(), &[9, 7]);
    for _ in 0..2 {
        let (progress, outcome) = machine.warm(folder.path());
        outcome.expect(&[], &[9, 7, 5, 3, 1]);
        assert_eq!((progress.total, progress.done, progress.skipped, progress.is_finished), (5, 5, 0, true));
    }
}

#[test]
fn a_swap_starts_it_over_until_it_is_cancelled() {
    let folder = tempdir().unwrap();
    let session = Machine::default().start(folder.path());
    let prewarm = session.store.prewarm(Some(&Target::desktop())).unwrap();
    assert!(prewarm.wait(PATIENCE));
    let tags = [session.draw(1), session.draw(2)];
    session.emulator.swap("options.spell.flavour = 1000");
    assert!(prewarm.wait(PATIENCE));
    let ahead = session.emulator.work();
    assert_eq!((session.store.counters().driver_builds, prewarm.progress().done), (4, 2));
    assert_eq!((session.draw(2), session.emulator.work()), (tags[1] + 1000, ahead));

    prewarm.cancel();
    session.emulator.swap("options.spell.flavour = 2000");
    assert!(prewarm.wait(PATIENCE));
    session.stop().expect(&[tags[0], tags[1], tags[0] + 1000, tags[1] + 1000], &[]);
}

#[test]
fn a_draw_does_not_queue_behind_our_own_compiles_for_it() {
    let (folder, gate) = (tempdir().unwrap(), Gate::named("prewarm"));
    let session = Machine::default().start(folder.path());
    [SLOW, 1].into_iter().for_each(|word| _ = session.draw(word));
    session.stop();
    let session = Machine { options: "options.toy.gate = 'prewarm'", ..Machine::default() }.start(folder.path());
    let prewarm = session.store.prewarm(Some(&Target::desktop())).unwrap();
    assert_eq!(gate.arrivals(1), [SLOW]);
    session.draw(1);
    assert_eq!(prewarm.progress().done, 0);
    gate.open();
    assert!(prewarm.wait(PATIENCE));
    assert_eq!(session.emulator.work(), (2, 2));
    session.stop().warned(&[]);
}

#[test]
fn a_hundred_thousand_take_bounded_memory_show_progress_yield_to_draws_and_can_be_cancelled() {
    const COUNT: u32 = 100_000;
    const HELD: u32 = 3000;
    let (folder, code) = (tempdir().unwrap(), module(0));
    let stage = |tag: u32| Stage { constants: vec![(0, tag.to_le_bytes().to_vec())], ..Stage::default() };
    let holding = |tags| {
        let gate = Arc::<Gate>::default();
        (Machine::with(|gpu| gpu.gate = Some((gate.clone(), tags))), gate)
    };
    // A request counts as a use, so this session need not wait for its driver.
    let (machine, gate) = holding(0..COUNT);
    let session = machine.start(folder.path());
    for tag in 0..COUNT {
        session.store.try_get(&Description::default(), &[Program::Own { stage: &stage(tag), code: &code }]).unwrap();
    }
    assert!(!session.store.shutdown(std::time::Duration::ZERO));
    gate.open();
    session.stop();

    let (machine, gate) = holding(HELD..HELD + 2);
    let session =
        machine.but(|it| (it.settings.prewarm_threads, it.settings.live_pipelines) = (2, 50)).start(folder.path());
    let prewarm = session.store.prewarm(None).unwrap();
    gate.arrivals(2);
    let progress = prewarm.progress();
    assert_eq!((progress.total, progress.done, progress.is_finished), (COUNT.into(), HELD.into(), false));
    for tag in [COUNT - 1, COUNT + 1, 70] {
        let pipeline = session.store.get(&Description::default(), &[Program::Own { stage: &stage(tag), code: &code }]);
        assert_eq!(session.gpu.tag_of(pipeline.unwrap().handle()), tag);
    }
    prewarm.cancel();
    gate.open();
    assert!(prewarm.wait(PATIENCE));
    assert_eq!(prewarm.progress().done, u64::from(HELD) + 2);
    session.emulator.settle();
    let (objects, cache) = (session.gpu.accounts.lock().most_objects, session.emulator.runtime.cache().counters());
    assert!(objects < 70 && cache.resident_bytes < 1000, "{objects} objects, {cache:?}");
    session.stop();
}

#[test]
fn binaries_are_restored_with_no_code_and_a_request_brings_what_a_compile_lacks() {
    let (folder, machine) = (tempdir().unwrap(), Machine::default());
    machine.play(folder.path(), &[1]);
    let code: &[u8] = bytemuck::cast_slice(&[0x0723_0203, 0x10500, 0, 1, 0, 0, 1, 0]);
    for path in std::fs::read_dir(folder.path()).unwrap().flatten().map(|entry| entry.path()) {
        let mut bytes = std::fs::read(&path).unwrap();
        bytes.windows(code.len()).position(|it| it == code).inspect(|&at| bytes[at] ^= 1);
        std::fs::write(path, bytes).unwrap();
    }
    machine.warm(folder.path()).1.expect(&[], &[1]).warned(&[]);
    let session = machine.but(|it| it.gpu.version = 1).start(folder.path());
    assert_eq!(session.prewarm().skipped, 1);
    session.draw_own(1);
    session.stop().expect(&[1], &[]).warned(&["is damaged"]);
}

#[test]
fn past_what_the_device_keeps_it_only_sees_to_it_that_pipelines_are_stored() {
    let (folder, machine) = (tempdir().unwrap(), Machine::default().but(|it| it.settings.live_pipelines = 2));
    machine.play(folder.path(), &[1, 2, 3, 4]);
    machine.warm(folder.path()).1.expect(&[], &[1, 2]);
    let updated = machine.but(|it| it.gpu.version = 1);
    updated.warm(folder.path()).1.expect(&[1, 2, 3, 4], &[]);
    updated.play(folder.path(), &[4, 3]).expect(&[], &[4, 3]);
}

#[test]
fn it_does_not_fill_the_disk_budget_with_what_would_prune_its_own_beginning() {
    let (folder, tags) = (tempdir().unwrap(), Vec::from_iter(0..200));
    let session = Machine::default().start(folder.path());
    tags.iter().for_each(|&tag| session.draw_own(tag));
    // Large entries, so that the cache's bookkeeping is a small share of the folder.
    let (cache, spec) = (session.emulator.runtime.cache(), hotshade_cache::KindSpec::new("ballast", 1));
    let (kind, mut ballast) = (cache.define(spec).unwrap(), cache.transaction());
    (0..8).for_each(|number| ballast.put(&kind.key(&[&[number]]), vec![number; 400_000]));
    ballast.commit().unwrap();
    session.stop();
    // Just past three quarters of the budget, and short of where the cache begins to prune.
    let bytes = Folder::open(folder.path()).unwrap().stats().bytes;
    let tight = Machine::default()
        .but(|it| (it.gpu.version, it.settings.live_pipelines, it.disk_budget) = (1, 2, bytes * 13 / 10));
    let session = tight.start(folder.path());
    session.emulator.runtime.cache().refresh();
    assert_eq!(session.prewarm().skipped, 198);
    session.stop().expect(&[0, 1], &[]);
}

#[test]
fn what_another_machine_met_is_prewarmed_after_a_merge_if_it_is_valid_here() {
    let [here, there, richer] = [(); 3].map(|()| tempdir().unwrap());
    Machine::default().play(here.path(), &[1, 2]);
    Machine::with(|gpu| (gpu.model, gpu.features.shader_int64) = (2, 1)).play(richer.path(), &[8]);
    let session = Machine::with(|gpu| gpu.model = 1).start(there.path());
    let ours = session.draw(5);
    [2, 3].into_iter().for_each(|tag| session.draw_own(tag));
    session.stop();

    let merge = |from: &tempfile::TempDir| {
        let [into, from] = [&here, from].map(|folder| Folder::open(folder.path()).unwrap());
        pipeline::merge(&into, &from, &mut |_, _| ()).unwrap()
    };
    assert!(merge(&there) > 0 && merge(&richer) > 0);
    assert_eq!([merge(&there), merge(&here)], [0, 0]);
    let session = Machine::default().start(here.path());
    let prewarm = session.store.prewarm(Some(&Target::desktop().with(Feature::SHARED_BYTES, 1 << 14))).unwrap();
    assert!(prewarm.wait(PATIENCE));
    // The shader is compiled for this machine's target, and SPIR-V that may need 64-bit integers is left alone.
    assert_eq!((session.emulator.work(), prewarm.progress().total, prewarm.progress().skipped), ((1, 1), 5, 1));
    session.stop().expect(&[ours, 3], &[1, 2]).warned(&[]);
}

/// Between these two events it makes no timed flush.
#[test]
fn the_cache_is_told_while_it_runs() {
    struct Witness(Arc<Gate>);
    impl Policy for Witness {
        fn serves(&self, slot: Slot) -> bool {
            slot == Slot::COMPACTION
        }

        fn start(&mut self, _: Slot, _: &[u8]) -> Interest {
            Interest::NONE.at_once(&[EventKind::PREWARM_STARTED, EventKind::PREWARM_ENDED])
        }

        fn advise(&mut self, events: &[Event], _: &View<'_>, _: &mut Advice) {
            let is_start = |event: &Event| {
                [EventKind::PREWARM_ENDED, EventKind::PREWARM_STARTED].iter().position(|it| *it == event.kind)
            };
            events.iter().filter_map(is_start).for_each(|tag| self.0.pass(tag as u32, false));
        }
    }
    let (folder, gate, events) = (tempdir().unwrap(), Arc::<Gate>::default(), Arc::<Gate>::default());
    Machine::default().play(folder.path(), &[1, 2]);
    let session = Machine::with(|gpu| (gpu.version, gpu.gate) = (1, Some((gate.clone(), 2..3)))).start(folder.path());
    session
        .emulator
        .runtime
        .cache()
        .set_policy(Slot::COMPACTION, "witness", Box::new(Witness(events.clone())))
        .unwrap();
    session.store.prewarm(None).unwrap();
    gate.arrivals(1);
    assert_eq!(events.arrivals(1), [1]);
    gate.open();
    assert_eq!(events.arrivals(2), [1, 0]);
    session.stop();
}
