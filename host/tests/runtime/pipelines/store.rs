//! What is stored, under which key, and what an update or a change of machine costs.

use std::fs;
use std::time::{Duration, SystemTime};

use hotshade::pipeline::{Description, Graphics, Method, Program, PushRange, SetBinding, SetLayout, Spirv, Stage};
use hotshade::runtime::Error;
use hotshade_cache::Folder;
use tempfile::tempdir;

use super::driver::{DICTIONARY_BYTES, Fault};
use super::{Machine, module};
use crate::fakes::Gate;
use crate::harness::{PATIENCE, wait_for};

#[test]
fn each_method_has_its_switch_and_restores_what_it_stored() {
    let plain = Machine::default();
    let cases = [
        (plain.clone(), Method::Binaries),
        (plain.but(|it| it.settings.pipeline_cache = false), Method::Binaries),
        (plain.but(|it| it.settings.binaries = false), Method::PipelineCache),
        (Machine::with(|gpu| gpu.lacks_binaries = true), Method::PipelineCache),
        (Machine::with(|gpu| (gpu.lacks_binaries, gpu.lacks_feedback) = (true, true)), Method::PipelineCache),
        (plain.but(|it| (it.settings.binaries, it.settings.pipeline_cache) = (false, false)), Method::None),
        (Machine::with(|gpu| (gpu.lacks_binaries, gpu.fault) = (true, Fault::KeepsNothing)), Method::None),
    ];
    for (machine, method) in cases {
        let folder = tempdir().unwrap();
        machine.play(folder.path(), &[1, 2, 1]).expect(&[1, 2], &[]).warned(&[]);
        let second = machine.play(folder.path(), &[2, 3, 1]);
        if method == Method::None { second.expect(&[2, 3, 1], &[]) } else { second.expect(&[3], &[2, 1]) }.warned(&[]);
        assert_eq!(second.counters.method, method);
    }
}

#[test]
fn the_key_holds_the_layout_and_the_stage_and_not_the_order_of_bindings() {
    let (folder, code) = (tempdir().unwrap(), module(1));
    let binding =
        |binding, count| SetBinding { binding, count, descriptor_type: 7, stages: 32, flags: 0, ..Default::default() };
    let with = |bindings: &[SetBinding]| {
        let sets = vec![SetLayout { flags: 0, bindings: bindings.to_vec(), ..Default::default() }];
        (Description { sets, ..Description::default() }, Stage::default())
    };
    let push_constants = vec![PushRange { stages: 32, offset: 0, size: 4 }];
    let staged = |stage| (Description::default(), stage);
    let distinct = [
        staged(Stage::default()),
        staged(Stage { entry: "other".into(), ..Stage::default() }),
        staged(Stage { subgroup_size: 32, ..Stage::default() }),
        staged(Stage { constants: vec![(0, vec![0; 4])], ..Stage::default() }),
        staged(Stage { constants: vec![(1, vec![0; 4])], ..Stage::default() }),
        (Description { push_constants, ..Description::default() }, Stage::default()),
        (Description { flags: 1, ..Description::default() }, Stage::default()),
        with(&[binding(0, 1), binding(1, 1)]),
        with(&[binding(0, 1), binding(1, 2)]),
    ];
    let session = Machine::default().start(folder.path());
    for (description, stage) in distinct.iter().chain([&with(&[binding(1, 2), binding(0, 1)])]) {
        session.store.get(description, &[Program::Own { stage, code: &code }]).unwrap();
    }
    session.stop().expect(&[1; 9], &[]);
}

#[test]
fn what_could_crash_a_driver_is_refused_with_its_cause() {
    let (session, code) = (Machine::default().start_with(|_| ()), module(1));
    let refusal = |description: &Description, stages: &[u32]| {
        let stages: Vec<_> = stages.iter().map(|&stage| Stage { stage, ..Stage::default() }).collect();
        let programs: Vec<_> = stages.iter().map(|stage| Program::Own { stage, code: &code }).collect();
        session.store.get(description, &programs).unwrap_err().to_string()
    };
    let (compute, graphics) =
        (Description::default(), Description { graphics: Some(Graphics::default()), ..Default::default() });
    for (description, stages) in [(&compute, &[][..]), (&compute, &[1]), (&compute, &[32, 32]), (&graphics, &[1, 32])] {
        assert!(refusal(description, stages).contains("one compute stage, or graphics state"));
    }
    assert!(refusal(&graphics, &[1, 1]).contains("given twice"));
    assert!(refusal(&graphics, &[17]).contains("exactly one bit"));
    assert!(refusal(&Description { flags: 0x100, ..compute }, &[32]).contains("early returns"));
    assert!(Spirv::new([0x0723_0203]).is_err() && Spirv::new([1; 8]).is_err());
    session.stop().expect(&[], &[]);
}

