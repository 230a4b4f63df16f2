//! Typed buffers: converts between a stored element and the components that a shader sees.
//!
//! The format is an expression. Where the descriptor is bound it is a constant, and only its own case is written.

use hotshade_plugin_api::compile::{BufferFormat, Feature, NumberKind};
use hotshade_plugin_api::ir::Formatted;
use rspirv::spirv::{GlslStd450Op as Glsl, Op as Spv};

use super::Linker;
use super::access::Access;
use super::buffer::Buffer;
use crate::alu::small_float::{self, Rounding};
use crate::spirv::{Expr, Ty};

const ELEMENT_SIZES: [u32; 6] = [1, 2, 4, 8, 12, 16];
/// A descriptor has seven bits for the format.
const FORMAT_NUMBERS: u32 = 128;

/// A format with its selectors. An invalid one has no bits at all.
struct Format<'w> {
    kind: Expr<'w>,
    widths: [Expr<'w>; 4],
    selectors: [Expr<'w>; 4],
    /// Denormal halves and NaNs must come through as they are, which the host's own conversion does not promise.
    is_exact: bool,
    /// All of it is constant, so no float has to share a select with an integer.
    is_known: bool,
}

impl<'w> Format<'w> {
    fn is(&self, kind: NumberKind) -> Expr<'w> {
        self.kind.equals(kind as u32)
    }

    fn is_integer(&self) -> Expr<'w> {
        self.is(NumberKind::Uint) | self.is(NumberKind::Sint)
    }

    fn is_signed(&self) -> Expr<'w> {
        self.is(NumberKind::Snorm) | self.is(NumberKind::Sscaled) | self.is(NumberKind::Sint)
    }

    fn is_normalised(&self) -> Expr<'w> {
        self.is(NumberKind::Unorm) | self.is(NumberKind::Snorm)
    }

    fn first_bit(&self, component: usize) -> Expr<'w> {
        self.widths[..component].iter().fold(self.kind.like(0), |sum, width| sum + *width)
    }

    /// The largest code of a component.
    fn most(&self, width: Expr<'w>) -> Expr<'w> {
        ones(width) >> self.is_signed().select(width.like(1), 0)
    }

    /// The component that starts at a bit of a word, as a shader sees it.
    fn decode(&self, word: Expr<'w>, first: Expr<'w>, width: Expr<'w>) -> Expr<'w> {
        let (w, to_word) = (word.w, |float: Expr<'w>| if self.is_known { float } else { float.as_int() });
        let code = match (first.constant(), width.constant(), self.is(NumberKind::Float).constant()) {
            (_, Some(32), _) => return word,
            (Some(first), Some(16), Some(1)) if !self.is_exact => {
                return to_word(w.glsl(Glsl::UnpackHalf2x16, Ty::F32x2, &[word]).part(first as u32 / 16));
            }
            (Some(first), Some(width), _) if self.is_signed().constant() == Some(0) => {
                word.field(first as u32, width as u32)
            }
            _ => self.is_signed().pick(|| sign_extend(word, first, width), || (word >> first) & ones(width)),
        };
        let small_float =
            || width.equals(16).pick(|| small_float::from_half(code), || small_float::widen(code, width - 5));
        let number = || {
            let number = w.op(Spv::ConvertSToF, Ty::F32, &[code]);
            let fraction = || (number / to_float(self.most(width))).glsl_with(Glsl::FMax, -1.0);
            to_word(self.is_normalised().pick(fraction, || number))
        };
        (self.is_integer() | width.equals(32)).pick(|| code, || self.is(NumberKind::Float).pick(small_float, number))
    }

    /// The stored bits for a component. What does not fit is clamped, and a NaN is zero unless floats are stored.
    fn encode(&self, width: Expr<'w>, word: Expr<'w>) -> Expr<'w> {
        let (w, most) = (word.w, self.most(width));
        let least = self.is_signed().select(!most, 0);
        let small_float = || {
            let unsigned = || {
                let magnitude = word & 0x7FFF_FFFF;
                let is_negative = word.differs(magnitude) & magnitude.below(0x7F80_0001);
                is_negative.select(w.u32(0), small_float::narrow(magnitude, width - 5, Rounding::Nearest))
            };
            width.equals(16).pick(|| small_float::to_half(word, Rounding::Nearest), unsigned)
        };
        let number = || {
            let number = word.as_float();
            let number = number.is_nan().select(number.like(0.0), number);
            let clamp = |low, high| w.glsl(Glsl::FClamp, Ty::F32, &[number, low, high]);
            let scaled = || (clamp(number.like(-1.0), number.like(1.0)) * to_float(most)).glsl(Glsl::RoundEven);
            let whole = self.is_normalised().pick(scaled, || clamp(number.like(-65536.0), number.like(65536.0)));
            w.op(Spv::ConvertFToS, Ty::U32, &[whole])
        };
        let integer = || {
            let signed =
                || w.glsl(Glsl::SClamp, Ty::U32, &[self.is(NumberKind::Sint).pick(|| word, number), least, most]);
            self.is(NumberKind::Uint).pick(|| word.min(most), signed) & ones(width)
        };
        width.equals(32).pick(|| word, || self.is(NumberKind::Float).pick(small_float, integer))
    }
}

/// The low `width` bits set, for any width from 0 to 32.
fn ones(width: Expr<'_>) -> Expr<'_> {
    width.equals(32).select(width.like(u32::MAX), (width.like(1) << (width & 31)) - 1)
}

fn sign_extend<'w>(word: Expr<'w>, first: Expr<'w>, width: Expr<'w>) -> Expr<'w> {
    word.w.op(Spv::BitFieldSExtract, Ty::U32, &[word, first, width])
}

