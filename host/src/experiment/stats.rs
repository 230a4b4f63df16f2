//! Intervals, and the rule that gives a verdict.
//!
//! Two things make the textbook interval far too narrow here. Neighbouring frames are alike, so time is cut into a few
//! long batches, and those are the samples. And a few large shaders can make up most of a figure, so that it says more
//! about them than about the policy: the spread between shaders is a second source of error, added to the first.

use std::f64::consts::FRAC_PI_2;

use rustc_hash::FxHashMap;

/// With fewer frames than this, there is no interval.
pub const FEWEST_FRAMES: u64 = 30;
/// The same for shaders or runs.
pub const FEWEST_ITEMS: usize = 3;
/// The chance that a printed interval misses the truth.
pub const INTERVAL_RISK: f64 = 0.05;
/// The chance of a verdict between equal arms. It is below the intervals' own, since changes are merged on it.
const VERDICT_RISK: f64 = 0.02;
/// A smaller difference than this share of the larger figure decides nothing, however sure it is.
pub const SMALLEST_EFFECT: f64 = 0.02;
const BATCHES: usize = 10;
const MOST_BLOCKS: usize = 512;

/// A quantity's value in each frame, in bounded memory, and optionally the share of each shader in it.
#[derive(Clone, Debug, Default)]
pub struct Series {
    /// Sums over `1 << merges` frames each; the last may be partial.
    blocks: Vec<f64>,
    merges: u32,
    frames: u64,
    /// Each shader's part in the sum of all frames.
    shares: FxHashMap<u64, f64>,
}

/// A mean, and how far it may be off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// Half the interval's width.
    pub margin: Option<f64>,
}

/// What a method saw of one quantity in one arm. All arms have the same frames, or the same items in the same order.
#[derive(Clone, Debug)]
pub enum Sample {
    /// A value for each frame.
    Frames(Series),
    /// A value for each shader, or for each round of runs.
    Items(Vec<f64>),
}

impl Sample {
    /// The arm's own figure.
    pub fn estimate(&self) -> Estimate {
        match self {
            Self::Frames(series) => series.estimate(INTERVAL_RISK),
            Self::Items(items) => of_items(items, INTERVAL_RISK),
        }
    }

    /// This arm less another, pair by pair. Whatever the title or the machine does to both cancels.
    pub fn minus(&self, other: &Self, risk: f64) -> Estimate {
        match (self, other) {
            (Self::Frames(own), Self::Frames(other)) => own.minus(other, risk),
            (Self::Items(own), Self::Items(other)) => {
                of_items(&own.iter().zip(other).map(|(own, other)| own - other).collect::<Vec<_>>(), risk)
            }
            _ => Estimate { mean: self.estimate().mean - other.estimate().mean, margin: None },
        }
    }
}

/// What the samples of the deciding metric say of the best arm against one rival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    /// There is too little to go on.
    TooFew,
    /// The difference may be chance.
    Unclear,
    /// The difference is too small to matter.
    Slight,
    /// The best arm wins.
    Better,
}

/// The arm with the least mean, the rival that it does least well against, and the ruling between the two.
pub fn judge(arms: &[Sample]) -> (usize, usize, Ruling) {
    let means: Vec<f64> = arms.iter().map(|arm| arm.estimate().mean).collect();
    let mut order: Vec<usize> = (0..arms.len()).collect();
    order.sort_by(|&one, &other| means[one].total_cmp(&means[other]));
    let Some((&best, rivals)) = order.split_first() else { return (0, 0, Ruling::TooFew) };
    // The best of many is ahead by luck more often than the best of two.
    let risk = VERDICT_RISK / rivals.len() as f64;
    let rule = |rival: usize| match arms[rival].minus(&arms[best], risk) {
        Estimate { margin: None, .. } => Ruling::TooFew,
        Estimate { mean, margin: Some(margin) } if mean <= margin => Ruling::Unclear,
        Estimate { mean, .. } if mean < SMALLEST_EFFECT * means[rival] => Ruling::Slight,
        _ => Ruling::Better,
    };
    let rulings = rivals.iter().map(|&rival| (best, rival, rule(rival)));
    rulings.min_by_key(|&(_, _, ruling)| ruling).unwrap_or((best, best, Ruling::TooFew))
}

