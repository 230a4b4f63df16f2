//! Finds the memory accesses that rely on a wave's lanes moving in step.
//!
//! On the guest, one lane's LDS write is there for every lane's next read, so a compiler drops the barrier between
//! them when the workgroup is one wave. The host promises no such thing, even within a subgroup. Global memory is
//! treated alike where the guest marks an access as coherent or puts a fence between two.
//!
//! Two LDS accesses need no order if their addresses show that no lane touches what another does.

use std::ops::RangeInclusive;

use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Access, Atomic, Formatted, Function, Op, Stage, Value};

use super::Footprint;
use crate::usage::Usage;

/// Kinds of access, a bit each. Each atomic that merely accumulates is a kind, since it commutes with itself.
type Kinds = u32;
const READ: Kinds = 1;
const WRITE: Kinds = 2;
/// Each try at moving a meeting out of a loop places them all again.
const MAX_HOISTS: usize = 8;

/// The accesses that some lanes may have made since all last met.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Pending {
    /// A bit for each of the LDS accesses that are [`Listed`].
    listed: u64,
    /// Of the other LDS accesses.
    shared: Kinds,
    coherent: Kinds,
    /// Of global memory, coherent or not.
    global: Kinds,
    /// Those of `global` that a fence has followed.
    fenced: Kinds,
}

impl Pending {
    fn union(self, other: Self) -> Self {
        Self {
            listed: self.listed | other.listed,
            shared: self.shared | other.shared,
            coherent: self.coherent | other.coherent,
            global: self.global | other.global,
            fenced: self.fenced | other.fenced,
        }
    }
}

/// The first different LDS accesses of a function, as many as a word has bits.
type Listed = Vec<(Kinds, Footprint)>;

/// An access, a fence or a barrier.
struct Step {
    value: Value,
    leaves: Pending,
    /// Its kinds, if it is an LDS access, and the listed ones that it must wait for.
    shared: Kinds,
    waits_for: u64,
}

impl Step {
    /// Whether it must wait for the other lanes' pending accesses.
    fn clashes_with(&self, pending: Pending) -> bool {
        // Streams of stores are the commonest coherent accesses by far, and only a fence asks for their order.
        let coherent = if self.leaves.coherent == WRITE { pending.coherent & !WRITE } else { pending.coherent };
        pending.listed & self.waits_for != 0
            || clash(pending.shared, self.shared)
            || clash(coherent, self.leaves.coherent)
            || clash(pending.fenced, self.leaves.global)
    }
}

fn clash(earlier: Kinds, later: Kinds) -> bool {
    later != 0 && earlier != 0 && (earlier != later || later & WRITE != 0)
}

/// The accesses, and the jumps into loops, ahead of which a wave's lanes must meet, sorted.
pub(super) fn meetings(function: &Function, flow: &Flow, usage: &Usage) -> Vec<Value> {
    let access = |value| Some((value, access_of(function, usage, value)?));
    // Coherent stores alone never clash.
    let is_ordered = |(value, access): (Value, Pending)| {
        access.shared | access.coherent & !WRITE != 0 || function[value].op == Op::FENCE
    };
    if !usage.notable().filter_map(access).any(is_ordered) || function.group_size() == [1; 3] {
        return Vec::new();
    }
    let steps = steps(function, usage.notable().filter_map(access));

    let mut meetings = place_meetings(function, flow, &steps, Vec::new());

    // Where a loop reads what was written before it, one meeting at its entry does for all its rounds.
    let mut entries = Vec::new();
    let around = |(entry, span): (Value, RangeInclusive<u32>)| {
        meetings.iter().any(|it| position(function, flow, *it).is_some_and(|at| span.contains(&at))).then_some(entry)
    };
    let candidates: Vec<_> = loops(function, flow).filter_map(around).take(MAX_HOISTS).collect();
    for entry in candidates {
        let hoisted = place_meetings(function, flow, &steps, [&entries[..], &[entry]].concat());
        if hoisted.len() <= meetings.len() {
            entries.push(entry);
            meetings = hoisted;
        }
    }
    meetings
}

fn position(function: &Function, flow: &Flow, value: Value) -> Option<u32> {
    function.block_of(value).and_then(|block| flow.position(block))
}

/// Each loop that one jump leads into: that jump, and the positions of the loop's blocks.
fn loops<'a>(function: &'a Function, flow: &'a Flow) -> impl Iterator<Item = (Value, RangeInclusive<u32>)> + 'a {
    flow.order().iter().zip(0..).filter_map(|(block, header)| {
        let &[entry, second, ..] = flow.predecessors(*block) else { return None };
        let latch = flow.position(*flow.predecessors(*block).last()?)?;
        let jump = function.last(entry).filter(|last| function[*last].op == Op::JUMP)?;
        (flow.position(entry)? < header && flow.position(second)? >= header).then_some((jump, header..=latch))
    })
}

