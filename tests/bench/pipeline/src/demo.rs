//! A warm start of `hotshade demo` itself.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::process::Command;

use bench_rows::{Row, wanted};
use serde_json::Value;

use crate::{Bench, Result, last_json, median};

/// A lap, which has the first use of every pipeline.
const FRAMES: &str = "120";
const RUNS: usize = 5;

pub fn rows(bench: &Bench) -> Result {
    if !["demo/builds", "demo/driver-builds", "demo/worst-frame"].into_iter().any(wanted) {
        return Ok(());
    }
    // With no checkout, the command is expected beside this program.
    if std::path::Path::new("Cargo.toml").exists() {
        let built =
            Command::new(env!("CARGO")).args(["build", "--release", "--package", "hotshade", "--bins"]).status()?;
        built.success().then_some(()).ok_or("cannot build the command")?;
    }
    let (program, times) =
        (std::env::current_exe()?.with_file_name(format!("hotshade{EXE_SUFFIX}")), bench.path("frames.csv"));
    let play = || -> Result<(Value, Vec<f64>)> {
        let mut command = Command::new(&program);
        command
            .args(["demo", "--json", "--frames", FRAMES, "--cache"])
            .arg(bench.path("demo"))
            .arg("--frame-times")
            .arg(&times);
        let (summary, text) = (last_json(&mut command)?, fs::read_to_string(&times)?);
        let work = |line: &str| Some(line.split(',').nth(1)?.parse::<f64>().ok()? / 1e3);
        Ok((summary, text.lines().skip(1).map(work).collect::<Option<_>>().ok_or("the frame times are malformed")?))
    };
    let (cold, cold_frames) = play()?;
    let warm = (0..RUNS).map(|_| play()).collect::<Result<Vec<_>>>()?;
    let count = |summary: &Value, key: &str| summary[key].as_f64().unwrap_or(f64::NAN);
    let [builds, driver_builds] = ["builds", "driver_builds"]
        .map(|key| [warm.iter().map(|(summary, _)| count(summary, key)).sum::<f64>() / RUNS as f64, count(&cold, key)]);
    let (unit, goal, [ours, baseline]) =
        ("builds", "none at a warm start; the baseline is a cold one", builds.map(Some));
    Row { name: "demo/builds", ours, baseline, unit, goal, met: Some(builds[0] == 0.0) }.print();
    bench.report("demo/driver-builds", driver_builds, unit, goal, driver_builds[0] == 0.0);

    // What we cause comes at the same frame of every run, and the machine's own hiccups do not.
    let frames: Vec<_> = (0..cold_frames.len()).map(|at| median(warm.iter().map(|(_, frames)| frames[at]))).collect();
    let worst = |frames: &[f64]| frames.iter().copied().fold(0.0, f64::max);
    eprintln!(
        "The worst frame of the cold start took {:.1} ms, and those of the warm ones {:.2?}",
        worst(&cold_frames),
        Vec::from_iter(warm.iter().map(|(_, frames)| worst(frames)))
    );
    let figures = [worst(&frames), median(frames.iter().copied())];
    bench.report("demo/worst-frame", figures, "ms", "at most twice the median frame", figures[0] <= 2.0 * figures[1]);
    Ok(())
}
