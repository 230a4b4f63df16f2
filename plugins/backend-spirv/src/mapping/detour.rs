//! Shows that it makes no difference to a lane which way the wave goes at a branch that the lane does not ask for.
//!
//! Both ways are followed, through every path, to a block that they must both come to: the *join*. On the way
//! the lane must touch no memory, and at the join every value that is still needed must be one and the same. So the
//! lone lane and the lane in its wave go on alike, and by induction over the branches they end alike.
//!
//! A value is described by what the function held when the branch was taken. A way that goes round a loop computes
//! some of those values anew. So it is followed in sweeps, each from a *floor*: the values below the floor are still
//! the old ones, and those from there on have been computed again in this sweep, since definitions dominate uses.

use hotshade_plugin_api::ir::analysis::Dominators;
use hotshade_plugin_api::ir::{Block, Effect, Lanes, Op, Type, Value};

use super::formula::Formula;
use super::own_path::{OwnPath, Parting};
use super::{Obstacle, Subject};

/// How many instructions may be looked at for each of the function's, which keeps the cost linear.
const EFFORT: usize = 48;

/// What the lane holds in a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Held {
    /// What this value held at the branch.
    Old(Value),
    Constant(u64),
    /// A mask bit, as a formula that is false wherever the facts of the parting are.
    Mask(Formula),
    Unknown,
}

impl Held {
    fn meet(self, other: Self) -> Self {
        if self == other { self } else { Self::Unknown }
    }
}

/// What the live phis of a block hold.
type Phis = Vec<(Value, Held)>;

/// Checks every parting, and says for each position whether lone lanes may have parted there.
pub(super) fn check(subject: Subject<'_>, path: &mut OwnPath) -> Result<Vec<bool>, Obstacle> {
    let Subject { function, flow, .. } = subject;
    let mut divergent = vec![false; flow.order().len()];
    let partings = std::mem::take(&mut path.partings);
    if !partings.is_empty() || path.has_spare_lanes {
        let mut explorer = Explorer::new(subject, path);
        let mut joins = None;
        for parting in partings.iter().filter(|parting| parting.facts != Formula::FALSE) {
            // A break inside an if has no join short of the loop's end, yet a lane outside the if is soon back.
            let lowest = explorer.compare_ways(parting, Some(parting.alone)).or_else(|obstacle| {
                match joins.get_or_insert_with(|| post_dominators(subject)).parent(parting.block) {
                    join if join == Some(parting.alone) => Err(obstacle),
                    join => explorer.compare_ways(parting, join),
                }
            })?;
            divergent[lowest as usize..explorer.join as usize].fill(true);
        }
        if explorer.path.has_spare_lanes {
            explorer.follow_spare_lane()?;
        }
    }
    match function.last(Block::ENTRY) {
        Some(at) if path.formulas.exhausted => Err(Obstacle { reason: "leads to masks too intricate to follow", at }),
        _ => Ok(divergent),
    }
}

/// The tree of the reversed graph. Its root is one more block, which follows every block that ends the wave.
fn post_dominators(Subject { function, flow, .. }: Subject<'_>) -> Dominators {
    let exit = Block(function.block_count() as u32);
    let ends = |block: Block| function.successors(block).len() == 0;
    let last_blocks: Vec<Block> = flow.order().iter().copied().filter(|block| ends(*block)).collect();
    let mut seen = vec![false; function.block_count()];
    let (mut order, mut stack) = (Vec::new(), vec![(exit, last_blocks.iter())]);
    while let Some((block, sources)) = stack.last_mut() {
        if let Some(source) = sources.find(|source| !seen[source.index()]) {
            seen[source.index()] = true;
            stack.push((*source, flow.predecessors(*source).iter()));
        } else {
            order.push(*block);
            stack.pop();
        }
    }
    order.reverse();
    Dominators::of_graph(exit.index() + 1, &order, |block| {
        function.successors(block).chain(ends(block).then_some(exit))
    })
}

struct Explorer<'a> {
    subject: Subject<'a>,
    path: &'a mut OwnPath,
    /// By value: the last sweep that computed it, and what came of that. What a sweep skips is unknown in it.
    held: Vec<(u32, Held)>,
    /// By position: the last sweep that reached it.
    reached: Vec<u32>,
    sweep: u32,
    effort_left: usize,

    /// The parting that is being checked. A lane without a thread has none.
    branch: Option<Block>,
    facts: Formula,
    join: u32,
    floor: u32,
    /// The sweeps still to do, sorted by floor.
    entries: Vec<(u32, Phis)>,
    /// What the join's phis held on the first arrival.
    at_join: Option<Phis>,
    /// Room for what an edge carries.
    inputs: Phis,
    /// The position to run next. An edge that changes a loop's phis sets it back.
    next: u32,
}

