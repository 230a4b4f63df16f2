//! Misses, first reads, writes and starts, with the page cache warm.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use bench_rows::{Row, wanted};
use hotshade_cache::{Config, Key, KindSpec};

use crate::corpus::check;
use crate::stores::{LONG, Lmdb, at, check_stored, fill, keys, open, put, scratch, spirv, trailer};
use crate::{CORPUS, any_wanted, best_of, report, seconds, shuffled};

const ENTRIES: usize = 10_000;

pub fn run() {
    misses();
    first_reads();
    writes();
    starts();
}

fn misses() {
    if !any_wanted(&["miss-1-pack", "miss-300-packs"]) {
        return;
    }
    let keys = keys(2 * ENTRIES);
    let (stored, absent) = keys.split_at(ENTRIES);
    // One pack holds at most 4,096 entries, and LMDB is given as many as we are.
    for (name, packs, entries) in [("miss-1-pack", 1, 2000), ("miss-300-packs", 300, ENTRIES)] {
        let (folder, peer_folder) = (scratch(), Lmdb::filled(&stored[..entries]));
        for pack in 0..packs {
            // Each apart, so that no session merges the packs of the earlier ones.
            let alone = scratch();
            fill(alone.path(), stored, pack * entries / packs..(pack + 1) * entries / packs);
            for file in fs::read_dir(alone.path()).unwrap().map(Result::unwrap) {
                fs::rename(file.path(), folder.path().join(file.file_name())).unwrap();
            }
        }
        assert_eq!(hotshade_cache::Folder::open(folder.path()).unwrap().stats().packs, packs as u64);
        let (cache, _) = open(Config { layers: vec![folder.path().into()], ..Config::default() }, spirv());
        (0..entries).step_by(10).for_each(|number| check(cache.get(&stored[number]).unwrap().bytes(), number));
        let lmdb = Lmdb::open(peer_folder.path());
        // One transaction for all lookups, which is LMDB at its fastest.
        let reading = lmdb.env.read_txn().unwrap();
        let each =
            |is_miss: &dyn Fn(&Key) -> bool| seconds(|| assert!(absent.iter().all(is_miss))) * 1e9 / ENTRIES as f64;
        let mut peer = || each(&|key| lmdb.database.get(&reading, &key.as_bytes()).unwrap().is_none());
        let figures = best_of(200, [&mut || each(&|key| cache.get(key).is_none()), &mut peer]);
        report(name, figures, "ns", 0.25, "a quarter of LMDB's time");
    }
}

// SAFETY: this is glibc's signature, and any argument is valid.
unsafe extern "C" {
    safe fn malloc_trim(keep: usize) -> i32;
}

/// The cache asks the processor for a view's first bytes ahead of their checksum, and so can a user of LMDB.
fn fetch_start(bytes: &[u8]) {
    for _line in bytes.chunks(64).take(256) {
        // SAFETY: a prefetch changes nothing, and every x86-64 processor has it.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch(_line.as_ptr().cast(), std::arch::x86_64::_MM_HINT_T0);
        }
    }
}

/// Times a read of each entry, by its number.
type Timer<'a> = dyn FnMut(&mut dyn FnMut(usize)) + 'a;

/// Microseconds for each read: the best of every hundred, summed. That keeps out whatever else the machine was doing.
fn first_read_times<const N: usize>(sides: [&mut dyn FnMut(&mut Timer<'_>); N]) -> [f64; N] {
    let order = shuffled(ENTRIES, 0);
    let mut best = [[f64::INFINITY; ENTRIES / 100]; N];
    for side in (0..7 * N).map(|turn| turn % N) {
        sides[side](&mut |read| {
            // Otherwise chance decides which side gets pages that the last round has faulted in.
            malloc_trim(0);
            for (numbers, best) in order.chunks(100).zip(&mut best[side]) {
                *best = best.min(seconds(|| numbers.iter().for_each(|&number| read(number))));
            }
        });
    }
    best.map(|times| times.iter().sum::<f64>() * 1e6 / ENTRIES as f64)
}

fn first_reads() {
    if !any_wanted(&["first-read-view", "first-read-kept", "first-read-dropped"]) {
        return;
    }
    let (keys, folder, bare_folder) = (keys(ENTRIES), scratch(), scratch());
    fill(folder.path(), &keys, 0..ENTRIES);
    let peer_folder = Lmdb::filled(&keys);
    let mut bare = File::options().read(true).append(true).create(true).open(bare_folder.path().join("all")).unwrap();
    let (mut places, mut end) = (Vec::new(), 0);
    for numbers in (0..ENTRIES).collect::<Vec<_>>().chunks(32) {
        let mut batch = Vec::new();
        for entry in numbers.iter().map(|&number| CORPUS.entry(number)) {
            places.push((end + batch.len() as u64, entry.len() + 8));
            batch.extend([&entry[..], &trailer(&entry)].concat());
        }
        bare.write_all(&batch).unwrap();
        end += batch.len() as u64;
    }
    bare.sync_all().unwrap();

    let ours = |spec: KindSpec, budget: u64, time: &mut Timer<'_>| {
        let (cache, _) = open(at(folder.path(), budget), spec);
        cache.refresh();
        time(&mut |number| check(cache.get(&keys[number]).unwrap().bytes(), number));
        assert_eq!(cache.counters().reloads, ENTRIES as u64);
        cache.set_memory_budget(0);
        cache.shutdown(LONG).unwrap();
    };
    if wanted("first-read-view") {
        let peer = |before_check: fn(&[u8]), time: &mut Timer<'_>| {
            let lmdb = Lmdb::open(peer_folder.path());
            let reading = lmdb.env.read_txn().unwrap();
            time(&mut |number| {
                let stored = lmdb.database.get(&reading, &keys[number].as_bytes()).unwrap().unwrap();
                before_check(stored);
                check_stored(stored, number);
            });
        };
        let [ours, plain, fetching] = first_read_times([
            &mut |time| ours(spirv().mapped(), u64::MAX, time),
            &mut |time| peer(|_| (), time),
            &mut |time| peer(fetch_start, time),
        ]);
        eprintln!("first read from LMDB: {plain:.2} us, and {fetching:.2} us with the bytes fetched ahead");
        report("first-read-view", [ours, plain.min(fetching)], "us", 1.1, "within 1.1 times LMDB");
    }
    // Memory that is kept has to be faulted in, on both sides. Memory that is dropped is used again, and then the
    // cache's own work shows most.
    for (name, budget) in [("first-read-kept", u64::MAX), ("first-read-dropped", 0)] {
        if wanted(name) {
            let figures = first_read_times([&mut |time| ours(spirv(), budget, time), &mut |time| {
                let mut kept = Vec::with_capacity(ENTRIES);
                time(&mut |number| {
                    let mut bytes = Vec::with_capacity(places[number].1);
                    rustix::io::pread(&bare, rustix::buffer::spare_capacity(&mut bytes), places[number].0).unwrap();
                    check_stored(&bytes, number);
                    kept.extend((budget > 0).then_some(bytes));
                });
            }]);
            report(name, figures, "us", 1.2, "within 1.2 times a bare pread and checksum");
        }
    }
}

