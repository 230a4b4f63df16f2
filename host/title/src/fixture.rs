//! Reads `fixture.bin`, which `tests/title/generate.py` makes.
//!
//! Numbers are little-endian 32-bit words, and a chunk is its length in bytes and then those bytes. The file holds
//! three chunks of input (texels, words, constants), then each [`Program`] with its fields in their order here.

use std::sync::LazyLock;

/// Compiled code, how to dispatch it, and what it must produce.
#[derive(Debug)]
pub struct Program {
    /// The GLSL file and its configuration, such as `lighting/spots`.
    pub name: &'static str,
    /// The number of guest instructions.
    pub instructions: u32,
    /// Lanes in a wave: 32 or 64.
    pub wave: u32,
    pub(crate) rsrc1: u32,
    pub(crate) rsrc2: u32,
    pub(crate) threads: [u32; 2],
    pub(crate) groups: u32,
    /// The user data registers that hold the descriptor table's address and the tick.
    pub(crate) table_register: u32,
    pub(crate) tick_register: u32,
    /// Where in the code the salt literal lies, in bytes.
    pub(crate) salt_offset: u32,
    /// How far into the texels and words this program's buffers begin, in bytes.
    pub(crate) window: u32,
    pub(crate) code: &'static [u8],
    /// The output buffer after a dispatch whose tick equals its salt.
    pub(crate) expected: &'static [u8],
}

pub(crate) struct Fixture {
    pub inputs: [&'static [u8]; 3],
    pub programs: Vec<Program>,
}

pub(crate) static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let mut reader = Reader(include_bytes!("../fixture.bin"));
    let inputs = std::array::from_fn(|_| reader.chunk());
    let programs = std::iter::from_fn(|| (!reader.0.is_empty()).then(|| reader.program())).collect();
    Fixture { inputs, programs }
});

/// The title's programs, no two of which have the same sequence of instructions.
pub fn programs() -> &'static [Program] {
    &FIXTURE.programs
}

/// The fixture is part of the build, so a malformed one is a bug that any test shows.
pub(crate) struct Reader(pub &'static [u8]);

impl Reader {
    pub fn word(&mut self) -> u32 {
        let (word, rest) = self.0.split_first_chunk().expect("the fixture is whole");
        self.0 = rest;
        u32::from_le_bytes(*word)
    }

    pub fn chunk(&mut self) -> &'static [u8] {
        let length = self.word() as usize;
        self.0.split_off(..length).expect("the fixture is whole")
    }

    pub fn text(&mut self) -> &'static str {
        str::from_utf8(self.chunk()).expect("names are text")
    }

    fn program(&mut self) -> Program {
        Program {
            name: self.text(),
            instructions: self.word(),
            wave: self.word(),
            rsrc1: self.word(),
            rsrc2: self.word(),
            threads: [self.word(), self.word()],
            groups: self.word(),
            table_register: self.word(),
            tick_register: self.word(),
            salt_offset: self.word(),
            window: self.word(),
            code: self.chunk(),
            expected: self.chunk(),
        }
    }
}
