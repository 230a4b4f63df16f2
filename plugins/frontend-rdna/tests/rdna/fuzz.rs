//! Seeded random programs: well-formed ones against a model, and arbitrary words against the verifier.

use std::rc::Rc;

use fastrand::Rng;
use hotshade_frontend_rdna::disassemble;
use hotshade_plugin_api::compile::{Role, register};
use hotshade_plugin_api::ir::verify;

use crate::draw::{Scene, scene};
use crate::model_scalar::BITWISE;
use crate::numbers::truncated;
use crate::wave::{self, Case, EXEC, VCC, Wave, case, name, registers, translate};

/// `FUZZ_ROUNDS` multiplies the length of each test.
fn rounds(usual: u64) -> u64 {
    usual * std::env::var("FUZZ_ROUNDS").map_or(1, |factor| factor.parse().unwrap())
}

/// One instruction on a few registers, so that masks, bits, spills and partial writes get mixed up.
fn step(random: &mut Rng, lanes: u32) -> Case {
    let mut mask = || [16, 18, 20, VCC, EXEC][random.usize(..5)];
    let [d, a, b] = [mask(), mask(), mask()];
    let [dn, an, bn] = [d, a, b].map(|at| match at {
        VCC => "VCC".into(),
        EXEC => "EXEC".into(),
        _ => name('s', at, lanes),
    });
    let ([s, t], [x, y, z]) = ([0; 2].map(|_| random.usize(16..22)), [0; 3].map(|_| random.usize(..3)));
    let ((op, logic), lane, fill) = (BITWISE[random.usize(..8)], random.usize(..3), -i64::from(random.bool()));
    let with_scc = move |w: &mut Wave, at, mask| {
        w.set_mask(at, mask);
        w.scc = truncated(mask, lanes) != 0;
    };
    match random.u32(..18) {
        0..3 => case(format!("s_{op}_bW {dn}, {an}, {bn}"), move |w| with_scc(w, d, logic(w.mask(a), w.mask(b)))),
        3 => case(format!("s_{op}_saveexec_bW {}, {an}", name('s', s & !1, lanes)), move |w| {
            let (old, source) = (w.mask(EXEC), w.mask(a));
            w.set_mask(s & !1, old);
            with_scc(w, EXEC, logic(source, old));
        }),
        4 => case(format!("s_mov_bW {dn}, {an}"), move |w| w.set_mask(d, w.mask(a))),
        5 => case(format!("s_mov_bW {dn}, {fill}"), move |w| w.set_mask(d, fill as u64)),
        6 => case(format!("s_cselect_bW {dn}, {an}, {fill}"), move |w| {
            w.set_mask(d, if w.scc { w.mask(a) } else { fill as u64 })
        }),
        7 => case(format!("s_mov_b32 s{s}, s{t}"), move |w| w.s[s] = w.s[t]),
        8 => {
            case(format!("s_addc_u32 s{s}, s{s}, s{t}"), move |w| (w.s[s], w.scc) = w.s[s].carrying_add(w.s[t], w.scc))
        }
        9 if lanes == 64 => case(format!("s_cmp_eq_u64 {an}, {bn}"), move |w| w.scc = w.mask(a) == w.mask(b)),
        9 => case(format!("s_cmp_eq_u32 {an}, {bn}"), move |w| w.scc = w.mask(a) == w.mask(b)),
        10 | 11 => {
            let text =
                if d == EXEC { format!("v_cmpx_le_u32 v{x}, v{y}") } else { format!("v_cmp_le_u32 {dn}, v{x}, v{y}") };
            case(text, move |w| w.set_mask(d, w.ballot(|lane| w.v[lane][x] <= w.v[lane][y])))
        }
        12 => case(format!("v_xad_u32 v{x}, v{y}, s{s}, v{z}"), move |w| {
            w.assign(x, 32, |w, lane| u64::from(w.v[lane][y] ^ w.s[s]) + w.vgprs(lane, z, 32));
        }),
        13 => case(format!("v_add_co_ci_u32 v{x}, VCC, v{y}, v{z}, VCC"), move |w| {
            let carries = w.mask(VCC);
            let sum = |w: &Wave, lane| w.vgprs(lane, y, 32) + w.vgprs(lane, z, 32) + (carries >> lane & 1);
            w.set_mask(VCC, w.ballot(|lane| sum(w, lane) >> 32 != 0));
            w.assign(x, 32, sum);
        }),
        14 => case(format!("v_xor_b32 v{x}, s{s}, v{y}"), move |w| {
            w.assign(x, 32, |w, lane| (w.s[s] ^ w.v[lane][y]).into())
        }),
        15 | 16 => case(format!("v_writelane_b32 v{x}, s{s}, {lane}"), move |w| w.v[lane][x] = w.s[s]),
        _ => case(format!("v_readlane_b32 s{s}, v{x}, {lane}"), move |w| w.s[s] = w.v[lane][x]),
    }
}

