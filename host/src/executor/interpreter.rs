//! The [`Executor`] that needs no device. It interprets a shader's IR, as the passes left it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hotshade_cache::Key;
use hotshade_plugin_api::compile::Target;
use hotshade_plugin_api::ir::Stage;
use hotshade_plugin_api::ir::interpreter::{self, Dispatch};

use super::{DrawCall, Error, Executor, Layouts, Memory, Program, timed};
use crate::runtime::{self, Resolved, Runtime, Shader};

/// Past this many, the shaders are dropped and translated again as they are needed.
const MAX_SHADERS: usize = 256;
const MAX_VERTICES: u32 = 1 << 24;

/// Runs each dispatch and draw at once, on the calling thread.
pub struct Interpreter {
    memory: Memory,
    target: Target,
    timeout: Duration,
    /// The runtime keeps no IR, so this is the interpreter's counterpart of a driver's pipelines.
    shaders: HashMap<(Key, Stage), Arc<interpreter::Interpreter>>,
    layouts: Layouts,
    resolved: [Resolved; 2],
    runtime_time: Duration,
    fault: Option<u64>,
}

impl Interpreter {
    /// An interpreter over `memory`.
    pub fn new(memory: Memory) -> Self {
        let (shaders, layouts, resolved, runtime_time, fault) = Default::default();
        Self {
            memory,
            target: Target::desktop(),
            timeout: Duration::from_secs(60),
            shaders,
            layouts,
            resolved,
            runtime_time,
            fault,
        }
    }

    /// Sets how long one dispatch or draw may run before it counts as endless. The default is a minute.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// No module is needed here, but the cache and its policies should see the draw that a device would make.
    fn resolve<const N: usize>(
        &mut self,
        runtime: &Runtime,
        programs: [Program<'_>; N],
        call: Option<&DrawCall>,
    ) -> Result<(), Error> {
        let resolve = || self.layouts.resolve(runtime, programs, call, &self.memory, &mut self.resolved);
        match timed(&mut self.runtime_time, resolve) {
            Ok(()) | Err(runtime::Error::Refused { .. } | runtime::Error::NoPlugin(_)) => {}
            Err(error) => return Err(error.into()),
        }
        self.resolved.iter_mut().for_each(Resolved::clear);
        Ok(())
    }

    fn stage(
        &mut self,
        runtime: &Runtime,
        shader: &Shader,
        stage: Stage,
    ) -> Result<Arc<interpreter::Interpreter>, Error> {
        let key = (shader.identity(), stage);
        if !self.shaders.contains_key(&key) {
            if self.shaders.len() == MAX_SHADERS {
                self.shaders.clear();
            }
            let function = runtime.translate(shader)?.into_iter().find(|function| function.stage == stage);
            let function = function.ok_or_else(|| failed(format_args!("the shader has no {stage} stage")))?;
            self.shaders.insert(key, Arc::new(interpreter::Interpreter::new(function).map_err(failed)?));
        }
        Ok(self.shaders[&key].clone())
    }

    fn inputs<'a>(&self, Program { shader, user_data }: Program<'a>) -> Dispatch<'a> {
        let (program_addresses, deadline) = (shader.addresses(), Instant::now().checked_add(self.timeout));
        Dispatch { user_data, program_addresses, max_steps: u64::MAX, deadline, ..Default::default() }
    }

    /// The id of each vertex of a draw that has been checked.
    fn vertex_ids(&self, call: &DrawCall) -> Result<Vec<u32>, Error> {
        if call.vertices > MAX_VERTICES {
            return Err(failed(format_args!("the interpreter draws at most {MAX_VERTICES} vertices at once")));
        }
        let Some((indices, range)) = call.indices.zip(call.index_range()) else {
            return Ok((0..call.vertices).collect());
        };
        let ids = self.memory.get(range.start, range.end - range.start)?.chunks(indices.bytes() as usize);
        Ok(ids.map(|bytes| bytes.iter().rev().fold(0, |id, byte| id << 8 | u32::from(*byte))).collect())
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Interpreter(cause.to_string())
}

impl Executor for Interpreter {
    fn name(&self) -> &str {
        "interpreter"
    }

    fn target(&self) -> &Target {
        &self.target
    }

    fn memory(&self) -> &Memory {
        &self.memory
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.memory.write(address, bytes)?)
    }

    fn dispatch(
        &mut self,
        runtime: &Runtime,
        shader: &Shader,
        user_data: &[u32],
        groups: [u32; 3],
    ) -> Result<(), Error> {
        let program = Program { shader, user_data };
        self.resolve(runtime, [program], None)?;
        let (stage, dispatch) =
            (self.stage(runtime, shader, Stage::COMPUTE)?, Dispatch { groups, ..self.inputs(program) });
        self.fault = self.fault.or(stage.run(&dispatch, &mut self.memory).map_err(failed)?.first_dropped);
        Ok(())
    }

    fn draw(&mut self, runtime: &Runtime, stages: [Program<'_>; 2], call: &DrawCall) -> Result<(), Error> {
        call.check(&self.memory).map_err(Error::draw)?;
        self.resolve(runtime, stages, Some(call))?;
        let vertex = self.stage(runtime, stages[0].shader, Stage::VERTEX)?;
        let pixel = self.stage(runtime, stages[1].shader, Stage::PIXEL)?;
        let targets: Vec<_> = call.targets.iter().map(|it| (it.address, it.format.number() as u8)).collect();
        let draw = interpreter::Draw {
            vertex: self.inputs(stages[0]),
            pixel: self.inputs(stages[1]),
            vertices: &self.vertex_ids(call)?,
            instances: call.instances,
            size: [call.width, call.height],
            targets: &targets,
            depth: call.depth,
        };
        self.fault = self.fault.or(vertex.draw(&pixel, &draw, &mut self.memory).map_err(failed)?.first_dropped);
        Ok(())
    }

    fn finish(&mut self, read: &[Range<u64>]) -> Result<Option<u64>, Error> {
        for range in read {
            self.memory.get(range.start, range.end.saturating_sub(range.start))?;
        }
        Ok(self.fault.take())
    }

    fn runtime_time(&self) -> Duration {
        self.runtime_time
    }
}

impl interpreter::Memory for Memory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        runtime::GuestMemory::read(&mut &*self, address, bytes)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> bool {
        Memory::write(self, address, bytes).is_ok()
    }
}
