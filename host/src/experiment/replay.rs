//! The replay method: each arm's policy steers a modelled cache through a recorded trace.

use std::path::Path;

use hotshade_cache::trace::{self, Replay, Stop, Totals, Trace};
use hotshade_plugin_api::policy::Slot;

use super::design::Design;
use super::frame_times::FrameTimes;
use super::report::{ArmReport, Basis, Report};
use super::session::Session;
use super::soundness::Subject;
use super::track::{self, Track};
use super::{check_standing, describe_setting, policies_of};
use crate::plugins::Plugins;

/// Compares the design's arms, with the active policies in the other slots. With no `budget`, it is as recorded.
pub fn run(
    design: &Design,
    subject: &Subject,
    plugins: &Plugins,
    file: &Path,
    budget: Option<u64>,
) -> Result<Report, String> {
    let (policies, active) = (policies_of(design, plugins)?, plugins.current());
    let trace = Trace::open(file).map_err(|error| error.to_string())?;
    trace.summary().warnings.iter().for_each(|warning| log::warn!("{warning}"));
    let seat = |at: usize, budget| {
        let seats = super::track::seating(&policies[at], subject.slots(), &active).map(|(slot, it)| (slot, it.clone()));
        Ok(seats.fold(trace::Arm::new(budget), |arm, (slot, policy)| {
            arm.policy(slot, policy.name, move || policy.create())
        }))
    };
    let arms = design.arms.iter().zip(&policies).map(|(arm, policy)| ArmReport::of_policy(arm, policy)).collect();
    let mut report = compare(design, subject.slots(), &trace, arms, &[budget], &seat)?;
    report.notes.push(describe_setting(subject.slots(), plugins, budget));
    check_standing(policies.iter().chain(active.policies.iter().map(|(_, policy)| policy)), plugins)?;
    Ok(report)
}

/// Compares `arms`, which come with no figures and differ in `slots`. `seat` makes one of them for a budget.
///
/// The first of `budgets` gives the figures. If there are several, they are the ones that a sweep plays.
pub fn compare(
    design: &Design,
    slots: &[Slot],
    trace: &Trace,
    mut arms: Vec<ArmReport>,
    budgets: &[Option<u64>],
    seat: &dyn Fn(usize, Option<u64>) -> Result<trace::Arm, String>,
) -> Result<Report, String> {
    let (summary, text) = (trace.summary(), |error: trace::Error| error.to_string());
    let (budget, mut tracks) = (budgets.first().copied().flatten(), Vec::new());
    let (mut session, mut prefetches) = (None, false);
    for (at, arm) in arms.iter_mut().enumerate() {
        let mut played = play(design, trace, seat(at, budget)?).map_err(text)?;
        arm.totals = played.track.finish(&played.replay)?;
        let percentiles = played.modelled.percentiles().into_iter().flatten().zip([50, 95, 99]);
        arm.totals.extend(percentiles.map(|(time, rank)| (format!("frame_p{rank}_us"), time.round() as u64)));
        prefetches |= played.replay.totals().prefetches > 0;
        session = Some(Session::of(&played.recorded));
        tracks.push(played.track);
    }
    let peak = arms.iter().filter_map(|arm| arm.totals.get("peak_bytes").copied()).max().unwrap_or(0);
    let mut swept: Vec<u64> = budgets.iter().flatten().copied().collect();
    if swept.len() < 2 {
        swept = track::budgets_around(peak).into();
    }
    swept.sort_unstable();
    for budget in swept.into_iter().filter(|_| design.sweep) {
        for (at, arm) in arms.iter_mut().enumerate() {
            let played = play(design, trace, seat(at, Some(budget))?).map_err(text)?;
            arm.sweep.push([budget as f64, played.track.stall()]);
        }
    }

    let mut notes = vec!["A replay counts the trace's real events, and models how long reads and builds take.".into()];
    let is_guessed = summary.sizes_guessed > 0 || summary.costs_guessed > 0;
    if is_guessed {
        let (sizes, costs, all) = (summary.sizes_guessed, summary.costs_guessed, summary.entries);
        notes.push(format!("Of {all} entries, {sizes} have a guessed size and {costs} a guessed cost."));
    }
    if summary.frames == 0 {
        notes.push("The trace has no frames, so each session stands for one.".into());
    }
    for (name, arm) in [("LRU", trace::Arm::new(budget)), ("a policy with foresight", trace::Arm::foresight(budget))] {
        let Totals { reloads, builds, .. } = trace.replay(arm).and_then(Replay::finish).map_err(text)?;
        notes.push(format!("For reference, {name} has {reloads} reloads and {builds} builds in the whole trace."));
    }
    notes.extend(prefetches.then(|| track::PREFETCH_NOTE.into()));
    notes.extend(summary.describe_ignored());
    notes.extend(summary.warnings.first().map(|_| "A crash has cut the trace short.".into()));
    // Packs are a model too.
    let is_modelled = is_guessed || prefetches || slots.contains(&Slot::COMPACTION);
    let counts = if is_modelled { Basis::Modelled } else { Basis::Measured };
    let report = track::report(design, arms, tracks, (slots, counts), notes)?;
    let sessions = if summary.sessions == 1 { "one session".into() } else { format!("{} sessions", summary.sessions) };
    let extent = if summary.frames == 0 { sessions } else { format!("{} in {sessions}", report.extent) };
    Ok(Report { extent, session, ..report })
}

/// One arm at the end of the trace.
struct Played<'a> {
    replay: Replay<'a>,
    track: Track,
    recorded: FrameTimes,
    /// With the arm's stalls in place of the recorded ones.
    modelled: FrameTimes,
}

fn play<'a>(design: &Design, trace: &'a Trace, arm: trace::Arm) -> Result<Played<'a>, trace::Error> {
    let (mut replay, mut track) = (trace.replay(arm)?, Track::new(design));
    let (mut recorded, mut modelled) = (FrameTimes::default(), FrameTimes::default());
    while let Some(stop) = replay.next_stop()? {
        if stop == Stop::SessionEnd && trace.summary().frames == 0 {
            track.end_frame(&replay);
        }
        track.follow(&stop, &replay);
        match stop {
            Stop::Frame { recorded_us } => {
                let Totals { time_us, stall_us, .. } = replay.totals();
                recorded.end_frame(recorded_us as f64);
                match track.is_open {
                    true => modelled.end_frame(time_us as f64 + stall_us as f64),
                    false => modelled.end_session(),
                }
            }
            Stop::SessionEnd => [&mut recorded, &mut modelled].into_iter().for_each(FrameTimes::end_session),
            Stop::Mark(_) => {}
        }
    }
    Ok(Played { replay, track, recorded, modelled })
}
