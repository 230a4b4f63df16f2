//! Our own threads, on which every plugin call runs: a caller may have a small stack, and must outlive a stall.
//!
//! Urgent tasks go first, and with two workers or more one is kept free of background work, so that a draw does not
//! wait for a compile that it does not need.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Error, ThreadHook, float_state};
use crate::compile::watch::{Call, Watch};
use crate::plugins::Plugins;

/// Others' plugins may recurse. Untouched stack costs only address space.
const STACK_BYTES: usize = 16 << 20;
const TICK: Duration = Duration::from_millis(50);
/// A plugin that nothing can replace gets this many stall limits before its task fails.
const LAST_RESORT_PATIENCE: u32 = 12;

/// Work for a worker.
pub trait Task: Send + Sync {
    /// Runs again on another thread if a plugin stalls in it.
    fn run(&self, watch: &Arc<Watch>);
    /// Called instead of finishing. Whoever waits for the task must be woken.
    fn fail(&self, error: Error);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Urgent,
    /// The first of the background work.
    Next,
    Background,
}

struct Worker {
    watch: Arc<Watch>,
    thread: Option<JoinHandle<()>>,
    running: Option<(Arc<dyn Task>, Priority)>,
}

#[derive(Default)]
struct State {
    urgent: VecDeque<Arc<dyn Task>>,
    background: VecDeque<Arc<dyn Task>>,
    /// Submitted and not finished.
    pending: usize,
    workers: Vec<Worker>,
    watchdog: Option<JoinHandle<()>>,
    /// Whether it waits for a task, and not just for its next tick.
    is_watchdog_asleep: bool,
    stopping: bool,
}

impl State {
    fn take(&mut self) -> Option<(Arc<dyn Task>, Priority)> {
        if let Some(task) = self.urgent.pop_front() {
            return Some((task, Priority::Urgent));
        }
        let busy = self.workers.iter().filter(|worker| matches!(worker.running, Some((_, Priority::Background))));
        let has_room = busy.count() < (self.workers.len() - 1).max(1);
        has_room.then(|| self.background.pop_front())?.map(|task| (task, Priority::Background))
    }

    fn position(&self, watch: &Arc<Watch>) -> Option<usize> {
        self.workers.iter().position(|worker| Arc::ptr_eq(&worker.watch, watch))
    }
}

pub struct Workers {
    state: Mutex<State>,
    has_work: Condvar,
    /// Wakes the watchdog, which sleeps while nothing is pending.
    is_busy: Condvar,
    is_idle: Condvar,
    plugins: Plugins,
    stall_ticks: u32,
    on_thread_start: ThreadHook,
}

impl Workers {
    pub fn start(
        count: usize,
        plugin_timeout: Duration,
        plugins: Plugins,
        hook: ThreadHook,
    ) -> Result<Arc<Self>, Error> {
        let workers = Arc::new(Self {
            state: Mutex::default(),
            has_work: Condvar::new(),
            is_busy: Condvar::new(),
            is_idle: Condvar::new(),
            plugins,
            stall_ticks: (plugin_timeout.div_duration_f64(TICK).ceil() as u32).saturating_add(1),
            on_thread_start: hook,
        });
        let started = (|| {
            let mut state = workers.state.lock();
            state.watchdog = Some(workers.spawn("hotshade-watchdog", Self::keep_watch)?);
            (0..count.max(1)).try_for_each(|_| workers.add_worker(&mut state))
        })();
        started.inspect_err(|_| workers.stop())?;
        Ok(workers)
    }

    /// Another set of workers, with the same hook.
    pub fn start_others(&self, count: usize) -> Result<Arc<Self>, Error> {
        Self::start(count, TICK * self.stall_ticks, self.plugins.clone(), self.on_thread_start.clone())
    }

    pub fn submit(&self, task: Arc<dyn Task>, priority: Priority) {
        let mut state = self.state.lock();
        if state.stopping {
            drop(state);
            return task.fail(Error::ShutDown);
        }
        match priority {
            Priority::Urgent => state.urgent.push_back(task),
            Priority::Next => state.background.push_front(task),
            Priority::Background => state.background.push_back(task),
        }
        state.pending += 1;
        if std::mem::take(&mut state.is_watchdog_asleep) {
            self.is_busy.notify_one();
        }
        self.has_work.notify_one();
    }

    /// Tasks that are queued or running.
    pub fn pending(&self) -> usize {
        self.state.lock().pending
    }

    /// Waits until no task is pending, and says whether that happened in time.
    pub fn wait_until_idle(&self, timeout: Duration) -> bool {
        let mut state = self.state.lock();
        self.is_idle.wait_while_for(&mut state, |state| state.pending > 0, timeout);
        state.pending == 0
    }

