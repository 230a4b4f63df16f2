//! The plaza's textures, which are computed and so take no room in the fixture.

use std::f32::consts::TAU;

use super::vector::Vector;
use super::{Format, Image, Sampler, Shape};
use crate::scramble;

type Texel = [f32; 4];

/// A wall or a floor of blocks.
pub struct Masonry {
    /// The blocks across and down one repeat.
    blocks: [f32; 2],
    /// How far every other row is shifted, in blocks.
    stagger: f32,
    /// A block's colour lies between these, in sRGB.
    colours: [Vector; 2],
    roughness: f32,
}

pub const PAVING: Masonry = Masonry {
    blocks: [4.0, 4.0],
    stagger: 0.0,
    colours: [Vector(0.5, 0.48, 0.48), Vector(0.76, 0.7, 0.62)],
    roughness: 0.3,
};
pub const BRICKS: Masonry = Masonry {
    blocks: [4.0, 8.0],
    stagger: 0.5,
    colours: [Vector(0.5, 0.22, 0.16), Vector(0.8, 0.45, 0.3)],
    roughness: 0.7,
};

impl Masonry {
    /// Its colours, and its relief: the normal's x and y, the height and the roughness.
    pub fn images(&self, side: u32) -> [Image; 2] {
        let step = 1.0 / side as f32;
        let albedo = |u, v, _| {
            let (height, block) = self.block(u, v);
            let colour = self.colours[0] + (self.colours[1] - self.colours[0]) * block;
            (colour * ((0.45 + 0.55 * height) * (0.8 + 0.4 * fractal(u, v, 16, 2, 5)))).with(1.0)
        };
        let relief = |u, v, _| {
            let slope = |du, dv| 0.5 - (self.block(u + du, v + dv).0 - self.block(u - du, v - dv).0) * 0.4;
            let height = self.block(u, v).0;
            [
                slope(step, 0.0),
                slope(0.0, step),
                height,
                self.roughness + 0.4 * fractal(u, v, 4, 2, 6) * (2.0 - height) - 0.15,
            ]
        };
        [with_levels(Format::SRGBA8, Shape::Flat, side, albedo), with_levels(Format::RGBA8, Shape::Flat, side, relief)]
    }

    /// The height at a place, and a number from 0 to 1 that is its block's own.
    fn block(&self, u: f32, v: f32) -> (f32, f32) {
        let y = v.rem_euclid(1.0) * self.blocks[1];
        let x = (u * self.blocks[0] + self.stagger * y.floor()).rem_euclid(self.blocks[0]);
        let edge = |at: f32, blocks: f32| (0.5 - (at.fract() - 0.5).abs()) / blocks;
        (smooth(edge(x, self.blocks[0]).min(edge(y, self.blocks[1])) * 90.0), random(x as u32, y as u32, 9))
    }
}

/// Four noises that tile, from coarse in red to fine in alpha.
pub fn noise(side: u32) -> Image {
    with_levels(Format::RGBA8, Shape::Flat, side, |u, v, _| {
        [fractal(u, v, 4, 5, 1), fractal(u, v, 8, 4, 2), fractal(u, v, 16, 2, 3), fractal(u, v, 32, 2, 4)]
    })
}

/// The colonnade and the floor as the exhibits see them, with the share of open sky in alpha.
pub fn surroundings(side: u32, columns: u32) -> Image {
    with_levels(Format::RGBA8, Shape::Cube, side, |u, v, face| {
        let (s, t) = (2.0 * u - 1.0, 2.0 * v - 1.0);
        let (x, y, z) = [(1.0, -t, -s), (-1.0, -t, s), (s, 1.0, t), (s, -1.0, -t), (s, -t, 1.0), (-s, -t, -1.0)][face];
        let (rise, bay) = (y / x.hypot(z), (x.atan2(z) / TAU * columns as f32).rem_euclid(1.0));
        if (0.34..0.43).contains(&rise) || (-0.12..0.34).contains(&rise) && bay < 0.22 {
            [0.4, 0.36, 0.3, 0.0]
        } else if rise < 0.0 {
            let is_pale = ((x / y).floor() + (z / y).floor()).rem_euclid(2.0) < 1.0;
            (Vector(1.0, 0.92, 0.85) * if is_pale { 0.24 } else { 0.15 }).with(0.0)
        } else {
            [0.0, 0.0, 0.0, 1.0]
        }
    })
}

