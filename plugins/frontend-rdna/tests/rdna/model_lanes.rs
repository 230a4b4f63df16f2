//! Instructions that reach other lanes.

use crate::wave::{Case, EXEC, Wave, case};

/// `v0 = v2` of the lane that `source` names. A lane without a source gets zero, or is left alone.
fn moved(
    text: String,
    any_lane: bool,
    zero_fill: bool,
    source: impl Fn(&Wave, usize) -> Option<usize> + 'static,
) -> Case {
    case(text, move |w| {
        w.assign(0, 32, |w, lane| match source(w, lane).filter(|source| any_lane || w.is_active(*source)) {
            Some(source) => w.vgprs(source, 2, 32),
            None => w.vgprs(lane, 0, 32) * u64::from(!zero_fill),
        })
    })
}

fn dpp() -> Vec<Case> {
    type InRow = fn(usize) -> Option<usize>;
    let controls: [(&str, InRow); 8] = [
        ("quad_perm:[2,0,3,3]", |at| Some(at & 12 | [2, 0, 3, 3][at % 4])),
        ("row_shl:3", |at| Some(at + 3).filter(|at| *at < 16)),
        ("row_shr:5", |at| at.checked_sub(5)),
        ("row_ror:5", |at| Some((at + 11) % 16)),
        ("row_mirror", |at| Some(15 - at)),
        ("row_half_mirror", |at| Some(at / 8 * 8 + 7 - at % 8)),
        ("row_share:9", |_| Some(9)),
        ("row_xmask:6", |at| Some(at ^ 6)),
    ];
    let mut cases = Vec::new();
    for (control, in_row) in controls {
        let source = move |_: &Wave, lane: usize| Some(lane / 16 * 16 + in_row(lane % 16)?);
        for (any_lane, zero_fill) in [(false, false), (false, true), (true, false), (true, true)] {
            let flags =
                format!("{} {}", if zero_fill { "bound_ctrl:1" } else { "" }, if any_lane { "fi:1" } else { "" });
            cases.push(moved(format!("v_mov_b32_dpp v0, v2 {control} {flags}"), any_lane, zero_fill, source));
        }
    }
    for any_lane in [false, true] {
        let text = format!("v_mov_b32_dpp v0, v2 dpp8:[7,1,0,0,5,2,3,6] fi:{}", u8::from(any_lane));
        cases.push(moved(text, any_lane, true, |_, lane| Some(lane / 8 * 8 + [7, 1, 0, 0, 5, 2, 3, 6][lane % 8])));
    }
    cases.push(case("v_sub_nc_u32_dpp v2, v2, v4 row_mirror row_mask:0x6 bank_mask:0xb fi:1", |w| {
        w.assign(2, 32, |w, lane| match 6 >> (lane / 16) & 0xb >> (lane / 4 % 4) & 1 {
            1 => w.v[lane ^ 15][2].wrapping_sub(w.v[lane][4]).into(),
            _ => w.v[lane][2].into(),
        })
    }));
    cases
}

fn permutes() -> Vec<Case> {
    type InHalf = fn(usize) -> usize;
    let swizzles: [(&str, InHalf); 7] = [
        ("swizzle(QUAD_PERM,1,3,0,0)", |at| at & 28 | [1, 3, 0, 0][at % 4]),
        ("swizzle(SWAP,16)", |at| at ^ 16),
        ("swizzle(BROADCAST,8,3)", |at| at / 8 * 8 + 3),
        ("swizzle(BITMASK_PERM,\"01pip\")", |at| 8 | (at & 7) ^ 2),
        ("0xc060", |at| (at + 3) % 32),
        ("0xc438", |at| at / 8 * 8 + (at + 7) % 8),
        ("0xe000", |at| (at as u8).reverse_bits() as usize >> 3),
    ];
    let mut cases = Vec::new();
    for (pattern, in_half) in swizzles {
        let text = format!("ds_swizzle_b32 v0, v2 offset:{pattern}");
        cases.push(moved(text, false, true, move |_, lane| Some(lane & 32 | in_half(lane % 32))));
    }
    for (mnemonic, across) in [("v_permlane16_b32", 0), ("v_permlanex16_b32", 16)] {
        for (any_lane, zero_fill) in [(0, 0), (0, 1), (1, 0)] {
            let text = format!("{mnemonic} v0, v2, s16, s17 op_sel:[{any_lane},{zero_fill}]");
            let source = move |w: &Wave, lane: usize| {
                Some(lane & 48 ^ across | (w.sgprs(16, 64) >> (lane % 16 * 4)) as usize & 15)
            };
            cases.push(moved(text, any_lane == 1, zero_fill == 1, source));
        }
    }
    let named = |w: &Wave, lane: usize| lane & 32 | ((w.v[lane][4] as usize + 8) / 4 % 32);
    cases.push(moved("ds_bpermute_b32 v0, v4, v2 offset:8".into(), false, true, move |w, lane| Some(named(w, lane))));
    let writer = move |w: &Wave, lane| w.active().into_iter().rfind(|writer| named(w, *writer) == lane);
    cases.push(moved("ds_permute_b32 v0, v4, v2 offset:8".into(), false, true, writer));
    cases
}

