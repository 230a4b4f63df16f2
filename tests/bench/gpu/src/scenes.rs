//! Draws a long scene from its source and from recompiled code, compares the targets, and times both.

use std::time::Duration;

use bench_scenes::Scene;
use hotshade::internal::executor::gpu::{DeviceExecutor, Settings};
use hotshade::internal::executor::{Executor, Program};
use hotshade::runtime::{Config, Registration, Runtime, Schedule};
use hotshade_title::picture::{Format, Frame, Native, Pipeline};

use crate::Result;

const PATIENCE: Duration = Duration::from_secs(600);
/// A submission has one draw, or this many more. The difference leaves out what either side does around its draws.
const REPEATS: usize = 8;
/// A channel is wrong beyond this share of its value or of 1. A last bit can move an edge or choose another texel, so
/// this share of them may be.
const TOLERANCE: f32 = 0.02;
const WRONG_SHARE: f64 = 0.005;

/// Gives the microseconds of a draw, for the source and for us.
pub fn measure(pipeline: &'static Pipeline, device: &str, is_gpu: bool) -> Result<[f64; 2]> {
    let (side, rounds) = if is_gpu { (1024, 7) } else { (64, 1) };
    let scene = Scene::new(pipeline, side);
    let mut native = Native::new(&scene.world, device, false, PATIENCE)?;
    let runtime = Runtime::new(Config::default())?;
    let settings = Settings { device: Some(device.into()), timeout: PATIENCE, ..Settings::default() };
    let mut executor = DeviceExecutor::new(&settings, scene.memory())?;
    let [vertex, pixel] = scene.code().map(|code| {
        let registration = Registration { programs: &[code], registers: &scene.registers(), target: executor.target() };
        runtime.register(&registration, Schedule::Now, &mut executor.memory())
    });
    let (shaders, call) = ([vertex?, pixel?], scene.call());
    let stages = [0, 1].map(|stage| Program { shader: &shaders[stage], user_data: scene.user_data(stage) });

    let mut best = [[Duration::MAX; 2]; 2];
    for _ in 0..=rounds {
        for (best, draws) in best.iter_mut().zip([1, 1 + REPEATS]) {
            let source = native.draw(&Frame { draws: vec![0; draws], ..Frame::default() })?;
            let before = executor.gpu_time();
            (0..draws).try_for_each(|_| executor.draw(&runtime, stages, &call))?;
            executor.finish(&[])?;
            *best = [best[0].min(source), best[1].min(executor.gpu_time() - before)];
        }
    }

    for (ours, &image) in call.targets.iter().zip(&scene.world.draws[0].targets) {
        let (expected, format) = (native.read(image)?, scene.world.image(image).format);
        let range = ours.address..ours.address + expected.len() as u64;
        executor.finish(std::slice::from_ref(&range))?;
        let found = executor.memory().get(range.start, expected.len() as u64)?;
        compare(&channels(format, &expected), &channels(format, found))?;
    }
    let [one, many] = best;
    Ok([0, 1].map(|side| many[side].saturating_sub(one[side]).as_secs_f64() * 1e6 / REPEATS as f64))
}

fn channels(format: Format, bytes: &[u8]) -> Vec<f32> {
    match format {
        Format::RGBA8 => bytes.iter().map(|level| f32::from(*level) / 255.0).collect(),
        Format::RGBA16F => bytes.as_chunks().0.iter().map(|bits| half::f16::from_le_bytes(*bits).into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|bits| f32::from_le_bytes(*bits)).collect(),
    }
}

fn compare(expected: &[f32], found: &[f32]) -> Result {
    let drawn = expected.iter().filter(|channel| **channel != 0.0).count();
    if 2 * drawn < expected.len() {
        return Err("the source leaves most of a target empty".into());
    }
    let is_close = |(expected, found): &(&f32, &f32)| (*expected - *found).abs() <= TOLERANCE * expected.abs().max(1.0);
    let wrong = expected.len() - expected.iter().zip(found).filter(is_close).count();
    if wrong as f64 > WRONG_SHARE * drawn as f64 {
        return Err(format!("{wrong} of a target's {drawn} channels are not the source's").into());
    }
    Ok(())
}
