//! Makes a module from a prepared shader: writes its routines to fit a draw's buffers and layout, and joins the parts.

mod access;
mod atomic;
mod barrier;
mod buffer;
mod format;
mod global;
mod header;
mod image;
mod inputs;
mod outputs;
mod sample;
mod signed;
mod texel;
mod variables;
mod window;

use std::cell::RefCell;

use hotshade_plugin_api::compile::{Feature, Module, ModuleProperty, Refusal, Specialisation};
use hotshade_plugin_api::ir::{Op, Stage};
use rspirv::spirv::Capability;

use crate::alu::Alu;
use crate::prepared::{Lds, Prepared, Setting};
use crate::routine::{Routine, Routines};
use crate::spirv::{Expr, Id, Ty, Writer};
use header::Header;
use image::Images;
use outputs::Outputs;
use variables::Variables;

/// What the routines of one module share.
struct Linker<'w> {
    w: &'w Writer,
    setting: &'w Setting,
    state: &'w Specialisation<'w>,
    variables: Variables<'w>,
    images: Images,
    outputs: Outputs,
    header: Header<'w>,
    routines: RefCell<Routines>,
}

pub(crate) fn module(prepared: Prepared, body: &[u32], state: &Specialisation<'_>) -> Result<Module, Refusal> {
    let Prepared { setting, sections, prologue, draw_words, inputs, routines } = prepared;
    let (w, setting) = (&Writer::resume(setting.layout.stage, sections), &setting);
    let (variables, routines) = (Variables::new(w, setting, state)?, RefCell::new(Routines::resume(routines)));
    let (images, outputs, header) = (Images::default(), Outputs::default(), Header::new(setting));
    let linker = Linker { w, setting, state, variables, images, outputs, header, routines };

    let mut written = 0;
    while let Some((id, routine)) = { linker.routines.borrow().called.get(written).copied() } {
        linker.write_routine(id, &routine)?;
        written += 1;
    }

    let main = w.id();
    let (opening, body) = body.split_at(prologue as usize);
    w.begin_function(main, Ty::Void, &[]);
    let stage = setting.layout.stage;
    let after_guard = match opening {
        [_, first_label, variables @ ..] if stage == Stage::PIXEL && setting.target.has(Feature::LAVAPIPE) => {
            w.begin_block(w.id());
            w.code().extend_from_slice(variables);
            Some(*first_label)
        }
        _ => {
            w.code().extend_from_slice(opening);
            None
        }
    };
    for [id, index] in draw_words {
        linker.variables.draw_word(index).load_into(id);
    }
    if stage != Stage::COMPUTE {
        linker.read_inputs(&inputs);
        linker.clear_unwritten_varyings();
        after_guard.into_iter().for_each(|label| linker.dismiss_idle_helpers(label));
        linker.mark_flat_built_ins();
    }

    if setting.lds == Lds::Views {
        linker.header.declare(Capability::WorkgroupMemoryExplicitLayoutKHR);
    }

    let (mut bindings, mut properties) = linker.variables.reflection()?;
    bindings.extend(linker.images.bindings());
    bindings.sort_unstable_by_key(|binding| (binding.role, binding.binding));
    properties.set(ModuleProperty::MAPPING, setting.layout.mapping().0.into());
    if stage == Stage::COMPUTE && setting.layout.uses_subgroups() {
        properties.set(ModuleProperty::SUBGROUP_SIZE, setting.layout.subgroup.into());
    }
    let (sections, interface) = w.finish();
    let words = linker.header.assemble(&sections, main, &interface, body)?;
    Ok(Module::new(stage, words, bindings, properties))
}

impl<'w> Linker<'w> {
    fn require_quads(&self) {
        self.header.require(Capability::GroupNonUniformQuad, Feature::QUAD_OPERATIONS, "interpolating by hand");
    }

    fn write_routine(&self, id: Id, routine: &Routine) -> Result<(), Refusal> {
        let parameters = self.w.begin_function(id, routine.result, &routine.parameters());
        self.w.begin_block(self.w.id());
        let result: Option<Expr<'w>> = match (routine.op, parameters.as_slice()) {
            (Op::GLOBAL, &[address, bytes]) => Some(self.search_range_table(address, bytes)),
            (Op::DRAW_WORD_AT, &[number]) => Some(self.variables.draw_word_at(number).load()),
            (Op::BARRIER | Op::FENCE, _) => {
                self.early_barrier(routine);
                Some(self.w.bool(true))
            }
            (Op::EXPORT, words) => self.export(routine, words),
            (Op::SAMPLE | Op::SAMPLE_AT | Op::QUERY_LEVEL, words) => self.sample(routine, words),
            _ if routine.place.op == Op::TEXEL.0 => self.access_texel(routine, &parameters),
            _ if routine.place.op != 0 => self.access(routine, &parameters),
            _ => Alu::new(&self.setting.target, self.setting.layout.stage).write(
                routine.op,
                routine.immediate.into(),
                &parameters,
            ),
        };
        let result =
            result.ok_or_else(|| Refusal::unsupported(format!("backend-spirv cannot write the op {}", routine.op)))?;
        self.w.end_function((routine.result != Ty::Void).then(|| result.cast(routine.result)));
        Ok(())
    }
}
