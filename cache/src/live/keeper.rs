//! The thread that looks after the folder: it loads the index, follows other processes, and compacts. No start and no
//! draw waits for it.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hotshade_plugin_api::policy::{AdviceItem, AdviceKind, EventKind, Pack, PackFlags, Refusal, Slot};

use super::{Locked, Shared, deadline};
use crate::counters::Miss;
use crate::key::Hash;
use crate::ledger::flag;
use crate::ledger::upkeep::{is_wasteful, small_packs_to_merge};
use crate::store::{Janitor, PackSurvey, Trouble, Usage, now_ms};

/// How often the folder is compared with the index.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How often the times of use are saved, so that a run that is killed still counts.
const SAVE_EVERY: Duration = Duration::from_secs(300);
/// How long a merge may go on after shutdown has begun. Without it, short runs would never finish one.
const GRACE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Chores {
    /// What policies see, once the folder has been read.
    pub packs: Option<Arc<[Pack]>>,
    /// Sets of packs to merge. Dropping a pack is merging it alone, when nothing in it is live.
    merges: Vec<Vec<u64>>,
    /// The merge that the advice being followed has begun to name.
    naming: Vec<u64>,
    /// The packs of every merge that is waiting or running.
    busy: Vec<u64>,
    /// Entries that have gone unused for longer than this are to be dropped.
    unused_for: Option<Duration>,
}

impl Locked<'_> {
    pub(super) fn take_chore(&mut self, item: AdviceItem) -> Result<(), Refusal> {
        let chores = &mut self.chores;
        let is_free =
            |pack: &&Pack| pack.id == item.target && !pack.is(PackFlags::BUSY) && !chores.busy.contains(&pack.id);
        let pack = chores.packs.iter().flat_map(|packs| packs.iter()).find(is_free).copied().ok_or(Refusal::BUSY);
        match item.kind {
            AdviceKind::MERGE | AdviceKind::DROP_PACK => {
                if item.kind == AdviceKind::DROP_PACK && pack?.live_entries > 0 {
                    return Err(Refusal::LIVE);
                }
                chores.naming.extend(pack.map(|pack| pack.id));
                chores.busy.extend(pack.map(|pack| pack.id));
                if item.value == 0 && !chores.naming.is_empty() {
                    chores.merges.push(std::mem::take(&mut chores.naming));
                    self.shared.signals.keeper.notify_one();
                }
                pack?;
            }
            AdviceKind::DROP_UNUSED => {
                self.chores.unused_for = Some(Duration::from_secs(item.target).max(self.shared.config.cold_after));
            }
            AdviceKind::FLUSH => drop(self.ask_for_flush()),
            AdviceKind::FLUSH_AFTER => {
                self.writes.flush_after = (item.target != u64::MAX).then(|| Duration::from_micros(item.target));
                self.shared.signals.writer.notify_one();
            }
            _ => return Err(Refusal::INVALID),
        }
        Ok(())
    }
}

impl Shared {
    fn janitor(&self) -> io::Result<Option<Janitor<'_>>> {
        Janitor::begin(&self.store, || self.lock_now().ledger.take_touched())
    }

    /// Prunes until `incoming` more bytes fit. The keeper does so early, and the writer if that was not enough.
    pub(super) fn keep_disk_budget(&self, incoming: u64) -> io::Result<()> {
        if self.config.disk_budget == u64::MAX {
            return Ok(());
        }
        self.store.load();
        if !self.store.is_crowded(incoming) || self.store.size().1 == 0 {
            return Ok(());
        }
        let busy = || io::Error::other("the disk budget is reached, and another process is compacting");
        let mut janitor = self.janitor()?.ok_or_else(busy)?;
        let pruned = janitor.prune(self.store.prune_target(incoming), 0, &mut |_, _| ControlFlow::Continue(()))?;
        let mut locked = self.lock();
        locked.ledger.counters.bytes_rewritten += janitor.written;
        self.lose_pruned(&mut locked, pruned);
        Ok(())
    }

    fn lose_pruned(&self, locked: &mut Locked<'_>, pruned: Vec<Hash>) {
        for index in pruned.into_iter().filter_map(|key| self.table.find(&self.slots, key)) {
            if locked.ledger.row(index).is(flag::STORED) {
                locked.ledger.lose(index, Miss::Pruned);
            }
        }
    }
}

struct Keeper<'a> {
    shared: &'a Shared,
    /// The store's revision when it was last surveyed.
    surveyed: Option<u64>,
    packs: Vec<PackSurvey>,
    /// When a janitor last ran, or tried to.
    tidied: Option<Instant>,
    /// After a failure, nothing is tried again before this.
    resting_until: Instant,
    closing_since: Option<Instant>,
}

pub(super) fn run(shared: &Shared) {
    let (packs, resting_until) = (Vec::new(), Instant::now());
    let mut keeper = Keeper { shared, surveyed: None, packs, tidied: None, resting_until, closing_since: None };
    shared.store.load();
    loop {
        keeper.survey();
        if shared.store.folder().is_some() && Instant::now() >= keeper.resting_until {
            if let Err(error) = keeper.tidy() {
                keeper.rest(&error);
            }
            keeper.survey();
        }
        let resting = Instant::now() < keeper.resting_until;
        let mut locked = shared.lock();
        locked.wait_until(&shared.signals.keeper, deadline(LOOK_EVERY), |state| {
            state.closing || (!resting && !state.chores.merges.is_empty())
        });
        if locked.closing {
            break;
        }
        drop(locked);
        shared.store.refresh();
    }
    if shared.store.folder().is_some() && shared.lock().ledger.rows.iter().any(|row| row.is(flag::TOUCHED)) {
        // Beginning is what saves the times of use.
        let _ = shared.janitor().inspect_err(|error| log::debug!("cannot save when entries were last used: {error}"));
    }
}

