//! The ledger, its budget, pins and handles.

use hotshade_cache::{KindSpec, Object};
use hotshade_plugin_api::policy::Slot;
use hotshade_policy_lru::Lru;
use hotshade_policy_spirv_eviction::SpirvEviction;
use tempfile::tempdir;

use crate::support::*;

#[test]
fn lru_gives_the_textbooks_hits_as_a_policy_and_as_the_fallback() {
    for (with_policy, stored) in [(false, false), (true, false), (true, true)] {
        let folder = tempdir().unwrap();
        let title = Title::new(patient(stored.then_some(folder.path()), 10_000));
        if with_policy {
            title.cache.set_policy(Slot::RESIDENCY, "lru", plugin::<Lru>(&[])).unwrap();
        }
        let (mut random, mut hits) = (fastrand::Rng::with_seed(1), 0);
        let mut textbook = TextbookLru { budget: 10_000, entries: Vec::new() };
        for _ in 0..1500 {
            let number = random.u64(..30).min(random.u64(..30));
            let len = 100 + number * 397 % 1500;
            title.draw_sized(number, len as usize);
            hits += u64::from(textbook.is_hit(number, len));
            if stored {
                // The textbook has no writes to wait for.
                wait_for("the write", || title.cache.counters().queued_bytes == 0);
            }
        }
        let counters = title.cache.counters();
        assert_eq!((counters.hits, counters.reloads + counters.builds), (hits, 1500 - hits), "{with_policy} {stored}");
        assert!(counters.peak_bytes <= 10_000 && counters.advice_invalid == 0);
    }
}

#[test]
fn a_pin_holds_its_bytes_past_eviction_and_past_the_cache() {
    let title = Title::new(patient(None, 2000));
    let (pin, key) = (title.draw(0), title.key(0));
    let (copy, handle) = (pin.clone(), pin.handle());
    assert!(title.cache.touch(handle));
    title.builds(1..10);
    assert!(!title.cache.touch(handle) && title.cache.pin(handle).is_none(), "the holder is told to let go");
    assert_eq!(title.cache.counters().peak_bytes, 2000);
    drop(pin);
    title.end();
    assert!(std::thread::spawn(move || copy.bytes() == content(&key, 1000)).join().unwrap());
}

#[test]
fn memory_held_by_pins_goes_when_they_do() {
    let title = Title::new(patient(None, 2000));
    let pins: Vec<_> = (0..10).map(|number| title.draw(number)).collect();
    let counters = title.cache.counters();
    assert_eq!((counters.resident_bytes, counters.over_budget_bytes, counters.overdrafts), (10_000, 8000, 8));
    drop(pins);
    assert_eq!(title.cache.counters().resident_bytes, 2000);
    drop(title.draw_sized(99, 5000));
    assert_eq!(title.cache.counters().resident_bytes, 2000, "what can never fit evicts nothing, and does not stay");
    title.cache.set_memory_budget(1000);
    assert_eq!(title.cache.counters().resident_bytes, 1000);
}

#[test]
fn while_pins_exceed_the_budget_nothing_else_stays() {
    let folder = tempdir().unwrap();
    session(folder.path(), 0..10);
    let title = Title::new(patient(Some(folder.path()), 2000));
    let resident = || title.cache.counters().resident_bytes;
    title.builds(0..3);
    // A hit's pin, which has the seat, and then loaded ones.
    let pins = [2, 3, 4].map(|number| title.draw(number));
    assert_eq!((title.builds(5..8), resident()), (0, 3000));
    title.put(&[(20, &content(&title.key(20), 1000))]);
    title.draw(21);
    title.cache.flush(LONG).unwrap();
    assert_eq!(resident(), 3000);
    drop(pins);
    assert_eq!((resident(), title.cache.counters().over_budget_bytes, title.builds(20..22)), (2000, 0, 0));
}

#[test]
fn a_touch_is_a_use_until_handles_expire() {
    let title = Title::new(patient(None, 2000));
    let handle = title.draw(0).handle();
    for number in 1..5 {
        title.draw(number);
        assert!(title.cache.touch(handle));
    }
    assert_eq!((title.cache.pin(handle).unwrap().bytes().len(), title.cache.counters().hits), (1000, 5));
    title.cache.expire_handles();
    assert!(!title.cache.touch(handle) && title.cache.touch(title.draw(0).handle()));
}

#[test]
fn an_object_may_hold_pins_and_drop_them_when_it_is_evicted() {
    let title = Title::new(patient(None, 3000));
    let (kind, witness) = (title.cache.define(KindSpec::new("holder", 1)).unwrap(), std::sync::Arc::new(()));
    let hold = |number: u64| {
        let key = kind.key(&[&number.to_le_bytes()]);
        let object = || Object::new((title.draw(number), witness.clone()), 1000);
        title.cache.get_or_build(&key, |built| succeed(|| built.put_object(&key, object(), None))).unwrap()
    };
    (0..20).for_each(|number| drop(hold(number)));
    assert!(title.cache.counters().resident_bytes <= 3000);
    let last = hold(20);
    title.end();
    drop(last);
    wait_for("every object to be dropped", || std::sync::Arc::strong_count(&witness) == 1);
}

