//! `hotshade demo`: plays the built-in title through the calls that an emulator makes, and checks every frame.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use hotshade::executor::{Executor, Interpreter, Memory};
use hotshade::experiment::Unit;
use hotshade::runtime::{Code, Config, Registration, Runtime, Schedule, Shader};
use hotshade::{job, plugins, vulkan};
use hotshade_plugin_api::compile::{Register, Role};
use hotshade_title::{self as title, OUTPUT_ADDRESS, OUTPUT_SIZE, Script};
use serde::Serialize;

use crate::interrupt::Interrupt;
use crate::output::Output;
use crate::shared::{DeviceArgs, seconds};

const FRAME_TIME: Duration = Duration::from_micros(16_667);
/// Enough for one area of the title, and too little for a lap.
const DEFAULT_BUDGET: u64 = 128 << 10;
/// The loading screen waits for so many, which covers a lap. The others are prewarmed during play.
const FIRST_PIPELINES: u64 = 64;
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// Load plugins from this directory, and follow it while playing
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
    /// Keep compiled shaders here [default: a temporary folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Stop after this many frames [default: 600; with --plugins or --seconds, no limit]
    #[arg(long, value_name = "N")]
    frames: Option<u64>,
    /// Stop after playing for this long
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
    /// The cache's memory budget [default: 128 KiB, and the cache is emptied once after loading]
    #[arg(long, value_name = "BYTES")]
    memory_budget: Option<u64>,
    /// Add the session to this trace, for `hotshade replay`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Register only the title's first N shaders
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(Script::FEWEST_SHADERS as i64..))]
    shaders: Option<u32>,
    /// Draw each shader in turn, one a frame, in place of the title's own play
    #[arg(long)]
    gallery: bool,
    /// Save the first failure of each shader in this folder, as a job for `hotshade bisect`
    #[arg(long, value_name = "DIR")]
    save_failures: Option<PathBuf>,
    /// Run on the interpreter even if there is a Vulkan device
    #[arg(long)]
    interpret: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Serialize)]
struct Summary {
    frames: u64,
    /// Frames with a wrong dispatch in them.
    mismatches: u64,
    shaders: usize,
    builds: u64,
    driver_builds: u64,
    reloads: u64,
    peak_bytes: u64,
    swaps: u64,
    device: String,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let interrupt = Interrupt::catch()?;
    let mut guest = title::shaders();
    guest.truncate(args.shaders.map_or(usize::MAX, |count| count as usize));
    let executor = open_executor(&args, &guest)?;

    // A policy can only let go of what is stored, so there is always a folder.
    let scratch =
        args.cache.is_none().then(|| tempfile::tempdir().context("cannot make a cache folder")).transpose()?;
    let folder = args.cache.clone().or(scratch.as_ref().map(|scratch| scratch.path().to_owned()));
    let memory_budget = args.memory_budget.unwrap_or(DEFAULT_BUDGET);
    let runtime = Runtime::new(Config {
        plugins: plugins::Settings { dir: args.plugins.clone(), watch: true, ..Default::default() },
        cache: hotshade_cache::Config { folder, memory_budget, trace: args.trace.clone(), ..Default::default() },
        ..Default::default()
    })?;
    runtime.set_context("title", "the hotshade demo");
    runtime.set_context("gpu", executor.name());
    output.text(format_args!("Playing a title of {} shaders on {}. Ctrl-C stops it.", guest.len(), executor.name()))?;

    let failures = args.save_failures.clone().map(|folder| (folder, HashSet::new()));
    let mut game =
        Game { runtime, executor, guest, registered: Vec::new(), mismatches: 0, first_mismatch: None, failures };
    let played = game.load(&args, &interrupt).and_then(|()| game.play(&args, &interrupt));
    if !game.runtime.shutdown(SHUTDOWN_LIMIT) {
        log::warn!("not everything that was built could be stored");
    }

