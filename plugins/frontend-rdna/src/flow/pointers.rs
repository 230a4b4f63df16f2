//! Finds where `s_setpc` and `s_swappc` can lead, by following the values that addresses are made from.
//!
//! Only the low word of an address is followed. A call is taken to keep whatever its caller reads afterwards, as
//! every calling convention does. A jump whose target is not found is refused, never guessed.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use hotshade_plugin_api::compile::{Refusal, Request};

use super::{Location, Trace};
use crate::isa::{Instruction, Operand, Type, code};
use crate::launch::{Launch, UserData};
use crate::lower::Lowering;

/// The most values that one register is followed with, and so the largest jump table.
const MAX_VALUES: usize = 1024;
/// The most instructions looked at and values made, counting each visit.
const MAX_STEPS: usize = 4 << 20;

#[derive(Default)]
pub struct Destinations {
    pub places: Vec<Location>,
    /// Whether it can go back to the caller.
    pub returns: bool,
}

pub struct Jumps {
    pub destinations: BTreeMap<Location, Destinations>,
    /// For each program, how far into it tables were read.
    pub words_read: Vec<u32>,
}

/// A register's possible values.
#[derive(Clone, PartialEq)]
enum Known {
    /// One of these numbers, added to the address of a program if one is named.
    Values(Option<u32>, Rc<[u32]>),
    /// A word at one of these byte offsets in a program. It is read only if it becomes part of an address.
    Entry(u32, Rc<[u32]>),
    UserData(u16),
    ReturnAddress,
}

/// An SGPR, or a VGPR and one of its lanes.
type Holder = (u16, u8);
type State = BTreeMap<Holder, Known>;

struct Search<'s, 'a> {
    trace: &'s Trace<'a>,
    request: &'s Request<'a>,
    wave64: bool,
    user_data: UserData,
    has_addresses: bool,
    states: BTreeMap<Location, State>,
    waiting: BTreeSet<Location>,
    /// The user data that points at each callee, in the order of the request's programs.
    callees: Vec<u16>,
    steps: usize,
    found: Jumps,
}

pub fn resolve<'a>(
    trace: &Trace<'a>,
    request: &Request<'a>,
    launch: &Launch,
    has_addresses: bool,
) -> Result<Jumps, Refusal> {
    let found = Jumps { destinations: BTreeMap::new(), words_read: vec![0; request.programs().len()] };
    let (states, waiting, callees) = Default::default();
    let Launch { wave64, user_data, .. } = *launch;
    let mut search =
        Search { trace, request, wave64, user_data, has_addresses, states, waiting, callees, steps: 0, found };
    let words = (0..user_data.count).map(|word| ((user_data.first_sgpr + word, 0), Known::UserData(word)));
    search.reach(Location::ENTRY, &words.collect());
    while let Some(start) = search.waiting.pop_first() {
        search.walk(start)?;
    }
    Ok(search.found)
}

fn values(base: Option<u32>, numbers: impl IntoIterator<Item = u32>) -> Option<Known> {
    let mut numbers: Vec<u32> = numbers.into_iter().take(2 * MAX_VALUES + 1).collect();
    let complete = numbers.len() <= 2 * MAX_VALUES;
    numbers.sort_unstable();
    numbers.dedup();
    (complete && !numbers.is_empty() && numbers.len() <= MAX_VALUES).then(|| Known::Values(base, numbers.into()))
}

fn either(a: &Known, b: &Known) -> Option<Known> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Known::Values(base, a), Known::Values(other, b)) if base == other => {
            values(*base, a.iter().chain(b.iter()).copied())
        }
        _ => None,
    }
}

fn pairs<'v>(a: &'v [u32], b: &'v [u32], combine: fn(u32, u32) -> u32) -> impl Iterator<Item = u32> + 'v {
    a.iter().flat_map(move |&a| b.iter().map(move |&b| combine(a, b)))
}

fn single(known: &Option<Known>) -> Option<u32> {
    match known {
        Some(Known::Values(None, numbers)) if numbers.len() == 1 => Some(numbers[0]),
        _ => None,
    }
}

fn set(state: &mut State, holder: Holder, known: Option<Known>) {
    match known {
        Some(known) => state.insert(holder, known),
        None => state.remove(&holder),
    };
}

