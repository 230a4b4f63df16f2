//! What policies are told, which advice is followed, and what becomes of one that misbehaves.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use hotshade_cache::{Config, Folder, PolicyFault};
use hotshade_plugin_api::policy::*;
use hotshade_policy_lru::Lru;
use tempfile::tempdir;

use crate::support::*;

fn refusals(log: &Log) -> Vec<Refusal> {
    let events = log.lock();
    events.iter().filter(|event| event.kind == EventKind::REFUSED).map(|event| Refusal(event.value as u32)).collect()
}

#[test]
fn a_registration_waits_for_a_policy_that_knows_what_is_on_disk() {
    let folder = tempdir().unwrap();
    session(folder.path(), [0]);
    let title = Title::at(folder.path());
    let keys = [title.key(0), title.key(1).in_group(&title.key(0))];
    assert_eq!(title.cache.register(&keys), [When::NOW; 2]);
    let (lazy, log) = scripted(&[EventKind::REGISTERED, EventKind::PREPARE], |event, _, advice| {
        if event.kind == EventKind::REGISTERED {
            let when = if event.entry.is(EntryFlags::STORED) { When::ON_USE } else { When::BACKGROUND };
            advice.prepare(event.entry.index, when);
        }
    });
    title.cache.set_policy(Slot::PREPARE, "lazy", lazy).unwrap();
    assert_eq!(title.cache.register(&keys), [When::ON_USE, When::BACKGROUND]);
    let told: Vec<_> = log.lock().iter().map(|event| (event.entry.id, event.entry.group, event.value)).collect();
    assert_eq!(told, [(keys[0].id(), keys[0].id(), 0), (keys[1].id(), keys[0].id(), 0), (0, 0, 2)]);
    title.cache.fetch(&keys[0]).ahead().get().unwrap();
    let counters = title.cache.counters();
    assert_eq!((counters.loads_ahead, counters.reloads, counters.hits), (1, 0, 0));
}

#[test]
fn a_new_policy_is_primed_in_order_of_use() {
    let title = Title::new(patient(None, 3000));
    title.builds([0, 1, 2, 3, 1]);
    let (policy, log) = scripted(&[EventKind::PRESENT, EventKind::STARTED], |_, _, _| {});
    title.cache.set_policy(Slot::RESIDENCY, "late", policy).unwrap();
    let told: Vec<_> =
        log.lock().iter().map(|event| (event.entry.index, event.entry.is(EntryFlags::RESIDENT))).collect();
    assert_eq!(told, [(0, false), (2, true), (3, true), (1, true), (u32::MAX, false)]);
    assert!(title.cache.set_policy(Slot::COMPACTION, "lru", plugin::<Lru>(&[])).is_err());
}

#[test]
fn the_policys_victims_go_first_and_a_pinned_one_is_refused() {
    use EventKind as E;
    let title = Title::new(patient(None, 3000));
    let (newest_first, log) = scripted(&[E::NEED_ROOM, E::REFUSED, E::UNPINNED], |event, _, advice| {
        if event.kind == E::NEED_ROOM {
            advice.evict(event.entry.index - 1);
        }
    });
    title.cache.set_policy(Slot::RESIDENCY, "mru", newest_first).unwrap();
    assert_eq!(title.builds([0, 1, 2, 3, 0, 1]), 4);
    let pin = title.draw(3);
    assert_eq!(title.builds([4, 3, 1]), 1);
    drop(pin);
    wait_for("the last pin's event", || log.lock().last().is_some_and(|event| event.kind == E::UNPINNED));
    assert_eq!(refusals(&log), [Refusal::PINNED]);
    assert!(title.cache.size(&title.key(0)).is_none(), "the least recently used made up the shortfall");
}

#[test]
fn no_advice_loses_data_or_breaks_the_budget() {
    let folder = tempdir().unwrap();
    let title = Title::new(patient(Some(folder.path()), 20_000));
    let every_event: Vec<_> = (0..64).map(EventKind).collect();
    for slot in Slot::ALL {
        let mut random = fastrand::Rng::with_seed(slot.0.into());
        let (wild, _) = scripted(&every_event, move |event, view, advice| {
            let pack = view.packs().first().map_or(0, |pack| pack.id);
            let target = random.choice([event.entry.index.into(), event.entry.id, pack, 0, 7, u64::MAX]).unwrap();
            if event.kind != EventKind::REFUSED {
                advice.push(AdviceItem { kind: AdviceKind(random.u32(..14)), value: random.u32(..4), target });
            }
        });
        title.cache.set_policy(slot, "wild", wild).unwrap();
    }
    assert_eq!(title.builds((0..600).map(|step| step * 7 % 150)), 150);
    let counters = title.cache.counters();
    assert!(counters.peak_bytes <= 20_000 && counters.advice_invalid > 0, "{counters:?}");
    title.end();
    assert_eq!(session(folder.path(), 0..150), 0);
}

