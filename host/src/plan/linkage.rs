//! What a plan's vertex and pixel stages give and take, from which a draw links stages that were compiled apart.

use hotshade_plugin_api::compile::{ColorTarget, Refusal, Target, Varying};
use hotshade_plugin_api::ir::{Function, Input, Interpolation, Op, Output, OutputKind, Stage, Value};
use serde::{Deserialize, Serialize};

use super::Shapes;

/// What desktop GPUs have, and what the guest has.
const MAX_LOCATIONS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Interface {
    has_vertices: bool,
    has_pixels: bool,
    /// The parameters that the vertex stage exports, a bit each.
    exported: u32,
    /// Their components that hold the primitive's number, four bits for each parameter.
    primitive_ids: u128,
    /// The parameter and the mode of each varying that the pixel stage reads, in order.
    read: Vec<(u8, u8)>,
    /// The components of colours that it exports, four bits for each target.
    pub colors: u32,
}

/// The rest of a draw's pipeline, as one plan's stages meet it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link<'a> {
    /// The varyings of the other stage, if that was compiled apart.
    pub partner: Option<&'a [Varying]>,
    /// What each colour export is written to.
    pub targets: &'a [ColorTarget],
}

impl Interface {
    pub fn add(&mut self, function: &Function, target: &Target) -> Result<(), Refusal> {
        if function.stage == Stage::COMPUTE {
            return Ok(());
        }
        self.has_vertices |= function.stage == Stage::VERTEX;
        self.has_pixels |= function.stage == Stage::PIXEL;
        for (value, inst) in function.placed() {
            if inst.op == Op::EXPORT {
                self.add_export(function, value);
            } else if let Some((parameter, mode)) = Varying::read_by(inst, target)
                && let Err(position) = self.read.binary_search(&(parameter, mode.0))
            {
                self.read.insert(position, (parameter, mode.0));
            }
        }
        match self.read.len() {
            count if count <= MAX_LOCATIONS => Ok(()),
            count => Err(Refusal::unsupported(format!(
                "the pixel stage reads its parameters in {count} ways, and there are {MAX_LOCATIONS} locations"
            ))),
        }
    }

    fn add_export(&mut self, function: &Function, export: Value) {
        let (Output { kind, index, component }, data) =
            (Output::from_bits(function[export].immediate), function.operands(export)[0]);
        let first_bit = 4 * index + component;
        if kind == OutputKind::COLOR {
            self.colors |= ((1 << function[data].ty.words()) - 1) << first_bit;
        } else if kind == OutputKind::PARAMETER {
            self.exported |= 1 << index;
            let words = if function[data].op == Op::WORDS { function.operands(data) } else { &[data] };
            for (bit, &(mut word)) in (first_bit..).zip(words) {
                // Without passes, a register's value comes through the selects of its writes.
                while let (Op::COPY, &[source]) | (Op::SELECT, &[_, source, _]) =
                    (function[word].op, function.operands(word))
                    && function
                        .operands(word)
                        .first()
                        .is_some_and(|first| *first == source || *first == function.operands(export)[1])
                {
                    word = source;
                }
                let is_id =
                    function[word].op == Op::INPUT && function[word].immediate == u64::from(Input::PRIMITIVE_ID.0);
                self.primitive_ids |= u128::from(is_id) << bit;
            }
        }
    }

    /// Whether it has a stage that is linked.
    #[inline]
    pub fn is_of_a_draw(&self) -> bool {
        self.has_vertices || self.has_pixels
    }

    /// Whether the varyings are those that the pixel stage reads.
    pub fn fits(&self, shapes: &Shapes) -> bool {
        !self.has_pixels || shapes.varyings.iter().map(|it| (it.parameter, it.mode.0)).eq(self.read.iter().copied())
    }

    pub fn is_valid(&self) -> bool {
        self.read.len() <= MAX_LOCATIONS
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.read)
    }

    /// Adds the varyings and the targets to shapes that have none. With `assumes`, a lone vertex stage keeps every
    /// parameter.
    pub fn link(&self, link: &Link<'_>, assumes: bool, shapes: &mut Shapes) {
        let primitive_id = |parameter: u8| match link.partner {
            Some(partner) if !self.has_vertices => {
                partner.iter().find(|it| it.parameter == parameter).map_or(0, |it| it.primitive_id)
            }
            _ => self.primitive_ids.checked_shr(4 * u32::from(parameter)).unwrap_or(0) as u8 & 15,
        };
        let mut add = |parameter, mode| {
            let location = shapes.varyings.len() as u8;
            shapes.varyings.push(Varying { location, parameter, mode, primitive_id: primitive_id(parameter) });
        };
        match link.partner {
            _ if self.has_pixels => self.read.iter().for_each(|&(parameter, mode)| add(parameter, Interpolation(mode))),
            Some(partner) => partner.iter().for_each(|it| add(it.parameter, it.mode)),
            None if assumes => {
                (0..32).filter(|bit| self.exported >> bit & 1 != 0).for_each(|it| add(it, Interpolation::PERSPECTIVE));
            }
            None => {}
        }
        // A target that is never written shapes nothing.
        let written = (0..8).map(|target| self.colors >> (4 * target) & 15 != 0);
        let targets =
            link.targets.iter().zip(written).map(|(it, written)| if written { *it } else { ColorTarget::NONE });
        shapes.targets.extend(targets);
        while shapes.targets.pop_if(|last| *last == ColorTarget::NONE).is_some() {}
    }
}
