//! Atomics: the host's own where it has the operation, and otherwise a compare-and-swap loop.

use hotshade_plugin_api::ir::Atomic;
use rspirv::spirv::Op as Spv;

use super::Linker;
use super::window::{Storage, Window};
use crate::alu::exact;
use crate::spirv::{Expr, Pointer};

impl<'w> Linker<'w> {
    pub(super) fn atomic(&self, window: &Window<'w>, kind: Atomic, data: Expr<'w>, other: Expr<'w>) -> Expr<'w> {
        let (w, bytes) = (self.w, data.ty.bytes());
        w.or_zero(data.ty, window.room.at_least(bytes), || {
            if matches!(window.storage, Storage::Private) {
                // Nobody else can see it, and it has no view as pairs of words.
                let old = self.read(window, bytes).cast(data.ty);
                let new = changed(kind, old, data, other);
                self.write(window, bytes, &if bytes == 8 { vec![new.half(0), new.half(1)] } else { vec![new] });
                return old;
            }
            through(self.pointer(window, data.ty, w.u32(0)), kind, data, other)
        })
    }
}

/// Changes what a pointer points to, and gives the old contents.
pub(super) fn through<'w>(pointer: Pointer<'w>, kind: Atomic, data: Expr<'w>, other: Expr<'w>) -> Expr<'w> {
    let op = match kind {
        Atomic::COMPARE_SWAP => return pointer.atomic(Spv::AtomicCompareExchange, &[data, other]),
        Atomic::SWAP => Spv::AtomicExchange,
        Atomic::ADD => Spv::AtomicIAdd,
        Atomic::SUB => Spv::AtomicISub,
        Atomic::SMIN => Spv::AtomicSMin,
        Atomic::UMIN => Spv::AtomicUMin,
        Atomic::SMAX => Spv::AtomicSMax,
        Atomic::UMAX => Spv::AtomicUMax,
        Atomic::AND => Spv::AtomicAnd,
        Atomic::OR => Spv::AtomicOr,
        Atomic::XOR => Spv::AtomicXor,
        _ => return pointer.update(|old| changed(kind, old, data, other)),
    };
    pointer.atomic(op, &[data])
}

/// What an atomic leaves in memory.
fn changed<'w>(kind: Atomic, old: Expr<'w>, data: Expr<'w>, other: Expr<'w>) -> Expr<'w> {
    match kind {
        Atomic::SWAP => data,
        Atomic::COMPARE_SWAP => old.equals(other).select(data, old),
        Atomic::ADD => old + data,
        Atomic::SUB => old - data,
        Atomic::SMIN => old.compare(Spv::SLessThan, data).select(old, data),
        Atomic::UMIN => old.min(data),
        Atomic::SMAX => old.compare(Spv::SLessThan, data).select(data, old),
        Atomic::UMAX => old.below(data).select(data, old),
        Atomic::AND => old & data,
        Atomic::OR => old | data,
        Atomic::XOR => old ^ data,
        Atomic::INC => old.below(data).select(old + 1, 0),
        Atomic::DEC => (old.equals(0) | data.below(old)).select(data, old - 1),
        Atomic::REVERSE_SUB => data - old,
        Atomic::MASK_OR => (old & !data) | other,
        Atomic::WRAP => old.below(data).select(old + other, old - data),
        Atomic::CLAMPED_SUB => old.saturating_sub(data),
        Atomic::FADD => exact::with_guest_nan((old.as_float() + data.as_float()).as_int(), &[old, data]),
        Atomic::FMIN | Atomic::FMAX => exact::extreme(kind == Atomic::FMAX, old, data, true),
        // The verifier admits no other kind. As bits, so that a host which flushes denormals still tells them apart.
        _ => ((old.equals(other) & !exact::is_nan(old)) | ((old | other) << 1).equals(0)).select(data, old),
    }
}
