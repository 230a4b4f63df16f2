//! The scalar ALU: `s16 = op(s18, s20)`.

use crate::numbers::{signed, truncated};
use crate::wave::{Case, EXEC, M0, SHARED_APERTURE, VCC, Wave, case, name};

type Binary = fn(u64, u64) -> u64;

/// Their first operand is the source, and their second the other source or EXEC.
pub const BITWISE: [(&str, Binary); 8] = [
    ("and", |a, b| a & b),
    ("or", |a, b| a | b),
    ("xor", |a, b| a ^ b),
    ("nand", |a, b| !(a & b)),
    ("nor", |a, b| !(a | b)),
    ("xnor", |a, b| !(a ^ b)),
    ("andn2", |a, b| a & !b),
    ("orn2", |a, b| a | !b),
];

type Order = fn(i128, i128) -> bool;

pub const ORDERS: [(&str, Order); 6] = [
    ("eq", |a, b| a == b),
    ("lg", |a, b| a != b),
    ("gt", |a, b| a > b),
    ("ge", |a, b| a >= b),
    ("lt", |a, b| a < b),
    ("le", |a, b| a <= b),
];

/// The model gets both sources, the old destination and SCC, and gives the result and SCC.
fn flagged(mnemonic: &str, sizes: &[u32], model: impl Fn([u64; 3], bool) -> (u64, bool) + 'static) -> Case {
    let operands: Vec<_> = (16..).step_by(2).zip(sizes).map(|(first, size)| name('s', first, *size)).collect();
    let sizes = [sizes[0], sizes[1], *sizes.last().unwrap()];
    case(format!("{mnemonic} {}", operands.join(", ")), move |wave| {
        let sources = [wave.sgprs(18, sizes[1]), wave.sgprs(20, sizes[2]), wave.sgprs(16, sizes[0])];
        let (result, scc) = model(sources, wave.scc);
        wave.set_sgprs(16, sizes[0], result);
        wave.scc = scc;
    })
}

fn keeps_scc(mnemonic: &str, sizes: &[u32], model: impl Fn([u64; 3]) -> u64 + 'static) -> Case {
    flagged(mnemonic, sizes, move |sources, scc| (model(sources), scc))
}

fn tests_zero(mnemonic: &str, sizes: &[u32], model: impl Fn(u64, u64) -> u64 + 'static) -> Case {
    let size = sizes[0];
    flagged(mnemonic, sizes, move |[a, b, _], _| (model(a, b), truncated(model(a, b), size) != 0))
}

fn position(mut order: impl Iterator<Item = u32>, wanted: impl Fn(u32) -> bool) -> u64 {
    order.position(wanted).map_or(u64::MAX, |found| found as u64)
}