fn reporting(config: Config) -> (Title, mpsc::Receiver<PolicyFault>) {
    let (sender, faults) = mpsc::channel();
    let report = Arc::new(move |fault: &PolicyFault| _ = sender.send(fault.clone()));
    (Title::new(Config { on_policy_fault: Some(report), ..config }), faults)
}

#[test]
fn a_policy_that_panics_is_set_aside() {
    let (title, faults) = reporting(patient(None, 2000));
    let (broken, _) = scripted(&[EventKind::NEED_ROOM], |_, _, _| panic!("oops"));
    title.cache.set_policy(Slot::RESIDENCY, "broken", broken).unwrap();
    assert_eq!((title.builds(0..10), title.cache.counters().peak_bytes), (10, 2000));
    assert_eq!(faults.recv_timeout(LONG).unwrap().to_string(), "policy broken in the residency slot panicked: oops");
}

#[test]
fn a_policy_that_stalls_delays_nothing_and_is_replaced() {
    let (policy_wait, policy_stall) = (Duration::from_millis(1), Duration::from_secs(2));
    let (title, faults) = reporting(Config { policy_wait, policy_stall, ..patient(None, 2000) });
    let (release, stalled) = mpsc::channel::<()>();
    let (stuck, _) = scripted(&[EventKind::NEED_ROOM], move |_, _, advice| {
        let _ = stalled.recv();
        (0..10).for_each(|index| advice.evict(index));
    });
    title.cache.set_policy(Slot::RESIDENCY, "stuck", stuck).unwrap();
    assert_eq!((title.builds(0..10), title.cache.counters().peak_bytes), (10, 2000));
    assert!(faults.recv_timeout(LONG).unwrap().reason.starts_with("stalled"));
    title.cache.set_policy(Slot::RESIDENCY, "lru", plugin::<Lru>(&[])).unwrap();
    drop(release);
    title.cache.shutdown(LONG).unwrap();
    assert_eq!(title.builds(8..10), 0, "what an abandoned policy says is ignored");
    assert!(title.cache.counters().advice_late > 0);
}

/// Counts its starts, in its state.
struct Counting(u8, mpsc::Sender<u8>);

impl Policy for Counting {
    fn serves(&self, _: Slot) -> bool {
        true
    }

    fn start(&mut self, _: Slot, state: &[u8]) -> Interest {
        self.0 = state.first().unwrap_or(&0) + 1;
        self.1.send(self.0).unwrap();
        Interest::NONE
    }

