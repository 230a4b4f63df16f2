//! The built-in policies in a runtime, against the faults that such policies have had in emulators. No test here
//! flushes, since that would hide a race with the writer.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use hotshade::runtime::{Draw, Layout, Resolved, Schedule, Shader};
use hotshade_cache::{Folder, KindCounters, KindSpec, Object};
use hotshade_plugin_api::compile::BindingRole;

use crate::fakes::{END, Spelled, WATCHED, checksum};
use crate::harness::*;
use crate::watched;

fn kind(emulator: &Emulator, name: &str) -> KindCounters {
    emulator.runtime.cache().counters().kinds.into_iter().find(|kind| kind.name == name).unwrap()
}

fn packs(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "pack")).collect()
}

fn spoil(folder: &Path, spoil_pack: impl Fn(&Path)) {
    assert!(!packs(folder).is_empty());
    packs(folder).iter().for_each(|pack| spoil_pack(pack));
}

fn empty_memory(emulator: &Emulator) {
    [0, u64::MAX].into_iter().for_each(|bytes| emulator.runtime.cache().set_memory_budget(bytes));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Plan {
    Stored,
    Missing,
    Corrupt,
    Unwritable,
    CacheOff,
    NotStored,
    Capturing,
    CaptureFailed,
}

#[test]
fn every_cell_of_the_plan_matrix_draws_the_same_and_keeps_no_ir() {
    use Plan::*;
    let relocated = Layout::new([(BindingRole::BUFFERS, 2, 5), (BindingRole::DRAW_WORDS, 2, 6)], 64..128).unwrap();
    for policy in ["release-undrawn", "lazy-plans"] {
        for plan in [Stored, Missing, Corrupt, Unwritable, CacheOff, NotStored, Capturing, CaptureFailed] {
            for (layout, push_offset) in [(&Layout::default(), 0), (&relocated, 64)] {
                for is_preview in [false, true] {
                    let expected = Spelled { checksum: checksum(&[WATCHED, END]), flavour: 0, push_offset, stride: 16 };
                    let name = format!("{policy}, {plan:?}, push offset {push_offset}, preview {is_preview}");
                    assert_eq!(cell(&name, policy, plan, layout, is_preview), expected, "{name}");
                }
            }
        }
    }
}

fn cell(name: &str, policy: &str, plan: Plan, layout: &Layout, is_preview: bool) -> Spelled {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("file"), "").unwrap();
    let folder = root.path().join(if plan == Plan::Unwritable { "file/cache" } else { "cache" });
    let start = || {
        let emulator = Emulator::start_with(&format!("policy.prepare = '{policy}'"), |config| {
            config.cache.folder = (plan != Plan::CacheOff).then(|| folder.clone());
            config.cache.disk_budget = if plan == Plan::NotStored { 1 } else { u64::MAX };
        });
        let shader = emulator.register(&[WATCHED, END], Schedule::Now).unwrap();
        (emulator, shader)
    };
    let is_warm = ![Plan::Unwritable, Plan::CacheOff, Plan::NotStored].contains(&plan);
    if is_warm {
        start().0.stop();
    }
    let (emulator, shader) = start();
    assert_eq!(kind(&emulator, "plan").resident_entries, u64::from(!is_warm), "{name}");
    match plan {
        // Not `remove_file`, after which Windows may go on listing a file that is open.
        Plan::Missing => spoil(&folder, |pack| fs::rename(pack, root.path().join("gone")).unwrap()),
        Plan::Corrupt => spoil(&folder, |pack| fs::write(pack, vec![0x55; fs::read(pack).unwrap().len()]).unwrap()),
        _ => {}
    }
    emulator.runtime.cache().refresh();

    let (runtime, draw, mut resolved) =
        (&emulator.runtime, Draw { user_data: &USER_DATA, layout }, Resolved::default());
    let mut capture = |mut read: &mut dyn FnMut(u64, &mut [u8]) -> bool| match is_preview {
        true => runtime.preview(&shader, &draw, &mut read, &mut resolved).unwrap(),
        false => runtime.resolve(&shader, &draw, &mut read, &mut resolved).unwrap(),
    };
    if plan == Plan::CaptureFailed {
        capture(&mut |_, _| false);
    }
    capture(&mut |address, bytes| {
        if plan == Plan::Capturing {
            emulator.register(&[WATCHED, END], Schedule::Now).unwrap();
            empty_memory(&emulator);
        }
        table(16).get(address, bytes.len() as u64).map(|found| bytes.copy_from_slice(found)).is_ok()
    });
    let is_rebuilt = !is_warm || [Plan::Missing, Plan::Corrupt].contains(&plan);
    assert_eq!((emulator.work().0, watched::live()), (is_rebuilt.into(), 0), "{name}");
    let drawn = spelled(&resolved);
    runtime.shutdown(PATIENCE);
    drawn
}

