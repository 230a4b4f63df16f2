//! The queue of writes, and the thread that lands them. A queued entry is resident, so it can be read meanwhile.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hotshade_plugin_api::policy::EventKind;

use super::{Locked, Shared, State, deadline};
use crate::config::Error;
use crate::key::Key;
use crate::ledger::decide::World;
use crate::ledger::flag;
use crate::store::{Appender, NewEntry, Trouble};

const BATCH_ENTRIES: usize = 256;
const BATCH_BYTES: u64 = 2 << 20;
/// How long a write waits for others to join it. Large writes cost less, and leave pages that are quicker to read.
const LINGER: Duration = Duration::from_millis(2);
/// How long after a write it is made durable, unless the host flushes first or a policy says otherwise.
const FLUSH_AFTER: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LAST_RETRY: Duration = Duration::from_secs(5);

struct Job {
    /// Counts up, so that a flush knows which jobs are its own.
    serial: u64,
    index: u32,
    /// An object's stored form. Other entries are written from their resident bytes.
    encoded: Option<Vec<u8>>,
}

pub(super) struct Writes {
    queue: VecDeque<Job>,
    /// Entries whose write was taken back while the writer had it in hand.
    withdrawn: Vec<u32>,
    queued: u64,
    /// When the queue last stopped being empty, unless a batch is full or someone waits for one.
    lingering_since: Option<Instant>,
    /// Flushes asked for and answered, and the last job that they cover.
    flushes_asked: u64,
    flushes_done: u64,
    flush_through: u64,
    /// Why the last flush failed.
    flush_error: Option<io::Error>,
    /// Why something was lost that no flush has reported yet.
    loss: Option<io::Error>,
    /// The last write failed or took too long, so nobody waits for the next.
    troubled: bool,
    /// The writer is making room on disk, which can take long.
    pruning: bool,
    pub flush_after: Option<Duration>,
    /// How many prewarms are running.
    prewarms: usize,
}

impl Default for Writes {
    fn default() -> Writes {
        Writes {
            queue: VecDeque::new(),
            withdrawn: Vec::new(),
            queued: 0,
            lingering_since: None,
            flushes_asked: 0,
            flushes_done: 0,
            flush_through: 0,
            flush_error: None,
            loss: None,
            troubled: false,
            pruning: false,
            flush_after: Some(FLUSH_AFTER),
            prewarms: 0,
        }
    }
}

impl Writes {
    pub fn reset_flush_delay(&mut self) {
        self.flush_after = Some(FLUSH_AFTER);
    }
}

fn copy_of(error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), error.to_string())
}

impl Locked<'_> {
    pub(super) fn queue_write(&mut self, index: u32, len: u64, encoded: Option<Vec<u8>>) {
        self.ledger.queue(index, len as u32, encoded.is_some());
        self.writes.queued += 1;
        let serial = self.writes.queued;
        self.writes.queue.push_back(Job { serial, index, encoded });
        let memory = self.ledger.memory();
        if self.writes.queue.len() >= BATCH_ENTRIES || memory.queued >= BATCH_BYTES.min(memory.budget / 8) {
            self.hurry_writer();
        } else if self.writes.queue.len() == 1 {
            self.writes.lingering_since = Some(Instant::now());
            self.shared.signals.writer.notify_one();
        }
    }

    fn hurry_writer(&mut self) {
        self.writes.lingering_since = None;
        self.shared.signals.writer.notify_one();
    }

    /// Takes back an entry's write. If it is in flight, it lands and is then forgotten.
    pub(super) fn withdraw_write(&mut self, index: u32) {
        if self.ledger.row(index).is(flag::QUEUED) {
            self.ledger.unqueue(index, false);
            match self.writes.queue.iter().position(|job| job.index == index) {
                Some(position) => drop(self.writes.queue.remove(position)),
                None => self.writes.withdrawn.push(index),
            }
            self.shared.signals.written.notify_all();
        }
    }

    /// Whether the store may be showing a value of this key that has been taken back.
    pub(super) fn is_withdrawn(&self, key: &Key) -> bool {
        self.writes
            .withdrawn
            .iter()
            .filter_map(|&index| self.shared.slots.get(index))
            .any(|slot| slot.key() == key.hash)
    }

    pub(super) fn wait_for_write(&mut self, index: u32) {
        let shared = self.shared;
        let is_queued = |state: &State| state.ledger.rows[index as usize].is(flag::QUEUED);
        let end = deadline(shared.config.write_wait);
        self.hurry_writer();
        let is_over = |state: &State| !is_queued(state) || state.writes.troubled;
        self.wait_until(&shared.signals.written, deadline(shared.config.write_wait / 100), is_over);
        // A draw waits for a write, and not for a compaction.
        self.wait_until(&shared.signals.written, end, |state| is_over(state) || state.writes.pruning);
        if is_queued(self) {
            self.writes.troubled = true;
            self.give_up_write(index);
        }
    }

    fn give_up_write(&mut self, index: u32) {
        self.withdraw_write(index);
        self.ledger.counters.writes_dropped += 1;
        self.writes.loss.get_or_insert_with(|| io::Error::other("writes could not keep up, and some were given up"));
    }

    pub(super) fn ask_for_flush(&mut self) -> u64 {
        self.writes.flush_through = self.writes.queued;
        self.writes.flushes_asked += 1;
        self.shared.signals.writer.notify_one();
        self.writes.flushes_asked
    }

    pub(super) fn take_loss(&mut self) -> Result<(), Error> {
        let path = self.shared.config.folder.clone().unwrap_or_default();
        self.writes.loss.take().map_or(Ok(()), |cause| Err(Error::Folder { path, cause }))
    }
}

