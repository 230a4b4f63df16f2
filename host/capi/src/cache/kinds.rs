//! The host's kinds of entry, and their keys.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use hotshade_cache::{Codec, Key, KindSpec};
use parking_lot::Mutex;

use super::objects::Objects;
use crate::boundary::handles::{Ref, Shared, Tag};
use crate::boundary::pointers::{self, Out, User, Versioned, hotshade_bytes};
use crate::boundary::status::*;
use crate::boundary::{call, call_with};
use crate::runtime::{RUNTIMES, hotshade_runtime, require_owner};

/// Keeps the host's names apart from ours, those of later versions included. Policies look past it.
const PREFIX: &str = "host.";
const MAX_NAME: usize = 27;

static KINDS: Shared<Kind> = Shared::new(Tag::Kind);

pub struct Kind {
    owner: hotshade_runtime,
    kind: hotshade_cache::Kind,
    pub objects: Option<Arc<Objects>>,
}

/// The handles of one runtime's kinds, which go with it.
#[derive(Default)]
pub struct Kinds(Mutex<Vec<u64>>);

impl Drop for Kinds {
    fn drop(&mut self) {
        for &id in self.0.get_mut().iter() {
            KINDS.get(id).iter().flat_map(|kind| &kind.objects).for_each(|objects| objects.call_in());
            let _ = KINDS.remove(id);
        }
    }
}

/// A kind of entry. It lives as long as its runtime.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_kind {
    /// Zero is null.
    pub id: u64,
}

/// Makes an object from the bytes that were stored with it, which live until it returns, and sets `object_bytes` to
/// the memory that the object holds. Null makes the entry a miss. It runs on any thread, with no lock of ours held.
pub type hotshade_decode_fn = Option<
    unsafe extern "C" fn(user: *mut c_void, data: *const c_void, count: usize, object_bytes: *mut u64) -> *mut c_void,
>;

/// Frees an object. It runs on any thread, with no lock of ours held.
pub type hotshade_drop_fn = Option<unsafe extern "C" fn(user: *mut c_void, object: *mut c_void)>;

/// Entries that have gone cold are compressed with zstd.
pub const HOTSHADE_CODEC_ZSTD: u32 = 0;
/// They are not compressed.
pub const HOTSHADE_CODEC_NONE: u32 = 1;
/// They are compressed in a way that is made for SPIR-V, which may lie anywhere among other bytes.
pub const HOTSHADE_CODEC_SPIRV: u32 = 2;

/// Entries are never stored, and are built again after an eviction.
pub const HOTSHADE_KIND_TRANSIENT: u32 = 1;
/// Entries are loaded as views of their pack, with no copy. The process crashes if something cuts that pack short.
pub const HOTSHADE_KIND_MAPPED: u32 = 2;

/// Describes a kind.
#[repr(C)]
pub struct hotshade_kind_config {
    /// The size of this struct.
    pub size: usize,
    /// From 1 to 27 letters, digits, `-`, `_` and `.`. Policies know `plan`, `spirv` and `module`, and take yours in
    /// place of our recompiler's. Reports and the cache's folder have it as `host.NAME`.
    pub name: *const c_char,
    /// Change it when the same key comes to mean other bytes. Entries of any other version then miss.
    pub version: u64,
    /// One of `HOTSHADE_CODEC_*`.
    pub codec: u32,
    /// Any of `HOTSHADE_KIND_*`.
    pub flags: u32,
    /// Needed for a kind of objects that is not transient.
    pub decode: hotshade_decode_fn,
    /// With this, the entries are objects of yours. Without it, they are bytes.
    pub drop: hotshade_drop_fn,
    /// Passed to both.
    pub user: *mut c_void,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_kind_config {}

/// Names one entry. It is plain data: copy it and keep it for as long as its runtime lives.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_key {
    /// The same in every session.
    pub hash: [u64; 2],
    /// The shader that the entry belongs to, for policies. To join another key's group, copy this field from it.
    pub group: u64,
    /// Its kind.
    pub kind: hotshade_kind,
}

impl hotshade_kind {
    fn of(self, runtime: hotshade_runtime) -> Outcome<Ref<Kind>> {
        let kind = KINDS.get(self.id)?;
        require_owner(kind.owner, runtime, "the kind is another runtime's").map(|()| kind)
    }
}

impl hotshade_key {
    pub fn with_kind(&self, runtime: hotshade_runtime) -> Outcome<(Key, Ref<Kind>)> {
        let kind = self.kind.of(runtime)?;
        let key =
            |low: u64, high: u64| kind.kind.key_from_bytes((u128::from(high) << 64 | u128::from(low)).to_le_bytes());
        Ok((key(self.hash[0], self.hash[1]).in_group(&key(self.group, 0)), kind))
    }