/// The halves of a wave of 64 see the same 32 lanes of a shared VGPR. A wave of 32 has no such thing.
fn shared_vgprs(lanes: usize) -> Vec<Case> {
    let last_writer = |w: &Wave, lane: usize| if w.is_active(lane | 32) { lane | 32 } else { lane % 32 };
    let cases = vec![
        case("v_mov_b32 v48, v2\n v_mov_b32 v0, v48", move |w| {
            w.assign(0, 32, |w, lane| w.vgprs(last_writer(w, lane), 2, 32))
        }),
        // ACO's shuffle across the whole wave passes the halves' data like this.
        case(
            "v_mov_b32_dpp v48, v2 quad_perm:[0,1,2,3] row_mask:0x3 fi:1
             v_mov_b32_dpp v49, v2 quad_perm:[0,1,2,3] row_mask:0xc fi:1
             v_mov_b32_dpp v0, v49 quad_perm:[0,1,2,3] row_mask:0x3 fi:1
             v_mov_b32_dpp v0, v48 quad_perm:[0,1,2,3] row_mask:0xc fi:1",
            |w| w.assign(0, 32, |w, lane| w.vgprs(lane ^ 32, 2, 32)),
        )
        .given(|w| w.s[EXEC + 1] = w.s[EXEC]),
    ];
    if lanes == 64 { cases } else { Vec::new() }
}

pub fn cases(lanes: usize) -> Vec<Case> {
    let count_below = |first: usize, constant: Option<u32>| {
        move |w: &mut Wave| {
            w.assign(0, 32, |w, lane| {
                let lower = (u64::from(constant.unwrap_or(w.v[lane][2])) << first) & ((1 << lane) - 1);
                u64::from(lower.count_ones()) + w.vgprs(lane, 4, 32)
            })
        }
    };
    let first_active = |w: &mut Wave| w.s[16] = w.v[w.active().first().copied().unwrap_or(0)][2];
    let cases = vec![
        case("v_mbcnt_lo_u32_b32 v0, v2, v4", count_below(0, None)),
        case("v_mbcnt_hi_u32_b32 v0, v2, v4", count_below(32, None)),
        case("v_mbcnt_lo_u32_b32 v0, -1, v4", count_below(0, Some(!0))),
        case("v_mbcnt_hi_u32_b32 v0, -1, v4", count_below(32, Some(!0))),
        case("v_readfirstlane_b32 s16, v2", first_active).given(|w| w.set_mask(EXEC, w.mask(EXEC) << (w.s[17] % 64))),
        case("v_readfirstlane_b32 s16, v2", first_active).given(|w| w.set_mask(EXEC, 0)),
        case("v_readlane_b32 s16, v2, s18", move |w| w.s[16] = w.v[w.s[18] as usize % lanes][2]),
        case("v_readlane_b32 s16, v2, 37", move |w| w.s[16] = w.v[37 % lanes][2]),
        case("v_writelane_b32 v0, s16, s18", move |w| w.v[w.s[18] as usize % lanes][0] = w.s[16]),
        case("v_writelane_b32 v0, s16, 37", move |w| w.v[37 % lanes][0] = w.s[16]),
    ];
    [cases, dpp(), permutes(), shared_vgprs(lanes)].concat()
}
