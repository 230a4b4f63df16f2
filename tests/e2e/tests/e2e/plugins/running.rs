//! Swaps and faults while shaders compile and run: no result may change.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use hotshade::internal::executor::Executor;
use hotshade::internal::executor::gpu::{self, DeviceExecutor};
use hotshade::job::Memory;
use hotshade::runtime::{Code, Config, Draw, Layout, Registration, Resolved, Runtime, Schedule};
use hotshade_plugin_api::compile::{Register, Role};
use hotshade_title::{OUTPUT_ADDRESS, OUTPUT_SIZE, Shader};
use serde_json::Value;

use super::*;

const SWAPS: u64 = 200;
const THREADS: usize = 8;

fn memory(shaders: &[Shader]) -> Memory {
    Memory::with_contents(&hotshade_title::memory_with_code(shaders))
}

fn register(runtime: &Runtime, shader: Shader, target: &Target, mut memory: &Memory) -> hotshade::runtime::Shader {
    let programs = [Code { role: Role::COMPUTE, address: shader.address(), size: None }];
    let register = |(name, value)| Register { id: hotshade::job::register_id(name).unwrap(), value };
    let registration = Registration { programs: &programs, registers: &shader.registers().map(register), target };
    runtime.register(&registration, Schedule::Now, &mut memory).unwrap()
}

/// The SPIR-V that a fresh registration of the shader leads to.
fn compile(runtime: &Runtime, shader: Shader, target: &Target, mut memory: &Memory) -> Vec<u32> {
    let (registered, mut resolved) = (register(runtime, shader, target, memory), Resolved::default());
    let draw = Draw { user_data: &shader.user_data(0), layout: &Layout::default() };
    runtime.resolve(&registered, &draw, &mut memory, &mut resolved).unwrap();
    resolved.modules().flat_map(|module| module.words().to_vec()).collect()
}

/// Lands a pass, a backend and a policy in turn. Later rounds swap back to builds that have been retired.
fn swap_repeatedly(dir: &Path, plugins: &Plugins) {
    let kinds = [("test-pass", "subject-0"), ("test-backend", "subject-1"), ("test-policy", "subject-2")];
    for (swap, (target, name)) in (0..SWAPS).zip(kinds.into_iter().cycle()) {
        land(dir, &format!("{name}.so"), patched(variant(target, &format!("build-{}", swap / 3 % 20)), NAME, name));
        Control::new(dir).settled_status().unwrap();
        assert_eq!(plugins.swaps(), swap + 1, "{:#?}", plugins.status());
    }
}

