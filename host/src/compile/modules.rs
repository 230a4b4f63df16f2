//! The `module` entry: a backend's modules and their reflection in one run of words, read in place at a draw.
//!
//! The code of every module comes first, so that the entry compresses as SPIR-V. Then, for each module: its stage,
//! its code's length, 8 words of hash, its counts of bindings and of properties, 4 words for each binding and 3 for
//! each property. The last word is the length of all the code.

use hotshade_plugin_api::compile::{self, Binding, BindingRole, ModuleProperty, Specialisation};
use hotshade_plugin_api::ir::Stage;

const SPIRV_MAGIC: u32 = 0x0723_0203;
const SPIRV_HEADER_WORDS: usize = 5;
const OP_FUNCTION_END: u32 = 1 << 16 | 56;

/// SPIR-V for one stage of a pipeline, with the entry point `main`, and what it needs of that pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Module<'a> {
    stage: Stage,
    words: &'a [u32],
    hash: &'a [u32; 8],
    bindings: &'a [[u32; 4]],
    properties: &'a [[u32; 3]],
}

impl<'a> Module<'a> {
    /// The stage that it runs in.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The code.
    pub fn words(&self) -> &'a [u32] {
        self.words
    }

    /// A hash of the code and the reflection. Key pipelines by it, and an unchanged module costs the driver nothing.
    pub fn hash(&self) -> [u8; 32] {
        bytemuck::cast(*self.hash)
    }

    /// The bindings that it uses.
    pub fn bindings(&self) -> impl ExactSizeIterator<Item = Binding> + use<'a> {
        self.bindings.iter().map(|&[role, set, binding, count]| Binding {
            role: BindingRole(role),
            set,
            binding,
            count,
        })
    }

    /// A property's value, or zero.
    pub fn property(&self, key: ModuleProperty) -> u64 {
        let found = self.properties.iter().find(|[stored, ..]| *stored == key.0);
        found.map_or(0, |&[_, low, high]| u64::from(low) | u64::from(high) << 32)
    }
}

/// Catches the plainest faults of a backend, which a driver would answer with a crash.
pub fn check(modules: &[compile::Module], state: &Specialisation<'_>) -> Result<(), String> {
    if modules.is_empty() {
        return Err("it returned no module".into());
    }
    for module in modules {
        if !is_framed_as_spirv(module.words()) {
            return Err(format!("its {} module is not whole SPIR-V", module.stage()));
        }
        let is_offered = |used: &Binding| {
            let run = if used.role == BindingRole::IMAGES { state.images().len() as u32 } else { 1 };
            let mut places = state.layout().iter().filter(|it| (it.role, it.set) == (used.role, used.set));
            places.any(|it| used.binding.checked_sub(it.binding).is_some_and(|index| index < run))
        };
        if let Some(Binding { role, set, binding, .. }) = module.bindings().iter().find(|used| !is_offered(used)) {
            return Err(format!("it put {role} at set {set}, binding {binding}, against the layout"));
        }
    }
    Ok(())
}

fn is_framed_as_spirv(words: &[u32]) -> bool {
    let mut at = SPIRV_HEADER_WORDS;
    while let Some(length) = words.get(at).map(|word| word >> 16).filter(|&length| length > 0) {
        at += length as usize;
    }
    at == words.len() && words[0] == SPIRV_MAGIC && words[at - 1] == OP_FUNCTION_END
}

