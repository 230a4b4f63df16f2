//! The restart method: the emulator's own command is run afresh for each arm, several times.
//!
//! Each run gets a folder beneath the plugin directory, with copies of the plugins and of the cache, and an environment
//! variable names it. So the user's own files never change, however the experiment ends.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hotshade_cache::Counters;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::design::{Arm, Design, Metric};
use super::report::{ArmReport, Basis, Observed, Report, Unit};
use super::session::Session;
use super::soundness::Subject;
use super::stats::Sample;
use crate::plugins::{Activation, Control, PluginStatus, Settings, State, Status};

/// Holds the name of a run's folder.
pub const VARIABLE: &str = "HOTSHADE_RUN";
const PREFIX: &str = ".hotshade-run-";
const CACHE: &str = "cache";
const RESULT: &str = "result.json";

/// The host's side of a run.
pub(crate) struct Run {
    folder: PathBuf,
    output: Mutex<Option<blake3::Hasher>>,
}

/// What a run leaves in its folder.
#[derive(Serialize, Deserialize)]
struct Measured {
    session: Session,
    status: Status,
    frames: u64,
    stall_us: u64,
    builds: u64,
    reloads: u64,
    peak_bytes: u64,
    disk_bytes: u64,
    bytes_written: u64,
    resident_set: Option<u64>,
    output: Option<String>,
}

impl Run {
    /// If this process is a run on the host's plugin directory, points both settings at the run's copies.
    pub fn join(plugins: &mut Settings, cache: &mut hotshade_cache::Config) -> Option<Self> {
        let name = std::env::var(VARIABLE).ok().filter(|name| name.starts_with(PREFIX))?;
        // A name and no path, so that nothing is loaded from outside the directory that the host was given.
        let is_name = Path::new(&name).file_name() == Some(OsStr::new(&name));
        let folder = std::path::absolute(plugins.dir.as_ref()?.join(&name)).ok()?;
        (is_name && folder.is_dir()).then(|| {
            (plugins.dir, cache.folder) = (Some(folder.clone()), Some(folder.join(CACHE)));
            Self { folder, output: Mutex::default() }
        })
    }

    pub fn add_output(&self, bytes: &[u8]) {
        self.output.lock().get_or_insert_default().update(bytes);
    }

    pub fn finish(&self, session: Session, status: Status, cache: &Counters, builds: u64) {
        let &Counters { frames, stall_us, reloads, peak_bytes, disk_bytes, .. } = cache;
        let measured = Measured {
            session,
            status,
            frames,
            stall_us,
            builds,
            reloads,
            peak_bytes,
            disk_bytes,
            bytes_written: cache.bytes_written + cache.bytes_rewritten,
            resident_set: crate::platform::peak_resident_set(),
            output: self.output.lock().as_ref().map(|hasher| hasher.finalize().to_string()),
        };
        if let Err(error) = fs::write(self.folder.join(RESULT), serde_json::json!(measured).to_string()) {
            log::warn!("cannot write this run's figures to {}: {error}", self.folder.display());
        }
    }
}

/// What to restart with.
pub struct Setup<'a> {
    /// The plugin directory that the command gives its host.
    pub plugins: &'a Path,
    /// The cache that each run starts from a copy of. Without one, each starts cold.
    pub cache: Option<&'a Path>,
    /// How often each arm is run.
    pub runs: usize,
}

/// Calls `launch` for each run, with its arm and the value to give [`VARIABLE`]. It returns once the command has ended.
pub fn run(
    design: &Design,
    subject: &Subject,
    setup: &Setup<'_>,
    launch: &mut dyn FnMut(&Arm, &OsStr) -> Result<(), String>,
) -> Result<Report, String> {
    let status = Control::new(setup.plugins).settled_status().map_err(|error| error.to_string())?;
    let mut arms = vec![ArmReport::default(); design.arms.len()];
    let mut runs: Vec<Vec<Measured>> = design.arms.iter().map(|_| Vec::new()).collect();
    let mut order: Vec<usize> = (0..design.arms.len()).collect();
    // A mistake in the last arm must not cost the runs of the first.
    for (arm, report) in design.arms.iter().zip(&mut arms) {
        *report = lay_out(arm, design, subject, &Setup { cache: None, ..*setup }, &status)?.1;
    }
    for _ in 0..setup.runs {
        for &at in &order {
            let arm = &design.arms[at];
            let (folder, _) = lay_out(arm, design, subject, setup, &status)?;
            launch(arm, folder.path().file_name().unwrap_or_default())?;
            runs[at].push(collect(folder.path(), arm, design.metric, setup)?);
        }
        // A-B-B-A: a machine that slowly warms up then favours no arm.
        order.reverse();
    }

    let outputs: Vec<Vec<_>> = runs.iter().map(|runs| runs.iter().map(|run| run.output.as_deref()).collect()).collect();
    let mut notes = vec![compare_outputs(&design.arms, &outputs)?.into()];
    if setup.cache.is_none_or(|cache| !cache.exists()) {
        notes.push("Each run started with an empty cache.".into());
    }
    let observe = |&(name, unit, read): &Quantity| {
        let sample = |runs: &Vec<Measured>| runs.iter().map(read).collect::<Option<_>>().map(Sample::Items);
        Some(Observed { name, unit, basis: Basis::Measured, arms: runs.iter().map(sample).collect::<Option<_>>()? })
    };
    let observed: Vec<_> = QUANTITIES.iter().filter_map(observe).collect();
    let first = runs.iter().flatten().next();
    if first.is_some_and(|run| run.resident_set.is_some()) {
        notes.push("Memory is the peak of the process's resident set, and the ledger's peak is beside it.".into());
    }
    let report = Report::new(design, 0, arms, &observed, notes)?;
    Ok(Report {
        extent: format!("{} runs of each arm", setup.runs),
        session: first.map(|run| run.session.clone()),
        ..report
    })
}