    let summary = game.summary(played?);
    output.result(&summary, &summary)?;
    if let Some(first) = game.first_mismatch {
        return Err(anyhow!("{} of {} frames were wrong; the first was {first}", summary.mismatches, summary.frames));
    }
    let complaints = game.executor.validation_messages();
    ensure!(complaints == 0, "the Vulkan validation layer reported {complaints} problems");
    Ok(())
}

pub fn registers(shader: title::Shader) -> Vec<Register> {
    let register = |(name, value)| Some(Register { id: job::register_id(name)?, value });
    shader.registers().into_iter().filter_map(register).collect()
}

/// Lays out guest memory, and gives it to the Vulkan device if there is one.
fn open_executor(args: &Args, guest: &[title::Shader]) -> Result<Box<dyn Executor>> {
    let memory = Memory::with_contents(&title::memory_with_code(guest));
    if !args.interpret {
        match vulkan::DeviceExecutor::new(&args.device.settings(), memory.clone()) {
            Err(error @ vulkan::Error::NoDevice(_)) => log::warn!("running on the interpreter: {error}"),
            device => return Ok(Box::new(device?)),
        }
    }
    Ok(Box::new(Interpreter::new(memory).with_timeout(args.device.settings().timeout)))
}

struct Game {
    runtime: Runtime,
    executor: Box<dyn Executor>,
    guest: Vec<title::Shader>,
    /// The runtime's handle for each of `guest`.
    registered: Vec<Shader>,
    mismatches: u64,
    first_mismatch: Option<String>,
    /// Where failures are saved, and the shaders that have one there.
    failures: Option<(PathBuf, HashSet<usize>)>,
}

impl Game {
    /// The loading screen: announces every shader at once, and waits for the last session's first pipelines and for
    /// what the `prepare` policy wants done ahead.
    fn load(&mut self, args: &Args, interrupt: &Interrupt) -> Result<()> {
        let prewarm = self.executor.prewarm(&self.runtime)?;
        for shader in &self.guest {
            let registers = registers(*shader);
            // Like a real game, the title does not say where its code ends.
            let programs = [Code { role: Role::COMPUTE, address: shader.address(), size: None }];
            let request = Registration { programs: &programs, registers: &registers, target: self.executor.target() };
            let handle = self.runtime.register(&request, Schedule::Background, &mut self.executor.memory());
            self.registered.push(handle.with_context(|| format!("cannot register {}", shader.name()))?);
        }
        let is_warming =
            || prewarm.iter().map(|it| it.progress()).any(|it| !it.is_finished && it.done < FIRST_PIPELINES);
        while (self.runtime.counters().pending > 0 || is_warming()) && !interrupt.happened() {
            std::thread::sleep(FRAME_TIME);
        }
        // Loading leaves a budget this small full of shaders that are never drawn, whatever the residency policy.
        if args.memory_budget.is_none() {
            self.runtime.flush(Duration::from_secs(2));
            self.runtime.cache().set_memory_budget(0);
            self.runtime.cache().set_memory_budget(DEFAULT_BUDGET);
        }
        Ok(())
    }

    /// Returns the number of frames played.
    fn play(&mut self, args: &Args, interrupt: &Interrupt) -> Result<u64> {
        let endless = args.plugins.is_some() || args.seconds.is_some();
        let last = args.frames.unwrap_or(if endless { u64::MAX } else { 600 });
        let (script, start) = (Script::new(&self.guest), Instant::now());
        let mut frame = 0;
        while frame < last && args.seconds.is_none_or(|limit| start.elapsed() < limit) && !interrupt.happened() {
            let began = Instant::now();
            if args.gallery {
                self.frame(frame, std::iter::once(frame as usize % self.guest.len()))?;
            } else {
                self.frame(frame, script.frame(frame))?;
            }
            frame += 1;
            std::thread::sleep(FRAME_TIME.saturating_sub(began.elapsed()));
        }
        Ok(frame)
    }

