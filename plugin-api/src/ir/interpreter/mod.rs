//! Runs a function for a whole dispatch or draw, one wave at a time. It is the IR's reference: it judges passes and
//! backends, and stands in for a device where there is none.
//!
//! What the IR leaves open is settled in one fixed way, so that runs repeat: workgroups, waves and lanes go in
//! rising order, LDS and scratch start as zeros, and a lane that takes no part in a read gets [`UNSPECIFIED`].

mod access;
mod convert;
mod draw;
mod filter;
mod image;
pub(super) mod interface;
mod program;
#[cfg(test)]
mod tests;
mod wave;

use std::collections::VecDeque;
use std::time::Instant;

use super::{Function, Property, Stage, VerifyError, verify};
use crate::compile::{BufferDescriptor, ImageDescriptor, SamplerDescriptor};
#[doc(hidden)]
pub use draw::Draw;
use interface::{Inputs, Outputs};
use program::Program;
use wave::{Pause, Wave};

/// What a read gives in the lanes outside its mask. It is conspicuous, so that relying on it shows.
pub const UNSPECIFIED: u32 = 0xBAAD_F00D;

/// Guest memory.
pub trait Memory {
    /// Fills `bytes` from an address, or gives false if any of them lies outside guest memory.
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool;

    /// Writes `bytes` at an address, or gives false if any of them lies outside guest memory.
    fn write(&mut self, address: u64, bytes: &[u8]) -> bool;
}

/// Guest memory in one piece.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// The guest address of the first byte.
    pub address: u64,
    /// The contents.
    pub bytes: Vec<u8>,
}

impl Region {
    fn range(&self, address: u64, size: usize) -> Option<std::ops::Range<usize>> {
        let start = usize::try_from(address.checked_sub(self.address)?).ok()?;
        Some(start..start.checked_add(size).filter(|end| *end <= self.bytes.len())?)
    }
}

impl Memory for Region {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        self.range(address, bytes.len()).map(|range| bytes.copy_from_slice(&self.bytes[range])).is_some()
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> bool {
        self.range(address, bytes.len()).map(|range| self.bytes[range].copy_from_slice(bytes)).is_some()
    }
}

/// What a run is given. An entry that a slice lacks is zero.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    /// Workgroups along each axis.
    pub groups: [u32; 3],
    /// For `user_data`, before the plan is sliced out.
    pub user_data: &'a [u32],
    /// For `code_address`, likewise.
    pub program_addresses: &'a [u64],
    /// For `draw_word`, after the plan is sliced out.
    pub draw_words: &'a [u32],
    /// For `binding`, likewise.
    pub buffers: &'a [BufferDescriptor],
    /// For `bound_image`, likewise: the elements of each.
    pub images: &'a [&'a [ImageDescriptor]],
    /// For `bound_sampler`, likewise.
    pub samplers: &'a [&'a [SamplerDescriptor]],
    /// How many instructions all waves together may run.
    pub max_steps: u64,
    /// A time at which to give up, whatever the count of steps.
    pub deadline: Option<Instant>,
    #[doc(hidden)]
    pub _rest: rest::Rest,
}

mod rest {
    /// Cannot be named outside the crate, so callers write `..Dispatch::default()`, and a new field breaks nobody.
    #[derive(Clone, Copy, Debug)]
    pub struct Rest;
}

impl Default for Dispatch<'_> {
    /// One workgroup with no inputs, and a hundred million steps.
    fn default() -> Self {
        let (groups, max_steps, deadline) = ([1; 3], 100_000_000, None);
        let (user_data, program_addresses, draw_words, buffers, images, samplers) = Default::default();
        Self {
            groups,
            user_data,
            program_addresses,
            draw_words,
            buffers,
            images,
            samplers,
            max_steps,
            deadline,
            _rest: rest::Rest,
        }
    }
}

/// What a finished run did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How many instructions its waves ran.
    pub steps: u64,
    /// How many accesses were dropped because they lay outside guest memory.
    pub dropped: u64,
    /// The guest address of the first of them.
    pub first_dropped: Option<u64>,
}

