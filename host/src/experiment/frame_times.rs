//! Frame times over one or many sessions, in bounded memory.

use std::collections::BTreeMap;

/// Times are counted in buckets, each this much longer than the last.
const BUCKET_RATIO: f64 = 1.005;

/// All times are in microseconds.
#[derive(Default)]
pub struct FrameTimes {
    pub frames: u64,
    /// When the session's latest frame ended.
    latest: Option<f64>,
    sessions: u64,
    to_first_frames: f64,
    between_frames: f64,
    buckets: BTreeMap<i32, u64>,
}

impl FrameTimes {
    /// `now` counts from the start of the session.
    pub fn end_frame(&mut self, now: f64) {
        self.frames += 1;
        match self.latest.replace(now) {
            Some(latest) => {
                self.between_frames += now - latest;
                *self.buckets.entry((now - latest).max(1.0).log(BUCKET_RATIO).round() as i32).or_default() += 1;
            }
            None => (self.sessions, self.to_first_frames) = (self.sessions + 1, self.to_first_frames + now),
        }
    }

    pub fn end_session(&mut self) {
        self.latest = None;
    }

    /// As a mean over the sessions.
    pub fn first_frame(&self) -> Option<f64> {
        (self.sessions > 0).then(|| self.to_first_frames / self.sessions as f64)
    }

    pub fn mean(&self) -> Option<f64> {
        Some(self.between_frames / self.gaps()?)
    }

    /// The 50th, 95th and 99th.
    pub fn percentiles(&self) -> Option<[f64; 3]> {
        let gaps = self.gaps()?;
        Some([0.5, 0.95, 0.99].map(|share| {
            let mut below = 0;
            let reached = self.buckets.iter().find(|&(_, &count)| {
                below += count;
                below as f64 >= share * gaps
            });
            reached.map_or(0.0, |(&bucket, _)| BUCKET_RATIO.powi(bucket))
        }))
    }

    fn gaps(&self) -> Option<f64> {
        (self.frames > self.sessions).then_some((self.frames - self.sessions) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_half_a_percent() {
        let mut times = FrameTimes::default();
        for mut now in [1e6, 3e6] {
            for milliseconds in 0..=100 {
                now += f64::from(milliseconds) * 1e3;
                times.end_frame(now);
            }
            times.end_session();
        }
        assert_eq!((times.first_frame(), times.mean()), (Some(2e6), Some(50_500.0)));
        for (found, expected) in times.percentiles().unwrap().into_iter().zip([50e3, 95e3, 99e3]) {
            assert!((found / expected - 1.0).abs() < 0.005, "{found}");
        }
    }
}
