//! The shaders that are measured, and their way from guest words to final SPIR-V.

use std::fs;
use std::path::Path;

use bench_scenes::Scene;
use hotshade::internal::plan::{Inputs, Link, Plan, Resources, Shapes};
use hotshade::internal::plugins::PluginSet;
use hotshade_plugin_api::compile::{
    Binding, BindingRole, BufferShape, Program, Register, Request, Role, Specialisation, Target, register,
};
use hotshade_plugin_api::ir;
use hotshade_title::picture::Pipeline;

use crate::Result;

/// Runs one named stage of a compile, and may measure it.
pub type Stage<'a> = &'a mut dyn FnMut(&'static str, &mut dyn FnMut());

/// A compute shader, or the two stages of a draw.
pub struct Workload {
    pub name: String,
    pub instructions: u32,
    pub registers: Vec<Register>,
    pub parts: Vec<Part>,
}

pub struct Part {
    role: Role,
    pub code: Vec<u32>,
    /// What a stage of a draw is specialised on. A compute shader has raw buffers.
    shapes: Option<Shapes>,
}

/// An entry of `code/index.json`, which `make_code.py` writes.
#[derive(serde::Deserialize)]
struct Entry {
    name: String,
    instructions: u32,
    x: u32,
    rsrc1: u32,
    rsrc2: u32,
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

impl Workload {
    pub fn all(set: &PluginSet) -> Result<Vec<Self>> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("code");
        let entries: Vec<Entry> = serde_json::from_slice(&fs::read(folder.join("index.json"))?)?;
        let scenes = bench_scenes::pipelines().iter().map(|pipeline| Self::of_scene(pipeline, set));
        entries.into_iter().map(|entry| Self::of_entry(entry, &folder)).chain(scenes).collect()
    }

    fn of_entry(entry: Entry, folder: &Path) -> Result<Self> {
        let registers = [
            (register::COMPUTE_NUM_THREAD_X, entry.x),
            (register::COMPUTE_NUM_THREAD_Y, 1),
            (register::COMPUTE_NUM_THREAD_Z, 1),
            (register::COMPUTE_PGM_RSRC1, entry.rsrc1),
            (register::COMPUTE_PGM_RSRC2, entry.rsrc2),
        ];
        let registers = registers.map(|(id, value)| Register { id, value }).into();
        let code = words(&fs::read(folder.join(format!("{}.bin", entry.name)))?);
        let parts = vec![Part { role: Role::COMPUTE, code, shapes: None }];
        Ok(Self { name: entry.name, instructions: entry.instructions, registers, parts })
    }

    /// The pixel stage comes first, since the vertex stage is specialised on what that reads.
    fn of_scene(pipeline: &'static Pipeline, set: &PluginSet) -> Result<Self> {
        let (scene, target) = (Scene::new(pipeline, 64), Target::desktop());
        let (memory, registers) = (scene.memory(), scene.registers());
        let targets: Vec<_> = scene.call().targets.iter().map(|it| it.format.kind()).collect();
        let mut parts = Vec::<Part>::new();
        for (at, place) in scene.code().into_iter().enumerate().rev() {
            let code = words(&pipeline.stages[at].code[..pipeline.stages[at].size as usize]);
            let programs = [Program::new(place.role, 0, &code)];
            let frontend = set.frontend.as_ref().ok_or("there is no frontend")?;
            let mut functions = frontend.translate(&Request::new(&programs, &registers, &target))?;
            set.passes.iter().try_for_each(|pass| pass.run(&mut functions[0], &target).map(drop))?;
            let partner = parts.first().and_then(|pixel| pixel.shapes.as_ref()).map(|it| &*it.varyings);
            let link = Link { partner, targets: &targets };
            let inputs = Inputs { user_data: scene.user_data(at), link, ..Inputs::default() };
            let read = |address, into: &mut [u8]| {
                memory.get(address, into.len() as u64).map(|found| into.copy_from_slice(found)).is_ok()
            };
            let mut resources = Resources::default();
            Plan::slice(&mut functions, &target)?.resolve(&inputs, read, &mut resources);
            if resources.unbound() > 0 || !resources.failed_reads().is_empty() {
                return Err(format!("{} did not find its resources", pipeline.name).into());
            }
            parts.push(Part { role: place.role, code, shapes: Some(resources.shapes().clone()) });
        }
        let instructions = pipeline.stages.iter().map(|stage| stage.instructions).sum();
        Ok(Self { name: pipeline.name.into(), instructions, registers, parts })
    }

    pub fn code_bytes(&self) -> usize {
        self.parts.iter().map(|part| size_of_val(&*part.code)).sum()
    }

    /// Takes the host's steps with no cache, for a desktop GPU and native floats. Gives the SPIR-V's size.
    ///
    /// # Panics
    /// If a plugin refuses the shader.
    pub fn compile(&self, set: &PluginSet, stage: Stage<'_>) -> usize {
        self.parts.iter().map(|part| part.compile(&self.registers, set, stage)).sum()
    }

    pub fn compile_plainly(&self, set: &PluginSet) -> usize {
        self.compile(set, &mut |_, run| run())
    }
}

impl Part {
    fn compile(&self, registers: &[Register], set: &PluginSet, stage: Stage<'_>) -> usize {
        let (frontend, backend) = (set.frontend.as_ref().unwrap(), set.backend.as_ref().unwrap());
        let place = |binding| Binding { role: BindingRole(binding), set: 0, binding, count: 0 };
        let (target, layout): (_, Vec<_>) = (Target::desktop(), (0..=BindingRole::IMAGES.0).map(place).collect());
        let programs = [Program::new(self.role, 0, &self.code)];
        let (mut functions, mut raw, mut prepared, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        stage("survey", &mut || drop(frontend.survey(&Request::new(&programs, registers, &target)).unwrap()));
        stage("translate", &mut || {
            functions = frontend.translate(&Request::new(&programs, registers, &target)).unwrap()
        });
        for pass in &set.passes {
            stage(pass.name, &mut || _ = pass.run(&mut functions[0], &target).unwrap());
        }
        stage("verify", &mut || ir::verify(&functions[0]).unwrap());
        stage("plan", &mut || {
            raw = vec![BufferShape::RAW; Plan::slice(&mut functions, &target).unwrap().buffer_count()]
        });
        stage("backend", &mut || prepared = backend.compile(&std::mem::take(&mut functions), &target).unwrap());
        let state = self.shapes.as_ref().map_or(Specialisation::new(&layout, 0..128, &raw), |shapes| {
            Specialisation::new(&layout, 0..128, &shapes.buffers)
                .with_images(&shapes.images, &shapes.samplers)
                .with_linkage(&shapes.varyings, &shapes.targets)
        });
        stage("specialise", &mut || {
            bytes = size_of_val(backend.specialise(&std::mem::take(&mut prepared), &state).unwrap()[0].words());
        });
        bytes
    }
}
