//! Each method's statistics on made-up observations, whose truth is known: equal arms, and arms 10% apart.
//!
//! The samples have the shape that each method gives, and go through the rule that gives real verdicts. Noise comes
//! from the title, which is the same for both arms; from the machine, which they share while they run side by side;
//! and from each arm itself. Each of the three drifts, and has bursts.

use bench_rows::{Row, wanted};
use fastrand::Rng;
use hotshade::internal::experiment::stats::{Ruling, Sample, Series, judge};

const TRIALS: u64 = 1000;
/// In frames.
const MINUTE: usize = 3600;
const SHADERS: usize = 439;

/// Takes each arm's true level, and how much to observe.
type Method = fn(&mut Rng, [f64; 2], usize) -> [Sample; 2];

/// With how much a trial observes: frames, rounds of compiles, or runs of each arm.
const METHODS: [(&str, Method, usize); 5] = [
    ("shadow", by_frames, MINUTE),
    ("split", by_turns, 2 * MINUTE),
    ("paired", by_shaders, 6),
    ("replay", by_frames, 3 * MINUTE),
    ("restart", by_runs, 6),
];

pub fn run() {
    for (method, observe, extent) in METHODS {
        let percent = |levels: [f64; 2], extent, counts: fn(usize) -> bool| {
            let rulings = (0..TRIALS).map(|seed| judge(&observe(&mut Rng::with_seed(seed), levels, extent)));
            let verdicts = rulings.filter(|&(best, _, ruling)| ruling == Ruling::Better && counts(best));
            100.0 * verdicts.count() as f64 / TRIALS as f64
        };
        let name = &format!("statistics/{method}/false-verdicts");
        if wanted(name) {
            let (ours, goal) = (percent([1.0, 1.0], extent, |_| true), "A against A gives at most 5% false verdicts");
            Row { name, ours: Some(ours), baseline: Some(5.0), unit: "%", goal, met: Some(ours <= 5.0) }.print();
        }
        let name = &format!("statistics/{method}/found");
        if wanted(name) {
            let [ours, sooner] = [extent, extent / 3].map(|extent| percent([1.0, 1.1], extent, |best| best == 0));
            eprintln!("{method}: a third of the trial finds it in {sooner}%");
            let goal = "a planted 10% difference is found in 90%";
            Row { name, ours: Some(ours), baseline: Some(90.0), unit: "%", goal, met: Some(ours >= 90.0) }.print();
        }
    }
}

/// A factor near one that drifts, and has bursts.
#[derive(Clone, Copy)]
struct Noise {
    /// The standard deviation of its logarithm, and the frames over which that forgets where it was.
    drift: (f64, f64),
    /// The mean frames between bursts, and the most that one lasts. A burst doubles to quadruples the factor.
    bursts: (usize, usize),
}

const TITLE: Noise = Noise { drift: (0.3, 600.0), bursts: (300, 60) };
const MACHINE: Noise = Noise { drift: (0.05, 10_000.0), bursts: (1000, 10) };
const ARM: Noise = Noise { drift: (0.05, 50.0), bursts: (300, 5) };

impl Noise {
    fn over(self, frames: usize, dice: &mut Rng) -> Vec<f64> {
        let Noise { drift: (deviation, memory), bursts: (every, longest) } = self;
        let (kept, mut level, mut burst) = (1.0 - 1.0 / memory, deviation * normal(dice), (0, 1.0));
        let mut next = |frame| {
            level = kept * level + deviation * (12.0 * (1.0 - kept * kept)).sqrt() * (dice.f64() - 0.5);
            if dice.usize(..every) == 0 {
                burst = (frame + dice.usize(1..=longest), 2.0 + 2.0 * dice.f64());
            }
            level.exp() * if frame < burst.0 { burst.1 } else { 1.0 }
        };
        (0..frames).map(&mut next).collect()
    }

