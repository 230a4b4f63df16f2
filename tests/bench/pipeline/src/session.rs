//! What is measured. Each session is a process of its own, so that a driver remembers nothing of the last.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ash::vk;
use hotshade::internal::plugins::Plugins;
use hotshade::pipeline::{Description, Method, Pipeline, Program, Settings, Spirv, Stage, Store};
use hotshade::runtime::{Config, Layout, Runtime};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::device::{Device, description};
use crate::workload::{Guest, Set, Workload};

/// The pipelines that a first frame needs.
pub const FIRST_FRAME: u32 = 100;
pub const RESTORED: u32 = 1000;
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    pub device: String,
    pub workload: PathBuf,
    pub set: Set,
    /// Our cache folder, or the baseline's file.
    pub path: PathBuf,
    pub binaries: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    /// Draws a first frame, and then uses these.
    Fill(Range<u32>),
    FillPlain,
    /// Compiles each program once, on one thread. The time is scaled to [`RESTORED`].
    Compile,
    RestorePlain,
    RestoreAhead,
    RestoreOnDemand,
    FirstFrame,
    /// Prewarms, and draws with guest shaders, under this edition of the pass.
    Play(u32),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    /// To open the device.
    pub device_ms: f64,
    /// From then to the end of the task.
    pub ms: f64,
    /// What the resident set grew by in that time.
    pub megabytes: f64,
    pub stores: bool,
    pub driver_builds: u64,
    pub hashes: Vec<[u8; 32]>,
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn resident_megabytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok());
    kibibytes.unwrap_or(f64::NAN) * 1024.0 / 1e6
}

fn on_every_core(numbers: Range<u32>, work: impl Fn(u32) -> Result + Sync) -> Result {
    let next = AtomicU32::new(numbers.start);
    let take = || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|it| *it < numbers.end);
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..cores()).map(|_| scope.spawn(|| take().try_for_each(&work))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a thread panicked")?)
    })
}

struct Running<'a> {
    session: &'a Session,
    workload: Workload,
    device: Device,
    device_ms: f64,
    start: (Instant, f64),
}

impl Session {
    pub fn run(&self, task: Task) -> Result<Outcome> {
        let (workload, start) = (serde_json::from_slice(&fs::read(&self.workload)?)?, Instant::now());
        let (device, device_ms) = (Device::open(&self.device)?, start.elapsed().as_secs_f64() * 1e3);
        let megabytes = resident_megabytes();
        Running { session: self, workload, device, device_ms, start: (Instant::now(), megabytes) }.run(task)
    }
}

