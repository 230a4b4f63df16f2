//! Fuzzes the pack reader: with damage that checksums catch, and with lies that come with the right checksums.

use super::super::format::{self, Contents, Row};
use super::*;
use crate::codec::{self, Encoding};

const ENTRIES: u64 = 9;

/// A disk with one pack, and the pack's name.
fn one_pack(sealed: bool, compressed: bool) -> (SimulatedDisk, String) {
    let disk = SimulatedDisk::new(0);
    let store = open(&disk);
    let mut appender = Appender::new(&store);
    append(&mut appender, &(0..ENTRIES).map(|number| (number, value(number, 160))).collect::<Vec<_>>()).unwrap();
    if sealed { appender.seal() } else { appender.sync() }.unwrap();
    if compressed {
        compact(&store);
    }
    let name = disk.state().names().into_iter().find(|name| name.ends_with(".pack") || name.ends_with(".open"));
    (disk.after_kill(), name.unwrap())
}

/// Checks that nothing wrong is served, before a compaction and after, and returns how many entries are.
fn survivors(disk: &SimulatedDisk) -> u64 {
    let count = |store: &Store| {
        let is_served =
            |&number: &u64| get(store, number).inspect(|got| assert_eq!(*got, value(number, 160))).is_some();
        (0..ENTRIES).filter(is_served).count() as u64
    };
    let before = count(&open(disk));
    compact(&open(disk));
    assert_eq!(count(&open(disk)), before);
    assert!(verify(&open(disk)).damage.is_empty());
    before
}

#[test]
fn any_flipped_bit_is_reported_and_costs_at_most_one_entry() {
    for compressed in [false, true] {
        let (disk, name) = one_pack(true, compressed);
        let len = disk.state().bytes(&name).len();
        for at in 0..len {
            let copy = disk.after_kill();
            copy.state().bytes(&name)[at] ^= 1 << (at % 8);
            assert!(!verify(&open(&copy)).damage.is_empty(), "byte {at} of {len}");
            assert!(survivors(&copy) >= ENTRIES - 1, "byte {at} of {len}");
        }
    }
}

#[test]
fn a_sealed_pack_cut_anywhere_is_reported_and_keeps_the_entries_before_the_cut() {
    let (disk, name) = one_pack(true, false);
    let store = open(&disk);
    let ends: Vec<_> =
        (0..ENTRIES).map(|n| store.find(key(n), 1).unwrap().row.range().end.next_multiple_of(8)).collect();
    let len = disk.state().bytes(&name).len();
    for cut in 0..len {
        let copy = disk.after_kill();
        copy.state().bytes(&name).truncate(cut);
        assert!(!verify(&open(&copy)).damage.is_empty(), "cut at {cut}");
        assert_eq!(survivors(&copy), ends.iter().filter(|&&end| end <= cut).count() as u64, "cut at {cut}");
    }
}

#[test]
fn in_an_open_pack_only_what_was_flushed_can_be_damaged() {
    let (disk, name) = one_pack(false, false);
    disk.state().bytes(&name).extend([7; 100]);
    let verdict = verify(&open(&disk));
    assert_eq!((verdict.entries, verdict.unfinished_bytes, verdict.damage.len()), (ENTRIES, 100, 0));
    for at in [9, 60, 500] {
        let copy = disk.after_kill();
        copy.state().bytes(&name)[at] ^= 1;
        assert_eq!(verify(&open(&copy)).damage.len(), 1, "byte {at}");
        assert_eq!(survivors(&copy), ENTRIES - 1);
    }
}

#[test]
fn mangled_packs_serve_nothing_wrong() {
    let packs = [one_pack(false, false), one_pack(true, false), one_pack(true, true)];
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (disk, name) = &packs[random.usize(..3)];
        let copy = disk.after_kill();
        for _ in 0..random.usize(1..4) {
            let mut state = copy.state();
            let bytes = state.bytes(name);
            let start = random.usize(..=bytes.len()) & !random.choice([0, 7]).unwrap();
            let range = start..random.usize(start..=bytes.len().min(start + 300));
            match random.u8(..6) {
                0 => bytes[range].fill(random.choice([0, 255]).unwrap()),
                1 => random.fill(&mut bytes[range]),
                2 => drop(bytes.drain(range)),
                3 => bytes.extend_from_within(range),
                4 => drop(bytes.splice(..0, bytes[range].to_vec())),
                _ => bytes.truncate(start),
            }
        }
        verify(&open(&copy));
        survivors(&copy);
    }
}

#[test]
fn lies_with_the_right_checksums_cause_no_panic() {
    let (disk, name) = one_pack(true, true);
    let kind = KindTag { name: "blob".into(), version: 1, codec: Codec::Spirv };
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut bytes, mut contents) = (Vec::new(), Contents::default());
        for number in 0..random.u64(..ENTRIES) {
            let plain = [&[3, 2, 35, 7][..], &[0; 16], &[0, 0, 1, 0].repeat(60), &value(seed, 200)].concat();
            let len = plain.len() as u32;
            let (encoding, mut stored) = codec::Compressor::default().encode(Codec::Spirv, plain);
            let at = random.usize(..stored.len());
            stored[at] ^= random.u8(..);
            let checksum = format::payload_checksum(key(number), &stored);
            let mut lie =
                |truth: u32| random.choice([truth, truth, truth, truth + 1, 0, 8, 1 << 30, u32::MAX]).unwrap();
            let (encoding, sizes) = (Encoding::from_byte(lie(encoding as u32) as u8 % 4).unwrap(), stored.len() as u32);
            let row = Row { key: key(number), checksum, stored: lie(sizes), len: lie(len), encoding, ..Row::default() };
            let at = bytes.len() as u64;
            format::put_header(&mut bytes, at, &kind, &row);
            contents.push(&kind, Row { offset: lie(bytes.len() as u32), ..row });
            contents.rows[number as usize].kind = lie(0) as u16;
            bytes.extend(stored);
            bytes.resize(bytes.len().next_multiple_of(8), 0);
        }
        bytes.extend(format::index(&contents, bytes.len() as u64 + random.choice([0, 0, 0, 8]).unwrap()));
        let copy = disk.after_kill();
        *copy.state().bytes(&name) = bytes;
        let store = open(&copy);
        let served = (0..ENTRIES).filter_map(|number| get(&store, number)).count();
        assert!(served as u64 <= verify(&store).entries);
        compact(&store);
    }
}

#[test]
fn a_pack_stored_inside_an_entry_is_not_mistaken_for_records() {
    let (inner, name) = one_pack(true, false);
    let disk = SimulatedDisk::new(0);
    let store = open(&disk);
    append(&mut Appender::new(&store), &[(100, inner.state().bytes(&name).clone())]).unwrap();
    let outer = disk.state().names().remove(0);
    disk.state().bytes(&outer)[5] ^= 1;
    assert_eq!(survivors(&disk.after_kill()), 0);
}
