//! What a policy as a module, and two shadow arms, add to a frame.
//!
//! The figure is the processor time of every thread for one frame's cache work, as if none of it could run beside the
//! title. The frames draw nothing, so no driver's noise hides the difference, which is held against a frame at 60 Hz.

use std::convert::Infallible;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use bench_rows::{Row, wanted};
use cpu_time::ProcessTime;
use hotshade::plugins::{Settings, State};
use hotshade::runtime::{Config, Runtime};
use hotshade_cache::KindSpec;

const FRAME_TIME: Duration = Duration::from_micros(16_667);
const ROWS: [&str; 2] = ["frame-time/module", "frame-time/two-shadows"];
const ROUNDS: usize = 5;
const FRAMES: usize = 120;
/// As in the busiest frames of a real title, over a window of entries that moves on by one each frame.
const DRAWS: usize = 1085;
const WINDOW: usize = 300;
const ENTRIES: usize = 400;
const ENTRY_BYTES: usize = 16 << 10;
const POLICY: &str = "[policy]\nresidency = 'lru'\n";
const SHADOWS: &str = "[experiment]\narms = ['lru', 'keep-all']\nmethod = 'shadow'\nmetric = 'stall'\nseconds = 600\n";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub fn run() -> Result<()> {
    if !ROWS.into_iter().any(wanted) {
        return Ok(());
    }
    let module = build_module()?;
    let setups = [(None, ""), (Some(module.as_path()), ""), (None, SHADOWS)];
    let mut times = setups.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (times, (module, experiment)) in times.iter_mut().zip(setups) {
            times.push(play(module, experiment)?);
        }
    }
    let [plain, others @ ..] = times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    let goals = [
        "lru as a module adds at most 2% of a 60 Hz frame (333 us) to lru built in",
        "two shadow arms add at most 2% of a 60 Hz frame (333 us) to none",
    ];
    for ((name, goal), ours) in ROWS.into_iter().zip(goals).zip(others) {
        let met = Some(ours - plain <= 0.02 * FRAME_TIME.as_micros() as f64);
        Row { name, ours: Some(ours), baseline: Some(plain), unit: "us a frame", goal, met }.print();
    }
    Ok(())
}

fn build_module() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--package", "hotshade-policy-lru", "--example", "policy-lru"]);
    if !cargo.args((!cfg!(debug_assertions)).then_some("--release")).status()?.success() {
        return Err("cannot build the module".into());
    }
    Ok(std::env::current_exe()?.with_file_name("examples").join(format!("{DLL_PREFIX}policy_lru{DLL_SUFFIX}")))
}

/// Microseconds of processor time for a frame.
fn play(module: Option<&Path>, experiment: &str) -> Result<f64> {
    let (plugins, folder) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fs::write(plugins.path().join("hotshade.toml"), [POLICY, experiment].concat())?;
    if let Some(module) = module {
        fs::copy(module, plugins.path().join(format!("lru{DLL_SUFFIX}")))?;
    }
    let memory_budget = ((WINDOW + 20) * ENTRY_BYTES) as u64;
    let runtime = Runtime::new(Config {
        plugins: Settings { dir: Some(plugins.path().into()), watch: true, ..Settings::default() },
        cache: hotshade_cache::Config { folder: Some(folder.path().into()), memory_budget, ..Default::default() },
        ..Config::default()
    })?;
    let kind = runtime.cache().define(KindSpec::new("pipeline", 1))?;
    let keys: Vec<_> = (0..ENTRIES).map(|number| kind.key(&[&number.to_le_bytes()])).collect();
    let frame = |number: usize| {
        let began = Instant::now();
        for key in (0..DRAWS).map(|draw| &keys[(number + draw % WINDOW) % ENTRIES]) {
            let _pin = runtime.cache().get_or_build(key, |built| {
                built.put(key, vec![0u8; ENTRY_BYTES]);
                Ok::<_, Infallible>(())
            });
        }
        runtime.end_frame();
        std::thread::sleep(FRAME_TIME.saturating_sub(began.elapsed()));
    };
    // Everything is built and stored first, so that each timed frame has one reload and one eviction.
    (0..ENTRIES).step_by(20).for_each(frame);
    runtime.flush(Duration::from_secs(60));
    (0..20).for_each(frame);
    let start = ProcessTime::now();
    (20..20 + FRAMES).for_each(frame);
    let time = start.elapsed().as_secs_f64() * 1e6 / FRAMES as f64;

    let status = runtime.plugins().status();
    let lru = status.plugins.iter().find(|plugin| plugin.name == "lru" && plugin.state == State::Active);
    let is_running = status.sections["experiment"].get("outcome").is_some_and(|outcome| outcome.is_null());
    if lru.map(|lru| lru.file.is_some()) != Some(module.is_some()) || is_running == experiment.is_empty() {
        return Err(format!("the host did not run what was asked: {status:?}").into());
    }
    runtime.shutdown(Duration::from_secs(60));
    Ok(time)
}
