//! Draws and images, with real RDNA code, on the device with a silent validation layer and on the interpreter.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use e2e::{failure, json, succeed, without_vulkan};
use hotshade::internal::executor::gpu::{DeviceExecutor, Settings};
use hotshade::internal::executor::{Executor, Interpreter, Program};
use hotshade::job::{DrawCall, DrawTarget, Memory, TargetFormat};
use hotshade::runtime::{Code, Config, Registration, Runtime, Schedule, Shader};
use hotshade_plugin_api::compile::{NumberKind, Register, Role, register};
use serde_json::{Value, json};

use crate::jobs::{RAW_BUFFER, hex, on};

/// A legacy vertex shader. Its position comes from the buffer in s[0:3], less a quarter in z for each instance. It
/// passes on its instance's number as a float.
const VERTEX: &str = "
    v_lshlrev_b32 v0, 4, v0
    buffer_load_dwordx4 v[4:7], v0, s[0:3], 0 offen
    v_cvt_f32_u32 v3, v3
    s_waitcnt vmcnt(0)
    v_fmac_f32 v6, 0xbe800000, v3
    exp pos0 v4, v5, v6, v7 done
    exp param0 v3, v3, v3, v3";
/// Red is the instance, green is s0, and blue and alpha are 1.
const PIXEL: &str = "
    s_mov_b32 m0, s1
    v_interp_p1_f32 v2, v0, attr0.x
    v_interp_p2_f32 v2, v1, attr0.x
    v_mov_b32 v3, s0
    v_mov_b32 v4, 1.0
    exp mrt0 v2, v3, v4, v4 done vm";

/// A triangle that covers the whole target.
const COVER: [[f32; 4]; 3] = [[-1.0, -1.0, 0.5, 1.0], [3.0, -1.0, 0.5, 1.0], [-1.0, 3.0, 0.5, 1.0]];
const CODE: u64 = 0x10_0000;
const VERTICES: u32 = 0x2000;
const DATA: u32 = 0x1_0000;