impl Shared {
    pub fn flush(&self, timeout: Duration) -> Result<(), Error> {
        let Some(folder) = &self.config.folder else { return Ok(()) };
        let mut locked = self.lock();
        if locked.closing {
            return Err(Error::ShutDown);
        }
        let ticket = locked.ask_for_flush();
        if !locked.wait_until(&self.signals.written, deadline(timeout), |state| state.writes.flushes_done >= ticket) {
            return Err(Error::TimedOut);
        }
        let loss = locked.take_loss();
        (locked.writes.flush_error.as_ref())
            .map_or(loss, |e| Err(Error::Folder { path: folder.clone(), cause: copy_of(e) }))
    }
}

/// A prewarm that is running, from [`Cache::begin_prewarming`](crate::Cache::begin_prewarming).
#[must_use]
pub struct Prewarming(Arc<Shared>);

impl Prewarming {
    pub(crate) fn begin(shared: Arc<Shared>) -> Prewarming {
        let prewarming = Prewarming(shared);
        prewarming.count(1, EventKind::PREWARM_STARTED);
        prewarming
    }

    /// Policies hear only of the first one's start and of the last one's end.
    fn count(&self, change: isize, event: EventKind) {
        let mut locked = self.0.lock_now();
        let before = locked.writes.prewarms;
        locked.writes.prewarms = before.wrapping_add_signed(change);
        if before == 0 || locked.writes.prewarms == 0 {
            locked.ledger.announce(event, 0);
            self.0.signals.writer.notify_one();
            locked.settle();
        }
    }
}

impl Drop for Prewarming {
    fn drop(&mut self) {
        self.count(-1, EventKind::PREWARM_ENDED);
    }
}

struct Writer<'a> {
    shared: &'a Shared,
    appender: Appender<'a>,
    /// When the oldest write that is not durable landed.
    unsynced_since: Option<Instant>,
    /// After a failure: when to try again, and how long that pause is.
    retry: Option<(Instant, Duration)>,
}

pub(super) fn run(shared: &Shared) {
    let mut writer = Writer { shared, appender: Appender::new(&shared.store), unsynced_since: None, retry: None };
    let mut locked = shared.lock();
    loop {
        let (writes, now) = (&locked.writes, Instant::now());
        let flushing = writes.flushes_done < writes.flushes_asked;
        let delay = writes.flush_after.filter(|_| writes.prewarms == 0);
        let sync_at = writer.unsynced_since.zip(delay).and_then(|(since, delay)| since.checked_add(delay));
        let gathered_at = writes.lingering_since.map_or(now, |since| since + LINGER);
        let write_at = writes.queue.front().map(|_| writer.retry.map_or(gathered_at, |(at, _)| at));
        let (ticket, flush_written) =
            (writes.flushes_asked, writes.queue.front().is_none_or(|job| job.serial > writes.flush_through));
        if (flushing && flush_written) || sync_at.is_some_and(|at| at <= now) {
            writer.unsynced_since = None;
            let result = locked.unlocked(|| writer.appender.sync());
            writer.report(&mut locked, result, (flushing && flush_written).then_some(ticket));
        } else if write_at.is_some_and(|at| at <= now || flushing || locked.closing) {
            if let Err(error) = writer.write_batch(&mut locked) {
                if locked.closing {
                    locked.writes.loss = Some(error);
                    break;
                }
                if flushing {
                    (locked.writes.flushes_done, locked.writes.flush_error) = (ticket, Some(error));
                }
            }
            shared.signals.written.notify_all();
            locked.nudge_policies();
        } else if locked.closing {
            break;
        } else {
            let plans = |State { writes, closing, .. }: &State| {
                let flushes = (writes.flushes_asked, writes.flush_after, writes.prewarms);
                (*closing, writes.queue.is_empty(), writes.lingering_since, flushes)
            };
            let seen = plans(&locked);
            let end = sync_at.into_iter().chain(write_at).min().unwrap_or_else(|| deadline(Duration::MAX));
            locked.wait_until(&shared.signals.writer, end, |state| plans(state) != seen);
        }
    }
    while let Some(index) = locked.writes.queue.front().map(|job| job.index) {
        locked.give_up_write(index);
    }
    let result = locked.unlocked(|| writer.appender.seal());
    let ticket = locked.writes.flushes_asked;
    writer.report(&mut locked, result, Some(ticket));
}

