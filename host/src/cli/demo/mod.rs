//! `hotshade demo`: plays the built-in title through the calls that an emulator makes, and checks every frame.

mod frame_log;
mod painter;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hotshade::internal::executor::{Executor, Interpreter, gpu};
use hotshade::internal::experiment::Unit;
use hotshade::job;
use hotshade::job::Memory;
use hotshade::runtime::{Code, Config, PluginSettings, Registration, Runtime, Schedule, Shader};
use hotshade_plugin_api::compile::{Register, Role};
use hotshade_title::picture::Quality;
use hotshade_title::{self as title, OUTPUT_ADDRESS, OUTPUT_SIZE, Script};
use serde::Serialize;

use crate::interrupt::Interrupt;
use crate::output::Output;
use crate::shared::{DeviceArgs, seconds};
use frame_log::FrameLog;
use painter::Painter;

const FRAME_TIME: Duration = Duration::from_micros(16_667);
/// Enough for one area of the title, and too little for a lap.
const DEFAULT_BUDGET: u64 = 128 << 10;
/// Likewise, what the picture adds.
const PICTURE_BUDGET: u64 = 640 << 10;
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
    /// The cache's memory budget, such as 4MiB [default: 768 KiB, or 128 KiB with no picture, and the cache is emptied once after loading]
    #[arg(long, value_name = "BYTES", value_parser = crate::replay::size)]
    memory_budget: Option<u64>,
    /// Add the session to this trace, for `hotshade replay`
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// At the end, draw the last frame larger, check it, and save it as a PNG file
    #[arg(long, value_name = "FILE", conflicts_with = "interpret")]
    screenshot: Option<PathBuf>,
    /// Write each frame's time to this file, as CSV
    #[arg(long, value_name = "FILE")]
    frame_times: Option<PathBuf>,
    /// Register only the title's first N compute shaders, and draw no picture unless asked to
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(Script::FEWEST_SHADERS as i64..))]
    shaders: Option<u32>,
    /// Run each compute shader in turn, one a frame, in place of the title's own play
    #[arg(long)]
    gallery: bool,
    /// Draw the picture even with --shaders or --gallery
    #[arg(long, conflicts_with = "interpret")]
    picture: bool,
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
    /// Frames with a wrong dispatch or picture, and a wrong screenshot.
    mismatches: u64,
    /// Those that were drawn and compared with the source's.
    pictures: u64,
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
    let log = args.frame_times.as_deref().map(FrameLog::create).transpose()?;
    if let Some(file) = &args.screenshot {
        check_writable(file)?;
    }
    let mut memory = title::memory_with_code(&guest);
    let painter = args.paints()?.then(|| Painter::new(Quality::PLAY, 0, &mut memory));
    let photographer = args.screenshot.is_some().then(|| Painter::new(Quality::SCREENSHOT, 1, &mut memory));
    let executor = open_executor(&args, Memory::with_contents(&std::mem::take(&mut memory)))?;

    // A policy can only let go of what is stored, so there is always a folder.
    let scratch =
        args.cache.is_none().then(|| tempfile::tempdir().context("cannot make a cache folder")).transpose()?;
    let folder = args.cache.clone().or(scratch.as_ref().map(|scratch| scratch.path().to_owned()));
    let memory_budget = args.memory_budget.unwrap_or(DEFAULT_BUDGET + painter.as_ref().map_or(0, |_| PICTURE_BUDGET));
    let runtime = Runtime::new(Config {
        plugins: PluginSettings { dir: args.plugins.clone(), watch: true, ..Default::default() },
        cache: hotshade_cache::Config { folder, memory_budget, trace: args.trace.clone(), ..Default::default() },
        ..Default::default()
    })?;
    runtime.set_context("title", "the hotshade demo");
    runtime.set_context("gpu", executor.name());
    output.text(format_args!("Playing the title on {}. Ctrl-C stops it.", executor.name()))?;

    let failures = args.save_failures.clone().map(|folder| (folder, HashSet::new()));
    let (registered, pictures, mismatches, first_mismatch) = Default::default();
    let mut game =
        Game { runtime, executor, guest, registered, painter, pictures, mismatches, first_mismatch, failures };
    let played = game.load(&args, memory_budget, &interrupt).and_then(|()| game.play(&args, log, &interrupt));
    let played = played.and_then(|frames| match photographer.zip(args.screenshot.as_deref()) {
        Some((photographer, file)) => {
            game.screenshot(&args, photographer, frames.saturating_sub(1), file).map(|()| frames)
        }
        None => Ok(frames),
    });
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