    pub fn of(&self, runtime: hotshade_runtime) -> Outcome<Key> {
        self.with_kind(runtime).map(|(key, _)| key)
    }
}

fn specify(name: &str, config: &hotshade_kind_config) -> Outcome<(KindSpec, Option<Arc<Objects>>)> {
    require_flags(config.flags, HOTSHADE_KIND_TRANSIENT | HOTSHADE_KIND_MAPPED)?;
    let is_plain = |c: u8| c.is_ascii_alphanumeric() || b"-_.".contains(&c);
    let is_name = (1..=MAX_NAME).contains(&name.len()) && name.bytes().all(is_plain);
    require(is_name, HOTSHADE_INVALID, "a kind's name has 1 to 27 letters, digits, '-', '_' and '.'")?;
    let mut spec = KindSpec::new(&format!("{PREFIX}{name}"), config.version).codec(match config.codec {
        HOTSHADE_CODEC_ZSTD => Codec::Zstd,
        HOTSHADE_CODEC_NONE => Codec::None,
        HOTSHADE_CODEC_SPIRV => Codec::Spirv,
        other => return Err(Failure::invalid(format!("this version has no codec {other}"))),
    });
    let is_transient = config.flags & HOTSHADE_KIND_TRANSIENT != 0;
    spec = if is_transient { spec.transient() } else { spec };
    spec = if config.flags & HOTSHADE_KIND_MAPPED != 0 { spec.mapped() } else { spec };
    let user = User(config.user);
    let objects = config.drop.map(|drop| Objects::new(drop, user));
    match (config.decode, objects.clone()) {
        (Some(decode), Some(objects)) => {
            spec = spec.decode(move |stored| {
                let mut bytes = 0;
                // SAFETY: the host gave the callback and its pointer for the runtime's life.
                let object = unsafe { decode(user.get(), stored.as_ptr().cast(), stored.len(), &raw mut bytes) };
                (!object.is_null()).then(|| objects.adopt(object, bytes))
            });
        }
        (Some(_), None) => return Err(Failure::invalid("a kind with decode needs drop")),
        (None, Some(_)) => require(is_transient, HOTSHADE_INVALID, "a kind with drop needs decode, or is transient")?,
        (None, None) => {}
    }
    Ok((spec, objects))
}

/// Adds a kind of entry. A runtime has room for 48 of yours.
///
/// Thread: any. The name is copied. The callbacks may run until the runtime has been shut down and released, and the
/// holds on its entries released. By then every object has been dropped.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_cache_define(
    runtime: hotshade_runtime,
    config: *const hotshade_kind_config,
    kind: *mut hotshade_kind,
    error: *mut hotshade_error,
) -> hotshade_status {
    // SAFETY: the header's rules.
    unsafe {
        call_with("hotshade_cache_define", error, || {
            let (out, config) = (Out::plain(kind, "kind")?, pointers::sized(config, "config")?);
            let (spec, objects) = specify(pointers::text(config.name, "name")?, &config)?;
            let host = RUNTIMES.get(runtime.id)?;
            let mut ids = host.kinds.0.lock();
            // The cache has 64, and later versions will want more of them.
            require(ids.len() < 48, HOTSHADE_INVALID, "a runtime has room for 48 kinds of yours")?;
            let id = KINDS.insert(Kind { owner: runtime, kind: host.runtime.cache().define(spec)?, objects })?;
            ids.push(id);
            out.write(hotshade_kind { id });
            Ok(())
        })
    }
}

/// Hashes everything that shapes an entry into its key, in a group of its own. Where each part ends counts too.
///
/// Thread: any. Nothing is kept of `parts`, and `key` is yours.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_cache_make_key(
    runtime: hotshade_runtime,
    kind: hotshade_kind,
    parts: *const hotshade_bytes,
    part_count: usize,
    key: *mut hotshade_key,
) -> hotshade_status {
    // SAFETY: the header's rules.
    call("hotshade_cache_make_key", || unsafe {
        let (out, _) = (Out::plain(key, "key")?, RUNTIMES.get(runtime.id)?);
        let parts = pointers::slice(parts, part_count, "parts")?.iter().map(|&part| pointers::bytes(part, "a part"));
        let made = kind.of(runtime)?.kind.key(&parts.collect::<Outcome<Vec<_>>>()?);
        let whole = u128::from_le_bytes(made.as_bytes());
        out.write(hotshade_key { hash: [whole as u64, (whole >> 64) as u64], group: made.id(), kind });
        Ok(())
    })
}
