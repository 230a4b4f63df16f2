//! A typed value with operators. Integer and boolean operations on constants fold; float operations never do.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, Op};

use super::{Id, Opcode, Ty, Writer};

/// An id or a constant, with its type. A constant of [`Ty::Void`] is a literal operand word.
#[derive(Clone, Copy)]
pub(crate) struct Expr<'w> {
    pub(crate) w: &'w Writer,
    pub(crate) ty: Ty,
    /// Zero for a constant.
    id: Id,
    bits: u64,
}

impl PartialEq for Expr<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.ty, self.id, self.bits) == (other.ty, other.id, other.bits)
    }
}

/// A right-hand side: another expression, or a number that takes the left-hand side's type.
pub(crate) trait Operand<'w> {
    fn beside(self, left: Expr<'w>) -> Expr<'w>;
}

impl<'w> Operand<'w> for Expr<'w> {
    #[inline]
    fn beside(self, _: Expr<'w>) -> Expr<'w> {
        self
    }
}

impl<'w> Operand<'w> for u32 {
    fn beside(self, left: Expr<'w>) -> Expr<'w> {
        left.w.constant(left.ty, self.into())
    }
}

impl<'w> Operand<'w> for f64 {
    fn beside(self, left: Expr<'w>) -> Expr<'w> {
        left.w.constant(left.ty, if left.ty.is_wide() { self.to_bits() } else { (self as f32).to_bits().into() })
    }
}

impl Writer {
    #[inline]
    pub(crate) fn value(&self, ty: Ty, id: Id) -> Expr<'_> {
        Expr { w: self, ty, id, bits: 0 }
    }

    /// A constant. One of a vector type is all zeros.
    #[inline]
    pub(crate) fn constant(&self, ty: Ty, bits: u64) -> Expr<'_> {
        Expr { w: self, ty, id: 0, bits: bits & ty.all_ones() }
    }

    #[inline]
    pub(crate) fn literal(&self, word: u32) -> Expr<'_> {
        self.constant(Ty::Void, word.into())
    }

    #[inline]
    pub(crate) fn u32(&self, number: u32) -> Expr<'_> {
        self.constant(Ty::U32, number.into())
    }

    pub(crate) fn bool(&self, set: bool) -> Expr<'_> {
        self.constant(Ty::Bool, set.into())
    }

    /// A vector of 32-bit parts; a single part stands for itself.
    pub(crate) fn vector<'w>(&'w self, parts: &[Expr<'w>]) -> Expr<'w> {
        match parts {
            [only] => *only,
            _ => self.op(Op::CompositeConstruct, parts[0].ty.times(parts.len() as u32), parts),
        }
    }

    /// A 64-bit value of either type from its halves.
    pub(crate) fn pack<'w>(&'w self, ty: Ty, low: Expr<'w>, high: Expr<'w>) -> Expr<'w> {
        match (low.constant(), high.constant()) {
            (Some(low), Some(high)) => self.constant(ty, low | high << 32),
            _ => self.vector(&[low, high]).cast(ty),
        }
    }
}

impl<'w> Expr<'w> {
    #[inline]
    pub(crate) fn constant(self) -> Option<u64> {
        (self.id == 0).then_some(self.bits)
    }

    #[inline]
    pub(crate) fn raw_id(self) -> Id {
        self.id
    }

    /// A constant of this one's type.
    pub(crate) fn like(self, number: impl Operand<'w>) -> Self {
        number.beside(self)
    }

    /// The same bits as another type.
    #[inline]
    pub(crate) fn cast(self, ty: Ty) -> Self {
        if self.ty == ty || self.id == 0 { Self { ty, ..self } } else { self.w.op(Op::Bitcast, ty, &[self]) }
    }

    pub(crate) fn as_int(self) -> Self {
        self.cast(self.ty.int())
    }

    pub(crate) fn as_float(self) -> Self {
        self.cast(self.ty.float())
    }

    /// An integer, zero-extended or cut to another width.
    pub(crate) fn resize(self, ty: Ty) -> Self {
        match self.constant() {
            Some(bits) => self.w.constant(ty, bits),
            None if self.ty == ty => self,
            None => self.w.op(Op::UConvert, ty, &[self]),
        }
    }