    fn on(self, other: &[f64], dice: &mut Rng) -> Vec<f64> {
        self.over(other.len(), dice).into_iter().zip(other).map(|(own, other)| own * other).collect()
    }
}

fn normal(dice: &mut Rng) -> f64 {
    (0..12).map(|_| dice.f64()).sum::<f64>() - 6.0
}

/// Log-normal weights that add up to one. The largest tenth has about two fifths of the whole.
fn weights(dice: &mut Rng, count: usize) -> Vec<f64> {
    let weights: Vec<f64> = (0..count).map(|_| normal(dice).exp()).collect();
    let sum: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / sum).collect()
}

/// One arm over some shaders, each of which fares up to a tenth better or worse under it by chance.
fn play(dice: &mut Rng, level: f64, shaders: impl Iterator<Item = (u64, f64)>, shared: &[f64]) -> Series {
    let (mut series, mut sum, noise) = (Series::default(), 0.0, ARM.on(shared, dice));
    let total: f64 = noise.iter().sum();
    for (shader, weight) in shaders {
        let share = level * weight * (0.9 + 0.2 * dice.f64());
        series.attribute(shader, share * total);
        sum += share;
    }
    noise.iter().for_each(|factor| series.push(sum * factor));
    series
}

fn by_frames(dice: &mut Rng, levels: [f64; 2], frames: usize) -> [Sample; 2] {
    let (weights, shared) = (weights(dice, SHADERS), MACHINE.on(&TITLE.over(frames, dice), dice));
    levels.map(|level| Sample::Frames(play(dice, level, (0..).zip(weights.iter().copied()), &shared)))
}

/// Two turns, each less its first eighth, on the halves that a new salt gives.
fn by_turns(dice: &mut Rng, levels: [f64; 2], frames: usize) -> [Sample; 2] {
    let shaders: Vec<_> = (0..).zip(weights(dice, SHADERS)).map(|shader| (dice.bool(), shader)).collect();
    let half = |which: bool| shaders.iter().filter(move |(half, _)| *half == which).map(|(_, shader)| *shader);
    let shared = MACHINE.on(&TITLE.over(frames, dice), dice);
    let turns = [&shared[frames / 16..frames / 2], &shared[frames * 9 / 16..]];
    let turns = [0, 1].map(|turn| [0, 1].map(|arm| play(dice, levels[arm], half(turn == arm), turns[turn])).into());
    let sums = Series::sum_turns(&turns);
    [0, 1].map(|arm| Sample::Frames(sums[arm].clone()))
}

/// As many shaders as the demo has programs, each compiled by each arm in each round, in random order.
fn by_shaders(dice: &mut Rng, levels: [f64; 2], rounds: usize) -> [Sample; 2] {
    let weights = weights(dice, 119);
    let mut noise = MACHINE.on(&ARM.over(2 * rounds * weights.len(), dice), dice).into_iter();
    let mut times = [0, 1].map(|_| vec![f64::INFINITY; weights.len()]);
    for shader in (0..weights.len()).cycle().take(rounds * weights.len()) {
        for arm in if dice.bool() { [0, 1] } else { [1, 0] } {
            times[arm][shader] = times[arm][shader].min(levels[arm] * weights[shader] * noise.next().unwrap());
        }
    }
    times.map(Sample::Items)
}

/// Runs of one 20-second scene, in alternating order.
fn by_runs(dice: &mut Rng, levels: [f64; 2], count: usize) -> [Sample; 2] {
    let (scene, mut runs) = (TITLE.over(MINUTE / 3, dice), [Vec::new(), Vec::new()]);
    let frames = ARM.on(&MACHINE.on(&scene.repeat(2 * count), dice), dice);
    for (run, arm) in frames.chunks(scene.len()).zip([0, 1, 1, 0].into_iter().cycle()) {
        runs[arm].push(levels[arm] * run.iter().sum::<f64>() / run.len() as f64);
    }
    runs.map(Sample::Items)
}
