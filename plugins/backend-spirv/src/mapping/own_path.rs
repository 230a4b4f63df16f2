//! Follows a lane that branches on its own bit where the wave branches on `any`, and works out its masks.
//!
//! A mask phi at the head of a loop is first guessed to keep the value that it enters with, which is true of EXEC for
//! a lane that leaves as soon as it can. If a back edge refutes a guess, the walk starts again without it.

use hotshade_plugin_api::ir::{Block, Function, Lanes, Op, Stage, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::agreement::agrees_within;
use super::formula::{Formula, Formulas};
use super::{KnownMasks, Obstacle, Subject};

/// After this many walks, nothing is guessed.
const MAX_GUESSING_WALKS: usize = 4;

/// A branch that the wave may take one way while a lone lane takes the other.
pub(super) struct Parting {
    pub(super) block: Block,
    /// The way that the lone lane takes.
    pub(super) alone: Block,
    /// What is known of such a lane.
    pub(super) facts: Formula,
}

pub(super) struct OwnPath {
    pub(super) formulas: Formulas,
    masks: Vec<Formula>,
    /// By block: what holds whenever the lane is there.
    facts: Vec<Formula>,
    /// By value: the case in which the lane's own bit gets an `any` wrong, which is false for any other value.
    inexact: Vec<Formula>,
    pub(super) known: KnownMasks,
    pub(super) partings: Vec<Parting>,
    /// The barriers, and the instructions that need a whole quad.
    pub(super) gatherings: Vec<Value>,
    /// Some lanes of the last wave have no thread, and the code can tell.
    pub(super) has_spare_lanes: bool,
}

pub(super) fn follow(subject: Subject<'_>) -> Result<OwnPath, Obstacle> {
    let mut refuted = Vec::new();
    for walk in 0.. {
        let guessing = walk < MAX_GUESSING_WALKS;
        let mut walker = Walker {
            subject,
            path: OwnPath::new(subject.function),
            guesses: Vec::new(),
            phis: Vec::new(),
            launched: None,
        };
        for (block, position) in subject.flow.order().iter().zip(0..) {
            walker.enter(*block, |phi| guessing && refuted.binary_search(&phi).is_err());
            walker.run(*block, position)?;
        }
        let wrong = walker.check_back_edges()?;
        if wrong.is_empty() {
            return Ok(walker.path);
        }
        refuted.extend(wrong);
        refuted.sort_unstable();
    }
    unreachable!("a walk without guesses has none to refute")
}

/// The value under any `not`s and copies, and whether it is negated.
fn strip(function: &Function, mut value: Value) -> (Value, bool) {
    let mut negated = false;
    for _ in 0..16 {
        let op @ (Op::NOT | Op::COPY) = function[value].op else { break };
        (value, negated) = (function.operands(value)[0], negated ^ (op == Op::NOT));
    }
    (value, negated)
}

impl OwnPath {
    fn new(function: &Function) -> Self {
        Self {
            formulas: Formulas::new(function.block_count()),
            masks: vec![Formula::FALSE; function.value_count()],
            facts: vec![Formula::TRUE; function.block_count()],
            inexact: vec![Formula::FALSE; function.value_count()],
            known: KnownMasks::default(),
            partings: Vec::new(),
            gatherings: Vec::new(),
            has_spare_lanes: false,
        }
    }

    /// The lane's bit of a mask.
    #[inline]
    pub(super) fn mask(&self, function: &Function, value: Value) -> Formula {
        function.as_constant(value).map_or(self.masks[value.index()], |bits| Formula::constant(bits != 0))
    }

    /// When the value is an inexact `any`, or a `not` or a copy of one: the case in which the lane gets it wrong.
    #[inline]
    pub(super) fn wrong_when(&self, value: Value) -> Option<Formula> {
        Some(self.inexact[value.index()]).filter(|case| *case != Formula::FALSE)
    }
}

struct Walker<'a> {
    subject: Subject<'a>,
    path: OwnPath,
    /// The mask phis that have a back edge, each with the value that it was guessed to keep.
    guesses: Vec<(Value, Option<bool>)>,
    /// All the live mask phis.
    phis: Vec<Value>,
    /// Whether the lane is launched, which it is unless it may be a helper.
    launched: Option<Formula>,
}

