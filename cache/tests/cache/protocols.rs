//! The pin and publish protocols under every interleaving and memory order that `loom` can find. The files under test
//! are the cache's own, compiled here against `loom`'s primitives. Only the ledger and the disk have a stand-in.
#![allow(unsafe_code)]
#![expect(dead_code, reason = "the files under test have more than the models call")]

#[path = "../../src/memory/cell.rs"]
mod cell;
#[path = "../../src/fetch.rs"]
mod fetch;
#[path = "../../src/memory/flights.rs"]
mod flights;
#[path = "../../src/memory/payload.rs"]
mod payload;
#[path = "../../src/memory/prefetch.rs"]
mod prefetch;
#[path = "../../src/memory/slots.rs"]
mod slots;
mod stand_ins;
#[path = "../../src/memory/table.rs"]
mod table;
#[path = "../../src/transaction.rs"]
mod transaction;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use loom::sync::Arc;

use self::cell::{Cell, Closed};
use self::fetch::Fetch;
use self::payload::Object;
use self::slots::{Pin, Slots};
use self::stand_ins as config;
use self::stand_ins as key;
use self::stand_ins as live;
use self::stand_ins as memory;
use self::stand_ins::{Hash, Key, Shared, sync};
use self::sync::{UnsafeCell, thread};
use self::transaction::Transaction;

/// A value whose reads and whose freeing `loom` can see race. Its `Arc` has `loom` report it if it is never freed.
struct Tracked(UnsafeCell<u32>, Arc<()>);

// SAFETY: it is only read while shared, which is the very thing that `loom` checks.
unsafe impl Sync for Tracked {}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
    }
}

impl Tracked {
    fn new(value: u32) -> Tracked {
        Tracked(UnsafeCell::new(value), Arc::new(()))
    }

    fn get(&self) -> u32 {
        // SAFETY: `loom` checks that nothing writes meanwhile.
        self.0.with(|value| unsafe { *value })
    }
}

fn object(value: u32) -> Object {
    Object::new(Tracked::new(value), 1)
}

fn value(pin: Pin) -> u32 {
    pin.object::<Tracked>().unwrap().get()
}

/// Counts that take no part in the model.
type Tally = std::sync::Arc<AtomicU32>;

/// Slots with the values 1 and up, and how many watches have been reported to end.
fn filled(count: u32, is_heard: bool) -> (Slots, Tally) {
    let tally = Tally::default();
    let ended = tally.clone();
    let count_end = move |_| {
        ended.fetch_add(1, Relaxed);
        is_heard
    };
    let slots = Slots::new(Box::new(count_end));
    for number in 1..=count {
        let index = slots.push([number.into(), 0]).unwrap();
        assert!(slots.get(index).unwrap().fill(object(number).into()).is_ok());
    }
    (slots, tally)
}

/// A use, as the cache makes it: by the seat if that is free.
fn hit(slots: &Slots, index: u32) -> Option<Pin> {
    slots.pin_handle(slots.get(index)?.handle(index))
}

fn spawn<C: 'static, T: 'static>(shared: &std::sync::Arc<C>, work: fn(&C) -> T) -> thread::JoinHandle<T> {
    let shared = shared.clone();
    thread::spawn(move || work(&shared))
}

fn model(preemptions: usize, test: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(test);
}

/// Pins, reads and unpins. Gives the value, and whether this ended a watch.
fn read(cell: &Cell<Tracked>) -> Option<(u32, bool)> {
    let (pins, is_seated) = (cell.pins(), cell.pins().sit());
    is_seated.then_some(true).or_else(|| pins.pin(true))?;
    // SAFETY: the pin is held until the value has been copied.
    unsafe { Some((cell.value().unwrap().get(), if is_seated { pins.leave() } else { pins.unpin() })) }
}

fn filled_cell() -> std::sync::Arc<Cell<Tracked>> {
    let cell = Cell::default();
    assert!(cell.fill(Tracked::new(1)).is_ok());
    cell.into()
}

#[test]
fn a_value_is_never_freed_under_a_pin_and_each_watch_ends_once() {
    model(2, || {
        let cell = filled_cell();
        let readers = [spawn(&cell, read), spawn(&cell, read)];
        let watches = (0..2).filter(|_| matches!(cell.close(|| ()), Closed::Pinned { first: true })).count();
        let ends = readers.map(|reader| reader.join().unwrap()).iter().flatten().filter(|(_, ended)| *ended).count();
        // SAFETY: the seat has just been taken.
        let late = cell.pins().take_vacated_seat() && unsafe { cell.pins().leave() };
        assert_eq!(ends + usize::from(late), watches);
        assert!(matches!(cell.close(|| ()), Closed::Emptied(_)));
    });
}

#[test]
fn a_reader_sees_the_old_value_the_new_one_or_none() {
    model(3, || {
        let cell = filled_cell();
        let reader = spawn(&cell, |cell| [read(cell), read(cell)].map(|got| got.map(|(value, _)| value)));
        let refilled = matches!(cell.close(|| ()), Closed::Emptied(Some(_)));
        assert_eq!(cell.fill(Tracked::new(2)).is_ok(), refilled);
        let [first, second] = reader.join().unwrap();
        assert!(first.zip(second).is_none_or(|(first, second)| first <= second));
    });
}

