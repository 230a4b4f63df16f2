//! A listing of machine code, for people.

use crate::isa::Instruction;

/// One line of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Bytes from the start of the code.
    pub offset: usize,
    /// How many words the line covers.
    pub words: usize,
    /// The instruction in the syntax of LLVM's assembler, or `.long` and a word that is no instruction.
    pub text: String,
}

/// Lists `code` from its first word to its last, for waves of 64 lanes or of 32.
pub fn disassemble(code: &[u32], wave64: bool) -> impl Iterator<Item = Line> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let first = code.get(at)?;
        let (words, text) = match Instruction::decode(&code[at..], wave64) {
            Ok(instruction) => (usize::from(instruction.len), instruction.to_string()),
            Err(_) => (1, format!(".long {first:#010x}")),
        };
        let line = Line { offset: 4 * at, words, text };
        at += words;
        Some(line)
    })
}
