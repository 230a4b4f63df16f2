//! A cache for what compilers make: in memory within a budget, on disk across sessions, and steered by swappable
//! policies. It knows nothing about shaders.
//!
//! Everything in it can be rebuilt. So a missing, damaged or unwritten entry is a miss, counted with its cause, and
//! never an error.
//!
//! ```
//! use std::time::Duration;
//! use hotshade_cache::{Cache, Codec, Config, KindSpec};
//!
//! # fn compile(_: &[u8]) -> Result<Vec<u32>, std::io::Error> { Ok(vec![0x0723_0203]) }
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (folder, guest_code) = (tempfile::tempdir()?, b"code");
//! let config = Config { folder: Some(folder.path().into()), memory_budget: 256 << 20, ..Config::default() };
//! let cache = Cache::open(config)?;
//! let spirv = cache.define(KindSpec::new("spirv", 1).codec(Codec::Spirv))?;
//!
//! let key = spirv.key(&[guest_code]);
//! let pin = cache.get_or_build(&key, |built| compile(guest_code).map(|words| built.put(&key, words)))?;
//! assert_eq!(pin.words()[0], 0x0723_0203);
//!
//! cache.shutdown(Duration::from_secs(60))?;
//! # Ok(()) }
//! ```
//!
//! What this reference shows is kept for good. Hidden items serve the rest of hotshade, and may change in any release.

mod cache;
mod codec;
mod config;
mod counters;
mod fetch;
mod folder;
mod key;
mod ledger;
mod live;
mod memory;
mod model;
mod store;
pub mod trace;
mod transaction;
mod varint;

pub use cache::Cache;
pub use codec::Codec;
pub use config::{Config, Error, PolicyFault};
pub use counters::{Counters, KindCounters, Misses};
pub use fetch::{BuildError, Fetch};
#[doc(hidden)]
pub use folder::{Folder, KindStats, Stats};
pub use key::{Key, Kind, KindSpec};
pub use live::Prewarming;
#[doc(hidden)]
pub use live::{Shadow, ShadowTotals};
pub use memory::{Bytes, Handle, Object, Pin};
#[doc(hidden)]
pub use model::Wait;
#[doc(hidden)]
pub use store::{Damage, Verdict};
pub use transaction::Transaction;
