//! Checks one instruction against its row of the op table.

use super::Walk;
use crate::ir::{Access, Atomic, Formatted, Immediate, Inst, Op, Property, Scope, Slot, Type, Value};

/// A stage has at most this many user data registers.
const USER_DATA_REGISTERS: u64 = 32;
/// A request has at most this many programs.
const PROGRAMS: u64 = 1 << 16;

/// A set of types, a bit each, with [`GENERIC`] for a slot that shares its type with the others of its kind.
type Types = u32;
const GENERIC: Types = 1 << 31;
const INTEGERS: Types = only(Type::B32) | only(Type::B64);
const SCALARS: Types = INTEGERS | only(Type::MASK);

#[inline]
const fn only(ty: Type) -> Types {
    if ty.0 < 31 { 1 << ty.0 } else { 0 }
}

#[inline]
fn types_for(slot: Slot) -> Types {
    match slot {
        Slot::Any | Slot::Bits => GENERIC | SCALARS,
        Slot::Int | Slot::Float => GENERIC | INTEGERS,
        Slot::Data => only(Type::B32) | only(Type::WORDS2) | only(Type::WORDS3) | only(Type::WORDS4),
        Slot::Mask => only(Type::MASK),
        Slot::I32 | Slot::F32 => only(Type::B32),
        Slot::I64 | Slot::F64 => only(Type::B64),
        Slot::Buffer => only(Type::BUFFER),
        Slot::Place => only(Type::PLACE),
        Slot::Void => only(Type::VOID),
    }
}

/// Whether a slot takes a type. The first generic slot narrows `generic` to its own type.
#[inline]
fn fits(slot: Slot, ty: Type, generic: &mut Types) -> bool {
    let types = types_for(slot);
    if types & GENERIC == 0 {
        return types & only(ty) != 0;
    }
    let narrowed = *generic & types & only(ty);
    *generic = if narrowed == 0 { *generic } else { narrowed };
    narrowed != 0
}

#[cold]
fn misfit(what: &str, ty: Type, slot: Slot, generic: Types) -> String {
    let types = types_for(slot);
    let types = if types & GENERIC == 0 { types } else { types & generic };
    let names: Vec<_> = (0..31).map(Type).filter(|ty| types & only(*ty) != 0).filter_map(Type::name).collect();
    format!("{what} is of type {ty}, and must be {}", names.join(" or "))
}

pub(super) fn is_scalar(ty: Type) -> bool {
    SCALARS & only(ty) != 0
}

pub(super) fn is_constant(inst: &Inst) -> bool {
    is_scalar(inst.ty) && inst.operand_count == 0 && inst.immediate <= inst.ty.all_ones()
}

impl Walk<'_> {
    /// Checks any instruction in a block but a phi.
    #[inline]
    pub(super) fn check_row(&mut self, value: Value, inst: &Inst, operands: &[Value]) -> Result<(), String> {
        let info = inst.op.info();
        let slots = match inst.op {
            Op::WORDS => &[Slot::I32; 4][..inst.ty.words() as usize],
            _ => info.operands,
        };
        if operands.len() != slots.len() && inst.op.is_known() {
            return Err(format!("it has {} operands, and must have {}", operands.len(), slots.len()));
        }
        let mut generic = SCALARS;
        for (operand, slot) in operands.iter().zip(slots) {
            let ty = self.type_in(*operand, inst.block)?;
            if !fits(*slot, ty, &mut generic) {
                return Err(misfit(&format!("its operand {operand}"), ty, *slot, generic));
            }
        }
        if info.immediate == Immediate::Bits {
            return Err(if inst.op == Op::CONST { "a constant lies in no block" } else { "its op is unknown" }.into());
        } else if !fits(info.result, inst.ty, &mut generic) {
            return Err(misfit("its result", inst.ty, info.result, generic));
        } else if !self.immediate_is_valid(inst, info.immediate, operands) {
            return Err(format!("its immediate {:#x} is not one that the op takes", inst.immediate));
        }

        let uniform = match inst.op {
            Op::BRANCH | Op::DESCRIPTOR => operands,
            Op::READ_LANE | Op::WRITE_LANE => &operands[1..],
            Op::WORDS | Op::EXTRACT | Op::LOAD | Op::STORE | Op::LOAD_FORMATTED | Op::STORE_FORMATTED => {
                return self.check_data(inst, operands);
            }
            _ => return Ok(()),
        };
        self.must_be_uniform.extend(uniform.iter().map(|operand| (*operand, value)));
        Ok(())
    }

    #[inline]
    fn immediate_is_valid(&self, inst: &Inst, kind: Immediate, operands: &[Value]) -> bool {
        let bits = inst.immediate;
        match kind {
            Immediate::None | Immediate::Bits => bits == 0,
            Immediate::Float => bits <= 3,
            Immediate::Compare => bits & !0xF03 == 0,
            Immediate::Index => bits < self.index_limit(inst.op, operands),
            Immediate::Offset => bits <= u32::MAX.into(),
            Immediate::Blocks => inst.op == Op::BRANCH || bits <= u32::MAX.into(),
            Immediate::Access => {
                let access = Access::from_bits(bits);
                access.bits() == bits && matches!(access.bytes, 1 | 2 | 4 | 8 | 12 | 16)
            }
            Immediate::Formatted => {
                let how = Formatted::from_bits(bits);
                how.bits() == bits && (1..=4).contains(&how.components) && how.format < 128
            }
            Immediate::Atomic if inst.op == Op::REDUCE => bits < 256 && Atomic(bits as u8).reduction().is_some(),
            Immediate::Atomic => u8::try_from(bits).is_ok_and(|kind| Atomic(kind).name().is_some()),
            Immediate::Scope => u8::try_from(bits).is_ok_and(|scope| Scope(scope).name().is_some()),
        }
    }

    fn index_limit(&self, op: Op, operands: &[Value]) -> u64 {
        match op {
            Op::EXTRACT => self.function[operands[0]].ty.words().into(),
            Op::MASK_BITS => (self.function.wave_size() / 32).into(),
            Op::GROUP_ID | Op::LOCAL_ID => 3,
            Op::USER_DATA => USER_DATA_REGISTERS,
            Op::CODE_ADDRESS => PROGRAMS,
            Op::DRAW_WORD => self.function.properties.get(Property::DRAW_WORDS),
            Op::BINDING => self.function.properties.get(Property::BUFFERS),
            _ => 0,
        }
    }

    /// Checks how many words an instruction moves.
    fn check_data(&self, inst: &Inst, operands: &[Value]) -> Result<(), String> {
        let data = match inst.op {
            Op::EXTRACT => self.function[operands[0]].ty,
            Op::STORE | Op::STORE_FORMATTED => self.function[operands[1]].ty,
            _ => inst.ty,
        };
        let words = match inst.op.info().immediate {
            Immediate::Access => Access::from_bits(inst.immediate).words(),
            Immediate::Formatted if self.function[operands[0]].op != Op::ELEMENT => {
                return Err("a formatted access needs an `element`".into());
            }
            Immediate::Formatted => Formatted::from_bits(inst.immediate).components.into(),
            _ if data == Type::B32 => return Err("a single word stands for itself".into()),
            _ => return Ok(()),
        };
        match Type::of_words(words) {
            wanted if wanted == data => Ok(()),
            wanted => Err(format!("its data is of type {data}, and must be {wanted}")),
        }
    }
}
