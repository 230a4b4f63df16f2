//! The `frontend-rdna` plugin: AMD RDNA machine code (gfx10.1 and gfx10.3) to hotshade's IR.
//!
//! `isa` decodes and prints from one opcode table, `flow` follows the code to find its blocks, and `lower` gives each
//! instruction its meaning. `launch` reads the hardware registers that a wave starts under.

mod coverage;
mod flow;
mod isa;
mod launch;
mod listing;
mod lower;

use hotshade_plugin_api::compile::{Frontend, Refusal, Request, Survey};
use hotshade_plugin_api::ir::Function;
use hotshade_plugin_api::{Options, Plugin};

pub use coverage::{Opcode, opcodes};
pub use listing::{Line, disassemble};

use flow::{Graph, Trace};
use launch::{Interface, Launch, Registers};

/// The frontend for RDNA code.
pub struct Rdna;

hotshade_plugin_api::builtin!(frontend: Rdna);

impl Plugin for Rdna {
    const NAME: &'static str = "frontend-rdna";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Decodes AMD RDNA machine code (gfx10.1 and gfx10.3)";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Frontend for Rdna {
    fn survey(&self, request: &Request<'_>) -> Result<Survey, Refusal> {
        let mut registers = Registers::new(request);
        let launch = Launch::new(&mut registers)?;
        let trace = Trace::follow(request, &launch, true)?;
        Interface::new(&mut registers, &launch, trace.uses);
        Ok(Survey::new(trace.lengths(), registers.read))
    }

    fn translate(&self, request: &Request<'_>) -> Result<Vec<Function>, Refusal> {
        let mut registers = Registers::new(request);
        let launch = Launch::new(&mut registers)?;
        let trace = Trace::follow(request, &launch, false)?;
        let interface = Interface::new(&mut registers, &launch, trace.uses);
        let graph = Graph::new(&trace)?;
        Ok(vec![lower::function(&launch, &interface, &trace, &graph, request.target())?])
    }
}
