//! 64-bit sums, differences, products and comparisons that have been spelt in halves.
//!
//! The high half becomes the high half of one wide op. The low half stays, for its users may come before the other
//! halves are there. Where the two are packed again, as for an address, the wide op stands for both.

use hotshade_plugin_api::ir::{Builder, Function, Op, Type, Value};

use crate::pattern::Pattern;

const A_LOW: Pattern = Pattern::any(0);
const B_LOW: Pattern = Pattern::any(1);
const A_HIGH: Pattern = Pattern::any(2);
const B_HIGH: Pattern = Pattern::any(3);
const LOW_SUM: Pattern = Pattern::any(4);

const CARRY: Pattern = pattern!((SELECT (ULT LOW_SUM A_LOW) 1 0));
const BORROW: Pattern = pattern!((SELECT (ULT A_LOW B_LOW) 1 0));

const SUM: Pattern = pattern!((IADD CARRY A_HIGH));
const DIFFERENCE: Pattern = pattern!((ISUB A_HIGH BORROW));
const LESS: Pattern = pattern!((OR (ULT A_HIGH B_HIGH) (AND (IEQ A_HIGH B_HIGH) (ULT A_LOW B_LOW))));

/// How many wide ops are looked through to find a low half.
const DEPTH: u32 = 3;

/// The low half, and the high one unless it is zero.
type Halves = (Value, Option<Value>);

pub fn rewrite(function: &mut Function, value: Value) -> bool {
    let found = match (function[value].op, function.operands(value)) {
        (Op::PACK, &[low, high]) => {
            return whole(function, low, high).map(|whole| function.replace_with_value(value, whole)).is_some();
        }
        (Op::OR, &[a, b]) if function[a].op == Op::ULT || function[b].op == Op::ULT => less(function, value),
        (Op::ISUB, &[_, b]) if function[b].op == Op::SELECT => difference(function, value),
        (Op::IADD, &[a, b]) if function[a].op == Op::SELECT || function[b].op == Op::SELECT => sum(function, value),
        (Op::IADD, &[a, b]) => product(function, a, b).or_else(|| product(function, b, a)),
        _ => None,
    };
    let Some((op, operands)) = found else { return false };
    let mut ir = Builder::new(function);
    ir.insert_before(value);
    let operands = operands.map(|(low, high)| {
        let high = high.unwrap_or_else(|| ir.u32(0));
        whole(ir.function(), low, high).unwrap_or_else(|| ir.pack(low, high))
    });
    if op == Op::ULT {
        function.replace(value, op, &operands, 0);
    } else {
        let wide = ir.emit_typed(op, Type::B64, &operands, 0);
        function.replace(value, Op::HIGH, &[wide], 0);
    }
    true
}

/// The two high halves that `op` combines. Folding has taken the op away if the second was zero.
fn high_halves(function: &Function, op: Op, value: Value) -> (Option<Value>, Option<Value>) {
    function.as_op(value, op).map_or((Some(value), None), |[a, b]| (Some(a), Some(b)))
}

fn sum(function: &Function, value: Value) -> Option<(Op, [Halves; 2])> {
    let parts = SUM.find(function, value)?;
    let [a, b] = function.as_op(parts[&LOW_SUM], Op::IADD)?;
    let (a_high, b_high) = high_halves(function, Op::IADD, parts[&A_HIGH]);
    let carries = function.is_same(a, parts[&A_LOW]) || function.is_same(b, parts[&A_LOW]);
    // Any pairing of the halves gives the same sum. One that finds a wide value again is better.
    let is_crossed = a_high.is_some_and(|high| whole(function, b, high).is_some())
        || b_high.is_some_and(|high| whole(function, a, high).is_some())
        || b_high.is_none() && function[a].op == Op::CONST;
    let (a, b) = if is_crossed { (b, a) } else { (a, b) };
    carries.then_some((Op::IADD, [(a, a_high), (b, b_high)]))
}

fn difference(function: &Function, value: Value) -> Option<(Op, [Halves; 2])> {
    let parts = DIFFERENCE.find(function, value)?;
    let (a_high, b_high) = high_halves(function, Op::ISUB, parts[&A_HIGH]);
    Some((Op::ISUB, [(parts[&A_LOW], a_high), (parts[&B_LOW], b_high)]))
}

fn less(function: &Function, value: Value) -> Option<(Op, [Halves; 2])> {
    let parts = LESS.find(function, value)?;
    let are_words = [A_LOW, A_HIGH].iter().all(|half| function[parts[half]].ty == Type::B32);
    are_words.then(|| (Op::ULT, [(parts[&A_LOW], Some(parts[&A_HIGH])), (parts[&B_LOW], Some(parts[&B_HIGH]))]))
}

/// The high half of a product has three terms, which compilers add in any order.
fn product(function: &Function, two_terms: Value, third: Value) -> Option<(Op, [Halves; 2])> {
    let [first, second] = function.as_op(two_terms, Op::IADD)?;
    let mut terms = [first, second, third];
    let carried = terms.iter().position(|term| function[*term].op == Op::UMUL_HIGH)?;
    terms.swap(0, carried);
    let [a, b] = function.as_op(terms[0], Op::UMUL_HIGH)?;
    let factor_beside = |term, low| match function.as_op(term, Op::IMUL)? {
        [x, y] if function.is_same(x, low) => Some(y),
        [x, y] => function.is_same(y, low).then_some(x),
    };
    let highs = |with_b, with_a| factor_beside(with_b, b).zip(factor_beside(with_a, a));
    let (a_high, b_high) = highs(terms[1], terms[2]).or_else(|| highs(terms[2], terms[1]))?;
    Some((Op::IMUL, [(a, Some(a_high)), (b, Some(b_high))]))
}

/// The wide value that has these halves, if there is one already.
fn whole(function: &Function, low: Value, high: Value) -> Option<Value> {
    function.as_op(high, Op::HIGH).map(|[wide]| wide).filter(|wide| is_low_half(function, low, *wide, DEPTH))
}

fn is_low_half(function: &Function, low: Value, wide: Value, depth: u32) -> bool {
    match (function[wide].op, function.operands(wide)) {
        _ if function.as_op(low, Op::LOW) == Some([wide]) => true,
        (Op::CONST, _) => function.as_constant(low) == Some(function[wide].immediate & 0xFFFF_FFFF),
        (Op::PACK, &[half, _]) => function.is_same(half, low),
        (op @ (Op::IADD | Op::ISUB | Op::IMUL), &[a, b]) if depth > 0 => {
            function.as_op(low, op).is_some_and(|[x, y]| {
                let are_halves =
                    |x, y| is_low_half(function, x, a, depth - 1) && is_low_half(function, y, b, depth - 1);
                are_halves(x, y) || op.commutes() && are_halves(y, x)
            })
        }
        _ => false,
    }
}
