//! Follows a guest pointer through the range table.

use hotshade_plugin_api::compile::{BindingRole, range_table};
use hotshade_plugin_api::ir::Op;

use super::Linker;
use super::variables::{Sharing, View};
use super::window::{Storage, Window};
use crate::routine::Place;
use crate::spirv::{Expr, Ty};

impl<'w> Linker<'w> {
    /// The window for `bytes` bytes at a guest address. If they are not all there, that is reported; so a lane that
    /// takes no part asks for none.
    pub(super) fn global_window(
        &self,
        address: Expr<'w>,
        alignment: u32,
        bytes: Expr<'w>,
        is_coherent: bool,
    ) -> Window<'w> {
        let search = (Op::GLOBAL, 0);
        let found = self.routines.borrow_mut().call(self.w, search, Place::default(), Ty::U32x3, &[address, bytes]);
        Window::new(
            Storage::Device { is_coherent },
            self.w.pack(Ty::U64, found.part(0), found.part(1)),
            alignment,
            found.part(2),
        )
    }

    /// Gives the two halves of the device address, and how many of the bytes are there.
    pub(super) fn search_range_table(&self, address: Expr<'w>, bytes: Expr<'w>) -> Expr<'w> {
        let w = self.w;
        let field = |element: Ty, offset: usize, range: Expr<'w>| {
            let index = range * (range_table::RANGE_BYTES as u32 / element.bytes()) + offset as u32 / element.bytes();
            self.variables.element(
                View { role: BindingRole::RANGE_TABLE, element, sharing: Sharing::Aliased },
                0,
                index,
            )
        };
        let of_range = |range, part: usize| field(Ty::U64, range_table::RANGES + 8 * part, range).load();

        let count = field(Ty::U32, range_table::COUNT, w.u32(0)).load();
        let found = w.or_zero(Ty::U32x3, count.differs(0), || {
            let [range, _] = w.repeat([w.u32(0), count], |[first, length]| {
                let half = length >> 1;
                let (middle, length) = (first + half, length - half);
                ([address.at_least(of_range(middle, 0)).select(middle, first), length], length.at_least(2))
            });
            let [start, end, device] = [0, 1, 2].map(|part| of_range(range, part));
            let room = (end - address).min(bytes.resize(Ty::U64)).resize(Ty::U32);
            let device = (device + (address - start)).cast(Ty::U32x2);
            w.vector(&[device.part(0), device.part(1), (address.at_least(start) & address.below(end)).select(room, 0)])
        });
        let room = found.part(2);
        w.when(room.below(bytes), || {
            field(Ty::U32, range_table::FAULTED, w.u32(0)).store(w.u32(1));
            field(Ty::U64, range_table::FAULT_ADDRESS, w.u32(0)).store(address + room.resize(Ty::U64));
        });
        found
    }
}
