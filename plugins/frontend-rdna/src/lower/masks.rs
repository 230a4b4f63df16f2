//! Bitwise scalar instructions, which work on lane masks as often as on numbers.
//!
//! Masks stay masks here, since a backend can map lanes cheaply only while nobody looks at a mask's bits.

use hotshade_plugin_api::ir::{Op, Value};

use super::Lowerer;
use super::lazy::{Formula, Holds, Pair, Slot};
use crate::isa::{Instruction, Operand};

/// How deep undecided bitwise ops may nest before they are taken to be on bits.
const MAX_UNDECIDED: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
    Nand,
    Nor,
    Xnor,
    /// With the first or the second operand inverted.
    AndNot1,
    AndNot2,
    OrNot1,
    OrNot2,
    /// Of the first operand alone.
    Not,
}

impl Lowerer<'_> {
    /// Whether the way that two masks were made shows every lane of `inner` to be in `outer`.
    #[inline]
    pub(super) fn is_within(&self, inner: Value, outer: Value) -> bool {
        inner == outer || self.narrows(inner, outer)
    }

    fn narrows(&self, inner: Value, outer: Value) -> bool {
        if self.known(outer) == Some(1) {
            return true;
        }
        if let Some([seed]) = self.made_by(Op::WHOLE_QUADS, outer)
            && self.is_within(inner, seed)
        {
            return true;
        }
        // Masks that `inner` is within. Their number is bounded, to keep this cheap.
        let (mut wider, mut count, mut next) = ([inner; 12], 1, 0);
        while next < count {
            for operand in self.made_by::<2>(Op::AND, wider[next]).into_iter().flatten() {
                if operand == outer {
                    return true;
                }
                if operand > outer && count < wider.len() && self.function()[operand].op == Op::AND {
                    wider[count] = operand;
                    count += 1;
                }
            }
            next += 1;
        }
        false
    }

    fn with_ops(&mut self, logic: Logic, a: Value, b: Value, op: fn(&mut Self, Op, Value, Value) -> Value) -> Value {
        let (base, inverts) = match logic {
            Logic::And => (Op::AND, [false; 3]),
            Logic::Or => (Op::OR, [false; 3]),
            Logic::Xor => (Op::XOR, [false; 3]),
            Logic::Nand => (Op::AND, [false, false, true]),
            Logic::Nor => (Op::OR, [false, false, true]),
            Logic::Xnor => (Op::XOR, [false, false, true]),
            Logic::AndNot1 => (Op::AND, [true, false, false]),
            Logic::AndNot2 => (Op::AND, [false, true, false]),
            Logic::OrNot1 => (Op::OR, [true, false, false]),
            Logic::OrNot2 => (Op::OR, [false, true, false]),
            Logic::Not => return self.not(a),
        };
        let a = if inverts[0] { self.not(a) } else { a };
        let b = if inverts[1] { self.not(b) } else { b };
        let result = op(self, base, a, b);
        if inverts[2] { self.not(result) } else { result }
    }

    /// Constants are folded, so that a float mode that was read and changed is still known.
    pub(super) fn combine(&mut self, logic: Logic, a: Value, b: Value) -> Value {
        self.with_ops(logic, a, b, |l, op, a, b| match (op, l.known(a).zip(l.known(b))) {
            (Op::AND, Some((a, b))) => l.u32((a & b) as u32),
            (Op::OR, Some((a, b))) => l.u32((a | b) as u32),
            (Op::AND, None) => l.and(a, b),
            (Op::OR, None) => l.or(a, b),
            _ => l.xor(a, b),
        })
    }

    /// Folds what compilers write around an `if`, so that EXEC afterwards is the same value as before.
    pub(super) fn combine_masks(&mut self, logic: Logic, a: Value, b: Value) -> Value {
        self.with_ops(logic, a, b, |l, op, a, b| {
            for (inner, outer) in [(a, b), (b, a)] {
                if l.is_within(inner, outer) {
                    return match op {
                        Op::AND => inner,
                        Op::OR => outer,
                        _ if inner == outer => l.mask(false),
                        _ => ir!(l, (and outer (not inner))),
                    };
                }
                if op == Op::OR
                    && let Some(whole) = l.completed_by(inner, outer)
                {
                    return whole;
                }
            }
            match op {
                Op::AND => l.and(a, b),
                Op::OR => l.or(a, b),
                _ => l.xor(a, b),
            }
        })
    }

    /// The mask that `part` is within, if `rest` is its other lanes.
    fn completed_by(&mut self, part: Value, rest: Value) -> Option<Value> {
        if self.made_by(Op::NOT, rest) == Some([part]) {
            return Some(self.mask(true));
        }
        let [whole, outside] = self.made_by(Op::AND, rest)?;
        (self.made_by(Op::NOT, outside) == Some([part]) && self.is_within(part, whole)).then_some(whole)
    }

    pub(super) fn choose_mask(&mut self, flag: Value, on: Value, off: Value) -> Value {
        match (self.known(on), self.known(off)) {
            (_, Some(0)) => self.and(flag, on),
            (Some(0), _) => ir!(self, (and (not flag) off)),
            _ => self.select(flag, on, off),
        }
    }

    /// The form in which to work on operands of this width.
    pub(super) fn form_of(&self, operands: [Pair; 2], wide: bool) -> Holds {
        let form = operands.as_flattened().iter().fold(Holds::Either, |form, slot| form.max(self.holds(*slot)));
        let too_deep = || operands.as_flattened().iter().any(|slot| self.lazy.depth(*slot) >= MAX_UNDECIDED);
        if wide != self.launch.wave64 || form == Holds::Either && too_deep() { Holds::Bits } else { form }
    }

    pub(super) fn not_zero(&mut self, registers: Pair, wide: bool) -> Value {
        if self.form_of([registers; 2], wide) == Holds::Mask {
            let mask = self.lanes(registers);
            return self.any(mask);
        }
        let [low, high] = if wide { registers.map(|slot| self.bits(slot)) } else { [self.bits(registers[0]); 2] };
        ir!(self, (ine (or low high) 0))
    }

    pub(super) fn set_scc_not_zero(&mut self, registers: Pair, wide: bool) {
        let flag = self.node(Holds::Mask, Formula::NotZero { registers, wide });
        self.set_scc(flag);
    }

    /// Calls `word` for each word of two operands.
    fn each_word(&mut self, [a, b]: [Pair; 2], wide: bool, word: impl Fn(&mut Self, [Slot; 2]) -> Slot) -> Pair {
        let low = word(self, [a[0], b[0]]);
        [low, if wide { word(self, [a[1], b[1]]) } else { low }]
    }

    fn bitwise(&mut self, logic: Logic, operands: [Pair; 2], wide: bool, form: Holds) -> Pair {
        match form {
            Holds::Mask => {
                let [a, b] = operands.map(|operand| self.lanes(operand));
                match logic {
                    Logic::AndNot1 | Logic::OrNot1 | Logic::Not => self.crew.note_test(a),
                    Logic::AndNot2 | Logic::OrNot2 => self.crew.note_test(b),
                    Logic::Xor | Logic::Xnor => [a, b].into_iter().for_each(|mask| self.crew.note_test(mask)),
                    _ => {}
                }
                Slot::of(self.combine_masks(logic, a, b)).halves()
            }
            Holds::Either => {
                self.each_word(operands, wide, |l, operands| l.node(form, Formula::Bitwise { logic, operands }))
            }
            Holds::Bits => self.each_word(operands, wide, |l, operands| {
                let [a, b] = operands.map(|operand| l.bits(operand));
                Slot::of(l.combine(logic, a, b))
            }),
        }
    }

    fn two_pairs(&mut self, inst: &Instruction) -> ([Pair; 2], bool, Holds) {
        let first = self.pair(inst, inst.src[0]);
        let operands = [first, if inst.src[1].is_some() { self.pair(inst, inst.src[1]) } else { first }];
        let wide = inst.dst[0].count == 2;
        (operands, wide, self.form_of(operands, wide))
    }

    pub(super) fn scalar_bitwise(&mut self, inst: &Instruction, logic: Logic) {
        let (operands, wide, form) = self.two_pairs(inst);
        let result = self.bitwise(logic, operands, wide, form);
        self.set_pair(inst.dst[0], result);
        self.set_scc_not_zero(result, wide);
    }

    pub(super) fn change_exec(&mut self, inst: &Instruction, logic: Logic, saves_old: bool) {
        let (destination, wide) = (inst.dst[0], inst.dst[0].count == 2);
        let exec = Operand { count: destination.count, ..inst.dst[1] };
        let operands = [self.pair(inst, inst.src[0]), self.pair(inst, exec)];
        let form = if wide == self.launch.wave64 { Holds::Mask } else { Holds::Bits };
        let result = self.bitwise(logic, operands, wide, form);
        self.set_pair(destination, if saves_old { operands[1] } else { result });
        self.set_pair(exec, result);
        self.set_scc_not_zero(result, wide);
    }

    /// The first source if SCC is set, else the second.
    pub(super) fn scalar_choice(&mut self, inst: &Instruction) {
        let (operands, wide, form) = self.two_pairs(inst);
        let flag = self.scc();
        let result = match form {
            Holds::Mask => {
                let [on, off] = operands.map(|operand| self.lanes(operand));
                Slot::of(self.choose_mask(flag, on, off)).halves()
            }
            Holds::Either => {
                self.each_word(operands, wide, |l, operands| l.node(form, Formula::Choice { flag, operands }))
            }
            Holds::Bits => self.each_word(operands, wide, |l, operands| {
                let [on, off] = operands.map(|operand| l.bits(operand));
                Slot::of(l.select(flag, on, off))
            }),
        };
        self.set_pair(inst.dst[0], result);
    }
}
