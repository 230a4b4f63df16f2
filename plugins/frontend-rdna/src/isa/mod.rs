//! The gfx10.1 and gfx10.3 instruction set: the opcode table, the decoder and the printer.

mod decode;
mod fields;
mod operand;
mod print;
mod print_fields;
mod shape;
mod table;

pub use decode::{DecodeError, Form, Instruction, PlainVector, identify, is_short_vector};
pub use fields::{Dpp, Modifiers, Select, Unused, target};
pub use operand::{Operand, Type, code};
pub use table::ROWS;

use crate::lower::Lowering;
use shape::Shape;

/// One opcode: how it is encoded, what it reads and writes, and how it becomes IR.
pub struct Row {
    pub mnemonic: &'static str,
    pub encoding: Encoding,
    pub opcode: u16,
    pub writes: &'static [Type],
    pub reads: &'static [Type],
    pub lowering: Lowering,
    pub shape: Shape,
    /// Whether following the code takes more than its length.
    pub is_notable: bool,
}

/// The encoding in whose opcode space a row lives. VOP1, VOP2 and VOPC rows also have VOP3, SDWA and DPP forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3p,
    Vintrp,
    Ds,
    Flat,
    Scratch,
    Global,
    Mubuf,
    Mtbuf,
    Mimg,
    Exp,
    /// Last, as it alone has more than 256 opcodes.
    Vop3,
}

impl Encoding {
    pub const fn is_memory(self) -> bool {
        use Encoding::*;
        matches!(self, Smem | Ds | Flat | Scratch | Global | Mubuf | Mtbuf | Mimg)
    }
}

const SLOTS: usize = slot(Encoding::Vop3, 1024);

const fn slot(encoding: Encoding, opcode: u32) -> usize {
    encoding as usize * 256 + opcode as usize
}

/// The row of every opcode. Two rows that claim one opcode stop the build.
static INDEX: [Option<&Row>; SLOTS] = {
    let mut index: [Option<&Row>; SLOTS] = [None; SLOTS];
    let mut at = 0;
    while at < ROWS.len() {
        let row = &ROWS[at];
        let own = slot(row.encoding, row.opcode as u32);
        assert!(index[own].is_none(), "two rows share an opcode");
        index[own] = Some(row);
        if let Some(opcode) = row.long_opcode() {
            let long = slot(Encoding::Vop3, opcode);
            assert!(index[long].is_none(), "two rows share a VOP3 opcode");
            index[long] = Some(row);
        }
        at += 1;
    }
    index
};

impl Row {
    #[inline]
    fn find(encoding: Encoding, opcode: u32) -> Option<&'static Row> {
        *INDEX.get(slot(encoding, opcode))?
    }

    /// The opcode of this row's VOP3 form, if it has one beside its short form.
    const fn long_opcode(&self) -> Option<u32> {
        let short_only = self.shape.has_constant || matches!(self.writes, [Type::Sgpr] | [_, Type::Swapped]);
        let packed = matches!(self.reads, [Type::PkF16 | Type::Bytes, ..]);
        let base = match self.encoding {
            _ if short_only || packed => return None,
            Encoding::Vopc => 0,
            Encoding::Vop2 => 0x100,
            Encoding::Vop1 => 0x180,
            Encoding::Vintrp => 0x200,
            _ => return None,
        };
        Some(base + self.opcode as u32)
    }
}
