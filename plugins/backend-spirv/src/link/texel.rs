//! The routines that load, store and change one texel.
//!
//! A sampled view applies the descriptor's selectors and the sRGB curve itself. A storage view cannot, so there the
//! routine does.

use hotshade_plugin_api::compile::{Feature, ImageFormat, ImageShape, NumberKind};
use hotshade_plugin_api::ir::{Atomic, Dimension, Formatted, Op};
use rspirv::spirv::{Capability, GlslStd450Op as Glsl, ImageFormat as Texels, ImageOperands, Op as Spv, StorageClass};

use super::Linker;
use super::image::Image;
use crate::routine::Routine;
use crate::spirv::{Expr, Ty};

/// Where in an image one lane's access goes.
#[derive(Clone, Copy)]
struct Texel<'w> {
    image: Image<'w>,
    coordinates: Expr<'w>,
    /// Or the sample.
    level: Expr<'w>,
}

impl<'w> Linker<'w> {
    /// The parameters are the element, the level, the coordinates, the data and the mask.
    pub(super) fn access_texel(&self, routine: &Routine, mut parameters: &[Expr<'w>]) -> Option<Expr<'w>> {
        let (w, place, how) = (self.w, routine.place, Formatted::from_bits(routine.immediate.into()));
        let mask = if place.has_mask { *parameters.split_off_last()? } else { w.bool(true) };
        let mut next_if =
            |is_given: bool| if is_given { parameters.split_off_first().copied() } else { Some(w.u32(0)) };
        let (element, level) = (next_if(place.has_index)?, next_if(place.has_skip)?);
        let words = match routine.op {
            Op::LOAD_FORMATTED => 0,
            Op::STORE_FORMATTED => how.components.into(),
            _ => 2,
        };
        let (given, data) = parameters.split_at_checked(parameters.len().checked_sub(words)?)?;
        let ty = if routine.result == Ty::Void { Ty::U32 } else { routine.result };
        if ty.is_wide() {
            return None;
        }

        let access = |texel: Texel<'w>| match routine.op {
            Op::LOAD_FORMATTED => self.load_texel(texel, how, ty),
            Op::STORE_FORMATTED => self.store_texel(texel, how, data),
            _ => self.change_texel(texel, Atomic(routine.immediate as u8), data[0], data[1]),
        };
        let in_image = |image: Image<'w>| {
            let dimension = image.shape.dimension;
            let coordinates: Vec<_> =
                (0..dimension.coordinates()).map(|axis| given.get(axis).copied().unwrap_or(w.u32(0))).collect();
            let texel = Texel { image, coordinates: w.vector(&coordinates), level };
            let checked = |texel| w.or_zero(ty, self.is_inside(texel, &coordinates), || access(texel).cast(ty));
            if image.format == ImageFormat::FragmentMask {
                let words = [ImageFormat::IDENTITY_MASK, [0; 2]].concat().into_iter().map(|word| w.u32(word));
                w.vector(&words.take(ty.components().1 as usize).collect::<Vec<_>>())
            } else if dimension == Dimension::CUBE || (routine.op != Op::LOAD_FORMATTED && !image.is_storage()) {
                self.header.refuse("an image is not bound in the way that the shader uses it");
                w.constant(ty, 0)
            } else if image.is_storage() && !dimension.has_samples() {
                self.on_level(ty, image, level, &|image| checked(Texel { image, ..texel }))
            } else {
                checked(texel)
            }
        };
        let group = place.binding?;
        Some(w.or_zero(ty, mask, || self.on_image(ty, group, element, &in_image).cast(ty)))
    }

