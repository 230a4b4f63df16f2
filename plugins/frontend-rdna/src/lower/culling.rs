//! Takes an NGG shader round its culling, and folds what else its prologue does across lanes.
//!
//! Culling only saves the rasteriser work, and the host has its own. It passes vertices between lanes through LDS, and
//! a setting turns it off. So the way round it is the side of a scalar branch that exports a position with less LDS.

use hotshade_plugin_api::compile::Refusal;
use hotshade_plugin_api::ir::{Input, Op, Value, evaluate_in_lane};

use super::{Lowerer, Lowering};
use crate::flow::{Edge, Exit, Graph, Node, Trace};
use crate::isa::{Encoding, Instruction, Type, identify, target};
use crate::launch::Launch;

pub const NO_LDS: &str =
    "outside compute, LDS may serve only for culling that a branch can skip, and for the primitive's id";

/// How many instructions may go into a value that depends on nothing but the lane.
const EFFORT: u32 = 24;

/// What a wave does from the start of a block on.
#[derive(Clone, Copy, Default)]
struct Work {
    lds_accesses: u32,
    writes: u32,
    exports_position: bool,
}

impl Work {
    /// Adds a block, and says whether it ends in a branch on SCC.
    fn add(&mut self, trace: &Trace<'_>, node: &Node) -> Result<bool, Refusal> {
        let (mut at, mut is_scalar_branch) = (node.start, false);
        for _ in 0..node.instructions {
            let (row, _, length) = identify(trace.words(at)).map_err(|error| trace.refusal(at, error))?;
            match row.lowering {
                Lowering::Load(..) | Lowering::Store(..) | Lowering::Paired(_) | Lowering::Update(_)
                    if row.encoding == Encoding::Ds =>
                {
                    self.lds_accesses += 1
                }
                Lowering::Store(..)
                | Lowering::StoreFormat(..)
                | Lowering::Update(_)
                | Lowering::StoreTexel(_)
                | Lowering::UpdateTexel(_) => self.writes += 1,
                Lowering::Export => self.exports_position |= trace.decode(at)?.export_target() == target::POSITION,
                Lowering::Branch(_) => is_scalar_branch = row.reads.contains(&Type::Scc),
                _ => {}
            }
            at = at.after(length);
        }
        Ok(is_scalar_branch)
    }

    fn can_stand_for(self, other: Work) -> bool {
        self.exports_position && self.lds_accesses < other.lds_accesses && self.writes >= other.writes
    }

    fn or(self, other: Work) -> Work {
        Work {
            lds_accesses: self.lds_accesses.max(other.lds_accesses),
            writes: self.writes.max(other.writes),
            exports_position: self.exports_position || other.exports_position,
        }
    }
}

/// The blocks whose branch can skip the culling, ascending, each with the way that does.
pub fn detours(launch: &Launch, trace: &Trace<'_>, graph: &Graph) -> Result<Vec<(u32, Edge)>, Refusal> {
    if !launch.is_ngg() || !trace.uses.lds {
        return Ok(Vec::new());
    }
    let (mut ahead, mut detours) = (vec![Work::default(); graph.nodes.len()], Vec::new());
    for (block, node) in graph.nodes.iter().enumerate().rev() {
        let (mut own, after) = (Work::default(), |edge: &Edge| ahead[edge.to as usize]);
        let detour = match (own.add(trace, node)?, node.exit) {
            (true, Exit::Branch([a, b])) if a.to.min(b.to) as usize > block => {
                [(a, b), (b, a)].into_iter().find(|(way, other)| after(way).can_stand_for(after(other)))
            }
            _ => None,
        };
        let rest = match detour {
            Some((way, _)) => after(&way),
            None => node.exit.edges().iter().map(after).fold(Work::default(), Work::or),
        };
        detours.extend(detour.map(|(way, _)| (block as u32, way)));
        ahead[block] = Work {
            lds_accesses: own.lds_accesses + rest.lds_accesses,
            writes: own.writes + rest.writes,
            ..own.or(rest)
        };
    }
    detours.reverse();
    Ok(detours)
}

/// A load or store of LDS outside compute: a primitive's lane hands its id to the lane of its first vertex.
pub fn pass_primitive(l: &mut Lowerer, inst: &Instruction) {
    l.written_lanes = l.exec();
    match (inst.row.mnemonic, l.passed_primitive) {
        _ if inst.gds() || !l.launch.is_ngg() => l.refuse(NO_LDS),
        ("ds_read_b32", Some(primitive)) => l.write(inst.dst[0], primitive),
        ("ds_write_b32", _) => {
            let data = l.read(inst, inst.src[Instruction::DATA]);
            let source = &l.function()[data];
            match (source.op, source.immediate) == (Op::INPUT, Input::PRIMITIVE_ID.0.into()) {
                true => l.passed_primitive = Some(data),
                false => l.refuse(NO_LDS),
            }
        }
        _ => l.refuse(NO_LDS),
    }
}

impl Lowerer<'_> {
    /// A comparison of the lane's number with one of the prologue's counts, as a constant if all lanes agree.
    pub(super) fn settled(&mut self, outcome: Value) -> Value {
        let mut lanes =
            (0..self.launch.wave_size()).map(|lane| evaluate_in_lane(self.function(), outcome, lane, EFFORT));
        match lanes.next().flatten() {
            Some(first) if lanes.all(|other| other == Some(first)) => self.mask(first != 0),
            _ => outcome,
        }
    }
}
