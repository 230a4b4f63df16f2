//! The calls that a host makes.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hotshade_plugin_api::policy::{Policy, Slot, When};

use crate::config::{Config, Error};
use crate::counters::Counters;
use crate::fetch::{BuildError, Fetch};
use crate::key::{Key, Kind, KindSpec};
use crate::ledger::decide::World;
use crate::ledger::flag;
use crate::live::{Prewarming, Shadow, Shared};
use crate::memory::{Handle, Pin};
use crate::model::Step;
use crate::store::{Disk, RealDisk, host_topic};
use crate::transaction::Transaction;

/// A cache. Every method may be called from any thread or fiber, at any time.
///
/// Call [`shutdown`](Self::shutdown) before the process ends. Dropping the cache waits for nothing: its threads finish
/// the queued writes if the process lives long enough.
pub struct Cache {
    pub(crate) shared: Arc<Shared>,
}

impl Cache {
    /// Starts the cache's threads, and returns before the folder has been read. A folder that cannot be made or written
    /// is no error, since that may pass; a path that names something else than a folder is.
    pub fn open(config: Config) -> Result<Cache, Error> {
        if let Some(path) = config.folder.iter().chain(&config.layers).find(|path| path.exists() && !path.is_dir()) {
            return Err(Error::Folder { path: path.clone(), cause: io::ErrorKind::NotADirectory.into() });
        }
        Cache::open_on(config, Arc::new(RealDisk))
    }

    pub(crate) fn open_on(mut config: Config, disk: Arc<dyn Disk>) -> Result<Cache, Error> {
        // The emulator may change its working directory later.
        for path in config.folder.iter_mut().chain(&mut config.layers) {
            *path = std::path::absolute(&path).map_err(|cause| Error::Folder { path: path.clone(), cause })?;
        }
        // The writer tries again, and says why it cannot.
        config.folder.iter().for_each(|folder| drop(disk.make_folder(folder)));
        Ok(Cache { shared: Shared::start(config, disk)? })
    }

    /// Adds a kind of entry.
    pub fn define(&self, spec: KindSpec) -> Result<Kind, Error> {
        self.shared.define(spec)
    }

    /// Uses an entry, if it is resident or stored.
    #[inline]
    pub fn get(&self, key: &Key) -> Option<Pin> {
        self.fetch(key).get()
    }

    /// Uses an entry, and builds it if need be. See [`Fetch::or_build`].
    #[inline]
    pub fn get_or_build<E>(
        &self,
        key: &Key,
        build: impl FnOnce(&mut Transaction<'_>) -> Result<(), E>,
    ) -> Result<Pin, BuildError<E>> {
        self.fetch(key).or_build(build)
    }

    /// Begins a request for an entry, for the cases that [`get`](Self::get) and
    /// [`get_or_build`](Self::get_or_build) do not cover.
    #[inline]
    pub fn fetch<'a>(&'a self, key: &'a Key) -> Fetch<'a> {
        Fetch::new(&self.shared, key)
    }

    /// Uses an entry again, with no lookup. `None` if the handle is stale: then get the entry by its key.
    #[inline]
    pub fn pin(&self, handle: Handle) -> Option<Pin> {
        self.shared.slots.pin_handle(handle)
    }

    /// Counts a use of an entry that the caller holds. False if the handle is stale: then drop the pin, and whatever
    /// was made from it, and get the entry by its key.
    #[inline]
    pub fn touch(&self, handle: Handle) -> bool {
        self.shared.slots.touch(handle)
    }

    /// Makes every handle stale, as a host does when it has swapped its compiler and keys have changed.
    pub fn expire_handles(&self) {
        self.shared.slots.iter().for_each(|slot| slot.expire());
    }

    /// An entry's size, if it is resident or stored. This loads nothing, and is neither a use nor a miss. For an object
    /// that has not been decoded in this session, it is the size of its stored form.
    pub fn size(&self, key: &Key) -> Option<u64> {
        self.shared.size(key)
    }

    /// The keys of a kind that the writable folder holds, in no order. It waits until the folder has been read.
    #[doc(hidden)]
    pub fn stored(&self, kind: &Kind) -> Vec<Key> {
        let (store, mut keys) = (&self.shared.store, Vec::new());
        let Some(info) = self.shared.kind_of(&kind.key_of([0; 2])) else { return keys };
        store.refresh();
        for name in store.writable_packs() {
            store.for_live(name, |live| {
                keys.extend((live.kind.name == info.tag.name && live.is_served()).then(|| kind.key_of(live.row.key)));
            });
        }
        keys
    }

    /// Begins a set of entries to publish together.
    pub fn transaction(&self) -> Transaction<'_> {
        Transaction::new(&self.shared)
    }

    /// Announces the entries of one shader, and returns when the `prepare` policy wants each of them. The work is the
    /// caller's: it fetches them [ahead](Fetch::ahead), now or on a worker, or leaves them for their first use.
    pub fn register(&self, keys: &[Key]) -> Vec<When> {
        self.shared.register(keys)
    }

    /// Withdraws an entry, as when a driver rejects it. Pins keep the old value. The next value that is put supersedes
    /// the stored one; without one, a later session may find the old value again.
    pub fn remove(&self, key: &Key) {
        self.shared.remove(key);
    }

    /// Has a stored entry count as in use when the disk is pruned. It loads nothing, and policies are not told.
    #[doc(hidden)]
    pub fn keep(&self, key: &Key) {
        let Some(kind) = self.shared.kind_of(key) else { return };
        let mut locked = self.shared.lock();
        if let Some(index) = locked.intern(key, kind) {
            locked.ledger.row(index).set(flag::TOUCHED, true);
        }
    }

