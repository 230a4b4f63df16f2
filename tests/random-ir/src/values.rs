//! Statements that compute. They take their ops from the op table, so a new op is tested as soon as it has a row.
//!
//! They go round the builder's folding, to leave the passes something to do.

use hotshade_plugin_api::ir::{Atomic, FloatMode, Immediate, Op, Predicate, Slot, Type, Value, evaluate};

use crate::Writer;

/// A word that is often an edge case, as an integer or as a float.
pub fn interesting(random: &mut fastrand::Rng) -> u32 {
    const EDGES: [u32; 10] = [0, 0, 1, 32, u32::MAX, u32::MAX, 0x8000_0000, 0x7F80_0000, 0x3F80_0000, 0x007F_FFFF];
    match random.u32(..4) {
        0 => EDGES[random.usize(..EDGES.len())],
        1 => random.u32(..70),
        2 => (random.f32() * 64.0 - 32.0).to_bits(),
        _ => random.u32(..),
    }
}

fn is_float(slot: &Slot) -> bool {
    matches!(slot, Slot::Float | Slot::F32 | Slot::F64)
}

impl Writer<'_> {
    pub(crate) fn word(&mut self, uniform: bool) -> Value {
        match self.random.u32(..if uniform { 3 } else { 8 }) {
            0 => self.ir.u32(interesting(&mut self.random)),
            1 => self.pick(&self.registers.scalar.clone()),
            _ if uniform => self.pick(&self.registers.scalar.clone()),
            _ => self.pick(&self.registers.vector.clone()),
        }
    }

    pub(crate) fn condition(&mut self, uniform: bool) -> Value {
        if !uniform && self.random.u32(..3) == 0 {
            return self.pick(&self.registers.masks.clone());
        }
        let (op, operands) =
            (self.pick(&[Op::ULT, Op::SLT, Op::SLE, Op::INE]), [self.word(uniform), self.word(uniform)]);
        self.ir.emit(op, &operands, 0)
    }

    pub(crate) fn operand(&mut self, ty: Type, uniform: bool) -> Value {
        match ty {
            Type::B32 => self.word(uniform),
            _ if self.random.u32(..8) == 0 => self.ir.constant(ty, self.random.i64(-1..2).cast_unsigned()),
            Type::MASK => self.condition(uniform),
            _ => {
                let halves = [self.word(uniform), self.word(uniform)];
                self.ir.emit(Op::PACK, &halves, 0)
            }
        }
    }

    /// Puts a value into registers: scalar ones if it is uniform, and else vector ones, in the lanes of EXEC.
    pub(crate) fn assign(&mut self, value: Value, uniform: bool) {
        let (ty, registers) = (self.ir.function()[value].ty, &mut self.registers);
        let register = match ty {
            Type::B64 => {
                for half in [Op::LOW, Op::HIGH] {
                    let half = self.ir.emit(half, &[value], 0);
                    self.assign(half, uniform);
                }
                return;
            }
            Type::MASK if uniform || self.random.bool() => {
                let operands = [value, self.ir.u32(self.random.u32(..2)), self.word(uniform)];
                let word = self.ir.emit(Op::SELECT, &operands, 0);
                return self.assign(word, uniform);
            }
            Type::MASK => self.random.choice(&mut registers.masks),
            _ if uniform => self.random.choice(&mut registers.scalar),
            _ => self.random.choice(&mut registers.vector),
        };
        let register = register.expect("each bank has registers");
        *register = if uniform { value } else { self.ir.emit(Op::SELECT, &[registers.exec, value, *register], 0) };
    }

    /// One op that the evaluator covers, perhaps on the result of another.
    pub(crate) fn compute(&mut self, uniform: bool) {
        let first = self.any_op(uniform, None);
        let result = if self.random.bool() { first } else { self.any_op(uniform, Some(first)) };
        self.assign(result, uniform);
    }

    fn any_op(&mut self, uniform: bool, earlier: Option<Value>) -> Value {
        let (op, info) = loop {
            let op = self.pick(Op::ALL);
            let info = op.info();
            let floats = is_float(&info.result) || info.operands.iter().any(is_float);
            if evaluate(op, Type::B32, 0, &vec![0; info.operands.len()]).is_some()
                && (self.options.floats || !floats)
                && (self.options.host_specific || !(Op::RCP..=Op::COS).contains(&op))
            {
                break (op, info);
            }
        };
        let takes_masks = matches!(info.result, Slot::Any | Slot::Bits);
        let generic = self.pick(&[Type::B32, Type::B32, Type::B64, Type::MASK][..3 + usize::from(takes_masks)]);
        let mut operands = Vec::new();
        for ty in info.operands.iter().map(|slot| slot.fixed_type().unwrap_or(generic)) {
            let earlier = earlier.filter(|earlier| self.ir.function()[*earlier].ty == ty && self.random.u32(..3) != 0);
            operands.push(earlier.unwrap_or_else(|| self.operand(ty, uniform)));
        }
        let mode = FloatMode { flush: self.random.bool(), ieee: self.random.bool() }.bits();
        let immediate = match info.immediate {
            Immediate::Float => mode,
            Immediate::Compare => mode | self.random.u64(..16) << 8,
            _ => 0,
        };
        let result = self.ir.emit(op, &operands, immediate);
        if self.options.host_specific {
            return result;
        }
        let float = match op {
            Op::F32_TO_F16 | Op::F32_TO_F16_TRUNC => operands[0],
            _ if is_float(&info.result) => result,
            _ => return result,
        };
        let (is_nan, one) =
            (self.ir.fcmp(Predicate::UNORDERED, float, float), self.ir.constant(self.ir.function()[result].ty, 1));
        self.ir.select(is_nan, one, result)
    }

    pub(crate) fn cross_lane(&mut self) {
        let (word, lane, mask) = (self.word(false), self.word(true), self.condition(false));
        let (other, scalar, half) =
            (self.word(false), self.word(true), self.random.u32(..self.ir.function().wave_size() / 32));
        let (op, operands, immediate, uniform): (_, &[_], _, _) = match self.random.u32(..13) {
            0 => (Op::ANY, &[mask], 0, true),
            1 => (Op::MASK_BITS, &[mask], half, true),
            2 => (Op::READ_LANE, &[word, lane], 0, true),
            3 => (Op::READ_FIRST, &[word, self.pick(&[mask, self.registers.exec])], 0, true),
            4 => (Op::WAVE_ID, &[], 0, true),
            5 => (Op::TO_MASK, &[scalar, lane], 0, false),
            6 => (Op::WRITE_LANE, &[word, scalar, lane], 0, false),
            7 => (Op::LANE_ID, &[], 0, false),
            8 => (Op::REDUCE, &[word], self.pick(Atomic::REDUCTIONS).0.0.into(), true),
            9 | 10 => (Op::QUAD_SHUFFLE, &[word], self.random.u32(..256), false),
            11 => (Op::WHOLE_QUADS, &[mask], 0, false),
            _ => (Op::SHUFFLE, &[word, other], 0, false),
        };
        let result = self.ir.emit(op, operands, immediate.into());
        self.assign(result, uniform);
    }
}