fn to_float(number: Expr<'_>) -> Expr<'_> {
    match number.constant() {
        Some(known) => number.w.constant(Ty::F32, (known as f32).to_bits().into()),
        None => number.w.op(Spv::ConvertUToF, Ty::F32, &[number]),
    }
}

/// The item that `index` picks, or zero.
fn choose<'w>(index: Expr<'w>, count: u32, item: impl Fn(u32) -> Expr<'w>) -> Expr<'w> {
    (0..count).fold(index.like(0), |chosen, candidate| index.equals(candidate).pick(|| item(candidate), || chosen))
}

impl<'w> Linker<'w> {
    fn format(&self, buffer: Buffer<'w>, how: Formatted) -> Format<'w> {
        let w = self.w;
        let (number, selectors) = match how.format {
            0 => (
                self.descriptor_field(buffer, 3, 12, 7),
                [0, 3, 6, 9].map(|bit| self.descriptor_field(buffer, 3, bit, 3)),
            ),
            given => (w.u32(given.into()), [4, 5, 6, 7].map(|selector| w.u32(selector))),
        };
        let candidates = number.constant().map_or(0..FORMAT_NUMBERS, |known| known as u32..known as u32 + 1);
        let formats = candidates.filter_map(|candidate| Some((candidate, BufferFormat::new(candidate)?)));
        let packed = formats.fold(w.u32(0), |packed, (candidate, format)| {
            let widths = format.widths.iter().rev().fold(0, |widths, width| widths << 6 | u32::from(*width));
            number.equals(candidate).select(w.u32(widths | (format.kind as u32) << 24), packed)
        });
        let is_exact = self.setting.target.has(Feature::EXACT_FLOATS);
        let is_known = selectors.iter().chain([&number]).all(|field| field.constant().is_some());
        let widths = [0, 6, 12, 18].map(|bit| packed.field(bit, 6));
        Format { kind: packed >> 24, widths, selectors, is_exact, is_known }
    }

    pub(super) fn load_formatted(&self, access: &Access<'w>, buffer: Buffer<'w>, how: Formatted) -> Expr<'w> {
        let (w, format) = (self.w, self.format(buffer, how));
        let bits = format.first_bit(4);
        let mut element = [w.u32(0); 4];
        for bytes in ELEMENT_SIZES {
            let (access, count) =
                (Access { unit: bytes.min(4), is_coherent: how.coherent, ..*access }, bytes.div_ceil(4));
            let ty = Ty::U32.times(count);
            let words = w.or_zero(ty, bits.equals(8 * bytes), || {
                let (is_in_range, access) = self.check_range(&access, buffer, bytes);
                w.or_zero(ty, is_in_range, || self.load(&access, bytes))
            });
            (0..count).for_each(|index| element[index as usize] = element[index as usize] | words.part(index));
        }

        // Zero bits are zero in every format, so an element that is out of range needs no case of its own.
        let stored = [0, 1, 2, 3].map(|component| {
            let (first_bit, width) = (format.first_bit(component), format.widths[component]);
            let word = || choose(first_bit >> 5, 4, |index| element[index as usize]);
            width.equals(0).pick(|| w.u32(0), || format.decode(word(), first_bit & 31, width))
        });
        let one = bits.differs(0).select(format.is_integer().select(w.u32(1), 1f32.to_bits()), 0);
        let components = format.selectors[..how.components.into()].iter().map(|selector| {
            let word = selector.equals(1).select(one, choose(*selector - 4, 4, |index| stored[index as usize]));
            match how.half {
                true => {
                    let word = word.as_int();
                    format.is_integer().pick(|| word & 0xFFFF, || small_float::to_half(word, Rounding::Nearest))
                }
                false => word,
            }
        });
        let components: Vec<_> = components.collect();
        let ty = components.iter().find(|it| it.constant().is_none()).map_or(Ty::U32, |it| it.ty);
        w.vector(&components.iter().map(|component| component.cast(ty)).collect::<Vec<_>>())
    }

    pub(super) fn store_formatted(
        &self,
        access: &Access<'w>,
        buffer: Buffer<'w>,
        how: Formatted,
        components: &[Expr<'w>],
    ) {
        let (w, format) = (self.w, self.format(buffer, how));
        let mut element = [w.u32(0); 4];
        for (stored, width) in format.widths.into_iter().enumerate().filter(|(_, width)| width.constant() != Some(0)) {
            // Each stored component comes from the first that selects it, or else is zero.
            let mut word =
                components.iter().zip(format.selectors).rev().fold(w.u32(0), |later, (component, selector)| {
                    selector.equals(stored as u32 + 4).pick(|| component.as_int(), || later)
                });
            if how.half {
                let integer = || format.is_signed().pick(|| sign_extend(word, w.u32(0), w.u32(16)), || word & 0xFFFF);
                word = format.is_integer().pick(integer, || small_float::from_half(word));
            }
            let first_bit = format.first_bit(stored);
            let placed = width.equals(0).select(w.u32(0), format.encode(width, word) << (first_bit & 31));
            for (word, index) in element.iter_mut().zip(0..) {
                *word = *word | (first_bit >> 5).equals(index).select(placed, 0);
            }
        }
        let bits = format.first_bit(4);
        for bytes in ELEMENT_SIZES {
            let access = Access { unit: bytes.min(4), is_coherent: how.coherent, ..*access };
            w.when(bits.equals(8 * bytes), || {
                let words = &element[..bytes.div_ceil(4) as usize];
                let (is_in_range, access) = self.check_range(&access, buffer, bytes);
                w.when(is_in_range, || self.store(&access, bytes, words));
            });
        }
    }
}
