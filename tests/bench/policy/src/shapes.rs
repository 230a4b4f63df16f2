//! Nine fixed shapes of play, each in three warm sessions.

use fastrand::Rng;

use crate::play::Play;

const AREAS: usize = 14;
/// Drawn everywhere, as an interface is.
const COMMON: usize = 20;
const SESSIONS: usize = 3;
const FRAMES: usize = 1200;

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
        Play { sizes: (0..fresh).map(size).collect(), sessions, is_warm: true, has_frames: true, drawing: 0.5 }
    }
}
