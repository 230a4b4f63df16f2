//! Inputs that favour edge cases, and floats of all three sizes as `f64`.

use fastrand::Rng;

/// What registers hold at the start, and how results are compared.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Data {
    Integer,
    Half,
    Single,
    Double,
}

pub fn integer(random: &mut Rng) -> u32 {
    let edges = [0, 0, 1, 31, 32, 63, 64, 0xff, 0x7fff, 0x8000, 0xffff, 0x80_0000, 0x7fff_ffff, 1 << 31, !1, !0, !0];
    match random.u32(..8) {
        0..3 => edges[random.usize(..edges.len())],
        3 => random.u32(..) & 0x0f0f_0f0f,
        4 => random.u32(..) & 0x003f_003f,
        _ => random.u32(..),
    }
}

pub fn signed(bits: u64, size: u32) -> i64 {
    (bits << (64 - size)) as i64 >> (64 - size)
}

pub fn truncated(bits: u64, size: u32) -> u64 {
    bits << (64 - size) >> (64 - size)
}

/// The magnitude of a half float's bits. That of infinity is the next in line, 65,536.
fn half_magnitude(bits: u64) -> f64 {
    let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 0x3ff) as f64);
    if exponent == 0 { fraction * 2f64.powi(-24) } else { (1024.0 + fraction) * 2f64.powi(exponent - 25) }
}

/// The two half floats around a number, the one towards zero first. They are equal if it is one.
pub fn halves_around(number: f64) -> [u64; 2] {
    if !number.is_finite() {
        return [if number.is_nan() { 0x7e00 } else { 0x7c00 } | u64::from(number < 0.0) << 15; 2];
    }
    let fits = |bits| bits < 0x7c00 && half_magnitude(bits) <= number.abs();
    let below = (0..15).rev().fold(0, |bits, at| if fits(bits | 1 << at) { bits | 1 << at } else { bits });
    [below, below + u64::from(half_magnitude(below) < number.abs())].map(|bits| bits | number.to_bits() >> 63 << 15)
}

impl Data {
    pub fn named(suffix: &str) -> Data {
        match suffix {
            "f16" => Data::Half,
            "f32" => Data::Single,
            "f64" => Data::Double,
            _ => Data::Integer,
        }
    }

    pub fn size(self) -> u32 {
        match self {
            Data::Half => 16,
            Data::Double => 64,
            _ => 32,
        }
    }

    pub fn value(self, bits: u64) -> f64 {
        match self {
            Data::Half => match bits & 0x7fff {
                0x7c01.. => f64::NAN,
                0x7c00 => f64::INFINITY,
                _ => half_magnitude(bits),
            }
            .copysign(if bits & 0x8000 == 0 { 1.0 } else { -1.0 }),
            Data::Double => f64::from_bits(bits),
            _ => f32::from_bits(bits as u32).into(),
        }
    }

    /// Rounded to nearest, ties to even.
    pub fn bits(self, number: f64) -> u64 {
        match self {
            Data::Half => {
                let [below, above] = halves_around(number);
                let middle = (half_magnitude(below) + half_magnitude(above)) / 2.0;
                if number.abs() < middle || number.abs() == middle && below % 2 == 0 { below } else { above }
            }
            Data::Double => number.to_bits(),
            _ => (number as f32).to_bits().into(),
        }
    }

    fn float(self, random: &mut Rng) -> u64 {
        let edges = [0.0, 0.5, 1.0, 1.5, 2.5, 255.5, 65504.0, 3e9, 1e30, f64::INFINITY, f64::NAN];
        let magnitude = match random.u32(..10) {
            0..3 => self.bits(edges[random.usize(..edges.len())]),
            3 => random.u64(1..1000),
            4 | 5 => self.bits(random.f64()),
            _ => self.bits((random.f64() + 1.0) * 2f64.powi(random.i32(-12..12))),
        };
        magnitude | u64::from(random.bool()) << (self.size() - 1)
    }

    /// Two registers' worth.
    pub fn pair(self, random: &mut Rng) -> u64 {
        let mut next = || if self == Data::Integer { integer(random).into() } else { self.float(random) };
        (0..64 / self.size()).fold(0, |pair, at| pair | next() << (at * self.size()))
    }

    /// Whether floats differ by at most so many units in the last place. All NaNs are alike.
    pub fn is_close(self, ours: u64, theirs: u64, ulps: u64) -> bool {
        (0..64 / self.size()).all(|at| {
            let [a, b] = [ours, theirs].map(|pair| truncated(pair >> (at * self.size()), self.size()));
            a.abs_diff(b) <= ulps || self != Data::Integer && self.value(a).is_nan() && self.value(b).is_nan()
        })
    }
}
