//! The shadow method: each arm's policy steers a ledger of its own through the title's events.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hotshade_cache::{Cache, Counters, Shadow};
use hotshade_plugin_api::policy::{EntryFlags, Slot};

use super::design::Design;
use super::report::{ArmReport, Basis, Observed, Report, Unit};
use super::stats::Series;
use crate::plugins::{PluginSet, Plugins, PolicyFactory};

/// How long the arms rest once they have caught up with the title.
const REST: Duration = Duration::from_millis(50);

/// What is followed frame by frame.
struct Quantity {
    name: &'static str,
    unit: Unit,
    basis: Basis,
    /// A level if the unit is [`Unit::Bytes`], and otherwise a running total.
    read: fn(&Counters) -> u64,
}

const MEMORY: usize = 0;
const DISK: usize = 1;
const QUANTITIES: [Quantity; 6] = [
    Quantity { name: "memory", unit: Unit::Bytes, basis: Basis::Measured, read: |all| all.resident_bytes },
    Quantity { name: "disk", unit: Unit::Bytes, basis: Basis::Measured, read: |all| all.disk_bytes },
    Quantity { name: "stall", unit: Unit::MicrosecondsPerFrame, basis: Basis::Modelled, read: |all| all.stall_us },
    Quantity { name: "reloads", unit: Unit::PerFrame, basis: Basis::Measured, read: |all| all.reloads },
    Quantity { name: "bytes-read", unit: Unit::BytesPerFrame, basis: Basis::Measured, read: |all| all.bytes_read },
    Quantity {
        name: "bytes-written",
        unit: Unit::BytesPerFrame,
        basis: Basis::Measured,
        read: |all| all.bytes_written,
    },
];

/// Plays both arms from the session's start until the design's time is up, for as long as the result is `wanted`.
pub fn run(design: &Design, plugins: &Plugins, cache: &Cache, wanted: &dyn Fn() -> bool) -> Result<Report, String> {
    let end = Instant::now() + Duration::from_secs_f64(design.seconds);
    let [first, second] = design.arms.each_ref().map(|arm| find(plugins, &arm.plugin, &arm.options));
    let policies = [first?, second?];
    let slots: Vec<Slot> = policies[0].slots().iter().copied().filter(|at| policies[1].slots().contains(at)).collect();
    design.check_slots(&slots)?;
    let active = plugins.current();
    let start = |policy| Track::new(cache, policy, &slots, &active);
    let mut tracks = [start(&policies[0])?, start(&policies[1])?];

    let mut last_frame = None;
    while last_frame.is_none_or(|last| tracks[0].shadow.counters().frames < last) {
        if !wanted() {
            return Err("it was called off".into());
        }
        // The history that holds a frame for one arm holds it for the other.
        let caught_up = !(tracks[0].play_frame()? && tracks[1].play_frame()?);
        match (Instant::now() >= end, caught_up) {
            (true, true) => break,
            (true, false) => last_frame = last_frame.or_else(|| Some(cache.counters().frames)),
            (false, true) => std::thread::sleep(REST),
            (false, false) => {}
        }
    }
    // A policy that panics goes silent, and the figures from then on are not its own.
    for policy in policies.iter().chain(active.policies.iter().map(|(_, policy)| policy)) {
        let options: Vec<_> = policy.options().collect();
        find(plugins, &format!("{}@{}", policy.name, policy.hash()), &options)?;
    }
    report(design, &policies, tracks, &slots)
}

/// Fails if the policy has been set aside.
fn find(plugins: &Plugins, name: &str, options: &[(impl AsRef<str>, String)]) -> Result<PolicyFactory, String> {
    let options: Vec<_> = options.iter().map(|(key, value)| (key.as_ref(), value.as_str())).collect();
    plugins.policy(name, &options)
}

/// One arm's shadow, and what has been seen of it.
struct Track {
    shadow: Shadow,
    series: [Series; QUANTITIES.len()],
    previous: [u64; QUANTITIES.len()],
    frames: u64,
    /// The frame at which the levels were last divided among the shaders.
    surveyed: u64,
}

