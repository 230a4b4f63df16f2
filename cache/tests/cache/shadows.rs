//! Shadows, against really running the same policies.

use std::path::Path;

use hotshade_cache::trace::Stop;
use hotshade_cache::{Config, Counters, Error, KindSpec, ShadowTotals};
use hotshade_plugin_api::policy::{EntryFlags, EventKind, Policy, Slot, When};
use hotshade_policy_lru::Lru;
use hotshade_policy_spirv_eviction::SpirvEviction;
use tempfile::tempdir;

use crate::support::*;

type Arm = Vec<(Slot, String, Box<dyn Policy>)>;

fn arm(name: &str) -> Arm {
    let lazy = scripted(&[EventKind::REGISTERED], |event, _, advice| advice.prepare(event.entry.index, When::ON_USE));
    match name {
        "lru" => vec![(Slot::RESIDENCY, name.into(), plugin::<Lru>(&[]))],
        "evict" => vec![(Slot::RESIDENCY, name.into(), plugin::<SpirvEviction>(&[]))],
        "lazy" => vec![(Slot::PREPARE, name.into(), lazy.0)],
        _ => Vec::new(),
    }
}

/// Registers 60 shaders, each a plan and its SPIR-V from one build, and draws some of them for 40 frames.
fn play(folder: &Path, name: &str, history_bytes: u64) -> Title {
    let title = Title::new(Config { history_bytes, ..patient(Some(folder), 40_000) });
    let (cache, plans) = (&title.cache, title.cache.define(KindSpec::new("plan", 1)).unwrap());
    arm(name).into_iter().for_each(|(slot, name, policy)| cache.set_policy(slot, &name, policy).unwrap());
    let keys = |number: u64| [title.key(number), plans.key(&[&number.to_le_bytes()]).in_group(&title.key(number))];
    let fetch = |number: u64, which: usize, ahead: bool| {
        let (keys, sizes) = (keys(number), [500 + number as usize * 40, 300]);
        let fetch = cache.fetch(&keys[which]).together_with(&keys[0]);
        let fetch = if ahead { fetch.ahead() } else { fetch };
        drop(fetch.or_build(|built| succeed(|| (0..2).for_each(|at| built.put(&keys[at], vec![0u8; sizes[at]])))));
        // In the model, writes land at once.
        wait_for("the write", || cache.counters().queued_bytes == 0);
    };
    for number in 0..60 {
        let now = cache.register(&keys(number)).into_iter().zip(0..).filter(|(when, _)| *when == When::NOW);
        now.for_each(|(_, which)| fetch(number, which, true));
    }
    let mut random = fastrand::Rng::with_seed(3);
    for frame in 0..40 {
        (0..12).for_each(|_| fetch(frame / 2 + random.u64(..25), random.usize(..2), false));
        cache.release(&title.key(frame / 2 + random.u64(..25)));
        cache.end_frame();
    }
    title
}

fn shadow(title: &Title, arm: Arm) -> ShadowTotals {
    let mut shadow = title.cache.shadow(arm).unwrap();
    while shadow.next_frame().unwrap() {}
    shadow.totals()
}

fn counts(c: &Counters) -> [u64; 11] {
    let (loads, builds) = (c.loads_ahead, c.builds_ahead);
    [
        c.frames,
        c.hits,
        c.reloads,
        c.builds,
        loads,
        builds,
        c.evictions,
        c.resident_bytes,
        c.peak_bytes,
        c.bytes_read,
        c.bytes_written,
    ]
}

#[test]
fn a_shadow_counts_what_its_policy_would_really_have_done_whichever_is_live() {
    const NAMES: [&str; 4] = ["none", "lru", "evict", "lazy"];
    let folders = NAMES.map(|_| tempdir().unwrap());
    for warm in [false, true] {
        let titles: Vec<_> = NAMES.iter().zip(&folders).map(|(name, at)| play(at.path(), name, 1 << 20)).collect();
        for (name, real) in NAMES.iter().zip(&titles) {
            // A lazy run never learns the size of what it does not draw, and stores none of it.
            for live in titles.iter().take(3).filter(|_| !(warm && *name == "lazy")).chain([real]) {
                let totals = shadow(live, arm(name));
                assert_eq!(counts(&totals.counters), counts(&real.cache.counters()), "{name}, warm: {warm}");
                assert_eq!((totals.entries, totals.entries_guessed), (120, 0));
            }
        }
        let eager = shadow(&titles[3], Vec::new());
        assert!((20..60).contains(&eager.entries_guessed), "{}", eager.entries_guessed);
        titles.into_iter().for_each(Title::end);
    }
}

