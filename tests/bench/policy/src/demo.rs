//! The demo's shaders and play, in a runtime of the benchmark's own.

use std::time::{Duration, Instant};

use hotshade::internal::executor::gpu::{DeviceExecutor, Settings};
use hotshade::internal::executor::{Executor, Interpreter};
use hotshade::job;
use hotshade::job::Memory;
use hotshade::runtime::{Code, Draw, Layout, Registration, Resolved, Runtime, Schedule, Shader};
use hotshade_plugin_api::compile::{Register, Role};
use hotshade_title::{self as title, OUTPUT_ADDRESS, OUTPUT_SIZE, Script};

pub const BUDGET: u64 = 128 << 10;
const FRAME_TIME: Duration = Duration::from_micros(16_667);

pub struct Demo {
    pub executor: Box<dyn Executor>,
    guest: Vec<title::Shader>,
    script: Script,
    registered: Vec<Shader>,
    layout: Layout,
    resolved: Resolved,
}

impl Demo {
    /// On the Vulkan device if there is one, and otherwise on the interpreter.
    pub fn new() -> Demo {
        let guest = title::shaders();
        let memory = Memory::with_contents(&title::memory_with_code(&guest));
        let executor: Box<dyn Executor> = match DeviceExecutor::new(&Settings::default(), memory.clone()) {
            Ok(device) => Box::new(device),
            Err(_) => Box::new(Interpreter::new(memory)),
        };
        let (registered, layout, resolved) = Default::default();
        Demo { executor, script: Script::new(&guest), guest, registered, layout, resolved }
    }

    pub fn load(&mut self, runtime: &Runtime) {
        let register = |shader: &title::Shader| {
            let known = |(name, value)| Some(Register { id: job::register_id(name)?, value });
            let registers: Vec<_> = shader.registers().into_iter().filter_map(known).collect();
            let programs = [Code { role: Role::COMPUTE, address: shader.address(), size: None }];
            let request = Registration { programs: &programs, registers: &registers, target: self.executor.target() };
            runtime.register(&request, Schedule::Now, &mut self.executor.memory()).unwrap()
        };
        self.registered = self.guest.iter().map(register).collect();
    }

    /// Runs a frame's dispatches as `hotshade demo` does, each to its end.
    pub fn draw(&mut self, runtime: &Runtime, frame: u64) {
        for index in self.script.frame(frame) {
            let (shader, output) = (self.guest[index], OUTPUT_ADDRESS..OUTPUT_ADDRESS + OUTPUT_SIZE as u64);
            let user_data = shader.user_data(frame as u32);
            self.executor.write(OUTPUT_ADDRESS, &[0; OUTPUT_SIZE]).unwrap();
            self.executor.dispatch(runtime, &self.registered[index], &user_data, shader.groups()).unwrap();
            self.executor.finish(&[output]).unwrap();
        }
        runtime.end_frame();
    }

    /// Only resolves them, which is all of a draw that the cache sees.
    pub fn resolve(&mut self, runtime: &Runtime, frame: u64) {
        for index in self.script.frame(frame) {
            let draw = Draw { user_data: &self.guest[index].user_data(frame as u32), layout: &self.layout };
            runtime.resolve(&self.registered[index], &draw, &mut self.executor.memory(), &mut self.resolved).unwrap();
            self.resolved.clear();
        }
        runtime.end_frame();
    }
}

/// Plays a frame at 60 Hz.
pub fn paced(frame: impl FnOnce()) {
    let began = Instant::now();
    frame();
    std::thread::sleep(FRAME_TIME.saturating_sub(began.elapsed()));
}
