//! The routines that sample. They turn the guest's address into Vulkan's, and spell out what Vulkan cannot be asked.

use hotshade_plugin_api::compile::{ImageFormat, NumberKind, SamplerShape};
use hotshade_plugin_api::ir::{Address, Dimension, Op, Sampling};
use rspirv::spirv::{Capability, GlslStd450Op as Glsl, ImageOperands, Op as Spv};

use super::Linker;
use super::image::Image;
use super::signed::Numbers;
use crate::routine::{CONSTANT_OFFSET, Routine};
use crate::spirv::{Expr, Ty, Writer, instruction};

/// The constant offsets that every device takes.
const PORTABLE_OFFSETS: std::ops::RangeInclusive<i32> = -8..=7;

/// One sample of one image through one sampler.
struct Lookup<'a, 'w> {
    linker: &'a Linker<'w>,
    w: &'w Writer,
    op: Op,
    how: Sampling,
    address: Address<'a, Expr<'w>>,
    image: Image<'w>,
    /// Writes the image joined with its sampler.
    pair: &'a dyn Fn() -> Expr<'w>,
    /// Along each of the image's axes, from 0 to 1. On a cube, within the face.
    point: Vec<Expr<'w>>,
    /// The layer, or a cube's face number.
    slice: Expr<'w>,
}

