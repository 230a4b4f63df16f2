//! Lets an invocation's lanes take turns at an access through the range table, in a loop.
//!
//! Drivers inline every search, and lavapipe's time to compile grows with the square of their number: a dozen accesses
//! for each of eight lanes took it ten seconds. It also ends loops after so many rounds, so a few stay unrolled.

use hotshade_plugin_api::ir::{Function, Op, Stage, Value};
use rspirv::spirv::{LoopControl, Op as Spv};

use super::Emitter;
use super::memory::Call;
use crate::mapping::Choice;
use crate::spirv::{Expr, Id, Ty};

/// Up to this many searches, each lane has its own.
const MOST_UNROLLED: u32 = 24;

/// About how many searches the routine of an instruction holds. A descriptor may ask for any swizzle and format.
fn searches(function: &Function, value: Value) -> u32 {
    let op = function[value].op;
    if !matches!(op, Op::LOAD | Op::STORE | Op::ATOMIC | Op::LOAD_FORMATTED | Op::STORE_FORMATTED) {
        return 0;
    }
    let place = function.operands(value)[0];
    match (function[place].op, op) {
        (Op::GLOBAL, _) => 1,
        _ if function[function.operands(place)[0]].op != Op::DESCRIPTOR => 0,
        (_, Op::LOAD_FORMATTED | Op::STORE_FORMATTED) => 15,
        _ => 3,
    }
}

/// Whether the function's lanes take turns. Two lanes, as a GPU has, never do.
pub(super) fn are_taken(function: &Function, choice: &Choice) -> bool {
    let copies = choice.layout.copies();
    let repeated = choice.usage.notable().filter(|value| choice.has_copies(*value));
    copies > 2
        && function.stage == Stage::COMPUTE
        && repeated.map(|value| searches(function, value)).sum::<u32>() > MOST_UNROLLED / copies
}

impl<'w> Emitter<'_, 'w> {
    pub(super) fn takes_turns_at(&self, value: Value) -> bool {
        self.takes_turns && self.choice.has_copies(value) && searches(self.function, value) > 0
    }

    pub(super) fn go_on_in(&self, label: Id) {
        self.w.raw(Spv::Branch, &[label]);
        self.w.begin_block(label);
    }

    /// Writes an access for all copies.
    pub(super) fn access_in_turns(&mut self, value: Value) -> Option<()> {
        let calls = (0..self.copies).map(|copy| self.call_for(value, copy)).collect::<Option<Vec<_>>>()?;
        // One lane's constant may have saved it an argument.
        let results = match calls.iter().all(|call| call.place == calls[0].place) {
            true => self.in_a_loop(value, &calls),
            false => calls.iter().map(|it| self.call_access(value, it.place, it.result, &it.arguments)).collect(),
        };
        results.into_iter().zip(0..).for_each(|(result, copy)| self.values.define(value, copy, result));
        Some(())
    }

    /// Each round moves the results one place towards the first, and puts its own last.
    fn in_a_loop(&mut self, value: Value, calls: &[Call<'w>]) -> Vec<Expr<'w>> {
        let (w, place, ty) = (self.w, calls[0].place, calls[0].result);
        let [before, header, body, latch, merge] = [(); 5].map(|()| w.id());
        self.go_on_in(before);
        // A word may be a float in one lane and an integer in another.
        let rows: Vec<Vec<_>> = (0..calls[0].arguments.len())
            .map(|index| calls.iter().map(|call| call.arguments[index].cast(calls[0].arguments[index].ty)).collect())
            .collect();
        self.go_on_in(header);
        let phi = |ty| {
            let phi = w.op(Spv::Phi, ty, &[w.constant(ty, 0), w.literal(before), w.literal(0), w.literal(latch)]);
            (phi, w.code().len() - 2)
        };
        let (turn, turn_gap) = phi(Ty::U32);
        let earlier: Vec<_> = (1..calls.len()).filter(|_| ty != Ty::Void).map(|_| phi(ty)).collect();
        w.raw(Spv::LoopMerge, &[merge, latch, LoopControl::DONT_UNROLL.bits()]);

        self.go_on_in(body);
        let is_turn: Vec<_> = (1..self.copies).map(|copy| turn.equals(copy)).collect();
        let pick =
            |row: &Vec<Expr<'w>>| is_turn.iter().zip(&row[1..]).fold(row[0], |it, (now, own)| now.select(*own, it));
        let result = self.call_access(value, place, ty, &rows.iter().map(pick).collect::<Vec<_>>());
        let next = turn + 1;
        let again = w.id_of(next.below(self.copies));
        self.go_on_in(latch);
        w.raw(Spv::BranchConditional, &[again, header, merge]);
        w.begin_block(merge);

        let mut results: Vec<_> = earlier.iter().map(|(phi, _)| *phi).collect();
        results.resize(calls.len(), result);
        for (gap, input) in earlier.iter().map(|(_, gap)| *gap).zip(&results[1..]).chain([(turn_gap, &next)]) {
            w.code()[gap] = input.raw_id();
        }
        results
    }
}
