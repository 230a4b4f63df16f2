//! A frontend. It leaves the work to `frontend-rdna`, and shows where to step in before and after it.
//!
//! Both methods run on several threads at once. Their results are cached, so they must depend on nothing but their
//! arguments and the plugin's options.

use hotshade_plugin_api::compile::{Frontend, Refusal, Request, Survey};
use hotshade_plugin_api::ir::Function;
use hotshade_plugin_api::{Options, delegate, export, log};

export!(frontend: MyFrontend, name: "old-frontend", new: MyFrontend::new);

struct MyFrontend {
    inner: Box<dyn Frontend>,
}

impl MyFrontend {
    fn new(_options: &Options) -> Result<Self, String> {
        Ok(Self { inner: delegate::frontend("frontend-rdna")? })
    }
}

impl Frontend for MyFrontend {
    /// Called at each registration, to find the code and the register bits that shape the output.
    fn survey(&self, request: &Request<'_>) -> Result<Survey, Refusal> {
        // Step in here if `translate` reads a register that ours does not: it sees only what the survey lists.
        self.inner.survey(request)
    }

    /// Called once for each distinct survey.
    fn translate(&self, request: &Request<'_>) -> Result<Vec<Function>, Refusal> {
        // Step in here to patch the guest's code: copy it, and hand on a `Request::new` over the copy.
        match self.inner.translate(request) {
            // Step in here to edit the IR.
            Ok(functions) => Ok(functions),
            // Step in here to translate what ours cannot, with an `ir::Builder`.
            Err(refusal) => {
                log::debug!("frontend-rdna refused a shader {refusal}");
                Err(refusal)
            }
        }
    }
}
