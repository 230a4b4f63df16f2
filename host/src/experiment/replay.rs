//! The replay method: each arm's policy steers a modelled cache through a recorded trace.

use std::path::Path;

use hotshade_cache::trace::{self, Replay, Stop, Totals, Trace};
use hotshade_plugin_api::policy::Slot;

use super::design::Design;
use super::report::{ArmReport, Basis, Report};
use super::soundness::Subject;
use super::track::{self, Track};
use super::{check_standing, policies_of};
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
        let policy = |slot| if subject.slots().contains(&slot) { Some(&policies[at]) } else { active.policy(slot) };
        let seats = Slot::ALL.into_iter().filter_map(|slot| Some((slot, policy(slot)?.clone())));
        Ok(seats.fold(trace::Arm::new(budget), |arm, (slot, policy)| {
            arm.policy(slot, policy.name, move || policy.create())
        }))
    };
    let arms = design.arms.iter().zip(&policies).map(|(arm, policy)| ArmReport::of_policy(arm, policy)).collect();
    let report = compare(design, subject.slots(), &trace, arms, &[budget], &seat)?;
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
    let step = if summary.frames > 0 { Stop::Frame } else { Stop::SessionEnd };
    let (budget, mut tracks) = (budgets.first().copied().flatten(), Vec::new());
    for (at, arm) in arms.iter_mut().enumerate() {
        let (mut replay, mut track) = (trace.replay(seat(at, budget)?).map_err(text)?, Track::default());
        while let Some(stop) = replay.next_stop().map_err(text)? {
            if stop == step {
                track.end_frame(replay.counters());
                if track.is_due_for_survey() {
                    track.survey(replay.entries());
                }
            }
        }
        track.survey(replay.entries());
        arm.totals = track::totals(replay.counters());
        tracks.push(track);
    }
    let frames = tracks.first().map_or(0, |track| track.frames);
    let peak = arms.iter().filter_map(|arm| arm.totals.get("peak_bytes").copied()).max().unwrap_or(0);
    let mut swept: Vec<u64> = budgets.iter().flatten().copied().collect();
    if swept.len() < 2 {
        swept = track::budgets_around(peak).into();
    }
    swept.sort_unstable();
    for budget in swept.into_iter().filter(|_| design.sweep) {
        for (at, arm) in arms.iter_mut().enumerate() {
            let totals = trace.replay(seat(at, Some(budget))?).and_then(Replay::finish).map_err(text)?;
            arm.sweep.push([budget as f64, totals.stall_us as f64 / frames.max(1) as f64]);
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
        notes.push(format!("For reference, {name} has {reloads} reloads and {builds} builds."));
    }
    // Packs are a model too.
    let counts = if is_guessed || slots.contains(&Slot::COMPACTION) { Basis::Modelled } else { Basis::Measured };
    let report = Report::new(design, frames, arms, &track::observed(tracks, slots, counts), notes)?;
    let sessions = if summary.sessions == 1 { "one session".into() } else { format!("{} sessions", summary.sessions) };
    Ok(Report { extent: format!("{} frames in {sessions}", summary.frames), ..report })
}
