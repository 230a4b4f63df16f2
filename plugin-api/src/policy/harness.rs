//! Unit tests for a policy, with no host.

use super::{
    Advice, AdviceItem, AdviceKind, Entry, EntryFlags, Event, EventKind, Interest, Memory, Pack, Policy, Slot, View,
};
use crate::{Options, Plugin};

/// Tells a policy of events as a cache would, and shows what it advises.
///
/// Only the events that it asked for reach it, in the batches that it asked for, and each carries its entry's row as
/// the event leaves it. The harness follows no advice: the test says what happens next. `hotshade replay` is the tool
/// for whole sessions. A mistake in the test, or advice that names no entry, is a panic.
///
/// ```
/// # use hotshade_plugin_api::policy::*;
/// # struct DropLarge;
/// # impl Policy for DropLarge {
/// #     fn serves(&self, slot: Slot) -> bool { slot == Slot::RESIDENCY }
/// #     fn start(&mut self, _: Slot, _: &[u8]) -> Interest { Interest::NONE.at_once(&[EventKind::LOADED]) }
/// #     fn advise(&mut self, events: &[Event], _: &View<'_>, advice: &mut Advice) {
/// #         events.iter().filter(|it| it.entry.bytes > 1 << 20).for_each(|it| advice.release(it.entry.index));
/// #     }
/// # }
/// let mut cache = Harness::start(DropLarge, Slot::RESIDENCY, &[]);
/// let (small, large) = (cache.add_stored("spirv", 4096), cache.add_stored("spirv", 8 << 20));
/// cache.draw(small);
/// cache.draw(large);
/// assert_eq!(cache.advised(AdviceKind::RELEASE), [large.into()]);
/// ```
pub struct Harness<P> {
    policy: P,
    interest: Interest,
    kinds: Vec<String>,
    entries: Vec<Entry>,
    packs: Vec<Pack>,
    batch: Vec<Event>,
    advice: Vec<AdviceItem>,
    budget: u64,
    now_us: u64,
    frames: u64,
}

impl<P: Policy + Plugin> Harness<P> {
    /// Makes the plugin with these options, and starts it with no saved state.
    #[track_caller]
    pub fn new(slot: Slot, options: &[(&str, &str)]) -> Self {
        let policy = Options::resolve(&P::options(), options.iter().copied()).and_then(|options| P::new(&options));
        Self::start(policy.expect("the policy refuses its options"), slot, &[])
    }
}

impl<P: Policy> Harness<P> {
    /// Starts a session. `state` is what an earlier one [saved](Self::end), or empty.
    #[track_caller]
    pub fn start(mut policy: P, slot: Slot, state: &[u8]) -> Self {
        assert!(policy.serves(slot), "the policy does not serve the {slot} slot");
        let (interest, kinds) = (policy.start(slot, state), ["plan", "spirv", "module", "pipeline"].map(String::from));
        let (entries, packs, batch, advice) = Default::default();
        let kinds = kinds.into();
        let mut harness =
            Self { policy, interest, kinds, entries, packs, batch, advice, budget: u64::MAX, now_us: 0, frames: 0 };
        harness.announce(EventKind::STARTED, 1);
        harness
    }

    /// Adds an entry that has yet to be built, and returns its index. Its id and its group are that number too.
    pub fn add(&mut self, kind: &str, bytes: u64) -> u32 {
        let number = self.kinds.iter().position(|known| known == kind).unwrap_or_else(|| {
            self.kinds.push(kind.into());
            self.kinds.len() - 1
        });
        let index = self.entries.len() as u32;
        self.entries.push(Entry {
            id: index.into(),
            group: index.into(),
            bytes,
            index,
            kind: number as u32,
            ..Entry::NONE
        });
        index
    }

    /// Adds an entry that an earlier session stored.
    pub fn add_stored(&mut self, kind: &str, bytes: u64) -> u32 {
        let index = self.add(kind, bytes);
        (self.entry(index).flags, self.entry(index).stored_bytes) = (EntryFlags::STORED, bytes);
        index
    }

    /// The entry's row, to read or to change.
    pub fn entry(&mut self, index: u32) -> &mut Entry {
        &mut self.entries[index as usize]
    }

