//! Fills the registers that the hardware does when it starts a wave.

use hotshade_plugin_api::compile::Properties;
use hotshade_plugin_api::ir::{Builder, Function, Input, Interpolation, Op, Property, Stage, Type, Value};

use super::lazy::{Formula, Holds, Slot};
use super::registers::{SCC, VALID};
use super::{Lowerer, Recipe};
use crate::isa::code;
use crate::launch::{Compute, Kind, Launch, Pixel, Vertex};

/// The lanes that a vertex or pixel wave starts with.
///
/// In the IR, the lanes that were not launched have no effects. So EXEC can start full, which saves most selects and
/// masks, unless the shader could tell. If it turns out that it could, it is lowered again.
#[derive(Default)]
pub struct Crew {
    is_full: bool,
    /// The constant that stands for a full EXEC at the start, and for nothing else.
    stand_in: Option<Value>,
    pub has_seen_mask_bits: bool,
    pub has_whole_quads: bool,
    /// A helper's inputs may lie outside all that the shader expects, and keep it in such a loop for ever.
    pub has_divergent_loop: bool,
    looks_for_helpers: bool,
}

impl Crew {
    pub fn new(is_full: bool) -> Self {
        Self { is_full, ..Self::default() }
    }

    /// Notes a mask that is inverted, or that chooses between numbers. In whole quads, that finds the helpers.
    #[inline]
    pub fn note_test(&mut self, mask: Value) {
        self.looks_for_helpers |= self.has_whole_quads && self.stand_in == Some(mask);
    }
}

pub fn empty_function(launch: &Launch) -> Function {
    let (stage, [x, y, z], early_tests) = match &launch.kind {
        Kind::Compute(compute) => (Stage::COMPUTE, compute.group_size, false),
        Kind::Vertex(_) => (Stage::VERTEX, [launch.wave_size(), 1, 1], false),
        Kind::Pixel(pixel) => (Stage::PIXEL, [launch.wave_size(), 1, 1], pixel.early_tests),
    };
    let properties = [
        (Property::WAVE_SIZE, launch.wave_size()),
        (Property::GROUP_SIZE_X, x),
        (Property::GROUP_SIZE_Y, y),
        (Property::GROUP_SIZE_Z, z),
        (Property::SHARED_BYTES, launch.shared_bytes),
        (Property::EARLY_TESTS, early_tests.into()),
    ];
    Function::new(stage, properties.into_iter().map(|(key, value)| (key, value.into())).collect::<Properties<_>>())
}

