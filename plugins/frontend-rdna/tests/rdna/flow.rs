//! Control flow: calls, jump tables, what the survey reports, what stays a mask, and what is refused.

use hotshade_frontend_rdna::Rdna;
use hotshade_plugin_api::compile::{Frontend, Program, RefusalKind, Register, Request, Role, Target, register};
use hotshade_plugin_api::ir::{Function, Op};

use crate::llvm::assemble;
use crate::wave::{CODE, Case, EXEC, VCC, Wave, case, name, registers, translate};

/// Puts a label's address into a pair of SGPRs.
fn address(first: usize, label: &str) -> String {
    let (pair, second) = (name('s', first, 64), first + 1);
    format!("s_getpc_b64 {pair}\n 9: s_add_u32 s{first}, s{first}, {label}-9b\n s_addc_u32 s{second}, s{second}, 0")
}

/// Ends with SCC set, whatever the address arithmetic left there.
fn program(text: String, effect: impl Fn(&mut Wave) + 'static) -> Case {
    case(format!("{text}\n 8: s_cmp_eq_u32 0, 0"), move |w| {
        effect(w);
        w.scc = true;
    })
}

fn calls() -> Vec<Case> {
    // The outer function keeps its return address in a VGPR's lanes, and ends in a tail call.
    let nested = format!(
        "{}\n s_swappc_b64 s[52:53], s[50:51]\n s_swappc_b64 s[52:53], s[50:51]\n s_branch 8f
         1: v_writelane_b32 v20, s52, 0\n v_writelane_b32 v20, s53, 1
            s_call_b64 s[52:53], 2f
            v_readlane_b32 s52, v20, 0\n v_readlane_b32 s53, v20, 1
            {}\n s_setpc_b64 s[54:55]
         2: s_mul_i32 s16, s16, 3\n s_setpc_b64 s[52:53]
         3: s_add_u32 s16, s16, 1\n s_setpc_b64 s[52:53]",
        address(50, "1f"),
        address(54, "3f")
    );
    let chosen = format!(
        "{}\n {}\n s_bitcmp1_b32 s18, 0\n s_cselect_b64 s[50:51], s[50:51], s[54:55]
         s_swappc_b64 s[52:53], s[50:51]\n s_branch 8f
         1: s_mov_b32 s16, 1\n s_setpc_b64 s[52:53]
         2: s_mov_b32 s16, 2\n s_setpc_b64 s[52:53]",
        address(50, "1f"),
        address(54, "2f")
    );
    vec![
        program(nested, |w| w.s[16] = w.s[16].wrapping_mul(9).wrapping_add(4)),
        program(chosen, |w| w.s[16] = 2 - w.s[18] % 2),
    ]
}

fn jump_tables() -> Vec<Case> {
    let arms =
        "1: s_mov_b32 s16, 10\n s_branch 8f\n 2: s_mov_b32 s16, 20\n s_branch 8f\n 3: s_mov_b32 s16, 30\n s_branch 8f";
    let through_table = |bound: &str| {
        format!(
            "{bound}\n s_lshl_b32 s48, s48, 3\n {}\n s_load_dwordx2 s[52:53], s[50:51], s48\n s_getpc_b64 s[50:51]
             4: s_add_u32 s50, s50, s52\n s_addc_u32 s51, s51, s53\n s_setpc_b64 s[50:51]\n {arms}
             5: .long 3b-4b, 0, 1b-4b, 0, 2b-4b, 0",
            address(50, "5f")
        )
    };
    let computed = format!(
        "s_and_b32 s48, s18, 1\n s_mul_i32 s48, s48, 8\n {}\n s_add_u32 s50, s48, s50\n s_setpc_b64 s[50:51]\n {arms}",
        address(50, "1f")
    );
    let small = |w: &mut Wave| w.s[18] %= 5;
    vec![
        program(through_table("s_min_u32 s48, s18, 2"), |w| w.s[16] = [30, 10, 20][w.s[18].min(2) as usize])
            .given(small),
        program(through_table("s_mov_b32 s48, s18\n s_cmp_gt_u32 s48, 2\n s_cbranch_scc1 8f"), |w| {
            w.s[16] = *[30, 10, 20].get(w.s[18] as usize).unwrap_or(&w.s[16]);
        })
        .given(small),
        program(computed, |w| w.s[16] = 10 + w.s[18] % 2 * 10),
        program(format!("{}\n s_load_dword s16, s[50:51], 4\n s_branch 8f\n 1: .long 5, 77", address(50, "1f")), |w| {
            w.s[16] = 77
        }),
    ]
}

