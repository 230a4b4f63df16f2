//! A resident hit, beside `quick_cache`: get the entry, check that it is the right one, and let it go.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use hotshade_cache::Config;

use crate::corpus::check;
use crate::stores::{keys, open, put, spirv};
use crate::{CORPUS, any_wanted, best_of, report, shuffled};

const KEYS: usize = 10_000;
const LAPS: usize = 2;

/// Nanoseconds for a hit on each thread, when every thread goes through its own order of the keys.
fn nanoseconds<T: Sync>(orders: &[Vec<(T, usize)>], hit: &(impl Fn(&T, usize) + Sync)) -> f64 {
    let ready = AtomicUsize::new(0);
    let lap = |order: &Vec<(T, usize)>| order.iter().for_each(|(key, number)| hit(key, *number));
    let work = |order| {
        (0..3).for_each(|_| lap(order));
        ready.fetch_add(1, SeqCst);
        while ready.load(SeqCst) < orders.len() {
            std::hint::spin_loop();
        }
        let start = Instant::now();
        (0..LAPS).for_each(|_| lap(order));
        (start, Instant::now())
    };
    let spans: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = orders.iter().map(|order| scope.spawn(move || work(order))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    // From the first start to the last end, so that threads that took turns are not taken for fast.
    let span = spans.iter().map(|span| span.1).max().unwrap() - spans.iter().map(|span| span.0).min().unwrap();
    span.as_secs_f64() * 1e9 / (LAPS * KEYS) as f64
}

fn orders<T>(threads: u64, key: impl Fn(usize) -> T) -> Vec<Vec<(T, usize)>> {
    let order = |seed| shuffled(KEYS, seed).into_iter().map(|number| (key(number), number)).collect();
    (0..threads).map(order).collect()
}

pub fn run() {
    let names = |threads| ["handle", "key"].map(|by| format!("hit-by-{by}-{threads}-thread"));
    if !any_wanted(&[names(1), names(2)].as_flattened().iter().map(String::as_str).collect::<Vec<_>>()) {
        return;
    }
    let ((cache, _), keys) = (open(Config::default(), spirv()), keys(KEYS));
    let peer = quick_cache::sync::Cache::<u128, Arc<[u8]>>::new(2 * KEYS);
    let peer_key = |number: usize| u128::from_le_bytes(keys[number].as_bytes());
    for (number, key) in keys.iter().enumerate() {
        put(&cache, key, CORPUS.entry(number));
        peer.insert(peer_key(number), CORPUS.entry(number).into());
    }
    for threads in [1, 2] {
        let by_handle = orders(threads, |number| cache.get(&keys[number]).unwrap().handle());
        let (by_key, by_peer_key) = (orders(threads, |number| keys[number]), orders(threads, peer_key));
        let [handle, key, baseline] = best_of(
            150,
            [
                &mut || nanoseconds(&by_handle, &|handle, n| check(cache.pin(*handle).unwrap().bytes(), n)),
                &mut || nanoseconds(&by_key, &|key, n| check(cache.get(key).unwrap().bytes(), n)),
                &mut || nanoseconds(&by_peer_key, &|key, n| check(&peer.get(key).unwrap(), n)),
            ],
        );
        report(&names(threads)[0], [handle, baseline], "ns", 1.0 / 3.0, "a third of quick_cache's time");
        report(&names(threads)[1], [key, baseline], "ns", 1.0, "no slower than quick_cache");
    }
}
