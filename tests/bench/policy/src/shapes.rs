//! Modelled play: seeded sessions in several shapes, all warm, so that every miss is a reload.

use std::collections::HashSet;
use std::fmt::Write;

use fastrand::Rng;

const AREAS: usize = 14;
/// Drawn everywhere, as an interface is.
const COMMON: usize = 20;
const SESSIONS: usize = 3;
const FRAMES: usize = 1200;
const FRAME_US: usize = 16_667;

#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// Out to a random area, and back to the first.
    Hub,
    Laps,
    /// Each area has two exits, one taken three times as often.
    Branches,
    /// Laps of a few areas, broken by bursts of entries that the session never uses again.
    Scans,
    /// Independent draws, the nth most popular in proportion to 1/n.
    Zipf,
    Uniform,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    route: Route,
    /// The chance that a frame draws each shader of its area.
    density: f64,
}

pub const SHAPES: [Shape; 9] = [
    Shape { name: "hub", route: Route::Hub, density: 1.0 },
    Shape { name: "hub-sparse", route: Route::Hub, density: 0.3 },
    Shape { name: "laps", route: Route::Laps, density: 1.0 },
    Shape { name: "laps-sparse", route: Route::Laps, density: 0.3 },
    Shape { name: "branches", route: Route::Branches, density: 0.6 },
    Shape { name: "scans", route: Route::Scans, density: 1.0 },
    Shape { name: "scans-sparse", route: Route::Scans, density: 0.3 },
    Shape { name: "zipf", route: Route::Zipf, density: 0.0 },
    Shape { name: "uniform", route: Route::Uniform, density: 0.0 },
];

pub struct Play {
    sizes: Vec<u64>,
    /// The entries of each frame of each session.
    sessions: Vec<Vec<Vec<usize>>>,
}

impl Shape {
    pub fn play(self, seed: u64) -> Play {
        let mut random = Rng::with_seed(seed);
        let mut end = COMMON;
        let mut areas = Vec::new();
        for _ in 0..AREAS {
            let start = end;
            end += random.usize(40..100);
            areas.push(start..end);
        }
        let mut sessions = Vec::new();
        let mut fresh = end;
        for _ in 0..SESSIONS {
            let (mut frames, mut at) = (Vec::new(), 0);
            while frames.len() < FRAMES {
                let pick = |random: &mut Rng| match self.route {
                    Route::Zipf => (end as f64).powf(random.f64()) as usize - 1,
                    _ => random.usize(..end),
                };
                if matches!(self.route, Route::Zipf | Route::Uniform) {
                    frames.push((0..30).map(|_| pick(&mut random)).collect());
                    continue;
                }
                for _ in 0..random.usize(10..40) {
                    let drawn = areas[at].clone().filter(|_| random.f64() < self.density);
                    frames.push((0..COMMON).chain(drawn).collect());
                }
                if self.route == Route::Scans && random.usize(..16) == 0 {
                    frames.extend((0..15).map(|frame| (fresh + 20 * frame..fresh + 20 * (frame + 1)).collect()));
                    fresh += 300;
                }
                at = match self.route {
                    Route::Hub if at == 0 => random.usize(1..AREAS),
                    Route::Hub => 0,
                    Route::Branches if random.usize(..4) == 0 => (at * 5 + 3) % AREAS,
                    Route::Scans => (at + 1) % 6,
                    _ => (at + 1) % AREAS,
                };
            }
            sessions.push(frames);
        }
        // Bell-shaped in the logarithm, from 5 KB to 320 KB.
        let size = |_| (5000.0 * (2.0 * (random.f64() + random.f64() + random.f64())).exp2()) as u64;
        Play { sizes: (0..fresh).map(size).collect(), sessions }
    }
}

impl Play {
    /// A quarter of what a session uses, on average.
    pub fn budget(&self) -> u64 {
        let used = |frames: &Vec<Vec<usize>>| -> u64 {
            frames.iter().flatten().collect::<HashSet<_>>().into_iter().map(|&id| self.sizes[id]).sum()
        };
        self.sessions.iter().map(used).sum::<u64>() / SESSIONS as u64 / 4
    }

    /// Draws fill the first half of each frame.
    pub fn events(&self) -> String {
        let mut text = String::new();
        for frames in &self.sessions {
            text += "{\"t\":0,\"event\":\"session\",\"warm\":true}\n";
            for (frame, draws) in frames.iter().enumerate() {
                for (draw, &id) in draws.iter().enumerate() {
                    let (t, bytes) = (frame * FRAME_US + draw * FRAME_US / 2 / draws.len(), self.sizes[id]);
                    writeln!(text, r#"{{"t":{t},"event":"use","id":"{id}","kind":"spirv","bytes":{bytes}}}"#).unwrap();
                }
                writeln!(text, r#"{{"t":{},"event":"frame"}}"#, frame * FRAME_US + FRAME_US / 2).unwrap();
            }
        }
        text
    }

    /// The uses as `peers.py` reads them.
    pub fn requests(&self) -> String {
        let lines = |frames: &Vec<Vec<usize>>| -> String {
            frames.iter().flatten().map(|&id| format!("{id} {}\n", self.sizes[id])).collect()
        };
        self.sessions.iter().map(lines).collect::<Vec<_>>().join("\n")
    }
}
