//! Structured control flow inside a routine, written with closures.

use rspirv::spirv::{FunctionControl, LoopControl, Op, SelectionControl};
use smallvec::SmallVec;

use super::{Expr, Id, Ty, Writer, instruction};

impl Writer {
    /// An instruction whose operands are all ids or literals already.
    #[inline]
    pub(crate) fn raw(&self, op: Op, operands: &[u32]) {
        instruction(&mut self.code(), op, operands);
    }

    pub(crate) fn begin_block(&self, label: Id) {
        self.raw(Op::Label, &[label]);
        self.0.borrow_mut().label = label;
    }

    /// Ends the block with a jump, and returns its label.
    fn jump(&self, target: Id) -> Id {
        self.raw(Op::Branch, &[target]);
        self.0.borrow().label
    }

    /// Leaves a function with no result if the condition holds, and otherwise begins the block `label`.
    pub(crate) fn return_if(&self, condition: Expr<'_>, label: Id) {
        let leaving = self.id();
        self.raw(Op::SelectionMerge, &[label, SelectionControl::NONE.bits()]);
        self.raw(Op::BranchConditional, &[condition.raw_id(), leaving, label]);
        self.begin_block(leaving);
        self.raw(Op::Return, &[]);
        self.begin_block(label);
    }

    /// Runs `body` if the condition holds.
    pub(crate) fn when(&self, condition: Expr<'_>, body: impl FnOnce()) {
        match condition.constant() {
            Some(0) => {}
            Some(_) => body(),
            None => {
                let (inside, merge) = (self.id(), self.id());
                self.raw(Op::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
                self.raw(Op::BranchConditional, &[condition.raw_id(), inside, merge]);
                self.begin_block(inside);
                body();
                self.jump(merge);
                self.begin_block(merge);
            }
        }
    }

    /// Runs `body` if the condition holds, and gives its value; otherwise zero.
    pub(crate) fn or_zero<'w>(&'w self, ty: Ty, condition: Expr<'w>, body: impl FnOnce() -> Expr<'w>) -> Expr<'w> {
        let (zero, outside) = (self.constant(ty, 0), self.0.borrow().label);
        let mut taken = (zero, outside);
        self.when(condition, || taken = (body(), self.0.borrow().label));
        if condition.constant().is_some() {
            return taken.0;
        }
        self.op(Op::Phi, ty, &[taken.0, self.literal(taken.1), zero, self.literal(outside)])
    }

    /// A loop that runs at least once. `body` turns the state into the next, and says whether to go round again.
    pub(crate) fn repeat<'w, const N: usize>(
        &'w self,
        initial: [Expr<'w>; N],
        body: impl FnOnce([Expr<'w>; N]) -> ([Expr<'w>; N], Expr<'w>),
    ) -> [Expr<'w>; N] {
        let [header, inside, latch, merge] = [(); 4].map(|()| self.id());
        let outside = self.literal(self.jump(header));
        self.begin_block(header);
        let mut gaps = Vec::new();
        let state = initial.map(|first| {
            let phi = self.op(Op::Phi, first.ty, &[first, outside, self.literal(0), self.literal(latch)]);
            gaps.push(self.code().len() - 2);
            phi
        });
        self.raw(Op::LoopMerge, &[merge, latch, LoopControl::NONE.bits()]);
        self.jump(inside);
        self.begin_block(inside);
        let (next, again) = body(state);
        self.jump(latch);
        self.begin_block(latch);
        self.raw(Op::BranchConditional, &[self.id_of(again), header, merge]);
        for (gap, value) in gaps.into_iter().zip(next) {
            let id = self.id_of(value);
            self.code()[gap] = id;
        }
        self.begin_block(merge);
        next
    }

    /// Opens a function, up to the place of its first label, and gives its parameters.
    pub(crate) fn begin_function(&self, id: Id, result: Ty, parameters: &[Ty]) -> SmallVec<[Expr<'_>; 8]> {
        let types: SmallVec<[Id; 16]> = [result].iter().chain(parameters).map(|ty| self.type_id(*ty)).collect();
        let signature = self.shared_type(Op::TypeFunction, &types);
        self.raw(Op::Function, &[types[0], id, FunctionControl::NONE.bits(), signature]);
        parameters.iter().map(|ty| self.op(Op::FunctionParameter, *ty, &[])).collect()
    }

    /// Returns from a function and closes it.
    pub(crate) fn end_function(&self, result: Option<Expr<'_>>) {
        match result {
            Some(value) => self.effect(Op::ReturnValue, &[value]),
            None => self.raw(Op::Return, &[]),
        }
        self.raw(Op::FunctionEnd, &[]);
    }
}
