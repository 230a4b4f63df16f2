//! Chooses how a guest wave is laid over the host's invocations.
//!
//! Most shaders never let one lane see another. Each invocation can then be a wave of one lane, which needs no
//! subgroups and branches as the source did. That is taken only where it is proved right:
//!
//! 1. [`own_path`] follows a lone lane, and checks that it observes no other.
//! 2. [`detour`] shows that where the wave would have dragged the lane along, nothing happens to it.
//! 3. [`order`] finds the memory accesses that rely on the lanes' moving in step.
//!
//! Otherwise one subgroup runs each wave, with as many lanes on each invocation as that takes.

mod detour;
mod formula;
mod known;
mod order;
mod own_path;
mod wave;

use std::cell::OnceCell;

use hotshade_plugin_api::compile::{Mapping, Target};
use hotshade_plugin_api::ir::analysis::{Dominators, Flow, Uniformity};
use hotshade_plugin_api::ir::{Function, Lanes, Op, Value};

pub(crate) use known::KnownMasks;
pub(crate) use wave::WaveLayout;

use crate::usage::Usage;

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

impl Subject<'_> {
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

/// A mapping, with all that the emitter must know to follow it.
pub(crate) struct Choice {
    pub(crate) layout: WaveLayout,
    pub(crate) usage: Usage,
    /// `None` if lanes run alone.
    uniformity: Option<Uniformity>,
    pub(crate) known: KnownMasks,
    /// The accesses that all of a wave's lanes must reach before any goes on, sorted.
    pub(crate) meetings: Vec<Value>,
}

impl Choice {
    /// Whether all the lanes that the mapping runs together hold the same.
    #[inline]
    pub(crate) fn is_uniform(&self, value: Value) -> bool {
        self.uniformity.as_ref().is_none_or(|uniformity| uniformity.is_uniform(value))
    }
}

/// Takes the cheapest mapping that is right. `allow_one_lane` is off only to test or to time the general one.
pub(crate) fn choose(function: &Function, flow: &Flow, target: &Target, allow_one_lane: bool) -> Choice {
    let (mut usage, uniformity) = (Usage::new(function, flow), OnceCell::new());
    let meetings = order::meetings(function, flow, &usage);
    if allow_one_lane {
        let dominators = Dominators::new(function, flow);
        let subject = Subject { function, flow, dominators: &dominators, uniformity: &uniformity, usage: &usage };
        match prove_lanes_independent(subject, &meetings) {
            Ok(known) => {
                usage.drop_known(function, &known);
                return Choice { layout: WaveLayout::one_lane(function), usage, uniformity: None, known, meetings };
            }
            Err(Obstacle { reason, at }) => {
                let (mapping, inst) = (Mapping::ONE_LANE, &function[at]);
                log::debug!("no {mapping} mapping: {} at +{:#x} {reason}", inst.op, inst.origin);
            }
        }
    }
    let uniformity = Some(uniformity.into_inner().unwrap_or_else(|| Uniformity::new(function, flow)));
    Choice { layout: WaveLayout::general(function, target), usage, uniformity, known: KnownMasks::default(), meetings }
}

fn prove_lanes_independent(subject: Subject<'_>, meetings: &[Value]) -> Result<KnownMasks, Obstacle> {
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
    if let Some(at) = path.barriers.iter().copied().find(|barrier| parted(*barrier)) {
        debug_assert_eq!(function[at].op, Op::BARRIER);
        return Err(Obstacle { reason: "lies where lanes may have parted", at });
    }
    Ok(path.known)
}
