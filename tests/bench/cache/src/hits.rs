//! A resident hit, beside `quick_cache`: get the entry, check that it is the right one, and let it go.
//!
//! The `hit` rows check the entry's length. The `hit-and-read` rows check a word of it instead, which adds a miss in
//! the processor's caches and TLB. The peer pays that miss in both, since its reference count lies beside the bytes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use bench_rows::wanted;
use hotshade_cache::{Cache, Config, Key};

use crate::corpus::check;
use crate::stores::{keys, open, put, spirv};
use crate::{CORPUS, best_of, report, shuffled};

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

pub fn run() {
    let row = |what: &str, by: &str, threads: u64| format!("{what}-by-{by}-{threads}-thread");
    let rows = |what, threads| ["handle", "key"].map(|by| row(what, by, threads));
    let cases = [("hit", 1), ("hit", 2), ("hit-and-read", 1), ("hit-and-read", 2)];
    let cases: Vec<_> = cases.into_iter().filter(|&(what, n)| rows(what, n).iter().any(|row| wanted(row))).collect();
    if cases.is_empty() {
        return;
    }
    let ((cache, _), keys) = (open(Config::default(), spirv()), keys(KEYS));
    let peer = Peer::new(2 * KEYS);
    for (number, key) in keys.iter().enumerate() {
        put(&cache, key, CORPUS.entry(number));
        peer.insert(peer_key(key), CORPUS.entry(number).into());
    }
    for (what, threads) in cases {
        let sides = Sides { cache: &cache, peer: &peer, keys: &keys, threads };
        let [handle, key, baseline] = match what {
            "hit" => sides.measure(|number| CORPUS.len_of(number), |bytes, len| assert!(bytes.len() == len)),
            _ => sides.measure(|number| number, check),
        };
        report(&row(what, "handle", threads), [handle, baseline], "ns", 1.0 / 3.0, "a third of quick_cache's time");
        report(&row(what, "key", threads), [key, baseline], "ns", 1.0, "no slower than quick_cache");
    }
}

type Peer = quick_cache::sync::Cache<u128, Arc<[u8]>>;

fn peer_key(key: &Key) -> u128 {
    u128::from_le_bytes(key.as_bytes())
}

struct Sides<'a> {
    cache: &'a Cache,
    peer: &'a Peer,
    keys: &'a [Key],
    threads: u64,
}

impl Sides<'_> {
    /// By handle, by key, and the peer. `check` is given what `expected` says of the entry's number.
    fn measure(&self, expected: fn(usize) -> usize, check: impl Fn(&[u8], usize) + Sync) -> [f64; 3] {
        let (cache, peer) = (self.cache, self.peer);
        let by_handle = self.orders(expected, |key| cache.get(key).unwrap().handle());
        let (by_key, by_peer_key) = (self.orders(expected, |key| *key), self.orders(expected, peer_key));
        let mut handle = || nanoseconds(&by_handle, &|handle, it| check(cache.pin(*handle).unwrap().bytes(), it));
        let mut key = || nanoseconds(&by_key, &|key, it| check(cache.get(key).unwrap().bytes(), it));
        let mut baseline = || nanoseconds(&by_peer_key, &|key, it| check(&peer.get(key).unwrap(), it));
        best_of(150, [&mut handle, &mut key, &mut baseline])
    }

    fn orders<T>(&self, expected: fn(usize) -> usize, name: impl Fn(&Key) -> T) -> Vec<Vec<(T, usize)>> {
        let order = |seed| shuffled(KEYS, seed).into_iter().map(|at| (name(&self.keys[at]), expected(at))).collect();
        (0..self.threads).map(order).collect()
    }
}