#[test]
fn a_shadow_is_told_what_a_live_policy_is_and_nothing_of_the_future() {
    use EventKind as E;
    let folder = tempdir().unwrap();
    session(folder.path(), 0..2);
    let title = Title::new(Config { history_bytes: 1 << 20, ..patient(Some(folder.path()), u64::MAX) });
    let listener = || scripted(&[E::PRESENT, E::STARTED, E::REGISTERED, E::USED, E::LOADED], |_, _, _| {});
    let ((live, live_log), (modelled, log)) = (listener(), listener());
    title.cache.set_policy(Slot::RESIDENCY, "listener", live).unwrap();
    for number in 0..4 {
        title.cache.register(&[title.key(number + 10)]);
        title.draw(number);
    }
    title.cache.mark("boss");
    title.cache.end_frame();
    let mut shadow = title.cache.shadow(vec![(Slot::RESIDENCY, "listener".into(), modelled)]).unwrap();
    assert_eq!(shadow.next_stop().unwrap(), Some(Stop::Mark("boss".into())));
    let told = |log: Log| log.lock().iter().map(|event| (event.kind, event.entry)).collect::<Vec<_>>();
    assert_eq!(told(log), told(live_log));
}

#[test]
fn a_prefetch_takes_the_modelled_disks_time() {
    let folder = tempdir().unwrap();
    session(folder.path(), 0..3);
    let title = Title::new(Config { history_bytes: 1 << 20, ..patient(Some(folder.path()), u64::MAX) });
    let ids = [1, 2].map(|number| title.key(number).id());
    title.draw(0);
    std::thread::sleep(std::time::Duration::from_millis(1));
    title.builds(1..3);
    title.cache.end_frame();
    let (ahead, log) = scripted(&[EventKind::LOADED, EventKind::PREFETCHED], move |event, _, advice| {
        ids.iter().filter(|_| event.kind == EventKind::LOADED).for_each(|&id| advice.prefetch(id));
    });
    let counters = shadow(&title, vec![(Slot::RESIDENCY, "ahead".into(), ahead)]).counters;
    assert_eq!((counters.reloads, counters.hits, counters.bytes_read, counters.stall_us), (1, 2, 3000, 102));
    let times: Vec<_> = log.lock().iter().map(|event| event.time_us).collect();
    assert_eq!([times[1] - times[0], times[2] - times[1]], [204, 102]);
}

#[test]
fn a_long_session_is_summarised_and_a_shadow_left_behind_says_so() {
    let title = Title::new(Config { history_bytes: 1, ..patient(None, 50_000) });
    let mut early = title.cache.shadow(Vec::new()).unwrap();
    title.builds(100..110);
    for frame in 0..1000 {
        title.builds(frame % 10..frame % 10 + 30);
        title.cache.end_frame();
    }
    assert!(matches!(early.next_frame(), Err(Error::NoHistory)));
    let mut late = title.cache.shadow(arm("lru")).unwrap();
    while late.next_frame().unwrap() {}
    let totals = late.totals();
    assert_eq!((totals.whole_history, totals.counters.frames, totals.counters.builds), (false, 1000, 49));
    assert_eq!(late.entries().filter(|entry| entry.is(EntryFlags::RESIDENT)).count(), 49);
    assert!(matches!(Title::new(Config::default()).cache.shadow(Vec::new()), Err(Error::NoHistory)));
}

#[test]
fn a_policy_that_panics_fails_its_shadow_only() {
    let title = Title::new(Config { history_bytes: 1 << 20, ..Config::default() });
    title.builds(0..3);
    let (broken, _) = scripted(&[EventKind::BUILT], |_, _, _| panic!("oops"));
    let mut shadow = title.cache.shadow(vec![(Slot::RESIDENCY, "broken".into(), broken)]).unwrap();
    assert!(matches!(shadow.next_frame(), Err(Error::Policy(_))));
    assert_eq!(title.builds(0..3), 0);
}
