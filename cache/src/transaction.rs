//! Entries that are published together or not at all.

use std::time::{Duration, Instant};

use super::config::Error;
use super::key::Key;
use super::live::{Item, Purpose, Shared};
use super::memory::{Bytes, Object, Pin};

/// Collects entries in private. It holds no lock, belongs to no thread, and publishes nothing if it is dropped.
pub struct Transaction<'a> {
    shared: &'a Shared,
    items: Vec<Item>,
    started: Instant,
    build_time: Option<Duration>,
    failed: bool,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(shared: &'a Shared) -> Self {
        Transaction { shared, items: Vec::new(), started: Instant::now(), build_time: None, failed: false }
    }

    /// Adds an entry of bytes. Neither a resident value nor a stored one is replaced, so another value needs
    /// [`remove`](crate::Cache::remove) first.
    pub fn put(&mut self, key: &Key, bytes: impl Into<Bytes>) {
        let Bytes(payload) = bytes.into();
        self.items.push(Item { key: *key, bytes: payload.bytes().len() as u64, payload: Some(payload), encoded: None });
    }

    /// Adds a host object. `stored` is what its kind's [`decode`](crate::KindSpec::decode) can make it from again; with
    /// none, it is not stored. A kind with no `decode` loads those bytes as they are.
    pub fn put_object(&mut self, key: &Key, object: Object, stored: Option<Vec<u8>>) {
        self.items.push(Item { key: *key, bytes: object.size, payload: Some(object.into()), encoded: stored });
    }

    /// Runs a part of the transaction. If it fails or panics, the whole is rolled back, whatever the caller then does.
    pub fn nested<T, E>(&mut self, part: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let failed_before = std::mem::replace(&mut self.failed, false);
        let mut scope = Scope(self, true);
        let result = part(scope.0);
        scope.1 = failed_before || result.is_err();
        result
    }

    /// Says what the entries cost to build, for policies to weigh. The default is the age of the transaction.
    pub fn set_build_time(&mut self, time: Duration) {
        self.build_time = Some(time);
    }

    /// Publishes every entry in one step: whoever finds one of them finds all, for as long as they are kept.
    pub fn commit(self) -> Result<(), Error> {
        self.publish(None).map(drop)
    }

    pub(crate) fn publish(self, wanted: Option<(&Key, Purpose)>) -> Result<Option<Pin>, Error> {
        if self.failed {
            return Err(Error::RolledBack);
        }
        let build_time = self.build_time.unwrap_or_else(|| self.started.elapsed());
        Ok(self.shared.publish(self.items, build_time.as_micros() as u64, wanted))
    }
}

/// Fails the transaction when it is dropped, if its flag still says so.
struct Scope<'t, 'a>(&'t mut Transaction<'a>, bool);

impl Drop for Scope<'_, '_> {
    fn drop(&mut self) {
        self.0.failed |= self.1;
    }
}
