//! Follows the code from its entry point, marking where instructions and blocks start.

use hotshade_plugin_api::compile::{Program, Refusal, Request};

use super::pointers::{self, Destinations, Jumps};
use super::{Location, MAX_WORDS};
use crate::isa::{DecodeError, Encoding, Instruction, Row, Type, identify, is_short_vector};
use crate::launch::{Launch, Uses};
use crate::lower::Lowering;

/// A word's mark: the length of the instruction that starts there, and these flags.
const LENGTH: u8 = 7;
const STARTS_BLOCK: u8 = 8;
const ENDS_BLOCK: u8 = 16;

/// The most VGPR lanes that are followed as if they were SGPRs.
const MAX_SPILL_LANES: usize = 512;

/// The code that can run.
pub struct Trace<'a> {
    programs: &'a [Program<'a>],
    wave64: bool,
    marks: Vec<Vec<u8>>,
    jumps: Option<Jumps>,
    /// About how many blocks there are.
    pub(super) blocks: usize,
    /// The VGPRs and lanes that `v_writelane` names outright, sorted.
    pub spill_lanes: Vec<(u16, u8)>,
    pub uses: Uses,
}

/// Marks instructions for as long as they are new and need no more than that, and gives the word after them.
#[inline(never)]
fn mark_ordinary(code: &[u32], marks: &mut [u8], mut word: usize) -> usize {
    let end = code.len().min(marks.len());
    let (code, marks) = (&code[..end], &mut marks[..end]);
    while word < end && marks[word] == 0 {
        let length = match code[word] {
            first if is_short_vector(first) => 1,
            _ => match identify(&code[word..]) {
                Ok((row, _, length)) if !row.is_notable => length,
                _ => break,
            },
        };
        marks[word] = length as u8;
        word += length;
    }
    word
}

impl<'a> Trace<'a> {
    /// `has_addresses` says whether the request still knows where its programs and its user data point.
    pub fn follow(request: &Request<'a>, launch: &Launch, has_addresses: bool) -> Result<Self, Refusal> {
        let programs = request.programs();
        let marks = vec![Vec::new(); programs.len()];
        let mut trace = Self {
            programs,
            wave64: launch.wave64,
            marks,
            jumps: None,
            blocks: 0,
            spill_lanes: Vec::new(),
            uses: Uses::default(),
        };
        let mut waiting = vec![Location::ENTRY];
        while let Some(start) = waiting.pop() {
            trace.blocks += 1;
            let Some((at, row, length)) = trace.mark_run(start)? else { continue };
            let (next, target) = (at.after(length), at.branch_target(trace.words(at)[0]));
            let before = waiting.len();
            match row.lowering {
                Lowering::Jump => waiting.push(target),
                Lowering::Branch(_) | Lowering::Call => waiting.extend([target, next]),
                Lowering::SetPc | Lowering::SwapPc => {
                    if trace.jumps.is_none() {
                        trace.jumps = Some(pointers::resolve(&trace, request, launch, has_addresses)?);
                    }
                    waiting.extend(trace.destinations(at).places.iter().copied());
                    waiting.extend(matches!(row.lowering, Lowering::SwapPc).then_some(next));
                }
                _ => {}
            }
            if waiting[before..].iter().any(|place| place.word >= MAX_WORDS) {
                return Err(at.unsupported(format!("{} leads before the entry point, or 4 MiB past it", row.mnemonic)));
            }
        }
        Ok(trace)
    }

    /// Marks instructions up to one that changes the flow, which it returns, or up to one that is marked already.
    fn mark_run(&mut self, start: Location) -> Result<Option<(Location, &'static Row, usize)>, Refusal> {
        let code = self.programs[start.program as usize].code();
        let mut marks = std::mem::take(&mut self.marks[start.program as usize]);
        let (mut word, mut flags) = (start.word as usize, STARTS_BLOCK);
        let last = loop {
            if flags == 0 {
                word = mark_ordinary(code, &mut marks, word);
            }
            let at = Location { word: word as u32, ..start };
            let Some(mark) = marks.get_mut(word) else {
                if at.word >= MAX_WORDS {
                    return Err(at.malformed("the program is over 4 MiB long"));
                }
                marks.resize((word + 1).next_power_of_two().max(code.len().min(4096)), 0);
                continue;
            };
            if *mark != 0 {
                *mark |= STARTS_BLOCK;
                break None;
            }
            let words = code.get(word..).unwrap_or_default();
            let (row, _, length) = identify(words).map_err(|error| self.refusal(at, error))?;
            *mark = length as u8 | std::mem::take(&mut flags);
            if row.lowering.ends_block() {
                *mark |= ENDS_BLOCK;
                break Some((at, row, length));
            }
            match row.lowering {
                Lowering::WriteLane => self.note_spill(at)?,
                Lowering::Interpolate(_) | Lowering::Export => self.note_use(at)?,
                _ => self.uses.lds |= row.encoding == Encoding::Ds,
            }
            word += length;
        };
        self.marks[start.program as usize] = marks;
        Ok(last)
    }

