//! The plaza's meshes, each made of patches over the unit square. A vertex is as `mesh.vert` declares it.

use std::f32::consts::{PI, TAU};

use super::vector::Vector;

const VERTEX_BYTES: usize = 28;
/// How far the floor reaches, which is well into the haze.
const FLOOR: f32 = 150.0;
pub const SERPENT_LENGTH: f32 = 3.3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Floor,
    Column,
    Lintel,
    Pedestal,
    Banner,
    Sphere,
    Torus,
    Knot,
    Vase,
    Gem,
    Tower,
    Serpent,
}

#[derive(Default)]
pub struct Mesh {
    pub vertices: Vec<u8>,
    pub indices: Vec<u8>,
}

impl Mesh {
    /// `detail` multiplies the segments of whatever is curved. An exhibit fits in a sphere of about radius 1.
    pub fn new(form: Form, detail: u16) -> Self {
        let mut mesh = Self::default();
        let (some, many) = (6 * detail, 10 * detail);
        match form {
            Form::Floor => mesh.patch([4, 4], |u, v| Vector(2.0 * u - 1.0, 0.0, 2.0 * v - 1.0) * FLOOR),
            Form::Column => {
                mesh.lathe(4, &[(0.72, 0.0), (0.72, 0.3), (0.0, 0.3)]);
                let flutes = |u: f32| if detail > 1 { 1.0 + 0.035 * (12.0 * TAU * u).cos() } else { 1.0 };
                mesh.patch([some * detail, 1], |u, v| {
                    Vector::around((0.38 - 0.07 * v) * flutes(u), TAU * u, 0.3 + 4.0 * v)
                });
                mesh.lathe(4, &[(0.4, 4.2), (0.68, 4.45), (0.68, 4.6)]);
            }
            Form::Lintel => mesh.lathe(2 * many, &[(10.5, 4.6), (10.5, 5.3), (9.5, 5.3), (9.5, 4.6), (10.5, 4.6)]),
            Form::Pedestal => {
                mesh.lathe(some, &[(0.72, 0.0), (0.72, 0.1), (0.55, 0.18), (0.55, 0.4), (0.66, 0.5), (0.0, 0.5)])
            }
            Form::Banner => mesh.patch([3 * detail, some], |u, v| Vector(1.1 * u - 0.55, 2.5 * v - 2.5, 0.0)),
            Form::Sphere => mesh.patch([many, some], |u, v| Vector::around((PI * v).sin(), TAU * u, -(PI * v).cos())),
            Form::Torus => mesh.tube([many, some], 0.3, |turn| Vector(turn.cos(), turn.sin(), 0.0) * 0.7),
            Form::Knot => mesh.tube([3 * many, 4 * detail], 0.17, |turn| {
                let radius = 0.58 + 0.26 * (3.0 * turn).cos();
                Vector(radius * (2.0 * turn).sin(), radius * (2.0 * turn).cos(), 0.3 * (3.0 * turn).sin())
            }),
            Form::Vase => mesh.patch([many, some], |u, v| {
                Vector::around(0.52 + 0.26 * (7.0 * v - 0.8).sin() - 0.08 * v, TAU * u, 2.2 * v - 1.0)
            }),
            Form::Gem => mesh.lathe(7, &[(0.0, -1.0), (0.95, 0.3), (0.6, 0.8), (0.0, 0.8)]),
            Form::Tower => mesh.lathe(many, &[(0.72, -1.0), (0.62, 0.6), (0.8, 0.75), (0.8, 1.1), (0.0, 1.0)]),
            Form::Serpent => {
                mesh.patch([some, many], |u, v| Vector::around(0.34 * (1.0 - v * v), TAU * u, SERPENT_LENGTH * v))
            }
        }
        mesh
    }

    /// Turns an outline of radii and heights round the y axis, and keeps its corners sharp. Few sides are flat.
    fn lathe(&mut self, sides: u16, outline: &[(f32, f32)]) {
        for (index, pair) in outline.windows(2).enumerate() {
            let (start, share) = (index as f32, 1.0 / (outline.len() - 1) as f32);
            let at = |turn: f32, v: f32| {
                let [low, high] = [pair[0], pair[1]].map(|(radius, y)| Vector::around(radius, TAU * (turn + 0.125), y));
                low + (high - low) * v
            };
            if sides > 7 || outline.len() > 4 {
                self.patch_between([sides, 1], [start * share, share], at);
                continue;
            }
            for side in 0..sides {
                let [left, right] = [side, side + 1].map(|side| f32::from(side) / f32::from(sides));
                self.patch([1, 1], |u, v| at(left, v) + (at(right, v) - at(left, v)) * u);
            }
        }
    }

    /// A tube round a closed path that is never parallel to z.
    fn tube(&mut self, segments: [u16; 2], radius: f32, path: impl Fn(f32) -> Vector) {
        self.patch(segments, |u, v| {
            let along = (path(TAU * u + 0.01) - path(TAU * u - 0.01)).unit();
            let out = along.cross(Vector(0.0, 0.0, 1.0)).unit();
            path(TAU * u) + (out * (TAU * v).cos() + out.cross(along) * (TAU * v).sin()) * radius
        });
    }

    fn patch(&mut self, segments: [u16; 2], at: impl Fn(f32, f32) -> Vector) {
        self.patch_between(segments, [0.0, 1.0], at);
    }

    /// The texture's v starts at `first`, and grows by `span`.
    fn patch_between(&mut self, [across, up]: [u16; 2], [first, span]: [f32; 2], at: impl Fn(f32, f32) -> Vector) {
        const STEP: f32 = 1.0 / 512.0;
        let start = u16::try_from(self.vertices.len() / VERTEX_BYTES).expect("indices have 16 bits");
        for (row, column) in (0..=up).flat_map(|row| (0..=across).map(move |column| (row, column))) {
            let (u, v) = (f32::from(column) / f32::from(across), f32::from(row) / f32::from(up));
            // A pole has no tangent of its own.
            let near = v.clamp(STEP, 1.0 - STEP);
            let tangent = (at(u + STEP, near) - at(u - STEP, near)).unit();
            let normal = tangent.cross(at(u, near + STEP) - at(u, near - STEP)).unit();
            self.vertices.extend(at(u, v).with(0.0)[..3].iter().flat_map(|value| value.to_le_bytes()));
            self.vertices.extend(normal.with(0.0).iter().flat_map(|value| ((value * 32767.0) as i16).to_le_bytes()));
            self.vertices.extend(tangent.with(0.0).map(|value| ((value * 127.0) as i8).cast_unsigned()));
            self.vertices
                .extend([u, first + span * v].iter().flat_map(|value| ((value * 65535.0) as u16).to_le_bytes()));
            if row < up && column < across {
                let (low, high) = (start + row * (across + 1) + column, start + (row + 1) * (across + 1) + column);
                self.indices
                    .extend([low, low + 1, high + 1, low, high + 1, high].iter().flat_map(|it| it.to_le_bytes()));
            }
        }
    }
}
