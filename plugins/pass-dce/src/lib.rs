//! `dce`: removes the values that no store, atomic or branch needs, cycles of phis included.

use hotshade_plugin_api::compile::{Pass, Refusal, Target};
use hotshade_plugin_api::ir::{Effect, Function};
use hotshade_plugin_api::{Options, Plugin};

/// The pass.
pub struct Dce;

hotshade_plugin_api::builtin!(pass: Dce);

impl Plugin for Dce {
    const NAME: &'static str = "dce";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Removes values that nothing needs";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Pass for Dce {
    fn run(&self, function: &mut Function, _: &Target) -> Result<bool, Refusal> {
        let needed = &mut vec![false; function.value_count()][..];
        // Most operands are older than their users, so one walk from the newest finds them. The others wait in `late`.
        let (mut passed_over, mut late) = (Vec::new(), Vec::new());
        for (value, inst) in function.placed().rev() {
            if !needed[value.index()] && matches!(inst.op.info().effect, Effect::Pure | Effect::Reads) {
                passed_over.push(value);
                continue;
            }
            for &operand in function.operands(value) {
                if operand < value {
                    needed[operand.index()] = true;
                } else if !std::mem::replace(&mut needed[operand.index()], true) {
                    late.push(operand);
                }
            }
        }
        while let Some(value) = late.pop() {
            let operands = function.operands(value).iter();
            late.extend(operands.filter(|operand| !std::mem::replace(&mut needed[operand.index()], true)));
        }
        passed_over.retain(|value| !needed[value.index()]);
        passed_over.iter().for_each(|value| function.remove(*value));
        Ok(!passed_over.is_empty())
    }
}
