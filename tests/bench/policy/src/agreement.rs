//! Shadow and replay against really running the same policy, on the demo's shaders and play, with a warm cache.
//!
//! Draws are resolved and not dispatched, which is all of a draw that the cache sees.

use std::path::Path;
use std::time::Duration;

use bench_rows::wanted;
use hotshade::executor::Memory;
use hotshade::job;
use hotshade::runtime::{Code, Config, Draw, Layout, Registration, Resolved, Runtime, Schedule};
use hotshade_cache::Counters;
use hotshade_cache::trace::{Arm, Trace};
use hotshade_plugin_api::compile::{Register, Role, Target};
use hotshade_plugin_api::policy::Slot;
use hotshade_title::{self as title, Script};

use crate::support::{LONG, report};

const BUDGET: u64 = 128 << 10;
const FRAMES: u64 = 1200;
const POLICIES: [&str; 5] = ["lru", "spirv-eviction", "prefetch", "lazy-plans", "release-undrawn"];

pub fn run() {
    let names = |policy| ["shadow", "replay"].map(|model| format!("agreement/{model}/{policy}"));
    let folder = tempfile::tempdir().unwrap();
    let mut is_warm = false;
    for policy in POLICIES.into_iter().filter(|&policy| names(policy).iter().any(|name| wanted(name))) {
        if !std::mem::replace(&mut is_warm, true) {
            session(folder.path(), "keep-all");
        }
        let [live, models @ ..] =
            session(folder.path(), policy).map(|it| [it.hits, it.reloads, it.builds, it.peak_bytes]);
        eprintln!("{policy}: hits, reloads, builds and peak bytes are {live:?} live, and {models:?} modelled");
        for (name, model) in names(policy).iter().zip(models) {
            let errors =
                live.into_iter().zip(model).map(|(live, model)| live.abs_diff(model) as f64 / live.max(1) as f64);
            let worst = 100.0 * errors.fold(0.0, f64::max);
            report(name, [worst, 2.0], "%", "counts and peak bytes within 2% of the real run's", worst <= 2.0);
        }
    }
}

/// Plays under the policy, and returns the counts of the real cache, of its shadow and of its replay.
fn session(folder: &Path, policy: &str) -> [Counters; 3] {
    let (mut config, trace) = (Config::default(), folder.join(format!("{policy}.jsonl")));
    (config.cache.folder, config.cache.trace) = (Some(folder.join("cache")), Some(trace.clone()));
    (config.cache.memory_budget, config.cache.policy_wait, config.stall_limit) = (BUDGET, LONG, LONG);
    let runtime = Runtime::new(config).unwrap();
    let factory = runtime.plugins().policy(policy, &[]).unwrap();
    let slot: Slot = factory.slots()[0];
    runtime.cache().set_policy(slot, policy, factory.create().unwrap()).unwrap();
    play(&runtime, policy == "prefetch");
    assert!(runtime.shutdown(LONG));

    let mut shadow = runtime.cache().shadow(vec![(slot, policy.into(), factory.create().unwrap())]).unwrap();
    while shadow.next_frame().unwrap() {}
    let trace = Trace::open(&trace).unwrap();
    let mut replay = trace.replay(Arm::new(None).policy(slot, policy, move || factory.create())).unwrap();
    while replay.next_stop().unwrap().is_some() {}
    [runtime.cache().counters(), shadow.counters().clone(), replay.counters().clone()]
}

/// Only a prefetch cares how long a frame takes, so only then is play `paced` at 60 frames a second.
fn play(runtime: &Runtime, paced: bool) {
    let (guest, mut regions) = (title::shaders(), title::memory());
    regions.extend(guest.iter().map(|shader| (shader.address(), shader.code())));
    let mut memory = Memory::new(regions.iter().map(|(address, bytes)| *address..address + bytes.len() as u64));
    regions.iter().for_each(|(address, bytes)| memory.write(*address, bytes).unwrap());
    let register = |shader: &title::Shader| {
        let known = |(name, value)| Some(Register { id: job::register_id(name)?, value });
        let registers: Vec<_> = shader.registers().into_iter().filter_map(known).collect();
        let programs = [Code { role: Role::COMPUTE, address: shader.address(), size: None }];
        let request = Registration { programs: &programs, registers: &registers, target: &Target::desktop() };
        runtime.register(&request, Schedule::Now, &mut &memory).unwrap()
    };
    let registered: Vec<_> = guest.iter().map(register).collect();
    let (script, layout, mut resolved) = (Script::new(&guest), Layout::default(), Resolved::default());
    for frame in 0..FRAMES {
        for index in script.frame(frame) {
            let draw = Draw { user_data: &guest[index].user_data(frame as u32), layout: &layout };
            runtime.resolve(&registered[index], &draw, &mut &memory, &mut resolved).unwrap();
            resolved.release();
        }
        runtime.end_frame();
        std::thread::sleep(Duration::from_micros(if paced { 16_667 } else { 0 }));
    }
}
