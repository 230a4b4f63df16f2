//! Image instructions that name texels by whole numbers, and the one that asks for an image's size.

use hotshade_plugin_api::ir::{Atomic, Dimension, Formatted, Value};

use super::Lowerer;
use super::images::{self, channels};
use crate::isa::{Instruction, Type};

/// What a load or a store does with a texel's bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Texels {
    Converted,
    /// They are words, and a texel of one or two bytes is extended with zeros or with its sign.
    Raw,
    RawSigned,
}

/// Each run of format numbers, by the one past it, with the format of unsigned words or less that is as wide.
const RAW_FORMATS: [(u32, u32); 10] =
    [(1, 0), (7, 5), (20, 11), (62, 20), (72, 62), (75, 72), (78, 75), (129, 5), (130, 11), (133, 20)];
/// The formats after those are 16 bits wide, up to this one.
const PAST_RAW_FORMATS: u32 = 137;
/// The selectors that leave components where they are.
const XYZW: u32 = 0xfac;

fn image(l: &mut Lowerer, inst: &Instruction, how: Texels) -> Value {
    let mut descriptor = l.image_descriptor(inst);
    if how != Texels::Converted {
        // A signed format follows its unsigned one.
        let (number, sign) = (ir!(l, (ubfe { descriptor[1] } 20 9)), u32::from(how == Texels::RawSigned));
        let last = ir!(l, (select (ult number PAST_RAW_FORMATS) { 11 + sign } 0));
        let raw = RAW_FORMATS
            .iter()
            .rfold(last, |later, &(past, raw)| ir!(l, (select (ult number past) { raw + sign.min(raw) } later)));
        descriptor[1] = ir!(l, (or (and { descriptor[1] } { !(0x1ff << 20) }) (shl raw 20)));
        descriptor[3] = ir!(l, (or (and { descriptor[3] } { !0xfff }) XYZW));
    }
    l.image_of(descriptor)
}

/// A texel's coordinates, and its level or sample.
fn position(l: &mut Lowerer, inst: &Instruction) -> ([Value; 3], Value) {
    let (address, zero) = (l.image_address(inst, Type::U16), l.u32(0));
    let (coordinates, rest) = address.words().split_at(images::dimension(inst).coordinates());
    ([0, 1, 2].map(|axis| coordinates.get(axis).copied().unwrap_or(zero)), rest.first().copied().unwrap_or(zero))
}

fn place(l: &mut Lowerer, inst: &Instruction, how: Texels) -> Value {
    let (image, (coordinates, level)) = (image(l, inst, how), position(l, inst));
    l.texel(image, images::dimension(inst), coordinates, level)
}

fn formatted(inst: &Instruction) -> Formatted {
    Formatted { components: 4, format: 0, half: inst.d16(), coherent: inst.glc() }
}

pub(super) fn load(l: &mut Lowerer, inst: &Instruction, how: Texels) {
    let (place, lanes) = (place(l, inst, how), l.written_lanes);
    let texel = l.load_formatted(place, lanes, formatted(inst));
    l.deliver_channels(inst, |l, channel| l.extract(texel, channel));
}

/// The first component of up to four samples in a row, which the channel mask chooses among.
pub fn load_samples(l: &mut Lowerer, inst: &Instruction) {
    let (image, (coordinates, first), dimension) =
        (image(l, inst, Texels::Converted), position(l, inst), images::dimension(inst));
    if !dimension.has_samples() {
        return l.refuse("its image is not multisampled");
    }
    l.deliver_channels(inst, |l, further| {
        let (sample, lanes) = (ir!(l, (iadd first further)), l.written_lanes);
        let place = l.texel(image, dimension, coordinates, sample);
        let texel = l.load_formatted(place, lanes, formatted(inst));
        l.extract(texel, 0)
    });
}

/// The components that the channel mask leaves out are written as zeros.
pub(super) fn store(l: &mut Lowerer, inst: &Instruction, how: Texels) {
    let (place, data) = (place(l, inst, how), inst.src[Instruction::DATA]);
    let mut components = [l.u32(0); 4];
    for (index, channel) in (0..).zip(channels(inst)) {
        let word = l.word(inst, data, index >> u16::from(inst.d16()));
        components[channel as usize] = if inst.d16() { l.widened(word, index % 2 == 1, Type::U16) } else { word };
    }
    let (texel, lanes) = (l.words(&components), l.written_lanes);
    l.store_formatted(place, texel, lanes, formatted(inst));
}

/// The channel mask only says how many registers the data has.
pub(super) fn update(l: &mut Lowerer, inst: &Instruction, kind: Atomic) {
    let (place, data) = (place(l, inst, Texels::Converted), inst.src[Instruction::DATA]);
    let compares = matches!(kind, Atomic::COMPARE_SWAP | Atomic::FCOMPARE_SWAP);
    let words = match (inst.channel_mask(), compares) {
        _ if inst.d16() => return l.refuse("an atomic has no 16-bit form"),
        (1, false) | (3, true) => 1,
        (3, false) | (15, true) => 2,
        _ => return l.refuse("its channel mask fits neither 32 nor 64 bits"),
    };
    let mut part = |first| if words == 1 { l.word(inst, data, first) } else { l.double_word(inst, data, first) };
    let (new, other) = (part(0), part(if compares { words } else { 0 }));
    let lanes = l.written_lanes;
    let old = l.atomic(kind, place, new, other, lanes);
    match (inst.dst[0].is_some(), words) {
        (false, _) => {}
        (true, 1) => l.set_word(inst.dst[0], 0, old),
        (true, _) => l.set_double_word(inst.dst[0], 0, old),
    }
}

/// The width, height, and depth or slices of a level, and the number of levels. A level that is not there has no
/// size, and a descriptor that is no image's has neither.
pub fn size(l: &mut Lowerer, inst: &Instruction) {
    let ([_, second, third, fourth, fifth, ..], dimension) = (l.image_descriptor(inst), images::dimension(inst));
    let (level, is_image) = (l.image_address(inst, Type::U16).words()[0], ir!(l, (slt fourth 0)));
    let (first, last, level) = match dimension.has_samples() {
        true => [l.u32(0); 3].into(),
        false => (ir!(l, (ubfe fourth 12 4)), ir!(l, (ubfe fourth 16 4)), level),
    };
    let levels = ir!(l, (select is_image (iadd (isub last first) 1) 0));
    let (exists, shift) = (l.ult(level, levels), l.iadd(first, level));
    let shrunk = |l: &mut Lowerer, last: Value| ir!(l, (umax (lshr (iadd last 1) shift) 1));
    l.deliver_channels(inst, |l, channel| {
        let last = match channel {
            0 => ir!(l, (or (lshr second 30) (shl (and third 0x3fff) 2))),
            1 if dimension.axes() > 1 => ir!(l, (ubfe third 14 16)),
            _ => ir!(l, (and fifth 0x1fff)),
        };
        let size = match channel as usize {
            3 => return levels,
            axis if axis < dimension.axes() => shrunk(l, last),
            axis if axis < dimension.coordinates() || dimension == Dimension::D1_ARRAY => {
                ir!(l, (iadd (isub last (ubfe fifth 16 13)) 1))
            }
            _ => l.u32(1),
        };
        ir!(l, (select exists size 0))
    });
}
