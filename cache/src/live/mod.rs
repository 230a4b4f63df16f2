//! The running cache: what its callers and its threads share.
//!
//! One lock guards the books. It is never held across I/O, a build, a call into a policy or the drop of a payload, and
//! a hit never takes it. Four kinds of thread work behind it: the writer, the keeper of the folder, one for errands,
//! and one for each policy.

mod errands;
mod keeper;
mod load;
mod locked;
mod publish;
mod seat;
mod shadow;
#[cfg(test)]
mod tests;
mod tracer;
mod writer;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use hotshade_plugin_api::policy::{EventKind, Slot};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashSet;

use self::errands::Errands;
use self::keeper::Chores;
pub(crate) use self::load::Purpose;
use self::locked::Locked;
pub(crate) use self::publish::Item;
use self::seat::Seats;
pub use self::shadow::{Shadow, ShadowTotals};
pub use self::writer::Prewarming;
use self::writer::Writes;
use crate::config::{Config, Error};
use crate::counters::Counters;
use crate::key::{Decode, Key, Kind, KindSpec, MAX_KINDS, is_kind_name};
use crate::ledger::Ledger;
use crate::ledger::decide::World;
use crate::memory::{Flights, Payload, Pin, Slots, Table};
use crate::model::History;
use crate::store::{Disk, KindTag, Store};
use crate::trace::record::Recorder;

pub(crate) struct Shared {
    pub slots: Slots,
    pub table: Table,
    pub flights: Flights,
    pub store: Store,
    pub config: Config,
    kinds: Box<[OnceLock<KindInfo>]>,
    /// The ledger's `mapped_kinds`, for loads to read without the lock.
    mapped_kinds: AtomicU64,
    /// Counts the times that stored copies were withdrawn, so that a load can tell if one was meanwhile.
    removals: AtomicU64,
    /// Misses of keys that nothing is known of, which take no lock.
    unknown_keys: AtomicU64,
    started: Instant,
    state: Mutex<State>,
    /// Held for the whole of a swap of policies.
    swapping: Mutex<()>,
    signals: Signals,
}

/// What the holders of the lock wait for.
#[derive(Default)]
struct Signals {
    writer: Condvar,
    keeper: Condvar,
    errands: Condvar,
    tracer: Condvar,
    policies: [Condvar; 3],
    /// A write landed or failed, a flush ended, or a thread did.
    written: Condvar,
    /// A policy answered, or left its seat.
    answered: Condvar,
}

pub(crate) struct KindInfo {
    pub kind: Kind,
    pub tag: KindTag,
    pub transient: bool,
    mapped: bool,
    decode: Option<Decode>,
}

pub(crate) struct State {
    pub ledger: Ledger,
    pub history: Option<History>,
    pub seats: Seats,
    writes: Writes,
    chores: Chores,
    errands: Errands,
    /// Nothing more is queued, and the threads finish.
    closing: bool,
    /// How many of the writer, the keeper, the tracer and the errand thread are running.
    threads: usize,
    /// Payloads to drop once the lock is released, since an object's drop may call back.
    freed: Vec<Payload>,
    gathered: Vec<(i32, u32, u32)>,
    /// Watched slots whose holder may leave without noticing, and when to look at them again.
    seated: FxHashSet<u32>,
    look_again_us: u64,
    /// Pins have kept an insertion from fitting, and the budget has not held since.
    overdrawn: bool,
}

/// A time that is as good as never, for timeouts too long to add to the clock.
fn deadline(timeout: Duration) -> Instant {
    Instant::now() + timeout.min(Duration::from_secs(365 * 24 * 3600))
}

impl Shared {
    pub fn start(config: Config, disk: Arc<dyn Disk>) -> Result<Arc<Shared>, Error> {
        let open = |path: &PathBuf| {
            Recorder::open(path, config.memory_budget).map_err(|cause| Error::Trace { path: path.clone(), cause })
        };
        let recorder = config.trace.as_ref().map(open).transpose()?;
        let history_bytes = config.history_bytes.max(recorder.as_ref().map_or(0, |_| tracer::HISTORY_BYTES));
        let state = State {
            ledger: Ledger::new(config.memory_budget),
            history: (history_bytes > 0).then(|| History::new(history_bytes)),
            seats: Seats::default(),
            writes: Writes::default(),
            chores: Chores::default(),
            errands: Errands::default(),
            closing: false,
            threads: 0,
            freed: Vec::new(),
            gathered: Vec::new(),
            seated: FxHashSet::default(),
            look_again_us: 0,
            overdrawn: false,
        };
        let shared = Arc::new_cyclic(|weak: &Weak<Shared>| {
            let weak = weak.clone();
            Shared {
                slots: Slots::new(Box::new(move |index| weak.upgrade().map(|s| s.last_pin_gone(index)).is_some())),
                table: Table::default(),
                flights: Flights::default(),
                store: Store::new(disk, config.folder.clone(), &config.layers, config.disk_budget),
                config,
                kinds: (0..MAX_KINDS).map(|_| OnceLock::new()).collect(),
                mapped_kinds: AtomicU64::new(0),
                removals: AtomicU64::new(0),
                unknown_keys: AtomicU64::new(0),
                started: Instant::now(),
                state: Mutex::new(state),
                swapping: Mutex::default(),
                signals: Signals::default(),
            }
        });
        let threads = [
            ("errands", errands::run as fn(&Shared), true),
            ("writer", writer::run, shared.store.folder().is_some()),
            ("keeper", keeper::run, shared.store.has_folders()),
        ];
        for (name, run, _) in threads.into_iter().filter(|thread| thread.2) {
            shared.spawn_counted(name, run)?;
        }
        if let Some(recorder) = recorder {
            shared.spawn_counted("tracer", |shared| tracer::run(shared, recorder))?;
        }
        Ok(shared)
    }

