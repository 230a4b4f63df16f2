//! What all image instructions share: the descriptor, the address and the registers of the result.

use hotshade_plugin_api::ir::{Dimension, Op, Value};

use super::Lowerer;
use crate::isa::{Instruction, Type};

/// An address's words in the guest's order, each widened to 32 bits.
pub struct Address {
    words: [Value; 16],
    count: usize,
}

impl Address {
    pub fn push(&mut self, word: Value) {
        self.words[self.count] = word;
        self.count += 1;
    }

    pub fn words(&self) -> &[Value] {
        &self.words[..self.count]
    }

    /// The same words, with some of them replaced by others.
    pub fn spliced(&self, range: std::ops::Range<usize>, others: &[Value]) -> Address {
        let mut address = Address { count: range.start, ..*self };
        others.iter().chain(&self.words()[range.end..]).for_each(|word| address.push(*word));
        address
    }
}

pub fn dimension(inst: &Instruction) -> Dimension {
    Dimension(inst.dimension() as u8)
}

/// The components that an instruction's channel mask names. An empty mask names the first.
pub fn channels(inst: &Instruction) -> impl Iterator<Item = u32> + use<> {
    let mask = inst.channel_mask().max(1);
    (0..4).filter(move |channel| mask >> channel & 1 == 1)
}

impl Lowerer<'_> {
    /// Starts on an image instruction, and gives the words of its descriptor.
    pub(super) fn image_descriptor(&mut self, inst: &Instruction) -> [Value; 8] {
        self.written_lanes = self.exec();
        if inst.lwe() && !inst.tfe() {
            self.refuse("sparse images are not implemented");
        }
        if !inst.r128() {
            return self.scalar_words(inst.src[Instruction::BASE]);
        }
        let ([a, b, c, d], zero) = (self.scalar_words(inst.src[Instruction::BASE]), self.u32(0));
        [a, b, c, d, zero, zero, zero, zero]
    }

    pub(super) fn image_of(&mut self, descriptor: [Value; 8]) -> Value {
        self.shared_value(Op::IMAGE, descriptor)
    }

    /// Reads the parts that the row lists. `ty` is that of 16-bit coordinates.
    pub(super) fn image_address(&mut self, inst: &Instruction, ty: Type) -> Address {
        let mut address = Address { words: [self.written_lanes; 16], count: 0 };
        if inst.len > 2 && inst.src[Instruction::ADDRESS].count > 4 * inst.len - 7 {
            self.refuse("it names too few address registers");
        }
        let (dimension, narrow) = (dimension(inst), inst.a16());
        self.keeps_signalling = false;
        // Halves are counted. A part that is not packed with the one before it starts a register.
        let mut half = 0usize;
        let mut read = |count: usize, narrow: bool, starts_register: bool| {
            half = half.next_multiple_of(1 + usize::from(starts_register));
            for _ in 0..count {
                let word = self.vgpr(inst.image_address(half as u8 / 2));
                address.push(if narrow { self.widened(word, half % 2 == 1, ty) } else { word });
                half += 2 - usize::from(narrow);
            }
        };
        for part in inst.row.reads {
            match part {
                Type::Offset | Type::Compare => read(1, false, true),
                Type::Bias => read(1, narrow, true),
                Type::Gradients | Type::Gradients16 => {
                    (0..2).for_each(|_| read(dimension.axes(), *part == Type::Gradients16, true))
                }
                Type::Coords => read(dimension.coordinates() + usize::from(dimension.has_samples()), narrow, true),
                Type::Lod | Type::MinLod => read(1, narrow, false),
                _ => {}
            }
        }
        address
    }

    /// Writes the components of a result, two to a register if they are 16 bits wide, then a status of success.
    pub(super) fn deliver_components(&mut self, inst: &Instruction, components: &[Value]) {
        let mut groups = components.chunks(1 + usize::from(inst.d16()));
        for number in (inst.dst[0].code..).take(inst.dst[0].count.into()) {
            let word = match groups.next() {
                Some(&[low, high]) => self.with_half(low, high, true),
                Some(&[low]) if inst.d16() => ir!(self, (and low 0xffff)),
                Some(whole) => whole[0],
                None => self.u32(0),
            };
            self.set_vgpr(number, word);
        }
    }

    /// The same for the components that the channel mask names.
    pub(super) fn deliver_channels(&mut self, inst: &Instruction, mut component: impl FnMut(&mut Self, u32) -> Value) {
        let (mut components, mut count) = ([self.written_lanes; 4], 0);
        for channel in channels(inst) {
            components[count] = component(self, channel);
            count += 1;
        }
        self.deliver_components(inst, &components[..count]);
    }
}
