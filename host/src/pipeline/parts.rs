//! Stores once what many pipelines have in common, as `pipeline-part` entries that are keyed by their content.
//!
//! After a few thousand compiles NVIDIA's driver makes a dictionary of up to a megabyte or so, and from then on hands it
//! out with every pipeline. The key that it gives for it is the same whatever it holds.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hotshade_cache::Pin;
use parking_lot::Mutex;

use crate::runtime::{Purpose, Services};

/// Less data than this is seldom shared, and not worth an entry and a read of its own.
const MIN_BYTES: usize = 128 << 10;
/// The data of a `VkPipelineCache` begins with its header's size, which is never this.
const SPLICED: [u8; 4] = [0; 4];
const ANCHOR_BYTES: usize = 256;
const MAX_CANDIDATES: usize = 64;

/// The key of a part's entry.
pub type PartId = [u8; 16];

pub struct Parts {
    services: Services,
    /// The part that was last spliced. It is a copy, since a pin would hold on to the cache's budget.
    latest: Mutex<Option<(PartId, Arc<[u8]>)>>,
    /// The bytes that it has been given to store, however often the same.
    pub given: AtomicU64,
}

/// Bytes that some data has at `at`, and a part at `start`.
#[derive(Debug, PartialEq, Eq)]
struct Run {
    at: usize,
    start: usize,
    length: usize,
}

impl Parts {
    pub fn new(services: Services) -> Self {
        Self { services, latest: Mutex::default(), given: 0.into() }
    }

    pub fn store(&self, bytes: &[u8]) -> PartId {
        let key = self.services.kinds().part.key(&[bytes]);
        self.given.fetch_add(bytes.len() as u64, Relaxed);
        self.services.keep(&key, || bytes.to_vec());
        key.as_bytes()
    }

    pub fn load(&self, id: PartId) -> Result<Pin, String> {
        let entry = self.services.borrow(&self.services.kinds().part.key_from_bytes(id), Purpose::Ahead);
        entry.ok_or_else(|| "a part of it is no longer stored".into())
    }

    /// Has it count as in use, so that it is not pruned before the pipelines that need it.
    pub fn keep(&self, id: PartId) {
        self.services.cache().keep(&self.services.kinds().part.key_from_bytes(id));
    }

    /// The entry for the data of a `VkPipelineCache`. That is opaque, so what it shares is found by comparing.
    pub fn split(&self, data: Vec<u8>) -> Vec<u8> {
        if data.len() < MIN_BYTES {
            return data;
        }
        let latest = self.latest.lock().clone();
        let shared = latest.and_then(|(_, part)| Some((common_run(&data, &part)?, part)));
        let (Run { at, start, length }, part) =
            shared.unwrap_or_else(|| (Run { at: 0, start: 0, length: data.len() }, data[..].into()));
        let id = self.store(&part);
        *self.latest.lock() = Some((id, part));
        let numbers = [at, start, length].map(|number| (number as u32).to_le_bytes());
        [&SPLICED[..], &id, numbers.as_flattened(), &data[..at], &data[at + length..]].concat()
    }

    /// The data that was [split](Self::split).
    pub fn join<'a>(&self, entry: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
        let Some(spliced) = entry.strip_prefix(&SPLICED) else { return Ok(entry.into()) };
        let malformed = || "the entry is malformed".to_owned();
        let (&id, rest) = spliced.split_first_chunk().ok_or_else(malformed)?;
        let (numbers, own) = rest.split_first_chunk::<12>().ok_or_else(malformed)?;
        let [at, start, length] = bytemuck::cast::<_, [[u8; 4]; 3]>(*numbers).map(|it| u32::from_le_bytes(it) as usize);

        let latest = self.latest.lock().clone().filter(|(latest, _)| *latest == id);
        let part = latest.map_or_else(|| self.load(id).map(|part| part.bytes().into()), |(_, part)| Ok(part))?;
        self.keep(id);
        *self.latest.lock() = Some((id, Arc::clone(&part)));
        let shared = part.get(start..).and_then(|rest| rest.get(..length));
        let ((before, after), shared) = own.split_at_checked(at).zip(shared).ok_or_else(malformed)?;
        Ok([before, shared, after].concat().into())
    }
}

/// A run that is at least half of `data`. Any such run reaches its middle, so the search starts from there.
fn common_run(data: &[u8], part: &[u8]) -> Option<Run> {
    let middle = data.len() / 2;
    let anchor = &data[middle..][..ANCHOR_BYTES];
    let is_anchor = |(_, window): &(usize, &[u8])| window[0] == anchor[0] && *window == anchor;
    let extend = |(found, _): (usize, _)| {
        let before = data[..middle].iter().rev().zip(part[..found].iter().rev()).take_while(|(a, b)| a == b).count();
        let after = data[middle..].iter().zip(&part[found..]).take_while(|(a, b)| a == b).count();
        Run { at: middle - before, start: found - before, length: before + after }
    };
    let candidates = part.windows(ANCHOR_BYTES).enumerate().filter(is_anchor).take(MAX_CANDIDATES);
    candidates.map(extend).filter(|run| run.length >= middle).max_by_key(|run| run.length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_found_wherever_it_lies_and_though_it_repeats_itself() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |length| Vec::from_iter(std::iter::repeat_with(|| random.u8(2..)).take(length));
        let shared = [noise(700).repeat(9), noise(1000)].concat();
        for (at, after, start) in [(0, 0, 0), (3, 2000, 0), (5000, 1, 77)] {
            let (data, part) = ([&vec![0; at][..], &shared, &vec![0; after]], [&vec![1; start][..], &shared, &[1]]);
            assert_eq!(common_run(&data.concat(), &part.concat()), Some(Run { at, start, length: shared.len() }));
        }
        assert_eq!(common_run(&[noise(4000), shared.clone(), noise(4000)].concat(), &shared), None);
    }
}
