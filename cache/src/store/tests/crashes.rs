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
        // The second store answers some keys with no index loaded, from the packs' own.
        let loaded = open(disk);
        loaded.load();
        for number in 0..KEYS {
            let got = get(&loaded, number);
            if number % 8 == 0 {
                assert_eq!(got, get(&open(disk), number), "{context}");
            }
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
    let stores: Vec<Store> = (0..processes + 30).map(|_| open(disk)).collect();
    let mut starts = stores.iter().map(|store| (store, Appender::new(store), BTreeMap::new()));
    let mut writers: Vec<_> = starts.by_ref().take(processes).collect();
    let reads_fail = disk.state().look_fails_one_in > 0;
    for _ in 0..30 {
        let writer = &mut writers[random.usize(..processes)];
        if random.u8(..12) == 0 {
            // This one alone is killed, and another takes its place.
            *writer = starts.next().unwrap();
        }
        let (store, appender, landed) = writer;
        match random.u8(..10) {
            0..=4 => {
                let numbers: Vec<u64> = (0..random.usize(1..5)).map(|_| random.u64(..KEYS)).collect();
                for &number in &numbers {
                    let version = model.versions.entry(number).or_default();
                    if processes == 1 && random.u8(..3) == 0 {
                        *version += 1;
                        store.forget(key(number));
                        model.flushed.remove(&number);
                        landed.remove(&number);
                    }
                }
                let entries: Vec<_> = numbers.iter().map(|&n| (n, value_of(n, model.versions[&n]))).collect();
                if append(appender, &entries).is_ok() {
                    landed.extend(numbers.iter().map(|number| (*number, model.versions[number])));
                    entries
                        .iter()
                        .for_each(|(n, bytes)| assert!(get(store, *n).map_or(reads_fail, |got| got == *bytes)));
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

/// How often writes fail, and how often reads do: one in so many, or with 0 never.
fn set_faults(disk: &SimulatedDisk, [writes, reads]: [u32; 2]) {
    let mut state = disk.state();
    (state.fail_one_in, state.look_fails_one_in) = (writes, reads);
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

/// Returns how many crashes there were, and how many flushed entries they were checked for. A longer search sets
/// `HOTSHADE_TEST_SEEDS` to a greater number of seeds.
fn crash_everywhere(seeds: std::ops::Range<u64>, processes: usize, faults: [u32; 2]) -> (u64, usize) {
    let count = std::env::var("HOTSHADE_TEST_SEEDS").map_or(0, |count| count.parse().expect("a number of seeds"));
    let (mut crashes, mut owed) = (0, 0);
    for seed in seeds.start..seeds.end.max(seeds.start + count) {
        for step in 0.. {
            let (disk, mut model) = (SimulatedDisk::new(seed), Model::default());
            disk.state().dies_at = step;
            set_faults(&disk, faults);
            play(&disk, &mut model, seed, processes);
            let context = format!("seed {seed}, step {step}");
            check_recovery(&disk.after_power_loss(step), &model, &context);
            // Or the process is killed, the next one goes on from there, and then the power goes.
            let next = disk.after_kill();
            model.check(&next, &context);
            next.state().dies_at = fastrand::Rng::with_seed(step).u64(..60);
            set_faults(&next, faults);
            play(&next, &mut model, seed + step, processes);
            check_recovery(&next.after_power_loss(step), &model, &format!("{context}, second run"));
            (crashes, owed) = (crashes + 2, owed + model.flushed.len());
            if !disk.state().is_dead() {
                break;
            }
        }
    }
    println!("{processes} processes, faults {faults:?}: {crashes} crashes, {owed} flushed entries");
    (crashes, owed)
}

#[test]
fn no_crash_loses_what_was_flushed() {
    let (crashes, owed) = crash_everywhere(0..7, 1, [0, 0]);
    assert!(crashes >= 1000 && owed > 5000, "{crashes} crashes, {owed} entries");
}

#[test]
fn nor_on_a_disk_that_also_fails() {
    let (crashes, owed) = crash_everywhere(10..13, 1, [12, 0]);
    assert!(crashes >= 300 && owed > 500, "{crashes} crashes, {owed} entries");
}

#[test]
fn nor_while_another_process_compacts() {
    let (crashes, owed) = crash_everywhere(20..23, 2, [0, 0]);
    assert!(crashes >= 300 && owed > 500, "{crashes} crashes, {owed} entries");
}

#[test]
fn nor_when_reads_fail_too() {
    let (crashes, owed) = crash_everywhere(30..33, 1, [30, 25]);
    assert!(crashes >= 300 && owed > 500, "{crashes} crashes, {owed} entries");
}

#[test]
fn nor_with_two_processes_on_a_disk_that_fails_in_every_way() {
    let (crashes, owed) = crash_everywhere(40..43, 2, [12, 40]);
    assert!(crashes >= 300 && owed > 500, "{crashes} crashes, {owed} entries");
}

fn store_sealed(store: &Store, number: u64, version: u64) {
    let mut appender = Appender::new(store);
    append(&mut appender, &[(number, value_of(number, version))]).and_then(|()| appender.seal()).unwrap();
}

#[test]
fn a_merge_does_not_count_on_a_copy_whose_sync_failed() {
    let disk = SimulatedDisk::new(0);
    let (writer, other) = (open(&disk), open(&disk));
    store_sealed(&other, 0, 0);
    let mut appender = Appender::new(&writer);
    append(&mut appender, &[(0, value_of(0, 0))]).unwrap();
    set_faults(&disk, [1, 0]);
    assert!(appender.sync().is_err());
    set_faults(&disk, [0, 0]);
    let mut janitor = Janitor::begin(&other, Vec::new).unwrap().unwrap();
    janitor.merge(&janitor.idle_packs()[..1], 0, &mut go_on).unwrap();
    assert_eq!(get(&open(&disk.after_power_loss(0)), 0), Some(value_of(0, 0)));
}

#[test]
fn a_merge_lifts_no_old_value_above_a_pack_that_it_cannot_read() {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk);
    [(0, 0), (0, 1), (1, 0)].into_iter().for_each(|(number, version)| store_sealed(&store, number, version));
    disk.state().bad_file = Some(store.writable_packs()[1].to_string());
    compact(&open(&disk));
    disk.state().bad_file = None;
    assert_eq!(get(&open(&disk), 0), Some(value_of(0, 1)));
}

#[test]
fn pruning_an_entry_uncovers_no_value_that_it_replaced() {
    for by_policy in [false, true] {
        let disk = SimulatedDisk::new(0);
        let store = open(&disk);
        let mut appender = Appender::new(&store);
        append(&mut appender, &[0, 2].map(|number| (number, value_of(number, 0)))).unwrap();
        appender.seal().unwrap();
        store_sealed(&store, 0, 1);
        let mut janitor = Janitor::begin(&store, || vec![key(2)[0]]).unwrap().unwrap();
        let last_use = janitor.usage.of(&store.find(key(2), 1).unwrap().row);
        let pruned = match by_policy {
            true => janitor.drop_unused(last_use, &mut go_on),
            false => janitor.prune(u64::MAX, last_use, &mut go_on),
        };
        assert_eq!(pruned.unwrap(), [key(0)]);
        assert_eq!([0, 2].map(|number| get(&open(&disk), number)), [None, Some(value_of(2, 0))]);
    }
}