#[test]
fn asking_for_a_size_loads_nothing() {
    let folder = tempdir().unwrap();
    session(folder.path(), 0..1);
    let title = Title::at(folder.path());
    assert_eq!((title.cache.size(&title.key(0)), title.cache.size(&title.key(1))), (Some(1000), None));
    let counters = title.cache.counters();
    assert_eq!((counters.resident_bytes, counters.bytes_read, counters.misses.new), (0, 0, 0));
}

#[test]
fn spirv_eviction_retains_nothing_and_rebuilds_nothing() {
    for mapped in ["false", "true"] {
        let folder = tempdir().unwrap();
        let title = Title::at(folder.path());
        title.builds(0..10);
        title.cache.set_policy(Slot::RESIDENCY, "evict", plugin::<SpirvEviction>(&[("mapped", mapped)])).unwrap();
        // No flush: an entry must not go before its write has landed.
        assert_eq!(title.builds((0..200).flat_map(|number| [number, number])), 190);
        title.cache.flush(LONG).unwrap();
        assert_eq!(title.cache.counters().resident_bytes, 0);
        let pin = title.draw(5);
        assert_eq!(title.cache.counters().resident_bytes, 1000);
        drop(pin);
        assert_eq!(title.cache.counters().resident_bytes, 0);
        #[cfg(target_os = "linux")]
        assert_eq!(
            std::fs::read_to_string("/proc/self/maps").unwrap().contains(folder.path().to_str().unwrap()),
            mapped == "true"
        );
    }
}

#[test]
fn a_burst_of_writes_stays_within_the_budget_and_loses_none() {
    let folder = tempdir().unwrap();
    let title = Title::new(patient(Some(folder.path()), 10_000));
    title.builds(0..5000);
    assert!(title.cache.counters().peak_bytes <= 10_000);
    title.end();
    assert_eq!(session(folder.path(), 0..5000), 0);
}

#[test]
fn a_transaction_that_evicts_one_of_its_own_entries_makes_room_for_that_too() {
    let title = Title::new(patient(None, 2000));
    title.builds(0..2);
    title.put(&[(0, &content(&title.key(0), 1000)), (2, &content(&title.key(2), 1000))]);
    assert_eq!((title.cache.counters().peak_bytes, title.builds([0, 2])), (2000, 0));
}

#[test]
fn an_object_that_fits_only_without_its_stored_form_still_makes_room() {
    let folder = tempdir().unwrap();
    let title = Title::new(patient(Some(folder.path()), 2000));
    let key = title.cache.define(KindSpec::new("plan", 1).decode(|_| None)).unwrap().key(&[]);
    title.builds(0..2);
    let mut transaction = title.cache.transaction();
    transaction.put_object(&key, Object::new((), 1500), Some(vec![0; 1500]));
    transaction.commit().unwrap();
    title.cache.flush(LONG).unwrap();
    assert!(title.cache.counters().resident_bytes <= 2000);
}

#[test]
fn whatever_threads_do_pins_stay_right_and_the_budget_holds_once_they_are_gone() {
    for (seed, stored) in [(0, false), (10, true)] {
        let folder = tempdir().unwrap();
        let title = &Title::new(patient(stored.then_some(folder.path()), 4000));
        let right = |number: u64| content(&title.key(number), 100 + number as usize * 397 % 1500);
        let play = |seed| {
            let (mut random, mut held) = (fastrand::Rng::with_seed(seed), Vec::new());
            for _ in 0..1500 {
                let [number, other] = [random.u64(..12), random.u64(..12)];
                match random.u8(..10) {
                    0 => title.cache.remove(&title.key(number)),
                    1 | 2 => title.put(&[(number, &right(number)), (other, &right(other))]),
                    3 => held.clear(),
                    _ => held.push((number, title.draw_sized(number, right(number).len()))),
                }
                for (number, pin) in &held {
                    let again = title.cache.pin(pin.handle()).unwrap_or_else(|| pin.clone());
                    assert!(again.bytes() == right(*number) && pin.bytes() == again.bytes());
                }
            }
        };
        std::thread::scope(|scope| (seed..seed + 3).for_each(|seed| drop(scope.spawn(move || play(seed)))));
        wait_for("the budget to hold", || title.cache.counters().resident_bytes <= 4000);
        title.cache.set_memory_budget(0);
        wait_for("every entry to go", || title.cache.counters().resident_bytes == 0);
    }
}
