//! Compares a dispatch's output with what the GLSL source gave.

use crate::{OUTPUT_SIZE, Shader, words};

/// The output buffer holds 128 colours of four floats, then 128 tags, then counters.
const COLOUR_WORDS: usize = 512;
const TAG_WORDS: usize = 128;
/// How far a colour may be off, as a share of its size or of 1. `generate.py` chooses inputs that stay well inside it.
const TOLERANCE: f32 = 1e-3;

/// The first wrong value in an output buffer.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Mismatch {
    /// A float is outside the tolerance.
    #[error("colour {}, channel {}, is {found} and should be {expected}", index / 4, index % 4)]
    Colour {
        /// The word's place in the buffer.
        index: usize,
        /// What the dispatch gave.
        found: f32,
        /// What the source gave.
        expected: f32,
    },
    /// A tag or a counter differs.
    #[error("word {index} is {found:#x} and should be {expected:#x}")]
    Word {
        /// The word's place in the buffer.
        index: usize,
        /// What the dispatch gave.
        found: u32,
        /// What the source gave.
        expected: u32,
    },
}

impl Shader {
    /// Checks the output buffer after a dispatch with this `tick`.
    pub fn check(self, tick: u32, output: &[u8; OUTPUT_SIZE]) -> Result<(), Mismatch> {
        for (index, (found, expected)) in words(output).zip(self.expected(tick)).enumerate() {
            if index < COLOUR_WORDS {
                let (found, expected) = (f32::from_bits(found), f32::from_bits(expected));
                if found.is_nan() || (found - expected).abs() > TOLERANCE * expected.abs().max(1.0) {
                    return Err(Mismatch::Colour { index, found, expected });
                }
            } else if found != expected {
                return Err(Mismatch::Word { index, found, expected });
            }
        }
        Ok(())
    }

    /// The recorded output, with the last line of every program applied: `tag + (tick ^ SALT)`.
    fn expected(self, tick: u32) -> impl Iterator<Item = u32> {
        words(self.program().expected).enumerate().map(move |(index, word)| {
            let is_tag = (COLOUR_WORDS..COLOUR_WORDS + TAG_WORDS).contains(&index);
            if is_tag { word.wrapping_add(tick ^ self.salt()) } else { word }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shaders;

    fn output(shader: Shader, tick: u32, change: impl Fn(usize, u32) -> u32) -> [u8; OUTPUT_SIZE] {
        let words = shader.expected(tick).enumerate().map(|(index, word)| change(index, word));
        words.flat_map(u32::to_le_bytes).collect::<Vec<_>>().try_into().unwrap()
    }

    #[test]
    fn another_variant_a_stale_frame_and_a_skipped_dispatch_are_all_wrong() {
        let shaders = shaders();
        for &shader in &shaders[..crate::programs().len()] {
            let sibling = shaders.iter().rfind(|other| other.program().name == shader.program().name).unwrap();
            let right = output(shader, 7, |_, word| word);
            assert_eq!(shader.check(7, &right), Ok(()));
            assert!(sibling.check(7, &right).is_err());
            assert!(shader.check(8, &right).is_err());
            assert!(shader.check(7, &[0; OUTPUT_SIZE]).is_err());
        }
    }

    #[test]
    fn colours_may_round_differently_but_no_more() {
        let shader = shaders()[0];
        let check = |at: usize, change: fn(f32) -> f32| {
            let edit = |index, word| if index == at { change(f32::from_bits(word)).to_bits() } else { word };
            shader.check(0, &output(shader, 0, edit))
        };
        assert_eq!(check(9, |colour| colour + 1e-4), Ok(()));
        assert!(matches!(check(9, |colour| colour * 1.01 + 0.01), Err(Mismatch::Colour { index: 9, .. })));
        assert!(matches!(check(9, |_| f32::NAN), Err(Mismatch::Colour { index: 9, .. })));
        assert!(matches!(check(703, f32::next_up), Err(Mismatch::Word { index: 703, .. })));
    }
}
