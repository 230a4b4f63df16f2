//! Follows a modelled cache's counters frame by frame, for the shadow and replay methods.

use std::collections::BTreeMap;

use hotshade_cache::Counters;
use hotshade_plugin_api::policy::{Entry, EntryFlags, Policy, Slot};

use super::report::{Basis, Observed, Unit};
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

/// What has been seen of one arm.
#[derive(Default)]
pub struct Track {
    series: [Series; QUANTITIES.len()],
    previous: [u64; QUANTITIES.len()],
    pub frames: u64,
    /// The frame at which the levels were last divided among the shaders.
    surveyed: u64,
}

impl Track {
    pub fn end_frame(&mut self, counters: &Counters) {
        for ((quantity, series), previous) in QUANTITIES.iter().zip(&mut self.series).zip(&mut self.previous) {
            let value = (quantity.read)(counters);
            let before = if quantity.unit == Unit::Bytes { 0 } else { std::mem::replace(previous, value) };
            series.push(value.saturating_sub(before) as f64);
        }
        self.frames += 1;
    }

    /// A survey walks every entry, so they grow rarer as the session grows longer.
    pub fn is_due_for_survey(&self) -> bool {
        self.frames - self.surveyed > 8 + self.frames / 32
    }

    /// Takes each shader's present share of memory and disk for its share since the last survey.
    pub fn survey(&mut self, entries: impl Iterator<Item = Entry>) {
        let frames = (self.frames - std::mem::replace(&mut self.surveyed, self.frames)) as f64;
        for entry in entries {
            let held = |flag, bytes: u64| if entry.is(flag) { bytes as f64 * frames } else { 0.0 };
            self.series[MEMORY].attribute(entry.group, held(EntryFlags::RESIDENT, entry.bytes));
            self.series[DISK].attribute(entry.group, held(EntryFlags::STORED, entry.stored_bytes));
        }
    }
}

/// The quantities that arms in `slots` can change. Counts have the given basis, and stalls are always modelled.
pub fn observed(mut tracks: Vec<Track>, slots: &[Slot], counts: Basis) -> Vec<Observed> {
    // What is stored is not a residency policy's choice, so those rows would only repeat themselves.
    let matters = |name| slots != [Slot::RESIDENCY] || !["disk", "bytes-written"].contains(&name);
    let observe = |(at, quantity): (usize, &Quantity)| Observed {
        name: quantity.name,
        unit: quantity.unit,
        basis: if quantity.name == "stall" { Basis::Modelled } else { counts },
        arms: tracks.iter_mut().map(|track| Sample::Frames(std::mem::take(&mut track.series[at]))).collect(),
    };
    QUANTITIES.iter().enumerate().filter(|(_, quantity)| matters(quantity.name)).map(observe).collect()
}

pub fn totals(counters: &Counters) -> BTreeMap<String, u64> {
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

/// The budgets to sweep, for arms that held at most `peak` bytes.
pub fn budgets_around(peak: u64) -> [u64; SWEEP.len()] {
    SWEEP.map(|factor| ((peak as f64 * factor) as u64).max(1))
}

/// An instance for a slot, with its name.
pub type Seat = (Slot, String, Box<dyn Policy>);

/// `policy` fills `slots`, and the active policies fill the others.
pub fn seats(policy: &PolicyFactory, slots: &[Slot], active: &PluginSet) -> Result<Vec<Seat>, String> {
    let mut seats = Vec::new();
    for slot in Slot::ALL {
        if let Some(policy) = if slots.contains(&slot) { Some(policy) } else { active.policy(slot) } {
            let instance = policy.create().map_err(|reason| format!("cannot use {}: {reason}", policy.name))?;
            seats.push((slot, policy.name.to_owned(), instance));
        }
    }
    Ok(seats)
}
