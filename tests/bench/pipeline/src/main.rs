//! The pipeline store and its prewarm, with the driver's own disk cache off.
//!
//! `HOTSHADE_DEVICE` chooses the device. `docs/benchmarks.md` has the method.

mod demo;
mod device;
mod edit;
mod session;
mod workload;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use bench_rows::{Row, wanted};
use serde::de::DeserializeOwned;

use session::{FIRST_FRAME, Outcome, RESTORED, Session, Task};
use workload::{SMALL_LIBRARY, Set, Workload};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Holds the session and the task of a process that we started.
const ORDERS: &str = "BENCH_PIPELINE_SESSION";
const LARGE_LIBRARY: u32 = 30_000;
const RESTORE_ROUNDS: usize = 3;
const START_ROUNDS: usize = 9;

struct Bench {
    folder: tempfile::TempDir,
    device: String,
    workload: Workload,
    /// Whether the driver gives anything to store. If not, the figures say nothing about the goals.
    stores: bool,
}

fn main() -> Result {
    if let Ok(orders) = std::env::var(ORDERS) {
        let (session, task): (Session, Task) = serde_json::from_str(&orders)?;
        println!("{}", serde_json::to_string(&session.run(task)?)?);
        return Ok(());
    }
    let info = hotshade::internal::executor::gpu::device(&std::env::var("HOTSHADE_DEVICE").unwrap_or_default())?;
    let workload = Workload::compile(&info.target)?;
    let mut bench = Bench { folder: tempfile::tempdir()?, device: info.name, workload, stores: false };
    fs::write(bench.path("workload"), serde_json::to_vec(&bench.workload)?)?;
    bench.stores = run(&bench.session(Set::Title, "probe"), Task::Fill(0..0))?.stores;
    eprintln!("On {}, with {}", bench.device, info.driver);
    if !bench.stores {
        eprintln!("This driver gives nothing to store, so the goals that need stored pipelines are not judged.");
    }
    bench.restores("title", Set::Title, true)?;
    bench.restores("large", Set::Large, true)?;
    bench.restores("no-binaries", Set::Title, false)?;
    bench.starts()?;
    bench.edit()?;
    demo::rows(&bench)
}

fn last_json<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    command.envs([("__GL_SHADER_DISK_CACHE", "0"), ("MESA_SHADER_CACHE_DISABLE", "true")]);
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} ended with {}", output.status).into());
    }
    Ok(serde_json::from_str(String::from_utf8(output.stdout)?.lines().last().unwrap_or_default())?)
}