impl Writer<'_> {
    /// Records how a sync ended, and answers the flushes up to `ticket`.
    fn report(&self, locked: &mut Locked<'_>, result: io::Result<()>, ticket: Option<u64>) {
        if let Some(ticket) = ticket {
            (locked.writes.flushes_done, locked.writes.flush_error) = (ticket, result.as_ref().err().map(copy_of));
        }
        if let Err(error) = result {
            locked.writes.loss = Some(copy_of(&error));
            locked.unlocked(|| self.log(&error));
        }
        self.shared.signals.written.notify_all();
    }

    fn log(&self, error: &io::Error) {
        let store = &self.shared.store;
        // A pack that was deleted has been logged as that.
        if let Some(folder) = store.folder().filter(|_| error.kind() != io::ErrorKind::NotFound) {
            let folder = folder.display();
            store.log_once(Trouble::Unwritable, format_args!("cannot write to {folder}: {error}; will keep trying"));
        }
    }

    fn make_disk_room(&self, bytes: u64) -> io::Result<()> {
        let shared = self.shared;
        shared.store.load();
        if !shared.store.is_crowded(bytes) {
            return Ok(());
        }
        shared.lock().writes.pruning = true;
        shared.signals.written.notify_all();
        let result = shared.keep_disk_budget(bytes);
        shared.lock().writes.pruning = false;
        result
    }

    fn write_batch(&mut self, locked: &mut Locked<'_>) -> io::Result<()> {
        let shared = self.shared;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        // Under a small disk budget, a batch must not be what breaks it.
        let limit = BATCH_BYTES.min(shared.config.disk_budget / 16);
        while let Some(row) = locked.writes.queue.front().map(|job| locked.ledger.rows[job.index as usize]) {
            let footprint = u64::from(row.stored_bytes) + 256;
            if batch.len() == BATCH_ENTRIES || (bytes + footprint > limit && !batch.is_empty()) {
                break;
            }
            let Some(job) = locked.writes.queue.pop_front() else { break };
            bytes += footprint;
            batch.push((shared.slots.pin(job.index), row.kind, job));
        }
        let (result, jobs) = locked.unlocked(|| {
            let entries = batch.iter().filter_map(|(pin, kind, job)| {
                let (key, kind) = (shared.slots.get(job.index)?.key(), &shared.kinds[usize::from(*kind)].get()?.tag);
                Some(NewEntry { key, kind, bytes: job.encoded.as_deref().or(pin.as_ref().map(|pin| pin.bytes()))? })
            });
            let entries: Vec<_> = entries.collect();
            let result = self.make_disk_room(bytes).and_then(|()| self.appender.append(&entries));
            result.as_ref().inspect_err(|error| self.log(error)).ok();
            (result, batch.into_iter().map(|(_, _, job)| job).collect::<Vec<_>>())
        });
        locked.catch_up();
        let withdrawn = std::mem::take(&mut locked.writes.withdrawn);
        let jobs = jobs.into_iter().filter(|job| !withdrawn.contains(&job.index));
        locked.writes.troubled = result.is_err();
        if result.is_ok() {
            for job in jobs {
                locked.ledger.unqueue(job.index, true);
                locked.reconsider(job.index);
            }
            locked.repay_overdraft();
            self.retry = None;
            self.unsynced_since.get_or_insert_with(Instant::now);
        } else {
            for job in jobs.rev() {
                locked.ledger.emit(EventKind::WRITE_FAILED, job.index, 0);
                locked.writes.queue.push_front(job);
            }
            locked.ledger.counters.write_failures += 1;
            let pause = self.retry.map_or(FIRST_RETRY, |(_, pause)| (2 * pause).min(LAST_RETRY));
            self.retry = Some((deadline(pause), pause));
        }
        for key in withdrawn.iter().filter_map(|&index| shared.slots.get(index)).map(|slot| slot.key()) {
            shared.forget(key);
        }
        result
    }
}
