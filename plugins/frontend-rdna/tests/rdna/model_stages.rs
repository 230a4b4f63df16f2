//! Vertex and pixel shaders: what they start with, interpolation, quads, kills and exports.

use std::rc::Rc;

use hotshade_frontend_rdna::Rdna;
use hotshade_plugin_api::compile::{Frontend, Program, Request, Role, Target, register::*};
use hotshade_plugin_api::ir::{Function, Op};

use crate::draw::{CORNERS, DATA, EXPORTS, SHOW, Scene, UNDRAWN, floats, interpolated, inverse_w, scene};
use crate::llvm::assemble;

const NGG: u32 = 1 << 13;
/// Attribute 0's first component in v20, with the weights in v0 and v1.
const INTERPOLATE: &str = "v_interp_p1_f32 v20, v0, attr0.x\n v_interp_p2_f32 v20, v1, attr0.x";
const CLOSE: f32 = 1e-4;

fn first(number: f32) -> [u32; 4] {
    floats([number, 0.0, 0.0, 0.0])
}

fn shaded() -> Scene {
    scene(format!("{INTERPOLATE}\n{SHOW}"), |x, y| first(interpolated(x, y, true))).roughly(CLOSE)
}

/// EXEC from the count in an SGPR's low byte, as ACO makes it.
fn counted(sgpr: &str) -> String {
    format!("s_bfm_b64 s[20:21], {sgpr}, 0\n s_bitcmp1_b32 {sgpr}, 6\n s_cselect_b64 exec, -1, s[20:21]")
}

fn ngg_shaders() -> Vec<Scene> {
    let request = "s_bfe_u32 s20, s3, 0x40018\n s_cbranch_scc1 1f\n s_lshr_b32 m0, s2, 12\n s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)\n 1:";
    let primitives = format!(
        "s_lshr_b32 s22, s3, 8\n {}\n s_cbranch_execz 2f\n exp prim v0, off, off, off done\n 2:",
        counted("s22")
    );
    let body = format!("s_cbranch_execz 9f\n v_mov_b32 v0, v5\n {CORNERS}\n {EXPORTS}\n 9:");
    let by_lane = "s_mov_b64 exec, -1\n v_mbcnt_lo_u32_b32 v12, -1, 0\n v_mbcnt_hi_u32_b32 v12, -1, v12
        s_bfe_u32 s20, s2, 0x9000c\n v_cmpx_gt_u32 s20, v12";
    // This one would cull everything, and its setting in s8 is on.
    let culling = "s_and_b32 s20, s8, 3\n s_cbranch_scc0 3f\n ds_write_b32 v5, v5\n s_barrier\n ds_read_b32 v5, v0\n v_mov_b32 v5, 0\n 3:";
    let prologues = [
        format!("s_barrier\n {request}\n {primitives}\n {}", counted("s3")),
        format!("{request}\n {by_lane}"),
        format!("{culling}\n {request}\n {primitives}\n {}", counted("s3")),
    ];
    let ngg =
        Scene { user_data: [1; 16], ..shaded() }.with(VGT_SHADER_STAGES_EN, NGG).with(SPI_SHADER_PGM_RSRC2_GS, 1 << 1);
    prologues.map(|prologue| ngg.clone().after(format!("{prologue}\n {body}"))).into()
}

fn vertex_shaders() -> Vec<Scene> {
    // v12 is below zero to the right of x = 2, and v13 everywhere.
    let distances =
        |exports: &str| format!("{CORNERS}\n v_mul_f32 v12, -1.0, v4\n v_mov_b32 v13, -1.0\n {EXPORTS}\n {exports}");
    let left_half = |x, y| if x < 2.0 { first(interpolated(x, y, true)) } else { UNDRAWN };
    let clipped = Scene { color: Rc::new(left_half), ..shaded() };
    let culled = Scene { color: Rc::new(|_, _| UNDRAWN), ..shaded() };
    // Each vertex adds the number of its lanes, from the first of them.
    let counts = "s_bcnt1_i32_b32 s20, exec_lo\n s_mov_b64 exec, 1\n v_mov_b32 v12, s20
        v_mov_b32 v13, 0\n global_atomic_add v13, v12, s[0:1]";
    let mut counting = Scene { data: vec![0; 4], data_after: Some(vec![3, 0, 0, 0]), ..shaded() };
    counting.user_data[0] = DATA as u32;
    vec![
        clipped.clone().with(PA_CL_VS_OUT_CNTL, 1 << 22 | 2).after(distances("exp pos1 v13, v12, off, off")),
        clipped
            .with(PA_CL_VS_OUT_CNTL, 1 << 23 | 1 << 21 | 1 << 6)
            .after(distances("exp pos1 v13, v13, v13, v13\n exp pos2 v13, v13, v12, v13")),
        culled.with(PA_CL_VS_OUT_CNTL, 1 << 22 | 3 << 8).after(distances("exp pos1 v12, v13, off, off")),
        counting.with(SPI_SHADER_PGM_RSRC2_VS, 2 << 1).after(format!("{CORNERS}\n {EXPORTS}\n {counts}")),
    ]
}

