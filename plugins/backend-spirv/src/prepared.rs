//! What a compile leaves for specialisation, and its form as words.
//!
//! The words are shaped like SPIR-V, with what is not SPIR-V wrapped in `OpNop`s, so that the cache's compression of
//! SPIR-V suits them. They are never handed to a driver, and the key holds this plugin's hash, so they need no version.

use hotshade_plugin_api::compile::{Feature, Properties, Target};
use hotshade_plugin_api::ir::{self, Input, Property, Stage};
use rspirv::spirv::{MAGIC_NUMBER, Op};

use crate::mapping::WaveLayout;
use crate::routine::Routine;
use crate::spirv::{Id, Needs, Sections, Ty, instruction};

/// SPIR-V 1.5, which Vulkan 1.2 takes.
pub(crate) const VERSION: u32 = 0x1_0500;
/// In the header's generator field.
const PREPARED: u32 = u32::from_le_bytes(*b"prep");

/// The facts about a shader and its target that routines depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Setting {
    pub(crate) target: Target,
    pub(crate) properties: Properties<Property>,
    pub(crate) layout: WaveLayout,
    pub(crate) lds: Lds,
    /// Pixels can see what their helpers compute.
    pub(crate) sees_helpers: bool,
}

/// Where the LDS lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lds {
    /// In an array of words.
    Words,
    /// In a buffer: the device has too little workgroup memory, or not the 64-bit atomics that the shader needs there.
    Workspace,
    /// In workgroup memory that is seen both as words and as pairs of them.
    Views,
}

/// An input of a vertex or pixel stage, which specialisation reads into an id that the code already uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StageInput {
    pub(crate) id: Id,
    pub(crate) op: ir::Op,
    pub(crate) immediate: u32,
}

impl StageInput {
    pub(crate) fn ty(self) -> Ty {
        let is_float = match (self.op, Input(self.immediate as u8)) {
            (ir::Op::INPUT, which) => (Input::X..=Input::INVERSE_W).contains(&which) || which >= Input::POINT_X,
            _ => ir::Attribute::from_bits(self.immediate.into()).mode != ir::Interpolation::FLAT,
        };
        if is_float { Ty::F32 } else { Ty::U32 }
    }
}

/// A `main` without its opening, and the routines that it calls.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Prepared {
    pub(crate) setting: Setting,
    /// The code starts with `main`'s first label and its variables, which are `prologue` words long.
    pub(crate) sections: Sections,
    pub(crate) prologue: u32,
    /// The draw words that the code reads: each one's id and index.
    pub(crate) draw_words: Vec<[u32; 2]>,
    pub(crate) inputs: Vec<StageInput>,
    pub(crate) routines: Vec<(Id, Routine)>,
}

/// Appends a list, as a count and then an `OpNop` for each item.
fn put_list<const N: usize>(words: &mut Vec<u32>, items: impl ExactSizeIterator<Item = [u32; N]>) {
    instruction(words, Op::Nop, &[items.len() as u32]);
    items.for_each(|item| instruction(words, Op::Nop, &item));
}

struct Reader<'a>(&'a [u32]);

impl<'a> Reader<'a> {
    fn item<const N: usize>(&mut self) -> Option<[u32; N]> {
        let (item, rest) = self.0.strip_prefix(&[(N as u32 + 1) << 16])?.split_first_chunk()?;
        self.0 = rest;
        Some(*item)
    }

    fn list<const N: usize>(&mut self) -> Option<impl ExactSizeIterator<Item = [u32; N]> + use<'a, N>> {
        let [count] = self.item()?;
        let items = self.0.split_off(..(count as usize).checked_mul(N + 1)?)?.chunks_exact(N + 1);
        Some(items.map(|item| std::array::from_fn(|index| item[index + 1])))
    }

    fn properties<K: Copy + Ord>(&mut self, key: fn(u32) -> K) -> Option<Properties<K>> {
        Some(self.list()?.map(|[k, low, high]| (key(k), u64::from(low) | u64::from(high) << 32)).collect())
    }

    fn section(&mut self) -> Option<&'a [u32]> {
        let [length] = self.item()?;
        self.0.split_off(..length as usize)
    }
}

