//! The fields of an instruction that are not operands: modifiers, offsets and flags.

use super::decode::bits;
use super::{Encoding, Form, Instruction, Type};

/// What is done to a vector instruction's sources and result. Bit n of a set belongs to source n.
#[derive(Clone, Copy, Default)]
pub struct Modifiers {
    pub negate: u8,
    pub absolute: u8,
    pub sign_extend: u8,
    /// Takes the high half; bit 3 belongs to the destination.
    pub op_sel: u8,
    /// The same, and negation, for the high half of a packed result.
    pub op_sel_high: u8,
    pub negate_high: u8,
    pub clamp: bool,
    /// 1, 2 and 3 multiply the result by 2, 4 and 0.5.
    pub scale: u8,
}

/// The part of a register that SDWA reads or writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Select {
    pub offset: u32,
    pub width: u32,
}

impl Select {
    pub const WHOLE: Select = Select { offset: 0, width: 32 };

    const fn from_field(field: u32) -> Select {
        match field {
            0..=3 => Select { offset: 8 * field, width: 8 },
            4 | 5 => Select { offset: 16 * (field - 4), width: 16 },
            _ => Select::WHOLE,
        }
    }
}

/// What SDWA leaves in the rest of the destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unused {
    Pad,
    SignExtend,
    Preserve,
}

/// How DPP moves the first source between lanes.
#[derive(Clone, Copy)]
pub struct Dpp {
    pub control: u32,
    pub row_mask: u32,
    pub bank_mask: u32,
    /// A lane with no source reads zero, where it would otherwise be left unwritten.
    pub zero_fill: bool,
    pub fetch_inactive: bool,
}

/// The numbers of export targets. Colours count from 0.
pub mod target {
    pub const DEPTH: u32 = 8;
    pub const NULL: u32 = 9;
    /// The first of four.
    pub const POSITION: u32 = 12;
    pub const PRIMITIVE: u32 = 20;
    /// The first of 32.
    pub const PARAMETER: u32 = 32;
}

impl Instruction {
    fn flag(&self, word: usize, bit: u32) -> bool {
        bits(self.words[word], bit, 1) == 1
    }

    #[inline]
    pub fn modifiers(&self) -> Modifiers {
        let [first, second, ..] = self.words;
        let set = |word, low, count| bits(word, low, count) as u8;
        let pair = |low, step| set(second, low, 1) | set(second, low + step, 1) << 1;
        let mut found = Modifiers::default();
        match self.form {
            Form::Plain if self.row.encoding == Encoding::Vop3p => {
                found.negate = set(second, 29, 3);
                found.negate_high = set(first, 8, 3);
                found.op_sel = set(first, 11, 3);
                found.op_sel_high = set(second, 27, 2) | set(first, 14, 1) << 2;
                found.clamp = self.flag(0, 15);
            }
            Form::Vop3 => {
                found.negate = set(second, 29, 3);
                found.scale = set(second, 27, 2);
                found.clamp = self.flag(0, 15);
                if self.dst[1].ty != Type::Mask {
                    found.absolute = set(first, 8, 3);
                    found.op_sel = set(first, 11, 4);
                }
            }
            Form::Sdwa => {
                (found.sign_extend, found.negate, found.absolute) = (pair(19, 8), pair(20, 8), pair(21, 8));
                if self.row.encoding != Encoding::Vopc {
                    (found.clamp, found.scale) = (self.flag(1, 13), set(second, 14, 2));
                }
            }
            Form::Dpp => (found.negate, found.absolute, found.op_sel_high) = (pair(20, 2), pair(21, 2), 7),
            Form::Plain | Form::Dpp8 => found.op_sel_high = 7,
        }
        found
    }

    pub fn sdwa_source(&self, index: usize) -> Select {
        Select::from_field(bits(self.words[1], 16 + 8 * index as u32, 3))
    }

    pub fn sdwa_destination(&self) -> (Select, Unused) {
        let unused = [Unused::Pad, Unused::SignExtend, Unused::Preserve, Unused::Pad];
        (Select::from_field(bits(self.words[1], 8, 3)), unused[bits(self.words[1], 11, 2) as usize])
    }

    pub fn dpp(&self) -> Dpp {
        let word = self.words[1];
        Dpp {
            control: bits(word, 8, 9),
            fetch_inactive: self.flag(1, 18),
            zero_fill: self.flag(1, 19),
            bank_mask: bits(word, 24, 4),
            row_mask: bits(word, 28, 4),
        }
    }

    /// DPP8's eight source lanes of three bits each, and whether it fetches from inactive lanes.
    pub fn dpp8(&self) -> (u32, bool) {
        (self.words[1] >> 8, bits(self.words[0], 0, 9) == u32::from(super::code::DPP8_FETCH_INACTIVE))
    }