impl<'a> Explorer<'a> {
    fn new(subject: Subject<'a>, path: &'a mut OwnPath) -> Self {
        let Subject { function, flow, .. } = subject;
        Self {
            subject,
            path,
            held: vec![(0, Held::Unknown); function.value_count()],
            reached: vec![0; flow.order().len()],
            sweep: 0,
            effort_left: EFFORT * (function.value_count() + 1000),
            branch: None,
            facts: Formula::TRUE,
            join: 0,
            floor: 0,
            entries: Vec::new(),
            at_join: None,
            inputs: Phis::new(),
            next: 0,
        }
    }

    /// Checks one parting, and gives the lowest position that either way passes through.
    fn compare_ways(&mut self, parting: &Parting, join: Option<Block>) -> Result<u32, Obstacle> {
        let Parting { block: branch, facts, .. } = *parting;
        self.entries.clear();
        let Subject { function, flow, .. } = self.subject;
        let end = flow.order().len() as u32;
        self.join = match join {
            None => return Err(self.obstacle(branch, "may never end")),
            Some(exit) if exit.index() == function.block_count() => end,
            Some(block) => flow.position(block).unwrap_or(end),
        };
        (self.branch, self.facts, self.floor, self.at_join) = (Some(branch), facts, u32::MAX, None);
        self.sweep += 1;
        for way in function.successors(branch) {
            self.take_edge(branch, way)?;
        }
        self.run_sweeps()?;

        let position = flow.position(branch).unwrap_or(0);
        // If the lane could come back here from beyond the join, a value that only this stretch uses would outlive it.
        let comes_back =
            |block: &Block| flow.predecessors(*block).last().and_then(|from| flow.position(*from)) >= Some(self.join);
        if self.floor <= position && flow.order()[self.floor as usize + 1..self.join as usize].iter().any(comes_back) {
            return Err(self.obstacle(branch, "lies in a loop with several entries"));
        }
        Ok(self.floor.min(position + 1).min(self.join))
    }

    /// Checks that a lane without a thread does nothing, so that it needs no invocation.
    fn follow_spare_lane(&mut self) -> Result<(), Obstacle> {
        (self.branch, self.facts, self.join) = (None, Formula::TRUE, self.reached.len() as u32);
        self.entries = vec![(0, Phis::new())];
        self.run_sweeps()
    }

    fn obstacle(&self, block: Block, reason: &'static str) -> Obstacle {
        Obstacle { reason, at: self.subject.function.last(self.branch.unwrap_or(block)).unwrap_or(Value(0)) }
    }

