//! Compaction, compression and the disk budget, over many sessions.

use std::time::Duration;

use hotshade_cache::{Codec, Config, Folder, KindSpec};
use tempfile::tempdir;

use crate::support::*;

#[test]
fn months_of_play_keep_the_disk_budget_and_lose_the_stalest_first() {
    let folder = tempdir().unwrap();
    for day in 0..30 {
        let title = Title::new(Config { disk_budget: 300_000, ..patient(Some(folder.path()), u64::MAX) });
        let (hub, yesterday, today) = (0..20, day * 40 + 60..day * 40 + 100, day * 40 + 100..day * 40 + 140);
        assert_eq!(title.builds(hub.chain(yesterday)), if day == 0 { 60 } else { 0 }, "day {day}");
        assert_eq!(title.builds(today), 40);
        title.end();
        let bytes: u64 = files(folder.path(), "").iter().map(|path| path.metadata().unwrap().len()).sum();
        assert!(bytes <= 300_000, "day {day}: {bytes} bytes");
    }
    assert_eq!(session(folder.path(), 60..1000), 940);
}

#[test]
fn many_small_packs_are_merged_with_no_policy() {
    let folder = tempdir().unwrap();
    (0..32).for_each(|number| _ = session(folder.path(), [number]));
    // A session that sealed the last pack here could begin the merge itself, as it ends.
    let elsewhere = tempdir().unwrap();
    session(elsewhere.path(), [32]);
    let last = &files(elsewhere.path(), ".pack")[0];
    std::fs::rename(last, folder.path().join(last.file_name().unwrap())).unwrap();
    let title = Title::at(folder.path());
    wait_for("the merge", || files(folder.path(), ".pack").len() == 1);
    assert_eq!(title.builds(0..33), 0);
}

#[test]
fn cold_entries_are_compressed_in_the_background_as_their_kind_says() {
    for (codec, compressed) in [(Codec::Zstd, 200), (Codec::Spirv, 200), (Codec::None, 0)] {
        let folder = tempdir().unwrap();
        let open = |cold_after| {
            let config = Config { cold_after, ..patient(Some(folder.path()), u64::MAX) };
            Title::of_kind(config, KindSpec::new("spirv", 1).codec(codec))
        };
        let stats = || Folder::open(folder.path()).unwrap().stats().kinds.first().map_or(0, |kind| kind.compressed);
        for _ in 0..2 {
            let title = open(Duration::from_secs(3600));
            title.builds(0..200);
            title.end();
        }
        assert_eq!(stats(), 0, "they are still warm");
        // Long enough for them to be older than nothing.
        std::thread::sleep(Duration::from_millis(20));
        let title = open(Duration::ZERO);
        wait_for("the compression", || stats() == compressed);
        assert_eq!(title.builds(0..200), 0);
        title.end();
        assert_eq!(stats(), compressed);
        // A kind that is not compressed gave nothing to wait for.
        Folder::open(folder.path()).unwrap().compact(Duration::ZERO, &mut |_, _| {}).unwrap();
        assert_eq!(stats(), compressed);
    }
}

#[test]
fn pruning_goes_by_last_use_even_after_a_compaction() {
    let folder = tempdir().unwrap();
    let care = Folder::open(folder.path()).unwrap();
    [0..30, 30..60, 60..90, 0..30].into_iter().for_each(|numbers| _ = session(folder.path(), numbers));
    care.compact(Duration::MAX, &mut |_, _| {}).unwrap();
    assert_eq!(care.prune(None, Some(Duration::from_secs(3600)), &mut |_, _| {}).unwrap(), 0);
    let pruned = care.prune(Some(72_000), None, &mut |_, _| {}).unwrap();
    let stats = care.stats();
    assert!((66_000..=72_000).contains(&stats.bytes) && stats.entries + pruned == 90, "{stats:?}");
    assert_eq!(session(folder.path(), (0..30).chain(60..90)), 0);
}

#[test]
fn more_packs_than_descriptors_are_kept_open_still_serve() {
    let (folder, scratch) = (tempdir().unwrap(), tempdir().unwrap());
    let title = Title::new(Config { disk_budget: 16 * 1100, ..patient(Some(scratch.path()), u64::MAX) });
    for number in 0..200 {
        title.draw(number);
        title.cache.flush(LONG).unwrap();
        for pack in files(scratch.path(), ".pack") {
            std::fs::rename(&pack, folder.path().join(pack.file_name().unwrap())).unwrap();
        }
        title.cache.refresh();
    }
    let layered = Title::new(Config { layers: vec![folder.path().into()], ..patient(None, 1000) });
    assert_eq!((files(folder.path(), ".pack").len(), layered.builds(0..199)), (199, 0));
}
