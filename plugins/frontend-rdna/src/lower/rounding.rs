//! Rounding where the IR's own is not enough: 16-bit results, and the modes other than to nearest.
//!
//! Both work from a result that is rounded to nearest and the sign of its error, which exact arithmetic gives.

use hotshade_plugin_api::ir::{FloatMode, Op, Value};

use super::format::Format;
use super::{Lowerer, Lowering, Sources};
use crate::isa::Type;

const NEAREST: u32 = 0;
const UP: u32 = 1;
const TOWARDS_ZERO: u32 = 3;

impl Lowerer<'_> {
    /// The result of an arithmetic row, for a destination of this type.
    #[inline]
    pub(super) fn rounded(&mut self, lowering: &Lowering, ty: Type, sources: Sources) -> Value {
        let is_half = matches!(ty, Type::F16 | Type::PkF16);
        let is_directed = ty.is_float() && self.mode().rounding(ty == Type::F32) != NEAREST;
        let [a, b, c] = sources;
        match *lowering {
            // An f32 holds enough bits to round an f16 sum or product twice, but not a fused multiply-add.
            Lowering::Plain(Op::FMA) if is_half && (self.exact || is_directed) => {
                let product = self.fmul(a, b);
                self.odd_sum(product, c)
            }
            _ if !is_directed => self.compute(lowering, sources),
            _ => self.directed(lowering, ty, sources),
        }
    }

    #[cold]
    fn directed(&mut self, lowering: &Lowering, ty: Type, [a, b, c]: Sources) -> Value {
        let (op, a, b) = match *lowering {
            Lowering::Plain(Op::FSUB) => (Op::FADD, a, self.fneg(b)),
            Lowering::Reversed(Op::FSUB) => (Op::FADD, b, self.fneg(a)),
            Lowering::Plain(op) => (op, a, b),
            _ => (Op::COPY, a, b),
        };
        let exact = match (ty, op) {
            (Type::F16 | Type::PkF16, Op::FADD) => return self.odd_sum(a, b),
            (Type::F32, Op::F64_TO_F32) => a,
            (Type::F32, Op::U32_TO_F32) => self.u32_to_f64(a),
            (Type::F32, Op::I32_TO_F32) => self.i32_to_f64(a),
            (Type::F32, Op::FADD | Op::FMUL | Op::FMA) => {
                let [a, b] = [a, b].map(|single| self.f32_to_f64(single));
                let product = if op == Op::FADD { a } else { self.fmul(a, b) };
                let term = if op == Op::FMA { self.f32_to_f64(c) } else { b };
                if op == Op::FMUL { product } else { self.odd_sum(product, term) }
            }
            (Type::F32, Op::FMAD) => return self.unfused(Op::FMUL, [a, b, c]),
            (Type::F32, Op::FMUL_LEGACY) => {
                let product = self.directed(&Lowering::Plain(Op::FMUL), ty, [a, b, c]);
                return ir!(self, (select (or (fcmp EQ a 0.0) (fcmp EQ b 0.0)) 0.0 product));
            }
            // The exponent is limited to what a double can follow, which is more than a single can show.
            (Type::F32, Op::LDEXP) => {
                ir!(self, (ldexp (f32_to_f64 a) (smax (smin b 512) { (-512i32).cast_unsigned() })))
            }
            (Type::F64, Op::FADD | Op::FMUL | Op::FMA | Op::LDEXP) => {
                self.refuse("it rounds only to nearest");
                return a;
            }
            _ => return self.compute(lowering, [a, b, c]),
        };
        let mode = self.float_mode();
        self.set_float_mode(FloatMode { flush: false, ..mode });
        let nearest = self.f64_to_f32(exact);
        let back = self.f32_to_f64(nearest);
        self.set_float_mode(mode);
        let result = self.stepped(nearest, back, exact, Format::SINGLE);
        if mode.flush { self.flushed(result, Format::SINGLE) } else { result }
    }

    /// A product and a sum, each rounded, and flushed whatever the mode.
    pub(super) fn unfused(&mut self, product: Op, [a, b, c]: Sources) -> Value {
        let mode = FloatMode { flush: true, ..self.float_mode() };
        self.set_float_mode(mode);
        let product = self.rounded(&Lowering::Plain(product), Type::F32, [a, b, c]);
        self.rounded(&Lowering::Plain(Op::FADD), Type::F32, [product, c, c])
    }

    /// A sum whose last bit is set if it is inexact. Rounding that to fewer bits is like rounding the true sum.
    fn odd_sum(&mut self, a: Value, b: Value) -> Value {
        let sum = self.fadd(a, b);
        let part = self.fsub(sum, a);
        let error = ir!(self, (fadd (fsub a (fsub sum part)) (fsub b part)));
        let (zero, one) = (self.like(sum, 0), self.like(sum, 1));
        let truncated = ir!(self, (select (slt (xor sum error) zero) (isub sum one) sum));
        let odd = ir!(self, (select (fcmp LG error zero) (or truncated one) sum));
        // Terms that cancel give -0 when rounding down.
        let single = self.is_wide(sum);
        if matches!(self.mode().rounding(single), NEAREST | UP | TOWARDS_ZERO) {
            return odd;
        }
        let sign = ir!(self, (or a b));
        let sign = self.masked(sign, self.format_of(sum).sign());
        ir!(self, (select (fcmp EQ sum zero) sign odd))
    }

    /// Moves the bits of a nearest result one step, if the mode wants the neighbour on the other side of `exact`.
    fn stepped(&mut self, nearest: Value, back: Value, exact: Value, format: Format) -> Value {
        let [back, magnitude] = [back, exact].map(|number| self.fabs(number));
        let (too_large, too_small) = (ir!(self, (fcmp GT back magnitude)), ir!(self, (fcmp LT back magnitude)));
        let is_positive = ir!(self, (ult nearest { format.sign() as u32 }));
        let away_from_zero = match self.mode().rounding(format == Format::SINGLE) {
            TOWARDS_ZERO => self.mask(false),
            UP => is_positive,
            _ => self.not(is_positive),
        };
        let (up, down) = (ir!(self, (select too_small 1 0)), ir!(self, (select too_large { u32::MAX } 0)));
        ir!(self, (iadd nearest (select away_from_zero up down)))
    }

    pub(super) fn rounded_to_half(&mut self, value: Value) -> Value {
        let mut half = match self.mode().rounding(false) {
            NEAREST => self.f32_to_f16(value),
            TOWARDS_ZERO => self.f32_to_f16_trunc(value),
            _ => {
                let nearest = self.f32_to_f16(value);
                let back = self.f16_to_f32(nearest);
                self.stepped(nearest, back, value, Format::HALF)
            }
        };
        if self.mode().saturates_halves() {
            let overflowed = ir!(self, (and (ieq (and half 0x7fff) 0x7c00) (fcmp LT (fabs value) { f32::INFINITY })));
            half = ir!(self, (select overflowed (isub half 1) half));
        }
        self.flushed_half(half)
    }

    pub(super) fn flushed_half(&mut self, half: Value) -> Value {
        if self.exact && self.mode().flushes_results(false) { self.flushed(half, Format::HALF) } else { half }
    }
}
