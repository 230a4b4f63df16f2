//! The [`Executor`] that needs no device. It interprets a shader's IR, as the passes left it.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use hotshade_cache::Key;
use hotshade_plugin_api::compile::Target;
use hotshade_plugin_api::ir::interpreter::{self, Dispatch};

use super::{Error, Executor, Memory};
use crate::runtime::{self, Draw, Layout, Resolved, Runtime, Shader};

/// Past this many, the shaders are dropped and translated again as they are needed.
const MAX_SHADERS: usize = 256;

/// Runs each dispatch at once, on the calling thread.
pub struct Interpreter {
    memory: Memory,
    target: Target,
    timeout: Duration,
    /// The runtime keeps no IR, so this is the interpreter's counterpart of a driver's pipelines.
    shaders: HashMap<Key, interpreter::Interpreter>,
    layout: Layout,
    resolved: Resolved,
    fault: Option<u64>,
}

impl Interpreter {
    /// An interpreter over `memory`.
    pub fn new(memory: Memory) -> Self {
        let (shaders, layout, resolved, fault) = Default::default();
        Self { memory, target: Target::desktop(), timeout: Duration::from_secs(60), shaders, layout, resolved, fault }
    }

    /// Sets how long one dispatch may run before it counts as endless. The default is a minute.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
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
        // No module is needed here, but the cache and its policies should see the draw that a device would make.
        match runtime.resolve(shader, &Draw { user_data, layout: &self.layout }, &mut &self.memory, &mut self.resolved)
        {
            Ok(()) | Err(runtime::Error::Refused { .. } | runtime::Error::NoPlugin(_)) => self.resolved.release(),
            Err(error) => return Err(error.into()),
        }
        let failed = |cause: &dyn std::fmt::Display| Error::Interpreter(cause.to_string());
        let key = shader.identity();
        if !self.shaders.contains_key(&key) {
            if self.shaders.len() == MAX_SHADERS {
                self.shaders.clear();
            }
            let function = runtime.translate(shader)?.swap_remove(0);
            self.shaders.insert(key, interpreter::Interpreter::new(function).map_err(|cause| failed(&cause))?);
        }
        let (program_addresses, deadline) = (shader.addresses(), Instant::now().checked_add(self.timeout));
        let dispatch =
            Dispatch { groups, user_data, program_addresses, max_steps: u64::MAX, deadline, ..Default::default() };
        let report = self.shaders[&key].run(&dispatch, &mut self.memory).map_err(|cause| failed(&cause))?;
        self.fault = self.fault.or(report.first_dropped);
        Ok(())
    }

    fn finish(&mut self, read: &[Range<u64>]) -> Result<Option<u64>, Error> {
        for range in read {
            self.memory.get(range.start, range.end.saturating_sub(range.start))?;
        }
        Ok(self.fault.take())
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
