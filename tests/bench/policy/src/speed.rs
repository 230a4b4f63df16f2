//! How fast `lru` replays a parsed trace, and whether ten times the sessions take ten times as long.

use std::time::Instant;

use bench_rows::wanted;
use hotshade_cache::trace::Trace;
use hotshade_plugin_api::policy::Slot;
use hotshade_policy_lru::Lru;

use crate::shapes::SHAPES;
use crate::support::{arm, parse, report};

const ROWS: [&str; 2] = ["replay/speed", "replay/linear"];

/// Seconds that this thread has run, where the system says, so that other work on the machine does not count.
fn run_time(start: Instant) -> f64 {
    // The figure is brought up to date at a switch of threads.
    std::thread::yield_now();
    let stat = std::fs::read_to_string("/proc/thread-self/schedstat").ok();
    let nanoseconds = stat.and_then(|text| text.split(' ').next()?.parse::<f64>().ok());
    nanoseconds.map_or(start.elapsed().as_secs_f64(), |nanoseconds| nanoseconds / 1e9)
}

pub fn run() {
    if !ROWS.into_iter().any(wanted) {
        return;
    }
    let (play, start) = (SHAPES[2].play(1), Instant::now());
    let traces = [1, 10].map(|times| parse(&play.events().repeat(times)));
    // The short trace is played ten times over, so that both sides take as long.
    let rate = |trace: &Trace, times: u64| {
        let before = run_time(start);
        for _ in 0..times {
            trace.replay(arm::<Lru>(Slot::RESIDENCY, Some(play.budget()), &[])).unwrap().finish().unwrap();
        }
        (times * trace.summary().events) as f64 / (run_time(start) - before) / 1e6
    };
    // The machine's speed varies, so the round with the median ratio counts.
    let mut rounds: Vec<_> = (0..15).map(|_| [rate(&traces[0], 10), rate(&traces[1], 1)]).collect();
    rounds.sort_by(|one, other| (one[1] / one[0]).total_cmp(&(other[1] / other[0])));
    let [short, long] = rounds[rounds.len() / 2];
    report(ROWS[0], [short, 5.0], "M events/s", "5 million events a second for lru, once parsed", short >= 5.0);
    report(
        ROWS[1],
        [long, short],
        "M events/s",
        "the same rate at ten times the length, within 10%",
        long >= 0.9 * short,
    );
}