fn of_items(items: &[f64], risk: f64) -> Estimate {
    let count = items.len().max(1) as f64;
    let margin = (items.len() >= FEWEST_ITEMS).then(|| margin_of_sum(items, risk) / count);
    Estimate { mean: items.iter().sum::<f64>() / count, margin }
}

/// How much the sum would vary between sets of as many items, drawn from the same kinds as these.
fn margin_of_sum(items: &[f64], risk: f64) -> f64 {
    let count = items.len() as f64;
    let mean = items.iter().sum::<f64>() / count;
    let moment = |power| items.iter().map(|item| (item - mean).powi(power)).sum::<f64>();
    let squares = moment(2);
    if squares == 0.0 {
        return 0.0;
    }
    // Satterthwaite's count, which falls to two where one item dominates.
    let freedom = 2.0 / (moment(4) / (squares * squares) - 1.0 / count).abs();
    student(freedom.min(count - 1.0), risk) * (squares * count / (count - 1.0)).sqrt()
}

impl Series {
    /// Adds the next frame's value.
    pub fn push(&mut self, value: f64) {
        if (self.frames >> self.merges) as usize == MOST_BLOCKS {
            self.blocks = self.blocks.chunks(2).map(|pair| pair.iter().sum()).collect();
            self.merges += 1;
        }
        let block = (self.frames >> self.merges) as usize;
        self.blocks.resize(block + 1, 0.0);
        self.blocks[block] += value;
        self.frames += 1;
    }

    /// Says that `amount` of the sum over all frames is due to one shader.
    pub fn attribute(&mut self, shader: u64, amount: f64) {
        *self.shares.entry(shader).or_default() += amount;
    }

    /// Each arm's sum over the turns of a split, in each of which the arms had other shaders.
    ///
    /// A turn in which the title was busier would count against whichever arm had the larger share just then. So each
    /// is first scaled to the mean turn.
    pub fn sum_turns(turns: &[Vec<Self>]) -> Vec<Self> {
        let level = |arms: &Vec<Self>| arms.iter().flat_map(|arm| &arm.blocks).sum::<f64>();
        let levels: Vec<f64> = turns.iter().map(level).collect();
        let mean = levels.iter().sum::<f64>() / levels.iter().filter(|&&level| level > 0.0).count() as f64;
        let nothing = |arm: &Self| Self { blocks: vec![0.0; arm.blocks.len()], shares: Default::default(), ..*arm };
        let mut sums: Vec<Self> = turns.first().into_iter().flatten().map(nothing).collect();
        for (arms, level) in turns.iter().zip(levels).filter(|(_, level)| *level > 0.0) {
            sums.iter_mut().zip(arms).for_each(|(sum, arm)| *sum = sum.plus(arm, mean / level));
        }
        sums
    }

    /// Adds `factor` times a series of as many frames, frame by frame and shader by shader.
    fn plus(&self, other: &Self, factor: f64) -> Self {
        debug_assert_eq!(self.frames, other.frames);
        let mut sum = self.clone();
        sum.blocks.iter_mut().zip(&other.blocks).for_each(|(block, other)| *block += factor * other);
        other.shares.iter().for_each(|(&shader, amount)| sum.attribute(shader, factor * amount));
        sum
    }

    /// Means for a frame over at most `points` stretches of equal length.
    pub fn outline(&self, points: usize) -> Vec<f64> {
        let points = points.min(self.blocks.len());
        (0..points).map(|part| self.mean_of(part, points)).collect()
    }

