//! Entries that are objects of the host's.
//!
//! The host must know when its `drop` callback has run for the last time. The cache cannot tell it, since a thread that
//! is ending, or that a stalled policy holds, keeps the cache alive. So the cache only borrows each object. The
//! runtime's release calls the loans in, and whoever then has the last hold on an object drops it.

use std::ffi::c_void;
use std::sync::{Arc, Weak};

use arc_swap::ArcSwapOption;
use hotshade_cache::{Object, Pin};
use parking_lot::Mutex;

use crate::boundary::pointers::User;

type Loan = ArcSwapOption<HostObject>;

/// The objects of one kind.
pub struct Objects {
    drop: unsafe extern "C" fn(*mut c_void, *mut c_void),
    user: User,
    loans: Mutex<Vec<Weak<Loan>>>,
}

pub struct HostObject {
    pub pointer: User,
    kind: Arc<Objects>,
}

impl Objects {
    pub fn new(drop: unsafe extern "C" fn(*mut c_void, *mut c_void), user: User) -> Arc<Self> {
        Arc::new(Self { drop, user, loans: Mutex::default() })
    }

    pub fn adopt(self: &Arc<Self>, pointer: *mut c_void, bytes: u64) -> Object {
        let loan = Arc::new(Loan::from_pointee(HostObject { pointer: User(pointer), kind: self.clone() }));
        let mut loans = self.loans.lock();
        if loans.len() == loans.capacity() {
            loans.retain(|loan| loan.strong_count() > 0);
            let live = loans.len();
            loans.reserve(live);
        }
        loans.push(Arc::downgrade(&loan));
        // A size that is plainly wrong must not overflow the ledger.
        Object::new(loan, bytes.min(u32::MAX.into()) as usize)
    }

    pub fn call_in(&self) {
        let loans = std::mem::take(&mut *self.loans.lock());
        loans.iter().filter_map(Weak::upgrade).for_each(|loan| loan.store(None));
    }
}

/// A hold on an entry's object, if it has one.
pub fn hold(pin: &Pin) -> Option<Arc<HostObject>> {
    pin.object::<Arc<Loan>>()?.load_full()
}

impl Drop for HostObject {
    fn drop(&mut self) {
        // SAFETY: the host gave the object away with this callback, and this is its one call.
        unsafe { (self.kind.drop)(self.kind.user.get(), self.pointer.get()) };
    }
}