#[test]
fn an_update_compiles_only_the_pipelines_whose_code_changed_and_only_once() {
    // The last backend changes one shader in four. The first two updates change none, but every key of ours.
    let updates = [
        ("options.first.flavour = 1", 0),
        ("options.toy.flavour = 1", 0),
        ("options.spell = { act = 'few', flavour = 99 }", 2),
    ];
    for machine in Machine::of_each_method() {
        let folder = tempdir().unwrap();
        let play = |options| {
            let session = machine.but(|it| it.options = options).start(folder.path());
            let progress = session.prewarm();
            let ahead = (session.emulator.work(), session.store.counters());
            let tags: Vec<_> = (0..8).map(|word| session.draw(word)).collect();
            assert!(
                progress.total == 0 || ahead == (session.emulator.work(), session.store.counters()),
                "a draw built"
            );
            (session.emulator.work().0, tags, session.stop())
        };
        let (_, old, _) = play("");
        for (options, count) in updates {
            let (builds, tags, outcome) = play(options);
            let (kept, changed): (Vec<u32>, Vec<u32>) = tags.iter().partition(|tag| old.contains(tag));
            assert_eq!((builds, changed.len()), (8, count));
            outcome.expect(&changed, &kept).warned(&[]);
            let (builds, _, outcome) = play(options);
            assert_eq!((builds, outcome.compiled.len()), (0, 0));
        }
    }
}

#[test]
fn a_copy_with_other_file_times_rebuilds_nothing_nor_does_a_compacted_one_or_a_layer() {
    for machine in Machine::of_each_method() {
        let (folder, copy) = (tempdir().unwrap(), tempdir().unwrap());
        let session = machine.start(folder.path());
        let tags = [session.draw(1), session.draw(2), 3];
        session.draw_own(3);
        session.stop();
        for (age, entry) in fs::read_dir(folder.path()).unwrap().flatten().enumerate() {
            let path = copy.path().join(entry.file_name());
            fs::copy(entry.path(), &path).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(age as u64 * 4_000_000_000);
            fs::File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
        }
        Folder::open(folder.path()).unwrap().compact(Duration::ZERO, &mut |_, _| ()).unwrap();
        let layered = || machine.start_with(|config| config.cache.layers = vec![folder.path().to_owned()]);
        for start in [&(|| machine.start(copy.path())) as &dyn Fn() -> _, &|| machine.start(folder.path()), &layered] {
            let session = start();
            session.prewarm();
            assert_eq!(([session.draw(1), session.draw(2), 3], session.emulator.work()), (tags, (0, 0)));
            session.stop().expect(&[], &tags).warned(&[]);
        }
    }
}

#[test]
fn each_gpu_and_driver_keeps_its_own_pipelines_and_all_share_the_spirv() {
    for first in Machine::of_each_method() {
        let folder = tempdir().unwrap();
        let session = first.start(folder.path());
        let tags = [session.draw(1), session.draw(2), 3];
        session.draw_own(3);
        session.stop();
        let others = [
            first.but(|it| it.gpu.model = 1),
            first.but(|it| it.gpu.version = 1),
            first.but(|it| it.gpu.features.robust_buffer_access = 1),
        ];
        for other in &others {
            let session = other.start(folder.path());
            assert_eq!((session.prewarm().skipped, session.emulator.work()), (0, (0, 0)));
            session.stop().expect(&tags, &[]).warned(&[]);
        }
        for machine in others.iter().chain([&first]) {
            machine.warm(folder.path()).1.expect(&[], &tags).warned(&[]);
        }
    }
}

#[test]
fn a_feature_that_an_update_enables_costs_a_compile_only_if_the_drivers_key_says_so() {
    let folder = tempdir().unwrap();
    Machine::default().play(folder.path(), &[1]);
    Machine::with(|gpu| gpu.features.wide_lines = 1).play(folder.path(), &[1]).expect(&[], &[1]).warned(&[]);
    let wide = Machine::with(|gpu| gpu.features.shader_int64 = 1);
    wide.play(folder.path(), &[1]).expect(&[1], &[]).warned(&["has changed with the device's features"]);
    wide.play(folder.path(), &[1]).expect(&[], &[1]).warned(&[]);
}

