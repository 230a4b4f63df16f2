//! A lossless transform that makes SPIR-V compress well. It knows the shape of common instructions and nothing of
//! their meaning, so a wrong guess costs bytes and never correctness.
//!
//! As words, equal instructions differ, because each names new ids. So a result becomes its distance from the one
//! before, an operand its distance back from the current result, and like fields go into streams of their own.

use crate::varint::{put, take};

const MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();
const HEADER_WORDS: usize = 5;
const OP_FUNCTION: u32 = 54;

/// The streams, in stored order.
#[derive(Clone, Copy)]
enum Stream {
    /// Lengths, headers, and the bytes around modules.
    Outside,
    /// Opcodes, lengths, types and results.
    Shape,
    /// Operands that name ids.
    Ids,
    /// All other operands.
    Literals,
}

const STREAMS: usize = 4;

/// What an instruction's words are. After type and result come `ids` ids, then `literals` literals, and then the rest.
#[derive(Clone, Copy)]
struct Shape {
    has_type: bool,
    has_result: bool,
    ids: u8,
    literals: u8,
    rest_are_ids: bool,
}

fn shape(opcode: u32) -> Shape {
    let of =
        |has_type, has_result, ids, literals, rest_are_ids| Shape { has_type, has_result, ids, literals, rest_are_ids };
    match opcode {
        // Names, execution modes, decorations, selection merges, switches.
        5 | 6 | 16 | 71 | 72 | 247 => of(false, false, 1, 0, false),
        // Entry point.
        15 => of(false, false, 0, 4, true),
        // Source, extensions, lines, memory model, capabilities.
        0 | 2..=4 | 8 | 10 | 14 | 17 => of(false, false, 0, 0, false),
        // Strings, imports, scalar types, labels.
        7 | 11 | 19..=22 | 26 | 248 => of(false, true, 0, 0, false),
        // Vector, matrix and image types.
        23..=25 => of(false, true, 1, 0, false),
        // Pointer types.
        32 => of(false, true, 0, 1, true),
        27..=30 | 33 => of(false, true, 0, 0, true),
        // Constants.
        43 | 50 => of(true, true, 0, 0, false),
        // Functions and variables.
        54 | 59 => of(true, true, 0, 1, true),
        // Extended instructions, and subgroup arithmetic.
        12 | 342 | 349..=364 => of(true, true, 1, 1, true),
        // Loads, array lengths, extracts.
        61 | 68 | 81 => of(true, true, 1, 0, false),
        // Stores, copies, loop merges.
        62 | 63 | 246 => of(false, false, 2, 0, false),
        // Shuffles and inserts.
        79 | 82 => of(true, true, 2, 0, false),
        // Image operations, whose mask of operands follows two or three ids.
        87 | 88 | 91 | 92 | 95 | 98 => of(true, true, 2, 1, true),
        89 | 90 | 93 | 94 | 96 | 97 => of(true, true, 3, 1, true),
        99 => of(false, false, 3, 1, true),
        // Ends, barriers, atomic stores, branches, returns.
        56 | 218..=221 | 224 | 225 | 228 | 249..=255 => of(false, false, 0, 0, true),
        _ => of(true, true, 0, 0, true),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Type,
    Result,
    Id,
    Literal,
}

impl Shape {
    /// The role of each word after the opcode.
    fn role(self, mut position: usize) -> Role {
        let runs = [(self.has_type.into(), Role::Type), (self.has_result.into(), Role::Result)];
        for (count, role) in runs.into_iter().chain([(self.ids, Role::Id), (self.literals, Role::Literal)]) {
            match position.checked_sub(count.into()) {
                Some(later) => position = later,
                None => return role,
            }
        }
        if self.rest_are_ids { Role::Id } else { Role::Literal }
    }
}

fn zigzag(difference: u32) -> u32 {
    (difference << 1) ^ ((difference as i32 >> 31) as u32)
}

fn unzigzag(code: u32) -> u32 {
    (code >> 1) ^ (code & 1).wrapping_neg()
}

/// Splits an entry into streams, the first of which gives their lengths. `None` if it holds no module.
pub(super) fn split(mut bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut streams: [Vec<u8>; STREAMS] = Default::default();
    let mut found = false;
    while !bytes.is_empty() {
        let start = bytes.windows(4).position(|window| window == MAGIC);
        let plain = start.map_or(bytes.len(), |start| (start + 4 * HEADER_WORDS).min(bytes.len()));
        put(&mut streams[Stream::Outside as usize], plain as u64);
        streams[Stream::Outside as usize].extend(bytes.split_off(..plain)?);
        let words = split_instructions(bytes.as_chunks().0, &mut streams);
        put(&mut streams[Stream::Outside as usize], words as u64);
        bytes = &bytes[4 * words..];
        found |= words > 0;
    }
    let mut lengths = Vec::new();
    streams.iter().for_each(|stream| put(&mut lengths, stream.len() as u64));
    streams[0].splice(..0, lengths);
    found.then(|| streams.into())
}

/// Takes instructions for as long as the words look like some, and returns how many words that was.
fn split_instructions(words: &[[u8; 4]], streams: &mut [Vec<u8>; STREAMS]) -> usize {
    let (mut at, mut result, mut in_code) = (0, 0u32, false);
    let mut global = std::collections::HashSet::new();
    while let Some(first) = words.get(at).filter(|&&word| word != MAGIC).map(|&word| u32::from_le_bytes(word)) {
        let (opcode, len) = (first & 0xffff, (first >> 16) as usize);
        let Some(operands) = words.get(at + 1..at + len) else { break };
        put(&mut streams[Stream::Shape as usize], opcode.into());
        put(&mut streams[Stream::Shape as usize], len as u64);
        in_code |= opcode == OP_FUNCTION;
        let shape = shape(opcode);
        for (position, word) in operands.iter().map(|&word| u32::from_le_bytes(word)).enumerate() {
            let (stream, value) = match shape.role(position) {
                Role::Type => (Stream::Shape, word.into()),
                Role::Result => {
                    if !in_code {
                        global.insert(word);
                    }
                    (Stream::Shape, zigzag(word.wrapping_sub(std::mem::replace(&mut result, word))).into())
                }
                Role::Id if global.contains(&word) => (Stream::Ids, u64::from(word) << 1 | 1),
                Role::Id => (Stream::Ids, u64::from(zigzag(result.wrapping_sub(word))) << 1),
                Role::Literal => (Stream::Literals, word.into()),
            };
            put(&mut streams[stream as usize], value);
        }
        at += len;
    }
    at
}

/// Undoes [`split`], giving up past `limit` bytes.
pub(super) fn join(mut bytes: &[u8], limit: usize) -> Option<Vec<u8>> {
    let mut lengths = [0; STREAMS];
    for length in &mut lengths {
        *length = usize::try_from(take(&mut bytes)?).ok()?;
    }
    let mut streams = [&[][..]; STREAMS];
    for (stream, length) in streams.iter_mut().zip(lengths) {
        *stream = bytes.split_off(..length)?;
    }
    let [mut outside, mut shapes, mut ids, mut literals] = streams;
    let mut out = Vec::new();
    out.try_reserve_exact(limit).ok()?;
    while !outside.is_empty() {
        let plain = usize::try_from(take(&mut outside)?).ok()?;
        out.extend(outside.split_off(..plain)?);
        let words = usize::try_from(take(&mut outside)?).ok()?;
        let end = out.len().checked_add(words.checked_mul(4)?).filter(|&end| end <= limit)?;
        let mut result = 0u32;
        while out.len() < end {
            let (opcode, len) = (u16::try_from(take(&mut shapes)?).ok()?, u16::try_from(take(&mut shapes)?).ok()?);
            out.extend((u32::from(len) << 16 | u32::from(opcode)).to_le_bytes());
            let shape = shape(opcode.into());
            for position in 0..usize::from(len).checked_sub(1)? {
                let word = match shape.role(position) {
                    Role::Type => take(&mut shapes)? as u32,
                    Role::Result => {
                        result = result.wrapping_add(unzigzag(take(&mut shapes)? as u32));
                        result
                    }
                    Role::Id => match take(&mut ids)? {
                        code if code & 1 == 1 => (code >> 1) as u32,
                        code => result.wrapping_sub(unzigzag((code >> 1) as u32)),
                    },
                    Role::Literal => take(&mut literals)? as u32,
                };
                out.extend(word.to_le_bytes());
            }
        }
    }
    Some(out)
}
