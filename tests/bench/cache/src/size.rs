//! The whole folder after a compaction, for each different shader of 8 KB or more, once.

use std::time::Duration;

use hotshade_cache::Folder;

use crate::stores::{LONG, at, keys, open, put, scratch, spirv};
use crate::{CORPUS, any_wanted, best_of, report, seconds};

pub fn run() {
    if !any_wanted(&["disk-against-payload", "disk-against-zstd"]) {
        return;
    }
    let modules: Vec<_> = CORPUS.modules.iter().filter(|module| module.len() >= 8000).collect();
    let (keys, folder) = (keys(modules.len()), scratch());
    let (cache, _) = open(at(folder.path(), u64::MAX), spirv());
    keys.iter().zip(&modules).for_each(|(key, module)| put(&cache, key, module.to_vec()));
    cache.shutdown(LONG).unwrap();
    let compacting = seconds(|| Folder::open(folder.path()).unwrap().compact(Duration::ZERO, &mut |_, _| {}).unwrap());
    let ours: u64 = folder.path().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();

    let (cache, _) = open(at(folder.path(), 0), spirv());
    let read_all = || keys.iter().zip(&modules).for_each(|(key, it)| assert!(cache.get(key).unwrap().bytes() == **it));
    let [reading] = best_of(20, [&mut || seconds(read_all)]);
    let payload: usize = modules.iter().map(|module| module.len()).sum();
    let zstd: usize = modules.iter().map(|module| zstd::bulk::compress(module, 3).unwrap().len()).sum();
    let [compacting, reading] = [compacting, reading].map(|time| payload as f64 / time / 1e6);
    eprintln!("{} modules: compacted at {compacting:.0} MB/s, read back at {reading:.0} MB/s", modules.len());
    report("disk-against-payload", [ours as f64, payload as f64], "bytes", 0.2, "a fifth of the payload");
    report("disk-against-zstd", [ours as f64, zstd as f64], "bytes", 1.0, "smaller than zstd -3 of each");
}
