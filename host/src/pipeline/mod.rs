//! Vulkan pipelines that outlast the session, on the emulator's own device, and prewarming them at the next start.
//!
//! ```text
//! get      description + modules ─► [pipeline] ─► the driver restores it, or compiles it
//!               └─► [recipe], [code] and the history
//! prewarm  the history ─► [recipe] ─► [code], or [source] ─► [module] ─► as above
//! ```
//!
//! Brackets are cache entries. `docs/pipelines.md` has an example, and what happens when a driver misbehaves.

mod binaries;
mod blueprint;
mod crashes;
mod create;
mod description;
mod driver;
mod guard;
pub(crate) mod history;
pub(crate) mod khr;
mod live;
mod maker;
mod parts;
mod prewarm;
mod primer;
pub(crate) mod profile;
mod recipe;
mod scribe;
mod state;
mod store;
mod vk_cache;
mod walk;

use hotshade_cache::Folder;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use blueprint::Spirv;
pub use description::*;
pub use driver::Pipeline;
pub(crate) use prewarm::Scope;
pub use prewarm::{Prewarm, Progress};
pub use store::Store;

use crate::rest::Rest;
use crate::runtime::{Layout, Resolved, Shader};
use history::History;

/// How to open a [`Store`]. Start from `Settings::default()`, since fields may be added.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether to use `VK_KHR_pipeline_binary`, if the device was created with it and with `pipelineBinaries`.
    pub binaries: bool,
    /// Whether to use `VkPipelineCache` otherwise.
    pub pipeline_cache: bool,
    /// Threads on which the driver compiles for the title, at least two. One is kept free for callers that wait.
    pub workers: usize,
    /// Threads of a prewarm, at least one.
    pub prewarm_threads: usize,
    /// How many pipelines the store itself keeps on the device. A prewarm sees to it that the rest are on disk.
    pub live_pipelines: usize,
    #[doc(hidden)]
    pub _rest: Rest,
}

impl Default for Settings {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (workers, prewarm_threads) = ((cores / 4).clamp(2, 4), (cores / 4).clamp(1, 4));
        Self { binaries: true, pipeline_cache: true, workers, prewarm_threads, live_pipelines: 4096, _rest: Rest }
    }
}

/// Code for a pipeline. Ours and the emulator's own may be mixed.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Program<'a> {
    /// The modules that our recompiler gave for a draw.
    Resolved {
        /// What was resolved.
        shader: &'a Shader,
        /// The layout that it was resolved with.
        layout: &'a Layout,
        /// The result.
        resolved: &'a Resolved,
    },
    /// A module from the emulator's own compiler.
    Own {
        /// How it runs.
        stage: &'a Stage,
        /// Its code, of which the cache keeps a copy for prewarming.
        code: &'a Spirv,
    },
}

/// How pipelines are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// Not at all: there is no cache folder, both switches are off, or the driver has been seen to keep nothing.
    #[default]
    None,
    /// Through `VK_KHR_pipeline_binary`.
    Binaries,
    /// As the data of a `VkPipelineCache` each.
    PipelineCache,
}

/// Totals since a store was opened, those of its prewarms included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counters {
    /// How pipelines are stored.
    pub method: Method,
    /// Pipelines that the driver compiled.
    pub driver_builds: u64,
    /// Pipelines that it made from stored data.
    pub restored: u64,
    /// Stored ones that it would not take, or that had lost a part. They count as builds too.
    pub rejected: u64,
}

/// Adds to one cache folder the entries of another that it lacks, and that one's history after its own. Returns how
/// many entries were added. `progress` is told how many bytes are done, of how many.
#[doc(hidden)]
pub fn merge(into: &Folder, from: &Folder, progress: &mut dyn FnMut(u64, u64)) -> Result<u64, hotshade_cache::Error> {
    let added = into.import(from, progress)?;
    let [own, other] = [into, from].map(|folder| History::read(&folder.note(history::NOTE)));
    if !other.uses.is_empty() {
        into.set_note(history::NOTE, &encode(&own.joined_with(&other)))?;
    }
    Ok(added)
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(256)).expect("plain data can always be written")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
