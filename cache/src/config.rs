//! What a host tells the cache when it opens it, and what can go wrong.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hotshade_plugin_api::policy::Slot;

/// A host's callback. It runs on one of the cache's threads, with no lock held.
type Callback<T> = Option<Arc<T>>;

/// Settings for [`Cache::open`](crate::Cache::open). Start from `Config::default()`, since fields may be added.
#[derive(Clone)]
pub struct Config {
    /// Where entries are stored. With none, an evicted entry is built again.
    pub folder: Option<PathBuf>,
    /// Folders that are only read, such as packs shipped with a title. The first that has a key serves it.
    pub layers: Vec<PathBuf>,
    /// The most bytes of entries and queued writes in memory. It yields to pins, since a draw must get its entry:
    /// see [`Counters::overdrafts`](crate::Counters::overdrafts). The default is no limit.
    pub memory_budget: u64,
    /// The most bytes of packs in `folder`, with the record of their use. The default is no limit.
    pub disk_budget: u64,
    /// An entry that has not been registered or used for this long is compressed. The default is two weeks.
    pub cold_after: Duration,
    /// How long a call waits for a policy's advice before it goes on without. The default is 20 ms.
    pub policy_wait: Duration,
    /// A policy that takes this long over one call is set aside. The default is 5 s.
    pub policy_stall: Duration,
    /// How long a call that needs room waits for a queued write to land, before that write is given up. The default
    /// is 2 s. While the writer is pruning to the disk budget, the wait is a hundredth of this.
    pub write_wait: Duration,
    /// Memory for the title's events, which shadows are played from. A use takes about 4 bytes.
    /// The default is none.
    #[doc(hidden)]
    pub history_bytes: u64,
    /// A file to which the session is added as a [trace](crate::trace). A new one that ends in `.zst` is compressed.
    pub trace: Option<PathBuf>,
    /// Runs first on each thread that the cache starts.
    pub on_thread_start: Callback<dyn Fn() + Send + Sync>,
    /// Told when a policy is set aside. It may put another into the slot.
    pub on_policy_fault: Callback<dyn Fn(&PolicyFault) + Send + Sync>,
    #[doc(hidden)]
    pub _rest: Rest,
}

/// Cannot be named outside the crate, so a `Config` is made with `..Config::default()`, and a new field breaks nobody.
#[derive(Clone)]
pub struct Rest;

impl Default for Config {
    fn default() -> Config {
        Config {
            folder: None,
            layers: Vec::new(),
            memory_budget: u64::MAX,
            disk_budget: u64::MAX,
            cold_after: Duration::from_secs(14 * 24 * 3600),
            policy_wait: Duration::from_millis(20),
            policy_stall: Duration::from_secs(5),
            write_wait: Duration::from_secs(2),
            history_bytes: 0,
            trace: None,
            on_thread_start: None,
            on_policy_fault: None,
            _rest: Rest,
        }
    }
}

/// Why a policy was set aside.
#[derive(Clone, Debug, thiserror::Error)]
#[error("policy {name} in the {slot} slot {reason}")]
#[non_exhaustive]
pub struct PolicyFault {
    /// The slot that it was in, which is now empty.
    pub slot: Slot,
    /// The name that it was given.
    pub name: String,
    /// What it did, such as "panicked: index out of bounds".
    pub reason: String,
}

/// Why a call was refused, or could not be finished.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A folder cannot be used.
    #[error("cache folder {}: {cause}", path.display())]
    #[non_exhaustive]
    Folder {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A trace cannot be recorded.
    #[error("trace {}: {cause}", path.display())]
    #[non_exhaustive]
    Trace {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// Another process is merging or pruning the folder's packs.
    #[error("cache folder {}: another process is compacting it; try again later", .0.display())]
    #[doc(hidden)]
    Busy(PathBuf),
    /// A kind cannot be defined.
    #[error("kind {name:?} {reason}")]
    #[non_exhaustive]
    Kind {
        /// Its name.
        name: String,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// A policy does not fit its slot, or failed in a shadow.
    #[error(transparent)]
    Policy(#[from] PolicyFault),
    /// The system refused a thread.
    #[error("cannot start a thread for the cache: {0}")]
    Thread(io::Error),
    /// The work goes on in the background.
    #[error("the cache's writes did not finish in time")]
    TimedOut,
    /// A nested part of the transaction failed, so none of it was published.
    #[error("the transaction was rolled back, because a part of it failed")]
    RolledBack,
    /// Events that a shadow needs were not kept.
    #[error("the title's events have not been kept long enough for a shadow; raise history_bytes")]
    #[doc(hidden)]
    NoHistory,
    /// The cache has been shut down.
    #[error("the cache has been shut down")]
    ShutDown,
}
