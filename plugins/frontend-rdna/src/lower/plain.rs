//! A short way for the bulk of a shader: vector arithmetic on 32-bit operands, with at most `abs`, `neg` and `clamp`.
//!
//! It gives what `vector` would, in less time.

use hotshade_plugin_api::ir::{FloatMode, Immediate, Op, Type};

use super::{Lowerer, Lowering};
use crate::isa::{self, Modifiers, PlainVector, Row};

impl Lowerer<'_> {
    /// Called when the guest's float mode may have changed.
    pub(super) fn note_mode(&mut self) {
        self.plain_mode = self.state.mode.and_then(|mode| {
            let (flush, ieee) = (mode.flushes_inputs(true), mode.ieee());
            (mode.rounding(true) == 0 && flush == mode.flushes_results(true)).then_some(FloatMode { flush, ieee })
        });
    }

    /// Lowers the instruction, unless its row or the float mode asks for more.
    #[inline(always)]
    pub(super) fn plain_vector(&mut self, row: &Row, inst: PlainVector, literal: u32) -> bool {
        use Lowering::*;
        let (Plain(_) | Reversed(_) | Chain(..) | Compute(_), Some(mode)) = (&row.lowering, self.plain_mode) else {
            return false;
        };
        let (count, [a, b, c]) = (row.reads.len(), inst.sources);
        let a = self.numbered(a, literal);
        let b = if count > 1 { self.numbered(b, literal) } else { a };
        let c = if count > 2 { self.numbered(c, literal) } else { a };
        let mut sources = [a, b, c];
        if inst.absolute | inst.negate != 0 {
            for (at, source) in sources.iter_mut().enumerate() {
                *source = self.signed(*source, inst.absolute >> at & 1 == 1, inst.negate >> at & 1 == 1);
            }
        }
        let ([a, b, c], immediate) =
            (sources, |op: Op| if op.info().immediate == Immediate::Float { mode.bits() } else { 0 });
        let mut result = match (row.lowering, count) {
            (Plain(op), 1) => self.emit_typed(op, Type::B32, &[a], immediate(op)),
            (Plain(op), 2) => self.emit_typed(op, Type::B32, &[a, b], immediate(op)),
            (Plain(op), _) => self.emit_typed(op, Type::B32, &[a, b, c], immediate(op)),
            (Reversed(op), _) => self.emit_typed(op, Type::B32, &[b, a], immediate(op)),
            _ => {
                self.set_float_mode(mode);
                self.modifiers = Modifiers { clamp: inst.clamp, ..Modifiers::default() };
                self.compute(&row.lowering, sources)
            }
        };
        if inst.clamp && row.writes == [isa::Type::F32] {
            self.set_float_mode(mode);
            result = self.clamped(result);
        }
        self.written_lanes = self.exec();
        self.set_vgpr(inst.destination, result);
        true
    }
}
