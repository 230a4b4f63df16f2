//! What a host notes of its own session for reports: frame times, what the emulator tells it, and its shaders.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::frame_times::FrameTimes;
use crate::compile::Source;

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

impl Session {
    pub(super) fn of(times: &FrameTimes) -> Self {
        let (first_frame_us, frame_us, frame_percentiles_us) = (times.first_frame(), times.mean(), times.percentiles());
        Self { first_frame_us, frame_us, frame_percentiles_us, ..Self::default() }
    }
}

pub struct Recorder {
    started: Instant,
    notes: Mutex<Notes>,
    shaders: Mutex<Vec<Weak<Source>>>,
}

#[derive(Default)]
struct Notes {
    times: FrameTimes,
    gpu: Option<Duration>,
    context: BTreeMap<String, String>,
}

impl Recorder {
    pub fn start() -> Arc<Self> {
        Arc::new(Self { started: Instant::now(), notes: Mutex::default(), shaders: Mutex::default() })
    }

    pub fn end_frame(&self) {
        let mut notes = self.notes.lock();
        notes.times.end_frame(microseconds(self.started.elapsed()));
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
        let Notes { times, gpu, context } = &*self.notes.lock();
        let gpu_us = gpu.map(|total| microseconds(total) / times.frames.max(1) as f64);
        Session { gpu_us, context: context.clone(), ..Session::of(times) }
    }
}

fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
