//! `hotshade cache warm`: builds what a title has used, for this machine's driver and these plugins, ahead of its start.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use hotshade::internal::executor::gpu::Warmer;
use hotshade::pipeline::Method;
use hotshade::runtime::{Config, Runtime};
use hotshade_cache::Folder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::Output;
use crate::interrupt::Interrupt;
use crate::shared::DeviceArgs;

const TICK: Duration = Duration::from_millis(100);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(300);
/// Bounds the writes that wait for a slow disk.
const MEMORY_BUDGET: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The cache folder
    dir: PathBuf,
    /// Use the plugins in this directory, as the title will
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Serialize)]
struct Report {
    total: u64,
    done: u64,
    skipped: u64,
    builds: u64,
    driver_builds: u64,
    restored: u64,
    method: Method,
    entries: u64,
    bytes: u64,
    device: String,
    driver: String,
}

pub fn run(args: Args, output: &Output) -> Result<()> {
    let (folder, interrupt) = (Folder::open(&args.dir)?, Interrupt::catch()?);
    let mut config = Config { workers: std::thread::available_parallelism()?.get() + 1, ..Config::default() };
    config.plugins.dir = args.plugins;
    (config.cache.folder, config.cache.memory_budget) = (Some(args.dir), MEMORY_BUDGET);
    let runtime = Runtime::new(config)?;
    let warmer = Warmer::start(&runtime, &args.device.settings())?;

    let style = ProgressStyle::with_template("Warming {wide_bar} {pos} of {len}, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    while !warmer.prewarm().wait(TICK) {
        if interrupt.happened() {
            warmer.prewarm().cancel();
        }
        let progress = warmer.prewarm().progress();
        bar.set_length(progress.total);
        bar.set_position(progress.done);
    }
    drop(bar);
    let is_stored = runtime.shutdown(SHUTDOWN_LIMIT);

    let (progress, counters, stats) = (warmer.prewarm().progress(), warmer.counters(), folder.stats());
    let report = Report {
        total: progress.total,
        done: progress.done,
        skipped: progress.skipped,
        builds: runtime.counters().builds,
        driver_builds: counters.driver_builds,
        restored: counters.restored,
        method: counters.method,
        entries: stats.entries,
        bytes: stats.bytes,
        device: warmer.device().name.clone(),
        driver: warmer.device().driver.clone(),
    };
    output.result(&report, &report)?;
    let complaints = warmer.validation_messages();
    ensure!(complaints == 0, "the Vulkan validation layer reported {complaints} problems");
    ensure!(is_stored, "not all that was built could be stored");
    ensure!(
        report.done == report.total,
        "stopped after {} of {} pipelines and shaders, which are kept",
        report.done,
        report.total
    );
    Ok(())
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { total, done, skipped, builds, driver_builds, restored, device, driver, .. } = self;
        if *total == 0 {
            return write!(f, "No title has used a pipeline through this cache, so there is nothing to warm.");
        }
        writeln!(f, "Device     {device}, {driver}")?;
        writeln!(f, "Warmed     {done} of {total} pipelines and shaders, of which {skipped} could not be made")?;
        write!(f, "Builds     {builds} by the recompiler, {driver_builds} by the driver, which restored {restored}")?;
        if self.method == Method::None {
            write!(f, "\nNo pipeline is stored for this driver, so it will compile them at each start.")?;
        }
        Ok(())
    }
}
