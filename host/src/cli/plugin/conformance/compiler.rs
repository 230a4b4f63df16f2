//! The checks of a frontend, a pass or a backend, on the demo title's programs.

use anyhow::{Context, Result, bail, ensure};
use hotshade::internal::executor::gpu::{self, DeviceExecutor};
use hotshade::internal::executor::{self, Executor, Interpreter};
use hotshade::internal::plan::Plan;
use hotshade::internal::plugins::{Active, Plugins, Settings};
use hotshade::job::Memory;
use hotshade::runtime::{self, Code, Config, Registration, Runtime, Schedule};
use hotshade_plugin_api::compile::{Backend, Frontend, Pass, Program, Refusal, Request, Role, Target};
use hotshade_plugin_api::ir::{self, Function};
use hotshade_title::{OUTPUT_ADDRESS, OUTPUT_SIZE, Shader};

use super::{Progress, Subject, check};
use crate::demo::registers;

/// Longer programs add more waiting, mostly for the driver, than they add kinds of instruction.
const MAX_INSTRUCTIONS: u32 = 400;
const THREADS: usize = 4;
const JUNK_PROGRAMS: u32 = 500;

pub fn shaders() -> Vec<Shader> {
    let mut shaders = hotshade_title::shaders();
    shaders.truncate(hotshade_title::programs().len());
    shaders.retain(|shader| shader.program().instructions <= MAX_INSTRUCTIONS);
    shaders
}

pub fn run(subject: &Subject) -> Option<()> {
    let shaders = shaders();
    check("is a pure function", || Ok(((), repeats_itself(subject, &shaders)?)))?;
    if subject.plugin.kind == "frontend" {
        check("survives junk", || Ok(((), survives_junk(subject, &shaders)?)))?;
    }
    check("gives right results", || Ok(((), gives_right_results(subject, &shaders, |step| step.send())?.0)))
}

/// One instance of the subject, called directly.
enum Instance {
    Frontend(Active<dyn Frontend>),
    Pass(Active<dyn Pass>),
    Backend(Active<dyn Backend>),
}

impl Instance {
    fn new(subject: &Subject, plugins: &Plugins) -> Result<Self> {
        let name = &subject.plugin.name;
        let instance = match subject.plugin.kind.as_str() {
            "frontend" => plugins.instance(name, &[]).map(Self::Frontend),
            "pass" => plugins.instance(name, &[]).map(Self::Pass),
            _ => plugins.instance(name, &[]).map(Self::Backend),
        };
        instance.map_err(anyhow::Error::msg)
    }

    /// What it makes of a shader, as text. `ours` gives a pass or a backend its input.
    fn output(&self, shader: Shader, ours: &dyn Frontend) -> Result<Result<String, Refusal>> {
        let target = Target::desktop();
        let (code, registers) = (words(&shader.code()), registers(shader));
        let programs = [Program::new(Role::COMPUTE, 0, &code)];
        let request = Request::new(&programs, &registers, &target);
        Ok(match self {
            Self::Frontend(frontend) => {
                match frontend.survey(&request).and_then(|it| Ok((it, frontend.translate(&request)?))) {
                    Ok((survey, functions)) => Ok(format!("{survey:?}{}", verified_text(&functions)?)),
                    Err(refusal) => Err(refusal),
                }
            }
            Self::Pass(pass) => {
                let mut functions = ours.translate(&request)?;
                let before = verified_text(&functions)?;
                match pass.run(&mut functions[0], &target) {
                    Ok(changed) => {
                        let after = verified_text(&functions)?;
                        ensure!(changed || after == before, "it changed the IR, and said that it had not");
                        Ok(after)
                    }
                    Err(refusal) => Err(refusal),
                }
            }
            Self::Backend(backend) => {
                let mut functions = ours.translate(&request)?;
                Plan::slice(&mut functions, &target)?;
                backend.compile(&functions, &target).map(|prepared| format!("{prepared:x?}"))
            }
        })
    }
}

fn verified_text(functions: &[Function]) -> Result<String> {
    functions.iter().try_for_each(ir::verify).context("it returned bad IR")?;
    Ok(functions.iter().map(ToString::to_string).collect())
}

/// Its output is cached, so it must be the same from another instance, in another order, on several threads.
fn repeats_itself(subject: &Subject, shaders: &[Shader]) -> Result<String> {
    let plugins = Plugins::open(subject.settings.clone())?;
    let ours = Plugins::open(Settings::default())?.current().frontend.clone().context("this build has no frontend")?;
    let output = |instance: &Instance, shader: Shader| {
        Progress::Step(shader.name()).send();
        let output = instance.output(shader, &*ours);
        subject.ensure_active(&plugins).and(output).with_context(|| shader.name())
    };

    let first = Instance::new(subject, &plugins)?;
    let expected = shaders.iter().map(|&shader| Ok((shader, output(&first, shader)?))).collect::<Result<Vec<_>>>()?;
    let second = Instance::new(subject, &plugins)?;
    std::thread::scope(|scope| {
        let repeat = |share: &[(Shader, Result<String, Refusal>)]| {
            share.iter().rev().try_for_each(|(shader, expected)| {
                ensure!(
                    output(&second, *shader)? == *expected,
                    "{}: its output was another the second time",
                    shader.name()
                );
                Ok(())
            })
        };
        let shares = expected.chunks(expected.len().div_ceil(THREADS));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || repeat(share))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|_| bail!("the check itself failed")))
    })?;
    Ok(format!("{} shaders gave the same output from a second instance, on {THREADS} threads", shaders.len()))
}