fn system_values() -> Vec<Scene> {
    let show = |from: u32| format!("exp mrt0 v{}, v{}, v{}, v{} done vm", from, from + 1, from + 2, from + 3);
    // The corners run clockwise, so the triangle faces back.
    let others = |facing: u32| move |x: f32, y: f32| [facing, 0, 1, x as u32 | (y as u32) << 16];
    vec![
        scene(show(5), |x, y| floats([x, y, 0.5, 1.0 / inverse_w(x, y)])).with(SPI_PS_INPUT_ADDR, 0xf0a).roughly(CLOSE),
        scene(show(2), |x, y| floats([x - 0.5, y - 0.5, 0.0, 0.0]))
            .with(SPI_PS_INPUT_ADDR, 0x302)
            .with(SPI_BARYC_CNTL, 1 << 20),
        scene(show(3), others((-1f32).to_bits())).with(SPI_PS_INPUT_ADDR, 0xf082),
        scene(show(2), others(0)).with(SPI_PS_INPUT_ADDR, 0xf020).with(SPI_BARYC_CNTL, 1 << 24),
    ]
}

/// The quad's differences of v0 and v1 move them half a pixel to the right.
const MOVE_WEIGHTS: &str = "
    s_wqm_bW EXEC, EXEC
    .irp weight, v0, v1
        v_mov_b32 v12, \\weight quad_perm:[0,0,2,2] bound_ctrl:1
        v_sub_f32 v12, \\weight, v12 quad_perm:[1,1,3,3] bound_ctrl:1
        v_fmac_f32 \\weight, 0.5, v12
    .endr";

/// Sends the lanes whose x is below 2 one way, and the others another. v2 is x.
fn branching(then: &str, otherwise: &str) -> String {
    let enter = "s_mov_bW SAVED, EXEC\n v_cmpx_gt_f32 2.0, v2\n s_cbranch_execz 1f";
    format!("{enter}\n {then}\n 1: s_andn2_bW EXEC, SAVED, EXEC\n {otherwise}\n s_mov_bW EXEC, SAVED")
}

/// One side of an `if` reuses a weight's register.
fn reused_weight() -> Scene {
    let color = |x, y| first(if x < 2.0 { 4.0 } else { interpolated(x, y, true) });
    let text = branching("v_mov_b32 v0, 4.0\n v_mov_b32 v20, v0", INTERPOLATE);
    scene(format!("{text}\n{SHOW}"), color).with(SPI_PS_INPUT_ADDR, 0x102).roughly(CLOSE)
}

