//! Shared builds, transactions, and what is and is not locked meanwhile.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::thread;

use hotshade_cache::{BuildError, Config, Error};
use hotshade_plugin_api::policy::Slot;
use hotshade_policy_lru::Lru;
use hotshade_policy_spirv_eviction::SpirvEviction;
use tempfile::tempdir;

use crate::support::*;

#[test]
fn eight_builds_run_at_once_and_then_serve() {
    let (title, all_building) = (Title::new(Config::default()), Barrier::new(8));
    thread::scope(|scope| {
        for key in (0..8).map(|number| title.key(number)) {
            let (cache, all_building) = (&title.cache, &all_building);
            scope.spawn(move || {
                cache.get_or_build(&key, |built| {
                    all_building.wait();
                    succeed(|| built.put(&key, content(&key, 1000)))
                })
            });
        }
    });
    assert_eq!((title.builds(0..8), title.cache.counters().hits), (0, 8));
}

#[test]
fn callers_of_one_build_share_it_and_hold_nothing_while_they_wait() {
    let folder = tempdir().unwrap();
    let (title, runs) = (Title::at(folder.path()), AtomicU64::new(0));
    let (keys, (started, has_started), go_on) = ([title.key(0), title.key(1)], mpsc::channel(), Barrier::new(2));
    thread::scope(|scope| {
        for caller in 0..8 {
            let (cache, keys, runs, started, go_on) = (&title.cache, &keys, &runs, started.clone(), &go_on);
            scope.spawn(move || {
                let pin = cache.fetch(&keys[caller % 2]).together_with(&keys[0]).or_build(|built| {
                    runs.fetch_add(1, SeqCst);
                    started.send(()).unwrap();
                    go_on.wait();
                    succeed(|| keys.iter().for_each(|key| built.put(key, content(key, 1000))))
                });
                assert!(pin.unwrap().bytes() == content(&keys[caller % 2], 1000));
            });
        }
        has_started.recv().unwrap();
        assert_eq!(title.builds(2..200), 198);
        assert!(title.cache.get(&keys[0]).is_none());
        title.cache.end_frame();
        title.cache.flush(LONG).unwrap();
        go_on.wait();
    });
    assert_eq!(runs.load(SeqCst), 1);
}

#[test]
fn a_build_that_fails_or_panics_publishes_nothing_and_frees_its_key() {
    let title = Title::new(Config::default());
    let key = title.key(0);
    let failed = title.cache.get_or_build(&key, |built| {
        built.put(&key, vec![1u8]);
        Err("no")
    });
    assert!(matches!(failed, Err(BuildError::Failed("no"))));
    assert!(catch_unwind(AssertUnwindSafe(|| title.cache.get_or_build(&key, |_| succeed(|| panic!())))).is_err());
    assert!(matches!(title.cache.get_or_build(&key, |_| succeed(|| ())), Err(BuildError::NotBuilt)));
    assert_eq!(thread::scope(|scope| scope.spawn(|| title.builds([0])).join().unwrap()), 1);
}

#[test]
fn a_build_may_ask_for_its_own_key() {
    let title = Title::new(Config::default());
    let pin = title.cache.get_or_build(&title.key(0), |_| succeed(|| drop(title.draw(0))));
    assert_eq!(pin.unwrap().bytes().len(), 1000);
}

#[test]
fn a_nested_failure_rolls_back_the_outer_transaction() {
    let title = Title::new(Config::default());
    for (first, outcome) in [(0, Ok(())), (10, Err(()))] {
        let mut outer = title.cache.transaction();
        outer.put(&title.key(first), vec![1u8]);
        // The middle part swallows the failure, and a later part succeeds.
        outer.nested(|middle| succeed(|| _ = middle.nested(|_| outcome))).unwrap();
        outer.nested(|inner| succeed(|| inner.put(&title.key(first + 1), vec![1u8]))).unwrap();
        assert!(title.cache.get(&title.key(first)).is_none());
        assert_eq!(matches!(outer.commit(), Err(Error::RolledBack)), outcome.is_err());
        assert!((first..first + 2).all(|number| title.cache.get(&title.key(number)).is_some() == outcome.is_ok()));
    }
}

#[test]
fn whoever_sees_part_of_a_transaction_sees_all_of_it() {
    let title = Title::new(Config::default());
    let keys: Vec<_> = (0..8000).map(|number| title.key(number)).collect();
    thread::scope(|scope| {
        scope.spawn(|| {
            for keys in keys.chunks(40) {
                let mut transaction = title.cache.transaction();
                keys.iter().for_each(|key| transaction.put(key, vec![1u8]));
                transaction.commit().unwrap();
            }
        });
        for keys in keys.chunks(40) {
            while title.cache.get(&keys[0]).is_none() {
                thread::yield_now();
            }
            assert!(title.cache.get(&keys[39]).is_some());
        }
    });
}

#[test]
fn everything_at_once_gives_the_right_bytes_and_balanced_books() {
    let (folder, done) = (tempdir().unwrap(), AtomicBool::new(false));
    let title = Title::new(Config { disk_budget: 400_000, history_bytes: 1, ..patient(Some(folder.path()), 40_000) });
    let draw = |seed| {
        let (mut random, mut held) = (fastrand::Rng::with_seed(seed), Vec::new());
        for _ in 0..1500 {
            let number = random.u64(..600).min(random.u64(..600));
            held.push((number, title.draw(number)));
            match random.u8(..30) {
                0 => title.cache.remove(&title.key(number)),
                1 => title.cache.end_frame(),
                2..8 => held.drain(..).for_each(|(n, pin)| assert!(pin.bytes() == content(&title.key(n), 1000))),
                _ => {}
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(SeqCst) {
                for policy in [plugin::<Lru>(&[]), plugin::<SpirvEviction>(&[])] {
                    title.cache.set_policy(Slot::RESIDENCY, "swapped", policy).unwrap();
                    title.cache.flush(LONG).unwrap();
                }
            }
        });
        let drawers: Vec<_> = (0..4).map(|seed| scope.spawn(move || draw(seed))).collect();
        let results: Vec<_> = drawers.into_iter().map(|drawer| drawer.join()).collect();
        done.store(true, SeqCst);
        assert!(results.iter().all(Result::is_ok));
    });
    title.cache.flush(LONG).unwrap();
    title.cache.set_memory_budget(0);
    wait_for("the last watch to end", || title.cache.counters().resident_bytes == 0);
    let counters = title.cache.counters();
    assert_eq!(counters.hits + counters.reloads + counters.builds, 6000);
    assert_eq!((counters.resident_bytes, counters.queued_bytes, counters.kinds[0].resident_entries), (0, 0, 0));
    title.end();
    assert_eq!(damage(folder.path()), 0);
}
