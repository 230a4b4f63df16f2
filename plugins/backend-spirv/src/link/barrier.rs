//! The routine for a barrier or a fence that no write to a buffer or an image can precede.
//!
//! Ordering buffers costs much more than ordering the LDS. Such a barrier has to do it only to keep an earlier read
//! ahead of a later write, and which buffers overlap is known only at a draw.

use hotshade_plugin_api::ir::{Access, Effect, Formatted, Op};
use rspirv::spirv::{MemorySemantics, Op as Spv, Scope};

use super::Linker;
use crate::prepared::Lds;
use crate::routine::Routine;

impl Linker<'_> {
    /// The routine's immediate is the SPIR-V scope.
    pub(super) fn early_barrier(&self, routine: &Routine) {
        let (w, scope) = (self.w, self.w.u32(routine.immediate));
        let may_change = |(_, routine): &(_, Routine)| self.reads_what_may_change(routine);
        let orders_buffers = self.setting.lds == Lds::Workspace || self.routines.borrow().called.iter().any(may_change);
        let mut semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        semantics.set(MemorySemantics::UNIFORM_MEMORY, orders_buffers);
        let semantics = w.u32(semantics.bits());
        match routine.op {
            Op::BARRIER => w.effect(Spv::ControlBarrier, &[scope, scope, semantics]),
            _ if orders_buffers => w.effect(Spv::MemoryBarrier, &[scope, semantics]),
            _ => w.effect(Spv::MemoryBarrier, &[w.u32(Scope::Workgroup as u32), semantics]),
        }
    }

    fn reads_what_may_change(&self, routine: &Routine) -> bool {
        let is_coherent = match routine.op {
            Op::LOAD => Access::from_bits(routine.immediate.into()).coherent,
            _ => Formatted::from_bits(routine.immediate.into()).coherent,
        };
        routine.op.info().effect == Effect::Reads
            && matches!(Op(routine.place.op), Op::GLOBAL | Op::ELEMENT | Op::FLAT_ELEMENT)
            && (is_coherent || routine.place.binding.is_none_or(|number| self.may_write(number.into())))
    }
}
