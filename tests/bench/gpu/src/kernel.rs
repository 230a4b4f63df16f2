//! A kernel's two forms: its source's own SPIR-V, and guest code that we recompile.

use std::fs;

use ash::vk::DescriptorType;
use hotshade::internal::plan::{self, Plan, Resources};
use hotshade::internal::plugins::PluginSet;
use hotshade_plugin_api::compile::{
    Binding, BindingRole, Mapping, ModuleProperty, Program, Register, Request, Role, Specialisation, Target, register,
};

use crate::Result;
use crate::dispatch::{Launch, PUSH_BYTES};
use crate::inputs::Inputs;

/// Enough to fill a large GPU many times, in fewer workgroups than any device's limit. `make_code.py` has it too.
pub const INVOCATIONS: u32 = 2_048_000;
pub const WAVES: [u32; 2] = [32, 64];

/// The code completes its 32-bit table pointer with this address's high word.
const TABLE_ADDRESS: u64 = 2 << 32;
/// The high word of the first buffer's address. Each has 4 GiB to itself.
const FIRST_BUFFER: u32 = 3;
/// The last word of a raw buffer's descriptor, as RADV writes it.
const RAW: u32 = 0xfac | 22 << 12 | 1 << 24 | 3 << 28;

/// An entry of `index.json`, which `make_code.py` writes.
#[derive(serde::Deserialize)]
pub struct Kernel {
    pub name: String,
    threads: [u32; 2],
    /// For each of [`WAVES`].
    pub guests: [Guest; 2],
}

#[derive(serde::Deserialize)]
pub struct Guest {
    pub wave: u32,
    rsrc1: u32,
    rsrc2: u32,
}

impl Kernel {
    pub fn all() -> Result<Vec<Self>> {
        Ok(serde_json::from_slice(&fs::read("index.json")?)?)
    }

    pub fn row(&self, wave: u32) -> String {
        format!("kernel/{}/wave{wave}", self.name)
    }

    fn words(&self, extension: &str) -> Result<Vec<u32>> {
        let bytes = fs::read(format!("{}.{extension}", self.name.replace('/', ".")))?;
        Ok(bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect())
    }

    fn groups(&self, invocations: u32) -> u32 {
        invocations / (self.threads[0] * self.threads[1])
    }

    pub fn source(&self, inputs: &Inputs, invocations: u32) -> Result<Launch> {
        let kind = |buffer| match buffer == inputs.constants {
            true => DescriptorType::UNIFORM_BUFFER,
            false => DescriptorType::STORAGE_BUFFER,
        };
        let bindings = (0..inputs.buffers.len()).map(|buffer| (buffer as u32, kind(buffer), vec![buffer])).collect();
        let (spirv, groups) = (self.words("spv")?, self.groups(invocations));
        Ok(Launch { spirv, subgroup_size: 0, bindings, push: Vec::new(), groups })
    }

    /// Takes the host's steps with no cache. User data is all zeros, which points at the start of the table.
    pub fn recompile(
        &self,
        guest: &Guest,
        plugins: &PluginSet,
        target: &Target,
        inputs: &Inputs,
        invocations: u32,
    ) -> Result<(Launch, Mapping)> {
        let frontend = plugins.frontend.as_ref().ok_or("there is no frontend")?;
        let backend = plugins.backend.as_ref().ok_or("there is no backend")?;
        let registers = [
            (register::COMPUTE_NUM_THREAD_X, self.threads[0]),
            (register::COMPUTE_NUM_THREAD_Y, self.threads[1]),
            (register::COMPUTE_NUM_THREAD_Z, 1),
            (register::COMPUTE_PGM_RSRC1, guest.rsrc1),
            (register::COMPUTE_PGM_RSRC2, guest.rsrc2),
            (register::COMPUTE_DISPATCH_INITIATOR, 1 | u32::from(guest.wave == 32) << 15),
        ]
        .map(|(id, value)| Register { id, value });
        let code = self.words(&format!("{}.bin", guest.wave))?;
        let programs = [Program::new(Role::COMPUTE, 0, &code)];
        let mut functions = frontend.translate(&Request::new(&programs, &registers, target))?;
        for pass in &plugins.passes {
            pass.run(&mut functions[0], target)?;
        }
        let plan = Plan::slice(&mut functions, target)?;
        let prepared = backend.compile(&functions, target)?;

        let descriptors =
            (FIRST_BUFFER..).zip(&inputs.buffers).map(|(high, words)| [0, high, 4 * words.len() as u32, RAW]);
        let table: Vec<u8> = descriptors.flatten().flat_map(u32::to_le_bytes).collect();
        let read = |address: u64, bytes: &mut [u8]| {
            let from = table.get(address.wrapping_sub(TABLE_ADDRESS) as usize..);
            from.and_then(|from| from.get(..bytes.len())).map(|found| bytes.copy_from_slice(found)).is_some()
        };
        let mut resources = Resources::default();
        plan.resolve(&plan::Inputs::default(), read, &mut resources);

        let layout = [Binding { role: BindingRole::BUFFERS, set: 0, binding: 0, count: 0 }];
        let module =
            backend.specialise(&prepared, &Specialisation::new(&layout, 0..PUSH_BYTES, &resources.shapes().buffers))?;
        let bound = resources.buffers().iter().map(|buffer| (buffer.address >> 32) as usize - FIRST_BUFFER as usize);
        let launch = Launch {
            spirv: module[0].words().to_vec(),
            subgroup_size: module[0].properties().get(ModuleProperty::SUBGROUP_SIZE) as u32,
            bindings: vec![(0, DescriptorType::STORAGE_BUFFER, bound.collect())],
            push: resources.draw_words().to_vec(),
            groups: self.groups(invocations),
        };
        Ok((launch, Mapping(module[0].properties().get(ModuleProperty::MAPPING) as u32)))
    }
}