fn of_both_sizes(n: u32) -> Vec<Case> {
    let bit = |value: u64, at: u32| value >> at & 1 == 1;
    let count = move |value: u64| value as u32 % n;
    let each_bit = move |test: &dyn Fn(u32) -> bool| (0..n).fold(0, |bits, at| bits | u64::from(test(at)) << at);
    let width = move |packed: u64| (packed as u32 >> 16 & 0x7f).min(n);
    let leading_sign = if n == 32 { "s_flbit_i32" } else { "s_flbit_i32_i64" };
    let mut cases = vec![
        keeps_scc(&format!("s_mov_b{n}"), &[n, n], |[a, ..]| a),
        flagged(&format!("s_cmov_b{n}"), &[n, n], |[a, _, old], scc| (if scc { a } else { old }, scc)),
        flagged(&format!("s_cselect_b{n}"), &[n; 3], |[a, b, _], scc| (if scc { a } else { b }, scc)),
        tests_zero(&format!("s_not_b{n}"), &[n, n], |a, _| !a),
        tests_zero(&format!("s_lshl_b{n}"), &[n, n, 32], move |a, b| a << count(b)),
        tests_zero(&format!("s_lshr_b{n}"), &[n, n, 32], move |a, b| a >> count(b)),
        tests_zero(&format!("s_ashr_i{n}"), &[n, n, 32], move |a, b| (signed(a, n) >> count(b)) as u64),
        keeps_scc(&format!("s_bfm_b{n}"), &[n, 32, 32], move |[a, b, _]| ((1 << count(a)) - 1) << count(b)),
        tests_zero(&format!("s_bfe_u{n}"), &[n, n, 32], move |a, b| match width(b) {
            0 => 0,
            width => truncated(a >> count(b), width),
        }),
        tests_zero(&format!("s_bfe_i{n}"), &[n, n, 32], move |a, b| match width(b) {
            0 => 0,
            width => signed((signed(a, n) >> count(b)) as u64, width) as u64,
        }),
        tests_zero(&format!("s_wqm_b{n}"), &[n, n], move |a, _| each_bit(&|at| a >> (at & !3) & 15 != 0)),
        tests_zero(&format!("s_quadmask_b{n}"), &[n, n], move |a, _| {
            each_bit(&|at| at < 16 && a >> (4 * at) & 15 != 0)
        }),
        keeps_scc(&format!("s_brev_b{n}"), &[n, n], move |[a, ..]| a.reverse_bits() >> (64 - n)),
        tests_zero(&format!("s_bcnt1_i32_b{n}"), &[32, n], |a, _| a.count_ones().into()),
        tests_zero(&format!("s_bcnt0_i32_b{n}"), &[32, n], move |a, _| (n - a.count_ones()).into()),
        keeps_scc(&format!("s_ff1_i32_b{n}"), &[32, n], move |[a, ..]| position(0..n, |at| bit(a, at))),
        keeps_scc(&format!("s_ff0_i32_b{n}"), &[32, n], move |[a, ..]| position(0..n, |at| !bit(a, at))),
        keeps_scc(&format!("s_flbit_i32_b{n}"), &[32, n], move |[a, ..]| position((0..n).rev(), |at| bit(a, at))),
        keeps_scc(leading_sign, &[32, n], move |[a, ..]| position((0..n).rev(), |at| bit(a, at) != bit(a, n - 1))),
        keeps_scc(&format!("s_bitset1_b{n}"), &[n, 32], move |[a, _, old]| old | 1 << count(a)),
        keeps_scc(&format!("s_bitset0_b{n}"), &[n, 32], move |[a, _, old]| old & !(1 << count(a))),
    ];
    let (target, source) = (name('s', 16, n), name('s', 18, n));
    for wanted in [0, 1] {
        let text = format!("s_bitcmp{wanted}_b{n} {source}, s20");
        cases.push(case(text, move |w| w.scc = w.sgprs(18, n) >> (w.s[20] % n) & 1 == wanted));
    }
    let step = n / 32;
    let small_m0 = move |w: &mut Wave| w.s[M0] = w.s[M0] % 5 * step;
    let from = move |w: &mut Wave| w.set_sgprs(16, n, w.sgprs(18 + w.s[M0] as usize, n));
    let to = move |w: &mut Wave| w.set_sgprs(16 + w.s[M0] as usize, n, w.sgprs(18, n));
    cases.push(case(format!("s_movrels_b{n} {target}, {source}"), from).given(small_m0));
    cases.push(case(format!("s_movreld_b{n} {target}, {source}"), to).given(small_m0));
    cases.extend(BITWISE.map(|(op, model)| tests_zero(&format!("s_{op}_b{n}"), &[n; 3], model)));
    cases
}

fn with_exec(n: u32) -> Vec<Case> {
    let inverted_first: [(&str, Binary); 2] = [("andn1", |a, b| !a & b), ("orn1", |a, b| !a | b)];
    let saving = BITWISE.into_iter().chain(inverted_first).map(|(op, model)| (op, model, "saveexec"));
    let writing = [BITWISE[6], inverted_first[0]].map(|(op, model)| (op, model, "wrexec"));
    let make = |(op, model, kind): (&str, Binary, &'static str)| {
        case(format!("s_{op}_{kind}_b{n} {}, {}", name('s', 16, n), name('s', 18, n)), move |w| {
            let (old, new) = (w.sgprs(EXEC, n), truncated(model(w.sgprs(18, n), w.sgprs(EXEC, n)), n));
            w.set_sgprs(16, n, if kind == "wrexec" { new } else { old });
            w.set_sgprs(EXEC, n, new);
            w.scc = new != 0;
        })
    };
    saving.chain(writing).map(make).collect()
}

