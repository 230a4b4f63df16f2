//! What each kernel reads, and how its results are compared.

use fastrand::Rng;

use crate::Result;
use crate::kernel::INVOCATIONS;

/// How far a float may be off, as a share of its size or of 1.
const TOLERANCE: f32 = 1e-3;

/// What an output holds.
#[derive(Clone, Copy)]
enum Contents {
    /// This many floats, and then words that must be equal.
    Floats(usize),
    /// The guest rounds these towards zero.
    Halves,
    /// Floats, and in every eighth word a mask. Rounding may send a few points to a neighbouring texel or branch.
    Surface,
}

pub struct Inputs {
    /// By the source's binding.
    pub buffers: Vec<Vec<u32>>,
    /// The one that the source takes as a uniform buffer.
    pub constants: usize,
    pub output: usize,
    contents: Contents,
}

fn floats<const N: usize>(values: [f32; N]) -> [u32; N] {
    values.map(f32::to_bits)
}

fn random_floats(dice: &mut Rng, count: u32) -> Vec<u32> {
    (0..count).map(|_| dice.f32().to_bits()).collect()
}

impl Inputs {
    pub fn of(kernel: &str, invocations: u32) -> Result<Self> {
        let dice = &mut Rng::with_seed(1);
        Ok(match kernel.split('_').next() {
            Some("particles") => {
                let buffers = vec![random_floats(dice, 8 * invocations), random_floats(dice, 8)];
                Self { buffers, constants: 1, output: 0, contents: Contents::Floats(usize::MAX) }
            }
            Some("lighting") => Self::lighting(dice, invocations),
            Some("decals") => Self::decals(dice, invocations),
            _ => Self::of_title(kernel).ok_or("the title has no such program")?,
        })
    }

    /// A G-buffer of 256 pixels a row, and lights that reach most of it.
    fn lighting(dice: &mut Rng, invocations: u32) -> Self {
        let texel = |_| [dice.u32(..), dice.u32(..), (1.0 + dice.f32()).to_bits(), dice.u32(0x3400..0x3C00)];
        let texels = (0..invocations).flat_map(texel).collect();
        let mut frame = floats([0.0, 0.0, -1.0, 1.0, 1.0 / 256.0, 256.0 / invocations as f32, -0.5, -0.5]).to_vec();
        for _ in 0..64 {
            let [x, y, z, red, green, blue] = [(); 6].map(|()| dice.f32());
            frame.extend(floats([x - 0.5, y - 0.5, z - 1.0, 0.05, red, green, blue, 0.3, 0.0, 0.0, -1.0, 2.0]));
        }
        let buffers = vec![texels, vec![0; 2 * invocations as usize], frame];
        Self { buffers, constants: 2, output: 1, contents: Contents::Halves }
    }

    /// A square surface of 256 points a row, with decals that each cover about a third of it.
    fn decals(dice: &mut Rng, invocations: u32) -> Self {
        let point = |id: u32| {
            let [x, y, z] = floats([(id % 256) as f32 / 256.0, id as f32 / invocations as f32, dice.f32() / 8.0]);
            let [red, green, blue] = floats([(); 3].map(|()| dice.f32()));
            [x, y, z, dice.u32(..), red, green, blue, 0]
        };
        let surface = (0..invocations).flat_map(point).collect();
        let atlas = (0..64 * 256).map(|_| dice.u32(..)).collect();
        let mut frame = floats([0.7, 0.4, 180.0, 0.0]).to_vec();
        for decal in 0..64 {
            frame.extend(floats([dice.f32(), dice.f32(), 0.0, 2.5]));
            frame.extend(random_floats(dice, 4));
            frame.extend([decal % 3, dice.u32(..) & dice.u32(..), dice.u32(2..10), 256 * decal]);
        }
        Self { buffers: vec![surface, atlas, frame], constants: 2, output: 0, contents: Contents::Surface }
    }

    /// The buffers that the title gives this program, for which its results are stable.
    fn of_title(name: &str) -> Option<Self> {
        const TABLE_BYTES: usize = 64;
        let (number, memory) =
            (hotshade_title::programs().iter().position(|it| it.name == name)?, hotshade_title::memory());
        let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect::<Vec<_>>();
        let table = words(&memory[0].1[number * TABLE_BYTES..][..TABLE_BYTES]);
        let input = |(descriptor, (base, bytes)): (&[u32], &(u64, Vec<u8>))| {
            words(&bytes[(descriptor[0] - *base as u32) as usize..][..descriptor[2] as usize])
        };
        let mut buffers: Vec<_> = table.chunks(4).zip(&memory[1..4]).map(input).collect();
        // Colours, tags and counters.
        buffers.push(vec![0; 5 * INVOCATIONS as usize + 64]);
        Some(Self { buffers, constants: 2, output: 3, contents: Contents::Floats(4 * INVOCATIONS as usize) })
    }

    /// Compares our output with the source's.
    pub fn check(&self, expected: &[u32], found: &[u32]) -> Result {
        if expected == self.buffers[self.output] {
            return Err("the source wrote nothing".into());
        }
        let is_close = |a: u32, b: u32| {
            let (a, b) = (f32::from_bits(a), f32::from_bits(b));
            (a - b).abs() <= TOLERANCE * a.abs().max(1.0)
        };
        let agrees = |index: usize, a: u32, b: u32| match self.contents {
            _ if a == b => true,
            Contents::Floats(count) => index < count && is_close(a, b),
            Contents::Surface => index % 8 != 7 && is_close(a, b),
            Contents::Halves => [0, 16].iter().all(|shift| {
                let [a, b] = [a, b].map(|word| half_as_float(word >> shift));
                (a - b).abs() <= 3.0 * TOLERANCE * a.abs().max(1.0)
            }),
        };
        let mut wrong = expected.iter().zip(found).enumerate().filter(|(index, (a, b))| !agrees(*index, **a, **b));
        let allowed = if matches!(self.contents, Contents::Surface) { expected.len() / 10_000 } else { 0 };
        match wrong.nth(allowed) {
            Some((index, (a, b))) => Err(format!("word {index} is {b:#x}, where the source gave {a:#x}").into()),
            None => Ok(()),
        }
    }
}

/// A finite half float in the low 16 bits.
fn half_as_float(bits: u32) -> f32 {
    f32::from_bits((bits & 0x8000) << 16 | (bits & 0x7FFF) << 13) * 2f32.powi(112)
}