    /// Something happens to an entry. One that is built is also queued for its write.
    pub fn tell(&mut self, kind: EventKind, index: u32, value: u64) {
        use EntryFlags as F;
        let (set, cleared) = match kind {
            EventKind::REGISTERED => (F::REGISTERED.0, 0),
            EventKind::USED => (F::USED.0, 0),
            EventKind::BUILT if !self.entry(index).is(F::TRANSIENT) => (F::RESIDENT.0 | F::QUEUED.0, 0),
            EventKind::BUILT | EventKind::LOADED | EventKind::PREFETCHED => (F::RESIDENT.0, 0),
            EventKind::STORED => (F::STORED.0, F::QUEUED.0),
            EventKind::EVICTED => (0, F::RESIDENT.0 | F::RELEASED.0),
            EventKind::REMOVED => (0, F::RESIDENT.0 | F::STORED.0 | F::QUEUED.0),
            _ => (0, 0),
        };
        let entry = &mut self.entries[index as usize];
        entry.flags.0 = entry.flags.0 & !cleared | set;
        self.post(kind, self.entries[index as usize], value);
    }

    /// Something happens that concerns no entry, such as [`NEED_ROOM`](EventKind::NEED_ROOM) for `value` bytes.
    pub fn announce(&mut self, kind: EventKind, value: u64) {
        if kind == EventKind::BUDGET_CHANGED {
            self.budget = value;
        }
        self.post(kind, Entry::NONE, value);
    }

    /// The title registers these entries together, and the `prepare` slot is asked about them.
    pub fn register(&mut self, entries: &[u32]) {
        entries.iter().for_each(|&index| self.tell(EventKind::REGISTERED, index, 0));
        self.announce(EventKind::PREPARE, entries.len() as u64);
    }

    /// The title uses an entry, which is loaded or built if it is not resident.
    pub fn draw(&mut self, index: u32) {
        self.tell(EventKind::USED, index, 1);
        if !self.entry(index).is(EntryFlags::RESIDENT) {
            let is_stored = self.entry(index).is(EntryFlags::STORED);
            self.tell(if is_stored { EventKind::LOADED } else { EventKind::BUILT }, index, 0);
        }
    }

    /// A sixtieth of a second passes, and a frame is presented.
    pub fn frame(&mut self) {
        (self.now_us, self.frames) = (self.now_us + 16_667, self.frames + 1);
        self.announce(EventKind::FRAME, self.frames);
    }

    /// The folder now holds these packs.
    pub fn set_packs(&mut self, packs: &[Pack]) {
        self.packs = packs.to_vec();
        self.announce(EventKind::PACKS_CHANGED, 0);
    }

    /// Takes the advice given since it was last taken. Events that wait for the end of their batch have given none.
    pub fn advice(&mut self) -> Vec<AdviceItem> {
        std::mem::take(&mut self.advice)
    }

    /// Takes the advice of one kind, and returns the indexes or ids that it names.
    pub fn advised(&mut self, kind: AdviceKind) -> Vec<u64> {
        self.advice.extract_if(.., |item| item.kind == kind).map(|item| item.target).collect()
    }

    /// Ends the session, and returns what the policy saves.
    pub fn end(mut self) -> Vec<u8> {
        self.announce(EventKind::ENDING, 0);
        self.deliver();
        self.policy.save()
    }

    fn post(&mut self, kind: EventKind, entry: Entry, value: u64) {
        if self.interest.wants(kind) {
            self.batch.push(Event { time_us: self.now_us, kind, detail: 0, value, entry });
        }
        if self.interest.is_urgent(kind) {
            self.deliver();
        }
    }

    fn deliver(&mut self) {
        let bytes = |flag| self.entries.iter().filter(|entry| entry.is(flag)).map(|entry| entry.bytes).sum();
        let memory =
            Memory { budget: self.budget, resident: bytes(EntryFlags::RESIDENT), queued: bytes(EntryFlags::QUEUED) };
        let (kinds, mut advice) = (self.kinds.join(" "), Advice::default());
        let view = View::new(self.now_us, memory, &kinds, &self.packs);
        self.policy.advise(&std::mem::take(&mut self.batch), &view, &mut advice);
        for item in advice.items() {
            assert!(!item.kind.names_an_index() || item.target < self.entries.len() as u64, "{item:?} names no entry");
        }
        self.advice.extend(advice.items());
    }
}