/// Guest code is untrusted. A frontend may refuse it, and may not panic or return bad IR.
fn survives_junk(subject: &Subject, shaders: &[Shader]) -> Result<String> {
    let plugins = Plugins::open(subject.settings.clone())?;
    let frontend = plugins.instance::<dyn Frontend>(&subject.plugin.name, &[]).map_err(anyhow::Error::msg)?;
    let mut random = fastrand::Rng::with_seed(1);
    for (number, &shader) in (0..JUNK_PROGRAMS).zip(shaders.iter().cycle()) {
        let name = format!("damaged copy {number} of {}", shader.name());
        Progress::Step(name.clone()).send();
        let (mut code, registers, target) = (words(&shader.code()), registers(shader), Target::desktop());
        let place = random.usize(..code.len());
        match number % 3 {
            0 => code.truncate(place),
            1 => code[place] = random.u32(..),
            _ => code[place] ^= 1 << random.u32(..32),
        }
        let programs = [Program::new(Role::COMPUTE, 0, &code)];
        let request = Request::new(&programs, &registers, &target);
        let functions = frontend.survey(&request).and_then(|_| frontend.translate(&request)).unwrap_or_default();
        subject.ensure_active(&plugins).and_then(|()| verified_text(&functions)).context(name)?;
    }
    Ok(format!("{JUNK_PROGRAMS} damaged programs were refused or gave sound IR"))
}

/// Runs each shader with the subject active, against what the shader's GLSL source gave. Returns what it tried, and
/// whether the subject's code was run.
pub fn gives_right_results(subject: &Subject, shaders: &[Shader], tell: fn(Progress)) -> Result<(String, bool)> {
    let runtime = Runtime::new(Config { plugins: subject.settings.clone(), ..Config::default() })?;
    let memory = Memory::with_contents(&hotshade_title::memory_with_code(shaders));
    let is_backend = subject.plugin.kind == "backend";
    let device = is_backend.then(|| DeviceExecutor::new(&gpu::Settings::default(), memory.clone()));
    let mut executor: Box<dyn Executor> = match device {
        None | Some(Err(gpu::Error::NoDevice(_))) => Box::new(Interpreter::new(memory)),
        Some(device) => Box::new(device?),
    };

    let mut refusals = Vec::new();
    for &shader in shaders {
        tell(Progress::Step(shader.name()));
        let outcome = dispatch(&runtime, &mut *executor, shader);
        subject.ensure_active(runtime.plugins()).with_context(|| shader.name())?;
        match outcome.map_err(anyhow::Error::downcast) {
            Ok(()) => {}
            Err(Ok(executor::Error::Runtime(refusal @ runtime::Error::Refused { .. }))) => refusals.push(refusal),
            Err(Ok(error)) => return Err(error).context(shader.name()),
            Err(Err(error)) => return Err(error.context(shader.name())),
        }
    }
    let right = shaders.len() - refusals.len();
    let refused = refusals.first().map(|first| format!("; {} were refused, the first with: {first}", refusals.len()));
    ensure!(right > 0, "no shader ran{}", refused.unwrap_or_default());
    let has_run = !is_backend || executor.name() != "interpreter";
    let outcome = match has_run {
        false => "gave well-framed modules, which were NOT RUN, for want of a Vulkan device".into(),
        true => format!("gave the results of their source, on {}", executor.name()),
    };
    Ok((format!("{right} shaders {outcome}{}", refused.unwrap_or_default()), has_run))
}

fn dispatch(runtime: &Runtime, executor: &mut dyn Executor, shader: Shader) -> Result<()> {
    const TICK: u32 = 7;
    let programs = [Code { role: Role::COMPUTE, address: shader.address(), size: Some(shader.code().len() as u64) }];
    let registration = Registration { programs: &programs, registers: &registers(shader), target: executor.target() };
    let registered = runtime.register(&registration, Schedule::Now, &mut executor.memory());
    let registered = registered.map_err(executor::Error::from)?;
    executor.write(OUTPUT_ADDRESS, &[0; OUTPUT_SIZE])?;
    executor.dispatch(runtime, &registered, &shader.user_data(TICK), shader.groups())?;
    let output = OUTPUT_ADDRESS..OUTPUT_ADDRESS + OUTPUT_SIZE as u64;
    if let Some(address) = executor.finish(&[output])? {
        bail!("it reached outside guest memory, at {address:#x}");
    }
    let output = executor.memory().get(OUTPUT_ADDRESS, OUTPUT_SIZE as u64)?;
    shader.check(TICK, output.try_into()?).context("the result is wrong")
}

fn words(code: &[u8]) -> Vec<u32> {
    code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}
