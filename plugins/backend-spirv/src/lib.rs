//! The hotshade backend that writes SPIR-V for Vulkan 1.2.
//!
//! A compile does all the work that needs IR:
//!
//! 1. `mapping` chooses how a wave is laid over the host's invocations.
//! 2. `structure` nests the control flow.
//! 3. `emit` writes the body of `main`. For each memory access, sample and export, and each operation that is long to
//!    spell, it writes a call to a `routine`.
//!
//! The result, `prepared`, knows no binding, location, stride or format. At a draw, `link` writes the routines to
//! fit those and joins the parts. So a new layout or format needs no IR, and a guest instruction stays a few words long
//! however many rules it has to follow. Drivers inline the calls.

mod alu;
mod block_order;
mod emit;
mod link;
mod mapping;
mod prepared;
mod routine;
mod spirv;
mod structure;
mod traits;
mod usage;

use hotshade_plugin_api::compile::{Backend, Feature, Module, Refusal, Specialisation, Target};
use hotshade_plugin_api::ir::{Function, Stage};
use hotshade_plugin_api::{OptionSpec, Options, Plugin};

use prepared::Prepared;
use structure::Structure;

/// The plugin `backend-spirv`.
#[derive(Debug)]
pub struct Spirv {
    allow_one_lane: bool,
}

hotshade_plugin_api::builtin!(backend: Spirv);

impl Plugin for Spirv {
    const NAME: &'static str = "backend-spirv";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Writes SPIR-V for Vulkan 1.2, with the cheapest wave mapping that is right";

    fn options() -> Vec<OptionSpec> {
        vec![OptionSpec::bool("one-lane", true, "Run each lane alone wherever that is proved right")]
    }

    fn new(options: &Options) -> Result<Self, String> {
        Ok(Self { allow_one_lane: options.bool("one-lane")? })
    }
}

impl Backend for Spirv {
    fn compile(&self, functions: &[Function], target: &Target) -> Result<Vec<u32>, Refusal> {
        let [function] = functions else {
            return Err(Refusal::unsupported(format!(
                "backend-spirv takes one stage at a time, not {}",
                functions.len()
            )));
        };
        let flow = block_order::with_loops_together(function);
        let choice = mapping::choose(function, &flow, target, self.allow_one_lane);
        // Once an invocation has left a loop that others go on with, lavapipe 22.3 gives it zero for what it last
        // loaded there, unless that passes through a phi.
        let decoys = (choice.layout.is_one_lane() || function.stage != Stage::COMPUTE) && target.has(Feature::LAVAPIPE);
        let structure = Structure::new(function, &flow, decoys)?;
        Ok(emit::main(function, &flow, &choice, &structure, target)?.encode())
    }

    fn specialise(&self, prepared: &[u32], state: &Specialisation<'_>) -> Result<Vec<Module>, Refusal> {
        let Some((prepared, main)) = Prepared::decode(prepared) else {
            return Err(Refusal::malformed("these words were not prepared by backend-spirv"));
        };
        Ok(vec![link::module(prepared, main, state)?])
    }
}