/// A colour grade: more saturation, cool shadows and warm highlights.
pub fn grade() -> Image {
    const SIDE: u32 = 8;
    let graded = |index: u32| {
        let [r, g, b] =
            [index % SIDE, index / SIDE % SIDE, index / SIDE / SIDE].map(|at| at as f32 / (SIDE - 1) as f32);
        let luma = 0.3 * r + 0.59 * g + 0.11 * b;
        let grey = Vector(luma, luma, luma);
        quantise((grey + (Vector(r, g, b) - grey) * 1.15 + Vector(0.04, 0.01, -0.05) * (luma - 0.5)).with(1.0))
    };
    let levels = vec![(0..SIDE.pow(3)).flat_map(graded).collect()];
    Image { format: Format::RGBA8, shape: Shape::Volume, size: [SIDE; 3], levels, sampler: Sampler::Clamp }
}

/// A square image with all its levels, from a function of a place and a face.
fn with_levels(format: Format, shape: Shape, side: u32, texel: impl Fn(f32, f32, usize) -> Texel) -> Image {
    let (faces, sampler) = if shape == Shape::Cube { (6, Sampler::Clamp) } else { (1, Sampler::Repeat) };
    let centre = |at: u32| ((at % side) as f32 + 0.5) / side as f32;
    let first = (0..faces * side * side)
        .flat_map(|at| quantise(texel(centre(at), centre(at / side), (at / side / side) as usize)));
    let mut levels: Vec<Vec<u8>> = vec![first.collect()];
    for level in 0..side.ilog2() as usize {
        let (larger, pitch) = (&levels[level], (4 * side as usize) >> level);
        let mean = |at: usize| {
            let corner = at / (pitch / 2) * 2 * pitch + at % (pitch / 2) / 4 * 8 + at % 4;
            ([0, 4, pitch, pitch + 4].iter().map(|step| u32::from(larger[corner + step])).sum::<u32>() / 4) as u8
        };
        levels.push((0..larger.len() / 4).map(mean).collect());
    }
    Image { format, shape, size: [side, side, faces], levels, sampler }
}

fn quantise(texel: Texel) -> [u8; 4] {
    texel.map(|value| (value * 255.0).round() as u8)
}

fn smooth(value: f32) -> f32 {
    let value = value.clamp(0.0, 1.0);
    value * value * (3.0 - 2.0 * value)
}

fn random(x: u32, y: u32, seed: u32) -> f32 {
    (scramble(x | y << 10 | seed << 20) >> 16) as f32 / 65535.0
}

/// Value noise from 0 to 1 that tiles over the unit square, with so many cells in its coarsest octave.
fn fractal(u: f32, v: f32, cells: u32, octaves: u32, seed: u32) -> f32 {
    let mut sum = 0.5;
    for octave in 0..octaves {
        let cells = cells << octave;
        let (x, y) = (u * cells as f32, v * cells as f32);
        let corner = |dx: u32, dy: u32| random((x as u32 + dx) % cells, (y as u32 + dy) % cells, seed + 16 * octave);
        let (across, down) = (smooth(x.fract()), smooth(y.fract()));
        let row = |dy| corner(0, dy) * (1.0 - across) + corner(1, dy) * across;
        sum += (row(0) * (1.0 - down) + row(1) * down - 0.5) * 0.65 / (1 << octave) as f32;
    }
    sum
}