type Quantity = (&'static str, Unit, fn(&Measured) -> Option<f64>);

const QUANTITIES: [Quantity; 13] = [
    ("startup", Unit::Microseconds, |run| run.session.first_frame_us),
    ("frame-time", Unit::Microseconds, |run| run.session.frame_us),
    ("frame-time, p50", Unit::Microseconds, |run| Some(run.session.frame_percentiles_us?[0])),
    ("frame-time, p95", Unit::Microseconds, |run| Some(run.session.frame_percentiles_us?[1])),
    ("frame-time, p99", Unit::Microseconds, |run| Some(run.session.frame_percentiles_us?[2])),
    ("gpu-time", Unit::MicrosecondsPerFrame, |run| run.session.gpu_us),
    ("stall", Unit::MicrosecondsPerFrame, |run| (run.frames > 0).then(|| run.stall_us as f64 / run.frames as f64)),
    ("memory", Unit::Bytes, |run| Some(run.resident_set.unwrap_or(run.peak_bytes) as f64)),
    ("ledger", Unit::Bytes, |run| Some(run.peak_bytes as f64)),
    ("disk", Unit::Bytes, |run| Some(run.disk_bytes as f64)),
    ("bytes-written", Unit::Bytes, |run| Some(run.bytes_written as f64)),
    ("reloads", Unit::Count, |run| Some(run.reloads as f64)),
    ("builds", Unit::Count, |run| Some(run.builds as f64)),
];

/// Makes a run's folder, with the arm active in it.
pub fn lay_out(
    arm: &Arm,
    design: &Design,
    subject: &Subject,
    setup: &Setup<'_>,
    status: &Status,
) -> Result<(tempfile::TempDir, ArmReport), String> {
    let failed = |error: io::Error| format!("cannot make a run's folder in {}: {error}", setup.plugins.display());
    let mut builder = tempfile::Builder::new();
    // A host refuses a directory that others can write, so the umask must have no say.
    builder.prefix(PREFIX).permissions(fs::metadata(setup.plugins).map_err(failed)?.permissions());
    let folder = builder.tempdir_in(setup.plugins).map_err(failed)?;
    let (name, hash) = arm.build();
    let is_picked = |own: &Option<String>| own.as_ref().is_some_and(|own| own.starts_with(hash));
    // A file that does not load has no version. Copied, it would only bring a warning for each run.
    let is_broken = |plugin: &PluginStatus| plugin.state == State::Refused && plugin.version.is_empty();
    let is_other =
        |plugin: &&PluginStatus| if plugin.name == name { !is_picked(&plugin.hash) } else { is_broken(plugin) };
    let others = status.plugins.iter().filter(is_other);
    let others: Vec<_> = others.filter_map(|plugin| Path::new(plugin.file.as_ref()?).file_name()).collect();
    let is_wanted = |file: &OsStr| !others.contains(&file) && !file.to_string_lossy().starts_with(['.']);
    copy_files(setup.plugins, folder.path(), &is_wanted).map_err(failed)?;
    if let Some(cache) = setup.cache.filter(|cache| cache.exists()) {
        let copied = copy_files(cache, &folder.path().join(CACHE), &|_| true);
        copied.map_err(|error| format!("cannot copy the cache {}: {error}", cache.display()))?;
    }

    // The copy is an implementation detail, and its name would only confuse.
    let (control, copy) = (Control::new(folder.path()), folder.path().display().to_string());
    let refused = |error: crate::plugins::Error| error.to_string().replace(&copy, &setup.plugins.display().to_string());
    control.edit(|document| drop(document.remove(super::SECTION))).map_err(refused)?;
    let rivals = design.arms.iter().filter(|other| *subject == Subject::Pass && !other.is_none());
    for (rival, _) in rivals.map(Arm::build).filter(|(rival, _)| *rival != name) {
        control.deactivate(rival).map_err(refused)?;
    }
    if arm.is_none() {
        return Ok((folder, ArmReport { name: arm.to_string(), ..ArmReport::default() }));
    }
    let how = Activation { options: arm.options.clone(), ..Activation::default() };
    let plugin = control.activate(name, &how).map_err(refused)?;
    // After a bad rebuild, the built-in of its name would run in its place.
    let is_lost = plugin.file.is_none() && hash.is_empty() && status.find(name).is_ok_and(|it| it.file.is_some());
    if is_lost || !is_picked(&plugin.hash) {
        return Err(format!("cannot use {arm}: that build is no longer a file in the plugin directory"));
    }
    let options = plugin.options.into_iter().map(|option| (option.name, option.value));
    Ok((folder, ArmReport::new(arm, plugin.hash.unwrap_or_default(), options)))
}

/// Neither a plugin directory nor a cache has folders that matter. Times are kept, since they order a plugin's builds.
fn copy_files(from: &Path, to: &Path, is_wanted: &dyn Fn(&OsStr) -> bool) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let (source, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if source.is_file() && is_wanted(&name) {
            let (mut original, mut copy) = (fs::File::open(source)?, fs::File::create(to.join(name))?);
            io::copy(&mut original, &mut copy)?;
            copy.set_modified(original.metadata()?.modified()?)?;
            copy.set_permissions(original.metadata()?.permissions())?;
        }
    }
    Ok(())
}

