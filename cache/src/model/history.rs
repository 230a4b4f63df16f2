//! What the title has done since it started, less anything that a policy caused, in bounded memory.
//!
//! When the budget is spent, the oldest steps are folded into a summary that grows only with the number of entries:
//! what was registered, and the order of last use. That is all that LRU would remember of them.

use std::collections::VecDeque;

use hotshade_plugin_api::policy::Recency;

use crate::varint::{put, take};

const CHUNK: usize = 16 << 10;
/// Earlier marks lose their names.
const MAX_MARKS: usize = 4096;
const MAX_MARK_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// The time of the steps that follow.
    Time(u64),
    Use {
        index: u32,
        count: u32,
    },
    /// One entry of a registration, which ends with the `last`.
    Register {
        index: u32,
        last: bool,
    },
    /// The host put or fetched an entry of its own accord.
    Supply(u32),
    /// The live cache has seen the entry's size, or its cost.
    Measured(u32),
    Remove(u32),
    /// The host let go of an entry, whatever the policy would say.
    Release(u32),
    Frame,
    Budget(u64),
    /// How long the next use waited, in microseconds.
    Stall(u64),
    /// The host named this point. Marks are numbered from 0.
    Mark(u64),
}

impl Step {
    pub fn index(self) -> Option<u32> {
        match self {
            Step::Use { index, .. } | Step::Register { index, .. } => Some(index),
            Step::Supply(index) | Step::Measured(index) | Step::Remove(index) | Step::Release(index) => Some(index),
            Step::Time(_) | Step::Frame | Step::Budget(_) | Step::Stall(_) | Step::Mark(_) => None,
        }
    }

    fn write(self, out: &mut Vec<u8>) {
        let (code, value) = match self {
            Step::Time(time) => (0, Some(time)),
            Step::Use { count: 1, .. } => (1, None),
            Step::Use { count, .. } => (2, Some(count.into())),
            Step::Register { last, .. } => (3 + u64::from(last), None),
            Step::Supply(_) => (5, None),
            Step::Measured(_) => (6, None),
            Step::Remove(_) => (7, None),
            Step::Frame => (8, None),
            Step::Budget(bytes) => (9, Some(bytes)),
            Step::Stall(time) => (10, Some(time)),
            Step::Mark(number) => (11, Some(number)),
            Step::Release(_) => (12, None),
        };
        put(out, u64::from(self.index().unwrap_or(0)) << 4 | code);
        value.into_iter().for_each(|value| put(out, value));
    }

    fn read(bytes: &mut &[u8]) -> Option<Step> {
        let head = take(bytes)?;
        let index = (head >> 4) as u32;
        Some(match head & 15 {
            0 => Step::Time(take(bytes)?),
            1 => Step::Use { index, count: 1 },
            2 => Step::Use { index, count: take(bytes)? as u32 },
            code @ (3 | 4) => Step::Register { index, last: code == 4 },
            5 => Step::Supply(index),
            6 => Step::Measured(index),
            7 => Step::Remove(index),
            8 => Step::Frame,
            9 => Step::Budget(take(bytes)?),
            10 => Step::Stall(take(bytes)?),
            11 => Step::Mark(take(bytes)?),
            _ => Step::Release(index),
        })
    }
}

/// A reader's place: the number of a chunk since the session began, and an offset in it.
#[derive(Clone, Copy)]
pub(crate) struct Cursor(usize, usize);

impl Cursor {
    pub const START: Cursor = Cursor(0, 0);
}

pub(crate) struct History {
    chunks: VecDeque<Vec<u8>>,
    max_chunks: usize,
    folded_chunks: usize,
    time_us: u64,
    summary: Summary,
    /// The latest marks' numbers and names.
    marks: VecDeque<(u64, Box<str>)>,
}

#[derive(Default)]
struct Summary {
    /// Each entry's first registration or supply.
    announced: Vec<u8>,
    is_announced: Vec<bool>,
    /// The registration being read, and whether it has an entry that is new.
    registration: (Vec<Step>, bool),
    used: Recency,
    frames: u64,
    time_us: u64,
    budget: Option<u64>,
}

