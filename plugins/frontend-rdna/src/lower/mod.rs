//! Gives each instruction its meaning in IR.
//!
//! The opcode table names a [`Lowering`] for every row. `blocks` walks the graph, `registers` and `lazy` keep the
//! guest's registers in SSA form, `start` fills them, `scalar` and `vector` read and write operands, and the other
//! files say what is computed in between.

/// Writes nested IR as `(op operand…)`, where an operand is a value, a `u32`, an `f32` or another such list.
macro_rules! ir {
    ($to:ident, ($op:ident $a:tt)) => {{
        let a = ir!($to, $a);
        $to.$op(a)
    }};
    ($to:ident, ($op:ident $a:tt $b:tt)) => {{
        let (a, b) = (ir!($to, $a), ir!($to, $b));
        $to.$op(a, b)
    }};
    ($to:ident, (fcmp $predicate:ident $a:tt $b:tt)) => {{
        let (a, b) = (ir!($to, $a), ir!($to, $b));
        $to.fcmp(hotshade_plugin_api::ir::Predicate::$predicate, a, b)
    }};
    ($to:ident, ($op:ident $a:tt $b:tt $c:tt)) => {{
        let (a, b, c) = (ir!($to, $a), ir!($to, $b), ir!($to, $c));
        $to.$op(a, b, c)
    }};
    ($to:ident, { $leaf:expr }) => {
        crate::lower::Leaf::value($leaf, $to)
    };
    ($to:ident, $leaf:expr) => {
        crate::lower::Leaf::value($leaf, $to)
    };
}

mod blocks;
pub mod control;
mod culling;
pub mod division;
mod exports;
pub mod float;
mod format;
mod images;
pub mod integer;
mod interpolation;
pub mod lanes;
mod lazy;
pub mod lds;
mod loops;
mod masks;
pub mod memory;
mod plain;
mod recent;
mod registers;
mod rounding;
pub mod sampling;
pub mod scalar;
mod start;
pub mod texels;
pub mod vector;

use std::ops::{Deref, DerefMut};

use hotshade_plugin_api::ir::{Atomic, Builder, FloatMode, Op, Predicate, Scope, Value};

pub use blocks::function;
pub use interpolation::Step;
pub use lazy::Recipe;
pub use masks::Logic;
pub use memory::{Half, Width};
pub use sampling::Level;
pub use texels::Texels;

use crate::flow::{Graph, Location, Trace};
use crate::isa::{Encoding, Instruction, Modifiers};
use crate::launch::{Interface, Launch};
use lazy::Lazy;
use recent::Recent;
use registers::State;
use start::Crew;

/// An instruction's sources, with modifiers applied. 16-bit integers are extended, and 16-bit floats are f32.
pub type Sources = [Value; 3];

