//! What the decoder needs of a row, worked out from its operand types when the crate is built.

use super::{Encoding, Operand, Type, code};

/// The fields of an ALU instruction, as positions in the array that the decoder fills.
const DESTINATION: u8 = 0;
const MASK: u8 = 1;
const FIRST_SOURCE: u8 = 2;
/// Always zero, for an operand whose number is fixed.
const NO_FIELD: u8 = 7;

/// How SOPK and SOPP turn their 16-bit field into a literal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Immediate {
    None,
    Signed,
    Unsigned,
}

/// Where a plain vector instruction's third source is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Third {
    /// In its own field, if there is one.
    Field,
    Destination,
    Literal,
    /// In the second's field, as the second is the literal.
    AfterLiteral,
}

pub struct Shape {
    /// Destinations and sources, for waves of 32 and of 64. Each operand's field is added to its number.
    pub operands: [([Operand; 3], [Operand; 4]); 2],
    /// A third destination and a fourth source are always fixed.
    pub fields: ([u8; 3], [u8; 4]),
    pub immediate: Immediate,
    /// Whether a literal follows the instruction whatever its source fields say.
    pub has_constant: bool,
    /// A bit for each source field that can ask for a literal.
    pub literal_fields: u8,
    /// Set if it writes one VGPR from 32-bit operands, as most vector instructions do.
    pub plain_vector: Option<Third>,
    /// A bit for each source that is an f32.
    pub floats: u8,
}

impl Shape {
    pub const fn new(encoding: Encoding, writes: &[Type], reads: &[Type]) -> Shape {
        let is_vector = matches!(encoding, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vop3);
        let mut shape = Shape {
            operands: [([Operand::NONE; 3], [Operand::NONE; 4]); 2],
            fields: ([NO_FIELD; 3], [NO_FIELD; 4]),
            immediate: Immediate::None,
            has_constant: false,
            literal_fields: 0,
            plain_vector: match (writes, reads) {
                _ if !is_vector || reads.is_empty() => None,
                ([Type::B32 | Type::F32], [_, _, Type::Tied]) => Some(Third::Destination),
                ([Type::B32 | Type::F32], [_, _, Type::K]) => Some(Third::Literal),
                ([Type::B32 | Type::F32], [_, Type::K, _]) => Some(Third::AfterLiteral),
                (_, [Type::Tied, ..] | [_, Type::Tied, ..]) => None,
                ([Type::B32 | Type::F32], _) => Some(Third::Field),
                _ => None,
            },
            floats: 0,
        };
        let mut at = 0;
        while at < writes.len() {
            let (field, code) = match writes[at] {
                Type::Scc => (NO_FIELD, code::SCC),
                Type::Exec => (NO_FIELD, code::EXEC),
                Type::Mask => (MASK, 0),
                Type::Sgpr => (DESTINATION, code::VGPR.wrapping_neg()),
                Type::Swapped => (FIRST_SOURCE, 0),
                _ => (DESTINATION, 0),
            };
            shape.fields.0[at] = field;
            [shape.operands[0].0[at], shape.operands[1].0[at]] = in_both_waves(code, writes[at]);
            at += 1;
        }
        let (mut at, mut sources) = (0, 0);
        while at < reads.len() && at < 4 {
            let (field, code, ty) = match (reads[at], writes) {
                (Type::Scc, _) => (NO_FIELD, code::SCC, Type::Scc),
                (Type::Exec, _) => (NO_FIELD, code::EXEC, Type::Exec),
                (Type::Vcc, _) => (NO_FIELD, code::VCC, Type::Vcc),
                (Type::M0, _) => (NO_FIELD, code::M0, Type::M0),
                (Type::Tied, &[ty, ..]) => (DESTINATION, 0, ty),
                (Type::K, &[ty, ..]) => (NO_FIELD, code::LITERAL, ty),
                (Type::K, []) => (NO_FIELD, code::LITERAL, Type::B32),
                (ty @ (Type::HwReg | Type::Attribute | Type::Parameter), _) => (NO_FIELD, code::NULL, ty),
                (ty @ (Type::Simm | Type::Label | Type::Uimm | Type::Counters | Type::Message), _) => {
                    let is_signed = matches!(ty, Type::Simm | Type::Label);
                    shape.immediate = if is_signed { Immediate::Signed } else { Immediate::Unsigned };
                    (NO_FIELD, code::LITERAL, ty)
                }
                (ty, _) => (FIRST_SOURCE + sources, 0, ty),
            };
            if field == FIRST_SOURCE + sources {
                shape.literal_fields |= 1 << sources;
            }
            sources += (field == FIRST_SOURCE + sources || matches!(ty, Type::Attribute)) as u8;
            shape.has_constant |= matches!(reads[at], Type::K);
            if !matches!(ty, Type::B32 | Type::F32) {
                shape.plain_vector = None;
            }
            shape.floats |= (matches!(ty, Type::F32) as u8) << at;
            shape.fields.1[at] = field;
            [shape.operands[0].1[at], shape.operands[1].1[at]] = in_both_waves(code, ty);
            at += 1;
        }
        shape
    }
}

const fn in_both_waves(code: u16, ty: Type) -> [Operand; 2] {
    [Operand { code, ty, count: ty.registers(false) }, Operand { code, ty, count: ty.registers(true) }]
}
