//! Keeps the cache's slots filled with the policies of the active plugin set.

use std::sync::Arc;

use hotshade_cache::{Error, PolicyFault};
use hotshade_plugin_api::policy::Slot;
use parking_lot::Mutex;

use super::Shared;
use crate::plugins::{Identity, Plugins};

/// The cache's callback for a policy that panicked or stalled. Setting it aside brings its predecessor back.
pub fn on_fault(plugins: &Plugins) -> Arc<dyn Fn(&PolicyFault) + Send + Sync> {
    let plugins = plugins.clone();
    Arc::new(move |fault| {
        if let Some(policy) = plugins.current().policy(fault.slot).filter(|policy| policy.name == fault.name) {
            plugins.set_aside(policy.identity, &format!("it {}", fault.reason));
        }
    })
}

/// Fills the slots now, and again after each swap.
pub(super) fn follow(shared: &Arc<Shared>) {
    let (weak, seated) = (Arc::downgrade(shared), Arc::new(Mutex::new([None; Slot::ALL.len()])));
    let seated_later = seated.clone();
    shared.plugins.on_change(move |_| {
        weak.upgrade().inspect(|shared| fill(shared, &mut *seated_later.lock()));
    });
    fill(shared, &mut *seated.lock());
}

/// Leaves a policy that has not changed where it is, with all that it has learnt.
fn fill(Shared { plugins, cache, .. }: &Shared, seated: &mut [Option<Identity>]) {
    let set = plugins.current();
    for (slot, seated) in Slot::ALL.into_iter().zip(seated) {
        let wanted = set.policy(slot);
        let identity = wanted.map(|policy| policy.identity);
        if std::mem::replace(seated, identity) == identity {
            continue;
        }
        let Some(policy) = wanted else {
            cache.clear_policy(slot);
            continue;
        };
        let reason = match policy.create().map(|instance| cache.set_policy(slot, policy.name, instance)) {
            Ok(Ok(()) | Err(Error::ShutDown)) => continue,
            Ok(Err(error)) => error.to_string(),
            Err(reason) => reason,
        };
        plugins.set_aside(policy.identity, &reason);
    }
}