/// Adds `s_endpgm`.
fn assemble(text: &str) -> Vec<u8> {
    let mut command = Command::new("llvm-mc-19");
    command.args(["-triple=amdgcn", "-mcpu=gfx1013", "-show-encoding"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().expect("the tests need llvm-mc-19");
    writeln!(child.stdin.take().unwrap(), "{text}\ns_endpgm").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{text}");
    let listing = String::from_utf8(output.stdout).unwrap();
    let encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
    encodings.flat_map(|bytes| bytes.split(',')).map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()).collect()
}

fn bytes(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn floats<const N: usize>(numbers: &[[f32; N]]) -> impl Iterator<Item = u32> {
    numbers.as_flattened().iter().map(|number| number.to_bits())
}

/// Two instances of a rectangle over the left half of 4 by 2 pixels. One depth in the bottom row hides both.
pub fn job() -> Value {
    let code = |text| assemble(text).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let corners = [[-1.0, -1.0, 0.5, 1.0], [0.0, -1.0, 0.5, 1.0], [-1.0, 1.0, 0.5, 1.0], [0.0, 1.0, 0.5, 1.0]];
    json!({
        "format": "hotshade-job/1",
        "memory": [
            {"address": 0x1000, "hex": code(VERTEX)},
            {"address": 0x1100, "hex": code(PIXEL)},
            {"address": 0x2000, "hex": hex(floats(&corners))},
            {"address": 0x3002, "hex": "0000 0100 0200 0300 0100 0200"},
            {"address": 0x4001, "hex": hex([0x4030_2010; 8])},
            {"address": 0x5000, "hex": hex(floats(&[[1.0; 4], [0.125, 1.0, 1.0, 1.0]]))},
        ],
        "registers": {
            "SPI_SHADER_PGM_RSRC1_VS": 3 << 24, "SPI_SHADER_PGM_RSRC2_VS": 4 << 1, "SPI_SHADER_POS_FORMAT": 4,
            "SPI_SHADER_USER_DATA_VS_0": 0x2000, "SPI_SHADER_USER_DATA_VS_2": 64, "SPI_SHADER_USER_DATA_VS_3": RAW_BUFFER,
            "SPI_SHADER_PGM_RSRC2_PS": 1 << 1, "SPI_SHADER_USER_DATA_PS_0": 0.2f32.to_bits(),
            "SPI_PS_INPUT_ENA": 2, "SPI_PS_INPUT_ADDR": 2, "SPI_PS_IN_CONTROL": 1,
            "SPI_SHADER_COL_FORMAT": 9, "CB_SHADER_MASK": 15,
        },
        "shaders": [{"stage": "vertex", "address": 0x1000}, {"stage": "pixel", "address": 0x1100}],
        "draw": {
            "vertices": 6, "instances": 2, "indices": {"address": 0x3002, "type": "u16"}, "width": 4, "height": 2,
            "targets": [{"address": 0x4001, "format": "rgba8"}], "depth": {"address": 0x5000},
        },
        "read": [{"address": 0x4001, "size": 32}, {"address": 0x5000, "size": 32}],
    })
}

#[test]
fn run_draws_indexed_instances_against_depth_and_saves_the_pictures() {
    let (folder, job) = (tempfile::tempdir().unwrap(), job());
    let (drawn, old) = (0xFFFF_33FF, 0x4030_2010);
    let colors = [drawn, drawn, old, old, old, drawn, old, old];
    let depths = hex(floats(&[[0.25, 0.25, 1.0, 1.0], [0.125, 0.25, 1.0, 1.0]]));
    for flags in [&["--validate"][..], &["--validate", "--passes", "none"], &["--interpret"]] {
        let report = json(on(&folder, "run", &job).args(flags).args(["--png", "new/pictures"]));
        assert_eq!([&report["read"][0]["hex"], &report["read"][1]["hex"]], [&hex(colors), &depths], "{flags:?}");
        let picture = |index: usize| {
            let file = fs::read(folder.path().join(report["pictures"][index].as_str().unwrap())).unwrap();
            let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
            let mut levels = vec![0; reader.output_buffer_size().unwrap()];
            assert_eq!(reader.next_frame(&mut levels).unwrap().width, 4);
            levels
        };
        assert_eq!(picture(0), colors.map(|color: u32| color.to_le_bytes()[..3].to_vec()).concat());
        assert_eq!(picture(1), [64, 64, 255, 255, 32, 64, 255, 255]);
    }
    succeed(on(&folder, "bisect", &job).arg("--validate"));
}

#[test]
fn compile_writes_each_stage_with_or_without_the_other() {
    let (folder, job) = (tempfile::tempdir().unwrap(), job());
    for kept in [0..2, 0..1, 1..2] {
        let mut part = job.clone();
        part["shaders"] = job["shaders"].as_array().unwrap()[kept.clone()].into();
        part["draw"] = Value::Null;
        let report = json(without_vulkan(&mut on(&folder, "compile", &part)).args(["--out", "out"]));
        assert_eq!(report["modules"].as_array().unwrap().len(), kept.len());
        for stage in &["vertex", "pixel"][kept] {
            let file = folder.path().join(format!("out/{stage}.spv"));
            succeed(Command::new("spirv-val").args(["--target-env", "vulkan1.2"]).arg(file));
        }
    }
}

#[test]
fn a_failure_of_a_draw_names_its_stage() {
    let (folder, mut job) = (tempfile::tempdir().unwrap(), job());
    job["memory"][1]["hex"] = crate::jobs::TRACE_A_RAY.into();
    let cause = failure(&mut on(&folder, "run", &job));
    assert!(cause.starts_with("error: job.json: pixel shader: at +0x4: ") && cause.contains("image_bvh"), "{cause}");
}

/// An executor, with a runtime that takes shaders as text.
struct Bench {
    executor: Box<dyn Executor>,
    runtime: Runtime,
}

impl Bench {
    /// Runs a test on the device, and then on the interpreter. Memory has [`COVER`], and 1 MiB of `0xCD` at [`DATA`].
    fn on_both(test: impl Fn(&mut Self)) {
        let memory =
            Memory::with_contents(&[(VERTICES.into(), bytes(floats(&COVER))), (DATA.into(), vec![0xCD; 1 << 20])]);
        let settings = Settings { validate: true, timeout: Duration::from_secs(300), ..Settings::default() };
        let device: Box<dyn Executor> = Box::new(DeviceExecutor::new(&settings, memory.clone()).unwrap());
        for executor in [device, Box::new(Interpreter::new(memory))] {
            eprintln!("on {}", executor.name());
            let mut bench = Self { executor, runtime: Runtime::new(Config::default()).unwrap() };
            test(&mut bench);
            assert_eq!(bench.executor.validation_messages(), 0);
        }
    }

    fn is_device(&self) -> bool {
        self.executor.name() != "interpreter"
    }

    /// A compute shader has one thread and 16 user registers, and a pixel shader 12 and then its x and y in v2 and v3.
    fn shader(&self, role: Role, text: &str) -> Shader {
        let code = assemble(text);
        let registers = [
            (register::COMPUTE_PGM_RSRC2, 16 << 1),
            (register::COMPUTE_NUM_THREAD_X, 1),
            (register::COMPUTE_NUM_THREAD_Y, 1),
            (register::COMPUTE_NUM_THREAD_Z, 1),
            (register::SPI_SHADER_PGM_RSRC1_VS, 3 << 24),
            (register::SPI_SHADER_PGM_RSRC2_VS, 4 << 1),
            (register::SPI_SHADER_POS_FORMAT, 4),
            (register::SPI_SHADER_PGM_RSRC2_PS, 12 << 1),
            (register::SPI_PS_INPUT_ENA, 0x302),
            (register::SPI_PS_INPUT_ADDR, 0x302),
            (register::SPI_SHADER_COL_FORMAT, 0x9999_9999),
            (register::CB_SHADER_MASK, !0),
        ];
        let registration = Registration {
            programs: &[Code { role, address: CODE, size: Some(code.len() as u64) }],
            registers: &registers.map(|(id, value)| Register { id, value }),
            target: self.executor.target(),
        };
        self.runtime.register(&registration, Schedule::Now, &mut &Memory::with_contents(&[(CODE, code)])).unwrap()
    }

    fn cover(
        &mut self,
        [vertex, pixel]: [&Shader; 2],
        user_data: &[u32],
        size: [u32; 2],
        targets: &[(u32, TargetFormat)],
    ) {
        let targets = targets.iter().map(|&(address, format)| DrawTarget { address: address.into(), format }).collect();
        let call =
            DrawCall { vertices: 3, instances: 1, width: size[0], height: size[1], targets, ..DrawCall::default() };
        let stages = [
            Program { shader: vertex, user_data: &[VERTICES, 0, 48, RAW_BUFFER] },
            Program { shader: pixel, user_data },
        ];
        self.executor.draw(&self.runtime, stages, &call).unwrap();
    }

    fn write(&mut self, address: u32, bytes: &[u8]) {
        self.executor.write(address.into(), bytes).unwrap();
    }

    fn read(&mut self, address: u32, size: u32) -> Vec<u8> {
        let range = u64::from(address)..u64::from(address + size);
        assert_eq!(self.executor.finish(std::slice::from_ref(&range)).unwrap(), None);
        self.executor.memory().get(range.start, size.into()).unwrap().to_vec()
    }

    /// Runs image instructions with the address in v0 to v3, the image in s[0:7] and the sampler in s[8:11], and gives
    /// v4 to v7.
    fn probe(&mut self, code: &str, address: [u32; 4], image: [u32; 8], sampler: [u32; 4]) -> Result<[u32; 4], String> {
        const RESULT: u32 = DATA + 0xF_0000;
        let load = "buffer_load_dwordx4 v[0:3], off, s[12:15], 0\ns_waitcnt vmcnt(0)";
        let text = format!("{load}\n{code}\ns_waitcnt vmcnt(0)\nbuffer_store_dwordx4 v[4:7], off, s[12:15], 0");
        let (shader, user_data) =
            (self.shader(Role::COMPUTE, &text), [&image[..], &sampler, &[RESULT, 0, 16, RAW_BUFFER]].concat());
        self.write(RESULT, &bytes(address));
        self.executor.dispatch(&self.runtime, &shader, &user_data, [1; 3]).map_err(|error| error.to_string())?;
        let result = self.read(RESULT, 16);
        Ok(std::array::from_fn(|index| u32::from_le_bytes(result.as_chunks().0[index])))
    }
}

/// A linear image at `address` with so many levels, and its components in order. `kind` is the descriptor's type.
fn image(address: u32, format: u32, kind: u32, [width, height, slices]: [u32; 3], levels: u32) -> [u32; 8] {
    let (width, last) = (width - 1, levels - 1);
    let size = [format << 20 | width << 30, width >> 2 | (height - 1) << 14];
    [address >> 8, size[0], size[1], kind << 28 | last << 16 | 0xFAC, slices - 1, last << 4, 0, 0]
}

fn format(name: &str) -> TargetFormat {
    name.parse().unwrap()
}

#[test]
fn every_target_format_takes_its_export_and_a_target_without_one_is_left_alone() {
    let exports: String =
        (0..7).map(|n| format!("exp mrt{n} v4, v5, v6, v7 {}\n", if n == 6 { "done vm" } else { "" })).collect();
    let pixel = (0..4).map(|n| format!("v_mov_b32 v{}, s{n}\n", n + 4)).collect::<String>() + &exports;
    Bench::on_both(|bench| {
        let shaders = [bench.shader(Role::VERTEX, VERTEX), bench.shader(Role::PIXEL, &pixel)];
        let (integers, others): (Vec<_>, Vec<_>) = TargetFormat::all().partition(|it| it.layout().kind.is_integer());
        for formats in integers.chunks(7).chain(others.chunks(7)) {
            let is_integer = formats[0].layout().kind.is_integer();
            let color = if is_integer { [1, 2, 3, 100] } else { [1.0, 0.0, 2.0, -1.0].map(f32::to_bits) };
            let mut targets: Vec<_> = (DATA..).step_by(64).zip(formats.iter().copied()).collect();
            targets.extend((formats.len() == 7).then_some((DATA + 0x800, format("rgba8"))));
            bench.cover(shaders.each_ref(), &color, [3, 1], &targets);
            for &(address, format) in &targets[..formats.len()] {
                let (layout, width) = (format.layout(), format.layout().widths[0]);
                let most = u32::MAX >> (32 - width);
                let channels = match layout.kind {
                    NumberKind::Unorm => [most, 0, most, 0],
                    NumberKind::Snorm => [most / 2, 0, most / 2, most / 2 + 2],
                    NumberKind::Float if width == 16 => [0x3C00, 0, 0x4000, 0xBC00],
                    _ => color,
                };
                let channels = channels[..layout.widths.len()]
                    .iter()
                    .map(|it| it.to_le_bytes()[..usize::from(width / 8)].to_vec());
                assert_eq!(
                    bench.read(address, 3 * layout.bytes()),
                    channels.collect::<Vec<_>>().concat().repeat(3),
                    "{format}"
                );
            }
        }
        assert_eq!(bench.read(DATA + 0x800, 12), [0xCD; 12]);
    });
}

#[test]
fn a_derivative_at_a_triangles_edge_sees_what_helpers_load_and_the_way_that_they_branch() {
    // The slope across x of: x times the buffer's first word, and times 2 more if its second is not zero.
    let pixel = "
        s_wqm_b64 exec, exec
        s_buffer_load_dwordx2 s[4:5], s[0:3], 0
        s_waitcnt lgkmcnt(0)
        v_mul_f32 v4, s4, v2
        s_cmp_eq_u32 s5, 0
        s_cbranch_scc1 1
        v_add_f32 v4, v4, v4
        v_mov_b32 v5, v4 quad_perm:[0,0,2,2]
        v_sub_f32 v4, v4, v5 quad_perm:[1,1,3,3]
        exp mrt0 v4, v4, v4, v4 done vm";
    Bench::on_both(|bench| {
        let shaders = [bench.shader(Role::VERTEX, VERTEX), bench.shader(Role::PIXEL, pixel)];
        bench.write(DATA + 0x100, &bytes([1.5f32.to_bits(), 1]));
        // The last column's neighbours lie outside the target.
        bench.cover(shaders.each_ref(), &[DATA + 0x100, 0, 8, RAW_BUFFER], [3, 1], &[(DATA, format("r32f"))]);
        assert_eq!(bench.read(DATA, 12), bytes(floats(&[[3.0; 3]])));
    });
}

#[test]
fn texels_lie_where_the_linear_layout_says_in_every_dimension() {
    // 70 by 5 words: level 2 takes two rows of 256 bytes, level 1 three, and level 0 five of 512. One row: 256, 256, 512.
    const SLICE: u32 = 5 * 256 + 5 * 512;
    let cases = [
        ("1D", 8, [70, 1, 1], [69, 0, 0, 0], 512 + 4 * 69),
        ("1D_ARRAY", 12, [70, 1, 3], [34, 2, 1, 0], 2 * 1024 + 256 + 4 * 34),
        ("2D", 9, [70, 5, 1], [16, 0, 2, 0], 4 * 16),
        ("2D_ARRAY", 13, [70, 5, 3], [69, 4, 2, 0], 2 * SLICE + 5 * 256 + 4 * 512 + 4 * 69),
        ("3D", 10, [70, 5, 4], [3, 1, 1, 1], SLICE + 3 * 256 + 4 * 3),
    ];
    Bench::on_both(|bench| {
        let mut expected = bytes(0..0x1000);
        bench.write(DATA, &expected);
        for (dimension, kind, size, address, offset) in cases {
            let (image, count) =
                (image(DATA, 20, kind, size, 3), 2 + size[1..].iter().filter(|side| **side > 1).count());
            let operands = format!("v[0:{}], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_{dimension} unorm", count - 1);
            let load = format!("image_load_mip v4, {operands}");
            assert_eq!(bench.probe(&load, address, image, [0; 4]).unwrap()[0], offset / 4, "{dimension}");
            bench.probe(&format!("v_mov_b32 v4, -1\nimage_store_mip v4, {operands}"), address, image, [0; 4]).unwrap();
            assert_eq!(bench.probe(&load, address, image, [0; 4]).unwrap()[0], u32::MAX, "{dimension}");
            expected[offset as usize..][..4].fill(0xFF);
        }
        let add = "v_mov_b32 v4, 5\nimage_atomic_add v4, v[0:1], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D unorm glc";
        assert_eq!(bench.probe(add, [1, 2, 0, 0], image(DATA, 20, 9, [4, 4, 1], 1), [0; 4]).unwrap()[0], 129);
        expected[4 * 129] += 5;
        assert!(bench.read(DATA, 0x4000) == expected, "stores leave all else alone");
    });
}

#[test]
fn packed_wide_and_compressed_formats_read_as_their_bits_say() {
    let load = "image_load v[4:7], v[0:1], s[0:7] dmask:0xf dim:SQ_RSRC_IMG_2D unorm";
    // The texel at (1, 1), its offset, and its components.
    let cases: [(u32, &[u8], u32, [f32; 4]); 7] = [
        (133, &0x07FFu16.to_le_bytes(), 256 + 2, [1.0, 1.0, 0.0, 1.0]),
        (134, &0x801Fu16.to_le_bytes(), 256 + 2, [1.0, 0.0, 0.0, 1.0]),
        (135, &0x003Fu16.to_le_bytes(), 256 + 2, [1.0, 1.0, 0.0, 0.0]),
        (136, &0x0F0Fu16.to_le_bytes(), 256 + 2, [1.0, 0.0, 1.0, 0.0]),
        (132, &(16 << 27 | 256 << 9 | 128u32).to_le_bytes(), 256 + 4, [0.5, 1.0, 0.0, 1.0]),
        (74, &bytes(floats(&[[1.5, 2.5, 3.5]])), 256 + 12, [1.5, 2.5, 3.5, 1.0]),
        // BC1: red and blue, and every texel takes the second.
        (169, &[0x00, 0xF8, 0x1F, 0x00, 0x55, 0x55, 0x55, 0x55], 0, [0.0, 0.0, 1.0, 1.0]),
    ];
    Bench::on_both(|bench| {
        for (format, texel, offset, expected) in cases {
            bench.write(DATA + offset, texel);
            let mut image = image(DATA, format, 9, [4, 4, 1], 1);
            // As a driver does, it selects 1 for an alpha that the format lacks.
            image[3] &= if matches!(format, 74 | 132 | 133) { !(6 << 9) } else { !0 };
            match bench.probe(load, [1, 1, 0, 0], image, [0; 4]) {
                Err(cause) if format == 169 && !bench.is_device() => {
                    assert!(cause.contains("does not support"), "{cause}")
                }
                Err(cause) if format == 74 && !bench.executor.name().contains("llvmpipe") => {
                    assert!(cause.contains("cannot read"), "{cause}")
                }
                found => assert_eq!(found.unwrap().map(f32::from_bits), expected, "{format}"),
            }
        }
    });
}

#[test]
fn samplers_wrap_filter_compare_and_choose_levels_as_their_fields_say() {
    let sample = "image_sample_l v4, v[0:2], s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_2D";
    let compare = "image_sample_c_lz v4, v[0:2], s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_2D";
    let (linear, levels, mixed) = (5 << 20, 1 << 26, 2 << 26);
    let cases = [
        ("repeat", sample, [1.375, 0.5, 0.0], [0, 0, 0, 0], 0.25),
        ("mirror", sample, [1.375, 0.5, 0.0], [1, 0, 0, 0], 0.5),
        ("clamp", sample, [-0.375, 0.5, 0.0], [2, 0, 0, 0], 0.125),
        ("mirror once", sample, [-0.375, 0.5, 0.0], [3, 0, 0, 0], 0.25),
        ("white border", sample, [1.375, 0.5, 0.0], [6, 0, 0, 2 << 30], 1.0),
        ("linear", sample, [0.5, 0.5, 0.0], [0, 0, linear, 0], 0.375),
        ("least", sample, [0.5, 0.5, 0.0], [1 << 29, 0, linear, 0], 0.25),
        ("greatest", sample, [0.5, 0.5, 0.0], [2 << 29, 0, linear, 0], 0.5),
        ("unnormalized", sample, [2.5, 0.5, 0.0], [1 << 15 | 0o222, 0, 0, 0], 0.5),
        ("one level", sample, [0.125, 0.5, 1.0], [0, 0xFFF << 12, 0, 0], 0.125),
        ("nearest level", sample, [0.125, 0.5, 0.75], [0, 0xFFF << 12, levels, 0], 0.625),
        ("mixed levels", sample, [0.125, 0.5, 0.5], [0, 0xFFF << 12, mixed, 0], 0.375),
        ("least level", sample, [0.125, 0.5, 0.0], [0, 0xFFF << 12 | 256, levels, 0], 0.625),
        ("greatest level", sample, [0.125, 0.5, 1.0], [0, 0, levels, 0], 0.125),
        ("less", compare, [0.2, 0.375, 0.5], [1 << 12, 0, 0, 0], 1.0),
        ("greater", compare, [0.2, 0.375, 0.5], [4 << 12, 0, 0, 0], 0.0),
    ];
    Bench::on_both(|bench| {
        bench.write(DATA, &bytes(floats(&[[0.625, 0.875]])));
        bench.write(DATA + 256, &bytes(floats(&[[0.125, 0.25, 0.5, 0.75]])));
        let image = image(DATA, 22, 9, [4, 1, 1], 2);
        for (name, code, [a, b, c], sampler, expected) in cases {
            let found = bench.probe(code, [a, b, c, 0.0].map(f32::to_bits), image, sampler).unwrap()[0];
            assert!((f32::from_bits(found) - expected).abs() < 0.004, "{name}: {}", f32::from_bits(found));
        }
        if bench.is_device() {
            let mut tiled = image;
            tiled[3] |= 9 << 20;
            let cause = bench.probe(sample, [0; 4], tiled, [0; 4]).unwrap_err();
            assert_eq!(
                cause,
                "the image at 0x10000: it is tiled or multisampled, and only the linear layout can be run"
            );
            let cause = bench.probe(sample, [0; 4], image, [6, 0, 0, 3 << 30]).unwrap_err();
            assert_eq!(cause, "a sampler takes its border from the table of colours, which a job does not have");
        }
    });
}

#[test]
fn an_image_outside_guest_memory_reads_as_zeros_and_is_reported() {
    Bench::on_both(|bench| {
        let code =
            "image_load v4, v[0:1], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D unorm\nbuffer_store_dword v4, off, s[8:11], 0";
        let shader = bench.shader(Role::COMPUTE, &format!("v_mov_b32 v1, 0\n{code}"));
        let user_data = [&image(0x4000_0000, 20, 9, [4, 4, 1], 1)[..], &[DATA, 0, 4, RAW_BUFFER]].concat();
        bench.executor.dispatch(&bench.runtime, &shader, &user_data, [1; 3]).unwrap();
        assert_eq!(bench.executor.finish(&[]).unwrap(), Some(0x4000_0000));
        assert_eq!(bench.read(DATA, 4), [0; 4]);
    });
}

#[test]
fn targets_textures_buffers_and_writes_of_one_memory_stay_in_order() {
    const SIZE: [u32; 2] = [64, 2];
    let add_to_texel = "v_cvt_u32_f32 v2, v2\nv_cvt_u32_f32 v3, v3
        image_load v4, v[2:3], s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D unorm\ns_waitcnt vmcnt(0)
        v_add_nc_u32 v4, s8, v4\nexp mrt0 v4, v4, v4, v4 done vm";
    let double_word = "buffer_load_dword v1, off, s[0:3], 0\ns_waitcnt vmcnt(0)
        v_lshlrev_b32 v1, 1, v1\nbuffer_store_dword v1, off, s[0:3], 0";
    Bench::on_both(|bench| {
        let shaders = [bench.shader(Role::VERTEX, VERTEX), bench.shader(Role::PIXEL, add_to_texel)];
        let double = bench.shader(Role::COMPUTE, double_word);
        let (mut expected, mut random) = ([[0xCDCD_CDCDu32; 128]; 3], fastrand::Rng::with_seed(1));
        let address = |picture: usize, word: usize| DATA + 512 * picture as u32 + 4 * word as u32;
        for step in 0..120 {
            let (picture, word) = (random.usize(..3), random.usize(..128));
            match random.u32(..8) {
                0 => {
                    bench.write(address(picture, word), &bytes([step]));
                    expected[picture][word] = step;
                }
                1 => {
                    bench.write(address(picture, 0), &bytes([step; 128]));
                    expected[picture] = [step; 128];
                }
                2 => {
                    let user_data = [address(picture, word), 0, 4, RAW_BUFFER];
                    bench.executor.dispatch(&bench.runtime, &double, &user_data, [1; 3]).unwrap();
                    expected[picture][word] <<= 1;
                }
                3 => assert_eq!(bench.read(address(picture, 0), 512), bytes(expected[picture]), "step {step}"),
                // A signed view is another image than the unsigned target.
                _ => {
                    let from = (picture + random.usize(1..3)) % 3;
                    let source = image(address(from, 0), random.u32(20..22), 9, [SIZE[0], SIZE[1], 1], 1);
                    let target = (address(picture, 0), format("r32ui"));
                    bench.cover(shaders.each_ref(), &[&source[..], &[step]].concat(), SIZE, &[target]);
                    expected[picture] = expected[from].map(|texel| texel.wrapping_add(step));
                }
            }
        }
        assert_eq!(bench.read(DATA, 3 * 512), bytes(expected.into_iter().flatten()));
        assert_eq!(bench.executor.gpu_time() > Duration::ZERO, bench.is_device());
    });
}
