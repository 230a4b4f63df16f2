//! The pin and publish protocols under every interleaving and memory order that `loom` can find. The two files under
//! test are the cache's own, compiled here against `loom`'s primitives.
#![allow(unsafe_code)]

#[path = "../../src/memory/cell.rs"]
mod cell;
#[path = "../../src/memory/flights.rs"]
mod flights;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicU64, Ordering};
    pub use loom::sync::{Condvar, Mutex};
    pub use loom::thread;
}

use loom::sync::Arc;
use loom::sync::atomic::AtomicU32;

use self::cell::{Cell, Closed};
use self::flights::Flights;
use self::sync::{Ordering::Relaxed, UnsafeCell, thread};

/// A value whose reads and whose freeing `loom` can see race.
struct Tracked(UnsafeCell<u32>);

// SAFETY: it is only read while shared, which is the very thing that `loom` checks.
unsafe impl Sync for Tracked {}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
    }
}

fn tracked(value: u32) -> Tracked {
    Tracked(UnsafeCell::new(value))
}

fn filled(value: u32) -> Arc<Cell<Tracked>> {
    let cell = Arc::new(Cell::default());
    assert!(cell.fill(tracked(value)).is_ok());
    cell
}

/// Pins, reads and unpins. Gives the value, and whether this ended a watch.
fn read(cell: &Cell<Tracked>) -> Option<(u32, bool)> {
    cell.pin(true)?;
    // SAFETY: the pin is held until the value has been copied.
    unsafe { Some((cell.value().unwrap().0.with(|value| *value), Cell::<Tracked>::unpin(cell.state()))) }
}

fn spawn<C: 'static, T: 'static>(shared: &Arc<C>, work: fn(&C) -> T) -> thread::JoinHandle<T> {
    let shared = shared.clone();
    thread::spawn(move || work(&shared))
}

fn model(test: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(test);
}

#[test]
fn a_value_is_never_freed_under_a_pin_and_each_watch_ends_once() {
    model(|| {
        let cell = filled(1);
        let readers = [spawn(&cell, read), spawn(&cell, read)];
        let watches = (0..2).filter(|_| matches!(cell.close(), Closed::Pinned { first: true })).count();
        let results = readers.map(|reader| reader.join().unwrap());
        assert_eq!(results.iter().flatten().filter(|(_, ended)| *ended).count(), watches);
        assert!(matches!(cell.close(), Closed::Emptied(_)));
    });
}

#[test]
fn a_reader_sees_the_old_value_the_new_one_or_none() {
    model(|| {
        let cell = filled(1);
        let reader = spawn(&cell, |cell| [read(cell), read(cell)].map(|got| got.map(|(value, _)| value)));
        let refilled = matches!(cell.close(), Closed::Emptied(Some(_)));
        assert_eq!(cell.fill(tracked(2)).is_ok(), refilled);
        let [first, second] = reader.join().unwrap();
        assert!(first.zip(second).is_none_or(|(first, second)| first <= second));
    });
}

#[test]
fn no_use_is_lost_and_each_gathering_lists_the_cell_once() {
    model(|| {
        let cell = filled(1);
        assert_eq!(cell.touch(), Some(true));
        let users = [spawn(&cell, Cell::touch), spawn(&cell, Cell::touch)];
        let early = cell.take_uses();
        let listings = users.map(|user| user.join().unwrap()).iter().filter(|&&first| first == Some(true)).count();
        let late = cell.take_uses();
        assert_eq!((early + late, listings), (3, usize::from(late > 0)));
    });
}

/// The steps of `Fetch::or_build`. The first build fails.
fn get_or_build((cell, flights, builds): &(Cell<Tracked>, Flights, AtomicU32)) -> Option<u32> {
    let found = read(cell).or_else(|| {
        let _claim = flights.claim([1, 2]);
        read(cell).or_else(|| {
            let attempt = builds.fetch_add(1, Relaxed);
            (attempt > 0).then(|| assert!(cell.fill(tracked(attempt)).is_ok()))?;
            read(cell)
        })
    });
    found.map(|(value, _)| value)
}

#[test]
fn callers_share_one_build_and_take_over_from_one_that_fails() {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(|| {
        let shared = Arc::new((Cell::default(), Flights::default(), AtomicU32::new(0)));
        let others = [spawn(&shared, get_or_build), spawn(&shared, get_or_build)];
        let mut results = vec![get_or_build(&shared)];
        results.extend(others.map(|other| other.join().unwrap()));
        results.sort();
        assert_eq!((results, shared.2.load(Relaxed)), (vec![None, Some(1), Some(1)], 2));
    });
}
