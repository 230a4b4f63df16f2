//! An experiment's result, the same for every method.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::design::{Arm, Design, Method, Metric};
use super::machine;
use super::render::percent;
use super::session::Session;
use super::stats::{self, Estimate, FEWEST_FRAMES, FEWEST_ITEMS, INTERVAL_RISK, Ruling, SMALLEST_EFFECT, Sample};
use crate::plugins::PolicyFactory;

/// The verdict when neither arm is shown to be better.
pub const INCONCLUSIVE: &str = "inconclusive";
/// The most points of a plot over time.
const POINTS: usize = 120;

/// What an experiment found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The better arm's name, or `inconclusive`.
    pub verdict: String,
    /// The verdict and its ground, in a sentence.
    pub summary: String,
    /// How the arms were compared.
    pub method: Method,
    /// The figure that decided.
    pub metric: Metric,
    /// What the figures cover, such as `600 frames`.
    pub extent: String,
    /// The frames that each arm's plots cover.
    pub frames: u64,
    /// Each arm's figures.
    pub arms: Vec<ArmReport>,
    /// The points that the emulator named within those frames, up to a few dozen.
    pub marks: Vec<Mark>,
    /// The host's session, or those of the trace.
    pub session: Option<Session>,
    /// The system and the processor that the experiment ran on.
    pub machine: String,
    /// The command that repeats it, with no path in it. Empty unless it came from one.
    pub command: String,
    /// What a reader must know to weigh the figures.
    pub notes: Vec<String>,
}

/// A named point of play.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// How many of the report's frames came before it.
    pub frame: u64,
    /// As the emulator gave it.
    pub name: String,
}

/// One arm's part of a report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArmReport {
    /// The plugin and its options, as the experiment gave them.
    pub name: String,
    /// Of the plugin's content, as `hotshade status` shows it.
    pub hash: String,
    /// Each of its options, defaults included.
    pub options: BTreeMap<String, String>,
    /// Means, in the same order for each arm.
    pub figures: Vec<Figure>,
    /// Its figures less the first arm's, pair by pair. The first arm has none.
    pub differences: Vec<Figure>,
    /// For `memory` and `stall`, means for a frame over equal stretches of time.
    pub timeline: BTreeMap<String, Vec<f64>>,
    /// Memory budgets in bytes, each with the modelled stall for a frame under it, in microseconds.
    pub sweep: Vec<[f64; 2]>,
    /// Totals for the session, such as `reloads` and `peak_bytes`.
    #[serde(flatten)]
    pub totals: BTreeMap<String, u64>,
}

/// A mean with its 95% interval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// A metric's name, or that of a figure which decides nothing.
    pub name: String,
    /// The mean.
    pub value: f64,
    /// Its bounds, unless there were too few samples.
    pub interval: Option<[f64; 2]>,
    /// What the numbers count.
    pub unit: Unit,
    /// Where they come from.
    pub basis: Basis,
}

/// What a figure counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// Bytes held.
    Bytes,
    /// Bytes moved in a frame.
    BytesPerFrame,
    /// Time in a frame.
    MicrosecondsPerFrame,
    /// Events in a frame.
    PerFrame,
    /// Time.
    Microseconds,
    /// Events.
    Count,
}

/// Where a figure comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// Counted from what the title really did.
    Measured,
    /// Rests on a model or on a guessed size.
    Modelled,
}

/// One quantity, as a method observed it in each arm.
pub(super) struct Observed {
    pub name: &'static str,
    pub unit: Unit,
    pub basis: Basis,
    pub arms: Vec<Sample>,
}

impl Observed {
    fn figure(&self, Estimate { mean, margin }: Estimate, floor: f64) -> Figure {
        let interval = margin.map(|margin| [(mean - margin).max(floor), mean + margin]);
        Figure { name: self.name.into(), value: mean, interval, unit: self.unit, basis: self.basis }
    }

    fn difference(&self, arm: usize, from: usize) -> Figure {
        self.figure(self.arms[arm].minus(&self.arms[from], INTERVAL_RISK), f64::NEG_INFINITY)
    }
}

impl ArmReport {
    /// An arm with no figures yet.
    pub(super) fn new<K: Into<String>>(arm: &Arm, hash: String, options: impl Iterator<Item = (K, String)>) -> Self {
        let options = options.map(|(name, value)| (name.into(), value)).collect();
        Self { name: arm.to_string(), hash, options, ..Self::default() }
    }

    pub(super) fn of_policy(arm: &Arm, policy: &PolicyFactory) -> Self {
        Self::new(arm, policy.hash().to_string(), policy.options())
    }
}

impl Report {
    /// Turns a method's observations into figures and a verdict. They cover `frames`, unless `extent` is then changed.
    pub(super) fn new(
        design: &Design,
        frames: u64,
        mut arms: Vec<ArmReport>,
        observed: &[Observed],
        mut notes: Vec<String>,
    ) -> Result<Self, String> {
        let Design { method, metric, .. } = *design;
        for (at, arm) in arms.iter_mut().enumerate() {
            for quantity in observed {
                arm.figures.push(quantity.figure(quantity.arms[at].estimate(), 0.0));
                arm.differences.extend((at > 0).then(|| quantity.difference(at, 0)));
                if let ("memory" | "stall", Sample::Frames(series)) = (quantity.name, &quantity.arms[at]) {
                    arm.timeline.insert(quantity.name.into(), series.outline(POINTS));
                }
            }
        }
        let deciding = (observed.iter().find(|quantity| quantity.name == metric.to_string()))
            .ok_or_else(|| format!("the {method} method does not observe {metric}"))?;
        let (verdict, summary) = conclude(&arms, deciding);
        notes.extend(price(&arms, deciding, observed));
        let (extent, machine, command) = (format!("{frames} frames"), machine::describe(), String::new());
        let (marks, session) = Default::default();
        Ok(Self { verdict, summary, method, metric, extent, frames, arms, marks, session, machine, command, notes })
    }

