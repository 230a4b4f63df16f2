//! What an emulator would see of the title: shaders at addresses, register values, and guest memory.

use serde_json::{Map, Value, json};

use crate::fixture::{FIXTURE, Program, programs};
use crate::scramble;

const CODE_ADDRESS: u64 = 0x1_0000_0000;
/// The code completes its 32-bit table pointer with this address's high word.
const TABLES_ADDRESS: u64 = 0x2_0000_0000;
const TABLE_SIZE: u32 = 64;
const INPUT_ADDRESSES: [u64; 3] = [0x3_0000_0000, 0x3_0100_0000, 0x3_0200_0000];
const INPUT_SIZES: [u32; 3] = [8192, 2048, 2048];
/// Where every dispatch writes. The buffer must hold zeros before each.
pub const OUTPUT_ADDRESS: u64 = 0x4_0000_0000;
/// The bytes that a dispatch writes.
pub const OUTPUT_SIZE: usize = 2816;

/// One of a program's variants, which differ in a literal as a game's do in a material's constant.
#[derive(Clone, Copy, Debug)]
pub struct Shader {
    program: u32,
    variant: u32,
}

/// Every shader of the title. Each program has its first variant before any has a second.
pub fn shaders() -> Vec<Shader> {
    // As in a game, short programs have many variants and long ones few.
    let variants = |(program, about): (u32, &Program)| {
        (0..(2000 / about.instructions).clamp(2, 26)).map(move |variant| Shader { program, variant })
    };
    let mut shaders: Vec<_> = (0..).zip(programs()).flat_map(variants).collect();
    shaders.sort_by_key(|shader| (shader.variant, scramble(shader.program)));
    shaders
}

/// Guest memory apart from code, as addresses and contents: descriptor tables, inputs and a cleared output buffer.
pub fn memory() -> Vec<(u64, Vec<u8>)> {
    let tables = programs().iter().flat_map(|program| {
        let offsets = [program.window, program.window, 0];
        let input = |at: usize| descriptor(INPUT_ADDRESSES[at] + u64::from(offsets[at]), INPUT_SIZES[at]);
        [input(0), input(1), input(2), descriptor(OUTPUT_ADDRESS, OUTPUT_SIZE as u32)]
    });
    let mut regions = vec![(TABLES_ADDRESS, tables.flatten().flat_map(u32::to_le_bytes).collect())];
    regions.extend(INPUT_ADDRESSES.into_iter().zip(FIXTURE.inputs.map(<[u8]>::to_vec)));
    regions.push((OUTPUT_ADDRESS, vec![0; OUTPUT_SIZE]));
    regions
}

/// The same, with the code of `shaders`.
pub fn memory_with_code(shaders: &[Shader]) -> Vec<(u64, Vec<u8>)> {
    memory().into_iter().chain(shaders.iter().map(|shader| (shader.address(), shader.code()))).collect()
}

/// A raw buffer's descriptor, as RADV writes it: `xyzw`, `32_FLOAT`, and bounds checked in bytes.
fn descriptor(address: u64, size: u32) -> [u32; 4] {
    [address as u32, (address >> 32) as u32, size, 0xfac | 22 << 12 | 1 << 24 | 3 << 28]
}

impl Shader {
    /// The program that this is a variant of.
    pub fn program(self) -> &'static Program {
        &programs()[self.program as usize]
    }

    /// The program's name and the variant's number, such as `lighting/spots#2`.
    pub fn name(self) -> String {
        format!("{}#{}", self.program().name, self.variant)
    }

    /// Where the title keeps the code.
    pub fn address(self) -> u64 {
        CODE_ADDRESS + (u64::from(self.number()) << 16)
    }

    /// The machine code.
    pub fn code(self) -> Vec<u8> {
        let mut code = self.program().code.to_vec();
        code[self.program().salt_offset as usize..][..4].copy_from_slice(&self.salt().to_le_bytes());
        code
    }

    /// The registers that are known when the shader is created, by their AMD names.
    pub fn registers(self) -> [(&'static str, u32); 6] {
        let program = self.program();
        [
            ("COMPUTE_PGM_RSRC1", program.rsrc1),
            ("COMPUTE_PGM_RSRC2", program.rsrc2),
            ("COMPUTE_NUM_THREAD_X", program.threads[0]),
            ("COMPUTE_NUM_THREAD_Y", program.threads[1]),
            ("COMPUTE_NUM_THREAD_Z", 1),
            ("COMPUTE_DISPATCH_INITIATOR", 1 | u32::from(program.wave == 32) << 15),
        ]
    }

    /// The `COMPUTE_USER_DATA` registers of a dispatch. The tick shows in its results, so stale ones are caught.
    pub fn user_data(self, tick: u32) -> [u32; 16] {
        let mut registers = [0; 16];
        registers[self.program().table_register as usize] = self.program * TABLE_SIZE;
        registers[self.program().tick_register as usize] = tick;
        registers
    }

    /// The workgroups of a dispatch.
    pub fn groups(self) -> [u32; 3] {
        [self.program().groups, 1, 1]
    }

    /// One dispatch as a job file, which reads the output buffer back.
    pub fn job(self, tick: u32) -> Value {
        let hex = |address: u64| format!("{address:#x}");
        let region = |(address, bytes)| json!({"address": hex(address), "hex": hex::encode(bytes)});
        let regions: Vec<_> = std::iter::once((self.address(), self.code())).chain(memory()).map(region).collect();
        let user_data = self.user_data(tick).into_iter().enumerate();
        let registers: Map<_, _> = (self.registers().into_iter().map(|(name, value)| (name.to_owned(), value)))
            .chain(user_data.map(|(index, value)| (format!("COMPUTE_USER_DATA_{index}"), value)))
            .map(|(name, value)| (name, hex(value.into()).into()))
            .collect();
        json!({
            "format": "hotshade-job/1",
            "name": self.name(),
            "memory": regions,
            "registers": registers,
            "shaders": [{"stage": "compute", "address": hex(self.address()), "size": self.program().code.len()}],
            "dispatch": self.groups(),
            "read": [{"address": hex(OUTPUT_ADDRESS), "size": OUTPUT_SIZE}],
        })
    }

    /// The top bit keeps a salt from ever equalling a frame's tick.
    pub(crate) fn salt(self) -> u32 {
        self.number() | 1 << 31
    }

    fn number(self) -> u32 {
        self.program << 8 | self.variant
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_title_has_the_size_and_variety_of_a_small_game() {
        let distinct: HashSet<_> = shaders().into_iter().map(Shader::code).collect();
        assert_eq!(distinct.len(), shaders().len());
        assert!(distinct.len() >= 2000 && programs().len() >= 100, "{} shaders", distinct.len());
        let count = |test: fn(&Program) -> bool| programs().iter().filter(|program| test(program)).count();
        assert!(count(|program| program.instructions < 50) >= 5 && count(|program| program.instructions > 2000) >= 2);
        assert!(count(|program| program.wave == 32) >= 40 && count(|program| program.wave == 64) >= 40);
    }
}