fn run(session: &Session, task: Task) -> Result<Outcome> {
    last_json(Command::new(std::env::current_exe()?).env(ORDERS, serde_json::to_string(&(session, task))?))
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Bench {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn session(&self, set: Set, name: &str) -> Session {
        let (device, workload) = (self.device.clone(), self.path("workload"));
        Session { device, workload, set, path: self.path(name), binaries: true }
    }

    /// A cache's files never change, so links make a copy.
    fn copy(&self, session: &Session, name: &str) -> Result<Session> {
        let path = self.path(name);
        let _ = fs::remove_dir_all(&path);
        fs::create_dir(&path)?;
        for entry in fs::read_dir(&session.path)? {
            let entry = entry?;
            fs::hard_link(entry.path(), path.join(entry.file_name()))?;
        }
        Ok(Session { path, ..session.clone() })
    }

    /// Has the sides take turns, each from its cache as it is now.
    fn rounds<const N: usize>(&self, count: usize, sides: [(&Session, Task); N]) -> Result<[Vec<Outcome>; N]> {
        let mut outcomes: [Vec<_>; N] = std::array::from_fn(|_| Vec::new());
        for ((session, task), side) in sides.iter().zip(0..N).cycle().take(count * N) {
            let session = if session.path.is_dir() { self.copy(session, "copy")? } else { (*session).clone() };
            let outcome = run(&session, task.clone())?;
            if self.stores && outcome.driver_builds > 0 {
                return Err(format!("the driver compiled {} stored pipelines again", outcome.driver_builds).into());
            }
            outcomes[side].push(outcome);
        }
        for ((session, task), side) in sides.iter().zip(&outcomes) {
            let (name, times) = (session.path.file_name().unwrap_or_default(), side.iter().map(|it| it.ms));
            let megabytes = median(side.iter().map(|it| it.megabytes));
            eprintln!("{}, {task:?}: {:.1?} ms, {megabytes:.1} MB", name.display(), Vec::from_iter(times));
        }
        Ok(outcomes)
    }

    fn restores(&self, name: &str, set: Set, binaries: bool) -> Result {
        let rows = ["against-compiling", "ahead", "on-demand", "memory"].map(|row| format!("restore/{name}/{row}"));
        if !rows.iter().any(|row| wanted(row)) {
            return Ok(());
        }
        let bytes: usize = (0..RESTORED).map(|number| 4 * self.workload.module(set, number).len()).sum();
        eprintln!(
            "{name}: {} programs, {} bytes of SPIR-V on average",
            self.workload.period(set),
            bytes / RESTORED as usize
        );
        let mut figures = [[f64::NAN; 2]; 4];
        if self.stores {
            let (ours, plain) = (Session { binaries, ..self.session(set, name) }, self.session(set, "plain"));
            run(&ours, Task::Fill(FIRST_FRAME..RESTORED))?;
            run(&plain, Task::FillPlain)?;
            let sides = [(&ours, Task::RestoreAhead), (&ours, Task::RestoreOnDemand), (&plain, Task::RestorePlain)];
            let outcomes = self.rounds(RESTORE_ROUNDS, sides)?;
            let [ahead, on_demand, file] = outcomes.each_ref().map(|side| median(side.iter().map(|it| it.ms)));
            let memory = outcomes.each_ref().map(|side| median(side.iter().map(|it| it.megabytes)));
            let compiling = run(&plain, Task::Compile)?.ms;
            figures = [[ahead, compiling], [ahead, file], [on_demand, file], [memory[0].max(memory[1]), memory[2]]];
        }
        let goals = [
            ("ms", "1,000 pipelines, 100 times faster than compiling them", 0.01),
            ("ms", "by a prewarm on one thread, no slower than one VkPipelineCache file", 1.0),
            ("ms", "one request after another, no slower than one VkPipelineCache file", 1.0),
            ("MB", "less than with one VkPipelineCache file", 1.0),
        ];
        for ((row, figures), (unit, goal, share)) in rows.iter().zip(figures).zip(goals) {
            self.report(row, figures, unit, goal, figures[0] <= share * figures[1]);
        }
        Ok(())
    }

    fn starts(&self) -> Result {
        let rows = |name| [format!("start/{name}/whole"), format!("start/{name}/after-the-device")];
        let (by_size, by_growth) = (rows("30000-stored"), rows("3%-added"));
        if !by_size.iter().chain(&by_growth).any(|row| wanted(row)) {
            return Ok(());
        }
        let (small, large) = (self.session(Set::Library, "few"), self.session(Set::Library, "many"));
        run(&small, Task::Fill(FIRST_FRAME..SMALL_LIBRARY))?;
        run(&large, Task::Fill(FIRST_FRAME..LARGE_LIBRARY))?;
        let grown = self.copy(&large, "grown")?;
        run(&grown, Task::Fill(LARGE_LIBRARY..LARGE_LIBRARY * 103 / 100))?;
        let [small, large, grown] =
            self.rounds(START_ROUNDS, [&small, &large, &grown].map(|it| (it, Task::FirstFrame)))?;
        let cases = [
            (by_size, [&large, &small], "to the first frame, within 20% of that with 300 stored", 1.2),
            (by_growth, [&grown, &large], "to the first frame, within 10% of the start before", 1.1),
        ];
        for (rows, sides, goal, most) in cases {
            for (row, weight) in rows.iter().zip([1.0, 0.0]) {
                let figures = sides.map(|side| median(side.iter().map(|it| it.ms + weight * it.device_ms)));
                self.report(row, figures, "ms", goal, figures[0] <= most * figures[1]);
            }
        }
        Ok(())
    }

    fn edit(&self) -> Result {
        if wanted("edit") {
            let session = self.session(Set::Title, "edit");
            let (before, after) = (run(&session, Task::Play(1))?, run(&session, Task::Play(2))?);
            let changed = before.hashes.iter().zip(&after.hashes).filter(|(old, new)| old != new).count() as u64;
            let goal = format!("only the pipelines whose SPIR-V an edit to a pass changed, of {}", after.hashes.len());
            let figures = [after.driver_builds as f64, changed as f64];
            self.report("edit", figures, "builds", &goal, changed > 0 && after.driver_builds == changed);
        }
        Ok(())
    }

    /// A row that needs stored pipelines.
    fn report(&self, name: &str, figures: [f64; 2], unit: &str, goal: &str, met: bool) {
        let remark = if self.stores { "" } else { "; this driver stores nothing" };
        let [ours, baseline] = figures.map(|figure| figure.is_finite().then_some(figure));
        Row { name, ours, baseline, unit, goal: &format!("{goal}{remark}"), met: self.stores.then_some(met) }.print();
    }
}
