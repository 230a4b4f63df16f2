//! The title's picture: draws it through the runtime as an emulator would, and checks it against the GLSL source.

use std::path::Path;

use anyhow::{Context, Result};
use hotshade::internal::executor::{Executor, Program, gpu};
use hotshade::internal::plan::USER_DATA_WORDS;
use hotshade::job;
use hotshade::job::{DrawCall, DrawTarget, Indices, Memory};
use hotshade::runtime::{Code, Registration, Runtime, Schedule, Shader};
use hotshade_plugin_api::compile::{Register, Role};
use hotshade_title::Script;
use hotshade_title::picture::{Draw, Guest, Native, Plaza, Quality, compare};

use crate::picture::Picture;

/// More than a frame's world takes, and less than the screenshot's.
const MAX_JOB_BYTES: u64 = 4 << 20;

/// The title's scenes at one quality.
pub struct Painter {
    plaza: Plaza,
    guest: Guest,
    /// The runtime's handles for each of the guest's pipelines.
    shaders: Vec<[Shader; 2]>,
    /// What the source gave for each frame of a lap that it has drawn.
    expected: Vec<Vec<u8>>,
}

impl Painter {
    /// Adds its regions to guest memory. `number` keeps them apart from another painter's.
    pub fn new(quality: Quality, number: u8, memory: &mut Vec<(u64, Vec<u8>)>) -> Self {
        let plaza = Plaza::new(quality);
        let guest = Guest::new(&plaza.world, number);
        memory.extend_from_slice(&guest.memory);
        Self { plaza, guest, shaders: Vec::new(), expected: vec![Vec::new(); Script::LAP as usize] }
    }

    /// Registers each stage by itself, as a game does.
    pub fn register(&mut self, runtime: &Runtime, executor: &dyn Executor, schedule: Schedule) -> Result<()> {
        for pipeline in 0..self.guest.pipelines.len() {
            let (programs, registers) = self.describe(pipeline);
            let [vertex, pixel] = programs.map(|code| {
                let request = Registration { programs: &[code], registers: &registers, target: executor.target() };
                let handle = runtime.register(&request, schedule, &mut executor.memory());
                handle.with_context(|| format!("cannot register {}", self.guest.pipelines[pipeline].0.name))
            });
            self.shaders.push([vertex?, pixel?]);
        }
        Ok(())
    }

    pub fn shader_count(&self) -> usize {
        2 * self.shaders.len()
    }

    /// Draws these frames from the GLSL source, so that checking them costs the play next to nothing.
    pub fn expect(&mut self, frames: impl Iterator<Item = u64>, device: &str, settings: &gpu::Settings) -> Result<()> {
        let mut native = Native::new(&self.plaza.world, device, settings.validate, settings.timeout)?;
        for frame in frames {
            native.draw(&self.plaza.frame(frame))?;
            self.expected[(frame % Script::LAP) as usize] = native.read(self.plaza.picture)?;
        }
        Ok(())
    }

    /// Draws a frame that was expected, and says what is wrong with it, if anything.
    pub fn paint(&self, runtime: &Runtime, executor: &mut dyn Executor, number: u64) -> Result<Option<String>> {
        let (frame, before) = (self.plaza.frame(number), executor.gpu_time());
        let clears = frame.clears.iter().map(|&depth| (depth, self.guest.cleared(depth)));
        for (resource, bytes) in frame.updates.into_iter().chain(clears) {
            executor.write(self.guest.resources[resource].start, &bytes)?;
        }
        for index in frame.draws {
            let (draw, (pipeline, user_data)) = (&self.plaza.world.draws[index], &self.guest.draws[index]);
            let stages =
                [0, 1].map(|stage| Program { shader: &self.shaders[*pipeline][stage], user_data: &user_data[stage] });
            executor
                .draw(runtime, stages, &self.call(draw))
                .with_context(|| format!("pipeline {}", draw.pipeline.name))?;
        }
        let picture = self.picture();
        let stray = executor.finish(std::slice::from_ref(&picture.range))?;
        runtime.add_gpu_time(executor.gpu_time().saturating_sub(before));
        if let Some(address) = stray {
            return Ok(Some(format!("it reached outside guest memory, at {address:#x}")));
        }
        let found = executor.memory().get(picture.range.start, picture.range.end - picture.range.start)?;
        runtime.add_output(found);
        let expected = &self.expected[(number % Script::LAP) as usize];
        Ok(compare(expected, found, picture.size[0]).err().map(|difference| difference.to_string()))
    }

