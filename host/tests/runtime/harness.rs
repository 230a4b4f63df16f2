//! A small emulator around a runtime: a plugin directory, a cache folder, and guest memory with one descriptor.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use hotshade::internal::plugins::Control;
use hotshade::job::Memory;
use hotshade::runtime::*;
use hotshade_plugin_api::compile::{Register, Role, Target};
use tempfile::TempDir;

use crate::fakes::{self, Spelled};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(300);
pub const CODE: u64 = 0x10_0000;
pub const TABLE: u64 = 0x2000;
pub const BUFFER: u64 = 0x3000;
pub const USER_DATA: [u32; 2] = [TABLE as u32, 0];

pub struct Emulator {
    pub runtime: Runtime,
    plugins: TempDir,
}

pub fn code(address: u64, words: &[u32]) -> Memory {
    let mut memory = Memory::new(std::iter::once(address..address + 4 * words.len() as u64));
    memory.write(address, bytemuck::cast_slice(words)).unwrap();
    memory
}

/// Memory with a descriptor at [`TABLE`].
pub fn table(stride: u32) -> Memory {
    code(TABLE, &[BUFFER as u32, stride << 16, 64, 3 << 28])
}

impl Emulator {
    /// `options` are lines of `hotshade.toml`, such as `options.first.act = "panic"`.
    pub fn start(options: &str) -> Self {
        Self::start_with(options, |_| ())
    }

    pub fn with_cache(options: &str, folder: &Path) -> Self {
        Self::start_with(options, |config| config.cache.folder = Some(folder.to_owned()))
    }

    pub fn start_with(options: &str, change: impl FnOnce(&mut Config)) -> Self {
        fakes::link();
        let plugins = tempfile::tempdir().unwrap();
        fs::write(plugins.path().join("hotshade.toml"), Self::config(options)).unwrap();
        let mut config = Config { workers: 2, plugin_timeout: PATIENCE, ..Config::default() };
        (config.plugins.dir, config.plugins.watch) = (Some(plugins.path().to_owned()), true);
        config.plugins.patience = PATIENCE;
        (config.cache.policy_wait, config.cache.policy_stall) = (PATIENCE, PATIENCE);
        change(&mut config);
        Self { runtime: Runtime::new(config).unwrap(), plugins }
    }

    fn config(options: &str) -> String {
        let backend = if options.starts_with("backend =") { "" } else { "backend = 'spell'" };
        format!("frontend = 'toy'\npasses = ['first', 'second']\n{backend}\n{options}\n")
    }

    /// Replaces the options, and returns once the runtime has swapped.
    pub fn swap(&self, options: &str) {
        Control::new(self.plugins.path()).edit(|file| *file = Self::config(options).parse().unwrap()).unwrap();
    }

    pub fn register(&self, words: &[u32], schedule: Schedule) -> Result<Shader, Error> {
        self.register_at(CODE, None, &[], schedule, &mut &code(CODE, words))
    }

    pub fn register_at(
        &self,
        address: u64,
        size: Option<u64>,
        registers: &[Register],
        schedule: Schedule,
        memory: &mut dyn GuestMemory,
    ) -> Result<Shader, Error> {
        let programs = [Code { role: Role::COMPUTE, address, size }];
        self.runtime.register(
            &Registration { programs: &programs, registers, target: &Target::desktop() },
            schedule,
            memory,
        )
    }

    pub fn resolve(&self, shader: &Shader, layout: &Layout, stride: u32) -> Result<Resolved, Error> {
        let mut resolved = Resolved::default();
        self.runtime.resolve(shader, &Draw { user_data: &USER_DATA, layout }, &mut &table(stride), &mut resolved)?;
        Ok(resolved)
    }

    pub fn draw(&self, shader: &Shader) -> Result<Spelled, Error> {
        Ok(spelled(&self.resolve(shader, &Layout::default(), 0)?))
    }

    /// Registers and draws a shader.
    #[track_caller]
    pub fn show(&self, words: &[u32]) -> Spelled {
        self.draw(&self.register(words, Schedule::Now).unwrap()).unwrap()
    }

    /// Builds and specialisations so far.
    pub fn work(&self) -> (u64, u64) {
        let counters = self.runtime.counters();
        (counters.builds, counters.specialisations)
    }

    pub fn settle(&self) {
        assert!(self.runtime.flush(PATIENCE));
    }

    pub fn stop(self) {
        assert!(self.runtime.shutdown(PATIENCE));
    }

    /// Why a plugin was set aside.
    pub fn reason(&self, name: &str) -> Option<String> {
        self.runtime.plugins().status().unmet.remove(name)
    }
}

#[track_caller]
pub fn wait_for(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn spelled(resolved: &Resolved) -> Spelled {
    Spelled::read(resolved.modules().next().unwrap().words())
}