fn attributes() -> Vec<Scene> {
    let plain = |text: &str, perspective| {
        scene(format!("{text}\n{SHOW}"), move |x, y| first(interpolated(x, y, perspective))).roughly(CLOSE)
    };
    let mut scenes: Vec<_> =
        [0, 1, 2, 4, 5, 6].map(|bit| plain(INTERPOLATE, bit < 4).with(SPI_PS_INPUT_ADDR, 1 << bit)).into();
    let terms =
        "v_interp_mov_f32 v20, p0, attr0.x\n v_interp_mov_f32 v21, p10, attr0.x\n v_interp_mov_f32 v22, p20, attr0.x";
    let all = ["x", "y", "z", "w"]
        .iter()
        .zip(20..)
        .map(|(c, v)| format!("v_interp_p1_f32 v{v}, v0, attr2.{c}\n v_interp_p2_f32 v{v}, v1, attr2.{c}\n"));
    let all = all.collect::<String>() + SHOW;
    let third = SPI_PS_INPUT_CNTL_0 + 8;
    let pull = format!("v_rcp_f32 v2, v2\n v_mul_f32 v0, v0, v2\n v_mul_f32 v1, v1, v2\n {INTERPOLATE}");
    let modified = "v_interp_p1_f32_e64 v20, -v0, attr0.x\n v_interp_p2_f32_e64 v20, v1, attr0.x mul:2";
    let [i, j] = [0, 1].map(|axis| move |x: f32, y: f32| [x / 16.0, y / 32.0][axis] / inverse_w(x, y));
    scenes.extend([
        plain(&pull, true).with(SPI_PS_INPUT_ADDR, 8),
        reused_weight(),
        scene(format!("{MOVE_WEIGHTS}\n{INTERPOLATE}\n{SHOW}"), |x, y| first(interpolated(x + 0.5, y, false)))
            .with(SPI_PS_INPUT_ADDR, 0x20)
            .roughly(CLOSE),
        scene(format!("{modified}\n{SHOW}"), move |x, y| first(2.0 * (10.0 - 20.0 * i(x, y) + 60.0 * j(x, y))))
            .roughly(CLOSE),
        scene(format!("v_interp_p1_f32 v20, v0, attr0.x\n{SHOW}"), move |x, y| first(10.0 + 20.0 * i(x, y)))
            .roughly(CLOSE),
        scene("exp mrt0 v0, v1, v20, v20 done vm", move |x, y| floats([i(x, y), j(x, y), 0.0, 0.0])).roughly(CLOSE),
        scene(format!("{terms}\n{SHOW}"), |_, _| floats([10.0, 20.0, 60.0, 0.0])),
        scene(format!("{terms}\n{SHOW}"), |_, _| floats([10.0, 30.0, 70.0, 0.0])).with(SPI_PS_INPUT_CNTL_0, 0x421),
        scene(format!("{terms}\n{SHOW}"), |_, _| first(10.0)).with(SPI_PS_INPUT_CNTL_0, 0x401),
        scene(format!("v_interp_mov_f32 v20, p0, attr0.w\n{SHOW}"), |_, _| [7, 0, 0, 0]),
        scene(all.replace("attr2.z", "attr2.y"), |_, _| [10f32.to_bits(), 11f32.to_bits(), 11f32.to_bits(), 7])
            .with(third, 0x401),
        scene(&all, |_, _| floats([0.0, 0.0, 0.0, 1.0])).with(third, 0x120),
        scene(&all, |_, _| floats([1.0, 1.0, 1.0, 0.0])).with(third, 0x220),
    ]);
    scenes
}

fn half_attributes() -> Vec<Scene> {
    let vertex = format!("{CORNERS}\n v_mul_f32 v9, 4.0, v8\n v_cvt_pkrtz_f16_f32 v8, v8, v9\n {EXPORTS}");
    let text = format!(
        "v_interp_p1ll_f16 v20, v0, attr0.x\n v_interp_p2_f16 v20, v1, attr0.x, v20\n v_cvt_f32_f16 v20, v20
        v_interp_mov_f32 v12, p0, attr0.x\n v_interp_p1lv_f16 v12, v0, attr0.x, v12 high
        v_interp_p2_f16 v21, v1, attr0.x, v12 high\n v_cvt_f32_f16 v21, v21\n {SHOW}"
    );
    let smooth = scene(&text, |x, y| floats([1.0, 4.0, 0.0, 0.0].map(|factor| factor * interpolated(x, y, true))));
    let flat = scene(&text, |_, _| floats([10.0, 40.0, 0.0, 0.0]));
    vec![
        smooth.with(SPI_PS_INPUT_CNTL_0, 1 | 1 << 19).after(&vertex).roughly(1e-3),
        flat.with(SPI_PS_INPUT_CNTL_0, 0x401).after(vertex),
    ]
}