#[test]
fn two_hundred_swaps_under_eight_compiling_threads_change_no_result() {
    let shaders: Vec<_> = hotshade_title::shaders().into_iter().filter(|it| it.program().instructions < 60).collect();
    let memory = memory(&shaders);
    let validating = gpu::Settings { validate: VALIDATE, ..Default::default() };
    let mut device = DeviceExecutor::new(&validating, memory.clone()).unwrap();
    let target = device.target().clone();

    let calm = Runtime::new(Config::default()).unwrap();
    let expected: HashMap<_, _> =
        shaders.iter().map(|&it| (it.address(), compile(&calm, it, &target, &memory))).collect();

    let dir = directory();
    let passes = [calm.plugins().status().passes, vec![NAME.into()]].concat();
    let config = format!("passes = {passes:?}\nbackend = \"subject-1\"\npolicy.residency = \"subject-2\"");
    land(dir.path(), "hotshade.toml", config);
    // Nothing is stored and little is kept, so the threads never stop compiling.
    let (plugins, plugin_timeout) = (settings(dir.path()), Duration::from_secs(300));
    let cache = hotshade_cache::Config { memory_budget: 256 << 10, policy_stall: plugin_timeout, ..Default::default() };
    let runtime =
        Runtime::new(Config { plugins, cache, workers: THREADS, plugin_timeout, ..Config::default() }).unwrap();

    let done = AtomicBool::new(false);
    let running = || !done.load(Ordering::Relaxed);
    std::thread::scope(|scope| {
        for share in shaders.chunks(shaders.len().div_ceil(THREADS)) {
            let (runtime, target, memory, expected) = (&runtime, &target, &memory, &expected);
            scope.spawn(move || {
                for &shader in share.iter().cycle().take_while(|_| running()) {
                    let same = compile(runtime, shader, target, memory) == expected[&shader.address()];
                    assert!(same, "{} compiled to other SPIR-V", shader.name());
                }
            });
        }
        scope.spawn(|| {
            // These are registered once, so they live through the swaps as a title's shaders do.
            let drawn: Vec<_> = shaders[..8].iter().map(|&it| (it, register(&runtime, it, &target, &memory))).collect();
            for (tick, (shader, registered)) in (0..).zip(drawn.iter().cycle().take_while(|_| running())) {
                device.write(OUTPUT_ADDRESS, &[0; OUTPUT_SIZE]).unwrap();
                device.dispatch(&runtime, registered, &shader.user_data(tick), shader.groups()).unwrap();
                let output = OUTPUT_ADDRESS..OUTPUT_ADDRESS + OUTPUT_SIZE as u64;
                assert_eq!(device.finish(&[output]).unwrap(), None);
                let output = device.memory().get(OUTPUT_ADDRESS, OUTPUT_SIZE as u64).unwrap();
                shader.check(tick, output.try_into().unwrap()).unwrap();
                runtime.end_frame();
            }
        });
        let swapped = scope.spawn(|| swap_repeatedly(dir.path(), runtime.plugins())).join();
        done.store(true, Ordering::Relaxed);
        swapped.unwrap();
    });

    assert_eq!(device.validation_messages(), 0);
    assert_eq!(runtime.plugins().status().unmet, [].into());
    let counters = runtime.counters();
    assert!(counters.builds > SWAPS && counters.frames > 0, "{counters:?}");
    assert!(runtime.shutdown(Duration::from_secs(300)));
}

#[test]
fn the_title_goes_on_past_each_kind_of_fault() {
    let mut demo = small_demo();
    let faults = [
        ("test-pass", "panic-in-run", "as asked"),
        ("test-pass", "bad-ir", "bad IR"),
        ("test-pass", "stall-in-run", "stall"),
        ("test-backend", "panic-in-specialise", "as asked"),
        ("test-backend", "no-modules", "no module"),
        ("test-policy", "panic-in-run", "as asked"),
        ("test-policy", "stall-in-run", "stall"),
    ];
    for (number, (target, behaviour, reason)) in faults.into_iter().enumerate() {
        let name = format!("subject-{number}");
        land(&demo.plugins(), &format!("{name}.so"), patched(variant(target, behaviour), NAME, &name));
        // This fails if the fault comes before the host's answer, so the status decides.
        demo.command(&["use", &name]).output().unwrap();
        let refused = |status: &Value| {
            let mut plugins = status["plugins"].as_array()?.iter();
            Some(plugins.find(|plugin| plugin["name"] == *name && plugin["state"] == "refused")?["reason"].to_string())
        };
        let status = demo.wait_until(behaviour, |status| refused(status).is_some());
        assert_contains(&refused(&status).unwrap(), reason);
        demo.play(3);
    }
    let status = demo.wait_until("a status", |_| true);
    assert!(!status["passes"].to_string().contains("subject") && status["policies"]["residency"] == "lru", "{status}");
    demo.stop();
}

#[test]
fn a_pass_that_changes_results_gets_no_verdict() {
    let mut demo = e2e::Demo::start();
    land(&demo.plugins(), FILE, pass("wrong"));
    demo.wait_until("the module", |status| status.to_string().contains(NAME));
    let cause = e2e::failure(&mut demo.command(&["ab", "none", NAME, "--seconds", "1000"]));
    assert_contains(&cause, "give different results");
    demo.stop();
}
