//! The way of one shader through one set of plugins. Nothing here knows of threads or of the cache.
//!
//! ```text
//! Source ─► survey ─► translate ─► passes ─► verify ─► slice ─► plan
//!                                                        └─► Backend::compile ─► prepared ─► specialise ─► modules
//! ```
//!
//! What a plugin returns is checked here, once, so that a fault is laid at the right door.

pub mod modules;
mod source;
pub mod watch;

use hotshade_plugin_api::compile::{Backend, Frontend, Module, Refusal, Specialisation, Survey};
use hotshade_plugin_api::ir::{self, Function};

pub use source::{GuestCode, Source};
use watch::{Abandoned, Watch};

use crate::plan::Plan;
use crate::plugins::{Active, Identity, PluginSet};

/// Why a step gave no result.
#[derive(Debug)]
pub enum Failure {
    /// The plugin declined, or panicked, in which case it has been set aside already.
    Refused(&'static str, Refusal),
    /// The plugin's result is wrong, so it should be set aside.
    Faulty {
        name: &'static str,
        identity: Identity,
        reason: String,
        /// A later pass that failed only because it was given this result.
        victim: Option<Identity>,
    },
    /// No plugin of this kind is active.
    Missing(&'static str),
    /// The set was swapped before the work began, so it should start again with the new one.
    Outdated,
    /// The thread was given up for stalled.
    Abandoned,
}

impl From<Abandoned> for Failure {
    fn from(_: Abandoned) -> Self {
        Self::Abandoned
    }
}

fn faulty<P: ?Sized>(plugin: &Active<P>, reason: String) -> Failure {
    Failure::Faulty { name: plugin.name, identity: plugin.identity, reason, victim: None }
}

/// All that is left of a compile. The IR ends with it.
pub struct Compiled {
    pub plan: Plan,
    pub spirv: Vec<u32>,
}

/// One set of plugins, on one watched thread.
#[derive(Clone, Copy)]
pub struct Compiler<'a> {
    pub set: &'a PluginSet,
    pub watch: &'a Watch,
}

impl<'a> Compiler<'a> {
    /// What of the source shapes the output.
    pub fn survey(self, source: &Source) -> Result<Survey, Failure> {
        let frontend = self.frontend()?;
        let survey = source.with_request(|request| self.call(frontend, |frontend| frontend.survey(request)))?;
        let (lengths, programs) = (survey.lengths(), &source.programs);
        let fits = |(&length, program): (&u32, &GuestCode)| length as usize <= program.words.len();
        if lengths.len() != programs.len() || !lengths.iter().zip(programs).all(fits) {
            return Err(faulty(frontend, "its survey does not fit the programs that it was given".into()));
        }
        Ok(survey)
    }

    /// The verified IR after the last pass.
    pub fn translate(self, source: &Source, survey: &Survey) -> Result<Vec<Function>, Failure> {
        let mut functions = self.lower(source, survey)?;
        let mut refuser = None;
        let ran = self.set.passes.iter().try_for_each(|pass| {
            let run = |function| self.call(pass, |pass| pass.run(function, &source.target)).map(drop);
            functions.iter_mut().try_for_each(run).inspect_err(|_| refuser = Some(pass.identity))
        });
        let failure = match ran.map(|()| verify(&functions)) {
            Ok(Ok(())) => return Ok(functions),
            Ok(Err(reason)) => {
                Failure::Refused("the passes", Refusal::malformed(format!("{reason}, but not every time")))
            }
            Err(Failure::Abandoned) => return Err(Failure::Abandoned),
            Err(failure) => failure,
        };
        drop(functions);
        match self.find_culprit(source, survey, refuser) {
            Err(Failure::Faulty { name, identity, reason, .. }) => {
                Err(Failure::Faulty { name, identity, reason, victim: refuser.filter(|&pass| pass != identity) })
            }
            found => found.and(Err(failure)),
        }
    }

    pub fn compile(self, source: &Source, survey: &Survey) -> Result<Compiled, Failure> {
        let backend = self.backend()?;
        let mut functions = self.translate(source, survey)?;
        let plan =
            Plan::slice(&mut functions, &source.target).map_err(|refusal| Failure::Refused("the plan", refusal))?;
        let spirv = self.call(backend, |backend| backend.compile(&functions, &source.target))?;
        Ok(Compiled { plan, spirv })
    }

    /// The modules for a draw, as [`modules`] stores them.
    pub fn specialise(self, prepared: &[u32], state: &Specialisation<'_>) -> Result<Vec<u32>, Failure> {
        let backend = self.backend()?;
        let made: Vec<Module> = self.call(backend, |backend| backend.specialise(prepared, state))?;
        modules::check(&made, state).map_err(|reason| faulty(backend, reason))?;
        Ok(modules::encode(&made))
    }

    fn lower(self, source: &Source, survey: &Survey) -> Result<Vec<Function>, Failure> {
        let frontend = self.frontend()?;
        let functions = source.with_surveyed(survey, |request| self.call(frontend, |it| it.translate(request)))?;
        if functions.is_empty() {
            return Err(faulty(frontend, "it returned no function".into()));
        }
        Ok(functions)
    }

    /// Translates again with a check after each plugin, up to the pass that refused. It fails at the first bad IR.
    fn find_culprit(self, source: &Source, survey: &Survey, refuser: Option<Identity>) -> Result<(), Failure> {
        let frontend = self.frontend()?;
        let mut functions = self.lower(source, survey)?;
        verify(&functions).map_err(|reason| faulty(frontend, reason))?;
        for pass in self.set.passes.iter().take_while(|pass| Some(pass.identity) != refuser) {
            for function in &mut functions {
                self.call(pass, |pass| pass.run(function, &source.target))?;
            }
            verify(&functions).map_err(|reason| faulty(pass, reason))?;
        }
        Ok(())
    }

    fn call<P: ?Sized, T>(self, plugin: &Active<P>, call: impl FnOnce(&P) -> Result<T, Refusal>) -> Result<T, Failure> {
        self.watch.call(plugin, call)?.map_err(|refusal| Failure::Refused(plugin.name, refusal))
    }

    fn frontend(self) -> Result<&'a Active<dyn Frontend>, Failure> {
        self.set.frontend.as_ref().ok_or(Failure::Missing("frontend"))
    }

    fn backend(self) -> Result<&'a Active<dyn Backend>, Failure> {
        self.set.backend.as_ref().ok_or(Failure::Missing("backend"))
    }
}

fn verify(functions: &[Function]) -> Result<(), String> {
    functions.iter().try_for_each(ir::verify).map_err(|error| format!("it returned bad IR: {error}"))
}
