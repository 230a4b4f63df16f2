//! What a worker is doing, as its watchdog sees it, so that a plugin that stalls can be named.

use parking_lot::Mutex;

use crate::plugins::{Active, Identity};

/// A call into a plugin that has not returned yet.
#[derive(Clone, Copy)]
pub struct Call {
    pub name: &'static str,
    pub identity: Identity,
    /// How often the watchdog has seen this call. Unlike a clock, the count stands still while the process does.
    pub ticks: u32,
}

#[derive(Default)]
enum State {
    #[default]
    InHost,
    InPlugin(Call),
    Abandoned,
}

/// The watchdog gave this thread's work to another. The thread must publish nothing.
#[derive(Debug)]
pub struct Abandoned;

/// Shared by one worker and the watchdog.
#[derive(Default)]
pub struct Watch(Mutex<State>);

impl Watch {
    /// Makes one call into a plugin.
    pub fn call<P: ?Sized, T>(&self, plugin: &Active<P>, call: impl FnOnce(&P) -> T) -> Result<T, Abandoned> {
        self.enter(State::InPlugin(Call { name: plugin.name, identity: plugin.identity, ticks: 0 }))?;
        let result = call(plugin);
        self.enter(State::InHost)?;
        Ok(result)
    }

    fn enter(&self, next: State) -> Result<(), Abandoned> {
        match &mut *self.0.lock() {
            State::Abandoned => Err(Abandoned),
            state => {
                *state = next;
                Ok(())
            }
        }
    }

    /// Counts a visit of the watchdog, and returns the call in progress.
    pub fn tick(&self) -> Option<Call> {
        let State::InPlugin(call) = &mut *self.0.lock() else { return None };
        call.ticks += 1;
        Some(*call)
    }

    /// Abandons the thread if it is still in this call, where it holds no lock of ours.
    pub fn abandon(&self, seen: &Call) -> bool {
        let mut state = self.0.lock();
        let stuck = matches!(&*state, State::InPlugin(call) if call.ticks >= seen.ticks);
        if stuck {
            *state = State::Abandoned;
        }
        stuck
    }

    pub fn is_abandoned(&self) -> bool {
        matches!(*self.0.lock(), State::Abandoned)
    }
}
