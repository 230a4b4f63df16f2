//! The ops that are one SPIR-V instruction on 32-bit values. They are most of any shader.

use hotshade_plugin_api::ir::{Function, Op, Predicate, Slot, Type, Value};
use rspirv::spirv::{GlslStd450Op as Glsl, Op as Spv};

use super::float;
use crate::spirv::{Expr, Opcode, Ty};
use crate::traits::is_float;

#[derive(Clone, Copy)]
pub(crate) struct Single {
    pub(crate) opcode: Opcode,
    /// The type of every operand.
    pub(crate) operands: Ty,
    pub(crate) result: Ty,
}

impl Single {
    pub(crate) fn of(op: Op) -> Option<Self> {
        let ty = |slot| match slot {
            Slot::Mask => Ty::Bool,
            _ if is_float(slot) => Ty::F32,
            _ => Ty::U32,
        };
        Some(Self { opcode: opcode(op)?, operands: ty(*op.info().operands.first()?), result: ty(op.info().result) })
    }

    /// For the ops that are one instruction only with the right constants or predicate.
    #[inline]
    pub(crate) fn of_inst(function: &Function, value: Value) -> Option<Self> {
        let inst = &function[value];
        let small = |operand: Value| function.as_constant(operand).filter(|number| *number < 32);
        let shift = |op, count| small(count).filter(|_| inst.ty == Type::B32).map(|_| op);
        let field = |op, offset, count| (small(offset)? + small(count)? <= 32).then_some(op);
        let op = match (inst.op, function.operands(value)) {
            (Op::SHL, &[_, count]) => shift(Spv::ShiftLeftLogical, count)?,
            (Op::LSHR, &[_, count]) => shift(Spv::ShiftRightLogical, count)?,
            (Op::ASHR, &[_, count]) => shift(Spv::ShiftRightArithmetic, count)?,
            (Op::UBFE, &[_, offset, count]) => field(Spv::BitFieldUExtract, offset, count)?,
            (Op::SBFE, &[_, offset, count]) => field(Spv::BitFieldSExtract, offset, count)?,
            (Op::FCMP, &[first, _]) if function[first].ty == Type::B32 => {
                let opcode = Opcode::Core(float::comparison(Predicate::from_bits(inst.immediate))?);
                return Some(Self { opcode, operands: Ty::F32, result: Ty::Bool });
            }
            _ => return None,
        };
        Some(Self { opcode: Opcode::Core(op), operands: Ty::U32, result: Ty::U32 })
    }

    /// Whether `exact` floats need more than this instruction.
    #[inline]
    pub(crate) fn touches_floats(self) -> bool {
        self.operands == Ty::F32 || self.result == Ty::F32
    }

    /// Writes it on operands of either width.
    pub(super) fn write<'w>(self, operands: &[Expr<'w>]) -> Option<Expr<'w>> {
        let first = operands.first()?;
        let result = if self.result == self.operands { first.ty } else { self.result };
        Some(match self.opcode {
            Opcode::Core(op) => first.w.op(op, result, operands),
            Opcode::Glsl(op) => first.w.glsl(op, result, operands),
        })
    }
}

fn opcode(op: Op) -> Option<Opcode> {
    use Opcode::{Core, Glsl as Extended};
    Some(match op {
        Op::AND => Core(Spv::BitwiseAnd),
        Op::OR => Core(Spv::BitwiseOr),
        Op::XOR => Core(Spv::BitwiseXor),
        Op::NOT => Core(Spv::Not),
        Op::POPCOUNT => Core(Spv::BitCount),
        Op::BIT_REVERSE => Core(Spv::BitReverse),
        Op::FIND_LSB => Extended(Glsl::FindILsb),
        Op::FIND_MSB => Extended(Glsl::FindUMsb),
        Op::IADD => Core(Spv::IAdd),
        Op::ISUB => Core(Spv::ISub),
        Op::IMUL => Core(Spv::IMul),
        Op::UMIN => Extended(Glsl::UMin),
        Op::UMAX => Extended(Glsl::UMax),
        Op::SMIN => Extended(Glsl::SMin),
        Op::SMAX => Extended(Glsl::SMax),
        Op::IEQ => Core(Spv::IEqual),
        Op::INE => Core(Spv::INotEqual),
        Op::ULT => Core(Spv::ULessThan),
        Op::ULE => Core(Spv::ULessThanEqual),
        Op::SLT => Core(Spv::SLessThan),
        Op::SLE => Core(Spv::SLessThanEqual),
        Op::FNEG => Core(Spv::FNegate),
        Op::FABS => Extended(Glsl::FAbs),
        Op::FADD => Core(Spv::FAdd),
        Op::FSUB => Core(Spv::FSub),
        Op::FMUL => Core(Spv::FMul),
        Op::FMA | Op::FMAD => Extended(Glsl::Fma),
        Op::FMIN => Extended(Glsl::NMin),
        Op::FMAX => Extended(Glsl::NMax),
        Op::FLOOR => Extended(Glsl::Floor),
        Op::CEIL => Extended(Glsl::Ceil),
        Op::TRUNC => Extended(Glsl::Trunc),
        Op::ROUND_EVEN => Extended(Glsl::RoundEven),
        Op::RSQ => Extended(Glsl::InverseSqrt),
        Op::SQRT => Extended(Glsl::Sqrt),
        Op::EXP2 => Extended(Glsl::Exp2),
        Op::LOG2 => Extended(Glsl::Log2),
        Op::U32_TO_F32 => Core(Spv::ConvertUToF),
        Op::I32_TO_F32 => Core(Spv::ConvertSToF),
        _ => return None,
    })
}
