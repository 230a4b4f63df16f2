//! What a policy as a module, two shadow arms and the recording of a trace add to a frame.
//!
//! The figure is the processor time of every thread, as if none of it could run beside the title, over the time of a
//! frame. The timed frames do the cache's work and draw nothing, so that no driver's noise hides the difference.

use std::convert::Infallible;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use bench_rows::wanted;
use cpu_time::ProcessTime;
use hotshade::internal::plugins::{Settings, State};
use hotshade::runtime::{Config, Runtime};
use hotshade_cache::KindSpec;

use crate::demo::{self, Demo, paced};
use crate::support::{LONG, report};

const ROUNDS: usize = 7;
/// A lap of the demo.
const FRAMES: u64 = 120;
/// Long enough for the recorder and the shadows, which work once a second, to be done with the loading.
const SETTLING_FRAMES: u64 = 80;
/// As in the busiest frames of a real title, over a window of entries that moves on by one each frame.
const DRAWS: usize = 1085;
const WINDOW: usize = 300;
const ENTRIES: usize = 400;
const ENTRY_BYTES: usize = 16 << 10;
const POLICY: &str = "[policy]\nresidency = 'lru'\n";
const SHADOWS: &str = "[experiment]\narms = ['lru', 'keep-all']\nmethod = 'shadow'\nmetric = 'stall'\nseconds = 600\n";

#[derive(Clone, Copy, PartialEq)]
enum Extra {
    None,
    Module,
    Shadows,
    Trace,
}

/// In the order of the extras.
const ROWS: [(&str, f64, &str); 3] = [
    ("module", 2.0, "lru as a module adds at most 2% to lru built in"),
    ("two-shadows", 2.0, "two shadow arms add at most 2% to none"),
    ("trace", 1.0, "recording a compressed trace adds at most 1%"),
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub fn run() -> Result<()> {
    let name = |title, row| format!("frame-time/{title}/{row}");
    for title in ["demo", "busy"].into_iter().filter(|&title| ROWS.iter().any(|row| wanted(&name(title, row.0)))) {
        let mut stage = Stage { module: build_module()?, cache: tempfile::tempdir()?, demo: None, frame_us: 0.0 };
        if title == "demo" {
            stage.time_demo()?;
        }
        let extras = [Extra::None, Extra::Module, Extra::Shadows, Extra::Trace];
        let mut times = extras.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            for (times, extra) in times.iter_mut().zip(extras) {
                times.push(stage.play(extra)?);
            }
        }
        let [plain, others @ ..] = times.map(median);
        let frame_us = stage.frame_us;
        eprintln!(
            "{title}: a frame takes {frame_us:.0} us, and its cache work {plain:.0} us; with extras {others:.0?}"
        );
        for ((row, limit, goal), time) in ROWS.into_iter().zip(others) {
            let added = 100.0 * (time - plain) / frame_us;
            report(&name(title, row), [added, limit], "% of a frame", goal, added <= limit);
        }
    }
    Ok(())
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn build_module() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--package", "hotshade-policy-lru", "--example", "policy-lru"]);
    if !cargo.args((!cfg!(debug_assertions)).then_some("--release")).status()?.success() {
        return Err("cannot build the module".into());
    }
    Ok(std::env::current_exe()?.with_file_name("examples").join(format!("{DLL_PREFIX}policy_lru{DLL_SUFFIX}")))
}

struct Stage {
    module: PathBuf,
    cache: tempfile::TempDir,
    /// Without it, the title is the busy one, whose frame is the 60th of a second that it is paced to.
    demo: Option<Demo>,
    frame_us: f64,
}

impl Stage {
    fn start(&self, plugins: &Path, trace: Option<PathBuf>) -> Result<Runtime> {
        let memory_budget = if self.demo.is_some() { demo::BUDGET } else { ((WINDOW + 20) * ENTRY_BYTES) as u64 };
        let folder = Some(self.cache.path().into());
        Ok(Runtime::new(Config {
            plugins: Settings { dir: Some(plugins.into()), watch: true, ..Settings::default() },
            cache: hotshade_cache::Config { folder, memory_budget, trace, ..Default::default() },
            ..Config::default()
        })?)
    }

