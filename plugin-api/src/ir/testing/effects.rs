//! Runs two functions on the same seeded inputs, and compares what they leave in memory.

use std::collections::BTreeMap;

use crate::ir::Function;
use crate::ir::interpreter::{Dispatch, Interpreter, Memory};

/// Checks that two functions write the same bytes, and gives the number of words that the first one changed.
///
/// Both run two workgroups in the interpreter. All user data and every guest address hold words that follow from
/// the seed, with many edge cases of integers and floats among them. A count of zero means that the run showed nothing.
///
/// # Errors
/// A function fails the verifier or runs for over two million steps, or the two differ.
pub fn same_effects(before: &Function, after: &Function, seed: u64) -> Result<usize, String> {
    let user_data: Vec<_> = (0..32).map(|index| seeded_word(!seed, index)).collect();
    let dispatch = Dispatch {
        groups: [2, 1, 1],
        user_data: &user_data,
        program_addresses: &[0x1_0000_0000],
        draw_words: &user_data,
        max_steps: 2_000_000,
        ..Dispatch::default()
    };
    let run = |function: &Function, which| {
        let mut memory = SeededMemory { seed, written: BTreeMap::new() };
        let interpreter = Interpreter::new(function.clone()).map_err(|error| format!("{which}: {error}"))?;
        interpreter.run(&dispatch, &mut memory).map_err(|error| format!("{which}, with seed {seed}: {error}"))?;
        memory.written.retain(|index, word| *word != seeded_word(seed, *index));
        Ok::<_, String>(memory)
    };
    let (before, after) = (run(before, "before")?, run(after, "after")?);
    match before.written.keys().chain(after.written.keys()).find(|index| before.word(**index) != after.word(**index)) {
        None => Ok(before.written.len()),
        Some(&index) => Err(format!(
            "with seed {seed}, the word at {:#x} ends as {:#010x} before and as {:#010x} after",
            4 * index,
            before.word(index),
            after.word(index)
        )),
    }
}

/// Memory in which every address exists.
struct SeededMemory {
    seed: u64,
    /// By address in words.
    written: BTreeMap<u64, u32>,
}

impl SeededMemory {
    fn word(&self, index: u64) -> u32 {
        self.written.get(&index).copied().unwrap_or_else(|| seeded_word(self.seed, index))
    }
}

impl Memory for SeededMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        for (position, byte) in bytes.iter_mut().enumerate() {
            let address = address.wrapping_add(position as u64);
            *byte = self.word(address / 4).to_le_bytes()[address as usize % 4];
        }
        true
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> bool {
        for (position, byte) in bytes.iter().enumerate() {
            let address = address.wrapping_add(position as u64);
            let mut word = self.word(address / 4).to_le_bytes();
            word[address as usize % 4] = *byte;
            self.written.insert(address / 4, u32::from_le_bytes(word));
        }
        true
    }
}

fn seeded_word(seed: u64, index: u64) -> u32 {
    const EDGES: [u32; 8] = [0, 1, u32::MAX, 0x8000_0000, 0x7FFF_FFFF, 0x7F80_0000, 0x3F80_0000, 0x007F_FFFF];
    let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let bits = mix(mix(mix(seed) ^ index).wrapping_add(1));
    let word = (bits >> 24) as u32;
    match bits >> 62 {
        0 => EDGES[word as usize % EDGES.len()],
        1 => word % 70,
        2 => ((word % 4096) as f32 / 64.0 - 32.0).to_bits(),
        _ => word,
    }
}
