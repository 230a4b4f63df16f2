//! Reads `picture.bin`, which `tests/title/picture.py` makes.
//!
//! It is a zlib stream of words and chunks, as in `fixture.bin`. It holds each [`Pipeline`] with its fields in their
//! order here. A list of rows of words is one chunk, and the bindings follow their count.

use std::sync::LazyLock;

use crate::fixture::Reader;
use crate::words;

/// The push constants that every pipeline's layout has.
pub(super) const PUSH_WORDS: usize = 32;
/// The descriptor sets that every pipeline's layout has.
pub(super) const SETS: u32 = 2;

/// A vertex and a pixel stage that were linked, as RDNA code and as the SPIR-V that it was compiled from.
#[derive(Debug)]
pub struct Pipeline {
    /// The material or the step, such as `marble` or `bloom`.
    pub name: &'static str,
    /// The bytes of a vertex, or 0 if it fetches none.
    pub(super) stride: u32,
    /// The `VkFormat` and the offset of each.
    pub(super) attributes: Vec<[u32; 2]>,
    /// The byte address and the value of each register but the user data.
    pub registers: Vec<[u32; 2]>,
    /// In order of set and number.
    pub bindings: Vec<Binding>,
    /// The vertex stage, and then the pixel stage.
    pub stages: [Stage; 2],
}

/// A descriptor in a pipeline's layout.
#[derive(Debug)]
pub struct Binding {
    pub(super) set: u32,
    pub(super) number: u32,
    /// A `VkDescriptorType`.
    pub(super) kind: i32,
    /// Its name in the GLSL.
    pub name: &'static str,
}

/// One stage's code.
#[derive(Debug)]
pub struct Stage {
    /// The number of guest instructions.
    pub instructions: u32,
    /// The bytes of them.
    pub size: u32,
    /// The user data registers that are not 0.
    pub(super) user_data: Vec<(usize, UserData)>,
    /// The machine code, which constants and padding follow.
    pub code: &'static [u8],
    pub(super) source: &'static [u8],
}

/// What a user data register holds. An address is its low word.
#[derive(Clone, Copy, Debug)]
pub(super) enum UserData {
    Set(usize),
    PushAddress,
    PushWord(usize),
    /// The address of the vertex buffer's descriptor.
    Stream,
    /// Half the viewport's width or height, as a float.
    HalfSide(usize),
    Constant(u32),
}

/// The pipelines of the title's picture.
pub fn pipelines() -> &'static [Pipeline] {
    static PIPELINES: LazyLock<&[Pipeline]> = LazyLock::new(|| Pipeline::unpack(include_bytes!("../../picture.bin")));
    &PIPELINES
}

impl Pipeline {
    /// Reads a file that `picture.py` wrote, for the rest of the process.
    ///
    /// # Panics
    /// If it is malformed. Such a file is part of a build, so that is a bug which any test shows.
    pub fn unpack(file: &[u8]) -> &'static [Self] {
        let mut reader = Reader(miniz_oxide::inflate::decompress_to_vec_zlib(file).expect("it is whole").leak());
        std::iter::from_fn(|| (!reader.0.is_empty()).then(|| reader.pipeline())).collect::<Vec<_>>().leak()
    }
}

impl Reader {
    fn rows<const N: usize>(&mut self) -> Vec<[u32; N]> {
        words(self.chunk()).collect::<Vec<_>>().as_chunks().0.to_vec()
    }

    fn pipeline(&mut self) -> Pipeline {
        Pipeline {
            name: self.text(),
            stride: self.word(),
            attributes: self.rows(),
            registers: self.rows(),
            bindings: (0..self.word()).map(|_| self.binding()).collect(),
            stages: [self.stage(), self.stage()],
        }
    }

    fn binding(&mut self) -> Binding {
        Binding { set: self.word(), number: self.word(), kind: self.word().cast_signed(), name: self.text() }
    }

    fn stage(&mut self) -> Stage {
        use UserData::{Constant, HalfSide, PushAddress, PushWord, Set, Stream};
        let user_data = |[register, meaning, value]: [u32; 3]| {
            let index = value as usize;
            let meanings = [Set(index), PushAddress, PushWord(index), Stream, HalfSide(index), Constant(value)];
            (register as usize, meanings[meaning as usize])
        };
        Stage {
            instructions: self.word(),
            size: self.word(),
            user_data: self.rows().into_iter().map(user_data).collect(),
            code: self.chunk(),
            source: self.chunk(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn legacy_ngg_and_culling_vertex_stages_each_come_in_both_wave_sizes() {
        const VGT_SHADER_STAGES_EN: u32 = 0x28b54;
        const SPI_PS_IN_CONTROL: u32 = 0x286d8;
        let kind = |pipeline: &Pipeline| {
            let bit = |id, bit: u32| pipeline.registers.iter().any(|[at, value]| *at == id && value >> bit & 1 == 1);
            let is_ngg = bit(VGT_SHADER_STAGES_EN, 13);
            let culls = pipeline.stages[0].user_data.iter().any(|(_, held)| matches!(held, UserData::HalfSide(_)));
            (is_ngg, culls, bit(VGT_SHADER_STAGES_EN, if is_ngg { 22 } else { 23 }), bit(SPI_PS_IN_CONTROL, 15))
        };
        let kinds: BTreeSet<_> = pipelines().iter().map(kind).collect();
        for (is_ngg, culls) in [(false, false), (true, false), (true, true)] {
            assert!([false, true].iter().all(|&is_32| kinds.contains(&(is_ngg, culls, is_32, is_32))), "{kinds:?}");
        }
    }
}
