//! Which words of a SPIR-V instruction are ids. This is part of the stored format, so it never changes; an opcode that
//! it gets wrong costs bytes and never correctness.

pub(super) const OP_FUNCTION: u16 = 54;
pub(super) const OP_LABEL: u16 = 248;

/// After the type and the result come `ids` ids, then `literals` literals, and then the rest.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub has_type: bool,
    pub has_result: bool,
    ids: u8,
    literals: u8,
    rest_are_ids: bool,
}

impl Shape {
    /// The shape of an instruction of `len` words.
    pub fn of(opcode: u16, len: u16) -> Shape {
        let (has_type, has_result, ids, literals, rest_are_ids) = match opcode {
            // Names, execution modes, decorations, selection merges.
            5 | 6 | 16 | 71 | 72 | 247 => (false, false, 1, 0, false),
            // Entry points, whose name is mostly "main".
            15 => (false, false, 0, 4, true),
            // Source, extensions, lines, memory model, capabilities.
            0 | 2..=4 | 8 | 10 | 14 | 17 => (false, false, 0, 0, false),
            // Strings, imports, scalar types, labels.
            7 | 11 | 19..=22 | 26 | OP_LABEL => (false, true, 0, 0, false),
            // Vector, matrix and image types.
            23..=25 => (false, true, 1, 0, false),
            // Pointer types.
            32 => (false, true, 0, 1, true),
            // Other types.
            27..=30 | 33 => (false, true, 0, 0, true),
            // Constants.
            43 | 50 => (true, true, 0, 0, false),
            // Functions and variables.
            OP_FUNCTION | 59 => (true, true, 0, 1, true),
            // Extended instructions, and subgroup arithmetic.
            12 | 342 | 349..=364 => (true, true, 1, 1, true),
            // Loads, array lengths, extracts.
            61 | 68 | 81 => (true, true, 1, 0, false),
            // Stores, copies, loop merges.
            62 | 63 | 246 => (false, false, 2, 0, false),
            // Shuffles and inserts.
            79 | 82 => (true, true, 2, 0, false),
            // Image operations, whose mask of operands follows two or three ids.
            87 | 88 | 91 | 92 | 95 | 98 => (true, true, 2, 1, true),
            89 | 90 | 93 | 94 | 96 | 97 => (true, true, 3, 1, true),
            99 => (false, false, 3, 1, true),
            // Ends, barriers, atomic stores, branches, returns.
            56 | 218..=221 | 224 | 225 | 228 | 249..=255 => (false, false, 0, 0, true),
            _ => (true, true, 0, 0, true),
        };
        let fits = len > u16::from(has_type) + u16::from(has_result);
        Shape { has_type: has_type && fits, has_result: has_result && fits, ids, literals, rest_are_ids }
    }

    /// How many words precede the operands.
    pub fn head(self) -> usize {
        1 + usize::from(self.has_type) + usize::from(self.has_result)
    }

    #[inline]
    pub fn is_id(self, operand: usize) -> bool {
        operand < self.ids.into() || (self.rest_are_ids && operand >= (self.ids + self.literals).into())
    }
}
