//! What only a vertex or pixel stage has, the draw that runs one, and the statements that read an image.

use hotshade_plugin_api::ir::interpreter::{Dispatch, Draw};
use hotshade_plugin_api::ir::{
    Attribute, Builder, Dimension, Formatted, Function, Input, Interpolation, Op, Output, OutputKind, Sampling, Stage,
    Value,
};

use crate::Writer;
use crate::memory::{BASE, IMAGE, TARGET};

/// The draw's width and height. It has one triangle, which leaves some quads whole and others with helpers.
pub const SIZE: [u32; 2] = [8, 6];
/// Its one target has four unsigned words for each pixel.
pub const TARGET_FORMAT: u8 = 75;

/// Its edges miss every pixel's centre. Parameter 0 holds the vertex's number.
const VERTEX_STAGE: &str = "function vertex
    %id = input [vertex-id]
    %is_second = ieq %id, 1
    %is_third = ieq %id, 2
    %x = select %is_second, 0.984375, -0.96875
    %y = select %is_third, 0.96875, -1.0
    %position = words %x, %y, 0.5, 1.0
    export %position, true [position]
    %number = iadd %id, 7
    export %number, true [parameter]
    end";

/// The stage that is drawn together with one of this kind.
pub fn partner(stage: Stage) -> Function {
    if stage == Stage::PIXEL { VERTEX_STAGE } else { "function pixel\nend" }.parse().expect("the text is valid")
}

pub fn draw<'a>(inputs: Dispatch<'a>) -> Draw<'a> {
    let targets = &[(BASE + TARGET as u64, TARGET_FORMAT)];
    Draw { vertex: inputs, pixel: inputs, vertices: &[0, 1, 2], instances: 1, size: SIZE, targets, depth: None }
}

/// The number of the vertex or the pixel.
pub fn own_number(ir: &mut Builder<'_>) -> Value {
    if ir.function().stage == Stage::VERTEX {
        return ir.input(Input::VERTEX_ID);
    }
    let [x, y] = [Input::X, Input::Y].map(|axis| {
        let centre = ir.input(axis);
        ir.float_to_u32(centre)
    });
    let width = ir.u32(SIZE[0]);
    let row = ir.imul(y, width);
    ir.iadd(row, x)
}

impl Writer<'_> {
    pub(crate) fn stage(&self) -> Stage {
        self.ir.function().stage
    }

    /// Takes some pixels out of EXEC for good, but never the first, and ends the wave if none is left, as compilers do.
    pub(crate) fn kill(&mut self) {
        let (condition, zero) = (self.condition(false), self.ir.u32(0));
        let is_first = self.ir.ieq(self.places.slot, zero);
        let spared = self.ir.or(condition, is_first);
        self.registers.exec = self.ir.emit(Op::AND, &[self.registers.exec, spared], 0);
        let (any, none) = (self.ir.any(self.registers.exec), self.ir.mask(false));
        let [rest, dead] = [(); 2].map(|()| self.ir.function_mut().add_block());
        self.ir.branch(any, rest, dead);
        self.ir.append_to(dead);
        self.ir.finish(none);
        self.ir.append_to(rest);
    }

    pub(crate) fn end(&mut self) {
        let (words, exec) = ([0, 3, 4, 5].map(|register| self.registers.vector[register]), self.registers.exec);
        match self.stage() {
            Stage::PIXEL => {
                self.ir.export(Output::new(OutputKind::COLOR, 0), &words, exec);
                self.ir.finish(exec)
            }
            Stage::VERTEX => {
                let zero = self.ir.u32(0);
                self.ir.export(Output::new(OutputKind::POSITION, 0), &[zero; 4], exec);
                self.ir.end()
            }
            _ => self.ir.end(),
        };
    }

    pub(crate) fn read_parameter(&mut self) {
        let attribute = Attribute { parameter: 0, component: 0, mode: Interpolation::PERSPECTIVE, term: 1 };
        let value = match self.random.u32(..4) {
            0 if self.options.host_specific => self.ir.barycentric(0, Interpolation::LINEAR),
            1 if self.options.host_specific => self.ir.coefficient(attribute),
            _ => self.ir.interpolate(0, 0, Interpolation::FLAT),
        };
        self.assign(value, false);
    }

    /// Reads four by four texels of unsigned words, which no device has reason to round.
    pub(crate) fn read_image(&mut self) {
        let address = BASE + u64::from(IMAGE);
        let descriptor = [(address >> 8) as u32, 3 << 30 | 20 << 20, 3 << 14, 9 << 28 | 0x204, 0, 0, 0, 0];
        let (descriptor, zero) = (descriptor.map(|word| self.ir.u32(word)), self.ir.u32(0));
        let (image, at) = (self.ir.image(descriptor), [(); 2].map(|()| self.some_bits(7, false)));
        if self.random.u32(..3) == 0 {
            let place = self.ir.texel(image, Dimension::D2, [at[0], at[1], zero], zero);
            let how = Formatted { components: 1, format: 0, half: false, coherent: false };
            let word = self.ir.load_formatted(place, self.registers.exec, how);
            return self.assign(word, false);
        }

        let wraps = self.ir.u32(self.random.u32(..3) * 0o11);
        let sampler = self.ir.sampler(wraps, zero, zero, zero);
        let (quarter, inset) = (self.ir.f32(0.25), self.ir.f32(0.1875));
        let mut address = Vec::from(at.map(|texel| {
            let texel = self.ir.u32_to_f32(texel);
            self.ir.fma(texel, quarter, inset)
        }));
        let mut how = Sampling { offset: self.random.bool(), ..Sampling::new(Dimension::D2) };
        how.gather = self.random.bool().then_some(0);
        let op = match self.random.u32(..3) {
            0 if self.stage() == Stage::PIXEL && self.options.host_specific => Op::QUERY_LEVEL,
            1 if self.stage() == Stage::PIXEL && self.options.cross_lane => Op::SAMPLE,
            _ => Op::SAMPLE_AT,
        };
        address.extend((op == Op::SAMPLE_AT).then_some(zero));
        if op == Op::QUERY_LEVEL {
            how = Sampling::new(Dimension::D2);
        } else if how.offset {
            address.insert(0, self.some_bits(0x3F3F, false));
        }
        let words = self.ir.sampling(op, how, image, sampler, &address);
        let word = self.ir.extract(words, if how.gather.is_some() { self.random.u32(..4) } else { 0 });
        self.assign(word, false);
    }
}
