//! Runs IR on the Vulkan device, through the whole runtime, with a frontend whose guest code is IR text.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use hotshade::internal::executor::gpu::{self, DeviceExecutor, Settings};
use hotshade::internal::executor::{self, Executor};
use hotshade::job::{DrawCall, DrawTarget, Memory};
use hotshade::runtime::{Code, Config, Draw, Layout, Registration, Resolved, Runtime, Schedule, Shader, Stages};
use hotshade_plugin_api::compile::*;
use hotshade_plugin_api::ir::{Function, Stage};
use hotshade_plugin_api::{Options, Plugin};
use random_ir::{Case, SIZE, partner};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(600);
const CODE: u64 = 0x7000_0000_0000;

pub struct IrText;

hotshade_plugin_api::builtin!(frontend: IrText);

impl Plugin for IrText {
    const NAME: &'static str = "ir-text";
    const VERSION: &'static str = "1";
    const ABOUT: &'static str = "Takes IR text for guest code";

    fn new(_: &Options) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Frontend for IrText {
    fn survey(&self, request: &Request<'_>) -> Result<Survey, Refusal> {
        Ok(Survey::new(vec![request.programs()[0].code().len() as u32], Vec::new()))
    }

    fn translate(&self, request: &Request<'_>) -> Result<Vec<Function>, Refusal> {
        Ok(vec![str::from_utf8(bytemuck::cast_slice(request.programs()[0].code())).unwrap().parse().unwrap()])
    }
}

/// How a program is compiled: the device's target with exact floats, changed by `features`.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    pub one_lane: bool,
    pub features: &'a [(Feature, u64)],
}

pub const USUAL: Setup<'_> = Setup { one_lane: true, features: &[] };
pub const GENERAL: Setup<'_> = Setup { one_lane: false, features: &[] };

pub struct Outcome {
    pub memory: Vec<u8>,
    pub mapping: Mapping,
    pub fault: Option<u64>,
}

/// A runtime and a device that holds a case's memory.
struct Rig {
    runtime: Runtime,
    device: DeviceExecutor,
    target: Target,
    _plugins: TempDir,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Rig {
    fn new(case: &Case, setup: Setup<'_>) -> Self {
        // With several instances coming and going at once, Debian 12's loader and layer crashed on an NVIDIA driver.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        static IS_GPU: LazyLock<bool> = LazyLock::new(|| gpu::device("").is_ok_and(|it| it.kind != "cpu"));
        let turn = IS_GPU.then(|| ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner));
        static LINK: Once = Once::new();
        LINK.call_once(|| {
            env_logger::builder().is_test(true).init();
            hotshade::internal::plugins::link(&BUILTIN);
        });
        let plugins = tempfile::tempdir().unwrap();
        let config =
            format!("frontend = 'ir-text'\npasses = []\noptions.backend-spirv.one-lane = {}\n", setup.one_lane);
        std::fs::write(plugins.path().join("hotshade.toml"), config).unwrap();
        let mut config = Config { workers: 1, plugin_timeout: PATIENCE, ..Config::default() };
        (config.plugins.dir, config.plugins.watch) = (Some(plugins.path().to_owned()), false);
        let runtime = Runtime::new(config).unwrap();

        let settings = Settings { validate: true, timeout: PATIENCE, ..Settings::default() };
        let memory = holding(case.memory.address, &case.memory.bytes);
        let device = DeviceExecutor::new(&settings, memory).expect("the tests need a Vulkan device");
        let target = device.target().clone().with(Feature::EXACT_FLOATS, 1);
        let target = setup.features.iter().fold(target, |target, (feature, value)| target.with(*feature, *value));
        Self { runtime, device, target, _plugins: plugins, _turn: turn }
    }

    fn register(&self, function: &Function) -> Result<Shader, String> {
        let mut text = function.to_string().into_bytes();
        text.resize(text.len().next_multiple_of(4), b'\n');
        let role = match function.stage {
            Stage::VERTEX => Role::VERTEX,
            Stage::PIXEL => Role::PIXEL,
            _ => Role::COMPUTE,
        };
        let programs = [Code { role, address: CODE, size: Some(text.len() as u64) }];
        let registration = Registration { programs: &programs, registers: &[], target: &self.target };
        let shader = self.runtime.register(&registration, Schedule::Now, &mut &holding(CODE, &text));
        shader.map_err(|error| error.to_string())
    }

    /// A compute case's shader and its module, which `spirv-val` accepts.
    fn compile(&self, case: &Case) -> Result<(Shader, Resolved), String> {
        let shader = self.register(&case.function)?;
        let (draw, mut resolved) =
            (Draw { user_data: &case.user_data, layout: &Layout::default() }, Resolved::default());
        self.runtime
            .resolve(&shader, &draw, &mut self.device.memory(), &mut resolved)
            .map_err(|error| error.to_string())?;
        validate(resolved.modules().next().unwrap().words());
        Ok((shader, resolved))
    }

