use hotshade_plugin_api::policy::Harness;

use super::*;

fn session(state: &[u8]) -> Harness<Prefetch> {
    let mut cache = Harness::start(Prefetch { read_limit: 1.8, ..Prefetch::default() }, Slot::RESIDENCY, state);
    for _ in 0..40 {
        cache.add_stored("spirv", 1000);
    }
    cache
}

/// The state after a session that drew entries 39 down to 0, one a frame.
fn learnt() -> Vec<u8> {
    let mut cache = session(&[]);
    for index in (0..40).rev() {
        cache.draw(index);
        cache.frame();
    }
    assert_eq!(cache.advised(AdviceKind::PREFETCH), []);
    cache.end()
}

#[test]
fn a_session_begins_by_fetching_what_the_last_began_with() {
    let fetched = session(&learnt()).advised(AdviceKind::PREFETCH);
    assert_eq!(fetched, [39, 38, 37, 36, 35]);
}

#[test]
fn a_damaged_state_is_survived() {
    let state = learnt();
    assert_eq!(session(&state[..state.len() - 1]).advised(AdviceKind::PREFETCH), []);
    for at in (0..state.len()).step_by(7) {
        let mut damaged = state.clone();
        damaged[at] ^= 0xd5;
        let mut cache = session(&damaged);
        cache.draw(3);
        cache.frame();
        cache.announce(EventKind::NEED_ROOM, 1);
        assert!(cache.advised(AdviceKind::EVICT).iter().all(|&victim| victim == 3));
    }
}

#[test]
fn what_is_drawn_every_frame_outlasts_a_scan() {
    let mut cache = session(&learnt());
    for scanned in 1..40 {
        cache.draw(0);
        cache.draw(scanned);
        cache.frame();
    }
    cache.announce(EventKind::NEED_ROOM, 39_000);
    let victims = cache.advised(AdviceKind::EVICT);
    assert!(victims.len() == 39 && !victims.contains(&0), "{victims:?}");
}

#[test]
fn a_first_session_leaves_it_to_lru_until_that_has_missed() {
    let mut cache = session(&[]);
    cache.announce(EventKind::BUDGET_CHANGED, 10_000);
    let mut lap = || {
        for index in (0..20).flat_map(|index| [index; 4]) {
            cache.draw(index);
            cache.frame();
        }
        cache.announce(EventKind::NEED_ROOM, 1);
        Vec::from_iter(cache.advice().iter().map(|item| item.kind).filter(|it| *it != AdviceKind::CANCEL_PREFETCHES))
    };
    assert_eq!(lap(), []);
    assert!(lap().contains(&AdviceKind::EVICT));
}

#[test]
fn a_first_session_gives_up_a_scan_before_what_it_came_back_to() {
    let mut cache = session(&[]);
    for index in [0, 1, 2, 3, 0, 1, 2, 3, 20, 21, 22] {
        cache.draw(index);
        cache.frame();
    }
    cache.announce(EventKind::NEED_ROOM, 2000);
    assert_eq!(cache.advised(AdviceKind::EVICT), [20, 21]);
}
