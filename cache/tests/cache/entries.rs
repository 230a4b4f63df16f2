//! Keys, kinds, objects, layers, and what a session leaves for the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use hotshade_cache::{BuildError, Cache, Config, Error, KindSpec, Object};
use tempfile::tempdir;

use crate::support::*;

#[test]
fn keys_differ_by_kind_by_any_byte_and_by_where_parts_end() {
    let title = Title::new(Config::default());
    let (kind, other) = (title.kind, title.cache.define(KindSpec::new("plan", 1)).unwrap());
    let (long, mut twin) = (vec![7; 4096], vec![7; 4096]);
    twin[4095] = 8;
    let keys = [kind.key(&[b"ab", b"c"]), kind.key(&[b"a", b"bc"]), kind.key(&[b"abc"]), other.key(&[b"abc"])];
    let keys = [&keys[..], &[kind.key(&[&long]), kind.key(&[&twin]), kind.key(&[]), kind.key(&[b""])]].concat();
    assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), keys.len());
    assert_eq!(keys[0].in_group(&keys[1]), kind.key(&[b"ab", b"c"]));
}

#[test]
fn bad_kinds_and_folders_are_refused_with_the_reason() {
    let title = Title::new(Config::default());
    let refusal = |name: &str| title.cache.define(KindSpec::new(name, 1)).unwrap_err().to_string();
    assert_eq!(refusal("spirv"), r#"kind "spirv" is defined already"#);
    assert_eq!(refusal("a b"), r#"kind "a b" must be 1 to 32 letters, digits, '-', '_' and '.'"#);
    (1..64).for_each(|number| _ = title.cache.define(KindSpec::new(&format!("k{number}"), 1)).unwrap());
    assert!(refusal("more").contains("64"));
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(matches!(Cache::open(patient(Some(file.path()), 0)), Err(Error::Folder { .. })));
}

#[test]
fn keys_and_handles_of_another_cache_get_nothing() {
    let (one, other) = (Title::new(Config::default()), Title::of_kind(Config::default(), KindSpec::new("plan", 1)));
    let (key, handle, _held) = (one.key(0), one.draw(0).handle(), other.draw(0));
    assert!(other.cache.get(&key).is_none() && other.cache.pin(handle).is_none() && !other.cache.touch(handle));
    let built = other.cache.get_or_build(&key, |built| succeed(|| built.put(&key, vec![1u8])));
    assert!(matches!(built, Err(BuildError::NotBuilt)));
}

#[test]
fn a_loaded_entry_is_the_built_one_and_starts_on_a_word() {
    for spec in [KindSpec::new("spirv", 1), KindSpec::new("spirv", 1).mapped()] {
        let folder = tempdir().unwrap();
        for expected_builds in [12, 0] {
            let title = Title::of_kind(patient(Some(folder.path()), u64::MAX), spec.clone());
            for len in [0, 1, 2, 3, 4, 5, 7, 8, 9, 4095, 4096, 3 << 20] {
                let pin = title.draw_sized(len as u64, len);
                assert_eq!(pin.words().len(), len / 4);
                assert!(pin.bytes().as_ptr().cast::<u32>().is_aligned());
            }
            assert_eq!(title.cache.counters().builds, expected_builds);
            title.end();
        }
    }
}

#[test]
fn a_new_version_rebuilds_its_own_kind_once() {
    let folder = tempdir().unwrap();
    let run = |version| {
        let title = Title::at(folder.path());
        let plans = Title { kind: title.cache.define(KindSpec::new("plan", version)).unwrap(), cache: title.cache };
        let plan_builds = plans.builds(0..5);
        let title = Title { kind: title.kind, cache: plans.cache };
        let outcome = (title.builds(0..7), plan_builds, title.cache.counters().misses.outdated);
        title.end();
        outcome
    };
    assert_eq!([run(1), run(2), run(2)], [(7, 5, 0), (0, 5, 5), (0, 0, 0)]);
}

#[test]
fn objects_are_decoded_sized_and_dropped() {
    struct Plan(u8, Arc<AtomicUsize>);
    impl Drop for Plan {
        fn drop(&mut self) {
            self.1.fetch_add(1, SeqCst);
        }
    }
    let (folder, drops) = (tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
    let counter = drops.clone();
    let decode = move |bytes: &[u8]| (bytes[0] != 0).then(|| Object::new(Plan(bytes[0], counter.clone()), 600));
    let title = Title::of_kind(patient(Some(folder.path()), 1000), KindSpec::new("plan", 1).decode(decode));
    let draw = |number: u8| {
        let key = title.key(number.into());
        let object = || Object::new(Plan(number, drops.clone()), 600);
        let pin =
            title.cache.get_or_build(&key, |built| succeed(|| built.put_object(&key, object(), Some(vec![number]))));
        assert_eq!(pin.unwrap().object::<Plan>().unwrap().0, number);
    };
    [1, 0, 1, 0].into_iter().for_each(draw);
    title.cache.flush(LONG).unwrap();
    let counters = title.cache.counters();
    assert_eq!((counters.builds, counters.reloads, counters.misses.rejected), (3, 1, 1));
    assert_eq!((counters.resident_bytes, counters.peak_bytes, drops.load(SeqCst)), (600, 601, 3));
}

#[test]
fn what_is_not_stored_is_rebuilt_after_eviction() {
    let folder = tempdir().unwrap();
    for (folder, spec) in [(None, KindSpec::new("a", 1)), (Some(folder.path()), KindSpec::new("a", 1).transient())] {
        let title = Title::of_kind(patient(folder, 2000), spec);
        assert_eq!(title.builds([0, 1, 0, 2, 0, 1]), 4);
        let misses = title.cache.counters().misses;
        assert_eq!((misses.new, misses.evicted), (3, 1));
        title.end();
    }
    assert!(files(folder.path(), ".pack").is_empty());
}

#[test]
fn layers_serve_beneath_the_folder_and_are_never_changed() {
    let (shipped, own) = (tempdir().unwrap(), tempdir().unwrap());
    session(shipped.path(), 0..10);
    let snapshot = || files(shipped.path(), "").iter().map(|path| std::fs::read(path).unwrap()).collect::<Vec<_>>();
    let before = snapshot();
    let open = |folder| Title::new(Config { layers: vec![shipped.path().into()], ..patient(folder, u64::MAX) });
    let title = open(Some(own.path()));
    assert_eq!(title.builds(0..15), 5);
    title.cache.remove(&title.key(3));
    title.draw_sized(3, 24);
    title.end();
    open(Some(own.path())).draw_sized(3, 24);
    assert_eq!(open(None).builds(0..15), 5);
    assert_eq!(session(own.path(), 4..15), 6);
    assert!(snapshot() == before);
}

#[test]
fn a_replacement_wins_now_and_later_and_pins_keep_the_old_value() {
    let folder = tempdir().unwrap();
    let title = Title::at(folder.path());
    let old = title.draw(0);
    for len in (1..50).cycle().take(49 * 20) {
        // Sets the writer going, so that the removal may find the old value on its way to disk.
        let _ = title.cache.flush(std::time::Duration::from_micros(len as u64 * 4));
        title.cache.remove(&title.key(0));
        assert!(title.cache.get(&title.key(0)).is_none());
        title.draw_sized(0, len);
    }
    assert!(old.bytes() == content(&title.key(0), 1000) && !title.cache.touch(old.handle()));
    drop(old);
    title.cache.flush(LONG).unwrap();
    wait_for("the old values to go", || title.cache.counters().resident_bytes == 49);
    title.end();
    let next = Title::at(folder.path());
    assert_eq!(next.cache.get(&next.key(0)).unwrap().bytes().len(), 49);
}

#[test]
fn threads_announce_themselves_and_a_closed_cache_still_builds() {
    let (folder, started) = (tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
    let counter = started.clone();
    let hook = Arc::new(move || _ = counter.fetch_add(1, SeqCst));
    let title = Title::new(Config { on_thread_start: Some(hook), ..patient(Some(folder.path()), 2000) });
    title.builds(0..5);
    title.cache.shutdown(LONG).unwrap();
    assert_eq!(started.load(SeqCst), 3);
    assert_eq!(title.builds(0..10), 5);
    assert!(matches!(title.cache.flush(LONG), Err(Error::ShutDown)));
    title.end();
}

#[test]
fn every_call_fits_a_small_stack() {
    let folder = tempdir().unwrap();
    session(folder.path(), 0..5);
    hotshade_cache::Folder::open(folder.path()).unwrap().compact(Default::default(), &mut |_, _| {}).unwrap();
    let fiber = std::thread::Builder::new().stack_size(64 << 10);
    assert_eq!(fiber.spawn(move || session(folder.path(), 0..3000)).unwrap().join().unwrap(), 2995);
}

#[test]
fn a_removed_value_stays_away_when_something_else_moves_it_to_another_pack() {
    let folder = tempdir().unwrap();
    session(folder.path(), 0..2);
    let (title, other) = (Title::at(folder.path()), Title::at(folder.path()));
    other.draw(2);
    other.cache.flush(LONG).unwrap();
    title.cache.refresh();
    [0, 2].into_iter().for_each(|number| title.cache.remove(&title.key(number)));
    other.end();
    let care = hotshade_cache::Folder::open(folder.path()).unwrap();
    wait_for("a turn to compact", || care.compact(Default::default(), &mut |_, _| {}).is_ok());
    title.cache.refresh();
    assert_eq!([0, 1, 2].map(|number| title.cache.size(&title.key(number))), [None, Some(1000), None]);
    title.draw_sized(0, 24);
    title.end();
    Title::at(folder.path()).draw_sized(0, 24);
}

#[test]
fn a_decoder_that_panics_gives_a_miss() {
    let folder = tempdir().unwrap();
    session(folder.path(), 0..1);
    let spec = KindSpec::new("spirv", 1).decode(|bytes| Some(Object::new(bytes[5000], 1)));
    let title = Title::of_kind(patient(Some(folder.path()), u64::MAX), spec);
    assert!(title.cache.get(&title.key(0)).is_none());
    assert_eq!(title.cache.counters().misses.rejected, 1);
}
