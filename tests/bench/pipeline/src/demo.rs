//! A warm start of `hotshade demo` itself.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use bench_rows::{Row, wanted};
use serde_json::Value;

use crate::{Bench, Result, last_json, median};

/// A lap, which has the first use of every pipeline.
const FRAMES: &str = "120";
const RUNS: usize = 5;

/// In this workspace, whose build of the library it then shares. With no checkout, it is expected beside this program.
fn build_command() -> Result<PathBuf> {
    let (own, manifest) = (std::env::current_exe()?, Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")));
    if let Some(target) = own.ancestors().nth(2).filter(|it| manifest.exists() && own.starts_with(it.join("release"))) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--release", "--bins", "--package", "bench-pipeline", "--package", "hotshade"]);
        let built = cargo.arg("--manifest-path").arg(manifest).arg("--target-dir").arg(target).status()?;
        built.success().then_some(()).ok_or("cannot build the command")?;
    }
    Ok(own.with_file_name(format!("hotshade{EXE_SUFFIX}")))
}

pub fn rows(bench: &Bench) -> Result {
    if !["demo/builds", "demo/driver-builds", "demo/worst-frame", "demo/first-frame"].into_iter().any(wanted) {
        return Ok(());
    }
    let (program, times) = (build_command()?, bench.path("frames.csv"));
    // Each frame's time, and its time in our calls.
    let play = || -> Result<(Value, Vec<[f64; 2]>)> {
        let mut command = Command::new(&program);
        command
            .args(["demo", "--json", "--frames", FRAMES, "--cache"])
            .arg(bench.path("demo"))
            .arg("--frame-times")
            .arg(&times);
        let (summary, text) = (last_json(&mut command)?, fs::read_to_string(&times)?);
        let ms = |line: &str, column| Some(line.split(',').nth(column)?.parse::<f64>().ok()? / 1e3);
        let frames = text.lines().skip(1).map(|line| Some([ms(line, 1)?, ms(line, 3)?]));
        Ok((summary, frames.collect::<Option<_>>().ok_or("the frame times are malformed")?))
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
    let column = |column: usize| -> Vec<_> {
        (0..cold_frames.len()).map(|at| median(warm.iter().map(|(_, frames)| frames[at][column]))).collect()
    };
    let (whole, ours) = (column(0), column(1));
    let [usual, our_usual] = [&whole, &ours].map(|frames| median(frames.iter().copied()));
    let worst = |frames: &[f64]| frames.iter().copied().fold(0.0, f64::max);
    eprintln!(
        "Our calls take {our_usual:.3} ms of the median frame and {:.3} of the first. The worst later frame takes {:.2} ms",
        ours[0],
        worst(&whole[1..])
    );
    let figures = [usual - our_usual + worst(&ours), usual];
    let goal = "the median frame with our calls' worst time in it, at most twice the median";
    bench.report("demo/worst-frame", figures, "ms", goal, figures[0] <= 2.0 * figures[1]);
    let goal = "none: the whole frame, in which the title also makes its images, against a cold start's";
    let [ours, baseline] = [whole[0], cold_frames[0][0]].map(Some);
    Row { name: "demo/first-frame", ours, baseline, unit: "ms", goal, met: None }.print();
    Ok(())
}
