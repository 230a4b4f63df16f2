//! The cache as a host sees it, on the real file system.

mod allocations;
mod concurrency;
mod entries;
mod faults;
mod format;
mod memory;
mod policies;
mod processes;
mod protocols;
mod shadows;
mod support;
mod upkeep;
