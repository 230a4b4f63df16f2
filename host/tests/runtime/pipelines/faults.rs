//! Drivers that answer badly, reject what they gave, or crash.

use std::path::{Path, PathBuf};
use std::process::Command;

use hotshade::pipeline::Method;
use tempfile::tempdir;

use super::Machine;
use super::driver::{Answer, Fault, PRIMER, Query};

const MALFORMED: [(Answer, &str); 7] = [
    (Answer::Fails, "returned ERROR_OUT_OF_HOST_MEMORY"),
    (Answer::Overruns, "wrote past the key"),
    (Answer::ChangesType, "changed the key's sType"),
    (Answer::ChangesNext, "changed the key's pNext"),
    (Answer::Sized(0), "its key has 0 bytes"),
    (Answer::Sized(33), "its key has 33 bytes"),
    (Answer::Sized(u32::MAX), "its key has 4294967295 bytes"),
];

/// Names the folder in a process that is started to crash.
const VICTIM: &str = "HOTSHADE_TEST_VICTIM";

fn faulty(fault: Fault) -> Machine {
    Machine::with(|gpu| gpu.fault = fault)
}

fn victims_folder() -> Option<PathBuf> {
    std::env::var_os(VICTIM).map(PathBuf::from)
}

/// Runs a test again in a process of its own, which its driver must end.
#[track_caller]
fn crash(test: &str, folder: &Path) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    // The last keeps what the victim leaves behind within our folder.
    command.args(["--exact", &format!("pipelines::faults::{test}")]).env(VICTIM, folder).env("TMPDIR", folder);
    let output = command.current_dir(folder).output().unwrap();
    assert!(!matches!(output.status.code(), Some(0 | 101)), "{output:?}");
}

#[test]
fn a_bad_global_key_or_a_missing_function_falls_back_to_the_pipeline_cache() {
    let keys = MALFORMED.map(|(answer, cause)| (Fault::Key(Query::Global, answer), cause));
    for (fault, cause) in keys.into_iter().chain([(Fault::LacksFunction, "lacks vkReleaseCapturedPipelineDataKHR")]) {
        let folder = tempdir().unwrap();
        faulty(fault).play(folder.path(), &[1, 2]).expect(&[1, 2], &[]).warned(&[cause]);
        let second = faulty(fault).play(folder.path(), &[1, 2]);
        assert_eq!(second.expect(&[], &[1, 2]).counters.method, Method::PipelineCache);
    }
}

#[test]
fn any_other_bad_answer_means_an_ordinary_build_and_nothing_stored() {
    let keys = [Query::Pipeline, Query::Binary]
        .into_iter()
        .flat_map(|query| MALFORMED.map(|(answer, cause)| (Fault::Key(query, answer), cause)));
    let others = [
        (Fault::CannotCapture, "failed with ERROR_OUT_OF_DEVICE_MEMORY"),
        (Fault::BinaryCount(0), "has 0 binaries"),
        (Fault::BinaryCount(1), "returned INCOMPLETE"),
        (Fault::BinaryCount(3), "left binaries out"),
        (Fault::BinaryCount(u32::MAX), "has 4294967295 binaries"),
        (Fault::NullBinary, "left binaries out"),
        (Fault::BinarySize(0), "has 0 bytes"),
        (Fault::BinarySize(1 << 30), "has 1073741824 bytes"),
        (Fault::ForeignHeader, "another device's header"),
    ];
    for (fault, cause) in keys.chain(others) {
        let (folder, sound) =
            (tempdir().unwrap(), Machine::with(|gpu| gpu.lacks_binaries = fault == Fault::ForeignHeader));
        sound.but(|it| it.gpu.fault = fault).play(folder.path(), &[1, 2]).expect(&[1, 2], &[]).warned(&[cause]);
        sound.play(folder.path(), &[1, 2]).expect(&[1, 2], &[]).warned(&[]);
    }
}