/// In these, v2 and v3 are x and y.
fn quads_and_kills() -> Vec<Scene> {
    let at = |text: &str, color: fn(f32, f32) -> [u32; 4]| scene(text, color).with(SPI_PS_INPUT_ADDR, 0x302);
    let moved = format!(
        "v_mov_b32 v20, v2 quad_perm:[1,0,3,2]\n ds_swizzle_b32 v21, v3 offset:swizzle(QUAD_PERM,2,2,0,0)
        ds_swizzle_b32 v22, v2 offset:swizzle(SWAP,1)\n v_mov_b32 v23, v3 dpp8:[3,3,3,3,7,7,7,7]\n {SHOW}"
    );
    // The pixels of the first three columns die, and a quad with none left ends early.
    let kill = "s_mov_bW SAVED, EXEC\n s_wqm_bW EXEC, EXEC\n v_cmp_gt_f32 VCC, 3.0, v2\n s_andn2_bW SAVED, SAVED, VCC\n s_cbranch_scc0 1f";
    let ends = format!(
        "s_and_bW EXEC, EXEC, SAVED\n {SHOW}\n s_endpgm\n 1: s_mov_bW EXEC, 0\n exp null off, off, off, off done vm"
    );
    let demoted = format!(
        "{kill}\n s_wqm_bW EXEC, SAVED\n v_add_f32 v12, 1.0, v2\n v_mov_b32 v20, v12 quad_perm:[0,0,0,0] bound_ctrl:1\n {ends}"
    );
    let last_mask_counts =
        format!("s_mov_bW EXEC, 0\n exp null off, off, off, off vm\n s_mov_bW EXEC, -1\n v_mov_b32 v20, v2\n {SHOW}");
    // The clipped column makes helpers of the right half of the first quads.
    let finds_helpers = format!(
        "s_mov_bW SAVED, EXEC\n s_wqm_bW EXEC, EXEC\n s_andn2_bW VCC, EXEC, SAVED\n v_cndmask_b32 v12, 0, 1, VCC
        v_mov_b32 v20, v12 quad_perm:[1,1,1,1]\n {SHOW}"
    );
    let counts_lanes = format!("s_bcnt1_i32_b32 s20, exec_lo\n v_mov_b32 v20, s20\n {SHOW}");
    // Only the first column ever leaves this loop.
    let traps_helpers = format!(
        "s_mov_bW SAVED, EXEC\n 1: v_cmpx_lt_f32 1.0, v2\n s_cbranch_execnz 1b\n s_mov_bW EXEC, SAVED\n {SHOW}"
    );
    let clipped = |scene: Scene| {
        let vertex = format!("{CORNERS}\n v_fma_f32 v12, -0.5, v7, -v4\n {EXPORTS}\n exp pos1 v12, off, off, off");
        scene.with(PA_CL_VS_OUT_CNTL, 1 << 22 | 1).after(vertex)
    };
    vec![
        at(&moved, |x, y| {
            let across = |at: f32| (at as u32 ^ 1) as f32 + 0.5;
            floats([across(x), across(y), across(x), (y as u32 | 1) as f32 + 0.5])
        }),
        at(&demoted, |x, _| if x < 3.0 { UNDRAWN } else { first(3.5) }),
        at(&last_mask_counts, |x, _| first(x)),
        clipped(at(&finds_helpers, |x, _| if x < 1.0 { [1, 0, 0, 0] } else { UNDRAWN })),
        clipped(at(&traps_helpers, |x, _| if x < 1.0 { [0; 4] } else { UNDRAWN })),
        clipped(at(&counts_lanes, |x, _| if x < 1.0 { [2, 0, 0, 0] } else { UNDRAWN })),
    ]
}

fn pixel_exports() -> Vec<Scene> {
    let words = "v_mov_b32 v20, 0x8000c000\n v_mov_b32 v21, 0x3c007fff\n v_mov_b32 v22, 5\n v_mov_b32 v23, 6";
    let whole = |format, color: [u32; 4]| {
        scene(format!("{words}\n{SHOW}"), move |_, _| color).with(SPI_SHADER_COL_FORMAT, format)
    };
    let packed = |format, color| Scene {
        pixel: format!("{words}\n exp mrt0 v20, v20, v21, v21 done compr vm"),
        ..whole(format, color)
    };
    let one = 1f32.to_bits();
    let rounded =
        "v_mov_b32 v12, 1e9\n v_cvt_pkrtz_f16_f32 v20, 0x3f801fff, v12\n exp mrt0 v20, v20, off, off done compr vm";
    let rounded =
        |red: u32| scene(rounded, move |_, _| [red, 65504f32.to_bits(), 0, one]).with(SPI_SHADER_COL_FORMAT, 4);
    // The coverage is x, so the first column has none.
    let depths = format!(
        "v_mul_f32 v12, 0.125, v3\n v_cvt_u32_f32 v13, v2\n v_min_u32 v13, 1, v13\n exp mrtz v12, v13, v13, off\n {SHOW}"
    );
    let depths = scene(depths, |x, _| if x < 1.0 { UNDRAWN } else { [0; 4] })
        .with(SPI_PS_INPUT_ADDR, 0x302)
        .with(SPI_SHADER_Z_FORMAT, 9);
    vec![
        whole(0, UNDRAWN),
        whole(1, [0x8000_c000, 0, 0, one]),
        whole(2, [0x8000_c000, 0x3c00_7fff, 0, one]),
        whole(3, [0x8000_c000, 0, 0, 0x3c00_7fff]),
        whole(9, [0x8000_c000, 0x3c00_7fff, 5, 6]),
        packed(4, [0xc000_0000, 0x8000_0000, 0x7fff_e000, one]),
        packed(5, floats([49152.0, 32768.0, 32767.0, 15360.0].map(|code| code / 65535.0))).roughly(1e-6),
        packed(6, floats([-16384.0, -32767.0, 32767.0, 15360.0].map(|code| code / 32767.0))).roughly(1e-6),
        packed(7, [0xc000, 0x8000, 0x7fff, 0x3c00]),
        packed(8, [0xffff_c000, 0xffff_8000, 0x7fff, 0x3c00]),
        rounded(0x3f80_1fff),
        Scene { exact_floats: true, ..rounded(one) },
        Scene { depth: Some(Rc::new(|x, y| if x < 1.0 { 1.0 } else { y / 8.0 })), ..depths.clone() }
            .with(DB_SHADER_CONTROL, 0x101),
        Scene { depth: Some(Rc::new(|_, _| 0.5)), color: Rc::new(|_, _| [0; 4]), ..depths }.roughly(CLOSE),
    ]
}

