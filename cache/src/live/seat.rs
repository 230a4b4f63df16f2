//! Policies in their slots. Each runs on a thread of its own, so that a caller can stop waiting for one, and one that
//! never returns costs only that thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hotshade_plugin_api::policy::{Entry, EventKind, Policy, Slot};
use rustc_hash::FxHashMap;

use super::{Locked, Shared, State, deadline};
use crate::config::{Error, PolicyFault};
use crate::ledger::decide::World;
use crate::ledger::{Batch, catch_panic};

const MAX_STATE: usize = 64 << 20;
/// A policy that is this many events behind, priming aside, will not catch up.
const MAX_BACKLOG: usize = 1 << 18;

#[derive(Default)]
pub(crate) struct Seats {
    seats: [Option<Seat>; 3],
    serial: u64,
    /// By policy name.
    states: FxHashMap<String, Saved>,
}

/// A policy's state when the session began, and its latest if that differs.
type Saved = (Arc<[u8]>, Option<Arc<[u8]>>);

struct Seat {
    name: String,
    /// Tells a thread that was abandoned from its successor.
    serial: u64,
    asked: u64,
    answered: u64,
    busy_since: Option<Instant>,
    leaving: bool,
}

impl Seats {
    pub(super) fn are_empty(&self) -> bool {
        self.seats.iter().all(Option::is_none)
    }

    pub(super) fn get(&self, slot: Slot) -> Option<u64> {
        self.seats[slot.0 as usize].as_ref().map(|seat| seat.serial)
    }

    /// The seat, if it is still the one that `serial` was given.
    fn own(&mut self, slot: Slot, serial: u64) -> Option<&mut Seat> {
        self.seats[slot.0 as usize].as_mut().filter(|seat| seat.serial == serial)
    }

    fn holds(&self, slot: Slot, serial: u64, test: impl Fn(&Seat) -> bool) -> bool {
        self.seats[slot.0 as usize].as_ref().is_some_and(|seat| seat.serial == serial && test(seat))
    }
}

fn state_topic(name: &str) -> String {
    format!("policy {name}")
}

impl Shared {
    pub fn set_policy(self: &Arc<Self>, slot: Slot, name: &str, policy: Box<dyn Policy>) -> Result<(), Error> {
        let fault = |reason: String| PolicyFault { slot, name: name.to_owned(), reason };
        if !Slot::ALL.contains(&slot) || !catch_panic(|| policy.serves(slot)).map_err(fault)? {
            return Err(fault("does not serve that slot".to_owned()).into());
        }
        let _swapping = self.swapping.lock();
        self.empty_slot(slot);
        let state = self.policy_state(name, false);
        let mut locked = self.lock();
        if locked.closing {
            return Err(Error::ShutDown);
        }
        locked.seats.serial += 1;
        let (serial, busy_since) = (locked.seats.serial, Some(Instant::now()));
        self.spawn(&slot.to_string(), move |shared| run(shared, slot, serial, policy, &state))?;
        let seat = Seat { name: name.to_owned(), serial, asked: 1, answered: 0, busy_since, leaving: false };
        locked.seats.seats[slot.0 as usize] = Some(seat);
        locked.wait_for_seat(slot, serial, |seat| seat.answered == 0);
        Ok(())
    }

    pub fn clear_policy(&self, slot: Slot) {
        let _swapping = self.swapping.lock();
        if Slot::ALL.contains(&slot) {
            self.empty_slot(slot);
        }
    }

    fn empty_slot(&self, slot: Slot) {
        let mut locked = self.lock_now();
        if let Some(serial) = locked.seats.get(slot) {
            locked.dismiss(slot);
            locked.wait_for_seat(slot, serial, |_| true);
        }
    }

    /// What a policy of this name last saved, or with `at_start` what it had when the session began.
    pub fn policy_state(&self, name: &str, at_start: bool) -> Arc<[u8]> {
        let known = self.lock().seats.states.get(name).cloned();
        let (first, latest) = known.unwrap_or_else(|| {
            let stored = (self.store.note(&state_topic(name)).into(), None);
            self.lock().seats.states.entry(name.to_owned()).or_insert(stored).clone()
        });
        latest.filter(|_| !at_start).unwrap_or(first)
    }
}