impl History {
    pub fn new(bytes: u64) -> History {
        let max_chunks = usize::try_from(bytes / CHUNK as u64).unwrap_or(usize::MAX).max(2);
        let (chunks, summary, marks) = Default::default();
        History { chunks, max_chunks, folded_chunks: 0, time_us: 0, summary, marks }
    }

    pub fn bytes(&self) -> u64 {
        (self.chunks.len() * CHUNK) as u64
    }

    pub fn mark(&mut self, time_us: u64, name: &str) {
        let number = self.marks.back().map_or(0, |(last, _)| last + 1);
        if self.marks.len() == MAX_MARKS {
            self.marks.pop_front();
        }
        self.marks.push_back((number, name[..name.floor_char_boundary(MAX_MARK_BYTES)].into()));
        self.record(time_us, Step::Mark(number));
    }

    pub fn mark_name(&self, number: u64) -> &str {
        self.marks.binary_search_by_key(&number, |mark| mark.0).map_or("", |at| &self.marks[at].1)
    }

    pub fn record(&mut self, time_us: u64, step: Step) {
        // Two steps always fit in what is left.
        if self.chunks.back().is_none_or(|chunk| chunk.len() + 32 > CHUNK) {
            if self.chunks.len() == self.max_chunks {
                let oldest = self.chunks.pop_front().unwrap_or_default();
                steps(&oldest).for_each(|step| self.summary.fold(step));
                self.folded_chunks += 1;
            }
            self.chunks.push_back(Vec::with_capacity(CHUNK));
        }
        let Some(chunk) = self.chunks.back_mut() else { return };
        if std::mem::replace(&mut self.time_us, time_us) != time_us {
            Step::Time(time_us).write(chunk);
        }
        step.write(chunk);
    }

    /// The steps that stand for what has been folded, how many frames that was, and where the rest begins.
    pub fn start(&self) -> (Vec<Step>, u64, Cursor) {
        let summary = &self.summary;
        let uses = summary.used.coldest_first().map(|index| Step::Use { index, count: 1 });
        let opening = [Step::Time(summary.time_us)].into_iter().chain(summary.budget.map(Step::Budget));
        let all = opening.chain(steps(&summary.announced)).chain(uses).chain(summary.registration.0.iter().copied());
        (all.collect(), summary.frames, Cursor(self.folded_chunks, 0))
    }

    pub fn is_whole(&self) -> bool {
        self.folded_chunks == 0
    }

    /// The next steps, which are none if the reader has caught up. `None` if they have been folded.
    pub fn read(&self, cursor: &mut Cursor) -> Option<Vec<Step>> {
        let mut number = cursor.0.checked_sub(self.folded_chunks)?;
        if self.chunks.get(number).is_some_and(|chunk| chunk.len() == cursor.1) && number + 1 < self.chunks.len() {
            (*cursor, number) = (Cursor(cursor.0 + 1, 0), number + 1);
        }
        let unread = self.chunks.get(number).map_or(&[][..], |chunk| &chunk[cursor.1..]);
        cursor.1 += unread.len();
        Some(steps(unread).collect())
    }
}

fn steps(mut bytes: &[u8]) -> impl Iterator<Item = Step> {
    std::iter::from_fn(move || Step::read(&mut bytes))
}

impl Summary {
    fn fold(&mut self, step: Step) {
        match step {
            Step::Time(time) => self.time_us = time,
            Step::Use { index, .. } => self.used.touch(index),
            Step::Register { index, last } => {
                self.registration.1 |= self.announce(index);
                self.registration.0.push(step);
                if last {
                    let (steps, is_new) = std::mem::take(&mut self.registration);
                    steps.iter().filter(|_| is_new).for_each(|step| step.write(&mut self.announced));
                }
            }
            Step::Supply(index) if self.announce(index) => step.write(&mut self.announced),
            Step::Remove(index) | Step::Release(index) => self.used.remove(index),
            Step::Frame => self.frames += 1,
            Step::Budget(bytes) => self.budget = Some(bytes),
            Step::Supply(_) | Step::Measured(_) | Step::Stall(_) | Step::Mark(_) => {}
        }
    }

    /// True the first time.
    fn announce(&mut self, index: u32) -> bool {
        self.is_announced.resize(self.is_announced.len().max(index as usize + 1), false);
        !std::mem::replace(&mut self.is_announced[index as usize], true)
    }
}
