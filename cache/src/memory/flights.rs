//! The publish protocol's claim on a key: whoever holds it looks again, builds and publishes, and other callers of
//! that key wait for it with no lock held, and then find the result.

use std::sync::PoisonError;

use super::sync::{Condvar, Mutex, thread};

#[derive(Default)]
pub struct Flights {
    state: Mutex<State>,
    landed: Condvar,
}

#[derive(Default)]
struct State {
    /// No longer than the number of threads that are building.
    claims: Vec<([u64; 2], thread::ThreadId)>,
    waiting: usize,
}

/// Released when dropped, so also when a build fails or panics.
pub struct Claim<'a>(&'a Flights, [u64; 2]);

impl Flights {
    /// `None` if this very thread holds the claim, as when a build asks for its own key, or a fiber was switched out
    /// in the middle of one. Waiting would never end, so the caller goes on alone.
    pub fn claim(&self, key: [u64; 2]) -> Option<Claim<'_>> {
        let me = thread::current().id();
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(&(_, owner)) = state.claims.iter().find(|claim| claim.0 == key) {
            if owner == me {
                return None;
            }
            state.waiting += 1;
            state = self.landed.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        }
        state.claims.push((key, me));
        Some(Claim(self, key))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.claims.retain(|claim| claim.0 != self.1);
        if state.waiting > 0 {
            self.0.landed.notify_all();
        }
    }
}
