//! Made-up titles. A seed draws all but the route: the world's size, the entries' sizes, the pace of play, the order of
//! draws, the number of sessions, and whether the cache starts warm. So new seeds give play that nothing was tuned on.

use fastrand::Rng;

use crate::play::Play;

/// Over all sessions.
const USES: usize = 150_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    /// Out to an area, the nth as often as 1/n, and back to the first.
    Hub,
    /// Round a track, now and then turning about.
    Laps,
    /// A random walk on a grid, where the neighbouring cells are partly in sight.
    Roam,
    /// Ever onwards, but often back to a checkpoint. A session begins a little before the last one ended.
    Story,
    /// A hub and three areas, broken by cutscenes whose entries never come again.
    Scans,
    /// Any area after any other.
    Jumps,
    /// Independent draws, from a skewed popularity.
    Zipf,
    /// The same, while what is popular keeps changing, so that only recency tells anything.
    Drift,
    Uniform,
}

pub const ROUTES: [Route; 9] = {
    use Route::*;
    [Hub, Laps, Roam, Story, Scans, Jumps, Zipf, Drift, Uniform]
};

struct World {
    route: Route,
    /// Each area's shaders in the order of drawing, with the chance that a frame draws each.
    areas: Vec<Vec<(usize, f64)>>,
    /// The first so many shaders are drawn everywhere.
    everywhere: usize,
    /// Grows with each cutscene.
    shaders: usize,
    longest_visit: usize,
    is_shuffled: bool,
    skew: f64,
    at: usize,
    is_reversed: bool,
}

pub fn title(route: Route, seed: u64) -> Play {
    let random = &mut Rng::with_seed(seed * 100 + route as u64);
    let mut world = World::new(route, random);
    let (count, parts) = (random.usize(1..=4), random.usize(1..=2));
    let entries = |shaders: Vec<usize>| shaders.into_iter().flat_map(|at| at * parts..(at + 1) * parts).collect();
    let mut session = |_| world.session(USES / count / parts, random).into_iter().map(entries).collect();
    let sessions = (0..count).map(&mut session).collect();
    let (median, spread) = (8000.0 * 64f64.powf(random.f64()), 0.3 + random.f64());
    let normal = |random: &mut Rng| (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
    let sizes = (0..world.shaders * parts).map(|_| (median * (spread * normal(random)).exp()) as u64).collect();
    let drawing = [0.0, 0.1, 0.5, 0.9][random.usize(..4)];
    Play { sizes, sessions, is_warm: random.bool(), has_frames: random.usize(..8) > 0, drawing }
}

impl World {
    fn new(route: Route, random: &mut Rng) -> World {
        let (everywhere, size, rare) = (random.usize(..12), random.usize(12..60), random.f64());
        // Areas take part of their shaders from a pool that all share.
        let (pool, shared) = (4 * size, 0.3 * random.f64());
        let mut shaders = everywhere + pool;
        let count = if route == Route::Story { 100 } else { random.usize(3..7).pow(2) };
        let mut area = |_| {
            let length = size / 2 + random.usize(..size);
            let part = |_| {
                let is_own = random.f64() >= shared;
                shaders += usize::from(is_own);
                let shader = if is_own { shaders - 1 } else { everywhere + random.usize(..pool) };
                (shader, if random.f64() < rare { random.f64().powi(2) } else { 1.0 })
            };
            (0..length).map(part).collect()
        };
        let areas = (0..count).map(&mut area).collect();
        let (longest_visit, is_shuffled, skew) = (random.usize(6..50), random.bool(), 0.6 + 0.6 * random.f64());
        World { route, areas, everywhere, shaders, longest_visit, is_shuffled, skew, at: 0, is_reversed: false }
    }

    /// The shaders of each frame.
    fn session(&mut self, draws: usize, random: &mut Rng) -> Vec<Vec<usize>> {
        self.at = if self.route == Route::Story { self.at.saturating_sub(3) } else { 0 };
        let mut frames: Vec<Vec<usize>> = Vec::new();
        while frames.iter().map(Vec::len).sum::<usize>() < draws {
            for _ in 0..random.usize(self.longest_visit / 3..=self.longest_visit) {
                frames.push(self.frame(frames.len(), random));
            }
            if self.route == Route::Scans && random.usize(..12) == 0 {
                for _ in 0..random.usize(5..20) {
                    let (shot, frames_long) = (self.shaders..self.shaders + random.usize(4..16), random.usize(1..4));
                    frames.extend(std::iter::repeat_n(shot.clone().collect(), frames_long));
                    self.shaders = shot.end;
                }
            }
            self.move_on(random);
        }
        frames
    }

    fn frame(&self, number: usize, random: &mut Rng) -> Vec<usize> {
        let rank = |random: &mut Rng| {
            let power = 1.0 - self.skew;
            (1.0 + random.f64() * ((self.shaders as f64).powf(power) - 1.0)).powf(1.0 / power) as usize
        };
        let mut drawn: Vec<usize> = match self.route {
            Route::Zipf => (0..24).map(|_| rank(random) % self.shaders).collect(),
            Route::Drift => {
                (0..24).map(|_| (rank(random) + self.shaders - number / 8 % self.shaders) % self.shaders).collect()
            }
            Route::Uniform => (0..24).map(|_| random.usize(..self.shaders)).collect(),
            _ => {
                let in_sight = self.neighbours().into_iter().filter(|_| self.route == Route::Roam);
                let far = in_sight.flat_map(|area| self.areas[area].iter().step_by(5));
                let seen = self.areas[self.at].iter().chain(far).filter(|(_, chance)| random.f64() < *chance);
                seen.map(|(shader, _)| *shader).chain(0..self.everywhere).collect()
            }
        };
        if self.is_shuffled {
            random.shuffle(&mut drawn);
        }
        drawn
    }

    fn neighbours(&self) -> [usize; 4] {
        let (count, side) = (self.areas.len(), self.areas.len().isqrt());
        [1, count - 1, side, count - side].map(|step| (self.at + step) % count)
    }

    fn move_on(&mut self, random: &mut Rng) {
        let count = self.areas.len();
        self.is_reversed ^= random.usize(..40) == 0;
        self.at = match self.route {
            Route::Hub if self.at == 0 => (count as f64).powf(random.f64()) as usize,
            Route::Scans if self.at == 0 => random.usize(1..4),
            Route::Hub | Route::Scans => 0,
            Route::Laps => self.neighbours()[usize::from(self.is_reversed)],
            Route::Roam => self.neighbours()[random.usize(..4)],
            Route::Story if random.usize(..5) == 0 => self.at / 8 * 8,
            Route::Story => (self.at + 1) % count,
            _ => random.usize(..count),
        };
    }
}
