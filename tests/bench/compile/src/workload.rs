//! The shaders that are measured, and their way from guest words to final SPIR-V.

use std::fs;
use std::path::Path;

use hotshade::plan::Plan;
use hotshade::plugins::PluginSet;
use hotshade_plugin_api::compile::{
    Binding, BindingRole, BufferShape, Program, Register, Request, Role, Specialisation, Target, register,
};
use hotshade_plugin_api::ir;

use crate::Result;

/// Runs one named stage of a compile, and may measure it.
pub type Stage<'a> = &'a mut dyn FnMut(&'static str, &mut dyn FnMut());

/// An entry of `code/index.json`, which `make_code.py` writes.
#[derive(serde::Deserialize)]
pub struct Workload {
    pub name: String,
    pub instructions: u32,
    x: u32,
    rsrc1: u32,
    rsrc2: u32,
    #[serde(skip)]
    pub code: Vec<u32>,
}

impl Workload {
    pub fn all() -> Result<Vec<Self>> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("code");
        let mut workloads: Vec<Self> = serde_json::from_slice(&fs::read(folder.join("index.json"))?)?;
        for workload in &mut workloads {
            let bytes = fs::read(folder.join(format!("{}.bin", workload.name)))?;
            workload.code = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
        }
        Ok(workloads)
    }

    pub fn registers(&self) -> [Register; 5] {
        [
            (register::COMPUTE_NUM_THREAD_X, self.x),
            (register::COMPUTE_NUM_THREAD_Y, 1),
            (register::COMPUTE_NUM_THREAD_Z, 1),
            (register::COMPUTE_PGM_RSRC1, self.rsrc1),
            (register::COMPUTE_PGM_RSRC2, self.rsrc2),
        ]
        .map(|(id, value)| Register { id, value })
    }

    /// Takes the host's steps with no cache, for a desktop GPU, native floats and raw buffers. Gives the SPIR-V's size.
    ///
    /// # Panics
    /// If a plugin refuses the shader.
    pub fn compile(&self, set: &PluginSet, stage: Stage<'_>) -> usize {
        let (frontend, backend) = (set.frontend.as_ref().unwrap(), set.backend.as_ref().unwrap());
        let (target, layout, registers) = (
            Target::desktop(),
            [Binding { role: BindingRole::BUFFERS, set: 0, binding: 0, count: 0 }],
            self.registers(),
        );
        let programs = [Program::new(Role::COMPUTE, 0, &self.code)];
        let (mut functions, mut shapes, mut prepared, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        stage("survey", &mut || drop(frontend.survey(&Request::new(&programs, &registers, &target)).unwrap()));
        stage("translate", &mut || {
            functions = frontend.translate(&Request::new(&programs, &registers, &target)).unwrap()
        });
        for pass in &set.passes {
            stage(pass.name, &mut || _ = pass.run(&mut functions[0], &target).unwrap());
        }
        stage("verify", &mut || ir::verify(&functions[0]).unwrap());
        stage("plan", &mut || {
            shapes = vec![BufferShape::RAW; Plan::slice(&mut functions, &target).unwrap().buffer_count()]
        });
        stage("backend", &mut || prepared = backend.compile(&std::mem::take(&mut functions), &target).unwrap());
        stage("specialise", &mut || {
            let modules = backend
                .specialise(&std::mem::take(&mut prepared), &Specialisation::new(&layout, 0..128, &shapes))
                .unwrap();
            bytes = size_of_val(modules[0].words());
        });
        bytes
    }

    pub fn compile_plainly(&self, set: &PluginSet) -> usize {
        self.compile(set, &mut |_, run| run())
    }
}
