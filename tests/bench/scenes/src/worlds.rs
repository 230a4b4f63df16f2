//! What each scene draws. Data is seeded noise from 0 to 1, but for the numbers that put the mesh on the screen.
//!
//! There is no depth test, which would leave a repeated draw nothing to shade.

use fastrand::Rng;
use hotshade_title::picture::{Draw, Format, Image, Pipeline, Resource, Sampler, Shape, World};

#[rustfmt::skip]
const PBR_FRAME: [f32; 36] = [
    2.1, 0.05, 0.03, 0.04, -0.06, 2.2, -0.04, 0.03, 0.04, -0.03, 1.25, 1.0, -0.07, 0.08, -1.25, 0.05,
    0.45, 0.05, 0.0, 0.0, -0.05, 0.45, 0.05, 0.0, 0.02, 0.01, 0.3, 0.0, 0.45, 0.47, -0.25, 1.0,
    0.3, 0.5, -0.81, f32::from_bits(LIGHTS),
];
const PBR_MODEL: [f32; 16] = [0.97, 0.1, 0.2, 0.0, -0.11, 0.98, 0.1, 0.0, -0.1, -0.05, 0.5, 0.0, 0.05, 0.02, 2.05, 1.0];
#[rustfmt::skip]
const SKINNING_FRAME: [f32; 33] = [
    1.9, 0.05, 0.03, 0.04, -0.06, 2.0, -0.04, 0.03, 0.04, -0.03, 1.25, 1.0, -0.07, 0.08, -1.25, 0.05,
    1.9, 0.1, 0.0, 0.0, -0.1, 2.0, 0.0, 0.0, 0.0, 0.0, 1.25, 1.0, 0.1, 0.0, -1.25, 0.0,
    f32::from_bits(MORPHS),
];
/// How far a mesh reaches from its middle. It covers its targets, which may hold anything before.
const REACH: f32 = 1.4;
const LIGHTS: u32 = 5;
const MORPHS: u32 = 3;
const TAPS: u32 = 8;

pub fn make(pipeline: &'static Pipeline, side: u32) -> World {
    let mut maker = Maker { world: World::default(), random: Rng::with_seed(1), side };
    let bound = pipeline.bindings.iter().map(|binding| maker.resource(pipeline.name, binding.name)).collect();
    let mut draw = Draw { pipeline, bound, push: vec![], mesh: None, instances: 1, targets: vec![], depth: None };
    let (formats, target_side): (&[Format], _) = match pipeline.name.split('/').next() {
        Some("pbr") => {
            draw.mesh = Some(maker.sheet(side / 16, |[x, y], random| {
                [bytes(&[REACH * x, REACH * y, 0.1 * x * y, 0.5 + 0.5 * x, 0.5 + 0.5 * y]), noise(random, 8)].concat()
            }));
            (&[Format::RGBA16F], side)
        }
        Some("post") => {
            let texel = 1.0 / side as f32;
            draw.push = [texel, texel, f32::from_bits(TAPS), 0.5, 0.4, 0.6, 0.7, 0.0].map(f32::to_bits).into();
            (&[Format::RGBA8, Format::RGBA16F], side)
        }
        // Many vertices and few pixels, so that the vertex stage takes the time.
        _ => {
            draw.instances = 2;
            draw.mesh = Some(maker.sheet(side / 4 - 1, |[x, y], random| {
                let joints = [0, 1, 4, 5].map(|next| ((x + y + 2.0) * 1.5) as u8 + next);
                [bytes(&[REACH * x, REACH * y, 0.1 * x * y]), noise(random, 8), joints.into(), noise(random, 4)]
                    .concat()
            }));
            (&[Format::RGBA16F, Format::RGBA32F, Format::RGBA32F], 64)
        }
    };
    let mut world = maker.world;
    draw.targets = formats.iter().map(|format| world.add_target(*format, [target_side; 2], Sampler::Clamp)).collect();
    world.draws.push(draw);
    world
}

struct Maker {
    world: World,
    random: Rng,
    side: u32,
}

