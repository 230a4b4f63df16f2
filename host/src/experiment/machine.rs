//! What a report says of this machine.

use std::env::consts::{ARCH, OS};

/// The processor and the system, with nothing that tells whose they are.
pub fn describe() -> String {
    let processor = crate::platform::processor_name();
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{}, {threads} threads, {OS}, hotshade {}", processor.as_deref().unwrap_or(ARCH), env!("CARGO_PKG_VERSION"))
}
