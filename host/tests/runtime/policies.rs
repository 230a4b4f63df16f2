//! The built-in policies in a runtime, against the faults that such policies have had in emulators. No test here
//! flushes, since that would hide a race with the writer.

use std::fs;
use std::path::{Path, PathBuf};

use hotshade::runtime::{Draw, Layout, Resolved, Schedule, Shader};
use hotshade_cache::KindCounters;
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
        Plan::Missing => spoil(&folder, |pack| fs::remove_file(pack).unwrap()),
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
    let emulator = Emulator::with_cache("policy.prepare = 'release-undrawn'", folder.path());
    (100..140).for_each(|tag| assert_eq!(emulator.show(&[tag, END]).checksum, checksum(&[tag, END])));
    let undrawn = register(&emulator, 40);
    wait_for("the undrawn plans to go", || kind(&emulator, "plan").resident_entries <= 40);
    undrawn.iter().for_each(|shader| assert_eq!(emulator.draw(shader).unwrap().stride, 0));
    assert_eq!(emulator.work().0, 80);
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
    let key = cache.define(hotshade_cache::KindSpec::new("words", 1)).unwrap().key(&[]);
    let mut built = cache.transaction();
    built.put(&key, vec![7u32; 100]);
    built.commit().unwrap();
    wait_for("the words to go", || kind(&emulator, "words").resident_entries == 0);
    assert_eq!((cache.size(&key), kind(&emulator, "words").loads), (Some(400), 0));
    emulator.stop();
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
