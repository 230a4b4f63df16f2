//! Registration: copies a shader's code out of guest memory, finds its keys, and builds it when the policy says.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytemuck::cast_slice_mut;
use hotshade_plugin_api::compile::{Refusal, RefusalKind, Register, Role, Target};
use hotshade_plugin_api::policy::When;

use super::counters::count;
use super::prepare::{Purpose, Wants};
use super::workers::Priority;
use super::{Error, GuestMemory, Runtime, Shader};
use crate::compile::{GuestCode, Source};

const MAX_CODE_BYTES: u64 = 16 << 20;
/// Callees count.
const MAX_PROGRAMS: usize = 64;
/// Code of unknown length is read up to the end of a page, since the next may not be mapped.
const PAGE_BYTES: u64 = 4096;

/// Where a program lies in guest memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    /// What it is for.
    pub role: Role,
    /// Its entry point, a multiple of 4.
    pub address: u64,
    /// A bound on the code that can run, in bytes, up to 16 MiB. Without one, the end is found by following the code.
    pub size: Option<u64>,
}

/// Programs that are compiled together, with their state.
#[derive(Clone, Copy, Debug)]
pub struct Registration<'a> {
    /// One for each stage. `frontend-rdna` takes one stage in a shader, and [`Runtime::resolve_stages`] links two.
    pub programs: &'a [Code],
    /// The hardware registers. A missing one is 0, and bits that do not matter are in no key.
    pub registers: &'a [Register],
    /// The device to compile for.
    pub target: &'a Target,
}

/// When a registered shader is built. A draw that needs it never waits for its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// Before the call returns, unless the `prepare` policy puts it off.
    Now,
    /// On a worker, after those registered before it, unless the policy puts it off further.
    Background,
    /// At [`Runtime::hurry`], or at its first draw.
    Deferred,
}

impl Runtime {
    /// Copies a shader's code, so that the guest may replace it once this returns, and builds it as `schedule` says.
    ///
    /// A refusal that only a build can find comes from here if the build does, and otherwise from
    /// [`resolve`](Self::resolve).
    pub fn register(
        &self,
        registration: &Registration<'_>,
        schedule: Schedule,
        memory: &mut dyn GuestMemory,
    ) -> Result<Shader, Error> {
        if !(1..=MAX_PROGRAMS).contains(&registration.programs.len()) {
            return Err(Error::Invalid(format!("a registration has from 1 to {MAX_PROGRAMS} programs")));
        }
        let programs = registration.programs.iter().map(|code| copy(code, memory)).collect::<Result<_, _>>()?;
        let source =
            Source { programs, registers: registration.registers.to_vec(), target: registration.target.clone() };
        self.admit(source, schedule, Some(memory))
    }

    /// Registers the code that `shader` copied under other registers or for another device, as when its final state
    /// arrives late. `shader` itself stays as it is.
    pub fn register_again(
        &self,
        shader: &Shader,
        registers: &[Register],
        target: &Target,
        schedule: Schedule,
    ) -> Result<Shader, Error> {
        let programs = shader.source().programs.clone();
        self.admit(Source { programs, registers: registers.to_vec(), target: target.clone() }, schedule, None)
    }

    /// Starts to build a deferred or queued shader ahead of all background work. It does not wait.
    pub fn hurry(&self, shader: &Shader) {
        let wants = Wants { plan: Some(Purpose::Ahead), spirv: Some(Purpose::Ahead), modules: Vec::new() };
        self.queue(Priority::Urgent, shader, move |attempt, shader| attempt.prepare(shader, &wants).map(drop));
    }