impl Maker {
    /// By its name in the GLSL.
    fn resource(&mut self, pipeline: &str, name: &str) -> usize {
        let (screen, map) = (self.side, self.side / 4);
        let resource = match name {
            "Frame" if pipeline.starts_with("pbr") => self.buffer(&PBR_FRAME, 80),
            "Frame" => self.buffer(&SKINNING_FRAME, 72),
            "Object" => self.buffer(&PBR_MODEL, 28),
            "Lights" => self.buffer(&[], 12 * LIGHTS as usize),
            "Bones" => self.buffer(&[], 1024),
            "morphs" => Resource::Texels(Format::RGBA16F, self.texels(Format::RGBA16F, 128 * MORPHS + 2 * map * map)),
            "albedo_map" => self.image(Format::SRGBA8, Shape::Flat, map, 5, Sampler::Repeat),
            "normal_map" => self.image(Format::RG8, Shape::Flat, map, 4, Sampler::Repeat),
            "surface_map" => self.image(Format::RGBA8, Shape::Flat, map, 4, Sampler::Repeat),
            "shadow_map" => self.image(Format::DEPTH, Shape::Flat, 16, 1, Sampler::Shadow),
            "probe" => self.image(Format::RGBA16F, Shape::Cube, 8, 3, Sampler::Clamp),
            "split_sum" => self.image(Format::RG16F, Shape::Flat, 4, 1, Sampler::Clamp),
            "scene" => self.image(Format::RGBA16F, Shape::Flat, screen, 1, Sampler::Clamp),
            "history" => self.image(Format::RG11B10F, Shape::Flat, screen, 1, Sampler::Clamp),
            "depths" => self.image(Format::R32F, Shape::Flat, screen, 1, Sampler::Nearest),
            "motion" => self.image(Format::RG16F, Shape::Flat, screen, 1, Sampler::Nearest),
            "bloom" => self.image(Format::RGBA16F, Shape::Flat, map, 4, Sampler::Clamp),
            "grade" => self.image(Format::RGBA8, Shape::Volume, 3, 1, Sampler::Clamp),
            _ => panic!("no scene has a resource called {name}"),
        };
        self.world.add(resource)
    }

    fn buffer(&mut self, first: &[f32], words: usize) -> Resource {
        let rest = std::iter::repeat_with(|| self.random.f32());
        Resource::Buffer(bytes(&first.iter().copied().chain(rest).take(words).collect::<Vec<_>>()))
    }

    fn texels(&mut self, format: Format, count: u32) -> Vec<u8> {
        let random = &mut self.random;
        // Exponents from 11 to 14 give small floats from 1/16 to 1.
        let mut word = || match format {
            Format::RGBA16F | Format::RG16F => random.u32(0x2c00..0x3c00) << 16 | random.u32(0x2c00..0x3c00),
            Format::RG11B10F => {
                random.u32(0x160..0x1e0) << 22 | random.u32(0x2c0..0x3c0) << 11 | random.u32(0x2c0..0x3c0)
            }
            Format::R32F | Format::DEPTH => random.f32().to_bits(),
            _ => random.u32(..),
        };
        std::iter::repeat_with(|| word().to_le_bytes()).flatten().take((count * format.bytes) as usize).collect()
    }

    fn image(&mut self, format: Format, shape: Shape, side: u32, levels: u32, sampler: Sampler) -> Resource {
        let slices = match shape {
            Shape::Flat => 1,
            Shape::Cube => 6,
            Shape::Volume => side,
        };
        let levels = (0..levels).map(|level| self.texels(format, (side >> level).pow(2) * slices)).collect();
        Resource::Image(Image { format, shape, size: [side, side, slices], levels, sampler })
    }

    /// A square from -1 to 1, of `cells` by `cells` pairs of triangles.
    fn sheet(&mut self, cells: u32, vertex: impl Fn([f32; 2], &mut Rng) -> Vec<u8>) -> [usize; 2] {
        let (row, place) = (cells + 1, |step: u32| 2.0 * step as f32 / cells as f32 - 1.0);
        let vertices = (0..row * row).flat_map(|at| vertex([at % row, at / row].map(place), &mut self.random));
        let corners = |cell| [0, 1, row, 1, row + 1, row].map(|step| (cell / cells * row + cell % cells + step) as u16);
        let indices = (0..cells * cells).flat_map(corners).flat_map(u16::to_le_bytes);
        [vertices.collect(), indices.collect()].map(|contents| self.world.add(Resource::Buffer(contents)))
    }
}

fn bytes(floats: &[f32]) -> Vec<u8> {
    floats.iter().flat_map(|float| float.to_le_bytes()).collect()
}

fn noise(random: &mut Rng, count: usize) -> Vec<u8> {
    std::iter::repeat_with(|| random.u8(..)).take(count).collect()
}