impl Locked<'_> {
    /// Has the slot's batch delivered, and waits a bounded time for the advice to be followed.
    pub(super) fn ask(&mut self, slot: Slot) {
        let shared = self.shared;
        let Some(seat) = self.seats.seats[slot.0 as usize].as_mut().filter(|seat| !seat.leaving) else { return };
        seat.asked += 1;
        let (serial, ticket) = (seat.serial, seat.asked);
        // Counted from when the policy became busy, so that one slow call delays no more than its first few callers.
        let waited = seat.busy_since.map_or(Duration::ZERO, |since| since.elapsed());
        shared.signals.policies[slot.0 as usize].notify_one();
        let end = deadline(shared.config.policy_wait.saturating_sub(waited));
        let answered = |state: &State| !state.seats.holds(slot, serial, |seat| seat.answered < ticket);
        if !self.wait_until(&shared.signals.answered, end, answered) {
            self.ledger.counters.advice_late += 1;
        }
    }

    /// Has the batches that have ended delivered, and does not wait.
    pub(super) fn nudge_policies(&mut self) {
        for slot in 0..Slot::ALL.len() {
            if let (true, Some(seat)) = (self.ledger.mailboxes[slot].due, &mut self.seats.seats[slot]) {
                seat.asked += 1;
                self.shared.signals.policies[slot].notify_one();
            }
        }
    }

    /// Tells a slot's policy to take its last events, save its state and go.
    pub(super) fn dismiss(&mut self, slot: Slot) {
        if let Some(seat) = &mut self.seats.seats[slot.0 as usize] {
            seat.leaving = true;
            self.shared.signals.policies[slot.0 as usize].notify_one();
        }
    }

    /// Waits while the seat is there and `pending`. That ends, because a policy that stalls is set aside.
    fn wait_for_seat(&mut self, slot: Slot, serial: u64, pending: impl Fn(&Seat) -> bool) {
        let (shared, done) = (self.shared, |state: &State| !state.seats.holds(slot, serial, &pending));
        while !self.wait_until(&shared.signals.answered, deadline(Duration::from_millis(50)), done) {
            self.watch_policies();
        }
    }

    /// Sets aside the policies that have stalled or fallen behind.
    pub(super) fn watch_policies(&mut self) {
        let limit = self.shared.config.policy_stall;
        for slot in Slot::ALL {
            let Some(seat) = &self.seats.seats[slot.0 as usize] else { continue };
            if seat.busy_since.is_some_and(|since| since.elapsed() > limit) {
                self.set_aside(slot, format!("stalled: one call took over {limit:?}"));
            } else if self.ledger.mailboxes[slot.0 as usize].events.len() > MAX_BACKLOG + self.ledger.rows.len() {
                self.set_aside(slot, "cannot keep up with the title's events".to_owned());
            }
        }
    }

    fn set_aside(&mut self, slot: Slot, reason: String) {
        if let Some(seat) = self.vacate(slot) {
            self.errands.faults.push(PolicyFault { slot, name: seat.name, reason });
            self.shared.signals.errands.notify_one();
        }
    }

    fn vacate(&mut self, slot: Slot) -> Option<Seat> {
        self.ledger.vacate(slot);
        self.shared.mapped_kinds.store(self.ledger.mapped_kinds, Relaxed);
        if slot == Slot::COMPACTION {
            self.writes.reset_flush_delay();
            self.shared.signals.writer.notify_one();
        }
        self.shared.signals.answered.notify_all();
        self.shared.signals.policies[slot.0 as usize].notify_all();
        self.seats.seats[slot.0 as usize].take()
    }

    /// Makes one call into a policy. `None` if the policy has lost its seat, by this call or during it.
    fn call<T>(&mut self, slot: Slot, serial: u64, call: impl FnOnce() -> Result<T, String>) -> Option<T> {
        self.seats.own(slot, serial)?.busy_since = Some(Instant::now());
        let result = self.unlocked(call);
        self.seats.own(slot, serial)?.busy_since = None;
        result.map_err(|reason| self.set_aside(slot, reason)).ok()
    }
}

fn run(shared: &Shared, slot: Slot, serial: u64, mut policy: Box<dyn Policy>, state: &[u8]) {
    serve(&mut shared.lock(), slot, serial, &mut *policy, state);
    let _ = catch_panic(|| drop(policy));
}

fn serve(locked: &mut Locked<'_>, slot: Slot, serial: u64, policy: &mut dyn Policy, state: &[u8]) -> Option<()> {
    let shared = locked.shared;
    let interest = locked.call(slot, serial, || catch_panic(|| policy.start(slot, state)))?;
    locked.catch_up();
    let new_session = locked.ledger.rows.is_empty() && locked.ledger.counters.frames == 0;
    locked.ledger.prime(slot, interest, new_session);
    if locked.chores.packs.is_some() {
        locked.ledger.tell(slot, EventKind::PACKS_CHANGED, Entry::NONE, 0, 0);
    }
    let mut batch = Batch::default();
    loop {
        let idle = |state: &State| state.seats.holds(slot, serial, |seat| seat.answered == seat.asked && !seat.leaving);
        locked.wait_until(&shared.signals.policies[slot.0 as usize], deadline(Duration::MAX), |state| !idle(state));
        let (ticket, leaving) = locked.seats.own(slot, serial).map(|seat| (seat.asked, seat.leaving))?;
        locked.ledger.take_batch(slot, &mut batch);
        if !batch.events.is_empty() {
            let packs = locked.chores.packs.clone();
            locked.call(slot, serial, || batch.deliver(policy, packs.as_deref().unwrap_or_default()))?;
            locked.follow(slot, batch.advice.items());
            shared.mapped_kinds.store(locked.ledger.mapped_kinds, Relaxed);
            if locked.ledger.mailboxes[slot.0 as usize].wake_at_us.is_some() {
                shared.signals.errands.notify_one();
            }
        }
        if leaving {
            break;
        }
        // What the advice freed is gone before whoever asked for the room goes on.
        if !locked.freed.is_empty() {
            locked.call(slot, serial, || Ok(()))?;
        }
        locked.seats.own(slot, serial)?.answered = ticket;
        shared.signals.answered.notify_all();
    }
    let saved: Arc<[u8]> = locked.call(slot, serial, || catch_panic(|| policy.save()))?.into();
    let name = locked.seats.own(slot, serial)?.name.clone();
    if saved.len() > MAX_STATE {
        locked.set_aside(slot, format!("saved {} bytes of state, and the limit is {MAX_STATE}", saved.len()));
        return None;
    }
    if *saved != *state {
        locked.seats.states.entry(name.clone()).or_default().1 = Some(saved.clone());
        locked.unlocked(|| {
            if let Some(Err(error)) = shared.store.folder().map(|_| shared.store.set_note(&state_topic(&name), &saved))
            {
                log::warn!("cannot store the state of policy {name}: {error}");
            }
        });
    }
    locked.seats.own(slot, serial)?;
    locked.vacate(slot).map(drop)
}