    /// Lets a resident entry leave memory as soon as it is neither pinned nor waiting to be written.
    pub fn release(&self, key: &Key) {
        let mut locked = self.shared.lock_now();
        if let Some(index) = locked.find(key) {
            locked.record(Step::Release(index));
            locked.release(index);
            locked.settle();
        }
    }

    /// A small file of the host's in the folder, or in the first layer that has it. If it is missing or damaged, it is
    /// empty.
    #[doc(hidden)]
    pub fn note(&self, topic: &str) -> Vec<u8> {
        self.shared.store.note(&host_topic(topic))
    }

    /// The same from the folder and from each layer that has it, in their order.
    #[doc(hidden)]
    pub fn notes(&self, topic: &str) -> Vec<Vec<u8>> {
        self.shared.store.notes(&host_topic(topic)).collect()
    }

    /// Replaces a note, whole or not at all. It waits for the disk.
    #[doc(hidden)]
    pub fn set_note(&self, topic: &str, body: &[u8]) -> Result<(), Error> {
        let path = self.shared.store.folder().unwrap_or("".as_ref());
        self.shared.store.set_note(&host_topic(topic), body).map_err(|cause| Error::Folder { path: path.into(), cause })
    }

    /// What it was opened with. Its paths are absolute.
    #[doc(hidden)]
    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// Says that a frame was presented.
    pub fn end_frame(&self) {
        let mut locked = self.shared.lock_now();
        locked.record(Step::Frame);
        locked.end_frame();
    }

    /// Names this point of play, such as "boss arena", in the trace and in reports. Only the first 1,024 bytes count.
    pub fn mark(&self, name: &str) {
        let mut locked = self.shared.lock_now();
        let now_us = locked.ledger.now_us;
        locked.history.iter_mut().for_each(|history| history.mark(now_us, name));
    }

    /// Changes the memory budget, and evicts down to it.
    pub fn set_memory_budget(&self, bytes: u64) {
        let mut locked = self.shared.lock_now();
        locked.record(Step::Budget(bytes));
        locked.set_budget(bytes);
        locked.note_overdraft(0);
    }

    /// Says that the host is building ahead in bulk, until the result is dropped. Policies are told, and meanwhile the
    /// cache makes no timed flush. Several prewarms may overlap.
    pub fn begin_prewarming(&self) -> Prewarming {
        Prewarming::begin(self.shared.clone())
    }

    /// Puts a policy into a slot, and returns once it is primed from the ledger or has been set aside. Its predecessor
    /// saves its state first. `name` is what its own state is kept under, and what logs call it.
    pub fn set_policy(&self, slot: Slot, name: &str, policy: Box<dyn Policy>) -> Result<(), Error> {
        self.shared.set_policy(slot, name, policy)
    }

    /// Empties a slot. The cache's own rules are to prepare at once, to evict the least recently used when it must, and
    /// to merge small packs when there are many.
    pub fn clear_policy(&self, slot: Slot) {
        self.shared.clear_policy(slot);
    }

    /// A model of this session, from its start, under other policies: each with its slot and its name.
    #[doc(hidden)]
    pub fn shadow(&self, policies: Vec<(Slot, String, Box<dyn Policy>)>) -> Result<Shadow, Error> {
        Shadow::new(self.shared.clone(), policies)
    }

    /// What the cache has done so far.
    pub fn counters(&self) -> Counters {
        self.shared.counters()
    }

    /// Looks for what other processes have stored. The cache does so every second by itself.
    #[doc(hidden)]
    pub fn refresh(&self) {
        self.shared.store.refresh();
    }

    /// Makes everything that was put before this call survive a crash or a loss of power. An error also reports entries
    /// whose write has been given up since the last flush.
    pub fn flush(&self, timeout: Duration) -> Result<(), Error> {
        self.shared.flush(timeout)
    }

    /// Flushes, lets the policies save their state, and ends the cache's threads. Afterwards the cache still serves and
    /// builds, but stores nothing.
    pub fn shutdown(&self, timeout: Duration) -> Result<(), Error> {
        self.shared.shutdown(timeout)
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.shared.close();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn hits_and_private_builds_go_on_while_the_publication_lock_is_held() {
        let cache = &Cache::open(Config::default()).unwrap();
        let kind = cache.define(KindSpec::new("blob", 1)).unwrap();
        let keys = &[0u8, 1, 2].map(|number| kind.key(&[&[number]]));
        let build = |built: &mut Transaction<'_>, key| {
            built.put(key, vec![7u8]);
            Ok::<_, ()>(())
        };
        let handle = cache.get_or_build(&keys[0], |built| build(built, &keys[0])).unwrap().handle();
        let ((tell, told), (resume, resumed)) = (mpsc::channel(), mpsc::channel());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let failed = cache.get_or_build(&keys[1], |built| {
                    tell.send("building").unwrap();
                    resumed.recv().unwrap();
                    build(built, &keys[1]).and(Err(()))
                });
                assert!(matches!(failed, Err(BuildError::Failed(()))));
                assert!(cache.get(&keys[0]).is_some() && cache.pin(handle).is_some() && cache.touch(handle));
                let mut private = cache.transaction();
                private.nested(|part| build(part, &keys[2])).unwrap();
                tell.send("ready to publish").unwrap();
                private.commit().unwrap();
            });
            let next = || told.recv_timeout(Duration::from_secs(120));
            assert_eq!(next(), Ok("building"));
            let _held = cache.shared.lock();
            resume.send(()).unwrap();
            assert_eq!(next(), Ok("ready to publish"));
            assert!(cache.fetch(&keys[2]).resident().is_none());
        });
        assert!(cache.get(&keys[1]).is_none() && cache.get(&keys[2]).is_some());
    }
}
