//! The pipelines that exist on the device, and those that are being made. Everyone who wants one shares its one build.

use std::sync::Arc;

use hotshade_cache::Key;
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

use super::Pipeline;
use super::blueprint::Whole;
use super::maker::Maker;
use crate::runtime::{Error, Purpose};

pub struct Live {
    state: Mutex<State>,
    capacity: usize,
}

#[derive(Default)]
struct State {
    /// With when each was last asked for. Those that only a prewarm has wanted count down from zero, and go first.
    made: FxHashMap<Key, (Pipeline, i64)>,
    /// With whether the title has asked. One of its own that failed stays until it has been told.
    flights: FxHashMap<Key, (Arc<Flight>, bool)>,
    clock: i64,
    is_closed: bool,
}

/// One pipeline's build.
pub struct Flight {
    key: Key,
    /// If so, it may fail for want of code that a request has. A request that joined it then starts its own.
    pub is_prewarms: bool,
    /// Taken by the thread that builds.
    whole: Mutex<Option<Whole>>,
    result: Mutex<Option<Result<Pipeline, Error>>>,
    landed: Condvar,
}

pub enum Found {
    Ready(Result<Pipeline, Error>),
    /// Somebody has asked for it already.
    Joined(Arc<Flight>),
    /// The caller must see to it that this is flown.
    New(Arc<Flight>),
}

impl Flight {
    pub fn wait(&self) -> Result<Pipeline, Error> {
        let mut result = self.result.lock();
        self.landed.wait_while(&mut result, |result| result.is_none());
        result.clone().unwrap_or(Err(Error::ShutDown))
    }

    pub fn is_waiting(&self) -> bool {
        self.whole.lock().is_some()
    }
}

impl Live {
    pub fn new(capacity: usize) -> Self {
        Self { state: Mutex::default(), capacity: capacity.max(1) }
    }

    pub fn is_full(&self) -> bool {
        self.state.lock().made.len() >= self.capacity
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub fn find(&self, key: Key, whole: Whole, purpose: Purpose) -> Found {
        let (mut state, is_use) = (self.state.lock(), purpose == Purpose::Use);
        let State { made, flights, clock, is_closed } = &mut *state;
        *clock += 1;
        if *is_closed {
            return Found::Ready(Err(Error::ShutDown));
        }
        if let Some((pipeline, asked)) = made.get_mut(&key) {
            *asked = if is_use { *clock } else { *asked };
            return Found::Ready(Ok(pipeline.clone()));
        }
        if let Some((flight, is_wanted)) = flights.get_mut(&key) {
            *is_wanted |= is_use;
            return Found::Joined(flight.clone());
        }
        let flight = Arc::new(Flight {
            key,
            is_prewarms: !is_use,
            whole: Mutex::new(Some(whole)),
            result: None.into(),
            landed: Condvar::new(),
        });
        flights.insert(key, (flight.clone(), is_use));
        Found::New(flight)
    }

    /// A flight's result, if it has one. After a failure has been given out, the next request tries again.
    pub fn collect(&self, flight: &Arc<Flight>) -> Option<Result<Pipeline, Error>> {
        let result = flight.result.lock().clone()?;
        let flights = &mut self.state.lock().flights;
        if flights.get(&flight.key).is_some_and(|(listed, _)| Arc::ptr_eq(listed, flight)) {
            flights.remove(&flight.key);
        }
        Some(result)
    }

    /// Builds on this thread, unless another has begun.
    pub fn fly(&self, flight: &Flight, maker: &Maker, purpose: Purpose) {
        let whole = flight.whole.lock().take();
        if let Some(whole) = whole {
            let made =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| maker.make(whole, &flight.key, purpose)));
            self.land(flight, made.unwrap_or_else(|_| Err(Error::Internal("a panic while making a pipeline".into()))));
        }
    }

    /// Ends a flight that has not begun.
    pub fn ground(&self, flight: &Flight, error: Error) {
        let whole = flight.whole.lock().take();
        if whole.is_some() {
            self.land(flight, Err(error));
        }
    }

    fn land(&self, flight: &Flight, result: Result<Pipeline, Error>) {
        let mut state = self.state.lock();
        let is_wanted = state.flights.get(&flight.key).is_some_and(|(_, is_wanted)| *is_wanted);
        if result.is_ok() || flight.is_prewarms {
            state.flights.remove(&flight.key);
        }
        if let Ok(pipeline) = &result
            && !state.is_closed
            && (is_wanted || state.made.len() < self.capacity)
        {
            state.clock += 1;
            let asked = if is_wanted { state.clock } else { -state.clock };
            state.made.insert(flight.key, (pipeline.clone(), asked));
        }
        let evicted = state.evict(self.capacity);
        drop(state);
        *flight.result.lock() = Some(result);
        flight.landed.notify_all();
        drop(evicted);
    }

    /// Lets go of every pipeline, and takes no more requests.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let made = std::mem::take(&mut state.made);
        drop(state);
        drop(made);
    }
}

impl State {
    /// Past the capacity, takes out the stalest sixteenth, so that the search is seldom made.
    fn evict(&mut self, capacity: usize) -> Vec<Pipeline> {
        if self.made.len() <= capacity {
            return Vec::new();
        }
        let mut times: Vec<_> = self.made.values().map(|(_, asked)| *asked).collect();
        let last = *times.select_nth_unstable(capacity / 16).1;
        self.made.extract_if(|_, (_, asked)| *asked <= last).map(|(_, (pipeline, _))| pipeline).collect()
    }
}
