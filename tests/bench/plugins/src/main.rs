//! How soon a rebuilt module is active: from the rename that lands it to the moment a listener has the new set.
//!
//! Each module has new content, so it is read, checked, copied, tried in the helper process and loaded.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::error::Error;
use std::fs;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use bench_rows::{Row, wanted};
use hotshade::internal::plugins::{Plugins, Settings};

const SWAPS: u32 = 100;
const GOAL_MS: f64 = 250.0;
const ROWS: [(&str, usize); 2] = [("landing-to-active/median", 50), ("landing-to-active/worst", 100)];

fn main() -> Result<(), Box<dyn Error>> {
    if !ROWS.iter().any(|(name, _)| wanted(name)) {
        return Ok(());
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--package", "hotshade", "--bins"]);
    if !cargo.args(["--package", "hotshade-policy-lru", "--example", "policy-lru"]).status()?.success() {
        return Err("cannot build the helper and the module".into());
    }
    let release = std::env::current_exe()?.with_file_name("");
    let module = fs::read(release.join(format!("examples/{DLL_PREFIX}policy_lru{DLL_SUFFIX}")))?;
    let helper = release.join(format!("hotshade{EXE_SUFFIX}"));
    // Without it the host would skip the slowest step.
    fs::metadata(&helper)?;

    let folder = tempfile::tempdir()?;
    let dir = folder.path().join("plugins");
    let settings = Settings { dir: Some(dir.clone()), watch: true, helper: Some(helper), ..Settings::default() };
    let plugins = Plugins::open(settings)?;
    let (sender, swapped) = mpsc::channel();
    plugins.on_change(move |_| sender.send(Instant::now()).unwrap_or_default());

    let mut times = Vec::new();
    for swap in 0..SWAPS {
        fs::write(dir.join(".draft"), [&module[..], &swap.to_le_bytes()].concat())?;
        // A build ends at any point of the watcher's polling.
        std::thread::sleep(Duration::from_millis((swap * 37 % 150).into()));
        let landed = Instant::now();
        fs::rename(dir.join(".draft"), dir.join(format!("lru{DLL_SUFFIX}")))?;
        times.push((swapped.recv_timeout(Duration::from_secs(60))? - landed).as_secs_f64() * 1e3);
    }
    plugins.shutdown();

    times.sort_by(f64::total_cmp);
    for (name, percentile) in ROWS {
        let time = times[(times.len() - 1) * percentile / 100];
        let goal = "a rebuilt module is active within 250 ms of landing";
        Row { name, ours: Some(time), baseline: Some(GOAL_MS), unit: "ms", goal, met: Some(time <= GOAL_MS) }.print();
    }
    Ok(())
}
