//! The split method: the arms share the real cache, each with some of the shaders and as much of the budget.
//!
//! One hash never divides a title evenly, and the arm with more to hold can thrash for that reason alone. So the shares
//! take turns: by the end each arm has had every shader once, and its turns add up to the whole title.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hotshade_plugin_api::policy::Slot;
use parking_lot::Mutex;

use super::design::Design;
use super::report::{ArmReport, Basis, Observed, Report, Unit};
use super::splitter::{BYTES_READ, Books, MEMORY, RELOADS, STALL, Splitter};
use super::stats::{Sample, Series};
use super::{CALLED_OFF, Host, check_standing, policies_of};
use crate::plugins::PolicyFactory;

/// No plugin can have this name.
const NAME: &str = "(split)";
const POLL: Duration = Duration::from_millis(20);
/// The part of each turn that is left out, while the leftovers of the policy before wear off.
const SETTLING: f64 = 0.125;
/// A splitter that has missed this many of the title's frames has been set aside.
const MOST_FRAMES_BEHIND: u64 = 1000;

pub fn run(design: &Design, host: &Host, wanted: &dyn Fn() -> bool) -> Result<Report, String> {
    let policies = policies_of(design, &host.plugins)?;
    // Others are found out by their first such advice.
    if let Some(at) = policies.iter().position(|policy| policy.name == "prefetch") {
        return Err(unsound(design, at, "learns from the order of all shaders, and would compete for the disk"));
    }
    let salt = RandomState::new().hash_one(&design.id);
    let split = Split { design, host, policies: &policies, salt, wanted };
    let slot = host.slot.lock();
    let turns = split.take_turns();
    give_back(host);
    drop(slot);
    let turns = turns?;
    check_standing(&policies, &host.plugins)?;

    let observe = |(at, name, unit): (usize, _, _)| {
        let arms = |books: &Books| books.series.iter().map(|arm| arm[at].clone()).collect();
        let arms =
            Series::sum_turns(&turns.iter().map(arms).collect::<Vec<_>>()).into_iter().map(Sample::Frames).collect();
        Observed { name, unit, basis: Basis::Measured, arms }
    };
    let observed = [
        (MEMORY, "memory", Unit::Bytes),
        (STALL, "stall", Unit::MicrosecondsPerFrame),
        (RELOADS, "reloads", Unit::PerFrame),
        (BYTES_READ, "bytes-read", Unit::BytesPerFrame),
    ];
    let arms = design.arms.iter().zip(&policies).map(|(arm, policy)| ArmReport::of_policy(arm, policy)).collect();
    let note = format!(
        "Shaders were divided with the salt {salt:016x}. Each arm had each share in turn, and its figures are the sum."
    );
    let frames = turns[0].booked;
    let report = Report::new(design, frames, arms, &observed.map(observe), vec![note])?;
    Ok(Report { extent: format!("{} turns of {frames} frames", turns.len()), ..report })
}

fn unsound(design: &Design, arm: usize, reason: &str) -> String {
    format!("{} cannot be compared by split: it {reason}; use --method shadow or replay or restart", design.arms[arm])
}

struct Split<'a> {
    design: &'a Design,
    host: &'a Host,
    policies: &'a [PolicyFactory],
    salt: u64,
    wanted: &'a dyn Fn() -> bool,
}

impl Split<'_> {
    fn take_turns(&self) -> Result<Vec<Books>, String> {
        let mut turns: Vec<Books> = Vec::new();
        for turn in 0..self.policies.len() {
            // The clock times the first turn, and the others have as many frames.
            let (settling, length) = turns.first().map_or((None, None), |first| (first.settling, first.length));
            turns.push(self.take_turn(turn, Books { settling, length, ..Books::default() })?);
        }
        Ok(turns)
    }

    fn take_turn(&self, turn: usize, books: Books) -> Result<Books, String> {
        let cache = &self.host.cache;
        let shared = Arc::new(Mutex::new(Books { title_frame: cache.counters().frames, ..books }));
        let instances = self.policies.iter().map(PolicyFactory::create).collect::<Result<_, _>>()?;
        let splitter = Splitter::new(instances, self.salt, turn, shared.clone());
        cache.set_policy(Slot::RESIDENCY, NAME, Box::new(splitter)).map_err(|error| error.to_string())?;

        let (start, seconds) = (Instant::now(), self.design.seconds / self.policies.len() as f64);
        while (self.wanted)() {
            std::thread::sleep(POLL);
            let (title_frame, elapsed) = (cache.counters().frames, start.elapsed().as_secs_f64());
            let mut books = shared.lock();
            if let Some((arm, reason)) = books.objection {
                return Err(unsound(self.design, arm, reason));
            }
            if Arc::strong_count(&shared) == 1 || title_frame > books.title_frame + MOST_FRAMES_BEHIND {
                return Err("the split lost the residency slot: a policy was swapped in, or an arm stalled".into());
            }
            if books.length == Some(books.booked) {
                let series = books.series.clone();
                return Ok(Books { series, ..*books });
            }
            if books.settling.is_none() && elapsed >= SETTLING * seconds {
                books.settling = Some(books.seen);
            }
            if books.length.is_none() && elapsed >= seconds {
                books.length = Some(books.booked + 1);
            }
        }
        Err(CALLED_OFF.into())
    }
}

/// Seats the active residency policy again, whichever that is by now.
fn give_back(Host { plugins, cache, .. }: &Host) {
    loop {
        let set = plugins.current();
        match set.policy(Slot::RESIDENCY).and_then(|policy| Some((policy.name, policy.create().ok()?))) {
            Some((name, policy)) => drop(cache.set_policy(Slot::RESIDENCY, name, policy)),
            None => cache.clear_policy(Slot::RESIDENCY),
        }
        if plugins.current().generation == set.generation {
            return;
        }
    }
}
