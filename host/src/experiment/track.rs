//! Follows a modelled cache's counters frame by frame, for the shadow and replay methods.

use std::collections::{BTreeMap, BTreeSet};

use hotshade_cache::trace::{Replay, Stop};
use hotshade_cache::{Counters, Shadow, Wait};
use hotshade_plugin_api::policy::{Entry, EntryFlags, Policy, Slot};

use super::design::{Design, Metric};
use super::report::{ArmReport, Basis, Mark, Observed, Report, Unit};
use super::stats::{Sample, Series};
use crate::plugins::{PluginSet, PolicyFactory};

struct Quantity {
    name: &'static str,
    unit: Unit,
    /// A level if the unit is [`Unit::Bytes`], and otherwise a running total.
    read: fn(&Counters) -> u64,
}

const MEMORY: usize = 0;
const DISK: usize = 1;
const STALL: usize = 2;
const QUANTITIES: [Quantity; 6] = [
    Quantity { name: "memory", unit: Unit::Bytes, read: |all| all.resident_bytes },
    Quantity { name: "disk", unit: Unit::Bytes, read: |all| all.disk_bytes },
    Quantity { name: "stall", unit: Unit::MicrosecondsPerFrame, read: |all| all.stall_us },
    Quantity { name: "reloads", unit: Unit::PerFrame, read: |all| all.reloads },
    Quantity { name: "bytes-read", unit: Unit::BytesPerFrame, read: |all| all.bytes_read },
    Quantity { name: "bytes-written", unit: Unit::BytesPerFrame, read: |all| all.bytes_written + all.bytes_rewritten },
];

/// The budgets of a sweep, as multiples of the most that any arm held.
const SWEEP: [f64; 5] = [0.125, 0.25, 0.5, 1.0, 2.0];

const MOST_MARKS: usize = 40;

/// A cache with no bytes behind it.
pub trait Model {
    fn counters(&self) -> &Counters;
    fn entries(&self) -> impl Iterator<Item = Entry>;
    fn waits(&self) -> impl Iterator<Item = Wait>;
}

macro_rules! model {
    ($($model:ty),*) => {$(
        impl Model for $model {
            fn counters(&self) -> &Counters {
                self.counters()
            }

            fn entries(&self) -> impl Iterator<Item = Entry> {
                self.entries()
            }

            fn waits(&self) -> impl Iterator<Item = Wait> {
                self.waits()
            }
        }
    )*};
}