fn writes() {
    if !wanted("write-and-flush") {
        return;
    }
    let (keys, entries) = (keys(ENTRIES), (0..ENTRIES).map(|number| CORPUS.entry(number)).collect::<Vec<_>>());
    let sync_disk =
        |path: &std::path::Path| assert!(Command::new("sync").arg("-f").arg(path).status().unwrap().success());
    let fresh_folder = || {
        let folder = scratch();
        sync_disk(folder.path());
        folder
    };
    let mut ours = || {
        // The cache takes over a compiler's output, so that is made before the clock starts.
        let (outputs, folder) = (entries.clone(), fresh_folder());
        let (cache, _) = open(at(folder.path(), u64::MAX), spirv());
        let time = seconds(|| {
            keys.iter().zip(outputs).for_each(|(key, bytes)| put(&cache, key, bytes));
            cache.flush(LONG).unwrap();
        });
        cache.shutdown(LONG).unwrap();
        time
    };
    let mut lmdb = || {
        let folder = fresh_folder();
        let lmdb = Lmdb::open(folder.path());
        seconds(|| lmdb.write(keys.iter().zip(&entries)))
    };
    // One sync of the whole file system at the end is the fastest way to make many files durable.
    let mut files = || {
        let folder = fresh_folder();
        seconds(|| {
            for (key, bytes) in keys.iter().zip(&entries) {
                let mut file = File::create(folder.path().join(format!("{key:?}"))).unwrap();
                file.write_all(bytes).and_then(|()| file.write_all(&trailer(bytes))).unwrap();
            }
            sync_disk(folder.path());
        })
    };
    let [ours, lmdb, files] = best_of(5, [&mut ours, &mut lmdb, &mut files]);
    eprintln!("write and flush: LMDB {lmdb:.3} s, a file per entry {files:.3} s");
    report("write-and-flush", [ours, lmdb.min(files)], "s", 1.0, "no slower than LMDB or a file per entry");
}

fn starts() {
    for (name, entries) in [("open-10000", 10_000), ("open-100000", 100_000)] {
        if !wanted(name) {
            continue;
        }
        let (keys, folder) = (keys(entries), scratch());
        fill(folder.path(), &keys, 0..entries);
        let peer_folder = Lmdb::filled(&keys);
        // The first entry is in the oldest pack, which is asked last.
        let mut ours = || {
            let mut opened = None;
            let time = seconds(|| {
                let (cache, _) = opened.insert(open(at(folder.path(), u64::MAX), spirv()));
                check(cache.get(&keys[0]).unwrap().bytes(), 0);
            });
            opened.unwrap().0.shutdown(LONG).unwrap();
            time * 1e3
        };
        let mut peer = || {
            let mut opened = None;
            1e3 * seconds(|| {
                let lmdb = opened.insert(Lmdb::open(peer_folder.path()));
                check_stored(
                    lmdb.database.get(&lmdb.env.read_txn().unwrap(), &keys[0].as_bytes()).unwrap().unwrap(),
                    0,
                );
            })
        };
        let [ours, baseline] = best_of(20, [&mut ours, &mut peer]);
        let (goal, met) = ("within twice LMDB's time, or 2 ms", Some(ours <= (2.0 * baseline).max(2.0)));
        Row { name, ours: Some(ours), baseline: Some(baseline), unit: "ms", goal, met }.print();
    }
}
