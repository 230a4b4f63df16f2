//! Calls that come before the index is loaded, or after it has fallen behind. None of them may load it.

use parking_lot::RwLock;

use super::full_disk::{LONG, cache_on, fetch};
use super::*;
use crate::{Config, KindSpec};

#[test]
fn no_call_reads_a_whole_index_and_what_it_withdraws_stays_withdrawn() {
    let disk = SimulatedDisk::new(0);
    for numbers in [0..500, 500..1000] {
        let (cache, key) = cache_on(&disk, Config::default());
        numbers.for_each(|number| assert!(fetch(&cache, key(number))));
        cache.shutdown(LONG).unwrap();
    }
    let (killed, key) = cache_on(&disk, Config::default());
    assert!(fetch(&killed, key(1000)));
    let plan = killed.define(KindSpec::new("plan", 1)).unwrap().key(&[]);
    assert!(fetch(&killed, plan));
    killed.flush(LONG).unwrap();
    let disk = disk.after_kill();
    let first = disk.state().names().into_iter().find(|name| name.ends_with(".pack")).unwrap();
    disk.state().bytes(&first)[100] ^= 1;
    disk.state().longest_read = 0;

    let gate = Arc::new(RwLock::new(()));
    let (closed, threads_wait) = (gate.write(), gate.clone());
    let on_thread_start = Some(Arc::new(move || drop(threads_wait.read())) as _);
    let (cache, key) = cache_on(&disk, Config { on_thread_start, ..Config::default() });
    let plan = cache.define(KindSpec::new("plan", 1).decode(|_| None)).unwrap().key(&[]);
    assert!([1, 999, 1000].into_iter().all(|number| !fetch(&cache, key(number))));
    assert!(cache.get(&key(2000)).is_none() && fetch(&cache, key(2001)));
    assert_eq!((cache.size(&key(2)), cache.size(&key(2002))), (Some(1000), None));
    cache.register(&[key(3), key(2003)]);
    cache.remove(&key(4));
    let withdrawn = [key(0), key(4), plan];
    assert!(withdrawn.iter().all(|key| cache.get(key).is_none() && cache.size(key).is_none()));
    let misses = cache.counters().misses;
    assert_eq!((misses.damaged, misses.rejected), (1, 1));
    // Two blocks of rows. Each index has eight.
    assert!(disk.state().longest_read <= 2 * 64 * 40);

    drop(closed);
    cache.refresh();
    assert!(withdrawn.iter().all(|key| cache.size(key).is_none()) && !fetch(&cache, key(5)));
    assert!(fetch(&cache, key(0)) && fetch(&cache, key(4)));
    cache.shutdown(LONG).unwrap();
    assert_eq!(cache.counters().bytes_written, 3000);
}

#[test]
fn a_read_follows_another_processes_merge_while_the_folder_is_being_read() {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk);
    let mut appender = Appender::new(&store);
    for number in 0..4 {
        append(&mut appender, &[(number, value(number, 100))]).and_then(|()| appender.seal()).unwrap();
    }
    compact(&open(&disk));
    let _held = store.catalog.lock();
    assert_eq!(get(&store, 0), None, "its pack has gone");
    (0..4).for_each(|number| assert_eq!(get(&store, number), Some(value(number, 100))));
    assert_eq!(get(&store, 4), None);
}
