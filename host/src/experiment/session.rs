//! What a host notes of its own session for reports: frame times, what the emulator tells it, and its shaders.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::compile::Source;

/// Frame times are counted in buckets, each this much longer than the last.
const BUCKET_RATIO: f64 = 1.005;
const MOST_CONTEXT_KEYS: usize = 64;
const MOST_CONTEXT_BYTES: usize = 1024;

/// A session so far. Times are in microseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Session {
    /// From the runtime's start to the end of the first frame.
    pub first_frame_us: Option<f64>,
    /// The mean time from one frame's end to the next one's.
    pub frame_us: Option<f64>,
    /// Its 50th, 95th and 99th percentile.
    pub frame_percentiles_us: Option<[f64; 3]>,
    /// The GPU's mean time for a frame, if the emulator reports it.
    pub gpu_us: Option<f64>,
    /// What the emulator says of itself and of the title.
    pub context: BTreeMap<String, String>,
}

pub struct Recorder {
    started: Instant,
    notes: Mutex<Notes>,
    shaders: Mutex<Vec<Weak<Source>>>,
}

#[derive(Default)]
struct Notes {
    frames: u64,
    /// When the first frame ended, and the latest.
    ends: Option<[Duration; 2]>,
    buckets: BTreeMap<i32, u64>,
    gpu: Option<Duration>,
    context: BTreeMap<String, String>,
}

impl Recorder {
    pub fn start() -> Arc<Self> {
        Arc::new(Self { started: Instant::now(), notes: Mutex::default(), shaders: Mutex::default() })
    }

    pub fn end_frame(&self) {
        let mut notes = self.notes.lock();
        notes.end_frame(self.started.elapsed());
    }

    pub fn add_gpu_time(&self, time: Duration) {
        let mut notes = self.notes.lock();
        notes.gpu = Some(notes.gpu.unwrap_or_default().saturating_add(time));
    }

    pub fn set_context(&self, key: &str, value: &str) {
        let [key, value] = [key, value].map(|text| text[..text.floor_char_boundary(MOST_CONTEXT_BYTES)].to_owned());
        let context = &mut self.notes.lock().context;
        if context.len() < MOST_CONTEXT_KEYS || context.contains_key(&key) {
            context.insert(key, value);
        }
    }

    pub fn add_shader(&self, source: &Arc<Source>) {
        let mut shaders = self.shaders.lock();
        if shaders.len() == shaders.capacity() {
            shaders.retain(|shader| shader.strong_count() > 0);
            let alive = shaders.len();
            shaders.reserve(alive);
        }
        shaders.push(Arc::downgrade(source));
    }

    /// The shaders that the emulator still holds.
    pub fn shaders(&self) -> Vec<Arc<Source>> {
        self.shaders.lock().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn session(&self) -> Session {
        self.notes.lock().session()
    }
}

fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

impl Notes {
    fn end_frame(&mut self, now: Duration) {
        if let Some([_, latest]) = self.ends {
            let bucket = microseconds(now - latest).max(1.0).log(BUCKET_RATIO).round() as i32;
            *self.buckets.entry(bucket).or_default() += 1;
        }
        self.ends.get_or_insert([now; 2])[1] = now;
        self.frames += 1;
    }

    fn session(&self) -> Session {
        let gaps = self.frames.saturating_sub(1);
        let percentile = |share: f64| {
            let mut below = 0;
            let reached = self.buckets.iter().find(|&(_, &count)| {
                below += count;
                below as f64 >= share * gaps as f64
            });
            reached.map_or(0.0, |(&bucket, _)| BUCKET_RATIO.powi(bucket))
        };
        Session {
            first_frame_us: self.ends.map(|[first, _]| microseconds(first)),
            frame_us: self.ends.filter(|_| gaps > 0).map(|[first, last]| microseconds(last - first) / gaps as f64),
            frame_percentiles_us: (gaps > 0).then(|| [0.5, 0.95, 0.99].map(percentile)),
            gpu_us: self.gpu.map(|total| microseconds(total) / self.frames.max(1) as f64),
            context: self.context.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_half_a_percent() {
        let (mut notes, mut now) = (Notes::default(), Duration::from_secs(2));
        for milliseconds in 0..=100 {
            now += Duration::from_millis(milliseconds);
            notes.end_frame(now);
        }
        let session = notes.session();
        assert_eq!((session.first_frame_us, session.frame_us.map(f64::round)), (Some(2e6), Some(50_500.0)));
        for (found, expected) in session.frame_percentiles_us.unwrap().into_iter().zip([50e3, 95e3, 99e3]) {
            assert!((found / expected - 1.0).abs() < 0.005, "{found}");
        }
    }
}