    /// Starts a thread that `shutdown` waits for.
    fn spawn_counted(self: &Arc<Self>, name: &str, run: impl FnOnce(&Shared) + Send + 'static) -> Result<(), Error> {
        self.lock().threads += 1;
        let started = self.spawn(name, move |shared| {
            run(shared);
            shared.lock().threads -= 1;
            shared.signals.written.notify_all();
        });
        started.inspect_err(|_| self.close())
    }

    fn spawn(self: &Arc<Self>, name: &str, run: impl FnOnce(&Shared) + Send + 'static) -> Result<(), Error> {
        let shared = self.clone();
        let body = move || {
            shared.config.on_thread_start.iter().for_each(|hook| hook());
            run(&shared);
        };
        std::thread::Builder::new().name(format!("hs-{name}")).spawn(body).map(drop).map_err(Error::Thread)
    }

    pub fn define(&self, spec: KindSpec) -> Result<Kind, Error> {
        let KindSpec { name, version, codec, transient, mapped, decode } = spec;
        let mut locked = self.lock();
        let number = locked.ledger.counters.kinds.len();
        let faults = [
            (!is_kind_name(&name), "must be 1 to 32 letters, digits, '-', '_' and '.'"),
            (self.kinds().any(|kind| kind.tag.name == name), "is defined already"),
            (number == MAX_KINDS, "is one more than the 64 that a cache can have"),
        ];
        if let Some((_, reason)) = faults.into_iter().find(|fault| fault.0) {
            return Err(Error::Kind { name, reason });
        }
        let (kind, tag) = (Kind::new(number as u8, &name), KindTag { name, version, codec });
        locked.ledger.add_kind(&tag.name);
        self.store.define(tag.clone());
        self.kinds[number].get_or_init(|| KindInfo { kind, tag, transient, mapped, decode });
        Ok(kind)
    }

    fn kinds(&self) -> impl Iterator<Item = &KindInfo> {
        self.kinds.iter().map_while(OnceLock::get)
    }

    /// `None` for a key that another cache's kind made.
    #[inline]
    pub fn kind_of(&self, key: &Key) -> Option<&KindInfo> {
        self.kinds.get(usize::from(key.kind))?.get().filter(|info| info.kind.check() == key.kind_check)
    }

    #[inline(always)]
    pub fn resident(&self, key: &Key, is_use: bool) -> Option<Pin> {
        self.table.pin(&self.slots, key.hash, is_use)
    }

    pub fn counters(&self) -> Counters {
        let disk_bytes = self.store.size().1;
        let locked = self.lock_now();
        let over_budget_bytes = locked.ledger.excess(0);
        let history_bytes = locked.history.as_ref().map_or(0, History::bytes);
        let mut counters = Counters { disk_bytes, over_budget_bytes, history_bytes, ..locked.ledger.counters.clone() };
        counters.misses.new += self.unknown_keys.load(Relaxed);
        counters
    }

    /// Runs in a pin's drop, so it waits for no policy.
    fn last_pin_gone(&self, index: u32) {
        let mut locked = self.lock();
        // Only policies and the history are told the time.
        let is_timed = locked.history.is_some() || !locked.seats.are_empty();
        locked.catch_up_to(if is_timed { self.now_us() } else { 0 });
        locked.unpinned(index);
        locked.nudge_policies();
    }

    /// Tells the threads to finish what is queued and end.
    pub fn close(&self) {
        let mut locked = self.lock_now();
        locked.closing = true;
        Slot::ALL.into_iter().for_each(|slot| locked.dismiss(slot));
        for signal in [&self.signals.writer, &self.signals.keeper, &self.signals.errands, &self.signals.tracer] {
            signal.notify_all();
        }
    }

    pub fn shutdown(&self, timeout: Duration) -> Result<(), Error> {
        let end = deadline(timeout);
        let mut locked = self.lock_now();
        if !locked.closing {
            locked.ledger.announce(EventKind::ENDING, 0);
        }
        drop(locked);
        self.close();
        let mut locked = self.lock();
        let policies_left = locked.wait_until(&self.signals.answered, end, |state| state.seats.are_empty());
        if !locked.wait_until(&self.signals.written, end, |state| state.threads == 0) {
            return Err(Error::TimedOut);
        }
        if !policies_left {
            log::warn!("a policy did not finish before the cache was shut down, and its state was not saved");
        }
        locked.take_loss()
    }
}
