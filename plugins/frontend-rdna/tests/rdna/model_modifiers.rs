//! Input and output modifiers, operand selection, and the float modes.

use crate::model_float::{flushed, max, min};
use crate::numbers::Data::{Double, Half, Integer, Single};
use crate::numbers::{halves_around, signed, truncated};
use crate::wave::{Case, VCC, Wave, case, vector};

fn saturate(number: f64) -> f64 {
    min(max(number, 0.0), 1.0)
}

/// Runs a case under another MODE: rounding in bits 0 to 3, denormals in 4 to 7, then DX10_CLAMP and IEEE.
fn under(mode: u32, case: Case) -> Case {
    Case { text: format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE), {mode}\n {}", case.text), ..case }
}

fn single(text: &str, model: impl Fn([f64; 3]) -> f64 + 'static) -> Case {
    let sources = |w: &Wave, lane| [2, 4, 6].map(|first| Single.value(w.vgprs(lane, first, 32)));
    case(text, move |w| w.assign(0, 32, |w, lane| Single.bits(model(sources(w, lane))))).on(Single, Single)
}

fn output_modifiers() -> Vec<Case> {
    let product = |[a, b, _]: [f64; 3]| flushed(flushed(a) * flushed(b));
    let mut cases = vec![
        single("v_fma_f32 v0, -v2, |v4|, -|v6|", |[a, b, c]| (-a).mul_add(b.abs(), -c.abs())),
        single("v_subrev_f32 v0, -v2, |v4|", |[a, b, _]| b.abs() + a),
        single("v_add_f32 v0, v2, v4 clamp", |[a, b, _]| saturate(a + b)),
        single("v_cvt_f32_u32 v0, 7 clamp", |_| 1.0),
        under(
            0xf0,
            single("v_add_f32 v0, v2, v4 clamp", |[a, b, _]| if (a + b).is_nan() { a + b } else { saturate(a + b) }),
        ),
        // Kept denormals and IEEE mode each turn the output modifier off.
        single("v_mul_f32 v0, v2, v4 mul:2", |[a, b, _]| a * b),
        under(0x300, single("v_mul_f32 v0, v2, v4 mul:2", product)),
        under(0x100, single("v_mul_f32 v0, v2, v4", product)),
        under(0x110, single("v_add_f32 v0, v2, v4", |[a, b, _]| flushed(a + b))),
        under(0x120, single("v_add_f32 v0, v2, v4", |[a, b, _]| flushed(a) + flushed(b))),
        single("s_denorm_mode 0\n v_mul_f32 v0, v2, v4", product),
        case("v_cndmask_b32 v0, -v2, |v4|, VCC", |w| {
            let pick = |w: &Wave, lane: usize| {
                [w.v[lane][2] ^ 1 << 31, w.v[lane][4] << 1 >> 1][(w.mask(VCC) >> lane & 1) as usize]
            };
            w.assign(0, 32, |w, lane| pick(w, lane).into());
        }),
        vector("v_add_f64", &[64; 3], "clamp", |[a, b, _]| saturate(Double.value(a) + Double.value(b)).to_bits())
            .on(Double, Double),
        vector("v_add_f64", &[64; 2], ", 0x40090000", |[a, ..]| (Double.value(a) + 3.125).to_bits()).on(Double, Double),
        under(
            1 << 23 | 0xf0,
            vector("v_cvt_f16_f32", &[16, 32], "", |[a, ..]| match Single.value(a) {
                number if number.is_finite() => Half.bits(number.clamp(-65504.0, 65504.0)),
                number => Half.bits(number),
            }),
        )
        .on(Single, Half),
    ];
    for (modifier, factor) in [("mul:2", 2.0), ("mul:4", 4.0), ("div:2", 0.5)] {
        let scaled = move |sources| flushed((product(sources) + 0.0) * factor);
        cases.push(under(0x100, single(&format!("v_mul_f32 v0, v2, v4 {modifier}"), scaled)));
        cases.push(under(
            0x100,
            single(&format!("v_mul_f32 v0, v2, v4 clamp {modifier}"), move |it| saturate(scaled(it))),
        ));
    }
    cases
}

/// Picks among the two neighbours of a number, the one towards zero first: up, down, or towards zero.
fn directed<T>(rounding: u32, number: f64, [inner, outer]: [T; 2]) -> T {
    if rounding == if number > 0.0 { 1 } else { 2 } { outer } else { inner }
}