pub fn cases(lanes: usize) -> Vec<Case> {
    type Test = fn(&Wave) -> bool;
    let conditions: [(&str, Test); 6] = [
        ("scc0", |w| !w.scc),
        ("scc1", |w| w.scc),
        ("vccz", |w| w.mask(VCC) == 0),
        ("vccnz", |w| w.mask(VCC) != 0),
        ("execz", |w| w.mask(EXEC) == 0),
        ("execnz", |w| w.mask(EXEC) != 0),
    ];
    let some_empty = |w: &mut Wave| {
        [VCC, EXEC].into_iter().for_each(|at| w.set_mask(at, w.mask(at) & u64::from(w.s[at] % 2) << (w.lanes - 1)))
    };
    let mut cases = [calls(), jump_tables()].concat();
    for (condition, taken) in conditions {
        let text = format!("s_cbranch_{condition} 1f\n s_mov_b32 s16, 5\n 1:");
        cases.push(case(text, move |w| w.s[16] = if taken(w) { w.s[16] } else { 5 }).given(some_empty));
    }
    // Nothing is stored after the end, so the wave seems as it was.
    for end in ["s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done", "s_code_end"] {
        cases.push(case(format!("s_mov_b32 s16, 5\n {end}"), |_| ()));
    }
    if lanes == 64 {
        let text = "s_subvector_loop_begin s48, 2f\n 1: v_not_b32 v0, v0
            s_add_u32 s16, s16, 1\n s_subvector_loop_end s48, 1b\n 2:";
        let halves = program(text.into(), |w| {
            w.assign(0, 32, |w, lane| !w.vgprs(lane, 0, 32));
            w.s[16] = w.s[16].wrapping_add(u32::from(w.s[EXEC] != 0) + u32::from(w.s[EXEC + 1] != 0));
        });
        cases.push(halves.given(|w| [EXEC, EXEC + 1].into_iter().for_each(|at| w.s[at] *= w.s[at] % 2)));
    }
    cases
}

fn code(text: &str) -> Vec<u32> {
    assemble("gfx1013", true, &[text]).remove(0)
}

fn count(function: &Function, op: Op) -> usize {
    function.blocks().flat_map(|block| function.insts(block)).filter(|value| function[*value].op == op).count()
}

#[test]
fn masks_stay_masks_through_loops_choices_and_spills() {
    for lanes in [32, 64] {
        let [done, saved, flag] = [20, 22, 24].map(|first| name('s', first, lanes));
        let text = format!(
            "s_cmp_eq_u32 s0, 1\n s_cselect_bW {flag}, -1, 0\n s_mov_bW {done}, 0
             v_cmp_lt_u32 VCC, 3, v0\n s_and_saveexec_bW {saved}, VCC
             v_writelane_b32 v9, s22, 0\n v_writelane_b32 v9, s23, 1\n s_mov_b64 s[22:23], s[4:5]
             1: v_add_co_u32 v0, VCC, v0, v0\n s_xor_bW {flag}, {flag}, -1\n s_and_bW VCC, VCC, {flag}
                s_or_bW {done}, VCC, {done}\n v_writelane_b32 v9, s0, 2
                s_andn2_bW EXEC, EXEC, {done}\n s_cbranch_execnz 1b
             v_readlane_b32 s22, v9, 0\n v_readlane_b32 s23, v9, 1\n s_or_bW EXEC, EXEC, {saved}
             global_store_dword v0, v0, s[0:1]\n s_endpgm"
        );
        let function = translate(&assemble("gfx1013", lanes == 64, &[&text])[0], &registers(lanes as usize)).unwrap();
        for op in [Op::MASK_BITS, Op::TO_MASK, Op::READ_LANE, Op::WRITE_LANE] {
            assert_eq!(count(&function, op), 0, "{op} in\n{function}");
        }
    }
}

#[test]
fn what_nobody_reads_costs_no_ir() {
    let text = "v_cmp_lt_u32 vcc, 3, v0\n s_and_saveexec_b64 s[20:21], vcc\n s_cbranch_execz 1f
        v_add_co_u32 v1, vcc, v0, v0\n v_mul_lo_u32 v2, v1, v1\n s_add_i32 s22, s0, s1
        global_store_dword v0, v2, s[0:1]
        1: s_or_b64 exec, exec, s[20:21]\n v_mov_b32 v2, 7\n global_store_dword v0, v2, s[0:1]\n s_endpgm";
    let function = translate(&code(text), &registers(64)).unwrap();
    assert_eq!([Op::SELECT, Op::PHI, Op::SLT, Op::OR].map(|op| count(&function, op)), [0; 4], "{function}");
    assert_eq!(count(&function, Op::ULT), 1, "{function}");
}

