//! Entries that are published together or not at all.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use hotshade_cache::{Bytes, Key, Object};

use super::kinds::hotshade_key;
use crate::boundary::call;
use crate::boundary::handles::{Brief, Tag};
use crate::boundary::pointers::{self, Out, Versioned, hotshade_bytes};
use crate::boundary::status::*;
use crate::runtime::{RUNTIMES, hotshade_runtime};

static TRANSACTIONS: Brief<Draft> = Brief::new(Tag::Transaction);

/// What has been put so far. The cache's own transaction borrows the cache, so it cannot lie behind a handle.
struct Draft {
    owner: hotshade_runtime,
    /// Whether it was lent to a build callback.
    is_lent: bool,
    started: Instant,
    build_time: Duration,
    items: Vec<(Key, Item)>,
    has_failed: bool,
}

enum Item {
    Bytes(Bytes),
    Object(Object, Option<Vec<u8>>),
}

impl Draft {
    fn begin(owner: hotshade_runtime, is_lent: bool) -> Outcome<hotshade_transaction> {
        let (build_time, items, has_failed) = Default::default();
        let draft = Draft { owner, is_lent, started: Instant::now(), build_time, items, has_failed };
        TRANSACTIONS.insert(draft).map(|id| hotshade_transaction { id })
    }

    fn take_own(transaction: hotshade_transaction) -> Outcome<Draft> {
        let is_lent = TRANSACTIONS.with(transaction.id, |draft| draft.is_lent)?;
        require(!is_lent, HOTSHADE_INVALID, "a build callback's transaction ends when the callback returns")?;
        TRANSACTIONS.remove(transaction.id)
    }

    fn move_into(self, transaction: &mut hotshade_cache::Transaction<'_>) -> Outcome {
        require(!self.has_failed, HOTSHADE_NOT_BUILT, "a put failed, so nothing of the transaction is published")?;
        transaction.set_build_time(if self.build_time.is_zero() { self.started.elapsed() } else { self.build_time });
        for (key, item) in self.items {
            match item {
                Item::Bytes(bytes) => transaction.put(&key, bytes),
                Item::Object(object, stored) => transaction.put_object(&key, object, stored),
            }
        }
        Ok(())
    }
}

/// Has a build callback fill the cache's transaction.
pub fn lend(
    owner: hotshade_runtime,
    transaction: &mut hotshade_cache::Transaction<'_>,
    build: impl FnOnce(hotshade_transaction) -> hotshade_status,
) -> Outcome {
    let lent = Draft::begin(owner, true)?;
    let status = build(lent);
    let draft = TRANSACTIONS.remove(lent.id)?;
    require(status >= HOTSHADE_OK, HOTSHADE_NOT_BUILT, "the build callback failed")?;
    require(status == HOTSHADE_OK, status, "the build callback declined")?;
    draft.move_into(transaction)
}

/// Entries that will be published in one step: whoever finds one of them finds all. It holds no lock and belongs to
/// no thread.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hotshade_transaction {
    /// Zero is null.
    pub id: u64,
}

/// An entry to put.
#[repr(C)]
pub struct hotshade_item {
    /// The size of this struct.
    pub size: usize,
    /// Its key. A key stands for one value: to replace that, remove it first.
    pub key: hotshade_key,
    /// Its bytes. For an object, what `decode` can make it from again; if they are empty, it is not stored.
    pub data: hotshade_bytes,
    /// The object, for a kind of objects.
    pub object: *mut c_void,
    /// The memory that the object holds, which counts against the budget.
    pub object_bytes: u64,
    /// What it cost to build, for policies to weigh. If no item says, the transaction's age is the cost of them all.
    pub build_us: u64,
}

// SAFETY: it has numbers and pointers with no padding, and begins with its size.
unsafe impl Versioned for hotshade_item {}

/// Begins a transaction, for entries that were built outside a build callback.
///
/// Thread: any. The transaction is yours to commit or to release.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_transaction_create(
    runtime: hotshade_runtime,
    transaction: *mut hotshade_transaction,
) -> hotshade_status {
    call("hotshade_transaction_create", || {
        // SAFETY: the header's rules.
        let (out, _) = (unsafe { Out::plain(transaction, "transaction") }?, RUNTIMES.get(runtime.id)?);
        Draft::begin(runtime, false).map(|begun| out.write(begun))
    })
}

/// Adds an entry. If this fails, so does the whole transaction.
///
/// Thread: any. The bytes are copied. The object is the cache's if this succeeds, and otherwise stays yours.
#[unsafe(no_mangle)]
unsafe extern "C" fn hotshade_transaction_put(
    transaction: hotshade_transaction,
    item: *const hotshade_item,
) -> hotshade_status {
    let put = |owner| {
        // SAFETY: the header's rules.
        let (item, data) = unsafe {
            let item = pointers::sized(item, "item")?;
            pointers::bytes(item.data, "data").map(|data| (item, data))?
        };
        let ((key, kind), data) = (item.key.with_kind(owner)?, data.to_vec());
        let fits = kind.objects.is_some() != item.object.is_null();
        require(fits, HOTSHADE_INVALID, "an item has an object exactly if its kind has a drop callback")?;
        TRANSACTIONS.with(transaction.id, |draft| {
            let made = match &kind.objects {
                Some(objects) => {
                    Item::Object(objects.adopt(item.object, item.object_bytes), (!data.is_empty()).then_some(data))
                }
                None => Item::Bytes(data.into()),
            };
            draft.items.push((key, made));
            draft.build_time += Duration::from_micros(item.build_us.min(u32::MAX.into()));
        })
    };
    call("hotshade_transaction_put", || {
        put(TRANSACTIONS.with(transaction.id, |draft| draft.owner)?)
            .inspect_err(|_| drop(TRANSACTIONS.with(transaction.id, |draft| draft.has_failed = true)))
    })
}

/// Publishes the entries, and releases the transaction whether or not it could.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_transaction_commit(transaction: hotshade_transaction) -> hotshade_status {
    call("hotshade_transaction_commit", || {
        let draft = Draft::take_own(transaction)?;
        let host = RUNTIMES.get(draft.owner.id)?;
        let mut transaction = host.runtime.cache().transaction();
        draft.move_into(&mut transaction)?;
        Ok(transaction.commit()?)
    })
}

/// Gives the transaction up. Nothing is published, and its objects are dropped.
///
/// Thread: any.
#[unsafe(no_mangle)]
extern "C" fn hotshade_transaction_release(transaction: hotshade_transaction) -> hotshade_status {
    call("hotshade_transaction_release", || Draft::take_own(transaction).map(drop))
}
