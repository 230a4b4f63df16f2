//! An experiment's result, the same for every method, and the rule that gives the verdict.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::design::{Design, Method, Metric};
use super::render::percent;
use super::stats::{Estimate, FEWEST_FRAMES, Series};

/// The verdict when neither arm is shown to be better.
pub const INCONCLUSIVE: &str = "inconclusive";
/// A smaller difference than this share of the larger figure decides nothing, however sure it is.
const SMALLEST_EFFECT: f64 = 0.02;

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
    /// The frames that the figures cover.
    pub frames: u64,
    /// Each arm's figures.
    pub arms: Vec<ArmReport>,
    /// The second arm's figures less the first's, frame by frame.
    pub differences: Vec<Figure>,
    /// What a reader must know to weigh the figures.
    pub notes: Vec<String>,
}

/// One arm's part of a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArmReport {
    /// The plugin and its options, as the experiment gave them.
    pub name: String,
    /// Of the plugin's content, as `hotshade status` shows it.
    pub hash: String,
    /// Each of its options, defaults included.
    pub options: BTreeMap<String, String>,
    /// Means for a frame, in the same order for each arm.
    pub figures: Vec<Figure>,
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
    /// Its bounds, unless there were too few frames.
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

/// One quantity, as a method observed it in both arms over the same frames.
pub(super) struct Observed {
    pub name: &'static str,
    pub unit: Unit,
    pub basis: Basis,
    pub arms: [Series; 2],
}

impl Observed {
    fn figure(&self, Estimate { mean, margin }: Estimate, floor: f64) -> Figure {
        let interval = margin.map(|margin| [(mean - margin).max(floor), mean + margin]);
        Figure { name: self.name.into(), value: mean, interval, unit: self.unit, basis: self.basis }
    }
}

impl Report {
    /// Turns a method's observations into figures and a verdict. `arms` come with no figures yet.
    pub(super) fn new(
        design: &Design,
        frames: u64,
        mut arms: [ArmReport; 2],
        observed: &[Observed],
        notes: Vec<String>,
    ) -> Result<Self, String> {
        let Design { method, metric, .. } = *design;
        for (at, arm) in arms.iter_mut().enumerate() {
            arm.figures = observed.iter().map(|quantity| quantity.figure(quantity.arms[at].estimate(), 0.0)).collect();
        }
        let differences: Vec<_> = (observed.iter())
            .map(|quantity| quantity.figure(quantity.arms[1].minus(&quantity.arms[0]).generalise(), f64::NEG_INFINITY))
            .collect();
        let deciding = (observed.iter().position(|quantity| quantity.name == metric.to_string()))
            .ok_or_else(|| format!("the {method} method does not observe {metric}"))?;
        let (verdict, summary) = judge(&arms, deciding, &differences[deciding]);
        Ok(Self { verdict, summary, method, metric, frames, arms: arms.into(), differences, notes })
    }
}

fn judge([first, second]: &[ArmReport; 2], deciding: usize, difference: &Figure) -> (String, String) {
    let metric = &difference.name;
    let open = |reason: String| (INCONCLUSIVE.to_owned(), format!("Inconclusive: {reason}."));
    let Some([low, high]) = difference.interval else {
        return open(format!("an interval needs {FEWEST_FRAMES} frames, and the title played fewer"));
    };
    if low <= 0.0 && 0.0 <= high {
        return open(format!("no difference in {metric} stands out between {} and {}", first.name, second.name));
    }
    let (better, worse) = if difference.value < 0.0 { (second, first) } else { (first, second) };
    let share = |amount: f64| (amount.abs() / worse.figures[deciding].value).min(1.0);
    let [saving, one_end, other_end] = [difference.value, low, high].map(share);
    if saving < SMALLEST_EFFECT {
        return open(format!("the difference in {metric} is under {}", percent(SMALLEST_EFFECT)));
    }
    let [saving, least, most] = [saving, one_end.min(other_end), one_end.max(other_end)].map(percent);
    let summary = format!(
        "{} is better: its {metric} figure is {saving} below that of {} (95% interval {least} to {most}, {}).",
        better.name, worse.name, difference.basis
    );
    (better.name.clone(), summary)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// A report on arms whose memory is steady at these levels.
    pub fn report(names: [&str; 2], levels: [f64; 2], frames: u64) -> Report {
        let design = toml::from_str("arms = ['a', 'b']\nmethod = 'shadow'\nmetric = 'memory'\nseconds = 1").unwrap();
        let steady = |level| {
            let mut series = Series::default();
            (0..frames).for_each(|_| series.push(level));
            series
        };
        let memory = Observed { name: "memory", unit: Unit::Bytes, basis: Basis::Measured, arms: levels.map(steady) };
        let totals = BTreeMap::from([("peak_bytes".to_owned(), 3 << 20)]);
        let arm = |name: &str| ArmReport {
            name: name.into(),
            hash: "1f".into(),
            options: BTreeMap::new(),
            figures: vec![],
            totals: totals.clone(),
        };
        Report::new(&design, frames, names.map(arm), &[memory], vec!["A note.".into()]).unwrap()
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
