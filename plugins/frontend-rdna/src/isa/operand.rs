//! Operands: their types as the opcode table gives them, and the numbers that name registers and constants.

/// The hardware's operand numbers. SGPRs count from 0.
pub mod code {
    pub const VCC: u16 = 106;
    pub const TTMP: u16 = 108;
    pub const M0: u16 = 124;
    pub const NULL: u16 = 125;
    pub const EXEC: u16 = 126;
    /// The constant 0; 1 to 64 follow, then -1 to -16.
    pub const ZERO: u16 = 128;
    pub const DPP8: u16 = 233;
    pub const DPP8_FETCH_INACTIVE: u16 = 234;
    pub const SHARED_BASE: u16 = 235;
    pub const SHARED_LIMIT: u16 = 236;
    pub const PRIVATE_BASE: u16 = 237;
    pub const PRIVATE_LIMIT: u16 = 238;
    pub const POPS_WAVE: u16 = 239;
    /// The constant 0.5; the other float constants follow.
    pub const HALF: u16 = 240;
    pub const SDWA: u16 = 249;
    pub const DPP: u16 = 250;
    pub const VCCZ: u16 = 251;
    pub const EXECZ: u16 = 252;
    pub const SCC: u16 = 253;
    pub const LDS_DIRECT: u16 = 254;
    pub const LITERAL: u16 = 255;
    pub const VGPR: u16 = 256;
}

/// What an operand holds, or, for one that has no field of its own, where it comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// An unused position.
    No,
    U16,
    I16,
    F16,
    B32,
    F32,
    B64,
    /// As `B64`, but a literal is sign-extended.
    I64,
    F64,
    B96,
    B128,
    B256,
    B512,
    PkU16,
    PkI16,
    PkF16,
    /// Bytes or nibbles of a dot product.
    Bytes,
    /// An f32, or either f16 half, as the instruction chooses.
    Mix,
    /// One bit for each lane: VCC in the short forms, any SGPRs in the long ones.
    Mask,
    /// A vector instruction's destination that is an SGPR.
    Sgpr,
    /// A source register that is written too.
    Swapped,
    /// The destination's old value.
    Tied,
    Scc,
    Vcc,
    Exec,
    M0,
    /// The literal that always follows the instruction.
    K,
    /// The 16-bit field of SOPK and SOPP, and its meanings.
    Simm,
    Uimm,
    Label,
    HwReg,
    Counters,
    Message,
    /// An interpolated attribute and its channel.
    Attribute,
    /// Which of an attribute's three parameters.
    Parameter,
    /// A memory address, in as many VGPRs as the flags say.
    Address,
    /// A number in the data field of SMEM.
    Probe,
    /// The parts of an image instruction, in address order.
    Offset,
    Bias,
    Compare,
    Gradients,
    Gradients16,
    Coords,
    Lod,
    MinLod,
    Ray,
    Ray64,
    Sampler,
    /// As many registers as the channel mask selects.
    Texel,
}

impl Type {
    /// How many registers an operand of this type covers.
    pub const fn registers(self, wave64: bool) -> u8 {
        match self {
            Type::No => 0,
            Type::B64 | Type::I64 | Type::F64 => 2,
            Type::B96 => 3,
            Type::B128 => 4,
            Type::B256 => 8,
            Type::B512 => 16,
            Type::Mask | Type::Vcc | Type::Exec => 1 + wave64 as u8,
            _ => 1,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::F32 | Type::F64 | Type::PkF16 | Type::Mix)
    }

    pub const fn is_16_bit(self) -> bool {
        matches!(self, Type::U16 | Type::I16 | Type::F16)
    }

    pub const fn is_packed(self) -> bool {
        matches!(self, Type::PkU16 | Type::PkI16 | Type::PkF16)
    }
}

/// A run of registers, or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub code: u16,
    pub ty: Type,
    /// Registers covered; 0 if the operand is absent.
    pub count: u8,
}

pub(super) const FLOAT_CONSTANTS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532];
const HALF_CONSTANTS: [u16; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];

impl Operand {
    pub const NONE: Operand = Operand { code: code::NULL, ty: Type::No, count: 0 };

    pub const fn is_some(self) -> bool {
        self.count != 0
    }

    pub const fn is_vgpr(self) -> bool {
        self.code >= code::VGPR
    }

    /// Whether this is an SGPR, VCC, a trap temporary, M0 or EXEC.
    pub const fn is_sgpr(self) -> bool {
        self.code < code::ZERO && self.code != code::NULL
    }

    /// The bits of a constant operand, at the width of its type.
    pub fn constant(self, literal: u32) -> Option<u64> {
        let wide = self.count == 2;
        let bits = match self.code {
            code::NULL => 0,
            code::ZERO..=192 => u64::from(self.code - code::ZERO),
            193..=208 => (192 - i64::from(self.code)) as u64,
            code::HALF..=248 => {
                let index = usize::from(self.code - code::HALF);
                match self.ty {
                    _ if wide => FLOAT_CONSTANTS[index].to_bits(),
                    Type::F16 | Type::PkF16 => u64::from(HALF_CONSTANTS[index]),
                    _ => u64::from((FLOAT_CONSTANTS[index] as f32).to_bits()),
                }
            }
            code::LITERAL => match self.ty {
                Type::F64 => u64::from(literal) << 32,
                Type::I64 => i64::from(literal as i32) as u64,
                _ => u64::from(literal),
            },
            _ => return None,
        };
        Some(if wide { bits } else { bits & 0xffff_ffff })
    }
}
