//! Finds the memory accesses that rely on a wave's lanes moving in step.
//!
//! On the guest, one lane's LDS write is there for every lane's next read, so a compiler drops the barrier between
//! them when the workgroup is one wave. The host promises no such thing, even within a subgroup. Global memory is
//! treated alike where the guest marks an access as coherent or puts a fence between two.

use hotshade_plugin_api::ir::analysis::Flow;
use hotshade_plugin_api::ir::{Access, Atomic, Formatted, Function, Op, Value};

use crate::usage::Usage;

/// Kinds of access, a bit each. Each atomic that merely accumulates is a kind, since it commutes with itself.
type Kinds = u32;
const READ: Kinds = 1;
const WRITE: Kinds = 2;

/// The accesses that some lanes may have made since all last met.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Pending {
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
            shared: self.shared | other.shared,
            coherent: self.coherent | other.coherent,
            global: self.global | other.global,
            fenced: self.fenced | other.fenced,
        }
    }

    /// Whether an access must wait for the other lanes' pending ones.
    fn clashes_with(self, access: Self) -> bool {
        // Streams of stores are the commonest coherent accesses by far, and only a fence asks for their order.
        let coherent = if access.coherent == WRITE { self.coherent & !WRITE } else { self.coherent };
        clash(self.shared, access.shared) || clash(coherent, access.coherent) || clash(self.fenced, access.global)
    }
}

fn clash(earlier: Kinds, later: Kinds) -> bool {
    later != 0 && earlier != 0 && (earlier != later || later & WRITE != 0)
}

/// The accesses ahead of which a wave's lanes must meet, sorted.
pub(super) fn meetings(function: &Function, flow: &Flow, usage: &Usage) -> Vec<Value> {
    let step = |value| Some((value, access_of(function, usage, value)?));
    let is_ordered =
        |(value, access): (Value, Pending)| access.shared | access.coherent != 0 || function[value].op == Op::FENCE;
    let mut matters = usage.notable().filter_map(step).any(is_ordered);
    if !matters || function.group_size() == [1; 3] {
        return Vec::new();
    }

    let mut meetings = Vec::new();
    let mut on_entry = vec![Pending::default(); function.block_count()];
    while std::mem::take(&mut matters) {
        for (block, position) in flow.order().iter().zip(0..) {
            let mut pending = on_entry[block.index()];
            for (value, access) in usage.notable_at(position).filter_map(step) {
                match (function[value].op, meetings.binary_search(&value)) {
                    (Op::FENCE, _) => pending.fenced = pending.global,
                    (Op::BARRIER, _) | (_, Ok(_)) => pending = access,
                    (_, Err(index)) if pending.clashes_with(access) => {
                        meetings.insert(index, value);
                        pending = access;
                    }
                    _ => pending = pending.union(access),
                }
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
