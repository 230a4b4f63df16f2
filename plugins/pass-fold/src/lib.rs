//! `fold`: computes constants, applies identities, and follows constant branches.
//!
//! Blocks are visited in the order of control flow, so operands are folded before their users and one sweep is enough.
//! Only a loop can teach a phi something afterwards: that EXEC comes round unchanged, say. That earns another sweep.

mod fields;
mod masks;
mod rules;

use hotshade_plugin_api::compile::{Pass, Refusal, Target};
use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Block, Function, Op, Type, Value};
use hotshade_plugin_api::{Options, Plugin};

use rules::Folded;

const MAX_SWEEPS: usize = 3;

/// The pass.
pub struct Fold;

hotshade_plugin_api::builtin!(pass: Fold);

impl Plugin for Fold {
    const NAME: &'static str = "fold";
    const VERSION: &'static str = env!("CARGO_PKG_VERSION");
    const ABOUT: &'static str = "Computes constants, applies identities and follows constant branches";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Pass for Fold {
    fn run(&self, function: &mut Function, _: &Target) -> Result<bool, Refusal> {
        let mut changed = false;
        for _ in 0..MAX_SWEEPS {
            let flow = Flow::new(function);
            let dead = vec![false; function.block_count()];
            let mut sweep =
                Sweep { function, flow: &flow, dead, doubtful_phis: Vec::new(), changed, lost_edges: false };
            flow.order().iter().for_each(|block| sweep.fold_block(*block));
            let Sweep { doubtful_phis, lost_edges, .. } = sweep;
            changed = sweep.changed;
            if lost_edges {
                function.remove_unreachable();
            }
            if changed {
                function.update_all_operands();
            }
            let is_settled = |phi: &Value| {
                function.block_of(*phi).is_some()
                    && only_value(function, *phi, function.operands(*phi).iter().copied()).is_some()
            };
            if !doubtful_phis.iter().any(is_settled) {
                break;
            }
        }
        Ok(changed)
    }
}

struct Sweep<'a> {
    function: &'a mut Function,
    flow: &'a Flow,
    /// The blocks that have turned out to be unreachable.
    dead: Vec<bool>,
    /// The phis that have stayed, and would be worth another sweep if they had only one input after this one.
    doubtful_phis: Vec<Value>,
    changed: bool,
    lost_edges: bool,
}

impl Sweep<'_> {
    fn fold_block(&mut self, block: Block) {
        if self.lost_edges && !self.flow.predecessors(block).iter().any(|source| self.may_lead(*source, block)) {
            self.dead[block.index()] = true;
            return;
        }
        let mut next = self.function.first(block);
        while let Some(value) = rules::next_candidate(self.function, next) {
            next = self.function.next(value);
            if self.changed {
                self.function.update_operands(value);
            }
            match self.function[value].op {
                Op::PHI => self.fold_phi(value, block),
                Op::BRANCH => self.fold_branch(value),
                _ => self.fold_inst(value),
            }
        }
    }

    /// Whether an edge that the function had at the start may still be taken.
    fn may_lead(&self, source: Block, target: Block) -> bool {
        !self.lost_edges || !self.dead[source.index()] && self.function.successors(source).any(|next| next == target)
    }

    fn fold_phi(&mut self, phi: Value, block: Block) {
        let inputs = || self.function.phi_inputs(phi).filter(|(source, _)| self.may_lead(*source, block));
        // In a loop that has lost its way in, the only input left may be computed from the phi itself.
        let is_entered = || inputs().any(|(source, _)| self.flow.position(source) < self.flow.position(block));
        match only_value(self.function, phi, inputs().map(|(_, input)| input)) {
            Some(input) if !self.lost_edges || is_entered() => {
                self.function.replace_with_value(phi, input);
                self.changed = true;
            }
            _ if self.lost_edges || self.function[phi].ty == Type::MASK => self.doubtful_phis.push(phi),
            _ => {}
        }
    }

    fn fold_branch(&mut self, branch: Value) {
        let (condition, targets) = (self.function.operands(branch)[0], self.function[branch].immediate);
        if let Some(set) = self.function.as_constant(condition) {
            self.function.replace(branch, Op::JUMP, &[], if set != 0 { targets & 0xFFFF_FFFF } else { targets >> 32 });
            (self.changed, self.lost_edges) = (true, true);
        } else if let Some([inverse]) = self.function.as_op(condition, Op::NOT) {
            self.function.replace(branch, Op::BRANCH, &[inverse], targets.rotate_left(32));
            self.changed = true;
        }
    }

    /// Each rewrite takes its operands from further back, and may let another apply.
    #[inline(never)]
    fn fold_inst(&mut self, value: Value) {
        const MAX_REWRITES: usize = 4;
        for _ in 0..MAX_REWRITES {
            let Some(folded) = rules::fold(self.function, value) else { return };
            self.changed = true;
            match folded {
                Folded::Constant(bits) => return self.function.replace_with_constant(value, bits),
                Folded::Value(other) => return self.function.replace_with_value(value, other),
                Folded::Nothing => return self.function.remove(value),
                Folded::Nullary(op) => self.function.replace(value, op, &[], 0),
                Folded::Unary(op, a) => self.function.replace(value, op, &[a], 0),
                Folded::Binary(op, a, b) => self.function.replace(value, op, &[a, b], 0),
                Folded::WithConstant(op, a, bits) => {
                    let constant = self.function.add_constant(self.function[a].ty, bits);
                    self.function.replace(value, op, &[a, constant], 0);
                }
                Folded::Ternary(op, operands) => self.function.replace(value, op, &operands, 0),
            }
        }
    }
}

/// The one value among these inputs of a phi, apart from the phi itself.
fn only_value(function: &Function, phi: Value, inputs: impl Iterator<Item = Value>) -> Option<Value> {
    let mut inputs = inputs.filter(|input| *input != phi);
    let first = inputs.next()?;
    inputs.all(|input| function.is_same(input, first)).then_some(first)
}