/// How an opcode becomes IR.
#[derive(Clone, Copy)]
pub enum Lowering {
    /// It is not lowered, for this reason.
    Missing(&'static str),
    /// A hint or a wait, with no effect on results.
    Nothing,

    /// One op on the sources. Here and in the next three, SCC, if it is written, says whether the result is not zero.
    Plain(Op),
    /// One op on the sources in the opposite order.
    Reversed(Op),
    /// The second op on the result of the first and the third source.
    Chain(Op, Op),
    Compute(fn(&mut Lowerer, Sources) -> Value),
    /// A scalar op, and how SCC follows from its sources and its result.
    Flagged(Op, Recipe),
    /// A sum or a difference with a carry out, and with a carry in if there is a third source.
    Carry(integer::Sum),
    /// A scalar bitwise op, on bits or on lane masks.
    Bitwise(Logic),
    /// The same with EXEC, which it replaces. The destination gets the old EXEC, or the new one.
    SaveExec(Logic),
    WriteExec(Logic),
    /// An integer comparison. The predicate's bits choose less, equal and greater.
    Signed(Predicate),
    Unsigned(Predicate),
    Floats(Predicate),
    /// Everything is up to the function.
    Custom(fn(&mut Lowerer, &Instruction)),
    WriteLane,

    Load(Width, Half),
    Store(Width, Half),
    /// So many components, converted by the buffer's format.
    LoadFormat(u8, Half),
    StoreFormat(u8, Half),
    Update(Atomic),
    /// An atomic whose data also comes from LDS.
    UpdateFromLds(Atomic),
    /// Two LDS accesses, whose offsets count in so many elements.
    Paired(u32),
    Fence(Scope),

    Sample(Level),
    Gather(Level),
    LoadTexel(Texels),
    StoreTexel(Texels),
    UpdateTexel(Atomic),
    Interpolate(Step),
    Export,

    End,
    Jump,
    /// Jumps if the function's flag is what it says beside it.
    Branch(fn(&mut Lowerer, &Instruction) -> (Value, bool)),
    Call,
    SetPc,
    SwapPc,
}

impl Lowering {
    pub const fn is_notable(&self, encoding: Encoding) -> bool {
        self.ends_block()
            || matches!(self, Self::WriteLane | Self::Interpolate(_) | Self::Export)
            || matches!(encoding, Encoding::Ds)
    }

    pub const fn ends_block(&self) -> bool {
        matches!(self, Self::End | Self::Jump | Self::Branch(_) | Self::Call | Self::SetPc | Self::SwapPc)
    }
}

/// A builder that knows the guest's registers.
pub struct Lowerer<'a> {
    builder: Builder<'a>,
    launch: &'a Launch,
    interface: &'a Interface,
    trace: &'a Trace<'a>,
    graph: &'a Graph,
    /// Whether the target asks for the fine print of float arithmetic.
    exact: bool,
    state: State,
    lazy: Lazy,
    /// EXEC as a mask, once it has been asked for.
    exec: Option<Value>,
    /// The mode of f32 ops, if the guest's mode asks for no more than that.
    plain_mode: Option<FloatMode>,
    /// The wave's offset in the scratch ring: a zero of its own, by which scratch accesses are recognised.
    scratch_offset: Value,
    uses_scratch: bool,
    recent: Recent,
    crew: Crew,
    /// The primitive's number, once an NGG shader has put it into LDS for a vertex.
    passed_primitive: Option<Value>,
    /// Whether a branch has been left out, so that the graph has edges which the function lacks.
    has_dead_edges: bool,

    /// The instruction being lowered: its place, its modifiers, and the lanes that it writes.
    at: Location,
    modifiers: Modifiers,
    written_lanes: Value,
    /// Whether a 16-bit signalling NaN must still signal as an f32.
    keeps_signalling: bool,
    /// Why it cannot be lowered. Lowering goes on to its end with stand-in values.
    fault: Option<&'static str>,
    /// The condition of the branch that ends the block, and whether it is taken when that is set.
    condition: (Value, bool),
}

impl<'a> Deref for Lowerer<'a> {
    type Target = Builder<'a>;

    #[inline]
    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for Lowerer<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

/// What `ir!` takes as an operand.
trait Leaf {
    fn value(self, builder: &mut Builder<'_>) -> Value;
}

impl Leaf for Value {
    #[inline]
    fn value(self, _: &mut Builder<'_>) -> Value {
        self
    }
}

impl Leaf for u32 {
    fn value(self, builder: &mut Builder<'_>) -> Value {
        builder.u32(self)
    }
}

impl Leaf for f32 {
    fn value(self, builder: &mut Builder<'_>) -> Value {
        builder.f32(self)
    }
}

impl Lowerer<'_> {
    /// Gives up on the instruction. The reason reads on from its mnemonic.
    #[cold]
    fn refuse(&mut self, reason: &'static str) {
        self.fault.get_or_insert(reason);
    }

    /// The same, where a word is needed to go on with.
    fn refused(&mut self, reason: &'static str) -> Value {
        self.refuse(reason);
        self.u32(0)
    }

