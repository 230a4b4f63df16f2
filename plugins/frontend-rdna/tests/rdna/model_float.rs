//! Float instructions, with denormals kept and rounding to nearest. Models work in `f64`.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::f64::consts::{FRAC_2_PI, TAU};

use crate::model_integer::packed;
use crate::numbers::Data::{self, Double, Half, Integer, Single};
use crate::numbers::{halves_around, signed};
use crate::wave::{Case, Wave, case, comparisons, name, vector};

type Model = fn([f64; 3]) -> f64;

pub fn min(a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_le() { a } else { b }
}

pub fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}

fn median([a, b, c]: [f64; 3]) -> f64 {
    let mut sorted = [a, b, c];
    sorted.sort_by(f64::total_cmp);
    if sorted.iter().any(|number| number.is_nan()) { min(min(a, b), c) } else { sorted[1] }
}

/// As an f32, and zero if that is denormal.
pub fn flushed(number: f64) -> f64 {
    if (number as f32).is_subnormal() { 0f64.copysign(number) } else { (number as f32).into() }
}

fn legacy_product(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

fn fused([a, b, c]: [f64; 3]) -> f64 {
    (a as f32).mul_add(b as f32, c as f32).into()
}

fn mad(sources: [f64; 3]) -> f64 {
    let [a, b, c] = sources.map(flushed);
    flushed(flushed(a * b) + c)
}

fn mad_legacy(sources: [f64; 3]) -> f64 {
    let [a, b, c] = sources.map(flushed);
    flushed(flushed(legacy_product(a, b)) + c)
}

fn frexp(number: f64) -> (f64, i32) {
    let (mut mantissa, mut exponent) = (number, 0);
    while mantissa.is_finite() && mantissa != 0.0 && !(0.5..1.0).contains(&mantissa.abs()) {
        (mantissa, exponent) =
            if mantissa.abs() < 0.5 { (mantissa * 2.0, exponent - 1) } else { (mantissa / 2.0, exponent + 1) };
    }
    (mantissa, exponent)
}

/// The face, s, t and the major component.
fn cube([x, y, z]: [f64; 3]) -> [f64; 4] {
    match () {
        () if z.abs() >= x.abs() && z.abs() >= y.abs() => {
            if z < 0.0 {
                [5.0, -x, -y, z]
            } else {
                [4.0, x, -y, z]
            }
        }
        () if y.abs() >= x.abs() => {
            if y < 0.0 {
                [3.0, x, -z, y]
            } else {
                [2.0, x, z, y]
            }
        }
        () => {
            if x < 0.0 {
                [1.0, z, -y, x]
            } else {
                [0.0, -z, -y, x]
            }
        }
    }
}

/// Each row: the start of the mnemonic, its sizes, how many operands are written out, and its model.
const ARITHMETIC: [(&str, &str, usize, Model); 32] = [
    ("add", "16 32 64 pk", 3, |[a, b, _]| a + b),
    ("sub", "16 32", 3, |[a, b, _]| a - b),
    ("subrev", "16 32", 3, |[a, b, _]| b - a),
    ("mul", "16 32 64 pk", 3, |[a, b, _]| a * b),
    ("fma", "16 64 pk", 4, |[a, b, c]| a.mul_add(b, c)),
    ("fma", "32", 4, fused),
    ("fmac", "16 pk", 3, |[a, b, c]| a.mul_add(b, c)),
    ("fmac", "32", 3, fused),
    ("mad", "32", 4, mad),
    ("mac", "32", 3, mad),
    ("mad_legacy", "32", 4, mad_legacy),
    ("mac_legacy", "32", 3, mad_legacy),
    ("mul_legacy", "32", 3, |[a, b, _]| legacy_product(a, b)),
    (
        "mullit",
        "32",
        4,
        |[a, b, c]| if b > f32::MIN.into() && c > 0.0 { legacy_product(a, b) } else { f32::MIN.into() },
    ),
    ("min", "16 32 64 pk", 3, |[a, b, _]| min(a, b)),
    ("max", "16 32 64 pk", 3, |[a, b, _]| max(a, b)),
    ("min3", "16 32", 4, |[a, b, c]| min(min(a, b), c)),
    ("max3", "16 32", 4, |[a, b, c]| max(max(a, b), c)),
    ("med3", "16 32", 4, median),
    ("floor", "16 32 64", 2, |[a, ..]| a.floor()),
    ("ceil", "16 32 64", 2, |[a, ..]| a.ceil()),
    ("trunc", "16 32 64", 2, |[a, ..]| a.trunc()),
    ("rndne", "16 32 64", 2, |[a, ..]| a.round_ties_even()),
    ("frexp_mant", "16 32 64", 2, |[a, ..]| frexp(a).0),
    ("cubeid", "32", 4, |direction| cube(direction)[0]),
    ("cubesc", "32", 4, |direction| cube(direction)[1]),
    ("cubetc", "32", 4, |direction| cube(direction)[2]),
    ("cubema", "32", 4, |direction| 2.0 * cube(direction)[3] + 0.0),
    ("rcp", "16 64", 2, |[a, ..]| 1.0 / a),
    ("rsq", "16 64", 2, |[a, ..]| 1.0 / a.sqrt()),
    ("sqrt", "16 64", 2, |[a, ..]| a.sqrt()),
    ("div_fixup", "16 32 64", 4, |[quotient, below, above]| match above / below {
        exact if [above, below].iter().any(|number| *number == 0.0 || !number.is_finite()) => exact,
        exact => min(quotient.abs(), f64::INFINITY).copysign(exact),
    }),
];

fn arithmetic(mnemonic: &str, data: Data, operands: usize, model: impl Fn([f64; 3]) -> f64 + 'static) -> Case {
    let model = move |bits: [u64; 3]| data.bits(model(bits.map(|bits| data.value(bits))));
    match mnemonic.starts_with("v_pk") {
        true => packed(mnemonic, operands, "", model).on(data, data),
        false => vector(mnemonic, &[data.size(); 4][..operands], "", model).on(data, data),
    }
}

/// Replaces what v2 to v7 hold by numbers that the hardware's approximations and scalings are exact for.
fn moderate(data: Data) -> impl Fn(&mut Wave) {
    move |w| {
        for (lane, first) in (0..w.lanes).flat_map(|lane| [2, 4, 6].map(|first| (lane, first))) {
            let number = data.value(w.vgprs(lane, first, data.size()));
            if number != 0.0 && number.is_finite() && !(1e-4..1e4).contains(&number.abs()) {
                w.set_vgprs(lane, first, data.size(), data.bits(0.3));
            }
        }
    }
}

fn approximations() -> Vec<Case> {
    let rows: [(&str, &[Data], Model); 6] = [
        ("rcp", &[Single], |[a, ..]| 1.0 / flushed(a)),
        ("rcp_iflag", &[Single], |[a, ..]| 1.0 / flushed(a)),
        ("rsq", &[Single], |[a, ..]| 1.0 / flushed(a).sqrt()),
        ("sqrt", &[Single], |[a, ..]| flushed(a).sqrt()),
        ("exp", &[Half, Single], |[a, ..]| flushed(a.exp2())),
        ("log", &[Half, Single], |[a, ..]| flushed(a).log2()),
    ];
    let mut cases = Vec::new();
    for (op, sizes, model) in rows {
        cases.extend(sizes.iter().map(|data| arithmetic(&format!("v_{op}_f{}", data.size()), *data, 2, model)));
    }
    for data in [Half, Single] {
        let angles = move |w: &mut Wave| {
            (0..64).for_each(|lane| w.set_vgprs(lane, 2, data.size(), data.bits(lane as f64 / 9.7 - 3.0 + 0.03)))
        };
        cases.push(arithmetic(&format!("v_sin_f{}", data.size()), data, 2, |[a, ..]| (a * TAU).sin()).given(angles));
        cases.push(arithmetic(&format!("v_cos_f{}", data.size()), data, 2, |[a, ..]| (a * TAU).cos()).given(angles));
    }
    cases.into_iter().map(|case| Case { ulps: 1, ..case }).collect()
}

/// The sequence that LLVM emits, which must give the correctly rounded quotient of v2 by v4.
fn division(data: Data) -> Case {
    let size = data.size();
    let [result, above, below, d, n, r, e, q] = [0, 2, 4, 20, 22, 24, 26, 28].map(|first| name('v', first, size));
    let text = format!(
        "v_div_scale_f{size} {d}, null, {below}, {below}, {above}
         v_div_scale_f{size} {n}, VCC, {above}, {below}, {above}
         v_rcp_f{size} {r}, {d}
         v_fma_f{size} {e}, -{d}, {r}, 1.0
         v_fma_f{size} {r}, {e}, {r}, {r}
         v_mul_f{size} {q}, {n}, {r}
         v_fma_f{size} {e}, -{d}, {q}, {n}
         v_fma_f{size} {q}, {e}, {r}, {q}
         v_fma_f{size} {e}, -{d}, {q}, {n}
         v_div_fmas_f{size} {q}, {e}, {r}, {q}
         v_div_fixup_f{size} {result}, {q}, {below}, {above}
         s_mov_b64 vcc, 0"
    );
    let value = move |w: &Wave, lane, first| data.value(w.vgprs(lane, first, size));
    let divide = case(text, move |w| {
        w.assign(0, size, |w, lane| data.bits(value(w, lane, 2) / value(w, lane, 4)));
        w.set_sgprs(crate::wave::VCC, 64, 0);
    });
    // Every other lane gets any bits at all, which reaches the cases that need scaling.
    let spread = move |w: &mut Wave| {
        let mut random = fastrand::Rng::with_seed(w.sgprs(crate::wave::VCC, 64));
        (0..64).step_by(2).for_each(|lane| (2..6).for_each(|at| w.v[lane][at] = random.u32(..)));
    };
    divide.on(data, data).given(spread)
}

fn conversions() -> Vec<Case> {
    let unorm = |number: f64| (number.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u64;
    let snorm = |number: f64| (number.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i64 as u64 & 0xffff;
    let by_sign = |a: f64, whole: f64| if a.is_nan() { f64::INFINITY.copysign(a) } else { whole } as i32 as u64;
    let from = |mnemonic: &str, size, data: Data, model: Box<dyn Fn(f64) -> u64>| {
        vector(mnemonic, &[size, data.size()], "", move |[a, ..]| model(data.value(a))).on(data, Integer)
    };
    let to = |mnemonic: &str, data: Data, size, model: Box<dyn Fn(u64) -> f64>| {
        vector(mnemonic, &[data.size(), size], "", move |[a, ..]| data.bits(model(a)))
    };
    let pair = |mnemonic: &str, data: Data, model: fn(f64) -> u64| {
        let both = move |[a, b, _]: [u64; 3]| model(data.value(a)) | model(data.value(b)) << 16;
        vector(mnemonic, &[32, data.size(), data.size()], "", both).on(data, Integer)
    };
    let mut cases = vec![
        from("v_cvt_flr_i32_f32", 32, Single, Box::new(move |a| by_sign(a, a.floor()))),
        from("v_cvt_rpi_i32_f32", 32, Single, Box::new(move |a| by_sign(a, (a + 0.5).floor()))),
        from("v_cvt_u16_f16", 16, Half, Box::new(|a| a as u16 as u64)),
        from("v_cvt_i16_f16", 16, Half, Box::new(|a| a as i16 as u64)),
        from("v_cvt_norm_u16_f16", 16, Half, Box::new(unorm)),
        from("v_cvt_norm_i16_f16", 16, Half, Box::new(snorm)),
        from("v_frexp_exp_i16_f16", 16, Half, Box::new(|a| frexp(a).1 as u64)),
        to("v_cvt_f16_u16", Half, 16, Box::new(|a| a as f64)),
        to("v_cvt_f16_i16", Half, 16, Box::new(|a| signed(a, 16) as f64)),
        to("v_cvt_off_f32_i4", Single, 32, Box::new(|a| signed(a, 4) as f64 / 16.0)),
        pair("v_cvt_pkrtz_f16_f32", Single, |a| halves_around(a)[0]).on(Single, Half),
        pair("v_pack_b32_f16", Half, |a| Half.bits(a)).on(Half, Half),
        vector("v_cvt_pk_u8_f32", &[32; 4], "", |[a, byte, old]| {
            old & !(0xff << (byte % 4 * 8)) | u64::from(Single.value(a).round_ties_even() as u8) << (byte % 4 * 8)
        })
        .on(Single, Integer),
    ];
    cases.extend((0..4).map(|at| {
        to(&format!("v_cvt_f32_ubyte{at}"), Single, 32, Box::new(move |a| f64::from((a >> (8 * at)) as u8)))
    }));
    for data in [Half, Single] {
        cases.push(pair(&format!("v_cvt_pknorm_u16_f{}", data.size()), data, unorm));
        cases.push(pair(&format!("v_cvt_pknorm_i16_f{}", data.size()), data, snorm));
    }
    for (data, size) in [(Single, 32), (Double, 64)] {
        cases.extend([
            from(&format!("v_cvt_u32_f{size}"), 32, data, Box::new(|a| a as u32 as u64)),
            from(&format!("v_cvt_i32_f{size}"), 32, data, Box::new(|a| a as i32 as u64)),
            from(&format!("v_frexp_exp_i32_f{size}"), 32, data, Box::new(|a| frexp(a).1 as u64)),
            to(&format!("v_cvt_f{size}_u32"), data, 32, Box::new(|a| a as f64)),
            to(&format!("v_cvt_f{size}_i32"), data, 32, Box::new(|a| signed(a, 32) as f64)),
        ]);
    }
    for (result, source) in [(Half, Single), (Single, Half), (Single, Double), (Double, Single)] {
        let mnemonic = format!("v_cvt_f{}_f{}", result.size(), source.size());
        cases.push(from(&mnemonic, result.size(), source, Box::new(move |a| result.bits(a))).on(source, result));
    }
    cases
}

fn of_each_size(data: Data) -> Vec<Case> {
    let size = data.size();
    let outcomes = ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"];
    let mut cases = Vec::new();
    for outcome in outcomes {
        let test = move |a, b| {
            let (negated, base) = outcome.strip_prefix('n').map_or((false, outcome), |base| (true, base));
            let true_for: &[&str] = match data.value(a).partial_cmp(&data.value(b)) {
                Some(Less) => &["lt", "le", "lg", "o", "tru"],
                Some(Equal) => &["eq", "le", "ge", "o", "tru"],
                Some(Greater) => &["gt", "ge", "lg", "o", "tru"],
                None => &["u", "tru"],
            };
            true_for.contains(&base) != negated
        };
        cases.extend(comparisons(&format!("{outcome}_f{size}"), [size; 2], test).map(|case| case.on(data, Integer)));
    }
    let least_normal = 2f64.powi([-14, -126, -1022][size as usize / 32]);
    let class = move |bits, classes: u64| {
        let number: f64 = data.value(bits);
        let rank = [0.0, least_normal.next_down(), f64::MAX].iter().filter(|limit| number.abs() > **limit).count();
        classes
            >> if number.is_nan() {
                1
            } else if number.is_sign_negative() {
                5 - rank
            } else {
                6 + rank
            }
            & 1
            == 1
    };
    let any_classes =
        |w: &mut Wave| (0..64).for_each(|lane| w.v[lane][4] = (w.s[16] ^ lane as u32).wrapping_mul(0x9e37_79b9) >> 9);
    cases.extend(
        comparisons(&format!("class_f{size}"), [size, 32], class).map(|case| case.on(data, Integer).given(any_classes)),
    );

    let below_one = data.value(data.bits(1.0) - 1);
    let fract = move |[a, ..]: [f64; 3]| if a - a.floor() > below_one { below_one } else { a - a.floor() };
    cases.push(arithmetic(&format!("v_fract_f{size}"), data, 2, fract));
    let ldexp = move |[a, by, _]: [u64; 3]| data.bits(data.value(a) * 2f64.powi(signed(by, 16) as i32));
    let exponents = |w: &mut Wave| (0..64).for_each(|lane| w.v[lane][4] = (lane as i32 * 5 - 150) as u32);
    cases.push(
        vector(&format!("v_ldexp_f{size}"), &[size, size, size.min(32)], "", ldexp).on(data, data).given(exponents),
    );
    cases
}

fn with_constants() -> Vec<Case> {
    let rows: [(&str, Data, Model); 3] =
        [("mad", Single, mad), ("fma", Single, fused), ("fma", Half, |[a, b, c]| a * b + c)];
    let mut cases = Vec::new();
    for (op, data, model) in rows {
        let (size, constant) = (data.size(), data.bits(3.25));
        for (kind, operands, order) in
            [("mk", format!("v2, {constant}, v4"), [0, 2, 1]), ("ak", format!("v2, v4, {constant}"), [0, 1, 2])]
        {
            let sources = move |w: &Wave, lane| [w.vgprs(lane, 2, size), w.vgprs(lane, 4, size), constant];
            let result = move |w: &Wave, lane| data.bits(model(order.map(|at| data.value(sources(w, lane)[at]))));
            cases.push(
                case(format!("v_{op}{kind}_f{size} v0, {operands}"), move |w| w.assign(0, size, result)).on(data, data),
            );
        }
    }
    for (least, most) in [(-0.5, 4.0), (1.0, 0.0)] {
        let clamp = move |[a, ..]: [u64; 3]| Single.bits(median([Single.value(a), least, most]));
        cases.push(vector("v_med3_f32", &[32; 2], &format!(", {least:?}, {most:?}"), clamp).on(Single, Single));
    }
    cases
}

pub fn cases(_: usize) -> Vec<Case> {
    let mut cases = Vec::new();
    for (op, sizes, operands, model) in ARITHMETIC {
        for size in sizes.split(' ') {
            let (prefix, size) = if size == "pk" { ("v_pk", "f16".into()) } else { ("v", format!("f{size}")) };
            let case = arithmetic(&format!("{prefix}_{op}_{size}"), Data::named(&size), operands, model);
            cases.push(if op == "div_fixup" { case.given(moderate(Data::named(&size))) } else { case });
        }
    }
    let dot = |[a, b, c]: [u64; 3]| {
        let product = |low: u32| Half.value(a >> low) * Half.value(b >> low);
        Single.bits(product(16) + Single.value(Single.bits(product(0) + Single.value(c))))
    };
    cases.push(vector("v_dot2_f32_f16", &[32; 4], "", dot).on(Half, Single));
    cases.push(vector("v_dot2c_f32_f16", &[32; 3], "", dot).on(Half, Single));
    // For a small angle, the segments start at the first bit of 2 / pi.
    let segments =
        "v_trig_preop_f64 v[20:21], 1.0, 0\n v_trig_preop_f64 v[22:23], 1.0, 1\n v_add_f64 v[0:1], v[20:21], v[22:23]";
    cases.push(case(segments, |w| w.assign(0, 64, |_, _| FRAC_2_PI.to_bits())));
    cases.extend([Single, Double].map(division));
    cases.extend([Half, Single, Double].into_iter().flat_map(of_each_size));
    [cases, approximations(), conversions(), with_constants()].concat()
}
