//! Integer instructions of the vector ALU.

use crate::model_scalar::ORDERS;
use crate::numbers::{signed, truncated};
use crate::wave::{Case, M0, VCC, Wave, case, comparisons, vector};

fn int(bits: u64) -> i64 {
    signed(bits, 32)
}

fn fields(word: u64, size: u32) -> impl Iterator<Item = u64> {
    (0..32 / size).map(move |at| truncated(word >> (at * size), size))
}

fn number(bits: u64, size: u32, is_signed: bool) -> i128 {
    if is_signed { signed(bits, size).into() } else { truncated(bits, size).into() }
}

fn clamped(exact: i128, size: u32, is_signed: bool) -> u64 {
    let least = if is_signed { -(1 << (size - 1)) } else { 0 };
    exact.clamp(least, least + (1 << size) - 1) as u64
}

fn sad(a: u64, b: u64, size: u32, masked: bool) -> u64 {
    fields(a, size).zip(fields(b, size)).filter(|(_, b)| !masked || *b != 0).map(|(a, b)| a.abs_diff(b)).sum()
}

type Exact = fn([i128; 3]) -> i128;

/// Instructions whose exact result wraps, or saturates with `clamp`. The sizes start with the result's.
fn arithmetic() -> Vec<Case> {
    let [add, sub, mul, mad]: [Exact; 4] =
        [|[a, b, _]| a + b, |[a, b, _]| a - b, |[a, b, _]| a * b, |[a, b, c]| a * b + c];
    let rows: [(&str, &[u32], Exact); 17] = [
        ("v_add_nc_u32", &[32; 3], add),
        ("v_sub_nc_u32", &[32; 3], sub),
        ("v_subrev_nc_u32", &[32; 3], |[a, b, _]| b - a),
        ("v_add_nc_i32", &[32; 3], add),
        ("v_sub_nc_i32", &[32; 3], sub),
        ("v_add_nc_u16", &[16; 3], add),
        ("v_sub_nc_u16", &[16; 3], sub),
        ("v_add_nc_i16", &[16; 3], add),
        ("v_sub_nc_i16", &[16; 3], sub),
        ("v_mad_u16", &[16; 4], mad),
        ("v_mad_i16", &[16; 4], mad),
        ("v_mad_u32_u16", &[32, 16, 16, 32], mad),
        ("v_mad_i32_i16", &[32, 16, 16, 32], mad),
        ("v_mul_u32_u24", &[32, 24, 24], mul),
        ("v_mul_i32_i24", &[32, 24, 24], mul),
        ("v_mad_u32_u24", &[32, 24, 24, 32], mad),
        ("v_mad_i32_i24", &[32, 24, 24, 32], mad),
    ];
    let mut cases = Vec::new();
    for flags in ["", "clamp"] {
        let finish =
            move |exact, size, is_signed| if flags.is_empty() { exact as u64 } else { clamped(exact, size, is_signed) };
        for (mnemonic, sizes, exact) in rows {
            let is_signed = mnemonic.contains("_i");
            let source =
                move |bits: [u64; 3], at: usize| number(bits[at], *sizes.get(at + 1).unwrap_or(&32), is_signed);
            let model = move |bits| finish(exact([0, 1, 2].map(|at| source(bits, at))), sizes[0], is_signed);
            cases.push(vector(mnemonic, sizes, flags, model));
        }
        for (kind, is_signed) in [('u', false), ('i', true)] {
            for (op, count, exact) in [("add", 3, add), ("sub", 3, sub), ("mad", 4, mad)] {
                let model = move |halves: [u64; 3]| {
                    finish(exact(halves.map(|half| number(half, 16, is_signed))), 16, is_signed)
                };
                cases.push(packed(&format!("v_pk_{op}_{kind}16"), count, flags, model));
            }
            for size in [4, 8, 16] {
                let model = move |[a, b, c]: [u64; 3]| {
                    let products = fields(a, size).zip(fields(b, size));
                    let sum: i128 =
                        products.map(|(a, b)| number(a, size, is_signed) * number(b, size, is_signed)).sum();
                    finish(sum + number(c, 32, is_signed), 32, is_signed)
                };
                cases.push(vector(&format!("v_dot{}_{kind}32_{kind}{size}", 32 / size), &[32; 4], flags, model));
                cases.extend(
                    (size == 8 && is_signed && flags.is_empty()).then(|| vector("v_dot4c_i32_i8", &[32; 3], "", model)),
                );
            }
            cases.push(case(format!("v_mad_{kind}64_{kind}32 v[0:1], VCC, v2, v4, v[6:7] {flags}"), move |w| {
                let source = |w: &Wave, lane, first, size| number(w.vgprs(lane, first, size), size, is_signed);
                let exact = |w: &Wave, lane| source(w, lane, 2, 32) * source(w, lane, 4, 32) + source(w, lane, 6, 64);
                w.set_mask(VCC, w.ballot(|lane| exact(w, lane) >> 64 & 1 == 1));
                w.assign(0, 64, |w, lane| finish(exact(w, lane), 64, is_signed));
            }));
        }
        let sums: [(&str, Exact); 3] =
            [("add", |[a, b, c]| a + b + c), ("sub", |[a, b, c]| a - b - c), ("subrev", |[a, b, c]| b - a - c)];
        for ((op, exact), (middle, carry_in)) in
            sums.into_iter().flat_map(|sum| [(sum, ("", "")), (sum, ("_ci", ", VCC"))])
        {
            cases.push(case(format!("v_{op}_co{middle}_u32 v0, VCC, v2, v4{carry_in} {flags}"), move |w| {
                let carries = if middle.is_empty() { 0 } else { w.mask(VCC) };
                let exact = |w: &Wave, lane: usize| {
                    exact([w.v[lane][2].into(), w.v[lane][4].into(), (carries >> lane & 1).into()])
                };
                w.set_mask(VCC, w.ballot(|lane| exact(w, lane) >> 32 != 0));
                w.assign(0, 32, |w, lane| finish(exact(w, lane), 32, false));
            }));
        }
    }
    cases
}

