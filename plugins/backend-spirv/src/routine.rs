//! The functions that `main` calls, named by what they must do. [`link`](crate::link) writes their bodies.

use std::hash::{Hash, Hasher};

use hotshade_plugin_api::ir::Op;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::spirv::{Expr, Id, Ty, Writer};

/// The elements of an image and a sampler, and the longest address.
pub(crate) const MAX_PARAMETERS: usize = 14;
/// From this bit on, a sampling routine's immediate has six bits of constant offset for each axis.
pub(crate) const CONSTANT_OFFSET: u32 = 14;

/// Where a memory routine works, and which of its optional parameters it has.
///
/// The parameters are: a descriptor's four words, if it is not bound; the offset or address; `index`, `skip` and
/// `copy`; the data; and `mask`. For an image, `index` is the element of its table, and `skip` is the sampler's element
/// or the texel's level. Those two come first, and then the coordinates or the address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    /// The number of the op that made the place. Zero in a routine that only computes.
    pub(crate) op: u16,
    pub(crate) binding: Option<u16>,
    pub(crate) sampler: u16,
    /// What the offset is known to be a multiple of, up to 16.
    pub(crate) alignment: u8,
    pub(crate) has_index: bool,
    pub(crate) has_skip: bool,
    /// Which of the invocation's lanes is meant.
    pub(crate) has_copy: bool,
    pub(crate) has_mask: bool,
    /// An LDS or scratch access that no lane can take past the end.
    pub(crate) is_in_range: bool,
    /// A sample's level is known to be zero.
    pub(crate) is_first_level: bool,
}

/// An IR op as a function. [`Op::GLOBAL`] stands for the search of the range table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Routine {
    pub(crate) op: Op,
    pub(crate) immediate: u32,
    pub(crate) place: Place,
    pub(crate) result: Ty,
    /// Four bits each, from the lowest, up to a [`Ty::Void`].
    parameters: u64,
}

/// By the fields that mostly tell routines apart, as one word.
impl Hash for Routine {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let ops = u64::from(self.op.0) << 16 | u64::from(self.place.binding.unwrap_or(0));
        hasher.write_u64((ops << 32 | u64::from(self.immediate)) ^ self.parameters.rotate_left(16));
    }
}

impl Routine {
    pub(crate) const WORDS: usize = 6;

    pub(crate) fn parameters(&self) -> SmallVec<[Ty; MAX_PARAMETERS]> {
        let types = (0..MAX_PARAMETERS).map(|index| (self.parameters >> (4 * index) & 15) as usize);
        types.map_while(|number| Ty::ALL.get(number).copied().filter(|ty| *ty != Ty::Void)).collect()
    }

    pub(crate) fn encode(&self) -> [u32; Self::WORDS] {
        let Place {
            op,
            binding,
            sampler,
            alignment,
            has_index,
            has_skip,
            has_copy,
            has_mask,
            is_in_range,
            is_first_level,
        } = self.place;
        let flags = [binding.is_some(), has_index, has_skip, has_copy, has_mask, is_in_range, is_first_level];
        let flags: u32 = flags.into_iter().zip(0..).map(|(flag, bit)| u32::from(flag) << bit).sum();
        [
            u32::from(self.op.0) | u32::from(op) << 16,
            self.immediate,
            u32::from(binding.unwrap_or(0)) | u32::from(alignment) << 16 | flags << 24,
            sampler.into(),
            self.parameters as u32,
            (self.parameters >> 32) as u32 | (self.result as u32) << 28,
        ]
    }

    pub(crate) fn decode([ops, immediate, place, sampler, low, high]: [u32; Self::WORDS]) -> Option<Self> {
        let [is_bound, has_index, has_skip, has_copy, has_mask, is_in_range, is_first_level] =
            [0, 1, 2, 3, 4, 5, 6].map(|bit| place >> 24 >> bit & 1 != 0);
        let (op, binding, alignment) = ((ops >> 16) as u16, is_bound.then_some(place as u16), (place >> 16) as u8);
        let sampler = sampler as u16;
        Some(Self {
            op: Op(ops as u16),
            immediate,
            place: Place {
                op,
                binding,
                sampler,
                alignment,
                has_index,
                has_skip,
                has_copy,
                has_mask,
                is_in_range,
                is_first_level,
            },
            result: *Ty::ALL.get(high as usize >> 28)?,
            parameters: u64::from(low) | u64::from(high & 0x0FFF_FFFF) << 32,
        })
    }
}

/// The routines that a module calls, in the order of their first call.
#[derive(Debug)]
pub(crate) struct Routines {
    pub(crate) called: Vec<(Id, Routine)>,
    ids: FxHashMap<Routine, Id>,
}

impl Routines {
    pub(crate) fn new() -> Self {
        const USUAL: usize = 14;
        Self { called: Vec::with_capacity(USUAL), ids: FxHashMap::with_capacity_and_hasher(USUAL, Default::default()) }
    }

    /// Takes up an earlier list. Routines call only the range table's, which `main` never does.
    pub(crate) fn resume(called: Vec<(Id, Routine)>) -> Self {
        Self { called, ids: FxHashMap::default() }
    }

    pub(crate) fn call<'w>(
        &mut self,
        w: &'w Writer,
        (op, immediate): (Op, u64),
        place: Place,
        result: Ty,
        arguments: &[Expr<'w>],
    ) -> Expr<'w> {
        let parameters = arguments.iter().rev().fold(0, |packed, argument| packed << 4 | argument.ty as u64);
        let routine = Routine { op, immediate: immediate as u32, place, result, parameters };
        let id = *self.ids.entry(routine).or_insert_with(|| {
            self.called.push((w.id(), routine));
            self.called[self.called.len() - 1].0
        });
        w.call(id, result, arguments)
    }
}
