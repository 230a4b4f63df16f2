//! The shadow method: each arm's policy steers a ledger of its own through the title's events.

use std::time::{Duration, Instant};

use hotshade_cache::Shadow;
use hotshade_cache::trace::Stop;
use hotshade_plugin_api::policy::Slot;

use super::design::Design;
use super::report::{ArmReport, Basis, Report};
use super::track::{self, Track};
use super::{CALLED_OFF, Host, check_standing, policies_of};
use crate::plugins::PolicyFactory;

/// How long the arms rest once they have caught up with the title. Each return to work starts on cold caches.
const REST: Duration = Duration::from_secs(1);

/// Plays the arms from the session's start until the design's time is up, for as long as the result is `wanted`.
pub fn run(design: &Design, slots: &[Slot], host: &Host, wanted: &dyn Fn() -> bool) -> Result<Report, String> {
    let end = Instant::now() + Duration::from_secs_f64(design.seconds);
    let (policies, active) = (policies_of(design, &host.plugins)?, host.plugins.current());
    let start = |policy: &PolicyFactory| {
        host.cache.shadow(track::seats(policy, slots, &active)?).map_err(|error| error.to_string())
    };
    // Plays a frame. False if the title has not got that far.
    let play = |shadow: &mut Shadow, track: &mut Track| loop {
        if !wanted() {
            return Err(CALLED_OFF.to_owned());
        }
        let Some(stop) = shadow.next_stop().map_err(|error| error.to_string())? else { return Ok(false) };
        track.follow(&stop, shadow);
        if matches!(stop, Stop::Frame { .. }) {
            return Ok(true);
        }
    };
    let mut shadows = policies.iter().map(start).collect::<Result<Vec<_>, _>>()?;
    let mut tracks: Vec<Track> = shadows.iter().map(|_| Track::new(design)).collect();

    // No arm goes on into a frame that has not ended, so all have had the same events.
    loop {
        let (is_last, frames) = (Instant::now() >= end, host.cache.counters().frames);
        for (shadow, track) in shadows.iter_mut().zip(&mut tracks) {
            while shadow.counters().frames < frames && play(shadow, track)? {}
        }
        if is_last {
            break;
        }
        if !wanted() {
            return Err(CALLED_OFF.into());
        }
        std::thread::sleep(REST.min(end.saturating_duration_since(Instant::now())));
    }
    let frames = shadows[0].counters().frames;
    let mut totals = Vec::new();
    for (shadow, track) in shadows.iter_mut().zip(&mut tracks) {
        totals.push(track.finish(shadow)?);
    }

    let peak = shadows.iter().map(|shadow| shadow.counters().peak_bytes).max().unwrap_or(0);
    let mut arms = Vec::new();
    for ((arm, policy), totals) in design.arms.iter().zip(&policies).zip(totals) {
        let mut report = ArmReport { totals, ..ArmReport::of_policy(arm, policy) };
        for budget in track::budgets_around(peak).into_iter().filter(|_| design.sweep) {
            let (mut again, mut track) = (start(policy)?, Track::new(design));
            again.fix_budget(budget);
            while again.counters().frames < frames && play(&mut again, &mut track)? {}
            report.sweep.push([budget as f64, track.stall()]);
        }
        arms.push(report);
    }
    check_standing(policies.iter().chain(active.policies.iter().map(|(_, policy)| policy)), &host.plugins)?;

    let totals: Vec<_> = shadows.iter().map(Shadow::totals).collect();
    let guessed = totals.iter().map(|arm| arm.entries_guessed).max().unwrap_or(0);
    let mut notes = vec!["A shadow counts the title's real events, and models how long reads and builds take.".into()];
    if guessed > 0 {
        notes.push(format!("The size or cost of {guessed} of {} entries is a guess.", totals[0].entries));
    }
    if !totals[0].whole_history {
        notes.push("The host has kept only a summary of the session's first events, which the arms start from.".into());
    }
    let prefetches = totals.iter().any(|arm| arm.prefetches > 0);
    notes.extend(prefetches.then(|| track::PREFETCH_NOTE.into()));
    let counts = if guessed > 0 || prefetches { Basis::Modelled } else { Basis::Measured };
    track::report(design, arms, tracks, (slots, counts), notes)
}
