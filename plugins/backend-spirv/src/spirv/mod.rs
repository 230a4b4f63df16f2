//! Writes SPIR-V as words, with `rspirv`'s enums for the numbers.
//!
//! Its builder would cost some 25 times as much for each instruction. In its place, an [`Expr`] is a typed value with
//! Rust's operators, which folds as it goes. So one piece of code serves both for a descriptor that is known when the
//! module is specialised, and for one that is known only when the shader runs.

mod control;
mod expr;
mod pointer;
mod types;
mod writer;

pub(crate) use expr::Expr;
pub(crate) use pointer::Pointer;
pub(crate) use types::Ty;
pub(crate) use writer::{Id, Needs, Opcode, Sections, Writer, instruction};
