//! Loads, stores and atomics, in every encoding. Each lane works in its own slot, and the data is in v8 on.

use crate::model_float::{max, min};
use crate::numbers::{Data, signed, truncated};
use crate::wave::{Case, EXEC, M0, MEMORY, PRIVATE_APERTURE, SHARED_APERTURE, SLOT, Wave, case, name, read, write};

/// The constant offset of every access.
const OFFSET: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Memory,
    Lds,
    Scratch,
    /// Any of them, lane by lane.
    Flat,
}

fn bytes(w: &mut Wave, space: Space, lane: usize) -> &mut [u8] {
    let bytes = match (space, lane % 3) {
        (Space::Memory, _) | (Space::Flat, 0) => &mut w.memory,
        (Space::Lds, _) | (Space::Flat, 1) => &mut w.lds,
        _ => &mut w.scratch,
    };
    &mut bytes[lane * SLOT + OFFSET..]
}

/// v0 is the slot's offset, v1 zero, `v[2:3]` its global address and `v[4:5]` its flat address.
fn addresses(w: &mut Wave) {
    for lane in 0..w.lanes {
        let offset = (lane * SLOT) as u64;
        let flat = [MEMORY + offset, u64::from(SHARED_APERTURE) << 32 | offset, u64::from(PRIVATE_APERTURE) << 32];
        [(0, offset), (2, MEMORY + offset), (4, flat[lane % 3])]
            .iter()
            .for_each(|&(at, it)| w.set_vgprs(lane, at, 64, it));
    }
}