    /// The demo's frame is its median with real dispatches, once the driver has compiled them, less the sleep that paces
    /// it. It is paced as the timed frames are, since work that follows a sleep starts on cold caches.
    fn time_demo(&mut self) -> Result<()> {
        self.demo = Some(Demo::new());
        let plugins = tempfile::tempdir()?;
        let runtime = self.start(plugins.path(), None)?;
        let demo = self.demo.as_mut().ok_or("no demo")?;
        demo.load(&runtime);
        let mut time = |frame| {
            let began = Instant::now();
            demo.draw(&runtime, frame);
            began.elapsed().as_secs_f64() * 1e6
        };
        let unpaced: Vec<f64> = (0..2 * FRAMES).map(&mut time).collect();
        let mut times = Vec::new();
        (0..2 * FRAMES).for_each(|frame| paced(|| times.push(time(frame))));
        self.frame_us = median(times);
        let (device, unpaced_us) = (demo.executor.name(), median(unpaced[FRAMES as usize..].into()));
        eprintln!("the demo runs on {device}, where a frame with no pacing takes {unpaced_us:.0} us");
        runtime.shutdown(LONG);
        Ok(())
    }

    /// Microseconds of processor time for a frame.
    fn play(&mut self, extra: Extra) -> Result<f64> {
        let plugins = tempfile::tempdir()?;
        let experiment = if extra == Extra::Shadows { SHADOWS } else { "" };
        fs::write(plugins.path().join("hotshade.toml"), [POLICY, experiment].concat())?;
        if extra == Extra::Module {
            fs::copy(&self.module, plugins.path().join(format!("lru{DLL_SUFFIX}")))?;
        }
        let traces = tempfile::tempdir()?;
        let runtime = self.start(plugins.path(), (extra == Extra::Trace).then(|| traces.path().join("play.zst")))?;
        let is_busy = self.demo.is_none();
        let mut frame: Box<dyn FnMut(u64)> = match &mut self.demo {
            Some(demo) => {
                demo.load(&runtime);
                Box::new(|frame| demo.resolve(&runtime, frame))
            }
            None => Box::new(busy_title(&runtime)?),
        };
        (0..SETTLING_FRAMES).for_each(|number| paced(|| frame(number)));
        let (start, began) = (ProcessTime::now(), Instant::now());
        (SETTLING_FRAMES..SETTLING_FRAMES + FRAMES).for_each(|number| paced(|| frame(number)));
        let [time, length] = [start.elapsed(), began.elapsed()].map(|time| time.as_secs_f64() * 1e6 / FRAMES as f64);
        if is_busy && extra == Extra::None {
            self.frame_us = length;
        }

        let status = runtime.plugins().status();
        let lru = status.plugins.iter().find(|plugin| plugin.name == "lru" && plugin.state == State::Active);
        let is_running = status.sections["experiment"].get("outcome").is_some_and(|outcome| outcome.is_null());
        if lru.map(|lru| lru.file.is_some()) != Some(extra == Extra::Module) || is_running == experiment.is_empty() {
            return Err(format!("the host did not run what was asked: {status:?}").into());
        }
        runtime.shutdown(LONG);
        Ok(time)
    }
}

/// Everything is built and stored first, so that each later frame has one reload and one eviction.
fn busy_title(runtime: &Runtime) -> Result<impl Fn(u64)> {
    let kind = runtime.cache().define(KindSpec::new("busy", 1))?;
    let keys: Vec<_> = (0..ENTRIES).map(|number| kind.key(&[&number.to_le_bytes()])).collect();
    let frame = move |number: u64| {
        for key in (0..DRAWS).map(|draw| &keys[(number as usize + draw % WINDOW) % ENTRIES]) {
            let _pin = runtime.cache().get_or_build(key, |built| {
                built.put(key, vec![0u8; ENTRY_BYTES]);
                Ok::<_, Infallible>(())
            });
        }
        runtime.end_frame();
    };
    (0..ENTRIES as u64).step_by(20).for_each(&frame);
    runtime.flush(LONG);
    Ok(frame)
}