impl Args {
    fn last_frame(&self) -> u64 {
        self.frames.unwrap_or(if self.plugins.is_some() || self.seconds.is_some() { u64::MAX } else { 600 })
    }

    /// Whether each frame draws the picture. It is an error to ask for one where there can be none.
    fn paints(&self) -> Result<bool> {
        let is_default = !self.interpret && !self.gallery && self.shaders.is_none();
        let is_needed = self.picture || self.screenshot.is_some();
        if !is_default && !is_needed {
            return Ok(false);
        }
        let obstacle = match gpu::device(self.device.settings().device.as_deref().unwrap_or_default()) {
            Ok(device) => device.lacks_for_draws.map(|lacks| format!("{} lacks {lacks}", device.name)),
            Err(error @ gpu::Error::NoDevice(_)) => Some(error.to_string()),
            Err(error) => return Err(error.into()),
        };
        match obstacle {
            Some(obstacle) if is_needed => bail!("cannot draw the picture: {obstacle}"),
            Some(obstacle) => log::warn!("playing only the compute part: {obstacle}"),
            None => return Ok(is_default || self.picture),
        }
        Ok(false)
    }
}

/// Fails before the play, and not after it. A file that is there already is left as it is.
fn check_writable(file: &Path) -> Result<()> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let tried =
        if file.exists() { std::fs::File::options().append(true).open(file) } else { tempfile::tempfile_in(folder) };
    tried.map(drop).with_context(|| format!("{}: cannot write", file.display()))
}

