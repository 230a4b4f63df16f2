//! A resident hit, beside `quick_cache`: get the entry, read the word that says which it is, and let it go.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use bench_rows::{Row, wanted};
use hotshade_cache::{Config, Handle, Key};

use crate::corpus::check;
use crate::stores::{keys, open, put, spirv};
use crate::{CORPUS, best_of, report, shuffled};

const KEYS: usize = 10_000;
const LAPS: usize = 2;
/// The other rows end no frame, and so leave out what the first use of an entry in a frame costs.
const ONCE_A_FRAME: &str = "hit-once-a-frame";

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

pub fn run() {
    let row = |by: &str, threads: u64| format!("hit-by-{by}-{threads}-thread");
    let cases: Vec<u64> = (1..=2).filter(|&n| wanted(&row("handle", n)) || wanted(&row("key", n))).collect();
    if cases.is_empty() && !wanted(ONCE_A_FRAME) {
        return;
    }
    let ((cache, _), keys) = (open(Config::default(), spirv()), keys(KEYS));
    let peer = Peer::new(2 * KEYS);
    for (number, key) in keys.iter().enumerate() {
        put(&cache, key, CORPUS.entry(number));
        peer.insert(peer_key(key), CORPUS.entry(number).into());
    }
    let handle_of = |key: &Key| cache.get(key).unwrap().handle();
    for threads in cases {
        let by_handle = orders(&keys, threads, handle_of);
        let (by_key, by_peer_key) = (orders(&keys, threads, |key| *key), orders(&keys, threads, peer_key));
        let mut handle = || nanoseconds(&by_handle, &|handle, it| check(cache.pin(*handle).unwrap().bytes(), it));
        let mut key = || nanoseconds(&by_key, &|key, it| check(cache.get(key).unwrap().bytes(), it));
        let mut baseline = || nanoseconds(&by_peer_key, &|key, it| check(&peer.get(key).unwrap(), it));
        let [handle, key, baseline] = best_of(150, [&mut handle, &mut key, &mut baseline]);
        report(&row("handle", threads), [handle, baseline], "ns", 1.0 / 3.0, "a third of quick_cache's time");
        report(&row("key", threads), [key, baseline], "ns", 1.0, "no slower than quick_cache");
    }
    if wanted(ONCE_A_FRAME) {
        let (by_handle, by_peer_key) = (orders(&keys, 1, handle_of), orders(&keys, 1, peer_key));
        let hit = |handle: &Handle, it| {
            check(cache.pin(*handle).unwrap().bytes(), it);
            if it == 0 {
                cache.end_frame();
            }
        };
        let mut peer = || nanoseconds(&by_peer_key, &|key, it| check(&peer.get(key).unwrap(), it));
        let [ours, baseline] = best_of(150, [&mut || nanoseconds(&by_handle, &hit), &mut peer]).map(Some);
        let goal = "none: a hit by handle with its share of the frame's bookkeeping, beside quick_cache";
        Row { name: ONCE_A_FRAME, ours, baseline, unit: "ns", goal, met: None }.print();
    }
}

type Peer = quick_cache::sync::Cache<u128, Arc<[u8]>>;

fn peer_key(key: &Key) -> u128 {
    u128::from_le_bytes(key.as_bytes())
}

/// For each thread, every entry's name and number in an order of its own.
fn orders<T>(keys: &[Key], threads: u64, name: impl Fn(&Key) -> T) -> Vec<Vec<(T, usize)>> {
    let order = |seed| shuffled(KEYS, seed).into_iter().map(|number| (name(&keys[number]), number)).collect();
    (0..threads).map(order).collect()
}