    #[cold]
    fn note_spill(&mut self, at: Location) -> Result<(), Refusal> {
        let inst = self.decode(at)?;
        if let Some(lane) = inst.constant_lane(self.wave64)
            && let Err(position) = self.spill_lanes.binary_search(&(inst.dst[0].code, lane))
            && self.spill_lanes.len() < MAX_SPILL_LANES
        {
            self.spill_lanes.insert(position, (inst.dst[0].code, lane));
        }
        Ok(())
    }

    #[inline(never)]
    fn note_use(&mut self, at: Location) -> Result<(), Refusal> {
        let inst = self.decode(at)?;
        if matches!(inst.row.lowering, Lowering::Export) {
            self.uses.targets |= 1 << inst.export_target();
            return Ok(());
        }
        let (attribute, term) = inst.attribute();
        self.uses.attributes |= 1 << (attribute % 64);
        self.uses.differences |= u64::from(inst.src[1].ty == Type::Parameter && term < 2) << (attribute % 64);
        Ok(())
    }

    #[cold]
    pub fn refusal(&self, at: Location, error: DecodeError) -> Refusal {
        match error {
            DecodeError::Unknown(_) => at.malformed(error.to_string()),
            DecodeError::CutShort => self.needs_more(at),
        }
    }

    /// Asks for the first word from `at` on that the request lacks.
    pub(super) fn needs_more(&self, at: Location) -> Refusal {
        let program = &self.programs[at.program as usize];
        let word = u64::from(at.word).max(program.code().len() as u64);
        Refusal::needs_code(program.address().wrapping_add(4 * word)).at(at.byte_offset())
    }

    /// The words of a program from `at` on.
    #[inline]
    pub fn words(&self, at: Location) -> &'a [u32] {
        self.programs[at.program as usize].code().get(at.word as usize..).unwrap_or_default()
    }

    pub fn decode(&self, at: Location) -> Result<Instruction, Refusal> {
        Instruction::decode(self.words(at), self.wave64).map_err(|error| self.refusal(at, error))
    }

    /// Where the `s_setpc` or `s_swappc` at a place can lead.
    pub(super) fn destinations(&self, at: Location) -> &Destinations {
        static NOWHERE: Destinations = Destinations { places: Vec::new(), returns: false };
        self.jumps.as_ref().and_then(|jumps| jumps.destinations.get(&at)).unwrap_or(&NOWHERE)
    }

    /// The last instruction of the block that starts at a place, and how many instructions the block has.
    pub(super) fn block_end(&self, start: Location) -> (Location, usize) {
        let marks = &self.marks[start.program as usize];
        let (mut word, mut count) = (start.word as usize, 1);
        loop {
            let next = word + usize::from(marks[word] & LENGTH);
            if marks[word] & ENDS_BLOCK != 0 || marks[next] & STARTS_BLOCK != 0 {
                return (Location { word: word as u32, ..start }, count);
            }
            (word, count) = (next, count + 1);
        }
    }

    /// How many words of each program shape the IR: its code, and the tables that its jumps go through.
    pub fn lengths(&self) -> Vec<u32> {
        let length = |(program, marks): (usize, &Vec<u8>)| {
            let unmarked = 32 * marks.as_rchunks::<32>().1.iter().rev().take_while(|run| **run == [0; 32]).count();
            let last = marks[..marks.len() - unmarked].iter().rposition(|mark| *mark != 0).unwrap_or(0);
            // An earlier instruction may overlap the last one, and reach further.
            let ends = marks.iter().enumerate().take(last + 1).skip(last.saturating_sub(4));
            let code = ends.map(|(word, mark)| word + usize::from(mark & LENGTH)).max().unwrap_or(0);
            self.jumps.as_ref().map_or(0, |jumps| jumps.words_read[program]).max(code as u32)
        };
        self.marks.iter().enumerate().map(length).collect()
    }
}