    fn admit(
        &self,
        source: Source,
        schedule: Schedule,
        mut memory: Option<&mut dyn GuestMemory>,
    ) -> Result<Shader, Error> {
        let mut source = Arc::new(source);
        let version = loop {
            let surveyed = source.clone();
            let error = match self.run(move |attempt| attempt.identify(&surveyed)) {
                Ok(version) => break version,
                Err(error) => error,
            };
            let (Error::Refused { refusal, .. }, Some(memory)) = (&error, memory.as_deref_mut()) else {
                return Err(error);
            };
            if !read_more(Arc::make_mut(&mut source), refusal, memory) {
                return Err(error);
            }
        };
        // What follows code of unknown length is another's, and would stay in memory as long as the shader.
        if source.programs.iter().any(|program| !program.is_bounded) {
            let programs = Arc::make_mut(&mut source).programs.iter_mut().zip(version.survey.lengths());
            for (program, &length) in programs.filter(|(program, _)| !program.is_bounded) {
                program.words = program.words[..length as usize].to_vec();
            }
        }
        count(&self.shared.tally.registrations);
        self.recorder.add_shader(&source);
        let keys = version.keys;
        // Nothing loads it until the plugins or the device change, and pruning must not take it first.
        self.shared.cache.keep(&keys.source);
        let shader = Shader::new(source, version);
        if schedule == Schedule::Deferred {
            return Ok(shader);
        }

        let advice = self.shared.cache.register(&[keys.plan, keys.spirv]);
        let wants = |is_due: &dyn Fn(When) -> bool| {
            let [plan, spirv] = [0, 1].map(|index| is_due(advice[index]).then_some(Purpose::Ahead));
            plan.or(spirv).map(|_| Wants { plan, spirv, modules: Vec::new() })
        };
        let is_now = |when| when == When::NOW && schedule == Schedule::Now;
        let later = wants(&|when| when != When::ON_USE && !is_now(when));
        if let Some(wants) = wants(&is_now) {
            let wanted = shader.clone();
            self.run(move |attempt| attempt.prepare(&wanted, &wants).map(drop))?;
        }
        if let Some(wants) = later {
            shader.0.is_prepared.store(false, Ordering::Relaxed);
            self.queue(Priority::Background, &shader, move |attempt, shader| {
                let is_overtaken = shader.0.is_prepared.load(Ordering::Relaxed);
                if is_overtaken { Ok(()) } else { attempt.prepare(shader, &wants).map(drop) }
            });
        }
        Ok(shader)
    }
}

fn copy(&Code { role, address, size }: &Code, memory: &mut dyn GuestMemory) -> Result<GuestCode, Error> {
    if address % 4 != 0 || address.checked_add(2 * MAX_CODE_BYTES).is_none() {
        return Err(Error::Invalid(format!("no code can start at {address:#x}")));
    }
    let mut code = GuestCode { role, address, words: Vec::new(), is_bounded: size.is_some() };
    let is_read = match size {
        Some(size @ 4..=MAX_CODE_BYTES) => {
            code.words.resize(size as usize / 4, 0);
            memory.read(address, cast_slice_mut(&mut code.words))
        }
        Some(size) => {
            return Err(Error::Invalid(format!("a program has from 4 to {MAX_CODE_BYTES} bytes, not {size}")));
        }
        None => extend(&mut code, address, memory),
    };
    if is_read { Ok(code) } else { Err(Error::Memory { address }) }
}

/// Adds the code that a refusal asks for, and says whether it could.
fn read_more(source: &mut Source, refusal: &Refusal, memory: &mut dyn GuestMemory) -> bool {
    let Some(address) = refusal.address() else { return false };
    let end = |program: &GuestCode| program.address + 4 * program.words.len() as u64;
    let goes_on = refusal.kind() == RefusalKind::NEEDS_CODE;
    if goes_on && source.programs.iter().any(|program| (program.address..end(program)).contains(&address)) {
        return false;
    }
    let is_full = source.programs.len() == MAX_PROGRAMS;
    // A branch reaches 128 KiB. What lies further past a program is code that it calls.
    let continues =
        |program: &&mut GuestCode| goes_on && address.checked_sub(end(program)).is_some_and(|gap| gap <= 128 << 10);
    match source.programs.iter_mut().filter(continues).max_by_key(|program| program.address) {
        Some(program) => !program.is_bounded && extend(program, address, memory),
        None if is_full => false,
        None => {
            let callee = copy(&Code { role: Role::CALLEE, address, size: None }, memory);
            callee.map(|callee| source.programs.push(callee)).is_ok()
        }
    }
}

/// Reads on past the word at `needed`, and says whether it got that far.
///
/// It tries to double the code, so that a long shader is surveyed only a few times. After a failure it asks for less.
fn extend(code: &mut GuestCode, needed: u64, memory: &mut dyn GuestMemory) -> bool {
    let known = code.words.len();
    let start = code.address + 4 * known as u64;
    let least = (needed - start) as usize / 4 + 1;
    let end =
        (needed + 4).max(start + 4 * known as u64).next_multiple_of(PAGE_BYTES).min(code.address + MAX_CODE_BYTES);
    let mut words = (end - start) as usize / 4;
    while words >= least {
        code.words.resize(known + words, 0);
        if memory.read(start, cast_slice_mut(&mut code.words[known..])) {
            return true;
        }
        words = if words == least { 0 } else { least.midpoint(words) };
    }
    code.words.truncate(known);
    false
}