/// Gives guest memory to the Vulkan device if there is one.
fn open_executor(args: &Args, memory: Memory) -> Result<Box<dyn Executor>> {
    if !args.interpret {
        match gpu::DeviceExecutor::new(&args.device.settings(), memory.clone()) {
            Err(error @ gpu::Error::NoDevice(_)) => log::warn!("running on the interpreter: {error}"),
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
    painter: Option<Painter>,
    pictures: u64,
    mismatches: u64,
    first_mismatch: Option<String>,
    /// Where failures are saved, and the shaders that have one there. `None` stands for the picture.
    failures: Option<(PathBuf, HashSet<Option<usize>>)>,
}

impl Game {
    /// The loading screen: announces every shader at once, and waits for the last session's first pipelines and for
    /// what the `prepare` policy wants done ahead.
    fn load(&mut self, args: &Args, budget: u64, interrupt: &Interrupt) -> Result<()> {
        let prewarm = self.executor.prewarm(&self.runtime)?;
        for shader in &self.guest {
            let registers = registers(*shader);
            // Like a real game, the title does not say where its code ends.
            let programs = [Code { role: Role::COMPUTE, address: shader.address(), size: None }];
            let request = Registration { programs: &programs, registers: &registers, target: self.executor.target() };
            let handle = self.runtime.register(&request, Schedule::Background, &mut self.executor.memory());
            self.registered.push(handle.with_context(|| format!("cannot register {}", shader.name()))?);
        }
        if let Some(painter) = &mut self.painter {
            painter.register(&self.runtime, &*self.executor, Schedule::Background)?;
            let frames = (0..args.last_frame().min(Script::LAP)).take_while(|_| !interrupt.happened());
            painter.expect(frames, self.executor.name(), &args.device.settings())?;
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
            self.runtime.cache().set_memory_budget(budget);
        }
        Ok(())
    }

    /// Returns the number of frames played.
    fn play(&mut self, args: &Args, mut log: Option<FrameLog>, interrupt: &Interrupt) -> Result<u64> {
        let (script, last, start) = (Script::new(&self.guest), args.last_frame(), Instant::now());
        let mut frame = 0;
        while frame < last && args.seconds.is_none_or(|limit| start.elapsed() < limit) && !interrupt.happened() {
            let (began, stalled) = (Instant::now(), self.runtime.counters().stall_us);
            let in_calls = self.executor.runtime_time();
            if args.gallery {
                self.frame(frame, std::iter::once(frame as usize % self.guest.len()))?;
            } else {
                self.frame(frame, script.frame(frame))?;
            }
            let ending = Instant::now();
            self.runtime.end_frame();
            if let Some(log) = &mut log {
                let ours = self.executor.runtime_time() - in_calls + ending.elapsed();
                log.add(frame, began.elapsed(), self.runtime.counters().stall_us - stalled, ours)?;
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
                self.note_mismatch(format!("{}: {fault}", place(self)));
            }
        }
        if let Some(painter) = self.painter.take() {
            let painted = self.paint(&painter, frame, format_args!("frame {frame}, the picture"));
            self.painter = Some(painter);
            is_wrong |= !painted?;
        }
        self.mismatches += u64::from(is_wrong);
        Ok(())
    }

    /// Draws a picture, and says whether it is right.
    fn paint(&mut self, painter: &Painter, frame: u64, place: std::fmt::Arguments<'_>) -> Result<bool> {
        let fault = painter.paint(&self.runtime, &mut *self.executor, frame).with_context(|| place.to_string())?;
        self.pictures += 1;
        let Some(fault) = fault else { return Ok(true) };
        if let Some((folder, saved)) = &mut self.failures
            && saved.insert(None)
        {
            painter.save_failure(&mut *self.executor, frame, folder).unwrap_or_else(|cause| log::error!("{cause:#}"));
        }
        self.note_mismatch(format!("{place}: {fault}"));
        Ok(false)
    }

    /// Saves it even if it is wrong, so that the fault can be seen.
    fn screenshot(&mut self, args: &Args, mut painter: Painter, frame: u64, file: &Path) -> Result<()> {
        painter.register(&self.runtime, &*self.executor, Schedule::Deferred)?;
        painter.expect(std::iter::once(frame), self.executor.name(), &args.device.settings())?;
        self.mismatches += u64::from(!self.paint(&painter, frame, format_args!("the screenshot"))?);
        painter.picture().save_as(self.executor.memory(), file)
    }

    fn note_mismatch(&mut self, text: String) {
        if self.first_mismatch.is_none() {
            log::error!("{text}");
            self.first_mismatch = Some(text);
        }
    }

    /// Runs one shader, and says what is wrong with its results, if anything.
    fn dispatch(&mut self, index: usize, tick: u32) -> Result<Option<String>> {
        let (shader, target) = (self.guest[index], OUTPUT_ADDRESS..OUTPUT_ADDRESS + OUTPUT_SIZE as u64);
        self.executor.write(OUTPUT_ADDRESS, &[0; OUTPUT_SIZE])?;
        self.executor.dispatch(&self.runtime, &self.registered[index], &shader.user_data(tick), shader.groups())?;
        let before = self.executor.gpu_time();
        let stray = self.executor.finish(&[target])?;
        // The interpreter has no clock.
        if self.executor.gpu_time() > before {
            self.runtime.add_gpu_time(self.executor.gpu_time() - before);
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
        if !saved.insert(Some(index)) {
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
            pictures: self.pictures,
            shaders: self.registered.len() + self.painter.as_ref().map_or(0, Painter::shader_count),
            builds: self.runtime.counters().builds,
            driver_builds: self.executor.driver_builds(),
            reloads: cache.reloads,
            peak_bytes: cache.peak_bytes,
            swaps: self.runtime.counters().swaps,
            device: self.executor.name().to_owned(),
        }
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { frames, mismatches, pictures, shaders, builds, driver_builds, reloads, swaps, .. } = self;
        writeln!(f, "Frames        {frames}, of which {mismatches} were wrong")?;
        writeln!(f, "Pictures      {pictures} compared with the GLSL source's")?;
        writeln!(f, "Shaders       {shaders}")?;
        writeln!(f, "Builds        {builds} by the recompiler, {driver_builds} by the driver")?;
        writeln!(f, "Reloads       {reloads}")?;
        writeln!(f, "Peak memory   {}", Unit::Bytes.show(self.peak_bytes as f64))?;
        write!(f, "Plugin swaps  {swaps}")
    }
}
