//! The compaction policies over 200 sessions that each write 30 packs of 6 entries, in replay.

use std::fmt::Write;

use bench_rows::wanted;
use hotshade_cache::trace::{Arm, Stop, Trace};
use hotshade_plugin_api::policy::Slot;
use hotshade_policy_compact_all::CompactAll;
use hotshade_policy_compaction_tiers::CompactionTiers;

use crate::support::{arm, parse, report};

const SESSIONS: u64 = 200;
const PUBLISHED_MEAN: f64 = 506.0;
const ROWS: [&str; 3] = ["compaction/plain-mean", "compaction/spread-worst", "compaction/spread-total"];

/// The entries rewritten in all, and by the worst session.
fn rewritten(name: &str, trace: &Trace, arm: Arm) -> (f64, f64) {
    let (mut replay, mut total, mut worst) = (trace.replay(arm).unwrap(), 0, 0);
    while replay.next_stop().unwrap() == Some(Stop::SessionEnd) {
        worst = worst.max(replay.totals().entries_rewritten - total);
        total = replay.totals().entries_rewritten;
    }
    eprintln!("{name}: {total} entries rewritten, {worst} at worst, {} packs left", replay.totals().packs);
    (total as f64, worst as f64)
}

pub fn run() {
    if !ROWS.into_iter().any(wanted) {
        return;
    }
    let (mut text, start) = (String::new(), "{\"t\":0,\"event\":\"session\"}\n");
    for id in 0..SESSIONS * 180 {
        text += if id % 180 == 0 { start } else { "" };
        writeln!(text, r#"{{"t":0,"event":"use","id":"{id}","kind":"pipeline","bytes":20000}}"#).unwrap();
        text += if id % 6 == 5 { "{\"t\":0,\"event\":\"hotshade_seal\"}\n" } else { "" };
    }
    let trace = parse(&text);
    rewritten("compact-all", &trace, arm::<CompactAll>(Slot::COMPACTION, None, &[]));
    let plain = rewritten("plain", &trace, arm::<CompactionTiers>(Slot::COMPACTION, None, &[("spread", "false")]));
    let spread = rewritten("spread", &trace, arm::<CompactionTiers>(Slot::COMPACTION, None, &[]));
    let mean = plain.0 / SESSIONS as f64;
    report(ROWS[0], [mean, PUBLISHED_MEAN], "entries", "the published mean", mean.round() == PUBLISHED_MEAN);
    report(ROWS[1], [spread.1, plain.1], "entries", "under a quarter of the plain rule's", spread.1 < plain.1 / 4.0);
    report(ROWS[2], [spread.0, plain.0], "entries", "at most 1.5 times the plain rule's", spread.0 <= plain.0 * 1.5);
}
