//! Lets the callers of one key share one build.
//!
//! The cache can do this itself, but its claim lasts until the build returns, and a stalled plugin never does. A
//! claim here lapses when its thread is abandoned.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hotshade_cache::Key;
use parking_lot::{Condvar, Mutex};

use crate::compile::watch::Watch;

/// How often a waiter looks whether the builder has been abandoned.
const POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Claims {
    builders: Mutex<HashMap<Key, Arc<Watch>>>,
    released: Condvar,
}

/// The right to build a key, until it is dropped.
pub struct Claim<'a> {
    claims: &'a Claims,
    key: Key,
    watch: &'a Arc<Watch>,
}

impl Claims {
    /// Waits until nobody else builds `key`, or its builder has stalled.
    pub fn take<'a>(&'a self, key: Key, watch: &'a Arc<Watch>) -> Claim<'a> {
        let mut builders = self.builders.lock();
        while builders.get(&key).is_some_and(|builder| !builder.is_abandoned()) {
            self.released.wait_for(&mut builders, POLL);
        }
        builders.insert(key, watch.clone());
        Claim { claims: self, key, watch }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut builders = self.claims.builders.lock();
        if builders.get(&self.key).is_some_and(|builder| Arc::ptr_eq(builder, self.watch)) {
            builders.remove(&self.key);
            self.claims.released.notify_all();
        }
    }
}