/// Adds to the given meetings those that are still needed, each as late as it can be.
fn place_meetings(function: &Function, flow: &Flow, steps: &[Step], mut meetings: Vec<Value>) -> Vec<Value> {
    meetings.sort_unstable();
    let mut matters = true;
    let mut on_entry = vec![Pending::default(); function.block_count()];
    while std::mem::take(&mut matters) {
        let mut steps = steps.iter().peekable();
        for block in flow.order() {
            let mut pending = on_entry[block.index()];
            while let Some(step) = steps.next_if(|step| function.block_of(step.value) == Some(*block)) {
                match (function[step.value].op, meetings.binary_search(&step.value)) {
                    (Op::FENCE, _) => pending.fenced = pending.global,
                    (Op::BARRIER, _) | (_, Ok(_)) => pending = step.leaves,
                    (_, Err(index)) if step.clashes_with(pending) => {
                        meetings.insert(index, step.value);
                        pending = step.leaves;
                    }
                    _ => pending = pending.union(step.leaves),
                }
            }
            if function.last(*block).is_some_and(|jump| meetings.binary_search(&jump).is_ok()) {
                pending = Pending::default();
            }
            for target in function.successors(*block) {
                let merged = on_entry[target.index()].union(pending);
                let changed = std::mem::replace(&mut on_entry[target.index()], merged) != merged;
                matters |= changed && flow.position(target) <= flow.position(*block);
            }
        }
    }
    meetings
}

/// The barriers, fences and meetings that no write to a buffer can precede, sorted. With images, there are none.
pub(super) fn before_writes(function: &Function, flow: &Flow, usage: &Usage, meetings: &[Value]) -> Vec<Value> {
    let has_any = function.may_have(Op::BARRIER) || function.may_have(Op::FENCE) || !meetings.is_empty();
    if !has_any || function.stage != Stage::COMPUTE || function.may_have(Op::TEXEL) {
        return Vec::new();
    }
    let is_write = |value: &Value| access_of(function, usage, *value).is_some_and(|access| access.global & !READ != 0);
    let position = |value| position(function, flow, value);
    let first_write = usage.notable().find(is_write);
    // A loop around the write brings it ahead of all that the loop holds.
    let mut first_looped = None;
    for (header, block) in (0..first_write.and_then(position).map_or(0, |last| last + 1)).zip(flow.order()).rev() {
        let latch = flow.predecessors(*block).last().and_then(|from| flow.position(*from));
        if latch >= first_looped.or(first_write.and_then(position)) {
            first_looped = Some(header);
        }
    }
    let is_early =
        |value: &Value| Some(*value) != first_write && first_looped.is_none_or(|it| position(*value) < Some(it));
    let orders =
        |value: &Value| matches!(function[*value].op, Op::BARRIER | Op::FENCE) || meetings.binary_search(value).is_ok();
    let mut early: Vec<Value> = usage.notable().take_while(is_early).filter(orders).collect();
    let is_early_jump = |jump: &&Value| {
        let before_write = first_write.is_none_or(|write| position(**jump) < position(write));
        function[**jump].op == Op::JUMP && before_write && is_early(jump)
    };
    early.extend(meetings.iter().filter(is_early_jump));
    early.sort_unstable();
    early
}

fn steps(function: &Function, accesses: impl Iterator<Item = (Value, Pending)>) -> Vec<Step> {
    let (mut listed, mut steps, mut footprints) = (Listed::new(), Vec::new(), Vec::new());
    for (value, mut leaves) in accesses {
        let shared = leaves.shared;
        if shared != 0 {
            let entry = (shared, Footprint::new(function, value));
            let index = listed.iter().position(|other| *other == entry).unwrap_or(listed.len());
            if let Some(bit) = 1u64.checked_shl(index as u32) {
                listed.extend((index == listed.len()).then(|| entry.clone()));
                (leaves.listed, leaves.shared) = (bit, 0);
            }
            footprints.push(entry.1);
        }
        steps.push(Step { value, leaves, shared, waits_for: 0 });
    }
    for (step, own) in steps.iter_mut().filter(|step| step.shared != 0).zip(footprints) {
        let crossing =
            listed.iter().zip(0..).filter(|((kinds, other), _)| clash(*kinds, step.shared) && own.may_cross(other));
        step.waits_for = crossing.map(|(_, index)| 1u64 << index).sum();
    }
    steps
}

#[inline]
fn access_of(function: &Function, usage: &Usage, value: Value) -> Option<Pending> {
    let inst = &function[value];
    let (kinds, is_coherent) = match inst.op {
        Op::BARRIER | Op::FENCE => return Some(Pending::default()),
        Op::LOAD => (READ, Access::from_bits(inst.immediate).coherent),
        Op::STORE => (WRITE, Access::from_bits(inst.immediate).coherent),
        Op::LOAD_FORMATTED => (READ, Formatted::from_bits(inst.immediate).coherent),
        Op::STORE_FORMATTED => (WRITE, Formatted::from_bits(inst.immediate).coherent),
        Op::ATOMIC => {
            let accumulates = (Atomic::ADD..=Atomic::XOR).contains(&Atomic(inst.immediate as u8));
            (if accumulates && usage.count(value) == 1 { 1 << inst.immediate } else { READ | WRITE }, true)
        }
        _ => return None,
    };
    match function[function.operands(value)[0]].op {
        Op::PRIVATE => None,
        Op::SHARED => Some(Pending { shared: kinds, ..Pending::default() }),
        _ => Some(Pending { global: kinds, coherent: if is_coherent { kinds } else { 0 }, ..Pending::default() }),
    }
}