impl Walker<'_> {
    /// What holds when the lane goes from one block to the next.
    fn facts_on_edge(&mut self, from: Block, to: Block) -> Formula {
        let function = self.subject.function;
        let facts = self.path.facts[from.index()];
        let Some(&[condition]) = function.last(from).map(|last| function.operands(last)) else { return facts };
        // Scalar conditions say nothing about EXEC, and would only make the formulas grow.
        if function[strip(function, condition).0].op != Op::ANY {
            return facts;
        }
        let set = self.path.mask(function, condition);
        self.path.formulas.and(facts, if function.successors(from).next() == Some(to) { set } else { !set })
    }

    /// Works out the facts of a block and its mask phis.
    fn enter(&mut self, block: Block, may_guess: impl Fn(Value) -> bool) {
        let Subject { function, flow, dominators, usage, .. } = self.subject;
        let sources = flow.predecessors(block);
        let (earlier, later) =
            sources.split_at(sources.partition_point(|from| flow.position(*from) < flow.position(block)));
        let is_natural = later.iter().all(|from| dominators.dominates(block, *from));
        self.path.facts[block.index()] = match (earlier, dominators.parent(block)) {
            ([only], _) if is_natural => self.facts_on_edge(*only, block),
            (_, Some(parent)) => self.path.facts[parent.index()],
            (_, None) => Formula::TRUE,
        };

        let mut gates = SmallVec::new();
        for phi in function.phis(block).filter(|phi| function[*phi].ty == Type::MASK && usage.is_live(*phi)) {
            self.phis.push(phi);
            if gates.is_empty() {
                gates = self.gates(block, earlier);
            }
            let mut entering = Formula::FALSE;
            for (from, gate) in earlier.iter().zip(&gates) {
                let input =
                    function.phi_input(phi, *from).map_or(Formula::FALSE, |input| self.path.mask(function, input));
                entering = self.path.formulas.select(*gate, input, entering);
            }
            if !later.is_empty() {
                let facts = self.path.facts[block.index()];
                let guess = self.path.formulas.decide(facts, entering).filter(|_| is_natural && may_guess(phi));
                entering = guess.map_or_else(|| self.path.formulas.unknown(), Formula::constant);
                self.guesses.push((phi, guess));
            }
            self.path.masks[phi.index()] = entering;
        }
    }

    /// For each source of a block: when the lane came from it, given that it came from no later one.
    fn gates(&mut self, block: Block, sources: &[Block]) -> SmallVec<[Formula; 4]> {
        if sources.len() == 1 {
            return smallvec![Formula::TRUE];
        }
        let mut before = Formula::FALSE;
        let gate = |from: &Block| {
            let facts = self.facts_on_edge(*from, block);
            let formulas = &mut self.path.formulas;
            let either = formulas.unknown();
            let not_earlier = formulas.or(either, !before);
            let gate = if before == Formula::FALSE { Formula::TRUE } else { formulas.and(facts, not_earlier) };
            before = formulas.or(before, facts);
            gate
        };
        sources.iter().map(gate).collect()
    }

    fn run(&mut self, block: Block, position: u32) -> Result<(), Obstacle> {
        let Subject { function, usage, .. } = self.subject;
        let facts = self.path.facts[block.index()];
        // Nearly every mask operand in a block is the EXEC of the instruction before.
        let mut last_verdict = None;
        for value in usage.notable_at(position) {
            let inst = &function[value];
            for (index, operand) in function.operands(value).iter().enumerate() {
                if function[*operand].ty != Type::MASK || function[*operand].op == Op::CONST {
                    continue;
                }
                let verdict = match last_verdict {
                    Some((mask, verdict)) if mask == *operand => verdict,
                    _ if self.passes_on_inexact_any(block, value, *operand)? => continue,
                    _ => self.path.formulas.decide(facts, self.path.masks[operand.index()]),
                };
                last_verdict = Some((*operand, verdict));
                if let Some(set) = verdict {
                    self.path.known.record(value, index, set, function.value_count());
                }
            }
            if inst.ty == Type::MASK {
                self.path.masks[value.index()] = self.formula_of(value, facts);
            }
            if inst.op == Op::BARRIER || self.subject.needs_its_quad(value) {
                self.path.gatherings.push(value);
            } else if !matches!(inst.op.info().lanes, Lanes::Each | Lanes::Differ) && !self.sees_only_itself(value) {
                return Err(Obstacle { reason: "looks at other lanes", at: value });
            }
        }
        Ok(())
    }

    /// An inexact `any` may decide a branch, which is checked as a parting. As data it would be wrong.
    fn passes_on_inexact_any(&mut self, block: Block, user: Value, operand: Value) -> Result<bool, Obstacle> {
        let Some(case) = self.path.wrong_when(operand) else { return Ok(false) };
        match self.subject.function[user].op {
            Op::NOT | Op::COPY => self.path.inexact[user.index()] = case,
            Op::BRANCH => {
                let facts = self.path.formulas.and(self.path.facts[block.index()], case);
                let is_negated = strip(self.subject.function, operand).1;
                let alone = self.subject.function.successors(block).nth(usize::from(!is_negated)).unwrap_or(block);
                self.path.partings.push(Parting { block, alone, facts });
            }
            _ => return Err(Obstacle { reason: "uses a vote of the wave as data", at: user }),
        }
        Ok(true)
    }

    fn formula_of(&mut self, value: Value, facts: Formula) -> Formula {
        let function = self.subject.function;
        let operands = function.operands(value);
        let mask = |index: usize| self.path.mask(function, operands[index]);
        match function[value].op {
            Op::COPY => mask(0),
            Op::NOT => !mask(0),
            op @ (Op::AND | Op::OR | Op::XOR) => match (op, mask(0), mask(1)) {
                (Op::AND, a, b) => self.path.formulas.and(a, b),
                (Op::OR, a, b) => self.path.formulas.or(a, b),
                (_, a, b) => self.path.formulas.select(a, !b, b),
            },
            Op::SELECT => {
                let [condition, on, off] = [0, 1, 2].map(mask);
                self.path.formulas.select(condition, on, off)
            }
            Op::LAUNCHED => {
                self.path.has_spare_lanes = function.stage == Stage::COMPUTE;
                let (subject, formulas) = (self.subject, &mut self.path.formulas);
                *self
                    .launched
                    .get_or_insert_with(|| if subject.has_helpers() { formulas.unknown() } else { Formula::TRUE })
            }
            Op::WHOLE_QUADS if function[operands[0]].op == Op::LAUNCHED => Formula::TRUE,
            Op::WHOLE_QUADS => {
                let (own, others) = (mask(0), self.path.formulas.unknown());
                self.path.formulas.or(own, others)
            }
            Op::ANY => {
                let a = mask(0);
                let in_other_lanes = self.uniform_factor(operands[0], 0);
                let wrong = self.path.formulas.and(!a, in_other_lanes);
                if self.path.formulas.and(facts, wrong) != Formula::FALSE {
                    self.path.inexact[value.index()] = wrong;
                }
                a
            }
            _ => self.path.formulas.unknown(),
        }
    }

    /// What must hold in this lane if any lane has the mask set. Compilers test a scalar flag as `exec & flag`.
    fn uniform_factor(&mut self, mask: Value, depth: u32) -> Formula {
        let function = self.subject.function;
        match (function[mask].op, function.operands(mask)) {
            _ if self.subject.is_uniform(mask) => self.path.mask(function, mask),
            (Op::AND, &[a, b]) if depth < 4 => {
                let [a, b] = [(a, b), (b, a)].map(|(flag, exec)| match self.uniform_factor(flag, depth + 1) {
                    Formula::TRUE if agrees_within(self.subject, flag, exec) => {
                        self.path.formulas.or(!self.path.mask(function, exec), self.path.mask(function, flag))
                    }
                    factor => factor,
                });
                self.path.formulas.and(a, b)
            }
            _ => Formula::TRUE,
        }
    }

    /// Whether an op that could look at other lanes is sure to find there what this lane has.
    fn sees_only_itself(&self, value: Value) -> bool {
        let subject @ Subject { function, .. } = self.subject;
        let operands = function.operands(value);
        match function[value].op {
            Op::ANY => true,
            Op::MASK_BITS | Op::READ_LANE | Op::SHUFFLE => subject.is_uniform(operands[0]),
            // A scalar that was computed in a vector register, under an EXEC that this lane is in.
            Op::READ_FIRST => {
                let in_mask = self.path.known.operands(value).get(1) == Some(true);
                subject.is_uniform(operands[0]) || (in_mask && agrees_within(subject, operands[0], operands[1]))
            }
            _ => false,
        }
    }

    /// Checks what could not be seen on the way forward, and gives the phis whose guess was wrong.
    fn check_back_edges(&mut self) -> Result<Vec<Value>, Obstacle> {
        let function = self.subject.function;
        for &phi in &self.phis {
            if function.operands(phi).iter().any(|input| self.path.wrong_when(*input).is_some()) {
                return Err(Obstacle { reason: "uses a vote of the wave as data", at: phi });
            }
        }
        let mut wrong = Vec::new();
        for (phi, guess) in std::mem::take(&mut self.guesses) {
            let (Some(guess), Some(header)) = (guess, function.block_of(phi)) else { continue };
            for (from, input) in function.phi_inputs(phi) {
                let (facts, input) = (self.facts_on_edge(from, header), self.path.mask(function, input));
                if self.path.formulas.and(facts, if guess { !input } else { input }) != Formula::FALSE {
                    wrong.push(phi);
                }
            }
        }
        Ok(wrong)
    }
}