    fn live_phis(&self, block: Block) -> impl Iterator<Item = Value> + use<'a> {
        let Subject { function, usage, .. } = self.subject;
        function.phis(block).filter(move |phi| usage.is_live(*phi))
    }

    fn run_sweeps(&mut self) -> Result<(), Obstacle> {
        let flow = self.subject.flow;
        while let Some((floor, phis)) = self.entries.pop() {
            (self.floor, self.sweep) = (floor, self.sweep + 1);
            self.reached[floor as usize] = self.sweep;
            for (phi, held) in phis {
                self.held[phi.index()] = (self.sweep, held);
            }
            self.next = floor;
            while self.next < self.join {
                let (position, block) = (self.next, flow.order()[self.next as usize]);
                (self.next, self.effort_left) = (position + 1, self.effort_left.saturating_sub(1));
                if self.effort_left == 0 {
                    return Err(self.obstacle(block, "takes too long to follow"));
                }
                if self.reached[position as usize] == self.sweep {
                    self.run_block(block, position)?;
                    self.leave(block)?;
                }
            }
        }
        Ok(())
    }

    /// Takes each way that the wave could take with this lane in it.
    fn leave(&mut self, block: Block) -> Result<(), Obstacle> {
        let function = self.subject.function;
        let ways = function.successors(block);
        if ways.len() == 0 && (self.join as usize) < self.reached.len() {
            return Err(self.obstacle(block, "has a way that ends before its join"));
        }
        let condition =
            function.last(block).and_then(|last| function.operands(last).first()).map(|flag| self.get(*flag));
        let barred = [Formula::FALSE, self.facts].map(|bit| condition == Some(Held::Mask(bit)));
        ways.zip(barred).filter(|(_, is_barred)| !is_barred).try_for_each(|(target, _)| self.take_edge(block, target))
    }

    fn take_edge(&mut self, from: Block, to: Block) -> Result<(), Obstacle> {
        let Subject { function, flow, .. } = self.subject;
        let position = flow.position(to).unwrap_or(u32::MAX);
        if position > self.join {
            return Err(self.obstacle(from, "has a way that passes its join"));
        }
        let mut inputs = std::mem::take(&mut self.inputs);
        inputs.clear();
        for phi in self.live_phis(to) {
            inputs.push((phi, function.phi_input(phi, from).map_or(Held::Unknown, |input| self.get(input))));
        }
        if position == self.join {
            self.arrive(to, &inputs)?;
        } else if position < self.floor {
            match self.entries.binary_search_by_key(&position, |(floor, _)| *floor) {
                Ok(index) => {
                    let earlier = self.entries[index].1.iter_mut();
                    earlier.zip(&inputs).for_each(|((_, held), (_, input))| *held = held.meet(*input));
                }
                Err(index) => self.entries.insert(index, (position, inputs.clone())),
            }
        } else {
            let is_new = std::mem::replace(&mut self.reached[position as usize], self.sweep) != self.sweep;
            let mut changed = is_new;
            for (phi, input) in &inputs {
                let held = &mut self.held[phi.index()];
                if is_new {
                    *held = (self.sweep, *input);
                } else if held.1 != *input && held.1 != Held::Unknown {
                    (held.1, changed) = (Held::Unknown, true);
                }
            }
            if changed {
                self.next = self.next.min(position);
            }
        }
        self.inputs = inputs;
        Ok(())
    }

    fn arrive(&mut self, join: Block, phis: &Phis) -> Result<(), Obstacle> {
        let Subject { function, flow, dominators, usage, .. } = self.subject;
        let reason = "gives a value that depends on whether other lanes were active";
        let first = self.at_join.get_or_insert_with(|| phis.clone());
        if let Some((_, (at, _))) = first.iter().zip(phis).find(|(first, now)| first.1.meet(now.1) == Held::Unknown) {
            return Err(Obstacle { reason, at: *at });
        }

        let above = std::iter::successors(dominators.parent(join), |block| dominators.parent(*block));
        let floor = self.floor;
        for block in above.take_while(|block| flow.position(*block) >= Some(floor)) {
            for value in function.insts(block) {
                self.effort_left = self.effort_left.saturating_sub(1);
                if usage.last_use(value) >= self.join && !self.is_unchanged(value) {
                    return Err(Obstacle { reason, at: value });
                }
            }
        }
        Ok(())
    }

    /// Whether the value had been computed before the branch, and still holds what it held then.
    fn is_unchanged(&mut self, value: Value) -> bool {
        let held = self.get(value);
        held != Held::Unknown
            && (self.subject.function[value].op == Op::CONST || self.precedes_branch(value))
            && held == self.old(value)
    }

    fn precedes_branch(&self, value: Value) -> bool {
        let blocks = self.subject.function.block_of(value).zip(self.branch);
        blocks.is_some_and(|(block, branch)| self.subject.dominators.dominates(block, branch))
    }

    #[inline]
    fn get(&mut self, value: Value) -> Held {
        let Subject { function, flow, .. } = self.subject;
        match self.held[value.index()] {
            (sweep, held) if sweep == self.sweep => held,
            _ if function.block_of(value).and_then(|block| flow.position(block)) < Some(self.floor) => self.old(value),
            _ => Held::Unknown,
        }
    }

    /// What a value held at the branch, in the simplest terms.
    fn old(&mut self, mut value: Value) -> Held {
        let function = self.subject.function;
        if function[value].ty == Type::MASK {
            if self.path.wrong_when(value).is_some() {
                return Held::Unknown;
            }
            return Held::Mask(self.path.formulas.and(self.facts, self.path.mask(function, value)));
        }
        loop {
            self.effort_left = self.effort_left.saturating_sub(1);
            value = match (function[value].op, function.operands(value)) {
                (Op::CONST, _) => return Held::Constant(function[value].immediate),
                (Op::COPY, &[source]) => source,
                (Op::SELECT, &[mask, on, off]) if self.effort_left > 0 => {
                    match self.path.formulas.decide(self.facts, self.path.mask(function, mask)) {
                        Some(set) => [off, on][usize::from(set)],
                        None => return Held::Old(value),
                    }
                }
                _ => return Held::Old(value),
            };
        }
    }

    /// A block that the lane had not passed before the branch has no old values, so only its notable ones can be known.
    fn run_block(&mut self, block: Block, position: u32) -> Result<(), Obstacle> {
        let Subject { function, dominators, usage, .. } = self.subject;
        if self.branch.is_some_and(|branch| dominators.dominates(block, branch)) {
            let mut live =
                function.insts(block).filter(|value| usage.is_live(*value) && function[*value].op != Op::PHI);
            live.try_for_each(|value| self.run(value))
        } else {
            usage.notable_at(position).try_for_each(|value| self.run(value))
        }
    }

    #[inline(always)]
    fn run(&mut self, value: Value) -> Result<(), Obstacle> {
        let function = self.subject.function;
        self.effort_left = self.effort_left.saturating_sub(1);
        let (op, operands) = (function[value].op, function.operands(value));
        let is_harmless = match (op, operands.last()) {
            // A pixel may go either way to its end only if it dies on both.
            (Op::FINISH, Some(kept)) => self.get(*kept) == Held::Mask(Formula::FALSE),
            (Op::END, _) => !function.may_have(Op::FINISH),
            _ if op.info().effect != Effect::Writes => true,
            // Compilers save whole registers around a call. Nobody reads the scratch of a lane without a thread.
            (Op::STORE, _) if self.branch.is_none() && function[operands[0]].op == Op::PRIVATE => true,
            (Op::STORE | Op::STORE_FORMATTED | Op::ATOMIC | Op::EXPORT, Some(mask)) => {
                self.get(*mask) == Held::Mask(Formula::FALSE)
            }
            // A barrier among parted lanes is refused by its position.
            _ => matches!(op, Op::BARRIER | Op::FENCE),
        };
        if !is_harmless {
            return Err(Obstacle { reason: "may act in a lane that is only carried along", at: value });
        }
        self.held[value.index()] = (self.sweep, self.evaluate(value, op, operands));
        Ok(())
    }

    #[inline(always)]
    fn evaluate(&mut self, value: Value, op: Op, operands: &[Value]) -> Held {
        let (set, clear) = (Held::Mask(self.facts), Held::Mask(Formula::FALSE));
        let is_mask = self.subject.function[value].ty == Type::MASK;
        match (op, operands) {
            (Op::COPY, &[source]) => self.get(source),
            (Op::ANY, &[mask]) => self.get(mask).meet(set),
            (Op::LAUNCHED, _) if self.branch.is_none() => clear,
            (Op::LAUNCHED, _) => self.old(value),
            (Op::SELECT, &[mask, on, off]) => match self.get(mask) {
                mask if mask == clear => self.get(off),
                mask if mask == set => self.get(on),
                _ => self.get(on).meet(self.get(off)),
            },
            (Op::NOT, &[a]) if is_mask => match self.get(a) {
                Held::Mask(a) => Held::Mask(self.path.formulas.and(self.facts, !a)),
                _ => Held::Unknown,
            },
            (Op::AND | Op::OR | Op::XOR, &[a, b]) if is_mask => match (op, self.get(a), self.get(b)) {
                (Op::AND, Held::Mask(a), Held::Mask(b)) => Held::Mask(self.path.formulas.and(a, b)),
                (Op::OR, Held::Mask(a), Held::Mask(b)) => Held::Mask(self.path.formulas.or(a, b)),
                (_, Held::Mask(a), Held::Mask(b)) => {
                    let not_b = self.path.formulas.and(self.facts, !b);
                    Held::Mask(self.path.formulas.select(a, not_b, b))
                }
                (Op::AND, a, b) if a == clear || b == clear => clear,
                (Op::OR, a, b) if a == set || b == set => set,
                _ => Held::Unknown,
            },
            // Only what a loop computes again can be needed after it, and unchanged operands give the old result.
            _ if self.subject.usage.last_use(value) >= self.join
                && op.info().effect == Effect::Pure
                && matches!(op.info().lanes, Lanes::Each | Lanes::Differ)
                && self.precedes_branch(value)
                && operands.iter().all(|operand| self.is_unchanged(*operand)) =>
            {
                self.old(value)
            }
            _ => Held::Unknown,
        }
    }
}
