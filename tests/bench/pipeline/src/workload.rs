//! Any number of distinct modules: those of the demo's programs, each with other values for its salt.

use hotshade::job::{Memory, register_id};
use hotshade::runtime::{Code, Config, Draw, Layout, Registration, Resolved, Runtime, Schedule, Shader};
use hotshade_plugin_api::compile::{ModuleProperty, Register, Role, Target};
use hotshade_title as title;
use serde::{Deserialize, Serialize};

use crate::Result;

/// From here on a module counts as large.
const LARGE_WORDS: usize = (32 << 10) / 4;
/// So many of a [`Set::Library`] are those of [`Set::Title`].
pub const SMALL_LIBRARY: u32 = 300;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Set {
    /// Each program in turn.
    Title,
    /// Each of the large ones in turn.
    Large,
    /// The title's, and then only the shortest program, so that tens of thousands compile in seconds.
    Library,
}

/// Each module, shortest first, with the position of its salt.
#[derive(Serialize, Deserialize)]
pub struct Workload(Vec<(Vec<u32>, usize)>);

/// The first two variants of each of the demo's programs, in guest memory.
pub struct Guest {
    pub shaders: Vec<title::Shader>,
    memory: Memory,
}

impl Guest {
    pub fn new() -> Self {
        let shaders: Vec<_> = title::shaders().into_iter().take(2 * title::programs().len()).collect();
        Self { memory: Memory::with_contents(&title::memory_with_code(&shaders)), shaders }
    }

    /// With the default layout.
    pub fn resolve(&self, runtime: &Runtime, target: &Target, shader: title::Shader) -> Result<(Shader, Resolved)> {
        let register = |(name, value)| Some(Register { id: register_id(name)?, value });
        let registers: Vec<_> = shader.registers().into_iter().filter_map(register).collect();
        let programs = [Code { role: Role::COMPUTE, address: shader.address(), size: None }];
        let registration = Registration { programs: &programs, registers: &registers, target };
        let registered = runtime.register(&registration, Schedule::Deferred, &mut &self.memory)?;
        let (draw, mut resolved) =
            (Draw { user_data: &shader.user_data(0), layout: &Layout::default() }, Resolved::default());
        runtime.resolve(&registered, &draw, &mut &self.memory, &mut resolved)?;
        Ok((registered, resolved))
    }
}

impl Workload {
    /// Leaves out the programs that need a subgroup size, so that one kind of create info serves all.
    pub fn compile(target: &Target) -> Result<Self> {
        let (runtime, guest, mut modules) = (Runtime::new(Config::default())?, Guest::new(), Vec::new());
        let code = |shader| -> Result<_> {
            let (_, resolved) = guest.resolve(&runtime, target, shader)?;
            let plain = resolved.modules().find(|it| it.property(ModuleProperty::SUBGROUP_SIZE) == 0);
            Ok(plain.map_or(Vec::new(), |module| module.words().to_vec()))
        };
        let (firsts, seconds) = guest.shaders.split_at(title::programs().len());
        for (&first, &second) in firsts.iter().zip(seconds) {
            let (first, second) = (code(first)?, code(second)?);
            let differing: Vec<_> = (0..first.len()).filter(|&at| second.get(at) != Some(&first[at])).collect();
            if let [salt] = differing[..] {
                modules.push((first, salt));
            }
        }
        modules.sort_by_key(|(words, _)| words.len());
        Ok(Self(modules))
    }

    fn programs(&self, set: Set) -> &[(Vec<u32>, usize)] {
        match set {
            Set::Large => &self.0[self.0.partition_point(|(words, _)| words.len() < LARGE_WORDS)..],
            Set::Title | Set::Library => &self.0,
        }
    }

    /// After how many modules a set comes back to its first program.
    pub fn period(&self, set: Set) -> u32 {
        self.programs(set).len() as u32
    }

    pub fn module(&self, set: Set, number: u32) -> Vec<u32> {
        let is_filler = matches!(set, Set::Library) && number >= SMALL_LIBRARY;
        let (words, salt) = &self.programs(set)[if is_filler { 0 } else { (number % self.period(set)) as usize }];
        let mut words = words.clone();
        words[*salt] = 0x9000_0000 | number;
        words
    }
}