/// An encoding: its mnemonics' start, its space, and the operands before and after the data.
type Family = (&'static str, Space, &'static str, &'static str);

const FAMILIES: [Family; 5] = [
    ("buffer", Space::Memory, "", "v0, s[4:7], 0 offen"),
    ("global", Space::Memory, "v[2:3]", "off"),
    ("global", Space::Memory, "v0", "s[8:9]"),
    ("flat", Space::Flat, "v[4:5]", ""),
    ("scratch", Space::Scratch, "v1", "off"),
];

fn line(mnemonic: String, operands: &[&str], flags: &str) -> String {
    let operands: Vec<_> = operands.iter().copied().filter(|operand| !operand.is_empty()).collect();
    format!("{mnemonic} {} offset:{OFFSET} {flags}", operands.join(", "))
}

fn each_lane(text: String, effect: impl Fn(&mut Wave, usize) + 'static) -> Case {
    case(text, move |w| w.active().into_iter().for_each(|lane| effect(w, lane))).given(addresses)
}

fn load(text: String, space: Space, size: usize, is_signed: bool) -> Case {
    let half = text.contains("d16").then(|| 16 * u32::from(text.contains("d16_hi")));
    each_lane(text, move |w, lane| {
        for word in 0..size.div_ceil(4) {
            let value = read(bytes(w, space, lane), 4 * word, size.min(4));
            let value = if is_signed { signed(value, 8 * size as u32) as u32 } else { value as u32 };
            let register = &mut w.v[lane][8 + word];
            *register = half.map_or(value, |low| *register & !(0xffff << low) | (value & 0xffff) << low);
        }
    })
}

fn store(text: String, space: Space, size: usize) -> Case {
    let low = 16 * u32::from(text.contains("d16_hi"));
    each_lane(text, move |w, lane| {
        for word in 0..size.div_ceil(4) {
            let value = w.v[lane][8 + word] >> low;
            write(bytes(w, space, lane), 4 * word, size.min(4), value.into());
        }
    })
}

fn loads_and_stores() -> Vec<Case> {
    // The names in most encodings and in LDS, the size, and the forms for half a register.
    let loads: [(&str, &str, usize, &[&str]); 9] = [
        ("ubyte", "u8", 1, &["", "_d16", "_d16_hi"]),
        ("sbyte", "i8", 1, &["", "_d16", "_d16_hi"]),
        ("ushort", "u16", 2, &[""]),
        ("short", "u16", 2, &["_d16", "_d16_hi"]),
        ("sshort", "i16", 2, &[""]),
        ("dword", "b32", 4, &[""]),
        ("dwordx2", "b64", 8, &[""]),
        ("dwordx3", "b96", 12, &[""]),
        ("dwordx4", "b128", 16, &[""]),
    ];
    let short_stores: [(&str, &str, usize, &[&str]); 2] =
        [("byte", "b8", 1, &["", "_d16_hi"]), ("short", "b16", 2, &["", "_d16_hi"])];
    let mut cases = Vec::new();
    for (kind, in_lds, size, forms) in loads {
        let (data, is_signed) = (name('v', 8, 8 * size as u32), in_lds.starts_with('i'));
        for form in forms {
            cases.push(load(line(format!("ds_read_{in_lds}{form}"), &[&data, "v0"], ""), Space::Lds, size, is_signed));
            cases.extend(FAMILIES.map(|(family, space, before, after)| {
                load(line(format!("{family}_load_{kind}{form}"), &[&data, before, after], ""), space, size, is_signed)
            }));
        }
    }
    for &(kind, in_lds, size, forms) in short_stores.iter().chain(&loads[5..]) {
        let data = name('v', 8, 8 * size as u32);
        for form in forms {
            cases.push(store(line(format!("ds_write_{in_lds}{form}"), &["v0", &data], ""), Space::Lds, size));
            cases.extend(FAMILIES.map(|(family, space, before, after)| {
                store(line(format!("{family}_store_{kind}{form}"), &[before, &data, after], ""), space, size)
            }));
        }
    }
    cases
}

/// What an atomic writes, from the old contents, its data and its other operand.
fn update(op: &str, size: u32, [old, data, other]: [u64; 3]) -> u64 {
    let float = if size == 32 { Data::Single } else { Data::Double };
    let (a, b) = (float.value(old), float.value(data));
    match op {
        "swap" => data,
        "cmpswap" => [old, data][usize::from(old == other)],
        "fcmpswap" => [old, data][usize::from(a == float.value(other))],
        "add" => old.wrapping_add(data),
        "sub" => old.wrapping_sub(data),
        "rsub" => data.wrapping_sub(old),
        "csub" => old.saturating_sub(data),
        "umin" => old.min(data),
        "umax" => old.max(data),
        "smin" => signed(old, size).min(signed(data, size)) as u64,
        "smax" => signed(old, size).max(signed(data, size)) as u64,
        "and" => old & data,
        "or" => old | data,
        "xor" => old ^ data,
        "inc" => [0, old.wrapping_add(1)][usize::from(old < data)],
        "dec" => [old.wrapping_sub(1), data][usize::from(old == 0 || old > data)],
        "mskor" => old & !data | other,
        "wrap" => old.checked_sub(data).unwrap_or(old + other),
        "fadd" => float.bits(a + b),
        "fmin" => float.bits(min(a, b)),
        "fmax" => float.bits(max(a, b)),
        _ => panic!("no atomic is called {op}"),
    }
}

/// The data is in v8 on, and the other operand after it. `result` is where the old contents go.
fn atomic(text: String, op: &'static str, space: Space, size: u32, result: Option<usize>) -> Case {
    let (width, other) = (size as usize / 8, 8 + size as usize / 32);
    let data = if op.starts_with('f') { Data::named(&format!("f{size}")) } else { Data::Integer };
    let effect = each_lane(text, move |w, lane| {
        let old = read(bytes(w, space, lane), 0, width);
        let new = update(op, size, [old, w.vgprs(lane, 8, size), w.vgprs(lane, other, size)]);
        write(bytes(w, space, lane), 0, width, new);
        result.into_iter().for_each(|first| w.set_vgprs(lane, first, size, old));
    });
    effect.on(data, data).given(move |w| {
        addresses(w);
        for lane in (0..w.lanes).step_by(2) {
            let old = read(bytes(w, space, lane), 0, width);
            w.set_vgprs(lane, other, size, old);
        }
    })
}

const INTEGER_ATOMICS: [&str; 13] =
    ["swap", "cmpswap", "add", "sub", "smin", "umin", "smax", "umax", "and", "or", "xor", "inc", "dec"];

fn vector_atomics() -> Vec<Case> {
    let mut cases = Vec::new();
    for op in INTEGER_ATOMICS.into_iter().chain(["fcmpswap", "fmin", "fmax", "csub"]) {
        for (size, suffix) in [(32, ""), (64, "_x2")] {
            let (data, result) = (name('v', 8, size << u32::from(op.ends_with("cmpswap"))), name('v', 12, size));
            for (family, space, before, after) in [FAMILIES[0], FAMILIES[1], FAMILIES[3]] {
                if op == "csub" && (size == 64 || family == "flat") {
                    continue;
                }
                let mnemonic = format!("{family}_atomic_{op}{suffix}");
                let (result, first) = if family == "buffer" { ("", 8) } else { (result.as_str(), 12) };
                let returning = line(mnemonic.clone(), &[result, before, &data, after], "glc");
                cases.push(atomic(returning, op, space, size, Some(first)));
                cases.extend(
                    (op == "add").then(|| atomic(line(mnemonic, &[before, &data, after], ""), op, space, size, None)),
                );
            }
        }
    }
    cases
}

fn lds_atomics() -> Vec<Case> {
    let names = "add:add_u sub:sub_u rsub:rsub_u inc:inc_u dec:dec_u smin:min_i smax:max_i umin:min_u umax:max_u \
        and:and_b or:or_b xor:xor_b fmin:min_f fmax:max_f fadd:add_f mskor:mskor_b cmpswap:cmpst_b fcmpswap:cmpst_f \
        swap:wrxchg_b wrap:wrap_b";
    let mut cases = Vec::new();
    for (op, spelling) in names.split_whitespace().filter_map(|pair| pair.split_once(':')) {
        let (start, kind) = spelling.split_once('_').unwrap();
        for size in [32, 64].into_iter().filter(|size| *size == 32 || !["fadd", "wrap"].contains(&op)) {
            let [data, other, result] = [8, 8 + size as usize / 32, 12].map(|first| name('v', first, size));
            let operands: [&str; 4] = match start {
                "cmpst" => [&result, "v0", &other, &data],
                "mskor" | "wrap" => [&result, "v0", &data, &other],
                _ => [&result, "v0", &data, ""],
            };
            cases.push(atomic(
                line(format!("ds_{start}_rtn_{kind}{size}"), &operands, ""),
                op,
                Space::Lds,
                size,
                Some(12),
            ));
            if !["swap", "wrap"].contains(&op) {
                cases.push(atomic(
                    line(format!("ds_{start}_{kind}{size}"), &operands[1..], ""),
                    op,
                    Space::Lds,
                    size,
                    None,
                ));
            }
            if operands[3].is_empty() {
                // The data lies four words further on.
                let text = format!("ds_{}_src2_{kind}{size} v0 offset:4", start.replace("wrxchg", "write"));
                let (width, data) = (size as usize / 8, Data::named(&format!("{kind}{size}")));
                let from_lds = each_lane(text, move |w, lane| {
                    let [old, data] = [0, 16].map(|at| read(&w.lds, lane * SLOT + at, width));
                    write(&mut w.lds, lane * SLOT, width, update(op, size, [old, data, 0]));
                });
                cases.push(from_lds.on(data, data));
            }
        }
    }
    cases
}

fn lds_pairs() -> Vec<Case> {
    let mut cases = Vec::new();
    for (size, (stride, step)) in [32, 64].into_iter().flat_map(|size| [(size, ("", 1)), (size, ("st64", 64))]) {
        let (width, words) = (size as usize / 8, size as usize / 32);
        let (first, second, both) = (name('v', 8, size), name('v', 10, size), name('v', 12, 2 * size));
        let texts = [
            format!("ds_read2{stride}_b{size} {both}, v0"),
            format!("ds_write2{stride}_b{size} v0, {first}, {second}"),
            format!("ds_wrxchg2{stride}_rtn_b{size} {both}, v0, {first}, {second}"),
        ];
        for (text, (reads, writes)) in texts.into_iter().zip([(true, false), (false, true), (true, true)]) {
            let pair = each_lane(format!("{text} offset0:1 offset1:0"), move |w, lane| {
                for (index, at) in [lane * SLOT + step * width, lane * SLOT].into_iter().enumerate() {
                    let (old, new) = (read(&w.lds, at, width), w.vgprs(lane, 8 + 2 * index, size));
                    write(&mut w.lds, at, width, if writes { new } else { old });
                    (0..usize::from(reads)).for_each(|_| w.set_vgprs(lane, 12 + words * index, size, old));
                }
            });
            cases.push(pair.given(|w| {
                addresses(w);
                w.set_mask(EXEC, w.mask(EXEC) & 0xff);
            }));
        }
    }
    cases
}

fn by_lane_and_counters() -> Vec<Case> {
    let base = |w: &mut Wave| w.s[M0] = 0xabcd_0010;
    let count = |sign: i32| {
        move |w: &mut Wave| {
            let (old, active) = (read(&w.lds, 24, 4), w.active().len() as i32);
            write(&mut w.lds, 24, 4, (old as u32).wrapping_add_signed(sign * active).into());
            w.assign(8, 32, |_, _| old);
        }
    };
    let cases = [
        each_lane("ds_read_addtid_b32 v8 offset:8".into(), |w, lane| {
            w.v[lane][8] = read(&w.lds, 24 + 4 * lane, 4) as u32
        }),
        each_lane("ds_write_addtid_b32 v8 offset:8".into(), |w, lane| {
            write(&mut w.lds, 24 + 4 * lane, 4, w.v[lane][8].into())
        }),
        each_lane("global_load_dword_addtid v8, s[8:9] offset:8".into(), |w, lane| {
            w.v[lane][8] = read(&w.memory, 8 + 4 * lane, 4) as u32
        }),
        each_lane("global_store_dword_addtid v8, s[8:9] offset:8".into(), |w, lane| {
            write(&mut w.memory, 8 + 4 * lane, 4, w.v[lane][8].into())
        }),
        each_lane("buffer_load_dword off, s[4:7], 0 offset:8 lds".into(), |w, lane| {
            write(&mut w.lds, 24 + 4 * lane, 4, read(&w.memory, 8, 4))
        }),
        case("ds_append v8 offset:8", count(1)),
        case("ds_consume v8 offset:8", count(-1)),
    ];
    let exchange = each_lane("ds_condxchg32_rtn_b64 v[12:13], v0, v[8:9] offset:8".into(), |w, lane| {
        for word in 0..2 {
            w.v[lane][12 + word] = read(bytes(w, Space::Lds, lane), 4 * word, 4) as u32;
            if let new @ 0x8000_0000.. = w.vgprs(lane, 8 + word, 32) {
                write(bytes(w, Space::Lds, lane), 4 * word, 4, truncated(new, 31));
            }
        }
    });
    cases.into_iter().map(|case| case.given(base)).chain([exchange]).collect()
}

/// Elements of four unsigned 16-bit integers, as the instruction or the descriptor says.
fn formatted() -> Vec<Case> {
    let mut cases = Vec::new();
    let descriptor = "s_mov_b64 s[48:49], s[4:5]\n s_mov_b32 s50, s6\n s_mov_b32 s51, 0x30045fac";
    let forms = ["", "_d16"].into_iter().flat_map(|form| (1..=4).map(move |count| (form, count)));
    for (form, count) in forms.chain([("_d16_hi", 1)]) {
        // Each component's register and first bit.
        let place = move |at: usize| match form {
            "" => (8 + at, 0),
            "_d16" => (8 + at / 2, at % 2 * 16),
            _ => (8, 16),
        };
        let data = name('v', 8, 32 * (place(count - 1).0 as u32 - 7));
        for (family, format) in [("buffer", ""), ("tbuffer", "format:[BUF_FMT_16_16_16_16_UINT]")] {
            if (family, form) == ("tbuffer", "_d16_hi") {
                continue;
            }
            let text = |verb| {
                format!(
                    "{descriptor}\n {family}_{verb}_format{form}_{} {data}, v0, s[48:51], 0 {format} offen offset:8",
                    &"xyzw"[..count]
                )
            };
            cases.push(each_lane(text("load"), move |w, lane| {
                for (at, (register, low)) in (0..count).map(|at| (at, place(at))) {
                    let kept = if form.is_empty() { 0 } else { w.v[lane][register] & !(0xffff << low) };
                    w.v[lane][register] = kept | (read(bytes(w, Space::Memory, lane), 2 * at, 2) as u32) << low;
                }
            }));
            // A store writes the whole element, so the format is cut down to what is stored.
            let (number, layout) = [(11, "16"), (27, "16_16"), (72, "32_32_32"), (69, "16_16_16_16")][count - 1];
            let text = text("store")
                .replace("0x30045fac", &format!("{:#x}", 0x3000_0fac | number << 12))
                .replace("16_16_16_16", layout);
            let width = if count == 3 { 4 } else { 2 };
            let store = each_lane(text, move |w, lane| {
                for (at, (register, low)) in (0..count).map(|at| (at, place(at))) {
                    let value = w.v[lane][register] >> low & 0xffff;
                    write(bytes(w, Space::Memory, lane), width * at, width, value.into());
                }
            });
            cases.push(store.given(move |w| {
                addresses(w);
                w.v.iter_mut()
                    .filter(|_| form.is_empty())
                    .for_each(|lane| lane[8..12].iter_mut().for_each(|word| *word &= 0xffff));
            }));
        }
    }
    cases
}

fn scalar() -> Vec<Case> {
    let mut cases = Vec::new();
    for (family, base) in [("s", "s[8:9]"), ("s_buffer", "s[4:7]")] {
        for (words, suffix) in [(1, ""), (2, "x2"), (4, "x4"), (8, "x8"), (16, "x16")] {
            let data = name('s', 16, 32 * words as u32);
            let load =
                move |w: &mut Wave| (0..words).for_each(|at| w.s[16 + at] = read(&w.memory, 48 + 4 * at, 4) as u32);
            cases.push(
                case(format!("{family}_load_dword{suffix} {data}, {base}, s16 offset:8"), load).given(|w| w.s[16] = 40),
            );
            let store =
                move |w: &mut Wave| (0..words).for_each(|at| write(&mut w.memory, 8 + 4 * at, 4, w.s[16 + at].into()));
            cases.extend((words <= 4).then(|| case(format!("{family}_store_dword{suffix} {data}, {base}, 8"), store)));
        }
        for (op, (size, suffix)) in INTEGER_ATOMICS.into_iter().flat_map(|op| [(op, (32, "")), (op, (64, "_x2"))]) {
            let (data, width, other) =
                (name('s', 16, size << u32::from(op == "cmpswap")), size as usize / 8, 16 + size as usize / 32);
            let once = case(format!("{family}_atomic_{op}{suffix} {data}, {base}, 8 glc"), move |w| {
                let old = read(&w.memory, 8, width);
                let new = update(op, size, [old, w.sgprs(16, size), w.sgprs(other, size)]);
                write(&mut w.memory, 8, width, new);
                w.set_sgprs(16, size, old);
            });
            cases.push(once.given(move |w| w.set_sgprs(other, size, read(&w.memory, 8, width) ^ u64::from(w.scc))));
        }
    }
    cases
}

pub fn cases(lanes: usize) -> Vec<Case> {
    // s10 is the wave's offset in the scratch ring. Compilers add it to the descriptor or to the scalar offset.
    let ring = [
        format!(
            "s_add_u32 s48, s4, s10\n s_mov_b32 s49, {}
             buffer_load_dword v8, v1, s[48:51], s49 offen offset:4\n s_cmp_eq_u32 0, 0",
            4 * lanes
        ),
        // The descriptor passes through a phi.
        "s_add_u32 s48, s4, s10\n s_mov_b32 s52, s48\n s_mov_b32 s53, 0
         1: buffer_load_dword v8, off, s[48:51], 0 offset:8
         s_mov_b32 s48, s52\n s_add_u32 s53, s53, 1\n s_cmp_eq_u32 s53, 2\n s_cbranch_scc0 1b"
            .into(),
        "s_cmp_eq_u32 0, 0\n buffer_load_dword v8, off, s[4:7], s10 offset:8".into(),
        "s_cmp_eq_u32 0, 0\n s_mov_b32 s48, 12\n scratch_load_dword v8, off, s48 offset:-4".into(),
    ];
    let ring = ring.map(|text| {
        load(text, Space::Scratch, 4, false).given(|w| {
            addresses(w);
            w.scc = true;
        })
    });
    let special = vec![
        // The index and the offset come from consecutive registers, and a status word follows the data.
        case("v_mov_b32 v21, v0\n buffer_load_dword v[8:9], v[20:21], s[4:7], 4 idxen offen offset:4 tfe", |w| {
            w.assign(8, 64, |w, lane| read(&w.memory, lane * SLOT + 8, 4));
        })
        .given(addresses),
        case("ds_read_b32 v8, v0 offset:0xf000", |w| w.assign(8, 32, |_, _| 0)).given(addresses),
    ];
    // M0's bits 16 to 18 choose an unsigned byte or short, a word, or a signed byte or short.
    let direct = [(0, 1, 13), (1, 2, 22), (2, 4, 8), (4, 1, 7), (5, 2, 18)].map(|(kind, size, address)| {
        case("v_xor_b32 v8, lds_direct, v9", move |w| {
            let bits = read(&w.lds, address, size);
            let bits = if kind >= 4 { signed(bits, 8 * size as u32) as u64 } else { bits };
            w.assign(8, 32, |w, lane| bits ^ w.vgprs(lane, 9, 32));
        })
        .given(move |w| w.s[M0] = kind << 16 | address as u32)
    });
    [
        direct.into(),
        loads_and_stores(),
        vector_atomics(),
        lds_atomics(),
        lds_pairs(),
        by_lane_and_counters(),
        formatted(),
        scalar(),
        ring.into(),
        special,
    ]
    .concat()
}
