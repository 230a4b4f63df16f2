//! The store on a simulated disk, compared with a plain map.

mod crashes;
mod damage;
mod early;
mod full_disk;
mod simulated_disk;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use self::simulated_disk::SimulatedDisk;
use super::{Appender, Janitor, KindTag, NewEntry, Store, Verdict};
use crate::codec::Codec;
use crate::key::Hash;

/// Gives packs of 6,000 bytes.
const BUDGET: u64 = 16 * 6000;

fn open(disk: &SimulatedDisk) -> Store {
    Store::new(Arc::new(disk.clone()), Some(Path::new("/cache").into()), &[], BUDGET)
}

/// Pairs of keys agree in their id, which is all that the index hashes.
fn key(number: u64) -> Hash {
    [(number / 2).wrapping_mul(0x9e37_79b9_7f4a_7c15), number]
}

/// Up to `limit` bytes: empty, noise, or something that compresses.
fn value(seed: u64, limit: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = vec![seed as u8; random.usize(..limit).saturating_sub(limit / 20)];
    let noise = bytes.len() / random.choice([1, 4]).unwrap();
    random.fill(&mut bytes[..noise]);
    bytes
}

fn append(appender: &mut Appender<'_>, entries: &[(u64, Vec<u8>)]) -> std::io::Result<()> {
    let kind = KindTag { name: "blob".into(), version: 1, codec: Codec::Zstd };
    let entries = entries.iter().map(|(number, bytes)| NewEntry { key: key(*number), kind: &kind, bytes });
    appender.append(&entries.collect::<Vec<_>>())
}

fn get(store: &Store, number: u64) -> Option<Vec<u8>> {
    store.read(&store.find(key(number), 1).ok()?).ok()
}

fn go_on(_: u64, _: u64) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

fn verify(store: &Store) -> Verdict {
    store.verify(&mut go_on).unwrap()
}

fn compact(store: &Store) {
    let mut janitor = Janitor::begin(store, Vec::new).unwrap().unwrap();
    janitor.compact(u64::MAX, &mut go_on).unwrap();
}