#[test]
fn a_driver_whose_keys_are_all_the_same_mixes_nothing_up() {
    for query in [Query::Global, Query::Pipeline] {
        let (folder, machine) = (tempdir().unwrap(), faulty(Fault::Key(query, Answer::Constant)));
        machine.play(folder.path(), &[1, 2]).expect(&[1, 2], &[]);
        machine.but(|it| it.gpu.version = 1).play(folder.path(), &[2]).expect(&[2], &[]);
        machine.but(|it| it.gpu.features.robust_buffer_access = 1).play(folder.path(), &[2]).expect(&[2], &[]);
        machine.play(folder.path(), &[2, 3, 1]).expect(&[3], &[2, 1]).warned(&[]);
    }
}

#[test]
fn data_that_the_driver_rejects_is_rebuilt_by_the_prewarm_and_stored_again() {
    let silent = Machine::with(|gpu| (gpu.lacks_binaries, gpu.lacks_feedback) = (true, true));
    for machine in Machine::of_each_method().into_iter().chain([silent]) {
        // With room for one on the device, the first rejection must have the others checked too.
        for (fault, live_pipelines) in [(Fault::None, 100), (Fault::RefusesOldData, 100), (Fault::None, 1)] {
            let folder = tempdir().unwrap();
            machine.play(folder.path(), &[1, 2, 3]);
            let forgetful = machine.but(|it| it.gpu.generation = 1);
            let (_, outcome) = forgetful
                .but(|it| (it.gpu.fault, it.settings.live_pipelines) = (fault, live_pipelines))
                .warm(folder.path());
            outcome.expect(&[1, 2, 3], &[]).warned(&["a stored pipeline cannot be restored"]);
            assert_eq!(outcome.counters.rejected, 3);
            forgetful.play(folder.path(), &[1, 2, 3]).expect(&[], &[1, 2, 3]).warned(&[]);
        }
    }
}

#[test]
fn an_entry_that_crashes_the_driver_is_skipped_and_named() {
    let machine = |folder: &Path| Machine::with(|gpu| gpu.lacks_binaries = folder.ends_with("cache"));
    let fragile = |folder: &Path| machine(folder).but(|it| it.gpu.fault = Fault::CrashesRestoring(2));
    if let Some(folder) = victims_folder() {
        return drop(fragile(&folder).warm(&folder));
    }
    let name = blake3::hash(bytemuck::cast_slice(&[0x0723_0203, 0x10500, 0, 1, 0, 0, 2, 0])).to_hex();
    for method in ["binaries", "cache"] {
        let top = tempdir().unwrap();
        let folder = &top.path().join(method);
        machine(folder).play(folder, &[1, 2, 3]);
        crash("an_entry_that_crashes_the_driver_is_skipped_and_named", folder);
        let (progress, outcome) = fragile(folder).warm(folder);
        outcome.expect(&[], &[1, 3]).warned(&[&name[..16]]);
        assert_eq!((progress.done, progress.skipped), (3, 1));
        fragile(folder).play(folder, &[1, 2, 3]).expect(&[2], &[1, 3]).warned(&[]);

        // The run may as well have been killed, so the fresh entry is tried. After a second crash none is.
        crash("an_entry_that_crashes_the_driver_is_skipped_and_named", folder);
        fragile(folder).play(folder, &[2]).expect(&[2], &[]).warned(&[&name[..16]]);
        fragile(folder).play(folder, &[2]).expect(&[2], &[]).warned(&[]);
        fragile(folder).warm(folder).1.expect(&[], &[1, 3]).warned(&[]);
    }
}

#[test]
fn a_pipeline_that_a_run_ended_in_once_comes_back() {
    if let Some(folder) = victims_folder() {
        return drop(faulty(Fault::CrashesRestoring(1)).warm(&folder));
    }
    let (folder, sound) = (tempdir().unwrap(), Machine::default());
    sound.play(folder.path(), &[1]);
    for _ in 0..2 {
        crash("a_pipeline_that_a_run_ended_in_once_comes_back", folder.path());
        sound.play(folder.path(), &[1]).expect(&[1], &[]).warned(&["an earlier run ended"]);
        sound.warm(folder.path()).1.expect(&[], &[1]).warned(&[]);
    }
}