    fn mean_of(&self, part: usize, parts: usize) -> f64 {
        let [start, end] = [part, part + 1].map(|edge| edge * self.blocks.len() / parts);
        let frames = ((end as u64) << self.merges).min(self.frames) - ((start as u64) << self.merges);
        self.blocks[start..end].iter().sum::<f64>() / frames as f64
    }

    /// The mean for a frame, with the margin for this title.
    fn estimate(&self, risk: f64) -> Estimate {
        let mean = self.blocks.iter().sum::<f64>() / self.frames.max(1) as f64;
        Estimate { mean, margin: (self.frames >= FEWEST_FRAMES).then(|| self.margin_in_time(mean, risk)) }
    }

    /// The difference, with the margin for titles like this one, which is what a verdict on a policy is about.
    fn minus(&self, other: &Self, risk: f64) -> Estimate {
        let difference = self.plus(other, -1.0);
        let Estimate { mean, margin } = difference.estimate(risk);
        let shares: Vec<f64> = difference.shares.values().copied().collect();
        let between_shaders = margin_of_sum(&shares, risk) / self.frames as f64;
        Estimate { mean, margin: margin.map(|margin| margin.hypot(between_shaders)) }
    }

    fn margin_in_time(&self, mean: f64, risk: f64) -> f64 {
        let deviations: [f64; BATCHES] = std::array::from_fn(|batch| self.mean_of(batch, BATCHES) - mean);
        let squares: f64 = deviations.iter().map(|deviation| deviation * deviation).sum();
        if squares == 0.0 {
            return 0.0;
        }
        // Drift outlasts even a batch. Where neighbouring batches agree, they count as fewer.
        let alike = (deviations.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / squares).clamp(0.0, 0.5);
        let freedom = (BATCHES - 1) as f64;
        student(freedom, risk) * (squares / freedom / BATCHES as f64 * (1.0 + alike) / (1.0 - alike)).sqrt()
    }
}

