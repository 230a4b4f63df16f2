//! Makes a module from a prepared shader: writes its routines to fit a draw's buffers and layout, and joins the parts.

mod access;
mod atomic;
mod buffer;
mod format;
mod global;
mod variables;
mod window;

use std::cell::RefCell;

use hotshade_plugin_api::compile::{Feature, Module, ModuleProperty, Refusal, Specialisation};
use hotshade_plugin_api::ir::{Op, Stage};
use rspirv::spirv::{AddressingModel, Capability, ExecutionMode, ExecutionModel, MAGIC_NUMBER, MemoryModel, Op as Spv};
use smallvec::SmallVec;

use crate::alu::Alu;
use crate::prepared::{Prepared, Setting, VERSION};
use crate::routine::{Routine, Routines};
use crate::spirv::{Expr, Id, Sections, Ty, Writer, instruction};
use variables::Variables;

/// What the routines of one module share.
struct Linker<'w> {
    w: &'w Writer,
    setting: &'w Setting,
    state: &'w Specialisation<'w>,
    variables: Variables<'w>,
    routines: RefCell<Routines>,
}

pub(crate) fn module(prepared: Prepared, body: &[u32], state: &Specialisation<'_>) -> Result<Module, Refusal> {
    let Prepared { setting, sections, prologue, draw_words, routines } = prepared;
    let (w, setting) = (&Writer::resume(sections), &setting);
    let (variables, routines) = (Variables::new(w, setting, state)?, RefCell::new(Routines::resume(routines)));
    let linker = Linker { w, setting, state, variables, routines };

    let mut written = 0;
    while let Some((id, routine)) = { linker.routines.borrow().called.get(written).copied() } {
        linker.write_routine(id, &routine)?;
        written += 1;
    }

    let main = w.id();
    let (opening, body) = body.split_at(prologue as usize);
    w.begin_function(main, Ty::Void, &[]);
    w.code().extend_from_slice(opening);
    for [id, index] in draw_words {
        linker.variables.draw_word(index).load_into(id);
    }

    let (bindings, mut properties) = linker.variables.reflection()?;
    properties.set(ModuleProperty::MAPPING, setting.layout.mapping().0.into());
    if setting.layout.uses_subgroups() {
        properties.set(ModuleProperty::SUBGROUP_SIZE, setting.layout.subgroup.into());
    }
    let (sections, interface) = w.finish();
    let words = assemble(setting, &sections, (main, &interface), body);
    Ok(Module::new(Stage::COMPUTE, words, bindings, properties))
}

impl<'w> Linker<'w> {
    fn write_routine(&self, id: Id, routine: &Routine) -> Result<(), Refusal> {
        let parameters = self.w.begin_function(id, routine.result, &routine.parameters());
        self.w.begin_block(self.w.id());
        let result: Option<Expr<'w>> = match (routine.op, parameters.as_slice()) {
            (Op::GLOBAL, &[address, bytes]) => Some(self.search_range_table(address, bytes)),
            _ if routine.place.op != 0 => self.access(routine, &parameters),
            _ => Alu::new(&self.setting.target).write(routine.op, routine.immediate.into(), &parameters),
        };
        let result =
            result.ok_or_else(|| Refusal::unsupported(format!("backend-spirv cannot write the op {}", routine.op)))?;
        self.w.end_function((routine.result != Ty::Void).then(|| result.cast(routine.result)));
        Ok(())
    }
}

/// A string as SPIR-V operands, which must leave room for its closing zero.
const fn text<const WORDS: usize>(string: &str) -> [u32; WORDS] {
    let (mut words, mut index) = ([0; WORDS], 0);
    while index < string.len() {
        words[index / 4] |= (string.as_bytes()[index] as u32) << (8 * (index % 4));
        index += 1;
    }
    words
}

/// Joins the sections. `main` is the last function, and `body` is the rest of it.
fn assemble(setting: &Setting, sections: &Sections, (main, interface): (Id, &[Id]), body: &[u32]) -> Vec<u32> {
    let bulk = [&sections.annotations, &sections.declarations, &sections.code, body];
    let mut words = Vec::with_capacity(64 + interface.len() + bulk.iter().map(|part| part.len()).sum::<usize>());
    words.extend([MAGIC_NUMBER, VERSION, 0, sections.ids + 1, 0]);

    // Without this, a driver may assume that no NaN or infinity occurs, and drop the tests for them.
    let floats = [(Ty::F32, 32), (Ty::F64, 64)].into_iter().filter(|(ty, _)| sections.types[*ty as usize] != 0);
    let preserved: SmallVec<[u32; 2]> =
        floats.map(|(_, bits)| bits).filter(|_| setting.target.has(Feature::PRESERVED_NANS)).collect();
    let capabilities = [Capability::Shader].into_iter().chain(sections.needs.iter().map(|(capability, _)| capability));
    for capability in capabilities.chain(preserved.first().map(|_| Capability::SignedZeroInfNanPreserve)) {
        instruction(&mut words, Spv::Capability, &[capability as u32]);
    }
    if sections.glsl != 0 {
        let [a, b, c, d] = const { text("GLSL.std.450") };
        instruction(&mut words, Spv::ExtInstImport, &[sections.glsl, a, b, c, d]);
    }
    let has_pointers = sections.needs.has(Capability::PhysicalStorageBufferAddresses);
    let addressing = if has_pointers { AddressingModel::PhysicalStorageBuffer64 } else { AddressingModel::Logical };
    instruction(&mut words, Spv::MemoryModel, &[addressing as u32, MemoryModel::GLSL450 as u32]);
    let entry_point =
        [&[ExecutionModel::GLCompute as u32, main], const { text::<2>("main") }.as_slice(), interface].concat();
    instruction(&mut words, Spv::EntryPoint, &entry_point);
    let [x, y, z] = setting.layout.local_size();
    instruction(&mut words, Spv::ExecutionMode, &[main, ExecutionMode::LocalSize as u32, x, y, z]);
    for bits in preserved {
        instruction(&mut words, Spv::ExecutionMode, &[main, ExecutionMode::SignedZeroInfNanPreserve as u32, bits]);
    }

    bulk.iter().for_each(|part| words.extend_from_slice(part));
    instruction(&mut words, Spv::FunctionEnd, &[]);
    words
}