pub fn scenes() -> Vec<Scene> {
    [
        ngg_shaders(),
        vertex_shaders(),
        system_values(),
        attributes(),
        half_attributes(),
        quads_and_kills(),
        pixel_exports(),
    ]
    .concat()
}

fn has(function: &Function, op: Op) -> bool {
    function.placed().any(|(_, inst)| inst.op == op)
}

#[test]
fn an_ngg_prologue_leaves_no_masks_and_no_branches() {
    for scene in ngg_shaders() {
        let function = scene.function(Role::VERTEX).unwrap();
        let left = [Op::BRANCH, Op::SELECT, Op::TO_MASK, Op::LAUNCHED, Op::SHARED, Op::BARRIER];
        assert!(!left.iter().any(|op| has(&function, *op)), "{function}");
    }
}

#[test]
fn plain_interpolation_needs_no_weights() {
    let fixes_centroids = format!(
        "v_cmp_lt_i32 vcc, s16, 0\n v_cndmask_b32 v0, v2, v0, vcc\n v_cndmask_b32 v1, v3, v1, vcc\n {INTERPOLATE}\n {SHOW}"
    );
    let after_a_loop = format!(
        "1: s_cbranch_execz 2f\n s_sub_u32 s0, s0, 1\n s_cbranch_scc1 3f\n 2: s_branch 1b\n 3: {INTERPOLATE}\n v_mov_b32 v0, 0"
    );
    let others = [fixes_centroids, after_a_loop].map(|pixel| Scene { pixel, ..shaded() }.with(SPI_PS_INPUT_ADDR, 6));
    for scene in [shaded(), reused_weight(), half_attributes().remove(0)].iter().chain(&others) {
        let function = scene.function(Role::PIXEL).unwrap();
        assert!(has(&function, Op::INTERPOLATE) && !has(&function, Op::COEFFICIENT), "{function}");
    }
}

#[test]
fn what_no_picture_shows_reaches_the_right_output() {
    let text = |scene: Scene, role| scene.function(role).unwrap().to_string();
    let beside = shaded().with(PA_CL_VS_OUT_CNTL, 1 << 21 | 0xd << 16).after("exp pos1 v0, off, v3, off");
    let primitive = shaded().with(VGT_PRIMITIVEID_EN, 1).with(VGT_SHADER_STAGES_EN, NGG);
    let primitive =
        primitive.after("ds_write_b32 v0, v2\n s_barrier\n ds_read_b32 v1, v4\n exp param3 off, v1, off, off");
    let stencil = scene("exp mrtz v0, v0, off, off compr", |_, _| UNDRAWN)
        .with(SPI_SHADER_Z_FORMAT, 7)
        .with(DB_SHADER_CONTROL, 0x1002);
    let sprite = shaded().with(SPI_PS_INPUT_CNTL_0, 1 << 17 | 0x20).with(SPI_INTERP_CONTROL_0, 2 | 3 << 2);
    let cases: [(_, &[&str]); 4] = [
        (text(beside, Role::VERTEX), &["[point-size]", "[layer]", "[viewport]", ", 16, 4"]),
        (text(primitive, Role::VERTEX), &["input [primitive-id]", "[parameter index=3 component=1]"]),
        (text(stencil, Role::PIXEL), &["early-tests=1", ", 16, 16", "[stencil]"]),
        (text(sprite, Role::PIXEL), &["input [point-y]"]),
    ];
    for (text, parts) in cases {
        assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in\n{text}");
    }
}