#[test]
fn no_use_is_lost_or_gathered_twice() {
    model(2, || {
        let slots = std::sync::Arc::new(filled(2, true).0);
        drop(hit(&slots, 0));
        let user = spawn(&slots, |slots| drop((hit(slots, 1), hit(slots, 0))));
        let _held = hit(&slots, 0);
        let mut uses = Vec::new();
        slots.gather(&mut uses);
        user.join().unwrap();
        slots.gather(&mut uses);
        let total = |index| uses.iter().filter(|used| used.1 == index).map(|used| used.2).sum::<u32>();
        assert_eq!([total(0), total(1)], [3, 1]);
    });
}

#[test]
fn an_eviction_that_meets_a_pin_hears_when_it_has_gone() {
    model(2, || {
        let (slots, ended) = filled(1, true);
        let slots = std::sync::Arc::new(slots);
        let users = [spawn(&slots, |slots| hit(slots, 0).map(value)), spawn(&slots, |slots| slots.pin(0).map(value))];
        let was_pinned = slots.close(slots.get(0).unwrap()).is_none();
        assert!(users.into_iter().all(|user| user.join().unwrap().is_none_or(|value| value == 1)));
        slots.look_again(0);
        assert_eq!(ended.load(Relaxed), u32::from(was_pinned));
        assert!(!slots.awaits_seat(0) && slots.close(slots.get(0).unwrap()).is_some());
    });
}

#[test]
fn a_copy_of_a_pin_holds_the_value_against_two_evictions_at_once() {
    model(2, || {
        let (slots, ended) = filled(1, true);
        let slots = std::sync::Arc::new(slots);
        let seated = hit(&slots, 0).unwrap();
        let holder = thread::spawn(move || {
            let copy = seated.clone();
            drop(seated);
            assert_eq!(value(copy), 1);
        });
        let close = |slots: &Slots| slots.close(slots.get(0).unwrap());
        let other = spawn(&slots, close);
        let closes = [close(&slots), other.join().unwrap()];
        holder.join().unwrap();
        slots.look_again(0);
        let was_pinned = closes.iter().any(Option::is_none);
        assert_eq!(ended.load(Relaxed) > 0, was_pinned);
        let values = closes.into_iter().chain([close(&slots)]).flatten().flatten();
        assert_eq!(values.count(), 1);
    });
}

#[test]
fn pins_that_outlive_the_cache_keep_their_values_and_the_last_frees_everything() {
    model(3, || {
        let (slots, _) = filled(3, false);
        let (seated, counted, other) = (hit(&slots, 2).unwrap(), hit(&slots, 2).unwrap(), slots.pin(0).unwrap());
        let early = thread::spawn(move || assert_eq!((value(counted), value(other)), (3, 1)));
        drop(slots);
        assert_eq!(value(seated), 3);
        early.join().unwrap();
    });
}

fn key(number: u64) -> Key {
    Key { hash: [number, number << 26] }
}

/// Two entries of one build, each wanted by someone. The first build fails.
fn get_or_build((shared, builds): &(Shared, AtomicU32), wanted: u64) -> Option<u32> {
    let build = |built: &mut Transaction<'_>| {
        let attempt = builds.fetch_add(1, Relaxed);
        (0..2).for_each(|number| built.put_object(&key(number), object(attempt), None));
        if attempt == 0 { Err(()) } else { Ok(()) }
    };
    Fetch::new(shared, &key(wanted)).together_with(&key(0)).or_build(build).ok().map(value)
}

#[test]
fn callers_share_one_build_and_take_over_from_one_that_fails() {
    model(2, || {
        let shared = std::sync::Arc::new((Shared::new(), AtomicU32::new(0)));
        let others = [spawn(&shared, |it| get_or_build(it, 0)), spawn(&shared, |it| get_or_build(it, 1))];
        let mut results = vec![get_or_build(&shared, 1)];
        results.extend(others.map(|other| other.join().unwrap()));
        results.sort();
        assert_eq!((results, shared.1.load(Relaxed)), (vec![None, Some(1), Some(1)], 2));
    });
}

#[test]
fn whoever_sees_part_of_a_transaction_sees_all_of_it_while_the_table_grows() {
    static SEEN: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
    model(2, || {
        let shared = std::sync::Arc::new(Shared::new());
        let reader = spawn(&shared, |shared| {
            let get = |number| Fetch::new(shared, &key(number)).get().map(value);
            let is_seen = get(0).is_some();
            assert!(!is_seen || get(2) == Some(2));
            SEEN[usize::from(is_seen)].fetch_add(1, Relaxed);
        });
        let mut transaction = Transaction::new(&shared);
        (0..3).for_each(|number| transaction.put_object(&key(number), object(number as u32), None));
        transaction.commit().unwrap();
        reader.join().unwrap();
    });
    assert!(SEEN.iter().all(|count| count.load(Relaxed) > 1), "{SEEN:?}");
}
