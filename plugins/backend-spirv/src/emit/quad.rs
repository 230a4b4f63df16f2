//! Exchanges within a quad.
//!
//! A pixel stage has nothing else to go by. The four invocations of a quad are always there together, helpers included,
//! which Vulkan does not promise of the rest of a subgroup.

use hotshade_plugin_api::ir::{Op, Stage, Value};
use rspirv::spirv::{Capability, Op as Spv, Scope};

use super::Emitter;
use super::memory::Arguments;
use crate::mapping::Loan;
use crate::routine::Place;
use crate::spirv::{Expr, Ty};

impl<'w> Emitter<'_, 'w> {
    /// One copy of [`Op::QUAD_SHUFFLE`] or [`Op::WHOLE_QUADS`].
    pub(super) fn within_quad(&mut self, value: Value, copy: u32) -> Expr<'w> {
        let (w, layout, inst) = (self.w, self.layout, &self.function[value]);
        let (source, pattern) = (self.function.operands(value)[0], inst.immediate as u32);
        let is_whole = inst.op == Op::WHOLE_QUADS;
        if layout.subgroup == 1 {
            return match is_whole {
                true => (0..4).fold(w.bool(false), |any, lane| any | self.values.get(source, copy & !3 | lane)),
                false => self.values.get(source, copy & !3 | pattern >> (2 * (copy % 4)) & 3),
            };
        }
        let own = self.operand(value, 0, copy);
        match layout.stage {
            _ if own.constant().is_some() => own,
            Stage::PIXEL if is_whole => self.over_quad(own, |a, b| a | b),
            Stage::PIXEL => self.permute_quad(own, pattern),
            _ if is_whole => {
                let bits = own.select(w.u32(1), 0);
                [1, 2]
                    .into_iter()
                    .fold(bits, |bits, step| bits | self.value_of(bits, layout.invocation(w) ^ step))
                    .differs(0)
            }
            _ => {
                let invocation = layout.invocation(w);
                self.value_of(own.as_int(), (invocation & !3) | ((w.u32(pattern) >> ((invocation & 3) * 2)) & 3))
            }
        }
    }

    /// Calls the routine of an access. Where a helper would get zero from it, the quad's pixels load for it.
    pub(super) fn call_access(&mut self, value: Value, place: Place, result: Ty, arguments: &[Expr<'w>]) -> Expr<'w> {
        let (w, inst) = (self.w, &self.function[value]);
        let Some(loan) = self.choice.lent.loan(value) else {
            return self.routines.call(w, (inst.op, inst.immediate), place, result, arguments);
        };
        let load = |emitter: &mut Self, arguments: &[Expr<'w>]| {
            let own = emitter.routines.call(w, (inst.op, inst.immediate), place, result.int(), arguments);
            emitter.over_quad(own, |a, b| a | b)
        };
        if loan == Loan::Shared {
            return load(self, arguments);
        }
        let loaded = [0, 1, 2, 3].map(|pixel| {
            let mut theirs = Arguments::new(w);
            arguments.iter().for_each(|argument| theirs.push(self.of_pixel(*argument, w.u32(pixel))));
            load(self, &theirs)
        });
        let own = self.layout.invocation(w);
        let word = |index| {
            let of = |pixel: u32| loaded[pixel as usize].part(index);
            (1..4).fold(of(0), |chosen, pixel| own.equals(pixel).select(of(pixel), chosen))
        };
        w.vector(&(0..result.components().1).map(word).collect::<Vec<_>>())
    }

    fn in_quad(&self, op: Spv, own: Expr<'w>, which: u32) -> Expr<'w> {
        self.w.need(Capability::GroupNonUniformQuad);
        self.w.op(op, own.ty, &[self.w.u32(Scope::Subgroup as u32), own, self.w.u32(which)])
    }

    /// The value of the pixel whose number differs from this one's in these bits.
    fn across(&self, own: Expr<'w>, bits: u32) -> Expr<'w> {
        if bits == 0 || own.constant().is_some() {
            own
        } else {
            self.in_quad(Spv::GroupNonUniformQuadSwap, own, bits - 1)
        }
    }

    /// The four pixels' values, combined.
    pub(super) fn over_quad(&self, own: Expr<'w>, combine: impl Fn(Expr<'w>, Expr<'w>) -> Expr<'w>) -> Expr<'w> {
        [1, 2].into_iter().fold(own, |sum, bits| combine(sum, self.across(sum, bits)))
    }

    /// The value of one pixel of the quad. Vulkan wants the number to be the same in all quads.
    pub(super) fn of_pixel(&self, own: Expr<'w>, pixel: Expr<'w>) -> Expr<'w> {
        let of = |pixel| self.in_quad(Spv::GroupNonUniformQuadBroadcast, own, pixel);
        match pixel.constant() {
            _ if own.constant().is_some() => own,
            // Subgroup operations on 64 bits would take another feature.
            _ if own.ty.is_wide() => {
                let [low, high] = [0, 1].map(|half| self.of_pixel(own.half(half), pixel));
                self.w.pack(own.ty, low, high)
            }
            Some(pixel) => of(pixel as u32),
            None => (1..4).fold(of(0), |chosen, other| pixel.equals(other).select(of(other), chosen)),
        }
    }

    fn permute_quad(&self, own: Expr<'w>, pattern: u32) -> Expr<'w> {
        if pattern == 0x55 * (pattern & 3) {
            return self.of_pixel(own, self.w.u32(pattern & 3));
        }
        let distances = [0, 1, 2, 3].map(|pixel| pixel ^ pattern >> (2 * pixel) & 3);
        let mut chosen = self.across(own, distances[0]);
        for distance in (0..4).filter(|distance| *distance != distances[0] && distances.contains(distance)) {
            let takers: u32 =
                distances.iter().zip(0..).map(|(other, pixel)| u32::from(*other == distance) << pixel).sum();
            let takes = ((self.w.u32(takers) >> self.layout.invocation(self.w)) & 1).differs(0);
            chosen = takes.select(self.across(own, distance), chosen);
        }
        chosen
    }
}
