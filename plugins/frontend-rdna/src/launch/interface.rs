//! What a shader's attributes and exports mean. Only the registers of those that its code names are read.

use hotshade_plugin_api::compile::register;

use super::{Kind, Launch, Registers, field, flag};
use crate::isa::target;

/// What the code names, a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    pub attributes: u64,
    /// The attributes whose P10 or P20 is read outright.
    pub differences: u64,
    pub targets: u64,
    pub lds: bool,
}

/// An `SPI_PS_INPUT_CNTL` register: where an attribute comes from.
#[derive(Clone, Copy, Default)]
pub struct Parameter(u32);

impl Parameter {
    const BITS: u32 = 0x3f | 7 << 8 | 1 << 17 | 0x1f << 19;

    /// The vertex stage's parameter.
    pub fn number(self) -> u8 {
        field(self.0, 0, 5) as u8
    }

    pub fn is_flat(self) -> bool {
        flag(self.0, 10) && !flag(self.0, 5)
    }

    /// Whether its three terms are the vertices' own values.
    pub fn is_passed_through(self) -> bool {
        flag(self.0, 10) && flag(self.0, 5)
    }

    /// Whether each word holds two halves, which are interpolated apart.
    pub fn has_halves(self) -> bool {
        flag(self.0, 19)
    }

    /// The constant that stands for a component which no vertex gives. `high` picks the second of two halves.
    pub fn default(self, component: u8, high: bool) -> Option<f32> {
        let (uses_default, choice) = if high { (20, 21) } else { (5, 8) };
        let is_one = flag(self.0, choice + u32::from(component < 3));
        (flag(self.0, uses_default) && !self.is_passed_through()).then_some(u8::from(is_one).into())
    }

    fn is_sprite(self, high: bool) -> bool {
        flag(self.0, if high { 23 } else { 17 })
    }
}

#[derive(Default)]
pub struct Interface {
    pub parameters: [Parameter; 32],
    /// SPI_INTERP_CONTROL_0, if points have coordinates.
    sprites: u32,
    color_formats: u32,
    pub depth_format: u32,
    /// Whether the depth, the stencil reference and the coverage are taken from the export.
    pub depth_parts: [bool; 3],
    /// PA_CL_VS_OUT_CNTL: what the exports after the position hold.
    pub vertex_outputs: u32,
}

impl Interface {
    pub fn new(registers: &mut Registers<'_>, launch: &Launch, uses: Uses) -> Self {
        let (mut interface, exports) = (Self::default(), |target: u32| uses.targets >> target & 1 == 1);
        match launch.kind {
            Kind::Compute(_) => {}
            Kind::Vertex(_) if (1..4).any(|later| exports(target::POSITION + later)) => {
                interface.vertex_outputs = registers.bits(register::PA_CL_VS_OUT_CNTL, 0xfd_ffff);
            }
            Kind::Vertex(_) => {}
            Kind::Pixel(_) => {
                interface.read_attributes(registers, uses);
                let colors = (0..8).filter(|color| exports(*color)).fold(0, |bits, color| bits | 15 << (4 * color));
                interface.color_formats = registers.bits(register::SPI_SHADER_COL_FORMAT, colors);
                if exports(target::DEPTH) {
                    interface.depth_format = registers.bits(register::SPI_SHADER_Z_FORMAT, 15);
                    interface.depth_parts =
                        [0, 1, 8].map(|at| registers.bits(register::DB_SHADER_CONTROL, 1 << at) != 0);
                }
            }
        }
        interface
    }

    fn read_attributes(&mut self, registers: &mut Registers<'_>, uses: Uses) {
        for (number, parameter) in (0..).zip(&mut self.parameters).filter(|(at, _)| uses.attributes >> at & 1 == 1) {
            *parameter = Parameter(registers.bits(register::SPI_PS_INPUT_CNTL_0 + 4 * number, Parameter::BITS));
            let is_sprite = parameter.is_sprite(false) || parameter.is_sprite(true);
            if is_sprite && registers.bits(register::SPI_INTERP_CONTROL_0, 1 << 1) != 0 {
                self.sprites = registers.bits(register::SPI_INTERP_CONTROL_0, 0x7ffe);
            }
        }
    }

    pub fn color_format(&self, color: u32) -> u32 {
        field(self.color_formats, 4 * color, 4)
    }

    /// What a point puts in place of a component: 0 and 1 are those numbers, 2 is s and 3 is t.
    pub fn sprite(&self, parameter: Parameter, component: u8, high: bool) -> Option<u32> {
        let choice = field(self.sprites, 2 + 3 * u32::from(component), 3);
        (self.sprites != 0 && parameter.is_sprite(high) && choice < 4).then_some(choice)
    }

    /// Whether t is 1 at the top of a point.
    pub fn flips_sprites(&self) -> bool {
        flag(self.sprites, 14)
    }
}