impl Track {
    /// `policy` fills `slots`, and the active policies fill the others.
    fn new(cache: &Cache, policy: &PolicyFactory, slots: &[Slot], active: &PluginSet) -> Result<Self, String> {
        let mut seats = Vec::new();
        for slot in Slot::ALL {
            if let Some(policy) = if slots.contains(&slot) { Some(policy) } else { active.policy(slot) } {
                let instance = policy.create().map_err(|reason| format!("cannot use {}: {reason}", policy.name))?;
                seats.push((slot, policy.name.to_owned(), instance));
            }
        }
        let shadow = cache.shadow(seats).map_err(|error| error.to_string())?;
        Ok(Self { shadow, series: Default::default(), previous: Default::default(), frames: 0, surveyed: 0 })
    }

    /// False if the title has not ended another frame yet.
    fn play_frame(&mut self) -> Result<bool, String> {
        if !self.shadow.next_frame().map_err(|error| error.to_string())? {
            return Ok(false);
        }
        for ((quantity, series), previous) in QUANTITIES.iter().zip(&mut self.series).zip(&mut self.previous) {
            let value = (quantity.read)(self.shadow.counters());
            let before = if quantity.unit == Unit::Bytes { 0 } else { std::mem::replace(previous, value) };
            series.push((value - before) as f64);
        }
        self.frames += 1;
        // A survey walks every entry, so they grow rarer as the session grows longer.
        if self.frames - self.surveyed > 8 + self.frames / 32 {
            self.survey();
        }
        Ok(true)
    }

    /// Takes each shader's present share of memory and disk for its share since the last survey.
    fn survey(&mut self) {
        let frames = (self.frames - std::mem::replace(&mut self.surveyed, self.frames)) as f64;
        for entry in self.shadow.entries() {
            let held = |flag, bytes: u64| if entry.is(flag) { bytes as f64 * frames } else { 0.0 };
            self.series[MEMORY].attribute(entry.group, held(EntryFlags::RESIDENT, entry.bytes));
            self.series[DISK].attribute(entry.group, held(EntryFlags::STORED, entry.stored_bytes));
        }
    }
}

fn report(
    design: &Design,
    policies: &[PolicyFactory; 2],
    mut tracks: [Track; 2],
    slots: &[Slot],
) -> Result<Report, String> {
    tracks.iter_mut().for_each(Track::survey);
    let totals = tracks.each_ref().map(|track| track.shadow.totals());
    let guessed = totals.iter().map(|arm| arm.entries_guessed).max().unwrap_or(0);
    let mut notes = vec!["A shadow counts the title's real events, and models how long reads and builds take.".into()];
    if guessed > 0 {
        notes.push(format!("The size or cost of {guessed} of {} entries is a guess.", totals[0].entries));
    }
    if !totals[0].whole_history {
        notes.push("The host has kept only a summary of the session's first events, which the arms start from.".into());
    }

    // What is stored is not a residency policy's choice, so those rows would only repeat themselves.
    let matters =
        |quantity: &Quantity| slots.contains(&Slot::PREPARE) || !["disk", "bytes-written"].contains(&quantity.name);
    let observe = |(at, quantity): (usize, &Quantity)| Observed {
        name: quantity.name,
        unit: quantity.unit,
        basis: if guessed > 0 { Basis::Modelled } else { quantity.basis },
        arms: tracks.each_mut().map(|track| std::mem::take(&mut track.series[at])),
    };
    let observed: Vec<_> =
        QUANTITIES.iter().enumerate().filter(|(_, quantity)| matters(quantity)).map(observe).collect();
    let arms = [0, 1].map(|at| ArmReport {
        name: design.arms[at].to_string(),
        hash: policies[at].hash().to_string(),
        options: policies[at].options().map(|(name, value)| (name.to_owned(), value)).collect(),
        figures: Vec::new(),
        totals: session_totals(&totals[at].counters),
    });
    Report::new(design, tracks[0].frames, arms, &observed, notes)
}

fn session_totals(counters: &Counters) -> BTreeMap<String, u64> {
    let &Counters { hits, reloads, builds, peak_bytes, bytes_read, .. } = counters;
    let totals = [
        ("uses", hits + reloads + builds),
        ("hits", hits),
        ("reloads", reloads),
        ("builds", builds),
        ("peak_bytes", peak_bytes),
        ("bytes_read", bytes_read),
    ];
    totals.map(|(name, total)| (name.to_owned(), total)).into()
}