#[test]
fn what_a_driver_hands_out_with_every_pipeline_is_stored_once_for_each_content() {
    for machine in Machine::of_each_method() {
        let (folder, with) = (tempdir().unwrap(), |seed| machine.but(|it| it.gpu.dictionary = Some(seed)));
        with(1).play(folder.path(), &[1, 2, 3]);
        with(2).play(folder.path(), &[4, 5, 6]);
        assert_eq!(Folder::open(folder.path()).unwrap().stats().bytes as usize / DICTIONARY_BYTES, 2);
        let (session, tags) = (machine.start(folder.path()), [1, 4, 2, 5, 6, 3]);
        tags.into_iter().for_each(|tag| session.draw_own(tag));
        assert_eq!(session.gpu.accounts.lock().dictionaries, if machine.gpu.lacks_binaries { 0 } else { 2 });
        session.stop().expect(&[], &tags).warned(&[]);
    }
}

#[test]
fn a_driver_is_given_its_dictionary_back_before_it_makes_another() {
    let (folder, tags) = (tempdir().unwrap(), Vec::from_iter(0..25));
    let with = |seed| Machine::with(|gpu| (gpu.dictionary, gpu.adopts_dictionary) = (Some(seed), true));
    with(1).play(folder.path(), &tags);
    with(2).play(folder.path(), &[30, 4]).expect(&[30], &[4]).warned(&[]);
    with(3).play(folder.path(), &[24, 30]).expect(&[], &[24, 30]).warned(&[]);
}

#[test]
fn the_loss_of_a_dictionary_costs_one_compile_of_each() {
    for machine in Machine::of_each_method() {
        let (folder, machine) = (tempdir().unwrap(), machine.but(|it| it.gpu.dictionary = Some(1)));
        machine.play(folder.path(), &[1, 2]);
        let is_pack = |path: &std::path::PathBuf| path.extension().is_some_and(|it| it == "pack");
        let pack = fs::read_dir(folder.path()).unwrap().flatten().map(|it| it.path()).find(is_pack).unwrap();
        let mut bytes = fs::read(&pack).unwrap();
        bytes[DICTIONARY_BYTES / 2] ^= 1;
        fs::write(pack, bytes).unwrap();
        let machine = machine.but(|it| it.gpu.dictionary = Some(2));
        machine.warm(folder.path()).1.expect(&[1, 2], &[]).warned(&["is damaged", "a part of it is no longer stored"]);
        machine.play(folder.path(), &[1, 2]).expect(&[], &[1, 2]);
    }
}

#[test]
fn a_caller_waits_or_is_told_that_it_is_not_ready_and_all_share_one_compile() {
    let gate = std::sync::Arc::<Gate>::default();
    let session = Machine::with(|gpu| gpu.gate = Some((gate.clone(), 1..3))).start_with(|_| ());
    assert!((0..3).all(|_| [1, 2].iter().all(|&tag| session.try_get(tag).unwrap().is_none())));
    gate.arrivals(1);
    // One worker is held up, and the other takes no background work.
    session.draw_own(3);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| session.draw_own(1));
        gate.open();
        waiter.join().unwrap();
    });
    wait_for("the background compile", || session.try_get(2).unwrap().is_some());
    let mut compiled = session.stop().compiled;
    compiled.sort_unstable();
    assert_eq!(compiled, [1, 2, 3]);
}

#[test]
fn a_wait_for_the_driver_counts_as_a_stall() {
    let session = Machine::default().start_with(|_| ());
    [1, 2, 1].into_iter().for_each(|tag| session.draw_own(tag));
    session.try_get(3).unwrap();
    assert_eq!(session.emulator.runtime.counters().stalls, 2);
    session.stop();
}

#[test]
fn a_failed_compile_reaches_either_kind_of_caller_and_spoils_nothing() {
    let folder = tempdir().unwrap();
    let session = Machine::with(|gpu| gpu.fault = Fault::FailsCompiling(1)).start(folder.path());
    let expected = "vkCreateComputePipelines failed with ERROR_OUT_OF_DEVICE_MEMORY";
    assert_eq!(session.get(1).unwrap_err().to_string(), expected);
    wait_for("the error", || session.try_get(1).map_err(|error| assert_eq!(error.to_string(), expected)).is_err());
    session.draw_own(2);
    session.stop();
    Machine::default().warm(folder.path()).1.expect(&[1], &[2]).warned(&[]);
}

#[test]
fn closing_says_when_the_driver_is_still_at_work_and_a_held_pipeline_outlives_it() {
    let gate = std::sync::Arc::<Gate>::default();
    let session = Machine::with(|gpu| gpu.gate = Some((gate.clone(), 1..2))).start_with(|_| ());
    let held = session.get(2).unwrap();
    session.try_get(1).unwrap();
    gate.arrivals(1);
    assert!(!session.store.shutdown(Duration::from_millis(10)));
    gate.open();
    assert!(session.store.shutdown(PATIENCE));
    assert_eq!((session.get(2).unwrap_err(), session.gpu.tag_of(held.handle())), (Error::ShutDown, 2));
    drop(held);
    session.stop();
}