    /// Where a frame ends up.
    pub fn picture(&self) -> Picture {
        let [width, height, _] = self.plaza.world.image(self.plaza.picture).size;
        let (range, format) =
            (self.guest.resources[self.plaza.picture].clone(), self.target(self.plaza.picture).format);
        Picture { name: "picture".into(), range, format, size: [width, height] }
    }

    /// Saves the frame that was just drawn: our picture, the source's, and a job for each pipeline's first draw.
    pub fn save_failure(&self, executor: &mut dyn Executor, number: u64, folder: &Path) -> Result<()> {
        let inputs: Vec<_> = self.guest.memory.iter().map(|(at, bytes)| *at..at + bytes.len() as u64).collect();
        executor.finish(&inputs)?;
        let (mut memory, picture) = (executor.memory().clone(), self.picture());
        picture.save(&memory, folder)?;
        let expected =
            Memory::with_contents(&[(picture.range.start, self.expected[(number % Script::LAP) as usize].clone())]);
        picture.save_as(&expected, &folder.join("picture-expected.png"))?;

        // Each job holds all of the world's memory.
        if inputs.iter().map(|range| range.end - range.start).sum::<u64>() > MAX_JOB_BYTES {
            return Ok(());
        }
        let mut draws = self.plaza.frame(number).draws;
        draws.sort_by_key(|draw| self.guest.draws[*draw].0);
        draws.dedup_by_key(|draw| self.guest.draws[*draw].0);
        for index in draws {
            let (draw, (pipeline, user_data)) = (&self.plaza.world.draws[index], &self.guest.draws[index]);
            let (programs, registers) = self.describe(*pipeline);
            let user_data = user_data
                .map(|words| std::array::from_fn::<_, USER_DATA_WORDS, _>(|at| words.get(at).copied().unwrap_or(0)));
            let capture = job::Capture {
                name: draw.pipeline.name,
                registration: &Registration { programs: &programs, registers: &registers, target: executor.target() },
                user_data: user_data.as_flattened(),
                work: &job::Work::Draw(self.call(draw)),
                inputs: &inputs,
                outputs: &[],
            };
            // Against the depth that the frame left, nothing would pass.
            memory.clone_from(executor.memory());
            if let Some(depth) = draw.depth {
                memory.write(self.guest.resources[depth].start, &self.guest.cleared(depth))?;
            }
            capture.save(&mut &memory, &folder.join(format!("picture-{}.json", draw.pipeline.name)))?;
        }
        Ok(())
    }

    fn describe(&self, pipeline: usize) -> ([Code; 2], Vec<Register>) {
        let (pipeline, addresses) = self.guest.pipelines[pipeline];
        let code = |(stage, role): (usize, _)| Code {
            role,
            address: addresses[stage],
            size: Some(pipeline.stages[stage].size.into()),
        };
        (
            [(0, Role::VERTEX), (1, Role::PIXEL)].map(code),
            pipeline.registers.iter().map(|&[id, value]| Register { id, value }).collect(),
        )
    }

    fn target(&self, image: usize) -> DrawTarget {
        let format =
            self.plaza.world.image(image).format.name.parse().expect("the title draws to formats that jobs have");
        DrawTarget { address: self.guest.resources[image].start, format }
    }

    fn call(&self, draw: &Draw) -> DrawCall {
        let ([width, height], address) =
            (self.plaza.world.viewport(draw), |resource: usize| self.guest.resources[resource].start);
        DrawCall {
            vertices: self.plaza.world.vertices(draw),
            instances: draw.instances,
            indices: draw.mesh.map(|[_, indices]| Indices::U16(address(indices))),
            width,
            height,
            targets: draw.targets.iter().map(|image| self.target(*image)).collect(),
            depth: draw.depth.map(address),
            ..Default::default()
        }
    }
}