#[test]
fn the_survey_follows_the_code_and_keeps_only_what_matters() {
    let target = Target::desktop();
    let words =
        code("s_cbranch_scc0 1f\n s_endpgm\n .long 0xffffffff\n 1: v_mov_b32 v0, 0x12345\n s_endpgm\n .long 1, 2, 3");
    let survey = |address, words: &[u32], extra: &[Register]| {
        let registers = [&registers(64), extra].concat();
        Rdna.survey(&Request::new(&[Program::new(Role::COMPUTE, address, words)], &registers, &target))
    };
    let plain = survey(CODE, &words, &[]).unwrap();
    assert_eq!(plain.lengths(), [6]);
    let priority = Register { value: registers(64)[4].value | 3 << 10, ..registers(64)[4] };
    let user_data = Register { id: register::COMPUTE_USER_DATA_0, value: 9 };
    assert_eq!(survey(0x5500, &words[..6], &[priority, user_data]).unwrap(), plain);
    assert_ne!(survey(CODE, &words, &[Register { value: 0, ..priority }]).unwrap(), plain);
    assert_eq!(survey(CODE, &words[..4], &[]).unwrap_err().address(), Some(CODE + 16));
}

#[test]
fn a_call_through_user_data_asks_for_the_callee() {
    let (caller, callee) =
        (code("s_swappc_b64 s[20:21], s[2:3]\n s_endpgm"), code("s_barrier\n s_setpc_b64 s[20:21]\n .long 0"));
    let pointer = [(8, 0x1200), (12, 5)].map(|(at, value)| Register { id: register::COMPUTE_USER_DATA_0 + at, value });
    let (registers, target) = ([&registers(64)[..], &pointer].concat(), Target::desktop());
    let programs = [Program::new(Role::COMPUTE, CODE, &caller), Program::new(Role::CALLEE, 0x5_0000_1200, &callee)];
    let refusal = Rdna.survey(&Request::new(&programs[..1], &registers, &target)).unwrap_err();
    assert_eq!((refusal.kind(), refusal.address()), (RefusalKind::NEEDS_CALLEE, Some(0x5_0000_1200)));
    let survey = Rdna.survey(&Request::new(&programs, &registers, &target)).unwrap();
    assert_eq!(survey.lengths(), [2, 2]);
    let programs = [Program::new(Role::COMPUTE, 0, &caller), Program::new(Role::CALLEE, 0, &callee[..2])];
    let functions = Rdna.translate(&Request::new(&programs, survey.registers(), &target)).unwrap();
    assert_eq!(count(&functions[0], Op::BARRIER), 1);
}

#[test]
fn a_refusal_names_the_instruction_and_its_offset() {
    let (save, back) = ("s_mov_b64 s[22:23], s[20:21]", "s_setpc_b64 s[22:23]");
    let doubling: String = (1..30)
        .map(|next| {
            format!("{}: {save}\n s_call_b64 s[20:21], {next}f\n s_call_b64 s[20:21], {next}f\n {back}\n", next - 1)
        })
        .collect();
    let cases = [
        ("s_nop 0\n s_setkill 1", "at +0x4: s_setkill is not supported: it belongs to trap handlers and debuggers"),
        ("ds_add_u32 v0, v1 gds", "at +0x0: ds_add_u32 is not supported: there is no global data share"),
        ("s_nop 0\n .long 0xffffffff", "at +0x4: 0xffffffff is not a gfx10 instruction"),
        ("s_branch -2", "at +0x0: s_branch leads before the entry point"),
        ("s_load_dwordx2 s[0:1], s[0:1], 0\n s_setpc_b64 s[0:1]", "at +0x8: s_setpc_b64 has a target that does not"),
        ("1: s_call_b64 s[20:21], 1b", "at +0x0: this call is recursive"),
        (
            "s_setreg_b32 hwreg(HW_REG_MODE), s0\n v_add_f32 v0, v0, v0",
            "at +0x4: v_add_f32 is not supported: the float mode",
        ),
        ("1: s_denorm_mode 0\n s_nop 0\n s_cbranch_scc0 1b", "at +0x8: the float mode differs"),
        (
            "s_round_mode 4\n v_add_f64 v[0:1], 1.0, 2.0",
            "at +0x4: v_add_f64 is not supported: it rounds only to nearest",
        ),
        (&format!("s_call_b64 s[20:21], 0f\n s_endpgm\n {doubling}\n 29: s_setpc_b64 s[20:21]"), "the shader has over"),
    ];
    for (text, message) in cases {
        let refusal = translate(&code(&format!("{text}\n s_endpgm")), &registers(64)).unwrap_err();
        assert!(refusal.to_string().contains(message), "{text}: {refusal}");
        assert_ne!(refusal.kind(), RefusalKind::NEEDS_CODE);
    }
    let huge_group = [&registers(64)[..], &[Register { id: register::COMPUTE_NUM_THREAD_Y, value: 17 }]].concat();
    let refusal = translate(&code("s_endpgm"), &huge_group).unwrap_err();
    assert_eq!(refusal.to_string(), "COMPUTE_NUM_THREAD_X, Y and Z give 64x17x1 threads, not 1 to 1024");
}
