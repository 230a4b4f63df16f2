//! The pipeline store, on the emulator's device. It takes our recompiler's modules and the emulator's own.

mod chain;
mod graphics;
mod request;
mod store;
#[cfg(test)]
mod tests;
