//! Models of a session: the title's events, played into a ledger that has no bytes behind it.

mod clock;
mod history;
mod packs;
mod shadow;
mod simulation;

pub(crate) use clock::{Clock, date_by_start};
pub(crate) use history::{Cursor, History, Step};
pub use shadow::{Shadow, ShadowTotals};
pub(crate) use simulation::Simulation;
pub use simulation::Wait;
