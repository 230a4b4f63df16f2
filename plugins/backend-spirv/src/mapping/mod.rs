//! Chooses how a guest wave is laid over the host's invocations.
//!
//! Most shaders never let one lane see another. Each invocation can then be a wave of one lane, which needs no
//! subgroups and branches as the source did. That is taken only where it is proved right:
//!
//! 1. [`own_path`] follows a lone lane, and checks that it observes no other.
//! 2. [`detour`] shows that where the wave would have dragged the lane along, nothing happens to it.
//! 3. [`order`] finds the memory accesses that rely on the lanes' moving in step.
//!
//! Otherwise one subgroup runs each wave, with as many lanes on each invocation as that takes. A draw has no
//! subgroups to rely on, so there a wave is one vertex or one quad, and [`spread`] finds what its other lanes add.

mod address;
mod agreement;
mod detour;
mod formula;
mod known;
mod lending;
mod order;
mod own_path;
mod spread;
mod wave;

use std::cell::OnceCell;

use hotshade_plugin_api::compile::{Feature, Mapping, Target};
use hotshade_plugin_api::ir::analysis::{Dominators, Flow, Uniformity};
use hotshade_plugin_api::ir::{Function, Lanes, Op, Stage, Value};

pub(crate) use address::Footprint;
pub(crate) use known::KnownMasks;
pub(crate) use lending::{Lent, Loan};
pub(crate) use wave::WaveLayout;

use crate::usage::Usage;
use spread::Spread;

/// A function with its analyses.
#[derive(Clone, Copy)]
struct Subject<'a> {
    function: &'a Function,
    flow: &'a Flow,
    dominators: &'a Dominators,
    /// Made when a short search does not settle a question, which is seldom.
    uniformity: &'a OnceCell<Uniformity>,
    usage: &'a Usage,
}

/// The ops for which a pixel needs the rest of its quad.
const QUAD_OPS: [Op; 4] = [Op::QUAD_SHUFFLE, Op::WHOLE_QUADS, Op::SAMPLE, Op::QUERY_LEVEL];

impl Subject<'_> {
    fn needs_its_quad(&self, value: Value) -> bool {
        self.function.stage == Stage::PIXEL && QUAD_OPS.contains(&self.function[value].op)
    }

    /// Whether what a helper computes can reach a pixel.
    fn has_helpers(&self) -> bool {
        self.function.stage == Stage::PIXEL && self.usage.notable().any(|value| self.needs_its_quad(value))
    }

    fn is_uniform(&self, value: Value) -> bool {
        let analysed = || self.uniformity.get_or_init(|| Uniformity::new(self.function, self.flow)).is_uniform(value);
        let searched = self.uniformity.get().map_or_else(|| self.search_uniform(value, &mut 64), |_| None);
        searched.unwrap_or_else(analysed)
    }

    fn search_uniform(&self, value: Value, steps: &mut u32) -> Option<bool> {
        *steps = steps.checked_sub(1)?;
        match self.function[value].op.info().lanes {
            Lanes::Each => {
                for operand in self.function.operands(value) {
                    if !self.search_uniform(*operand, steps)? {
                        return Some(false);
                    }
                }
                Some(true)
            }
            lanes => Some(lanes == Lanes::Gather),
        }
    }
}

/// Why lanes cannot run alone, and the instruction that shows it.
#[derive(Clone, Copy, Debug)]
struct Obstacle {
    reason: &'static str,
    at: Value,
}

/// What says which values an invocation computes more than once.
enum Copies {
    /// Lanes run alone.
    Never,
    UnlessUniform(Uniformity),
    AsSpread(Spread),
}

/// A mapping, with all that the emitter must know to follow it.
pub(crate) struct Choice {
    pub(crate) layout: WaveLayout,
    pub(crate) usage: Usage,
    copies: Copies,
    /// Helpers must know that they are helpers, since pixels can see what they compute.
    pub(crate) sees_helpers: bool,
    pub(crate) known: KnownMasks,
    pub(crate) lent: Lent,
    /// The accesses that all of a wave's lanes must reach before any goes on, sorted.
    pub(crate) meetings: Vec<Value>,
    /// The barriers, fences and meetings that no write to a buffer can precede, sorted.
    pub(crate) before_writes: Vec<Value>,
}

