//! What the title's process holds, and whether that grows.

use std::fs;

use crate::Result;

/// What docs/plugins.md says that a rebuilt module may cost for good.
const REBUILD_KIB: u64 = 256;
/// The allocator and the driver wander by about so much.
const SLACK_KIB: u64 = 4 << 10;
/// Packs come and go between compactions, and each is held open.
const SLACK_DESCRIPTORS: u64 = 4;

#[derive(Clone, Copy)]
pub struct Usage {
    /// Modules with new content that have been loaded so far.
    pub rebuilds: u64,
    /// The resident set.
    pub memory_kib: u64,
    /// The part of it that holds the title's events, which takes longer than a soak to reach its limit.
    pub history_kib: u64,
    pub threads: u64,
    pub descriptors: u64,
}

impl Usage {
    pub fn of(process: u32, rebuilds: u64, history_kib: u64) -> Result<Self> {
        let status = fs::read_to_string(format!("/proc/{process}/status"))?;
        let field = |name: &str| {
            let value =
                status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
            value.ok_or_else(|| format!("the system does not give the title's {name}"))
        };
        let descriptors = fs::read_dir(format!("/proc/{process}/fd"))?.count() as u64;
        Ok(Self { rebuilds, memory_kib: field("VmRSS:")?, history_kib, threads: field("Threads:")?, descriptors })
    }
}

/// Compares the medians of the last quarter of the run with those of the second. The first is for warming up.
pub fn judge(samples: &[Usage]) -> Result {
    let quarter = samples.len() / 4;
    if quarter == 0 {
        return Err("the run was too short to tell growth".into());
    }
    let medians = |figure: fn(&Usage) -> u64| {
        [&samples[quarter..2 * quarter], &samples[samples.len() - quarter..]].map(|part| {
            let mut values: Vec<u64> = part.iter().map(figure).collect();
            values.sort_unstable();
            values[quarter / 2]
        })
    };
    let [early, late] = medians(|usage| usage.rebuilds);
    let rows = [
        (
            "KiB resident, less the history",
            medians(|usage| usage.memory_kib - usage.history_kib),
            SLACK_KIB + (late - early) * REBUILD_KIB,
        ),
        ("threads", medians(|usage| usage.threads), 0),
        ("descriptors", medians(|usage| usage.descriptors), SLACK_DESCRIPTORS),
    ];
    println!("From the second quarter of the run to the last, with {} rebuilt modules between:", late - early);
    let [early, late] = medians(|usage| usage.history_kib);
    println!("  {early} to {late} KiB of history");
    for (name, [early, late], allowed) in rows {
        println!("  {early} to {late} {name}; {allowed} more are allowed");
    }
    match rows.iter().find(|(_, [early, late], allowed)| *late > early + allowed) {
        Some((name, ..)) => Err(format!("the title's {name} grew; see usage.csv").into()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(growth: impl Fn(u64, &mut Usage)) -> Result {
        let sample = |step| {
            let mut usage = Usage { rebuilds: step, memory_kib: 200_000, history_kib: 0, threads: 12, descriptors: 20 };
            growth(step, &mut usage);
            usage
        };
        judge(&(0..400).map(sample).collect::<Vec<_>>())
    }

    #[test]
    fn growth_fails_but_the_cost_of_rebuilds_and_a_passing_peak_do_not() {
        run(|step, usage| usage.memory_kib += step * REBUILD_KIB).unwrap();
        run(|step, usage| usage.threads += u64::from(step > 390)).unwrap();
        run(|step, usage| usage.memory_kib += step * 2 * REBUILD_KIB).unwrap_err();
        run(|step, usage| usage.threads += step / 200).unwrap_err();
        run(|step, usage| usage.descriptors += step / 20).unwrap_err();
    }
}
