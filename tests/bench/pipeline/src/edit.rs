//! A pass whose second edition changes one of the demo's programs in twenty.

use hotshade_plugin_api::compile::{Pass, Refusal, Target};
use hotshade_plugin_api::ir::{Function, Type};
use hotshade_plugin_api::{OptionSpec, Options, Plugin};

pub struct Edit {
    is_edited: bool,
}

hotshade_plugin_api::builtin!(pass: Edit);

impl Plugin for Edit {
    const NAME: &'static str = "edit";
    const VERSION: &'static str = "1";
    const ABOUT: &'static str = "Changes the salts of some programs";

    fn options() -> Vec<OptionSpec> {
        vec![OptionSpec::integer("edition", 1, "The first changes nothing")]
    }

    fn new(options: &Options) -> Result<Self, String> {
        Ok(Self { is_edited: options.integer("edition")? > 1 })
    }
}

impl Pass for Edit {
    fn run(&self, function: &mut Function, _: &Target) -> Result<bool, Refusal> {
        // A salt is the top bit, the program's number in the second byte, and the variant's in the first.
        let is_chosen = |bits: &u64| self.is_edited && bits >> 16 == 0x8000 && (bits >> 8 & 0xff) % 20 == 1;
        let mut has_changed = false;
        for value in function.placed().map(|(value, _)| value).collect::<Vec<_>>() {
            for at in 0..function.operands(value).len() {
                if let Some(salt) = function.as_constant(function.operands(value)[at]).filter(is_chosen) {
                    let other = function.add_constant(Type::B32, salt ^ 0x80);
                    (function.operands_mut(value)[at], has_changed) = (other, true);
                }
            }
        }
        Ok(has_changed)
    }
}
