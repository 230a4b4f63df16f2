//! 95% intervals for figures that are gathered frame by frame.
//!
//! Two things make the textbook interval far too narrow here. Neighbouring frames are alike, so time is cut into a few
//! long batches, and those are the samples. And a few large shaders can make up most of a figure, so that it says more
//! about them than about the policy: the spread between shaders is a second source of error, added to the first.

use rustc_hash::FxHashMap;

/// With fewer frames than this, there is no interval.
pub const FEWEST_FRAMES: u64 = 30;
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
    pub mean: f64,
    /// Half the interval's width.
    pub margin: Option<f64>,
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

    /// The difference from a series of the same frames. Whatever the title does to both arms cancels.
    pub fn minus(&self, other: &Self) -> Self {
        debug_assert_eq!(self.frames, other.frames);
        let mut difference = self.clone();
        difference.blocks.iter_mut().zip(&other.blocks).for_each(|(block, other)| *block -= other);
        other.shares.iter().for_each(|(&shader, amount)| difference.attribute(shader, -amount));
        difference
    }

    /// The mean for a frame, with the margin for this title.
    pub fn estimate(&self) -> Estimate {
        let mean = self.blocks.iter().sum::<f64>() / self.frames.max(1) as f64;
        Estimate { mean, margin: (self.frames >= FEWEST_FRAMES).then(|| self.margin_in_time(mean)) }
    }

    /// The same with the margin for titles like it, which is what a verdict on a policy is about.
    pub fn generalise(&self) -> Estimate {
        let Estimate { mean, margin } = self.estimate();
        Estimate { mean, margin: margin.map(|margin| margin.hypot(self.margin_of_shaders())) }
    }

    fn margin_in_time(&self, mean: f64) -> f64 {
        let deviation = |batch: usize| {
            let [start, end] = [batch, batch + 1].map(|edge| edge * self.blocks.len() / BATCHES);
            let frames = ((end as u64) << self.merges).min(self.frames) - ((start as u64) << self.merges);
            self.blocks[start..end].iter().sum::<f64>() / frames as f64 - mean
        };
        let deviations: [f64; BATCHES] = std::array::from_fn(deviation);
        let squares: f64 = deviations.iter().map(|deviation| deviation * deviation).sum();
        if squares == 0.0 {
            return 0.0;
        }
        // Drift outlasts even a batch. Where neighbouring batches agree, they count as fewer.
        let alike = (deviations.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / squares).clamp(0.0, 0.5);
        let freedom = (BATCHES - 1) as f64;
        student(freedom) * (squares / freedom / BATCHES as f64 * (1.0 + alike) / (1.0 - alike)).sqrt()
    }

    /// How much the mean would vary between titles whose shaders are drawn from the same kinds as this one's.
    fn margin_of_shaders(&self) -> f64 {
        let mean = self.shares.values().sum::<f64>() / self.shares.len() as f64;
        let moment = |power| self.shares.values().map(|share| (share - mean).powi(power)).sum::<f64>();
        let squares = moment(2);
        if squares == 0.0 {
            return 0.0;
        }
        // Satterthwaite's count: about the number of shaders that matter.
        student(squares * squares / moment(4)) * squares.sqrt() / self.frames as f64
    }
}

/// Student's t for a two-sided 95% interval, rounded towards the wider one.
fn student(freedom: f64) -> f64 {
    const ROWS: [(f64, f64); 9] = [
        (120.0, 1.980),
        (30.0, 2.042),
        (15.0, 2.131),
        (9.0, 2.262),
        (7.0, 2.365),
        (5.0, 2.571),
        (4.0, 2.776),
        (3.0, 3.182),
        (2.0, 4.303),
    ];
    ROWS.iter().find(|(least, _)| freedom >= *least).map_or(12.706, |(_, t)| *t)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(values: impl IntoIterator<Item = f64>) -> Series {
        let mut series = Series::default();
        values.into_iter().for_each(|value| series.push(value));
        series
    }

    fn excludes_zero(series: &Series) -> bool {
        let Estimate { mean, margin } = series.generalise();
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
        let estimate = series((0..40).map(|frame| [1.0, 3.0][frame / 4 % 2])).estimate();
        assert_eq!(estimate.mean, 2.0);
        assert!((estimate.margin.unwrap() - 0.754).abs() < 1e-3, "{estimate:?}");
        assert_eq!(series([1.0; 29]).estimate(), Estimate { mean: 1.0, margin: None });
    }

    #[test]
    fn a_long_series_keeps_its_mean_in_bounded_memory() {
        let long = series((0..100_001).map(f64::from));
        assert_eq!(long.estimate().mean, 50_000.0);
        assert!(long.blocks.len() <= MOST_BLOCKS);
    }

    #[test]
    fn drift_gives_few_false_verdicts_and_hides_few_real_differences() {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut found =
            |scale| (0..1000).filter(|_| excludes_zero(&noisy(&mut dice, scale).minus(&noisy(&mut dice, 1.0)))).count();
        let (false_verdicts, real) = (found(1.0), found(1.1));
        assert!(false_verdicts <= 50 && real >= 900, "{false_verdicts} false, {real} real");
    }

    #[test]
    fn a_saving_on_a_few_large_shaders_proves_less_than_the_same_on_many() {
        let saving_on = |shaders: u64| {
            let mut saving = series([1000.0; 100]);
            (0..500).for_each(|at| saving.attribute(at, if at < shaders { 100_000.0 / shaders as f64 } else { 0.0 }));
            saving
        };
        assert!(!excludes_zero(&saving_on(1)) && !excludes_zero(&saving_on(3)));
        assert!(excludes_zero(&saving_on(20)));
    }
}