    fn dispatch(&mut self, case: &Case) -> Result<Resolved, String> {
        let (shader, resolved) = self.compile(case)?;
        self.device.dispatch(&self.runtime, &shader, &case.user_data, case.groups).unwrap();
        Ok(resolved)
    }

    fn draw(&mut self, case: &Case) -> Result<Resolved, String> {
        let own = usize::from(case.function.stage == Stage::PIXEL);
        let mut shaders = [self.register(&case.function)?, self.register(&partner(case.function.stage))?];
        shaders.swap(0, own);
        let target = DrawTarget { address: case.target(), format: "rgba32ui".parse().unwrap() };

        let layouts = [(0, 0..64), (1, 64..128)].map(|(set, push)| Layout::in_set(set, push).unwrap());
        let draws = [0, 1].map(|at| (&shaders[at], Draw { user_data: &case.user_data, layout: &layouts[at] }));
        let (stages, mut resolved) =
            (Stages { shaders: &draws, targets: &[target.format.kind()] }, <[Resolved; 2]>::default());
        self.runtime
            .resolve_stages(&stages, &mut self.device.memory(), &mut resolved)
            .map_err(|error| error.to_string())?;
        resolved.iter().flat_map(Resolved::modules).for_each(|module| validate(module.words()));

        let [width, height] = SIZE;
        let call = DrawCall { vertices: 3, instances: 1, width, height, targets: vec![target], ..DrawCall::default() };
        let programs = shaders.each_ref().map(|shader| executor::Program { shader, user_data: &case.user_data });
        self.device.draw(&self.runtime, programs, &call).unwrap();
        Ok(std::mem::take(&mut resolved[own]))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.runtime.shutdown(PATIENCE);
    }
}

fn holding(address: u64, bytes: &[u8]) -> Memory {
    let mut memory = Memory::new(std::iter::once(address..address + bytes.len() as u64));
    memory.write(address, bytes).unwrap();
    memory
}

/// What a compute case's module binds. It is not run, so `setup` may name features that the device lacks.
pub fn roles(case: &Case, setup: Setup<'_>) -> Vec<BindingRole> {
    let (_, resolved) = Rig::new(case, setup).compile(case).unwrap();
    resolved.modules().next().unwrap().bindings().map(|binding| binding.role).collect()
}

/// Fails if `spirv-val` or the validation layer has anything to say.
pub fn run(case: &Case, setup: Setup<'_>) -> Result<Outcome, String> {
    let mut rig = Rig::new(case, setup);
    let resolved = if case.function.stage == Stage::COMPUTE { rig.dispatch(case) } else { rig.draw(case) }?;
    let (start, size) = (case.memory.address, case.memory.bytes.len() as u64);
    let fault = rig.device.finish(std::slice::from_ref(&(start..start + size))).unwrap();
    assert_eq!(rig.device.validation_messages(), 0);
    let mapping = Mapping(resolved.modules().next().unwrap().property(ModuleProperty::MAPPING) as u32);
    Ok(Outcome { memory: rig.device.memory().get(start, size).unwrap().to_vec(), mapping, fault })
}

/// Checks that the device leaves memory as the interpreter does, and gives the mapping.
pub fn check(name: &str, case: &Case, setup: Setup<'_>) -> Mapping {
    let outcome = run(case, setup).unwrap_or_else(|error| panic!("{name}: {error}"));
    let expected = case.interpret(&case.function).bytes;
    assert_ne!(expected, case.memory.bytes, "{name} writes nothing");
    let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect::<Vec<_>>();
    let pairs = words(&outcome.memory).into_iter().zip(words(&expected)).enumerate();
    let wrong: Vec<_> = pairs.filter(|(_, (got, want))| got != want).collect();
    let shown =
        wrong.iter().take(8).map(|(index, (got, want))| format!("+{:#x}: {got:08x}, not {want:08x}\n", 4 * index));
    assert!(
        wrong.is_empty() && outcome.fault.is_none(),
        "{}\n{name}, {} with {setup:?}: {} words are wrong, fault {:x?}\n{}",
        case.function,
        outcome.mapping,
        wrong.len(),
        outcome.fault,
        shown.collect::<String>()
    );
    outcome.mapping
}

fn validate(words: &[u32]) {
    let mut command = Command::new("spirv-val");
    command.args(["--target-env", "vulkan1.2", "-"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the tests need spirv-val");
    child.stdin.take().unwrap().write_all(bytemuck::cast_slice(words)).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
