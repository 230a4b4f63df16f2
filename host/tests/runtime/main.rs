//! The runtime as an emulator sees it, with fake plugins that the tests can hold up and break.

mod callers;
mod fakes;
mod faults;
mod harness;
mod keys;
mod pipelines;
mod policies;
mod scheduling;
mod stages;
mod swaps;
mod watched;