impl Keeper<'_> {
    fn cold_before_ms(&self) -> u64 {
        now_ms().saturating_sub(u64::try_from(self.shared.config.cold_after.as_millis()).unwrap_or(u64::MAX))
    }

    /// Takes stock if packs have changed, and tells the policies.
    fn survey(&mut self) {
        let (shared, revision) = (self.shared, self.shared.store.revision());
        if self.surveyed.replace(revision) == Some(revision) {
            return;
        }
        // The times of use cost a sort of every entry. They change slowly, and each janitor brings fresh ones.
        let usage = if self.packs.is_empty() { shared.store.usage(Vec::new()) } else { Usage::default() };
        let mut packs = shared.store.survey(&usage, self.cold_before_ms());
        for pack in &mut packs {
            if let Ok(at) = self.packs.binary_search_by_key(&pack.name, |known| known.name) {
                (pack.cold_bytes, pack.summary.idle_s) = (self.packs[at].cold_bytes, self.packs[at].summary.idle_s);
            }
        }
        self.packs = packs;
        let mut locked = shared.lock_now();
        let summarise = |pack: &PackSurvey| {
            let busy = if locked.chores.busy.contains(&pack.summary.id) { PackFlags::BUSY.0 } else { 0 };
            Pack { flags: PackFlags(pack.summary.flags.0 | busy), ..pack.summary }
        };
        locked.chores.packs = Some(self.packs.iter().map(summarise).collect());
        locked.ledger.announce(EventKind::PACKS_CHANGED, 0);
        locked.nudge_policies();
    }

    /// The merges that the cache makes whatever its policy says: of damaged packs, and of mostly dead or cold ones.
    fn own_merges(&self, has_policy: bool) -> Vec<Vec<u64>> {
        let sealed = || self.packs.iter().filter(|pack| !pack.summary.is(PackFlags::BUSY));
        let due = sealed().filter(|pack| pack.damaged || is_wasteful(&pack.summary, pack.cold_bytes));
        let small = small_packs_to_merge(sealed().map(|pack| &pack.summary), has_policy);
        small.into_iter().chain(due.map(|pack| vec![pack.summary.id])).collect()
    }

    fn tidy(&mut self) -> io::Result<()> {
        let shared = self.shared;
        let locked = shared.lock();
        let has_policy = locked.seats.get(Slot::COMPACTION).is_some();
        let advised = !locked.chores.merges.is_empty() || locked.chores.unused_for.is_some();
        drop(locked);
        shared.keep_disk_budget(shared.config.disk_budget / 32)?;
        let is_time = match self.tidied {
            None => shared.store.has_leftovers(),
            Some(last) => last.elapsed() >= SAVE_EVERY,
        };
        self.tidied.get_or_insert_with(Instant::now);
        if !is_time && !advised && self.own_merges(has_policy).is_empty() {
            return Ok(());
        }
        let Some(mut janitor) = shared.janitor()? else {
            (self.tidied, self.resting_until) = (None, deadline(LOOK_EVERY));
            return Ok(());
        };
        self.tidied = Some(Instant::now());
        let unused_for = shared.lock().chores.unused_for.take();
        if let Some(idle) = unused_for {
            let before_ms = now_ms().saturating_sub(u64::try_from(idle.as_millis()).unwrap_or(u64::MAX));
            let pruned = janitor.drop_unused(before_ms, &mut |_, _| self.may_go_on())?;
            shared.lose_pruned(&mut shared.lock(), pruned);
        }
        // The times of use are fresh now, and what looked cold may not be.
        self.packs = shared.store.survey(&janitor.usage, self.cold_before_ms());
        let advised = std::mem::take(&mut shared.lock().chores.merges);
        let abandoned = janitor.abandoned().iter().map(|name| name.id()).collect();
        let merges: Vec<_> = [abandoned].into_iter().chain(advised).chain(self.own_merges(has_policy)).collect();
        shared.lock().chores.busy.extend(merges.iter().flatten());
        let cold_before = self.cold_before_ms();
        let result = merges.iter().try_for_each(|ids| {
            let mut packs = janitor.idle_packs();
            packs.retain(|name| ids.contains(&name.id()));
            janitor.merge(&packs, cold_before, &mut |_, _| self.may_go_on())
        });
        let mut locked = shared.lock();
        locked.ledger.counters.bytes_rewritten += janitor.written;
        locked.chores.busy.retain(|id| !merges.iter().any(|ids| ids.contains(id)));
        self.surveyed = None;
        result
    }

    fn may_go_on(&mut self) -> ControlFlow<()> {
        match self.shared.lock().closing && self.closing_since.get_or_insert_with(Instant::now).elapsed() > GRACE {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    fn rest(&mut self, error: &io::Error) {
        self.resting_until = deadline(30 * LOOK_EVERY);
        let (store, Some(folder)) = (&self.shared.store, self.shared.store.folder()) else { return };
        let folder = folder.display();
        match error.kind() {
            io::ErrorKind::Interrupted | io::ErrorKind::NotFound => {}
            // The writer meets the same cause, and the log names it once.
            io::ErrorKind::StorageFull | io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => {
                store.log_once(Trouble::Unwritable, format_args!("cannot write to {folder}: {error}"));
            }
            _ => store.log_once(Trouble::Upkeep, format_args!("cannot compact {folder}: {error}")),
        }
    }
}
