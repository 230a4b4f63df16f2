//! What a module says before its code: capabilities, extensions, the entry point and its modes.

use std::cell::RefCell;

use hotshade_plugin_api::compile::{Feature, Refusal};
use hotshade_plugin_api::ir::{Property, Stage};
use rspirv::spirv::{AddressingModel, Capability, ExecutionMode, ExecutionModel, MAGIC_NUMBER, MemoryModel, Op as Spv};
use smallvec::SmallVec;

use crate::prepared::{Setting, VERSION};
use crate::spirv::{Id, Sections, Ty, instruction};

/// The capabilities that Vulkan 1.2 has only with an extension.
const EXTENSIONS: [(Capability, [u32; 11]); 4] = [
    (Capability::FragmentBarycentricKHR, text("SPV_KHR_fragment_shader_barycentric")),
    (Capability::StencilExportEXT, text("SPV_EXT_shader_stencil_export")),
    (Capability::ShaderClockKHR, text("SPV_KHR_shader_clock")),
    (Capability::WorkgroupMemoryExplicitLayoutKHR, text("SPV_KHR_workgroup_memory_explicit_layout")),
];

/// A string as SPIR-V operands, which must leave room for its closing zero.
const fn text<const WORDS: usize>(string: &str) -> [u32; WORDS] {
    let (mut words, mut index) = ([0; WORDS], 0);
    while index < string.len() {
        words[index / 4] |= (string.as_bytes()[index] as u32) << (8 * (index % 4));
        index += 1;
    }
    words
}

/// What specialisation has asked for, beyond what the compile did.
pub(super) struct Header<'w> {
    setting: &'w Setting,
    capabilities: RefCell<Vec<Capability>>,
    modes: RefCell<Vec<ExecutionMode>>,
    /// The first thing that could not be done. Writing goes on, and the module is refused at the end.
    refusal: RefCell<Option<Refusal>>,
}

fn add_once<T: PartialEq>(list: &RefCell<Vec<T>>, item: T) {
    if !list.borrow().contains(&item) {
        list.borrow_mut().push(item);
    }
}

impl<'w> Header<'w> {
    pub(super) fn new(setting: &'w Setting) -> Self {
        let (capabilities, modes, refusal) = Default::default();
        Self { setting, capabilities, modes, refusal }
    }

    /// Declares a capability that every device has.
    pub(super) fn declare(&self, capability: Capability) {
        add_once(&self.capabilities, capability);
    }

    /// Declares a capability that `what` needs, or refuses the module if the target lacks its feature.
    pub(super) fn require(&self, capability: Capability, feature: Feature, what: &str) {
        if !self.setting.target.has(feature) {
            self.refuse(format!(
                "{what} needs {feature}, which the target lacks; enable it on the Vulkan device and declare it in the target"
            ));
        }
        self.declare(capability);
    }

    pub(super) fn set_mode(&self, mode: ExecutionMode) {
        add_once(&self.modes, mode);
    }

    pub(super) fn refuse(&self, cause: impl Into<String>) {
        self.refusal.borrow_mut().get_or_insert_with(|| Refusal::unsupported(cause.into()));
    }

    /// Joins the sections. `main` is the last function, and `body` is the rest of it.
    pub(super) fn assemble(
        &self,
        sections: &Sections,
        main: Id,
        interface: &[Id],
        body: &[u32],
    ) -> Result<Vec<u32>, Refusal> {
        self.refusal.take().map_or(Ok(()), Err)?;
        let (setting, more) = (self.setting, self.capabilities.take());
        let bulk = [&sections.annotations, &sections.declarations, &sections.code, body];
        let mut words = Vec::with_capacity(96 + interface.len() + bulk.iter().map(|part| part.len()).sum::<usize>());
        words.extend([MAGIC_NUMBER, VERSION, 0, sections.ids + 1, 0]);

        // Without this, a driver may assume that no NaN or infinity occurs, and drop the tests for them.
        let floats = [(Ty::F32, 32), (Ty::F64, 64)].into_iter().filter(|(ty, _)| sections.types[*ty as usize] != 0);
        let preserved: SmallVec<[u32; 2]> =
            floats.map(|(_, bits)| bits).filter(|_| setting.target.has(Feature::PRESERVED_NANS)).collect();
        let needed = [Capability::Shader].into_iter().chain(sections.needs.iter().map(|(capability, _)| capability));
        for capability in
            needed.chain(preserved.first().map(|_| Capability::SignedZeroInfNanPreserve)).chain(more.iter().copied())
        {
            instruction(&mut words, Spv::Capability, &[capability as u32]);
        }
        for (_, name) in EXTENSIONS.iter().filter(|(it, _)| more.contains(it) || sections.needs.has(*it)) {
            let last = name.iter().position(|word| word >> 24 == 0).unwrap_or(0);
            instruction(&mut words, Spv::Extension, &name[..=last]);
        }
        if sections.glsl != 0 {
            let [a, b, c, d] = const { text("GLSL.std.450") };
            instruction(&mut words, Spv::ExtInstImport, &[sections.glsl, a, b, c, d]);
        }
        let has_pointers = sections.needs.has(Capability::PhysicalStorageBufferAddresses);
        let addressing = if has_pointers { AddressingModel::PhysicalStorageBuffer64 } else { AddressingModel::Logical };
        instruction(&mut words, Spv::MemoryModel, &[addressing as u32, MemoryModel::GLSL450 as u32]);

        let model = match setting.layout.stage {
            Stage::VERTEX => ExecutionModel::Vertex,
            Stage::PIXEL => ExecutionModel::Fragment,
            _ => ExecutionModel::GLCompute,
        };
        let entry_point = [&[model as u32, main], const { text::<2>("main") }.as_slice(), interface].concat();
        instruction(&mut words, Spv::EntryPoint, &entry_point);
        if model == ExecutionModel::GLCompute {
            let [x, y, z] = setting.layout.local_size();
            instruction(&mut words, Spv::ExecutionMode, &[main, ExecutionMode::LocalSize as u32, x, y, z]);
        } else if model == ExecutionModel::Fragment {
            self.set_mode(ExecutionMode::OriginUpperLeft);
            if setting.properties.has(Property::EARLY_TESTS) {
                self.set_mode(ExecutionMode::EarlyFragmentTests);
            }
        }
        for mode in self.modes.take() {
            instruction(&mut words, Spv::ExecutionMode, &[main, mode as u32]);
        }
        for bits in preserved {
            instruction(&mut words, Spv::ExecutionMode, &[main, ExecutionMode::SignedZeroInfNanPreserve as u32, bits]);
        }

        bulk.iter().for_each(|part| words.extend_from_slice(part));
        instruction(&mut words, Spv::FunctionEnd, &[]);
        Ok(words)
    }
}
