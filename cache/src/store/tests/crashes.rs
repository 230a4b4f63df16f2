//! Seeded workloads that die at every one of their steps. Whatever was flushed must still be there.

use std::collections::BTreeMap;

use super::*;

const KEYS: u64 = 40;

/// The plain map.
#[derive(Clone, Default)]
struct Model {
    /// The version of each key's value, which a replacement raises.
    versions: BTreeMap<u64, u64>,
    /// The keys whose current value has been flushed.
    flushed: BTreeMap<u64, u64>,
}

fn value_of(number: u64, version: u64) -> Vec<u8> {
    [&version.to_le_bytes()[..usize::from(version > 0)], &value(number << 8 | version, 1500)].concat()
}

impl Model {
    fn check(&self, disk: &SimulatedDisk, context: &str) {
        // The second store answers each key with no index loaded, from the packs' own.
        let loaded = open(disk);
        for number in 0..KEYS {
            let got = get(&loaded, number);
            assert_eq!(got, if number % 8 == 0 { get(&open(disk), number) } else { got.clone() }, "{context}");
            match (self.flushed.get(&number), got) {
                (Some(&version), got) => assert!(got == Some(value_of(number, version)), "{context}: lost {number}"),
                (None, None) => {}
                (None, Some(got)) => {
                    let was_written = (0..=self.versions[&number]).any(|version| got == value_of(number, version));
                    assert!(was_written, "{context}: invented {number}");
                }
            }
        }
    }
}

/// Runs until the workload ends or the process dies. With two processes, nothing is replaced: between them, which of
/// two values is the newer is not promised.
fn play(disk: &SimulatedDisk, model: &mut Model, seed: u64, processes: usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let stores: Vec<Store> = (0..processes).map(|_| open(disk)).collect();
    let mut writers: Vec<_> = stores.iter().map(|store| (store, Appender::new(store), BTreeMap::new())).collect();
    for _ in 0..30 {
        let (store, appender, landed) = &mut writers[random.usize(..processes)];
        match random.u8(..10) {
            0..=4 => {
                let numbers: Vec<u64> = (0..random.usize(1..5)).map(|_| random.u64(..KEYS)).collect();
                for &number in &numbers {
                    let version = model.versions.entry(number).or_default();
                    if processes == 1 && random.u8(..3) == 0 {
                        *version += 1;
                        store.load();
                        store.forget(key(number));
                        model.flushed.remove(&number);
                        landed.remove(&number);
                    }
                }
                let entries: Vec<_> = numbers.iter().map(|&n| (n, value_of(n, model.versions[&n]))).collect();
                if append(appender, &entries).is_ok() {
                    landed.extend(numbers.iter().map(|number| (*number, model.versions[number])));
                    entries.iter().for_each(|(number, bytes)| assert!(get(store, *number).as_ref() == Some(bytes)));
                }
            }
            step @ 5..=7 => {
                let (result, landed) =
                    (if step == 7 { appender.seal() } else { appender.sync() }, std::mem::take(landed));
                model.flushed.extend(landed.into_iter().filter(|_| result.is_ok()));
            }
            _ => {
                let (chosen, cold_before) = (random.u64(..), if random.bool() { u64::MAX } else { 0 });
                if let Ok(Some(mut janitor)) = Janitor::begin(store, Vec::new) {
                    let packs =
                        janitor.idle_packs().into_iter().zip(0..).filter(|(_, bit)| chosen >> (bit % 64) & 1 == 1);
                    let _ = janitor.merge(&packs.map(|(name, _)| name).collect::<Vec<_>>(), cold_before, &mut go_on);
                }
            }
        }
        if disk.state().is_dead() {
            break;
        }
    }
}

fn check_recovery(disk: &SimulatedDisk, model: &Model, context: &str) {
    model.check(disk, context);
    let store = open(disk);
    assert!(verify(&store).damage.is_empty(), "{context}: {:?}", verify(&store).damage);
    compact(&store);
    model.check(disk, context);
    let names = disk.state().names();
    assert!(!names.iter().any(|name| name.ends_with(".tmp") || name.ends_with(".open")), "{context}: {names:?}");
    assert_eq!(verify(&store).unfinished_bytes, 0, "{context}");
}

/// Returns how many crashes there were, and how many flushed entries they were checked for.
fn crash_everywhere(seeds: std::ops::Range<u64>, processes: usize, fail_one_in: u32) -> (u64, usize) {
    let (mut crashes, mut owed) = (0, 0);
    for seed in seeds {
        for step in 0.. {
            let (disk, mut model) = (SimulatedDisk::new(seed), Model::default());
            disk.state().dies_at = step;
            disk.state().fail_one_in = fail_one_in;
            play(&disk, &mut model, seed, processes);
            let context = format!("seed {seed}, step {step}");
            check_recovery(&disk.after_power_loss(step), &model, &context);
            // Or the process is killed, the next one goes on from there, and then the power goes.
            let next = disk.after_kill();
            model.check(&next, &context);
            next.state().dies_at = fastrand::Rng::with_seed(step).u64(..60);
            play(&next, &mut model, seed + step, processes);
            check_recovery(&next.after_power_loss(step), &model, &format!("{context}, second run"));
            (crashes, owed) = (crashes + 2, owed + model.flushed.len());
            if !disk.state().is_dead() {
                break;
            }
        }
    }
    (crashes, owed)
}

#[test]
fn no_crash_loses_what_was_flushed() {
    let (crashes, owed) = crash_everywhere(0..7, 1, 0);
    assert!(crashes >= 1000 && owed > 5000, "{crashes} crashes, {owed} entries");
}

#[test]
fn nor_on_a_disk_that_also_fails() {
    let (crashes, owed) = crash_everywhere(10..13, 1, 12);
    assert!(crashes >= 300 && owed > 500, "{crashes} crashes, {owed} entries");
}

#[test]
fn nor_while_another_process_compacts() {
    let (crashes, owed) = crash_everywhere(20..23, 2, 0);
    assert!(crashes >= 300 && owed > 500, "{crashes} crashes, {owed} entries");
}