fn read(state: &State, inst: &Instruction, operand: Operand) -> Option<Known> {
    match operand.constant(inst.literal) {
        Some(bits) => values(None, [bits as u32]),
        None => state.get(&(operand.code, 0)).filter(|_| operand.is_sgpr()).cloned(),
    }
}

/// A register that a comparison has put below a limit, and the value of SCC for which that holds.
#[derive(Clone, Copy)]
struct Bound {
    register: u16,
    limit: u32,
    when: bool,
}

impl Search<'_, '_> {
    /// Joins a state into what is known at a place, and looks there again if that changed.
    fn reach(&mut self, place: Location, state: &State) {
        self.steps += state.len();
        let Some(known) = self.states.get_mut(&place) else {
            self.states.insert(place, state.clone());
            self.waiting.insert(place);
            return;
        };
        let before = known.clone();
        known.retain(|holder, old| {
            // Plain numbers that differ are dropped, so that a loop's counter ends the search at once.
            let new = state.get(holder).filter(|new| *new == old || matches!(new, Known::Values(Some(_), _)));
            new.and_then(|new| either(old, new)).map(|joined| *old = joined).is_some()
        });
        if *known != before {
            self.waiting.insert(place);
        }
    }

    fn walk(&mut self, start: Location) -> Result<(), Refusal> {
        let mut state = self.states[&start].clone();
        let mut at = start;
        let mut bound = None;
        loop {
            let inst = self.trace.decode(at)?;
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return Err(at.unsupported("the targets of computed jumps take too long to find"));
            }
            if inst.row.lowering.ends_block() {
                return self.leave(at, &inst, state, bound);
            }
            let overwrites = |operand: &Operand, Bound { register, .. }| {
                operand.ty == Type::Scc || (operand.code..operand.code + u16::from(operand.count)).contains(&register)
            };
            bound = bound.filter(|&bound| !inst.dst.iter().any(|operand| overwrites(operand, bound)));
            bound = Self::bound(&state, &inst).or(bound);
            self.apply(at, &inst, &mut state)?;
            at = at.after(inst.len.into());
        }
    }

    fn bound(state: &State, inst: &Instruction) -> Option<Bound> {
        let (inclusive, when) = match inst.row.mnemonic {
            "s_cmp_lt_u32" | "s_cmpk_lt_u32" => (0, true),
            "s_cmp_le_u32" | "s_cmpk_le_u32" => (1, true),
            "s_cmp_ge_u32" | "s_cmpk_ge_u32" => (0, false),
            "s_cmp_gt_u32" | "s_cmpk_gt_u32" => (1, false),
            _ => return None,
        };
        let limit = single(&read(state, inst, inst.src[1]))?.checked_add(inclusive)?;
        inst.src[0].is_sgpr().then_some(Bound { register: inst.src[0].code, limit, when })
    }

    fn leave(&mut self, at: Location, inst: &Instruction, state: State, bound: Option<Bound>) -> Result<(), Refusal> {
        let (next, target) = (at.after(inst.len.into()), at.branch_target(inst.words[0]));
        let places = match inst.row.lowering {
            Lowering::Jump | Lowering::Call | Lowering::Branch(_) if target.word >= super::MAX_WORDS => Vec::new(),
            Lowering::Jump | Lowering::Call | Lowering::Branch(_) => vec![target],
            Lowering::SetPc | Lowering::SwapPc => self.computed(at, inst, &state)?,
            _ => Vec::new(),
        };
        let calls = matches!(inst.row.lowering, Lowering::Call | Lowering::SwapPc);
        let goes_on = calls || matches!(inst.row.lowering, Lowering::Branch(_));
        for (place, taken) in places.into_iter().map(|place| (place, true)).chain(goes_on.then_some((next, false))) {
            let mut state = state.clone();
            set(&mut state, (inst.dst[0].code, 0), (calls && taken).then_some(Known::ReturnAddress));
            if let Some(Bound { register, limit, when }) = bound
                && inst.row.mnemonic == if when == taken { "s_cbranch_scc1" } else { "s_cbranch_scc0" }
            {
                set(&mut state, (register, 0), values(None, 0..limit));
            }
            self.reach(place, &state);
        }
        Ok(())
    }

    /// The places that a jump or call through a register leads to.
    fn computed(&mut self, at: Location, inst: &Instruction, state: &State) -> Result<Vec<Location>, Refusal> {
        let pointer = inst.src[0];
        let high = read(state, inst, Operand { code: pointer.code + 1, ..pointer });
        let places = match read(state, inst, pointer) {
            Some(Known::ReturnAddress) if matches!(inst.row.lowering, Lowering::SetPc) => Vec::new(),
            Some(Known::Values(Some(program), offsets)) if offsets.iter().all(|at| at % 4 == 0) => {
                offsets.iter().map(|offset| Location { program, word: offset / 4 }).collect()
            }
            Some(Known::UserData(sgpr)) if high == Some(Known::UserData(sgpr + 1)) => vec![self.callee(at, sgpr)?],
            _ => {
                let origins = "s_getpc, a table in the code, user data or a call";
                let name = inst.row.mnemonic;
                return Err(at.unsupported(format!("{name} has a target that does not plainly come from {origins}")));
            }
        };
        self.steps += places.len();
        let known = self.found.destinations.entry(at).or_default();
        known.returns |= places.is_empty();
        known.places.extend(&places);
        known.places.sort_unstable();
        known.places.dedup();
        Ok(places.into_iter().filter(|place| place.word < super::MAX_WORDS).collect())
    }

    /// The entry point of the program that two words of user data point at.
    fn callee(&mut self, at: Location, sgpr: u16) -> Result<Location, Refusal> {
        if !self.callees.contains(&sgpr) {
            self.callees.push(sgpr);
        }
        let index = 1 + self.callees.iter().take_while(|known| **known != sgpr).count();
        let word = |sgpr: u16| u64::from(self.request.register(self.user_data.first_register + 4 * u32::from(sgpr)));
        let address = word(sgpr) | word(sgpr + 1) << 32;
        match self.request.programs().get(index) {
            Some(program) if program.address() == address || !self.has_addresses => {
                Ok(Location { program: index as u32, word: 0 })
            }
            Some(_) => {
                Err(at.malformed(format!("callee {index} is not at {address:#x}, where user data {sgpr} points")))
            }
            None => Err(Refusal::needs_callee(address).at(at.byte_offset())),
        }
    }

    fn apply(&mut self, at: Location, inst: &Instruction, state: &mut State) -> Result<(), Refusal> {
        let destination = inst.dst[0];
        let (low, high) = match (inst.row.mnemonic, inst.constant_lane(self.wave64)) {
            ("v_writelane_b32", Some(lane)) => {
                let known = read(state, inst, inst.src[0]);
                set(state, (destination.code, lane), known);
                return Ok(());
            }
            ("v_readlane_b32", Some(lane)) => (state.get(&(inst.src[0].code, lane)).cloned(), None),
            ("s_mov_b64", _) if inst.src[0].is_sgpr() => {
                (read(state, inst, inst.src[0]), state.get(&(inst.src[0].code + 1, 0)).cloned())
            }
            _ if destination.is_sgpr() => (self.evaluate(at, inst, state)?, None),
            _ => (None, None),
        };
        for operand in inst.dst.iter().filter(|operand| operand.is_sgpr()) {
            for register in operand.code..operand.code + u16::from(operand.count) {
                state.remove(&(register, 0));
            }
        }
        if let Some(Known::Values(_, numbers)) = &low {
            self.steps += numbers.len();
        }
        if destination.is_sgpr() {
            state.extend([low, high].into_iter().zip(destination.code..).filter_map(|(k, at)| Some(((at, 0), k?))));
        }
        if matches!(inst.row.mnemonic, "s_movreld_b32" | "s_movreld_b64" | "s_movrelsd_2_b32") {
            state.retain(|&(register, _), _| register < destination.code || register >= code::VCC);
        }
        Ok(())
    }

    /// The low word of a scalar instruction's result.
    fn evaluate(&mut self, at: Location, inst: &Instruction, state: &State) -> Result<Option<Known>, Refusal> {
        let source = |index: usize| read(state, inst, inst.src[index]);
        let arithmetic: fn(u32, u32) -> u32 = match inst.row.mnemonic {
            "s_getpc_b64" => return Ok(values(Some(at.program), [at.after(1).byte_offset()])),
            "s_mov_b32" | "s_mov_b64" | "s_movk_i32" => return Ok(source(0)),
            "s_cselect_b32" | "s_cselect_b64" | "s_cmov_b32" | "s_cmov_b64" => {
                return Ok(source(0).zip(source(1)).and_then(|(a, b)| either(&a, &b)));
            }
            "s_load_dword" | "s_load_dwordx2" => {
                let (Some(Known::Values(Some(program), bases)), Some(Known::Values(None, offsets))) =
                    (source(Instruction::BASE), source(Instruction::SCALAR_OFFSET))
                else {
                    return Ok(None);
                };
                let places = pairs(&bases, &offsets, u32::wrapping_add).map(|at| at.wrapping_add_signed(inst.offset()));
                let Some(Known::Values(_, places)) = values(None, places) else { return Ok(None) };
                return Ok(Some(Known::Entry(program, places)));
            }
            "s_add_u32" | "s_add_i32" | "s_addk_i32" => u32::wrapping_add,
            "s_sub_u32" | "s_sub_i32" => u32::wrapping_sub,
            "s_mul_i32" | "s_mulk_i32" => u32::wrapping_mul,
            "s_lshl_b32" | "s_lshl_b64" => |a, count| a.unbounded_shl(count & 63),
            "s_lshl2_add_u32" => |a, b| (a << 2).wrapping_add(b),
            "s_lshl3_add_u32" => |a, b| (a << 3).wrapping_add(b),
            "s_min_u32" => {
                return Ok(single(&source(0)).or(single(&source(1))).and_then(|most| values(None, 0..=most)));
            }
            "s_and_b32" => {
                let Some(bits) = single(&source(0)).or(single(&source(1))) else { return Ok(None) };
                let subsets = std::iter::successors(Some(bits), |&last| (last != 0).then(|| (last - 1) & bits));
                return Ok(values(None, subsets).filter(|_| bits.count_ones() <= MAX_VALUES.ilog2()));
            }
            "s_bfe_u32" => {
                let width = single(&source(1)).map(|field| field >> 16 & 0x7f).filter(|width| *width < 16);
                return Ok(width.and_then(|width| values(None, 0..1 << width)));
            }
            _ => return Ok(None),
        };
        let (Some(a), Some(b)) = (source(0), source(1)) else { return Ok(None) };
        let is_address = |known: &Known| matches!(known, Known::Values(Some(_), _));
        let adds = inst.row.mnemonic.contains("add");
        let base_may_be = [inst.row.mnemonic.starts_with("s_add") || inst.row.mnemonic.starts_with("s_sub"), adds];
        let makes_address = is_address(&a) || is_address(&b);
        Ok(match (self.fetch(a, makes_address)?, self.fetch(b, makes_address)?) {
            (Some(Known::Values(first, a)), Some(Known::Values(second, b))) => match (first, second) {
                (None, None) => values(None, pairs(&a, &b, arithmetic)),
                (Some(_), None) if base_may_be[0] => values(first, pairs(&a, &b, arithmetic)),
                (None, Some(_)) if base_may_be[1] => values(second, pairs(&a, &b, arithmetic)),
                _ => None,
            },
            _ => None,
        })
    }

    /// Reads the table entries that a value stands for, if they are `needed`.
    fn fetch(&mut self, known: Known, needed: bool) -> Result<Option<Known>, Refusal> {
        let Known::Entry(program, offsets) = &known else { return Ok(Some(known)) };
        if !needed || offsets.iter().any(|offset| offset / 4 >= super::MAX_WORDS) {
            return Ok(None);
        }
        let mut entries = Vec::with_capacity(offsets.len());
        for offset in offsets.iter() {
            let place = Location { program: *program, word: offset / 4 };
            entries.push(*self.trace.words(place).first().ok_or_else(|| self.trace.needs_more(place))?);
            let words_read = &mut self.found.words_read[*program as usize];
            *words_read = (*words_read).max(place.word + 1);
        }
        Ok(values(None, entries))
    }
}