impl Lowerer<'_> {
    /// Whether what has been lowered so far depends on which lanes were launched.
    pub(super) fn can_tell_crew(&self) -> bool {
        let has = |op| self.function().may_have(op);
        let looks_at_lanes = self.crew.has_seen_mask_bits || has(Op::SHUFFLE) || has(Op::READ_LANE);
        // A vertex's lanes are all alike, until only one of them gets an atomic's result.
        let Crew { looks_for_helpers, has_divergent_loop, .. } = self.crew;
        has(Op::ATOMIC) || self.launch.is_pixel() && (looks_at_lanes || looks_for_helpers || has_divergent_loop)
    }

    /// The mask that an NGG prologue makes from a count of one.
    pub(super) fn first_lane_as_launched(&mut self, low: Value, high: Value) -> Option<Value> {
        let is_first = self.known(low) == Some(1) && (!self.launch.wave64 || self.known(high) == Some(0));
        (self.launch.is_ngg() && is_first).then(|| self.launched())
    }

    pub(super) fn start_wave(&mut self) {
        let (launch, user_data) = (self.launch, self.launch.user_data);
        for word in 0..user_data.count {
            self.state.slots[usize::from(user_data.first_sgpr + word)] = self.user_word(word.into());
        }
        let after_user_data = usize::from(user_data.first_sgpr + user_data.count);
        let mut is_full = self.crew.is_full;
        let scratch_sgpr = match &launch.kind {
            Kind::Compute(compute) => {
                is_full = compute.group_size.iter().product::<u32>().is_multiple_of(launch.wave_size());
                self.start_compute(compute, after_user_data)
            }
            Kind::Vertex(vertex) => self.start_vertex(vertex, after_user_data),
            Kind::Pixel(pixel) => self.start_pixel(pixel, after_user_data),
        };
        if launch.scratch_offset {
            self.state.slots[scratch_sgpr] = Slot::of(self.scratch_offset);
        }
        let exec = match launch.kind {
            Kind::Pixel(_) if is_full => {
                let stand_in = self.function_mut().add_constant(Type::MASK, 1);
                *self.crew.stand_in.insert(stand_in)
            }
            _ if is_full => self.mask(true),
            _ => self.launched(),
        };
        let halves = &Slot::of(exec).halves()[..launch.wave_size() as usize / 32];
        self.state.slots[usize::from(code::EXEC)..][..halves.len()].copy_from_slice(halves);
        (self.state.slots[SCC], self.state.slots[VALID]) = (Slot::of(self.mask(false)), Slot::of(self.mask(true)));
    }

    pub(super) fn end_wave(&mut self) -> Value {
        let valid = if self.launch.is_pixel() { Some(self.flag(self.state.slots[VALID])) } else { None };
        match valid.filter(|valid| self.known(*valid) != Some(1) && self.function()[*valid].op != Op::LAUNCHED) {
            Some(valid) => self.builder.finish(valid),
            None => self.end(),
        }
    }

    /// A word that is made, from a number, once something reads it.
    fn given(&mut self, recipe: Recipe, argument: u32) -> Slot {
        let argument = self.u32(argument);
        self.deferred_word(recipe, argument)
    }

    fn user_word(&mut self, word: u32) -> Slot {
        self.given(|b, [word, ..]| b.user_data(number(b, word)), word)
    }

    fn given_input(&mut self, which: Input) -> Slot {
        self.given(|b, [which, ..]| b.input(Input(number(b, which) as u8)), which.0.into())
    }

    /// This and the next two give the SGPR of the scratch offset.
    fn start_compute(&mut self, compute: &Compute, mut next: usize) -> usize {
        for axis in (0..3).filter(|axis| compute.group_ids[*axis as usize]) {
            self.state.slots[next] = self.given(|b, [axis, ..]| b.group_id(number(b, axis)), axis);
            next += 1;
        }
        if compute.group_info {
            let waves = compute.group_size.iter().product::<u32>().div_ceil(self.launch.wave_size());
            self.state.slots[next] = self.given(group_info, waves);
            next += 1;
        }
        for axis in (0..compute.local_ids).filter(|axis| compute.group_size[usize::from(*axis)] > 1) {
            let position = self.given(|b, [axis, ..]| b.local_id(number(b, axis)), axis.into());
            self.replace_vgpr(code::VGPR + axis, position);
        }
        next
    }

    /// An NGG wave is alone in its group, and has as many primitives as vertices. Those are never exported.
    fn start_vertex(&mut self, vertex: &Vertex, next: usize) -> usize {
        let (vertex_id, instance_id) = if vertex.is_ngg { (5, 8) } else { (0, 3) };
        let primitive_id = vertex.has_primitive_id.then_some((2, Input::PRIMITIVE_ID));
        for (vgpr, which) in
            [(vertex_id, Input::VERTEX_ID), (instance_id, Input::INSTANCE_ID)].into_iter().chain(primitive_id)
        {
            let input = self.given_input(which);
            self.replace_vgpr(code::VGPR + vgpr, input);
        }
        if !vertex.is_ngg {
            return next;
        }
        let count = if self.crew.is_full { self.launch.wave_size() } else { 1 };
        let (group, wave) = (self.u32(count << 12 | count << 22), self.u32(count | count << 8 | 1 << 28));
        let system = [self.user_word(32), self.user_word(33), Slot::of(group), Slot::of(wave)];
        self.state.slots[..4].copy_from_slice(&system);
        5
    }

    /// The SGPR after the user's is the primitive mask. It is zero: one primitive, and centroids that need no fixing.
    fn start_pixel(&mut self, pixel: &Pixel, next: usize) -> usize {
        let mut vgpr = code::VGPR;
        for input in (0..16).filter(|input| pixel.inputs >> input & 1 == 1) {
            for word in 0..[2, 2, 2, 3, 2, 2, 2].get(input).copied().unwrap_or(1) {
                let slot = self.pixel_input(pixel, input, word);
                self.replace_vgpr(vgpr, slot);
                vgpr += 1;
            }
        }
        next + 1
    }

    /// One word of the input with this bit in `SPI_PS_INPUT_ADDR`.
    fn pixel_input(&mut self, pixel: &Pixel, input: usize, word: u8) -> Slot {
        let mode = match input {
            0 => Interpolation::PERSPECTIVE_SAMPLE,
            1 => Interpolation::PERSPECTIVE,
            2 => Interpolation::PERSPECTIVE_CENTROID,
            3 if word < 2 => return self.given(weight_over_w, word.into()),
            3 => return self.given_input(Input::INVERSE_W),
            4 => Interpolation::LINEAR_SAMPLE,
            5 => Interpolation::LINEAR,
            6 => Interpolation::LINEAR_CENTROID,
            // A line's stipple coordinate.
            7 => return Slot::of(self.u32(0)),
            8 | 9 if pixel.corner_position => return self.given(corner, input as u32 - 8),
            8..=10 => return self.given_input([Input::X, Input::Y, Input::Z][input - 8]),
            11 => return self.given(|b, _| ir!(b, (rcp { b.input(Input::INVERSE_W) })), 0),
            12 if pixel.integer_facing => return self.given_input(Input::FRONT_FACING),
            12 => return self.given(|b, _| ir!(b, (select (ine { b.input(Input::FRONT_FACING) } 0) 1.0 { -1.0 })), 0),
            13 => return self.given(ancillary, 0),
            14 => return self.given_input(Input::COVERAGE),
            _ => return self.given(fixed_position, 0),
        };
        self.node(Holds::Bits, Formula::Weight { mode, axis: word })
    }
}

