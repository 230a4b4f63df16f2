//! Pointers into variables and into device memory, and the accesses through them.

use rspirv::spirv::{MemoryAccess, MemorySemantics, Op, Scope, StorageClass};

use super::{Expr, Id, Ty, Writer};

/// A pointer to one value.
#[derive(Clone, Copy)]
pub(crate) struct Pointer<'w> {
    id: Expr<'w>,
    pointee: Ty,
    storage: StorageClass,
    volatile: bool,
}

impl Writer {
    /// A pointer to a part of a variable, up to three levels down.
    pub(crate) fn point_into<'w>(
        &'w self,
        variable: Id,
        storage: StorageClass,
        pointee: Ty,
        path: &[Expr<'w>],
    ) -> Pointer<'w> {
        let mut operands = [self.literal(variable); 4];
        operands[1..=path.len()].copy_from_slice(path);
        self.pointer(Op::AccessChain, storage, pointee, &operands[..=path.len()])
    }

    /// A pointer to a device address, which must be aligned to a word, or to two for a 64-bit value.
    pub(crate) fn point_at<'w>(&'w self, address: Expr<'w>, pointee: Ty, volatile: bool) -> Pointer<'w> {
        Pointer {
            volatile,
            ..self.pointer(Op::ConvertUToPtr, StorageClass::PhysicalStorageBuffer, pointee, &[address])
        }
    }

    /// The length of the array in one of a variable's blocks, whose type is `block`.
    pub(crate) fn array_length<'w>(&'w self, variable: Id, block: Id, index: Expr<'w>) -> Expr<'w> {
        let (ty, id) = (self.shared_type(Op::TypePointer, &[StorageClass::StorageBuffer as u32, block]), self.id());
        self.op_into(Op::AccessChain, ty, id, &[self.literal(variable), index]);
        self.op(Op::ArrayLength, Ty::U32, &[self.literal(id), self.literal(0)])
    }

    /// An instruction that gives a pointer.
    pub(crate) fn pointer<'w>(
        &'w self,
        op: Op,
        storage: StorageClass,
        pointee: Ty,
        operands: &[Expr<'w>],
    ) -> Pointer<'w> {
        let ty = self.shared_type(Op::TypePointer, &[storage as u32, self.type_id(pointee)]);
        let id = self.id();
        self.op_into(op, ty, id, operands);
        Pointer { id: self.literal(id), pointee, storage, volatile: false }
    }
}

impl<'w> Pointer<'w> {
    /// As an operand.
    pub(crate) fn id(self) -> Expr<'w> {
        self.id
    }

    /// The memory operands, and how many of them there are: only a physical pointer must have them.
    fn access(self) -> ([Expr<'w>; 2], usize) {
        let flags = if self.volatile { MemoryAccess::ALIGNED | MemoryAccess::VOLATILE } else { MemoryAccess::ALIGNED };
        let operands = [flags.bits(), if self.pointee.is_wide() { 8 } else { 4 }].map(|word| self.id.w.literal(word));
        (operands, if self.storage == StorageClass::PhysicalStorageBuffer { 2 } else { 0 })
    }

    pub(crate) fn load(self) -> Expr<'w> {
        let ([flags, alignment], count) = self.access();
        self.id.w.op(Op::Load, self.pointee, &[self.id, flags, alignment][..1 + count])
    }

    /// Loads from a variable, under an id that was given out earlier.
    pub(crate) fn load_into(self, id: Id) {
        self.id.w.op_into(Op::Load, self.id.w.type_id(self.pointee), id, &[self.id]);
    }

    pub(crate) fn store(self, value: Expr<'w>) {
        let ([flags, alignment], count) = self.access();
        self.id.w.effect(Op::Store, &[self.id, value.cast(self.pointee), flags, alignment][..2 + count]);
    }

    /// A relaxed atomic instruction: the guest orders its atomics by fences of its own.
    pub(crate) fn atomic(self, op: Op, operands: &[Expr<'w>]) -> Expr<'w> {
        let w = self.id.w;
        let scope = if self.storage == StorageClass::Workgroup { Scope::Workgroup } else { Scope::Device };
        let relaxed = vec![w.u32(MemorySemantics::RELAXED.bits()); if op == Op::AtomicCompareExchange { 2 } else { 1 }];
        w.op(op, self.pointee, &[&[self.id, w.u32(scope as u32)], &relaxed[..], operands].concat())
    }

    /// Replaces the value by `change` of it in one step, and gives the old one.
    pub(crate) fn update(self, change: impl FnOnce(Expr<'w>) -> Expr<'w>) -> Expr<'w> {
        if self.storage == StorageClass::Private {
            let old = self.load();
            self.store(change(old));
            return old;
        }
        // Not the atomic's own result, which lavapipe loses once other invocations go round again.
        let mut old = if self.storage == StorageClass::Image { self.atomic(Op::AtomicLoad, &[]) } else { self.load() };
        self.id.w.repeat([old], |[expected]| {
            old = expected;
            let found = self.atomic(Op::AtomicCompareExchange, &[change(expected), expected]);
            ([found], found.differs(expected))
        });
        old
    }
}
