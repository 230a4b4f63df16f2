//! The shadow method: each arm's policy steers a ledger of its own through the title's events.

use std::time::{Duration, Instant};

use hotshade_cache::Shadow;
use hotshade_plugin_api::policy::Slot;

use super::design::Design;
use super::report::{ArmReport, Basis, Report};
use super::track::{self, Track};
use super::{CALLED_OFF, Host, check_standing, policies_of};
use crate::plugins::PolicyFactory;

/// How long the arms rest once they have caught up with the title.
const REST: Duration = Duration::from_millis(50);

/// Plays the arms from the session's start until the design's time is up, for as long as the result is `wanted`.
pub fn run(design: &Design, slots: &[Slot], host: &Host, wanted: &dyn Fn() -> bool) -> Result<Report, String> {
    let end = Instant::now() + Duration::from_secs_f64(design.seconds);
    let (policies, active) = (policies_of(design, &host.plugins)?, host.plugins.current());
    let start = |policy: &PolicyFactory| {
        host.cache.shadow(track::seats(policy, slots, &active)?).map_err(|error| error.to_string())
    };
    let play = |shadow: &mut Shadow| match wanted() {
        true => shadow.next_frame().map_err(|error| error.to_string()),
        false => Err(CALLED_OFF.to_owned()),
    };
    let mut shadows = policies.iter().map(start).collect::<Result<Vec<_>, _>>()?;
    let mut tracks: Vec<Track> = shadows.iter().map(|_| Track::default()).collect();

    let mut last_frame = None;
    while last_frame.is_none_or(|last| shadows[0].counters().frames < last) {
        let mut caught_up = false;
        // The history that holds a frame for the first arm holds it for the others.
        for (shadow, track) in shadows.iter_mut().zip(&mut tracks) {
            caught_up = caught_up || !play(shadow)?;
            if !caught_up {
                track.end_frame(shadow.counters());
            }
            if track.is_due_for_survey() {
                track.survey(shadow.entries());
            }
        }
        match (Instant::now() >= end, caught_up) {
            (true, true) => break,
            (true, false) => last_frame = last_frame.or_else(|| Some(host.cache.counters().frames)),
            (false, true) => std::thread::sleep(REST),
            (false, false) => {}
        }
    }
    let frames = tracks[0].frames;
    shadows.iter().zip(&mut tracks).for_each(|(shadow, track)| track.survey(shadow.entries()));

    let peak = shadows.iter().map(|shadow| shadow.counters().peak_bytes).max().unwrap_or(0);
    let mut arms = Vec::new();
    for ((arm, policy), shadow) in design.arms.iter().zip(&policies).zip(&shadows) {
        let mut report = ArmReport { totals: track::totals(shadow.counters()), ..ArmReport::of_policy(arm, policy) };
        for budget in track::budgets_around(peak).into_iter().filter(|_| design.sweep) {
            let (mut again, mut played) = (start(policy)?, 0);
            again.fix_budget(budget);
            while played < frames && play(&mut again)? {
                played += 1;
            }
            report.sweep.push([budget as f64, again.counters().stall_us as f64 / played.max(1) as f64]);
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
    let counts = if guessed > 0 { Basis::Modelled } else { Basis::Measured };
    Report::new(design, frames, arms, &track::observed(tracks, slots, counts), notes)
}
