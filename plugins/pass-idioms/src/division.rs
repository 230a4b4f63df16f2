//! Unsigned 32-bit division, as LLVM and ACO write it. Signed division wraps this in a few more ops.
//!
//! A float reciprocal estimates 2³² / b, one Newton step in integers refines that, and the quotient which follows
//! is at most two short. The sequence needs a better `rcp` than Vulkan promises, so the single op is safer as well.

use hotshade_plugin_api::ir::{Function, Op, Value};

use crate::pattern::Pattern;

const A: Pattern = Pattern::any(0);
const B: Pattern = Pattern::any(1);

const RECIPROCAL: Pattern = pattern!((RCP (U32_TO_F32 B)));
/// The factor is just under 2³².
const SCALED: Pattern =
    Pattern::Either(&[pattern!((FMUL 0x4F7F_FFFE RECIPROCAL)), pattern!((FMUL RECIPROCAL 0x4F7F_FFFE))]);
const ESTIMATE: Pattern = Pattern::Named(2, &pattern!((FLOAT_TO_U32 SCALED)));
const ERROR: Pattern = Pattern::Either(&[pattern!((IMUL ESTIMATE (ISUB 0 B))), pattern!((ISUB 0 (IMUL ESTIMATE B)))]);
const FIRST_QUOTIENT: Pattern = Pattern::Named(3, &pattern!((UMUL_HIGH A (IADD ESTIMATE (UMUL_HIGH ESTIMATE ERROR)))));
const FIRST_REST: Pattern = Pattern::Named(4, &pattern!((ISUB A (IMUL FIRST_QUOTIENT B))));

const SECOND_REST: Pattern = Pattern::Named(5, &pattern!((SELECT (ULE B FIRST_REST) (ISUB FIRST_REST B) FIRST_REST)));
const SECOND_QUOTIENT: Pattern =
    Pattern::Named(6, &pattern!((SELECT (ULE B FIRST_REST) (IADD FIRST_QUOTIENT 1) FIRST_QUOTIENT)));

const REMAINDER: Pattern = pattern!((SELECT (ULE B SECOND_REST) (ISUB SECOND_REST B) SECOND_REST));
const QUOTIENT: Pattern = pattern!((SELECT (ULE B SECOND_REST) (IADD SECOND_QUOTIENT 1) SECOND_QUOTIENT));

pub fn rewrite(function: &mut Function, select: Value) -> bool {
    if function[function.operands(select)[0]].op != Op::ULE {
        return false;
    }
    let found = [(Op::UDIV, QUOTIENT), (Op::UREM, REMAINDER)]
        .iter()
        .find_map(|(op, whole)| Some((*op, whole.find(function, select)?)));
    found.map(|(op, parts)| function.replace(select, op, &[parts[&A], parts[&B]], 0)).is_some()
}