pub fn encode(modules: &[compile::Module]) -> Vec<u32> {
    let mut reflection = Vec::new();
    for module in modules {
        let (bindings, properties) = (module.bindings(), module.properties().iter());
        let mut lists = vec![bindings.len() as u32, properties.len() as u32];
        lists.extend(bindings.iter().flat_map(|it| [it.role.0, it.set, it.binding, it.count]));
        lists.extend(properties.flat_map(|(key, value)| [key.0, value as u32, (value >> 32) as u32]));
        let mut hasher = blake3::Hasher::new();
        hasher.update(bytemuck::cast_slice(&lists)).update(bytemuck::cast_slice(module.words()));
        reflection.extend([module.stage().0, module.words().len() as u32]);
        reflection.extend(bytemuck::cast::<_, [u32; 8]>(*hasher.finalize().as_bytes()));
        reflection.extend(lists);
    }
    let mut parts: Vec<&[u32]> = modules.iter().map(compile::Module::words).collect();
    reflection.push(parts.iter().map(|code| code.len() as u32).sum());
    parts.push(&reflection);
    parts.concat()
}

pub fn decode(entry: &[u32]) -> impl Iterator<Item = Module<'_>> {
    let parts = entry.split_last().and_then(|(&length, rest)| rest.split_at_checked(length as usize));
    let (mut code, mut rest) = parts.unwrap_or_default();
    std::iter::from_fn(move || {
        let &[stage, length] = rest.split_off(..2)?.as_array()?;
        let hash = rest.split_off(..8)?.as_array()?;
        let &[bindings, properties] = rest.split_off(..2)?.as_array()?;
        Some(Module {
            stage: Stage(stage),
            words: code.split_off(..length as usize)?,
            hash,
            bindings: rest.split_off(..4 * bindings as usize)?.as_chunks().0,
            properties: rest.split_off(..3 * properties as usize)?.as_chunks().0,
        })
    })
}

#[cfg(test)]
mod tests {
    use hotshade_plugin_api::compile::Properties;

    use super::*;

    const SMALLEST: [u32; 6] = [SPIRV_MAGIC, 0x10500, 0, 1, 0, OP_FUNCTION_END];
    const TABLE: Binding = Binding { role: BindingRole::RANGE_TABLE, set: 1, binding: 2, count: 1 };

    #[test]
    fn linked_modules_read_back_with_their_reflection() {
        let workspace = Properties::new().with(ModuleProperty::WORKSPACE_BYTES, 5 << 32 | 6);
        let entry = encode(&[
            compile::Module::new(Stage::VERTEX, vec![1, 2, 3], vec![], workspace),
            compile::Module::new(Stage::PIXEL, vec![1, 2, 3], vec![TABLE], Properties::new()),
        ]);
        let [vertex, pixel] = decode(&entry).collect::<Vec<_>>()[..] else { panic!("two modules went in") };
        assert_eq!((vertex.stage(), vertex.words(), vertex.bindings().len()), (Stage::VERTEX, &[1, 2, 3][..], 0));
        assert_eq!(vertex.property(ModuleProperty::WORKSPACE_BYTES), 5 << 32 | 6);
        assert_eq!((pixel.stage(), pixel.bindings().collect()), (Stage::PIXEL, vec![TABLE]));
        assert_eq!(pixel.property(ModuleProperty::WORKSPACE_BYTES), 0);
        assert_ne!(vertex.hash(), pixel.hash(), "the reflection is part of the hash");
    }

    #[test]
    fn what_a_driver_could_not_read_is_caught() {
        let checked = |words: &[u32], layout: &[Binding]| {
            let module = compile::Module::new(Stage::COMPUTE, words.to_vec(), vec![TABLE], Properties::new());
            check(&[module], &Specialisation::new(layout, 0..0, &[]))
        };
        let layout = [Binding { count: 0, ..TABLE }];
        assert_eq!(checked(&SMALLEST, &layout), Ok(()));
        assert_eq!(checked(&SMALLEST, &[]).unwrap_err(), "it put range-table at set 1, binding 2, against the layout");
        let with = |extra: u32| [&SMALLEST[..], &[extra, OP_FUNCTION_END]].concat();
        for words in [&[][..], &SMALLEST[..5], &SMALLEST[1..], &with(0), &with(3 << 16)] {
            assert_eq!(checked(words, &layout).unwrap_err(), "its compute module is not whole SPIR-V");
        }
    }
}