    fn advise(&mut self, _: &[Event], _: &View<'_>, _: &mut Advice) {}

    fn save(&mut self) -> Vec<u8> {
        vec![self.0]
    }
}

#[test]
fn state_is_kept_by_name_across_swaps_and_sessions() {
    let (folder, (sender, starts)) = (tempdir().unwrap(), mpsc::channel());
    for names in [["a", "a", "b"], ["b", "../a", "a"]] {
        let title = Title::at(folder.path());
        for name in names {
            title.cache.set_policy(Slot::RESIDENCY, name, Box::new(Counting(0, sender.clone()))).unwrap();
        }
        title.end();
    }
    assert_eq!(starts.try_iter().collect::<Vec<_>>(), [1, 2, 1, 2, 1, 3]);
}

#[test]
fn a_policy_is_woken_with_no_frames_and_prefetches_by_an_id_from_another_session() {
    use EventKind as E;
    let folder = tempdir().unwrap();
    session(folder.path(), 0..3);
    let title = Title::at(folder.path());
    let ids = [title.key(9).id(), title.key(1).id()];
    let (policy, log) =
        scripted(&[E::STARTED, E::WAKE, E::PREFETCHED, E::REFUSED], move |event, _, advice| match event.kind {
            E::STARTED => advice.wake_at(event.time_us + 5000),
            E::WAKE => ids.iter().for_each(|&id| advice.prefetch(id)),
            _ => {}
        });
    title.cache.set_policy(Slot::RESIDENCY, "ahead", policy).unwrap();
    wait_for("the prefetch", || log.lock().iter().any(|event| event.kind == E::PREFETCHED));
    title.draw(1);
    let counters = title.cache.counters();
    assert_eq!((counters.hits, counters.loads_ahead, refusals(&log)), (1, 1, vec![Refusal::NOT_STORED]));
}

#[test]
fn a_refused_prefetch_goes_back_to_the_slot_that_asked_and_only_once() {
    let folder = tempdir().unwrap();
    session(folder.path(), [1]);
    let title = Title::at(folder.path());
    let ids = [9, 9, 1].map(|number| title.key(number).id());
    let (bystander, others) = scripted(&[EventKind::REFUSED], |_, _, _| {});
    title.cache.set_policy(Slot::RESIDENCY, "bystander", bystander).unwrap();
    let (policy, log) =
        scripted(&[EventKind::STARTED, EventKind::PREFETCHED, EventKind::REFUSED], move |event, _, advice| {
            ids.iter().filter(|_| event.kind == EventKind::STARTED).for_each(|&id| advice.prefetch(id));
        });
    title.cache.set_policy(Slot::PREPARE, "ahead", policy).unwrap();
    wait_for("the prefetch", || log.lock().iter().any(|event| event.kind == EventKind::PREFETCHED && event.value == 0));
    assert_eq!((refusals(&log), refusals(&others)), (vec![Refusal::NOT_STORED], vec![]));
}

#[test]
fn a_policy_hears_of_a_new_budget_and_of_overlapping_prewarms_as_one() {
    use EventKind as E;
    let title = Title::new(patient(None, 3000));
    let (policy, log) = scripted(&[E::BUDGET_CHANGED, E::PREWARM_STARTED, E::PREWARM_ENDED], |_, _, _| {});
    title.cache.set_policy(Slot::RESIDENCY, "listener", policy).unwrap();
    let [first, second] = [(); 2].map(|()| title.cache.begin_prewarming());
    drop(first);
    title.cache.set_memory_budget(2000);
    drop(second);
    let told: Vec<_> = log.lock().iter().map(|event| (event.kind, event.value)).collect();
    assert_eq!(told, [(E::PREWARM_STARTED, 0), (E::BUDGET_CHANGED, 2000), (E::PREWARM_ENDED, 0)]);
}

#[test]
fn a_policy_hears_that_a_write_failed_and_then_that_it_landed() {
    let parent = tempdir().unwrap();
    let (obstacle, has) =
        (parent.path().join("obstacle"), |log: &Log, kind| log.lock().iter().any(|it| it.kind == kind));
    std::fs::write(&obstacle, "").unwrap();
    let title = Title::at(&obstacle.join("cache"));
    let (policy, log) = scripted(&[EventKind::WRITE_FAILED, EventKind::STORED], |_, _, _| {});
    title.cache.set_policy(Slot::PREPARE, "listener", policy).unwrap();
    title.draw(0);
    wait_for("the failure", || has(&log, EventKind::WRITE_FAILED));
    assert!(!has(&log, EventKind::STORED));
    std::fs::remove_file(obstacle).unwrap();
    wait_for("the write", || has(&log, EventKind::STORED));
}

#[test]
fn a_compaction_policy_says_when_writes_become_durable() {
    let folder = tempdir().unwrap();
    let title = Title::at(folder.path());
    let (policy, log) = scripted(&[EventKind::STARTED, EventKind::STORED, EventKind::FRAME], |event, _, advice| {
        advice.flush_after((event.kind == EventKind::FRAME).then_some(1));
    });
    title.cache.set_policy(Slot::COMPACTION, "thrifty", policy).unwrap();
    title.draw(0);
    wait_for("the write", || log.lock().iter().any(|event| event.kind == EventKind::STORED));
    // A sync is followed by a mark. The record takes 1,056 bytes.
    let is_marked = || files(folder.path(), ".open")[0].metadata().unwrap().len() > 1056;
    assert!(!is_marked());
    title.cache.end_frame();
    wait_for("the sync", is_marked);
}

#[test]
fn a_compaction_policy_merges_what_it_names_and_drops_only_the_useless() {
    let folder = tempdir().unwrap();
    let old = Title::of_kind(patient(Some(folder.path()), u64::MAX), hotshade_cache::KindSpec::new("spirv", 0));
    old.builds(0..4);
    old.end();
    (0..3).for_each(|number| _ = session(folder.path(), [number]));
    let cache = hotshade_cache::Cache::open(patient(Some(folder.path()), u64::MAX)).unwrap();
    let (policy, log) = scripted(&[EventKind::PACKS_CHANGED, EventKind::REFUSED], |event, view, advice| {
        if let ([outdated, first, second, third], EventKind::PACKS_CHANGED) = (view.packs(), event.kind)
            && outdated.live_entries == 0
        {
            advice.drop_pack(outdated.id);
            advice.merge(&[first.id, second.id]);
            advice.drop_pack(third.id);
        }
    });
    cache.set_policy(Slot::COMPACTION, "tidy", policy).unwrap();
    // The first pack is outdated only once the kind is defined, which a host may do late.
    wait_for("the first survey", || !log.lock().is_empty());
    let title = Title { kind: cache.define(hotshade_cache::KindSpec::new("spirv", 1)).unwrap(), cache };
    wait_for("the merge", || title.cache.counters().bytes_rewritten > 0);
    assert_eq!(title.builds(0..3), 0);
    title.end();
    let stats = Folder::open(folder.path()).unwrap().stats();
    assert_eq!((stats.packs, stats.entries), (2, 3));
    assert!(refusals(&log).contains(&Refusal::LIVE));
}
