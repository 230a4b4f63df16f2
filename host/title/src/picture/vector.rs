//! The little geometry that the scenes need. Y points up.

use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vector(pub f32, pub f32, pub f32);

impl Vector {
    pub const UP: Self = Self(0.0, 1.0, 0.0);

    /// A point on a circle round the y axis. An angle of 0 lies along z, and a quarter turn along x.
    pub fn around(radius: f32, angle: f32, height: f32) -> Self {
        Self(radius * angle.sin(), height, radius * angle.cos())
    }

    pub fn dot(self, other: Self) -> f32 {
        self.0 * other.0 + self.1 * other.1 + self.2 * other.2
    }

    pub fn cross(self, other: Self) -> Self {
        let (Self(a, b, c), Self(x, y, z)) = (self, other);
        Self(b * z - c * y, c * x - a * z, a * y - b * x)
    }

    pub fn unit(self) -> Self {
        self * self.dot(self).sqrt().recip()
    }

    pub fn with(self, last: f32) -> [f32; 4] {
        [self.0, self.1, self.2, last]
    }

    /// Right, down and ahead, for an eye that looks this way.
    pub fn axes(self) -> [Self; 3] {
        let (ahead, right) = (self.unit(), self.cross(Self::UP).unit());
        [right, ahead.cross(right), ahead]
    }
}

impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

impl Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul<f32> for Vector {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self(self.0 * factor, self.1 * factor, self.2 * factor)
    }
}

/// The columns of the matrix whose row n gives `axis · (point - origin) + offset`.
pub fn projection(origin: Vector, rows: [(Vector, f32); 4]) -> [[f32; 4]; 4] {
    let rows = rows.map(|(axis, offset)| axis.with(offset - axis.dot(origin)));
    std::array::from_fn(|column| rows.map(|row| row[column]))
}

pub fn bytes(vectors: &[[f32; 4]]) -> Vec<u8> {
    vectors.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect()
}