impl Running<'_> {
    fn run(&self, task: Task) -> Result<Outcome> {
        let Self { session: Session { set, path, .. }, workload, device, .. } = self;
        let make = |cache, number| device.make_pipeline(cache, &workload.module(*set, number));
        let (usual, busy) = (Settings::default(), Settings { workers: cores() + 1, ..Settings::default() });
        match task {
            Task::FillPlain => {
                let cache = device.open_cache(&[])?;
                on_every_core(0..RESTORED, |number| make(cache, number))?;
                fs::write(path, device.cache_data(cache)?)?;
                Ok(self.measure())
            }
            Task::Compile => {
                // The first compile of a process also loads the compiler.
                make(vk::PipelineCache::null(), RESTORED)?;
                let (start, count) = (Instant::now(), workload.period(*set));
                (0..count).try_for_each(|number| make(vk::PipelineCache::null(), number))?;
                let ms = start.elapsed().as_secs_f64() * 1e3 * f64::from(RESTORED) / f64::from(count);
                Ok(Outcome { ms, ..Outcome::default() })
            }
            Task::RestorePlain => {
                let cache = device.open_cache(&fs::read(path)?)?;
                (0..RESTORED).try_for_each(|number| make(cache, number))?;
                Ok(self.measure())
            }
            Task::Fill(numbers) => self.with_store(None, busy, |_, store| {
                (0..FIRST_FRAME).try_for_each(|number| self.request(store, number, Store::try_get).map(drop))?;
                on_every_core(0..FIRST_FRAME, |number| self.get(store, number).map(drop))?;
                on_every_core(numbers, |number| self.get(store, number).map(drop)).map(|()| Vec::new())
            }),
            Task::RestoreAhead => self.with_store(None, Settings { prewarm_threads: 1, ..usual }, |_, store| {
                let prewarm = store.prewarm(None)?;
                let is_done = prewarm.wait(PATIENCE)
                    && prewarm.progress().done - prewarm.progress().skipped == u64::from(RESTORED);
                if is_done { Ok(Vec::new()) } else { Err("the prewarm left pipelines out".into()) }
            }),
            Task::RestoreOnDemand => self.with_store(None, usual, |_, store| {
                (0..RESTORED).try_for_each(|number| self.get(store, number).map(drop)).map(|()| Vec::new())
            }),
            Task::FirstFrame => self.with_store(None, usual, |_, store| {
                store.prewarm(None)?;
                (0..FIRST_FRAME).try_for_each(|number| self.get(store, number).map(drop)).map(|()| Vec::new())
            }),
            Task::Play(edition) => {
                let (plugins, mut passes) = (tempfile::tempdir()?, Plugins::open(Default::default())?.status().passes);
                passes.push("edit".into());
                fs::write(
                    plugins.path().join("hotshade.toml"),
                    format!("passes = {passes:?}\noptions.edit.edition = {edition}"),
                )?;
                hotshade::internal::plugins::link(&crate::edit::BUILTIN);
                self.with_store(Some(plugins.path()), busy, |runtime, store| self.play(runtime, store))
            }
        }
    }

    /// Gives the hash of each shader's module.
    fn play(&self, runtime: &Runtime, store: &Store) -> Result<Vec<[u8; 32]>> {
        let (target, guest, mut hashes) =
            (hotshade::internal::executor::gpu::device(&self.session.device)?.target, Guest::new(), Vec::new());
        store.prewarm(Some(&target))?.wait(PATIENCE);
        for &shader in &guest.shaders {
            let (shader, resolved) = guest.resolve(runtime, &target, shader)?;
            let program = Program::Resolved { shader: &shader, layout: &Layout::default(), resolved: &resolved };
            store.try_get(&Description::default(), &[program])?;
            hashes.extend(resolved.modules().map(|module| module.hash()));
        }
        runtime.flush(PATIENCE);
        Ok(hashes)
    }

    fn with_store(
        &self,
        plugins: Option<&Path>,
        settings: Settings,
        work: impl FnOnce(&Runtime, &Store) -> Result<Vec<[u8; 32]>>,
    ) -> Result<Outcome> {
        let mut config = Config::default();
        (config.cache.folder, config.plugins.dir) = (Some(self.session.path.clone()), plugins.map(Path::to_owned));
        let runtime = Runtime::new(config)?;
        let store = self.device.open_store(&runtime, &Settings { binaries: self.session.binaries, ..settings })?;
        let (hashes, measured, counters) = (work(&runtime, &store)?, self.measure(), store.counters());
        let outcome = Outcome {
            hashes,
            stores: counters.method != Method::None,
            driver_builds: counters.driver_builds,
            ..measured
        };
        if runtime.shutdown(PATIENCE) { Ok(outcome) } else { Err("not everything was stored".into()) }
    }

    fn get(&self, store: &Store, number: u32) -> Result<Pipeline> {
        self.request(store, number, Store::get)
    }

    fn request<T>(
        &self,
        store: &Store,
        number: u32,
        call: fn(&Store, &Description, &[Program<'_>]) -> std::result::Result<T, hotshade::runtime::Error>,
    ) -> Result<T> {
        let code = Spirv::new(self.workload.module(self.session.set, number))?;
        Ok(call(store, &description(), &[Program::Own { stage: &Stage::default(), code: &code }])?)
    }

    fn measure(&self) -> Outcome {
        let ms = self.start.0.elapsed().as_secs_f64() * 1e3;
        Outcome { device_ms: self.device_ms, ms, megabytes: resident_megabytes() - self.start.1, ..Outcome::default() }
    }
}