fn collect(folder: &Path, arm: &Arm, metric: Metric, setup: &Setup<'_>) -> Result<Measured, String> {
    let text = fs::read(folder.join(RESULT)).map_err(|_| {
        let dir = setup.plugins.display();
        format!("the command left no figures; it must start a host on the plugin directory {dir}, and shut it down")
    })?;
    let run: Measured = serde_json::from_slice(&text)
        .map_err(|error| format!("the command's version of hotshade reports runs differently: {error}"))?;
    let plugin = run.status.find(arm.build().0);
    if let Some(plugin) = plugin.ok().filter(|plugin| plugin.state != State::Active) {
        return Err(format!(
            "{arm} did not stay active: {}",
            plugin.reason.as_deref().unwrap_or("the host chose another")
        ));
    }
    let deciding = QUANTITIES.iter().find(|(name, ..)| *name == metric.to_string());
    match deciding.and_then(|(_, _, read)| read(&run)) {
        None if metric == Metric::GpuTime => Err("the emulator reports no GPU time".into()),
        None => Err(format!("the command played {} frames, too few to give {metric}", run.frames)),
        Some(_) => Ok(run),
    }
}

/// Takes each arm's output in each run. An arm that repeats itself shows that the scene does, and then all must.
fn compare_outputs(arms: &[Arm], outputs: &[Vec<Option<&str>>]) -> Result<&'static str, String> {
    if outputs.iter().flatten().all(Option::is_none) {
        return Ok("Every run succeeded. The emulator gave no output to compare.");
    }
    let Some(steady) = outputs.iter().position(|runs| runs.iter().all(|output| *output == runs[0])) else {
        return Ok("Every run succeeded. Outputs vary between the runs of every arm, so they could not be compared.");
    };
    let differing = |runs: &Vec<Option<&str>>| runs.iter().filter(|output| **output != outputs[steady][0]).count();
    match outputs.iter().map(differing).enumerate().find(|&(_, count)| count > 0) {
        Some((at, count)) => Err(format!(
            "{} and {} give different output in {count} of {} runs, so their times say nothing",
            arms[steady],
            arms[at],
            outputs[at].len()
        )),
        None => Ok("Every run succeeded, with the same output."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outputs_are_compared_unless_every_arm_varies() {
        // A letter for each run's output, and a dash for none.
        let compare = |runs: [&str; 2]| {
            let outputs = runs.map(|runs| runs.split(' ').map(|run| Some(run).filter(|run| *run != "-")).collect());
            compare_outputs(&["a", "b"].map(|name| name.parse().unwrap()), &outputs).map_or_else(|it| it, String::from)
        };
        for (runs, expected) in [
            (["x x x", "x x x"], "with the same output"),
            (["- - -", "- - -"], "no output"),
            (["x y x", "z x x"], "could not be compared"),
            (["x x x", "y y y"], "a and b give different output in 3 of 3"),
            (["x y x", "x x x"], "b and a give different output in 1 of 3"),
            (["x x x", "x - x"], "a and b give different output in 1 of 3"),
        ] {
            assert!(compare(runs).contains(expected), "{runs:?}: {}", compare(runs));
        }
    }
}