fn comparisons() -> Vec<Case> {
    let mut cases = Vec::new();
    for (order, test) in ORDERS {
        for (kind, is_signed) in [("i32", true), ("u32", false)] {
            let value =
                move |bits: u32, size| if is_signed { signed(bits.into(), size).into() } else { i128::from(bits) };
            let of_two = move |w: &mut Wave| w.scc = test(value(w.s[18], 32), value(w.s[20], 32));
            cases.push(case(format!("s_cmp_{order}_{kind} s18, s20"), of_two));
            let of_constant = move |w: &mut Wave| w.scc = test(value(w.s[18], 32), value(0xffff, 16));
            cases.push(case(format!("s_cmpk_{order}_{kind} s18, 0xffff"), of_constant));
        }
    }
    for (order, test) in &ORDERS[..2] {
        let model = move |w: &mut Wave| w.scc = test(w.sgprs(18, 64).into(), w.sgprs(20, 64).into());
        cases.push(case(format!("s_cmp_{order}_u64 s[18:19], s[20:21]"), model));
    }
    cases
}

/// These leave the wave as it is.
const HINTS: &str = "s_nop 3; s_version 4; s_waitcnt 0; s_waitcnt_vmcnt null, 0; s_waitcnt_vscnt null, 0
    s_waitcnt_expcnt null, 0; s_waitcnt_lgkmcnt null, 0; s_waitcnt_depctr 0xfffe; s_wakeup; s_sleep 1; s_setprio 1
    s_sethalt 1; s_trap 3; s_icache_inv; s_incperflevel 1; s_decperflevel 1; s_ttracedata; s_ttracedata_imm 1
    s_inst_prefetch 1; s_clause 1; s_wait_idle; s_barrier; s_sendmsg 1; s_sendmsghalt 1; s_gl1_inv; s_dcache_inv
    s_dcache_wb; s_dcache_discard s[8:9], 0; s_dcache_discard_x2 s[8:9], 0; s_atc_probe 7, s[8:9], 0
    s_atc_probe_buffer 7, s[4:7], 0; buffer_gl0_inv; buffer_gl1_inv; v_nop; v_pipeflush; v_clrexcp; ds_nop
    s_cbranch_cdbgsys 9; s_cbranch_cdbguser 9; s_cbranch_cdbgsys_or_user 9; s_cbranch_cdbgsys_and_user 9";

/// A later reading is greater. The readings themselves are the host's, so they are wiped.
fn clock_advances(earlier: &str, later: &str) -> Case {
    let text = format!("{earlier}\n{later}\ns_cmp_lt_u32 s16, s18\ns_mov_b64 s[16:17], 0\ns_mov_b64 s[18:19], 0");
    case(text, |w| {
        w.s[16..20].fill(0);
        w.scc = true;
    })
}

