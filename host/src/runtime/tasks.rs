//! Runs a piece of work on a worker with the active plugins, and again with others when one of them fails.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use super::workers::{Priority, Task, Workers};
use super::{Error, Runtime, Shader, Shared};
use crate::compile::watch::Watch;
use crate::compile::{Compiler, Failure};
use crate::plugins::PluginSet;

/// One attempt at a task, with one set of plugins from start to end.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub shared: &'a Shared,
    pub set: &'a PluginSet,
    pub watch: &'a Arc<Watch>,
}

impl<'a> Attempt<'a> {
    pub fn compiler(self) -> Compiler<'a> {
        Compiler { set: self.set, watch: self.watch }
    }
}

struct Job<T> {
    shared: Arc<Shared>,
    work: Box<Work<T>>,
    answer: Box<dyn Fn(Result<T, Error>) + Send + Sync>,
}

type Work<T> = dyn Fn(Attempt<'_>) -> Result<T, Failure> + Send + Sync;

/// Has a worker do `work`, and waits for it.
pub(super) fn run<T: Send + 'static>(
    shared: &Arc<Shared>,
    workers: &Workers,
    priority: Priority,
    work: impl Fn(Attempt<'_>) -> Result<T, Failure> + Send + Sync + 'static,
) -> Result<T, Error> {
    let (sender, receiver) = sync_channel(1);
    let answer = Box::new(move |result| drop(sender.try_send(result)));
    workers.submit(Arc::new(Job { shared: shared.clone(), work: Box::new(work), answer }), priority);
    receiver.recv().unwrap_or(Err(Error::ShutDown))
}

impl Runtime {
    /// Runs `work` ahead of all background tasks, and waits for it.
    pub(super) fn run<T: Send + 'static>(
        &self,
        work: impl Fn(Attempt<'_>) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        run(&self.shared, &self.workers, Priority::Urgent, work)
    }

    /// Queues work on a shader. Nobody waits for it, so a failure is logged, and shows again at the shader's draw.
    pub(super) fn queue(
        &self,
        priority: Priority,
        shader: &Shader,
        work: impl Fn(Attempt<'_>, &Shader) -> Result<(), Failure> + Send + Sync + 'static,
    ) {
        let (worked_on, named) = (shader.clone(), shader.clone());
        let answer = Box::new(move |result| match result {
            Ok(()) | Err(Error::ShutDown) => {}
            Err(error @ Error::Refused { .. }) => log::info!("shader {named}: {error}"),
            Err(error) => log::warn!("shader {named}: {error}"),
        });
        let work = Box::new(move |attempt: Attempt<'_>| work(attempt, &worked_on));
        self.workers.submit(Arc::new(Job { shared: self.shared.clone(), work, answer }), priority);
    }
}

impl<T> Task for Job<T> {
    fn run(&self, watch: &Arc<Watch>) {
        let plugins = &self.shared.plugins;
        let result = loop {
            let set = plugins.current();
            match (self.work)(Attempt { shared: &self.shared, set: &set, watch }) {
                Ok(value) => break Ok(value),
                Err(Failure::Abandoned) => return,
                Err(Failure::Outdated) => {}
                Err(Failure::Missing(kind)) => break Err(Error::NoPlugin(kind)),
                // A panic arrives as a refusal, after its plugin has been set aside.
                Err(Failure::Refused(..)) if plugins.current().generation != set.generation => {}
                Err(Failure::Refused(plugin, refusal)) => break Err(Error::Refused { plugin, refusal }),
                Err(Failure::Faulty { name, identity, reason, victim }) => {
                    if !plugins.set_aside(identity, &reason) {
                        break Err(Error::Plugin { plugin: name, reason });
                    }
                    victim.inspect(|&victim| plugins.reinstate(victim));
                }
            }
        };
        (self.answer)(result);
    }

    fn fail(&self, error: Error) {
        (self.answer)(Err(error));
    }
}
