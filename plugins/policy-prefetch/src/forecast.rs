//! How likely an entry is to be used in the next step, which lasts from one plan to the next.
//!
//! The rate is the product of three weights: for its idle time and its vote together, for how often it has been used,
//! and for whether that is rising. After each step, a weight becomes the uses that its entries got over those that the
//! others alone would have expected, so a clue that says nothing in this title comes to count for nothing.

use serde::{Deserialize, Serialize};

/// Idle times double from one class to the next, and the last is for entries that this session has not used.
const IDLE_CLASSES: usize = 14;
const VOTE_ENDS: [f32; 7] = [0.001, 0.03, 0.07, 0.14, 0.25, 0.4, 0.6];
const VOTE_CLASSES: usize = VOTE_ENDS.len() + 1;
/// Three for each halving of the share of steps.
const RARITIES: usize = 40;
/// Entries in use, and those with a strong vote, have their own, or they would drown what rarity says of the rest.
const SHARE_CLASSES: usize = 3 * RARITIES;
/// Two for each doubling of an entry's share of recent steps over its share of all.
const TRENDS: usize = 16;
/// About how many steps count as recent.
const RECENT_STEPS: f32 = 100.0;
/// What the next class of idle time counts for in this one.
const DISCOUNT: f32 = 0.65;
/// What is left of the evidence after each step.
const DECAY: f32 = 0.998;
/// A first guess counts as this many uses.
const PRIOR_USES: f32 = 2.0;
/// A trend counts for nothing until it has about this many.
const TREND_PRIOR_USES: f32 = 100.0;
/// The counts of steps are halved at this many.
const MAX_STEPS: f32 = 8192.0;