fn register(emulator: &Emulator, count: u32) -> Vec<Shader> {
    (0..count).map(|tag| emulator.register(&[tag, END], Schedule::Now).unwrap()).collect()
}

#[test]
fn a_plan_released_before_its_write_lands_is_not_built_again() {
    let folder = tempfile::tempdir().unwrap();
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().unwrap();
    let emulator = Emulator::start_with("policy.prepare = 'release-undrawn'", |config| {
        let gate = gate.clone();
        (config.cache.folder, config.cache.write_wait) = (Some(folder.path().into()), PATIENCE);
        config.on_thread_start = Some(Arc::new(move || {
            drop((std::thread::current().name() == Some("hs-writer")).then(|| gate.read()));
        }));
    });
    let shaders = register(&emulator, 20);
    let draw = |shaders: &[Shader]| shaders.iter().for_each(|it| assert_eq!(emulator.draw(it).unwrap().stride, 0));
    draw(&shaders[..5]);
    assert_eq!((emulator.runtime.cache().counters().bytes_written, kind(&emulator, "plan").resident_entries), (0, 20));

    drop(closed);
    wait_for("the undrawn plans to go", || kind(&emulator, "plan").resident_entries == 5);
    draw(&shaders);
    assert_eq!((emulator.work().0, kind(&emulator, "plan").loads), (20, 15));
    emulator.stop();
}

#[test]
fn lazy_plans_loads_as_many_plans_as_shaders_are_drawn() {
    let folder = tempfile::tempdir().unwrap();
    for (policy, builds, loads) in [("lazy-plans", 20, 0), ("eager", 0, 20), ("lazy-plans", 0, 3)] {
        let emulator = Emulator::with_cache(&format!("policy.prepare = '{policy}'"), folder.path());
        register(&emulator, 20)[..3]
            .iter()
            .cycle()
            .take(9)
            .for_each(|shader| assert_eq!(emulator.draw(shader).unwrap().stride, 0));
        assert_eq!((emulator.work().0, kind(&emulator, "plan").loads), (builds, loads), "{policy}");
        emulator.stop();
    }
}

#[test]
fn spirv_eviction_retains_nothing_but_what_is_pinned_and_survives_a_deleted_cache() {
    for mapped in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let options = format!("policy.residency = 'spirv-eviction'\noptions.spirv-eviction.mapped = {mapped}");
        let emulator = Emulator::with_cache(&options, folder.path());
        let retained = || kind(&emulator, "spirv").resident_entries + kind(&emulator, "module").resident_entries;
        let shaders = register(&emulator, 5);
        let resolve = |shader, stride| emulator.resolve(shader, &Layout::default(), stride).unwrap();
        let draw_all = || -> Vec<Spelled> {
            shaders.iter().flat_map(|shader| [4, 8].map(|stride| spelled(&resolve(shader, stride)))).collect()
        };
        let first = draw_all();
        wait_for("the words to go", || retained() == 0);
        assert_eq!((draw_all(), emulator.work()), (first.clone(), (5, 10)));
        wait_for("the words to go again", || retained() == 0);

        // While one holder has the words, other uses neither read nor check them again.
        let (held, loads) = (resolve(&shaders[0], 4), kind(&emulator, "module").loads);
        assert_eq!((spelled(&resolve(&shaders[0], 4)), kind(&emulator, "module").loads), (first[0].clone(), loads));
        assert_eq!(retained(), 1);

        if cfg!(unix) {
            fs::remove_dir_all(folder.path()).unwrap();
            emulator.runtime.cache().refresh();
            assert_eq!((draw_all(), spelled(&held)), (first.clone(), first[0].clone()));
        }
        emulator.runtime.shutdown(PATIENCE);
    }
}

