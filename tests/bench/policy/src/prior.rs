//! `lazy-plans` and `spirv-eviction` in a real cache, at the sizes that their authors reported.

use std::convert::Infallible;
use std::path::Path;
use std::process::{Command, Stdio};

use bench_rows::{Row, wanted};
use hotshade_cache::{Cache, Config, KindSpec};
use hotshade_plugin_api::policy::{Policy, Slot, When};
use hotshade_policy_eager::Eager;
use hotshade_policy_keep_all::KeepAll;
use hotshade_policy_lazy_plans::LazyPlans;
use hotshade_policy_spirv_eviction::SpirvEviction;

use crate::support::{LONG, make, report};

const CHILD: &str = "HOTSHADE_BENCH_RESIDENCY";
const LAZY: &str = "lazy-plans/plan-loads";
const WAYS: [&str; 2] = ["read", "mapped"];
const REGISTERED: u32 = 3971;
const DRAWN: u32 = 141;
/// With a module for each, they make 1.04 GB.
const SHADERS: u32 = 400;
const SPIRV_BYTES: usize = 1_300_000;

fn open(folder: &Path, slot: Slot, policy: Box<dyn Policy>) -> Cache {
    let cache = Cache::open(Config { folder: Some(folder.into()), policy_wait: LONG, ..Config::default() }).unwrap();
    cache.set_policy(slot, "measured", policy).unwrap();
    cache
}

pub fn run() {
    if wanted(LAZY) {
        let folder = tempfile::tempdir().unwrap();
        let policies = [make::<Eager>(&[]), make::<Eager>(&[]), make::<LazyPlans>(&[])];
        let [_cold, eager, lazy] = policies.map(|policy| plan_loads(folder.path(), policy) as f64);
        report(
            LAZY,
            [lazy, eager],
            "loads",
            "as many as the 141 shaders drawn; the baseline is eager",
            lazy == f64::from(DRAWN),
        );
    }
    let names = WAYS.map(|way| ["retained", "peak-rss"].map(|figure| format!("spirv-eviction/{way}/{figure}")));
    if !names.iter().flatten().any(|name| wanted(name)) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    in_child(folder.path(), "read");
    let (all_retained, all_peak) = in_child(folder.path(), "keep-all");
    for (way, [retained_name, peak_name]) in WAYS.into_iter().zip(&names) {
        let (retained, ours) = in_child(folder.path(), way);
        report(retained_name, [retained, all_retained], "MB", "no SPIR-V or module, against keep-all", retained == 0.0);
        let met = ours.zip(all_peak).map(|(ours, all)| ours <= all / 2.0);
        Row { name: peak_name, ours, baseline: all_peak, unit: "MB", goal: "half of keep-all's, warm", met }.print();
    }
}

/// One session that registers every shader and draws a few, three times each.
fn plan_loads(folder: &Path, policy: Box<dyn Policy>) -> u64 {
    let cache = open(folder, Slot::PREPARE, policy);
    let plan = cache.define(KindSpec::new("plan", 1)).unwrap();
    let keys: Vec<_> = (0..REGISTERED).map(|number| plan.key(&[&number.to_le_bytes()])).collect();
    for key in &keys {
        if cache.register(&[*key]) == [When::NOW] {
            cache
                .fetch(key)
                .ahead()
                .or_build(|built| {
                    built.put(key, vec![1u8; 4096]);
                    Ok::<_, Infallible>(())
                })
                .unwrap();
        }
    }
    for _ in 0..3 {
        keys.iter().step_by(28).take(DRAWN as usize).for_each(|key| drop(cache.get(key).unwrap()));
        cache.end_frame();
    }
    cache.shutdown(LONG).unwrap();
    cache.counters().kinds[0].loads
}

/// The megabytes that a session retains, and its peak resident set where the system says.
fn in_child(folder: &Path, way: &str) -> (f64, Option<f64>) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.arg(folder).env(CHILD, way).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success());
    let text = String::from_utf8(output.stdout).unwrap();
    let mut figures = text.split_whitespace().map(|figure| figure.parse::<f64>().unwrap() / 1e6);
    (figures.next().unwrap(), figures.next())
}

pub fn run_if_child() -> bool {
    let Ok(way) = std::env::var(CHILD) else { return false };
    let policy = match &*way {
        "keep-all" => make::<KeepAll>(&[]),
        way => make::<SpirvEviction>(&[("mapped", if way == "mapped" { "true" } else { "false" })]),
    };
    let folder = std::env::args_os().nth(1).unwrap();
    let cache = open(folder.as_ref(), Slot::RESIDENCY, policy);
    let kinds = ["spirv", "module"].map(|name| cache.define(KindSpec::new(name, 1)).unwrap());
    for number in 0..SHADERS {
        for key in kinds.map(|kind| kind.key(&[&number.to_le_bytes()])) {
            let pin = cache.get_or_build(&key, |built| {
                built.put(&key, vec![number; SPIRV_BYTES / 4]);
                Ok::<_, Infallible>(())
            });
            // A driver reads every word.
            assert!(pin.unwrap().words().iter().all(|&word| word == number));
        }
        cache.end_frame();
    }
    cache.shutdown(LONG).unwrap();
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse::<u64>().ok());
    println!("{} {}", cache.counters().resident_bytes, peak.map_or(String::new(), |peak| (peak * 1024).to_string()));
    true
}
