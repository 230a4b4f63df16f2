//! The IR: what the hardware does, for a whole wave, in SSA form.
//!
//! - **Control flow is the wave's.** All lanes take the same branches. What the guest does with EXEC is explicit: a
//!   write to a vector register is a [`select`](Builder::select), and a memory access takes a mask.
//! - **Every value has a copy for each lane.** It is *uniform* when all copies must be equal, which
//!   [`analysis::Uniformity`] derives from the ops. A uniform [`Type::MASK`] is a flag, such as SCC.
//! - **Values are bits.** An op decides whether it reads them as integers or as floats.
//! - **It is plain data in flat arrays**, so it crosses the plugin ABI as it is.
//!
//! [`Op`] lists the operations, [`Builder`] writes them, and [`Function`] holds and edits them.

pub mod analysis;
mod builder;
mod function;
mod immediate;
mod op;
mod table;

pub use builder::Builder;
pub use function::{Block, Function, Inst, Property, Stage, Value};
pub use immediate::{Access, Atomic, FloatMode, Formatted, Predicate, Scope};
pub use op::{Effect, Immediate, Lanes, Op, OpInfo, Slot, Type};
