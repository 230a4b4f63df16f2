//! Reads and writes bytes in any kind of memory, all of which the host addresses in whole words.

use hotshade_plugin_api::compile::BindingRole;
use smallvec::SmallVec;

use super::Linker;
use super::variables::{Sharing, View};
use crate::spirv::{Expr, Pointer, Ty};

/// The words of one access, which may straddle one more than it moves.
type Words<'w> = SmallVec<[Expr<'w>; 5]>;

#[derive(Clone, Copy)]
pub(super) enum Storage {
    Bound { buffer: u32, sharing: Sharing },
    Shared,
    Private,
    Device { is_coherent: bool },
}

/// The bytes from some address on.
#[derive(Clone, Copy)]
pub(super) struct Window<'w> {
    pub(super) storage: Storage,
    /// Where the first byte lies, counted in `unit`s. In device memory, the address of its word.
    pub(super) first: Expr<'w>,
    /// One byte or four.
    pub(super) unit: u32,
    /// Where in its word the byte lies.
    pub(super) shift: Expr<'w>,
    /// What the address is known to be a multiple of.
    pub(super) alignment: u32,
    /// How many bytes are in range.
    pub(super) room: Expr<'w>,
}

impl<'w> Window<'w> {
    /// At a byte offset into an array of words, or at a device address.
    pub(super) fn new(storage: Storage, start: Expr<'w>, alignment: u32, room: Expr<'w>) -> Self {
        let first = match storage {
            Storage::Device { .. } => round_down(start, 4, alignment),
            _ => start,
        };
        let shift = if alignment >= 4 { start.w.u32(0) } else { start.resize(Ty::U32) & 3 };
        Self { storage, first, unit: 1, shift, alignment, room }
    }

    /// The same window counted in words, which saves a shift for each word that is touched.
    pub(super) fn in_words(&self) -> Self {
        match self.storage {
            Storage::Device { .. } => *self,
            _ => Self { first: self.first >> (4 / self.unit).ilog2(), unit: 4, ..*self },
        }
    }

    /// Whether the access is one instruction on a vector. A bound buffer's end is aligned like its start, so the host's
    /// range check takes or drops it whole.
    fn vector(&self, bytes: u32) -> Option<Ty> {
        let is_unchecked =
            matches!(self.storage, Storage::Bound { .. }) && self.room.constant() == Some(u32::MAX.into());
        (is_unchecked && bytes >= 8 && self.alignment >= bytes.next_power_of_two())
            .then(|| Ty::U32.times(bytes.next_power_of_two() / 4))
    }
}

/// Rounds an address down to a multiple of `unit`, unless it is `known` to be one.
pub(super) fn round_down(address: Expr<'_>, unit: u32, known: u32) -> Expr<'_> {
    if known >= unit { address } else { address & address.w.constant(address.ty, !(u64::from(unit) - 1)) }
}

impl<'w> Linker<'w> {
    /// A pointer to the value that starts `words` words into a window.
    pub(super) fn pointer(&self, window: &Window<'w>, ty: Ty, words: Expr<'w>) -> Pointer<'w> {
        let index = || (window.first + words * (4 / window.unit)) >> (ty.bytes() / window.unit).ilog2();
        match window.storage {
            Storage::Bound { buffer, sharing } => {
                self.variables.element(View { role: BindingRole::BUFFERS, element: ty, sharing }, buffer, index())
            }
            Storage::Shared => self.variables.shared(ty, index()),
            Storage::Private => self.variables.private(index()),
            Storage::Device { is_coherent } => {
                self.w.point_at(window.first + (words * 4).resize(Ty::U64), ty, is_coherent)
            }
        }
    }

    /// Gives a word or a vector of words, with zero for each that is out of range.
    pub(super) fn read(&self, window: &Window<'w>, bytes: u32) -> Expr<'w> {
        let (w, count, unit) = (self.w, bytes.div_ceil(4), bytes.min(4));
        if let Some(vector) = window.vector(bytes) {
            return self.pointer(window, vector, w.u32(0)).load().first_parts(count);
        }
        w.or_zero(Ty::U32.times(count), window.room.at_least(unit), || {
            let window = &window.in_words();
            // Reading the last word in range again, in place of those past it, saves a branch for each.
            let straddles = window.alignment < unit;
            let last = match count {
                1 if !straddles => w.u32(0),
                1 => (window.shift + (unit - 1)) >> 2,
                _ => (window.shift + (window.room.min(bytes) - 1)) >> 2,
            };
            let load = |index: u32| self.pointer(window, Ty::U32, last.min(index)).load();
            let stored: Words<'w> = (0..count + u32::from(straddles)).map(load).collect();
            let bits = window.shift * 8;
            let words = (0..count as usize).map(|index| {
                let mut word = stored[index] >> bits;
                if straddles {
                    // In two steps, since a shift by 32 is undefined.
                    word = word | ((stored[index + 1] << 8) << (w.u32(24) - bits));
                }
                match index as u32 {
                    0 => word.field(0, 8 * unit),
                    later => window.room.at_least(4 * later + 4).select(word, 0),
                }
            });
            w.vector(&words.collect::<Words<'w>>())
        })
    }

    /// Writes each word that is in range.
    pub(super) fn write(&self, window: &Window<'w>, bytes: u32, words: &[Expr<'w>]) {
        let w = self.w;
        if let Some(vector) = window.vector(bytes).filter(|_| bytes.is_power_of_two()) {
            let parts: Words<'w> = words.iter().map(|word| word.cast(words[0].ty)).collect();
            return self.pointer(window, vector, w.u32(0)).store(w.vector(&parts));
        }
        let window = &window.in_words();
        let words: Words<'w> = words.iter().map(|word| word.as_int()).collect();
        if bytes < 4 && window.alignment >= bytes {
            return w.when(window.room.at_least(bytes), || self.merge(window, window.shift, words[0], bytes));
        }

        let by_words = if bytes < 4 { w.bool(false) } else { window.shift.equals(0) };
        w.when(by_words, || {
            for (word, index) in words.iter().zip(0..) {
                w.when(window.room.at_least(4 * index + 4), || {
                    self.pointer(window, Ty::U32, w.u32(index)).store(*word)
                });
            }
        });
        if by_words.constant() != Some(1) {
            let in_range = round_down(window.room.min(bytes), bytes.min(4), 1);
            w.when(!by_words & in_range.differs(0), || {
                w.repeat([w.u32(0)], |[byte]| {
                    let word = words.iter().zip(0..).fold(words[0], |word, (later, index)| {
                        if index == 0 { word } else { byte.at_least(4 * index).select(*later, word) }
                    });
                    self.merge(window, window.shift + byte, word >> ((byte & 3) * 8), 1);
                    let next = byte + 1;
                    ([next], next.below(in_range))
                });
            });
        }
    }

    /// Writes part of a word, whose other bytes may be another lane's.
    fn merge(&self, window: &Window<'w>, position: Expr<'w>, data: Expr<'w>, bytes: u32) {
        let bits = (position & 3) * 8;
        let (kept, placed) = (!(self.w.u32((1 << (8 * bytes)) - 1) << bits), data.field(0, 8 * bytes) << bits);
        self.pointer(window, Ty::U32, position >> 2).update(|old| (old & kept) | placed);
    }
}
