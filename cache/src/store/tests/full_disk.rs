//! The running cache on a disk that is full, read-only or unreadable, and what it asks of a healthy one.

use std::io::ErrorKind;
use std::time::Duration;

use super::*;
use crate::{Cache, Config, Key, KindSpec};

pub const LONG: Duration = Duration::from_secs(120);

pub fn cache_on(disk: &SimulatedDisk, config: Config) -> (Cache, impl Fn(u64) -> Key + use<>) {
    let config = Config { folder: Some("/cache".into()), write_wait: 100 * LONG, ..config };
    let cache = Cache::open_on(config, Arc::new(disk.clone())).unwrap();
    let kind = cache.define(KindSpec::new("blob", 1)).unwrap();
    (cache, move |number: u64| kind.key(&[&number.to_le_bytes()]))
}

/// Uses an entry of 1,000 bytes, and says whether it had to be built.
pub fn fetch(cache: &Cache, key: Key) -> bool {
    let (bytes, mut built) = (key.as_bytes().repeat(63)[..1000].to_vec(), false);
    let build = |transaction: &mut crate::Transaction<'_>| {
        built = true;
        transaction.put(&key, &bytes[..]);
        Ok::<_, ()>(())
    };
    assert_eq!(cache.get_or_build(&key, build).unwrap().bytes(), bytes);
    built
}

#[test]
fn an_unwritable_disk_still_serves_keeps_the_budget_and_is_written_to_again() {
    for refusal in [ErrorKind::StorageFull, ErrorKind::ReadOnlyFilesystem, ErrorKind::PermissionDenied] {
        let disk = SimulatedDisk::new(0);
        let (cache, key) = cache_on(&disk, Config { memory_budget: 20_000, ..Config::default() });
        (0..50).for_each(|number| assert!(fetch(&cache, key(number))));
        cache.flush(LONG).unwrap();

        disk.state().refusal = Some(refusal);
        (0..20).for_each(|number| assert!(!fetch(&cache, key(number))));
        (50..150).for_each(|number| assert!(fetch(&cache, key(number))));
        assert!(!fetch(&cache, key(149)), "a queued entry can be read");
        assert!(cache.flush(LONG).is_err());
        assert!(disk.state().names().len() <= 4, "retries leave no files: {:?}", disk.state().names());
        let counters = cache.counters();
        assert!(counters.peak_bytes <= 20_000 && counters.writes_dropped >= 80, "{counters:?}");
        assert!(fetch(&cache, key(50)));
        assert_eq!(cache.counters().misses.evicted, 1);
        assert!(cache.flush(LONG).is_err());

        disk.state().refusal = None;
        cache.flush(LONG).unwrap();
        let (next, key) = cache_on(&disk.after_power_loss(0), Config::default());
        (0..=50).chain(145..150).for_each(|number| assert!(!fetch(&next, key(number)), "{number}"));
    }
}

#[test]
fn an_entry_that_cannot_be_read_is_built_and_written_again() {
    let disk = SimulatedDisk::new(0);
    let (cache, key) = cache_on(&disk, Config { memory_budget: 1000, ..Config::default() });
    assert!(fetch(&cache, key(0)) && fetch(&cache, key(1)));
    cache.flush(LONG).unwrap();
    disk.state().read_refusal = Some(ErrorKind::Other);
    assert!(fetch(&cache, key(0)));
    cache.flush(LONG).unwrap();
    assert_eq!((cache.counters().misses.unreadable, cache.counters().bytes_written), (1, 3000));
}

#[test]
fn the_disk_budget_holds_at_every_moment() {
    let disk = SimulatedDisk::new(0);
    let (cache, key) = cache_on(&disk, Config { disk_budget: 200_000, memory_budget: 5000, ..Config::default() });
    for number in 0..1500 {
        fetch(&cache, key(number));
        // Every tenth of the first hundred stays in use.
        assert!(number < 100 || !fetch(&cache, key(number % 10 * 10)), "{number}");
    }
    cache.flush(LONG).unwrap();
    assert!(fetch(&cache, key(1)) && !fetch(&cache, key(1450)));
    assert_eq!(cache.counters().misses.pruned, 1);
    cache.shutdown(LONG).unwrap();
    assert!((140_000..=200_000).contains(&disk.state().peak_bytes), "{}", disk.state().peak_bytes);
}

/// Eight packs of five entries that compress, on a disk with so many bytes free.
fn nearly_full(free: usize) -> SimulatedDisk {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk);
    let mut appender = Appender::new(&store);
    for first in (0..40).step_by(5) {
        let entries: Vec<_> = (first..first + 5).map(|number| (number, vec![number as u8; 1000])).collect();
        append(&mut appender, &entries).and_then(|()| appender.seal()).unwrap();
    }
    // Every pack has some of the entries that are used longest ago.
    let used = (0..40).filter(|number| number % 10 / 2 % 2 == 0).map(|number| key(number)[0]);
    drop(Janitor::begin(&store, || used.collect()));
    let disk = disk.after_kill();
    let capacity = disk.state().used_bytes() + free;
    disk.state().capacity = capacity;
    disk
}

