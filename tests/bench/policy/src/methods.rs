//! Each method's statistics on made-up observations, whose truth is known: equal arms, and arms 10% apart.
//!
//! The samples have the shape that each method gives, and go through the rule that gives real verdicts. The noise is
//! not shared between arms, although much of a real title's is, and would cancel.

use bench_rows::{Row, wanted};
use fastrand::Rng;
use hotshade::experiment::stats::{Ruling, Sample, Series, judge};

const TRIALS: u64 = 1000;
/// Twenty seconds of play.
const FRAMES: usize = 1200;
const SHADERS: usize = 439;

/// Takes each arm's true level.
type Method = fn(&mut Rng, [f64; 2]) -> [Sample; 2];

const METHODS: [(&str, Method); 5] = [
    ("shadow", |dice, levels| by_frames(dice, levels, FRAMES)),
    ("split", by_turns),
    ("paired", by_shaders),
    ("replay", |dice, levels| by_frames(dice, levels, 3 * FRAMES)),
    ("restart", by_runs),
];

pub fn run() {
    for (method, observe) in METHODS {
        let percent = |levels: [f64; 2], counts: fn(usize) -> bool| {
            let rulings = (0..TRIALS).map(|seed| judge(&observe(&mut Rng::with_seed(seed), levels)));
            let verdicts = rulings.filter(|&(best, _, ruling)| ruling == Ruling::Better && counts(best));
            100.0 * verdicts.count() as f64 / TRIALS as f64
        };
        let name = &format!("statistics/{method}/false-verdicts");
        if wanted(name) {
            let (ours, goal) = (percent([1.0, 1.0], |_| true), "A against A gives at most 5% false verdicts");
            Row { name, ours: Some(ours), baseline: Some(5.0), unit: "%", goal, met: Some(ours <= 5.0) }.print();
        }
        let name = &format!("statistics/{method}/found");
        if wanted(name) {
            let (ours, goal) = (percent([1.0, 1.1], |best| best == 0), "a planted 10% difference is found in 90%");
            Row { name, ours: Some(ours), baseline: Some(90.0), unit: "%", goal, met: Some(ours >= 90.0) }.print();
        }
    }
}

/// A factor that drifts by about 5% over dozens of steps, and triples in one step out of a hundred.
#[derive(Default)]
struct Noise(f64);

impl Noise {
    fn next(&mut self, dice: &mut Rng) -> f64 {
        self.0 = 0.97 * self.0 + 0.04 * (dice.f64() - 0.5);
        1.0 + self.0 + if dice.u8(..100) == 0 { 2.0 } else { 0.0 }
    }
}

/// Log-normal weights that add up to one. The largest tenth has about two fifths of the whole.
fn weights(dice: &mut Rng, count: usize) -> Vec<f64> {
    let normal = |dice: &mut Rng| (0..12).map(|_| dice.f64()).sum::<f64>() - 6.0;
    let weights: Vec<f64> = (0..count).map(|_| normal(dice).exp()).collect();
    let sum: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / sum).collect()
}

/// One arm over some shaders, each of which fares up to a tenth better or worse under it by chance.
fn play(dice: &mut Rng, level: f64, shaders: impl Iterator<Item = (u64, f64)>, frames: usize) -> Series {
    let (mut series, mut noise, mut sum) = (Series::default(), Noise::default(), 0.0);
    for (shader, weight) in shaders {
        let share = level * weight * (0.9 + 0.2 * dice.f64());
        series.attribute(shader, share * frames as f64);
        sum += share;
    }
    (0..frames).for_each(|_| series.push(sum * noise.next(dice)));
    series
}

fn by_frames(dice: &mut Rng, levels: [f64; 2], frames: usize) -> [Sample; 2] {
    let weights = weights(dice, SHADERS);
    levels.map(|level| Sample::Frames(play(dice, level, (0..).zip(weights.iter().copied()), frames)))
}

/// Two turns, each less its first eighth, on the halves that a new salt gives.
fn by_turns(dice: &mut Rng, levels: [f64; 2]) -> [Sample; 2] {
    let shaders: Vec<_> = (0..).zip(weights(dice, SHADERS)).map(|shader| (dice.bool(), shader)).collect();
    let half = |which: bool| shaders.iter().filter(move |(half, _)| *half == which).map(|(_, shader)| *shader);
    levels.map(|level| {
        let [first, second] = [false, true].map(|which| play(dice, level, half(which), FRAMES * 7 / 16));
        Sample::Frames(first.plus(&second, 1.0))
    })
}

/// As many shaders as the demo has programs, each compiled three times by each arm, in random order.
fn by_shaders(dice: &mut Rng, levels: [f64; 2]) -> [Sample; 2] {
    let (weights, mut noise) = (weights(dice, 119), Noise::default());
    let mut times = [0, 1].map(|_| vec![f64::INFINITY; weights.len()]);
    for shader in (0..weights.len()).cycle().take(3 * weights.len()) {
        for arm in if dice.bool() { [0, 1] } else { [1, 0] } {
            times[arm][shader] = times[arm][shader].min(levels[arm] * weights[shader] * noise.next(dice));
        }
    }
    times.map(Sample::Items)
}

/// Six runs of ten seconds for each arm, in alternating order, on a machine that slows by 0.5% with each run.
fn by_runs(dice: &mut Rng, levels: [f64; 2]) -> [Sample; 2] {
    let (mut runs, mut noise) = ([Vec::new(), Vec::new()], Noise::default());
    for (number, arm) in [0, 1, 1, 0].into_iter().cycle().take(12).enumerate() {
        let mean = (0..600).map(|_| noise.next(dice)).sum::<f64>() / 600.0;
        runs[arm].push(levels[arm] * mean * (1.0 + 0.005 * number as f64));
    }
    runs.map(Sample::Items)
}
