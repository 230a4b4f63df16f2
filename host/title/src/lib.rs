//! The title that `hotshade demo` plays: the guest's side alone, with no tie to the recompiler or the cache.
//!
//! A [`Program`] is RDNA code that Mesa's ACO compiled from our GLSL, with the results that the GLSL gave on lavapipe.
//! A [`Shader`] is a program with one literal patched, and the [`Script`] says which of them each frame dispatches.
//! The [`picture`] is what each frame draws.

mod check;
mod fixture;
mod guest;
pub mod picture;
mod script;

pub use check::Mismatch;
pub use fixture::{Program, programs};
pub use guest::{OUTPUT_ADDRESS, OUTPUT_SIZE, Shader, memory, memory_with_code, shaders};
pub use script::Script;

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))
}

/// A fixed scramble, for choices that should look random and be the same everywhere.
fn scramble(value: u32) -> u32 {
    let value = (value ^ value >> 16).wrapping_add(1).wrapping_mul(0x9e37_79b1);
    (value ^ value >> 15).wrapping_mul(0x85eb_ca77)
}