/// One model for each half.
pub fn packed(mnemonic: &str, operands: usize, flags: &str, model: impl Fn([u64; 3]) -> u64 + 'static) -> Case {
    let half = move |words: [u64; 3], low: u32| (model(words.map(|word| word >> low & 0xffff)) & 0xffff) << low;
    vector(mnemonic, &[32; 4][..operands], flags, move |words| half(words, 0) | half(words, 16))
}

fn orders() -> Vec<Case> {
    let mut cases = Vec::new();
    for (kind, is_signed) in [('u', false), ('i', true)] {
        for size in [16, 32] {
            let nth = move |count: usize, place: usize| {
                move |bits: [u64; 3]| {
                    let mut numbers = bits.map(|bits| number(bits, size, is_signed));
                    numbers[..count].sort_unstable();
                    numbers[place] as u64
                }
            };
            for (op, count, place) in [("min", 2, 0), ("max", 2, 1), ("min3", 3, 0), ("med3", 3, 1), ("max3", 3, 2)] {
                cases.push(vector(&format!("v_{op}_{kind}{size}"), &[size; 4][..=count], "", nth(count, place)));
                if (size, count) == (16, 2) {
                    cases.push(packed(&format!("v_pk_{op}_{kind}16"), 3, "", nth(count, place)));
                }
            }
        }
        for size in [16, 32, 64] {
            for (order, test) in ORDERS {
                let test = move |a, b| test(number(a, size, is_signed), number(b, size, is_signed));
                cases.extend(comparisons(&format!("{}_{kind}{size}", order.replace("lg", "ne")), [size; 2], test));
            }
            for (order, outcome) in [("f", false), ("t", true)].into_iter().filter(|_| size > 16) {
                cases.extend(comparisons(&format!("{order}_{kind}{size}"), [size; 2], move |_, _| outcome));
            }
        }
    }
    cases
}

fn shifts() -> Vec<Case> {
    let mut cases = Vec::new();
    for size in [16, 32, 64] {
        for op in ["lshlrev_b", "lshrrev_b", "ashrrev_i"] {
            let model = move |[count, a, _]: [u64; 3]| match (op, count % u64::from(size)) {
                ("lshlrev_b", count) => a << count,
                ("lshrrev_b", count) => a >> count,
                (_, count) => (signed(a, size) >> count) as u64,
            };
            cases.push(vector(&format!("v_{op}{size}"), &[size, size.min(32), size], "", model));
            cases.extend((size == 16).then(|| packed(&format!("v_pk_{op}16"), 3, "", model)));
        }
    }
    cases
}

