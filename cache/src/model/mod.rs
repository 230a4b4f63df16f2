//! Models of a session: the title's events, played into a ledger that has no bytes behind it.

mod clock;
mod history;
mod packs;
mod simulation;

pub(crate) use clock::{Clock, date_by_start};
pub(crate) use history::{Cursor, History, Step};
pub(crate) use simulation::Simulation;
pub use simulation::Wait;

/// A point of a session at which figures can be taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// A frame was presented.
    Frame {
        /// When, in microseconds since its session began, with the stalls of the policy that was recorded.
        recorded_us: u64,
    },
    /// A named point.
    Mark(String),
    /// A session is over. Its memory has not been emptied yet.
    SessionEnd,
}
