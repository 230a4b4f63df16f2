//! Signed integer types. Arithmetic never needs them, but Vulkan wants them where a shader meets a signed format.

use hotshade_plugin_api::compile::NumberKind;
use rspirv::spirv::Op as Spv;

use crate::spirv::{Expr, Id, Ty, Writer};

/// Floats, unsigned or signed integers of 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Numbers<'w> {
    pub(super) w: &'w Writer,
    pub(super) kind: NumberKind,
}

impl<'w> Numbers<'w> {
    /// The type that holds this many of them in an expression.
    pub(super) fn ty(self, count: u32) -> Ty {
        if self.kind.is_integer() { Ty::U32 } else { Ty::F32 }.times(count)
    }

    /// The type that Vulkan wants for this many of them.
    pub(super) fn type_id(self, count: u32) -> Id {
        match count {
            _ if self.kind != NumberKind::Sint => self.w.type_id(self.ty(count)),
            1 => self.w.shared_type(Spv::TypeInt, &[32, 1]),
            _ => self.w.shared_type(Spv::TypeVector, &[self.type_id(1), count]),
        }
    }

    /// A value's bits as an operand of Vulkan's type.
    pub(super) fn operand(self, value: Expr<'w>) -> Expr<'w> {
        let count = value.ty.components().1;
        if self.kind != NumberKind::Sint {
            return value.cast(self.ty(count));
        }
        self.w.opaque(Spv::Bitcast, self.type_id(count), &[value])
    }

    /// An instruction that gives this many of them.
    pub(super) fn op(self, op: Spv, count: u32, operands: &[Expr<'w>]) -> Expr<'w> {
        if self.kind != NumberKind::Sint {
            return self.w.op(op, self.ty(count), operands);
        }
        self.w.op(Spv::Bitcast, self.ty(count), &[self.w.opaque(op, self.type_id(count), operands)])
    }
}

impl Writer {
    /// An instruction whose result has a type that no expression has, and serves only as an operand.
    pub(super) fn opaque<'w>(&'w self, op: Spv, type_id: Id, operands: &[Expr<'w>]) -> Expr<'w> {
        let id = self.id();
        self.op_into(op, type_id, id, operands);
        self.literal(id)
    }
}
