//! Kinds of entry, and the keys that name entries.

use std::fmt;
use std::sync::Arc;

use crate::codec::Codec;
use crate::memory::Object;

/// The first 128 bits of a BLAKE3 hash. The first half is the entry's id.
pub(crate) type Hash = [u64; 2];

pub(crate) const MAX_KIND_NAME: usize = 32;
pub(crate) const MAX_KINDS: usize = 64;

pub(crate) type Decode = Arc<dyn Fn(&[u8]) -> Option<Object> + Send + Sync>;

pub(crate) fn is_kind_name(name: &str) -> bool {
    let is_plain = |c: u8| c.is_ascii_alphanumeric() || b"-_.".contains(&c);
    (1..=MAX_KIND_NAME).contains(&name.len()) && name.bytes().all(is_plain)
}

/// Describes a kind of entry, for [`Cache::define`](crate::Cache::define).
#[derive(Clone)]
pub struct KindSpec {
    pub(crate) name: String,
    pub(crate) version: u64,
    pub(crate) codec: Codec,
    pub(crate) transient: bool,
    pub(crate) mapped: bool,
    pub(crate) decode: Option<Decode>,
}

impl KindSpec {
    /// A kind whose entries are bytes, and are stored. Change `version` when the same key comes to mean other bytes:
    /// entries of any other version then miss, and go at the next compaction.
    pub fn new(name: &str, version: u64) -> KindSpec {
        KindSpec { name: name.into(), version, codec: Codec::default(), transient: false, mapped: false, decode: None }
    }

    /// Chooses how entries are compressed once they have gone cold.
    #[must_use]
    pub fn codec(self, codec: Codec) -> KindSpec {
        KindSpec { codec, ..self }
    }

    /// Entries are never stored, and are built again after an eviction.
    #[must_use]
    pub fn transient(self) -> KindSpec {
        KindSpec { transient: true, ..self }
    }

    /// Entries that are not compressed are loaded as views of their pack, with no copy. The price: the process crashes
    /// if something else cuts that pack short, or its drive goes away, while the cache has it mapped, and a
    /// view's bytes change if something else overwrites them.
    #[must_use]
    pub fn mapped(self) -> KindSpec {
        KindSpec { mapped: true, ..self }
    }

    /// Entries are host objects, which `decode` makes from their stored bytes. It runs on any thread with no lock held.
    /// If it returns `None` or panics, the entry is a miss. Only a load decodes: bytes that are put serve as bytes
    /// until they are evicted, so build with [`put_object`](crate::Transaction::put_object).
    #[must_use]
    pub fn decode(self, decode: impl Fn(&[u8]) -> Option<Object> + Send + Sync + 'static) -> KindSpec {
        KindSpec { decode: Some(Arc::new(decode)), ..self }
    }
}

/// A kind of entry. It and its keys are for the cache that defined it, or one that defined the same kinds in the same
/// order. Any other treats them as keys that it cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Derived from the name, so that kinds share no keys.
    seed: [u8; 32],
    number: u8,
}

impl Kind {
    pub(crate) fn new(number: u8, name: &str) -> Kind {
        Kind { seed: blake3::derive_key("hotshade cache keys, format 1", name.as_bytes()), number }
    }

    /// The key for everything that shapes an entry. Where one part ends and the next begins counts too.
    pub fn key(&self, parts: &[&[u8]]) -> Key {
        let mut hasher = blake3::Hasher::new_keyed(&self.seed);
        for part in parts {
            hasher.update(part).update(&(part.len() as u64).to_le_bytes());
        }
        let hash = hasher.finalize();
        let words = hash.as_bytes().as_chunks().0;
        self.key_of([u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1])])
    }

    /// The key that gave [`Key::as_bytes`], in a group of its own.
    pub fn key_from_bytes(&self, bytes: [u8; 16]) -> Key {
        let whole = u128::from_le_bytes(bytes);
        self.key_of([whole as u64, (whole >> 64) as u64])
    }

    pub(crate) fn key_of(&self, hash: Hash) -> Key {
        Key { hash, group: hash[0], kind: self.number, kind_check: self.check() }
    }

    pub(crate) fn check(&self) -> u32 {
        u32::from_le_bytes(self.seed.as_chunks().0[0])
    }
}

/// Names one entry. Keys are equal if they name the same entry, whatever their groups.
#[derive(Clone, Copy)]
pub struct Key {
    pub(crate) hash: Hash,
    pub(crate) group: u64,
    pub(crate) kind: u8,
    pub(crate) kind_check: u32,
}

impl Key {
    /// The same key, as a member of `other`'s group. Policies and experiments treat a group as one shader.
    #[must_use]
    pub fn in_group(self, other: &Key) -> Key {
        Key { group: other.group, ..self }
    }

    /// What policies call the entry. It is the same in every session.
    pub fn id(&self) -> u64 {
        self.hash[0]
    }

    /// The whole key, to make another one from.
    pub fn as_bytes(&self) -> [u8; 16] {
        (u128::from(self.hash[1]) << 64 | u128::from(self.hash[0])).to_le_bytes()
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Key) -> bool {
        self.hash == other.hash
    }
}

impl Eq for Key {}

impl std::hash::Hash for Key {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash[0]);
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}{:016x}", self.hash[0], self.hash[1])
    }
}
