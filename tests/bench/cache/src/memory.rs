//! 10 GB of entries through a 256 MiB budget, in a process of its own.

use std::process::{Command, Stdio};

use bench_rows::wanted;
use hotshade_plugin_api::policy::Slot;
use hotshade_policy_lru::Lru;

use crate::corpus::check;
use crate::stores::{LONG, at, key, open, put, scratch, spirv};
use crate::{CORPUS, report};

const NAME: &str = "memory-10-gb";
const CHILD: &str = "HOTSHADE_BENCH_MEMORY_CHILD";
const BUDGET: u64 = 256 << 20;

pub fn run() {
    if wanted(NAME) {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg(NAME).env(CHILD, "1").env("HOTSHADE_BENCH_SPIRV", &CORPUS.folder).stderr(Stdio::inherit());
        assert!(command.status().unwrap().success());
    }
}

/// A figure of this process's, in bytes.
fn status(field: &str) -> u64 {
    let text = std::fs::read_to_string("/proc/self/status").unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    value.unwrap().trim().parse::<u64>().unwrap() * 1024
}

pub fn run_if_child() -> bool {
    if std::env::var_os(CHILD).is_none() {
        return false;
    }
    let (folder, corpus) = (scratch(), &*CORPUS);
    let before = status("VmRSS:");
    let (cache, kind) = open(at(folder.path(), BUDGET), spirv());
    cache.set_policy(Slot::RESIDENCY, "lru", Box::new(Lru::default())).unwrap();
    let (mut entries, mut bytes) = (0, 0);
    while bytes < 10_000_000_000 {
        put(&cache, &key(kind, entries), corpus.entry(entries));
        (bytes, entries) = (bytes + corpus.len_of(entries) as u64, entries + 1);
    }
    (0..entries).for_each(|number| check(cache.get(&key(kind, number)).unwrap().bytes(), number));
    cache.shutdown(LONG).unwrap();
    // The kernel's high-water mark misses no peak, and can only overstate the anonymous part.
    let (peak, allowed) = (status("VmHWM:") - before, 1.1 * BUDGET as f64 + 200.0 * entries as f64);
    eprintln!("{entries} entries, written and read back");
    let figures = [peak as f64, allowed].map(|bytes| bytes / f64::from(1 << 20));
    report(NAME, figures, "MiB", 1.0, "within 1.1 times the budget, plus 200 bytes an entry");
    true
}