model!(Shadow, Replay<'_>);

/// What has been seen of one arm, between the design's marks.
#[derive(Default)]
pub struct Track {
    from: Option<String>,
    to: Option<String>,
    /// Whether play counts just now.
    pub is_open: bool,
    series: [Series; QUANTITIES.len()],
    previous: [u64; QUANTITIES.len()],
    frames: u64,
    /// The frame at which it last opened, and that at which memory was last divided among the shaders.
    opened: u64,
    surveyed: u64,
    /// Running totals are taken off when the track opens, and added when it closes.
    totals: BTreeMap<&'static str, i128>,
    /// The same for each shader's time at registrations and at draws.
    waits: BTreeMap<u64, [f64; 2]>,
    peak_bytes: u64,
    marks: Vec<Mark>,
    /// Those of `from` and `to` that have come.
    met: BTreeSet<String>,
}

impl Track {
    pub fn new(design: &Design) -> Self {
        Self { from: design.from.clone(), to: design.to.clone(), is_open: design.from.is_none(), ..Self::default() }
    }

    pub fn follow(&mut self, stop: &Stop, model: &impl Model) {
        match stop {
            Stop::Frame { .. } => self.end_frame(model),
            Stop::Mark(name) => self.mark(name, model),
            Stop::SessionEnd => self.set_open(self.from.is_none(), model),
        }
    }

    pub fn end_frame(&mut self, model: &impl Model) {
        if !self.is_open {
            return;
        }
        for ((quantity, series), previous) in QUANTITIES.iter().zip(&mut self.series).zip(&mut self.previous) {
            let value = (quantity.read)(model.counters());
            let before = if quantity.unit == Unit::Bytes { 0 } else { std::mem::replace(previous, value) };
            series.push(value.saturating_sub(before) as f64);
        }
        self.peak_bytes = self.peak_bytes.max(model.counters().resident_bytes);
        self.frames += 1;
        // A survey walks every entry, so they grow rarer as the session grows longer.
        if self.frames - self.surveyed > 8 + self.frames / 32 {
            self.survey(model);
        }
    }

    fn mark(&mut self, name: &str, model: &impl Model) {
        let is_named = |mark: &&String| mark.eq_ignore_ascii_case(name);
        let awaited = if self.is_open { &self.to } else { &self.from }.as_ref().filter(is_named).cloned();
        if (self.is_open || awaited.is_some()) && self.marks.len() < MOST_MARKS {
            self.marks.push(Mark { frame: self.frames, name: name.into() });
        }
        self.set_open(self.is_open != awaited.is_some(), model);
        self.met.extend(awaited);
    }

    fn set_open(&mut self, is_open: bool, model: &impl Model) {
        if std::mem::replace(&mut self.is_open, is_open) == is_open {
            return;
        }
        self.survey(model);
        // What is stored seldom goes, so one look at the disk serves. Shaders that held no memory are samples too.
        let frames = (self.frames - std::mem::replace(&mut self.opened, self.frames)) as f64;
        for entry in model.entries() {
            let stored = if entry.is(EntryFlags::STORED) { entry.stored_bytes as f64 } else { 0.0 };
            self.series[DISK].attribute(entry.group, stored * frames);
            self.series[MEMORY].attribute(entry.group, 0.0);
        }
        self.previous = QUANTITIES.each_ref().map(|quantity| (quantity.read)(model.counters()));
        let (sign, &Counters { hits, reloads, builds, bytes_read, .. }) =
            (if is_open { -1 } else { 1 }, model.counters());
        let uses = hits + reloads + builds;
        for (name, total) in
            [("uses", uses), ("hits", hits), ("reloads", reloads), ("builds", builds), ("bytes_read", bytes_read)]
        {
            *self.totals.entry(name).or_default() += i128::from(sign) * i128::from(total);
        }
        for Wait { group, prepare_us, stall_us, .. } in model.waits() {
            let sums = self.waits.entry(group).or_default().iter_mut();
            sums.zip([prepare_us, stall_us]).for_each(|(sum, time)| *sum += f64::from(sign) * time as f64);
        }
    }

    /// Takes each shader's present share of memory for its share since the last survey.
    fn survey(&mut self, model: &impl Model) {
        let frames = (self.frames - std::mem::replace(&mut self.surveyed, self.frames)) as f64;
        for entry in model.entries().filter(|entry| entry.is(EntryFlags::RESIDENT)) {
            self.series[MEMORY].attribute(entry.group, entry.bytes as f64 * frames);
        }
    }

    /// Ends the track, and gives its totals.
    pub fn finish(&mut self, model: &impl Model) -> Result<BTreeMap<String, u64>, String> {
        if let Some(name) = self.from.iter().chain(&self.to).find(|name| !self.met.contains(*name)) {
            let place = if self.met.is_empty() { "" } else { " after the first" };
            return Err(format!("there is no mark {name:?}{place}; a report on the whole of play lists the marks"));
        }
        self.set_open(false, model);
        // Between marks, the peak is that at the ends of frames.
        let peak_bytes = if self.met.is_empty() { model.counters().peak_bytes } else { self.peak_bytes };
        let totals = self.totals.iter().map(|(&name, &total)| (name, total as u64)).chain([("peak_bytes", peak_bytes)]);
        Ok(totals.map(|(name, total)| (name.to_owned(), total)).collect())
    }

    /// The mean for a frame, in microseconds.
    pub fn stall(mut self) -> f64 {
        Sample::Frames(std::mem::take(&mut self.series[STALL])).estimate().mean
    }
}

/// A report on what arms in `slots` can change. Counts have the given basis, and times are always modelled.
pub fn report(
    design: &Design,
    arms: Vec<ArmReport>,
    mut tracks: Vec<Track>,
    (slots, counts): (&[Slot], Basis),
    notes: Vec<String>,
) -> Result<Report, String> {
    // What is stored is not a residency policy's choice, so those rows would only repeat themselves.
    let matters = |name| slots != [Slot::RESIDENCY] || !["disk", "bytes-written"].contains(&name);
    let observe = |(at, quantity): (usize, &Quantity)| Observed {
        name: quantity.name,
        unit: quantity.unit,
        basis: if at == STALL { Basis::Modelled } else { counts },
        arms: tracks.iter_mut().map(|track| Sample::Frames(std::mem::take(&mut track.series[at]))).collect(),
    };
    let mut observed: Vec<_> = QUANTITIES.iter().enumerate().filter(|(_, it)| matters(it.name)).map(observe).collect();
    if slots.contains(&Slot::PREPARE) || design.metric == Metric::Wait {
        observed.push(by_shader("registration", &tracks, |[prepare_us, _]| prepare_us));
        observed.push(by_shader("wait", &tracks, |[prepare_us, stall_us]| prepare_us + stall_us));
    }
    let Track { frames, marks, .. } = tracks.into_iter().next().unwrap_or_default();
    let report = Report::new(design, frames, arms, &observed, notes)?;
    let cuts = [("from", &design.from), ("to", &design.to)].into_iter();
    let cuts: String = cuts.filter_map(|(word, mark)| Some(format!(" {word} {:?}", mark.as_ref()?))).collect();
    Ok(Report { extent: report.extent.clone() + &cuts, marks, ..report })
}

/// Registrations come in a few lumps, so the samples of their time are shaders and not frames.
fn by_shader(name: &'static str, tracks: &[Track], time: fn([f64; 2]) -> f64) -> Observed {
    let shaders: BTreeSet<u64> = tracks.iter().flat_map(|track| track.waits.keys().copied()).collect();
    let sample = |track: &Track| {
        // Scaled so that their mean is the total.
        let item = |shader| time(track.waits.get(shader).copied().unwrap_or_default()) * shaders.len() as f64;
        Sample::Items(shaders.iter().map(item).collect())
    };
    Observed { name, unit: Unit::Microseconds, basis: Basis::Modelled, arms: tracks.iter().map(sample).collect() }
}

/// For a report in which an arm prefetched.
pub const PREFETCH_NOTE: &str = "Whether a prefetch ends in time depends on the modelled disk, so the counts are \
    modelled too; restart measures them.";

/// The budgets to sweep, for arms that held at most `peak` bytes.
pub fn budgets_around(peak: u64) -> [u64; SWEEP.len()] {
    SWEEP.map(|factor| ((peak as f64 * factor) as u64).max(1))
}

/// An instance for a slot, with its name.
pub type Seat = (Slot, String, Box<dyn Policy>);

/// `policy` fills `slots`, and the active policies fill the others.
pub fn seating<'a>(
    policy: &'a PolicyFactory,
    slots: &'a [Slot],
    active: &'a PluginSet,
) -> impl Iterator<Item = (Slot, &'a PolicyFactory)> {
    let policy_in = move |slot| if slots.contains(&slot) { Some(policy) } else { active.policy(slot) };
    Slot::ALL.into_iter().filter_map(move |slot| Some((slot, policy_in(slot)?)))
}

/// An instance for each slot of the [`seating`].
pub fn seats(policy: &PolicyFactory, slots: &[Slot], active: &PluginSet) -> Result<Vec<Seat>, String> {
    let seat = |(slot, policy): (Slot, &PolicyFactory)| {
        let instance = policy.create().map_err(|reason| format!("cannot use {}: {reason}", policy.name))?;
        Ok((slot, policy.name.to_owned(), instance))
    };
    seating(policy, slots, active).map(seat).collect()
}