    fn frame(&mut self, frame: u64, shaders: impl Iterator<Item = usize>) -> Result<()> {
        let mut is_wrong = false;
        for index in shaders {
            let place = |game: &Self| format!("frame {frame}, shader {}", game.guest[index].name());
            let outcome = self.dispatch(index, frame as u32);
            if !matches!(outcome, Ok(None)) {
                self.save_failure(index, frame as u32).unwrap_or_else(|cause| log::error!("{cause:#}"));
            }
            if let Some(fault) = outcome.with_context(|| place(self))? {
                is_wrong = true;
                if self.first_mismatch.is_none() {
                    log::error!("{}: {fault}", place(self));
                    self.first_mismatch = Some(format!("{}: {fault}", place(self)));
                }
            }
        }
        self.mismatches += u64::from(is_wrong);
        self.runtime.end_frame();
        Ok(())
    }

    /// Runs one shader, and says what is wrong with its results, if anything.
    fn dispatch(&mut self, index: usize, tick: u32) -> Result<Option<String>> {
        let (shader, target) = (self.guest[index], OUTPUT_ADDRESS..OUTPUT_ADDRESS + OUTPUT_SIZE as u64);
        self.executor.write(OUTPUT_ADDRESS, &[0; OUTPUT_SIZE])?;
        self.executor.dispatch(&self.runtime, &self.registered[index], &shader.user_data(tick), shader.groups())?;
        let submitted = Instant::now();
        let stray = self.executor.finish(&[target])?;
        // The demo has no timestamp queries, so the wait for the device stands for its time.
        if !self.executor.gpu_time().is_zero() {
            self.runtime.add_gpu_time(submitted.elapsed());
        }
        if let Some(address) = stray {
            return Ok(Some(format!("it reached outside guest memory, at {address:#x}")));
        }
        let results = self.executor.memory().get(OUTPUT_ADDRESS, OUTPUT_SIZE as u64)?;
        self.runtime.add_output(results);
        Ok(shader.check(tick, results.try_into()?).err().map(|mismatch| mismatch.to_string()))
    }

    /// Saves a dispatch as a job, if that was asked for and the shader has none yet.
    fn save_failure(&mut self, index: usize, tick: u32) -> Result<()> {
        let Some((folder, saved)) = &mut self.failures else { return Ok(()) };
        if !saved.insert(index) {
            return Ok(());
        }
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        self.executor.write(OUTPUT_ADDRESS, &[0; OUTPUT_SIZE])?;
        let shader = self.guest[index];
        let (name, size) = (shader.name(), Some(shader.code().len() as u64));
        let inputs: Vec<_> = title::memory().iter().map(|(at, bytes)| *at..at + bytes.len() as u64).collect();
        let output = OUTPUT_ADDRESS..OUTPUT_ADDRESS + OUTPUT_SIZE as u64;
        let capture = job::Capture {
            name: &name,
            registration: &Registration {
                programs: &[Code { role: Role::COMPUTE, address: shader.address(), size }],
                registers: &registers(shader),
                target: self.executor.target(),
            },
            user_data: &shader.user_data(tick),
            work: &job::Work::Dispatch(shader.groups()),
            inputs: &inputs,
            outputs: std::slice::from_ref(&output),
        };
        capture.save(&mut self.executor.memory(), &folder.join(name.replace(['/', '#'], "-") + ".json"))?;
        Ok(())
    }

    fn summary(&self, frames: u64) -> Summary {
        let cache = self.runtime.cache().counters();
        Summary {
            frames,
            mismatches: self.mismatches,
            shaders: self.registered.len(),
            builds: self.runtime.counters().builds,
            driver_builds: self.executor.driver_builds(),
            reloads: cache.reloads,
            peak_bytes: cache.peak_bytes,
            swaps: self.runtime.plugins().swaps(),
            device: self.executor.name().to_owned(),
        }
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { frames, mismatches, builds, driver_builds, reloads, swaps, .. } = self;
        writeln!(f, "Frames        {frames}, of which {mismatches} were wrong")?;
        writeln!(f, "Builds        {builds} by the recompiler, {driver_builds} by the driver")?;
        writeln!(f, "Reloads       {reloads}")?;
        writeln!(f, "Peak memory   {}", Unit::Bytes.show(self.peak_bytes as f64))?;
        write!(f, "Plugin swaps  {swaps}")
    }
}
