//! Our cache and LMDB, set up alike: the same keys, the same entries, and the same checksum on every read from disk.

use std::path::Path;
use std::time::Duration;

use heed::types::Bytes;
use heed::{Database, Env, EnvOpenOptions};
use hotshade_cache::{Cache, Codec, Config, Key, Kind, KindSpec};
use tempfile::TempDir;
use twox_hash::XxHash3_64;

use crate::corpus::{self, build_folder};

pub const LONG: Duration = Duration::from_secs(3600);

/// On the checkout's disk, since the system's temporary folder may be in memory.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(build_folder()).unwrap()
}

pub fn spirv() -> KindSpec {
    KindSpec::new("spirv", 1).codec(Codec::Spirv)
}

pub fn open(config: Config, spec: KindSpec) -> (Cache, Kind) {
    let cache = Cache::open(Config { write_wait: LONG, ..config }).unwrap();
    let kind = cache.define(spec).unwrap();
    (cache, kind)
}

pub fn at(folder: &Path, memory_budget: u64) -> Config {
    Config { folder: Some(folder.into()), memory_budget, ..Config::default() }
}

pub fn key(kind: Kind, number: usize) -> Key {
    kind.key(&[&number.to_le_bytes()])
}

pub fn keys(count: usize) -> Vec<Key> {
    let (_, kind) = open(Config::default(), spirv());
    (0..count).map(|number| key(kind, number)).collect()
}

pub fn put(cache: &Cache, key: &Key, bytes: Vec<u8>) {
    let mut transaction = cache.transaction();
    transaction.put(key, bytes);
    transaction.commit().unwrap();
}

/// One session that stores these entries.
pub fn fill(folder: &Path, keys: &[Key], numbers: std::ops::Range<usize>) {
    let (cache, _) = open(at(folder, 64 << 20), spirv());
    numbers.for_each(|number| put(&cache, &keys[number], crate::CORPUS.entry(number)));
    cache.shutdown(LONG).unwrap();
}

/// What the peers store is an entry, followed by this.
pub fn trailer(bytes: &[u8]) -> [u8; 8] {
    XxHash3_64::oneshot(bytes).to_le_bytes()
}

pub fn check_stored(stored: &[u8], number: usize) {
    let (bytes, expected) = stored.split_last_chunk().unwrap();
    assert_eq!(trailer(bytes), *expected);
    corpus::check(bytes, number);
}

pub struct Lmdb {
    pub env: Env,
    pub database: Database<Bytes, Bytes>,
}

impl Lmdb {
    pub fn open(folder: &Path) -> Lmdb {
        // SAFETY: nothing else touches the folder, and it is not open twice.
        let env = unsafe { EnvOpenOptions::new().map_size(64 << 30).open(folder) }.unwrap();
        let reading = env.read_txn().unwrap();
        let database = env.open_database(&reading, None).unwrap().unwrap();
        reading.commit().unwrap();
        Lmdb { env, database }
    }

    /// One transaction, which is durable when this returns.
    pub fn write<'a>(&self, entries: impl Iterator<Item = (&'a Key, impl AsRef<[u8]>)>) {
        use std::io::Write;
        let mut writing = self.env.write_txn().unwrap();
        for (key, bytes) in entries {
            let bytes = bytes.as_ref();
            let write = |space: &mut heed::ReservedSpace| space.write_all(bytes).and(space.write_all(&trailer(bytes)));
            self.database.put_reserved(&mut writing, &key.as_bytes(), bytes.len() + 8, write).unwrap();
        }
        writing.commit().unwrap();
    }

    pub fn filled(keys: &[Key]) -> TempDir {
        let folder = scratch();
        let lmdb = Lmdb::open(folder.path());
        for (keys, first) in keys.chunks(10_000).zip((0..).step_by(10_000)) {
            lmdb.write(keys.iter().zip((first..).map(|number| crate::CORPUS.entry(number))));
        }
        folder
    }
}