    /// A component of a vector; a scalar stands for itself.
    pub(crate) fn part(self, index: u32) -> Self {
        match (self.ty.components(), self.constant()) {
            ((_, 1), _) => self,
            ((ty, _), Some(_)) => self.w.constant(ty, 0),
            ((ty, _), None) => {
                self.w.value(ty, self.w.on_words(Opcode::Core(Op::CompositeExtract), ty, [self.id, index, 0], 2))
            }
        }
    }

    /// The first `count` components of a vector.
    pub(crate) fn first_parts(self, count: u32) -> Self {
        let (component, all) = self.ty.components();
        if count == all {
            return self;
        }
        let [x, y, z] = [0, 1, 2].map(|index| self.w.literal(index));
        self.w.op(Op::VectorShuffle, component.times(count), &[self, self, x, y, z][..2 + count as usize])
    }

    /// The low (0) or high (1) word of a 64-bit value of either type.
    pub(crate) fn half(self, index: u32) -> Self {
        match self.constant() {
            Some(bits) => self.w.u32((bits >> (32 * index)) as u32),
            None => self.cast(Ty::U32x2).part(index),
        }
    }

    /// Forbids the driver to fuse or rearrange the float operation that gave this value.
    pub(crate) fn precise(self) -> Self {
        self.w.annotate(Op::Decorate, &[self.id, Decoration::NoContraction as u32]);
        self
    }

    /// An instruction on this value and others, with a result of its type.
    #[inline]
    pub(crate) fn unary(self, op: Op) -> Self {
        self.w.op(op, self.ty, &[self])
    }

    #[inline]
    pub(crate) fn binary(self, op: Op, right: impl Operand<'w>) -> Self {
        self.w.op(op, self.ty, &[self, right.beside(self)])
    }

    pub(crate) fn compare(self, op: Op, right: impl Operand<'w>) -> Self {
        self.w.op(op, Ty::Bool, &[self, right.beside(self)])
    }

    pub(crate) fn glsl(self, op: Glsl) -> Self {
        self.w.glsl(op, self.ty, &[self])
    }

    pub(crate) fn glsl_with(self, op: Glsl, right: impl Operand<'w>) -> Self {
        self.w.glsl(op, self.ty, &[self, right.beside(self)])
    }

    pub(crate) fn is_nan(self) -> Self {
        self.w.op(Op::IsNan, Ty::Bool, &[self])
    }

    /// On a boolean: one of two values.
    pub(crate) fn select(self, on: Self, off: impl Operand<'w>) -> Self {
        let off = off.beside(on);
        match self.constant() {
            Some(0) => off,
            Some(_) => on,
            None if on == off => on,
            None => self.w.op(Op::Select, on.ty, &[self, on, off]),
        }
    }

    /// Like [`select`](Self::select), but an arm that cannot be chosen is not written.
    pub(crate) fn pick(self, on: impl FnOnce() -> Self, off: impl FnOnce() -> Self) -> Self {
        match self.constant() {
            Some(0) => off(),
            Some(_) => on(),
            None => self.select(on(), off()),
        }
    }

    /// `count` bits from `first` on, both known.
    pub(crate) fn field(self, first: u32, count: u32) -> Self {
        match (first, first + count, self.ty, self.constant()) {
            (_, 32, Ty::U32, _) => self >> first,
            (1.., ..32, Ty::U32, None) => {
                self.w.op(Op::BitFieldUExtract, Ty::U32, &[self, self.like(first), self.like(count)])
            }
            _ => (self >> first) & ((1u64 << count) - 1) as u32,
        }
    }

    pub(crate) fn min(self, right: impl Operand<'w>) -> Self {
        let right = right.beside(self);
        match (self.constant(), right.constant()) {
            (Some(a), Some(b)) => self.w.constant(self.ty, a.min(b)),
            (_, Some(0)) => right,
            (Some(0), _) => self,
            (Some(a), _) if a == self.ty.all_ones() => right,
            (_, Some(b)) if b == self.ty.all_ones() => self,
            _ => self.glsl_with(Glsl::UMin, right),
        }
    }

    /// The unsigned difference, or zero where that would wrap.
    pub(crate) fn saturating_sub(self, right: impl Operand<'w>) -> Self {
        self - self.min(right)
    }

    pub(crate) fn equals(self, right: impl Operand<'w>) -> Self {
        self.relation(Op::IEqual, right.beside(self), |a, b| a == b)
    }

