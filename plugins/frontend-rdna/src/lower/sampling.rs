//! Image instructions that go through a sampler.

use hotshade_plugin_api::ir::{Op, Sampling, Value};

use super::Lowerer;
use super::images::{self, Address};
use crate::isa::{Instruction, Type};

/// Which level an instruction samples.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// The one that its address gives, or else the one that its quad's coordinates do.
    Own,
    Zero,
}

/// The lanes of a quad that a coarse derivative reads.
const TOP_LEFT: u32 = 0x00;
const TOP_RIGHT: u32 = 0x55;
const BOTTOM_LEFT: u32 = 0xaa;

struct Operands {
    image: Value,
    sampler: Value,
    address: Address,
    how: Sampling,
}

fn operands(l: &mut Lowerer, inst: &Instruction) -> Option<Operands> {
    let (descriptor, sampler) = (l.image_descriptor(inst), l.scalar_words::<4>(inst.src[Instruction::SCALAR_OFFSET]));
    let (dimension, has) = (images::dimension(inst), |part| inst.row.reads.contains(&part));
    if dimension.has_samples() {
        l.refuse("a multisampled image cannot be sampled");
        return None;
    }
    let how = Sampling {
        offset: has(Type::Offset),
        bias: has(Type::Bias),
        compare: has(Type::Compare),
        gradients: has(Type::Gradients) || has(Type::Gradients16),
        least_level: has(Type::MinLod),
        unnormalized: inst.unnormalized(),
        ..Sampling::new(dimension)
    };
    let (image, sampler) = (l.image_of(descriptor), l.shared_value(Op::SAMPLER, sampler));
    Some(Operands { image, sampler, address: l.image_address(inst, Type::F16), how })
}

pub(super) fn sample(l: &mut Lowerer, inst: &Instruction, level: Level, gathers: bool) {
    let Some(Operands { image, sampler, mut address, mut how }) = operands(l, inst) else { return };
    how.half = inst.d16();
    how.gather = gathers.then(|| inst.channel_mask().max(1).trailing_zeros() as u8);
    let is_implicit = level == Level::Own && !how.gradients && !inst.row.reads.contains(&Type::Lod);
    if level == Level::Zero {
        address.push(l.u32(0));
    } else if is_implicit && !l.launch.is_pixel() {
        address = with_level_spelt_out(l, &mut how, &address);
    }
    let op = if is_implicit && l.launch.is_pixel() { Op::SAMPLE } else { Op::SAMPLE_AT };
    let texel = l.sampling(op, how, image, sampler, address.words());
    let component = |l: &mut Lowerer, index| l.extract(texel, index);
    if gathers {
        let components = [0, 1, 2, 3].map(|index| component(l, index));
        l.deliver_components(inst, &components);
    } else {
        l.deliver_channels(inst, component);
    }
}

/// Outside a pixel stage: in compute, the gradients across each four lanes; for a lone vertex, the first level.
fn with_level_spelt_out(l: &mut Lowerer, how: &mut Sampling, given: &Address) -> Address {
    let bias_at = usize::from(how.offset);
    let bias = std::mem::take(&mut how.bias).then(|| given.words()[bias_at]);
    let mut address = given.spliced(bias_at..bias_at + usize::from(bias.is_some()), &[]);
    if !l.launch.is_compute() {
        // The least level stands where a level would.
        if !std::mem::take(&mut how.least_level) {
            address.push(l.u32(0));
        }
        return address;
    }
    let (first, scale) = (bias_at + usize::from(how.compare), bias.map(|bias| l.exp2(bias)));
    let mut gradients = Vec::new();
    for neighbour in [TOP_RIGHT, BOTTOM_LEFT] {
        for &coordinate in &address.words()[first..][..how.dimension.axes()] {
            let [there, here] = [neighbour, TOP_LEFT].map(|lane| l.quad_shuffle(coordinate, lane));
            let difference = l.fsub(there, here);
            gradients.push(scale.map_or(difference, |scale| l.fmul(difference, scale)));
        }
    }
    how.gradients = true;
    address.spliced(first..first, &gradients)
}

pub fn query_level(l: &mut Lowerer, inst: &Instruction) {
    let Some(Operands { image, sampler, address, how }) = operands(l, inst) else { return };
    if !l.launch.is_pixel() {
        return l.refuse("only a pixel shader can ask for a level");
    }
    let levels = l.sampling(Op::QUERY_LEVEL, how, image, sampler, address.words());
    l.deliver_channels(inst, |l, index| {
        let word = if index < 2 { l.extract(levels, index) } else { l.u32(0) };
        if inst.d16() { l.f32_to_f16(word) } else { word }
    });
}