fn rounding_modes() -> Vec<Case> {
    let mut cases = Vec::new();
    for rounding in 1..4 {
        let to_single = move |exact: f64| {
            let nearest = exact as f32;
            let step = |by: i32| f32::from_bits(nearest.to_bits().wrapping_add_signed(by));
            let [inner, outer] = match f64::from(nearest).abs() - exact.abs() {
                0.0 => [nearest; 2],
                excess if excess > 0.0 => [step(-1), nearest],
                excess if excess < 0.0 => [nearest, step(1)],
                _ => [nearest; 2],
            };
            Single.bits(directed(rounding, exact, [inner, outer]).into())
        };
        let to_half = move |exact: f64| directed(rounding, exact, halves_around(exact));
        // Terms that cancel give -0 when rounding down.
        let sum = move |a: f64, b: f64| if rounding == 2 { -(-a - b) } else { a + b };
        let close_together = |w: &mut Wave| {
            (0..64).for_each(|lane| {
                [2, 4].iter().for_each(|&at| w.v[lane][at] = w.v[lane][at] & 0x83ff_ffff | 0x3c00_0000)
            })
        };
        let mad = move |[a, b, c]: [u64; 3]| {
            let product = Single.value(to_single(Single.value(a) * Single.value(b)));
            to_single(sum(product, Single.value(c)))
        };
        // From 1/2 to 8, so that nothing is flushed and a double holds the sum.
        let middling = |w: &mut Wave| {
            (0..64).for_each(|lane| {
                [2, 4, 6].iter().for_each(|&at| w.v[lane][at] = (w.v[lane][at] & 0x81ff_ffff) + 0x3f00_0000)
            })
        };
        let modes = [
            vector("v_mad_f32", &[32; 4], "", mad).on(Single, Single).given(middling),
            vector("v_mad_legacy_f32", &[32; 4], "", mad).on(Single, Single).given(middling),
            vector("v_mul_legacy_f32", &[32; 3], "", move |[a, b, _]| match [a, b].map(|it| Single.value(it)) {
                [0.0, _] | [_, 0.0] => 0,
                [a, b] => to_single(a * b),
            })
            .on(Single, Single),
            vector("v_ldexp_f32", &[32; 3], "", move |[a, b, _]| to_single(Single.value(a) * 2f64.powi(b as i32)))
                .on(Single, Single)
                .given(|w| (0..64).for_each(|lane| w.v[lane][4] = (w.v[lane][4] % 600).wrapping_sub(300))),
            vector("v_mul_f32", &[32; 3], "", move |[a, b, _]| to_single(Single.value(a) * Single.value(b)))
                .on(Single, Single),
            vector("v_sub_f32", &[32; 3], "", move |[a, b, _]| to_single(sum(Single.value(a), -Single.value(b))))
                .on(Single, Single)
                .given(close_together),
            vector("v_cvt_f32_u32", &[32; 2], "", move |[a, ..]| to_single(a as f64)),
            vector("v_cvt_f32_f64", &[32, 64], "", move |[a, ..]| to_single(Double.value(a))).on(Double, Single),
            vector("v_cvt_f16_f32", &[16, 32], "", move |[a, ..]| to_half(Single.value(a))).on(Single, Half),
            vector("v_add_f16", &[16; 3], "", move |[a, b, _]| to_half(sum(Half.value(a), Half.value(b))))
                .on(Half, Half),
        ];
        cases.extend(modes.map(|case| Case { text: format!("s_round_mode {}\n {}", rounding * 5, case.text), ..case }));
        // The exact sum is just above 1, and needs more bits than a double has.
        let tiny =
            single(
                "v_fma_f32 v0, 1.0, 1.0, 0x10000000",
                move |_| if rounding == 1 { 1f32.next_up().into() } else { 1.0 },
            );
        cases.push(under(0xf0 | rounding, tiny));
    }
    cases
}

fn selections() -> Vec<Case> {
    let parts = [
        ("BYTE_0", 0, 8),
        ("BYTE_1", 8, 8),
        ("BYTE_2", 16, 8),
        ("BYTE_3", 24, 8),
        ("WORD_0", 0, 16),
        ("WORD_1", 16, 16),
        ("DWORD", 0, 32),
    ];
    let mut cases = Vec::new();
    for (index, (target, low, size)) in parts.into_iter().enumerate() {
        for (step, unused) in ["PAD", "SEXT", "PRESERVE"].into_iter().enumerate() {
            let (first, second) = (parts[(index + step + 1) % 7], parts[(index + 2 * step + 3) % 7]);
            let selects = format!("src0_sel:{} src1_sel:{}", first.0, second.0);
            let sources = move |w: &Wave, lane| {
                (
                    signed(w.vgprs(lane, 2, 32) >> first.1, first.2),
                    truncated(w.vgprs(lane, 4, 32) >> second.1, second.2),
                )
            };
            let result = move |w: &Wave, lane| {
                let ((a, b), old) = (sources(w, lane), w.vgprs(lane, 0, 32));
                let difference = (a as u64).wrapping_sub(b);
                match unused {
                    "PAD" => truncated(difference, size) << low,
                    "SEXT" => (signed(difference, size) as u64) << low,
                    _ => old & !(truncated(!0, size) << low) | truncated(difference, size) << low,
                }
            };
            let text =
                format!("v_sub_nc_u32_sdwa v0, sext(v2), v4 dst_sel:{target} dst_unused:UNUSED_{unused} {selects}");
            cases.push(case(text, move |w| w.assign(0, 32, result)));
            cases.push(case(format!("v_cmp_lt_i32_sdwa VCC, sext(v2), v4 {selects}"), move |w| {
                w.set_mask(VCC, w.ballot(|lane| sources(w, lane).0 < signed(sources(w, lane).1, 32)));
            }));
        }
    }
    cases
}