fn number(builder: &Builder<'_>, constant: Value) -> u32 {
    builder.function().as_constant(constant).unwrap_or(0) as u32
}

/// TG_SIZE: the group's wave count, the wave's number (where gfx10.1 and where gfx10.3 have it), and whether it is 0.
fn group_info(b: &mut Builder<'_>, [waves, ..]: [Value; 4]) -> Value {
    let wave = b.wave_id();
    ir!(b, (or (or waves (imul wave { 1 << 6 | 1 << 20 })) (select (ieq wave 0) 0x8000_0000 0)))
}

/// The pull model's I/W or J/W, which are linear on the screen.
fn weight_over_w(b: &mut Builder<'_>, [axis, ..]: [Value; 4]) -> Value {
    let (weight, inverse_w) =
        (b.barycentric(number(b, axis) as u8, Interpolation::PERSPECTIVE), b.input(Input::INVERSE_W));
    b.fmul(weight, inverse_w)
}

fn corner(b: &mut Builder<'_>, [axis, ..]: [Value; 4]) -> Value {
    let centre = b.input(if number(b, axis) == 0 { Input::X } else { Input::Y });
    ir!(b, (fsub centre 0.5))
}

/// The fields are bounded, so that `fold` can pick one out and leave the other unread.
fn ancillary(b: &mut Builder<'_>, _: [Value; 4]) -> Value {
    let (sample, layer) = (b.input(Input::SAMPLE_ID), b.input(Input::LAYER));
    ir!(b, (or (shl (and sample 15) 8) (shl layer 16)))
}

fn fixed_position(b: &mut Builder<'_>, _: [Value; 4]) -> Value {
    let (x, y) = (b.input(Input::X), b.input(Input::Y));
    ir!(b, (or (shl (float_to_u32 y) 16) (and (float_to_u32 x) 0xffff)))
}