fn served(disk: &SimulatedDisk) -> usize {
    let store = open(disk);
    assert!(verify(&store).damage.is_empty() && !store.has_leftovers());
    (0..40).filter_map(|number| get(&store, number).map(|got| assert_eq!(got, [number as u8; 1000]))).count()
}

#[test]
fn compacting_needs_room_for_the_least_pack_compressed_and_without_that_loses_nothing() {
    for (free, fits) in [(0, false), (300, false), (900, true), (3000, true)] {
        let disk = nearly_full(free);
        let (store, before) = (open(&disk), disk.state().used_bytes());
        let result = Janitor::begin(&store, Vec::new).unwrap().unwrap().compact(u64::MAX, &mut go_on);
        assert_eq!((served(&disk), disk.state().used_bytes() < before / 4), (40, fits), "{free}");
        assert_eq!(result.is_err_and(|error| error.to_string().contains("which pruning can free")), !fits);
    }
}

#[test]
fn pruning_reaches_its_limit_on_a_full_disk_and_drops_only_what_finds_no_room() {
    let prune = |free| {
        let disk = nearly_full(free);
        let store = open(&disk);
        let pruned = Janitor::begin(&store, Vec::new).unwrap().unwrap().prune(28_000, 0, &mut go_on).unwrap();
        assert!(store.size().1 <= 28_000 && served(&disk) + pruned.len() == 40, "{free}");
        served(&disk)
    };
    let with_room = prune(100_000);
    assert!(with_room >= 23 && prune(4000) == with_room, "{with_room}");
    // Each pack keeps three entries. The first goes whole with no room, and keeps one with room for that.
    assert_eq!([prune(0), prune(1500)], [with_room - 3, with_room - 2]);
}

#[test]
fn a_hit_asks_one_pack_and_a_miss_none() {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk);
    let mut appender = Appender::new(&store);
    for number in 0..300 {
        append(&mut appender, &[(number, value(number, 100))]).and_then(|()| appender.seal()).unwrap();
    }
    let store = open(&disk);
    store.load();
    let before = disk.state().reads;
    assert!(get(&store, 300).is_none() && get(&store, 7777).is_none());
    assert_eq!(disk.state().reads, before);
    assert_eq!(get(&store, 5), Some(value(5, 100)));
    assert_eq!(disk.state().reads, before + 1);
}

#[test]
fn a_dead_writers_pack_is_kept_until_all_of_it_has_been_read() {
    let disk = SimulatedDisk::new(0);
    let (writer, other) = (open(&disk), open(&disk));
    let mut appender = Appender::new(&writer);
    let mut store = |number| append(&mut appender, &[(number, value(number, 100))]).and_then(|()| appender.sync());
    store(0).unwrap();
    other.load();
    store(1).unwrap();
    drop(appender);

    disk.state().read_refusal = Some(ErrorKind::Other);
    let mut janitor = Janitor::begin(&other, Vec::new).unwrap().unwrap();
    disk.state().read_refusal = None;
    janitor.merge(&janitor.idle_packs(), 0, &mut go_on).unwrap();
    drop(janitor);
    assert_eq!(get(&open(&disk), 1), Some(value(1, 100)));

    compact(&other);
    assert!(!disk.state().names().iter().any(|name| name.ends_with(".open")));
    (0..2).for_each(|number| assert_eq!(get(&open(&disk), number), Some(value(number, 100))));
}

#[test]
fn an_entry_that_cannot_be_read_stops_neither_a_merge_nor_a_prune() {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk);
    let mut appender = Appender::new(&store);
    for entries in [[(0, vec![0; 800]), (1, vec![1; 96])], [(2, vec![2; 40]), (3, vec![3; 200])]] {
        append(&mut appender, &entries).and_then(|()| appender.seal()).unwrap();
    }
    let (first, bad) = (store.writable_packs()[0], store.find(key(1), 1).unwrap().row.offset);
    disk.state().bad_offset = Some(bad.into());
    let mut janitor = Janitor::begin(&store, Vec::new).unwrap().unwrap();
    assert!(janitor.merge(&janitor.idle_packs(), u64::MAX, &mut go_on).is_err());
    assert!(store.writable_packs().len() == 2 && store.writable_packs()[0] == first);
    assert_eq!(janitor.prune(store.size().1 - 1, 0, &mut go_on).unwrap(), [key(1)]);
    assert!(!store.writable_packs().contains(&first));
    assert!([0, 2, 3].into_iter().all(|number| get(&store, number).is_some()));
}