    /// Fails the queued tasks, and tells the threads to end after the running ones. It does not wait.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.stopping = true;
        let mut dropped = std::mem::take(&mut state.urgent);
        dropped.append(&mut state.background);
        self.finish(&mut state, dropped.len());
        self.has_work.notify_all();
        self.is_busy.notify_all();
        drop(state);
        dropped.iter().for_each(|task| task.fail(Error::ShutDown));
    }

    /// Stops, and says whether every thread but the abandoned ones has ended in time.
    pub fn shutdown(&self, timeout: Duration) -> bool {
        self.stop();
        if !self.wait_until_idle(timeout) {
            return false;
        }
        let mut state = self.state.lock();
        let mut threads: Vec<_> = state.workers.iter_mut().filter_map(|worker| worker.thread.take()).collect();
        threads.extend(state.watchdog.take());
        drop(state);
        threads.into_iter().all(|thread| thread.join().is_ok())
    }

    fn finish(&self, state: &mut State, tasks: usize) {
        state.pending -= tasks;
        if state.pending == 0 {
            self.is_idle.notify_all();
            if state.stopping {
                self.is_busy.notify_all();
            }
        }
    }

    pub fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        name: &'static str,
        body: impl FnOnce(&Arc<Self>) -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, Error> {
        let workers = self.clone();
        let run = move || {
            (workers.on_thread_start)();
            body(&workers)
        };
        let thread = thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(run);
        thread.map_err(|cause| Error::Setup(format!("cannot start a thread: {cause}")))
    }

    fn add_worker(self: &Arc<Self>, state: &mut State) -> Result<(), Error> {
        let watch = Arc::<Watch>::default();
        let own = watch.clone();
        let thread = Some(self.spawn("hotshade-compile", move |workers| workers.work(&own))?);
        state.workers.push(Worker { watch, thread, running: None });
        Ok(())
    }

    fn work(&self, watch: &Arc<Watch>) {
        let mut state = self.state.lock();
        // A worker that is no longer listed was abandoned, and its task has gone to another.
        while let Some(own) = state.position(watch) {
            if state.workers[own].running.take().is_some() {
                self.finish(&mut state, 1);
            }
            match state.take() {
                Some((task, priority)) => {
                    state.workers[own].running = Some((task.clone(), priority));
                    if !state.background.is_empty() {
                        // Leaving a background task for an urgent one makes room that a sleeper can use.
                        self.has_work.notify_one();
                    }
                    MutexGuard::unlocked(&mut state, move || run(&*task, watch));
                }
                None if state.stopping => return,
                None => self.has_work.wait(&mut state),
            }
        }
    }

    fn keep_watch(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let mut next = Instant::now() + TICK;
        while !(state.stopping && state.pending == 0) {
            if state.pending == 0 {
                state.is_watchdog_asleep = true;
                self.is_busy.wait(&mut state);
            }
            if state.stopping && state.pending == 0 || !self.is_busy.wait_until(&mut state, next).timed_out() {
                continue;
            }
            next = Instant::now() + TICK;
            let calls = state.workers.iter().filter_map(|worker| Some((worker.watch.clone(), worker.watch.tick()?)));
            let stalled: Vec<_> = calls.filter(|(_, call)| call.ticks % self.stall_ticks == 0).collect();
            MutexGuard::unlocked(&mut state, || stalled.iter().for_each(|(watch, call)| self.rescue(watch, call)));
        }
    }

    /// Sets a stalled plugin aside, replaces its thread, and has its task run again.
    fn rescue(self: &Arc<Self>, watch: &Arc<Watch>, call: &Call) {
        let reason = format!("it stalled for more than {:?}", TICK * (call.ticks - 1));
        let is_replaced = self.plugins.set_aside(call.identity, &reason);
        if !is_replaced && call.ticks / self.stall_ticks < LAST_RESORT_PATIENCE {
            return;
        }
        let mut state = self.state.lock();
        let Some(index) = state.position(watch).filter(|_| watch.abandon(call)) else { return };
        let Some((task, _)) = state.workers.swap_remove(index).running else { return };
        let replaced = if state.stopping { Err(Error::ShutDown) } else { self.add_worker(&mut state) };
        let error = match replaced {
            Ok(()) if is_replaced => return state.urgent.push_front(task),
            Ok(()) => Error::Plugin { plugin: call.name, reason },
            Err(error) => error,
        };
        self.finish(&mut state, 1);
        let has_no_worker = state.workers.is_empty();
        drop(state);
        task.fail(error);
        if has_no_worker {
            self.stop();
        }
    }
}

fn run(task: &dyn Task, watch: &Arc<Watch>) {
    // A plugin may have changed it in the last task.
    float_state::reset();
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| task.run(watch))) {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        task.fail(Error::Internal(text.unwrap_or("a panic").to_owned()));
    }
}