impl<'w> Linker<'w> {
    /// The parameters are the image's element, the sampler's, and the address.
    pub(super) fn sample(&self, routine: &Routine, mut parameters: &[Expr<'w>]) -> Option<Expr<'w>> {
        let (w, place, op, ty) = (self.w, routine.place, routine.op, routine.result);
        let mut next_if =
            |is_given: bool| if is_given { parameters.split_off_first().copied() } else { Some(w.u32(0)) };
        let (image, sampler) = (next_if(place.has_index)?, next_if(place.has_skip)?);
        let how = Sampling::from_bits(routine.immediate.into());
        let mut address = how.address(op, parameters)?;
        if place.is_first_level {
            address.level = Some(w.constant(Ty::F32, 0));
        }
        let offsets = [0, 1, 2].map(|axis| match address.offset {
            Some(packed) => w.op(Spv::BitFieldSExtract, Ty::U32, &[packed, w.u32(8 * axis), w.u32(6)]),
            None => {
                w.u32(((routine.immediate << (26 - CONSTANT_OFFSET - 6 * axis)).cast_signed() >> 26).cast_unsigned())
            }
        });

        Some(self.on_image(ty, place.binding?, image, &|image| {
            let dimension = image.shape.dimension;
            let is_possible =
                !(image.is_storage() || dimension.has_samples() || image.format == ImageFormat::FragmentMask)
                    && (how.gather.is_none() || dimension.axes() == 2)
                    && !(how.compare && (dimension == Dimension::D3 || image.numbers.kind.is_integer()));
            if !is_possible {
                self.header.refuse(format!("Vulkan cannot sample a {dimension} image in the way that the shader asks"));
                return w.constant(ty, 0);
            }
            self.on_sampler(ty, image, (place.sampler, sampler), &|pair, flags| {
                let given = |axis: usize| address.coordinates.get(axis).copied().unwrap_or(w.constant(Ty::F32, 0));
                let (point, slice) = ((0..dimension.axes()).map(given).collect(), given(dimension.axes()));
                let mut lookup = Lookup { linker: self, w, op, how, address, image, pair, point, slice };
                lookup.normalise(how.unnormalized || flags & SamplerShape::UNNORMALIZED != 0);
                lookup.run(&offsets[..dimension.axes()])
            })
        }))
    }
}

impl<'w> Lookup<'_, 'w> {
    fn is_cube(&self) -> bool {
        self.image.shape.dimension == Dimension::CUBE
    }

    /// The size of a level along each axis, as floats.
    fn size(&self, level: Expr<'w>) -> Vec<Expr<'w>> {
        let size = self.linker.image_size(self.image, level);
        (0..self.point.len() as u32).map(|axis| self.w.op(Spv::ConvertUToF, Ty::F32, &[size.part(axis)])).collect()
    }

    fn normalise(&mut self, counts_texels: bool) {
        if self.is_cube() {
            self.point.iter_mut().for_each(|at| *at = *at - 1.0);
        } else if counts_texels {
            self.point = self.point.iter().zip(self.size(self.w.u32(0))).map(|(at, side)| *at / side).collect();
        }
    }

    fn run(mut self, offsets: &[Expr<'w>]) -> Expr<'w> {
        let (w, how) = (self.w, self.how);
        if self.op == Op::QUERY_LEVEL {
            return self.query();
        }
        let is_portable =
            |offset: &Expr<'_>| offset.constant().is_some_and(|bits| PORTABLE_OFFSETS.contains(&(bits as i32)));
        let has_offset = !self.is_cube() && offsets.iter().any(|offset| offset.constant() != Some(0));
        let shifts = has_offset && (how.gather.is_some() || !offsets.iter().all(is_portable));
        let level = if shifts || how.gather.is_some() { self.nearest_level() } else { w.u32(0) };
        let gradients = self.gradients();
        let bias = self.bias();
        if shifts {
            let moved = self.point.iter().zip(offsets).zip(self.size(level));
            self.point =
                moved.map(|((at, offset), side)| *at + w.op(Spv::ConvertSToF, Ty::F32, &[*offset]) / side).collect();
        }

        let result = match how.gather {
            Some(component) => self.gather(component.into(), level),
            None => {
                let (kind, mut operands) = match (self.address.level, gradients, bias) {
                    (Some(level), ..) => (ImageOperands::LOD, vec![level]),
                    (_, Some(gradients), _) => (ImageOperands::GRAD, gradients.into()),
                    (.., Some(bias)) => (ImageOperands::BIAS, vec![bias]),
                    _ => (ImageOperands::NONE, Vec::new()),
                };
                let offset = (has_offset && !shifts).then(|| self.constant_offset(offsets));
                operands.extend(offset);
                let kind = if offset.is_some() { kind | ImageOperands::CONST_OFFSET } else { kind };
                let filtered = self.filter(&self.point, kind, &operands);
                if how.compare { w.vector(&[filtered; 4]) } else { filtered }
            }
        };
        if !how.half {
            return result;
        }
        w.vector(
            &[0, 1, 2, 3].map(|word| self.linker.narrowed(self.image.numbers.kind.is_integer(), result.part(word))),
        )
    }

    /// A vector within a cube's face, in space. `outward` is how far it also points at the face.
    fn in_space(&self, [s, t]: [Expr<'w>; 2], outward: f64) -> Vec<Expr<'w>> {
        let face = self.whole_slice();
        let sign = (face & 1).differs(0).select(s.like(-1.0), 1.0);
        let (is_x, is_y, outward) = ((face & 6).equals(0), (face & 6).equals(2), sign * outward);
        let (signed_s, down) = (sign * s, -t);
        vec![
            is_x.select(outward, is_y.select(s, signed_s)),
            is_y.select(outward, down),
            is_x.select(-signed_s, is_y.select(sign * t, outward)),
        ]
    }

    fn whole_slice(&self) -> Expr<'w> {
        self.w.op(Spv::ConvertFToU, Ty::U32, &[self.slice + 0.5])
    }

    /// Vulkan's coordinates for a point, with or without the layer.
    fn coordinates(&self, point: &[Expr<'w>], with_layer: bool) -> Expr<'w> {
        let mut parts =
            if self.is_cube() { self.in_space([point[0] - 0.5, point[1] - 0.5], 0.5) } else { point.to_vec() };
        if with_layer && self.image.is_arrayed() {
            parts.push(if self.is_cube() {
                self.w.op(Spv::ConvertUToF, Ty::F32, &[self.whole_slice() >> 3])
            } else {
                self.slice
            });
        }
        self.w.vector(&parts)
    }

    fn query(&self) -> Expr<'w> {
        self.linker.header.declare(Capability::ImageQuery);
        let coordinates = self.coordinates(&self.point, false);
        self.w.op(Spv::ImageQueryLod, Ty::F32x2, &[(self.pair)(), coordinates])
    }

    /// The gradient of each of the image's axes in x, and in y.
    fn given_gradients(&self) -> [Vec<Expr<'w>>; 2] {
        let (x, y) = self.address.gradients.split_at(self.address.gradients.len() / 2);
        let zero = self.w.constant(Ty::F32, 0);
        [x, y].map(|given| (0..self.point.len()).map(|axis| given.get(axis).copied().unwrap_or(zero)).collect())
    }

    /// The level that the address asks for, before the least level and the sampler's range apply.
    fn wanted_level(&self) -> Expr<'w> {
        if let Some(level) = self.address.level {
            return level;
        } else if self.op == Op::SAMPLE {
            let level = self.query().part(1);
            return self.address.bias.map_or(level, |bias| level + bias);
        }
        let size = self.size(self.w.u32(0));
        let [x, y] = self.given_gradients().map(|gradient| {
            let texels: Vec<_> = gradient.iter().zip(&size).map(|(step, side)| *step * *side).collect();
            self.w.glsl(Glsl::Length, Ty::F32, &[self.w.vector(&texels)])
        });
        x.glsl_with(Glsl::FMax, y).glsl(Glsl::Log2)
    }

    /// How far the level must rise to reach the least one. Vulkan has an operand for that, which many devices lack.
    fn shortfall(&self) -> Option<Expr<'w>> {
        let least = self.address.least_level?;
        let (lowest, highest) = (least.like(0.0), least.like(64.0));
        Some(self.w.glsl(Glsl::NClamp, Ty::F32, &[least - self.wanted_level(), lowest, highest]))
    }

    fn bias(&self) -> Option<Expr<'w>> {
        let shortfall = if self.op == Op::SAMPLE { self.shortfall() } else { None };
        self.address.bias.into_iter().chain(shortfall).reduce(|a, b| a + b)
    }

    fn gradients(&self) -> Option<[Expr<'w>; 2]> {
        let scale = self.how.gradients.then(|| self.shortfall().map(|levels| levels.glsl(Glsl::Exp2)))?;
        Some(self.given_gradients().map(|gradient| {
            let gradient: Vec<_> = gradient.into_iter().map(|step| scale.map_or(step, |scale| step * scale)).collect();
            self.w.vector(&if self.is_cube() { self.in_space([gradient[0], gradient[1]], 0.0) } else { gradient })
        }))
    }

    /// The whole level that is nearest to the one that is sampled.
    fn nearest_level(&self) -> Expr<'w> {
        let w = self.w;
        if self.address.level.is_some_and(|level| level.constant() == Some(0)) {
            return w.u32(0);
        }
        let is_plain = self.op == Op::SAMPLE && !self.how.bias;
        let level = if is_plain { self.query().part(0) } else { self.wanted_level() };
        let level = level.glsl_with(Glsl::NMax, self.address.least_level.unwrap_or(level.like(0.0)));
        self.linker.header.declare(Capability::ImageQuery);
        let last = w.op(Spv::ImageQueryLevels, Ty::U32, &[self.linker.load_image(self.image)]) - 1;
        let level = w.glsl(Glsl::NClamp, Ty::F32, &[level + 0.5, level.like(0.0), level.like(16.0)]);
        w.op(Spv::ConvertFToU, Ty::U32, &[level]).min(last)
    }

    fn constant_offset(&self, offsets: &[Expr<'w>]) -> Expr<'w> {
        let (w, numbers) = (self.w, Numbers { w: self.w, kind: NumberKind::Sint });
        let declare = |op, count: usize, words: &[u32]| {
            let (ty, id) = (numbers.type_id(count as u32), w.id());
            instruction(&mut w.declarations(), op, &[&[ty, id], words].concat());
            id
        };
        let parts: Vec<_> =
            offsets.iter().map(|it| declare(Spv::Constant, 1, &[it.constant().unwrap_or(0) as u32])).collect();
        w.literal(if let [only] = parts[..] { only } else { declare(Spv::ConstantComposite, parts.len(), &parts) })
    }

    /// One filtered sample: four components, or one if it is compared.
    fn filter(&self, point: &[Expr<'w>], kind: ImageOperands, more: &[Expr<'w>]) -> Expr<'w> {
        let op = match (self.how.compare, kind.intersects(ImageOperands::LOD | ImageOperands::GRAD)) {
            (false, false) => Spv::ImageSampleImplicitLod,
            (false, true) => Spv::ImageSampleExplicitLod,
            (true, false) => Spv::ImageSampleDrefImplicitLod,
            (true, true) => Spv::ImageSampleDrefExplicitLod,
        };
        let coordinates = self.coordinates(point, true);
        let mut operands = vec![(self.pair)(), coordinates];
        operands.extend(self.address.reference);
        operands.extend((!kind.is_empty()).then(|| self.w.literal(kind.bits())));
        operands.extend(more);
        self.image.numbers.op(op, if self.how.compare { 1 } else { 4 }, &operands)
    }

    /// Vulkan gathers from the first level alone. From any other, each texel is sampled at its centre.
    fn gather(&self, component: u32, level: Expr<'w>) -> Expr<'w> {
        let w = self.w;
        let from_first = || {
            let (op, last) = match self.address.reference {
                Some(reference) => (Spv::ImageDrefGather, reference),
                None => (Spv::ImageGather, w.u32(component)),
            };
            let coordinates = self.coordinates(&self.point, true);
            self.image.numbers.op(op, 4, &[(self.pair)(), coordinates, last])
        };
        if level.constant() == Some(0) {
            return from_first();
        }
        let one_by_one = || {
            let (size, lod) = (self.size(level), w.op(Spv::ConvertUToF, Ty::F32, &[level]));
            let first = [0, 1].map(|axis| (self.point[axis] * size[axis] - 0.5).glsl(Glsl::Floor));
            w.vector(&[[0.5, 1.5], [1.5, 1.5], [1.5, 0.5], [0.5, 0.5]].map(|centre| {
                let point = [0, 1].map(|axis| (first[axis] + centre[axis]) / size[axis]);
                self.filter(&point, ImageOperands::LOD, &[lod]).part(component)
            }))
        };
        w.or_zero(Ty::U32x4, level.equals(0), || from_first().as_int())
            | w.or_zero(Ty::U32x4, level.differs(0), || one_by_one().as_int())
    }
}
