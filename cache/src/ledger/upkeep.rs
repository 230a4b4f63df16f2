//! The merges that the cache makes whatever its policy says, live and in replay.

use hotshade_plugin_api::policy::{Pack, PackFlags};

/// With no `compaction` policy, small packs are merged once there are more than this many.
const MAX_SMALL_PACKS: usize = 32;
/// Less than this, dead or cold, is not worth rewriting a pack for.
const WORTH_REWRITING: u64 = 64 << 10;

/// Whether most of a pack is dead, or cold and not compressed yet.
pub(crate) fn is_wasteful(pack: &Pack, cold_bytes: u64) -> bool {
    pack.bytes.saturating_sub(pack.live_bytes) + cold_bytes > (pack.bytes / 2).max(WORTH_REWRITING)
}

pub(crate) fn small_packs_to_merge<'a>(sealed: impl Iterator<Item = &'a Pack>, has_policy: bool) -> Option<Vec<u64>> {
    let small: Vec<_> = sealed.filter(|pack| !pack.is(PackFlags::FULL)).map(|pack| pack.id).collect();
    (!has_policy && small.len() > MAX_SMALL_PACKS).then_some(small)
}
