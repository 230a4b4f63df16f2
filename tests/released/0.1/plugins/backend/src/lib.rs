//! A backend. It leaves the work to `backend-spirv`, and shows where to step in before and after it.
//!
//! Both methods run on several threads at once. Their results are cached, so they must depend on nothing but their
//! arguments and the plugin's options.

use hotshade_plugin_api::compile::{Backend, Module, Refusal, Specialisation, Target};
use hotshade_plugin_api::ir::Function;
use hotshade_plugin_api::{Options, delegate, export, log};

export!(backend: MyBackend, name: "old-backend", new: MyBackend::new);

struct MyBackend {
    inner: Box<dyn Backend>,
}

impl MyBackend {
    fn new(_options: &Options) -> Result<Self, String> {
        Ok(Self { inner: delegate::backend("backend-spirv")? })
    }
}

impl Backend for MyBackend {
    /// Called once for each shader. The words that it returns are the backend's own affair.
    fn compile(&self, functions: &[Function], target: &Target) -> Result<Vec<u32>, Refusal> {
        // Step in here to compile some shaders yourself, or to hand on an edited copy of the IR or of the target.
        self.inner.compile(functions, target)
    }

    /// Called with those words for each binding layout and set of buffer formats. A draw waits for it.
    fn specialise(&self, prepared: &[u32], state: &Specialisation<'_>) -> Result<Vec<Module>, Refusal> {
        Ok(self.inner.specialise(prepared, state)?.into_iter().map(finish).collect())
    }
}

/// Step in here to edit the finished SPIR-V, on its way to the driver.
fn finish(module: Module) -> Module {
    let words = module.words().to_vec();
    log::debug!("a {:?} module of {} words", module.stage(), words.len());
    Module::new(module.stage(), words, module.bindings().to_vec(), module.properties().clone())
}