/// A copy of a section, with room for what a few routines add.
fn with_room(section: &[u32]) -> Vec<u32> {
    let mut words = Vec::with_capacity(section.len() + 192);
    words.extend_from_slice(section);
    words
}

impl Prepared {
    pub(crate) fn encode(&self) -> Vec<u32> {
        let Self { setting, sections, .. } = self;
        let WaveLayout { stage, wave, group: [x, y, z], subgroup, has_copies } = setting.layout;
        let bulk = [&sections.annotations, &sections.declarations, &sections.code];
        let mut words = Vec::with_capacity(256 + bulk.iter().map(|section| section.len()).sum::<usize>());
        words.extend([MAGIC_NUMBER, VERSION, PREPARED, sections.ids + 1, 0]);
        let (has_copies, lds, sees_helpers) = (has_copies.into(), setting.lds as u32, setting.sees_helpers.into());
        instruction(&mut words, Op::Nop, &[stage.0, wave, x, y, z, subgroup, has_copies, lds, sees_helpers]);
        instruction(&mut words, Op::Nop, &[sections.needs.0, sections.glsl, self.prologue]);
        instruction(&mut words, Op::Nop, &sections.types);
        let pair = |key: u32, value: u64| [key, value as u32, (value >> 32) as u32];
        put_list(&mut words, setting.target.iter().map(|(key, value)| pair(key.0, value)));
        put_list(&mut words, setting.properties.iter().map(|(key, value)| pair(key.0, value)));
        put_list(&mut words, sections.built_ins.iter().copied());
        put_list(&mut words, self.draw_words.iter().copied());
        put_list(&mut words, self.inputs.iter().map(|input| [input.id, input.op.0.into(), input.immediate]));
        put_list(&mut words, self.routines.iter().map(|(id, _)| [*id]));
        put_list(&mut words, self.routines.iter().map(|(_, routine)| routine.encode()));
        for section in bulk {
            instruction(&mut words, Op::Nop, &[section.len() as u32]);
            words.extend_from_slice(section);
        }
        words
    }

    /// Gives `main`'s code apart, and leaves that section empty for the routines.
    pub(crate) fn decode(words: &[u32]) -> Option<(Self, &[u32])> {
        let [MAGIC_NUMBER, VERSION, PREPARED, bound, 0, rest @ ..] = words else { return None };
        let mut reader = Reader(rest);
        let [stage, wave, x, y, z, subgroup, has_copies, lds, sees_helpers] = reader.item()?;
        let lds = *[Lds::Words, Lds::Workspace, Lds::Views].get(lds as usize)?;
        let [needs, glsl, prologue] = reader.item()?;
        let types = reader.item()?;
        let (target, properties) = (reader.properties(Feature)?, reader.properties(Property)?);
        let (built_ins, draw_words) = (reader.list()?.collect(), reader.list()?.collect());
        let inputs =
            reader.list()?.map(|[id, op, immediate]| StageInput { id, op: ir::Op(op as u16), immediate }).collect();
        let called = reader.list()?.zip(reader.list()?);
        let mut routines = Vec::with_capacity(called.len());
        for ([id], words) in called {
            routines.push((id, Routine::decode(words)?));
        }
        let (annotations, declarations, main) = (reader.section()?, reader.section()?, reader.section()?);
        if !reader.0.is_empty() || prologue as usize > main.len() {
            return None;
        }
        let [annotations, declarations, code] = [annotations, declarations, &[]].map(with_room);
        let (ids, needs) = (bound.checked_sub(1)?, Needs(needs));
        let layout = WaveLayout { stage: Stage(stage), wave, group: [x, y, z], subgroup, has_copies: has_copies != 0 };
        let prepared = Self {
            setting: Setting { target, properties, layout, lds, sees_helpers: sees_helpers != 0 },
            sections: Sections { ids, needs, types, glsl, built_ins, annotations, declarations, code },
            prologue,
            draw_words,
            inputs,
            routines,
        };
        Some((prepared, main))
    }
}