    pub(crate) fn differs(self, right: impl Operand<'w>) -> Self {
        self.relation(Op::INotEqual, right.beside(self), |a, b| a != b)
    }

    /// Unsigned `<`.
    pub(crate) fn below(self, right: impl Operand<'w>) -> Self {
        self.relation(Op::ULessThan, right.beside(self), |a, b| a < b)
    }

    /// Unsigned `>=`.
    pub(crate) fn at_least(self, right: impl Operand<'w>) -> Self {
        self.relation(Op::UGreaterThanEqual, right.beside(self), |a, b| a >= b)
    }

    fn relation(self, op: Op, right: Self, holds: fn(u64, u64) -> bool) -> Self {
        match (self.constant(), right.constant()) {
            (Some(a), Some(b)) => self.w.bool(holds(a, b)),
            _ => self.compare(op, right),
        }
    }

    /// An integer or boolean operation. A right operand of `neutral` leaves the left as it is, and one of `absorbing`
    /// is the result; if the operation `commutes`, the same goes for the left.
    #[inline]
    fn folded(self, op: Op, right: Self, rules: Rules, evaluate: fn(u64, u64) -> u64) -> Self {
        let ones = self.ty.all_ones();
        let (constant, other) = match (self.constant(), right.constant()) {
            (Some(a), Some(b)) => return self.w.constant(self.ty, evaluate(a, b)),
            (None, Some(b)) => (b, self),
            (Some(a), None) if rules.commutes => (a, right),
            _ => return self.binary(op, right),
        };
        match constant {
            _ if Some(constant) == rules.neutral.map(|bits| bits & ones) => other,
            _ if Some(constant) == rules.absorbing.map(|bits| bits & ones) => self.w.constant(self.ty, constant),
            _ => self.binary(op, right),
        }
    }
}

#[derive(Clone, Copy)]
struct Rules {
    commutes: bool,
    neutral: Option<u64>,
    absorbing: Option<u64>,
}

const fn rules(commutes: bool, neutral: Option<u64>, absorbing: Option<u64>) -> Rules {
    Rules { commutes, neutral, absorbing }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $int:ident $(, bool $bool:ident)? $(, float $float:ident)?;
        $rules:expr, $evaluate:expr;)*) => {$(
        impl<'w, R: Operand<'w>> $trait<R> for Expr<'w> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                let right = right.beside(self);
                $(if matches!(self.ty, Ty::F32 | Ty::F64) {
                    return self.binary(Op::$float, right);
                })?
                $(if self.ty == Ty::Bool {
                    return self.folded(Op::$bool, right, $rules, $evaluate);
                })?
                self.folded(Op::$int, right, $rules, $evaluate)
            }
        }
    )*};
}

operators! {
    Add add: IAdd, float FAdd; rules(true, Some(0), None), u64::wrapping_add;
    Sub sub: ISub, float FSub; rules(false, Some(0), None), u64::wrapping_sub;
    Mul mul: IMul, float FMul; rules(true, Some(1), Some(0)), u64::wrapping_mul;
    Div div: UDiv, float FDiv; rules(false, Some(1), None), |a, b| a.checked_div(b).unwrap_or(0);
    Rem rem: UMod; rules(false, None, None), |a, b| a.checked_rem(b).unwrap_or(0);
    BitAnd bitand: BitwiseAnd, bool LogicalAnd; rules(true, Some(u64::MAX), Some(0)), |a, b| a & b;
    BitOr bitor: BitwiseOr, bool LogicalOr; rules(true, Some(0), Some(u64::MAX)), |a, b| a | b;
    BitXor bitxor: BitwiseXor, bool LogicalNotEqual; rules(true, Some(0), None), |a, b| a ^ b;
    Shl shl: ShiftLeftLogical; rules(false, Some(0), None), |a, b| a.unbounded_shl(b as u32);
    Shr shr: ShiftRightLogical; rules(false, Some(0), None), |a, b| a.unbounded_shr(b as u32);
}

impl Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        match self.constant() {
            Some(bits) => self.w.constant(self.ty, !bits),
            None => self.unary(if self.ty == Ty::Bool { Op::LogicalNot } else { Op::Not }),
        }
    }
}

/// Of a float.
impl Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Op::FNegate)
    }
}
