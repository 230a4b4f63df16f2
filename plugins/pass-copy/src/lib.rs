//! `copy`: removes copies, and phis that can give only one value.

use hotshade_plugin_api::compile::{Pass, Refusal, Target};
use hotshade_plugin_api::ir::{Function, Op, Value};
use hotshade_plugin_api::{Options, Plugin};

/// Removing an inner loop's phi can free the outer loop's, a round later. The bound keeps the time linear.
const MAX_ROUNDS: usize = 16;

/// The pass.
pub struct Copies;

hotshade_plugin_api::builtin!(pass: Copies);

impl Plugin for Copies {
    const NAME: &'static str = "copy";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Removes copies, and phis that can give only one value";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Pass for Copies {
    fn run(&self, function: &mut Function, _: &Target) -> Result<bool, Refusal> {
        if !function.may_have(Op::COPY) && !function.may_have(Op::PHI) {
            return Ok(false);
        }
        let (mut copies, mut phis) = (Vec::new(), Vec::new());
        if function.may_have(Op::COPY) {
            copies.extend(function.placed().filter(|(_, inst)| inst.op == Op::COPY).map(|(value, _)| value));
        }
        function.blocks().for_each(|block| phis.extend(function.phis(block)));
        copies.iter().for_each(|copy| function.replace_with_value(*copy, function.operands(*copy)[0]));
        let mut changed = !copies.is_empty();
        for _ in 0..MAX_ROUNDS {
            let before = phis.len();
            phis.retain(|phi| {
                function.update_operands(*phi);
                only_input(function, *phi).map(|input| function.replace_with_value(*phi, input)).is_none()
            });
            if phis.len() == before {
                break;
            }
            changed = true;
        }
        if changed {
            function.update_all_operands();
        }
        Ok(changed)
    }
}

/// The one value among a phi's inputs, apart from the phi itself.
fn only_input(function: &Function, phi: Value) -> Option<Value> {
    let mut inputs = function.operands(phi).iter().copied().filter(|input| *input != phi);
    let first = inputs.next()?;
    inputs.all(|input| function.is_same(input, first)).then_some(first)
}
