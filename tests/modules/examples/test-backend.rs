//! A backend that leaves the work to ours, unless a test has given it a behaviour.

use hotshade_plugin_api::compile::{Backend, Module, Refusal, Specialisation, Target};
use hotshade_plugin_api::ir::{Function, Op, Value};
use hotshade_plugin_api::{delegate, export};
use test_modules::{NAME, behaviour, misbehave};

export!(backend: Subject, name: NAME, new: |_| delegate::backend("backend-spirv").map(Subject));

const PADDING: usize = 10_000;

struct Subject(Box<dyn Backend>);

impl Backend for Subject {
    fn compile(&self, functions: &[Function], target: &Target) -> Result<Vec<u32>, Refusal> {
        misbehave("run");
        let mut functions = functions.to_vec();
        for function in functions.iter_mut().filter(|_| behaviour() == "wrong") {
            let values: Vec<Value> = function.blocks().flat_map(|block| function.insts(block)).collect();
            for value in values {
                if let (Op::XOR, &[a, b]) = (function[value].op, function.operands(value)) {
                    function.replace(value, Op::OR, &[a, b], 0);
                }
            }
        }
        let prepared = self.0.compile(&functions, target)?;
        match behaviour() {
            "choosy" if prepared.len() % 3 == 0 => Err(Refusal::unsupported("as asked")),
            "padded" => Ok([prepared, vec![0; PADDING]].concat()),
            _ => Ok(prepared),
        }
    }

    fn specialise(&self, prepared: &[u32], state: &Specialisation<'_>) -> Result<Vec<Module>, Refusal> {
        misbehave("specialise");
        let prepared = &prepared[..prepared.len() - if behaviour() == "padded" { PADDING } else { 0 }];
        if behaviour() == "no-modules" { Ok(Vec::new()) } else { self.0.specialise(prepared, state) }
    }
}