#[test]
fn the_survey_has_only_the_bits_that_the_code_depends_on() {
    let survey = |role, text: &str, scene: Scene| {
        let (code, registers, target) =
            (assemble("gfx1013", true, &[&format!("{text}\n s_endpgm")]), scene.registers(true), Target::desktop());
        Rdna.survey(&Request::new(&[Program::new(role, 0, &code[0])], &registers, &target)).unwrap()
    };
    let pixel = |id, value| survey(Role::PIXEL, &shaded().pixel, shaded().with(id, value));
    let same = [
        (SPI_PS_INPUT_CNTL_0 + 4, 0x405),
        (SPI_PS_INPUT_ENA, 3),
        (SPI_SHADER_COL_FORMAT, 0x49),
        (SPI_SHADER_Z_FORMAT, 1),
        (SPI_BARYC_CNTL, 1 << 24),
        (DB_SHADER_CONTROL, 0x8651),
        (SPI_TMPRING_SIZE, 0x9020),
        (SPI_SHADER_USER_DATA_PS_0, 5),
        (SPI_SHADER_PGM_RSRC1_VS, 3),
        (VGT_SHADER_STAGES_EN, NGG),
    ];
    let other =
        [(SPI_PS_INPUT_CNTL_0, 2), (SPI_PS_INPUT_ADDR, 3), (SPI_SHADER_COL_FORMAT, 1), (DB_SHADER_CONTROL, 1 << 12)];
    same.iter().for_each(|&(id, value)| assert_eq!(pixel(id, value), pixel(0, 0), "{id:#x}"));
    other.iter().for_each(|&(id, value)| assert_ne!(pixel(id, value), pixel(0, 0), "{id:#x}"));

    let vertex = |text, id, value| survey(Role::VERTEX, text, shaded().with(id, value));
    for (id, value) in
        [(PA_CL_VS_OUT_CNTL, 1 << 22), (SPI_SHADER_PGM_RSRC1_GS, 3), (VGT_SHADER_STAGES_EN, 1 << 22 | 2 << 15)]
    {
        assert_eq!(vertex(EXPORTS, id, value), vertex(EXPORTS, 0, 0), "{id:#x}");
    }
    let second = "exp pos1 v0, v0, v0, v0";
    assert_ne!(vertex(second, PA_CL_VS_OUT_CNTL, 1 << 22), vertex(second, 0, 0));
}

#[test]
fn other_stages_and_ray_tracing_are_refused_by_name() {
    let stages = |bits| shaded().with(VGT_SHADER_STAGES_EN, bits).function(Role::VERTEX);
    let vertex = |text: &str| shaded().with(VGT_SHADER_STAGES_EN, NGG).after(text).function(Role::VERTEX);
    let pixel = |text: &str| scene(text, |_, _| UNDRAWN).function(Role::PIXEL);
    let cases = [
        (stages(NGG | 2 << 3 | 1 << 5), "geometry shaders are not supported"),
        (stages(2 << 6), "geometry shaders are not supported"),
        (stages(5 | 1 << 6), "tessellation shaders are not supported"),
        (shaded().function(Role::GEOMETRY), "geometry shaders are not supported"),
        (shaded().function(Role::HULL), "tessellation shaders are not supported"),
        (shaded().with(SPI_SHADER_PGM_RSRC2_VS, 1 << 12).function(Role::VERTEX), "stream output is not supported"),
        (
            vertex("s_sendmsg sendmsg(MSG_GS, GS_OP_EMIT, 0)"),
            "s_sendmsg is not supported: it belongs to geometry shaders",
        ),
        (
            vertex("ds_write_b32 v0, v5\n exp pos0 v0, v0, v0, v0"),
            "ds_write_b32 is not supported: outside compute, LDS",
        ),
        (vertex(INTERPOLATE), "only a pixel shader has attributes"),
        (pixel(EXPORTS), "exp is not supported: this stage has no such target"),
        (
            pixel("image_bvh_intersect_ray v[0:3], v[0:10], s[0:3]"),
            "image_bvh_intersect_ray is not supported: ray tracing",
        ),
    ];
    for (outcome, message) in cases {
        let refusal = outcome.unwrap_err().to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
}