impl Choice {
    /// Whether all the lanes that the mapping runs together hold the same.
    #[inline]
    pub(crate) fn is_uniform(&self, value: Value) -> bool {
        match &self.copies {
            Copies::Never => true,
            Copies::UnlessUniform(uniformity) => uniformity.is_uniform(value),
            Copies::AsSpread(_) => false,
        }
    }

    /// Whether the value's first copy cannot stand for the others.
    #[inline]
    pub(crate) fn has_copies(&self, value: Value) -> bool {
        if let Copies::AsSpread(spread) = &self.copies { spread.has_copies(value) } else { !self.is_uniform(value) }
    }

    /// Whether only the first copy of a mask can be set.
    pub(crate) fn is_only_first(&self, mask: Value) -> bool {
        matches!(&self.copies, Copies::AsSpread(spread) if spread.is_clear(mask))
    }
}

/// Takes the cheapest mapping that is right. `allow_one_lane` is off only to test or to time the general one.
pub(crate) fn choose(function: &Function, flow: &Flow, target: &Target, allow_one_lane: bool) -> Choice {
    let (mut usage, uniformity) = (Usage::new(function, flow), OnceCell::new());
    let is_compute = function.stage == Stage::COMPUTE;
    let meetings = if is_compute { order::meetings(function, flow, &usage) } else { Vec::new() };
    let before_writes = order::before_writes(function, flow, &usage, &meetings);
    let starves_helpers = function.stage == Stage::PIXEL && target.has(Feature::LAVAPIPE);
    let lend = |usage: &Usage, alone| match starves_helpers {
        true => Lent::new(function, flow, usage, alone),
        false => Lent::default(),
    };
    // In a draw, a lone lane would miss what the spare lanes write to the LDS.
    if allow_one_lane
        && (is_compute || !function.may_have(Op::SHARED) || function.placed().all(|(_, inst)| inst.op != Op::SHARED))
    {
        let dominators = Dominators::new(function, flow);
        let subject = Subject { function, flow, dominators: &dominators, uniformity: &uniformity, usage: &usage };
        let lent = lend(&usage, true);
        match prove_lanes_independent(subject, &meetings, &lent) {
            Ok(known) => {
                let (layout, sees_helpers) = (WaveLayout::one_lane(function), !is_compute && subject.has_helpers());
                usage.drop_known(function, &known);
                return Choice {
                    layout,
                    usage,
                    copies: Copies::Never,
                    sees_helpers,
                    known,
                    lent,
                    meetings,
                    before_writes,
                };
            }
            Err(Obstacle { reason, at }) => {
                let (mapping, inst) = (Mapping::ONE_LANE, &function[at]);
                log::debug!("no {mapping} mapping: {} at +{:#x} {reason}", inst.op, inst.origin);
            }
        }
    }
    let (layout, copies) = if is_compute {
        let uniformity = uniformity.into_inner().unwrap_or_else(|| Uniformity::new(function, flow));
        (WaveLayout::general(function, target), Copies::UnlessUniform(uniformity))
    } else {
        let spread = Spread::new(function, flow, &usage);
        (WaveLayout::of_draw(function, spread.is_needed()), Copies::AsSpread(spread))
    };
    let (sees_helpers, known, lent) = (function.stage == Stage::PIXEL, KnownMasks::default(), lend(&usage, false));
    Choice { layout, usage, copies, sees_helpers, known, lent, meetings, before_writes }
}

fn prove_lanes_independent(subject: Subject<'_>, meetings: &[Value], lent: &Lent) -> Result<KnownMasks, Obstacle> {
    let Subject { function, flow, .. } = subject;
    let mut path = own_path::follow(subject)?;
    let divergent = detour::check(subject, &mut path)?;

    // Lanes that have parted can meet only at a workgroup barrier, which every invocation must reach.
    let parted =
        |value| function.block_of(value).and_then(|at| flow.position(at)).is_some_and(|at| divergent[at as usize]);
    let one_wave = || function.group_size().iter().product::<u32>() <= function.wave_size();
    if let Some(at) = meetings.iter().copied().find(|access| !one_wave() || parted(*access)) {
        return Err(Obstacle { reason: "relies on the order of another lane's access", at });
    }
    if let Some(at) = path.gatherings.iter().copied().chain(lent.loads()).find(|gathering| parted(*gathering)) {
        return Err(Obstacle { reason: "lies where lanes may have parted", at });
    }
    Ok(path.known)
}
