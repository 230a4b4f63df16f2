//! What is done with each opcode.

use crate::isa::ROWS;
use crate::lower::Lowering;

/// The opcodes whose results the tests check. A test keeps the list true.
const TESTED: &str = include_str!("tested.txt");

/// An opcode that the decoder knows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Opcode {
    /// Its name in LLVM's assembler.
    pub mnemonic: &'static str,
    /// The name of its encoding, such as `VOP2`.
    pub encoding: String,
    /// Why it is not lowered, or `None` if it is.
    pub left_out: Option<&'static str>,
    /// Whether a test runs it and checks the result.
    pub tested: bool,
}

/// Every opcode of gfx10.1 and gfx10.3.
pub fn opcodes() -> impl Iterator<Item = Opcode> {
    let tested: std::collections::HashSet<_> = TESTED.split_whitespace().collect();
    ROWS.iter().map(move |row| Opcode {
        mnemonic: row.mnemonic,
        encoding: format!("{:?}", row.encoding).to_uppercase(),
        left_out: match row.lowering {
            Lowering::Missing(reason) => Some(reason),
            _ => None,
        },
        tested: tested.contains(row.mnemonic),
    })
}