#[derive(Clone, Copy)]
pub struct Class {
    situation: u8,
    share: u8,
    trend: u8,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Weight {
    uses: f32,
    expected: f32,
    value: f32,
    /// For a situation: its value, or a part of what that comes to as the entry stays idle, whichever is more.
    outlook: f32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Forecast {
    situations: Vec<Weight>,
    shares: Vec<Weight>,
    trends: Vec<Weight>,
    steps: f32,
    /// What this session's steps come to, fading as an entry's `recent_steps` do.
    #[serde(skip)]
    recent_steps: f32,
}

impl Default for Forecast {
    fn default() -> Forecast {
        let weights = |count| vec![Weight::default(); count];
        let [situations, shares, trends] = [IDLE_CLASSES * VOTE_CLASSES, SHARE_CLASSES, 3 * TRENDS].map(weights);
        let mut forecast = Forecast { situations, shares, trends, steps: 0.0, recent_steps: 0.0 };
        forecast.fit();
        forecast
    }
}

/// What a count of recent steps is worth a step later.
pub fn fade(recent_steps: f32) -> f32 {
    recent_steps * (1.0 - 1.0 / RECENT_STEPS)
}

impl Forecast {
    pub fn classify(&self, idle_ticks: Option<u32>, vote: f32, steps_used: f32, recent_steps: f32) -> Class {
        // This frame and the last are one class: in mid-frame, what has not been drawn yet is about to be.
        let idle = idle_ticks.map_or(IDLE_CLASSES - 1, |ticks| (ticks.max(1).ilog2() as usize).min(IDLE_CLASSES - 2));
        let rarity = ((self.steps + 2.0) / (steps_used + 0.25)).max(1.0);
        // The exponent of the cube is three times the logarithm, and is the same on every machine.
        let share = ((rarity * rarity * rarity).to_bits() >> 23) as usize - 127;
        let group = if idle == 0 { 0 } else { 1 + usize::from(vote >= VOTE_ENDS[3]) };
        let rise = (recent_steps + 1.0) / (self.recent_steps / rarity + 1.0);
        let trend = (((rise * rise).to_bits() >> 23) as usize + TRENDS / 2).saturating_sub(127);
        Class {
            trend: (trend.min(TRENDS - 1) + group * TRENDS) as u8,
            situation: (idle * VOTE_CLASSES + VOTE_ENDS.partition_point(|&end| end <= vote)) as u8,
            share: (share.min(RARITIES - 1) + group * RARITIES) as u8,
        }
    }

    pub fn rate(&self, class: Class) -> f32 {
        self.situations[usize::from(class.situation)].outlook
            * self.shares[usize::from(class.share)].value
            * self.trends[usize::from(class.trend)].value
    }

    /// Notes what became of one entry in the step that has ended. Only its first use can miss, so no others count.
    pub fn observe(&mut self, class: Class, was_used: bool) {
        let uses = f32::from(was_used);
        let situation = &mut self.situations[usize::from(class.situation)];
        let share = &mut self.shares[usize::from(class.share)];
        let trend = &mut self.trends[usize::from(class.trend)];
        let others = [share.value * trend.value, situation.value * trend.value, situation.value * share.value];
        for (weight, expected) in [situation, share, trend].into_iter().zip(others) {
            (weight.uses, weight.expected) = (weight.uses + uses, weight.expected + expected);
        }
    }

    /// Learns from the step. Returns what every count of steps is to be multiplied by.
    pub fn end_step(&mut self) -> f32 {
        for weight in self.situations.iter_mut().chain(&mut self.shares).chain(&mut self.trends) {
            (weight.uses, weight.expected) = (weight.uses * DECAY, weight.expected * DECAY);
        }
        self.fit();
        let scale = if self.steps >= MAX_STEPS { 0.5 } else { 1.0 };
        self.steps = (self.steps + 1.0) * scale;
        self.recent_steps = fade(self.recent_steps + 1.0);
        scale
    }

    fn fit(&mut self) {
        let fit = |weight: &mut Weight, guess: f32| {
            weight.value = ((weight.uses + PRIOR_USES) / (weight.expected + PRIOR_USES / guess)).clamp(1e-9, 1e6);
        };
        for (class, weight) in self.situations.iter_mut().enumerate() {
            let (idle, vote) = ((class / VOTE_CLASSES) as f32, (class % VOTE_CLASSES).checked_sub(1));
            fit(weight, 1.0 / (1.0 + 2.0 * idle * idle) + vote.map_or(0.0, |vote| VOTE_ENDS[vote] / 2.0));
        }
        // A scene that has just been left is not needed in the next step, and may well be soon after.
        let ageing = VOTE_CLASSES..(IDLE_CLASSES - 2) * VOTE_CLASSES;
        for class in (0..self.situations.len()).rev() {
            let later = if ageing.contains(&class) { self.situations[class + VOTE_CLASSES].outlook } else { 0.0 };
            self.situations[class].outlook = self.situations[class].value.max(later * DISCOUNT);
        }
        for trend in &mut self.trends {
            trend.value = ((trend.uses + TREND_PRIOR_USES) / (trend.expected + TREND_PRIOR_USES)).clamp(1e-3, 1e3);
        }
        // As a session grows, new entries keep landing in rarities that have no evidence yet. Each takes after the last.
        for (group, weights) in self.shares.chunks_mut(RARITIES).enumerate() {
            let mut guess = 1.0;
            for (rarity, weight) in weights.iter_mut().enumerate() {
                fit(weight, guess);
                guess = weight.value * if group == 0 { 1.0 } else { (3 + rarity) as f32 / (4 + rarity) as f32 };
            }
        }
    }

    /// Whether a saved forecast can be used.
    pub fn is_sound(&self) -> bool {
        let weights = [&self.situations, &self.shares, &self.trends];
        let numbers = weights.into_iter().flatten().flat_map(|it| [it.uses, it.expected, it.value, it.outlook]);
        weights.map(Vec::len) == [IDLE_CLASSES * VOTE_CLASSES, SHARE_CLASSES, 3 * TRENDS]
            && numbers.chain([self.steps]).all(|number| number.is_sign_positive() && number < 1e20)
    }
}
