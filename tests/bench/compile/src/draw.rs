//! What a draw pays for a shader that is warm, beside a resident hit by key in the same cache.

use std::convert::Infallible;
use std::hint::black_box;

use bench_rows::Row;
use hotshade::runtime::{Code, Config, Draw, Layout, Registration, Resolved, Runtime, Schedule};
use hotshade_cache::KindSpec;
use hotshade_plugin_api::compile::{BufferShape, Feature, Role, Target};

use crate::workload::Workload;
use crate::{Result, best_times, heap};

pub const ROWS: [&str; 3] = ["warm-resolve/time", "warm-resolve/time-in-turns", "warm-resolve/allocations"];

const CODE: u64 = 0x1_0000_0000;
/// The code supplies the high half itself.
const DESCRIPTORS: u64 = 0x2_0000_1000;
const CALLS: u32 = 2000;

/// Guest memory that holds some words at an address.
fn memory(start: u64, words: &[u32]) -> impl FnMut(u64, &mut [u8]) -> bool + use<> {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    move |address, into| {
        let rest = bytes.get(address.wrapping_sub(start) as usize..);
        rest.and_then(|rest| rest.get(..into.len())).map(|found| into.copy_from_slice(found)).is_some()
    }
}

pub fn measure(workload: &Workload) -> Result {
    let runtime = Runtime::new(Config::default())?;
    let programs = [Code { role: Role::COMPUTE, address: CODE, size: Some(workload.code_bytes() as u64) }];
    let register = |target: &Target| {
        let registration = Registration { programs: &programs, registers: &workload.registers, target };
        runtime.register(&registration, Schedule::Now, &mut memory(CODE, &workload.parts[0].code))
    };
    let shaders = [register(&Target::desktop())?, register(&Target::desktop().with(Feature::FUSED_FMA, 1))?];
    let descriptors = [0, 1, 2].map(|buffer| [buffer << 20, 3, 1 << 20, BufferShape::RAW.word3]);
    let (mut memory, mut resolved) = (memory(DESCRIPTORS, descriptors.as_flattened()), Resolved::default());
    let draw = Draw { user_data: &[0, 0, DESCRIPTORS as u32], layout: &Layout::default() };
    shaders.iter().try_for_each(|shader| runtime.resolve(shader, &draw, &mut memory, &mut resolved))?;
    if resolved.buffers().len() != descriptors.len() || !resolved.failed_reads().is_empty() {
        return Err("the draw did not find its three buffers".into());
    }

    let cache = runtime.cache();
    let key = cache.define(KindSpec::new("baseline", 1))?.key(&[b"hit"]);
    cache.get_or_build(&key, |transaction| {
        transaction.put(&key, vec![0u8; 4096]);
        Ok::<_, Infallible>(())
    })?;
    let mut hits = || (0..CALLS).for_each(|_| drop(black_box(cache.get(black_box(&key)).unwrap())));
    // A draw that has the last one's module keeps its pin, so two shaders in turns cost more than one.
    let mut draws = |turns: usize| {
        for call in 0..CALLS as usize {
            runtime.resolve(&shaders[call & (turns - 1)], &draw, &mut memory, &mut resolved).unwrap();
        }
    };
    for (name, turns) in [(ROWS[0], 1), (ROWS[1], 2)] {
        let seconds = best_times(300, [&mut hits, &mut || draws(turns)]);
        let [hit, ours] = seconds.map(|seconds| seconds * 1e9 / f64::from(CALLS));
        let (goal, met) = ("at most five times a resident hit by key", Some(ours <= 5.0 * hit));
        Row { name, ours: Some(ours), baseline: Some(hit), unit: "ns", goal, met }.print();
    }

    let ours = heap::watch(|| draws(2)).allocations as f64 / f64::from(CALLS);
    let (unit, met) = ("allocations", Some(ours == 0.0));
    Row { name: ROWS[2], ours: Some(ours), baseline: None, unit, goal: "none", met }.print();
    Ok(())
}
