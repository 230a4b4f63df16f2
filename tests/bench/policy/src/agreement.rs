//! Shadow and replay against really running the same policy, on the demo's shaders and play, with a warm cache.

use std::path::Path;

use bench_rows::wanted;
use hotshade::runtime::{Config, Runtime};
use hotshade_cache::Counters;
use hotshade_cache::trace::{Arm, Trace};
use hotshade_plugin_api::policy::Slot;

use crate::demo::{BUDGET, Demo, paced};
use crate::support::{LONG, report};

const FRAMES: u64 = 1200;
const POLICIES: [&str; 5] = ["lru", "spirv-eviction", "prefetch", "lazy-plans", "release-undrawn"];

pub fn run() {
    let names = |policy| ["shadow", "replay"].map(|model| format!("agreement/{model}/{policy}"));
    let folder = tempfile::tempdir().unwrap();
    let mut demo = None;
    for policy in POLICIES.into_iter().filter(|&policy| names(policy).iter().any(|name| wanted(name))) {
        let demo = demo.get_or_insert_with(|| {
            let mut demo = Demo::new();
            session(&mut demo, folder.path(), "keep-all");
            demo
        });
        let [live, models @ ..] =
            session(demo, folder.path(), policy).map(|it| [it.hits, it.reloads, it.builds, it.peak_bytes]);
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
fn session(demo: &mut Demo, folder: &Path, policy: &str) -> [Counters; 3] {
    let (mut config, trace) = (Config::default(), folder.join(format!("{policy}.jsonl")));
    (config.cache.folder, config.cache.trace) = (Some(folder.join("cache")), Some(trace.clone()));
    (config.cache.memory_budget, config.cache.policy_wait, config.plugin_timeout) = (BUDGET, LONG, LONG);
    let runtime = Runtime::new(config).unwrap();
    let factory = runtime.plugins().policy(policy, &[]).unwrap();
    let slot: Slot = factory.slots()[0];
    runtime.cache().set_policy(slot, policy, factory.create().unwrap()).unwrap();
    demo.load(&runtime);
    for frame in 0..FRAMES {
        // Only a prefetch cares how long a frame takes.
        if policy == "prefetch" { paced(|| demo.draw(&runtime, frame)) } else { demo.draw(&runtime, frame) }
    }
    assert!(runtime.shutdown(LONG));

    let mut shadow = runtime.cache().shadow(vec![(slot, policy.into(), factory.create().unwrap())]).unwrap();
    while shadow.next_frame().unwrap() {}
    let trace = Trace::open(&trace).unwrap();
    let mut replay = trace.replay(Arm::new(None).policy(slot, policy, move || factory.create())).unwrap();
    while replay.next_stop().unwrap().is_some() {}
    [runtime.cache().counters(), shadow.counters().clone(), replay.counters().clone()]
}