/// Student's t for a two-sided interval. The degrees of freedom are rounded towards the wider one.
fn student(freedom: f64, risk: f64) -> f64 {
    let freedom = (freedom as u32).clamp(1, 120);
    // The chance of lying within t = √freedom · tan(angle) is a finite series in the angle's cosine.
    let within = |angle: f64| {
        let (sine, cosine) = angle.sin_cos();
        let (mut term, mut sum) = (cosine.powi(freedom as i32 % 2), 0.0);
        for power in (freedom % 2..freedom - 1).step_by(2).map(f64::from) {
            sum += term;
            term *= cosine * cosine * (power + 1.0) / (power + 2.0);
        }
        if freedom.is_multiple_of(2) { sine * sum } else { (angle + sine * sum) / FRAC_PI_2 }
    };
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        *if within(middle) < 1.0 - risk { &mut low } else { &mut high } = middle;
    }
    f64::from(freedom).sqrt() * high.tan()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(values: impl IntoIterator<Item = f64>) -> Series {
        let mut series = Series::default();
        values.into_iter().for_each(|value| series.push(value));
        series
    }

    fn differ(one: &Series, other: &Series) -> bool {
        let Estimate { mean, margin } = one.minus(other, INTERVAL_RISK);
        margin.is_some_and(|margin| mean.abs() > margin)
    }

    /// Noise around 1 that drifts for dozens of frames, with rare bursts.
    fn noisy(dice: &mut fastrand::Rng, scale: f64) -> Series {
        let mut drift = 0.0;
        series((0..1200).map(|_| {
            drift = 0.97 * drift + 0.04 * (dice.f64() - 0.5);
            scale * (1.0 + drift + if dice.u8(..100) == 0 { 2.0 } else { 0.0 })
        }))
    }

    #[test]
    fn the_interval_of_independent_batches_is_the_textbook_one() {
        // Batch means of 1 and 3 in turn: s = 1.0541, and t = 2.262 at nine degrees of freedom.
        let estimate = series((0..40).map(|frame| [1.0, 3.0][frame / 4 % 2])).estimate(INTERVAL_RISK);
        assert_eq!(estimate.mean, 2.0);
        assert!((estimate.margin.unwrap() - 0.754).abs() < 1e-3, "{estimate:?}");
        assert_eq!(series([1.0; 29]).estimate(INTERVAL_RISK), Estimate { mean: 1.0, margin: None });
    }

    #[test]
    fn a_long_series_keeps_its_mean_in_bounded_memory() {
        let long = series((0..100_001).map(f64::from));
        assert_eq!(long.estimate(INTERVAL_RISK).mean, 50_000.0);
        assert!(long.blocks.len() <= MOST_BLOCKS);
    }

    #[test]
    fn drift_gives_few_false_verdicts_and_hides_few_real_differences() {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut found = |scale| (0..1000).filter(|_| differ(&noisy(&mut dice, scale), &noisy(&mut dice, 1.0))).count();
        let (false_verdicts, real) = (found(1.0), found(1.1));
        assert!(false_verdicts <= 50 && real >= 900, "{false_verdicts} false, {real} real");
    }

    #[test]
    fn a_saving_on_a_few_large_shaders_proves_less_than_the_same_on_many() {
        let saving_on = |shaders: u64| {
            let mut saving = series([1000.0; 100]);
            (0..500).for_each(|at| saving.attribute(at, if at < shaders { 100_000.0 / shaders as f64 } else { 0.0 }));
            differ(&saving, &series([0.0; 100]))
        };
        assert!(!saving_on(1) && !saving_on(3));
        assert!(saving_on(20));
    }

    #[test]
    fn one_burst_decides_nothing() {
        let burst = |height: f64| series((0..100).map(|frame| if frame == 50 { height } else { 0.0 }));
        assert!(!differ(&burst(900.0), &burst(100.0)) && !differ(&burst(900.0), &burst(0.0)));
    }

    #[test]
    fn a_busy_turn_counts_against_no_arm() {
        let sums = |turns: [[f64; 2]; 2]| {
            let sums = Series::sum_turns(&turns.map(|arms| arms.map(|level| series([level; 40])).into()));
            sums.iter().map(|sum| sum.estimate(INTERVAL_RISK).mean).collect::<Vec<_>>()
        };
        assert_eq!(sums([[3.0, 1.0], [3.0, 9.0]]), [8.0, 8.0]);
        assert_eq!(sums([[3.0, 0.0], [1.0, 0.0]]), [4.0, 0.0]);
        assert_eq!(sums([[3.0, 1.0], [0.0, 0.0]]), [3.0, 1.0]);
    }

    #[test]
    fn t_is_that_of_the_printed_tables() {
        for (freedom, risk, t) in [(1.0, 0.05, 12.706), (2.0, 0.01, 9.925), (5.0, 0.01, 4.032), (30.0, 0.05, 2.042)] {
            assert!((student(freedom, risk) - t).abs() < 1e-3, "{freedom} {risk}: {}", student(freedom, risk));
        }
    }

    #[test]
    fn a_winner_must_beat_every_other_arm() {
        let arm = |level: f64, wobble: f64| Sample::Items([0.0, wobble, -wobble, 0.0].map(|off| level + off).into());
        assert_eq!(judge(&[arm(20.0, 0.1), arm(10.0, 0.0), arm(15.0, 0.2)]), (1, 2, Ruling::Better));
        assert_eq!(judge(&[arm(20.0, 9.0), arm(10.0, 0.0), arm(15.0, 0.2)]), (1, 0, Ruling::Unclear));
        assert_eq!(judge(&[arm(10.1, 0.0), arm(10.0, 0.0)]).2, Ruling::Slight);
        assert_eq!(judge(&[Sample::Items(vec![1.0]), Sample::Items(vec![9.0])]).2, Ruling::TooFew);
    }
}