    /// The lane that `v_readlane` or `v_writelane` names, if it is a constant.
    pub fn constant_lane(&self, wave64: bool) -> Option<u8> {
        self.src[1].constant(self.literal).map(|lane| lane as u8 & if wave64 { 63 } else { 31 })
    }

    /// The 16-bit field of SOPK and SOPP.
    pub fn immediate(&self) -> u32 {
        self.words[0] & 0xffff
    }

    /// The register number, first bit and width that `s_getreg` and `s_setreg` name.
    pub fn hardware_register(&self) -> (u32, u32, u32) {
        (bits(self.words[0], 0, 6), bits(self.words[0], 6, 5), bits(self.words[0], 11, 5) + 1)
    }

    /// A memory instruction's constant byte offset.
    pub fn offset(&self) -> i32 {
        let [first, second, ..] = self.words;
        match self.row.encoding {
            Encoding::Smem => (second << 11) as i32 >> 11,
            Encoding::Ds => bits(first, 0, 16) as i32,
            Encoding::Global | Encoding::Scratch => (first << 20) as i32 >> 20,
            _ => bits(first, 0, 12) as i32,
        }
    }

    /// For an atomic, whether it returns the old value; for a load or store, whether it is coherent.
    pub fn glc(&self) -> bool {
        match self.row.encoding {
            Encoding::Mubuf | Encoding::Mtbuf => self.flag(0, 14),
            Encoding::Mimg => self.flag(0, 13),
            Encoding::Ds => false,
            _ => self.flag(0, 16),
        }
    }

    pub fn slc(&self) -> bool {
        match self.row.encoding {
            Encoding::Mubuf | Encoding::Mtbuf => self.flag(1, 22),
            Encoding::Mimg => self.flag(0, 25),
            Encoding::Smem | Encoding::Ds => false,
            _ => self.flag(0, 17),
        }
    }

    pub fn dlc(&self) -> bool {
        match self.row.encoding {
            Encoding::Mubuf | Encoding::Mtbuf => self.flag(0, 15),
            Encoding::Mimg => self.flag(0, 7),
            Encoding::Smem => self.flag(0, 14),
            Encoding::Ds => false,
            _ => self.flag(0, 12),
        }
    }

    /// Whether a load also returns a status word.
    pub fn tfe(&self) -> bool {
        match self.row.encoding {
            Encoding::Mubuf | Encoding::Mtbuf => self.flag(1, 23),
            Encoding::Mimg => self.flag(0, 16),
            _ => false,
        }
    }

    /// Whether a load writes LDS in place of registers.
    pub fn loads_to_lds(&self) -> bool {
        match self.row.encoding {
            Encoding::Mubuf => self.flag(0, 16),
            Encoding::Flat | Encoding::Global | Encoding::Scratch => self.flag(0, 13),
            _ => false,
        }
    }

    /// Whether a data share instruction addresses the global one.
    pub fn gds(&self) -> bool {
        self.flag(0, 17)
    }

    /// Whether a buffer instruction's address holds an index, and whether it holds an offset.
    pub fn buffer_addressing(&self) -> (bool, bool) {
        (self.flag(0, 13), self.flag(0, 12))
    }

    /// The format that a typed buffer instruction names.
    pub fn buffer_format(&self) -> u32 {
        bits(self.words[0], 19, 7)
    }

    /// 1D, 2D, 3D, cube, 1D array, 2D array, 2D multisampled, 2D multisampled array.
    pub fn dimension(&self) -> u32 {
        bits(self.words[0], 3, 3)
    }

    pub fn channel_mask(&self) -> u32 {
        bits(self.words[0], 8, 4)
    }

    /// Whether a sample's coordinates count texels.
    pub fn unnormalized(&self) -> bool {
        self.flag(0, 12)
    }

    /// Whether an image's descriptor has only four words.
    pub fn r128(&self) -> bool {
        self.flag(0, 15)
    }

    /// Whether a sample's status word warns of a level that is not resident.
    pub fn lwe(&self) -> bool {
        self.flag(0, 17)
    }

    pub fn export_target(&self) -> u32 {
        bits(self.words[0], 4, 6)
    }

    /// Whether an export's four components come in two registers.
    pub fn is_compressed(&self) -> bool {
        self.flag(0, 10)
    }

    /// Whether an export's EXEC says which pixels live.
    pub fn has_valid_mask(&self) -> bool {
        self.flag(0, 12)
    }

    /// Whether an image's coordinates are 16 bits wide.
    pub fn a16(&self) -> bool {
        self.flag(1, 30)
    }

    /// Whether an image's data is 16 bits wide.
    pub fn d16(&self) -> bool {
        self.flag(1, 31)
    }
}
