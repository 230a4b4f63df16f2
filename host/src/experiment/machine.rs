//! What the system says of this machine and this process. Only Linux gives all of it.

use std::env::consts::{ARCH, OS};

/// The processor and the system, with nothing that tells whose they are.
pub fn describe() -> String {
    let processor = field("/proc/cpuinfo", "model name").or_else(|| std::env::var("PROCESSOR_IDENTIFIER").ok());
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{}, {threads} threads, {OS}, hotshade {}", processor.as_deref().unwrap_or(ARCH), env!("CARGO_PKG_VERSION"))
}

/// The most that this process's resident set has been, in bytes.
pub fn peak_resident_set() -> Option<u64> {
    Some(field("/proc/self/status", "VmHWM")?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    let (_, value) = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}