    #[inline]
    fn known(&self, value: Value) -> Option<u64> {
        self.function().as_constant(value)
    }

    /// The operands of a value that is the result of `op`.
    #[inline]
    fn made_by<const N: usize>(&self, op: Op, value: Value) -> Option<[Value; N]> {
        (self.function()[value].op == op).then(|| self.function().operands(value).try_into().ok()).flatten()
    }

    #[inline(always)]
    fn instruction(&mut self, inst: &Instruction) {
        use Lowering::*;
        let is_scalar = matches!(inst.row.encoding, Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc | Encoding::Sopk);
        match inst.row.lowering {
            Missing(reason) => self.fault = Some(reason),
            Nothing | End | Jump => {}
            Plain(_) | Reversed(_) | Chain(..) | Compute(_) if is_scalar => self.scalar_arithmetic(inst),
            Plain(_) | Reversed(_) | Chain(..) | Compute(_) => self.vector_arithmetic(inst),
            Flagged(op, flag) => self.scalar_with_flag(inst, op, flag),
            Carry(sum) if is_scalar => self.scalar_carry(inst, sum),
            Carry(sum) => self.vector_carry(inst, sum),
            Bitwise(logic) => self.scalar_bitwise(inst, logic),
            SaveExec(logic) => self.change_exec(inst, logic, true),
            WriteExec(logic) => self.change_exec(inst, logic, false),
            Signed(_) | Unsigned(_) if is_scalar => self.scalar_compare(inst),
            Signed(_) | Unsigned(_) | Floats(_) => self.vector_compare(inst),
            Custom(lower) => lower(self, inst),
            WriteLane => lanes::write_lane(self, inst),
            Load(..) | Store(..) if inst.row.encoding == Encoding::Ds && !self.launch.is_compute() => {
                culling::pass_primitive(self, inst);
            }
            Load(..) if inst.row.encoding == Encoding::Smem => self.load_scalars(inst),
            Load(width, half) => self.load_registers(inst, width, half),
            Store(width, half) => self.store_registers(inst, width, half),
            LoadFormat(components, half) => self.load_format(inst, components, half),
            StoreFormat(components, half) => self.store_format(inst, components, half),
            Update(kind) => self.update(inst, kind),
            UpdateFromLds(kind) => lds::update_from_lds(self, inst, kind),
            Paired(step) => lds::paired(self, inst, step),
            Fence(scope) => _ = self.fence(scope),
            Sample(level) => sampling::sample(self, inst, level, false),
            Gather(level) => sampling::sample(self, inst, level, true),
            LoadTexel(how) => texels::load(self, inst, how),
            StoreTexel(how) => texels::store(self, inst, how),
            UpdateTexel(kind) => texels::update(self, inst, kind),
            Interpolate(step) => self.interpolation(inst, step),
            Export => self.export_registers(inst),
            Branch(condition) => self.condition = condition(self, inst),
            Call | SetPc | SwapPc => control::jump_or_call(self, inst),
        }
    }

    /// The result of an arithmetic row.
    #[inline]
    fn compute(&mut self, lowering: &Lowering, sources: Sources) -> Value {
        let [a, b, c] = sources;
        match *lowering {
            Lowering::Plain(op) => self.apply(op, &sources[..op.info().operands.len()]),
            Lowering::Reversed(op) => self.apply(op, &[b, a]),
            Lowering::Chain(first, second) => {
                let partial = self.apply(first, &[a, b]);
                self.apply(second, &[partial, c])
            }
            Lowering::Compute(compute) => compute(self, sources),
            _ => a,
        }
    }

    #[inline]
    fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
        let takes_mode = op.info().immediate == hotshade_plugin_api::ir::Immediate::Float;
        let immediate = if takes_mode { self.float_mode().bits() } else { 0 };
        self.emit(op, operands, immediate)
    }
}
