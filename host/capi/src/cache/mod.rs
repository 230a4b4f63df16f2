//! The second step: the emulator's own compiler behind our cache and its policies.

mod entries;
pub mod kinds;
mod objects;
mod transactions;
