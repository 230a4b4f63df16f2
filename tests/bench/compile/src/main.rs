//! What recompiling costs: CPU instructions, growth with size, heap, SPIR-V bytes, and the warm path of a draw.
//!
//! `docs/benchmarks.md` has the method, and says where the baselines come from.

mod count;
mod draw;
mod heap;
mod plugins;
mod workload;

use std::path::Path;

use bench_rows::{Row, wanted};
use hotshade::internal::plugins::PluginSet;

use count::Counts;
use workload::Workload;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A workload's goals, each followed by what KytyPS5 reached on the same code.
struct Goals {
    name: &'static str,
    instructions: [f64; 2],
    size: [f64; 2],
    heap_mb: Option<[f64; 2]>,
}

const GOALS: [Goals; 5] = [
    Goals { name: "particles", instructions: [4000.0, 75_054.0], size: [14.0, 45.2], heap_mb: None },
    Goals { name: "lighting_400", instructions: [2000.0, 63_807.0], size: [7.0, 29.2], heap_mb: None },
    Goals { name: "lighting_4000", instructions: [2000.0, 108_374.0], size: [7.0, 25.9], heap_mb: Some([3.0, 18.5]) },
    Goals { name: "decals_400", instructions: [2000.0, 76_087.0], size: [8.0, 27.4], heap_mb: None },
    Goals { name: "decals_4000", instructions: [2000.0, 4_517_142.0], size: [8.0, 26.0], heap_mb: Some([3.0, 18.7]) },
];

/// The goals of the compute shaders that have branches.
const SCENE_INSTRUCTIONS: f64 = 2000.0;
const SCENE_SIZE: f64 = 8.0;

const COUNT_UNIT: &str = "CPU instructions per guest instruction";
const SIZE_UNIT: &str = "SPIR-V bytes per guest byte";

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == count::CHILD) {
        return count::child(arguments.get(1).map(Path::new));
    }
    let built_in = plugins::open(None)?.current();
    let workloads = Workload::all(&built_in)?;
    let named =
        |name: &str| workloads.iter().find(|workload| workload.name == name).ok_or(format!("no workload {name}"));
    for goals in &GOALS {
        report_size(goals, named(goals.name)?, &built_in);
    }
    report_scenes(&workloads, "size", SCENE_SIZE, SIZE_UNIT, |workload| size(workload, &built_in));
    for family in ["lighting", "decals"] {
        report_growth(family, [named(&format!("{family}_4000"))?, named(&format!("{family}_40000"))?], &built_in);
    }
    if draw::ROWS.iter().any(|name| wanted(name)) {
        draw::measure(named("decals_400")?)?;
    }
    let mut names = GOALS.iter().map(|goals| goals.name).chain(bench_scenes::NAMES);
    if names.any(|name| ["instructions", "modules"].iter().any(|row| wanted(&format!("{row}/{name}")))) {
        let (as_modules, built_in) = (count::count(Some(plugins::build_modules()?.path()))?, count::count(None)?);
        workloads.iter().for_each(|workload| show_stages(workload, &as_modules));
        for goals in &GOALS {
            report_instructions(goals, named(goals.name)?, &as_modules, &built_in);
        }
        report_scenes(&workloads, "instructions", SCENE_INSTRUCTIONS, COUNT_UNIT, |it| count_each(it, &as_modules));
    }
    Ok(())
}

fn beside_peer(name: &str, ours: f64, [most, peer]: [f64; 2], unit: &str) {
    let goal = &format!("at most {most}; the baseline is KytyPS5, as recorded");
    Row { name, ours: Some(ours), baseline: Some(peer), unit, goal, met: Some(ours <= most) }.print();
}

fn within_factor(name: &str, [baseline, ours]: [f64; 2], factor: f64, unit: &str, of: &str) {
    let (goal, met) = (&format!("at most {factor} times {of}"), Some(ours <= factor * baseline));
    Row { name, ours: Some(ours), baseline: Some(baseline), unit, goal, met }.print();
}

fn peak_mb(workload: &Workload, set: &PluginSet) -> f64 {
    heap::watch(|| _ = workload.compile_plainly(set)).peak_bytes as f64 / 1e6
}

fn size(workload: &Workload, set: &PluginSet) -> f64 {
    workload.compile_plainly(set) as f64 / workload.code_bytes() as f64
}

fn count_each(workload: &Workload, counts: &Counts) -> f64 {
    counts[&workload.name].iter().map(|(_, count)| *count as f64).sum::<f64>() / f64::from(workload.instructions)
}

/// A row for each scene, with its worst variant.
fn report_scenes(workloads: &[Workload], row: &str, most: f64, unit: &str, figure: impl Fn(&Workload) -> f64) {
    for scene in bench_scenes::NAMES {
        let ours = workloads.iter().filter(|it| it.name.starts_with(scene)).map(&figure).fold(0.0, f64::max);
        let (name, goal) = (&format!("{row}/{scene}"), &format!("at most {most}, in the worst of its variants"));
        Row { name, ours: Some(ours), baseline: None, unit, goal, met: Some(ours <= most) }.print();
    }
}

fn report_size(goals: &Goals, workload: &Workload, set: &PluginSet) {
    beside_peer(&format!("size/{}", goals.name), size(workload, set), goals.size, SIZE_UNIT);
    if let Some(limits) = goals.heap_mb {
        beside_peer(&format!("heap/{}", goals.name), peak_mb(workload, set), limits, "MB");
    }
}

fn report_growth(family: &str, [small, large]: [&Workload; 2], set: &PluginSet) {
    let of = "the shader of a tenth the size";
    let time = format!("growth/time/{family}");
    if wanted(&time) {
        // Ten small ones are timed at once, so that both sides are as likely to be interrupted.
        let mut ten_small = || (0..10).for_each(|_| _ = small.compile_plainly(set));
        let [ten, one] = best_times(40, [&mut ten_small, &mut || _ = large.compile_plainly(set)]);
        within_factor(&time, [ten * 1e2, one * 1e3], 12.0, "ms", of);
    }
    within_factor(&format!("growth/heap/{family}"), [small, large].map(|it| peak_mb(it, set)), 12.0, "MB", of);
}

fn report_instructions(goals: &Goals, workload: &Workload, as_modules: &Counts, built_in: &Counts) {
    let each = [built_in, as_modules].map(|counts| count_each(workload, counts));
    beside_peer(&format!("instructions/{}", goals.name), each[1], goals.instructions, COUNT_UNIT);
    within_factor(&format!("modules/{}", goals.name), each, 1.03, COUNT_UNIT, "the built-in plugins");
}

/// Says on standard error where the instructions go.
fn show_stages(workload: &Workload, counts: &Counts) {
    let stages = counts[&workload.name].iter();
    let shares: Vec<_> =
        stages.map(|(stage, count)| format!("{stage} {}", count / u64::from(workload.instructions))).collect();
    eprintln!("{}: {}", workload.name, shares.join(", "));
}

/// Runs the two in turns, and gives the least CPU time that each took, in seconds.
fn best_times(rounds: u32, mut runs: [&mut dyn FnMut(); 2]) -> [f64; 2] {
    let mut best = [f64::INFINITY; 2];
    for _ in 0..rounds {
        for (run, best) in runs.iter_mut().zip(&mut best) {
            let start = thread_seconds();
            run();
            *best = best.min(thread_seconds() - start);
        }
    }
    best
}

/// This thread's CPU time, which leaves out the time that other programs had the core.
fn thread_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "the system has no clock of a thread's CPU time");
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
