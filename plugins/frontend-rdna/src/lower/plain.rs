//! A short way for the bulk of a shader: vector arithmetic on 32-bit operands, with at most `abs` and `neg`.
//!
//! It gives what `vector` would, in less time.

use hotshade_plugin_api::ir::{FloatMode, Immediate, Type};

use super::{Lowerer, Lowering};
use crate::isa::{self, Form, Instruction, Modifiers};

impl Lowerer<'_> {
    /// Called when the guest's float mode may have changed.
    pub(super) fn note_mode(&mut self) {
        self.plain_mode = self.state.mode.and_then(|mode| {
            let (flush, ieee) = (mode.flushes_inputs(true), mode.ieee());
            (mode.rounding(true) == 0 && flush == mode.flushes_results(true)).then_some(FloatMode { flush, ieee })
        });
    }

    /// Lowers the instruction if it is of this kind.
    #[inline(always)]
    pub(super) fn plain_vector(&mut self, inst: &Instruction) -> bool {
        let (true, Some(mode)) = (inst.row.shape.is_plain_vector, self.plain_mode) else { return false };
        let (op, is_reversed) = match inst.row.lowering {
            Lowering::Plain(op) => (op, false),
            Lowering::Reversed(op) => (op, true),
            _ => return false,
        };
        let modifiers = match inst.form {
            Form::Plain => None,
            Form::Vop3 => match inst.modifiers() {
                modifiers @ Modifiers { scale: 0, clamp: false, .. } => Some(modifiers),
                _ => return false,
            },
            _ => return false,
        };
        let (mut operands, count) = ([self.word(inst, inst.src[0], 0); 3], inst.row.reads.len().min(3));
        if count > 1 {
            operands[1] = self.word(inst, inst.src[1], 0);
        }
        if count > 2 {
            operands[2] = self.word(inst, inst.src[2], 0);
        }
        if let Some(Modifiers { absolute, negate, .. }) = modifiers.filter(|it| it.absolute | it.negate != 0) {
            for at in (0..count).filter(|at| inst.src[*at].ty == isa::Type::F32) {
                operands[at] = self.signed(operands[at], absolute >> at & 1 == 1, negate >> at & 1 == 1);
            }
        }
        if is_reversed {
            operands.swap(0, 1);
        }
        let immediate = if op.info().immediate == Immediate::Float { mode.bits() } else { 0 };
        let result = self.emit_typed(op, Type::B32, &operands[..count], immediate);
        self.written_lanes = self.exec();
        self.set_vgpr(inst.dst[0].code, result);
        true
    }
}
