//! Models of a session: the title's events, played into a ledger that has no bytes behind it.

mod history;
mod packs;
mod shadow;
mod simulation;

pub(crate) use history::{Cursor, History, Step};
pub use shadow::{Shadow, ShadowTotals};
pub(crate) use simulation::Simulation;