#[test]
fn asking_for_a_size_brings_nothing_back() {
    let folder = tempfile::tempdir().unwrap();
    let options = "policy.residency = 'spirv-eviction'\noptions.spirv-eviction.kinds = 'words'";
    let emulator = Emulator::with_cache(options, folder.path());
    let cache = emulator.runtime.cache();
    let key = cache.define(KindSpec::new("words", 1)).unwrap().key(&[]);
    let mut built = cache.transaction();
    built.put(&key, vec![7u32; 100]);
    built.commit().unwrap();
    wait_for("the words to go", || kind(&emulator, "words").resident_entries == 0);
    assert_eq!((cache.size(&key), kind(&emulator, "words").loads), (Some(400), 0));
    emulator.stop();
}

#[test]
fn holders_bring_their_entries_back_side_by_side() {
    const HOLDERS: u8 = 3;
    let folder = tempfile::tempdir().unwrap();
    let options = "policy.residency = 'spirv-eviction'\noptions.spirv-eviction.kinds = 'words'";
    let emulator = Emulator::with_cache(options, folder.path());
    // No load ends before all have begun, which a lock that they shared would never allow.
    let loading = AtomicU8::new(0);
    let words = KindSpec::new("words", 1).decode(move |bytes| {
        loading.fetch_add(1, SeqCst);
        wait_for("the other loads", || loading.load(SeqCst) == HOLDERS);
        Some(Object::new(bytes[0], 1))
    });
    let cache = emulator.runtime.cache();
    let words = cache.define(words).unwrap();
    let mut built = cache.transaction();
    (0..HOLDERS).for_each(|number| built.put(&words.key(&[&[number]]), vec![number]));
    built.commit().unwrap();
    wait_for("the words to go", || kind(&emulator, "words").resident_entries == 0);
    std::thread::scope(|scope| {
        for number in 0..HOLDERS {
            scope.spawn(move || assert_eq!(cache.get(&words.key(&[&[number]])).unwrap().object(), Some(&number)));
        }
    });
    emulator.stop();
}

#[test]
fn what_the_title_has_stopped_asking_for_is_dropped_and_the_rest_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let start = |cold_after| {
        Emulator::start_with("options.compaction-tiers.unused-starts = 1", |config| {
            (config.cache.folder, config.cache.cold_after) = (Some(folder.path().into()), cold_after);
        })
    };
    let stored_plans = || {
        let kinds = Folder::open(folder.path()).unwrap().stats().kinds;
        kinds.into_iter().find(|kind| kind.name == "plan").unwrap().entries
    };
    // Packs tell their age in whole seconds.
    let session = |shaders, cold_after, pause_s| {
        std::thread::sleep(Duration::from_secs(pause_s));
        let emulator = start(cold_after);
        register(&emulator, shaders);
        emulator
    };
    session(10, PATIENCE, 0).stop();
    session(2, PATIENCE, 3).stop();
    session(2, PATIENCE, 0).stop();
    assert_eq!(stored_plans(), 10, "nothing is cold yet");
    let emulator = session(2, Duration::from_secs(2), 0);
    wait_for("the drop", || emulator.runtime.cache().counters().bytes_rewritten > 0);
    assert_eq!(emulator.work().0, 0);
    emulator.stop();
    assert_eq!(stored_plans(), 2);
}

#[test]
fn the_start_after_nine_small_packs_merges_them_and_builds_nothing() {
    for policy in ["compact-all", "compaction-tiers"] {
        let folder = tempfile::tempdir().unwrap();
        let start = || Emulator::with_cache(&format!("policy.compaction = '{policy}'"), folder.path());
        for count in 1..=9 {
            let emulator = start();
            register(&emulator, count);
            emulator.stop();
        }
        assert_eq!(packs(folder.path()).len(), 9);
        let emulator = start();
        wait_for("the merge", || packs(folder.path()).len() == 1);
        register(&emulator, 9);
        assert_eq!(emulator.work().0, 0);
        emulator.stop();
    }
}