    fn is_inside(&self, Texel { image, level, .. }: Texel<'w>, coordinates: &[Expr<'w>]) -> Expr<'w> {
        let w = self.w;
        if self.setting.target.has(Feature::ROBUST_IMAGES) {
            return w.bool(true);
        }
        self.header.declare(Capability::ImageQuery);
        let count = |query| w.op(query, Ty::U32, &[self.load_image(image)]);
        let has_level = match image.shape.dimension.has_samples() {
            _ if level.constant() == Some(0) => w.bool(true),
            true => level.below(count(Spv::ImageQuerySamples)),
            false if image.is_storage() => w.bool(true),
            false => level.below(count(Spv::ImageQueryLevels)),
        };
        let size = self.image_size(image, has_level.select(level, 0));
        coordinates.iter().zip(0..).fold(has_level, |inside, (at, axis)| inside & at.below(size.part(axis)))
    }

    /// The image, the coordinates, any data, and the level or the sample if the instruction takes one.
    fn texel_operands(&self, Texel { image, coordinates, level }: Texel<'w>, data: Option<Expr<'w>>) -> Vec<Expr<'w>> {
        let kind = match image.shape.dimension.has_samples() {
            true => Some(ImageOperands::SAMPLE),
            false => (!image.is_storage()).then_some(ImageOperands::LOD),
        };
        let last = kind.into_iter().flat_map(|kind| [self.w.literal(kind.bits()), level]);
        [self.load_image(image), coordinates].into_iter().chain(data).chain(last).collect()
    }

    fn load_texel(&self, texel: Texel<'w>, how: Formatted, ty: Ty) -> Expr<'w> {
        let (w, image) = (self.w, texel.image);
        let op = if image.is_storage() { Spv::ImageRead } else { Spv::ImageFetch };
        let stored = image.numbers.op(op, 4, &self.texel_operands(texel, None));
        if !image.is_storage() && !how.half && how.components == 4 {
            return stored;
        } else if image.is_storage() && image.texels().0 == Texels::Unknown {
            self.header.refuse(format!("an image of format {} cannot be both loaded and stored", image.shape.format));
        }
        let component = |component: u32| {
            // As in a sampled view, a fourth component that is not stored is one.
            let selector = selector(image, component);
            let word = match if selector == 7 && stored_components(image) < 4 { 1 } else { selector } {
                1 if is_float(image) => w.u32(1f32.to_bits()),
                1 => w.u32(1),
                selector @ 4.. if selector - 4 < stored_components(image) => {
                    let word = stored.part(selector - 4);
                    if has_curve(image, selector - 4) { from_srgb(word) } else { word }
                }
                _ => w.u32(0),
            };
            if how.half { self.narrowed(!is_float(image), word) } else { word }.cast(ty.components().0)
        };
        w.vector(&(0..how.components.into()).map(component).collect::<Vec<_>>())
    }

    fn store_texel(&self, texel: Texel<'w>, how: Formatted, words: &[Expr<'w>]) -> Expr<'w> {
        let (w, image) = (self.w, texel.image);
        let stored = [0, 1, 2, 3].map(|stored| {
            let source = words.iter().zip(0..).find(|(_, component)| selector(image, *component) == 4 + stored);
            let word = source.map_or(w.u32(0), |(word, _)| match image.numbers.kind {
                _ if !how.half => *word,
                _ if is_float(image) => self.convert(Op::F16_TO_F32, *word),
                NumberKind::Sint => (word.as_int() << 16).binary(Spv::ShiftRightArithmetic, 16),
                _ => word.as_int() & 0xFFFF,
            });
            let word = word.cast(image.numbers.ty(1));
            if has_curve(image, stored) { to_srgb(word) } else { clamped(image, stored, word) }
        });
        w.effect(Spv::ImageWrite, &self.texel_operands(texel, Some(image.numbers.operand(w.vector(&stored)))));
        w.u32(0)
    }

    fn change_texel(
        &self,
        Texel { image, coordinates, level }: Texel<'w>,
        kind: Atomic,
        data: Expr<'w>,
        other: Expr<'w>,
    ) -> Expr<'w> {
        let w = self.w;
        if image.texels().0 != Texels::R32ui {
            self.header
                .refuse(format!("an atomic needs an image of single words, not of format {}", image.shape.format));
            return w.u32(0);
        }
        let sample = if image.shape.dimension.has_samples() { level } else { w.u32(0) };
        let pointer = w.pointer(
            Spv::ImageTexelPointer,
            StorageClass::Image,
            Ty::U32,
            &[self.image_pointer(image), coordinates, sample],
        );
        self.varying_with(image.element, pointer.id());
        super::atomic::through(pointer, kind, data, other)
    }
}

fn selector(image: Image<'_>, component: u32) -> u32 {
    if image.is_storage() { u32::from(image.shape.selectors) >> (3 * component) & 7 } else { 4 + component }
}

fn is_float(image: Image<'_>) -> bool {
    !image.numbers.kind.is_integer() || image.shape.has(ImageShape::ONE_IS_FLOAT)
}

fn stored_components(image: Image<'_>) -> u32 {
    match image.format {
        ImageFormat::Plain(format) | ImageFormat::Srgb(format) => format.widths.len() as u32,
        _ => 3,
    }
}

fn has_curve(image: Image<'_>, stored: u32) -> bool {
    matches!(image.format, ImageFormat::Srgb(_)) && stored < 3
}

/// The guest clamps an integer that does not fit, where Vulkan leaves the result open.
fn clamped<'w>(image: Image<'w>, stored: u32, word: Expr<'w>) -> Expr<'w> {
    let ImageFormat::Plain(format) = image.format else { return word };
    let Some(&width @ ..32) = format.widths.get(stored as usize) else { return word };
    let most = (1 << width) - 1;
    match format.kind {
        NumberKind::Uint => word.min(most),
        NumberKind::Sint => word.w.glsl(Glsl::SClamp, Ty::U32, &[word, word.like(!(most / 2)), word.like(most / 2)]),
        _ => word,
    }
}

fn from_srgb(code: Expr<'_>) -> Expr<'_> {
    let curved = ((code + 0.055) / 1.055).glsl_with(Glsl::Pow, 2.4);
    code.compare(Spv::FOrdGreaterThan, 0.04045).select(curved, code / 12.92)
}

fn to_srgb(light: Expr<'_>) -> Expr<'_> {
    let curved = light.glsl_with(Glsl::Pow, 1.0 / 2.4) * 1.055 - 0.055;
    light.compare(Spv::FOrdGreaterThan, 0.003_130_8).select(curved, light * 12.92)
}
