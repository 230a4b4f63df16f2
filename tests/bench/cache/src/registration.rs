//! Registrations with a 2 ms build and nothing stored, beside a map that builds under its one lock.

use std::collections::HashMap;
use std::convert::Infallible;
use std::hint::black_box;
use std::sync::Mutex;

use bench_rows::{Row, wanted};
use hotshade_cache::{Config, Key};
use hotshade_plugin_api::policy::{Slot, When};
use hotshade_policy_eager::Eager;

use crate::stores::{keys, open, spirv};
use crate::{CORPUS, best_of, seconds};

const SHADERS: usize = 8;
const ROUNDS: usize = 200;

/// Work, and not a wait for the clock, which would go on while the thread is not running. Both sides run one copy.
#[inline(never)]
fn spin(steps: u64) {
    black_box((0..black_box(steps)).fold(1u64, |value, step| (value ^ step).wrapping_mul(value | 3)));
}

fn from_threads(threads: usize, keys: &[Key], register: &(impl Fn(usize, &Key) + Sync)) -> f64 {
    seconds(|| {
        std::thread::scope(|scope| {
            for first in 0..threads {
                scope.spawn(move || {
                    (first..SHADERS).step_by(threads).for_each(|number| register(number, &keys[number]))
                });
            }
        });
    })
}

pub fn run() {
    let rows = [
        (2, "registration-2-threads", 1.8, "1.8 times the rate under one global lock"),
        (1, "registration-1-thread", 1.0, "no slower than under one global lock"),
    ];
    for (threads, name, factor, goal) in rows.into_iter().filter(|row| wanted(row.1)) {
        let [million] = best_of(50, [&mut || seconds(|| spin(1_000_000))]);
        let (steps, keys) = ((1e6 * 0.002 / million) as u64, keys(ROUNDS * SHADERS));
        let build = |number| {
            spin(steps);
            CORPUS.entry(number)
        };
        let ((cache, _), map) = (open(Config::default(), spirv()), Mutex::new(HashMap::new()));
        cache.set_policy(Slot::PREPARE, "eager", Box::new(Eager)).unwrap();
        let ours = |number, key: &Key| {
            assert_eq!(cache.register(&[*key]), [When::NOW]);
            let built = cache.fetch(key).ahead().or_build(|built| {
                built.put(key, build(number));
                Ok::<_, Infallible>(())
            });
            built.unwrap();
        };
        let locked = |number, key: &Key| _ = map.lock().unwrap().entry(*key).or_insert_with(|| build(number));
        let (mut our_keys, mut their_keys) = (keys.chunks(SHADERS), keys.chunks(SHADERS));
        let mut ours = || from_threads(threads, our_keys.next().unwrap(), &ours);
        let mut locked = || from_threads(threads, their_keys.next().unwrap(), &locked);
        let [ours, baseline] = best_of(ROUNDS, [&mut ours, &mut locked]).map(|time| SHADERS as f64 / time);
        let met = (std::thread::available_parallelism().unwrap().get() >= threads).then_some(ours >= factor * baseline);
        Row { name, ours: Some(ours), baseline: Some(baseline), unit: "per s", goal, met }.print();
    }
}
