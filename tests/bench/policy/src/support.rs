//! What the rows on policies and replay share.

use std::time::Duration;

use bench_rows::Row;
use hotshade_cache::trace::{Arm, Trace};
use hotshade_plugin_api::policy::{Policy, Slot};
use hotshade_plugin_api::{Options, Plugin};

/// Only a failure waits this long.
pub const LONG: Duration = Duration::from_secs(600);

pub fn make<P: Plugin + Policy + 'static>(options: &[(&str, &str)]) -> Box<dyn Policy> {
    Box::new(P::new(&Options::resolve(&P::options(), options.iter().copied()).unwrap()).unwrap())
}

pub fn arm<P: Plugin + Policy + 'static>(slot: Slot, budget: Option<u64>, options: &'static [(&str, &str)]) -> Arm {
    Arm::new(budget).policy(slot, P::NAME, move || Ok(make::<P>(options)))
}

/// `events` are the lines after the header.
pub fn parse(events: &str) -> Trace {
    let header = &b"{\"format\":\"hotshade-trace/1\"}\n"[..];
    Trace::read("generated", std::io::Read::chain(header, events.as_bytes())).unwrap()
}

pub fn report(name: &str, [ours, baseline]: [f64; 2], unit: &str, goal: &str, met: bool) {
    Row { name, ours: Some(ours), baseline: Some(baseline), unit, goal, met: Some(met) }.print();
}