#[test]
fn a_crash_in_a_key_query_turns_binaries_off_for_that_driver() {
    let fragile = |folder: &Path| {
        faulty(Fault::Key(if folder.ends_with("global") { Query::Global } else { Query::Pipeline }, Answer::Crashes))
    };
    if let Some(folder) = victims_folder() {
        return drop(fragile(&folder).play(&folder, &[1]));
    }
    for query in ["global", "pipeline"] {
        let top = tempdir().unwrap();
        let folder = &top.path().join(query);
        std::fs::create_dir(folder).unwrap();
        crash("a_crash_in_a_key_query_turns_binaries_off_for_that_driver", folder);
        fragile(folder).play(folder, &[1]).expect(&[1], &[]).warned(&["an earlier run ended in vkGetPipelineKeyKHR"]);
        assert_eq!(fragile(folder).play(folder, &[1]).expect(&[], &[1]).counters.method, Method::PipelineCache);
        let updated = Machine::with(|gpu| gpu.version = 1).play(folder, &[1]);
        assert_eq!((updated.counters.method, updated.warnings.len()), (Method::Binaries, 0));
    }
}

#[test]
fn so_does_a_second_crash_in_one_that_is_not_a_sessions_first() {
    let fragile = faulty(Fault::CrashesQueryingUpTo(2));
    if let Some(folder) = victims_folder() {
        // The first is new each time, or it would be restored with no query.
        return drop(fragile.play(&folder, &[100 + std::process::id(), 1]));
    }
    let folder = tempdir().unwrap();
    (0..2).for_each(|_| crash("so_does_a_second_crash_in_one_that_is_not_a_sessions_first", folder.path()));
    let third = fragile.play(folder.path(), &[3, 1, 2]);
    assert_eq!(third.expect(&[3, 1, 2], &[]).counters.method, Method::PipelineCache);
}

#[test]
fn code_that_crashes_a_new_drivers_compiler_is_skipped_and_named_too() {
    let updated = Machine::with(|gpu| (gpu.version, gpu.fault) = (1, Fault::CrashesCompiling(2)));
    if let Some(folder) = victims_folder() {
        return drop(updated.warm(&folder));
    }
    let folder = tempdir().unwrap();
    Machine::default().play(folder.path(), &[2, 1]);
    crash("code_that_crashes_a_new_drivers_compiler_is_skipped_and_named_too", folder.path());
    updated.warm(folder.path()).1.expect(&[1], &[]).warned(&["an earlier run ended while the driver was making"]);
    updated.warm(folder.path()).1.expect(&[], &[1]).warned(&[]);
    Machine::default().warm(folder.path()).1.expect(&[], &[2, 1]).warned(&[]);
}

#[test]
fn a_driver_that_crashes_on_its_own_stored_state_does_without() {
    let fragile = Machine::with(|gpu| (gpu.dictionary, gpu.fault) = (Some(1), Fault::CrashesRestoring(PRIMER)));
    if let Some(folder) = victims_folder() {
        return drop(fragile.play(&folder, &[]));
    }
    let folder = tempdir().unwrap();
    fragile.play(folder.path(), &Vec::from_iter(0..25));
    crash("a_driver_that_crashes_on_its_own_stored_state_does_without", folder.path());
    fragile.play(folder.path(), &[1]).expect(&[], &[1]).warned(&["its own stored state"]);
}

#[test]
fn a_compile_in_a_running_session_is_not_taken_for_a_crash() {
    let (folder, gate) = (tempdir().unwrap(), std::sync::Arc::<crate::fakes::Gate>::default());
    let running = Machine::with(|gpu| gpu.gate = Some((gate.clone(), 1..2))).start(folder.path());
    running.try_get(1).unwrap();
    gate.arrivals(1);
    Machine::default().play(folder.path(), &[2, 1]).expect(&[2, 1], &[]).warned(&[]);
    gate.open();
    running.stop().warned(&[]);
    Machine::default().warm(folder.path()).1.expect(&[], &[1, 2]).warned(&[]);
}
