//! Getting one entry: from memory, from disk, or from a build that all its callers share.

use super::key::Key;
use super::live::{Purpose, Shared};
use super::memory::Pin;
use super::transaction::Transaction;

/// Why [`Fetch::or_build`] has no entry to give.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError<E> {
    /// The build failed, and nothing was published.
    #[error(transparent)]
    Failed(E),
    /// The build succeeded without the entry: it put other keys, a nested part of it failed, or the key is of another
    /// cache's kind.
    #[error("the build did not publish the entry that it was run for")]
    NotBuilt,
}

/// A request for one entry, from [`Cache::fetch`](crate::Cache::fetch).
#[must_use]
pub struct Fetch<'a> {
    shared: &'a Shared,
    key: &'a Key,
    lead: &'a Key,
    purpose: Purpose,
}

impl<'a> Fetch<'a> {
    #[inline]
    pub(crate) fn new(shared: &'a Shared, key: &'a Key) -> Self {
        Fetch { shared, key, lead: key, purpose: Purpose::Use }
    }

    /// Says that one build makes this entry and `lead`. Callers that name the same lead share that build, whichever of
    /// its entries each wants.
    #[inline]
    pub fn together_with(self, lead: &'a Key) -> Self {
        Fetch { lead, ..self }
    }

    /// Says that the title does not need the entry yet, as at a registration or in a prewarm. It counts as no use.
    #[inline]
    pub fn ahead(self) -> Self {
        Fetch { purpose: Purpose::Ahead, ..self }
    }

    /// The entry, if it is resident or stored. It waits for no build.
    #[inline(always)]
    pub fn get(self) -> Option<Pin> {
        self.resident().or_else(|| self.shared.load(self.key, self.purpose, false))
    }

    /// The entry, which `build` must put if it is neither resident nor stored. The build runs on this thread with no
    /// lock held, and may use the cache. Other callers wait for it; if it fails, the next of them runs its own. That
    /// wait blocks the thread, so a fiber that may be switched out uses [`get`](Self::get) and a transaction instead.
    #[inline]
    pub fn or_build<E>(self, build: impl FnOnce(&mut Transaction<'_>) -> Result<(), E>) -> Result<Pin, BuildError<E>> {
        if let Some(pin) = self.resident() {
            return Ok(pin);
        }
        let _claim = self.shared.flights.claim(self.lead.hash);
        if let Some(pin) = self.resident().or_else(|| self.shared.load(self.key, self.purpose, true)) {
            return Ok(pin);
        }
        let mut transaction = Transaction::new(self.shared);
        build(&mut transaction).map_err(BuildError::Failed)?;
        transaction.publish(Some((self.key, self.purpose))).ok().flatten().ok_or(BuildError::NotBuilt)
    }

    /// The entry, if it is resident. This takes no lock, and finding nothing counts as no miss.
    #[inline(always)]
    pub fn resident(&self) -> Option<Pin> {
        self.shared.resident(self.key, self.purpose == Purpose::Use)
    }
}
