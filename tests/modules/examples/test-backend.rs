//! A backend that leaves the work to ours, unless a test has given it a behaviour.

use hotshade_plugin_api::compile::{Backend, Module, Refusal, Specialisation, Target};
use hotshade_plugin_api::ir::Function;
use hotshade_plugin_api::{delegate, export};
use test_modules::{NAME, behaviour, misbehave};

export!(backend: Subject, name: NAME, new: |_| delegate::backend("backend-spirv").map(Subject));

struct Subject(Box<dyn Backend>);

impl Backend for Subject {
    fn compile(&self, functions: &[Function], target: &Target) -> Result<Vec<u32>, Refusal> {
        misbehave("run");
        self.0.compile(functions, target)
    }

    fn specialise(&self, prepared: &[u32], state: &Specialisation<'_>) -> Result<Vec<Module>, Refusal> {
        misbehave("specialise");
        if behaviour() == "no-modules" { Ok(Vec::new()) } else { self.0.specialise(prepared, state) }
    }
}