impl Report {
    /// Counts an access, if it was not in guest memory.
    fn note(&mut self, address: u64, is_there: bool) {
        if !is_there {
            self.dropped += 1;
            self.first_dropped.get_or_insert(address);
        }
    }
}

/// Why a run stopped early. Guest memory keeps what was written until then.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// [`Dispatch::max_steps`] or [`Dispatch::deadline`] was reached.
    #[error("the shader was still running after {0} steps; it may never end")]
    OutOfSteps(u64),
    /// The work needs something that only a device has.
    #[error("the interpreter does not support {0}")]
    Unsupported(&'static str),
}

/// A function that is ready to run, on any number of threads at once.
pub struct Interpreter {
    function: Function,
    program: Program,
}

impl Interpreter {
    /// Verifies a function and prepares it.
    pub fn new(function: Function) -> Result<Self, VerifyError> {
        verify(&function)?;
        Ok(Self { program: Program::new(&function), function })
    }

    /// Runs every workgroup of a dispatch.
    pub fn run(&self, dispatch: &Dispatch<'_>, memory: &mut dyn Memory) -> Result<Report, RunError> {
        if self.function.stage != Stage::COMPUTE {
            return Err(RunError::Unsupported("a dispatch of a vertex or pixel stage"));
        }
        let mut group = Group::new(&self.function, dispatch, memory);
        let mut spare_waves = Vec::new();
        let [width, height, depth] = if dispatch.groups.contains(&0) { [0; 3] } else { dispatch.groups };
        for id in (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]))) {
            group.id = id;
            group.shared.fill(0);
            self.run_group(&mut group, &mut spare_waves)?;
        }
        Ok(group.report)
    }

    /// Runs the wave of one vertex or one quad.
    pub(super) fn run_wave(
        &self,
        dispatch: &Dispatch<'_>,
        inputs: Inputs<'_>,
        memory: &mut dyn Memory,
        report: &mut Report,
    ) -> Result<Outputs, RunError> {
        let mut group = Group { inputs, report: *report, ..Group::new(&self.function, dispatch, memory) };
        self.run_group(&mut group, &mut Vec::new())?;
        *report = group.report;
        Ok(group.outputs)
    }

    /// A wave that ends hands its registers to the next, so most shaders need only one set.
    fn run_group<'i>(&'i self, group: &mut Group<'_>, spare_waves: &mut Vec<Wave<'i>>) -> Result<(), RunError> {
        let threads: u32 = self.function.group_size().iter().product();
        let mut unstarted = 0..threads.div_ceil(self.function.wave_size()).max(1);
        let (mut ready, mut at_barrier) = (VecDeque::new(), VecDeque::new());
        loop {
            if ready.is_empty() && unstarted.is_empty() {
                std::mem::swap(&mut ready, &mut at_barrier);
            }
            let started = unstarted
                .next()
                .map(|id| spare_waves.pop().unwrap_or_else(|| Wave::new(&self.function, &self.program)).restarted(id));
            let Some(mut wave) = started.or_else(|| ready.pop_front()) else { return Ok(()) };
            if group.dispatch.deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Err(RunError::OutOfSteps(group.report.steps));
            }
            match wave.run(group)? {
                Pause::Turn => ready.push_back(wave),
                Pause::Barrier => at_barrier.push_back(wave),
                Pause::End => spare_waves.push(wave),
            }
        }
    }
}

/// What the waves of a workgroup share.
struct Group<'a> {
    dispatch: &'a Dispatch<'a>,
    memory: &'a mut dyn Memory,
    id: [u32; 3],
    shared: Vec<u8>,
    inputs: Inputs<'a>,
    outputs: Outputs,
    report: Report,
}

impl<'a> Group<'a> {
    fn new(function: &Function, dispatch: &'a Dispatch<'a>, memory: &'a mut dyn Memory) -> Self {
        let shared = vec![0; function.properties.get(Property::SHARED_BYTES) as usize];
        let (id, inputs, outputs, report) = Default::default();
        Self { dispatch, memory, id, shared, inputs, outputs, report }
    }
}