/// Blocks that branch anywhere, so many loops are irreducible. Every way back uses up a bit of `s31`.
fn program(seed: u64, lanes: u32) -> Case {
    type Test = fn(&Wave) -> bool;
    let conditions: [(&str, Test); 4] =
        [("scc0", |w| !w.scc), ("scc1", |w| w.scc), ("vccnz", |w| w.mask(VCC) != 0), ("execz", |w| w.mask(EXEC) == 0)];
    let random = &mut Rng::with_seed(seed);
    let count = random.usize(1..9);
    let (mut text, mut blocks) = (String::new(), Vec::new());
    // Start from real masks and constants, which the registers that are loaded never hold.
    let opening = ["s_mov_bW EXEC, -1", "s_nop 0"][random.usize(..2)];
    text += &format!("{opening}\n");
    for block in 0..count {
        let mut steps: Vec<Case> = (0..random.usize(..7)).map(|_| step(random, lanes)).collect();
        let (target, (mut condition, mut test)) = (random.usize(..=count), conditions[random.usize(..4)]);
        if target <= block {
            steps.push(case("s_lshr_b32 s31, s31, 1", |w| (w.s[31], w.scc) = (w.s[31] / 2, w.s[31] > 1)));
            (condition, test) = conditions[1];
        }
        let lines: String = steps.iter().map(|step| format!("{}\n", step.text)).collect();
        text +=
            &format!("{block}:\n{lines}s_cbranch_{condition} {target}{}\n", if target <= block { 'b' } else { 'f' });
        blocks.push((steps, test, target));
    }
    let blocks = Rc::new(blocks);
    let run = case(format!("{text}{count}:"), move |w| {
        if opening != "s_nop 0" {
            w.set_mask(EXEC, !0);
        }
        let mut block = 0;
        while let Some((steps, test, target)) = blocks.get(block) {
            steps.iter().for_each(|step| (step.effect)(w));
            block = if test(w) { *target } else { block + 1 };
        }
    });
    run.given(|w| w.s[31] &= 0x3f)
}

#[test]
fn random_programs_do_what_their_model_does() {
    wave::check(|lanes| (0..rounds(300)).map(|seed| program(seed, lanes as u32)).collect(), 3);
}

/// Words of any encoding, often with small fields so that registers and branch targets are near each other.
fn random_instruction(random: &mut Rng) -> [u32; 2] {
    let starts = [
        (0x0000_0000, 1),
        (0x7c00_0000, 6),
        (0x8000_0000, 2),
        (0xbe80_0000, 9),
        (0xbf00_0000, 11),
        (0xbf80_0000, 11),
        (0xc800_0000, 6),
        (0xcc00_0000, 10),
        (0xd400_0000, 6),
        (0xd800_0000, 6),
        (0xdc00_0000, 7),
        (0xe000_0000, 4),
        (0xf000_0000, 5),
        (0xf800_0000, 6),
    ];
    let (start, fixed) = starts[random.usize(..starts.len())];
    let mut word = || random.u32(..) & if random.bool() { random.u32(..) } else { u32::MAX };
    let [mut first, second] = [start | word() >> fixed, word()];
    match start {
        0xbf80_0000 => first = first & 0xffff_0000 | u32::from(random.i16(-6..6) as u16),
        0 | 0x7c00_0000 if random.bool() => first = first & !0x1ff | [0xe9, 0xf9, 0xfa, 0xff][random.usize(..4)],
        _ => {}
    }
    [first, second]
}

fn any_scene(random: &mut Rng) -> Scene {
    let ids = [
        register::SPI_PS_INPUT_ADDR,
        register::SPI_SHADER_COL_FORMAT,
        register::SPI_SHADER_Z_FORMAT,
        register::DB_SHADER_CONTROL,
        register::PA_CL_VS_OUT_CNTL,
        register::SPI_INTERP_CONTROL_0,
        register::VGT_PRIMITIVEID_EN,
    ];
    let ids = ids.into_iter().chain((0..32).map(|attribute| register::SPI_PS_INPUT_CNTL_0 + 4 * attribute));
    let scene = scene("", |_, _| [0; 4]).with(register::VGT_SHADER_STAGES_EN, random.u32(..2) << 13);
    ids.fold(scene, |scene, id| scene.with(id, random.u32(..) & random.u32(..)))
}

#[test]
fn arbitrary_words_give_a_refusal_or_sound_ir() {
    const END: u32 = 0xbf81_0000;
    let mut accepted = 0;
    for seed in 0..rounds(4000) {
        let random = &mut Rng::with_seed(seed);
        let lanes = [32, 64][random.usize(..2)];
        let mut code = Vec::new();
        for _ in 0..random.usize(1..12) {
            let words = random_instruction(random);
            let line = disassemble(&[words[0], words[1], 0, 0, 0], lanes == 64).next().unwrap();
            if !line.text.starts_with(".long") && !line.text.contains("reserved") || seed % 16 == 0 {
                code.extend(words.into_iter().chain([0; 3]).take(line.words));
            }
        }
        code.extend([END; 8]);
        let mut registers = registers(lanes);
        let mode = registers.iter_mut().find(|it| it.id == register::COMPUTE_PGM_RSRC1).unwrap();
        mode.value = if random.bool() { random.u32(..) } else { mode.value };
        let outcome = match seed % 4 {
            0 | 1 => translate(&code, &registers),
            2 => any_scene(random).translate(Role::VERTEX, &code, lanes == 64),
            _ => any_scene(random).translate(Role::PIXEL, &code, lanes == 64),
        };
        if let Ok(function) = outcome {
            let listing = || disassemble(&code, lanes == 64).map(|line| line.text + "\n").collect::<String>();
            verify(&function).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", listing()));
            accepted += 1;
        }
    }
    assert!(accepted > rounds(1000), "only {accepted} programs were lowered");
}