fn permute([high, low, selectors]: [u64; 3]) -> u64 {
    let bytes = (high << 32 | low).to_le_bytes();
    let pick = |selector: u64| match selector as usize {
        at @ 0..8 => bytes[at],
        at @ 8..12 => (bytes[2 * (at - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    };
    fields(selectors, 8).zip([0, 8, 16, 24]).map(|(selector, at)| u64::from(pick(selector)) << at).sum()
}

fn relative_moves() -> Vec<Case> {
    let moved = |w: &mut Wave, to: u32, from: u32| w.assign(to as usize, 32, |w, lane| w.v[lane][from as usize].into());
    let swapped =
        |w: &mut Wave, a: u32, b: u32| w.active().into_iter().for_each(|lane| w.v[lane].swap(a as usize, b as usize));
    let cases = [
        case("v_movrels_b32 v0, v2", move |w| moved(w, 0, 2 + w.s[M0])),
        case("v_movreld_b32 v3, v2", move |w| moved(w, 3 + w.s[M0], 2)),
        case("v_movrelsd_b32 v3, v2", move |w| moved(w, 3 + w.s[M0], 2 + w.s[M0])),
        case("s_mov_b32 m0, 5\n v_movrelsd_b32 v3, v2", move |w| (w.s[M0], ()) = (5, moved(w, 8, 7))),
        case("v_movrels_b32_dpp v0, v2 row_mirror fi:1", |w| {
            w.assign(0, 32, |w, lane| w.v[lane ^ 15][2 + w.s[M0] as usize].into())
        }),
        case("v_movreld_b32_dpp v3, v2 row_mirror fi:1", |w| {
            w.assign(3 + w.s[M0] as usize, 32, |w, lane| w.v[lane ^ 15][2].into())
        }),
        case("v_movrelsd_b32_sdwa v3, v2 dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_2", |w| {
            let further = w.s[M0] as usize;
            w.assign(3 + further, 16, |w, lane| (w.v[lane][2 + further] >> 16 & 0xff).into())
        }),
        case("v_swap_b32 v3, v2", move |w| swapped(w, 3, 2)),
    ];
    let split = [
        case("v_movrelsd_2_b32 v3, v2", move |w| moved(w, 3 + (w.s[M0] >> 16), 2 + w.s[M0] % 8)),
        case("v_swaprel_b32 v3, v2", move |w| swapped(w, 3 + (w.s[M0] >> 16), 2 + w.s[M0] % 8)),
    ];
    let split = split.map(|case| case.given(|w| w.s[M0] &= 0x7_0007));
    cases.into_iter().map(|case| case.given(|w| w.s[M0] %= 11)).chain(split).collect()
}

pub fn cases(_: usize) -> Vec<Case> {
    type Model = fn([u64; 3]) -> u64;
    let rows: [(&str, usize, Model); 40] = [
        ("v_mov_b32", 2, |[a, ..]| a),
        ("v_not_b32", 2, |[a, ..]| !a),
        ("v_bfrev_b32", 2, |[a, ..]| a.reverse_bits() >> 32),
        ("v_ffbh_u32", 2, |[a, ..]| if a == 0 { !0 } else { (a as u32).leading_zeros().into() }),
        ("v_ffbl_b32", 2, |[a, ..]| if a == 0 { !0 } else { a.trailing_zeros().into() }),
        ("v_ffbh_i32", 2, |[a, ..]| (1..32).find(|at| a >> (31 - at) & 1 != a >> 31).unwrap_or(!0)),
        ("v_sat_pk_u8_i16", 2, |[a, ..]| (signed(a, 16).clamp(0, 255) | signed(a >> 16, 16).clamp(0, 255) << 8) as u64),
        ("v_and_b32", 3, |[a, b, _]| a & b),
        ("v_or_b32", 3, |[a, b, _]| a | b),
        ("v_xor_b32", 3, |[a, b, _]| a ^ b),
        ("v_xnor_b32", 3, |[a, b, _]| !(a ^ b)),
        ("v_mul_lo_u32", 3, |[a, b, _]| a * b),
        ("v_mul_lo_i32", 3, |[a, b, _]| a * b),
        ("v_mul_hi_u32", 3, |[a, b, _]| (a * b) >> 32),
        ("v_mul_hi_i32", 3, |[a, b, _]| ((int(a) * int(b)) >> 32) as u64),
        ("v_mul_hi_u32_u24", 3, |[a, b, _]| (truncated(a, 24) * truncated(b, 24)) >> 32),
        ("v_mul_hi_i32_i24", 3, |[a, b, _]| ((signed(a, 24) * signed(b, 24)) >> 32) as u64),
        ("v_bfm_b32", 3, |[a, b, _]| ((1 << (a % 32)) - 1) << (b % 32)),
        ("v_bcnt_u32_b32", 3, |[a, b, _]| u64::from(a.count_ones()) + b),
        ("v_cvt_pk_u16_u32", 3, |[a, b, _]| a.min(0xffff) | b.min(0xffff) << 16),
        ("v_cvt_pk_i16_i32", 3, |[a, b, _]| {
            clamped(int(a).into(), 16, true) & 0xffff | clamped(int(b).into(), 16, true) << 16
        }),
        ("v_bfe_u32", 4, |[a, b, c]| a >> (b % 32) & ((1 << (c % 32)) - 1)),
        (
            "v_bfe_i32",
            4,
            |[a, b, c]| if c % 32 == 0 { 0 } else { signed((int(a) >> (b % 32)) as u64, c as u32 % 32) as u64 },
        ),
        ("v_bfi_b32", 4, |[a, b, c]| a & b | !a & c),
        ("v_alignbit_b32", 4, |[a, b, c]| (a << 32 | b) >> (c % 32)),
        ("v_alignbyte_b32", 4, |[a, b, c]| (a << 32 | b) >> (c % 4 * 8)),
        ("v_perm_b32", 4, permute),
        ("v_lerp_u8", 4, |[a, b, c]| {
            [0, 8, 16, 24].iter().map(|at| (((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) / 2) << at).sum()
        }),
        ("v_sad_u8", 4, |[a, b, c]| sad(a, b, 8, false) + c),
        ("v_msad_u8", 4, |[a, b, c]| sad(a, b, 8, true) + c),
        ("v_sad_hi_u8", 4, |[a, b, c]| (sad(a, b, 8, false) << 16) + c),
        ("v_sad_u16", 4, |[a, b, c]| sad(a, b, 16, false) + c),
        ("v_sad_u32", 4, |[a, b, c]| a.abs_diff(b) + c),
        ("v_xor3_b32", 4, |[a, b, c]| a ^ b ^ c),
        ("v_or3_b32", 4, |[a, b, c]| a | b | c),
        ("v_and_or_b32", 4, |[a, b, c]| a & b | c),
        ("v_xad_u32", 4, |[a, b, c]| (a ^ b) + c),
        ("v_add3_u32", 4, |[a, b, c]| a + b + c),
        ("v_lshl_add_u32", 4, |[a, b, c]| (a << (b % 32)) + c),
        ("v_add_lshl_u32", 4, |[a, b, c]| (a + b) << (c % 32)),
    ];
    let mut cases = rows.map(|(mnemonic, operands, model)| vector(mnemonic, &[32; 4][..operands], "", model)).to_vec();
    let quad = |masked| {
        move |[a, b, c]: [u64; 3]| {
            (0..4)
                .map(|at| ((sad(a >> (8 * at), b, 8, masked) + (c >> (16 * at) & 0xffff)) & 0xffff) << (16 * at))
                .sum()
        }
    };
    cases.extend([
        vector("v_lshl_or_b32", &[32; 4], "", |[a, b, c]| a << (b % 32) | c),
        vector("v_mul_lo_u16", &[16; 3], "", |[a, b, _]| a * b),
        packed("v_pk_mul_lo_u16", 3, "", |[a, b, _]| a * b),
        vector("v_qsad_pk_u16_u8", &[64, 64, 32, 64], "", quad(false)),
        vector("v_mqsad_pk_u16_u8", &[64, 64, 32, 64], "", quad(true)),
        case("v_mqsad_u32_u8 v[12:15], v[2:3], v4, v[8:11]", |w| {
            let sum = |w: &Wave, lane, at: usize| sad(w.vgprs(lane, 2, 64) >> (8 * at), w.vgprs(lane, 4, 32), 8, true);
            (0..4).for_each(|at| w.assign(12 + at, 32, |w, lane| sum(w, lane, at) + w.vgprs(lane, 8 + at, 32)));
        }),
        case("v_cndmask_b32 v0, v2, v4, VCC", |w| {
            w.assign(0, 32, |w, lane| w.vgprs(lane, 2 + 2 * (w.mask(VCC) >> lane & 1) as usize, 32))
        }),
        vector("v_alignbit_b32", &[32; 3], ", 7", |[a, b, _]| (a << 32 | b) >> 7),
    ]);
    for selectors in [0x0b08_0c03, 0x0d07_0a09] {
        cases.push(vector("v_perm_b32", &[32; 3], &format!(", {selectors}"), move |[a, b, _]| {
            permute([a, b, selectors])
        }));
    }
    [cases, arithmetic(), orders(), shifts(), relative_moves()].concat()
}