fn halves() -> Vec<Case> {
    let half = |w: &Wave, lane, at, high: u32| Half.value(w.vgprs(lane, at, 32) >> (16 * high));
    let into_high = |w: &mut Wave, value: &dyn Fn(&Wave, usize) -> f64| {
        w.assign(0, 32, |w, lane| w.vgprs(lane, 0, 16) | Half.bits(value(w, lane)) << 16);
    };
    let mixed = move |w: &Wave, lane| half(w, lane, 2, 1).mul_add(-half(w, lane, 4, 0).abs(), 0.5);
    let mix = "v2, -|v4|, 0.5 op_sel:[1,0,0] op_sel_hi:[1,1,0]";
    let rounded = move |w: &Wave, lane| Single.value(Single.bits(mixed(w, lane)));
    let cases = [
        case("v_fma_f16 v0, v2, -v4, v6 op_sel:[1,0,1,1]", move |w| {
            into_high(w, &|w, lane| half(w, lane, 2, 1).mul_add(-half(w, lane, 4, 0), half(w, lane, 6, 1)));
        }),
        case("v_pk_add_f16 v0, v2, v4 op_sel:[1,0] op_sel_hi:[0,0] neg_lo:[0,1] neg_hi:[1,0] clamp", move |w| {
            let sums =
                |w: &Wave, lane| [half(w, lane, 2, 1) - half(w, lane, 4, 0), half(w, lane, 4, 0) - half(w, lane, 2, 0)];
            w.assign(0, 32, |w, lane| {
                sums(w, lane).iter().rev().fold(0, |word, sum| word << 16 | Half.bits(saturate(*sum)))
            });
        }),
        case(format!("v_fma_mixlo_f16 v0, {mix}"), move |w| w.assign(0, 16, |w, lane| Half.bits(rounded(w, lane)))),
        case(format!("v_fma_mixhi_f16 v0, {mix}"), move |w| into_high(w, &rounded)),
        // Each half is written, and then read back.
        case(
            "v_max3_f16 v0, v2, v2, v2 op_sel:[0,0,0,1]\n v_mul_f16 v0, 2.0, v4
             v_fma_f16 v1, v0, 1.0, v0 op_sel:[1,0,0,0]",
            move |w| {
                into_high(w, &|w, lane| half(w, lane, 2, 0));
                w.assign(0, 16, |w, lane| Half.bits(2.0 * half(w, lane, 4, 0)));
                w.assign(1, 16, |w, lane| Half.bits(half(w, lane, 0, 1) + half(w, lane, 0, 0)));
            },
        ),
    ];
    let whole =
        case(format!("v_fma_mix_f32 v0, {mix}"), move |w| w.assign(0, 32, |w, lane| Single.bits(mixed(w, lane))));
    // In IEEE mode a signalling NaN wins a minimum, and comes out quiet.
    let signalling = case("v_min_f16 v0, 0x7d23, v2", |w| w.assign(0, 16, |_, _| 0x7f23)).on(Half, Integer);
    let signalling = under(0x3f0, signalling.given(|w| (0..64).for_each(|lane| w.v[lane][2] = 0x3555)));
    // Outside it, a sum gives its first NaN as it is.
    let passed_on =
        case("v_pk_add_f16 v0, v2, v2 op_sel:[0,1] op_sel_hi:[1,0] clamp", |w| w.assign(0, 32, |_, _| 0x7e00_fd23));
    let passed_on =
        under(0xf0, passed_on.on(Half, Integer).given(|w| (0..64).for_each(|lane| w.v[lane][2] = 0x7e00_fd23)));
    cases.into_iter().map(|case| case.on(Half, Half)).chain([whole.on(Half, Single), signalling, passed_on]).collect()
}

pub fn cases(_: usize) -> Vec<Case> {
    [output_modifiers(), rounding_modes(), selections(), halves()].concat()
}
