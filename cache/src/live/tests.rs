//! The outcomes of races too narrow to meet by chance, set up by hand.

use std::time::{Duration, Instant};

use crate::{Cache, Config, Key, KindSpec, Pin};

const LONG: Duration = Duration::from_secs(120);

fn cache_of_two() -> (Cache, impl Fn(u8) -> Key) {
    let cache = Cache::open(Config { memory_budget: 2000, ..Config::default() }).unwrap();
    let kind = cache.define(KindSpec::new("blob", 1)).unwrap();
    (cache, move |number| kind.key(&[&[number]]))
}

fn draw(cache: &Cache, key: Key) -> Pin {
    let built = cache.get_or_build(&key, |built| {
        built.put(&key, vec![0u8; 1000]);
        Ok::<_, ()>(())
    });
    built.unwrap()
}

#[test]
fn an_eviction_that_a_holder_overlooks_is_made_up_for_even_after_shutdown() {
    for is_shut_down in [false, true] {
        let (cache, key) = cache_of_two();
        drop(draw(&cache, key(0)));
        let seated = draw(&cache, key(0));
        if is_shut_down {
            cache.shutdown(LONG).unwrap();
        }
        cache.set_memory_budget(0);
        seated.leave_unawares();
        let start = Instant::now();
        while cache.counters().resident_bytes > 0 {
            assert!(start.elapsed() < LONG, "the entry never went");
            std::thread::sleep(Duration::from_millis(5));
            if is_shut_down {
                draw(&cache, key(1));
            }
        }
    }
}

#[test]
fn a_hit_that_races_a_removal_is_told_to_let_go_by_the_next_frame() {
    let (cache, key) = cache_of_two();
    let _held = draw(&cache, key(0));
    let found = cache.shared.lock().find(&key(0)).unwrap();
    cache.remove(&key(0));
    let late = cache.shared.slots.pin(found).unwrap();
    assert!(cache.touch(late.handle()));
    cache.end_frame();
    assert!(!cache.touch(late.handle()));
}