    /// Takes back the verdict, if there is one.
    pub(super) fn withhold(&mut self, reason: &str) {
        if self.verdict != INCONCLUSIVE {
            self.summary = format!("Inconclusive: {} leads in {}, but {reason}.", self.verdict, self.metric);
            self.verdict = INCONCLUSIVE.into();
        }
    }
}

fn conclude(arms: &[ArmReport], deciding: &Observed) -> (String, String) {
    let (best, rival, ruling) = stats::judge(&deciding.arms);
    let (metric, better, worse) = (deciding.name, &arms[best].name, &arms[rival].name);
    let open = |reason: String| (INCONCLUSIVE.to_owned(), format!("Inconclusive: {reason}."));
    let difference = deciding.difference(rival, best);
    match (ruling, difference.interval) {
        (Ruling::TooFew, _) | (_, None) => open(match deciding.arms[best] {
            Sample::Frames(_) => format!("an interval needs {FEWEST_FRAMES} frames, and there were fewer"),
            Sample::Items(_) => format!("an interval needs {FEWEST_ITEMS} pairs, and there were fewer"),
        }),
        (Ruling::Unclear, Some([low, _])) if low > 0.0 => {
            open(format!("{better} leads {worse} in {metric}, but less surely than a verdict needs; gather more"))
        }
        (Ruling::Unclear, _) => open(format!("no difference in {metric} stands out between {better} and {worse}")),
        (Ruling::Slight, _) => {
            open(format!("{better} and {worse} differ in {metric} by less than {}", percent(SMALLEST_EFFECT)))
        }
        (Ruling::Better, Some([low, high])) => {
            let whole = deciding.arms[rival].estimate().mean;
            let [saving, least, most] = [difference.value, low, high].map(|amount| percent((amount / whole).min(1.0)));
            let (rank, basis) = (if arms.len() > 2 { "best" } else { "better" }, deciding.basis);
            let ground = format!("{saving} below that of {worse} (95% interval {least} to {most}, {basis})");
            (better.clone(), format!("{better} is {rank}: its {metric} figure is {ground}."))
        }
    }
}

/// The figures in which the winner loses to its nearest rival, by the same rule.
fn price(arms: &[ArmReport], deciding: &Observed, observed: &[Observed]) -> Option<String> {
    let (best, rival, ruling) = stats::judge(&deciding.arms);
    let loses = |quantity: &&Observed| {
        stats::judge(&[quantity.arms[best].clone(), quantity.arms[rival].clone()]) == (1, 0, Ruling::Better)
    };
    let lost: Vec<_> = observed.iter().filter(loses).map(|quantity| quantity.name).collect();
    let (better, worse) = (&arms[best].name, &arms[rival].name);
    (ruling == Ruling::Better && !lost.is_empty())
        .then(|| format!("The price: {better} does worse than {worse} in {}.", lost.join("; ")))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::experiment::stats::Series;

    /// A report on arms whose memory is steady at these levels.
    pub fn report(names: [&str; 2], levels: [f64; 2], frames: u64) -> Report {
        let design = toml::from_str("arms = ['a', 'b']\nmethod = 'shadow'\nmetric = 'memory'\nseconds = 1").unwrap();
        let steady = |level| {
            let mut series = Series::default();
            (0..frames).for_each(|_| series.push(level));
            Sample::Frames(series)
        };
        let memory =
            Observed { name: "memory", unit: Unit::Bytes, basis: Basis::Measured, arms: levels.map(steady).into() };
        let totals = BTreeMap::from([("peak_bytes".to_owned(), 3 << 20)]);
        let arm = |name: &str| ArmReport {
            name: name.into(),
            hash: "1f".into(),
            totals: totals.clone(),
            ..ArmReport::default()
        };
        let report = Report::new(&design, frames, names.map(arm).into(), &[memory], vec!["A note.".into()]).unwrap();
        Report { machine: "a box".into(), ..report }
    }

    #[test]
    fn a_verdict_needs_a_difference_that_is_both_sure_and_large_enough() {
        let verdict = |levels, frames| report(["a", "b"], levels, frames).verdict;
        assert_eq!(verdict([100.0, 75.0], 100), "b");
        assert_eq!(verdict([0.0, 75.0], 100), "a");
        for (levels, frames) in [([100.0, 100.0], 100), ([0.0, 0.0], 100), ([100.0, 99.0], 100), ([100.0, 1.0], 5)] {
            assert_eq!(verdict(levels, frames), INCONCLUSIVE, "{levels:?}");
        }
    }

    #[test]
    fn a_report_survives_the_status_file() {
        let report = report(["a", "b"], [100.0, 75.0], 100);
        assert!(report.summary.starts_with("b is better: its memory figure is 25% below that of a"));
        assert_eq!(serde_json::from_value::<Report>(serde_json::to_value(&report).unwrap()).unwrap(), report);
    }
}