pub fn cases(lanes: usize) -> Vec<Case> {
    let int = |bits: u64| signed(bits, 32);
    let overflows = |exact: i64| (exact as u64, i32::try_from(exact).is_err());
    let carries = |exact: u64| (exact, exact >> 32 != 0);
    let w = &[32; 3];
    let mut cases = vec![
        flagged("s_add_u32", w, move |[a, b, _], _| carries(a + b)),
        flagged("s_addc_u32", w, move |[a, b, _], scc| carries(a + b + u64::from(scc))),
        flagged("s_sub_u32", w, move |[a, b, _], _| carries(a.wrapping_sub(b))),
        flagged("s_subb_u32", w, move |[a, b, _], scc| carries(a.wrapping_sub(b + u64::from(scc)))),
        flagged("s_add_i32", w, move |[a, b, _], _| overflows(int(a) + int(b))),
        flagged("s_sub_i32", w, move |[a, b, _], _| overflows(int(a) - int(b))),
        flagged("s_min_u32", w, |[a, b, _], _| (a.min(b), a < b)),
        flagged("s_max_u32", w, |[a, b, _], _| (a.max(b), a > b)),
        flagged("s_min_i32", w, move |[a, b, _], _| (int(a).min(int(b)) as u64, int(a) < int(b))),
        flagged("s_max_i32", w, move |[a, b, _], _| (int(a).max(int(b)) as u64, int(a) > int(b))),
        keeps_scc("s_mul_i32", w, |[a, b, _]| a * b),
        keeps_scc("s_mul_hi_u32", w, |[a, b, _]| (a * b) >> 32),
        keeps_scc("s_mul_hi_i32", w, move |[a, b, _]| ((int(a) * int(b)) >> 32) as u64),
        tests_zero("s_abs_i32", &w[..2], move |a, _| int(a).unsigned_abs()),
        tests_zero("s_absdiff_i32", w, move |a, b| int(a.wrapping_sub(b)).unsigned_abs()),
        keeps_scc("s_pack_ll_b32_b16", w, |[a, b, _]| a & 0xffff | b << 16),
        keeps_scc("s_pack_lh_b32_b16", w, |[a, b, _]| a & 0xffff | b >> 16 << 16),
        keeps_scc("s_pack_hh_b32_b16", w, |[a, b, _]| a >> 16 | b >> 16 << 16),
        keeps_scc("s_sext_i32_i8", &w[..2], |[a, ..]| a as i8 as u64),
        keeps_scc("s_sext_i32_i16", &w[..2], |[a, ..]| a as i16 as u64),
        keeps_scc("s_bitreplicate_b64_b32", &[64, 32], |[a, ..]| (0..64).map(|at| (a >> (at / 2) & 1) << at).sum()),
        case("s_movk_i32 s16, 0x8001", |w| w.s[16] = 0xffff_8001),
        case("s_cmovk_i32 s16, 0x8001", |w| w.s[16] = if w.scc { 0xffff_8001 } else { w.s[16] }),
        case("s_mulk_i32 s16, 0x8001", |w| w.s[16] = w.s[16].wrapping_mul(0xffff_8001)),
        case("s_addk_i32 s16, 0x8001", |w| {
            (w.s[16], w.scc) = {
                let (sum, overflowed) = (w.s[16] as i32).overflowing_add(-0x7fff);
                (sum as u32, overflowed)
            }
        }),
        case("s_bfe_i32 s16, s18, 0x80014", |w| {
            (w.s[16], w.scc) = ((w.s[18] >> 20) as i8 as u32, w.s[18] >> 20 & 0xff != 0)
        }),
        case("s_movrelsd_2_b32 s16, s24", |w| w.s[19] = w.s[26]).given(|w| w.s[M0] = 3 << 16 | 2),
        case("s_mov_b64 s[16:17], 0.5", |w| w.set_sgprs(16, 64, 0.5f64.to_bits())),
        case("s_mov_b64 s[16:17], -16", |w| w.set_sgprs(16, 64, -16i64 as u64)),
        case("s_mov_b64 s[16:17], 0x80000001", |w| w.set_sgprs(16, 64, 0x8000_0001)),
        case("s_mov_b64 s[16:17], src_shared_base", |w| w.set_sgprs(16, 64, u64::from(SHARED_APERTURE) << 32)),
        case("s_mov_b32 s16, src_scc", |w| w.s[16] = w.scc.into()),
        case("s_mov_b32 s16, src_vccz", |w| w.s[16] = (w.mask(VCC) == 0).into())
            .given(|w| w.set_mask(VCC, w.scc.into())),
        case("s_mov_b64 null, s[16:17]\n s_mov_b32 s16, null", |w| w.s[16] = 0),
        case("s_get_waveid_in_workgroup s16", |w| w.s[16] = 0),
        case("s_getreg_b32 s16, hwreg(HW_REG_SH_MEM_BASES, 16, 16)", |w| w.s[16] = SHARED_APERTURE >> 16),
        case("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 1\n s_getreg_b32 s16, hwreg(HW_REG_MODE)", |w| {
            w.s[16] = 0x1d0
        }),
        case("s_mov_b32 s16, 2\n s_setreg_b32 hwreg(1, 6, 2), s16\n s_getreg_b32 s16, hwreg(1, 4, 4)", |w| {
            w.s[16] = 11
        }),
        clock_advances("s_memtime s[16:17]", "s_memtime s[18:19]"),
        clock_advances("s_memrealtime s[16:17]", "s_memrealtime s[18:19]"),
        clock_advances("s_getreg_b32 s16, hwreg(29, 0, 20)", "s_getreg_b32 s18, hwreg(29)"),
        case(HINTS.replace(';', "\n"), |_| ()),
    ];
    cases.extend(
        (1..=4).map(|by| flagged(&format!("s_lshl{by}_add_u32"), w, move |[a, b, _], _| carries((a << by) + b))),
    );
    cases.extend([of_both_sizes(32), of_both_sizes(64), with_exec(32), comparisons()].concat());
    if lanes == 64 {
        cases.extend(with_exec(64));
    }
    cases
}
